"""The modifier for hair converted from particles on a deforming mesh."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Tree


class SurfaceDeform(GeometryGroup):
    """Deform the strands with their surface."""

    _name = "Sightline Hair Surface Deform"

    def build(self, tree: Tree) -> None:
        tree.inputs.geometry("Geometry") >> g.DeformCurvesOnSurface() >> tree.outputs.geometry("Geometry")


ASSET = SurfaceDeform
