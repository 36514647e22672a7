"""Converts the records of walls from earlier formats."""

from collections.abc import Sequence

import bpy
from bpy.types import NodeTree, Object

from ...core.nodes import graph
from ...core.nodes.library import GroupRecord, get_source_name
from ...core.storage.orphans import PurgeableRecord
from ...core.storage.ownership import ContentRecord
from ...core.storage.records import (
    RecordOwner,
    create_record,
    filter_by_role,
    filter_local_by_role,
    find_record,
    get_record,
    has_record,
)
from . import ink_group, material
from .records import BakeRecord, WallRecord


def migrate_format_1(owners: Sequence[RecordOwner]) -> None:
    for group in (owner for owner in owners if isinstance(owner, NodeTree)):
        if get_source_name(group) == ink_group.SOURCE_NAME:
            get_record(group, GroupRecord).template_name = ink_group.TEMPLATE_NAME
        if record := find_record(group, BakeRecord):
            # Format 1 omitted a time stretch of 1. A bake that ignored Time Stretching also has none,
            # and is stale in a scene that uses it.
            record.layout = record.layout
    for wall in filter_by_role((owner for owner in owners if isinstance(owner, Object)), WallRecord):
        _store_material_hashes(wall)


def _store_material_hashes(wall: Object) -> None:
    """Format 1 stored no content hash, so an unedited material is one that equals a new one."""
    group = ink_group.find_ink_group(wall)
    for existing in filter_local_by_role(ink_group.get_slot_materials(wall), PurgeableRecord):
        if has_record(existing, ContentRecord):
            continue
        record = create_record(existing, ContentRecord)
        if group and graph.find_group_nodes(existing.node_tree, material.LOOK_NAME):
            unedited = material.create_material("Unedited", group)
            expected = get_record(unedited, ContentRecord)
            record.content_hash, record.state_nodes = expected.content_hash, expected.state_nodes
            bpy.data.materials.remove(unedited)
