"""Keeps undo safe after a write that no undo step has stored.

Undo keeps in memory each data-block that is identical in the two steps. One that was written after the last
step would keep that write, with any pointer to a data-block that the undo frees. Blender reads every
data-block again while Global Undo is off, so that preference is off for the duration of such an undo.
"""

from dataclasses import dataclass

import bpy

from ..scene.rna.application import get_preferences, get_window_manager

_OWN_STEP_PREFIXES = ("IMAGE_OT", "PAINT", "TEXT_OT")  # Their undo steps hold only an image or a text.


@dataclass
class _State:
    has_unstored_writes: bool = False
    last_operator: int = 0  # The address of the last registered operator, at the time of the write.
    main_address: int = 0  # Of `bpy.data`, before the running undo.
    restores_global_undo: bool = False


_state = _State()


def mark_unstored_writes() -> None:
    operators = get_window_manager().operators
    _state.has_unstored_writes = True
    _state.last_operator = operators[-1].as_pointer() if operators else 0


def clear_unstored_writes() -> None:
    _state.has_unstored_writes = False


def detect_undo_step() -> None:
    """Notice an operator that has stored the writes in its step. Edit and paint modes store other steps."""
    if _state.has_unstored_writes and bpy.context.mode in {"OBJECT", "POSE"}:
        operators = get_window_manager().operators
        if operators and operators[-1].as_pointer() != _state.last_operator:
            is_global = not operators[-1].bl_idname.startswith(_OWN_STEP_PREFIXES)
            _state.has_unstored_writes = not (is_global and "UNDO" in operators[-1].bl_options)


def begin_undo() -> None:
    _state.main_address = bpy.data.as_pointer()
    if _state.has_unstored_writes and get_preferences().edit.use_global_undo:
        _state.restores_global_undo = True
        _set_global_undo(False)


def end_undo() -> bool:
    """Return whether the undo has read the file's data. One within Edit Mode or Sculpt Mode has not."""
    if _state.restores_global_undo:
        _state.restores_global_undo = False
        _set_global_undo(True)
    if is_read := bpy.data.as_pointer() != _state.main_address:
        clear_unstored_writes()
    return is_read


def _set_global_undo(is_enabled: bool) -> None:
    preferences = get_preferences()
    is_dirty = preferences.is_dirty
    preferences.edit.use_global_undo = is_enabled
    preferences.is_dirty = is_dirty
