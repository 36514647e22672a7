"""The outline of a window that is not a rectangle, as a distance field. NumPy only."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

RESOLUTION = 512
_MAX_DISTANCE = 4.0  # In texels from the outline. The field is constant beyond it.


def compute_distance_field(
    points: NDArray[np.floating], faces: Sequence[Sequence[int]]
) -> NDArray[np.floating]:
    """Return values above 0.5 inside `faces`, over the square from -1 to 1. Filtering gives a clean edge."""
    texels = (points + 1) * RESOLUTION / 2 - 0.5
    counts_by_index = Counter(
        frozenset(edge) for face in faces for edge in zip(face, [*face[1:], face[0]], strict=True)
    )
    # Counting by position also joins faces that share no vertices, as in imported meshes.
    counts_by_position = Counter(
        frozenset(tuple(texels[index].round(3)) for index in edge)
        for edge, count in counts_by_index.items()
        if count % 2
    )
    crossing_counts = np.zeros((RESOLUTION, RESOLUTION + 1), int)
    distances = np.full((RESOLUTION, RESOLUTION), _MAX_DISTANCE)
    for edge in (edge for edge, count in counts_by_position.items() if count % 2 and len(edge) == 2):
        start, end = np.array(sorted(edge, key=lambda point: point[1]))
        span = end - start
        rows = np.arange(*np.clip(np.ceil([start[1], end[1]]), 0, RESOLUTION).astype(int).tolist())
        if len(rows):
            columns = start[0] + (rows - start[1]) * span[0] / span[1]
            crossing_counts[rows, np.clip(np.ceil(columns), 0, RESOLUTION).astype(int)] += 1
        low = np.clip(np.minimum(start, end) - _MAX_DISTANCE, 0, RESOLUTION).astype(int)
        high = np.clip(np.maximum(start, end) + _MAX_DISTANCE + 1, 0, RESOLUTION).astype(int)
        offsets = np.stack(np.meshgrid(*map(np.arange, low, high)), axis=-1) - start
        fractions = np.clip(offsets @ span / (span @ span), 0, 1)
        region = distances[low[1] : high[1], low[0] : high[0]]
        np.minimum(region, np.linalg.norm(offsets - fractions[..., None] * span, axis=-1), out=region)
    is_inside = crossing_counts.cumsum(axis=1)[:, :RESOLUTION] % 2 == 1
    return 0.5 + np.where(is_inside, distances, -distances) / (2 * _MAX_DISTANCE)
