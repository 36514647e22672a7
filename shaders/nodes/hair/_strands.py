"""Attribute names and fields common to the hair groups."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Node, Socket, Tree

# The local fraction of strands to keep. Before Duplicate Hair Curves, it is multiplied by the size of a tuft.
KEEP_FRACTION = "sightline_keep"
# The keep fraction after thinning. WidenStrands divides the radius by it.
APPLIED_FRACTION = "sightline_kept"
CULL_REASON = "sightline_reason"  # 0: too thin, 1: hidden, 2: outside the frame.
RANDOM = "sightline_random"  # The shader's Random value plus 1, so that 0 means absent.
PROBE_INDEX = "sightline_probe"  # On a frozen groom, the index of each strand's nearest probe.
ORIGINAL_COUNT = "sightline_before"  # The strand count before thinning, if known.
IS_PROXY_GUIDE = "sightline_leader"  # Marks a proxy for a clump's guide. It exists only within one modifier.
CLUMP_INDEX = "sightline_center"  # The index of a strand's clump. It exists only within one modifier.
IS_SINGLE = "sightline_single"  # Marks a strand that needs no copies. It exists only within one modifier.
GUIDE_MAP = "guide_curve_index"
# The original resolution of a frozen groom, which is stored with a resolution of 1.
RESOLUTION = "sightline_resolution"
FINGERPRINT = "sightline_fingerprint"
# A bundle item: the inputs that select the clump centers are unchanged.
CLUMPS_UNCHANGED = "sightline_unchanged"


def evaluate_at_root(field: Socket) -> Socket:
    return field.point.at(g.PointsOfCurve().o.point_index).spline.evaluate()


def get_root_position() -> Socket:
    return evaluate_at_root(g.Position().o.position)


def create_root_points(curves: Socket) -> Socket:
    """Return one point at the root of each strand in `curves`, without its attributes."""
    root = g.SampleIndex.spline.vector(curves, get_root_position(), g.Index())
    return g.Points(get_strand_count(curves), root).o.points


def get_strand_count(curves: Socket) -> Socket:
    return g.DomainSize(curves, component="CURVE").o.spline_count


def has_attribute(curves: Socket, name: str) -> Socket:
    return g.SampleIndex.spline.boolean(curves, g.NamedAttribute.float(name).o.exists, 0).o.value


def is_kept(keep_fraction: Socket) -> Socket:
    """Select strands at random. Each has a fixed value, so a higher `keep_fraction` only adds strands."""
    return g.RandomValue.float(id=g.Index(), seed=7919).o.value <= keep_fraction


def disable_warnings(reader: Node) -> Node:
    """Disable the warning that the bundle node `reader` emits for an absent item, and return the node."""
    reader.node.warning_propagation = "NONE"
    return reader


def get_attachment_surface(hair: Socket) -> tuple[Socket, Socket]:
    """Return the surface of `hair` and its UV map, resolved as in Blender's hair assets."""
    items = disable_warnings(g.SeparateBundle(hair.bundle())).items
    bundled_surface, bundled_uv = items.geometry("surface_geometry"), items.vector("surface_uv_map")
    reference_items = g.SeparateBundle(hair.bundle()).items
    surface, uv_name = reference_items.object("surface_object"), reference_items.string("surface_uv_map_name")
    is_bundled = g.DomainSize(bundled_surface.output).o.point_count > 0
    from_object = g.ObjectInfo(surface.output, transform_space="RELATIVE").o.geometry
    return (
        is_bundled.switch.geometry(from_object, bundled_surface.output),
        is_bundled.switch.vector(g.NamedAttribute.vector(uv_name.output).o.attribute, bundled_uv.output),
    )


def get_emission_surface(surface: Socket, use_rest_surface: Socket) -> tuple[Socket, Socket, Socket]:
    """Return the mesh that Interpolate Hair Curves scatters roots on, its positions, and `is_captured`.

    `is_captured` is true if the mesh is the rest geometry captured in the bundle of `surface`.
    """
    captured = disable_warnings(g.GetBundleItem.geometry(surface.bundle(), "rest_geometry")).o
    is_captured = use_rest_surface & captured.exists
    mesh = is_captured.switch.geometry(surface, captured.item)
    rest = g.NamedAttribute.vector("rest_position").o
    position = (use_rest_surface & ~is_captured & rest.exists).switch.vector(g.Position(), rest.attribute)
    return mesh, position, is_captured


class ThinStrands(GeometryGroup):
    """Delete strands at random, according to their keep fraction."""

    _name = "Sightline Hair Thin"

    def build(self, tree: Tree) -> None:
        hair = tree.inputs.geometry("Geometry")
        with g.Frame("Store the values that depend on the strand index"):
            # This equals the Random value that Cycles passes to the shader for this strand index.
            random = g.RandomValue.float(id=g.Integer(0), seed=g.Index()).o.value
            stabilized = hair >> g.StoreNamedAttribute.spline.float(name=RANDOM, value=random + 1.0)
            stabilized = has_attribute(hair, "id").switch.geometry(
                g.SetID(stabilized, id=g.Index()), stabilized
            )
        keep_fraction = g.NamedAttribute.float(KEEP_FRACTION).o.attribute
        (
            g.DeleteGeometry.spline(stabilized, ~(is_kept(keep_fraction) & (keep_fraction > 0.0)))
            >> g.StoreNamedAttribute.spline.float(name=APPLIED_FRACTION, value=keep_fraction.min(1.0))
            >> g.StoreNamedAttribute.spline.integer(name=ORIGINAL_COUNT, value=get_strand_count(hair))
            >> tree.outputs.geometry("Geometry")
        )


def thin_deferred(hair: Socket, condition: Socket = True) -> Socket:
    """Thin `hair` if it has a keep fraction that the generator could not apply."""
    is_deferred = has_attribute(hair, KEEP_FRACTION) & ~has_attribute(hair, APPLIED_FRACTION)
    return (is_deferred & condition).switch.geometry(hair, ThinStrands(Geometry=hair))
