"""Cycles' shader stack holds the largest number of targets."""

import numpy as np
import pytest
from bl_ext.user_default import sightline
from support import scenes
from support.dissolves import GREEN, RED, create_occluder, create_target


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["HOLE", "CUTAWAY"])
def test_sixteen_targets_are_visible_with_and_without_the_bake(scene, mode):
    scene.frame_end, scene.cycles.samples = 1, 1
    scenes.create_camera((0, -30, 2), (0, 0, 1))
    targets = [create_target(x) for x in np.linspace(-8, 8, 16)]
    target_mask = scenes.get_color_mask(scenes.render_image(), GREEN)
    create_occluder(-2, scenes.create_material((1, 0, 0), emissive=True), width=14)
    sightline.dissolve_add(targets, mode=mode)
    for _ in range(2):
        pixels = scenes.render_image()
        assert scenes.get_color_mask(pixels, GREEN)[target_mask].mean() > 0.95
        assert scenes.get_color_mask(pixels, RED).any()
        sightline.bake()
