"""Unwraps any mesh into charts, each an orthographic projection of a connected region, and packs them."""

from dataclasses import dataclass

import numpy as np

from . import topology
from .arrays import (
    Floats,
    Indices,
    compute_area_vectors,
    compute_label_bounds,
    compute_lengths,
    compute_point_bounds,
    compute_triangle_bounds,
    normalize_vectors,
)
from .raster import rasterize_triangles

_MIN_COSINE = 0.57  # Between a polygon's normal and its chart's axis. One of six axes always has 0.577.
# The net area of a height field, as a fraction of its area. A hemisphere has 0.5, and a closed mesh has 0.
_MIN_OPEN_FRACTION = 0.25
_OVERLAP_GRID_SIZE = 256
_MAX_SPLIT_COUNT = 12


@dataclass(frozen=True)
class Charts:
    """The charts of a mesh in its reference shape."""

    points: Floats
    triangles: Indices
    normals: Floats  # Of the triangles, with a consistent orientation.
    area: float
    is_height_field: bool
    axes: Floats  # As rows. The third is the mean normal of a height field.
    indices: Indices  # Each triangle's chart.
    directions: Indices  # For each chart, from 0 to 5: twice the axis that it faces, plus 1 if negative.
    projections: Floats  # For each chart, a 2 x 3 matrix.
    low: Floats  # The bounds of each projected chart.
    high: Floats
    seams: Indices  # The half-edges on the boundaries of the charts.
    is_flipped: np.ndarray  # The triangles whose winding disagrees with `normals`.


@dataclass(frozen=True)
class Atlas:
    charts: Charts
    origins: Floats  # The position of each chart's lower corner, in scene units.
    size: tuple[float, float]  # In scene units.
    padding: float  # Around each chart.

    def project_points(self, points: Floats, chart_indices: Indices) -> Floats:
        """Return UVs for `points`, which are (count, points in the same chart, xyz)."""
        charts = self.charts
        projected = np.einsum("nij,nkj->nki", charts.projections[chart_indices], points)
        return ((projected + (self.origins - charts.low)[chart_indices, None]) / self.size).astype(np.float32)

    def compute_uv_bounds(self) -> Floats:
        """Return the lower and the upper UV of each chart, with its padding."""
        upper = self.origins + self.charts.high - self.charts.low
        return (np.hstack([self.origins - self.padding, upper + self.padding]) / (self.size * 2)).astype(
            np.float32
        )


def create_charts(points: Floats, triangles: Indices, polygon_indices: Indices) -> Charts:
    """The triangles of one polygon are in the same chart. The mesh must have an area."""
    corners, welded = points[triangles].astype(np.float64), topology.weld_triangles(points, triangles)
    pairs, area_vectors = topology.find_edge_pairs(welded), compute_area_vectors(corners)
    areas = compute_lengths(area_vectors)
    is_flipped, _ = topology.find_flipped_triangles(welded, pairs, areas)
    area_vectors[is_flipped] *= -1
    net_area = area_vectors.sum(axis=0)
    is_height_field = bool(compute_lengths(net_area) > _MIN_OPEN_FRACTION * areas.sum())
    axes = _compute_axes(corners, net_area) if is_height_field else np.identity(3)
    normals = normalize_vectors(topology.compute_polygon_normals(area_vectors, polygon_indices))
    directions = _assign_directions(normals @ axes.T, areas)
    # The coordinates along the chart's two axes, and the depth.
    frames = np.array([np.roll(axes, 2 - direction // 2, axis=0) for direction in range(6)])
    projected = np.einsum("nij,nkj->nki", frames[directions], corners)
    low, high = compute_triangle_bounds(projected[..., :2])
    depths = np.bincount(polygon_indices, projected[..., 2].mean(axis=1))[polygon_indices]
    depths /= np.bincount(polygon_indices)[polygon_indices]
    first, second, labels = pairs.first // 3, pairs.second // 3, directions
    siblings = np.flatnonzero(np.diff(polygon_indices) == 0)
    remaining_count = _MAX_SPLIT_COUNT
    while True:
        is_joined = labels[first] == labels[second]
        edges = np.hstack([[first[is_joined], second[is_joined]], [siblings, siblings + 1]])
        roots, indices = np.unique(topology.label_components(len(triangles), *edges), return_inverse=True)
        chart_low, chart_high = compute_label_bounds(indices, low, high)
        is_above = depths > _find_split_depths(projected, indices, chart_low, chart_high)[indices]
        if not (is_above.any() and (remaining_count := remaining_count - 1)):
            break
        labels = 2 * indices + is_above
    is_seam, is_inner = np.ones(triangles.size, bool), indices[first] == indices[second]
    is_seam[pairs.first[is_inner]] = is_seam[pairs.second[is_inner]] = False
    return Charts(
        points,
        triangles,
        normals.astype(np.float32),
        float(areas.sum()),
        is_height_field,
        axes,
        indices,
        directions[roots],
        frames[directions[roots], :2],
        chart_low,
        chart_high,
        np.flatnonzero(is_seam),
        is_flipped,
    )


def pack_charts(charts: Charts, padding: float) -> Atlas:
    origins, size = _pack_rectangles(charts.high - charts.low + 2 * padding)
    return Atlas(charts, origins + padding, size, padding)


def _compute_axes(corners: Floats, net_area: Floats) -> Floats:
    """Return the axes, among a few around the mean normal, in which the mesh has the smallest rectangle."""
    normal = normalize_vectors(net_area)
    if np.abs(normal).max() > 0.995:  # Waves and hills tilt the mean slightly.
        normal = np.round(normal)
    reference = np.identity(3)[int(abs(normal[0]) > 0.9)]
    tangent = normalize_vectors(reference - normal * (reference @ normal))
    points, candidates = corners[:: len(corners) // 4096 + 1].reshape(-1, 3), []
    for angle in np.radians(np.arange(0, 90, 5)):
        x = tangent * np.cos(angle) + np.cross(normal, tangent) * np.sin(angle)
        axes = np.array([x, np.cross(normal, x), normal])
        low, high = compute_point_bounds(points @ axes[:2].T)
        candidates.append(((high - low).prod() * (1.05 if angle else 1), axes))
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _assign_directions(normals: Floats, areas: Floats) -> Indices:
    """Choose the directions that cover the most area first, so that there are few charts."""
    can_face = np.stack([normals, -normals], axis=2).reshape(-1, 6) > _MIN_COSINE
    directions, remaining = np.full(len(normals), 4), areas.copy()
    for _ in range(6):
        direction = int((remaining @ can_face).argmax())
        is_assigned = can_face[:, direction] & (remaining > 0)
        directions[is_assigned], remaining[is_assigned] = direction, 0
    return directions


def _find_split_depths(projected: Floats, indices: Indices, low: Floats, high: Floats) -> Floats:
    """Return a depth between the layers of each chart that overlaps itself, as a spiral does, or infinity."""
    origins, size = _pack_rectangles(high - low)
    scale = _OVERLAP_GRID_SIZE / max(size)
    offsets = np.pad(origins - low, ((0, 0), (0, 1)))[indices, None]
    samples = rasterize_triangles(
        (projected + offsets) * scale - 0.49, _OVERLAP_GRID_SIZE, _OVERLAP_GRID_SIZE
    )
    chart_indices = indices[samples.triangle_indices]
    keys = (chart_indices * _OVERLAP_GRID_SIZE + samples.y) * _OVERLAP_GRID_SIZE + samples.x
    order = np.argsort(keys)
    depths = samples.depths[order]
    layered = np.flatnonzero((np.diff(keys[order]) == 0) & (np.abs(np.diff(depths)) > 0.5))
    middles = ((depths[layered] + depths[layered + 1]) / 2 + 0.49) / scale
    counts = np.bincount(chart_indices[order][layered], minlength=len(low))
    sums = np.bincount(chart_indices[order][layered], middles, len(low))
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.inf)


def _pack_rectangles(sizes: Floats) -> tuple[Floats, tuple[float, float]]:
    """Pack into shelves, tallest first. Returns each lower corner, and the size with the shortest side."""
    order = np.argsort(-sizes[:, 1], kind="stable")
    widths, heights = sizes[order].T
    offsets, layouts = np.concatenate([[0], np.cumsum(widths)]), []
    for factor in np.arange(1.0, 1.6, 0.05):
        max_width = max(factor * np.sqrt(widths @ heights), widths.max()) * (1 + 1e-9)
        origins, start, width, height = np.empty_like(sizes), 0, 0.0, 0.0
        while start < len(sizes):
            stop = max(int(np.searchsorted(offsets, offsets[start] + max_width, "right")) - 1, start + 1)
            origins[order[start:stop]] = np.column_stack(
                [offsets[start:stop] - offsets[start], np.full(stop - start, height)]
            )
            width, height = max(width, offsets[stop] - offsets[start]), height + heights[start]
            start = stop
        layouts.append((origins, (float(width), float(height))))
    return min(layouts, key=lambda layout: max(layout[1]))
