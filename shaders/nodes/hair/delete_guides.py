"""Inserted after Clump or Curl Hair Curves, inside its wrapper group."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Tree
from ._strands import CLUMP_INDEX, CULL_REASON, GUIDE_MAP, IS_PROXY_GUIDE, has_attribute, thin_deferred


class DeleteGuides(GeometryGroup):
    """Delete the guides that Sightline Hair Clumps added."""

    _name = "Sightline Hair Dismiss"

    def build(self, tree: Tree) -> None:
        hair = tree.inputs.geometry("Geometry")
        output = tree.outputs.geometry("Geometry")  # Socket identifiers follow creation order.
        is_last = tree.inputs.boolean("Is Last Clump", description="No later modifier needs all strands")
        without_guides = (
            g.DeleteGeometry.spline(hair, g.NamedAttribute.boolean(IS_PROXY_GUIDE))
            # A material may color clumps by this attribute, so it must not depend on the strand count.
            >> g.StoreNamedAttribute.spline.integer(
                name=GUIDE_MAP, value=g.NamedAttribute.integer(CLUMP_INDEX)
            )
            >> g.RemoveNamedAttribute(name=IS_PROXY_GUIDE)
            >> g.RemoveNamedAttribute(name=CLUMP_INDEX)
        )
        with g.Frame("With stale clump centers, the generator has made all strands"):
            thinned = thin_deferred(hair, is_last & ~has_attribute(hair, CULL_REASON))
        has_attribute(hair, IS_PROXY_GUIDE).switch.geometry(thinned, without_guides) >> output


ASSET = DeleteGuides
