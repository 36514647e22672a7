"""Runs callbacks once the user's edits pause, outside modal operators, renders and playback."""

import time
import traceback
from collections.abc import Callable

import bpy
from bpy.types import Operator

from ..core.scene.rna.application import get_window_manager

_DELAY_SECONDS = 0.1  # A run of edits then costs one call, and a render rarely starts before it.
# A modal operator with none of these, such as a display of the pressed keys, edits nothing and may never end.
_EDITING_OPTIONS = {"UNDO", "UNDO_GROUPED", "BLOCKING", "GRAB_CURSOR", "MACRO"}
_deadlines: dict[Callable[[], None], float] = {}


def schedule_callback(callback: Callable[[], None]) -> None:
    """Scheduling a callback again restarts its delay."""
    _deadlines[callback] = time.monotonic() + _DELAY_SECONDS
    if not bpy.app.timers.is_registered(_run_callbacks):
        bpy.app.timers.register(_run_callbacks, first_interval=_DELAY_SECONDS, persistent=True)


def cancel_callbacks() -> None:
    _deadlines.clear()
    if bpy.app.timers.is_registered(_run_callbacks):
        bpy.app.timers.unregister(_run_callbacks)


def is_busy() -> bool:
    """Return whether a modal operator, a render job or playback is running."""
    screens = (window.screen for window in get_window_manager().windows)
    is_playing = any(screen and screen.is_animation_playing for screen in screens)
    return is_playing or is_job_running() or bool(_get_modal_operators())


def is_job_running() -> bool:
    """Return whether another thread reads the file's data."""
    is_rendering = bpy.app.is_job_running("RENDER") or bpy.app.is_job_running("OBJECT_BAKE")
    return is_rendering or get_window_manager().is_interface_locked


def is_transforming() -> bool:
    return any(each.bl_idname.startswith("TRANSFORM_OT") or each.macros for each in _get_modal_operators())


def _get_modal_operators() -> list[Operator]:
    """Return the running modal operators that can edit data, or hold pointers to it."""
    return [
        operator
        for window in get_window_manager().windows
        for operator in window.modal_operators
        if operator.bl_idname.startswith("SIGHTLINE_OT") or _EDITING_OPTIONS.intersection(operator.bl_options)
    ]


def _run_callbacks() -> float | None:
    if is_busy():
        return _DELAY_SECONDS
    for callback in list(_deadlines):
        if callback in _deadlines and _deadlines[callback] <= time.monotonic():
            del _deadlines[callback]
            try:
                callback()
            except Exception:  # Blender would unregister the timer, with the other callbacks waiting.
                traceback.print_exc()
    return max(min(_deadlines.values()) - time.monotonic(), 0.01) if _deadlines else None
