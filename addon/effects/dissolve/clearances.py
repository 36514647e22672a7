"""The heights and depths that limit a hole's cut, so that it keeps the ground and reveals the target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import ground
from .fade_curve import compute_lower_envelope, smooth_curve
from .instances import Array
from .sightings import MAX_GROWTH, Contact, Sighting

_CLEARANCE = 0.02  # In target heights: between a surface and a cut that must miss it or remove it.
_HIDDEN_FRACTION = 0.015  # Of the target's rays: this many can stay hidden behind what is kept.
_STOREY_HEIGHT = 1.4  # In target heights, where no ceiling is lower.
_STEP_HEIGHT = 0.15  # In target heights: how far a step can rise above the plane of its staircase.
_NO_GROUND_DEPTH = 1000.0  # In target heights.


class Clearances(NamedTuple):
    """Each array has a row for each frame."""

    slopes: Array  # The normal and the offset of a plane. What is below it stays.
    levels: Array  # The heights of the floor, the stubs and the storey's top, and the shift of Depth Margin.
    floors: Array  # The height of the real ground.
    growths: Array  # The factor of the radius that covers the hidden parts of the target.
    ground_ids: list[set[float]]  # The instances that carry the target, and the steps of its staircase.
    occluders: list[list[Contact]]  # The contacts that are not with the ground.


class _Hits(NamedTuple):
    ray_indices: NDArray[np.intp]
    points: Array


class _Limits(NamedTuple):
    """What one frame needs, before smoothing."""

    occluders: list[Contact]
    stub: float
    shift: float
    growth: float


def compute_clearances(sightings: Sequence[Sighting], fps: float, cuts: Sequence[int]) -> Clearances:
    def envelop(values: Array | list[float]) -> Array:
        return compute_lower_envelope(np.asarray(values, float), fps, cuts)

    sizes: Array = np.array([each.size for each in sightings])
    floors, planes = _fit_planes(sightings, fps, cuts)
    frames = list(zip(sightings, floors.tolist(), planes, strict=True))
    guards: Array = np.array([_compute_guard(*each) for each in frames])
    levels: Array = guards[:, 0]
    slopes: Array = np.column_stack([planes[:, :3], guards[:, 1] + envelop(guards[:, 2])])
    # Cycles folds a zero normal, so a flat ground costs only the test of its level.
    is_flat = ~planes[:, :2].any(axis=1) & (slopes[:, 3] <= levels + 1e-6 * sizes)
    slopes[is_flat, :3], slopes[is_flat, 3] = 0, -_NO_GROUND_DEPTH * sizes[is_flat]
    limits = [
        _compute_limits(sighting, floor, slopes[index], float(levels[index]))
        for index, (sighting, floor, _) in enumerate(frames)
    ]
    tops = envelop([_compute_top(sighting, floor) for sighting, floor, _ in frames])
    stubs: Array = np.minimum(envelop([each.stub for each in limits]), tops)
    return Clearances(
        slopes,
        np.column_stack([levels, stubs, tops, envelop([each.shift for each in limits])]),
        floors,
        -envelop([-each.growth for each in limits]),
        [_find_ground_ids(sighting, plane) for sighting, _, plane in frames],
        [each.occluders for each in limits],
    )


def _fit_planes(sightings: Sequence[Sighting], fps: float, cuts: Sequence[int]) -> tuple[Array, Array]:
    """Return the height of the ground, and the normal and the offset of a plane just above it."""
    rows: Array = np.array([_fit_plane(each) for each in sightings])
    sizes: Array = np.array([each.size for each in sightings])
    centers: Array = np.array([each.center[:2] for each in sightings])
    gradients: Array = np.column_stack([smooth_curve(rows[:, axis], fps, cuts) for axis in (2, 3)])
    smoothed: Array = smooth_curve(rows[:, 1], fps, cuts)
    heights: Array = np.clip(smoothed, rows[:, 1], rows[:, 1] + 0.1 * sizes)
    offsets: Array = heights + _CLEARANCE * sizes - np.einsum("ij,ij->i", gradients, centers)
    return rows[:, 0], np.column_stack([-gradients, np.ones(len(sizes)), offsets])


def _fit_plane(sighting: Sighting) -> list[float]:
    """Return the height of the ground, that of its plane under the target, and the plane's gradient."""
    bottom, size = sighting.bottom, sighting.size
    if (fit := ground.fit_ground((sighting.ground_heights - bottom) / size)) is None:
        return [bottom, bottom, 0, 0]
    return [sighting.ground_heights[fit.support_index], bottom + size * fit.height, *fit.gradient.tolist()]


def _compute_guard(sighting: Sighting, floor: float, plane: Array) -> tuple[float, float, float]:
    """Return the level, the plane's offset, and the negative change of it that reveals the target."""
    clearance, no_ground = _CLEARANCE * sighting.size, _NO_GROUND_DEPTH * sighting.size
    hits = _merge_hits(sighting, floor + clearance if sighting.is_guarded else -np.inf)
    # What is below a plane can hide what is above it only if the camera is below it too.
    direction = sighting.view.get_directions(np.append(sighting.center[:2], floor + clearance))
    level = floor + clearance - no_ground * float(direction[2] < 0)
    offset = float(plane[3]) - no_ground * float(direction @ plane[:3] < 0)
    lowest = _find_lowest(sighting, hits, hits.points @ plane[:3] - offset)
    return level, offset, lowest - clearance / 2 if lowest < 0 else 0


def _compute_limits(sighting: Sighting, floor: float, slope: Array, level: float) -> _Limits:
    clearance = _CLEARANCE * sighting.size
    guard, min_height = ((slope, level), level) if sighting.is_guarded else (None, -np.inf)
    occluders = [each for each in sighting.contacts if _is_occluding(sighting, each, guard, min_height)]
    cut = _merge_hits(sighting, min_height, occluders)
    lowest = _find_lowest(sighting, cut, cut.points[:, 2]) - clearance
    nearest = _find_lowest(sighting, cut, _compute_depths(sighting, cut.points)) - clearance
    farthest = -_find_lowest(sighting, cut, -sighting.compute_ray_distances(cut.points))
    return _Limits(
        occluders,
        min(floor + sighting.stub_height, lowest),
        min(nearest - 0.25 * sighting.width, 0),
        min(max(farthest / sighting.radius, 1), MAX_GROWTH),
    )


def _compute_top(sighting: Sighting, floor: float) -> float:
    top = max(floor + _STOREY_HEIGHT * sighting.size, sighting.top)
    return min(top, sighting.ceiling - _CLEARANCE * sighting.size)


def _find_ground_ids(sighting: Sighting, plane: Array) -> set[float]:
    """`plane` is the normal and the offset of the plane just above the ground."""
    ids = {shader_id for shader_id, points in sighting.supports if (points @ plane[:3] < plane[3]).any()}
    offset = plane[3] + _STEP_HEIGHT * sighting.size * plane[:2].any()
    return ids | {each.shader_id for each in sighting.contacts if each.summit @ plane[:3] < offset}


def _merge_hits(sighting: Sighting, min_height: float, contacts: list[Contact] | None = None) -> _Hits:
    """Return the hits of the rays that start above `min_height`. The others are inside the ground."""
    exact = [each for each in (sighting.contacts if contacts is None else contacts) if each.is_exact]
    rays = np.array([index for each in exact for index in each.ray_indices], int)
    is_above = sighting.starts[rays, 2] > min_height
    return _Hits(
        rays[is_above], np.concatenate([np.empty((0, 3)), *(each.points for each in exact)])[is_above]
    )


def _find_lowest(sighting: Sighting, hits: _Hits, values: Array) -> float:
    """Return the lowest of the hits' `values`, without the few rays that can stay hidden, or infinity."""
    by_ray = np.full(len(sighting.starts) + 1, np.inf)
    np.minimum.at(by_ray, hits.ray_indices, values.astype(np.float64))
    rank = int(_HIDDEN_FRACTION * len(sighting.starts))
    return float(np.partition(by_ray, rank)[rank])


def _is_occluding(
    sighting: Sighting, contact: Contact, guard: tuple[Array, float] | None, min_height: float
) -> bool:
    is_cut = sighting.starts[contact.ray_indices, 2] > min_height
    if guard:
        slope, level = guard
        is_cut &= (contact.points[:, 2] > level) & (contact.points @ slope[:3] > slope[3])
    return bool(is_cut.any())


def _compute_depths(sighting: Sighting, points: Array) -> Array:
    """Return the distance of `points` in front of the target's vertical axis, as the shader does."""
    offsets = points - sighting.center
    offsets[:, 2] -= offsets[:, 2].clip(-sighting.height / 2, sighting.height / 2)
    return np.einsum("ij,ij->i", offsets, sighting.view.get_directions(points))
