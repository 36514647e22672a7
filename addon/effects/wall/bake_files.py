"""The files of a bake: their paths, their verification, and the .blend files that refer to them."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

import bpy
from bpy.types import Image, NodeTree, Object

from ...core.baking import directories
from ...core.errors import SightlineError
from ...core.render import process
from ...core.render.image_io import is_complete_exr
from ...core.storage.records import filter_by_role, get_record
from . import ink_group, settings
from .records import BakedImageRecord, BakeRecord

# A subdirectory of each bake. Each file in it holds the path of a .blend that was saved with the bake.
_REFERENCES_NAME = "used_by"
_REFERENCE_PATTERN = re.compile("[0-9a-f]{16}")
_FRAME_PATTERN = re.compile(r"(line|trail|age|distance|map)_\d+\.exr")
_METADATA_PATTERN = re.compile(r"\._.*|\.DS_Store|Thumbs\.db|desktop\.ini")  # From macOS and Windows.
_BLEND_PATTERN = re.compile(r".*\.blend\d*", re.IGNORECASE)
_LIST_PATHS_SCRIPT = """
import bpy, json, sys
for blend in sys.argv[sys.argv.index("--") + 1 :]:
    bpy.ops.wm.open_mainfile(filepath=blend, use_scripts=False)
    print("\\n@" + json.dumps(bpy.utils.blend_paths(absolute=True)), flush=True)
"""

# By `session_uid`: the directory of each image whose stored path is valid only in the file being saved.
directories_during_save: dict[int, Path] = {}


def get_frame_path(directory: Path, layer: str, file_number: int) -> Path:
    """The baked frames are numbered from 1. One more file precedes them, and one follows."""
    return directory / f"{layer.lower()}_{file_number:04}.exr"


def get_sequence_paths(image: Image, layer: str, frame_count: int) -> list[Path]:
    directory = get_image_directory(image)
    numbers = [1] if layer == ink_group.MAP_LAYER else range(frame_count + 2)
    return [get_frame_path(directory, layer, number) for number in numbers]


def get_image_directory(image: Image) -> Path:
    if directory := directories_during_save.get(image.session_uid):
        return directory
    return Path(bpy.path.abspath(image.filepath, library=image.library)).resolve().parent


def get_parent_directory(wall: Object | None, blend: Path) -> Path:
    """Return the directory for the bakes of `wall` in the file `blend`, or the default one."""
    return Path(os.path.normpath(blend.parent / _get_directory_setting(wall).removeprefix("//")))


def get_stored_path(wall: Object | None, path: Path, blend: Path | None) -> str:
    """Return `path` as an image stores it: relative to `blend`, unless the wall's setting is absolute."""
    setting = _get_directory_setting(wall)
    is_absolute = not setting.startswith("//") and Path(setting).is_absolute()
    return directories.format_path(path, None if is_absolute or not blend else blend.parent, "//")


def find_damaged_files(group: NodeTree) -> list[Path]:
    """Return the files of the group's bake that are missing, unreadable or truncated."""
    damaged, frame_count = [], get_record(group, BakeRecord).frame_count
    for layer, image in ink_group.get_images(group).items():
        if image is None:
            damaged.append(Path(layer))
        elif not image.packed_file:
            paths = get_sequence_paths(image, layer, frame_count)
            damaged += [path for path in paths if not is_complete_exr(path)]
    return damaged


def add_reference(directory: Path, blend: Path) -> None:
    """Record that `blend` uses the bake in `directory`, so that no other file deletes it."""
    content = os.fsencode(directories.format_path(blend.resolve(), directory.resolve()))
    if not (references := directory / _REFERENCES_NAME).is_dir():
        directories.create_shared_directory(references)
    path = references / hashlib.sha256(content).hexdigest()[:16]
    # Rewriting a complete reference would truncate it on a full disk.
    if not path.is_file() or path.read_bytes() != content:
        path.write_bytes(content)


def get_used_directories() -> set[Path]:
    """Return the directories of the bakes that this file shows, without the temporary ones."""
    return {
        get_image_directory(image)
        for image in filter_by_role(bpy.data.images, BakedImageRecord)
        if image.users and not (image.packed_file or get_record(image, BakedImageRecord).is_temporary)
    }


def delete_unused_bakes(parent_directories: Iterable[Path]) -> list[Path]:
    """Delete this file's bakes that neither it, nor a known saved file, nor a backup of one refers to."""
    try:
        unused = _find_unused_bakes(parent_directories)
        for directory in unused:
            # The references go last, so that another call finds a bake that was only partly deleted.
            for path in directory.glob("[!.]*.exr"):
                path.unlink()
            shutil.rmtree(directory)
    except OSError as error:
        raise SightlineError(f"Cannot delete the unused bakes: {error}") from error
    return unused


def _find_unused_bakes(parent_directories: Iterable[Path]) -> list[Path]:
    blend = Path(bpy.data.filepath).resolve()
    found = {
        path.parent.resolve() for each in parent_directories for path in each.glob(f"*/{_REFERENCES_NAME}")
    }
    found -= _get_parents(bpy.utils.blend_paths(absolute=True))
    references = {each: _read_references(each) for each in found if _is_unedited_bake(each)}
    # A path on a Windows drive cannot be read from another system, so its bake stays.
    unused = {
        each for each, paths in references.items() if blend in paths and all(map(Path.is_absolute, paths))
    }
    if not unused:
        return []
    # A copy made outside Blender adds no reference, so the other files in this directory are read too.
    saved = {path for path in blend.parent.iterdir() if _BLEND_PATTERN.fullmatch(path.name)}
    for path in {path for directory in unused for path in references[directory]}:
        saved |= {path, *_find_backups(path)}
    readable = [path for path in saved if path.is_file() and not _METADATA_PATTERN.fullmatch(path.name)]
    return sorted(unused - _read_used_directories(readable))


def _is_unedited_bake(directory: Path) -> bool:
    """A bake that the user has renamed, duplicated or added files to is theirs."""
    return directories.has_generated_name(directory) and all(
        path.name == _REFERENCES_NAME
        or _FRAME_PATTERN.fullmatch(path.name)
        or _METADATA_PATTERN.fullmatch(path.name)
        for path in directory.iterdir()
    )


def _read_references(directory: Path) -> set[Path]:
    files = (
        path for path in (directory / _REFERENCES_NAME).iterdir() if _REFERENCE_PATTERN.fullmatch(path.name)
    )
    paths = set()
    for text in (os.fsdecode(path.read_bytes()) for path in files):
        if PureWindowsPath(text).drive:
            paths.add(Path(text))
        else:
            # On Windows, version 0.1.0 wrote backslashes. Elsewhere, a name can contain one.
            paths |= {(directory / each).resolve() for each in (text, text.replace("\\", "/"))}
    return paths


def _find_backups(blend: Path) -> list[Path]:
    """Return the earlier versions that Blender keeps on saving: .blend1, .blend2 and so on."""
    pattern = re.compile(rf"{re.escape(blend.name)}\d+")
    return [path for path in blend.parent.glob("*[0-9]") if pattern.fullmatch(path.name)]


def _read_used_directories(blends: list[Path]) -> set[Path]:
    """Another Blender reads `blends`, since this one cannot read the saved state of its open file."""
    arguments = ["--python-expr", _LIST_PATHS_SCRIPT, "--", *map(str, blends)]
    output = process.run_blender(arguments, "read the saved files that can refer to this file's bakes")
    path_lists = (json.loads(line[1:]) for line in output.splitlines() if line.startswith("@"))
    return _get_parents(path for paths in path_lists for path in paths)


def _get_parents(paths: Iterable[str]) -> set[Path]:
    return {Path(path).resolve().parent for path in paths}


def _get_directory_setting(wall: Object | None) -> str:
    """A relative path that was chosen on Windows has backslashes. `check` reports an invalid value."""
    setting = settings.DIRECTORY
    path = (wall and not setting.get_error(wall) and setting.get_value(wall)) or setting.default
    return path.replace("\\", "/") if path.startswith("//") else path
