"""The timer that follows bakes and renders in the interface. A render's thread may not register one."""

import time
from contextlib import suppress

import bpy
from bpy.app.handlers import persistent

from ..core.errors import SightlineError
from ..core.updates.presence import has_effects
from ..ui.scene.progress import progress
from .events import events

_INTERVAL_SECONDS = 0.2


def record_edit(*, affects_bakes: bool, is_scene_edit: bool = False) -> None:
    if bpy.app.background:
        return
    events.edit_timestamp, events.has_edit = time.monotonic(), True
    events.affects_bakes |= affects_bakes
    events.has_scene_edit |= is_scene_edit
    if not bpy.app.timers.is_registered(_poll):
        events.render = None  # It started before the file had an effect.
        bpy.app.timers.register(_poll, first_interval=_INTERVAL_SECONDS)


@persistent
def stop_polling(*_: object) -> None:
    if bpy.app.timers.is_registered(_poll):
        bpy.app.timers.unregister(_poll)
    if progress.fraction is not None:
        from . import background

        background.stop_worker()


def _poll() -> float | None:
    if not has_effects() and progress.fraction is None:
        return None
    from . import render_report, review

    with suppress(SightlineError):  # The panel shows the cause.
        render_report.report_interface_render()
        review.review_edits()
    return _INTERVAL_SECONDS


HANDLERS = {"load_pre": stop_polling}
