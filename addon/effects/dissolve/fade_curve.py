"""When a hole opens and closes, from the occluded fraction of its target on each frame. NumPy only."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

_OCCLUSION_THRESHOLD = 0.3  # A railing occludes a smaller fraction.
_COVERED_THRESHOLD = 0.5  # Unless brief occlusions are ignored, one frame above this opens the hole.
_MIN_OCCLUSION_SECONDS = 0.15  # The hole stays closed for a post that is passed faster.
_MIN_GAP_SECONDS = 0.5  # It stays open between occlusions that are closer, after its ramps.
_OPENING_SECONDS, _CLOSING_SECONDS = 0.3, 0.4
_SMOOTHING_SECONDS = 0.15


def compute_fade_curve(
    occluded_fractions: NDArray[np.floating],
    fps: float,
    cuts: Sequence[int] = (),
    *,
    ignores_brief: bool = True,
) -> NDArray[np.floating]:
    """Return Auto Fade's factor for each frame, which is 1 from the first occluded sample to the last."""
    is_occluded = np.zeros(len(occluded_fractions), bool)
    min_count = min(max(_MIN_OCCLUSION_SECONDS * fps, 1), len(is_occluded))
    for start, stop in find_runs(occluded_fractions > 0):
        occluded_count = np.count_nonzero(occluded_fractions[start:stop] > _OCCLUSION_THRESHOLD)
        is_covered = not ignores_brief and occluded_fractions[start:stop].max() > _COVERED_THRESHOLD
        is_occluded[start:stop] = occluded_count >= min_count or is_covered
    return compute_opening_curve(is_occluded, fps, cuts)


def compute_opening_curve(
    is_occluded: NDArray[np.bool_], fps: float, cuts: Sequence[int] = ()
) -> NDArray[np.floating]:
    """Return a factor that is 1 on each occluded frame. No ramp crosses a cut: the first index of a shot."""
    return np.concatenate([_compute_shot_curve(each, fps) for each in np.split(is_occluded, cuts)])


def smooth_curve(values: NDArray[np.floating], fps: float, cuts: Sequence[int] = ()) -> NDArray[np.floating]:
    """Return the moving average of `values` in each shot."""
    return np.concatenate([_get_windows(each, fps).mean(axis=-1) for each in np.split(values, cuts)])


def compute_lower_envelope(
    values: NDArray[np.floating], fps: float, cuts: Sequence[int] = ()
) -> NDArray[np.floating]:
    """Return a smooth curve that never exceeds `values`."""
    minima = [_get_windows(each, fps).min(axis=-1) for each in np.split(values, cuts)]
    return smooth_curve(np.concatenate(minima), fps, cuts)


def _get_windows(values: NDArray[np.floating], fps: float) -> NDArray[np.floating]:
    radius = round(_SMOOTHING_SECONDS * fps)
    return sliding_window_view(np.pad(values, radius, mode="edge"), 2 * radius + 1)


def _compute_shot_curve(is_occluded: NDArray[np.bool_], fps: float) -> NDArray[np.floating]:
    frames = np.arange(len(is_occluded))
    intervals: list[list[int]] = []
    for start, stop in find_runs(is_occluded):
        if (
            intervals
            and start - intervals[-1][1] < (_MIN_GAP_SECONDS + _OPENING_SECONDS + _CLOSING_SECONDS) * fps
        ):
            intervals[-1][1] = stop - 1
        else:
            intervals.append([start, stop - 1])
    curve = np.zeros(len(frames))
    opening, closing = _OPENING_SECONDS * fps, _CLOSING_SECONDS * fps
    for first, last in intervals:
        span = slice(max(first - ceil(opening), 0), last + ceil(closing) + 1)
        ramps = np.minimum((frames[span] - first) / opening, (last - frames[span]) / closing)
        curve[span] = np.maximum(curve[span], np.clip(1 + ramps, 0, 1))
    return curve * curve * (3 - 2 * curve)


def select_keyframes(first_frame: float, factors: list[float]) -> list[tuple[float, float]]:
    """Return the frame and the factor of each keyframe. A run of equal factors has one at each end."""
    return [
        (first_frame + index, factor)
        for index, factor in enumerate(factors)
        if index == 0 or any(other != factor for other in factors[index - 1 : index + 2])
    ]


def find_cuts(keys: Sequence[object]) -> list[int]:
    """Return each index at which the key, such as the camera's name, differs from the one before."""
    return [index for index in range(1, len(keys)) if keys[index] != keys[index - 1]]


def find_runs(flags: NDArray[np.bool_]) -> list[list[int]]:
    """Return the start and stop index of each run of True."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()
