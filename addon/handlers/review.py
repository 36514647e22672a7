"""Once edits pause in the interface: sets the bypasses, starts the background bake, and updates the panel."""

import time
from dataclasses import dataclass, field

import bpy
from bpy.types import Scene

from ..api.scene import get_setup_findings
from ..core.baking import dirty_tracking
from ..core.baking.dirty_tracking import Baseline
from ..core.baking.scene_values import read_scene_values
from ..core.findings import Finding
from ..core.scene.render_state import get_editable_scenes
from ..core.scene.rna.application import get_current_scene
from ..core.scene.rna.values import read_path
from ..core.updates.automatic import get_refresh_count
from ..ui.base.overlays import redraw_sidebars
from ..ui.scene.findings import get_scene_findings
from . import background, bake_sync, idle
from .events import events
from .updates import get_update_findings, has_pending_updates

_PAUSE_SECONDS = 0.2
_MAX_CHECKED_OBJECT_COUNT = 500  # In a larger scene, a check after each edit would be noticeable.


@dataclass
class _LastReview:
    baselines: list[tuple[Baseline, object]] = field(default_factory=list)
    scene_values: object = None
    refresh_count: int = 0
    bake_findings: dict[int, list[Finding]] = field(default_factory=dict)  # By the scene's `session_uid`.


_last = _LastReview()


def review_edits() -> None:
    is_idle = not (idle.is_busy() or has_pending_updates())
    can_bake = bpy.context.mode in {"OBJECT", "POSE"}  # A snapshot lacks the changes of Edit Mode.
    is_paused = is_idle and time.monotonic() > events.edit_timestamp + _PAUSE_SECONDS
    background.poll_worker(can_write=is_paused and can_bake)
    if not is_paused:
        return
    if events.has_undo:
        events.has_undo = False
        background.restore_results()
    scene, has_new_settings = get_current_scene(), False
    if events.has_scene_edit:  # Most are selections.
        values = scene.session_uid, read_scene_values(scene), _read_checked_settings(scene)
        has_new_settings, _last.scene_values = values != _last.scene_values, values
    # An edit that makes a bake appear or disappear is followed by a refresh of the whole file.
    is_refreshed, _last.refresh_count = get_refresh_count() != _last.refresh_count, get_refresh_count()
    has_new_states = (
        events.affects_bakes or is_refreshed or has_new_settings or _last.baselines != _read_baselines()
    )
    needs_check = events.has_edit and (has_new_settings or len(scene.objects) <= _MAX_CHECKED_OBJECT_COUNT)
    has_edit = events.has_edit
    events.has_edit = events.has_scene_edit = events.affects_bakes = False
    if has_new_states:
        _sync_bakes()
    if has_new_states or has_edit:
        _store_findings(scene, needs_check=needs_check)
    if can_bake:
        background.start_worker()


def _sync_bakes() -> None:
    states = bake_sync.sync_bakes(scenes := get_editable_scenes())
    _last.baselines = _read_baselines()
    _last.bake_findings = {
        scene.session_uid: bake_sync.get_bake_findings({k: v for k, v in states.items() if k.scene == scene})
        for scene in scenes
    }
    background.request_bakes()


def _read_checked_settings(scene: Scene) -> list[object]:
    overrides = [layer.material_override is not None for layer in scene.view_layers]
    return [scene.render.engine, read_path(scene, "cycles.transparent_max_bounces", int), overrides]


def _read_baselines() -> list[tuple[Baseline, object]]:
    return [(each, (each.state, each.finding)) for each in dirty_tracking.get_baselines().values()]


def _store_findings(scene: Scene, *, needs_check: bool) -> None:
    findings = get_scene_findings(scene)
    if needs_check:
        findings.setup = get_setup_findings(scene)
    findings.bakes = [*get_update_findings(scene), *_last.bake_findings.get(scene.session_uid, [])]
    redraw_sidebars()
