"""Image files, through the OpenImageIO that Blender bundles. Rows run bottom up, as in Blender."""

import os
import struct
from pathlib import Path
from typing import Any, BinaryIO, cast

import bpy
import numpy as np

from ..numeric.image_metrics import Pixels

# As a Python module, Blender keeps its bundled libraries off the path until asked.
cast(Any, bpy.utils).expose_bundled_modules()
import OpenImageIO as oiio  # noqa: E402

_EXR_MAGIC = b"\x76\x2f\x31\x01"
_EXR_HEADER_LIMIT = 4096  # In bytes. The headers that `write_image` writes have under 500.


def read_image(path: Path) -> Pixels:
    image = oiio.ImageBuf(str(path))
    if not image.read(force=True):
        raise OSError(image.geterror())
    pixels = cast(Pixels, image.get_pixels(cast(Any, oiio.FLOAT)))
    oiio.ImageCache().invalidate(str(path))
    return pixels[::-1]


def write_image(path: Path, pixels: Pixels) -> None:
    """Write half floats to an .exr, or bytes to a .png. One channel loads in Blender as gray.

    A failure raises `OSError`, also for an .exr that is incomplete on disk.
    """
    height, width, channels = pixels.shape
    spec = oiio.ImageSpec(width, height, channels, "half")
    spec.channelnames = ("Y",) if channels == 1 else tuple("RGBA"[:channels])
    spec.attribute("compression", "zip:1")
    output = cast(Any, oiio.ImageOutput.create(str(path)))
    if not (
        output.open(str(path), spec)
        and output.write_image(np.ascontiguousarray(pixels[::-1]))
        and output.close()
    ):
        raise OSError(output.geterror())
    # OpenImageIO does not report an error in the writes that it makes as it closes the file.
    if path.suffix == ".exr" and not is_complete_exr(path):
        raise OSError(f'"{path.name}" was truncated as it was written. The disk may be full')


def is_complete_exr(path: Path) -> bool:
    """Return whether a scanline EXR is readable and ends with its last chunk. It decodes no pixels.

    This detects a truncated file, also one that an interrupted copy has padded with zeros.
    """
    try:
        with path.open("rb") as file:
            offsets = _read_chunk_offsets(file)
            if not (offsets and all(offsets)):
                return False
            file.seek(last_offset := max(offsets))
            _, data_size = struct.unpack("<iI", file.read(8))
            return data_size > 0 and last_offset + 8 + data_size == os.fstat(file.fileno()).st_size
    except (OSError, OverflowError, ValueError, struct.error):
        return False


def _read_chunk_offsets(file: BinaryIO) -> tuple[int, ...]:
    """Read the table that follows the header. The writer fills it last, and the first chunk follows it."""
    header, position = file.read(_EXR_HEADER_LIMIT), 8
    if not header.startswith(_EXR_MAGIC):
        return ()
    # An attribute is a name and a type, both null-terminated, a size and a value. An empty name ends them.
    while (name_end := header.index(0, position)) > position:
        size_position = header.index(0, name_end + 1) + 1
        position = size_position + 4 + struct.unpack_from("<I", header, size_position)[0]
    table_start = position + 1
    (table_end,) = struct.unpack_from("<Q", header, table_start)
    if not table_start < table_end <= file.seek(0, os.SEEK_END):
        return ()
    file.seek(table_start)
    return struct.unpack(f"<{(table_end - table_start) // 8}Q", file.read(table_end - table_start))
