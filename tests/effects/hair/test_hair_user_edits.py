"""Refresh and removal after the user has edited, copied or deleted Hair Cull's data."""

import shutil

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.effects.hair import comparison_image
from support import combined_scene, grooms, scenes
from support.faults import assert_writes_nothing
from support.snapshots import capture_snapshot, find_differences
from support.user_edits import run_operator

GENERATOR = "Interpolate Hair Curves"


def assert_refresh_repairs_scene():
    sightline.refresh()
    assert sightline.check() == []
    assert_writes_nothing(sightline.refresh)


def assert_removal_is_clean():
    sightline.remove_all()
    assert combined_scene.find_residual_data() == []
    assert [obj.name for obj in bpy.data.objects if obj.animation_data] == []


def copy_modifiers(source, target):
    run_operator(bpy.ops.object.make_links_data, target, source, type="MODIFIERS")


WRAPPER_EDITS = {
    "add node": lambda tree: tree.nodes.new("GeometryNodeTrimCurve"),
    "remove link": lambda tree: tree.links.remove(tree.nodes["Stock"].inputs["Seed"].links[0]),
    "remove stock node": lambda tree: tree.nodes.remove(tree.nodes["Stock"]),
    "mute node": lambda tree: setattr(tree.nodes["Stock"], "mute", True),
    "add socket": lambda tree: tree.interface.new_socket("Mine", socket_type="NodeSocketFloat"),
}


@pytest.mark.slow
@pytest.mark.parametrize("edit", WRAPPER_EDITS)
def test_edited_wrapper_stays_on_its_modifier(blend_path, edit):
    groom = grooms.create_small_groom()
    sightline.hair_cull_add([groom])
    wrapper = groom.modifiers[GENERATOR].node_group
    WRAPPER_EDITS[edit](wrapper)
    bpy.ops.wm.save_mainfile()
    assert sightline.check() == []
    sightline.remove_all()
    assert groom.modifiers[GENERATOR].node_group == wrapper
    assert "sightline" not in wrapper
    assert not bpy.data.pointclouds


def test_edited_wrapper_survives_the_deletion_of_its_modifier():
    groom = grooms.create_small_groom()
    sightline.hair_cull_add([groom])
    wrapper = groom.modifiers[GENERATOR].node_group
    WRAPPER_EDITS["add node"](wrapper)
    groom.modifiers.remove(groom.modifiers[GENERATOR])
    sightline.remove_all()
    assert wrapper.use_fake_user


def test_edited_wrapper_of_format_1_stays_on_its_modifier(tmp_path):
    path = shutil.copy(scenes.DATA_DIRECTORY / "format_1" / "hair" / "shot.blend", tmp_path)
    bpy.ops.wm.open_mainfile(filepath=str(path))
    edited, unedited = (bpy.data.objects[name].modifiers[GENERATOR] for name in ("Live Fur", "Debug Fur"))
    WRAPPER_EDITS["add node"](edited.node_group).name = "Mine"
    sightline.remove_all()
    assert "Mine" in edited.node_group.nodes
    assert unedited.node_group.name == GENERATOR


def test_renamed_nodes_groups_and_modifiers_are_still_found():
    groom = grooms.create_small_groom()
    before = capture_snapshot(reads_groups=False)
    sightline.hair_cull_add([groom])
    wrapper = groom.modifiers[GENERATOR].node_group
    for index, item in enumerate([wrapper, *wrapper.nodes, groom.modifiers[0], groom.modifiers[-1]]):
        item.name = f'"{index}]'
    assert sightline.check() == []
    assert_writes_nothing(sightline.refresh)
    sightline.remove_all()
    assert find_differences(before, capture_snapshot(reads_groups=False)) == {}


def test_copied_modifiers_cull_their_target():
    source, target = grooms.create_small_groom(), grooms.create_small_groom()
    full_count = grooms.count_strands(target)
    sightline.hair_freeze(sightline.hair_cull_add([source]))
    copy_modifiers(source, target)
    copy_modifiers(source, scenes.create_primitive("cube", (9, 9, 9)))
    assert "has not seen" in sightline.check()[0].message
    assert_refresh_repairs_scene()
    assert sightline.get_input(sightline.hair_settings(target), "Body") == target.parent
    assert 0 < grooms.count_strands(target) < full_count
    assert_removal_is_clean()
    assert grooms.count_strands(target) == full_count


@pytest.mark.slow
@pytest.mark.parametrize("is_source_culled", [False, True])
def test_modifiers_that_replace_a_cull_leave_no_drivers(is_source_culled):
    source, target = grooms.create_small_groom(), grooms.create_small_groom()
    sightline.hair_cull_add([target, source] if is_source_culled else [target])
    sightline.hair_settings(target).name = "Renamed"
    copy_modifiers(source, target)
    assert_refresh_repairs_scene()
    assert_removal_is_clean()


def test_second_cull_modifier_is_removed():
    groom = grooms.create_small_groom()
    sightline.hair_cull_add([groom])
    names = groom.modifiers.keys()
    run_operator(bpy.ops.object.modifier_copy, groom, modifier=names[0])
    groom.modifiers.move(1, 0)
    assert_refresh_repairs_scene()
    assert groom.modifiers.keys() == names


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["Clump Centers", "Cache", "Shutter"])
def test_deleted_helper_is_reported_and_repaired(scene, suffix):
    groom = grooms.create_small_groom()
    scene.render.use_motion_blur, scene.frame_end = suffix == "Shutter", 2
    sightline.hair_thaw(sightline.hair_cull_add([groom]))
    sightline.bake()
    expected_count = grooms.count_strands(groom)
    if suffix == "Cache":
        sightline.hair_freeze([groom])
    bpy.data.objects.remove(next(obj for obj in bpy.data.objects if obj.name.endswith(suffix)))
    assert sightline.check()
    if suffix == "Shutter":
        sightline.bake()
    assert_refresh_repairs_scene()
    assert grooms.count_strands(groom) == expected_count
    assert_removal_is_clean()


def test_groom_in_another_view_layer_is_baked(scene):
    groom = grooms.create_small_groom()
    scenes.create_collection("Fur", groom)
    scene.view_layers.new("Other")
    scene.view_layers[0].layer_collection.children["Fur"].exclude = True
    sightline.hair_cull_add([groom])
    assert sightline.check() == []


def test_deleted_input_is_reported_and_skipped():
    groom = grooms.create_small_groom()
    sightline.hair_cull_add([groom])
    interface = sightline.hair_settings(groom).node_group.interface
    interface.remove(interface.items_tree["Body"])
    sightline.refresh()
    assert 'lacks its input "Body"' in sightline.check()[0].message
    sightline.remove_all()
    assert groom.modifiers.keys() == [GENERATOR, "Clump Hair Curves"]


@pytest.mark.slow
@pytest.mark.parametrize("pinned_count", [0, 1, 2])
def test_order_and_pins_are_those_of_an_unculled_groom(pinned_count):
    control, groom = grooms.create_small_groom(), grooms.create_small_groom()
    for obj in (control, groom):
        for modifier in obj.modifiers[:][::-1][:pinned_count]:
            modifier.use_pin_to_last = True
    sightline.hair_freeze(sightline.hair_cull_add([groom]))
    for obj in (control, groom):
        grooms.add_modifier(obj, *grooms.FRIZZ).name = "First"
        sightline.refresh()
        grooms.add_modifier(obj, *grooms.PROFILE).name = "Second"
        obj.modifiers["First"].use_pin_to_last = True
    sightline.hair_thaw([groom])
    sightline.hair_cull_remove([groom])
    expected, actual = (
        [(each.name, each.use_pin_to_last) for each in obj.modifiers] for obj in (control, groom)
    )
    assert actual == expected


def test_linked_groom_reports_its_stale_bake_without_a_fix(tmp_path):
    groom = grooms.create_small_groom()
    sightline.hair_cull_add([groom])
    sightline.set_inputs(groom.modifiers[GENERATOR], {"Seed": 3})
    scenes.move_to_library(scenes.create_collection("Bear", groom, groom.parent), tmp_path / "bear.blend")
    assert sightline.bake() == []
    (finding,) = sightline.check()
    assert "clump map" in finding.message and "its own file" in finding.message and finding.fix is None


def test_random_node_that_the_user_duplicates_stays():
    groom = grooms.create_small_groom()
    tree = groom.active_material.node_tree
    tree.nodes.new("ShaderNodeBsdfHairPrincipled")
    sightline.hair_cull_add([groom])
    (original,) = (node for node in tree.nodes if node.type == "GROUP")
    duplicate = tree.nodes.new("ShaderNodeGroup")
    duplicate.node_tree, duplicate["sightline"] = original.node_tree, original["sightline"].to_dict()
    tree.links.new(duplicate.outputs[0], tree.nodes["Principled BSDF"].inputs["Roughness"])
    sightline.remove_all()
    assert [node for node in tree.nodes if node.type == "GROUP"] == [duplicate]
    assert "sightline" not in duplicate


@pytest.mark.parametrize("edit", ["nodes", "duplicate"])
def test_debug_material_that_the_user_takes_over_stays(edit):
    sightline.hair_cull_add([grooms.create_sphere_groom((), guide_count=10)])
    material = bpy.data.materials["Sightline Hair Debug"]
    if edit == "duplicate":
        material = material.copy()
    else:
        material.node_tree.nodes.new("ShaderNodeEmission")
    sightline.remove_all()
    assert [each for each in bpy.data.materials if "Debug" in each.name] == [material]
    assert "sightline" not in material


@pytest.mark.parametrize("use", [None, "saved", "fake user", "texture"])
def test_remove_all_deletes_the_comparison_image_unless_the_user_uses_it(tmp_path, use):
    image = comparison_image.replace_image(np.full((4, 6, 3), 0.2))
    assert image.pixels[:4] == pytest.approx((0.2, 0.2, 0.2, 1), abs=0.01)
    if use == "saved":
        image.filepath_raw = str(tmp_path / "comparison.png")
        image.save()
    elif use == "fake user":
        image.use_fake_user = True
    elif use == "texture":
        scenes.create_material((1, 1, 1)).node_tree.nodes.new("ShaderNodeTexImage").image = image
    sightline.remove_all()
    assert ["sightline" in each for each in bpy.data.images] == ([False] if use else [])
