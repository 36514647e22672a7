"""A material that looks like Blender's default surface, for objects that have none to patch."""

from collections.abc import Iterable
from functools import partial

import bpy
import numpy as np
from bpy.types import ID, Depsgraph, Material, Mesh, Object, PointCloud
from numpy.typing import NDArray

from ..nodes import library, modifiers
from ..nodes.sockets import find_block_input, set_inputs
from ..scene.rna.geometry import (
    get_attribute_items,
    get_materials,
    iter_geometry_components,
    read_items,
    write_items,
)
from ..scene.rna.values import require_value
from ..scene.rna.writes import set_attribute
from ..storage.ownership import disown_block, find_duplicates, is_user_owned, mark_unique, store_content_hash
from ..storage.records import Record, create_record, delete_record, filter_local_by_role, has_record, is_local
from ..transaction import on_rollback
from .records import get_stages

_NAME = "Sightline Default Surface"  # Of the material and of the library group.
_DATA_COLLECTION_NAMES = ("meshes", "curves", "metaballs", "hair_curves", "pointclouds")


class FallbackRecord(Record, role="stand_in"):
    pass


class AddedSlotRecord(Record, role="added_slot"):
    """On object data whose first material slot was added for the fallback material."""


def ensure_material() -> Material:
    # The one that has kept its name is no duplicate, and finding it takes no search.
    named = filter(None, [bpy.data.materials.get(_NAME)])
    if materials := filter_local_by_role(named, FallbackRecord) or _get_materials():
        return materials[0]
    return mark_fallback(bpy.data.materials.new(_NAME))


def mark_fallback(material: Material) -> Material:
    create_record(mark_unique(material), FallbackRecord)
    store_content_hash(material)
    return material


def is_unassigned(obj: Object) -> bool:
    slots = obj.material_slots
    has_empty_slot = not slots or any(slot.material is None for slot in slots)
    return has_empty_slot and not modifiers.find_modifiers(obj, _NAME)


def assign_material(obj: Object, material: Material) -> None:
    """Fill the empty slots of `obj` that this file can change, and add a modifier for the others."""
    data = require_value(obj.data)
    if not obj.material_slots and is_local(data):
        require_value(get_materials(data)).append(material)
        on_rollback(data, partial(_clear_slots, data))
        create_record(data, AddedSlotRecord)
        return
    for slot in obj.material_slots:
        if slot.material is None and (obj if slot.link == "OBJECT" else data).is_editable:
            set_attribute(slot, "material", material)
    if is_unassigned(obj):
        assign_by_modifier(obj, material)


def has_unassigned_geometry(obj: Object, depsgraph: Depsgraph) -> bool:
    """Return whether Geometry Nodes create faces with no material, whatever the object's slots hold."""
    evaluated = obj.evaluated_get(depsgraph)
    return evaluated.is_evaluated and any(map(_lacks_material, iter_geometry_components(evaluated)))


def assign_by_modifier(obj: Object, material: Material) -> None:
    """Add a last modifier that assigns `material` to whatever has none."""
    if not obj.is_editable or obj.type == "META":
        return
    existing = modifiers.find_modifiers(obj, _NAME)
    unpinned = [modifier for modifier in obj.modifiers if not modifier.use_pin_to_last]
    if len(existing) != 1 or existing != unpinned[-1:]:
        for modifier in existing:
            modifiers.remove_modifier(modifier)
        existing = [modifiers.add_modifier(obj, _NAME, library.load_group(_NAME))]
    set_inputs(existing[0], {"Material": material})


def release_added_slots(blocks: Iterable[ID]) -> bool:
    """Remove the added slot of each of `blocks` to which the user has given a material. It has no inverse.

    Returns whether it wrote.
    """
    owners = filter_local_by_role(set(blocks), AddedSlotRecord)
    for data in owners:
        _update_added_slot(data, [])
    return len(filter_local_by_role(owners, AddedSlotRecord)) < len(owners)


def remove_unused() -> None:
    """Remove the fallback material once no effect patches it, at a commit. An edited one is the user's."""
    for duplicate in find_duplicates(filter_local_by_role(bpy.data.materials, FallbackRecord)):
        disown_block(duplicate, FallbackRecord)
    unused = [material for material in _get_materials() if not get_stages(material)]
    for material in list(filter(_is_user_owned, unused)):
        disown_block(material, FallbackRecord)
        unused.remove(material)
    is_last = len(unused) == len(_get_materials())
    for data in (
        each
        for name in _DATA_COLLECTION_NAMES
        for each in filter_local_by_role(getattr(bpy.data, name), AddedSlotRecord)
    ):
        _update_added_slot(data, unused)
    if unused or (is_last and library.find_group(_NAME)):
        for obj in (obj for obj in bpy.data.objects if obj.modifiers and obj.is_editable):
            for modifier in modifiers.find_modifiers(obj, _NAME):
                if find_block_input(modifier, "Material", Material) in (*unused, None):
                    modifiers.remove_modifier(modifier)
    for material in unused:
        bpy.data.materials.remove(material)


def _is_user_owned(material: Material) -> bool:
    unedited = bpy.data.materials.new("Unedited")
    try:
        return is_user_owned(material, unedited)
    finally:
        bpy.data.materials.remove(unedited)


def _get_materials() -> list[Material]:
    materials = filter_local_by_role(bpy.data.materials, FallbackRecord)
    duplicates = find_duplicates(materials)
    return [material for material in materials if material not in duplicates]


def _update_added_slot(data: ID, unused: list[Material]) -> None:
    slots = require_value(get_materials(data))
    materials = list(slots)
    if len(materials) == 1 and materials[0] in unused:
        _clear_slots(data)
    elif len(materials) == 1 and has_record(materials[0], FallbackRecord):
        return
    elif len(materials) > 1 and has_record(materials[0], FallbackRecord):
        # The user has appended a material, which would be the first without the added slot.
        if None in materials or (isinstance(data, Mesh) and _read_material_indices(data).any()):
            if materials[0] not in unused:
                return
        else:
            slots.pop(index=0)
    delete_record(data, AddedSlotRecord)


def _clear_slots(data: ID) -> None:
    """Clearing the slots resets the faces' material indices, and popping one leaves the object a slot."""
    indices = _read_material_indices(data) if isinstance(data, Mesh) else None
    require_value(get_materials(data)).clear()
    if isinstance(data, Mesh) and indices is not None and indices.any():
        write_items(data.polygons, "material_index", indices)


def _read_material_indices(mesh: Mesh) -> NDArray[np.int32]:
    indices, items = np.zeros(len(mesh.polygons), np.int32), get_attribute_items(mesh, "material_index")
    return read_items(items, "value", indices) if items else indices


def _lacks_material(data: Mesh | PointCloud) -> bool:
    indices = _read_material_indices(data) if isinstance(data, Mesh) else np.zeros(len(data.points), np.int32)
    materials = list(data.materials) or [None]
    return any(materials[index] is None for index in np.unique(indices.clip(0, len(materials) - 1)).tolist())
