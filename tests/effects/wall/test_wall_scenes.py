"""A bake for each scene that shares a wall, and the bypass of a stale bake."""

import shutil

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon import registry
from bl_ext.user_default.sightline.addon.core.render.process import render_file
from bl_ext.user_default.sightline.addon.core.scene.rna.application import suspend_handlers
from bl_ext.user_default.sightline.addon.core.transaction import Transaction
from support import combined_scene, scenes, walls
from support.faults import assert_atomic, assert_writes_nothing
from support.snapshots import capture_snapshot, find_differences

pytestmark = pytest.mark.gpu


@pytest.fixture
def wall(scene, blend_path):
    """A wall with a bake of 2 frames, on which a cube moves from x = -1 to x = 1 in 3 frames."""
    scene.frame_end, scene.cycles.samples, scene.eevee.taa_render_samples = 2, 1, 1
    wall = walls.create_wall(walls.create_moving_cube(1, 3), resolution=64, line_width=0.2)
    sightline.bake()
    return wall


def render_scene(scene, frame):
    bpy.context.window.scene = scene
    return scenes.render_image(frame=frame)


def has_line(pixels, x):
    return scenes.sample_pixel(pixels, (x, 0, 0)).min() > 0.8


def set_bypassed(scene, is_bypassed, index=0):
    with Transaction():
        registry.get_bakes(scene)[index].set_bypassed(is_bypassed)


def copy_scene(scene, frame_end):
    copy = scene.copy()
    copy.frame_end = frame_end
    return copy


def list_bake_files():
    paths = set()
    flags = {"EXPAND_SEQUENCES", "SKIP_PACKED"}
    bpy.data.file_path_foreach(lambda _block, path, _meta: paths.add(bpy.path.abspath(path)), flags=flags)
    return {path for path in paths if path.endswith(".exr")}


@pytest.mark.parametrize("pack", [False, True])
def test_each_scene_renders_its_own_bake_and_bypass(scene, wall, pack):
    """The second scene ends a frame later, so another scene's bake shows stripes or ink where it must not."""
    second = copy_scene(scene, 3)
    sightline.bake(scene=second, pack=pack), sightline.bake(scene=scene, pack=pack)
    assert sightline.check(scene=scene) == sightline.check(scene=second) == []
    assert has_line(render_scene(second, 3), 1.5)
    assert walls.measure_magenta_fraction(render_scene(scene, 3)) > 0.1
    for bypassed, other in ((scene, second), (second, scene)):
        set_bypassed(bypassed, True)
        assert registry.get_bakes(bypassed)[0].get_stale_reason() is None
        with suspend_handlers(["render_init", "render_pre"]):  # They would end the bypass.
            pixels = render_scene(bypassed, 2)
            assert walls.measure_magenta_fraction(pixels) > 0.1 and pixels[..., 1].max() < 0.05
            assert has_line(render_scene(other, 2), 0.5)
        set_bypassed(bypassed, False)


@pytest.mark.slow
def test_scene_bake_renders_on_a_farm(scene, wall, blend_path, tmp_path):
    bpy.ops.scene.new(type="LINK_COPY")
    bpy.context.scene.frame_end = 3
    sightline.bake()
    bpy.ops.wm.save_mainfile()
    assert list_bake_files() == {str(path) for path in tmp_path.rglob("*.exr")}
    farm_directory = shutil.copytree(tmp_path, tmp_path / "farm")
    shutil.rmtree(tmp_path / "sightline_bakes")
    assert has_line(render_file(farm_directory / blend_path.name, {"frame_current": 3}).pixels, 1.5)


@pytest.mark.eevee
def test_seventeen_scenes_share_a_wall_in_eevee(scene, wall):
    """Their 34 images exceed the 32 samplers of a material, unless the other branches are discarded."""
    scene.render.engine = "BLENDER_EEVEE"
    scenes.set_settings(wall, resolution=16, line_width=0.6, own_range=True, start=3, end=3)
    for _ in range(16):
        sightline.bake(scene=(last := scene.copy()))
    assert has_line(render_scene(last, 3), 1.5)
    sightline.bake(scene=last, pack=True)
    set_bypassed(last, True)
    with suspend_handlers(["render_init", "render_pre"]):
        pixels = render_scene(last, 3)
    assert walls.measure_magenta_fraction(pixels) > 0.1 and pixels[..., 1].max() < 0.05


@pytest.mark.parametrize("is_shared", [False, True])
def test_bypass_is_reverted_exactly(scene, wall, is_shared):
    second = scene.copy() if is_shared else None
    if is_shared:  # The scene keeps the token that its first bypass assigns.
        set_bypassed(scene, True), set_bypassed(scene, False)
    before = capture_snapshot()
    assert_atomic(lambda: set_bypassed(scene, True), fault_count=1)
    assert registry.get_bakes(scene)[0].is_bypassed()
    assert not (second and registry.get_bakes(second)[0].is_bypassed())
    set_bypassed(scene, False)
    assert find_differences(before) == {}


def test_bypass_of_a_duplicate_keeps_the_original(scene, wall):
    scenes.select_objects(wall)
    bpy.ops.object.duplicate()
    set_bypassed(scene, True, index=1)
    assert [bake.is_bypassed() for bake in registry.get_bakes(scene)] == [False, True]


def test_wall_that_is_left_in_one_scene_loses_its_selectors(scene, wall):
    group = walls.get_ink_group(wall)
    node_names, second, third = group.nodes.keys(), copy_scene(scene, 3), copy_scene(scene, 4)
    assert_atomic(lambda: sightline.bake(scene=second), fault_count=0)
    sightline.bake(scene=third)
    assert_writes_nothing(sightline.refresh)
    assert len(list_bake_files()) == 3 * (4 + 5 + 6)
    bpy.context.window.scene = second
    bpy.data.batch_remove([scene, third])
    second.frame_end = 1
    sightline.bake()
    assert (group.nodes.keys(), group.animation_data) == (node_names, None)
    assert len(list_bake_files()) == 3 * 3
    assert len(sightline.wall_delete_unused_bakes()) == 3
    assert sightline.check() == []


def test_scene_bakes_survive_an_upgrade_and_are_removed_with_the_wall(scene, wall):
    second = copy_scene(scene, 3)
    sightline.bake(scene=second)
    expected = render_scene(second, 3)
    for group in bpy.data.node_groups:
        group["sightline"]["group"]["revision"] = 0
    sightline.refresh()
    assert sightline.check(scene=scene) == sightline.check(scene=second) == []
    assert np.array_equal(render_scene(second, 3), expected)
    sightline.remove_all()
    assert combined_scene.find_residual_data() == []
    assert not [block for block in bpy.data.all_ids if block.use_fake_user]
