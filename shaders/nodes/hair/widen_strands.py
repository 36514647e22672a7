"""The last hair modifier, because Set Hair Curve Profile overwrites any radius set before it."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Tree
from ._brightness import DIMMING, add_brightness_lookup, interpolate_factor
from ._strands import (
    APPLIED_FRACTION,
    CULL_REASON,
    KEEP_FRACTION,
    ORIGINAL_COUNT,
    get_strand_count,
    has_attribute,
    is_kept,
    thin_deferred,
)

_KEPT_COLOR = (0.8, 0.8, 0.8, 1.0)
# Indexed by CULL_REASON.
_CULLED_COLORS = [(1.0, 0.7, 0.05, 1.0), (0.9, 0.05, 0.05, 1.0), (0.05, 0.25, 1.0, 1.0)]


class WidenStrands(GeometryGroup):
    """Widen the kept strands to preserve the coverage of the full groom."""

    _name = "Sightline Hair Finish"

    def build(self, tree: Tree) -> None:
        hair = tree.inputs.geometry("Geometry")
        debug_material = tree.inputs.material("Debug Material", hide_in_modifier=True)

        renders_control_points = tree.inputs.boolean(
            "Renders Control Points", hide_in_modifier=True, structure_type="SINGLE"
        )

        output = tree.outputs.geometry("Geometry")  # Socket identifiers follow creation order.
        brightness = add_brightness_lookup(tree)

        with g.Frame("Thin the strands that were not thinned earlier"):
            thinned = thin_deferred(hair)
        with g.Frame("Widen"):
            applied_fraction = g.NamedAttribute.float(APPLIED_FRACTION).o.attribute
            widened = g.SetCurveRadius(thinned, radius=g.Radius().o.radius / applied_fraction.max(0.001))
        with g.Frame("Correct the brightness"):
            factor = interpolate_factor(brightness.factors, applied_fraction)
            corrected = g.StoreNamedAttribute.spline.float(widened, name=DIMMING, value=1.0 - factor)
            widened = brightness.corrected.switch.geometry(widened, corrected)
            result = has_attribute(thinned, APPLIED_FRACTION).switch.geometry(thinned, widened)
        with g.Frame("Cycles ignores the resolution, which only costs memory"):
            is_catmull_rom = g.NamedAttribute.integer("curve_type").o.attribute < 1
            low_resolution = g.SetSplineResolution(result, is_catmull_rom, resolution=1)
            is_resolution_unused = (
                renders_control_points
                & ~g.IsViewport().o.is_viewport
                & has_attribute(thinned, APPLIED_FRACTION)
            )
            result = is_resolution_unused.switch.geometry(result, low_resolution)
        with g.Frame("Report the strand count"):
            stored_count = g.SampleIndex.spline.integer(
                thinned, g.NamedAttribute.integer(ORIGINAL_COUNT), 0
            ).o.value
            estimated_count = g.AttributeStatistic.spline.float(
                thinned, attribute=1.0 / applied_fraction.max(0.001)
            ).o.sum
            original_count = (stored_count > 0).switch.integer(round(estimated_count), stored_count)
            items = {"after": get_strand_count(thinned), "before": original_count}
            show_count = g.IsViewport().o.is_viewport & has_attribute(thinned, APPLIED_FRACTION)
            g.Warning.info(
                show_count, g.FormatString("{after} of about {before} strands", items=items).o.string
            )
        with g.Frame("Debug view"):
            reason_color = g.IndexSwitch.color(
                round(g.NamedAttribute.float(CULL_REASON).o.attribute), _CULLED_COLORS
            )
            color = is_kept(g.NamedAttribute.float(KEEP_FRACTION).o.attribute).switch.color(
                reason_color, _KEPT_COLOR
            )
            # In Blender 5.3, Set Material appends to the material list but the first entry is rendered, so a
            # temporary curve with the debug material is joined first.
            temporary_curve = g.SetMaterial(g.CurveLine(), material=debug_material)
            colored = (
                g.DeleteGeometry.spline(g.JoinGeometry((temporary_curve, hair)), g.Index().o.index < 1)
                >> g.StoreNamedAttribute.spline.color(name="sightline_debug", value=color)
                >> g.SetMaterial(material=debug_material)
            )
        has_attribute(hair, CULL_REASON).switch.geometry(result, colored) >> output


ASSET = WidenStrands
