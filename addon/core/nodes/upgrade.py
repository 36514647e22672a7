"""Replaces node groups of an earlier library revision, and keeps the state that is stored in them."""

import json
from functools import partial
from pathlib import Path

import bpy
from bpy.types import NodeTree

from ..scene.blocks import delete_blocks, remap_to_new_block
from ..scene.rna.application import get_interface_sockets
from ..scene.rna.nodes import copy_animation, copy_settings, get_node_group
from ..scene.rna.values import require_value
from ..scene.rna.writes import restore_attributes
from ..storage.ownership import ContentRecord, compute_content_hash, is_edited
from ..storage.records import copy_records, ensure_record, filter_local_by_role, get_record, has_record
from ..transaction import on_rollback
from . import library
from .library import LIBRARY_REVISION, GroupRecord
from .tree_copy import copy_socket_values

# Revision 0 stored no content hash, so this lists the hashes of its unedited groups. A group that it does
# not list had generated contents.
_REVISION_0_HASHES = Path(__file__).with_name("revision_0_hashes.json")


def find_outdated_groups() -> list[NodeTree]:
    trees = filter_local_by_role(bpy.data.node_groups, GroupRecord)
    return [tree for tree in trees if get_record(tree, GroupRecord).revision < LIBRARY_REVISION]


def upgrade_groups() -> bool:
    """Upgrade every outdated local group, and return whether there was one.

    A group that the user has edited stays in use, and only gains the sockets that it lacks.
    """
    if not (outdated := find_outdated_groups()):
        return False
    current = library.get_local_groups()
    templates = library.append_groups({_get_template_name(tree) for tree in outdated})
    replacements: dict[NodeTree, NodeTree] = {}
    for tree in outdated:
        template = templates.get(_get_template_name(tree))
        if template and not _has_user_edits(tree, template):
            replacements[tree] = template.copy()
            continue
        get_record(tree, GroupRecord).revision = LIBRARY_REVISION
        if template:
            _adopt_interface(tree, template)
    for name in templates.keys() & current.keys():
        templates[name].user_remap(replacements.get(current[name], current[name]))
        bpy.data.node_groups.remove(templates[name])
    for tree, replacement in replacements.items():
        _replace_group(tree, replacement)
    return True


def _get_template_name(tree: NodeTree) -> str:
    record = get_record(tree, GroupRecord)
    return record.template_name or record.source_name


def _has_user_edits(tree: NodeTree, template: NodeTree) -> bool:
    if has_record(tree, ContentRecord):
        return is_edited(tree)
    hashes = json.loads(_REVISION_0_HASHES.read_text()).get(_get_template_name(tree))
    state_nodes = get_record(template, ContentRecord).state_nodes
    return hashes is not None and compute_content_hash(tree, state_nodes) not in hashes


def _adopt_interface(tree: NodeTree, template: NodeTree) -> None:
    content, template_content = ensure_record(tree, ContentRecord), get_record(template, ContentRecord)
    content.content_hash, content.state_nodes = template_content.content_hash, template_content.state_nodes
    interface = require_value(tree.interface)
    for direction in ("INPUT", "OUTPUT"):
        names = {socket.name for socket in get_interface_sockets(tree, direction)}
        for socket in get_interface_sockets(template, direction):
            if socket.name not in names:
                added = interface.new_socket(socket.name, in_out=direction, socket_type=socket.socket_type)
                on_rollback(tree, partial(interface.remove, added))
                if hasattr(socket, "default_value"):
                    restore_attributes(added, {"default_value": socket.path_resolve("default_value")})


def _replace_group(tree: NodeTree, replacement: NodeTree) -> None:
    for name in get_record(replacement, ContentRecord).state_nodes:
        if (source := tree.nodes.get(name)) is None:
            continue  # A later revision has added it.
        target = replacement.nodes[name]
        if get_node_group(source) is None:
            copy_settings(source, target)
        copy_socket_values(source, target)
    copy_animation(tree, replacement)
    copy_records(tree, replacement)
    record, name = get_record(tree, GroupRecord), tree.name
    library.mark_managed(replacement, record.source_name, record.template_name)
    replacement.use_fake_user = tree.use_fake_user
    remap_to_new_block(tree, replacement)
    delete_blocks([tree])
    replacement.name = name
