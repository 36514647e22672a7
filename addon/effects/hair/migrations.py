"""Converts Hair Cull's records from earlier formats."""

from collections.abc import Sequence

import bpy
import numpy as np
from bpy.types import Material, Object

from ...core.nodes.hashing import compute_material_hash
from ...core.scene.objects import delete_objects
from ...core.scene.render_state import get_editable_scenes, get_layer_objects, get_view_layer
from ...core.scene.rna.curves import get_curves
from ...core.storage.ownership import ContentRecord, mark_unique
from ...core.storage.property_overrides import has_override
from ...core.storage.records import RecordOwner, create_record, filter_by_role, is_local
from . import conversion, materials, particles
from .curve_arrays import read_attribute, read_offsets
from .records import ConvertedRecord, DebugMaterialRecord

# Relative to the largest value. A conversion at another frame or on another processor rounds differently.
_TOLERANCES = {"position": 1e-5, "radius": 1e-3}


def migrate_format_1(owners: Sequence[RecordOwner]) -> None:
    """Format 1 stored no content hashes, so its data is compared with newly created data."""
    for material in filter_by_role(
        (each for each in owners if isinstance(each, Material)), DebugMaterialRecord
    ):
        unedited = materials.create_debug_material()
        create_record(mark_unique(material), ContentRecord).content_hash = compute_material_hash(unedited)
        bpy.data.materials.remove(unedited)
    by_emitter: dict[Object, list[Object]] = {}
    for groom in filter_by_role((each for each in owners if isinstance(each, Object)), ConvertedRecord):
        if groom.type == "CURVES" and (emitter := ConvertedRecord(groom).emitter) and is_local(emitter):
            by_emitter.setdefault(emitter, []).append(groom)
    for emitter, grooms in by_emitter.items():
        _identify_systems(emitter, grooms)


def _identify_systems(emitter: Object, grooms: list[Object]) -> None:
    """Pair `grooms` with the emitter's disabled systems. Only one that equals a new conversion is unedited.

    A groom that is left without a system becomes the user's at the next refresh.
    """
    systems = [each for each in particles.get_hair_systems(emitter) if has_override(each, conversion.HOLDER)]
    scenes = (each for each in get_editable_scenes() if emitter in get_layer_objects(get_view_layer(each)))
    scene = next(scenes, None)
    references = particles.create_grooms(systems, scene) if scene and systems else {}
    for system, reference in references.items():
        conversion.copy_visibility(system, reference)
    # Blender names a duplicate after its original, with a suffix.
    unpaired = sorted(grooms, key=lambda groom: groom.name)
    for is_match in (_has_same_strands, _has_same_strand_count, lambda *_: True):
        for system in list(systems):
            reference = references.get(system)
            if groom := next((each for each in unpaired if is_match(each, reference)), None):
                unedited = reference if is_match is _has_same_strands else None
                conversion.store_record(
                    groom, system, unedited, unedited.users_collection if unedited else ()
                )
                unpaired.remove(groom)
                systems.remove(system)
    delete_objects(references.values())


def _has_same_strand_count(groom: Object, reference: Object | None) -> bool:
    return reference is not None and len(get_curves(groom).curves) == len(get_curves(reference).curves)


def _has_same_strands(groom: Object, reference: Object | None) -> bool:
    if reference is None:
        return False
    actual, expected = get_curves(groom), get_curves(reference)
    # Format 1 converted fewer of the emitter's attributes.
    names, expected_names = (set(conversion.get_attribute_names(each)) for each in (actual, expected))
    if not expected_names & _TOLERANCES.keys() <= names <= expected_names:
        return False
    if not np.array_equal(read_offsets(actual), read_offsets(expected)):
        return False
    for name in _TOLERANCES.keys() & names:
        values, expected_values = (read_attribute(each, name, np.float32) for each in (actual, expected))
        tolerance = _TOLERANCES[name] * float(np.abs(expected_values).max(initial=0.0))
        if values.shape != expected_values.shape or not np.allclose(values, expected_values, 0, tolerance):
            return False
    return True
