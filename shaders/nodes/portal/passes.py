"""Inserted into every material of a scene that has portal passes enabled."""

from nodebpy import shader as s

from .._shared.coordinates import get_source_position
from .._shared.groups import ShaderGroup, Tree
from ._window import is_behind_window


class Mattes(ShaderGroup):
    """A placeholder that the add-on populates with one AOV per world."""

    _name = "Sightline Portal Mattes"

    def build(self, tree: Tree) -> None:
        tree.inputs.float("World")


class Passes(ShaderGroup):
    """Write a world's apparent depth and its matte to AOVs."""

    _name = "Sightline Portal Passes"

    def build(self, tree: Tree) -> None:
        is_visible = 1.0 - is_behind_window()
        camera_space = s.VectorTransform(
            get_source_position(), vector_type="POINT", convert_from="WORLD", convert_to="CAMERA"
        )
        s.AOVOutput(value=abs(camera_space.o.vector.z) * is_visible, aov_name="Portal Depth")
        Mattes(World=s.Attribute.instancer("sightline_matte").o.factor * is_visible)
        tree.inputs.shader("Shader") >> tree.outputs.shader("Shader")


ASSET = Passes
