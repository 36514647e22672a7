"""The plane of a flat mesh."""

from bpy.types import Mesh, Object
from mathutils import Matrix, Vector

from ..errors import SightlineError
from .objects import compute_bounds
from .rna.values import read_integers, require_type, require_value

_FLATNESS_TOLERANCE = 1e-3  # The distance of a vertex from the plane, as a fraction of the mesh's size.


def compute_plane(obj: Object) -> tuple[Matrix, float, float]:
    """Return a local frame centered on the mesh with Z along its normal, and its half width and height."""
    if obj.mode == "EDIT":
        obj.update_from_editmode()
    mesh = obj.data
    if not isinstance(mesh, Mesh) or not mesh.polygons:
        raise SightlineError(f'"{obj.name}" has no faces. Select a flat mesh')
    face = max(mesh.polygons, key=lambda polygon: polygon.area)
    edges = (mesh.vertices[b].co - mesh.vertices[a].co for a, b in face.edge_keys)
    tangent = max(edges, key=lambda edge: edge.length_squared).normalized()
    # Use the object's own X where possible, so that an unedited plane keeps its axes.
    if abs(face.normal.x) < 1e-5 and (abs(tangent.x) < 1e-5 or face.loop_total != 4):
        tangent = Vector((1, 0, 0))
    tangent = -tangent if tangent.x < 0 else tangent
    axes = Matrix((tangent[:], require_type(face.normal.cross(tangent), Vector)[:], face.normal[:]))
    points = [axes @ mesh.vertices[loop.vertex_index].co for loop in mesh.loops]
    low, high = require_value(compute_bounds(points))
    width, height, depth = (high - low)[:]
    if not face.area or depth > _FLATNESS_TOLERANCE * max(width, height):
        raise SightlineError(f'"{obj.name}" is not flat. All its faces must lie in one plane')
    center = (low.x + width / 2, low.y + height / 2, points[0].z)
    return axes.transposed().to_4x4() @ Matrix.Translation(center), width / 2, height / 2


def project_faces(obj: Object, plane: Matrix) -> tuple[list[Vector], list[list[int]]]:
    """Return the mesh's vertices in the space of `plane` with z = 0, and each face's vertex indices."""
    mesh, to_plane = require_type(obj.data, Mesh), plane.inverted()
    points = [Vector((*(to_plane @ vertex.co).xy, 0.0)) for vertex in mesh.vertices]
    return points, [read_integers(polygon.vertices) for polygon in mesh.polygons]
