"""Copies the temporary bakes for each saved file, and records in each bake that the file uses it."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import bpy
from bpy.app.handlers import persistent

from ..core.errors import SightlineError
from ..core.storage.records import filter_by_role
from ..effects.wall.records import BakedImageRecord
from ..ui.base.popups import show_popup

if TYPE_CHECKING:
    from ..effects.wall.temporary_bakes import PendingSave

_pending_saves: list["PendingSave"] = []


def _has_baked_images() -> bool:
    with suppress(SightlineError):  # The file has a newer format, which the panel reports.
        return bool(filter_by_role(bpy.data.images, BakedImageRecord))
    return False


@persistent
def _on_save_started(filepath: str) -> None:
    """`filepath` is empty for the startup file."""
    if filepath and _has_baked_images():
        from ..effects.wall import temporary_bakes

        with suppress(SightlineError):
            _pending_saves.append(temporary_bakes.begin_save(Path(filepath)))


@persistent
def _on_file_saved(_filepath: str) -> None:
    if not _pending_saves:
        return
    from ..effects.wall import bake_files, temporary_bakes

    temporary_bakes.end_save(save := _pending_saves.pop(), is_saved=True)
    for directory in bake_files.get_used_directories():
        with suppress(OSError):  # Nothing can delete a bake that is missing or read-only.
            bake_files.add_reference(directory, save.blend)
    for error in save.errors:
        print(f"sightline: warning: {error}", file=sys.stderr, flush=True)
    if save.errors and not bpy.app.background:
        show_popup("Sightline: the file was saved without a bake", save.errors)


@persistent
def _on_save_failed(_filepath: str) -> None:
    if _pending_saves:
        from ..effects.wall import temporary_bakes

        temporary_bakes.end_save(_pending_saves.pop(), is_saved=False)


HANDLERS = {"save_pre": _on_save_started, "save_post": _on_file_saved, "save_post_fail": _on_save_failed}
