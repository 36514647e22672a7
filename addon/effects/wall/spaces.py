"""Wall space, in which a wall's objects are sampled, for a flat and for a curved wall."""

import zlib
from abc import ABC, abstractmethod
from math import inf, isfinite, sqrt
from typing import NamedTuple

import numpy as np
from bpy.types import Depsgraph, Mesh, Object
from mathutils import Matrix, Vector

from ...core.errors import SightlineError
from ...core.numeric.fingerprints import compute_point_fingerprint
from ...core.scene.rna.values import read_floats
from . import geometry, mesh_reading, shell
from .ink import InkParameters
from .intersection import compute_motion_fingerprint
from .mesh.arrays import Floats, Indices, compute_area_vectors, compute_lengths
from .mesh.overlaps import compute_swept_bounds
from .samples import SURFACE_KEY, SURFACE_OFFSET, GeometrySample, SurfaceSample, TimeInterval


class WallSpace(ABC):
    extent: float  # The wall's size in scene units.
    point_scale = (1.0, 1.0, 1.0)  # From wall space to scene units.

    def __init__(self, wall: Object) -> None:
        self.wall = wall

    @abstractmethod
    def compute_to_world(self, depsgraph: Depsgraph) -> Matrix: ...

    def compute_from_world(self, depsgraph: Depsgraph) -> Matrix:
        return self.compute_to_world(depsgraph).inverted_safe()

    def sample_surface(self, depsgraph: Depsgraph) -> GeometrySample:
        return {}

    @abstractmethod
    def add_velocity(
        self, drift: tuple[float, ...], velocity: Vector, depsgraph: Depsgraph
    ) -> tuple[float, ...]:
        """Return the sum of the setting `drift` and a `velocity` in world space, along the wall's axes."""

    def get_depth_range(self, parameters: InkParameters) -> tuple[float, float]:
        """Return the lowest and the highest z at which a mesh can draw."""
        return -inf, inf

    @abstractmethod
    def compute_fingerprint(self, interval: TimeInterval) -> Floats:
        """Describe the geometry that can draw. An edit far from the wall does not change it."""


class FlatSpace(WallSpace):
    """x and y run from 0 to 1 over the wall, and z is in scene units in front of it."""

    def __init__(self, wall: Object, depsgraph: Depsgraph) -> None:
        super().__init__(wall)
        self._rectangle = geometry.compute_rectangle(wall)
        self.size = geometry.compute_size(wall.evaluated_get(depsgraph), self._rectangle)
        self.extent, self.point_scale = max(self.size), (*self.size, 1.0)

    def compute_to_world(self, depsgraph: Depsgraph) -> Matrix:
        return geometry.compute_wall_to_world(self.wall.evaluated_get(depsgraph), self._rectangle)

    def compute_from_world(self, depsgraph: Depsgraph) -> Matrix:
        return Matrix.Translation((0, 0, -SURFACE_OFFSET * self.extent)) @ super().compute_from_world(
            depsgraph
        )

    def add_velocity(
        self, drift: tuple[float, ...], velocity: Vector, depsgraph: Depsgraph
    ) -> tuple[float, ...]:
        local = self.compute_from_world(depsgraph).to_3x3() @ velocity
        return drift[0] + local.x * self.size[0], drift[1] + local.y * self.size[1]

    def get_depth_range(self, parameters: InkParameters) -> tuple[float, float]:
        return parameters.depth_range

    def compute_fingerprint(self, interval: TimeInterval) -> Floats:
        motions = interval.plane_motions.items()
        return sum(
            (compute_motion_fingerprint(each, self.extent, index) for index, each in motions), np.zeros(3)
        )


class SurfaceMesh(NamedTuple):
    points: Floats
    corner_vertices: Indices
    corner_polygons: Indices
    triangle_corners: Indices  # Their winding follows the normals that Blender shows.

    @property
    def triangles(self) -> Indices:
        return self.corner_vertices[self.triangle_corners]

    def compute_area(self) -> float:
        return float(compute_lengths(compute_area_vectors(self.points[self.triangles])).sum(dtype=np.float64))


class CurvedSpace(WallSpace):
    """It is in scene units, and moves and turns with the wall object."""

    def __init__(self, wall: Object, depsgraph: Depsgraph) -> None:
        super().__init__(wall)
        self.surface = shell.require_surface(wall)
        self.reference = read_surface(wall, self.surface, depsgraph)
        self.reference_to_wall = self._compute_local_to_wall(depsgraph)
        self.extent = _get_extent(self.surface, self.reference.compute_area())
        self._triangles = self.reference.triangles
        self.reference_up = np.array(self.compute_from_world(depsgraph).to_3x3() @ Vector((0, 0, 1)))
        self._checksum = zlib.crc32(self.reference.corner_vertices.tobytes()) % 1000

    def compute_to_world(self, depsgraph: Depsgraph) -> Matrix:
        return _remove_scale(self.wall.evaluated_get(depsgraph).matrix_world)

    def sample_surface(self, depsgraph: Depsgraph) -> GeometrySample:
        evaluated = self.surface.evaluated_get(depsgraph)
        with mesh_reading.open_mesh(evaluated) as mesh:
            if not (
                mesh
                and np.array_equal(mesh_reading.read_corner_vertices(mesh), self.reference.corner_vertices)
            ):
                frame = depsgraph.scene_eval.frame_current if depsgraph.scene_eval else 0
                raise SightlineError(
                    f'Surface "{self.surface.name}" must keep its topology, but changes it on frame {frame}. '
                    "Disable what remeshes it, or give a Triangulate modifier the quad method Fixed"
                )
            points = transform_points(
                mesh_reading.read_points(mesh), self.compute_from_world(depsgraph) @ evaluated.matrix_world
            )
        return {
            SURFACE_KEY: SurfaceSample(
                -1, points, self._triangles, to_wall=self._compute_local_to_wall(depsgraph)
            )
        }

    def add_velocity(
        self, drift: tuple[float, ...], velocity: Vector, depsgraph: Depsgraph
    ) -> tuple[float, ...]:
        return read_floats(Vector((*drift, 0.0)) + self.compute_from_world(depsgraph).to_3x3() @ velocity)

    def compute_fingerprint(self, interval: TimeInterval) -> Floats:
        """A mesh counts if it overlaps the surface along two axes, since it can then be behind it."""
        surface = interval.end[SURFACE_KEY]
        assert isinstance(surface, SurfaceSample)
        low, high = compute_swept_bounds(interval.get_start_points(SURFACE_KEY), surface.points)
        margin = 0.05 * self.extent + max(map(abs, interval.parameters.depth_range))
        scale = surface.to_wall / np.abs(self.reference_to_wall).max()
        total = compute_point_fingerprint(scale, 0.1, self._checksum)
        for key, mesh in interval.end.items():
            start = interval.get_start_points(key)
            mesh_low, mesh_high = compute_swept_bounds(start, mesh.points)
            if ((mesh_high > low - margin) & (mesh_low < high + margin)).sum() >= 2:
                phase = mesh.ink_index + len(mesh.vertex_indices) % 7 / 8
                # The start is the end of the previous interval, unless the mesh has jumped.
                total += compute_point_fingerprint((mesh.points + 0.25 * start), 1 / self.extent, phase)
        return total

    def _compute_local_to_wall(self, depsgraph: Depsgraph) -> Floats:
        matrix = self.wall.evaluated_get(depsgraph).matrix_world
        return np.array((_remove_scale(matrix).inverted() @ matrix).to_3x3())


def create_space(wall: Object, depsgraph: Depsgraph) -> WallSpace:
    return CurvedSpace(wall, depsgraph) if shell.is_curved(wall) else FlatSpace(wall, depsgraph)


def measure_extent(wall: Object, depsgraph: Depsgraph) -> float:
    """Return the size of a new wall. A surface that is scaled to nothing now counts with its mesh's size."""
    if not shell.is_curved(wall):
        return max(geometry.compute_size(wall))
    surface = shell.require_surface(wall)
    if not (area := read_surface(wall, surface, depsgraph).compute_area()) and isinstance(surface.data, Mesh):
        area = sum(polygon.area for polygon in surface.data.polygons)
    return _get_extent(surface, area)


def _get_extent(surface: Object, area: float) -> float:
    if not (area > 0 and isfinite(area)):
        raise SightlineError(f'The surface "{surface.name}" must have faces with an area, got {area:.3g}')
    return sqrt(area)


def read_surface(wall: Object, surface: Object, depsgraph: Depsgraph) -> SurfaceMesh:
    """Return the evaluated `surface` in the space of the curved `wall`."""
    evaluated = surface.evaluated_get(depsgraph)
    to_wall = _remove_scale(wall.evaluated_get(depsgraph).matrix_world).inverted() @ evaluated.matrix_world
    with mesh_reading.open_mesh(evaluated) as mesh:
        if not (mesh and mesh.polygons):
            raise SightlineError(f'The surface "{surface.name}" has no faces')
        corners = mesh_reading.read_triangle_corners(mesh)
        return SurfaceMesh(
            transform_points(mesh_reading.read_points(mesh), to_wall),
            mesh_reading.read_corner_vertices(mesh),
            mesh_reading.read_corner_polygons(mesh),
            corners[:, ::-1] if to_wall.is_negative else corners,
        )


def transform_points(points: Floats, matrix: Matrix) -> Floats:
    array = np.array(matrix, np.float32)
    return points @ array[:3, :3].T + array[:3, 3]


def _remove_scale(matrix: Matrix) -> Matrix:
    location, rotation, _ = matrix.decompose()
    return Matrix.LocRotScale(location[:], rotation.normalized(), None)
