"""A wall's rectangle, and the objects of new walls."""

from collections.abc import Sequence
from math import atan2, inf, pi
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Depsgraph, Mesh, Object, Scene
from mathutils import Euler, Matrix, Vector

from ...core.errors import SightlineError
from ...core.scene import objects, planes
from ...core.scene.modeling import get_element_counts, store_topology
from ...core.scene.render_state import get_depsgraph
from ...core.scene.rna.values import read_integers, require_type, require_value
from .mesh_reading import read_corner_vertices, read_points

_NAME = "Wall"
_SURFACE_OFFSET = 2e-4  # The distance of the ink from each side of a surface, as a fraction of its size.
_TOLERANCE = 1e-3  # For the mesh's shape, as a fraction of its size.
_MAX_SIZE_RATIO = 4
_FLATNESS = 6e-4  # It is above the thickness of a wall on a flat surface.

type Size = tuple[float, float]


class Rectangle(NamedTuple):
    """The bounds of a wall's mesh in its plane, which is the local XY plane until a transform is applied.

    `x`, `y` and `z` are the lowest corner along the plane's axes, which the Euler angles give in local space.
    """

    x: float = 0.0
    y: float = 0.0
    width: float = 0.0
    height: float = 0.0
    z: float = 0.0
    angle_x: float = 0.0
    angle_y: float = 0.0
    angle_z: float = 0.0

    @property
    def rotation(self) -> Euler:
        return Euler((self.angle_x, self.angle_y, self.angle_z))

    @property
    def to_local(self) -> Matrix:
        """The matrix from the unit square to the wall's local space."""
        corner = Matrix.Translation((self.x, self.y, self.z))
        return self.rotation.to_matrix().to_4x4() @ corner @ Matrix.Diagonal((self.width, self.height, 1, 1))


def compute_rectangle(wall: Object) -> Rectangle:
    mesh = wall.data
    if not isinstance(mesh, Mesh) or not mesh.vertices:
        return Rectangle()
    axes = _compute_axes(mesh)
    low, high = require_value(objects.compute_bounds(axes @ vertex.co for vertex in mesh.vertices))
    width, height = high.x - low.x, high.y - low.y
    z = (axes @ mesh.polygons[0].center).z if mesh.polygons else 0.0
    # The layers of a wall on a surface lie just off its plane.
    z = z if abs(z) > _TOLERANCE * max(width, height) else 0.0
    return Rectangle(low.x, low.y, width, height, z, *axes.transposed().to_euler())


def _compute_axes(mesh: Mesh) -> Matrix:
    """Return the axes of the mesh's plane in local space, as rows."""
    if axes := _find_quad_axes(mesh):
        return axes
    normal = mesh.polygons[0].normal if mesh.polygons else Vector((0, 0, 1))
    if normal.xy.length < _TOLERANCE:
        return Matrix.Identity(3)
    reference = Vector((1, 0, 0) if abs(normal.x) < 0.9 else (0, 1, 0))
    return _create_axes((reference - reference.project(normal)).normalized(), normal)


def _find_quad_axes(mesh: Mesh) -> Matrix | None:
    """The edges of a mesh from `objects.create_rectangle` keep its axes through any applied transform."""
    if get_element_counts(mesh) != (4, 4, 1):
        return None
    first, second, third, fourth = (vertex.co for vertex in mesh.vertices)
    u, v = second - first, fourth - first
    normal = require_type(u.cross(v), Vector)
    is_parallelogram = (first + u + v - third).length < _TOLERANCE * (u + v).length
    return _create_axes(u.normalized(), normal.normalized()) if is_parallelogram and normal.length else None


def _create_axes(tangent: Vector, normal: Vector) -> Matrix:
    return Matrix((tangent[:], require_type(normal.cross(tangent), Vector)[:], normal[:]))


def compute_size(wall: Object, rectangle: Rectangle | None = None) -> Size:
    """Return the wall's width and height in scene units. A wall with no area raises `SightlineError`.

    An evaluated `wall` needs the `rectangle` of its original, which no modifier has changed.
    """
    axes = (wall.matrix_world @ (rectangle or compute_rectangle(wall)).to_local).transposed()
    width, height = axes[0].length, axes[1].length
    require_area(wall, width, height)
    return width, height


def require_area(wall: Object, width: float, height: float) -> None:
    # The tolerance rejects the rounding error of a mesh that is collapsed to a line.
    if not 1e-6 * max(width, height) < min(width, height) < inf:
        raise SightlineError(f'Wall "{wall.name}" has no area: its size is {width:.3g} x {height:.3g}')


def compute_wall_to_world(wall: Object, rectangle: Rectangle) -> Matrix:
    """Return the matrix from wall space, which `intersection` defines."""
    axes = (wall.matrix_world @ rectangle.to_local).transposed()
    axes[2] = (*require_type(axes[0].xyz.cross(axes[1].xyz), Vector).normalized(), 0)
    return axes.transposed()


def create_rectangular_wall(
    crossing: list[Object],
    size: Sequence[float] | None,
    location: Sequence[float] | None,
    rotation: Sequence[float] | None,
    scene: Scene,
) -> Object:
    """By default it is upright, centered on `crossing`, twice their size, and faces the camera."""
    bounds = objects.compute_world_bounds(objects.include_descendants(crossing), get_depsgraph(scene))
    cursor, half_unit = scene.cursor.location, Vector((0.5, 0.5, 0.5))
    low, high = bounds or (cursor - half_unit, cursor + half_unit)
    width, height = size or (2 * max((high - low)[:]),) * 2
    wall = bpy.data.objects.new(_NAME, store_topology(objects.create_rectangle(_NAME, width / 2, height / 2)))
    wall.location = (low + high) / 2 if location is None else location
    backward = scene.camera.matrix_world.transposed()[2] if scene.camera else Vector((0, -1, 0))
    quarter_turns = round(atan2(backward.x, -backward.y) / (pi / 2)) if backward.xy.length > 1e-3 else 0
    wall.rotation_euler = (pi / 2, 0, quarter_turns * pi / 2) if rotation is None else rotation
    return wall


def is_flat(mesh: Mesh) -> bool:
    """Return whether the vertices of the faces lie in one plane."""
    corners = read_points(mesh)[read_corner_vertices(mesh)].astype(np.float64)
    if len(corners) < 4:
        return True
    corners -= corners.mean(axis=0)
    extents = np.ptp(corners @ np.linalg.eigh(np.nan_to_num(corners.T @ corners))[1], axis=0)
    return bool(extents[0] <= _FLATNESS * extents.max())


def limit_extent(extent: float, crossing: list[Object], depsgraph: Depsgraph) -> float:
    """Return the size that a new wall's lengths follow. On a sea, that is a few times the swimmer's."""
    bounds = objects.compute_world_bounds(objects.include_descendants(crossing), depsgraph)
    return min(extent, _MAX_SIZE_RATIO * max((bounds[1] - bounds[0])[:]) or extent) if bounds else extent


def create_shell_object(surface: Object) -> Object:
    """Return a child of `surface` in the same space. Its own mesh only holds the material."""
    wall = bpy.data.objects.new(_NAME, store_topology(objects.create_rectangle(_NAME, 0.5, 0.5)))
    wall.parent = surface
    return wall


def create_surface_wall(surface: Object) -> Object:
    """Return a child of the flat mesh `surface` that covers both of its sides."""
    plane, half_width, half_height = planes.compute_plane(surface)
    points, faces = planes.project_faces(surface, plane)
    offset = Vector((0, 0, 2 * _SURFACE_OFFSET * max(half_width, half_height)))
    vertices = [point + offset for point in points] + [point - offset for point in points]
    faces += [[index + len(points) for index in reversed(face)] for face in faces]
    wall = bpy.data.objects.new(_NAME, store_topology(objects.create_mesh(_NAME, vertices, faces)))
    wall.parent = surface
    wall.matrix_basis = plane
    return wall


def has_generated_topology(mesh: Mesh) -> bool:
    """Return whether `mesh` is one quad, or the two mirrored layers of `create_surface_wall`."""
    if get_element_counts(mesh) == (4, 4, 1):
        return True
    faces = [read_integers(polygon.vertices) for polygon in mesh.polygons]
    front, back = faces[: len(faces) // 2], faces[len(faces) // 2 :]
    offset, remainder = divmod(len(mesh.vertices), 2)
    expected = [{index + offset for index in face} for face in front]
    return bool(front) and not remainder and list(map(set, back)) == expected
