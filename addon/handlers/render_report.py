"""Tells whoever renders what is wrong with the picture."""

import sys

import bpy
from bpy.types import Scene

from ..api.scene import get_setup_findings
from ..core.baking import operations
from ..core.baking.bakes import Fallback
from ..core.baking.dirty_tracking import BakeState
from ..core.baking.states import BakeStates
from ..core.findings import Finding
from ..core.scene.render_state import get_editable_scenes
from ..core.scene.rna.application import get_input_scenes
from ..ui.base.popups import show_popup
from ..ui.preferences import is_background_bake_enabled
from ..ui.scene.findings import get_scene_findings
from . import bake_sync, updates
from .events import events

_MAX_LINE_COUNT = 8
_EARLY_RENDER_FINDING = Finding(
    "The render started before the effects had followed the last edit. Render again"
)


def prepare_scripted_render(scene: Scene) -> None:
    """Compare the dirty bakes, so that the render shows a fallback for exactly the stale ones."""
    states = bake_sync.sync_bakes(get_input_scenes(scene), set(Fallback))
    findings = [*get_setup_findings(scene), *bake_sync.get_bake_findings(states)]
    for line in _format_lines(findings):
        print(f"sightline: warning: {line}", file=sys.stderr, flush=True)


def report_interface_render() -> None:
    """Report a still once it is done. An animation can take hours, so report it at its second frame."""
    is_running = bpy.app.is_job_running("RENDER")
    if (render := events.render) is None or (is_running and render.frame_count < 2):
        return
    events.render = render if is_running else None
    scene = next((each for each in get_editable_scenes() if each.session_uid == render.scene_uid), None)
    if scene is None or render.is_reported:
        return
    render.is_reported = True
    updates.apply_pending_updates()
    # While an animation renders, the update cannot show whether the edit needed one.
    is_early = render.precedes_update and (is_running or updates.get_change_count() > render.change_count)
    stored = get_scene_findings(scene)
    stored.setup = get_setup_findings(scene)
    states = bake_sync.read_states(get_input_scenes(scene))
    for bake, state in states.items():
        is_left_to_worker = bake.is_bypassed() and is_background_bake_enabled()
        if state is BakeState.DIRTY and not (is_running or is_left_to_worker):
            operations.compare_bake(bake, known := BakeStates())
            states[bake] = state if bake.is_bypassed() else known.get_state(bake)
    stored.bakes = bake_sync.get_bake_findings(states)
    if findings := [_EARLY_RENDER_FINDING] * is_early + stored.list_all():
        fix = next((finding.fix for finding in findings if finding.fix), "")
        show_popup("Sightline: this render may be wrong", _format_lines(findings), fix)


def _format_lines(findings: list[Finding]) -> list[str]:
    lines = [each.message for each in findings[:_MAX_LINE_COUNT]]
    extra_count = len(findings) - len(lines)
    return lines + [f"and {extra_count} more, which Sightline's check lists"] * (extra_count > 0)
