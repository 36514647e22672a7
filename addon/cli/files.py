"""Opens and saves .blend files for the commands."""

from pathlib import Path

import bpy
from bpy.types import Scene

from ..core.errors import SightlineError
from ..core.scene.render_state import get_editable_scenes
from ..core.scene.rna.application import get_preferences
from ..core.scene.rna.writes import set_temporarily


def open_scenes(file: Path, scene_name: str | None) -> list[Scene]:
    """Open `file`, and return the named scene or all. Its scripts run only if Blender is set to run them."""
    try:
        use_scripts = get_preferences().filepaths.use_scripts_auto_execute
        bpy.ops.wm.open_mainfile(filepath=str(file.resolve()), use_scripts=use_scripts)
    except RuntimeError as error:
        # Blender also raises this for a damaged library, and opens the file. `check` reports that library.
        if bpy.data.filepath != str(file.resolve()) or not any(
            each.is_missing for each in bpy.data.libraries
        ):
            raise SightlineError(_format_error(error)) from error
    if bpy.context.mode.startswith("EDIT"):
        bpy.ops.object.mode_set(mode="OBJECT")
    scenes = [scene for scene in get_editable_scenes() if scene_name in (None, scene.name)]
    if not scenes:
        names = ", ".join(bpy.data.scenes.keys())
        raise SightlineError(f'"{file}" has no scene "{scene_name}". It has: {names}')
    return scenes


def save_file(file: Path, *, keeps_backup: bool = True) -> None:
    """Blender writes a temporary file and renames it, so a failed save leaves the old file intact."""
    no_backup = [] if keeps_backup else [(get_preferences().filepaths, "save_version", 0)]
    try:
        with set_temporarily(no_backup):
            bpy.ops.wm.save_as_mainfile(filepath=str(file.resolve()))
    except RuntimeError as error:
        raise SightlineError(_format_error(error)) from error


def _format_error(error: RuntimeError) -> str:
    return " ".join(str(error).removeprefix("Error: ").split())
