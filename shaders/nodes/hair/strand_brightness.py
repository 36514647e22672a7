"""The first stage of the material chain, in the materials of grooms whose brightness is measured."""

from nodebpy import shader as s

from .._shared.groups import ShaderGroup, Tree
from ._brightness import DIMMING


class StrandBrightness(ShaderGroup):
    """Scale the shader of widened strands, so that they are as bright as the full groom."""

    _name = "Sightline Strand Brightness"

    def build(self, tree: Tree) -> None:
        shader = tree.inputs.shader("Shader")
        dimming = s.Attribute.geometry(DIMMING).o.factor
        # Mix Shader clamps its factor, so each branch handles one sign. An unlinked shader is black.
        dimmed, added = s.MixShader(dimming), s.MixShader(-dimming)
        shader >> dimmed.i[1]
        shader >> added.i[2]
        s.AddShader(dimmed, added) >> tree.outputs.shader("Shader")


ASSET = StrandBrightness
