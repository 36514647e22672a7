"""The directory of a bake that consists of files."""

import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

import bpy

from ..errors import SightlineError

_NAME_PATTERN = re.compile(".*-[a-z0-9_]{8}")  # Version 0.1.0 used all of these characters.


def get_unsaved_directory() -> Path:
    """Return the parent directory of background bakes, and of any bake of a file that has no path."""
    return Path(bpy.app.tempdir, "sightline-unsaved")


@contextmanager
def create_bake_directory(parent: Path, stem: str) -> Iterator[Path]:
    """Yield a new directory for one bake, and remove it unless the block completes.

    A bake never writes into an earlier bake's directory, so that one stays complete whatever happens.
    """
    while True:
        with ensure_bake_directory(directory := parent / f"{stem}-{secrets.token_hex(4)}") as is_new:
            if is_new:
                yield directory
                return


@contextmanager
def ensure_bake_directory(directory: Path) -> Iterator[bool]:
    """Yield whether `directory` had to be created. If so, it is removed unless the block completes.

    An `OSError` in the block becomes a `SightlineError`.
    """
    is_new = False
    try:
        directory.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            create_shared_directory(directory)
            is_new = True
        yield is_new
    except BaseException as error:
        if is_new:
            shutil.rmtree(directory, ignore_errors=True)
        if isinstance(error, OSError):
            reason = error.strerror or error
            raise SightlineError(f'Cannot write the bake in "{directory.parent}": {reason}') from error
        raise


def create_shared_directory(path: Path) -> Path:
    """Create a directory with the permissions of its parent, because a farm reads it as another user.

    On Windows, `tempfile.mkdtemp` and the mode 0o700 set an owner-only ACL, which `copymode` does not undo.
    """
    path.mkdir()
    with suppress(OSError):  # Some network file systems refuse to change a mode.
        shutil.copymode(path.parent, path)
    return path


def has_generated_name(directory: Path) -> bool:
    """Return whether `create_bake_directory` can have chosen the name of `directory`."""
    return _NAME_PATTERN.fullmatch(directory.name) is not None


def format_path(path: PurePath, base: PurePath | None, relative_prefix: str = "") -> str:
    """Return `path` with forward slashes, which every system reads: relative to `base` if on its drive."""
    if base is not None:
        with suppress(ValueError):
            return relative_prefix + path.relative_to(base, walk_up=True).as_posix()
    # Blender would read the UNC path //server/share as relative to the .blend.
    return str(path) if path.drive.startswith("\\\\") else path.as_posix()
