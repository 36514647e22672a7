"""A camera that crosses a portal window, compared with analytic ray intersections."""

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.render.process import render_file
from bl_ext.user_default.sightline.addon.effects.portal import records, settings
from support import scenes
from support.portals import (
    compute_relative_error,
    create_emissive_world,
    create_lit_world,
    erode_mask,
    intersect_face,
)
from support.snapshots import capture_snapshot, find_differences

RED, GREEN, BLUE = range(3)
PANE_OFFSET = 0.984  # Distance from the center of a box of size 2 to its panes.


def create_walk_in_scene(scene, locations, z_rotations):
    scene.eevee.use_shadows = False
    scenes.create_sky((0, 0, 1))
    camera = scenes.create_camera((0, 0, 0), lens=20, clip_start=0.3)
    scenes.insert_keyframes(camera, "location", locations)
    scenes.insert_keyframes(
        camera,
        "rotation_euler",
        {frame: (np.pi / 2, 0.2, z_rotation) for frame, z_rotation in z_rotations.items()},
    )
    box = sightline.portal_box_add()
    sightline.set_inputs(box.modifiers[0], {"Thickness": 0.0})
    sightline.portal_assign(box, "NEG_Y", create_emissive_world((1, 0, 0)))
    sightline.portal_assign(box, "POS_Y", create_emissive_world((0, 1, 0)))
    return box


def get_crossing_mask(box, side):
    """Return the mask of rays that cross the -Y window inward (`side` -1) or outward (`side` 1)."""
    return np.abs(intersect_face(box, 1, side, plane_offset=-PANE_OFFSET * side)).max(axis=-1) < PANE_OFFSET


@pytest.mark.slow
@pytest.mark.parametrize("z_rotation", [0.0, 1.3], ids=["head-on", "glancing"])
def test_no_frame_shows_the_wrong_world(scene, engine, z_rotation):
    box = create_walk_in_scene(scene, {1: (0.2, -1.45, 0.1), 10: (0.2, -0.55, 0.1)}, {1: z_rotation})
    assert "not baked" in sightline.check()[0].message
    sightline.bake()
    assert sightline.check() == []
    for frame in (2, 4, 5, 6, 7, 10):
        pixels = scenes.render_image(frame=frame)
        world_mask = (
            get_crossing_mask(box, -1)
            if scene.camera.location.y < -PANE_OFFSET
            else ~get_crossing_mask(box, 1)
        )
        assert scenes.get_color_mask(pixels, RED)[erode_mask(world_mask)].all(), frame
        assert scenes.get_color_mask(pixels, BLUE)[erode_mask(~world_mask)].all(), frame


def test_camera_turns_beyond_box_and_exits(scene, engine, blend_path):
    box = create_walk_in_scene(
        scene, {1: (0, -3, 0), 6: (0, 4, 0), 12: (0, -3, 0)}, {1: 0.0, 6: np.pi, 12: 0.0}
    )
    sightline.bake()
    bpy.ops.wm.save_mainfile()
    scene.frame_set(6)
    pixels, exit_mask = (
        render_file(blend_path, {"frame_current": 6}).pixels[..., :3],
        get_crossing_mask(box, 1),
    )
    assert scenes.get_color_mask(pixels, RED)[erode_mask(~exit_mask)].all(), (
        "the far face is not in this world"
    )
    assert erode_mask(exit_mask).any() and scenes.get_color_mask(pixels, BLUE)[erode_mask(exit_mask)].all()
    assert scenes.get_color_mask(scenes.render_image(frame=12), BLUE)[
        erode_mask(~get_crossing_mask(box, -1))
    ].all()


@pytest.mark.slow
def test_world_from_inside_matches_standalone_render(scene, engine):
    scenes.create_camera((3, 4, 1))
    world = create_lit_world("Red", (1, 0.3, 0.2), (-4, -2, 3), scenes.create_material((0.7, 0.7, 0.7)))
    scene.cycles.samples = 64
    expected = scenes.render_image()
    scenes.create_primitive("monkey"), scenes.create_sun((1, 1, 1))
    box = sightline.portal_box_add(location=(9, 9, 0))
    sightline.portal_assign(box, "POS_X", world)
    scenes.set_settings(box, camera_inside=1)
    assert compute_relative_error(scenes.render_image(), expected, np.ones(expected.shape[:2], bool)) < 0.03


def test_camera_cut_exits_world(scene):
    box = create_walk_in_scene(scene, {1: (0, -3, 0), 4: (0, 0, 0)}, {1: 0.0})
    moving_camera, static_camera = scene.camera, scenes.create_camera((0, -9, 0))
    for frame, camera in ((1, moving_camera), (6, static_camera), (9, moving_camera)):
        scene.timeline_markers.new("Cut", frame=frame).camera = camera
    sightline.bake()
    corner_channels = [int(scenes.render_image(frame=frame)[2, 2].argmax()) for frame in (5, 6, 8, 9)]
    assert corner_channels == [RED, BLUE, BLUE, RED]
    box.location.x = 5
    assert "has changed" in sightline.check()[0].message


def animate_by_parent(scene, camera, animated_object):
    camera.parent = animated_object


def animate_by_constraint(scene, camera, animated_object):
    camera.constraints.new("COPY_LOCATION").target = animated_object


def animate_by_path(scene, camera, animated_object):
    bpy.ops.curve.primitive_nurbs_path_add(rotation=(0, 0, np.pi / 2))
    constraint = camera.constraints.new("FOLLOW_PATH")
    constraint.target, constraint.use_fixed_location = bpy.context.object, True
    scenes.insert_keyframes(constraint, "offset_factor", {1: 0.0, 12: 0.6})


def animate_by_remapped_time(scene, camera, animated_object):
    camera.parent, scene.render.frame_map_old = animated_object, 200


def animate_by_scene_driver(scene, camera, animated_object):
    driver = camera.driver_add("location", 1).driver
    driver_target = driver.variables.new().targets[0]
    driver_target.id_type, driver_target.id, driver_target.data_path = "SCENE", scene, "frame_current"
    driver.expression = "var / 3 - 3.1"


def animate_by_rigid_body(scene, camera, animated_object):
    camera.parent = bpy.context.view_layer.objects.active = scenes.create_primitive("cube", (0, -1.6, 0))
    bpy.ops.rigidbody.object_add()
    scene.gravity = (0, 20, 0)


def animate_by_handler(scene, camera, animated_object):
    def move_camera(*_):
        camera.location.y = scene.frame_current / 6

    camera.parent = animated_object
    bpy.app.handlers.frame_change_pre.append(move_camera)


@pytest.mark.parametrize(
    "animate_camera",
    [
        animate_by_parent,
        animate_by_constraint,
        animate_by_path,
        animate_by_remapped_time,
        animate_by_scene_driver,
        animate_by_rigid_body,
        animate_by_handler,
    ],
)
def test_crossing_keyframes_match_playback(scene, request, animate_camera):
    handlers = bpy.app.handlers.frame_change_pre[:]
    request.addfinalizer(lambda: bpy.app.handlers.frame_change_pre.__setitem__(slice(None), handlers))
    camera, animated_object = scenes.create_camera((0, 0, 0)), scenes.create_primitive("cube")
    scenes.insert_keyframes(animated_object, "location", {1: (0, -3, 0), 12: (0, 0.5, 0)})
    animate_camera(scene, camera, animated_object)
    box = sightline.portal_box_add()
    sightline.portal_assign(box, "NEG_Y", create_emissive_world((1, 0, 0)))
    sightline.bake()
    assert list(bpy.data.scenes) == [scene]
    expected, baked = [], []
    for frame in range(1, 13):
        scene.frame_set(frame)
        expected.append(camera.matrix_world.translation.y > -PANE_OFFSET)
        baked.append(box[settings.WALKED_IN.key] > 0)
    assert baked == expected and expected[-1] and not expected[0]


def test_bake_of_keyframed_camera_does_not_evaluate_other_objects(scene):
    box = create_walk_in_scene(scene, {1: (0, -3, 0), 12: (0, 0, 0)}, {1: 0.0})
    evaluated_frames = set()
    bpy.app.driver_namespace["record_frame"] = lambda frame: evaluated_frames.add(frame) or 0.0
    world_object = records.get_worlds(box)["NEG_Y"].objects[0]
    for obj in (scenes.create_primitive("cube", (5, 0, 0)), world_object):
        obj.driver_add("location", 2).driver.expression = "record_frame(frame)"
    sightline.refresh()
    assert len(sightline.bake()) == 1
    before = capture_snapshot()
    assert sightline.check() == []
    assert evaluated_frames == {scene.frame_current}
    assert find_differences(before) == {}


@pytest.mark.parametrize("use_parent", [False, True])
def test_moving_portal_crosses_static_camera(scene, use_parent):
    scenes.create_camera((0, -3, 0))
    box = sightline.portal_box_add()
    box.parent = scenes.create_primitive("cube") if use_parent else None
    sightline.portal_assign(box, "NEG_Y", create_emissive_world((1, 0, 0)))
    scenes.insert_keyframes(box.parent or box, "location", {1: (0, 0, 0), 12: (0, -3, 0)})
    sightline.bake()
    assert sightline.check() == []
    for frame in range(1, 13):
        scene.frame_set(frame)
        assert (box[settings.WALKED_IN.key] > 0) == (box.matrix_world.translation.y < PANE_OFFSET - 3), frame


def test_check_reports_frames_beyond_scene_range(scene):
    create_walk_in_scene(scene, {1: (0, -9, 0), 30: (0, 0, 0)}, {1: 0.0})
    assert sightline.check() == []
    assert "covers only" in sightline.check(frames=range(1, 31))[0].message


def test_removing_window_deletes_its_keyframes(scene):
    scenes.insert_keyframes(scenes.create_camera((0, 0, 3)), "location", {1: (0, 0, 3), 12: (0, 0, -3)})
    window, world = scenes.create_primitive("plane"), create_emissive_world((1, 0, 0))
    before = capture_snapshot()
    sightline.portal_assign(sightline.portal_window_add(window), "POS_Z", world)
    assert len(sightline.bake()) == 1
    sightline.portal_remove(window)
    assert find_differences(before) == {}
