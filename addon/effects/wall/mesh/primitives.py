"""Builds the primitives that draw outlines, fills and slabs into an atlas."""

import numpy as np

from .arrays import (
    Floats,
    Indices,
    compute_barycentric,
    compute_dots,
    compute_lengths,
    compute_triangle_bounds,
    interpolate_corners,
    normalize_vectors,
    project_onto_triangles,
)
from .atlas import Atlas
from .contacts import FILL_ORIGIN, Contacts, Segments
from .overlaps import find_overlaps

_MAX_COMPRESSION = 4  # Relative to the median. A capsule on a collapsed triangle would span the atlas.
_GUTTER_TEXELS = 2


class PrimitiveBuilder:
    """A capsule has 3 texels for `capsule.vert.glsl`, and a patch has 6 for `patch.vert.glsl`."""

    def __init__(self, atlas: Atlas) -> None:
        self._charts = charts = atlas.charts
        self.uvs = atlas.project_points(charts.points[charts.triangles], charts.indices)
        self._size = np.array(atlas.size) / max(atlas.size)
        self._seam_triangles, corners = np.divmod(charts.seams, 3)
        self._seam_vertices = charts.triangles[self._seam_triangles[:, None], (corners[:, None] + (0, 1)) % 3]

    def create_capsules(self, segments: Segments, points: Floats, reach: float) -> tuple[Floats, Indices]:
        """Return a capsule for each segment in every chart within `reach`, and the segment of each."""
        corners = points[self._charts.triangles[segments.surface_indices]]
        starts, ends = (interpolate_corners(corners, segments.coordinates[:, i : i + 2]) for i in (0, 2))
        extra_rows, extra_indices = self._find_adjacent_charts(starts, ends, segments, points, reach)
        rows = np.concatenate([np.arange(len(starts)), extra_rows])
        indices = np.concatenate([segments.surface_indices, extra_indices])
        corners, uvs = points[self._charts.triangles[indices]], self.uvs[indices]
        coordinates = np.concatenate([segments.coordinates, np.empty((len(extra_rows), 4), np.float32)])
        for column, each in ((0, starts), (2, ends)):
            coordinates[len(starts) :, column : column + 2] = project_onto_triangles(
                corners[len(starts) :], each[extra_rows]
            )
        endpoints = [interpolate_corners(uvs, coordinates[:, column : column + 2]) for column in (0, 2)]
        scales = self._compute_max_scales(corners, uvs)
        scales = np.minimum(scales, _MAX_COMPRESSION * np.median(scales))
        capsules = np.column_stack([starts[rows], scales, ends[rows], scales, *endpoints])
        return capsules.astype(np.float32).reshape(-1, 3, 4), rows

    def create_triangle_items(self) -> Floats:
        """Return the three texels of each surface triangle that `capsule.frag.glsl` reads."""
        items = np.zeros((len(self.uvs), 3, 4), np.float32)
        items[:, 0, :3], items[:, 1, :2] = self._charts.triangles, self.uvs[:, 0]
        edges = (self.uvs - self.uvs[:, :1]).astype(np.float64)
        items[:, 2] = np.hstack([compute_barycentric(edges, axis[None]) for axis in np.identity(2)])
        return items

    def create_index_patches(self, size: tuple[int, int], gutter_texels: int) -> Floats:
        """Return the triangles with their indices from 1, after shifted copies that fill the gutters."""
        seam_indices, parts = np.unique(self._seam_triangles), []
        directions = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1), (1, 0), (0, 1), (-1, 0), (0, -1)])
        for distance in range(gutter_texels, 0, -1):
            for shift in directions * distance / size:
                parts.append(_create_patches(self.uvs[seam_indices] + shift, seam_indices, seam_indices + 1))
        indices = np.arange(len(self.uvs))
        return np.concatenate([*parts, _create_patches(self.uvs, indices, indices + 1)])

    def create_fill_patches(
        self, segments: Segments, inside_indices: Indices, windings: Floats, size: tuple[int, int]
    ) -> Floats:
        """Return patches whose sum is the winding number: that at a triangle's origin, plus each crossing."""
        low, high = compute_triangle_bounds(self.uvs[inside_indices])
        low, high = low - _GUTTER_TEXELS / np.array(size), high + _GUTTER_TEXELS / np.array(size)
        corners = [
            low,
            np.column_stack([high[:, 0], low[:, 1]]),
            high,
            np.column_stack([low[:, 0], high[:, 1]]),
        ]
        parts = [_create_fan(corners, inside_indices, windings)]
        # Each segment changes the winding number of the region that it hides from the origin.
        indices, start, end = (
            segments.surface_indices,
            segments.coordinates[:, :2],
            segments.coordinates[:, 2:],
        )
        first, second = start - FILL_ORIGIN, end - FILL_ORIGIN
        signs = -np.sign(first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0])
        texels = self.uvs[indices] * size
        origins, start, end = (interpolate_corners(texels, each) for each in (FILL_ORIGIN[None], start, end))
        low, high = compute_triangle_bounds(texels)
        radii = 1.5 * (compute_lengths(high - low)[:, None] + 2 * _GUTTER_TEXELS)
        first, second = normalize_vectors(start - origins), normalize_vectors(end - origins)
        far = [origins + radii * each for each in (second, normalize_vectors(first + second), first)]
        parts.append(_create_fan([each / size for each in (start, end, *far)], indices, signs))
        return np.concatenate(parts)

    def create_slab_patches(
        self, contacts: Contacts, time: float, near: float, far: float, size: tuple[int, int]
    ) -> Floats:
        """Return, for each pair, the overlap of the bounds of both triangles, clipped to the crossing one."""
        local, indices = contacts.motion.interpolate_triangles(time), contacts.surface_indices
        uvs = self.uvs[indices].astype(np.float64)
        projected = np.stack([interpolate_corners(uvs, local[:, corner]) for corner in range(3)], axis=1)
        (low, high), (surface_low, surface_high) = map(compute_triangle_bounds, (projected, uvs))
        low = np.maximum(low, surface_low - _GUTTER_TEXELS / np.array(size))
        high = np.minimum(high, surface_high + _GUTTER_TEXELS / np.array(size))
        depths = (2 * local[..., 2:] + far - near) / max(near + far, 1e-9)
        corners = [
            low,
            np.column_stack([high[:, 0], low[:, 1]]),
            high,
            np.column_stack([low[:, 0], high[:, 1]]),
        ]
        coordinates = [compute_barycentric(projected, corner) for corner in corners]
        values = [np.hstack([each, interpolate_corners(depths, each)]) for each in coordinates]
        is_visible = (low < high).all(axis=1) & (coordinates[0] != coordinates[2]).any(axis=1)
        parts = []
        for fan in ((0, 1, 2), (0, 2, 3)):
            patches = _create_patches(np.stack([corners[each] for each in fan], axis=1), indices, indices)
            patches[:, :, 1, :3] = np.stack([values[each] for each in fan], axis=1)
            parts.append(patches[is_visible])
        return np.concatenate(parts)

    def _compute_max_scales(self, corners: Floats, uvs: Floats) -> Floats:
        """Return the longest length of a scene unit in each triangle, relative to the atlas's size."""
        edges = (corners[:, 1:] - corners[:, :1]).astype(np.float64)
        uv_edges = (uvs[:, 1:] - uvs[:, :1]) * self._size
        # The largest eigenvalue of the second Gram matrix, relative to the first.
        (a, b, _, c), (d, e, _, f) = (
            (each @ each.transpose(0, 2, 1)).reshape(-1, 4).T for each in (edges, uv_edges)
        )
        determinants = np.maximum(a * c - b * b, 1e-60)
        means = (a * f + c * d - 2 * b * e) / (2 * determinants)
        return np.sqrt(np.abs(means) + np.sqrt(np.abs(means**2 - (d * f - e * e) / determinants)))

    def _find_adjacent_charts(
        self, starts: Floats, ends: Floats, segments: Segments, points: Floats, reach: float
    ) -> tuple[Indices, Indices]:
        """Return pairs of a segment and the nearest boundary triangle of another chart within `reach`."""
        charts = self._charts
        if len(charts.low) == 1:
            return np.empty(0, np.intp), np.empty(0, np.intp)
        first, second = points[self._seam_vertices[:, 0]], points[self._seam_vertices[:, 1]]
        low, high = np.minimum(starts, ends) - reach, np.maximum(starts, ends) + reach
        rows, seams = find_overlaps(low, high, np.minimum(first, second), np.maximum(first, second))
        chart_indices = charts.indices[self._seam_triangles[seams]]
        is_other = chart_indices != charts.indices[segments.surface_indices[rows]]
        rows, seams, chart_indices = rows[is_other], seams[is_other], chart_indices[is_other]
        spans, offsets = second[seams] - first[seams], (starts[rows] + ends[rows]) / 2 - first[seams]
        fractions = (compute_dots(offsets, spans) / np.maximum(compute_dots(spans, spans), 1e-30)).clip(0, 1)
        keys = rows * len(charts.low) + chart_indices
        order = np.lexsort((compute_lengths(offsets - spans * fractions[:, None]), keys))
        nearest = order[np.diff(keys[order], prepend=-1) != 0]
        return rows[nearest], self._seam_triangles[seams[nearest]]


def _create_patches(uvs: Floats, surface_indices: Indices, values: Floats | Indices) -> Floats:
    patches = np.zeros((len(uvs), 3, 2, 4), np.float32)
    patches[:, :, 0, :2], patches[:, :, 0, 2] = uvs, surface_indices[:, None] + 1
    patches[:, :, 0, 3] = values[:, None]
    return patches


def _create_fan(corners: list[Floats], surface_indices: Indices, values: Floats) -> Floats:
    fans = (
        np.stack([corners[0], *corners[index : index + 2]], axis=1) for index in range(1, len(corners) - 1)
    )
    return np.concatenate([_create_patches(fan, surface_indices, values) for fan in fans])
