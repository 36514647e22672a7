"""The modifier of a portal box."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Tree


class Frame(GeometryGroup):
    """Convert a cube's edges to bars."""

    _name = "Sightline Portal Frame"

    def build(self, tree: Tree) -> None:
        cube = tree.inputs.geometry("Geometry")
        thickness = tree.inputs.float(
            "Thickness", 0.06, "The width of the bars", min_value=0.0, subtype="DISTANCE"
        )
        material = tree.inputs.material("Material", description="The material of the bars and solid faces")
        use_solid_faces = tree.inputs.boolean("Solid Faces", False, "Fill the faces that have no world")
        window_bitmask = tree.inputs.integer(
            "Windows", description="A bitmask of the faces that have a world", hide_in_modifier=True
        )

        with g.Frame("Bars, inside the cube's bounds"):
            endpoints = g.EdgeVertices().o
            edges = g.CaptureAttribute.edge(cube)
            span = edges.items.vector(abs(endpoints.position_1 - endpoints.position_2)).output
            direction = span.normalize()
            midpoints = g.MeshToPoints(edges.o.geometry, mode="EDGES")
            center = g.AttributeStatistic.point.vector(cube, attribute=g.Position()).o.mean
            inward = g.VectorMath.sign(center - g.Position()).o.vector * (1.0 - direction)
            # Vertical bars span the full height and horizontal bars fit between them, so that no faces
            # overlap.
            size = (1.0 - direction).scale(thickness) + span - (direction * (2.0, 2.0, 0.0)).scale(thickness)
            bar_centers = g.SetPosition(midpoints, offset=inward.scale(thickness / 2.0))
            bars = (
                g.InstanceOnPoints(bar_centers, thickness > 0.0, g.Cube(), scale=size) >> g.RealizeInstances()
            )
        with g.Frame("Solid faces, inset from the bars"):
            is_solid = use_solid_faces & ((window_bitmask.shift(-g.Index().o.index) & 1) < 1)
            shrunk = g.SetPosition(
                cube, offset=g.VectorMath.sign(center - g.Position()).o.vector.scale(thickness / 4.0)
            )
            faces = g.SeparateGeometry.face(shrunk, is_solid).o.selection
        g.JoinGeometry([bars, faces]) >> g.SetMaterial(material=material) >> tree.outputs.geometry("Geometry")


ASSET = Frame
