"""The shape and the position of the pane on a face of a portal."""

from dataclasses import dataclass

from bpy.types import Object
from mathutils import Matrix

from ...core.scene import planes
from . import box
from .records import PortalRecord

_LIFT_FRACTION = 2e-4  # Of a window's size: its pane is this far above the mesh, which often lies on a wall.


@dataclass(frozen=True)
class PaneShape:
    """Faces with the normal +Z in the square from -1 to 1, and their matrix in the portal's space."""

    vertices: list[list[float]]
    faces: list[list[int]]
    matrix: Matrix
    is_rectangle: bool


def compute_shape(portal: Object, face: str) -> PaneShape:
    """Raise `SightlineError` if the portal's mesh has no such shape."""
    record = PortalRecord(portal)
    if record.is_box:
        vertices = [[x, y, 0.0] for x, y in box.SQUARE_CORNERS]
        return PaneShape(vertices, [[0, 1, 2, 3]], box.compute_pane_matrix(portal, face), True)
    plane, half_width, half_height = planes.compute_plane(portal)
    side = -1 if record.is_flipped else 1
    plane @= Matrix.Diagonal((side * half_width, half_height, side * max(half_width, half_height), 1))
    points, faces = planes.project_faces(portal, plane)
    vertices = [list(point[:]) for point in points]
    areas = [_compute_signed_area([vertices[index] for index in indices]) for indices in faces]
    faces = [each if area >= 0 else reverse_face(each) for each, area in zip(faces, areas, strict=True)]
    matrix = plane @ Matrix.Translation((0, 0, _LIFT_FRACTION))
    return PaneShape(vertices, faces, matrix, sum(map(abs, areas)) > 3.9999)


def reverse_face(indices: list[int]) -> list[int]:
    return [indices[0], *indices[:0:-1]]


def _compute_signed_area(points: list[list[float]]) -> float:
    edges = zip(points, [*points[1:], points[0]], strict=True)
    return sum(start[0] * end[1] - end[0] * start[1] for start, end in edges) / 2
