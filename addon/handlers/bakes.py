"""Tracks which bakes are dirty, and keeps a stale one out of saved files."""

import shutil
import threading
from contextlib import suppress

import bpy
from bpy.app.handlers import persistent
from bpy.types import Depsgraph, Scene

from ..core.baking import dirty_tracking
from ..core.baking.directories import get_unsaved_directory
from ..core.baking.dirty_tracking import DirtyBakesRecord
from ..core.errors import SightlineError
from ..core.scene import unkeyed_changes
from ..core.scene.render_state import is_temporary_scene
from ..core.storage.records import delete_record, filter_local_by_role
from ..core.updates.presence import has_effects
from ..core.updates.reports import UpdateReport, read_report
from ..ui.base.popups import show_popup
from . import polling
from .events import events

_unsaved_labels: list[str] = []  # Of the bakes that the running save leaves out.
_edited_scene_uids: set[int] = set()  # Those whose next frame change also evaluates a script's edit.


def record_report(scene: Scene, report: UpdateReport) -> None:
    affects_bakes = dirty_tracking.record_updates(scene, report)
    if not dirty_tracking.is_suspended():
        polling.record_edit(
            affects_bakes=affects_bakes, is_scene_edit=report.depsgraph.id_type_updated("SCENE")
        )


@persistent
def _before_depsgraph_update(*_: object) -> None:
    if has_effects():
        dirty_tracking.record_edited_types()


def _is_user_frame_change() -> bool:
    return threading.current_thread() is threading.main_thread() and not dirty_tracking.is_suspended()


@persistent
def _before_frame_change(scene: Scene, *_: object) -> None:
    if _is_user_frame_change():
        unkeyed_changes.begin_frame_change(scene)
        if has_effects() and dirty_tracking.has_pending_edits():
            _edited_scene_uids.add(scene.session_uid)


@persistent
def _after_frame_change(scene: Scene, depsgraph: Depsgraph) -> None:
    if not _is_user_frame_change():
        return
    unkeyed_changes.end_frame_change()
    dirty_tracking.record_frame(scene)
    events.has_scene_edit = True  # Blender reports some settings, such as the frame range, only as this.
    if scene.session_uid in _edited_scene_uids:
        _edited_scene_uids.remove(scene.session_uid)
        if depsgraph.mode == "VIEWPORT" and not is_temporary_scene(scene):
            record_report(scene, read_report(depsgraph))


@persistent
def _on_undo(*_: object) -> None:
    """Undo can restore an earlier bake while every object stays as it is."""
    dirty_tracking.clear_baselines()
    events.has_undo = True
    if has_effects():
        polling.record_edit(affects_bakes=True)


@persistent
def _on_file_loaded(*_: object) -> None:
    dirty_tracking.reset_tracking()
    # A save has copied the bakes that the previous file needs out of this directory.
    shutil.rmtree(get_unsaved_directory(), ignore_errors=True)
    if has_effects():
        from . import bake_sync

        with suppress(SightlineError):  # The panel shows the cause.
            bake_sync.read_saved_states()
        polling.record_edit(affects_bakes=True)


@persistent
def _before_save(*_: object) -> None:
    if has_effects():
        from . import bake_sync

        with suppress(SightlineError):
            _unsaved_labels[:] = bake_sync.prepare_save()


@persistent
def _after_save(*_: object) -> None:
    """A bake that ends later adds no undo step, so Blender does not ask to save it."""
    if _unsaved_labels and not bpy.app.background:
        lines = [f"{label} is stale or missing. Save again once it is baked" for label in _unsaved_labels]
        show_popup("Sightline: the file was saved without a bake", lines)
    _delete_dirty_records()


@persistent
def _delete_dirty_records(*_: object) -> None:
    _unsaved_labels.clear()
    with suppress(SightlineError):
        for scene in filter_local_by_role(bpy.data.scenes, DirtyBakesRecord):
            delete_record(scene, DirtyBakesRecord)


HANDLERS = {
    "depsgraph_update_pre": _before_depsgraph_update,
    "frame_change_pre": _before_frame_change,
    "frame_change_post": _after_frame_change,
    "load_post": _on_file_loaded,
    **dict.fromkeys(("undo_post", "redo_post"), _on_undo),
    "save_pre": _before_save,
    "save_post": _after_save,
    "save_post_fail": _delete_dirty_records,
}
