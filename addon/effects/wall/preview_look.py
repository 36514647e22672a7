"""The Look node's values as an image, which `preview.frag.glsl` reads."""

import numpy as np
from bpy.types import Node

from ...core.nodes.sockets import get_input
from ...core.scene.rna.values import read_floats
from . import age_ramp
from .mesh.arrays import Floats

_WIDTH = 128
_COLORS = ("Ink 1", "Ink 2", "Ink 3", "Ink 4", "Line Color", "Wall Color")
_NUMBERS = (
    *("Glow", "Line Tint", "Line Opacity", "Trail Opacity", "Splash", "Contours", "Wall Opacity"),
    *("Color by Age", "Rings", "Ring Speed", "Foam", "Foam Scale", "Lit"),
)


def create_look_image(
    look: Node | None, seconds: float, *, has_several_inks: bool, keeps_colors: bool
) -> Floats:
    """A wall with no Look node previews in white. An input that an earlier library revision lacks is 0."""
    image = np.ones((2, _WIDTH, 4), np.float32)
    numbers = dict.fromkeys(_NUMBERS, 0.0) | {"Glow": 1.0, "Line Opacity": 1.0, "Trail Opacity": 1.0}
    if look:
        image[0, : len(_COLORS)] = [read_floats(get_input(look, name)) for name in _COLORS]
        names = [name for name in _NUMBERS if name in look.inputs]
        numbers |= zip(names, read_floats([get_input(look, name) for name in names]), strict=True)
        if ramp := age_ramp.find_ramp(look):
            image[1] = [read_floats(ramp.evaluate(index / (_WIDTH - 1))) for index in range(_WIDTH)]
        elif "Age Color" in look.inputs:
            image[1] = (
                *read_floats(get_input(look, "Age Color"))[:3],
                *read_floats([get_input(look, "Age Alpha")]),
            )
    values = *numbers.values(), seconds, has_several_inks, keeps_colors
    image[0, len(_COLORS) : len(_COLORS) + 4] = np.reshape(values, (4, 4))
    return image
