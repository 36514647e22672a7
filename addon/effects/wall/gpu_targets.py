"""Render targets, and drawing lists of primitives into them."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from typing import Any, Literal, cast

import gpu
import numpy as np

from . import gpu_staging
from .gpu_shaders import draw_program
from .layers import Region
from .mesh.arrays import Floats

_ROW_LENGTH = 1024  # A texture's width is limited, so long lists of primitives wrap.
_MAX_PRIMITIVE_COUNT = 500_000  # In one texture.
_FORMATS: dict[int, Any] = {1: "R32F", 2: "RG32F", 4: "RGBA32F"}


class RenderTarget:
    """A float texture. With `keeps_maximum`, a depth test keeps each texel's highest value."""

    def __init__(self, size: tuple[int, int], channel_count: int = 1, *, keeps_maximum: bool = False) -> None:
        self.size, self._channel_count = size, channel_count
        self.texture = gpu.types.GPUTexture(size, format=_FORMATS[channel_count])
        self._depth = gpu.types.GPUTexture(size, format="DEPTH_COMPONENT32F") if keeps_maximum else None
        self._framebuffer = cast(Any, gpu.types.GPUFrameBuffer)(
            color_slots=self.texture, depth_slot=self._depth
        )
        self.clear_pixels()

    @contextmanager
    def bind_framebuffer(self, blend: Literal["NONE", "ADDITIVE_PREMULT"] = "NONE") -> Iterator[None]:
        with self._framebuffer.bind():
            gpu.state.blend_set(blend)
            gpu.state.depth_test_set("LESS" if self._depth else "NONE")
            gpu.state.depth_mask_set(self._depth is not None)
            yield
            gpu.state.blend_set("NONE")

    def clear_pixels(self) -> None:
        with self.bind_framebuffer():
            self._framebuffer.clear(color=(0.0, 0.0, 0.0, 0.0), depth=1.0)

    def read_pixels(self, x: int = 0, y: int = 0, size: tuple[int, int] | None = None) -> Floats:
        """Return (row, column, channel), of the whole texture or of the rectangle of `size` at `x`, `y`."""
        (width, height), channel_count = size or self.size, self._channel_count
        pixels = np.empty((height, width, channel_count), np.float32)
        row_count = max(gpu_staging.MAX_READ_BYTES // pixels[0].nbytes, 1)
        with self._framebuffer.bind():
            for row in range(0, height, row_count):
                rows = pixels[row : row + row_count]
                buffer = gpu.types.Buffer("FLOAT", rows.size)
                self._framebuffer.read_color(
                    x, y + row, width, len(rows), channel_count, 0, "FLOAT", data=buffer
                )
                rows[:] = np.asarray(buffer).reshape(rows.shape)
                gpu_staging.record_transfer(rows.nbytes)
        return pixels


class CoverageTarget(RenderTarget):
    """New ink. It knows the bounds of what has been drawn, so that only those are read."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._bounds: list[Floats] = []
        super().__init__(size, keeps_maximum=True)

    @property
    def is_blank(self) -> bool:
        return not self._bounds

    def clear_ink(self) -> None:
        if self._bounds:
            self._bounds.clear()
            self.clear_pixels()

    def add_primitives(
        self, program: str, primitives: Floats, bounds: Floats | None = None, **inputs: object
    ) -> None:
        """`bounds` are the lowest and the highest UV that `primitives` cover, by default 0 and 1."""
        if len(primitives):
            self._bounds.append(np.array([(0.0, 0.0), (1.0, 1.0)]) if bounds is None else bounds)
            with self.bind_framebuffer():
                draw_primitives(program, primitives, **inputs)

    def add_fill(self, winding: RenderTarget) -> None:
        self._bounds.append(np.array([(0.0, 0.0), (1.0, 1.0)]))
        with self.bind_framebuffer():
            draw_program("fill", source=winding.texture)

    def read_region(self) -> Region:
        bounds = np.nan_to_num(self._bounds) * self.size
        low = (bounds[:, 0].min(axis=0) - 2).clip(0, np.subtract(self.size, 1)).astype(int)
        width, height = ((bounds[:, 1].max(axis=0) + 3).clip(low + 1, self.size).astype(int) - low).tolist()
        x, y = low.tolist()
        return Region(self.size, x, y, self.read_pixels(x, y, (width, height))[..., 0])


def create_texture(pixels: Floats) -> gpu.types.GPUTexture:
    """`pixels` are (row, column, channel), with 1 or 4 channels."""
    values = np.ascontiguousarray(pixels, np.float32)
    gpu_staging.record_transfer(values.nbytes)
    data = gpu.types.Buffer("FLOAT", values.size, cast(Any, values.ravel()))
    return gpu.types.GPUTexture((values.shape[1], len(values)), format=_FORMATS[values.shape[2]], data=data)


def create_list_texture(vectors: Floats) -> gpu.types.GPUTexture:
    """Each vector along the last axis becomes a texel."""
    items = vectors.reshape(-1, vectors.shape[-1])
    width = min(len(items), _ROW_LENGTH)
    texels = np.zeros((ceil(len(items) / width), width, 4), np.float32)
    texels.reshape(-1, 4)[: len(items), : items.shape[1]] = items
    return create_texture(texels)


def draw_primitives(program: str, primitives: Floats, **inputs: object) -> None:
    """Run `program` once for each primitive."""
    for start in range(0, len(primitives), _MAX_PRIMITIVE_COUNT):
        batch = primitives[start : start + _MAX_PRIMITIVE_COUNT]
        draw_program(program, len(batch), primitives=create_list_texture(batch), **inputs)
