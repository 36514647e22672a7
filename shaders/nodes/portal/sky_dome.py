"""The last node in the sky material of a portal world."""

from nodebpy import shader as s

from .._shared.groups import ShaderGroup, Tree


class SkyDome(ShaderGroup):
    """Render the sky only for rays that originate inside this dome."""

    _name = "Sightline Sky Dome"

    def build(self, tree: Tree) -> None:
        geometry = s.Geometry().o
        ray_origin = geometry.position + geometry.incoming.scale(s.LightPath().o.ray_length)
        local_origin = s.VectorTransform(
            ray_origin, vector_type="POINT", convert_from="WORLD", convert_to="OBJECT"
        )
        # In EEVEE, WorldMask determines the visibility.
        is_masked = s.Attribute.instancer("sightline_world").o.factor > 0.5
        is_visible = s.Math.maximum(local_origin.o.vector.length() < 0.9, is_masked)
        s.MixShader(is_visible, s.TransparentBSDF(), tree.inputs.shader("Shader")) >> tree.outputs.shader(
            "Shader"
        )


ASSET = SkyDome
