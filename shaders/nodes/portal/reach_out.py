"""Inserted into the materials of Reach Out objects, which extend through a window."""

from nodebpy import shader as s

from .._shared.groups import ShaderGroup, Tree
from ._window import is_behind_window


class ReachOut(ShaderGroup):
    """In the outer scene, render only the part in front of the window."""

    _name = "Sightline Portal Reach"

    def build(self, tree: Tree) -> None:
        shader = tree.inputs.shader("Shader")
        s.MixShader(is_behind_window(), shader, s.TransparentBSDF()) >> tree.outputs.shader("Shader")


ASSET = ReachOut
