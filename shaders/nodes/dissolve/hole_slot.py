"""The slot reader for one dissolve target.

Cycles evaluates this group at every bounce, so the node count matters. A slot's values are constants, so
nodes that depend only on them are constant-folded: a render pays for one mode, and a closed hole is free.
"""

from nodebpy import shader as s

from .._shared.coordinates import add_slot_inputs
from .._shared.groups import ShaderGroup, Socket, Tree
from ._floor_guard import MIN_GROUND_NORMAL_Z


def _mix(factor: Socket, first: Socket, second: Socket) -> Socket:
    return s.Mix.float(factor, first, second).o.result_float


def _is_baked_view(tolerance: Socket) -> Socket:
    """Return 0 in a viewport that does not look through the baked camera. In a render it is a constant 1."""
    camera = s.Attribute.view_layer("sightline_dissolve0_camera").o  # Alpha is 1 in a viewport.
    eye = s.VectorTransform((0.0, 0.0, 0.0), vector_type="POINT", convert_from="CAMERA", convert_to="WORLD")
    return 1.0 - camera.alpha * (eye.o.vector.distance(camera.vector) > tolerance)


class HoleSlot(ShaderGroup):
    """Select this target if it cuts the surface and its Closeness is the highest so far."""

    _name = "Sightline Hole Slot"

    def build(self, tree: Tree) -> None:
        inputs, outputs = tree.inputs, tree.outputs
        center, radius = add_slot_inputs(tree, "Center", "The radius, multiplied by the fade factor")
        body, affects_light = add_slot_inputs(tree, "Body", "1 if Let Light In is enabled")
        best_closeness = inputs.float(
            "Closeness", description="1 on the rim of the hole, and greater inside it"
        )
        best_center, best_body = inputs.vector("Target Center"), inputs.vector("Target Body")
        mask = inputs.float("Mask", description="Closeness of the plain hole, without the depth test")
        any_open = inputs.float("Open", description="1 if the hole of a previous slot is open")
        results = {
            "Closeness": outputs.float("Closeness"),
            "Target Center": outputs.vector("Target Center"),
            "Target Body": outputs.vector("Target Body"),
            "Mask": outputs.float("Mask"),
            "Open": outputs.float("Open"),
        }
        color, uses_color = add_slot_inputs(tree, "Color", "1 if the target has its own edge color")
        # X is 1 if the bake is valid, Y in the mode OBJECT, and Z in CUTAWAY.
        state, span = add_slot_inputs(
            tree, "State", "The size of the opening in those modes, over the radius"
        )
        slope_normal, slope_offset = add_slot_inputs(tree, "Slope", "The offset of the ground's plane")
        # The heights of the floor, of a wall's stub, and of the storey's top.
        levels, margin_shift = add_slot_inputs(tree, "Levels", "What the bake adds to the depth margin")
        others, glow_reach = add_slot_inputs(tree, "Others", "The distance up to which solids glow inside")
        opening = inputs.vector("Opening", description="How this instance's opening differs from Others")
        best_rim = inputs.float("Rim", description="Closeness without the depth and height tests")
        best_seam = inputs.float("Seam", description="The signed distance from those tests' cut, in radii")
        any_solid = inputs.float("Solid", description="1 if this instance is an open solid")
        any_plain = inputs.float("Plain", description="1 if an open hole has no valid bake")
        any_baked = inputs.float("Baked", description="1 if an open hole cuts a solid")
        in_reach = inputs.float("In Reach", description="1 where solids glow inside")
        best_color, uses_best_color = inputs.vector("Edge Color"), inputs.float("Use Edge Color")

        geometry, path = s.Geometry().o, s.LightPath().o
        ray, position = geometry.incoming, geometry.position
        half_height, margin = body.x, body.y
        with s.Frame("The bake: how far this instance is open"):
            is_baked = state.x * _is_baked_view(half_height * 0.05)
            is_object, is_cutaway = is_baked * state.y, is_baked * state.z
            is_wide, entry = is_object + is_cutaway, others + opening
            amount, is_solid, uses_depth = entry.x, entry.y * is_baked, entry.z
        with s.Frame("Depth from the vertical axis, to exclude the wall behind"):
            axis_height = position.z.clamp(center.z - half_height, center.z + half_height)
            depth = position.dot(ray) - axis_height.mul_add(ray.z, (center * (1.0, 1.0, 0.0)).dot(ray))
            # With Let Light In, Cycles traces these rays in reverse, from the target to the light.
            is_light_ray = affects_light * path.is_shadow_ray.max(path.is_diffuse_ray)
            depth_clearance = depth * (1.0 - 2.0 * is_light_ray * (depth < 0.0)) - (
                margin + is_baked * margin_shift
            )
            depth_clearance = _mix(is_wide * (1.0 - uses_depth), depth_clearance, radius)
        with s.Frame("Rim: independent of the camera position, valid in any view"):
            ray_distance = position.cross(ray).distance(center.cross(ray))
            target_distance = position.distance(center)
            plain_rim = radius / ray_distance
            # A wider opening keeps the hole's noise amplitude and edge width.
            extent = radius * span * _mix(is_object, 1.0, amount)
            unit = extent.min(radius)
            distance = _mix(is_cutaway * (depth < 0.0), ray_distance, target_distance)
            wide_rim = unit / (distance - (extent - unit)).max(half_height.mul_add(1e-4, 1e-9))
            rim = _mix(is_wide, plain_rim * _mix(is_baked, 1.0, amount), wide_rim)
        with s.Frame("Heights: the storey's top, the stubs and the ground"):
            wall_clearance = (position.z - _mix(amount, levels.z, levels.y)).min(depth_clearance)
            clearance = _mix(is_cutaway, depth_clearance, wall_clearance.max(position.z - levels.z))
            ground_clearance = (position.z - levels.x).min(position.dot(slope_normal) - slope_offset)
            is_guarded = is_baked * (body.z > -1e-9) * _mix(is_wide, 1.0, uses_depth)
            clearance = _mix(is_guarded, clearance, clearance.min(ground_clearance))
            closeness = rim * (clearance > 0.0)
            # A floor just below a horizontal cut is not that cut's edge.
            is_floor = (geometry.true_normal.z > MIN_GROUND_NORMAL_Z) * (
                abs(clearance - depth_clearance) > half_height * 1e-3
            )
            seam = clearance / radius - is_floor * 100.0
        is_open = radius > 0.0
        is_plain = is_open * (1.0 - is_baked)
        is_closest, is_nearest = closeness > best_closeness, rim > best_rim
        is_selected = is_closest * any_open + (1.0 - any_open)
        best_closeness.max(closeness) >> results["Closeness"]
        s.Mix.vector(is_selected, best_center, center) >> results["Target Center"]
        # A negative half width disables the floor guard of the plain hole.
        own_body = s.CombineXYZ(half_height, margin, _mix(is_baked, body.z, -1.0))
        s.Mix.vector(is_selected, best_body, own_body) >> results["Target Body"]
        mask.max(plain_rim) >> results["Mask"]
        any_open.max(is_open) >> results["Open"]
        best_rim.max(rim) >> outputs.float("Rim")
        _mix(is_open * is_nearest, best_seam, seam) >> outputs.float("Seam")
        any_solid.max(is_open * is_solid) >> outputs.float("Solid")
        any_plain.max(is_plain) >> outputs.float("Plain")
        has_glow = is_open * is_baked * (glow_reach > 0.0)
        any_baked.max(has_glow) >> outputs.float("Baked")
        in_reach.max(has_glow * (target_distance < glow_reach)) >> outputs.float("In Reach")
        owns_edge = is_open * _mix(best_closeness.max(closeness) > 0.5, is_nearest, is_closest)
        (best_color + (color - best_color).scale(owns_edge * uses_color)) >> outputs.vector("Edge Color")
        _mix(owns_edge, uses_best_color, uses_color) >> outputs.float("Use Edge Color")
        any_void = inputs.float(
            "Void", description="1 behind a cutaway, below its floor or beyond its radius"
        )
        is_beyond = (position.z < levels.x - half_height * 0.2).max(target_distance > extent)
        any_void.max(is_open * is_cutaway * is_beyond * (ray_distance < extent * 1.2)) >> outputs.float(
            "Void"
        )


ASSET = HoleSlot
