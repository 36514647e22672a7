"""Intersects triangles with the triangles of a surface.

Each crossing triangle is expressed in the space of a surface triangle near it: two barycentric coordinates,
and the height in scene units. There the surface is the plane z = 0, as a flat wall is.
"""

from typing import NamedTuple

import numpy as np

from ..intersection import Motion, cut_triangles
from .arrays import (
    Flags,
    Floats,
    Indices,
    compute_area_vectors,
    compute_barycentric,
    compute_dots,
    compute_point_bounds,
    compute_triangle_bounds,
    interpolate_corners,
)
from .overlaps import compute_swept_bounds, filter_by_box, find_overlaps

# A point inside a triangle, at which no symmetric scene has an edge.
FILL_ORIGIN = np.array([0.3183, 0.3466], np.float32)


class MovingMesh(NamedTuple):
    start: Floats
    end: Floats
    triangles: Indices


class Contacts(NamedTuple):
    """The pairs of a crossing triangle and a surface triangle that can meet in a time interval."""

    motion: Motion  # In the space of each surface triangle.
    surface_indices: Indices
    max_distance: float  # That a vertex moves relative to the surface, in scene units.


class Segments(NamedTuple):
    coordinates: Floats  # (count, u v u v) in the surface triangles.
    surface_indices: Indices


def find_contacts(
    surface: MovingMesh, meshes: list[MovingMesh], min_z: float, max_z: float, offset: float
) -> Contacts:
    """Return the triangles of `meshes` that reach from `min_z` to `max_z`, measured from `offset`."""
    margin = max(-min_z, max_z) + 2 * offset
    low, high = compute_swept_bounds(surface.start, surface.end)
    parts = [_select_triangles(mesh, low - margin, high + margin)[1] for mesh in meshes]
    empty = np.empty((0, 3, 3), np.float32)
    starts, ends = [empty, *(part[0] for part in parts)], [empty, *(part[1] for part in parts)]
    crossing = Motion(np.concatenate(starts), np.concatenate(ends))
    if not len(crossing.end):
        return Contacts(crossing, np.empty(0, np.intp), 0.0)
    low, high = _compute_motion_bounds(crossing.start, crossing.end)
    low, high = low - margin, high + margin
    selected, (start, end) = _select_triangles(surface, *compute_swept_bounds(low, high))
    rows, columns = find_overlaps(low, high, *_compute_motion_bounds(start, end))
    start_offsets, end_offsets = (
        crossing.start[rows] - start[columns, :1],
        crossing.end[rows] - end[columns, :1],
    )
    local_start, is_valid_start = _convert_offsets(start_offsets, start, columns, offset)
    local_end, is_valid_end = _convert_offsets(end_offsets, end, columns, offset)
    is_near = _reaches_triangle(local_start, local_end, min_z, max_z)
    is_near &= is_valid_start
    is_near &= is_valid_end
    displacements: Floats = end_offsets[is_near] - start_offsets[is_near]
    distance = float(np.abs(displacements).max(initial=0.0))
    return Contacts(Motion(local_start[is_near], local_end[is_near]), selected[columns[is_near]], distance)


def _convert_offsets(
    offsets: Floats, corners: Floats, indices: Indices, offset: float
) -> tuple[Floats, Flags]:
    """Return `offsets` in the space of the triangles `corners[indices]`, and whether each has an area."""
    inverses = _invert_frames(corners)
    local: Floats = offsets @ inverses[indices]
    local[..., 2] -= offset
    return local, np.asarray(inverses[:, :, 2].any(axis=1))[indices]


def _reaches_triangle(start: Floats, end: Floats, min_z: float, max_z: float) -> Flags:
    low, high = _compute_motion_bounds(start, end)
    sums: Floats = low[:, 0] + low[:, 1]
    conditions: list[Flags] = [
        high[:, 2] > min_z,
        low[:, 2] <= max_z,
        high[:, 0] >= 0,
        high[:, 1] >= 0,
        sums <= 1,
    ]
    return np.logical_and.reduce(conditions)


def cut_contacts(contacts: Contacts, times: Floats) -> Segments:
    """Return the intersection at each of `times`."""
    rows, segments = cut_triangles(contacts.motion.interpolate_triangles(times))
    return _clip_segments(segments, contacts.surface_indices[rows % max(len(contacts.surface_indices), 1)])


def find_vertex_crossings(contacts: Contacts, start_time: float, end_time: float) -> Segments:
    """Return a zero-length segment where each vertex crosses the surface, which the sweeps can miss."""
    rows, segments = contacts.motion.find_vertex_crossings(start_time, end_time)
    return _clip_segments(segments, contacts.surface_indices[rows])


def join_segments(parts: list[Segments]) -> Segments:
    coordinates, indices = zip(*parts, strict=True)
    return Segments(np.concatenate(coordinates), np.concatenate(indices))


def compute_origin_windings(
    surface: MovingMesh, solids: list[MovingMesh], offset: float
) -> tuple[Indices, Floats]:
    """Return the surface triangles whose `FILL_ORIGIN` is inside `solids`, and the winding number there."""
    bounds = np.concatenate([compute_point_bounds(each.end) for each in solids])
    low, high = compute_point_bounds(bounds)
    selected = filter_by_box(surface.end, surface.end, surface.triangles, low - offset, high + offset)
    corners = surface.end[surface.triangles[selected]]
    origins = interpolate_corners(corners, FILL_ORIGIN[None])
    origins += offset * _invert_frames(corners)[:, :, 2]
    targets = np.concatenate([each.end[each.triangles] for each in solids])
    # A ray along +Z from each origin.
    ends = np.column_stack([origins[:, :2], np.maximum(origins[:, 2], high[2])])
    rays, hits = find_overlaps(origins, ends, *compute_triangle_bounds(targets))
    targets, origins = targets[hits].astype(np.float64), origins[rays]
    coordinates = compute_barycentric(targets[..., :2], origins[:, :2])
    is_hit: Flags = coordinates.min(axis=1) > 0
    is_hit &= coordinates.sum(axis=1) < 1
    is_hit &= interpolate_corners(targets, coordinates)[:, 2] > origins[:, 2]
    signs = np.sign(compute_area_vectors(targets)[:, 2])
    windings = np.bincount(rays, signs * is_hit, len(selected))
    return selected[windings != 0], windings[windings != 0]


def _select_triangles(mesh: MovingMesh, low: Floats, high: Floats) -> tuple[Indices, tuple[Floats, Floats]]:
    selected = filter_by_box(mesh.start, mesh.end, mesh.triangles, low, high)
    triangles = mesh.triangles[selected]
    return selected, (mesh.start.take(triangles, axis=0), mesh.end.take(triangles, axis=0))


def _compute_motion_bounds(start: Floats, end: Floats) -> tuple[Floats, Floats]:
    return compute_triangle_bounds(np.minimum(start, end))[0], compute_triangle_bounds(
        np.maximum(start, end)
    )[1]


def _invert_frames(corners: Floats) -> Floats:
    """Return the matrices that take row vectors from corner 0 into each triangle's space, or zeros."""
    first, second = ((corners[:, index] - corners[:, 0]).astype(np.float64) for index in (1, 2))
    normals = np.cross(first, second)
    squares = compute_dots(normals, normals)[:, None]
    limits = compute_dots(first, first) * compute_dots(second, second)
    squares[squares[:, 0] <= 1e-12 * limits] = np.inf
    u_axes, v_axes = np.cross(second, normals), np.cross(normals, first)
    columns: list[Floats] = [u_axes / squares, v_axes / squares, normals / np.sqrt(squares)]
    return np.stack(columns, axis=2, dtype=np.float32)


def _clip_segments(segments: Floats, surface_indices: Indices) -> Segments:
    """Clip to the triangle in which u, v and 1 - u - v are not negative."""
    u0, v0, u1, v1 = np.ascontiguousarray(segments.T)
    enter, leave = np.zeros(len(segments), np.float32), np.ones(len(segments), np.float32)
    first_sums, second_sums = u0 + v0, u1 + v1
    _clip_intervals(enter, leave, u0, u1)
    _clip_intervals(enter, leave, v0, v1)
    _clip_intervals(enter, leave, 1 - first_sums, 1 - second_sums)
    rows = np.flatnonzero(enter <= leave)
    starts, spans = segments[rows, :2], segments[rows, 2:] - segments[rows, :2]
    first: Floats = starts + spans * enter[rows, None]
    second: Floats = starts + spans * leave[rows, None]
    clipped = np.hstack([first, second])
    return Segments(clipped, surface_indices[rows])


def _clip_intervals(enter: Floats, leave: Floats, start: Floats, end: Floats) -> None:
    """Narrow `enter` and `leave` to where a value that runs from `start` to `end` is not negative."""
    differences = start - end
    differences[differences == 0] = 1
    fractions = start / differences
    np.maximum(enter, fractions, out=enter, where=start < 0)
    np.minimum(leave, fractions, out=leave, where=end < 0)
    enter[np.maximum(start, end) < 0] = 2
