"""The geometry of a wall's objects at one time, and its motion between two. It imports no Blender module."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from . import intersection
from .ink import InkParameters, count_steps
from .intersection import Motion
from .mesh.arrays import Floats, Indices

# A fraction of the wall's size. Intersecting just in front of the wall keeps a coplanar face from flickering.
SURFACE_OFFSET = 2e-5
SURFACE_KEY = "surface"  # The key of a curved wall's own surface.


@dataclass(frozen=True)
class MeshSample:
    ink_index: int
    points: Floats  # In wall space.
    vertex_indices: Indices  # Three for each triangle. A thin strand has triangles with no area.
    caps: Indices | None = None  # In Fill mode: the triangles that close its holes.


@dataclass(frozen=True, kw_only=True)
class SurfaceSample(MeshSample):
    to_wall: Floats  # The 3 x 3 matrix from the wall object's local space.


type GeometrySample = dict[Hashable, MeshSample]  # By object or instance.


@dataclass(frozen=True)
class TimeInterval:
    """The motion from `start` to `end`, to be simulated in equal steps."""

    start: GeometrySample
    end: GeometrySample
    parameters: InkParameters
    seconds: float
    end_time: float  # In seconds since the start of the simulation.

    @property
    def step_count(self) -> int:
        return count_steps(self.seconds)

    def get_start_points(self, key: Hashable) -> Floats:
        """A mesh that is new, or whose topology has changed, does not move."""
        start, end = self.start.get(key), self.end[key]
        return start.points if start and has_same_topology(start, end) else end.points

    @cached_property
    def plane_motions(self) -> dict[int, Motion]:
        """The triangles that reach a flat wall, for each ink index that has a mesh."""
        motions: dict[int, list[Motion]] = {}
        for key, mesh in self.end.items():
            motion = intersection.filter_by_depth(
                self.get_start_points(key), mesh.points, mesh.vertex_indices, *self.parameters.depth_range
            )
            # A fill needs its whole outline, even the part beyond the wall's edge.
            motion = motion if self.parameters.mode == "FILL" else intersection.filter_by_rectangle(motion)
            motions.setdefault(mesh.ink_index, []).append(motion)
        return {index: intersection.join_motions(each) for index, each in motions.items()}


def has_same_topology(first: MeshSample, second: MeshSample) -> bool:
    """Compare only the counts. A non-planar quad can be triangulated another way, which is harmless."""
    return len(first.points) == len(second.points) and len(first.vertex_indices) == len(second.vertex_indices)
