"""Creates Curves objects, which can be culled, from particle hair systems."""

from collections.abc import Mapping, Sequence

import bpy
import numpy as np
from bpy.types import Collection, Curves, Mesh, Object, ParticleSettings, ParticleSystemModifier, Scene
from numpy.typing import NDArray

from ...core.errors import SightlineError
from ...core.nodes import library, modifiers
from ...core.scene.render_state import get_rendered_objects, require_included
from ...core.scene.rna.curves import get_curves, write_attribute
from ...core.scene.rna.nodes import get_animated_paths
from ...core.scene.rna.values import require_type, require_value
from ...core.scene.rna.writes import Assignment
from ...core.storage.orphans import schedule_purge
from ...core.storage.records import is_local
from ...core.transaction import suspend_inverses
from . import evaluation, helpers, particle_strands
from .curve_arrays import read_attribute, read_offsets
from .particle_strands import Strands

_DATA_TYPES = {2: "FLOAT2", 3: "FLOAT_VECTOR", 4: "FLOAT_COLOR"}  # By the number of components.
_ROOT_UV = "Sightline Hair Root UV"
_DEFORMING_TYPES = {
    *("ARMATURE", "CLOTH", "HOOK", "LATTICE", "MESH_DEFORM", "SOFT_BODY", "SURFACE_DEFORM", "WAVE"),
    *("MESH_CACHE", "MESH_SEQUENCE_CACHE"),
}
VISIBILITY_FLAGS = (
    *("hide_render", "is_holdout", "is_shadow_catcher", "visible_camera", "visible_diffuse"),
    *("visible_glossy", "visible_shadow", "visible_transmission", "visible_volume_scatter"),
)


def is_hair(obj: Object) -> bool:
    return obj.type == "CURVES" or bool(get_enabled_systems(obj))


def get_hair_systems(emitter: Object) -> list[ParticleSystemModifier]:
    """Return the modifiers of the hair systems that render as strands."""
    systems = (each for each in emitter.modifiers if isinstance(each, ParticleSystemModifier))
    return [
        system
        for system in systems
        if (settings := get_settings(system)).type == "HAIR" and settings.render_type == "PATH"
    ]


def get_enabled_systems(emitter: Object) -> list[ParticleSystemModifier]:
    systems = get_hair_systems(emitter) if emitter.type == "MESH" else []
    return [system for system in systems if system.show_render or system.show_viewport]


def get_emitter(system: ParticleSystemModifier) -> Object:
    return require_type(system.id_data, Object)


def get_settings(system: ParticleSystemModifier) -> ParticleSettings:
    return require_value(require_value(system.particle_system).settings)


def is_deformed(emitter: Object) -> bool:
    shape_keys = require_type(emitter.data, Mesh).shape_keys
    return bool(shape_keys and shape_keys.animation_data) or any(
        modifier.type in _DEFORMING_TYPES and modifier.show_render for modifier in emitter.modifiers
    )


def require_convertible(emitters: Sequence[Object], scene: Scene) -> None:
    if emitters:
        require_included(emitters, scene)
    for emitter in emitters:
        if any(
            require_value(each.particle_system).use_hair_dynamics for each in get_enabled_systems(emitter)
        ):
            raise SightlineError(
                f'"{emitter.name}" uses hair dynamics, which a conversion to Curves would lose'
            )
        animated_paths = get_animated_paths(emitter)
        for system in get_enabled_systems(emitter):
            if animated_paths & {system.path_from_id(flag) for flag in ("show_render", "show_viewport")}:
                raise SightlineError(
                    f'The visibility of "{system.name}" on "{emitter.name}" is animated, so a conversion to '
                    "Curves cannot disable it. Clear its keyframes or driver first"
                )
        if is_deformed(emitter) and not require_type(emitter.data, Mesh).uv_layers:
            raise SightlineError(f'"{emitter.name}" deforms, so its hair needs a UV map to follow it')


def create_grooms(
    systems: Sequence[ParticleSystemModifier], scene: Scene
) -> dict[ParticleSystemModifier, Object]:
    """Return a new Curves object for each of `systems`, at rest and with the strands that a render has."""
    emitters = list(dict.fromkeys(map(get_emitter, systems)))
    assignments: list[Assignment] = [(each, "show_render", True) for each in systems]
    for emitter in emitters:
        assignments.append((emitter, "hide_render", False))
        if is_deformed(emitter):
            deformers = (each for each in emitter.modifiers if each.type in _DEFORMING_TYPES)
            assignments += [(each, "show_render", False) for each in deformers]
            assignments += [(emitter, "show_only_shape_key", True), (emitter, "active_shape_key_index", 0)]
    # Force fields shape hair, and act only from within the depsgraph's scene.
    fields = [obj for obj in get_rendered_objects(scene) if obj.field and obj.field.type != "NONE"]
    with evaluation.open_evaluation(scene) as rest_state:
        rest_state.override_values(assignments)
        with evaluation.open_evaluation(scene) as current:
            depsgraph = current.open_depsgraph([*emitters, *fields]).depsgraph
            strands = {system: particle_strands.read_strands(system, depsgraph) for system in systems}
        collections = helpers.get_collections_by_object(emitters)
        grooms = {
            system: _create_groom(system, each, collections[get_emitter(system)], scene)
            for system, each in strands.items()
        }
        attach_grooms({groom: get_emitter(system) for system, groom in grooms.items()}, scene)
    for system, groom in grooms.items():
        for flag in VISIBILITY_FLAGS:
            setattr(groom, flag, getattr(get_emitter(system), flag))
    return grooms


def attach_groom(groom: Object, emitter: Object, scene: Scene) -> None:
    attach_grooms({groom: emitter}, scene)


def attach_grooms(emitters: Mapping[Object, Object], scene: Scene) -> None:
    """Give each strand of the new grooms the UV at its root, which its material and Surface Deform read."""
    with evaluation.open_evaluation(scene) as current:
        copies = {}
        for groom, emitter in emitters.items():
            curves, uv_map = get_curves(groom), require_type(emitter.data, Mesh).uv_layers.active
            curves.surface = emitter
            if uv_map and len(curves.curves):
                curves.surface_uv_map, copies[groom] = uv_map.name, current.add_groom(groom, ())
                with suspend_inverses():
                    modifiers.add_modifier(copies[groom], "Attach", library.load_group(_ROOT_UV))
        if not copies:
            return
        depsgraph = current.open_depsgraph().depsgraph
        uvs = {
            groom: read_attribute(get_curves(copy.evaluated_get(depsgraph)), "sightline_uv", np.float32)
            for groom, copy in copies.items()
        }
    for groom, values in uvs.items():
        for name in ("surface_uv_coordinate", get_curves(groom).surface_uv_map):
            if name not in get_curves(groom).attributes:
                write_attribute(get_curves(groom), name, "FLOAT2", "CURVE", values[:, :2])
    schedule_purge()


def _create_groom(
    system: ParticleSystemModifier, strands: Strands, collections: Sequence[Collection], scene: Scene
) -> Object:
    emitter, name = get_emitter(system), require_value(system.particle_system).name
    curves, settings, slots = bpy.data.hair_curves.new(name), get_settings(system), emitter.material_slots
    groom = bpy.data.objects.new(name, curves)
    # A rollback deletes the new object, so these links need no inverses.
    for collection in [each for each in collections if is_local(each)] or [scene.collection]:
        require_value(collection).objects.link(groom)
    groom.parent = emitter
    if slots:
        curves.materials.append(slots[min(settings.material, len(slots)) - 1].material)
    if strands.point_counts:
        curves.add_curves(strands.point_counts)
        write_attribute(curves, "position", "FLOAT_VECTOR", "POINT", strands.positions)
        write_attribute(curves, "radius", "FLOAT", "POINT", _compute_radii(curves, settings))
        for attribute_name, values in strands.attributes.items():
            if attribute_name not in curves.attributes:
                write_attribute(curves, attribute_name, _DATA_TYPES[values.shape[1]], "CURVE", values)
    return groom


def _compute_radii(curves: Curves, settings: ParticleSettings) -> NDArray[np.float32]:
    """Return the radius that Cycles gives each point of particle hair."""
    offsets, positions = read_offsets(curves), read_attribute(curves, "position", np.float32)
    root_indices, tip_indices, point_counts = offsets[:-1], offsets[1:] - 1, np.diff(offsets)
    segment_lengths = np.linalg.norm(np.diff(positions, axis=0, prepend=np.zeros((1, 3))), axis=1)
    segment_lengths[root_indices] = 0
    distances = segment_lengths.cumsum()
    distances -= np.repeat(distances[root_indices], point_counts)
    root_weights = 1 - distances / np.repeat(np.maximum(distances[tip_indices], 1e-12), point_counts)
    exponent = 1 + settings.shape if settings.shape < 0 else 1 / max(1 - settings.shape, 1e-3)
    root_weights = np.maximum(root_weights, 0) ** exponent
    diameters = settings.tip_radius + root_weights * (settings.root_radius - settings.tip_radius)
    radii = settings.radius_scale / 2 * diameters
    if settings.use_close_tip:
        radii[tip_indices] = 0
    return radii.astype(np.float32)
