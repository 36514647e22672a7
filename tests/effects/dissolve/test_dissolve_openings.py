"""With its bake, a hole opens only what hides its target. The reference is a render with no effect."""

import pickle

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon import registry
from bl_ext.user_default.sightline.addon.core.baking.tasks import run_task
from bl_ext.user_default.sightline.addon.core.render.process import render_file
from bl_ext.user_default.sightline.addon.core.transaction import Transaction
from support import scenes
from support.combined_scene import find_residual_data
from support.dissolves import GREEN, RED, create_occluder, create_target, measure_visible_fraction
from support.faults import assert_atomic, assert_writes_nothing
from support.snapshots import capture_snapshot, find_differences

BLUE = 2


@pytest.fixture
def target(scene):
    scene.render.resolution_x, scene.render.resolution_y, scene.frame_end = 96, 72, 2
    scene.cycles.samples, scene.eevee.taa_render_samples = 2, 1
    scene.cycles.filter_width = scene.render.filter_size = 0.01
    scenes.create_sky((0.3, 0.3, 0.3))
    scenes.create_camera((0, -9, 3), (0, 0, 0.9), lens=70)
    return create_target()


def create_box(location, half_size, channel=RED):
    material = scenes.create_material(np.eye(3)[channel], emissive=True)
    return scenes.create_primitive("cube", location, half_size, material)


def render_mask(channel, frame=None):
    return scenes.get_color_mask(scenes.render_image(frame=frame), channel)


def add_baked_hole(target, mode="HOLE", preset="CLEAN"):
    (hole,) = sightline.dissolve_add([target], mode=mode)
    sightline.dissolve_preset(preset)
    sightline.bake()
    return hole


@pytest.mark.parametrize("kind", ["object", "collection instance", "vertex instance"])
def test_only_the_instance_that_hides_the_target_opens(scene, engine, target, kind):
    target_mask = render_mask(GREEN)
    hiding, beside = create_box((0, -2, 1.4), (0.2, 0.1, 1.4)), create_box((0.6, -2, 1.4), (0.2, 0.1, 1.4))
    hiding.name = "Säule 柱"
    if kind == "collection instance":
        scene.collection.children.unlink(kit := scenes.create_collection("Kit", hiding, beside))
        bpy.ops.object.collection_instance_add(collection=kit.name)
    elif kind == "vertex instance":
        bpy.data.objects.remove(beside)
        (mesh := bpy.data.meshes.new("Points")).from_pydata([(0, 0, 0), (0.6, 0, 0)], [], [])
        scene.collection.objects.link(instancer := bpy.data.objects.new("Points", mesh))
        hiding.parent, instancer.instance_type = instancer, "VERTS"
    expected = render_mask(RED)[:, 56:]
    add_baked_hole(target)
    pixels = scenes.render_image()
    assert scenes.get_color_mask(pixels, GREEN)[target_mask].mean() > 0.99
    assert expected.any() and (scenes.get_color_mask(pixels, RED)[:, 56:] == expected).all()


@pytest.mark.parametrize("mode", ["HOLE", "OBJECT"])
def test_brief_occlusion_opens_and_other_frames_are_unchanged(scene, target, mode):
    scene.frame_end, target_mask = 30, render_mask(GREEN)
    post = create_box((0.7, -2, 1.4), (0.3, 0.1, 1.4))
    scenes.insert_keyframes(post, "location", {14: (0.7, -2, 1.4), 15: (0, -2, 1.4), 16: (0.7, -2, 1.4)})
    action, expected = post.animation_data.action, scenes.render_image(frame=1)
    add_baked_hole(target, mode)
    assert all((scenes.render_image(frame=frame) == expected).all() for frame in (7, 25))
    counts = [render_mask(RED, frame).sum() for frame in (7, 11, 13, 14)]
    assert counts == sorted(counts, reverse=True) and counts[0] > counts[2]
    assert render_mask(GREEN, 15)[target_mask].mean() > 0.99
    assert post.animation_data.action == action and not post.animation_data.drivers and not post.keys()


def test_opening_does_not_ease_across_a_camera_cut(scene, target):
    scene.frame_end, front = 4, scene.camera
    for frame, camera in ((1, front), (3, scenes.create_camera((5, -7, 3), (0, 0, 0.9), lens=70))):
        scene.timeline_markers.new("Cut", frame=frame).camera = camera
    create_box((0, -1.2, 1), (0.2, 0.1, 1))
    expected = scenes.render_image(frame=3)
    add_baked_hole(target)
    assert (scenes.render_image(frame=3) == expected).all()
    assert scenes.sample_pixel(render_mask(GREEN, 2), (0, 0, 1))


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["HOLE", "OBJECT", "CUTAWAY"])
def test_missing_or_stale_bake_and_other_frames_show_the_plain_hole(scene, target, blend_path, mode):
    wall = create_box((20, -2, 1), (3, 0.1, 3))
    scenes.insert_keyframes(wall, "location", {2: (20, -2, 1), 3: (0, -2, 1)})
    (hole,) = sightline.dissolve_add([target])
    sightline.set_inputs(sightline.dissolve_look(), {"Noise Speed": 0.0})
    scenes.set_settings(hole, occluders_only=False)
    expected = scenes.render_image(frame=3)
    scenes.set_settings(hole, occluders_only=True)
    sightline.dissolve_add([target], mode=mode)
    assert scenes.render_image() == pytest.approx(expected, abs=1e-3)
    assert sightline.bake() == ['Dissolve of "Cylinder"']
    bpy.ops.wm.save_mainfile()
    assert render_file(blend_path).pixels[..., :3] == pytest.approx(expected, abs=1e-2)
    wall.animation_data_clear()
    wall.location.x = 0
    assert scenes.render_image(frame=1) == pytest.approx(expected, abs=1e-3)
    assert [finding.fix for finding in sightline.check()] == ["sightline.bake"]


def test_narrowed_range_uses_the_bake_and_a_renamed_occluder_still_opens(scene, target):
    scene.frame_end, target_mask = 6, render_mask(GREEN)
    hiding, _ = create_box((0, -2, 1.4), (0.2, 0.1, 1.4)), create_box((0.6, -2, 1.4), (0.2, 0.1, 1.4), BLUE)
    expected = render_mask(BLUE)
    add_baked_hole(target)
    scene.frame_start, scene.frame_end = 2, 3
    assert (render_mask(BLUE, 2) == expected).all()
    scene.frame_start, scene.frame_end, hiding.name = 1, 6, "Renamed"
    assert measure_visible_fraction(target_mask) > 0.99


@pytest.mark.slow
def test_viewport_from_another_angle_shows_the_plain_hole(scene, target, blend_path):
    """With its hole enabled in renders, a render does the viewport's test, here with no add-on to notice."""
    side = scene.camera.copy()
    scene.collection.objects.link(side)
    side.location = (9, 0, 3)
    scenes.aim_object(side, (0, 0, 0.9))
    create_box((0.8, 0, 1), (0.1, 1.5, 1.5))
    hole = add_baked_hole(target)
    assert scene.evaluated_get(bpy.context.evaluated_depsgraph_get())["sightline_dissolve0_camera"][3] == 1
    expected = render_mask(RED)
    bpy.ops.wm.save_mainfile()
    for camera in (scene.camera, side):
        setup = (
            f"import bpy; objects = bpy.data.objects; objects['{hole.name}'].hide_render = False;"
            f"bpy.context.scene.camera = objects['{camera.name}']"
        )
        output = blend_path.with_name("view")
        scenes.run_blender(
            "-b", "--factory-startup", blend_path, "--python-expr", setup, "-o", output, "-f", 1
        )
        pixels = scenes.read_image(f"{output}0001.exr")[..., :3]
        assert scenes.get_color_mask(pixels, GREEN)[36, 48]
        assert camera == side or (scenes.get_color_mask(pixels, RED) == expected).all()


def test_level_in_one_mesh_opens_only_for_the_target_that_it_hides(target):
    target.location.x, other = -1, create_target(1.2)
    pieces = create_box((-0.8, -2, 1.4), (0.3, 0.1, 1.4)), create_box((1.5, -2, 1.4), (0.2, 0.1, 1.4))
    scenes.select_objects(*pieces)
    bpy.ops.object.join()
    expected = render_mask(RED)
    sightline.dissolve_add([target, other])
    sightline.dissolve_preset("CLEAN")
    sightline.bake()
    assert scenes.sample_pixel(render_mask(GREEN), (-1, 0, 1))
    assert (render_mask(RED) == expected)[:, 60:].all()


@pytest.mark.parametrize("mode", ["HOLE", "OBJECT", "CUTAWAY"])
@pytest.mark.parametrize("gap", [0.002, 0.0, -0.05], ids=["above the floor", "coplanar", "sunk"])
def test_cut_solid_and_the_floor_under_it_are_not_black(scene, target, gap, mode):
    scene.cycles.samples, paint = 8, scenes.create_material((0.7, 0.6, 0.5))
    scenes.create_camera((4, -6, 3), (0, 0, 0.9))
    scenes.create_primitive("cube", (0, 0, -0.5), (15, 15, 0.5), paint)
    scenes.create_primitive("cube", (0.2, -0.8, 0.75 + gap), (0.9, 0.4, 0.75), paint)
    add_baked_hole(target, mode, "BURN")
    pixels = scenes.render_image()
    assert scenes.sample_pixel(pixels, (0, 0, 0.7))[GREEN] > 0.9
    assert (pixels.max(axis=-1) < 0.01).sum() <= 2


@pytest.mark.eevee
def test_cut_solid_is_lit_in_eevee_with_no_light(scene, target):
    scene.render.engine = "BLENDER_EEVEE"
    scenes.create_sky((0, 0, 0))
    create_box((0, 2, 1), (9, 0.1, 9), BLUE), create_box((0, 0, -0.5), (15, 15, 0.5), BLUE)
    create_box((0, -1, 0.75), (2, 0.4, 0.75))
    scenes.create_primitive("cube", (0, -1, 1.7), (2, 0.4, 0.2), scenes.create_material((1, 1, 1)))
    add_baked_hole(target, preset="BURN")
    assert scenes.sample_pixel(pixels := scenes.render_image(), (0, 0, 0.7))[GREEN] > 0.9
    assert (pixels[15:50, 40:56].max(axis=-1) < 0.01).sum() == 0


@pytest.mark.parametrize("is_baked", [False, True])
def test_depth_cut_has_an_edge_in_the_targets_color(target, is_baked):
    """The wall runs past the target, so the hole ends on it at the target's depth."""
    scenes.create_camera((4, -8, 1), (0, 0, 0.9), lens=120)
    create_box((0.32, 0, 1), (0.01, 5, 3))
    (hole,) = sightline.dissolve_add([target])
    scenes.set_settings(hole, use_edge_color=True, edge_color=(0.0, 0.0, 1.0))
    sightline.set_inputs(sightline.dissolve_look(), {"Edge Width": 0.15})
    if is_baked:
        sightline.bake()
    row = scenes.render_image()[36]
    wall_start = 48 + np.flatnonzero(row[48:, RED] > 0.9)[0]
    assert row[wall_start : wall_start + 2, BLUE].max() > 1 and row[wall_start + 8, BLUE] == 0


def test_each_target_has_its_own_edge_color(engine, target):
    target.location.x = -1.2
    create_occluder(-1, scenes.create_material((0, 0, 0)))
    holes = sightline.dissolve_add([target, create_target(1.2)])
    scenes.set_settings(holes[1], use_edge_color=True, edge_color=(0.0, 0.0, 1.0))
    sightline.bake()
    is_bright = scenes.render_image() > 2
    assert [half.any(axis=(0, 1)).tolist() for half in (is_bright[:, :40], is_bright[:, 56:])] == [
        [True, False, False],
        [False, False, True],
    ]


@pytest.mark.parametrize("pose", ["lying", "jumping", "sunk"])
def test_floor_of_a_level_in_one_mesh_stays_under_any_pose(scene, target, pose):
    scenes.create_camera((0, -7, 7), (0, 0, 0.5), lens=70)
    (hole,) = sightline.dissolve_add([target])
    scenes.set_settings(hole, enabled=False)
    target.location.z = {"lying": 0.25, "jumping": 1.6, "sunk": 0.5}[pose]
    target.rotation_euler.y = np.pi / 2 * (pose == "lying")
    floor = create_box((0, 0, -0.05), (20, 20, 0.05), BLUE)
    target_mask = render_mask(GREEN)
    scenes.set_settings(hole, enabled=True)
    scenes.select_objects(create_box((0, -0.6, 1.5), (3, 0.05, 1.5)), floor)
    bpy.ops.object.join()
    add_baked_hole(target)
    pixels = scenes.render_image()
    assert scenes.get_color_mask(pixels, GREEN)[target_mask].mean() > 0.95
    assert not np.isclose(pixels, 0.3, atol=0.01).all(axis=-1).any(), "the sky shows through the floor"


@pytest.mark.parametrize("angle", [0.0, 0.6, np.pi])
def test_staircase_and_its_side_wall_stay_in_a_level_in_one_mesh(scene, target, angle):
    steps = [
        create_box((0.3 * index, 0, 0.17 * index - 1.5), (0.15, 0.6, 1.5), BLUE) for index in range(-6, 7)
    ]
    scenes.select_objects(*steps)
    bpy.ops.object.join()
    bpy.ops.object.transform_apply()
    stairs = bpy.context.object
    stairs.rotation_euler.z, target.scale.xy = angle, (0.14, 0.14)
    expected, target_mask = render_mask(BLUE), render_mask(GREEN)
    scenes.select_objects(create_box((0, -3, 2.2), (0.1, 0.05, 0.3)), stairs)
    bpy.ops.object.join()
    add_baked_hole(target)
    assert render_mask(BLUE)[expected].mean() > 0.99
    assert measure_visible_fraction(target_mask) > 0.97


def test_floor_that_hides_the_target_from_below_opens(target):
    scenes.create_camera((0, -8, -4), (0, 0, 0.9), lens=70)
    target_mask = render_mask(GREEN)
    create_box((0, 0, -0.11), (4, 4, 0.1))
    add_baked_hole(target)
    assert measure_visible_fraction(target_mask) > 0.95


def test_object_mode_dissolves_the_whole_occluder_and_no_other(engine, target):
    create_box((0.7, -1, 0.5), (0.2, 0.2, 0.5), BLUE)
    expected = scenes.render_image()
    create_box((0, -2, 1), (6, 0.1, 1))
    add_baked_hole(target, "OBJECT", "BURN")
    assert np.abs(scenes.render_image() - expected).max() < 0.01


@pytest.mark.parametrize("camera_type", ["PERSP", "ORTHO"])
def test_cutaway_removes_the_upper_storey_and_drops_the_near_walls(engine, target, camera_type):
    scenes.create_camera((6, -9, 8), (0, 0, 1), lens=40, type=camera_type, ortho_scale=11)
    create_box((0, 0, -0.1), (3, 3, 0.1), BLUE), create_box((-1.5, -1.5, 0.5), (0.3, 0.3, 0.5), GREEN)
    create_box((0, 3, 1.35), (3, 0.1, 1.35)), create_box((-3, 0, 1.35), (0.1, 3, 1.35))
    create_box((0, -3, 1.35), (3, 0.1, 1.35)), create_box((3, 0, 1.35), (0.1, 3, 1.35))
    create_box((0, 0, 2.8), (3.1, 3.1, 0.1)), create_box((1, 1, 3.4), (0.5, 0.5, 0.5))
    add_baked_hole(target, "CUTAWAY")
    pixels = scenes.render_image()
    expected_channels = {
        (0, 0, 1): GREEN,
        (-1.5, -1.5, 1): GREEN,
        (1.5, -1.5, 0): BLUE,
        (2, 2, 0): BLUE,
        (0, 2.9, 2): RED,
        (-2.9, 0, 2): RED,
        (0, -3.1, 0.15): RED,
    }
    for point, channel in expected_channels.items():
        assert scenes.sample_pixel(scenes.get_color_mask(pixels, channel), point), point
    assert scenes.sample_pixel(pixels, (0, 3, 3.2)) == pytest.approx((0.3,) * 3, abs=0.01)


@pytest.mark.parametrize("ground", ["room", "steps"])
def test_object_mode_keeps_what_the_target_stands_on(target, ground):
    if ground == "room":
        create_box((0, 0, 0), (2, 2, 0.005), BLUE)
        scenes.select_objects(create_box((0, -3, 1.2), (3, 0.1, 1.2)), create_box((0, 0, -0.11), (5, 5, 0.1)))
        bpy.ops.object.join()
        point = (1.3, -3.1, 1)
    else:
        scenes.create_camera((7, -5, 3), (0, 0, 0.3))
        for index in range(-3, 7):
            create_box((0.3 * index, 0, 0.17 * index - 1.5), (0.15, 0.6, 1.5))
        target.scale.xy, point = (0.14, 0.14), (0.6, -0.6, -1)
    add_baked_hole(target, "OBJECT")
    pixels = scenes.render_image()
    assert (
        scenes.sample_pixel(pixels, point)[RED] > 0.9 and scenes.sample_pixel(pixels, (0, 0, 1))[GREEN] > 0.9
    )


def test_cutaway_keeps_tall_furniture_that_hides_nothing(target):
    create_box((0, 0, -0.1), (5, 5, 0.1), BLUE), create_box((1.2, -1.5, 1), (0.3, 0.2, 1))
    expected = render_mask(RED)
    add_baked_hole(target, "CUTAWAY")
    assert (render_mask(RED) == expected).all()


def test_keyed_mode_is_baked_on_each_frame(scene, target):
    create_box((0, -2, 1), (6, 0.1, 1))
    (hole,) = sightline.dissolve_add([target])
    scenes.insert_keyframes(hole, '["sightline_mode"]', {1: 0, 2: 1})
    sightline.bake()
    assert [bool(render_mask(RED, frame).any()) for frame in (1, 2)] == [True, False]
    assert sightline.check() == []


def test_cutaway_shows_no_black_inside_a_levels_outer_shell(target):
    scenes.create_camera((6, -9, 9), (0, 0, 0), type="ORTHO", ortho_scale=8)
    create_box((0, 0, -0.1), (1, 1, 0.1), BLUE)
    scenes.create_primitive("cube", (0, 0, -4), (12, 12, 8), scenes.create_material((0.5, 0.5, 0.5)))
    add_baked_hole(target, "CUTAWAY", "BURN")
    assert scenes.render_image().max(axis=-1).min() > 0.01


def test_more_occluders_than_table_entries_still_reveal_the_target(scene, target):
    target_mask, rng = render_mask(GREEN), np.random.default_rng(0)
    leaf = create_box((0, -1, 1), (0.04, 0.01, 0.04))
    for location in rng.uniform((-0.3, -2, 0.3), (0.3, -1, 2.2), (200, 3)):
        scene.collection.objects.link(copy := leaf.copy())
        copy.location = location
    add_baked_hole(target)
    assert measure_visible_fraction(target_mask) > 0.95


def test_occluder_opens_with_a_material_that_the_bake_had_switched_off(target):
    target_mask = render_mask(GREEN)
    wall, beside = create_box((0, -1, 1), (1, 0.1, 3)), create_box((3, 0, 1), (0.2, 0.2, 1))
    add_baked_hole(target)
    nodes = [each.active_material.node_tree.nodes["Group"] for each in (wall, beside)]
    assert [sightline.get_input(node, "Opens in Bake") for node in nodes] == [True, False]
    wall.active_material = beside.active_material
    assert measure_visible_fraction(target_mask) > 0.99


def test_outstretched_prop_is_revealed(target):
    (hole,) = sightline.dissolve_add([target])
    prop = create_box((1.1, 0, 0.6), (0.3, 0.1, 0.2), GREEN)
    prop.constraints.new("COPY_LOCATION").target = target
    prop.constraints[0].use_offset, prop.location.z = True, -0.3
    target_mask = render_mask(GREEN)
    create_box((0, -1, 1), (4, 0.1, 3))
    assert add_baked_hole(target) == hole
    assert measure_visible_fraction(target_mask) > 0.97


def test_bake_is_atomic_survives_a_worker_and_leaves_nothing_behind(scene, target, tmp_path):
    scenes.insert_keyframes(wall := create_occluder(-1), "location", {1: (0, -1, 2), 2: (0, -2, 2)})
    before = capture_snapshot()
    sightline.dissolve_add([target])
    assert_atomic(sightline.bake)
    assert assert_writes_nothing(lambda: (sightline.refresh(), sightline.bake())[1]) == []
    wall.delta_location.x = 20
    (bake,) = registry.get_bakes(scene)
    result = pickle.dumps(run_task(bake.iter_compute_steps(tmp_path)))
    with Transaction():
        bake.apply_result(pickle.loads(result))
    assert sightline.check() == [] and len(bpy.data.actions) == 2
    wall.delta_location.x = 0
    sightline.dissolve_remove([target])
    assert find_differences(before) == {} and find_residual_data() == []


def test_retarget_keeps_settings_and_keyframes(target):
    proxy = create_box((2, 0, 0.9), (0.25, 0.25, 0.9), BLUE)
    target_mask = render_mask(GREEN)
    create_box((0, -1, 1), (4, 0.1, 3))
    (hole,) = sightline.dissolve_add([proxy], mode="OBJECT")
    scenes.insert_keyframes(hole, '["sightline_fade"]', {1: 1.0, 2: 0.0})
    action = hole.animation_data.action
    assert_atomic(lambda: sightline.dissolve_retarget(hole, target))
    bpy.data.objects.remove(proxy)
    sightline.bake()
    assert (hole["sightline_mode"], hole.animation_data.action, hole.parent) == (1, action, target)
    assert measure_visible_fraction(target_mask) > 0.99 and not render_mask(GREEN, 2).any()
    scenes.select_objects(other := create_target(1))
    bpy.ops.sightline.dissolve_retarget()
    assert hole.name == f"{other.name} Hole"
    assert hole.parent == other and "sightline" not in target


def test_invalid_arguments_name_the_cause(target):
    with pytest.raises(sightline.SightlineError, match="mode must be"):
        sightline.dissolve_add([target], mode="DOLL")
    (hole,) = sightline.dissolve_add([target])
    for arguments, message in (((target, target), "hole must be"), ((hole, hole), "character must be")):
        with pytest.raises(sightline.SightlineError, match=message):
            sightline.dissolve_retarget(*arguments)
