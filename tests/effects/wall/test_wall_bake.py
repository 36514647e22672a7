"""Wall bakes: their files, their renders and their invalidation."""

import os
import shutil

import bpy
import gpu
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.api import scene as scene_api
from bl_ext.user_default.sightline.addon.core.render.process import render_file
from bl_ext.user_default.sightline.addon.effects.wall import frame_writing
from support import scenes, walls
from support.snapshots import capture_snapshot, find_differences
from support.walls import create_moving_cube, measure_magenta_fraction


@pytest.mark.slow
@pytest.mark.gpu
@pytest.mark.parametrize("pack", [False, True])
def test_single_frame_renders_without_addon(scene, engine, blend_path, tmp_path, pack):
    scene.frame_start, scene.frame_end = -5, 6
    walls.create_wall(create_moving_cube(-5, 6), line_width=0.08)
    assert sightline.bake(pack=pack) == ['Wall "Wall"']
    bpy.ops.wm.save_mainfile()
    farm_directory = tmp_path / "farm ü#"
    farm_directory.mkdir()
    shutil.move(blend_path, farm_directory)
    (shutil.rmtree if pack else lambda bake_directory: shutil.move(bake_directory, farm_directory))(
        tmp_path / "sightline_bakes"
    )
    pixels = render_file(farm_directory / blend_path.name, {"frame_current": 6}).pixels[..., :3]
    assert scenes.sample_pixel(pixels, (1.49, 0, 0)).min() > 0.8, "the line"
    red, _, blue = scenes.sample_pixel(pixels, (-0.5, 0, 0))
    assert blue > 0.3 > 0.05 > red, "the trail"
    assert scenes.sample_pixel(pixels, (0, 1.7, 0)).max() < 0.01, "the wall without ink"


@pytest.mark.slow
@pytest.mark.gpu
@pytest.mark.parametrize("pack", [False, True])
def test_ink_follows_time_stretching(scene, engine, blend_path, pack):
    walls.create_wall(create_moving_cube(1, 6), line_width=0.08)
    sightline.bake()
    scene.render.frame_map_new = 200
    assert sightline.bake(pack=pack)
    for frame in (9, 4):
        leading_edge_x = -0.5 + 2 * (frame / 2 - 1) / 5
        assert scenes.sample_pixel(scenes.render_image(frame=frame), (leading_edge_x, 0, 0)).min() > 0.8


@pytest.mark.slow
@pytest.mark.gpu
def test_packed_bake_matches_unpacked_bake(blend_path):
    walls.create_wall(create_moving_cube())
    sightline.bake()
    unpacked_renders = [scenes.render_image(frame=frame) for frame in (0, 1, 7, 12, 13)]
    sightline.bake(pack=True)
    for frame, expected in zip((0, 1, 7, 12, 13), unpacked_renders, strict=True):
        assert np.abs(scenes.render_image(frame=frame) - expected).max() < 0.02


@pytest.mark.gpu
def test_missing_frames_render_error_pattern(engine, blend_path):
    wall = walls.create_wall(create_moving_cube())
    assert measure_magenta_fraction(scenes.render_image(frame=3)) > 0.1, "never baked"
    sightline.bake()
    (walls.get_bake_directory(wall) / "trail_0005.exr").unlink()
    assert measure_magenta_fraction(scenes.render_image(frame=3)) == 0
    assert measure_magenta_fraction(scenes.render_image(frame=5)) > 0.1
    assert measure_magenta_fraction(scenes.render_image(frame=20)) > 0.1, "past the baked range"
    assert "trail_0005.exr" in sightline.check()[0].message


@pytest.mark.slow
@pytest.mark.gpu
@pytest.mark.parametrize(("fps", "resolution"), [(60, 512), (24, 2048)])
def test_look_does_not_depend_on_frame_rate_or_resolution(scene, blend_path, fps, resolution):
    cube = create_moving_cube(0, 12)
    scene.frame_start, scene.cycles.samples = 0, 64
    wall = walls.create_wall(cube, resolution=512)
    sightline.bake()
    expected = scenes.render_image(frame=12)
    scene.render.fps, scene.frame_end = fps, fps // 2
    cube.animation_data_clear()
    scenes.insert_keyframes(cube, "location", {0: (-1, 0, 0), fps // 2: (1, 0, 0)})
    scenes.set_settings(wall, resolution=resolution)
    sightline.bake()
    assert np.abs(scenes.render_image(frame=fps // 2) - expected).sum() < 0.05 * expected.sum()


@pytest.mark.slow
@pytest.mark.gpu
def test_looks_render_distinct_images(blend_path):
    wall = walls.create_wall(create_moving_cube())
    scenes.create_sky((0.2, 0.2, 0.2))
    sightline.bake()
    images = []
    for look in ("GLOW", "CONTOUR", "PAINT", "SMOKE", "PAPER"):
        sightline.wall_look(wall, look)
        images.append(scenes.render_image(frame=12))
    assert (
        min(np.abs(first - second).mean() for index, first in enumerate(images) for second in images[:index])
        > 0.02
    )
    assert sightline.check() == []


@pytest.mark.slow
@pytest.mark.gpu
def test_vulkan_bakes_the_same_frames(blend_path):
    wall = walls.create_wall(create_moving_cube(), swirl=0.3, mode=1)
    bpy.ops.wm.save_mainfile()
    sightline.bake()
    expected = [walls.read_baked_frame(wall, layer, 12) for layer in ("line", "trail")]
    result = scenes.run_blender("--gpu-backend", "vulkan", "-c", "sightline", "bake", blend_path)
    assert result.returncode == 0, result.stderr
    bpy.ops.wm.open_mainfile(filepath=str(blend_path))
    for layer, expected_pixels in zip(("line", "trail"), expected, strict=True):
        assert (
            np.abs(walls.read_baked_frame(bpy.data.objects["Wall"], layer, 12) - expected_pixels).max() < 0.02
        )


@pytest.mark.slow
@pytest.mark.gpu
@pytest.mark.parametrize(
    "edit",
    [
        lambda cube, wall: scenes.insert_keyframes(cube, "location", {6: (0, 0.05, 0)}),
        lambda cube, wall: setattr(cube.data.vertices[0].co, "x", -1.05),
        lambda cube, wall: cube.modifiers.new("Bevel", "BEVEL"),
        lambda cube, wall: scenes.set_settings(cube, ink=2),
        lambda cube, wall: scenes.set_settings(wall, spread=0.17),
        lambda cube, wall: setattr(wall.location, "x", 0.02),
        lambda cube, wall: setattr(bpy.context.scene.render, "fps", 25),
        lambda cube, wall: setattr(bpy.context.scene, "frame_end", 13),
    ],
)
def test_edit_makes_the_bake_stale(blend_path, edit):
    cube = create_moving_cube()
    wall = walls.create_wall(cube)
    sightline.bake()
    scenes.create_primitive("monkey")
    cube.name, wall.name = "Renamed", "Also renamed"
    assert sightline.check() == []
    assert sightline.bake() == []
    edit(cube, wall)
    assert [finding.fix for finding in sightline.check()] == ["sightline.bake"]


@pytest.mark.slow
@pytest.mark.gpu
@pytest.mark.parametrize("failure", ["cancelled", "disk full"])
def test_failed_bake_preserves_previous_bake(scene, blend_path, monkeypatch, failure):
    wall = walls.create_wall(create_moving_cube())
    sightline.bake()
    scenes.set_settings(wall, spread=0.5)
    before, files = capture_snapshot(), set(blend_path.parent.rglob("*"))
    if failure == "cancelled":
        task = scene_api.iter_bake_steps(scene, False)
        next(task), next(task), task.close()
    else:
        monkeypatch.setattr(frame_writing, "write_image", lambda *_: open("/dev/full", "wb", 0).write(b"x"))  # noqa: PTH123, SIM115
        with pytest.raises(sightline.SightlineError, match="No space left"):
            sightline.bake()
    assert find_differences(before) == {}
    assert set(blend_path.parent.rglob("*")) == files


def test_missing_gpu_driver_is_reported(blend_path):
    walls.create_wall(create_moving_cube())
    bpy.ops.wm.save_mainfile()
    before = blend_path.read_bytes()
    driverless_environment = {
        "__EGL_VENDOR_LIBRARY_FILENAMES": "absent",
        "VK_DRIVER_FILES": "absent",
        "DISPLAY": "",
    }
    result = scenes.run_blender(
        "-c", "sightline", "bake", blend_path, env=os.environ | driverless_environment
    )
    assert (result.returncode, "needs OpenGL" in result.stderr) == (1, True), result.stderr
    assert blend_path.read_bytes() == before
    assert not (blend_path.parent / "sightline_bakes").exists()


@pytest.mark.gpu
def test_resolution_above_device_limit_is_rejected(blend_path, monkeypatch):
    monkeypatch.setattr(gpu.capabilities, "max_texture_size_get", lambda: 128)
    walls.create_wall(create_moving_cube())
    with pytest.raises(sightline.SightlineError, match="limit of 128"):
        sightline.bake()


@pytest.mark.gpu
def test_line_and_trail_outputs_in_user_material(blend_path):
    wall = walls.create_wall(create_moving_cube(), line_width=0.08)
    sightline.bake()
    wall.hide_render = True
    tree = (material := scenes.create_material((1, 1, 1), emissive=True)).node_tree
    ink, color = tree.nodes.new("ShaderNodeGroup"), tree.nodes.new("ShaderNodeCombineColor")
    ink.node_tree = bpy.data.node_groups["Ink of Wall"]
    tree.links.new(ink.outputs["Line"], color.inputs["Red"])
    tree.links.new(ink.outputs["Trail"], color.inputs["Green"])
    tree.links.new(color.outputs[0], tree.nodes["Principled BSDF"].inputs["Emission Color"])
    scenes.create_primitive("plane", (0.3, 0, -1), (5, 5, 5), material)
    pixels = scenes.render_image(frame=12)
    assert scenes.sample_pixel(pixels, (1.49, 0, 0))[0] > 0.8
    assert scenes.sample_pixel(pixels, (-0.5, 0, 0))[:2] == pytest.approx(
        (0, walls.read_baked_frame(wall, "trail", 12)[128, 96]), abs=0.03
    )


@pytest.mark.gpu
def test_custom_range_directory_and_pre_roll(blend_path):
    wall = walls.create_wall(create_moving_cube())
    sightline.bake()
    expected = walls.read_baked_frame(wall, "trail", 9)
    scenes.set_settings(wall, own_range=True, start=9, end=10, pre_roll=8, folder="//other place/")
    sightline.bake()
    assert walls.get_bake_directory(wall).parent == blend_path.parent / "other place"
    assert np.array_equal(walls.read_baked_frame(wall, "trail", 1), expected)
    assert scenes.render_image(frame=12).max() == 0


@pytest.mark.gpu
def test_duplicate_gets_separate_bake(blend_path):
    wall = walls.create_wall(create_moving_cube())
    sightline.bake()
    bake_directory = walls.get_bake_directory(wall)
    scenes.select_objects(wall)
    bpy.ops.object.duplicate()
    duplicate = bpy.context.object
    duplicate.location.y = 0.3
    assert sightline.bake() == [f'Wall "{duplicate.name}"']
    assert walls.get_bake_directory(duplicate) != walls.get_bake_directory(wall) == bake_directory
    assert sightline.check() == []


@pytest.mark.slow
@pytest.mark.gpu
def test_only_unreferenced_bakes_are_deleted(blend_path, tmp_path):
    wall, bake_directories = walls.create_wall(create_moving_cube()), []
    (tmp_path / "elsewhere").mkdir()
    for spread in (0.1, 0.2, 0.3, 0.4):
        scenes.set_settings(wall, spread=spread)
        sightline.bake()
        bake_directories.append(walls.get_bake_directory(wall))
        if spread == 0.1:
            bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "elsewhere" / "copy.blend"), copy=True)
        if spread == 0.3:
            bpy.ops.wm.save_mainfile()
    assert sightline.wall_delete_unused_bakes() == [bake_directories[1]]
    assert [directory.exists() for directory in bake_directories] == [True, False, True, True]


@pytest.mark.gpu
def test_ink_on_an_existing_mesh_shows_on_both_sides(scene, blend_path):
    cube = create_moving_cube()
    floor = scenes.create_primitive(
        "circle", radius=2, fill_type="NGON", material=scenes.create_material((0.2, 0, 0), emissive=True)
    )
    scenes.set_settings(sightline.wall_add([cube], surface=floor), line_width=0.08)
    sightline.bake()
    for height in (9, -9):
        scene.camera.location.z, scene.camera.rotation_euler.x = height, np.pi * (height < 0)
        pixels = scenes.render_image(frame=12)
        assert scenes.sample_pixel(pixels, (1.49, 0, 0)).min() > 0.8
        assert scenes.sample_pixel(pixels, (0, 1.7, 0)) == pytest.approx((0.2, 0, 0), abs=0.01)


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["rectangle", "mirrored rectangle", "surface", "subdivided"])
def test_applied_transform_keeps_ink_and_depth_coloring(scene, kind):
    scene.frame_end, scene.cycles.samples = 3, 4
    cube = scenes.create_primitive(
        "cube", (0.3, 0.2, 0.4), (0.4, 0.6, 0.9), scenes.create_material((0, 1, 0), emissive=True)
    )
    if kind == "surface":
        surface = scenes.create_primitive("circle", radius=2, fill_type="NGON")
        wall, surface.hide_render = sightline.wall_add([cube], surface=surface, resolution=128), True
    else:
        wall = walls.create_wall(cube, resolution=128, drift=(6.0, 0.0))
    scenes.set_settings(wall, line_width=0.2)
    scenes.select_objects(wall)
    if kind == "subdivided":
        scenes.set_settings(wall, drift=(0.0, 0.0))
        wall.modifiers.new("Grid", "SUBSURF").subdivision_type = "SIMPLE"
        bpy.ops.object.modifier_apply(modifier="Grid")
    wall.location, wall.rotation_euler = (0.2, 0.1, 0.5), (1.2, 0.3, 0.4)
    wall.scale = (-1.2 if "mirrored" in kind else 1.2, 0.8, 1)
    scenes.create_camera((6, -7, 3), (0, 0, 0.5))
    sightline.bake()
    expected = scenes.render_image(frame=3)
    assert all(mask.sum() > 30 for mask in (scenes.get_color_mask(expected, 1), expected.min(axis=2) > 0.7))
    bpy.ops.object.transform_apply()
    sightline.bake()
    assert sightline.check() == []
    assert (np.abs(scenes.render_image(frame=3) - expected).max(axis=2) > 0.2).sum() < 10


def test_depth_coloring_follows_the_wall(engine):
    crossing_cube = scenes.create_primitive(
        "cube", scale=(0.5, 0.5, 1.5), material=scenes.create_material((0, 1, 0), emissive=True)
    )
    unrelated_cube = scenes.create_primitive(
        "cube", (1.4, 0, 0), (0.3, 0.3, 1.5), crossing_cube.active_material
    )
    wall = walls.create_wall(
        crossing_cube, behind=3, band_width=0.2, band_color=(1.0, 0.0, 0.0), band_glow=1.0
    )
    wall.location.z = 0.5
    scenes.create_camera((0, -9, 0.5), (0, 0, 0.5), type="ORTHO", ortho_scale=6)
    pixels = scenes.render_image()
    for point, color in (
        ((0, 0, 1), (0, 1, 0)),
        ((0, 0, 0.54), (1, 0, 0)),
        ((0, 0, 0), (0, 0, 0)),
        (unrelated_cube.location, (0, 1, 0)),
    ):
        assert scenes.sample_pixel(pixels, point) == pytest.approx(color, abs=0.1)


@pytest.mark.gpu
def test_removal_restores_state(blend_path):
    cube, sphere = (
        create_moving_cube(),
        scenes.create_primitive("uv_sphere", material=scenes.create_material((1, 1, 1))),
    )
    before = capture_snapshot()
    scenes.select_objects(cube)
    bpy.ops.sightline.wall_add(size=(3, 2), location=(0, 0, 0), rotation=(0, 0, 0), resolution=64)
    wall = bpy.context.object
    assert tuple(wall.dimensions) == (3, 2, 0)
    scenes.select_objects(sphere, wall)
    bpy.ops.sightline.wall_objects_add()
    bpy.ops.sightline.bake()
    assert walls.read_baked_frame(wall, "line", 1).shape == (43, 64)
    bpy.ops.sightline.wall_objects_remove()
    bpy.ops.sightline.wall_remove()
    assert find_differences(before) == {}


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [({"resolution": 10**6}, "resolution"), ({"size": (0, 1)}, "size"), ({"look": "X"}, "look")],
)
def test_invalid_arguments_are_rejected(options, expected_message):
    before = capture_snapshot()
    with pytest.raises(sightline.SightlineError, match=expected_message):
        sightline.wall_add(**options)
    assert find_differences(before) == {}
