"""Inserted after Duplicate Hair Curves, inside its wrapper group."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Tree
from ._strands import GUIDE_MAP, IS_SINGLE
from .mark_thinned import MarkThinned


class MarkTufts(GeometryGroup):
    """Delete the surplus copies that Sightline Hair Tufts requested, and mark the rest as thinned."""

    _name = "Sightline Hair Mark Tufts"

    def build(self, tree: Tree) -> None:
        hair = tree.inputs.geometry("Geometry")
        applied = tree.inputs.boolean("Applied")

        index_in_tuft = g.AccumulateField.spline.integer(1, g.NamedAttribute.integer(GUIDE_MAP)).o.trailing
        is_surplus = g.NamedAttribute.boolean(IS_SINGLE).o.attribute & (index_in_tuft > 0)
        reduced = g.DeleteGeometry.spline(hair, is_surplus) >> g.RemoveNamedAttribute(name=IS_SINGLE)
        marked = MarkThinned(Geometry=reduced, Applied=True)
        applied.switch.geometry(hair, marked) >> tree.outputs.geometry("Geometry")


ASSET = MarkTufts
