"""Dissolve deletes only what it created and the user has not edited, duplicated or reused."""

import bpy
import pytest
from bl_ext.user_default import sightline
from support import scenes
from support.combined_scene import find_residual_data
from support.dissolves import (
    check_after_bake,
    create_camera_and_sky,
    create_occluder,
    create_target,
    duplicate_objects,
    get_hole_uniform,
    reload_file,
)
from support.faults import assert_atomic, assert_writes_nothing
from support.snapshots import capture_snapshot, find_differences

KEEP_WHOLE_KEY = "sightline_keep_whole"
CYAN = (0, 1, 1, 1)


@pytest.fixture
def target():
    create_camera_and_sky()
    create_occluder(-1, scenes.create_material((1, 1, 1))).name = "Occluder"
    return create_target()


def get_look_input(name):
    return sightline.get_input(sightline.dissolve_look(), name)


def get_fix_operators():
    return [finding.fix for finding in check_after_bake()]


@pytest.mark.parametrize("edit", ["color", "menu", "noise scale", "keyframes", "driver"])
@pytest.mark.parametrize("removal", ["dissolve_remove", "remove_all"])
def test_edited_look_survives_removal_and_is_reused(scene, blend_path, target, removal, edit):
    sightline.dissolve_add([target])
    look = sightline.dissolve_look()
    values = {"color": {"Edge Color": CYAN}, "menu": {"View": "Mask"}, "noise scale": {"Noise Scale": 7}}
    sightline.set_inputs(look, values.get(edit, {}))
    if edit == "keyframes":
        scenes.insert_keyframes(look.inputs["Edge Strength"], "default_value", {1: 6.0, 5: 17.0})
    elif edit == "driver":
        look.inputs["Noise Seed"].driver_add("default_value").driver.expression = "frame - 1"

    def get_values():
        bpy.context.scene.frame_set(5)
        names = ("View", "Noise Scale", "Edge Strength", "Noise Seed")
        return [*map(get_look_input, names), *get_look_input("Edge Color")]

    expected = get_values()
    scene.frame_set(1)
    sightline.remove_all() if removal == "remove_all" else sightline.dissolve_remove([target])
    assert not any("sightline" in block for block in (*bpy.data.materials, *bpy.data.objects, scene))
    reload_file(), reload_file()
    sightline.dissolve_add([scenes.create_primitive("cube")])
    assert get_values() == expected
    assert not sightline.dissolve_look().id_data.use_fake_user
    assert check_after_bake() == []


def test_unedited_look_is_deleted_and_noise_scale_is_derived_again(target):
    sightline.dissolve_add([target])
    noise_scale = get_look_input("Noise Scale")
    sightline.dissolve_preset("GHOST")
    sightline.dissolve_options(light_in=True)
    sightline.dissolve_remove([target])
    assert find_residual_data() == []
    target.scale *= 2
    sightline.dissolve_add([target])
    assert get_look_input("Noise Scale") == pytest.approx(noise_scale / 2)
    assert get_look_input("Ghost") == 0


def test_edited_look_survives_deletion_of_every_occluder(target):
    sightline.dissolve_add([target])
    sightline.set_inputs(sightline.dissolve_look(), {"Edge Color": CYAN})
    bpy.data.objects.remove(bpy.data.objects["Occluder"])
    assert_atomic(sightline.refresh)
    assert_writes_nothing(sightline.refresh)
    create_occluder(-1)
    assert_atomic(sightline.refresh)
    assert get_look_input("Edge Color")[:] == CYAN


def test_noise_scale_is_derived_when_the_first_occluder_is_added():
    (hole,) = sightline.dissolve_add([create_target()])
    create_occluder(-1)
    sightline.refresh()
    assert get_look_input("Noise Scale") == pytest.approx(3 / hole["sightline_radius"])


def test_kept_look_is_deleted_once_the_user_clears_its_fake_user(target):
    sightline.dissolve_add([target])
    sightline.set_inputs(look := sightline.dissolve_look(), {"Ghost": 0.5})
    sightline.remove_all()
    look.id_data.use_fake_user = False
    sightline.refresh()
    assert find_residual_data() == []


def test_edited_look_in_a_duplicate_of_the_group_survives(target):
    sightline.dissolve_add([target])
    look = sightline.dissolve_look()
    duplicate = look.id_data.copy()
    duplicate.name = "Second Look"
    sightline.set_inputs(duplicate.nodes[look.name], {"Ghost": 0.5})
    sightline.refresh()
    sightline.remove_all()
    assert "Second Look" in bpy.data.node_groups
    assert "Sightline Dissolve" not in bpy.data.node_groups


@pytest.mark.parametrize("value", [1.0, True])
@pytest.mark.parametrize("is_set_before_add", [True, False])
def test_keep_whole_property_of_the_user_is_never_removed(target, is_set_before_add, value):
    objects = target, bpy.data.objects["Occluder"]
    if not is_set_before_add:
        sightline.dissolve_add([target])
    for obj in objects:
        obj[KEEP_WHOLE_KEY] = value
    sightline.dissolve_add([target])
    assert check_after_bake() == []
    sightline.remove_all()
    assert [dict(obj.items()) for obj in objects] == [{KEEP_WHOLE_KEY: value}] * 2


def test_deleted_keep_whole_property_is_recreated(target):
    sightline.dissolve_add([target])
    del target[KEEP_WHOLE_KEY]
    assert get_fix_operators() == ["sightline.refresh"]
    sightline.refresh()
    assert target[KEEP_WHOLE_KEY] >= 1


def test_duplicate_of_a_target_is_an_ordinary_object(target):
    (hole,) = sightline.dissolve_add([target])
    (duplicate,) = duplicate_objects(target)
    assert set(get_fix_operators()) == {"sightline.refresh"}
    sightline.refresh()
    assert not duplicate.keys()
    sightline.dissolve_remove([duplicate])
    assert sightline.dissolve_add([target]) == [hole]


def test_removal_with_an_unrefreshed_duplicate_of_the_target_leaves_nothing(target):
    sightline.dissolve_add([target])
    duplicate_objects(target)
    sightline.remove_all()
    assert find_residual_data() == []
    assert not any(obj.type == "EMPTY" for obj in bpy.data.objects)


def test_target_that_is_duplicated_with_its_hole_is_a_second_target(target):
    (hole,) = sightline.dissolve_add([target])
    sightline.dissolve_auto_fade()
    second_hole, second_target = sorted(duplicate_objects(target, hole), key=lambda obj: obj.type)
    second_target.location.x = 9
    sightline.refresh()
    assert sightline.dissolve_add([second_target, target]) == [second_hole, hole]
    assert get_hole_uniform(2)[0] == pytest.approx(9)
    sightline.remove_all()
    assert not any(obj.type == "EMPTY" for obj in bpy.data.objects)
    assert find_residual_data() == [] and not bpy.data.actions


def test_duplicate_of_a_hole_opens_and_stays_as_a_plain_empty(target):
    (hole,) = sightline.dissolve_add([target])
    sightline.dissolve_auto_fade()
    (duplicate,) = duplicate_objects(hole)
    duplicate.name, duplicate.location.x, hole.name = "A Duplicate", 2, "Renamed"
    sightline.refresh()
    assert get_hole_uniform(2)[0] == pytest.approx(2)
    assert sightline.dissolve_add([target]) == [hole]
    assert_atomic(sightline.remove_all)
    assert [obj.name for obj in bpy.data.objects if obj.type == "EMPTY"] == ["A Duplicate"]
    assert find_residual_data() == [] and not bpy.data.actions


@pytest.mark.parametrize("use", ["constraint", "focus", "parent"])
def test_hole_that_the_user_has_reused_stays_as_a_plain_empty(scene, target, use):
    (hole,) = sightline.dissolve_add([target])
    if use == "constraint":
        scene.camera.constraints.new("TRACK_TO").target = hole
    elif use == "focus":
        scene.camera.data.dof.focus_object = hole
    else:
        scene.camera.parent = hole
    sightline.dissolve_remove([target])
    assert list(target.children) == [hole]
    assert find_residual_data() == []


@pytest.mark.parametrize("is_unlinked", [True, False], ids=["operator", "bpy.data"])
@pytest.mark.parametrize("deleted_name", ["Cylinder", "Cylinder Hole"])
def test_deleting_a_target_or_its_hole_removes_the_effect(scene, target, deleted_name, is_unlinked):
    sightline.dissolve_add([target])
    sightline.dissolve_auto_fade()
    if is_unlinked:
        scenes.select_objects(bpy.data.objects[deleted_name])
        bpy.ops.object.delete()
    else:
        bpy.data.objects.remove(bpy.data.objects[deleted_name])
    assert set(get_fix_operators()) == {"sightline.refresh"}
    sightline.refresh()
    assert check_after_bake() == find_residual_data() == []
    assert "Cylinder Hole" not in bpy.data.objects
    assert not any(action.users for action in bpy.data.actions)
    assert scene.cycles.transparent_max_bounces == 8


def test_hole_is_attached_again_after_its_parent_is_deleted(target):
    part = scenes.create_primitive("cube", scale=(9, 9, 9))
    part.parent = target
    (hole,) = sightline.dissolve_add([target])
    assert hole.parent == part
    scenes.set_settings(hole, radius=5.0)
    bpy.data.objects.remove(part)
    assert get_fix_operators() == ["sightline.refresh"]
    assert_atomic(sightline.refresh, fault_count=6)
    target.location.x = 3
    assert get_hole_uniform(1) == pytest.approx([3, 0, 0.9, 5])


def test_hole_that_the_user_has_constrained_needs_no_parent(target):
    (hole,) = sightline.dissolve_add([target])
    hole.parent, hole.constraints.new("COPY_LOCATION").target = None, target
    assert check_after_bake() == []
    assert_writes_nothing(sightline.refresh)


def test_keyframes_of_the_user_on_a_hole_survive_removal(blend_path, target):
    (hole,) = sightline.dissolve_add([target])
    scenes.insert_keyframes(hole, '["sightline_fade"]', {1: 0.0, 5: 1.0})
    sightline.dissolve_auto_fade()
    assert_atomic(lambda: sightline.dissolve_remove([target]))
    reload_file()
    (action,) = bpy.data.actions
    curves = action.layers[0].strips[0].channelbags[0].fcurves
    assert [(curve.data_path, len(curve.keyframe_points)) for curve in curves] == [('["sightline_fade"]', 2)]


def test_deleted_setting_is_recreated_and_invalid_setting_is_reported(target):
    (hole,) = sightline.dissolve_add([target])
    del hole["sightline_fade"]
    hole.update_tag()
    assert get_fix_operators() == ["sightline.refresh"]
    assert_atomic(sightline.refresh)
    assert get_hole_uniform(1)[3] == pytest.approx(hole["sightline_radius"])
    scenes.set_settings(hole, fade=0.5)
    assert get_hole_uniform(1)[3] == pytest.approx(hole["sightline_radius"] / 2)
    scenes.set_settings(hole, height=-2.0, use_auto_fade=True)
    sightline.refresh()  # The hole is plain while a setting is invalid.
    assert_writes_nothing(sightline.refresh)
    (finding,) = check_after_bake()
    assert "sightline_height" in finding.message and "got -2.0" in finding.message
    with pytest.raises(sightline.SightlineError, match=r"sightline_height .* got -2\.0"):
        sightline.dissolve_auto_fade()


@pytest.mark.parametrize("bounces", [4, 128])
def test_transparent_bounces_return_to_the_last_value_of_the_user(scene, target, bounces):
    sightline.dissolve_add([target])
    scene.cycles.transparent_max_bounces = bounces
    sightline.refresh()
    assert scene.cycles.transparent_max_bounces == max(bounces, 64)
    sightline.remove_all()
    assert scene.cycles.transparent_max_bounces == bounces


@pytest.mark.parametrize("copy_type", ["EMPTY", "LINK_COPY", "FULL_COPY"])
def test_removal_covers_scene_copies(target, copy_type):
    sightline.dissolve_add([target])
    sightline.dissolve_options(passes=True)
    bpy.ops.scene.new(type=copy_type)
    sightline.refresh()
    assert [check_after_bake(scene=scene) for scene in bpy.data.scenes] == [[], []]
    sightline.remove_all()
    assert find_residual_data() == []
    assert not any(obj.type == "EMPTY" for obj in bpy.data.objects)
    assert not any(scene.view_layers[0].aovs for scene in bpy.data.scenes)


def test_object_that_another_scene_excludes_is_reported(scene, target):
    sightline.dissolve_add([target])
    bpy.ops.scene.new(type="LINK_COPY")
    sightline.dissolve_options(exempt=scenes.create_collection("Kept"))
    bpy.data.collections["Kept"].objects.link(bpy.data.objects["Occluder"])
    sightline.refresh()
    assert [finding.message for finding in check_after_bake(scene=scene)] == [
        '"Occluder" cannot be cut: scene "Scene.001" excludes it'
    ]


def test_invalid_arguments_change_nothing(scene, target):
    sightline.dissolve_add([target])
    bpy.ops.object.empty_add()
    empty = bpy.context.object
    calls = {
        "exempt must be .*, got 'Props'": lambda: sightline.dissolve_options(exempt="Props"),
        'only must be .*, got "Scene Collection"': lambda: sightline.dissolve_options(only=scene.collection),
        'preset must be .*, got "FIRE"': lambda: sightline.dissolve_preset("FIRE"),
        'bone must be .*, got "Hips"': lambda: sightline.dissolve_add([target], bone="Hips"),
        "no visible geometry": lambda: sightline.dissolve_add([bpy.data.objects["Occluder"], empty]),
    }
    before = capture_snapshot(reads_groups=False)
    for pattern, call in calls.items():
        with pytest.raises(sightline.SightlineError, match=pattern):
            call()
    assert find_differences(before, capture_snapshot(reads_groups=False)) == {}
