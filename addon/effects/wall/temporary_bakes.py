"""Copies the bakes that are in a temporary directory to their walls' directories, as the file is saved.

The temporary files stay, because earlier undo steps refer to them.
"""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

import bpy
from bpy.types import Image, Object

from ...core.baking import directories
from ...core.errors import SightlineError
from ...core.storage.records import filter_local_by_role, get_record
from . import bake_files, ink_group, scene_groups
from .records import BakedImageRecord, WallRecord


@dataclass
class PendingSave:
    """The state between `begin_save` and `end_save`."""

    blend: Path
    # For each redirected image: its temporary path, and its path in the wall's directory if that exists.
    images: list[tuple[Image, str, str | None]] = field(default_factory=list)
    new_directories: list[Path] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def begin_save(blend: Path) -> PendingSave:
    """Copy each temporary bake for `blend`, and point its images at the copy.

    After a failed copy they point at missing files, so that the saved file renders stripes.
    """
    save, images_by_source = PendingSave(blend), dict[Path, list[Image]]()
    for image in filter_local_by_role(bpy.data.images, BakedImageRecord):
        if image.users and get_record(image, BakedImageRecord).is_temporary:
            images_by_source.setdefault(bake_files.get_image_directory(image), []).append(image)
    owners = _find_owners() if images_by_source else {}
    for source, images in images_by_source.items():
        wall = owners.get(images[0])
        destination = bake_files.get_parent_directory(wall, blend) / source.name
        try:
            _copy_bake(source, destination, save)
            is_copied = True
        except SightlineError as error:
            is_copied, label = False, f'Wall "{wall.name}"' if wall else f'Image "{images[0].name}"'
            save.errors.append(f'{label} renders stripes in "{blend.name}". {error}')
        for image in images:
            path = destination / Path(image.filepath).name
            stored_path = bake_files.get_stored_path(wall, path, blend)
            save.images.append((image, image.filepath, stored_path if is_copied else None))
            bake_files.directories_during_save[image.session_uid] = source
            is_relative = stored_path.startswith("//")
            _set_path(image, _get_remappable_path(path, blend) if is_relative else stored_path, False)
    return save


def end_save(save: PendingSave, *, is_saved: bool) -> None:
    """Keep the copies in use if the open file is now `save.blend`, or else restore the temporary paths."""
    bake_files.directories_during_save.clear()
    is_open = is_saved and Path(bpy.data.filepath) == save.blend
    for image, temporary_path, stored_path in save.images:
        if is_open and stored_path:
            _set_path(image, stored_path, False)
        else:
            _set_path(image, temporary_path, True)
    for directory in () if is_saved else save.new_directories:
        shutil.rmtree(directory, ignore_errors=True)


def _find_owners() -> dict[Image | None, Object]:
    owners: dict[Image | None, Object] = {}
    for wall in filter_local_by_role(bpy.data.objects, WallRecord):
        if (root := ink_group.find_ink_group(wall)) and not ink_group.is_shared(root, wall):
            for group in (root, *scene_groups.get_scene_groups(root).values()):
                owners |= dict.fromkeys(ink_group.get_images(group).values(), wall)
    return owners


def _copy_bake(source: Path, destination: Path, save: PendingSave) -> None:
    """`destination` exists already after an undo past a save, or after Save Copy."""
    with directories.ensure_bake_directory(destination) as is_new:
        paths = list(source.glob("[!.]*.exr"))
        if is_new and not paths:
            raise FileNotFoundError(f'"{source}" has no frames')
        bake_files.add_reference(destination, save.blend)
        for path in paths:
            copy = destination / path.name
            if not copy.is_file() or copy.stat().st_size != path.stat().st_size:
                shutil.copyfile(path, copy)
    if is_new:
        save.new_directories.append(destination)


def _get_remappable_path(path: Path, blend: Path) -> str:
    """Return a stored path that leads to `path` in `blend`, whether or not the save has Remap Relative.

    A handler cannot read that option. A path that climbs to the root is valid from both directories, and the
    remap shortens it.
    """
    current = Path(bpy.data.filepath or blend).parent
    if current == blend.parent:
        return directories.format_path(path, current, "//")
    if current.anchor != path.anchor:
        return directories.format_path(path, None)
    depth = max(len(current.parents), len(blend.parent.parents))
    return f"//{'../' * depth}{path.relative_to(path.anchor).as_posix()}"


def _set_path(image: Image, path: str, is_temporary: bool) -> None:
    """The pixels are the same, so this does not reload the image."""
    image.filepath_raw = path
    get_record(image, BakedImageRecord).is_temporary = is_temporary
