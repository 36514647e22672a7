"""sample.blend, rendered in an empty directory without the add-on and compared with the README images."""

import shutil

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.baking.dirty_tracking import BakeState
from bl_ext.user_default.sightline.addon.core.render.process import render_file
from bl_ext.user_default.sightline.addon.handlers import bake_sync
from support import scenes
from support.scenes import CHECKOUT

SAMPLE_PATH = CHECKOUT / "sample.blend"
SCENE_NAMES = ["Wall Slice", "Wall Slice Waves", "Dissolve", "Portal", "Hair Cull", "Hair Cull Second View"]
LOW_QUALITY_SETTINGS = {
    "render.resolution_percentage": 20,
    "cycles.samples": 8,
    "eevee.taa_render_samples": 1,
}


def compute_block_means(pixels):
    """Return the mean color of each block in a 9 x 16 grid."""
    return pixels[..., :3].reshape(9, len(pixels) // 9, 16, -1, 3).mean(axis=(1, 3))


def read_published_block_means(name):
    return compute_block_means(
        scenes.read_image(CHECKOUT / "docs" / "images" / f"{name.lower().replace(' ', '_')}.png") ** 2.2
    )


def compute_correlation(first, second):
    return np.corrcoef(*((image - image.mean(axis=(0, 1))).ravel() for image in (first, second)))[0, 1]


@pytest.mark.slow
@pytest.mark.parametrize("name", SCENE_NAMES)
def test_scene_renders(engine, tmp_path, name):
    copy_path = shutil.copy(SAMPLE_PATH, tmp_path / "sample.blend")
    pixels = render_file(copy_path, LOW_QUALITY_SETTINGS | {"render.engine": engine}, scene=name).pixels
    # The published images are Cycles renders, and EEVEE has no indirect light.
    assert compute_correlation(compute_block_means(pixels.clip(0, 1)), read_published_block_means(name)) > (
        0.97 if engine == "CYCLES" else 0.8
    )


def test_sample_is_small_self_contained_and_up_to_date():
    assert SAMPLE_PATH.stat().st_size < 10_000_000
    bpy.ops.wm.open_mainfile(filepath=str(SAMPLE_PATH))
    assert sorted(bpy.data.scenes.keys()) == sorted(SCENE_NAMES)
    assert set(bake_sync.read_states(bpy.data.scenes).values()) == {BakeState.CURRENT}
    assert not any(bpy.utils.blend_paths(packed=False))
    assert [finding for scene in bpy.data.scenes for finding in sightline.check(scene=scene)] == []


@pytest.mark.slow
def test_demo_command_reproduces_published_images(tmp_path):
    result = scenes.run_blender("-c", "sightline", "demo", "--out", tmp_path / "new")
    assert result.returncode == 0 and "warning" not in result.stderr, result.stderr
    for name in SCENE_NAMES:
        path = tmp_path / "new" / f"{name.lower().replace(' ', '_')}.png"
        assert str(path) in result.stdout
        assert (
            np.abs(
                compute_block_means(scenes.read_image(path) ** 2.2) - read_published_block_means(name)
            ).max()
            < 0.03
        )
