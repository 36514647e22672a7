"""Dissolve's public functions."""

from collections.abc import Iterable

from bpy.types import Collection, Node, Object, Scene

from .. import registry
from ..core.baking.dirty_tracking import suspend_tracking
from ..core.baking.operations import rebuild_stale_bakes
from ..core.baking.tasks import Task, run_task
from ..core.errors import SightlineError, require_choice
from ..core.scene.linked_data import require_local
from ..core.scene.objects import get_ancestors
from ..core.scene.render_state import get_scene_objects, require_included, resolve_scene
from ..core.storage.records import ensure_record, filter_local_by_role
from ..core.storage.settings import get_setting_errors
from ..effects.dissolve import baked_holes, holes, looks, settings, targets
from ..effects.dissolve.auto_fade import AutoFadeBake
from ..effects.dissolve.opening_bake import OpeningBake
from ..effects.dissolve.records import DissolveRecord, HoleRecord, find_target, get_holes, get_targets_by_hole
from .arguments import validate_arguments
from .operations import open_transaction, run_in_transaction

__all__ = [
    "dissolve_add",
    "dissolve_auto_fade",
    "dissolve_look",
    "dissolve_options",
    "dissolve_preset",
    "dissolve_refresh",
    "dissolve_remove",
    "dissolve_retarget",
]


@run_in_transaction
def dissolve_add(
    characters: Iterable[Object], *, bone: str = "", mode: str = "HOLE", scene: Scene | None = None
) -> list[Object]:
    """Keep these characters, or one bone of a rig, in view. Returns the holes, which hold the settings.

    A character that has a hole keeps it, and takes `mode` unless that is the default.
    """
    require_choice("mode", mode, settings.MODE_DESCRIPTIONS)
    require_local(scene := resolve_scene(scene))
    if not (requested := targets.resolve_targets(characters)):
        raise SightlineError("Select the character that should stay in view")
    require_included(requested, scene)
    existing = get_targets_by_hole(scene)
    parts_by_target = targets.get_parts_by_target(existing.values(), scene)
    holes_by_member = {
        member: hole
        for hole, target in reversed(existing.items())
        if HoleRecord(hole).bone == bone
        for member in parts_by_target[target]
    }
    added = [target for target in requested if target not in holes_by_member]
    if added and (count := len(existing) + len(added)) > settings.MAX_TARGET_COUNT:
        raise SightlineError(
            f"A scene can have at most {settings.MAX_TARGET_COUNT} targets, got {count}. "
            "Parent a character's parts to one object"
        )
    mode_index = list(settings.MODE_DESCRIPTIONS).index(mode)
    for hole in (holes_by_member[each] for each in requested if mode_index and each in holes_by_member):
        require_local(hole)
        settings.MODE.set_value(hole, mode_index)
    holes_by_member |= holes.create_holes(added, bone, mode_index, scene)
    registry.refresh_effects([scene])
    return [holes_by_member[target] for target in requested]


@run_in_transaction
def dissolve_remove(characters: Iterable[Object], *, scene: Scene | None = None) -> None:
    """Remove the holes of these characters. Removing the last one restores the materials."""
    scene, selected = resolve_scene(scene), set(characters)
    parts_by_target = targets.get_parts_by_target(get_targets_by_hole(scene).values(), scene)

    def is_selected(hole: Object) -> bool:
        members = parts_by_target[target] if (target := find_target(hole)) else []
        return not selected.isdisjoint([hole, *get_ancestors(hole), *members])

    holes.remove_holes(filter(is_selected, filter_local_by_role(get_scene_objects(scene), HoleRecord)))
    registry.refresh_effects([scene])


@run_in_transaction
def dissolve_retarget(
    hole: Object, character: Object, *, bone: str | None = None, scene: Scene | None = None
) -> None:
    """Move `hole`, with its settings and keyframes, to `character`.

    By default a hole on a bone moves to the bone of the same name, if `character` has one.
    """
    require_local(scene := resolve_scene(scene))
    if hole not in get_holes(scene):
        raise SightlineError(f'hole must be a Dissolve hole in scene "{scene.name}", got "{hole.name}"')
    require_local(hole)
    if not (resolved := targets.resolve_targets([character])) or hole in get_ancestors(resolved[0]):
        raise SightlineError(
            f'character must be an object that does not belong to a hole, got "{character.name}"'
        )
    require_included(resolved, scene)
    if bone is None:
        pose, bone = resolved[0].pose, HoleRecord(hole).bone
        bone = bone if pose and bone in pose.bones else ""
    holes.retarget_hole(hole, resolved[0], bone, scene)
    registry.refresh_effects([scene])


@run_in_transaction
def dissolve_refresh() -> None:
    """Follow the objects, materials and targets that were added or deleted."""
    registry.refresh_effects([resolve_scene(None)])


@validate_arguments
def dissolve_auto_fade(*, scene: Scene | None = None) -> None:
    """Key every hole in the scene to open only while its target is occluded."""
    run_task(iter_auto_fade_steps(resolve_scene(scene)))


def iter_auto_fade_steps(scene: Scene) -> Task[None]:
    with open_transaction():
        scene_holes = _require_holes(scene)
        for hole in scene_holes:
            if errors := get_setting_errors(hole, settings.HOLE_SETTINGS):
                raise SightlineError(errors[0])
        if any(map(holes.lacks_settings, scene_holes)):
            registry.refresh_effects([scene])
    selective = baked_holes.filter_selective(scene_holes, scene)
    yield from rebuild_stale_bakes(
        [AutoFadeBake(scene, scene_holes), *([OpeningBake(scene, selective)] if selective else [])]
    )
    with suspend_tracking(), open_transaction():  # The switch is no input of any bake.
        for hole in scene_holes:
            settings.USE_AUTO_FADE.set_value(hole, True)


@run_in_transaction
def dissolve_preset(preset: str) -> None:
    """Set the look's Softness, Ghost, Noise Amount and Edge Width."""
    require_choice("preset", preset, settings.PRESETS)
    looks.set_baseline(dissolve_look(), settings.PRESETS[preset])


@run_in_transaction
def dissolve_look() -> Node:
    """Return the node whose inputs are the look of every hole in the file."""
    if (look := looks.find_look()) is None:
        raise SightlineError("Nothing dissolves yet. Add a target, with something that could hide it")
    return look


@run_in_transaction
def dissolve_options(
    *,
    only: Collection | None = None,
    exempt: Collection | None = None,
    light_in: bool = False,
    passes: bool = False,
    scene: Scene | None = None,
) -> None:
    """Cut `only` one collection, never cut `exempt`, let light through the holes, and add the two AOVs."""
    require_local(scene := resolve_scene(scene))
    _require_holes(scene)
    for name, collection in (("only", only), ("exempt", exempt)):
        if collection and collection.is_embedded_data:
            raise SightlineError(
                f'{name} must be a collection in bpy.data.collections, got "{collection.name}"'
            )
    record = ensure_record(scene, DissolveRecord)
    record.only, record.exempt, record.light_in, record.passes = only, exempt, light_in, passes
    registry.refresh_effects([scene])


def _require_holes(scene: Scene) -> list[Object]:
    if not (scene_holes := list(get_targets_by_hole(scene))):
        raise SightlineError(f'Scene "{scene.name}" has no Dissolve target')
    return scene_holes
