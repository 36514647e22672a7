"""The tile metric that decides whether two renders are equivalent."""

import numpy as np
import pytest
from bl_ext.user_default.sightline.addon.core.numeric import image_metrics


def add_noise(rng, ground_truth):
    return ground_truth + rng.normal(0, 0.05, (*ground_truth.shape[:2], 1))


@pytest.mark.parametrize("seed", range(5))
def test_noise_passes_and_changed_tile_fails(seed):
    rng = np.random.default_rng(seed)
    ground_truth = rng.uniform(0.2, 0.7, (84, 130, 3))
    candidate, first_reference, second_reference = (add_noise(rng, ground_truth) for _ in range(3))
    assert image_metrics.find_bad_tiles(candidate, first_reference, second_reference).shape == (10, 16)
    assert not image_metrics.find_bad_tiles(candidate, first_reference, second_reference).any()
    candidate[16:24, 40:48] += 0.1
    assert np.argwhere(
        image_metrics.find_bad_tiles(candidate, first_reference, second_reference)
    ).tolist() == [[2, 5]]


def test_threshold_matches_specification():
    first_reference, second_reference = np.full((8, 8, 3), 0.54), np.full((8, 8, 3), 0.46)
    threshold = 4 * np.sqrt(0.75 * 0.08**2) / 8 + 0.03 * 0.5 + 0.002
    assert not image_metrics.find_bad_tiles(
        np.full((8, 8, 3), 0.5 + threshold * 0.999), first_reference, second_reference
    ).item()
    assert image_metrics.find_bad_tiles(
        np.full((8, 8, 3), 0.5 - threshold * 1.001), first_reference, second_reference
    ).item()


def test_bad_tile_limit_scales_with_subject_size():
    assert image_metrics.is_same_picture(0.002, 0.2)
    assert not image_metrics.is_same_picture(0.002, 0.01)
    assert not image_metrics.is_same_picture(0.003, 0.2)
