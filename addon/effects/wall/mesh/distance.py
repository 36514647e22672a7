"""The signed distance to a surface, on a grid around the crossing objects, for depth coloring.

The image stacks the grid's layers. A texel has the distance in its layer and in the next one, so that one
lookup interpolates in three dimensions. The last row has the grid's lower corner, and then its size.
"""

import numpy as np

from .arrays import Flags, Floats, Indices, compute_area_vectors, compute_point_bounds, normalize_vectors
from .overlaps import filter_by_box
from .raster import Samples, rasterize_triangles

type GridShape = tuple[int, int, int]

_MAX_DISTANCE = 6e4  # Half floats end at 65504.


def get_grid_shape(resolution: int, *, is_height_field: bool) -> GridShape:
    """The distance to a height field is linear along its axis, so that needs two layers."""
    if is_height_field:
        return (side := max(resolution // 8, 64)), side, 2
    return (max(round(44 * (resolution / 1024) ** (1 / 3)), 44),) * 3


def compute_distance_image(
    points: Floats,
    triangles: Indices,
    to_grid: Floats,
    boxes: Floats,
    shape: GridShape,
) -> Floats | None:
    """Return the image, or None if no object is near. `triangles` must be oriented consistently.

    `to_grid` is a 3 x 3 matrix into the grid's space, in which `boxes` has each object's bounds.
    """
    local = points @ to_grid.T.astype(np.float32)
    low, high = compute_point_bounds(local)
    is_height_field, margin = shape[2] == 2, 0.0 if shape[2] == 2 else 0.02 * float((high - low).max())
    if is_height_field:
        low[2], high[2] = -np.inf, np.inf
    lows, highs = np.maximum(low - margin, boxes[:, 0]), np.minimum(high + margin, boxes[:, 1])
    if not (is_near := (lows <= highs).all(axis=1)).any():
        return None
    low, high = (
        each.clip(-_MAX_DISTANCE / 4, _MAX_DISTANCE / 4)
        for each in (lows[is_near].min(axis=0), highs[is_near].max(axis=0))
    )
    low, size = _round_box(low, high, shape)
    cell_size = size / (np.array(shape) - 1)
    grid_points = ((local - low) / cell_size).astype(np.float32)
    cell_vectors = np.linalg.inv(to_grid) * cell_size  # As columns, in scene units.
    crossings = [
        _find_crossings(grid_points, triangles, shape, axis)
        for axis in ((2,) if is_height_field else range(3))
    ]
    slopes = [
        normalize_vectors(compute_area_vectors(points[triangles[each.triangle_indices]]))
        @ cell_vectors[:, axis]
        for each, axis in zip(crossings, (2,) if is_height_field else range(3), strict=True)
    ]
    if is_height_field:
        distances = _compute_heights(crossings[0], slopes[0], shape)
    else:
        distances = _compute_solid_distances(
            crossings, slopes, shape[0], np.linalg.norm(cell_vectors, axis=0).tolist()
        )
    distances = distances.clip(-_MAX_DISTANCE, _MAX_DISTANCE)
    image = np.zeros(((shape[2] - 1) * shape[1] + 1, shape[0], 3), np.float32)
    image[:-1, :, 0], image[:-1, :, 1] = (
        each.reshape(-1, shape[0]) for each in (distances[:-1], distances[1:])
    )
    image[-1, 0], image[-1, 1] = low, size
    return image


def _round_box(low: Floats, high: Floats, shape: GridShape) -> tuple[Floats, Floats]:
    """Return a corner and a size that are exact as half floats, for a box with a margin of over a cell."""
    margin = np.maximum((high - low) * (1.3 / max(shape)), 1e-3 * (high - low).max() + 1e-4)
    corner = np.nextafter((low - margin).astype(np.float16), np.float16(-np.inf)).astype(np.float64)
    return corner, np.nextafter((high + margin - corner).astype(np.float16), np.float16(np.inf)).astype(
        np.float64
    )


def _find_crossings(points: Floats, triangles: Indices, shape: GridShape, axis: int) -> Samples:
    """Intersect the triangles with the grid's lines along `axis`, also beyond the grid."""
    points = np.roll(points, 2 - axis, axis=1)
    low, high = np.array([0, 0, -np.inf]), np.array([shape[0], shape[1], np.inf])
    selected = filter_by_box(points, points, triangles, low, high)
    samples = rasterize_triangles(points.take(triangles[selected], axis=0), shape[0], shape[1])
    return samples._replace(triangle_indices=selected[samples.triangle_indices])


def _compute_heights(crossings: Samples, slopes: Floats, shape: GridShape) -> Floats:
    """Return the distances as (z, y, x), to the tangent plane of the highest crossing."""
    order = np.argsort(crossings.depths)
    x, y, depths, slopes = (
        crossings.x[order],
        crossings.y[order],
        crossings.depths[order],
        np.abs(slopes[order]),
    )
    distances = np.full(shape[::-1], np.inf, np.float32)
    for layer in range(2):
        distances[layer, y, x] = (layer - depths) * slopes
    return distances


def _compute_solid_distances(
    crossings: list[Samples], slopes: list[Floats], side: int, cell_lengths: list[float]
) -> Floats:
    """Return the distances as (z, y, x), to the tangent plane of the nearest crossing along any axis.

    A point is inside if the lines along two of the axes say so, which tolerates holes in the surface.
    """
    shape = (side,) * 3
    nearest, distances, votes = (
        np.full(shape, np.inf, np.float32),
        np.full(shape, np.inf, np.float32),
        np.zeros(shape, np.int8),
    )
    for axis, (samples, axis_slopes) in enumerate(zip(crossings, slopes, strict=True)):
        columns = _measure_lines(samples, axis_slopes, side, cell_lengths[axis])
        permutation = np.roll((0, 1, 2), 2 - axis)
        steps, lengths, is_inside = (each.reshape(shape).transpose(permutation) for each in columns)
        np.copyto(distances, lengths, where=steps < nearest)
        np.minimum(nearest, steps, out=nearest)
        votes[is_inside] += 1
    # The lines of a point beside a convex edge can all miss the surface.
    for axis, length in [*enumerate(reversed(cell_lengths))] * 3:
        view = distances.swapaxes(0, axis)
        view[1:] = np.minimum(view[1:], view[:-1] + length)
        view[:-1] = np.minimum(view[:-1], view[1:] + length)
    return np.where(votes >= 2, -distances, distances)


def _measure_lines(
    samples: Samples, slopes: Floats, side: int, cell_length: float
) -> tuple[Floats, Floats, Flags]:
    """Return for each point its distance to the nearest crossing, that to its plane, and if it is inside."""
    positions = np.arange(side, dtype=np.float32)[:, None]
    lines = samples.y * side + samples.x
    order = np.lexsort((samples.depths, lines))
    lines, depths, slopes = (
        lines[order],
        samples.depths[order].astype(np.float32),
        slopes[order],
    )
    # For each point, as (position along the axis, line): the index of the first crossing after it.
    cells = np.ceil(depths).clip(0, side).astype(np.intp)
    following = (
        np.bincount(lines * (side + 1) + cells, minlength=side * side * (side + 1))
        .cumsum()
        .reshape(-1, side + 1)
    )
    starts, stops, following = np.append(0, following[:-1, -1]), following[:, -1], following[:, :-1].T
    windings = np.append(0, np.cumsum(np.sign(slopes)))
    is_inside = (windings[following] != windings[starts]) & (windings[following] != windings[stops])
    depths, slopes = (
        np.append(depths, np.float32(0)),
        np.append(np.abs(slopes), 1).astype(np.float32),
    )
    after = np.where(following < stops, depths[following] - positions, np.float32(np.inf))
    before = np.where(following > starts, positions - depths[following - 1], np.float32(np.inf))
    steps = np.minimum(after, before)
    # The nearest axis meets a plane at 35 degrees or more. A line that grazes a curve says nothing.
    lengths = steps * np.maximum(slopes[following - (before < after)], 0.5 * cell_length)
    steps *= cell_length
    return steps, lengths, is_inside
