"""Applied once to hair converted from particles."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Tree
from ._strands import get_attachment_surface, get_root_position


class RootUV(GeometryGroup):
    """Store the surface UV at each root."""

    _name = "Sightline Hair Root UV"

    def build(self, tree: Tree) -> None:
        hair = tree.inputs.geometry("Geometry")
        surface, uv_map = get_attachment_surface(hair)
        uv = g.SampleNearestSurface.vector(surface, uv_map, sample_position=get_root_position()).o.value
        g.StoreNamedAttribute.spline.vector(hair, name="sightline_uv", value=uv) >> tree.outputs.geometry(
            "Geometry"
        )


ASSET = RootUV
