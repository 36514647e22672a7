"""Collects the user's edits, and applies them when they pause, before a save and before a scripted render."""

import threading
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

import bpy
from bpy.app.handlers import persistent
from bpy.types import BlendImportContext, Material, Scene

from ..core.baking import dirty_tracking
from ..core.errors import SightlineError
from ..core.findings import Finding
from ..core.materials import generators
from ..core.scene.render_state import is_temporary_scene
from ..core.scene.rna.application import get_current_scene, get_current_view_layer
from ..core.storage.ownership import IdentityRecord, mark_unique
from ..core.storage.records import filter_local_by_role, has_any_record
from ..core.transaction import is_transaction_open
from ..core.updates import automatic, presence, undo
from ..core.updates.pending import PendingEdits
from ..core.updates.reports import UpdateReport
from . import idle

if TYPE_CHECKING:
    from ..api.updates import FileUpdater


@dataclass
class _State:
    edits: PendingEdits = field(default_factory=PendingEdits)
    is_updating: bool = False
    change_count: int = 0


_state = _State()


def has_pending_updates() -> bool:
    """Return whether an edit has not been examined yet. It reads no data, so any thread may call it."""
    return bool(_state.edits)


def is_updating() -> bool:
    return _state.is_updating


def get_change_count() -> int:
    """Return how many updates have written so far. Most edits need no write."""
    return _state.change_count


def get_update_findings(scene: Scene) -> list[Finding]:
    """Return what the last automatic update could not do. Scenes share materials, so it is for the file."""
    return automatic.get_deferred_findings() if scene.is_editable else []


def apply_pending_updates() -> None:
    """Apply the collected edits now, or later if a render or one of Sightline's operations is running."""
    if _can_update():
        generators.tag_stale_geometry()
        get_current_view_layer().update()  # Blender reports a script's edits only when it evaluates them.
        if _state.edits:
            _apply_edits(get_current_scene(), builds_index=True)
    elif _state.edits and threading.current_thread() is threading.main_thread():
        _schedule_update()


def reset_updates() -> None:
    """Discard what is known about the open file, which can change unobserved from now on."""
    _get_file_updater.cache_clear()
    _state.edits = PendingEdits()
    automatic.record_refresh()
    undo.clear_unstored_writes()


@cache
def _get_file_updater() -> "FileUpdater":
    from ..api.updates import FileUpdater

    return FileUpdater()


def _can_update() -> bool:
    """A render from the interface calls handlers on its own thread, which must not write."""
    return (
        threading.current_thread() is threading.main_thread()
        and not (_state.is_updating or is_transaction_open() or idle.is_job_running())
        and not any(map(_is_temporary, bpy.data.scenes))
    )


def _is_temporary(scene: Scene) -> bool:
    with suppress(SightlineError):  # The file has a newer format, which the update reports.
        return is_temporary_scene(scene)
    return False


def _apply_edits(scene: Scene, *, builds_index: bool) -> None:
    dirty_tracking.flush_edits()
    edits, _state.is_updating = _state.edits, True
    try:
        if presence.has_effects() and _get_file_updater().apply_edits(
            edits, scene, builds_index=builds_index
        ):
            _state.change_count += 1
        if builds_index:
            get_current_view_layer().update()  # The update's own writes are not edits to collect.
    finally:
        _state.edits, _state.is_updating = PendingEdits(), False


def _schedule_update() -> None:
    if not bpy.app.background:
        idle.schedule_callback(apply_pending_updates)


def _discard_edits() -> None:
    """The data-blocks have been read again, so no reference to one is valid."""
    presence.clear_cache()
    _state.edits = PendingEdits(includes_everything=presence.has_effects())
    if _state.edits:
        _schedule_update()


def record_report(report: UpdateReport) -> None:
    undo.detect_undo_step()
    _state.edits.add_report(report)
    # The depsgraph lacks an object that is disabled in viewports, which the Properties editor still edits.
    if (obj := get_current_view_layer().objects.active) and not obj.visible_get():
        for block in filter(None, (obj, obj.active_material)):
            _state.edits.add_block(block)
    if _state.edits:
        _schedule_update()
    if bpy.app.background and report.depsgraph.id_type_updated("MATERIAL") and _can_update():
        # A script is never idle, and can export or check a material next.
        _get_file_updater().sync_materials(report.other_blocks)


@persistent
def _on_frame_change(_scene: Scene, *_: object) -> None:
    """A frame change evaluates a script's edits, and reports none of them. Playback leaves none to find."""
    if (
        bpy.app.background
        or threading.current_thread() is not threading.main_thread()
        or not presence.has_effects()
    ):
        return
    depsgraph = get_current_view_layer().depsgraph
    if depsgraph and any(depsgraph.id_type_updated(each) for each in ("OBJECT", "MATERIAL", "COLLECTION")):
        _state.edits.includes_everything = True
        _schedule_update()


@persistent
def _on_save(*_: object) -> None:
    _update_everything(get_current_scene())


@persistent
def _update_everything(scene: Scene, *_: object) -> None:
    """Blender reports no edit that it has not evaluated, and none outside the current view layer."""
    if _can_update() and presence.has_effects():
        _state.edits.includes_everything = True
        _apply_edits(scene, builds_index=not bpy.app.background)


@persistent
def _on_file_loaded(*_: object) -> None:
    reset_updates()
    generators.record_materials(replaces_known=True)
    _discard_edits()
    if presence.has_effects():
        with suppress(SightlineError):  # The file has a newer format, which the update reports.
            _get_file_updater().record_opened_state()


@persistent
def _on_import(context: BlendImportContext) -> None:
    """Appending a material twice would make the second look like the user's duplicate of the first."""
    presence.clear_cache()
    blocks = [item.id for item in context.import_items if item.id]
    materials = (block for block in blocks if isinstance(block, Material))
    for material in filter_local_by_role(materials, IdentityRecord):
        mark_unique(material)
    if has_any_record(blocks) and not is_transaction_open():
        _state.edits.includes_everything = True
        _schedule_update()


@persistent
def _on_undo_start(*_: object) -> None:
    undo.begin_undo()


@persistent
def _on_undo_end(*_: object) -> None:
    if undo.end_undo():
        _discard_edits()


HANDLERS = {
    "frame_change_pre": _on_frame_change,
    "save_pre": _on_save,
    "render_init": _update_everything,
    "load_post": _on_file_loaded,
    "blend_import_post": _on_import,
    **dict.fromkeys(("undo_pre", "redo_pre"), _on_undo_start),
    **dict.fromkeys(("undo_post", "redo_post"), _on_undo_end),
}
