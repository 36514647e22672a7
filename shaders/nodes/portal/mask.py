"""Inserted before the EEVEE output of every material in a scene with a portal."""

from nodebpy import shader as s

from .._shared.groups import ShaderGroup, Tree
from ._visibility import get_visible_world


class WorldMask(ShaderGroup):
    """Discard the surface unless its world is the one visible to the camera at this point."""

    _name = "Sightline Portal Mask"

    def build(self, tree: Tree) -> None:
        shader, volume = tree.inputs.shader("Shader"), tree.inputs.shader("Volume")
        # The outer scene is world 0. The index is stored on the instancer, so worlds can share a material.
        world_index = s.Attribute.instancer("sightline_world").o.factor
        is_visible = (abs(get_visible_world()[0] - world_index) < 0.5).max(
            s.Attribute.view_layer("sightline_isolated").o.factor
        )
        # Light linking separates the worlds' shadows, so the shadow pass discards nothing.
        opacity = s.LightPath().o.is_shadow_ray.max(is_visible)
        s.MixShader(opacity, s.TransparentBSDF(), shader) >> tree.outputs.shader("Shader")
        s.MixShader(1.0 - is_visible, volume) >> tree.outputs.shader("Volume")


ASSET = WorldMask
