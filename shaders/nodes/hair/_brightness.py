"""The lookup of a groom's measured brightness factors. `effects/hair/brightness_table.py` writes them."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Socket, Tree

DIMMING = "sightline_dimming"  # 1 minus the factor for a strand's shader, so that 0 means absent.
_LEVEL_RATIO = 4.0  # The factors are for the keep fractions 1/4, 1/16 and 1/64.
_MAX_ENTRY_LENGTH = 100


class BrightnessLookup(GeometryGroup):
    """Find the brightness factors that were measured with the rendered scene's settings."""

    _name = "Sightline Hair Brightness Lookup"

    def build(self, tree: Tree) -> None:
        table = tree.inputs.string(
            "Table",
            description="For each render mode: a semicolon, the mode, whether the entry is in use, whether "
            "the materials apply it, a signature, and optionally a keep fraction and three "
            "factors. Each is followed by a space",
        )
        mode = tree.inputs.integer("Render Mode")

        found = g.FindInString(table, g.FormatString(";{mode} ", items={"mode": mode}).o.string).o
        tail = g.SliceString(table, found.first_found + 1, _MAX_ENTRY_LENGTH).o.string
        entry = g.GetListItem.string(g.SplitString(tail, ";").o.list, 0).o.value
        padded = g.FormatString("{entry}0 0 0 0", items={"entry": entry}).o.string
        fields = g.SplitString((found.count > 0).switch.string("0 0 0 0 0 0 0 0", padded), " ").o.list
        is_used, is_applied, min_fraction, *factors = (
            g.StringToValue.float(g.GetListItem.string(fields, index).o.value).o.value
            for index in (1, 2, 4, 5, 6, 7)
        )

        (is_used > 0.5) >> tree.outputs.boolean("Measured")
        (is_corrected := is_used * is_applied * min_fraction > 0.0) >> tree.outputs.boolean("Corrected")
        is_corrected.switch.float(1.0, min_fraction) >> tree.outputs.float("Min Fraction")
        g.CombineXYZ(*factors) >> tree.outputs.vector("Factors")


def add_brightness_lookup(tree: Tree) -> Socket:
    """Append the hidden inputs that the lookup reads, and return its outputs."""
    options = {"hide_in_modifier": True, "structure_type": "SINGLE"}
    table = tree.inputs.string("Brightness Table", **options)
    return BrightnessLookup(Table=table, **{"Render Mode": tree.inputs.integer("Render Mode", **options)}).out


def interpolate_factor(factors: Socket, keep_fraction: Socket) -> Socket:
    """Return the factor for `keep_fraction`. It is piecewise linear in the fraction's logarithm."""
    level = -g.Math.logarithm(keep_fraction.max(1e-6), _LEVEL_RATIO).o.value
    factor: Socket = 1.0
    for index, measured in enumerate((factors.x, factors.y, factors.z)):
        factor = g.Mix.float((level - float(index)).clamp(), factor, measured).o.result_float
    return factor
