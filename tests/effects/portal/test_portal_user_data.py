"""The user's edits around a portal survive a refresh and the removal."""

import shutil

import bpy
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.scene.render_state import get_layer_collections
from bl_ext.user_default.sightline.addon.core.transaction import Transaction
from support import combined_scene, scenes
from support.faults import assert_atomic, assert_writes_nothing
from support.portals import create_full_scene, create_lit_world, find_helper, get_helper_uids


@pytest.fixture
def world():
    return create_lit_world("Red", (1, 0, 0), (1, 2, 3), scenes.create_material((1, 1, 1)))


def add_box(world):
    sightline.portal_assign(box := sightline.portal_box_add(), "NEG_Y", world)
    return box


def add_child(parent, name):
    parent.children.link(child := bpy.data.collections.new(name))
    return child


def find_layer_collection(name, layer=None):
    return next(each for each in get_layer_collections(layer or bpy.context.view_layer) if each.name == name)


def get_excluded_names(layer=None):
    return {each.name for each in get_layer_collections(layer or bpy.context.view_layer) if each.exclude}


def get_link_states(collection):
    members = zip(collection.objects, collection.collection_objects, strict=True)
    return {obj.name: member.light_linking.link_state for obj, member in members}


def assert_refresh_settles():
    sightline.refresh()
    assert sightline.check() == []
    with Transaction() as transaction:
        sightline.refresh()
        assert transaction.write_count == 0


def assert_no_records():
    layers = [layer for scene in bpy.data.scenes for layer in scene.view_layers]
    assert [owner.name for owner in (*bpy.data.all_ids, *layers) if "sightline" in owner] == []


def test_exclusion_follows_renamed_copied_and_added_view_layers(scene, world):
    add_child(add_child(world, "Off"), "Below Off"), add_child(world, "On")
    find_layer_collection("Off").exclude = True
    without_world = scene.view_layers.new("Without")
    find_layer_collection("Red", without_world).exclude = True
    box = add_box(world)
    scene.view_layers[0].name = "Beauty"
    add_child(world, "Later")
    bpy.ops.scene.view_layer_add(type="COPY")
    scene.view_layers[-1].name = "Copy"
    scene.view_layers.new("Added")
    assert any("shows outside" in finding.message for finding in sightline.check())
    assert_refresh_settles()
    assert all("Red" in get_excluded_names(layer) for layer in scene.view_layers)
    sightline.portal_remove(box)
    assert {layer.name: get_excluded_names(layer) for layer in scene.view_layers} == {
        "Beauty": {"Off", "Below Off"},
        "Copy": {"Off", "Below Off"},
        "Added": set(),
        "Without": {"Red", "Off", "Below Off", "On", "Later"},
    }
    assert_no_records()


@pytest.mark.parametrize("is_parent_excluded_at_removal", [False, True])
def test_exclusion_survives_excluding_the_parent(scene, world, is_parent_excluded_at_removal):
    parent = scenes.create_collection("Parent")
    scene.collection.children.unlink(world)
    parent.children.link(world)
    add_child(world, "On"), add_child(world, "Off"), add_child(parent, "Sibling")
    find_layer_collection("Off").exclude = True
    box = add_box(world)
    find_layer_collection("Parent").exclude = True
    if not is_parent_excluded_at_removal:
        find_layer_collection("Parent").exclude = False
    sightline.portal_remove(box)
    if is_parent_excluded_at_removal:
        assert get_excluded_names() == {"Parent", "Red", "On", "Off", "Sibling"}
        find_layer_collection("Parent").exclude = False
    assert get_excluded_names() == {"Off"}


def test_hidden_objects_of_a_world_stay_hidden(world):
    world.objects["Cylinder"].hide_set(True)
    sightline.portal_remove(add_box(world))
    assert [obj.name for obj in world.objects if obj.hide_get()] == ["Cylinder"]


def test_window_visibility_returns_as_last_set(world):
    window = scenes.create_primitive("plane")
    window.visible_camera = False
    sightline.portal_assign(sightline.portal_window_add(window), "POS_Z", world)
    window.visible_camera, window.display_type = True, "BOUNDS"
    assert_refresh_settles()
    assert not window.visible_camera
    sightline.portal_remove(window)
    assert (window.visible_camera, window.display_type) == (True, "BOUNDS")


def test_bent_window_is_skipped_and_reported(world):
    window = sightline.portal_window_add(scenes.create_primitive("plane"))
    sightline.portal_assign(window, "POS_Z", scenes.create_collection("Sea"))
    window.data.vertices[0].co.z = 0.5
    box = add_box(world)
    assert find_helper(box, "pane NEG_Y") and not find_helper(window, "pane POS_Z")
    (finding,) = sightline.check()
    assert f'"{window.name}" is not flat' in finding.message
    window.data.vertices[0].co.z = 0
    assert_refresh_settles()
    assert find_helper(window, "pane POS_Z")


def test_portal_moved_into_its_world_is_reported(scene, world):
    box = add_box(world)
    world.objects.link(box)
    scene.collection.objects.unlink(box)
    sightline.refresh()
    assert get_excluded_names() == set()
    (finding,) = sightline.check()
    assert "holds the portal" in finding.message


def test_invalid_setting_is_reported_and_deleted_setting_is_recreated(world):
    box = add_box(world)
    del box["sightline_show_worlds"], box["sightline_camera_inside"]
    box["sightline_camera_inside"] = 9
    sightline.refresh()
    assert box["sightline_show_worlds"] is True
    (finding,) = sightline.check()
    assert "sightline_camera_inside" in finding.message and "got 9" in finding.message


def test_user_light_links_survive(world):
    sun, statue = scenes.create_sun((1, 1, 1)), scenes.create_primitive("monkey")
    box = add_box(world)
    scenes.select_objects(statue, sun)
    bpy.ops.object.light_linking_receivers_link(link_state="EXCLUDE")
    later_sun = scenes.create_sun((2, 1, 1))
    sightline.portal_assign(box, "POS_X", scenes.create_collection("Sea"))
    assert_refresh_settles()
    states = get_link_states(sun.light_linking.receiver_collection)
    assert states == dict.fromkeys(("Suzanne", "Red Near", "Red Far", "Sea Near", "Sea Far"), "EXCLUDE")
    sightline.portal_remove(box)
    assert get_link_states(sun.light_linking.receiver_collection) == {"Suzanne": "EXCLUDE"}
    assert later_sun.light_linking.receiver_collection is None
    assert_no_records()


@pytest.mark.parametrize("is_in_scene", [False, True])
def test_helpers_are_never_included_in_user_light_links(scene, world, is_in_scene):
    receivers, box = bpy.data.collections.new("Receivers"), sightline.portal_box_add()
    if is_in_scene:
        scene.collection.children.link(receivers)
    receivers.objects.link(box)
    receivers.collection_objects[0].light_linking.link_state = "EXCLUDE"
    scenes.create_sun((1, 1, 1)).light_linking.receiver_collection = receivers
    sightline.portal_assign(box, "NEG_Y", world)
    sightline.portal_sky(box, "NEG_Y", bpy.data.worlds.new("Dusk"))
    assert_refresh_settles()
    assert find_helper(scene, "sky", world).name in receivers.objects
    assert set(get_link_states(receivers).values()) == {"EXCLUDE"}


def test_light_that_moves_out_of_a_world_lights_the_outer_scene(scene, world):
    add_box(world)
    scene.collection.objects.link(sun := world.objects["Sun"])
    world.objects.unlink(sun)
    assert '"Sun" lights other worlds' in sightline.check()[0].message
    assert_refresh_settles()
    assert set(get_link_states(sun.light_linking.receiver_collection).values()) == {"EXCLUDE"}


def test_members_children_and_duplicates_of_helpers_are_the_users(scene):
    shot = create_full_scene()
    collections = [each for each in bpy.data.collections if "sightline" in each]
    for index, collection in enumerate(collections):
        collection.objects.link(bpy.data.objects.new(f"Member {index}", None))
    pane, child = find_helper(shot.box, "pane NEG_Y"), scenes.create_primitive("cone")
    child.parent = pane
    scene.collection.objects.link(duplicate := pane.copy())
    duplicate.name = "A Duplicate"
    shot.box.location.z = 3
    bpy.context.view_layer.update()
    locations = [obj.matrix_world.translation.copy() for obj in (child, duplicate)]
    sightline.refresh()
    assert (child.parent, find_helper(shot.box, "pane NEG_Y")) == (pane, pane)
    sightline.remove_all()
    bpy.context.view_layer.update()
    for obj, location in zip((child, duplicate), locations, strict=True):
        assert "sightline" not in obj and (obj.matrix_world.translation - location).length < 1e-5
    for index, collection in enumerate(collections):
        assert collection.objects.keys() == [f"Member {index}"] and collection.users
    assert not any(each.indirect_only for each in get_layer_collections(scene.view_layers[0]))


def test_duplicate_of_an_instancer_keeps_its_contents(scene):
    shot = create_full_scene()
    scene.collection.objects.link(duplicate := find_helper(scene, "sky", shot.meadow).copy())
    contents = duplicate.instance_collection.objects[:]
    assert_refresh_settles()
    sightline.remove_all()
    assert contents and duplicate.instance_collection.objects[:] == contents


def test_helper_that_is_moved_into_a_world_returns(scene, world):
    pane = find_helper(add_box(world), "pane NEG_Y")
    world.objects.link(pane)
    scene.collection.objects.unlink(pane)
    assert_refresh_settles()
    assert pane.users_collection == (scene.collection,) and pane.active_material.users == 2


def test_edited_frame_material_is_kept():
    box = sightline.portal_box_add()
    box.active_material.node_tree.nodes["Principled BSDF"].inputs["Metallic"].default_value = 1
    sightline.portal_remove(box)
    assert bpy.data.materials["Portal Frame"].use_fake_user


def test_renamed_helpers_are_kept():
    create_full_scene()
    uids = get_helper_uids()
    for block in [block for block in bpy.data.all_ids if block.session_uid in uids]:
        block.name = "Renamed"
    bpy.context.scene.view_layers[-1].name = "Renamed"
    assert_writes_nothing(sightline.refresh)
    sightline.remove_all()
    assert_no_records()


@pytest.mark.slow
def test_each_deleted_helper_is_reported_and_recreated():
    create_full_scene()
    helper_count = len(get_helper_uids())
    for uid in sorted(get_helper_uids()):
        bpy.data.batch_remove([block for block in bpy.data.all_ids if block.session_uid == uid])
        assert any(finding.fix == "sightline.refresh" for finding in sightline.check())
        assert_refresh_settles()
        assert len(get_helper_uids()) == helper_count
    bpy.data.batch_remove([block for block in bpy.data.all_ids if block.session_uid in get_helper_uids()])
    sightline.remove_all()
    assert_no_records()


def test_deleted_world_is_cleaned_up(scene, world):
    scene.collection.children.link(child := add_child(world, "Child"))
    add_box(world)
    bpy.data.collections.remove(world)
    assert sightline.check()
    assert_refresh_settles()
    assert get_helper_uids() == set() and child.name not in get_excluded_names()


def test_editing_layer_that_the_user_copies_or_keeps_is_theirs(scene, world):
    box = add_box(world)
    bpy.context.window.view_layer = sightline.portal_isolate(box, "NEG_Y")
    bpy.ops.scene.view_layer_add(type="COPY")
    scene.view_layers[-1].name = "Copy"
    sightline.portal_isolate_end()
    assert scene.view_layers.keys() == ["ViewLayer", "Copy"]
    editing_layer = sightline.portal_isolate(box, "NEG_Y")
    for layer in scene.view_layers[:2]:
        scene.view_layers.remove(layer)
    sightline.remove_all()
    assert scene.view_layers[:] == [editing_layer] and not editing_layer.keys()


def test_duplicated_portal_gets_its_own_panes(scene, world):
    box = add_box(world)
    pane = find_helper(box, "pane NEG_Y")
    scene.collection.objects.link(copy := box.copy())
    assert sightline.check()
    assert_refresh_settles()
    assert (pane.parent, find_helper(copy, "pane NEG_Y").parent) == (box, copy)
    sightline.portal_remove(box)
    assert find_helper(copy, "pane NEG_Y") and "Red" in get_excluded_names()


def test_applied_transform_keeps_the_pane_on_its_face(world):
    box = add_box(world)
    box.location, box.scale = (3, 0, 0), (2, 2, 2)
    scenes.select_objects(box)
    bpy.ops.object.transform_apply()
    assert_refresh_settles()
    bpy.context.view_layer.update()
    assert find_helper(box, "pane NEG_Y").matrix_world.translation[:] == pytest.approx(
        (3, -1.968, 0), abs=1e-4
    )


@pytest.mark.parametrize("copy_type", ["EMPTY", "LINK_COPY", "FULL_COPY"])
def test_scene_copy_has_its_own_instancers(scene, copy_type):
    create_full_scene()
    uids = get_helper_uids()
    bpy.ops.scene.new(type=copy_type)
    copy = bpy.context.scene
    assert_refresh_settles()
    assert sightline.check(scene=scene) == [] and uids <= get_helper_uids()
    assert len(copy.objects) == (0 if copy_type == "EMPTY" else len(scene.objects))
    sightline.remove_all()
    assert_no_records()
    assert get_excluded_names(copy.view_layers[0]) == set()


@pytest.mark.parametrize("edit", ["time stretching", "deleted keyframes"])
def test_walk_in_is_compared_with_its_keyframes(scene, world, edit):
    scenes.insert_keyframes(scenes.create_camera((0, -3, 0)), "location", {1: (0, -3, 0), 12: (0, 0, 0)})
    scene.render.frame_map_old = 200
    box = add_box(world)
    sightline.bake()
    assert sightline.check() == []
    if edit == "deleted keyframes":
        box.animation_data_clear()
    else:
        del box["sightline"]["baked_curves"]  # An early build ignored the stretch, and recorded no keyframes.
        box["sightline"]["walk"] = {}
        for keyframe in (
            box.animation_data.action.layers[0].strips[0].channelbags[0].fcurves[0].keyframe_points
        ):
            keyframe.co.x /= 2
    assert "has changed since its bake" in sightline.check()[0].message


def test_matte_of_a_world_with_a_period_in_its_name(scene, world):
    world.name = "Red.001"
    sightline.portal_passes(add_box(world))
    assert_refresh_settles()
    nodes = bpy.data.node_groups["Sightline Portal Mattes"].nodes
    assert [node.aov_name for node in nodes if node.type == "OUTPUT_AOV"] == ["World Red_001"]
    assert scene.view_layers[0].aovs.keys() == ["Portal Depth", "World Red_001"]


def open_format_1_file(tmp_path):
    shutil.copytree(scenes.DATA_DIRECTORY / "format_1" / "portal", tmp_path / "portal")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "portal" / "shot.blend"))


def test_format_1_file_keeps_its_instancers_and_loses_the_wrong_light_links(tmp_path):
    open_format_1_file(tmp_path)
    far, receivers = bpy.data.objects["Meadow Far"], bpy.data.collections["User Receivers"]
    location = far.location.copy()
    for material in bpy.data.materials:
        material.update_tag()  # The handler would otherwise migrate the materials after the first rollback.
    assert_atomic(sightline.refresh)
    assert_refresh_settles()
    assert far.location == location
    assert [name for name, state in get_link_states(receivers).items() if state == "INCLUDE"] == [
        "Linked Receiver"
    ]
    sightline.remove_all()
    assert_no_records()


@pytest.mark.parametrize("layer_name", ["ViewLayer", "Renamed"])
def test_format_1_exclusion_is_restored(tmp_path, layer_name):
    open_format_1_file(tmp_path)
    scene = bpy.context.scene
    scene.view_layers[0].name = layer_name
    bpy.data.collections["Outside Portals"].objects.link(bpy.data.objects["Floor"])
    sightline.remove_all()
    assert scene.view_layers.keys() == [layer_name] and get_excluded_names(scene.view_layers[0]) == set()
    assert bpy.data.objects["Sun"].light_linking.receiver_collection.objects.keys() == ["Floor"]


@pytest.mark.parametrize("has_baseline", [True, False])
def test_removal_keeps_only_boxes_with_user_geometry(scene, world, has_baseline):
    joined, moved = add_box(world), sightline.portal_box_add()
    for box in () if has_baseline else (joined, moved):
        del box.data["sightline"]["topology"]
    moved.data.vertices[0].co.x -= 1
    scenes.select_objects(scenes.create_primitive("cube"), joined)
    bpy.ops.object.join()
    assert_atomic(sightline.remove_all, fault_count=1)
    assert set(scene.objects) - set(world.objects) == {joined}
    assert (len(joined.data.polygons), len(joined.modifiers)) == (12, 0)
    assert combined_scene.find_residual_data() == []


@pytest.mark.parametrize("has_sky", [False, True])
@pytest.mark.parametrize("is_same_file", [False, True])
def test_portal_appended_twice_is_two_portals(tmp_path, world, is_same_file, has_sky):
    sun, box = scenes.create_sun((1, 1, 1)), add_box(world)
    scenes.create_collection("Asset", box, sun)
    if has_sky:
        sightline.portal_sky(box, "NEG_Y", bpy.data.worlds.new("Dusk"))
    sightline.refresh()
    bpy.ops.wm.save_as_mainfile(filepath=str(path := tmp_path / "asset.blend"), copy=True)
    if not is_same_file:
        bpy.ops.wm.read_homefile(use_empty=True)
    for _ in range(2):
        bpy.ops.wm.append(directory=f"{path}/Collection/", filename="Asset")
    assert_refresh_settles()
    sightline.remove_all()
    assert [obj.name for obj in bpy.data.objects if obj.instance_collection] == []
    assert {each.name.split(".")[0] for each in bpy.data.collections} == {"Asset", "Red"}
    assert combined_scene.find_residual_data() == []


def test_removal_does_not_change_a_user_link_that_outer_lights_share(world):
    suns = [scenes.create_sun((1, 1, 1)) for _ in range(2)]
    statue, box = scenes.create_primitive("monkey"), add_box(world)
    scenes.select_objects(statue, suns[0])
    bpy.ops.object.light_linking_receivers_link(link_state="INCLUDE")

    def get_statue_states():
        slots = [
            (sun.light_linking.receiver_collection, sun.light_linking.blocker_collection) for sun in suns
        ]
        return [[get_link_states(each)[statue.name] for each in pair] for pair in slots]

    expected = get_statue_states()
    sightline.portal_remove(box)
    assert get_statue_states() == expected


@pytest.mark.parametrize("name", ["World St. Ives", "World Meadow.001"])
def test_format_1_aovs_of_a_world_with_a_period_are_removed(tmp_path, name):
    open_format_1_file(tmp_path)
    scene = bpy.context.scene
    scene["sightline"]["portal_aovs"] = {**scene["sightline"].get("portal_aovs", {}), name: True}
    aovs = scene.view_layers[0].aovs
    for aov_name in (name, name, "Mine"):  # Format 1 added one in each refresh.
        aov = aovs.add()
        aov.name, aov.type = aov_name, "VALUE"
    sightline.remove_all()
    assert aovs.keys() == ["Mine"]
