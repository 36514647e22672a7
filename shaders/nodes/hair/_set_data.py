"""The data that the set helper passes to the grooms. All of it is in the scene camera's space."""

from nodebpy import geometry as g

from .._shared.groups import Socket
from ._strands import disable_warnings

# Bundle items. The helper's mesh holds the occluders.
REFLECTORS_ITEM = "sightline_reflectors"
OCCLUDER_COUNT_ITEM, REFLECTOR_COUNT_ITEM = "sightline_occluder_faces", "sightline_reflector_faces"
GAPS_ITEM, GAP_SPACING_ITEM, BEAMS_ITEM = "sightline_gaps", "sightline_gap_spacing", "sightline_beams"
HAS_OVERFLOW_ITEM = "sightline_has_overflow"  # A reflector was left out.
IS_TRACED_ITEM = "sightline_is_traced"  # The beams cover every reflector.

# Attributes of a reflector's faces.
SHADING_NORMAL, IOR, SPREAD, PASSES_RAYS = "normal", "ior", "spread", "passes_rays"
# Attributes of a gap sample: the depth of its edge, and the depth that a ray beside that edge reaches.
EDGE_DEPTH, RAY_DEPTH = "edge_depth", "ray_depth"
# Attributes of a beam. Two sibling rays, which start beside it on screen, give its width.
DIRECTION, LENGTH, PATH_LENGTH, WEIGHT = "direction", "length", "path_length", "weight"
SIBLINGS = (("origin_x", "direction_x"), ("origin_y", "direction_y"))
BLUR_RADIUS = "blur_radius"  # At the origin. It grows with the beam's SPREAD.

BEAM_SPACING = 1 / 256  # In frame widths.
SIBLING_OFFSET = BEAM_SPACING / 4
MAX_DISTANCE = 1e9


def get_item(geometry: Socket, socket_type: str, name: str) -> Socket:
    """Return an item of the bundle of `geometry`, or the default of `socket_type` if it is absent."""
    return disable_warnings(getattr(g.GetBundleItem, socket_type)(geometry.bundle(), name)).o.item


def read_float(name: str) -> Socket:
    return g.NamedAttribute.float(name).o.attribute


def read_vector(name: str) -> Socket:
    return g.NamedAttribute.vector(name).o.attribute


def store_attributes(points: Socket, values: dict[str, Socket]) -> Socket:
    """Store `values`, which may read the attributes that they replace."""
    capture = g.CaptureAttribute.point(points)
    types = {name: "vector" if value.type == "VECTOR" else "float" for name, value in values.items()}
    captured = {name: getattr(capture.items, types[name])(value).output for name, value in values.items()}
    points = capture.o.geometry
    for name, value in captured.items():
        points = getattr(g.StoreNamedAttribute.point, types[name])(points, name=name, value=value).o.geometry
    return points


def count_points(points: Socket) -> Socket:
    return g.DomainSize(points, component="POINTCLOUD").o.point_count


def count_faces(mesh: Socket) -> Socket:
    return g.DomainSize(mesh).o.face_count
