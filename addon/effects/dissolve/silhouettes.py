"""Points on a target that evenly cover its image. NumPy only."""

from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.floating]

_POINTS_PER_CELL_AREA = 3
_MIN_POINT_COUNT, _MAX_POINT_COUNT = 4, 4000  # For each mesh.
# The increments of a low-discrepancy sequence in three dimensions.
_INCREMENTS = np.array([0.8191725134, 0.6710436067, 0.5497004779])


def create_sequence(count: int) -> Array:
    """Return `count` evenly distributed points in the unit cube."""
    return (0.5 + np.arange(count)[:, None] * _INCREMENTS) % 1


class SurfaceSampler:
    """It keeps each mesh's sample positions on its triangles, so that they follow its deformation."""

    def __init__(self) -> None:
        self._samples: dict[Hashable, tuple[tuple[int, int], NDArray[np.intp], Array]] = {}

    def sample_mesh(
        self, key: Hashable, positions: Array, triangles: NDArray[np.int32], axes: Array, cell_size: float
    ) -> Array:
        """Return points on the mesh in its local space. `axes` scales that to world space."""
        topology, samples = (len(positions), len(triangles)), self._samples.get(key)
        if samples is None or samples[0] != topology:
            corners = positions[triangles] @ axes
            normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
            areas = np.linalg.norm(normals, axis=1).cumsum() / 2
            if not (len(areas) and areas[-1] > 0):
                return np.empty((0, 3))
            count = np.clip(
                areas[-1] / cell_size**2 * _POINTS_PER_CELL_AREA, _MIN_POINT_COUNT, _MAX_POINT_COUNT
            )
            sequence = create_sequence(int(count))
            root, fraction = np.sqrt(sequence[:, 1]), sequence[:, 2]
            weights = np.stack([1 - root, root * (1 - fraction), root * fraction], axis=1)
            samples = self._samples[key] = (
                topology,
                np.searchsorted(areas, sequence[:, 0] * areas[-1]),
                weights,
            )
        return np.einsum("nk,nki->ni", samples[2], positions[triangles[samples[1]]])


def sample_ellipsoid(center: Array, half_sizes: Array) -> Array:
    sequence = create_sequence(600)
    heights, angles = 2 * sequence[:, 0] - 1, 2 * np.pi * sequence[:, 1]
    radii = np.sqrt(1 - heights**2)
    return center + np.stack([radii * np.cos(angles), radii * np.sin(angles), heights], axis=1) * half_sizes


def select_silhouette(points: Array, view_axes: Array, cell_size: float) -> Array:
    """Return one point for each occupied cell of a grid across the view, at the depth of its nearest one.

    `view_axes` has the directions right, up and toward the camera as rows.
    """
    projected = (points - points[0]) @ view_axes.T
    cells = np.floor(projected[:, :2] / cell_size + 0.37).astype(np.int64)
    _, firsts, groups = np.unique(cells[:, 0] * 2**20 + cells[:, 1], return_index=True, return_inverse=True)
    depths = np.full(len(firsts), -np.inf)
    np.maximum.at(depths, groups, projected[:, 2])
    return points[firsts] + (depths - projected[firsts, 2])[:, None] * view_axes[2]
