"""Hair Cull's public functions."""

from collections.abc import Iterable, Mapping

import bpy
from bpy.types import NodesModifier, Object, Scene

from .. import registry
from ..core.baking import dirty_tracking
from ..core.baking.operations import rebuild_stale_bakes
from ..core.baking.states import BakeStates
from ..core.baking.tasks import Task, run_task
from ..core.errors import SightlineError, require_choice, require_range
from ..core.materials import chain
from ..core.nodes.sockets import set_inputs
from ..core.scene import library_overrides
from ..core.scene.linked_data import require_local
from ..core.scene.render_state import get_editable_scenes, get_scene_objects, require_included, resolve_scene
from ..core.scene.rna.writes import delete_custom_property, set_custom_property
from ..core.storage.records import filter_local_by_role
from ..core.transaction import is_deleted
from ..effects.hair import conversion, particles, protect, stack, sync
from ..effects.hair.bakes import CacheBake
from ..effects.hair.cache_generation import CacheGenerator
from ..effects.hair.comparison import Comparison, iter_render_steps
from ..effects.hair.effect import EFFECT, find_hair
from ..effects.hair.presets import PRESETS
from ..effects.hair.records import ConvertedRecord, filter_managed, is_culled, is_managed
from ..effects.hair.scene_inputs import SceneAnalysis
from ..effects.hair.surfaces import IGNORE_REFLECTION_KEY
from .arguments import validate_arguments
from .operations import open_transaction, run_in_transaction

__all__ = [
    "Comparison",
    "hair_compare",
    "hair_cull_add",
    "hair_cull_all",
    "hair_cull_remove",
    "hair_freeze",
    "hair_ignore_reflection",
    "hair_protect",
    "hair_settings",
    "hair_thaw",
]

_MAX_SAMPLE_COUNT = 2**24  # The limit of Cycles.


@run_in_transaction
def hair_cull_add(
    grooms: Iterable[Object], preset: str = "SAFE", *, scene: Scene | None = None
) -> list[Object]:
    """Cull these grooms for the scene's camera, and return the culled Curves objects.

    A mesh has its particle hair converted first. A groom that is already culled takes the preset.
    """
    scene, objects = resolve_scene(scene), list(dict.fromkeys(grooms))
    require_choice("preset", preset, PRESETS)
    conversion.disown_detached_grooms(conversion.get_converted_grooms())
    converted_emitters = {ConvertedRecord(groom).emitter for groom in conversion.get_converted_grooms()}
    for obj in objects:
        if not (particles.is_hair(obj) or obj in converted_emitters):
            raise SightlineError(
                f'"{obj.name}" is not hair. Select a Curves object, or a mesh with particle hair'
            )
        if obj.type != "CURVES":
            require_local(obj)
    objects = _override_linked_grooms(objects, scene)
    emitters = [obj for obj in objects if particles.get_enabled_systems(obj)]
    particles.require_convertible(emitters, scene)
    conversion.convert_systems(emitters, scene)
    culled = [
        obj for obj in conversion.include_siblings(objects) if obj.type == "CURVES" and not is_deleted(obj)
    ]
    for groom in filter(is_managed, culled):  # Any other was culled in its own file.
        _require_complete_interface(groom)
        sync.add_cull(groom, preset)
    scene_objects = set(get_scene_objects(scene))
    sync.sync_grooms([groom for groom in culled if groom not in scene_objects], SceneAnalysis(scene))
    registry.refresh_effects([scene])
    return culled


@run_in_transaction
def hair_cull_all(preset: str = "SAFE", *, scene: Scene | None = None) -> list[Object]:
    """Cull every groom that the scene shows or instances, and return the culled Curves objects."""
    if not (hair := find_hair(scene := resolve_scene(scene))):
        raise SightlineError(f'Scene "{scene.name}" has no hair to cull')
    return hair_cull_add(hair, preset, scene=scene)


@run_in_transaction
def hair_cull_remove(grooms: Iterable[Object]) -> None:
    """Remove the cull. Converted hair returns to its particle systems, unless the user has edited it."""
    conversion.disown_detached_grooms(conversion.get_converted_grooms())
    objects = [obj for obj in conversion.include_siblings(list(grooms)) if is_managed(obj)]
    scenes = [scene for scene in get_editable_scenes() if not set(objects).isdisjoint(scene.objects)]
    for obj in objects:
        sync.remove_cull(obj)
    conversion.release_grooms(filter_local_by_role(objects, ConvertedRecord))
    chain.schedule_clean_up()
    registry.refresh_effects(scenes)


@validate_arguments
def hair_settings(groom: Object) -> NodesModifier:
    """Return the modifier whose inputs are the groom's settings."""
    return stack.get_cull(groom)


@run_in_transaction
def hair_protect(groom: Object, area: str, *, scene: Scene | None = None) -> None:
    """Keep every strand where the attribute or vertex group `area` is 1. An empty name protects nothing."""
    cull = stack.get_cull(groom)
    if not groom.is_editable:
        require_local(groom)
    if error := protect.get_protect_error(groom, resolve_scene(scene), area):
        raise SightlineError(error)
    set_inputs(cull, {"Protect": area})


@run_in_transaction
def hair_ignore_reflection(objects: Iterable[Object], enabled: bool = True) -> None:
    """Stop counting these objects as reflectors, or with `enabled` False count them again."""
    for obj in objects:
        require_local(obj)
        if enabled:
            set_custom_property(obj, IGNORE_REFLECTION_KEY, True)
        else:
            delete_custom_property(obj, IGNORE_REFLECTION_KEY)
        obj.update_tag()
    registry.refresh_effects(get_editable_scenes())


@validate_arguments
def hair_freeze(grooms: Iterable[Object], *, scene: Scene | None = None) -> None:
    """Bake the caches of these grooms, and keep them inside the .blend."""
    analysis, grooms = SceneAnalysis(resolve_scene(scene)), list(dict.fromkeys(grooms))
    # The commit deletes the earlier helpers, which must not count as an edit either.
    with dirty_tracking.suspend_tracking(), open_transaction():
        require_included(grooms, analysis.scene)
        for groom in grooms:
            _require_culled_groom(groom)
            sync.ensure_groom_record(groom)
            set_inputs(stack.get_cull(groom), {"Use Cache": True})
        generator = CacheGenerator(analysis)
        bakes = [CacheBake(groom, generator, is_packed=True) for groom in grooms]
        for bake in bakes:
            if error := generator.generate_groom(bake.owner, is_packed=True).error:
                raise SightlineError(f'"{bake.owner.name}" cannot be frozen: {error}')
            bake.apply_result(run_task(bake.iter_compute_steps(None)))
    states = BakeStates()
    for bake in bakes:
        states.set_state(bake, dirty_tracking.BakeState.CURRENT)


@run_in_transaction
def hair_thaw(grooms: Iterable[Object], *, scene: Scene | None = None) -> None:
    """Turn off the caches of these grooms, so that their live modifier stacks run."""
    culled = filter_managed(dict.fromkeys(grooms))
    for groom in culled:
        _require_complete_interface(groom)
        set_inputs(stack.get_cull(groom), {"Use Cache": False})
    sync.sync_grooms(culled, SceneAnalysis(resolve_scene(scene)))


@validate_arguments
def hair_compare(
    *, samples: int | None = None, changes: Mapping[str, object] | None = None, scene: Scene | None = None
) -> Comparison:
    """Render the current frame culled and unculled. `changes` sets data paths for the renders."""
    return run_task(iter_comparison_steps(resolve_scene(scene), samples, changes or {}))


def iter_groom_bake_steps(scene: Scene, is_packed: bool) -> Task[list[str]]:
    """Build only Hair Cull's bakes. With `is_packed`, it writes no file."""
    bakes = EFFECT.get_bakes(scene)
    for bake in bakes:
        if is_packed and isinstance(bake, CacheBake):
            bake.is_packed = True
    return rebuild_stale_bakes(bakes)


def iter_comparison_steps(
    scene: Scene, samples: int | None, changes: Mapping[str, object]
) -> Task[Comparison]:
    """A `samples` of None or 0 uses the scene's sample count."""
    require_range("samples", samples or 0, 0, _MAX_SAMPLE_COUNT)
    sampling = {"cycles.samples": samples, "eevee.taa_render_samples": samples} if samples else {}
    return iter_render_steps(scene, {**sampling, **changes})


def _override_linked_grooms(objects: list[Object], scene: Scene) -> list[Object]:
    """Return `objects` with a library override in place of each linked groom that has no cull."""
    if not (linked := {obj for obj in objects if obj.library and not is_culled(obj)}):
        return objects
    existing = set(bpy.data.objects)
    library_overrides.create_overrides(linked, scene)
    overrides = {library_overrides.get_reference(obj): obj for obj in set(bpy.data.objects) - existing}
    for obj in linked - overrides.keys():
        require_local(obj)
    return [overrides.get(obj, obj) if obj in linked else obj for obj in objects]


def _require_culled_groom(groom: Object) -> None:
    stack.get_cull(groom)
    if groom.type != "CURVES":
        raise SightlineError(f'grooms must be Curves objects, got {groom.type} "{groom.name}"')
    if not is_managed(groom):
        require_local(groom)
    _require_complete_interface(groom)


def _require_complete_interface(groom: Object) -> None:
    if error := stack.get_interface_error(groom):
        raise SightlineError(error)
