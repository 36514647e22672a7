"""The ground under a target, from rays cast down around it. NumPy only. Lengths are in target heights."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.floating]

# A sunflower pattern has an even density along any direction in which stairs can rise.
_INDICES = np.arange(40)
PROBE_OFFSETS = (0.4 * np.sqrt((_INDICES + 0.5) / len(_INDICES)))[:, None] * np.stack(
    [np.cos(_INDICES * 2.39996), np.sin(_INDICES * 2.39996)], axis=1
)
INNER_PROBE_COUNT = 6  # Those under the target itself.
_FLAT_TOLERANCE = 0.01
_STEP_TOLERANCE = 0.065  # Half of a step's height.
_ANGLES = np.arange(16) * np.pi / 8
_GRADIENTS = np.concatenate(
    [np.zeros((1, 2))]
    + [slope * np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1) for slope in (0.2, 0.4, 0.6, 0.8, 1.05)]
)


class Ground(NamedTuple):
    support_index: int  # The probe that has hit what the target stands on.
    gradient: Array
    height: float  # Of a plane with that gradient that lies above the steps, at the center of the probes.


def fit_ground(heights: Array) -> Ground | None:
    """`heights` has each probe's hit above the target's lowest point, or minus infinity for a miss."""
    inner = heights[:INNER_PROBE_COUNT]
    if not np.isfinite(inner).any():
        return None
    # A target can sink into the ground, and a seat or a table can be above its lowest point.
    is_below = np.isfinite(inner) & (inner < 2 * _FLAT_TOLERANCE)
    is_sunk = not is_below.any() or (is_below.sum() < 2 and inner[is_below].max() < -0.25)
    support = int(
        np.where(np.isfinite(inner) & ~is_below, inner, np.inf).argmin()
        if is_sunk and (np.isfinite(inner) & ~is_below).any()
        else np.where(is_below, inner, -np.inf).argmax()
    )
    flat = Ground(support, np.zeros(2), float(heights[support]))
    is_hit = np.isfinite(heights)
    offsets, rises = PROBE_OFFSETS[is_hit], heights[is_hit] - heights[support]
    if (np.abs(rises) < _FLAT_TOLERANCE).mean() > 0.85:
        return flat
    residuals = rises - _GRADIENTS @ (offsets - PROBE_OFFSETS[support]).T
    # The support can be at either end of its tread.
    inliers = np.concatenate(
        [np.abs(residuals - shift * _STEP_TOLERANCE) < _STEP_TOLERANCE for shift in (0, -0.8, 0.8)]
    )
    is_inlier = inliers[inliers.sum(axis=1).argmax()]
    offsets, rises = offsets[is_inlier], rises[is_inlier]
    if len(rises) < 8 or np.ptp(rises) < _FLAT_TOLERANCE:
        return flat
    gradient = np.linalg.lstsq(np.column_stack([offsets, np.ones(len(rises))]), rises)[0][:2]
    residuals = rises - offsets @ gradient
    return Ground(support, gradient, float(heights[support] + residuals.max() + 0.5 * np.ptp(residuals)))
