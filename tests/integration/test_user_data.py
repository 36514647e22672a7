"""The user's data around an effect's own: children, view layers, libraries and appended copies."""

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from support import scenes
from support.faults import assert_atomic


def get_world_matrices(obj):
    matrices = []
    for frame in (1, 7):
        bpy.context.scene.frame_set(frame)
        matrices.append(np.array(obj.matrix_world))
    return np.array(matrices)


@pytest.mark.parametrize("add_effect", [sightline.portal_box_add, sightline.wall_add])
@pytest.mark.parametrize("state", ["static", "disabled", "keyed child", "keyed parent", "grandparent"])
def test_child_keeps_its_world_transform_on_every_frame(blend_path, add_effect, state):
    child, parent = scenes.create_primitive("cube", (3, 0, 1), (2, 2, 2)), add_effect(location=(1, 1, 1))
    child.parent, parent.rotation_euler.z = parent, 0.5
    if state == "grandparent":
        parent.parent = scenes.create_primitive("cone")
    if moving := {"keyed child": child, "keyed parent": parent, "grandparent": parent.parent}.get(state):
        scenes.insert_keyframes(moving, "location", {1: (0, 1, 0), 12: (4, 1, 2)})
    expected = get_world_matrices(child)
    child.hide_viewport = state == "disabled"
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.revert_mainfile()
    assert_atomic(sightline.remove_all, fault_count=1)
    bpy.data.objects["Cube"].hide_viewport = False
    assert get_world_matrices(bpy.data.objects["Cube"]) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("add_effect", [sightline.portal_box_add, sightline.wall_add])
def test_constraint_and_focus_keep_a_target_with_the_same_motion(add_effect):
    camera, target = scenes.create_camera((0, -5, 0)), add_effect()
    scenes.insert_keyframes(target, "location", {1: (0, 1, 0), 12: (4, 1, 2)})
    camera.constraints.new("TRACK_TO").target = camera.data.dof.focus_object = target
    expected = get_world_matrices(camera)
    assert_atomic(sightline.remove_all, fault_count=1)
    assert camera.data.dof.focus_object == camera.constraints[0].target
    assert get_world_matrices(camera) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("add_effect", [sightline.portal_box_add, sightline.wall_add])
def test_keyframes_of_a_deleted_object_are_kept(add_effect):
    scenes.insert_keyframes(add_effect(), "location", {1: (0, 1, 0), 12: (4, 1, 2)})
    sightline.remove_all()
    assert [action.use_fake_user for action in bpy.data.actions] == [True]


def create_linked_set(path):
    occluders = [
        scenes.create_primitive("cube", (0, y, 0), material=scenes.create_material((1, 0, 0))) for y in (2, 4)
    ]
    collection, child = (
        scenes.create_collection("Set", occluders[0]),
        scenes.create_collection("Props", occluders[1]),
    )
    bpy.context.scene.collection.children.unlink(child)
    collection.children.link(child)
    bpy.data.libraries.write(str(path), {collection}, fake_user=True)
    bpy.data.batch_remove([collection, child, *occluders])
    bpy.data.orphans_purge(do_recursive=True)
    with bpy.data.libraries.load(str(path), link=True) as (_, linked):
        linked.collections = ["Set"]
    bpy.context.scene.collection.children.link(linked.collections[0])


def test_view_layer_state_of_a_linked_set_survives_its_overrides(scene, tmp_path):
    def get_state():
        first, second = (layer.layer_collection.children["Set"] for layer in scene.view_layers)
        is_hidden = first.collection.objects[0].hide_get()
        return first.holdout, first.indirect_only, first.children[0].exclude, second.exclude, is_hidden

    create_linked_set(tmp_path / "set.blend")
    scene.view_layers.new("Second").layer_collection.children["Set"].exclude = True
    layer_collection = bpy.context.view_layer.layer_collection.children["Set"]
    layer_collection.holdout = layer_collection.indirect_only = layer_collection.children[0].exclude = True
    layer_collection.collection.objects[0].hide_set(True)
    target = scenes.create_primitive("cone")
    assert_atomic(lambda: sightline.dissolve_add([target]), fault_count=1)
    assert scene.collection.children["Set"].override_library
    assert get_state() == (True,) * 5
    sightline.remove_all()
    assert scene.collection.children["Set"].library
    assert get_state() == (True,) * 5


def test_local_copy_follows_a_setting_of_the_linked_material(blend_path, tmp_path):
    create_linked_set(tmp_path / "set.blend")
    sightline.dissolve_add([scenes.create_primitive("cone")])
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "set.blend"))
    for material in bpy.data.materials:
        material.displacement_method = "BOTH"
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.open_mainfile(filepath=str(blend_path))
    assert {finding.fix for finding in sightline.check()} == {"sightline.refresh"}
    sightline.refresh()
    assert bpy.context.scene.objects["Cube"].active_material.displacement_method == "BOTH"


def test_fallback_material_that_is_appended_twice_is_removed(blend_path):
    scenes.create_primitive("cube", (0, 3, 0))
    sightline.dissolve_add([scenes.create_primitive("cone")])
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    for _ in range(2):
        bpy.ops.wm.append(directory=f"{blend_path}/Scene/", filename="Scene")
    assert len(bpy.data.materials) == 2
    sightline.remove_all()
    assert not bpy.data.materials
