"""Texture coordinates for sampling the shape mask of a non-rectangular window."""

from nodebpy import shader as s

from .._shared.groups import ShaderGroup, Tree
from ._window import intersect_window


class WindowCoordinates(ShaderGroup):
    """Output the intersection of the view ray with a window as texture coordinates."""

    _name = "Sightline Window Place"

    def build(self, tree: Tree) -> None:
        *_, x, y = intersect_window(*(tree.inputs.vector(name) for name in ("Center", "U", "V")))
        s.CombineXYZ(x.mul_add(0.5, 0.5), y.mul_add(0.5, 0.5)) >> tree.outputs.vector("Vector")


ASSET = WindowCoordinates
