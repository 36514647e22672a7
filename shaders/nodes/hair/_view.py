"""Camera projection and visibility tests for probe points."""

from math import cos, sin, tau
from types import SimpleNamespace

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Socket, Tree
from ._camera import CameraFrame, get_max_scale
from ._set_tests import ReflectedView, SetOcclusion
from ._strands import disable_warnings, evaluate_at_root, get_root_position

POINTS_PER_PROBE = 6
# Fur is on the silhouette if the cosine between its normal and the view direction is below this.
_SILHOUETTE_COSINE = 0.35
_STRAND_POINT_COUNT = 3  # This many test points are on the strand. The others form a ring above its root.
# Fur that only a reflector shows still casts its shadow, so it has at least this part of its direct scale.
_MIN_REFLECTED_SCALE = 0.25
_APPEARANCE_ITEMS = {
    "to_world": "matrix",
    "set_geometry": "geometry",
    "uses_occluders": "boolean",
    "fixed_scale": "float",  # In frame widths per unit. If it is above 0, it replaces the projected scale.
}


def create_appearance(to_world: Socket, **values: Socket) -> Socket:
    """Return the bundle that describes one appearance of a groom. `values` are in `_APPEARANCE_ITEMS`."""
    return g.CombineBundle(items={"to_world": to_world, **values}).o.bundle


def read_appearance(appearance: Socket) -> SimpleNamespace:
    items = disable_warnings(g.SeparateBundle(appearance)).items
    return SimpleNamespace(
        **{name: getattr(items, socket_type)(name).output for name, socket_type in _APPEARANCE_ITEMS.items()}
    )


class CameraProjection(GeometryGroup):
    """Project an object-space position through a camera, and test it against the frustum."""

    _name = "Sightline Hair View"

    def build(self, tree: Tree) -> None:
        camera = tree.inputs.object("Camera")
        position = tree.inputs.vector("Position")
        margin = tree.inputs.float("Margin", description="Padding as a fraction of the frame")
        padding = tree.inputs.float("Padding", description="Padding in this object's units")
        aperture = tree.inputs.float("Aperture", description="Lens radius in world units")
        outside_output, to_camera_output = tree.outputs.boolean("Outside"), tree.outputs.vector("To Camera")
        scale_output = tree.outputs.float("Frame Widths per Unit")
        to_world = tree.inputs.matrix("To World", structure_type="DYNAMIC")

        camera_info = g.CameraInfo(camera).o
        with g.Frame("Camera space"):
            scale = get_max_scale(to_world)
            to_camera = CameraFrame(Camera=camera).out.to_camera @ to_world
            camera_space = position.transform(to_camera)
            depth = -camera_space.z
        with g.Frame("Frustum test in clip space, also valid behind the camera"):
            projection = g.SeparateMatrix(camera_info.projection_matrix).o
            w = camera_info.is_orthographic.switch.float(depth, 1.0)
            blur_radius = aperture * (1.0 + abs(depth) / camera_info.focus_distance.max(1e-3))
            total_padding = padding * scale + blur_radius
            clip_space = camera_space.transform(camera_info.projection_matrix)
            half_extent = 1.0 + 2.0 * margin
            slope = camera_info.is_orthographic.switch.float(half_extent, 0.0)
            outside_x, outside_y = (
                abs(coordinate)
                > half_extent * w + total_padding * (focal_scale * focal_scale + slope * slope).sqrt()
                for coordinate, focal_scale in (
                    (clip_space.x, projection.column_1_row_1),
                    (clip_space.y, projection.column_2_row_2),
                )
            )
            outside = outside_x | outside_y | (depth < -total_padding)
        with g.Frame("Vector to the camera, ending at the near clip plane"):
            eye_position = camera_info.is_orthographic.switch.vector(
                (0.0, 0.0, 0.0), camera_space * (1.0, 1.0, 0.0)
            )
            unclipped_fraction = (1.0 - camera_info.clip_start / depth.max(1e-9)).max(0.0)
            to_near_clip = (eye_position.transform(to_camera.invert()) - position) * unclipped_fraction
        # A mirror can reflect points beside or behind the camera, but never at less than their direct
        # distance.
        distance = camera_info.is_orthographic.switch.float(depth.max(camera_space.length() * 0.7), 1.0)

        outside >> outside_output
        to_near_clip >> to_camera_output
        scale * projection.column_1_row_1 / (2.0 * distance) >> scale_output


def _add_test_outputs(tree: Tree) -> SimpleNamespace:
    outputs = tree.outputs
    return SimpleNamespace(
        probes=outputs.geometry("Probes"),
        outside=outputs.boolean("Outside"),
        unseen=outputs.boolean("Unseen"),
        backed=outputs.boolean("Backed", description="The body is behind the tip, or occludes it"),
        covered=outputs.boolean(
            "Covered", description="The body occludes the strand and part of the space above its root"
        ),
        frame_widths_per_unit=outputs.float("Frame Widths per Unit"),
        length=outputs.float("Length"),
        probes_per_area=outputs.float("Probes per Area"),
        mean_length=outputs.float("Mean Length"),
        normal=outputs.vector("Normal"),
        behind_set=outputs.boolean(
            "Behind Set",
            description="The strand and its surroundings are behind the set or outside the frame",
        ),
    )


class VisibilityTest(GeometryGroup):
    """Test sample points of each probe strand against the frustum, the body, the set and the reflectors."""

    _name = "Sightline Hair Sightlines"

    def build(self, tree: Tree) -> None:
        probes = tree.inputs.geometry("Probes")
        body = tree.inputs.geometry("Body")
        camera = tree.inputs.object("Camera")
        margin = tree.inputs.float("Margin")
        aperture = tree.inputs.float("Aperture")
        result = _add_test_outputs(tree)  # Socket identifiers follow creation order.
        appearance = read_appearance(tree.inputs.bundle("Appearance"))

        with g.Frame("Each probe represents the strands up to the adjacent probes"):
            root = get_root_position()
            measured = g.CaptureAttribute.curve(probes)
            nearest_index = g.IndexOfNearest(root).o.index
            spacing = measured.items.float(root.distance(root.spline.at(nearest_index))).output
            length = measured.items.float(g.SplineLength().o.length).output
            normal = g.SampleNearestSurface.vector(body, g.Normal().o.normal, sample_position=root)
            body_normal = measured.items.vector(normal.o.value).output
            # A mirrored body, or one with flipped faces, has normals that point away from its fur.
            tangent = evaluate_at_root(g.CurveTangent().o.tangent)
            alignment = g.AttributeStatistic.spline.float(
                measured.o.geometry, attribute=body_normal.dot(tangent)
            )
            up = body_normal * (alignment.o.mean < 0.0).switch.float(1.0, -1.0)
        with g.Frame("Test points"):
            points = g.ResampleCurve(measured.o.geometry, count=POINTS_PER_PROBE)
            point_index = g.SplineParameter().o.index
            root_index = g.Index().o.index - point_index
            strand_position = g.Position().o.position.point.at(
                root_index + (point_index * 2 + 1).min(POINTS_PER_PROBE - 1)
            )
            ring = [(cos(tau * index / 3), sin(tau * index / 3), 0.0) for index in range(3)]
            ring_offset = g.IndexSwitch.vector(point_index - _STRAND_POINT_COUNT, ring).o.output.rotate(
                up.align_rotation()
            )
            ring_position = (
                g.Position().o.position.point.at(root_index)
                + up * length
                + ring_offset * (spacing + aperture / get_max_scale(appearance.to_world))
            )
            position = (point_index < _STRAND_POINT_COUNT).switch.vector(ring_position, strand_position)
            mean_spacing, mean_length = (
                g.AttributeStatistic.spline.float(measured.o.geometry, attribute=field).o.mean
                for field in (spacing, length)
            )
            # A probe with one close neighbor still represents the strands on its other sides.
            padding = length * 0.5 + spacing.max(mean_spacing) * 2.0
        with g.Frame("The set and the reflectors"):
            to_camera = CameraFrame(Camera=camera).out.to_camera @ appearance.to_world
            scale = get_max_scale(appearance.to_world)
            by_set = SetOcclusion(
                Points=points,
                Set=appearance.uses_occluders.switch.geometry(None, appearance.set_geometry),
                Position=position.transform(to_camera),
                Radius=padding * scale,
                Aperture=aperture,
            ).out
            low, high = (
                g.AttributeStatistic.point.vector(
                    measured.o.geometry, attribute=g.Position().o.position + each
                ).o
                for each in (-padding, padding)
            )
            box = g.CombineTransform((low.min + high.max) * 0.5, scale=(high.max - low.min) * 0.5).o.transform
            reflection = ReflectedView(
                Set=appearance.set_geometry,
                Box=to_camera @ box,
                Aperture=aperture,
                **{"Focus Distance": g.CameraInfo(camera).o.focus_distance},
            ).out
            to_eye = reflection.eye.transform(to_camera.invert()) - position
            eye_ray = g.Raycast(
                body, source_position=position, ray_direction=to_eye, ray_length=to_eye.length()
            )
            is_reflected = reflection.seen.switch.boolean(
                False, reflection.has_eye.switch.boolean(True, ~eye_ray.o.is_hit)
            )
            on_reflected_silhouette = reflection.seen & (
                ~reflection.has_eye | (abs(up.dot(to_eye.normalize())) < _SILHOUETTE_COSINE)
            )
        with g.Frame("Frustum and occlusion tests"):
            view = CameraProjection(
                Camera=camera,
                Position=position,
                Margin=margin,
                Padding=padding,
                Aperture=aperture,
                **{"To World": appearance.to_world},
            ).out
            occlusion_ray = g.Raycast(
                body,
                source_position=position,
                ray_direction=view.to_camera,
                ray_length=view.to_camera.length(),
            )
            is_tip = g.Compare.integer.equal(point_index, _STRAND_POINT_COUNT - 1).o.result
            background_ray = g.Raycast(
                body,
                source_position=position,
                ray_direction=-view.to_camera,
                ray_length=is_tip.switch.float(0.0, 1e9),
            )
            tested = g.CaptureAttribute.point(by_set.points)
            # Away from the silhouette, a tip whose rays miss the body still has fur behind it.
            on_silhouette = abs(up.dot(view.to_camera.normalize())) < _SILHOUETTE_COSINE
            has_backing = tested.items.boolean(
                (background_ray.o.is_hit | occlusion_ray.o.is_hit | ~is_tip | ~on_silhouette)
                & ~(is_reflected & on_reflected_silhouette)
            ).output
            is_outside = tested.items.boolean(view.outside).output
            is_blocked: Socket = view.outside | by_set.hidden
            is_behind_set = tested.items.boolean(is_blocked).output
            is_hidden = tested.items.boolean(is_blocked | occlusion_ray.o.is_hit).output
            is_unreflected = tested.items.boolean(~is_reflected).output
            is_covered = tested.items.boolean(
                occlusion_ray.o.is_hit | (point_index >= _STRAND_POINT_COUNT)
            ).output
            is_ring_visible = tested.items.boolean(
                ~occlusion_ray.o.is_hit | (point_index < _STRAND_POINT_COUNT)
            ).output
            projected_scale = tested.items.float(view.frame_widths_per_unit).output

        tested.o.geometry >> result.probes
        # A boolean evaluated on the spline domain is true only if it is true for all the spline's points.
        is_outside.spline.evaluate() >> result.outside
        is_hidden, is_unreflected = is_hidden.spline.evaluate(), is_unreflected.spline.evaluate()
        (is_hidden & is_unreflected) >> result.unseen
        has_backing.spline.evaluate() >> result.backed
        # A guide may be below the surface while its children are visible, so the ring points are tested too.
        is_covered = is_covered.spline.evaluate() & ~is_ring_visible.spline.evaluate() & is_unreflected
        is_covered >> result.covered
        direct_scale = projected_scale.point.max(g.CurveOfPoint().o.curve_index).spline.evaluate()
        reflected_scale = (reflection.frame_widths_per_unit * scale).max(
            direct_scale * is_hidden.switch.float(1.0, _MIN_REFLECTED_SCALE)
        )
        (appearance.fixed_scale > 0.0).switch.float(
            is_unreflected.switch.float(reflected_scale, direct_scale), appearance.fixed_scale
        ) >> result.frame_widths_per_unit
        length >> result.length
        # For randomly scattered points, the mean nearest-neighbor distance is 0.5 / sqrt(density).
        0.25 / (mean_spacing * mean_spacing) >> result.probes_per_area
        mean_length >> result.mean_length
        up >> result.normal
        is_behind_set.spline.evaluate() >> result.behind_set
