"""The fallback material modifier, for geometry that an object's material slots cannot affect."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Tree


class DefaultSurface(GeometryGroup):
    """Assign the material to all geometry that has none."""

    _name = "Sightline Default Surface"

    def build(self, tree: Tree) -> None:
        geometry = tree.inputs.geometry("Geometry")
        material = tree.inputs.material(
            "Material", description="A material that matches Blender's default surface"
        )
        with g.Frame("An empty selection adds an empty slot to a mesh with none"):
            with_slot = g.SetMaterial(geometry, False, material)
        g.ReplaceMaterial(with_slot, new=material) >> tree.outputs.geometry("Geometry")


ASSET = DefaultSurface
