"""Rasterizes triangles on a small grid, and keeps every overlapping sample."""

from typing import NamedTuple

import numpy as np

from .arrays import Floats, Indices, compute_triangle_bounds, expand_ranges


class Samples(NamedTuple):
    triangle_indices: Indices
    x: Indices
    y: Indices
    depths: Floats


def rasterize_triangles(corners: Floats, width: int, height: int) -> Samples:
    """Sample `corners`, which are (x, y, depth), at the integer points of a grid.

    A point on an edge belongs to exactly one of the two triangles.
    """
    low, high = (np.ceil(each).clip(0, (width, height)) for each in compute_triangle_bounds(corners[..., :2]))
    counts = (high - low).astype(np.intp)
    selected = np.flatnonzero(counts[:, 0] * counts[:, 1])
    order = np.argsort(corners[selected, :, 1], axis=1)
    ordered = corners[selected[:, None], order].astype(np.float64)
    rows, y = expand_ranges(low[selected, 1].astype(np.intp), counts[selected, 1])
    bottom, middle, top = ordered[rows, 0], ordered[rows, 1], ordered[rows, 2]
    is_lower = (y < middle[:, 1])[:, None]
    first = _intersect_rows(bottom, top, y)
    second = _intersect_rows(np.where(is_lower, bottom, middle), np.where(is_lower, middle, top), y)
    starts, stops = (
        np.ceil(reduce(first[:, 0], second[:, 0])).clip(0, width).astype(np.intp)
        for reduce in (np.minimum, np.maximum)
    )
    spans, x = expand_ranges(starts, stops - starts)
    widths = second[:, 0] - first[:, 0]
    slopes = (second[:, 2] - first[:, 2]) / np.where(widths == 0, np.inf, widths)
    depths = first[spans, 2] + (x - first[spans, 0]) * slopes[spans]
    return Samples(selected[rows][spans], x, y[spans], depths)


def _intersect_rows(lower: Floats, upper: Floats, y: Indices) -> Floats:
    return lower + (upper - lower) * ((y - lower[:, 1]) / (upper[:, 1] - lower[:, 1]))[:, None]
