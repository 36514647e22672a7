"""The intersection of triangles with the wall plane."""

import numpy as np
import pytest
from bl_ext.user_default.sightline.addon.effects.wall import intersection


@pytest.mark.parametrize("seed", range(5))
def test_intersection_of_random_triangles(seed):
    triangles = np.random.default_rng(seed).normal(size=(300, 3, 3))
    crossing_triangles = triangles[(triangles[..., 2].min(axis=1) < 0) & (triangles[..., 2].max(axis=1) > 0)]
    segments = intersection.cut_triangles(triangles)[1].reshape(-1, 2, 2)
    assert len(segments) == len(crossing_triangles)
    for corners, endpoints in zip(crossing_triangles, segments, strict=True):
        weights = np.linalg.solve(corners.T, np.column_stack([endpoints, np.zeros(2)]).T)
        assert weights.sum(axis=0) == pytest.approx(1)
        assert np.sort(weights, axis=0)[0] == pytest.approx(0, abs=1e-8), "endpoints lie on edges"
        assert np.cross(np.cross(*(corners[1:] - corners[0])), [*(endpoints[1] - endpoints[0]), 0])[2] > 0, (
            "segments have a consistent orientation"
        )
