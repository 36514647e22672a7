"""Intersects triangles with the wall. NumPy only.

Wall space has x and y from 0 to 1 over the wall, and z in scene units in front of it.
Triangles are (count, 3 corners, xyz), and segments are (count, x y x y).
"""

from dataclasses import dataclass
from math import ceil

import numpy as np

from ...core.numeric.fingerprints import compute_point_fingerprint
from .mesh.arrays import Floats, Indices

_MAX_SWEEP_COUNT = 64
_MAX_SWEPT_TRIANGLE_COUNT = 500_000  # A dense mesh gets fewer sweeps, so that its speed cannot stall a bake.


@dataclass(frozen=True)
class Motion:
    """The triangles of one ink at the start (time 0) and the end (time 1) of a time interval."""

    start: Floats
    end: Floats

    def interpolate_triangles(self, times: Floats | float) -> Floats:
        """Return the triangles at each of `times`, concatenated."""
        fractions = np.asarray(times, np.float32).reshape(-1, 1, 1, 1)
        return (self.start + (self.end - self.start) * fractions).reshape(-1, 3, 3)

    def find_vertex_crossings(self, start_time: float, end_time: float) -> tuple[Indices, Floats]:
        """Return a triangle and a zero-length segment where each vertex crosses, which sweeps can miss."""
        start, end = (self.interpolate_triangles(time).reshape(-1, 3) for time in (start_time, end_time))
        rows = np.flatnonzero((start[:, 2] > 0) != (end[:, 2] > 0))
        return rows // 3, np.tile(_intersect_edges(start[rows], end[rows]), 2)

    def compute_max_distance(self, wall_size: tuple[float, float]) -> float:
        """Return how far a vertex moves along any axis, in scene units."""
        return float(
            np.abs((self.end - self.start) * np.array((*wall_size, 1.0), np.float32)).max(initial=0.0)
        )


def count_sweeps(distance: float, texel_size: float, triangle_count: int) -> int:
    """Return how often to intersect a mesh that moves by `distance`, so that its trail has no gaps."""
    max_count = min(max(_MAX_SWEPT_TRIANGLE_COUNT // max(triangle_count, 1), 4), _MAX_SWEEP_COUNT)
    return min(max(ceil(distance / (1.5 * texel_size) - 1e-3), 1), max_count)


def filter_by_depth(
    start: Floats, end: Floats, vertex_indices: Indices, min_z: float, max_z: float
) -> Motion:
    """Return the triangles that reach from `min_z` to `max_z` as the vertices move from `start` to `end`."""
    is_above = (start[:, 2] > max_z) & (end[:, 2] > max_z)
    is_below = (start[:, 2] <= min_z) & (end[:, 2] <= min_z)
    sides = (is_above + 4 * is_below).astype(np.int8)
    total = sides[vertex_indices[:, 0]] + sides[vertex_indices[:, 1]] + sides[vertex_indices[:, 2]]
    in_range = vertex_indices[(total != 3) & (total != 12)]
    return Motion(start[in_range], end[in_range])


def filter_by_rectangle(motion: Motion, margin: float = 0.1) -> Motion:
    """Return the triangles whose motion overlaps the wall in x and y."""
    points = np.concatenate([motion.start, motion.end], axis=1)[..., :2]
    overlaps = ((points.max(axis=1) > -margin) & (points.min(axis=1) < 1 + margin)).all(axis=1)
    return Motion(motion.start[overlaps], motion.end[overlaps])


def join_motions(motions: list[Motion]) -> Motion:
    empty = np.empty((0, 3, 3), np.float32)
    return Motion(
        np.concatenate([empty, *(motion.start for motion in motions)]),
        np.concatenate([empty, *(motion.end for motion in motions)]),
    )


def cut_triangles(triangles: Floats) -> tuple[Indices, Floats]:
    """Return the indices of the triangles that cross z = 0, and their segments, with a consistent winding."""
    is_above = triangles[..., 2] > 0
    indices = np.flatnonzero((is_above[:, 0] != is_above[:, 1]) | (is_above[:, 0] != is_above[:, 2]))
    triangles, is_above = triangles.take(indices, axis=0), is_above.take(indices, axis=0)
    is_next_above = is_above[:, [1, 2, 0]]
    rows = np.arange(len(triangles))
    edges = (is_above & ~is_next_above).argmax(axis=1), (~is_above & is_next_above).argmax(axis=1)
    return indices, np.hstack(
        [_intersect_edges(triangles[rows, edge], triangles[rows, (edge + 1) % 3]) for edge in edges]
    )


def _intersect_edges(start: Floats, end: Floats) -> Floats:
    return start[:, :2] + (end[:, :2] - start[:, :2]) * (start[:, 2:] / (start[:, 2:] - end[:, 2:]))


def create_triangle_fan(segments: Floats) -> Floats:
    """Return triangles from `segments` to their centroid, whose winding numbers fill closed outlines."""
    triangles = np.zeros((len(segments), 3, 3), np.float32)
    if len(segments):
        triangles[:, :2, :2] = segments.reshape(-1, 2, 2)
        triangles[:, 2, :2] = segments.reshape(-1, 2).mean(axis=0)
    return triangles


def compute_motion_fingerprint(motion: Motion, wall_extent: float, phase: float) -> Floats:
    points = np.concatenate([motion.start, motion.end + 0.25]).reshape(-1, 3) / (1.0, 1.0, wall_extent)
    return compute_point_fingerprint(points, phase=phase)
