"""Inserted before Duplicate Hair Curves, inside its wrapper group."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Tree
from ._strands import APPLIED_FRACTION, IS_SINGLE, KEEP_FRACTION, evaluate_at_root, has_attribute


class ThinTufts(GeometryGroup):
    """Lower the number of copies of each strand. Deleting whole tufts would leave bald spots."""

    _name = "Sightline Hair Tufts"

    def build(self, tree: Tree) -> None:
        hair = tree.inputs.geometry("Geometry")
        amount = tree.inputs.integer("Amount")
        viewport_amount = tree.inputs.float("Viewport Amount", 1.0)

        is_applied = has_attribute(hair, APPLIED_FRACTION)
        with g.Frame("A tuft is a strand and its copies"):
            keep_fraction = g.NamedAttribute.float(KEEP_FRACTION).o.attribute / (amount + 1)
            applied_fraction = g.NamedAttribute.float(APPLIED_FRACTION).o.attribute
            copy_factor = g.IsViewport().o.is_viewport.switch.float(1.0, viewport_amount)
            full_size = (copy_factor * amount).floor() + 1.0
            random = g.RandomValue.float(id=evaluate_at_root(g.ID().o.id), seed=6151).o.value
            captured = g.CaptureAttribute.curve(hair)
            size = captured.items.float(
                (keep_fraction * full_size / applied_fraction + random).floor().clamp(1.0, full_size)
            ).output
        thinned = g.StoreNamedAttribute.spline.float(
            captured.o.geometry, name=KEEP_FRACTION, value=applied_fraction * size / full_size
        ) >> g.StoreNamedAttribute.spline.boolean(name=IS_SINGLE, value=size < 1.5)
        deferred = has_attribute(hair, KEEP_FRACTION).switch.geometry(
            hair, g.StoreNamedAttribute.spline.float(hair, name=KEEP_FRACTION, value=keep_fraction)
        )

        is_applied.switch.geometry(deferred, thinned) >> tree.outputs.geometry("Geometry")
        # Blender 5.2 crashes if some curves with IDs have no copies, so a surplus copy is deleted afterwards.
        is_applied.switch.integer(amount, round((size - 1.0).max(1.0))) >> tree.outputs.integer("Amount")
        is_applied.switch.float(viewport_amount, 1.0) >> tree.outputs.float("Viewport Amount")
        is_applied >> tree.outputs.boolean("Applied")


ASSET = ThinTufts
