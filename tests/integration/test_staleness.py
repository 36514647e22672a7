"""Which edits make a bake stale, and how renders and `check` report it."""

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.baking.dirty_tracking import BakeState
from bl_ext.user_default.sightline.addon.handlers import bake_sync
from support import combined_scene, grooms, scenes, walls


@pytest.fixture
def cube(blend_path):
    """Return a rigged, animated cube whose wall is baked."""
    cube = scenes.create_primitive("cube", material=scenes.create_material((1, 1, 1)))
    bpy.ops.object.armature_add()
    scenes.select_objects(cube, bpy.context.object)
    bpy.ops.object.parent_set(type="ARMATURE_AUTO")
    scenes.insert_keyframes(cube, "location", {1: (0, 0, 0), 12: (1, 0, 0)})
    cube.modifiers.new("Thickness", "SOLIDIFY").thickness = 0.3
    bpy.context.scene["size"] = 1.0
    driver = cube.driver_add("delta_scale", 0).driver
    driver.type, target = "SUM", driver.variables.new().targets[0]
    target.id_type, target.id, target.data_path = "SCENE", bpy.context.scene, '["size"]'
    scenes.create_camera((0, -5, 5))
    scenes.create_sun((1, 1, 1))
    walls.create_wall(cube, resolution=32)
    sightline.bake()
    return cube


def has_render_warning(capsys):
    """Render and return whether the stale bake warning was printed."""
    capsys.readouterr()
    bpy.context.scene.cycles.samples = 1
    bpy.ops.render.render()
    return "sightline: warning" in capsys.readouterr().err


def get_curves(cube):
    return cube.animation_data.action.layers[0].strips[0].channelbags[0].fcurves


def move_keyframe(cube):
    get_curves(cube)[1].keyframe_points[1].co.y = 1


def hide_on_last_frame(cube):
    for frame in (12, 1):
        cube.hide_render = frame == 12
        cube.keyframe_insert("hide_render", frame=frame)


INVALIDATING_EDITS = {
    "key": move_keyframe,
    "rig": lambda cube: setattr(cube.parent.pose.bones[0], "scale", (1.2, 1, 1)),
    "mesh": lambda cube: setattr(cube.data.vertices[0], "co", (-1.3, -1, -1)),
    "modifier": lambda cube: cube.modifiers.new("Round", "SUBSURF"),
    "setting": lambda cube: scenes.set_settings(bpy.data.objects["Wall"], fade_time=1.0),
    "deleted curve": lambda cube: get_curves(cube).remove(get_curves(cube)[0]),
    "curve modifier": lambda cube: get_curves(cube)[1].modifiers.new("NOISE"),
    "cleared animation": lambda cube: cube.animation_data_clear(),
    "keyed visibility": hide_on_last_frame,
    "modifier off in renders": lambda cube: setattr(cube.modifiers["Thickness"], "show_render", False),
    "driving property": lambda cube: bpy.context.scene.__setitem__("size", 0.8),
    "longer range": lambda cube: setattr(bpy.context.scene, "frame_end", 13),
    "frame rate": lambda cube: setattr(bpy.context.scene.render, "fps", 30),
}
UNRELATED_EDITS = {
    "name": lambda cube: setattr(cube, "name", "Other"),
    "light": lambda cube: setattr(bpy.data.objects["Sun"], "location", (2, 2, 2)),
    "camera": lambda cube: setattr(bpy.context.scene.camera, "location", (0, -6, 5)),
    "frame": lambda cube: bpy.context.scene.frame_set(7),
    "look": lambda cube: sightline.wall_look(bpy.data.objects["Wall"], "SMOKE"),
}


@pytest.mark.gpu
@pytest.mark.parametrize("edit", INVALIDATING_EDITS)
def test_invalidating_edit_is_reported_by_render_and_check(cube, capsys, edit):
    assert not has_render_warning(capsys)
    INVALIDATING_EDITS[edit](cube)
    if list(INVALIDATING_EDITS).index(edit) % 2:
        bpy.context.scene.frame_set(2)  # It evaluates the edit, but reports none.
    assert has_render_warning(capsys)
    assert [finding.fix for finding in sightline.check()] == ["sightline.bake"]
    assert has_render_warning(capsys)
    sightline.bake()
    assert not has_render_warning(capsys)


@pytest.mark.gpu
@pytest.mark.parametrize("edit", UNRELATED_EDITS)
def test_unrelated_edit_keeps_bake_valid(cube, capsys, edit):
    UNRELATED_EDITS[edit](cube)
    assert sightline.check() == []
    assert not has_render_warning(capsys)


@pytest.mark.gpu
def test_chunk_of_the_range_renders_the_bake_of_the_whole_shot(cube, scene, capsys):
    expected = scenes.render_image(frame=6)
    scene.frame_start, scene.frame_end = 5, 8
    cube.update_tag()
    assert not has_render_warning(capsys)
    scene.cycles.samples = 16
    assert np.array_equal(scenes.render_image(frame=6), expected)
    assert (scene.frame_start, scene.frame_end) == (5, 8)


@pytest.mark.gpu
def test_edit_by_a_later_save_handler_is_not_saved_as_current(cube, capsys):
    bpy.app.handlers.save_pre.append(lambda *_: move_keyframe(cube))
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.revert_mainfile()
    assert has_render_warning(capsys)


@pytest.mark.gpu
def test_full_copy_of_the_scene_keeps_the_bake(cube, capsys):
    expected = scenes.render_image(frame=6)
    bpy.ops.scene.new(type="FULL_COPY")
    assert np.abs(scenes.render_image(frame=6) - expected).mean() < 1e-3
    assert sightline.check() == []


@pytest.mark.gpu
def test_evaluating_another_scene_puts_no_bake_in_doubt(cube, scene):
    layer = scene.copy().view_layers[0]
    layer.update()
    cube.scale.x = 0.5
    sightline.bake()
    layer.update()
    assert set(bake_sync.read_states([scene]).values()) == {BakeState.CURRENT}


@pytest.mark.gpu
def test_wall_setting_changed_without_update_tag_is_baked(cube, blend_path):
    bpy.data.objects["Wall"]["sightline_fade_time"] = 1.0
    assert sightline.bake() == ['Wall "Wall"']
    bpy.ops.wm.save_mainfile()
    assert sightline.main(["check", str(blend_path)]) == 0


def test_target_setting_changed_without_update_tag_is_detected():
    scenes.create_camera((0, -9, 0))
    scenes.create_primitive("cube", (0, -4, 0), (0.7,) * 3)
    (hole,) = sightline.dissolve_add([scenes.create_primitive("cube")])
    sightline.dissolve_auto_fade()
    assert sightline.check() == []
    hole["sightline_height"] = 100.0
    assert [finding.fix for finding in sightline.check()] == ["sightline.bake"] * 2


def test_auto_fade_sees_an_occluder_in_edit_mode():
    scenes.create_camera((0, -9, 0))
    target, _ = scenes.create_primitive("cube"), scenes.create_primitive("cube", (0, -4, 0))
    sightline.dissolve_add([target])
    sightline.dissolve_auto_fade()
    bpy.ops.object.mode_set(mode="EDIT")
    assert sightline.check() == []
    bpy.ops.transform.translate(value=(9, 0, 0))
    assert [finding.fix for finding in sightline.check()] == ["sightline.bake"] * 2


def test_render_names_a_material_override(capsys):
    scenes.create_camera((0, -9, 0))
    target, _ = scenes.create_primitive("cube"), scenes.create_primitive("cube", (0, -4, 0))
    bpy.context.view_layer.material_override = scenes.create_material((1, 1, 1))
    assert not has_render_warning(capsys)
    sightline.dissolve_add([target])
    bpy.ops.render.render()
    assert "which has a Material Override" in capsys.readouterr().err


@pytest.mark.gpu
def test_dirty_flag_persists_after_reload(cube, capsys):
    for expect_warning in (False, True):
        bpy.ops.wm.save_mainfile()
        bpy.ops.wm.revert_mainfile()
        assert has_render_warning(capsys) == expect_warning
        bpy.data.objects["Cube"].scale.x = 0.5


def test_edit_to_frozen_groom_is_reported(capsys):
    groom = grooms.create_sphere_groom(guide_count=200)
    sightline.hair_freeze(sightline.hair_cull_add([groom]))
    assert not has_render_warning(capsys)
    sightline.set_inputs(groom.modifiers["Frizz Hair Curves"], {"Distance": 0.02})
    assert has_render_warning(capsys)


@pytest.mark.slow
@pytest.mark.gpu
def test_frame_or_scene_setting_puts_no_bake_in_doubt(blend_path, scene):
    combined_scene.create_baked_scene()
    sightline.dissolve_auto_fade()
    for name, value in (("frame_current", 5), ("use_audio_scrub", True)):
        setattr(scene, name, value)
        scene.update_tag()
        bpy.context.view_layer.update()
        assert set(bake_sync.read_states([scene]).values()) == {BakeState.CURRENT}, name


@pytest.mark.slow
@pytest.mark.gpu
def test_bake_does_not_mark_other_bakes_dirty(blend_path, capsys):
    combined_scene.create_baked_scene()
    sightline.hair_freeze([bpy.data.objects["Fur"]])
    sightline.dissolve_auto_fade()
    for operation in (sightline.bake, sightline.check):
        operation()
        assert not has_render_warning(capsys)


@pytest.mark.gpu
def test_change_in_linked_library_makes_bake_stale(blend_path, tmp_path):
    library_path = tmp_path / "prop.blend"
    scenes.move_to_library(
        scenes.create_collection("Prop", scenes.create_primitive("cube")), library_path, "instance"
    )
    walls.create_wall(bpy.context.object, resolution=32, depth_coloring=False)
    sightline.bake()
    bpy.ops.wm.save_mainfile()
    assert sightline.main(["check", str(blend_path)]) == 0
    bpy.ops.wm.open_mainfile(filepath=str(library_path))
    bpy.data.objects["Cube"].scale.x = 0.5
    bpy.ops.wm.save_mainfile()
    assert sightline.main(["check", str(blend_path)]) == 1


@pytest.mark.gpu
@pytest.mark.parametrize("operation", [sightline.check, sightline.bake])
def test_unkeyed_changes_survive_playing_the_shot(cube, operation):
    bone = cube.parent.pose.bones[0]
    scenes.insert_keyframes(bone, "scale", {1: (1, 1, 1), 12: (2, 1, 1)})
    scenes.insert_keyframes(bone, '["a.b"]', {1: 0.0, 12: 1.0})
    cube.location.z, bone.scale.y, bone["a.b"] = 5.0, 3.0, 7.0
    assert operation()
    bpy.context.view_layer.update()
    assert (cube.location.z, bone.scale.y, bone["a.b"]) == (5.0, 3.0, 7.0)
