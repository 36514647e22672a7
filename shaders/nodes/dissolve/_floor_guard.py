"""Detection of the ground below a dissolve target."""

from nodebpy import shader as s

from .._shared.groups import ShaderGroup, Tree

MIN_GROUND_NORMAL_Z = 0.78


class FloorGuard(ShaderGroup):
    """Test that the surface is not the ground, a slope or a stair below the target."""

    _name = "Sightline Floor Guard"

    def build(self, tree: Tree) -> None:
        center = tree.inputs.vector("Center", description="The center of the target")
        body = tree.inputs.vector(
            "Body", description="X: half height. Y: margin. Z: half width, or negative to disable the guard"
        )
        geometry, half_height, half_width = s.Geometry().o, body.x, body.z
        normal, ray = geometry.true_normal, geometry.incoming
        base_offset = geometry.position - (center - s.CombineXYZ(z=half_height))
        with s.Frame("Ground: upward normal, plane at or below the target's base"):
            plane_distance = base_offset.dot(normal)
            # At greater heights, a plane that passes below the base is more often the side of a curved
            # object.
            is_slope = (base_offset.z < half_height * 0.5).max(plane_distance > half_height * -0.1)
            is_ground = (normal.z > MIN_GROUND_NORMAL_Z) * (plane_distance < half_height * 0.3) * is_slope
        with s.Frame("Stairs: low treads and risers that do not occlude the target"):
            horizontal_distance = (base_offset * (1.0, 1.0, 0.0)).length()
            is_low = (base_offset.z < horizontal_distance) * (horizontal_distance < half_height * 3.0)
            ray_offset, inset = base_offset.cross(ray), half_width.min(half_height)
            projected_axis = s.CombineXYZ(z=1.0).o.vector.cross(ray)
            closest_height = (ray_offset.dot(projected_axis) / projected_axis.dot(projected_axis)).clamp(
                inset, 2.0 * half_height - inset
            )
            misses_target = ray_offset.distance(projected_axis.scale(closest_height)) > half_width
            # A riser faces the target and does not exceed the height of a staircase at that distance.
            is_vertical = abs(normal.z) < 0.02
            is_riser = is_vertical * (base_offset.z < plane_distance.mul_add(-0.8, half_height * 0.2))
            is_step = is_low * misses_target * (is_riser + (normal.z > 0.999) > geometry.backfacing)
        is_enabled = half_width > -1e-9
        (is_ground.max(is_step) < 1.5 - is_enabled) >> tree.outputs.float("Not Ground")
        (base_offset.z > half_height * 0.04 - (1.0 - is_enabled) * 1e30) >> tree.outputs.float("Above Feet")
