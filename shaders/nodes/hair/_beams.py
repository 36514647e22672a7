"""Traces beams from the camera through mirrors and glass."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Socket, Tree
from . import _set_data as data
from ._camera import CameraFrame, create_camera_ray

_BOUNCE_COUNT = 8  # A pane of glass takes two.
MAX_BEAM_COUNT = 600_000
_GLASS_REFLECTANCE, _MIN_WEIGHT = 0.1, 0.005
_ORTHOGRAPHIC_PATH_LENGTH = 1e4  # Parallel rays meet far behind the camera.
_SMOOTH_COSINE = 0.8  # A sibling ray whose normal differs more has hit another surface.
_IS_DEFLECTED = "is_deflected"
_NORMALS = ("normal", "normal_x", "normal_y")


def _create_camera_beams(frame: Socket) -> Socket:
    with g.Frame("Jitter samples a narrow reflector in proportion to its area"):
        size = frame.half_size * 2.0
        row_count = g.FloatToInteger(size.y / data.BEAM_SPACING, rounding_mode="CEILING").o.integer + 1
        grid = g.Grid(size.x, size.y, round(1 / data.BEAM_SPACING) + 1, row_count).o.mesh
        jitter = g.RandomValue.vector((-0.5, -0.5, 0.0), (0.5, 0.5, 0.0)).o.value * data.BEAM_SPACING
        position = g.Position().o.position
        points = g.MeshToPoints(grid, position=position + frame.center + jitter).o.points
    origin, direction = create_camera_ray(frame, position)
    values = {
        "position": origin,
        data.DIRECTION: direction,
        data.PATH_LENGTH: frame.is_orthographic.switch.float(origin.length(), _ORTHOGRAPHIC_PATH_LENGTH),
        data.WEIGHT: g.Value(1.0).o.value,
    }
    offsets = ((data.SIBLING_OFFSET, 0.0, 0.0), (0.0, data.SIBLING_OFFSET, 0.0))
    for names, offset in zip(data.SIBLINGS, offsets, strict=True):
        values |= dict(zip(names, create_camera_ray(frame, position + offset), strict=True))
    return data.store_attributes(points, values)


def _advance_beams(beams: Socket, reflectors: Socket) -> Socket:
    """Move each beam to the reflector that it hits, and store that surface's normals and optics."""
    origin, direction = g.Position().o.position, data.read_vector(data.DIRECTION)

    def cast_ray(attribute: Socket, origin: Socket, direction: Socket) -> Socket:
        return g.Raycast.vector(
            reflectors,
            attribute,
            source_position=origin,
            ray_direction=direction,
            ray_length=data.MAX_DISTANCE,
        ).o

    hit = cast_ray(data.read_vector(data.SHADING_NORMAL), origin, direction)
    optics = g.CombineXYZ(*map(data.read_float, (data.IOR, data.SPREAD, data.PASSES_RAYS))).o.vector
    normal, spread = hit.attribute.normalize(), data.read_float(data.SPREAD)
    values = {
        "position": hit.hit_position,
        "optics": cast_ray(optics, origin, direction).attribute,
        "true_normal": hit.hit_normal,
        _NORMALS[0]: normal,
        data.PATH_LENGTH: data.read_float(data.PATH_LENGTH) + hit.hit_distance,
        data.BLUR_RADIUS: data.read_float(data.BLUR_RADIUS) + spread * hit.hit_distance,
    }
    for names, normal_name in zip(data.SIBLINGS, _NORMALS[1:], strict=True):
        start, heading = map(data.read_vector, names)
        own_normal = cast_ray(data.read_vector(data.SHADING_NORMAL), start, heading).attribute.normalize()
        values[normal_name] = (own_normal.dot(normal) > _SMOOTH_COSINE).switch.vector(normal, own_normal)
        distance = (hit.hit_position - start).dot(hit.hit_normal) / heading.dot(hit.hit_normal)
        values[names[0]] = start + heading * distance
    return data.store_attributes(beams, values)


def _split_beams(beams: Socket) -> Socket:
    """Return the reflected, the refracted and the undeflected continuation of each beam."""
    optics = data.read_vector("optics")
    direction_names = (data.DIRECTION, *(names[1] for names in data.SIBLINGS))
    directions, normals = (list(map(data.read_vector, names)) for names in (direction_names, _NORMALS))
    is_entering = directions[0].dot(normals[0]) < 0.0
    ratio, sign = is_entering.switch.float(optics.x, 1.0 / optics.x), is_entering.switch.float(-1.0, 1.0)
    refracted = [each.refract(normal * sign, ratio) for each, normal in zip(directions, normals, strict=True)]
    refracts = (optics.x > 0.0) & (refracted[0].length() > 0.5)
    branches = g.DuplicateElements.point(beams, amount=3).o
    is_reflected, is_deflected = branches.duplicate_index < 1, branches.duplicate_index < 2
    weight = data.read_float(data.WEIGHT) * g.IndexSwitch.float(
        branches.duplicate_index, [refracts.switch.float(1.0, _GLASS_REFLECTANCE), refracts, optics.z]
    )
    values = {
        name: is_deflected.switch.vector(
            direction,
            is_reflected.switch.vector(
                (bent.length() > 0.5).switch.vector(refracted[0], bent), direction.reflect(normal)
            ),
        )
        for name, direction, normal, bent in zip(direction_names, directions, normals, refracted, strict=True)
    }
    with g.Frame("Start beside the surface"):
        position, true_normal = g.Position().o.position, data.read_vector("true_normal")
        offset = (
            true_normal * values[data.DIRECTION].dot(true_normal).sign() * (position.length() * 1e-5 + 1e-5)
        )
        values["position"] = position + offset
        values |= {name: data.read_vector(name) + offset for name, _ in data.SIBLINGS}
    values |= {
        data.WEIGHT: weight,
        data.SPREAD: data.read_float(data.SPREAD) + is_deflected.switch.float(0.0, optics.y),
        _IS_DEFLECTED: data.read_float(_IS_DEFLECTED).max(is_deflected),
    }
    visible = g.SeparateGeometry.point(branches.geometry, weight > _MIN_WEIGHT).o.selection
    return data.store_attributes(visible, values)


class TraceBeams(GeometryGroup):
    """Output a point for each segment of a camera beam that a reflector has deflected."""

    _name = "Sightline Hair Beams"

    def build(self, tree: Tree) -> None:
        occluders = tree.inputs.geometry("Occluders")
        reflectors = tree.inputs.geometry("Reflectors")

        frame = CameraFrame(Camera=g.ActiveCamera()).out
        loop = g.RepeatZone(_BOUNCE_COUNT + 1)
        beams = loop.items.geometry(_create_camera_beams(frame), "Beams")
        segments = loop.items.geometry(None, "Segments")
        with g.Frame("The nearest surface"):
            hits = (
                g.Raycast(
                    mesh, ray_direction=data.read_vector(data.DIRECTION), ray_length=data.MAX_DISTANCE
                ).o
                for mesh in (reflectors, occluders)
            )
            to_reflector, to_occluder = (
                hit.is_hit.switch.float(data.MAX_DISTANCE, hit.hit_distance) for hit in hits
            )
            # A mirror is an occluder too, and a puddle can lie in the plane of the ground.
            is_reflected = (to_reflector < data.MAX_DISTANCE) & (to_reflector < to_occluder * 1.001)
            measured = data.store_attributes(
                beams.current,
                {
                    data.LENGTH: to_reflector.min(to_occluder),
                    "continues": is_reflected.switch.float(0.0, 1.0),
                },
            )
        deflected = g.SeparateGeometry.point(measured, data.read_float(_IS_DEFLECTED) > 0.0).o.selection
        all_segments = g.JoinGeometry((segments.current, deflected)).o.geometry
        all_segments >> segments.next
        continuing = g.SeparateGeometry.point(measured, data.read_float("continues") > 0.0).o.selection
        (data.count_points(all_segments) > MAX_BEAM_COUNT).switch.geometry(
            _split_beams(_advance_beams(continuing, reflectors)), None
        ) >> beams.next

        segments.result >> tree.outputs.geometry("Beams")
