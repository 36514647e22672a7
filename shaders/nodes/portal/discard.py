"""A standalone window mask for manually built node trees."""

from nodebpy import shader as s

from .._shared.groups import ShaderGroup, Tree
from ._window import intersect_window


class Discard(ShaderGroup):
    """Render the surface only where it is visible through a rectangle. Requires no portal."""

    _name = "Sightline Portal Discard"

    def build(self, tree: Tree) -> None:
        inputs = tree.inputs
        shader = inputs.shader("Shader")
        center = inputs.vector("Location", description="The window's center", subtype="TRANSLATION")
        rotation = inputs.vector(
            "Rotation",
            description="At zero rotation, the window is in the XY plane and faces +Z",
            subtype="EULER",
        )
        width, height = (
            inputs.float(name, 2.0, f"The window's full {name.lower()}", min_value=0.0, subtype="DISTANCE")
            for name in ("Width", "Height")
        )
        u, v = (
            s.VectorRotate(axis, rotation=rotation, rotation_type="EULER_XYZ").o.vector
            for axis in (s.CombineXYZ(x=width / 2.0), s.CombineXYZ(y=height / 2.0))
        )
        distance, from_front, x, y = intersect_window(center, u, v)
        is_between = (distance > 0.0) * (distance < s.CameraData().o.view_distance)
        mask = from_front * is_between * (abs(x).max(abs(y)) < 1.0)
        opacity = mask.max(1.0 - s.LightPath().o.is_camera_ray)
        s.MixShader(opacity, s.TransparentBSDF(), shader) >> tree.outputs.shader("Shader")
        mask >> tree.outputs.float("Mask", description="1 where the surface is visible through the window")


ASSET = Discard
