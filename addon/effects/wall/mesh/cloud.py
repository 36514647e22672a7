"""An even cloud of nodes on a surface. Neighbors are found in space, so the atlas's seams do not matter."""

from typing import NamedTuple

import numpy as np

from .arrays import (
    Floats,
    Indices,
    compute_barycentric,
    compute_lengths,
    compute_morton_order,
    compute_point_bounds,
    expand_ranges,
    interpolate_corners,
    project_onto_triangles,
    sum_by_label,
)
from .atlas import Atlas
from .overlaps import find_overlaps

BLOCK_LENGTH = 1024
_RADIUS = 2.0  # Of the kernel, in node spacings.
_MIN_COSINE = -0.6  # Between the normals of neighbors. The two sides of a thin sheet are not neighbors.


class Texels(NamedTuple):
    """The texels of an image that show the surface or its gutters."""

    indices: Indices  # In the flattened image.
    surface_indices: Indices
    coordinates: Floats  # Barycentric. They are outside the triangle in a gutter.


class Kernel(NamedTuple):
    """Sparse weights from the nodes to some points, sorted by point."""

    rows: Indices
    columns: Indices
    weights: Floats


def locate_texels(index_image: Floats, uvs: Floats) -> Texels:
    """`index_image` has the index of each texel's triangle from 1, or 0."""
    height, width = index_image.shape
    indices = np.flatnonzero(index_image)
    surface_indices = index_image.ravel()[indices].astype(np.intp) - 1
    y, x = np.divmod(indices, width)
    centers = np.stack([(x + 0.5) / width, (y + 0.5) / height], axis=1, dtype=np.float32)
    return Texels(indices, surface_indices, compute_barycentric(uvs.take(surface_indices, axis=0), centers))


class NodeCloud:
    """A node is the centroid of the `samples` in one voxel that face the same direction."""

    def __init__(self, atlas: Atlas, samples: Texels, spacing: float) -> None:
        charts = self._charts = atlas.charts
        self.spacing, self.radius = spacing, _RADIUS * spacing
        corners = charts.points.take(charts.triangles.take(samples.surface_indices, axis=0), axis=0)
        positions = interpolate_corners(corners, samples.coordinates)
        directions = charts.directions[charts.indices]
        cosines = np.abs(np.einsum("ni,ni->n", charts.normals, charts.axes[directions // 2]))
        areas = (1 / np.maximum(cosines, 0.25))[samples.surface_indices]
        # The voxels follow the charts' axes. The offset keeps a level surface inside one layer of them.
        cells = np.floor(positions @ (charts.axes.T / spacing).astype(np.float32) + 0.47).astype(np.int64)
        cells -= compute_point_bounds(cells)[0].astype(np.int64)
        keys = (
            (cells[:, 0] << 43)
            + (cells[:, 1] << 23)
            + (cells[:, 2] << 3)
            + directions[samples.surface_indices]
        )
        _, first_samples, labels = np.unique(keys, return_index=True, return_inverse=True)
        masses = np.bincount(labels, areas)
        centroids = sum_by_label(labels, positions * areas[:, None]) / masses[:, None]
        order = compute_morton_order(centroids)
        first_samples = first_samples[order]
        self.sample_nodes, self.sample_weights = np.argsort(order)[labels], areas / masses[labels]
        self.positions, self._masses = centroids[order].astype(np.float32), masses[order].astype(np.float32)
        self._surface_indices = samples.surface_indices[first_samples]
        self.normals = charts.normals[self._surface_indices]
        self._coordinates = project_onto_triangles(corners[first_samples], self.positions)
        self._components = np.ascontiguousarray(self.positions.T)
        self._normal_components = np.ascontiguousarray(self.normals.T)
        self._origin = compute_point_bounds(self.positions)[0] - 4 * self.radius
        keys = self._compute_keys(self.positions)
        self._key_order = np.argsort(keys)
        self._sorted_keys = keys[self._key_order]
        self._sorted_components = self._components.take(self._key_order, axis=1)

    def __len__(self) -> int:
        return len(self.positions)

    def compute_positions(self, points: Floats) -> Floats:
        """Return the nodes' positions as (xyz, node), on the surface whose vertices are at `points`."""
        triangles = self._charts.triangles.take(self._surface_indices, axis=0)
        return np.ascontiguousarray(interpolate_corners(points.take(triangles, axis=0), self._coordinates).T)

    def compute_texel_positions(self, texels: Texels) -> Floats:
        """A gutter continues its triangle's plane for up to one spacing."""
        corners = self._charts.points[self._charts.triangles[texels.surface_indices]]
        positions, clamped = interpolate_corners(corners, texels.coordinates), texels.coordinates.clip(0)
        inside = interpolate_corners(corners, clamped / np.maximum(clamped.sum(axis=1, keepdims=True), 1))
        # Barycentric clamping slides along a thin triangle, so only the distance across it counts.
        distances = _compute_edge_distances(corners, texels.coordinates)
        fractions = np.minimum(1, self.spacing / np.maximum(distances, 1e-20))[:, None]
        return (inside + (positions - inside) * fractions).astype(np.float32)

    def compute_kernel(self, positions: Floats, normals: Floats) -> Kernel:
        offsets = np.array([(x << 42) + (y << 21) for x in (-1, 0, 1) for y in (-1, 0, 1)])
        unique_keys, inverse = np.unique(self._compute_keys(positions), return_inverse=True)
        keys = unique_keys[:, None] + offsets
        starts = np.searchsorted(self._sorted_keys, keys - 1)
        counts = (np.searchsorted(self._sorted_keys, keys + 2) - starts)[inverse]
        ranges, candidates = expand_ranges(starts[inverse].ravel(), counts.ravel())
        differences = self._sorted_components.take(candidates, axis=1)
        differences -= np.repeat(positions.T, counts.sum(axis=1), axis=1)
        weights = 1 - np.einsum("in,in->n", differences, differences) / np.float32(self.radius**2)
        near = np.flatnonzero(weights > 0.02)
        rows, columns = ranges[near] // len(offsets), self._key_order[candidates[near]]
        cosines = np.einsum(
            "in,in->n", self._normal_components.take(columns, axis=1), normals.T.take(rows, axis=1)
        )
        kept = np.flatnonzero(cosines > _MIN_COSINE)
        return Kernel(rows[kept], columns[kept], weights[near[kept]] * self._masses[columns[kept]])

    def find_block_sources(self, positions: Floats) -> tuple[Indices, Indices]:
        """Return the pairs of a block of `positions` and a block of nodes that its kernel can read."""
        low, high = _compute_block_bounds(positions)
        return find_overlaps(low - self.radius, high + self.radius, *_compute_block_bounds(self.positions))

    def _compute_keys(self, positions: Floats) -> Indices:
        cells = ((positions - self._origin) / self.radius).astype(np.int64)
        return (cells[:, 0] << 42) + (cells[:, 1] << 21) + cells[:, 2]


def _compute_block_bounds(positions: Floats) -> tuple[Floats, Floats]:
    starts = np.arange(0, len(positions), BLOCK_LENGTH)
    return np.minimum.reduceat(positions, starts), np.maximum.reduceat(positions, starts)


def _compute_edge_distances(corners: Floats, coordinates: Floats) -> Floats:
    """Return how far each point is beyond the line of its triangle's edges, or 0 inside the triangle."""
    edges = corners[:, [2, 0, 1]] - corners[:, [1, 2, 0]]
    heights = compute_lengths(np.cross(edges[:, 0], edges[:, 1]))[:, None] / np.maximum(
        compute_lengths(edges), 1e-20
    )
    weights = np.column_stack([1 - coordinates.sum(axis=1), coordinates])
    return (-weights * heights).max(axis=1).clip(0)
