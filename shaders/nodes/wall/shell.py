"""The modifier that gives a curved wall the shape of its surface."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Socket, Tree

ROW_LENGTH = 512  # In corners, of the image that maps each corner of the surface into the atlas.
COUNT_MODULUS = 4093  # A shader receives only small integers exactly.
# For each triangle, the texels of its three corners in that image, and their barycentric weights.
COLUMNS, ROWS, WEIGHTS = "sightline_columns", "sightline_rows", "sightline_weights"
STATE = "sightline_state"  # The surface's corner count, Is Viewport, and whether the shell has two layers.
_CORNER = "sightline_corner"
_OFFSET = 1e-4  # The distance of each layer from the surface, as a fraction of its diagonal.


def _triangulate_as_rendered(mesh: Socket) -> Socket:
    """A render splits a quad from its first corner, unless that diagonal lies outside it."""
    first_corner = g.CornersOfFace().o.corner_index
    a, b, c, d = (g.Position().o.position.corner.at(first_corner + offset) for offset in range(4))
    is_concave = (b - a).cross(c - a).dot((c - a).cross(d - a)) < 0.0
    return g.Triangulate(g.Triangulate(mesh, is_concave, "Fixed Alternate"), quad_method="Fixed").o.mesh


class Shell(GeometryGroup):
    """Cover both sides of a surface with the wall's material."""

    _name = "Sightline Ink Shell"

    def build(self, tree: Tree) -> None:
        own_mesh = tree.inputs.geometry("Geometry")
        surface = tree.inputs.object("Surface", description="The mesh that carries the ink")
        uses_own_mesh = tree.inputs.boolean("Use Own Mesh", description="Put the ink on the wall's own mesh")
        with g.Frame("Triangles that know their corners on the surface"):
            other_mesh = g.ObjectInfo(surface, transform_space="RELATIVE").o.geometry
            mesh = uses_own_mesh.switch.geometry(other_mesh, _triangulate_as_rendered(own_mesh))
            mesh = g.SeparateComponents(mesh).o.mesh
            count = g.DomainSize(mesh).o.face_corner_count
            index = g.Index().o.index
            mesh = _triangulate_as_rendered(
                g.StoreNamedAttribute.corner.integer(mesh, name=_CORNER, value=index)
            )
            corners = [
                g.NamedAttribute.integer(_CORNER).o.attribute.corner.at(3 * index + each) for each in range(3)
            ]
            columns = g.CombineXYZ(*(each % ROW_LENGTH for each in corners))
            rows = g.CombineXYZ(*(each // ROW_LENGTH for each in corners))
            state = g.CombineXYZ(count % COUNT_MODULUS, g.IsViewport(), ~uses_own_mesh)
            for name, value in ((COLUMNS, columns), (ROWS, rows), (STATE, state)):
                mesh = g.StoreNamedAttribute.face.vector(mesh, name=name, value=value)
            weights = g.CombineXYZ(*(g.Compare.integer.equal(index % 3, each) for each in range(3)))
            mesh = g.StoreNamedAttribute.corner.vector(mesh, name=WEIGHTS, value=weights)
        with g.Frame("A layer on each side, split where the normals are opposite"):
            box, normal = g.BoundingBox(mesh).o, g.Normal().o.true_normal
            face_normal = normal.face.evaluate()
            is_seam = face_normal.edge.evaluate().length() < 0.3
            # Both sides of a seam move along one axis, so that no crack opens between them.
            first_normal = face_normal.corner.at(g.CornersOfVertex().o.corner_index).point.evaluate()
            aligned = (face_normal.dot(first_normal) < 0.0).switch.vector(face_normal, -face_normal)
            captured = g.CaptureAttribute.point(mesh)
            axis = captured.items.vector(aligned.corner.evaluate().normalize()).output
            is_on_seam = captured.items.boolean(is_seam.edge.evaluate()).output
            direction = is_on_seam.switch.vector(normal, (axis.dot(normal) < 0.0).switch.vector(axis, -axis))
            offset = direction.scale(box.min.distance(box.max) * _OFFSET)
            split = g.SplitEdges(captured.o.geometry, is_seam)
            front, back = (
                g.SetPosition(split, offset=offset),
                g.FlipFaces(g.SetPosition(split, offset=-offset)),
            )
        with g.Frame("The wall's own mesh supplies the first material"):
            joined = g.JoinGeometry([g.SeparateComponents(own_mesh).o.mesh, front, back])
            is_own = g.NamedAttribute.vector(STATE).o.attribute.z < 0.5
            shell = g.SetMaterialIndex(g.DeleteGeometry.point(joined, is_own), material_index=0)
        uses_own_mesh.switch.geometry(shell, mesh) >> tree.outputs.geometry("Geometry")


ASSET = Shell
