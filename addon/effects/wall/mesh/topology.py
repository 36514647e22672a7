"""The connectivity and the orientation of a triangle mesh."""

from typing import NamedTuple

import numpy as np

from .arrays import (
    Flags,
    Floats,
    Indices,
    compute_area_vectors,
    compute_dots,
    compute_label_bounds,
    compute_point_bounds,
    compute_triangle_bounds,
    sum_by_label,
)
from .overlaps import find_overlaps


class EdgePairs(NamedTuple):
    """Half-edges that coincide. Half-edge `3 * t + k` starts at corner `k` of triangle `t`."""

    first: Indices
    second: Indices
    is_manifold: Flags  # No third half-edge coincides with the pair.


def weld_triangles(points: Floats, triangles: Indices) -> Indices:
    """Return `triangles` with one index for the vertices that coincide, as at the seams of a glTF mesh."""
    low, high = compute_point_bounds(points)
    cells = np.rint((points - low) * (2**20 / max(float((high - low).max()), 1e-20))).astype(np.int64)
    keys = cells[:, 0] | cells[:, 1] << 21 | cells[:, 2] << 42
    _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first_indices[inverse][triangles]


def find_edge_pairs(triangles: Indices) -> EdgePairs:
    starts, ends = triangles.ravel(), triangles[:, [1, 2, 0]].ravel()
    keys = np.minimum(starts, ends).astype(np.int64) << 32 | np.maximum(starts, ends)
    order = np.argsort(keys)
    is_repeated = np.pad(np.diff(keys[order]) == 0, 1)
    positions = np.flatnonzero(is_repeated[1:-1])
    return EdgePairs(
        order[positions], order[positions + 1], ~(is_repeated[positions] | is_repeated[positions + 2])
    )


def label_components(node_count: int, first: Indices, second: Indices) -> Indices:
    """Return, for each node of the graph with these edges, the lowest node of its connected component."""
    labels = np.arange(node_count)
    while (is_split := first != second).any():
        first, second = first[is_split], second[is_split]
        labels[np.maximum(first, second)] = np.minimum(first, second)
        while not np.array_equal(parents := labels[labels], labels):
            labels = parents
        first, second = labels[first], labels[second]
    return labels


def find_flipped_triangles(triangles: Indices, pairs: EdgePairs, areas: Floats) -> tuple[Flags, Indices]:
    """Return the triangles that face away from most of their component's area, and each one's component."""
    count, first, second = len(triangles), pairs.first[pairs.is_manifold], pairs.second[pairs.is_manifold]
    # Nodes `t` and `t + count` are the two sides of triangle `t`.
    offsets = count * (triangles.ravel()[first] == triangles.ravel()[second])
    sides = label_components(
        2 * count,
        np.concatenate([first // 3, first // 3 + count]),
        np.concatenate([second // 3 + offsets, second // 3 + count - offsets]),
    )
    front, back = sides[:count], sides[count:]
    _, components = np.unique(np.minimum(front, back), return_inverse=True)
    is_opposite = front > back
    is_majority = np.bincount(components, np.where(is_opposite, areas, -areas)) > 0
    return is_opposite != is_majority[components], components


def orient_solids(points: Floats, triangles: Indices) -> tuple[Flags, Indices]:
    """Return the triangles to flip so that every solid faces outward, and the triangles that cap its holes.

    A component that is enclosed by another and faces the opposite way is a cavity, and faces inward.
    """
    triangles, corners = weld_triangles(points, triangles), points[triangles].astype(np.float64)
    pairs, area_vectors = find_edge_pairs(triangles), compute_area_vectors(corners)
    is_flipped, components = find_flipped_triangles(triangles, pairs, np.abs(area_vectors).sum(axis=1))
    caps, capped_triangles = _create_caps(len(points), triangles, pairs, is_flipped)
    low, high = compute_label_bounds(components, *compute_triangle_bounds(corners))
    closed = np.concatenate([corners, points[caps]])
    closed_components = np.concatenate([components, components[capped_triangles]])
    signs = np.where(np.pad(is_flipped, (0, len(caps))), -1, 1)
    offsets = closed[:, 0] - low[closed_components]
    volumes = np.bincount(closed_components, signs * compute_dots(offsets, compute_area_vectors(closed)))
    is_inverted = volumes < 0
    if is_inverted.any() and not is_inverted.all():
        is_inverted = is_inverted[_find_enclosing_components(low, high, np.abs(volumes))]
    caps = np.where(is_inverted[components[capped_triangles], None], caps[:, ::-1], caps)
    return is_flipped != is_inverted[components], caps


def _create_caps(
    point_count: int, triangles: Indices, pairs: EdgePairs, is_flipped: Flags
) -> tuple[Indices, Indices]:
    """Return a triangle fan for each boundary loop, and the adjacent triangle of each cap."""
    is_boundary = np.ones(triangles.size, bool)
    is_boundary[pairs.first] = is_boundary[pairs.second] = False
    rows, columns = np.divmod(np.flatnonzero(is_boundary), 3)
    starts, ends = triangles[rows, columns], triangles[rows, (columns + 1) % 3]
    caps = np.stack([label_components(point_count, starts, ends)[starts], ends, starts], axis=1)
    return np.where(is_flipped[rows, None], caps[:, ::-1], caps), rows


def _find_enclosing_components(low: Floats, high: Floats, volumes: Floats) -> Indices:
    """Return the largest component whose bounds contain those of each component, which can be itself."""
    inner, outer = find_overlaps(low, low, low, high)
    is_inside = (high[inner] < high[outer]).all(axis=1) & (low[inner] > low[outer]).all(axis=1)
    order = np.argsort(volumes[outer[is_inside]])
    enclosing = np.arange(len(low))
    enclosing[inner[is_inside][order]] = outer[is_inside][order]
    return enclosing


def compute_polygon_normals(area_vectors: Floats, polygon_indices: Indices) -> Floats:
    """Return, for each triangle, the area vector of its whole polygon."""
    return sum_by_label(polygon_indices, area_vectors)[polygon_indices]
