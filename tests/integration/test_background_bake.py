"""The background bake's scheduler and worker process. These tests call the steps of the interface's timer."""

import os
import time
from pathlib import Path

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.render import process
from bl_ext.user_default.sightline.addon.handlers import background, bake_sync, review, updates
from bl_ext.user_default.sightline.addon.handlers.events import events
from bl_ext.user_default.sightline.addon.ui.scene.findings import get_scene_findings
from bl_ext.user_default.sightline.addon.ui.scene.progress import progress
from support import combined_scene, grooms, scenes, walls

pytestmark = [pytest.mark.slow, pytest.mark.gpu]


@pytest.fixture(autouse=True)
def stop_worker(monkeypatch):
    monkeypatch.setattr(process, "_NICE_INCREMENT", 1)  # Tests that run beside these would starve the worker.
    yield
    background.stop_worker()


@pytest.fixture
def cube(scene):
    """Return an animated cube that crosses an unbaked wall, in an unsaved file."""
    cube = scenes.create_primitive("cube", scale=(0.4,) * 3, material=scenes.create_material((1, 1, 1)))
    scenes.insert_keyframes(cube, "location", {1: (0, 0, 0), 4: (0.5, 0, 0)})
    scenes.create_camera((0, 0, 6))
    cube.visible_camera, scene.frame_end = False, 4
    scenes.set_settings(walls.create_wall(cube, resolution=32), line_width=0.15)
    return cube


def run_timer_step():
    updates.apply_pending_updates()
    events.affects_bakes = True
    review.review_edits()


def start_worker():
    run_timer_step()
    assert progress.fraction is not None


def wait_for_worker():
    deadline = time.monotonic() + 300
    while progress.fraction is not None:
        assert time.monotonic() < deadline, "timeout"
        time.sleep(0.05)
        updates.apply_pending_updates()
        review.review_edits()


def get_messages():
    return [finding.message for finding in get_scene_findings(bpy.context.scene).list_all()]


def find_job_directories():
    return list(Path(bpy.app.tempdir).glob("sightline-*/*"))


def test_every_bake_equals_its_synchronous_one(scene, tmp_path):
    def build_scene():
        combined_scene.create_base_scene()
        combined_scene.add_effects()
        scene.frame_end, scene.render.use_motion_blur = 4, True
        scenes.insert_keyframes(scene.camera, "location", {1: (0, -11, 1), 4: (0.3, -11, 1)})
        sightline.dissolve_auto_fade()
        sightline.hair_freeze([bpy.data.objects["Fur"]])

    build_scene()
    sightline.set_inputs(bpy.data.objects["Fur"].modifiers["Set Hair Curve Profile"], {"Radius": 0.02})
    bpy.data.objects["Screen"].location.x = 5
    scene.frame_set(3)
    (body := bpy.data.objects["Body"]).location.z = 7  # An unkeyed change.
    assert len(sightline.check()) >= 4
    start_worker()
    wait_for_worker()
    assert (scene.frame_current, body.location.z) == (3, 7)
    assert get_messages() == []
    assert sightline.check() == []
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    assert find_job_directories()
    assert sightline.main(["check", str(tmp_path / "shot.blend")]) == 0
    assert find_job_directories() == []


def test_one_worker_caches_a_groom_and_a_save_moves_the_cache_out(blend_path):
    sightline.hair_cull_add([grooms.create_small_groom()])
    start_worker()
    wait_for_worker()
    run_timer_step()
    assert progress.fraction is None and not bpy.data.libraries
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.open_mainfile(filepath=str(blend_path))
    groom = bpy.data.objects["Fur"]
    assert "sightline_resolution" in grooms.get_evaluated_curves(groom).attributes and bpy.data.libraries


def test_ink_matches_the_synchronous_bake(cube):
    start_worker()
    if hasattr(os, "getpriority"):
        assert os.getpriority(os.PRIO_PROCESS, background._scheduler.job._process.pid) == os.nice(0) + 1
    wait_for_worker()
    actual = scenes.render_image(frame=4)
    scenes.set_settings(wall := bpy.data.objects["Wall"], resolution=16)
    sightline.bake()
    scenes.set_settings(wall, resolution=32)
    assert sightline.bake()
    assert actual.max() > 0.5 and np.abs(actual - scenes.render_image(frame=4)).max() < 1e-3


def test_edit_during_the_job_discards_it(cube):
    start_worker()
    first_process = background._scheduler.job._process
    cube.scale.x = 0.8
    run_timer_step()
    assert first_process.poll() is not None
    wait_for_worker()
    assert sightline.check() == []


def test_cancelled_job_restarts_only_after_an_edit(cube):
    start_worker()
    bpy.ops.sightline.bake_cancel()
    run_timer_step()
    run_timer_step()
    assert progress.fraction is None
    assert get_messages() == ['Wall "Wall" may be stale, so the render does without it']
    cube.scale.x = 0.8
    start_worker()


def test_bake_that_lacks_a_python_driver_is_refused(cube):
    bpy.context.preferences.filepaths.use_scripts_auto_execute = True
    bpy.app.driver_namespace["get_offset"] = lambda frame: 0.2 * (frame - 1)  # 0 on the current frame.
    cube.driver_add("delta_location", 1).driver.expression = "get_offset(frame)"
    sightline.bake()
    expected = scenes.render_image(frame=4)
    bpy.context.scene.frame_set(1)
    cube.update_tag()
    start_worker()
    wait_for_worker()
    assert [message.partition(":")[0] for message in get_messages()] == [
        'Wall "Wall" cannot be baked in the background'
    ]
    assert not any(bake.is_bypassed() for bake in bake_sync.read_states([bpy.context.scene]))
    assert np.array_equal(scenes.render_image(frame=4), expected)


def test_python_driver_on_a_current_bake_is_noticed(cube):
    sightline.bake()
    bpy.context.preferences.filepaths.use_scripts_auto_execute = True
    bpy.app.driver_namespace["get_offset"] = lambda frame: 0.2 * frame
    cube.driver_add("delta_location", 1).driver.expression = "get_offset(frame)"
    start_worker()
    wait_for_worker()
    assert "cannot be baked in the background" in get_messages()[0]


def test_rename_during_the_job_keeps_its_result():
    scenes.create_camera((0, -9, 0))
    screen = scenes.create_primitive("cube", (0, -4, 0), (0.7,) * 3)
    (hole,) = sightline.dissolve_add([scenes.create_primitive("cube")])
    sightline.dissolve_auto_fade()
    screen.location.x = 5
    start_worker()
    hole.name = "Renamed"
    wait_for_worker()
    assert sightline.check() == []


def test_killed_worker_is_reported(cube):
    start_worker()
    background._scheduler.job._process.kill()
    wait_for_worker()
    (message,) = get_messages()
    assert "its process ended with exit code" in message


def test_preference_turns_it_off(cube, request):
    preferences = bpy.context.preferences.addons[sightline.__name__].preferences
    preferences.use_background_bake = False
    request.addfinalizer(lambda: preferences.property_unset("use_background_bake"))
    run_timer_step()
    assert progress.fraction is None and find_job_directories() == []


def create_override(tmp_path):
    prop = scenes.create_collection("Prop", scenes.create_primitive("cube"))
    linked = scenes.move_to_library(prop, tmp_path / "prop.blend")
    context = bpy.context
    override = linked.override_hierarchy_create(context.scene, context.view_layer, do_fully_editable=True)
    override.objects[0].scale = (0.5, 0.7, 1)
    return override.objects[0]


def create_rigid_body(_tmp_path):
    cube = scenes.create_primitive("cube", (0, 0, 0.8))
    cube.rotation_euler = (0.5, 0.5, 0)
    bpy.ops.rigidbody.object_add()
    bpy.ops.ptcache.bake_all()
    return cube


def create_cloth(_tmp_path):
    sheet = scenes.create_primitive("plane")
    sheet.rotation_euler = (0.5, 0, 0)
    sheet.modifiers.new("Cloth", "CLOTH")  # Never played, so the open scene has no cache.
    return sheet


@pytest.mark.parametrize("create_object", [create_override, create_rigid_body, create_cloth])
def test_worker_reads_the_scene_as_this_process_does(scene, blend_path, tmp_path, create_object):
    scene.frame_end = 6
    walls.create_wall(create_object(tmp_path), resolution=32, depth_coloring=False)
    start_worker()
    wait_for_worker()
    assert get_messages() == []
    assert sightline.check() == []
