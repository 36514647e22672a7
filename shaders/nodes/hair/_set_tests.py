"""Tests a groom's points against the output of the set helper."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Socket, Tree
from . import _set_data as data
from ._camera import CameraFrame, create_camera_ray, project_to_screen

_MAX_BLUR_RADIUS = 0.25  # In frame widths. The gaps are known up to this distance outside the frame.
# A reflected image of this many beams, about 0.02% of the frame, is too small to show a difference.
_IGNORED_AREA = 8.0
_DIRECT_TOLERANCE = 0.005  # In radians. A beam that is closer to a direct ray has only crossed a pane.
_EYE_TOLERANCE = 0.05  # In radians.


class SetOcclusion(GeometryGroup):
    """Test whether the set hides a sphere around each point, from every part of the lens."""

    _name = "Sightline Hair Set Occlusion"

    def build(self, tree: Tree) -> None:
        points = tree.inputs.geometry("Points")
        set_geometry = tree.inputs.geometry("Set")
        position = tree.inputs.vector("Position", description="In camera space")
        radius = tree.inputs.float("Radius")
        aperture = tree.inputs.float("Aperture")

        frame = CameraFrame(Camera=g.ActiveCamera()).out
        screen_position, depth = project_to_screen(frame, position), -position.z
        with g.Frame("The ray through the point"):
            origin, direction = create_camera_ray(frame, screen_position)
            ray_length = ((position - origin).dot(direction) - radius).max(0.0)
            tested = g.CaptureAttribute.point(points)
            hit = g.Raycast(
                set_geometry, source_position=origin, ray_direction=direction, ray_length=ray_length
            ).o
            is_hit = tested.items.boolean(hit.is_hit).output
            hit_depth = tested.items.float(-hit.hit_position.z).output

        def get_statistic(field: Socket, socket_type: str = "float") -> Socket:
            return getattr(g.AttributeStatistic.point, socket_type)(tested.o.geometry, is_hit, field).o

        with g.Frame("The radius on screen, with the blur of the nearest occluder"):
            gaps = data.get_item(set_geometry, "geometry", data.GAPS_ITEM)
            edge_depth = g.AttributeStatistic.point.float(gaps, attribute=data.read_float(data.EDGE_DEPTH))
            near_depth = (data.count_points(gaps) > 0).switch.float(data.MAX_DISTANCE, edge_depth.o.min)
            near_depth = near_depth.min(get_statistic(hit_depth).min).max(1e-6)
            blur_radius = frame.is_orthographic.switch.float(
                aperture * frame.focal_scale / near_depth, aperture.sign()
            )
            magnification = position.length() / (depth * (depth - radius)).max(1e-9)
            screen_radius = (
                radius * frame.focal_scale * frame.is_orthographic.switch.float(magnification, 1.0)
                + blur_radius
                + data.get_item(set_geometry, "float", data.GAP_SPACING_ITEM)
            )
        with g.Frame("The nearest gap that is open as far as the fur"):
            bounds, gap_position = get_statistic(screen_position, "vector"), g.Position().o.position
            excess = (bounds.min - gap_position).max(gap_position - bounds.max)
            is_open = (data.read_float(data.RAY_DEPTH) > get_statistic(depth - radius).min) & (
                excess.x.max(excess.y) < get_statistic(screen_radius).max
            )
            open_gaps = g.SeparateGeometry.point(gaps, is_open).o.selection
            nearest = g.GeometryProximity(open_gaps, sample_position=screen_position, target_element="POINTS")
            is_near_gap = nearest.o.is_valid & (nearest.o.distance < screen_radius)
        is_usable = (data.count_faces(set_geometry) > 0).switch.boolean(
            False, get_statistic(hit_depth).max > 0.0
        )

        is_usable.switch.geometry(points, tested.o.geometry) >> tree.outputs.geometry("Points")
        is_hidden = is_hit & ~is_near_gap & (blur_radius < _MAX_BLUR_RADIUS)
        is_usable.switch.boolean(False, is_hidden) >> tree.outputs.boolean("Hidden")


class ReflectedView(GeometryGroup):
    """Summarize the deflected beams that reach a groom's bounding box."""

    _name = "Sightline Hair Reflected View"

    def build(self, tree: Tree) -> None:
        set_geometry = tree.inputs.geometry("Set")
        box = tree.inputs.matrix("Box", description="From the cube of -1 to 1 to camera space")
        aperture = tree.inputs.float("Aperture")
        focus_distance = tree.inputs.float("Focus Distance")

        center, half_size = box.translation, abs(box.scale)
        radius = half_size.length()
        origin, direction = g.Position().o.position, data.read_vector(data.DIRECTION)
        distance, path_length = (center - origin).dot(direction), data.read_float(data.PATH_LENGTH)
        with g.Frame("The beam's least and greatest width at the groom"):
            near, far = (distance - radius).max(0.0), (distance + radius).max(0.0)
            min_widths, max_widths = [], []
            for origin_name, direction_name in data.SIBLINGS:
                offset, slope = (
                    each - each.project(direction)
                    for each in (data.read_vector(origin_name) - origin, data.read_vector(direction_name))
                )
                waist = (-offset.dot(slope) / slope.dot(slope)).max(near).min(far)
                min_widths.append((offset + slope * waist).length())
                max_widths.append((offset + slope * near).length().max((offset + slope * far).length()))
            scale = data.SIBLING_OFFSET / (min_widths[0] * min_widths[1]).sqrt().max(1e-12)
            beam_radius = (
                max_widths[0].max(max_widths[1]) * (data.BEAM_SPACING / data.SIBLING_OFFSET)
                + data.read_float(data.BLUR_RADIUS)
                + data.read_float(data.SPREAD) * far
                + aperture * (1.0 + (path_length + far) / focus_distance.max(1e-3))
            )
        with g.Frame("An occluder stops only part of a wide beam"):
            start, heading = origin.transform(box.invert()), direction.transform_direction(box.invert())
            extent = (half_size + beam_radius) / half_size
            inverse = heading.sign() / abs(heading).max((1e-9,) * 3) + (abs(heading.sign()) - 1.0) * 1e9
            low, high = (-extent - start) * inverse, (extent - start) * inverse
            entries, exits = low.min(high), low.max(high)
            entry = entries.x.max(entries.y).max(entries.z).max(0.0)
            is_reached = (entry < exits.x.min(exits.y).min(exits.z)) & (
                (entry < data.read_float(data.LENGTH)) | (beam_radius > radius)
            )
            beam_eye = origin - direction * path_length
            is_direct = beam_eye.length() / center.length() + data.read_float(data.SPREAD) * 0.25
            is_direct = is_direct < _DIRECT_TOLERANCE
            all_beams = data.get_item(set_geometry, "geometry", data.BEAMS_ITEM)
            beams = g.SeparateGeometry.point(all_beams, is_reached & ~is_direct).o.selection
        with g.Frame("The largest scale, apart from a negligible area"):
            area = data.read_float(data.WEIGHT) * (radius / (radius + beam_radius)).power(2.0)
            ordered = g.SortElements.point(beams, sort_weight=-scale)
            is_significant = area.point.leading() > _IGNORED_AREA
            max_scale = g.AttributeStatistic.point.float(ordered, is_significant, scale).o.max
        with g.Frame("The beams of flat reflectors start at one virtual eye"):
            eye = g.AttributeStatistic.point.vector(beams, attribute=beam_eye).o.median
            deviation = beam_eye.distance(eye) / center.distance(eye) + data.read_float(data.SPREAD)
            stray_area = g.AttributeStatistic.point.float(beams, deviation > _EYE_TOLERANCE, area).o.sum

        (max_scale > 0.0) >> tree.outputs.boolean("Seen")
        max_scale >> tree.outputs.float("Frame Widths per Unit")
        (stray_area < _IGNORED_AREA) >> tree.outputs.boolean("Has Eye")
        eye >> tree.outputs.vector("Eye")
