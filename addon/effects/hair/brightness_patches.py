"""Selects the patches of a groom that represent it in a brightness measurement."""

from math import radians
from typing import NamedTuple

import numpy as np
from mathutils import Matrix, Vector
from numpy.typing import NDArray

from .curve_arrays import CurveArrays

# For each patch, the angle between its normal and the view, and the normal's azimuth from the sun's. A dense
# or long groom has only the first few patches.
_ORIENTATION_DEGREES = (35, 45), (10, 90), (55, 0), (25, 150), (60, 70), (45, 100)
_ROLL_DEGREES = 137.5  # Added for each patch, so that a combed groom is seen from several directions.
_RADIUS_IN_LENGTHS = 3.5
_MIN_PATCH_STRAND_COUNT, _MAX_TOTAL_STRAND_COUNT = 6000, 200_000
_SAMPLE_SIZE, _CANDIDATE_COUNT = 20_000, 16  # Of the roots from which the patches are selected.
# The fraction of a patch's radius that is measured. Further out, light enters through the patch's edge.
WINDOW_FRACTION = 0.55

type Points = NDArray[np.floating]


class Patch(NamedTuple):
    strand_indices: NDArray[np.intp]
    center: Vector  # A root, in world space.
    matrix: Matrix  # From world space to a space with the measured strands at the origin, seen from +Z.
    normal: Vector  # In that space.


class Patches(NamedTuple):
    items: list[Patch]
    radius: float  # Of the sphere that holds each patch's roots.
    extent: float  # The distance from the origin within which each patch's strands lie.


def select_patches(arrays: CurveArrays, to_world: Matrix) -> Patches:
    """Return patches around random roots. Long hair has patches that hold the whole groom."""
    offsets = np.cumsum(arrays.point_counts) - arrays.point_counts
    matrix = np.array(to_world, np.float32)
    positions = np.asarray(arrays.attributes["position"].values, np.float32)
    roots, middles, tips = (
        positions[indices] @ matrix[:3, :3].T + matrix[:3, 3]
        for indices in (offsets, offsets + arrays.point_counts // 2, offsets + arrays.point_counts - 1)
    )
    lengths = np.linalg.norm(middles - roots, axis=1) + np.linalg.norm(tips - middles, axis=1)
    centers, radius = _select_centers(roots, _RADIUS_IN_LENGTHS * float(np.median(lengths)))
    items, extent, strand_count = [], 0.0, 0
    for index, center in enumerate(centers):
        distance = np.linalg.norm(roots - center, axis=1)
        indices = np.flatnonzero(distance <= radius)
        if items and strand_count + len(indices) > _MAX_TOTAL_STRAND_COUNT:
            break
        strand_count += len(indices)
        inner = distance <= WINDOW_FRACTION * radius
        origin, (tilt, azimuth) = middles[inner].mean(axis=0), map(radians, _ORIENTATION_DEGREES[index])
        orientation = Matrix.Rotation(azimuth, 4, "Z") @ Matrix.Rotation(tilt, 4, "X")
        rotation = (
            orientation
            @ Matrix.Rotation(radians(_ROLL_DEGREES * index), 4, "Z")
            @ _estimate_normal(roots[inner], middles[inner])
            .rotation_difference((0, 0, 1))
            .to_matrix()
            .to_4x4()
        )
        items.append(
            Patch(
                indices,
                Vector(center),
                rotation @ Matrix.Translation(-origin),
                orientation @ Vector((0, 0, 1)),
            )
        )
        reach = np.percentile(np.linalg.norm(tips[indices] - origin, axis=1), 99)
        extent = max(extent, float(reach))
    return Patches(items, min(radius, extent), extent)


def select_strands(arrays: CurveArrays, indices: NDArray[np.intp]) -> CurveArrays:
    """Return the strands at `indices`."""
    counts = arrays.point_counts[indices]
    offsets = (np.cumsum(arrays.point_counts) - arrays.point_counts)[indices]
    point_indices = np.repeat(offsets - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    attributes = {
        name: each._replace(values=each.values[point_indices if each.domain == "POINT" else indices])
        for name, each in arrays.attributes.items()
    }
    return CurveArrays(counts, attributes)


def _select_centers(roots: Points, min_radius: float) -> tuple[Points, float]:
    """Return the patches' centers and radius. Of random roots, those on large, flat areas are preferred."""
    sample = roots[np.random.default_rng(0).integers(len(roots), size=_SAMPLE_SIZE)]
    candidates = sample[:_CANDIDATE_COUNT]
    distances = np.linalg.norm(sample - candidates[:, None], axis=2)
    rank = min(_MIN_PATCH_STRAND_COUNT * _SAMPLE_SIZE // len(roots), _SAMPLE_SIZE - 1)
    radius = max(min_radius, float(np.median(np.sort(distances, axis=1)[:, rank])))
    # The roots around a curved or partly bald patch have a centroid that is far from its center.
    offsets = [sample[each <= radius].mean(axis=0) for each in distances] - candidates
    return candidates[np.argsort(np.linalg.norm(offsets, axis=1))[: len(_ORIENTATION_DEGREES)]], radius


def _estimate_normal(roots: Points, middles: Points) -> Vector:
    """Return the direction in which `roots` vary least, on the side of the strands."""
    centered = (roots - roots.mean(axis=0)).astype(np.float64)
    normal = np.linalg.eigh(centered.T @ centered).eigenvectors[:, 0]
    return Vector((normal if (middles - roots).mean(axis=0) @ normal >= 0 else -normal).tolist())
