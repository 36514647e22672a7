"""The images of one frame of a bake, as the ink group reads them. It imports no Blender module."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .mesh.arrays import Floats

# See shaders/nodes/wall/ink.py. Each keeps the red channel under that of a missing texture.
_INK_SCALE, _AGE_SCALE = 0.5, 0.125

type Layers = dict[str, Floats | None]  # None is a blank image.


class Region(NamedTuple):
    """The part of a one-channel image that is not blank."""

    image_size: tuple[int, int]
    x: int
    y: int
    pixels: Floats


def encode_layers(lines: Mapping[int, Region], trails: Mapping[int, Floats], channel_count: int) -> Layers:
    """Both mappings are by ink index. A trail has the channels of a state in `mesh.transport`."""
    layers: Layers = dict.fromkeys(("Line", "Trail", "Age"))
    if lines:
        width, height = next(iter(lines.values())).image_size
        layers["Line"] = image = np.zeros((height, width, channel_count), np.float16)
        for index, (_, x, y, pixels) in lines.items():
            image[y : y + pixels.shape[0], x : x + pixels.shape[1], index] = pixels * _INK_SCALE
    if trails:
        history = sum(trail[..., 1:] * _AGE_SCALE for trail in trails.values())
        assert isinstance(history, np.ndarray)
        layers["Age"] = np.roll(history, -1, axis=2).astype(np.float16)
        layers["Trail"] = image = np.zeros((*history.shape[:2], channel_count), np.float16)
        for index, trail in trails.items():
            image[..., index] = trail[..., 0] * _INK_SCALE
    return layers
