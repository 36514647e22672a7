"""Selects the appearances of a groom that decide its keep fraction."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Socket, Tree
from . import _set_data as data
from ._view import CameraProjection

TO_WORLD, HAS_BODY = "sightline_to_world", "sightline_has_body"  # Attributes of the instance bake.
# In frame widths per unit. Above 0, the point stands for several appearances, and all their fur is seen.
FIXED_SCALE = "fixed_scale"
_SCALE = "scale"
_IN_FRAME_COUNT, _OUTSIDE_COUNT = 4, 2  # The largest ones on screen are tested one by one.


def _select_largest(points: Socket, count: int, keeps_rest: Socket | bool) -> Socket:
    """Return the `count` largest appearances and, with `keeps_rest`, one that stands for all others."""
    ordered = g.SortElements.point(points, sort_weight=-data.read_float(_SCALE))
    index = g.Index().o.index
    return (
        g.DeleteGeometry.point(ordered, index >= g.Switch.integer(keeps_rest, count, count + 1))
        >> g.StoreNamedAttribute.point.float(
            name=FIXED_SCALE, value=(index >= count).switch.float(0.0, data.read_float(_SCALE))
        )
    ).o.geometry


class SelectAppearances(GeometryGroup):
    """Output a bounded number of points, each with the transform of one appearance."""

    _name = "Sightline Hair Appearances"

    def build(self, tree: Tree) -> None:
        probes = tree.inputs.geometry("Probes")
        camera = tree.inputs.object("Camera")
        margin = tree.inputs.float("Margin")
        aperture = tree.inputs.float("Aperture")
        bake_points = tree.inputs.geometry("Bake")
        first_index = tree.inputs.integer("First Index")
        count = tree.inputs.integer("Count")
        is_reflected = tree.inputs.boolean("Reflected", description="A reflector may show any appearance")

        to_world = g.NamedAttribute.matrix(TO_WORLD).o.attribute
        with g.Frame("The rows of this time. A row is padded with zero matrices"):
            index = first_index + g.Index()
            baked_matrix = g.SampleIndex.point.matrix(bake_points, to_world, index).o.value
            has_body = g.SampleIndex.point.boolean(bake_points, g.NamedAttribute.boolean(HAS_BODY), index)
            rows = (
                g.Points(count)
                >> g.StoreNamedAttribute.point.matrix(name=TO_WORLD, value=baked_matrix)
                >> g.StoreNamedAttribute.point.boolean(name=HAS_BODY, value=has_body)
                >> g.SeparateGeometry.point(selection=abs(to_world.determinant()) > 0.0)
            ).o.selection
        with g.Frame("The size on screen of each bounding sphere's nearest point"):
            position = g.Position().o.position
            bounds = g.AttributeStatistic.point.vector(probes, attribute=position).o
            center = (bounds.min + bounds.max) * 0.5
            reach = position.distance(center) + g.SplineLength().o.length
            radius = g.AttributeStatistic.point.float(probes, attribute=reach).o.max
            inputs = {"Camera": camera, "Margin": margin, "Aperture": aperture, "To World": to_world}
            view = CameraProjection(Position=center, Padding=radius, **inputs).out
            offset = view.to_camera.normalize() * radius.min(view.to_camera.length())
            scale = CameraProjection(Position=center + offset, **inputs).out.frame_widths_per_unit
            measured = g.StoreNamedAttribute.point.float(
                rows, name=_SCALE, value=scale.max(view.frame_widths_per_unit)
            )
            parts = g.SeparateGeometry.point(measured, view.outside).o

        g.JoinGeometry(
            (
                _select_largest(parts.inverted, _IN_FRAME_COUNT, True),
                _select_largest(parts.selection, _OUTSIDE_COUNT, is_reflected),
            )
        ) >> tree.outputs.geometry("Appearances")
        (data.count_points(parts.selection) > _OUTSIDE_COUNT) >> tree.outputs.boolean(
            "Has Untested Shadows", description="Appearances outside the frame were left out"
        )
