"""Replaces a World's Background node on a sky dome."""

from nodebpy import shader as s

from .._shared.groups import ShaderGroup, Tree

# As in EEVEE, a sun light supplies radiance above this, because rays rarely sample such small bright regions.
_MAX_RADIANCE = 10.0


class SkyBackground(ShaderGroup):
    """Emit the sky color, with the sun clamped for all but camera rays."""

    _name = "Sightline Sky Background"

    def build(self, tree: Tree) -> None:
        color, strength = tree.inputs.color("Color"), tree.inputs.float("Strength", 1.0)
        radiance = s.VectorMath.scale(color, strength).o.vector
        clamped = s.VectorMath.minimum(radiance, (_MAX_RADIANCE, _MAX_RADIANCE, _MAX_RADIANCE))
        emission_color = s.Mix.vector(s.LightPath().o.is_camera_ray, clamped, radiance).o.result_vector
        s.Emission(emission_color, 1.0) >> tree.outputs.shader("Background")


ASSET = SkyBackground
