"""Runs in a Blender window: an artist edits an unsaved file, and never clicks Bake."""

import sys
import threading
from pathlib import Path
from unittest import mock

import bpy

sys.path.extend(str(Path(__file__).parents[2] / directory) for directory in ("tests", "tools"))
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.baking.dirty_tracking import BakeState
from bl_ext.user_default.sightline.addon.core.render import process
from bl_ext.user_default.sightline.addon.handlers import background, bake_sync, bakes, render_report
from bl_ext.user_default.sightline.addon.ui.scene.progress import progress
from support import scenes, walls
from window_loop import press_key, run_steps, wait_seconds, wait_until

OUTPUT_DIRECTORY = Path(sys.argv[-1])
window = bpy.context.window_manager.windows[0]
area = next(area for area in window.screen.areas if area.type == "VIEW_3D")


def get_bake():
    """Return the wall's bake and its state."""
    (item,) = bake_sync.read_states([bpy.context.scene]).items()
    return item


def wait_for_bake(*, allows_stripes):
    def is_current():
        bake, state = get_bake()
        assert allows_stripes or not bake.is_bypassed(), "a cancelled or undone edit shows no stripes"
        return state is BakeState.CURRENT and progress.fraction is None and not bake.is_bypassed()

    yield from wait_seconds(0.5)
    yield from wait_until(is_current, "the bake follows the edit")


def scale_cube(last_key):
    """Scale the selected cube by 2 with the keyboard, and end the drag with `last_key`."""
    yield from press_key("S")
    yield from press_key("TWO", unicode="2")
    yield from wait_seconds(1.5)
    assert window.modal_operators and progress.fraction is None, "no worker starts during a drag"
    yield from press_key(last_key)
    yield from wait_until(lambda: not window.modal_operators, "the drag ends")


def assert_outline_width(cube_width):
    column_count = (walls.read_baked_frame(bpy.data.objects["Wall"], "line", 1) > 0.5).any(axis=0).sum()
    assert abs(column_count * walls.SIZE / 64 - (cube_width + 0.15)) < 0.1, column_count


def save_during_render(fade_factor):
    """Change the fade time and save while F12 runs. Returns whether the save has bypassed the bake."""
    can_finish = threading.Event()
    bpy.app.handlers.render_post.append(block_render := lambda *_: can_finish.wait(120))
    yield from press_key("F12")
    yield from wait_until(lambda: bpy.app.is_job_running("RENDER"), "F12 starts a render")
    bpy.data.objects["Wall"]["sightline_fade_time"] *= fade_factor
    assert get_bake()[1] is BakeState.DIRTY
    bpy.ops.wm.save_mainfile()
    is_bypassed = get_bake()[0].is_bypassed()
    can_finish.set()
    yield from wait_until(lambda: not bpy.app.is_job_running("RENDER"), "the render ends")
    bpy.app.handlers.render_post.remove(block_render)
    return is_bypassed


def iter_test_steps():
    scene, cube = bpy.context.scene, bpy.data.objects["Cube"]
    scene.frame_end, scene.render.engine, scene.render.resolution_percentage = 4, "BLENDER_WORKBENCH", 2
    bpy.context.preferences.view.render_display_type = "NONE"
    cube.scale = (0.4,) * 3
    scenes.insert_keyframes(cube, "location", {1: (0, 0, 0), 4: (0.5, 0, 0)})
    scene.frame_set(2)
    yield from wait_seconds()  # A new frame range makes Blender evaluate the animation again.
    walls.create_wall(cube, resolution=64, line_width=0.15)
    scenes.select_objects(cube)
    cube.location.y = 0.25  # An unkeyed change.
    area.spaces.active.show_region_ui = True
    bpy.ops.ed.undo_push(message="Set up")
    yield from wait_until(lambda: progress.fraction is not None, "a new wall starts the worker")
    next(region for region in area.regions if region.type == "UI").active_panel_category = "Sightline"
    yield from wait_seconds()
    bpy.ops.screen.screenshot(filepath=str(OUTPUT_DIRECTORY / "progress.png"))
    yield from wait_for_bake(allows_stripes=True)
    assert (scene.frame_current, cube.location.y) == (2, 0.25)
    assert_outline_width(0.8)

    # The step that this returns to has no bake.
    bpy.data.objects["Light"].location.z += 1
    bpy.ops.ed.undo_push(message="Move Light")
    directory = walls.get_bake_directory(bpy.data.objects["Wall"])
    yield from press_key("Z", ctrl=True)
    yield from wait_until(lambda: not get_bake()[0].is_bypassed(), "undo keeps the finished bake")
    yield from wait_for_bake(allows_stripes=False)
    assert walls.get_bake_directory(bpy.data.objects["Wall"]) == directory

    yield from scale_cube("ESC")
    yield from wait_for_bake(allows_stripes=False)
    bpy.ops.ed.undo_push(message="Baked")
    yield from scale_cube("RET")
    yield from wait_for_bake(allows_stripes=True)
    assert_outline_width(1.6)

    yield from press_key("Z", ctrl=True)
    yield from wait_for_bake(allows_stripes=False)
    assert bpy.data.objects["Cube"].scale.x < 0.5, "the background bake adds no undo step"
    assert_outline_width(0.8)

    yield from press_key("Z", ctrl=True, shift=True)
    yield from wait_until(lambda: progress.fraction is not None, "redo starts the worker")
    bpy.ops.sightline.bake_cancel()
    yield from wait_until(lambda: progress.fraction is None, "Cancel stops the worker")
    with mock.patch.object(render_report, "show_popup", wraps=render_report.show_popup) as popup_mock:
        yield from press_key("F12")
        yield from wait_until(lambda: popup_mock.called, "a render of a stale bake opens a popup")
    assert "has changed since its bake" in popup_mock.call_args.args[1][0]
    yield from wait_seconds()
    bpy.ops.screen.screenshot(filepath=str(OUTPUT_DIRECTORY / "stale.png"))
    yield from press_key("ESC")
    yield from wait_for_bake(allows_stripes=True)
    assert_outline_width(1.6)

    bpy.context.scene.frame_end = 5
    yield from wait_until(lambda: progress.fraction is not None, "a longer range starts the worker")
    yield from wait_for_bake(allows_stripes=True)

    # Keying a change updates no object, and here not even the crossing object's own action.
    cube = bpy.data.objects["Cube"]
    cube.parent = bpy.data.objects["Light"]
    scenes.insert_keyframes(cube.parent, "scale", {1: (1, 1, 1)})
    yield from wait_for_bake(allows_stripes=True)
    cube.parent.keyframe_insert("scale", frame=3)
    yield from wait_until(lambda: get_bake()[1] is BakeState.DIRTY, "a new keyframe puts the bake in doubt")
    yield from wait_for_bake(allows_stripes=False)

    bpy.ops.wm.save_as_mainfile(filepath=str(OUTPUT_DIRECTORY / "shot.blend"))
    assert len(list((OUTPUT_DIRECTORY / "sightline_bakes").iterdir())) == 1
    with (
        mock.patch.object(render_report, "show_popup"),
        mock.patch.object(bakes, "show_popup"),
        mock.patch.object(background, "start_worker"),
    ):
        assert (yield from save_during_render(0.5)), "a save during a render compares the bake"
        assert not (yield from save_during_render(2.0)), "a bake that fits again shows no stripes"
    assert list(Path(bpy.app.tempdir).glob("sightline-*/*/*"))
    bpy.ops.wm.open_mainfile(filepath=bpy.data.filepath, load_ui=False)
    assert not list(Path(bpy.app.tempdir).glob("sightline-*")), "closing the file deletes the unsaved bakes"
    assert sightline.check() == []


process._NICE_INCREMENT = 0  # Tests that run beside this one would starve the worker.
run_steps(iter_test_steps(), 0.02, window=window, area=area)
