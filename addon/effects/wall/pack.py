"""Packs a bake into the .blend. Blender cannot pack a sequence, so its frames become an atlas."""

import tempfile
from math import ceil, sqrt
from pathlib import Path

import numpy as np
from bpy.types import Object, Scene
from numpy.typing import NDArray

from ...core.errors import SightlineError
from ...core.render.image_io import read_image, write_image
from ...core.scene.linked_data import require_local
from ...core.scene.rna.values import require_value
from ...core.storage.records import get_record
from . import bake_files, ink_group, scene_groups
from .records import BakeRecord

_MAX_ATLAS_SIZE = 8192
_BORDER = 2  # In texels. Cubic filtering reads this far beyond a cell.


def pack_bake(wall: Object, scene: Scene) -> None:
    """The bake of `wall` in `scene` must not be stale."""
    group = require_value(scene_groups.find_read_group(wall, scene))
    for layer, image in ink_group.get_images(group).items():
        if image is None or image.packed_file:
            continue
        require_local(group)
        paths = bake_files.get_sequence_paths(image, layer, get_record(group, BakeRecord).frame_count)
        try:
            data, mapping = (
                (paths[0].read_bytes(), {}) if layer == ink_group.MAP_LAYER else _build_atlas(wall, paths)
            )
        except OSError as error:
            raise SightlineError(f'Cannot pack the bake of wall "{wall.name}": {error}') from error
        ink_group.show_packed_image(group, wall, layer, data, mapping)


def _build_atlas(wall: Object, paths: list[Path]) -> tuple[bytes, dict[str, object]]:
    """Return an EXR of all frames, cropped to the texels that ever have ink, and the Atlas node's inputs."""
    has_ink = np.zeros((1, 1), bool)
    for path in paths[:-1]:
        has_ink = has_ink | read_image(path).any(axis=2)
    rows, columns = (
        _find_span(np.flatnonzero(has_ink.any(axis=1 - axis)), has_ink.shape[axis]) for axis in (0, 1)
    )
    cell_size = np.array([columns.stop - columns.start, rows.stop - rows.start]) + 2 * _BORDER
    max_column_count, max_row_count = np.maximum(_MAX_ATLAS_SIZE // cell_size, 1)
    square_column_count = ceil(sqrt(len(paths) * cell_size[1] / cell_size[0]))
    column_count = min(max(square_column_count, ceil(len(paths) / max_row_count)), max_column_count)
    grid = np.array([column_count, ceil(len(paths) / column_count)])
    if (grid * cell_size).max() > _MAX_ATLAS_SIZE:
        raise SightlineError(
            f'The bake of wall "{wall.name}" is too large to pack: {len(paths) - 2} frames of '
            f"{cell_size[0]} x {cell_size[1]} inked pixels do not fit in "
            f"{_MAX_ATLAS_SIZE} x {_MAX_ATLAS_SIZE}. Lower its resolution or its range"
        )
    channel_count = read_image(paths[0]).shape[2]
    atlas = np.zeros((*(grid * cell_size)[::-1], channel_count), np.float16)
    padding = (_BORDER, _BORDER), (_BORDER, _BORDER), (0, 0)
    for index, path in enumerate(paths):
        frame = np.broadcast_to(read_image(path), (*has_ink.shape, channel_count))[rows, columns]
        x, y = cell_size * divmod(index, column_count)[::-1]
        atlas[y : y + cell_size[1], x : x + cell_size[0]] = np.pad(frame, padding, mode="edge")
    with tempfile.TemporaryDirectory() as directory:
        write_image(atlas_path := Path(directory, "atlas.exr"), atlas)
        data = atlas_path.read_bytes()
    image_size = np.array(has_ink.shape[::-1])
    origin = (np.array([columns.start, rows.start]) - _BORDER) / image_size
    return data, {
        "Grid": (*grid.tolist(), 1),
        "Low": (*origin.tolist(), 0),
        "Size": (*(cell_size / image_size).tolist(), 1),
        "Border": (*(_BORDER / cell_size).tolist(), 0),
    }


def _find_span(indices: NDArray[np.intp], length: int) -> slice:
    """Return the range of the sorted `indices`, with a margin of blank texels for the padding to repeat."""
    if not len(indices):
        return slice(0, 1)
    return slice(max(indices[0] - _BORDER, 0), min(indices[-1] + 1 + _BORDER, length))
