"""The depth coloring shader, inserted into the materials of objects that intersect a wall."""

from nodebpy import shader as s

from .._shared.groups import ShaderGroup, Tree


class Walls(ShaderGroup):
    """A placeholder that the add-on populates with one slot per wall."""

    _name = "Sightline Depth Walls"

    def build(self, tree: Tree) -> None:
        for name in ("Band Color", "Tint Color"):
            tree.outputs.vector(name)
        for name in ("Band", "Tint", "Clear"):
            tree.outputs.float(name)


class Depth(ShaderGroup):
    """Draw a band where the object intersects a wall, and tint or fade the part behind the wall."""

    _name = "Sightline Depth Coloring"

    def build(self, tree: Tree) -> None:
        shader = tree.inputs.shader("Shader")
        walls = Walls().o
        tinted = s.MixShader(walls.tint, shader, s.DiffuseBSDF(walls.tint_color))
        transparent = s.MixShader(walls.clear, tinted, s.TransparentBSDF())
        # Diffuse rays ignore the band: such a thin emitter would only add noise.
        band = walls.band * (1.0 - s.LightPath().o.is_diffuse_ray)
        s.MixShader(band, transparent, s.Emission(walls.band_color)) >> tree.outputs.shader("Shader")


ASSET = Depth
