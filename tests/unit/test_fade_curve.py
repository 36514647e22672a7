"""The Auto Fade curve computed from per-frame occluded fractions."""

import numpy as np
import pytest
from bl_ext.user_default.sightline.addon.effects.dissolve.fade_curve import compute_fade_curve


@pytest.mark.parametrize("seed", range(10))
def test_fade_curve_is_smooth_and_one_at_full_occlusion(seed):
    occluded_fractions = np.random.default_rng(seed).choice([0, 0, 0, 0.2, 1.0], 30).repeat(8)
    curve = compute_fade_curve(occluded_fractions, 24)
    assert (curve[occluded_fractions == 1] == 1).all()
    assert np.abs(np.diff(curve)).max() < 0.25
    assert all(
        stop - start > 1
        for start, stop in np.flatnonzero(np.diff(curve == 0, prepend=False, append=False)).reshape(-1, 2)[
            1:-1
        ]
    )
