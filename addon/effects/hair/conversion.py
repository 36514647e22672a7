"""The ownership of grooms that replace particle systems.

While a converted groom exists, its system is disabled. Removal deletes the groom and enables the system,
unless the groom has become the user's: then the groom stays, and the system stays disabled.
"""

import hashlib
from collections.abc import Iterable, Sequence

import bpy
import numpy as np
from bpy.types import ID, Collection, Curves, Material, Mesh, NodeTree, Object, ParticleSystemModifier, Scene
from numpy.typing import NDArray

from ...core.materials.fallback import FallbackRecord
from ...core.nodes import library, modifiers
from ...core.scene.blocks import get_collection_members
from ...core.scene.drivers import create_copy_expression, has_driver, set_driver
from ...core.scene.objects import delete_objects
from ...core.scene.rna.curves import get_curves
from ...core.scene.rna.nodes import get_animated_paths, get_animation_curves
from ...core.scene.rna.values import require_type, require_value
from ...core.storage.ownership import disown_block, find_duplicates, is_user_owned, mark_unique
from ...core.storage.property_overrides import (
    OverridesRecord,
    discard_overrides,
    get_overrides,
    get_user_value,
    has_override,
    override_property,
    restore_properties,
)
from ...core.storage.records import create_record, filter_local_by_role, get_roles, has_record, is_local
from ...core.updates.automatic import is_automatic
from . import helpers, object_settings, particles, stack, sync
from .curve_arrays import read_attribute, read_offsets
from .records import ConvertedRecord, GroomRecord

HOLDER = "particle hair"
_SURFACE_DEFORM = "Sightline Hair Surface Deform"
_REFERENCE_POINT_COUNT = 4
_STRAND_SETTINGS = ("count", "hair_length", "hair_step", "emit_from")


def convert_systems(emitters: Sequence[Object], scene: Scene) -> None:
    """Replace the enabled hair systems of `emitters`. One that the user enabled again gets a new groom."""
    if not (
        systems := dict.fromkeys(each for obj in emitters for each in particles.get_enabled_systems(obj))
    ):
        return
    release_grooms([groom for groom in get_converted_grooms() if find_system(groom) in systems])
    grooms = particles.create_grooms(list(systems), scene)
    collections = helpers.get_collections_by_object(grooms.values())
    for system, groom in grooms.items():
        copy_visibility(system, groom)
        if particles.is_deformed(emitter := particles.get_emitter(system)):
            override_property(emitter, "add_rest_position_attribute", True, HOLDER)
            modifiers.add_modifier(groom, "Surface Deform", library.load_group(_SURFACE_DEFORM))
        for flag in ("show_render", "show_viewport"):
            override_property(system, flag, False, HOLDER)
        store_record(groom, system, groom, collections[groom])


def copy_visibility(system: ParticleSystemModifier, groom: Object) -> None:
    """`groom` must be new, because these writes have no inverses."""
    emitter, is_rendered = particles.get_emitter(system), get_user_value(system, "show_render")
    groom.hide_render |= not is_rendered
    groom.hide_viewport = not get_user_value(system, "show_viewport")
    for flag in get_animated_paths(emitter).intersection(particles.VISIBILITY_FLAGS) if is_rendered else ():
        set_driver(groom, flag, create_copy_expression(emitter, flag))


def store_record(
    groom: Object, system: ParticleSystemModifier, unedited: Object | None, collections: Iterable[Collection]
) -> None:
    """`unedited` is a groom in the state that counts as unedited. With None, `groom` counts as edited.

    `collections` are those of `unedited`.
    """
    record = create_record(mark_unique(groom), ConvertedRecord)
    record.emitter = emitter = particles.get_emitter(system)
    record.modifier_uid, record.particle_settings = system.persistent_uid, particles.get_settings(system)
    if unedited:
        record.material = next(iter(_get_user_materials(unedited)), None)
        record.curves_hash = _compute_curves_hash(get_curves(groom))
        record.reference_points = _get_reference_points(emitter).ravel().tolist()
        record.object_settings = object_settings.read_settings(unedited)
        record.collection_names = sorted(each.name for each in collections)


def get_converted_grooms() -> list[Object]:
    return filter_local_by_role(bpy.data.objects, ConvertedRecord) if bpy.data.hair_curves else []


def find_system(groom: Object) -> ParticleSystemModifier | None:
    """Return the particle system that the converted `groom` replaces, unless it is gone."""
    record = ConvertedRecord(groom)
    systems = particles.get_hair_systems(record.emitter) if record.emitter else []
    system = next((each for each in systems if each.persistent_uid == record.modifier_uid), None)
    if system is None or (recorded := record.particle_settings) is None:
        return None
    if (settings := particles.get_settings(system)) == recorded:
        return system
    # Other settings are either a single-user copy, or those of a new system that reuses the uid.
    is_copy = all(getattr(settings, name) == getattr(recorded, name) for name in _STRAND_SETTINGS)
    return system if is_copy and not (system.show_render or system.show_viewport) else None


def include_siblings(objects: Sequence[Object]) -> list[Object]:
    """Return `objects`, and the grooms that were converted from them or from the same emitters."""
    emitters = {groom: ConvertedRecord(groom).emitter for groom in get_converted_grooms()}
    selected = {emitters.get(obj) or obj for obj in objects}
    return list(dict.fromkeys([*objects, *(groom for groom in emitters if emitters[groom] in selected)]))


def disown_detached_grooms(grooms: Sequence[Object]) -> None:
    """Make these the user's: duplicates, grooms that are now meshes, and those whose system is gone.

    A copy that has another emitter is a second conversion. The remaining grooms' records follow their
    systems to single-user settings.
    """
    by_emitter: dict[Object | None, list[Object]] = {}
    for groom in grooms:
        by_emitter.setdefault(ConvertedRecord(groom).emitter, []).append(groom)
    duplicates = {each for siblings in by_emitter.values() for each in find_duplicates(siblings)}
    detached = []
    for groom in grooms:
        if groom in duplicates or groom.type != "CURVES" or not (system := find_system(groom)):
            detached.append(groom)
        elif (record := ConvertedRecord(groom)).particle_settings != particles.get_settings(system):
            record.particle_settings = particles.get_settings(system)
    _disown_grooms(detached)


def release_grooms(grooms: Sequence[Object]) -> None:
    """Delete the converted `grooms`, except those that the user has edited, which become theirs.

    `restore_systems` then enables the systems of the deleted ones.
    """
    if not grooms:
        return
    for groom in grooms:
        sync.remove_cull(groom)
    users, placed = bpy.data.user_map(subset=list(grooms)), get_collection_members()
    collections = helpers.get_collections_by_object(grooms)
    kept = [
        groom
        for groom in grooms
        if ConvertedRecord(groom).emitter not in placed
        or _is_edited(groom)
        or _is_reused(groom, users[groom])
        or _is_relinked(groom, collections[groom])
    ]
    _disown_grooms(kept)
    delete_objects(set(grooms) - set(kept))


def find_orphaned_systems(objects: Iterable[Object]) -> dict[Object, set[int]]:
    """Map each emitter in `objects` to the uids of its overridden modifiers that no groom replaces.

    The uid 0 stands for the emitter's own properties, which are needed until its last groom is gone.
    """
    candidates = filter_local_by_role(objects, OverridesRecord)
    if not (emitters := [obj for obj in candidates if has_override(obj, HOLDER)]):
        return {}
    replaced = _get_replaced_systems()
    orphaned = {
        emitter: {each.modifier_uid for each in get_overrides(emitter) if HOLDER in each.holders}
        - replaced.get(emitter, set())
        for emitter in emitters
    }
    return {emitter: uids for emitter, uids in orphaned.items() if uids}


def restore_systems(objects: Iterable[Object]) -> None:
    """Enable the systems of `objects` whose grooms are gone."""
    for emitter, uids in find_orphaned_systems(objects).items():
        systems = {each.persistent_uid: each for each in emitter.modifiers if each.type == "PARTICLE_SYSTEM"}
        for uid in uids - {0}:
            if uid in systems:
                restore_properties([systems[uid]], HOLDER)
            else:
                discard_overrides(emitter, uid, HOLDER)
        if 0 in uids:
            restore_properties([emitter], HOLDER)


def _disown_grooms(grooms: Sequence[Object]) -> None:
    """Each groom keeps working: its system stays disabled, and its emitter keeps its rest positions."""
    if not grooms:
        return
    placed, addresses = get_collection_members(), []
    for groom in grooms:
        if groom in placed and (emitter := (record := ConvertedRecord(groom)).emitter) and is_local(emitter):
            addresses.append((emitter, record.modifier_uid))
        disown_block(groom, ConvertedRecord)
    replaced = _get_replaced_systems()
    for emitter, uid in addresses:
        discard_overrides(emitter, 0, HOLDER)
        if uid not in replaced.get(emitter, ()):
            discard_overrides(emitter, uid, HOLDER)


def _get_replaced_systems() -> dict[Object | None, set[int]]:
    replaced: dict[Object | None, set[int]] = {}
    grooms = get_converted_grooms()
    # The user may be about to link a groom again, which would then double the hair.
    for groom in grooms if is_automatic() else get_collection_members().intersection(grooms):
        record = ConvertedRecord(groom)
        replaced.setdefault(record.emitter, {0}).add(record.modifier_uid)
    return replaced


def _is_edited(groom: Object) -> bool:
    record, curves = ConvertedRecord(groom), get_curves(groom)
    flags = (flag for flag in particles.VISIBILITY_FLAGS if record.emitter)
    followed = {
        flag for flag in flags if has_driver(groom, flag, create_copy_expression(record.emitter, flag))
    }
    settings = {path: value for path, value in record.object_settings.items() if path not in followed}
    return bool(
        is_user_owned(groom)
        or groom.constraints
        or any(not (each.driver and each.data_path in followed) for each in get_animation_curves(groom))
        or (groom.animation_data and groom.animation_data.nla_tracks)
        or any(not key.startswith(("sightline", "cycles")) for key, _ in groom.items())
        or any(stack.get_source_name(modifier) is None for modifier in groom.modifiers)
        or not groom.parent == curves.surface == record.emitter
        or _get_user_materials(groom) != list(filter(None, [record.material]))
        or record.curves_hash != _compute_curves_hash(curves)
        or not object_settings.matches_settings(groom, settings)
        or _is_moved(groom)
    )


def _is_reused(groom: Object, users: Iterable[ID]) -> bool:
    """Return whether one of the user's objects, node groups or materials points to `groom`."""
    others = (user for user in users if isinstance(user, Object | NodeTree | Material) and user != groom)
    return any(not get_roles(user) or has_record(user, GroomRecord) for user in others)


def _is_relinked(groom: Object, collections: Sequence[Collection]) -> bool:
    """Return whether the user has given `groom` a collection or light linking state that its emitter lacks.

    Particle hair has the memberships of its emitter, so one that both share survives the removal.
    """
    record = ConvertedRecord(groom)
    is_unchanged = sorted(each.name for each in collections) == record.collection_names
    for collection in collections:
        emitter_state = _get_link_state(require_value(record.emitter), collection)
        if emitter_state != _get_link_state(groom, collection) and (emitter_state or not is_unchanged):
            return True
    return False


def _get_link_state(obj: Object, collection: Collection) -> str | None:
    """Return the light linking state of `obj`, or None if it is not in `collection`."""
    if obj not in (members := collection.objects[:]):
        return None
    return require_value(collection.collection_objects[members.index(obj)].light_linking).link_state


def _is_moved(groom: Object) -> bool:
    """Apply Transform on the emitter changes its vertices and the groom's matrix alike, and moves nothing."""
    matrix, record = np.array(groom.matrix_parent_inverse @ groom.matrix_basis), ConvertedRecord(groom)
    if np.allclose(matrix, np.eye(4), atol=1e-5):
        return False
    expected = np.reshape(record.reference_points, (-1, 3)) @ matrix[:3, :3].T + matrix[:3, 3]
    current = _get_reference_points(require_value(record.emitter))
    tolerance = 1e-4 * np.abs(current).max(initial=0.0)
    return not (len(current) == len(expected) > 0 and np.allclose(current, expected, atol=tolerance))


def _get_reference_points(emitter: Object) -> NDArray[np.float64]:
    vertices = require_type(emitter.data, Mesh).vertices
    count = min(len(vertices), _REFERENCE_POINT_COUNT)
    return np.array([vertices[index].co[:] for index in range(count)], np.float64).reshape(-1, 3)


def _get_user_materials(groom: Object) -> list[Material]:
    materials = (slot.material for slot in groom.material_slots)
    return [each for each in materials if each and not has_record(each, FallbackRecord)]


def get_attribute_names(curves: Curves) -> list[str]:
    """Names that start with a period belong to Blender's own state, such as the selection."""
    return sorted(attribute.name for attribute in curves.attributes if not attribute.name.startswith("."))


def _compute_curves_hash(curves: Curves) -> str:
    """A conversion creates only float attributes, so the name alone detects any other."""
    digest = hashlib.sha256(read_offsets(curves).tobytes())
    for name in get_attribute_names(curves):
        digest.update(name.encode())
        if curves.attributes[name].data_type in {"FLOAT", "FLOAT2", "FLOAT_VECTOR", "FLOAT_COLOR"}:
            digest.update(read_attribute(curves, name, np.float32).tobytes())
    return digest.hexdigest()
