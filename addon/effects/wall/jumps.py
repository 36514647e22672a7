"""Finds the discontinuities between two frames, such as Constant keyframes, which must leave no trail."""

from collections.abc import Callable, Hashable

import numpy as np

from .samples import GeometrySample, has_same_topology
from .spaces import WallSpace

_MIN_DISTANCE = 0.01  # As a fraction of the wall's size.
_MIN_FRACTION = 0.3  # Of the vertex's displacement in the frame.
_BISECTION_COUNT = 8

type Span = tuple[float, float]  # A start and an end, as fractions of the frame.


def find_jumps(
    sample_at: Callable[[float], GeometrySample], before: GeometrySample, depth_range: Span, space: WallSpace
) -> set[Span]:
    """Return the short spans in which a mesh that reaches `depth_range` jumps.

    `sample_at` evaluates a time from 0 to 1, and `before` is the sample at -1. Only a vertex whose velocity
    changes abruptly is bisected, so smooth motion costs no evaluation.
    """
    start, end, jumps = sample_at(0.0), sample_at(1.0), set()
    scale, min_distance = np.array(space.point_scale, np.float32), _MIN_DISTANCE * space.extent
    for key, mesh in end.items():
        if key not in start or not has_same_topology(start[key], mesh):
            continue
        depths = np.concatenate([start[key].points[:, 2], mesh.points[:, 2]])
        if depths.max() <= depth_range[0] or depths.min() > depth_range[1]:
            continue
        displacements = (mesh.points - start[key].points) * scale
        changes = displacements
        if key in before and has_same_topology(before[key], mesh):
            changes = displacements - (start[key].points - before[key].points) * scale
        # A vertex that has stopped also changes its velocity, but cannot have jumped.
        distances = np.linalg.norm(displacements, axis=1)
        scores = np.minimum(np.linalg.norm(changes, axis=1), distances)
        if scores[vertex_index := int(scores.argmax())] > min_distance:
            threshold = max(min_distance, _MIN_FRACTION * float(distances[vertex_index]))
            if span := _bisect_motion(sample_at, key, vertex_index, scale, threshold):
                jumps.add(span)
    return jumps


def _bisect_motion(
    sample_at: Callable[[float], GeometrySample],
    key: Hashable,
    vertex_index: int,
    scale: np.ndarray,
    threshold: float,
) -> Span | None:
    """Follow the half with more displacement. In continuous motion, that soon falls below `threshold`."""
    low, high = 0.0, 1.0
    for _ in range(_BISECTION_COUNT):
        middle = (low + high) / 2
        if key not in sample_at(middle) or not has_same_topology(sample_at(middle)[key], sample_at(low)[key]):
            return None
        points = [sample_at(time)[key].points[vertex_index] * scale for time in (low, middle, high)]
        first, second = np.linalg.norm(np.diff(points, axis=0), axis=1)
        if max(first, second) < threshold:
            return None
        low, high = (low, middle) if first > second else (middle, high)
    return low, high
