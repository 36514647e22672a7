"""The public functions that span all effects."""

from collections.abc import Mapping
from pathlib import Path

import bpy
from bpy.types import Node, NodesModifier, Scene

from .. import registry
from ..core.baking import dirty_tracking
from ..core.baking.operations import compare_bake, create_stale_finding, rebuild_stale_bakes
from ..core.baking.states import BakeStates
from ..core.baking.tasks import Task, run_task
from ..core.errors import SightlineError
from ..core.findings import REFRESH, Finding
from ..core.nodes import sockets
from ..core.nodes.library import SHADER_DIRECTORY
from ..core.scene import linked_data, scene_tokens
from ..core.scene.render_state import get_editable_scenes, resolve_scene
from ..core.scene.rna.application import get_preferences
from ..core.scene.rna.values import SocketValue
from ..core.storage.records import delete_record
from ..core.updates.presence import search_effects
from .arguments import validate_arguments
from .operations import is_file_outdated, open_transaction, run_in_transaction

__all__ = [
    "Finding",
    "SightlineError",
    "asset_library_add",
    "bake",
    "check",
    "get_input",
    "refresh",
    "remove_all",
    "set_inputs",
]


@validate_arguments
def bake(*, pack: bool = False, scene: Scene | None = None) -> list[str]:
    """Build every stale or missing bake in the scene, and return their labels. Each commits separately.

    With `pack`, bakes that are external files are also embedded in the .blend.
    """
    return run_task(iter_bake_steps(resolve_scene(scene), pack))


def iter_bake_steps(scene: Scene, pack: bool) -> Task[list[str]]:
    with open_transaction():
        bakes = registry.get_bakes(scene)
    labels = yield from rebuild_stale_bakes(bakes)
    if pack:
        with open_transaction():
            for effect in registry.load_effects():
                effect.pack_bakes(scene)
    return labels


@validate_arguments
def check(*, frames: range | None = None, scene: Scene | None = None) -> list[Finding]:
    """Return the causes of a wrong render. It compares each bake with the scene, so it takes time.

    `frames` are the frames to render, if they are not the scene's range.
    """
    return run_task(iter_check_steps(resolve_scene(scene), frames))


def iter_check_steps(scene: Scene, frames: range | None) -> Task[list[Finding]]:
    if finding := _find_missing_data():
        return [finding]
    if is_file_outdated():
        return [
            Finding("This file has the node groups of an earlier Sightline until the next refresh", REFRESH)
        ]
    findings, bakes, states = _get_effect_findings(scene), registry.get_bakes(scene), BakeStates()
    with dirty_tracking.suspend_tracking():
        for index, each in enumerate(bakes):
            yield index / len(bakes)
            if finding := compare_bake(each, states):
                findings.append(finding)
            elif not each.is_reported:
                continue
            elif bpy.app.background and each.is_bypassed():  # The interface switches it on by itself.
                findings.append(create_stale_finding(each, "is switched off, because it was in doubt"))
            if frames and not each.covers_frames(frames):
                first, last = scene.frame_start, scene.frame_end
                findings.append(Finding(f"{each.label} covers only the scene's frames, {first} to {last}"))
        findings += [
            each for effect in registry.load_effects() for each in effect.compute_shot_findings(scene)
        ]
    return list(dict.fromkeys(findings))


def get_setup_findings(scene: Scene) -> list[Finding]:
    """Return the findings that need no playback. A file of an earlier version renders as it is."""
    if finding := _find_missing_data():
        return [finding]
    return [] if is_file_outdated() else _get_effect_findings(scene)


def _find_missing_data() -> Finding | None:
    error = linked_data.get_missing_data_error() if search_effects() else None
    return Finding(error, "file.find_missing_files") if error else None


def _get_effect_findings(scene: Scene) -> list[Finding]:
    return [finding for effect in registry.load_effects() for finding in effect.get_findings(scene)]


@run_in_transaction
def refresh(*, scene: Scene | None = None) -> None:
    """Make every effect follow the objects, materials and lights that were added or deleted."""
    linked_data.require_no_missing_data()
    registry.refresh_until_stable([resolve_scene(scene)])


@run_in_transaction
def remove_all() -> None:
    """Remove every effect from the whole file."""
    for effect in registry.load_effects():
        effect.remove_all()
    for scene in get_editable_scenes():
        delete_record(scene, dirty_tracking.DirtyBakesRecord)
        scene_tokens.remove_token(scene)
    registry.refresh_effects(get_editable_scenes())


@validate_arguments
def get_input(owner: NodesModifier | Node, name: str) -> SocketValue:
    """Return the value of an input of a modifier or a node."""
    return sockets.get_input(owner, name)


@validate_arguments
def set_inputs(owner: NodesModifier | Node, values: Mapping[str, object]) -> None:
    """Set all of these inputs of a modifier or a node, or none."""
    for name, value in values.items():
        sockets.require_valid_input(owner, name, value)
    sockets.set_inputs(owner, values)


def asset_library_add() -> None:
    """List the node groups among the asset libraries in Blender's preferences."""
    libraries = get_preferences().filepaths.asset_libraries
    if not any(Path(each.path) == SHADER_DIRECTORY for each in libraries):
        libraries.new(name="Sightline", directory=str(SHADER_DIRECTORY)).import_method = "APPEND"
