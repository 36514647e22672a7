"""Tells whether the user has edited a file since it was opened, in any way that an effect follows."""

import bpy
from bpy.types import Material, Object

from ..materials import optimizations
from ..materials.records import ChainRecord
from ..scene.rna.values import read_floats
from ..storage.records import filter_local_by_role
from .structure import describe_structure


def compute_file_digest() -> int:
    """A frame change, a render and a check leave the result as it is."""
    objects = tuple(map(_describe_object, bpy.data.objects))
    materials = tuple(map(_describe_material, filter_local_by_role(bpy.data.materials, ChainRecord)))
    return hash((repr(describe_structure()), objects, materials))


def has_invalid_materials() -> bool:
    """Return whether a material that was edited without the add-on would render wrongly."""
    return not all(map(optimizations.is_valid, filter_local_by_role(bpy.data.materials, ChainRecord)))


def _describe_object(obj: Object) -> object:
    blocks = obj.data, obj.parent, obj.instance_collection, *(slot.material for slot in obj.material_slots)
    transform = () if obj.animation_data else (*read_floats(obj.location), *read_floats(obj.scale))
    return (
        obj.session_uid,
        tuple(block.session_uid if block else 0 for block in blocks),
        tuple(modifier.persistent_uid for modifier in obj.modifiers),
        transform,
    )


def _describe_material(material: Material) -> object:
    links = material.node_tree.links if material.node_tree else ()
    nodes = (node for link in links for node in (link.from_node, link.to_node) if node)
    return tuple(node.name for node in nodes)
