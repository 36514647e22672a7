"""Array types, and small vector operations."""

import numpy as np

# With a data type as an argument, pyright needs minutes to resolve the overloads of NumPy's operators.
type Floats = np.ndarray
type Indices = np.ndarray
type Flags = np.ndarray


def expand_ranges(starts: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """Return, for each integer of each range, the index of that range and the integer."""
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) + np.repeat(starts - (np.cumsum(counts) - counts), counts)


def compute_dots(first: Floats, second: Floats) -> Floats:
    return np.einsum("...i,...i->...", first, second)


def compute_lengths(vectors: Floats) -> Floats:
    return np.sqrt(compute_dots(vectors, vectors))


def normalize_vectors(vectors: Floats) -> Floats:
    """A zero vector stays zero."""
    return vectors / np.maximum(compute_lengths(vectors), 1e-30)[..., None]


def compute_area_vectors(corners: Floats) -> Floats:
    """Return the normal of each triangle, with the triangle's area as its length."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def sum_by_label(labels: Indices, vectors: Floats, label_count: int = 0) -> Floats:
    return np.stack([np.bincount(labels, column, label_count) for column in vectors.T], axis=1)


def compute_label_bounds(labels: Indices, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Return the bounds of the boxes that have each label. The labels are consecutive from 0."""
    order = np.argsort(labels, kind="stable")
    starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
    return np.minimum.reduceat(low[order], starts), np.maximum.reduceat(high[order], starts)


def compute_triangle_bounds(corners: Floats) -> tuple[Floats, Floats]:
    """It is several times as fast as a reduction along the short axis."""
    first, second, third = corners[:, 0], corners[:, 1], corners[:, 2]
    return np.minimum(np.minimum(first, second), third), np.maximum(np.maximum(first, second), third)


def compute_point_bounds(points: Floats) -> tuple[Floats, Floats]:
    columns = np.ascontiguousarray(points.T)
    return columns.min(axis=1), columns.max(axis=1)


def interpolate_corners(corners: Floats, coordinates: Floats) -> Floats:
    """Return the point of each triangle at barycentric `coordinates`: the weights of corners 1 and 2."""
    origins = corners[:, 0]
    return (
        origins
        + (corners[:, 1] - origins) * coordinates[:, :1]
        + (corners[:, 2] - origins) * coordinates[:, 1:2]
    )


def compute_barycentric(corners: Floats, points: Floats) -> Floats:
    """The inverse of `interpolate_corners` for triangles in two dimensions. A degenerate one gives 0."""
    (ax, ay), (bx, by), (x, y) = ((each - corners[:, 0]).T for each in (corners[:, 1], corners[:, 2], points))
    determinants = ax * by - ay * bx
    determinants = np.where(determinants == 0, np.inf, determinants)
    return np.stack([(x * by - y * bx) / determinants, (ax * y - ay * x) / determinants], axis=1)


def project_onto_triangles(corners: Floats, points: Floats) -> Floats:
    """Return the barycentric coordinates of the nearest point in each triangle's plane."""
    edges = (corners[:, 1:] - corners[:, :1]).astype(np.float64)
    gram = np.pad(edges @ edges.transpose(0, 2, 1), ((0, 0), (1, 0), (0, 0)))
    return compute_barycentric(gram, np.einsum("nij,nj->ni", edges, points - corners[:, 0])).astype(
        np.float32
    )


def compute_morton_order(points: Floats) -> Indices:
    """Return the permutation that sorts `points` along a Z-order curve, which keeps neighbors together."""
    low, high = compute_point_bounds(points)
    cells = ((points - low) * (1023 / max(float((high - low).max()), 1e-20))).astype(np.int32)
    for shift, mask in ((16, 0x030000FF), (8, 0x0300F00F), (4, 0x030C30C3), (2, 0x09249249)):
        cells = (cells | cells << shift) & mask
    return np.argsort(cells[:, 0] | cells[:, 1] << 1 | cells[:, 2] << 2)
