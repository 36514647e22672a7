"""Floor Guard preserves the surfaces under the target, and no others."""

import numpy as np
import pytest
from bl_ext.user_default import sightline
from mathutils import Vector
from support import scenes
from support.dissolves import GREEN, RED, create_target, measure_visible_fraction


def test_slope_under_target_is_preserved():
    scenes.create_camera((0, -6, 6), (0, 0, 1))
    slope = scenes.create_primitive(
        "plane",
        scale=(9, 9, 9),
        material=scenes.create_material((1, 0, 0), emissive=True),
        rotation=(-0.4, 0, 0),
    )
    (hole,) = sightline.dissolve_add([create_target()])
    front_point = slope.matrix_world @ Vector((0.04, -0.04, 0))
    assert scenes.sample_pixel(scenes.render_image(), front_point)[RED] > 0.9
    scenes.set_settings(hole, floor_guard=False)
    assert scenes.sample_pixel(scenes.render_image(), front_point)[RED] < 0.1


@pytest.mark.parametrize("side_view", [0, 1], ids=["from above", "from the side"])
def test_stairs_under_target_are_preserved(side_view):
    """The stairs rise toward an elevated camera, or with `side_view` across its view."""
    scenes.create_camera((5, -2, 8) if side_view else (0, -6, 10), (0, 0, 1), lens=100)
    for step in range(-4, 6):
        color = scenes.create_material((step % 2, 0, step % 3 / 2), emissive=True)
        scenes.create_primitive("cube", (0, -0.35 * step, 0.17 * step - 1), (3, 0.175, 1), color)
    target = create_target()
    target.scale.xy = (0.15, 0.15)
    baseline = scenes.render_image()
    (hole,) = sightline.dissolve_add([target])
    changed_mask = np.abs(scenes.render_image() - baseline).max(axis=-1) > 0.1
    scenes.set_settings(hole, floor_guard=False)
    assert (
        changed_mask.mean()
        < 0.005
        < 0.05
        < (np.abs(scenes.render_image() - baseline).max(axis=-1) > 0.1).mean()
    )


def test_floor_guard_leaves_no_fragments_of_occluders():
    scenes.create_camera((0, -9, 6), (0, 0, 1), lens=120)
    red = scenes.create_material((1, 0, 0), emissive=True)
    for x, z in ((-0.6, 1.4), (0.6, 1.7), (0.5, 2.2)):
        scenes.create_primitive("uv_sphere", (x, -1, z), (0.25,) * 3, red)
    scenes.create_primitive("cube", (0, -1.5, 2), (0.7, 0.2, 1), red)
    (hole,) = sightline.dissolve_add([create_target()])
    scenes.set_settings(hole, radius=3.0)
    assert scenes.render_image()[..., RED].max() < 0.1


def test_floor_guard_does_not_preserve_low_occluder():
    scenes.create_camera((0, -6, 3), (0, 0, 1))
    target = create_target()
    target_mask = scenes.get_color_mask(scenes.render_image(), GREEN)
    scenes.create_primitive("cube", (0, -1, 0.4), (3, 0.3, 0.4))
    assert measure_visible_fraction(target_mask) < 0.8
    sightline.dissolve_add([target])
    assert measure_visible_fraction(target_mask) > 0.99
