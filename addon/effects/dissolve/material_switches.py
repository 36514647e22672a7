"""Tells each material whether a bake ever opens it. Cycles folds the cut out of the others."""

import bpy

from ...core.materials import usage
from ...core.materials.records import ChainRecord
from ...core.materials.stages import DISSOLVE
from ...core.nodes import graph
from ...core.nodes.sockets import set_inputs
from ...core.scene.objects import include_descendants, include_instanced
from ...core.storage.records import filter_local_by_role
from .opening_storage import find_storage
from .records import OpeningsRecord

_INPUT_NAME = "Opens in Bake"  # Its default is on, and a plain hole ignores it.


def sync_switches() -> None:
    records = [OpeningsRecord(storage) for storage in map(find_storage, bpy.data.scenes) if storage]
    is_selective = bool(records) and all(record.lists_occluders for record in records)
    names = {name for record in records for name in record.occluder_names}
    occluders = [obj for obj in bpy.data.objects if obj.name_full in names] if is_selective else []
    instancers = [obj for obj in include_instanced(occluders) if obj.instance_type in {"VERTS", "FACES"}]
    occluders += include_descendants(instancers) if instancers else []
    opened = {material for each in usage.get_materials_by_object(occluders).values() for material in each}
    for material in filter_local_by_role(bpy.data.materials, ChainRecord):
        for node in graph.find_group_nodes(material.node_tree, DISSOLVE.group_name):
            if _INPUT_NAME in node.inputs:  # A linked group can be of an earlier revision.
                set_inputs(node, {_INPUT_NAME: material in opened or not is_selective})
