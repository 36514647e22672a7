"""The helpers that store caches: inside the .blend, or linked from a file that is named after its content."""

import secrets
import shutil
from contextlib import suppress
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Library, Object

from ...core.baking import directories
from ...core.scene.linked_data import CACHE_NAME
from ...core.scene.rna.application import link_objects
from ...core.scene.rna.curves import get_curves, write_attribute
from ...core.scene.rna.values import require_type
from ...core.storage.orphans import schedule_purge
from ...core.storage.records import filter_local_by_role, find_record
from ...core.transaction import on_commit
from . import evaluation
from .curve_arrays import CurveArrays, create_curves, read_attribute
from .records import CacheRecord

_DIRECTORY = "sightline_bakes", "hair"
_DEFAULT_RESOLUTION = 12


def create_helper(arrays: CurveArrays) -> Object:
    """Blender would evaluate all the curves for their bounds, so they are stored with a resolution of 1."""
    curves = create_curves(CACHE_NAME, arrays)
    strand_count = len(curves.curves)
    if "resolution" in curves.attributes:
        resolutions = read_attribute(curves, "resolution", np.int32)
    else:
        resolutions = np.full(strand_count, _DEFAULT_RESOLUTION, np.int32)
    write_attribute(curves, "sightline_resolution", "INT", "CURVE", resolutions)
    write_attribute(curves, "resolution", "INT", "CURVE", np.ones(strand_count, np.int32))
    return evaluation.create_storage_helper(CACHE_NAME, curves)


def find_helper(digest: str) -> Object | None:
    """Return a helper with these strands: one from a complete file beside this one, or else a local one."""
    return _find_linked_helper(digest) or _find_local_helper(digest)


def is_file_missing(helper: Object) -> bool:
    """The file can have been deleted since Blender read it."""
    return helper.is_missing or bool(helper.library and not _get_library_path(helper.library).is_file())


def embed_helper(helper: Object) -> Object:
    """Return a local helper with the strands of `helper`."""
    if helper.library is None:
        return helper
    if local := _find_local_helper(CacheRecord(helper).digest):
        return local
    local = require_type(helper.copy(), Object)
    local.data = get_curves(helper).copy()
    return local


def export_helper(helper: Object) -> Object:
    """Return a helper that is linked from a file beside the .blend, or `helper` if none can be written."""
    if helper.is_missing or not (bpy.data.filepath and (digest := CacheRecord(helper).digest)):
        return helper
    if linked := _find_linked_helper(digest):
        return linked
    path = _get_path(digest)
    partial_path = path.with_name(
        f"{secrets.token_hex(4)}.part"
    )  # Two shots can bake the same cache at once.
    try:
        for directory in path.parents[1], path.parent:
            with suppress(FileExistsError):
                directories.create_shared_directory(directory)
        if helper.library:  # The .blend was saved in another directory.
            shutil.copyfile(_get_library_path(helper.library), partial_path)
        else:
            bpy.data.libraries.write(str(partial_path), {helper}, compress=True)
        partial_path.replace(path)
    except (OSError, RuntimeError):
        with suppress(OSError):
            partial_path.unlink()
        return helper
    for library in _find_libraries(path):
        library.reload()
    return _find_linked_helper(digest) or link_objects(path)[0]


def schedule_library_purge() -> None:
    """At the commit, delete the unused helpers, and unlink the files that no groom reads."""
    schedule_purge()
    on_commit(_purge_libraries)


def _purge_libraries() -> None:
    libraries = {
        each for each in bpy.data.libraries if _get_library_path(each).parent.parts[-2:] == _DIRECTORY
    }
    helpers = [obj for obj in bpy.data.objects if obj.library in libraries] if libraries else []
    if helpers:
        used = {helper.library for helper, users in bpy.data.user_map(subset=helpers).items() if users}
        for library in {helper.library for helper in helpers} - used:
            bpy.data.libraries.remove(require_type(library, Library))


def _find_local_helper(digest: str) -> Object | None:
    helpers = filter_local_by_role(bpy.data.objects, CacheRecord)
    return next((each for each in helpers if CacheRecord(each).digest == digest), None)


def _find_linked_helper(digest: str) -> Object | None:
    libraries = _find_libraries(_get_path(digest)) if bpy.data.filepath else []
    helpers = (obj for obj in bpy.data.objects if obj.library in libraries) if libraries else ()
    return next(
        (each for each in helpers if find_record(each, CacheRecord) and not is_file_missing(each)), None
    )


def _find_libraries(path: Path) -> list[Library]:
    return [each for each in bpy.data.libraries if _get_library_path(each) == path.resolve()]


def _get_path(digest: str) -> Path:
    return Path(bpy.data.filepath).parent.joinpath(*_DIRECTORY, f"{digest}.blend")


def _get_library_path(library: Library) -> Path:
    return Path(bpy.path.abspath(library.filepath)).resolve()
