"""Converts curves and points to triangles. Each function returns the vertices and the triangles."""

import numpy as np

from .arrays import Flags, Floats, Indices, expand_ranges, normalize_vectors

_SUBDIVISION_COUNT = 4
_SIDE_REFERENCE = np.array([0.36, 0.48, 0.8], np.float32)  # Few strands are parallel to it.
_CATMULL_ROM, _POLY, _BEZIER = 0, 1, 2  # Values of the attribute `curve_type`. The fourth is NURBS.


def evaluate_curves(
    points: Floats, offsets: Indices, types: Indices, is_cyclic: Flags, handles: tuple[Floats, Floats]
) -> tuple[Floats, Indices]:
    """Return points along the curves, and their edges. `points` have a radius as their fourth value.

    A NURBS curve is evaluated as a uniform cubic B-spline that reaches its end points.
    """
    counts = np.diff(offsets)
    curves, indices = expand_ranges(offsets[:-1], counts)
    first, count, is_closed = offsets[curves], counts[curves], is_cyclic[curves]
    before, after, second_after = (
        first
        + np.where(is_closed, (indices - first + shift) % count, (indices - first + shift).clip(0, count - 1))
        for shift in (-1, 1, 2)
    )
    if (types == _POLY).all():
        return points, np.column_stack([indices, after])[after != indices]
    kinds, start, end = types[curves, None], points, points[after]
    # The control points of a cubic Bezier segment from each point to the next.
    inner = [(2 * start + end) / 3, (start + 2 * end) / 3]
    tangents = (end - points[before]) / 6, (start - points[second_after]) / 6
    for index, (anchor, handle) in enumerate(((start, handles[1]), (end, handles[0][after]))):
        inner[index] = np.where(kinds == _CATMULL_ROM, anchor + tangents[index], inner[index])
        inner[index][:, :3] = np.where(kinds == _BEZIER, handle, inner[index][:, :3])
    is_smoothed = (kinds > _BEZIER) & ((before != indices) & (after != indices))[:, None]
    start = np.where(is_smoothed, (points[before] + 4 * start + end) / 6, start)
    controls = np.stack([start, *inner, start[after]], axis=1)
    controls[after == indices] = start[after == indices, None]
    t = np.arange(_SUBDIVISION_COUNT, dtype=np.float32) / _SUBDIVISION_COUNT
    basis = np.stack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3], axis=1)
    starts = _SUBDIVISION_COUNT * indices[after != indices, None] + np.arange(_SUBDIVISION_COUNT)
    ends = np.column_stack([starts[:, 1:], _SUBDIVISION_COUNT * after[after != indices]])
    return (basis @ controls).reshape(-1, 4), np.column_stack([starts.ravel(), ends.ravel()])


def create_wires(positions: Floats, edges: Indices) -> tuple[Floats, Indices]:
    """A triangle with no area crosses a wall in one point."""
    return positions, edges[:, [0, 1, 1]]


def create_tubes(points: Floats, edges: Indices) -> tuple[Floats, Indices]:
    side_count = 24 if len(points) < 10_000 else 6
    positions, tangents = points[:, :3], np.zeros((len(points), 3), np.float32)
    directions = normalize_vectors(positions[edges[:, 1]] - positions[edges[:, 0]])
    for end in edges.T:
        tangents[end] += directions
    sides = normalize_vectors(np.cross(tangents, _SIDE_REFERENCE))
    axes = np.stack([sides, np.cross(normalize_vectors(tangents), sides)], axis=1) * points[:, 3, None, None]
    vertices = positions[:, None] + _create_circle(side_count) @ axes
    return vertices.reshape(-1, 3), _connect_rings(edges, side_count)


def create_spheres(points: Floats, *, is_small: bool) -> tuple[Floats, Indices]:
    side_count = 4 if is_small or len(points) > 20_000 else 12 if len(points) > 500 else 32
    angles = np.linspace(0, np.pi, side_count // 2 + 1, dtype=np.float32)[:, None, None]
    rings = np.sin(angles).clip(0) * _create_circle(side_count)
    unit = np.concatenate([rings, np.broadcast_to(-np.cos(angles), (*rings.shape[:2], 1))], axis=2).reshape(
        -1, 3
    )
    triangles = _connect_rings(np.arange(side_count // 2)[:, None] + (0, 1), side_count)
    vertices = points[:, None, :3] + unit * points[:, 3, None, None]
    return vertices.reshape(-1, 3), (triangles + len(unit) * np.arange(len(points))[:, None, None]).reshape(
        -1, 3
    )


def _create_circle(side_count: int) -> Floats:
    angles = np.arange(side_count, dtype=np.float32) * (2 * np.pi / side_count)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def _connect_rings(edges: Indices, side_count: int) -> Indices:
    sides = np.arange(side_count)
    a, b, d, c = (
        side_count * ring[:, None] + (sides + shift) % side_count for ring in edges.T for shift in (0, 1)
    )
    return np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3)
