"""Makes the probes represent the strands that Generate, Trim and Duplicate Hair Curves produce later."""

from types import SimpleNamespace

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Socket, Tree
from ._strands import KEEP_FRACTION, get_attachment_surface, get_emission_surface, get_root_position

_SCATTERED_COUNT = 6000.0


class ScatterProbes(GeometryGroup):
    """Create strands of length 1 on the surface, as Generate Hair Curves does."""

    _name = "Sightline Hair Scatter"

    def build(self, tree: Tree) -> None:
        hair = tree.inputs.geometry("Geometry")
        use_rest_surface = tree.inputs.boolean("Resting Surface")

        surface, uv_map = get_attachment_surface(hair)
        mesh, position, _ = get_emission_surface(surface, use_rest_surface)
        with g.Frame("Scatter at rest, so that every frame has the same probes"):
            captured = g.CaptureAttribute.point(g.SetPosition(mesh, position=position))
            root, normal = (
                captured.items.vector(each).output for each in (g.Position(), g.Normal().o.normal)
            )
            rest = g.NamedAttribute.vector("rest_position").o
            at_rest = g.SetPosition(captured.o.geometry, rest.exists, rest.attribute)
            area = g.AttributeStatistic.face.float(at_rest, attribute=g.FaceArea()).o.sum
            points = g.DistributePointsOnFaces(at_rest, density=_SCATTERED_COUNT / area).o.points
        with g.Frame("A line along the normal at each point"):
            indexed = g.CaptureAttribute.point(points)
            index = indexed.items.integer(g.Index()).output
            copies = g.DuplicateElements.point(indexed.o.geometry, amount=2).o
            (
                g.SetPosition(copies.geometry, position=root + normal.normalize() * copies.duplicate_index)
                >> g.RemoveNamedAttribute(name="radius")
                >> g.PointsToCurves(curve_group_id=index, weight=copies.duplicate_index)
                >> g.StoreNamedAttribute.spline.vector_2d(name="surface_uv_coordinate", value=uv_map)
                >> tree.outputs.geometry("Probes")
            )


def add_later_inputs(tree: Tree) -> SimpleNamespace:
    """Append the hidden inputs that describe the modifiers after the Cull modifier."""
    options = {"hide_in_modifier": True, "structure_type": "SINGLE"}
    return SimpleNamespace(
        has_no_guides=tree.inputs.boolean("Generates Without Guides", **options),
        # A strand's final length is its length times the factor, plus the offset.
        length_factor=tree.inputs.float("Length Factor", 1.0, **options),
        length_offset=tree.inputs.float("Length Offset", **options),
        tuft_size=tree.inputs.float("Tuft Size", 1.0, **options),
        tuft_radius=tree.inputs.float("Tuft Radius", **options),
    )


def get_probe_source(hair: Socket, later: SimpleNamespace, use_rest_surface: Socket) -> Socket:
    """Return the strands from which the probes are selected."""
    scattered = ScatterProbes(Geometry=hair, **{"Resting Surface": use_rest_surface})
    return later.has_no_guides.switch.geometry(hair, scattered)


def apply_final_length(probes: Socket, later: SimpleNamespace) -> Socket:
    """Scale each of `probes` about its root."""
    root = get_root_position()
    scale = later.length_factor + later.length_offset / g.SplineLength().o.length
    scaled = g.SetPosition(probes, position=root + (g.Position().o.position - root) * scale)
    is_scaled = abs(later.length_factor - 1.0) + abs(later.length_offset) > 0.0
    return is_scaled.switch.geometry(probes, scaled)


def multiply_keep_fraction(probes: Socket, tuft_size: Socket) -> Socket:
    """A strand that is duplicated later stays until its tuft would have less than one strand."""
    keep_fraction = g.NamedAttribute.float(KEEP_FRACTION).o.attribute
    return g.StoreNamedAttribute.point.float(probes, name=KEEP_FRACTION, value=keep_fraction * tuft_size)
