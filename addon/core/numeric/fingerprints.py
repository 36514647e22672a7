"""Fingerprints are numbers near 1 and not hashes, because another processor rounds differently."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_WAVE_VECTORS = np.array([[19.0, 7.0, 11.0], [-5.0, 23.0, 13.0], [11.0, -13.0, 29.0]])


def compute_point_fingerprint(
    points: NDArray[np.floating], scale: float = 1.0, phase: float = 0.0
) -> NDArray[np.floating]:
    """Return three numbers that change with any visible change to `points`, and not with rounding."""
    waves = np.sin(points @ (_WAVE_VECTORS * scale).astype(points.dtype) + phase)
    return waves.sum(axis=0, dtype=np.float64) / (4 * max(len(points), 1) ** 0.75)


def matches_fingerprint(stored: Sequence[float], current: Sequence[float]) -> bool:
    return len(stored) == len(current) and np.allclose(stored, current, rtol=2e-5, atol=2e-5)
