"""The ownership of grooms that are converted from particle hair."""

import shutil

import bpy
import pytest
from bl_ext.user_default import sightline
from support import combined_scene, grooms, scenes
from support.faults import assert_writes_nothing
from support.snapshots import capture_snapshot, find_differences
from support.user_edits import run_operator


def get_curves_names():
    return sorted(obj.name for obj in bpy.context.scene.objects if obj.type == "CURVES")


def get_system_states(emitter):
    return [modifier.show_render for modifier in emitter.modifiers if modifier.type == "PARTICLE_SYSTEM"]


def sculpt_groom(groom):
    groom.data.points[3].position.z += 0.01


def exclude_from_light(groom):
    receivers = bpy.data.collections.new("Rim")
    for obj in (groom, groom.parent):
        receivers.objects.link(obj)
    receivers.collection_objects[0].light_linking.link_state = "EXCLUDE"
    scenes.create_sun((1, 1, 1)).light_linking.receiver_collection = receivers


def append_collection(path, objects, count):
    """Save `objects` as a collection, and append it `count` times to an empty file."""
    scenes.create_collection("Asset", *objects)
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    bpy.ops.wm.read_homefile(use_empty=True)
    for _ in range(count):
        bpy.ops.wm.append(directory=f"{path}/Collection/", filename="Asset")


GROOM_EDITS = {
    "sculpt": sculpt_groom,
    "attribute": lambda groom: groom.data.attributes.new("mane", "FLOAT_COLOR", "CURVE"),
    "modifier": lambda groom: grooms.add_modifier(groom, *grooms.FRIZZ),
    "material": lambda groom: setattr(groom, "active_material", scenes.create_material((0, 1, 0))),
    "transform": lambda groom: setattr(groom, "location", (0, 0, 1)),
    "keyframe": lambda groom: groom.keyframe_insert("hide_render"),
    "hide_render": lambda groom: setattr(groom, "hide_render", True),
    "ray visibility": lambda groom: setattr(groom, "visible_transmission", False),
    "holdout": lambda groom: setattr(groom, "is_holdout", True),
    "pass index": lambda groom: setattr(groom, "pass_index", 3),
    "color": lambda groom: setattr(groom, "color", (1, 0, 0, 1)),
    "cycles": lambda groom: setattr(groom.cycles, "use_motion_blur", False),
    "collection": lambda groom: bpy.data.collections.new("Rim").objects.link(groom),
    "scene": lambda groom: bpy.data.scenes.new("Other").collection.objects.link(groom),
    "link state": exclude_from_light,
    "child": lambda groom: setattr(scenes.create_primitive("cube"), "parent", groom),
}


@pytest.mark.parametrize("edit", GROOM_EDITS)
def test_edited_groom_stays_and_its_system_stays_disabled(edit):
    emitter = grooms.create_emitter(system_count=2, is_deformed=True)
    edited, _ = sightline.hair_cull_add([emitter])
    GROOM_EDITS[edit](edited)
    sightline.remove_all()
    assert get_curves_names() == [edited.name]
    assert get_system_states(emitter) == [False, True]
    assert "sightline" not in edited and "sightline" not in emitter
    assert sightline.check() == []
    rest_height = grooms.get_root_positions(edited)[:, 2].mean()
    emitter.data.shape_keys.key_blocks[1].value = 1
    assert grooms.get_root_positions(edited)[:, 2].mean() == pytest.approx(rest_height + 1, abs=0.01)


def test_renames_and_apply_transform_are_not_edits(blend_path):
    emitter = grooms.create_emitter()
    emitter.location, emitter.scale, emitter.modifiers[0].name = (1, 2, 3), (2, 2, 1), "x" * 63
    (groom,) = sightline.hair_cull_add([emitter])
    emitter.modifiers[0].name = emitter.particle_systems[0].name = groom.name = 'a"b'
    emitter.active_material.name = emitter.particle_systems[0].settings.name = "Renamed"
    run_operator(bpy.ops.object.transform_apply, emitter)
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.revert_mainfile()
    sightline.remove_all()
    assert get_curves_names() == []
    assert get_system_states(bpy.data.objects["Emitter"]) == [True]
    assert combined_scene.find_residual_data() == []


@pytest.mark.parametrize("deletion", ["system", "replaced system", "emitter", "unlinked emitter"])
def test_groom_stays_when_its_system_is_gone(scene, deletion):
    emitter = grooms.create_emitter()
    (groom,) = sightline.hair_cull_add([emitter])
    if deletion == "emitter":
        bpy.data.objects.remove(emitter)
    elif deletion == "unlinked emitter":
        scene.collection.objects.unlink(emitter)
    else:
        uid = emitter.modifiers[0].persistent_uid
        emitter.modifiers.clear()
    if deletion == "replaced system":
        system = grooms.add_particle_hair(emitter)
        system.show_render = False
        assert system.persistent_uid == uid
    sightline.remove_all()
    assert get_curves_names() == [groom.name]
    assert combined_scene.find_residual_data() == []
    assert deletion != "replaced system" or get_system_states(emitter) == [False]


def test_groom_that_is_converted_to_a_mesh_stays():
    emitter = grooms.create_emitter()
    (groom,) = sightline.hair_cull_add([emitter])
    scenes.select_objects(groom)
    bpy.ops.object.convert(target="MESH")
    sightline.refresh()
    sightline.remove_all()
    assert groom.type == "MESH" and "sightline" not in groom
    assert get_system_states(emitter) == [False]


def test_duplicate_is_the_users():
    emitter = grooms.create_emitter()
    (groom,) = sightline.hair_cull_add([emitter])
    removed, kept = grooms.duplicate_object(groom), grooms.duplicate_object(groom)
    sightline.hair_cull_remove([removed])
    assert sightline.hair_settings(groom) and get_system_states(emitter) == [False]
    sightline.remove_all()
    assert get_curves_names() == sorted([removed.name, kept.name])
    assert get_system_states(emitter) == [True]


def test_duplicated_emitter_has_its_hair_once():
    emitter = grooms.create_emitter()
    (groom,) = sightline.hair_cull_add([emitter])
    without_groom = grooms.duplicate_object(emitter)
    scenes.select_objects(groom, emitter)
    bpy.ops.object.duplicate()
    with_groom = bpy.context.object
    sightline.remove_all()
    assert get_curves_names() == []
    assert [get_system_states(each) for each in (emitter, without_groom, with_groom)] == [[True]] * 3


def test_each_appended_conversion_is_restored(tmp_path):
    emitter = grooms.create_emitter()
    append_collection(tmp_path / "asset.blend", [emitter, *sightline.hair_cull_add([emitter])], 2)
    sightline.refresh()
    sightline.remove_all()
    assert [get_system_states(obj) for obj in bpy.data.objects] == [[True], [True]]


@pytest.mark.parametrize("should_refresh", [False, True])
def test_appended_helpers_do_not_render_or_remain(tmp_path, should_refresh):
    groom = grooms.create_small_groom()
    sightline.hair_cull_add([groom])
    sightline.hair_freeze([groom])
    append_collection(tmp_path / "asset.blend", [groom, groom.parent], 1)
    # The Cull modifier points to the key light, so Append brings it too.
    expected = {*bpy.data.collections["Asset"].objects, bpy.data.objects["Sun"]}
    helpers = set(bpy.context.scene.objects) - expected
    assert helpers and [obj.name for obj in helpers if not obj.hide_render] == []
    if should_refresh:
        sightline.refresh()
        assert set(bpy.context.scene.objects) == expected
        assert_writes_nothing(sightline.refresh)
    sightline.remove_all()
    assert set(bpy.data.objects) == expected


def test_moving_the_emitter_to_another_collection_is_not_an_edit():
    emitter = grooms.create_emitter()
    sightline.hair_cull_add([emitter])
    scenes.create_collection("Character", emitter)
    sightline.remove_all()
    assert (get_curves_names(), get_system_states(emitter)) == ([], [True])


@pytest.mark.parametrize("should_refresh", [False, True])
def test_single_user_settings_keep_the_system(should_refresh):
    emitter = grooms.create_emitter()
    sightline.hair_cull_add([emitter])
    system = emitter.particle_systems[0]
    system.settings = system.settings.copy()
    if should_refresh:
        sightline.refresh()
        system.settings.count += 1
    sightline.remove_all()
    assert (get_curves_names(), get_system_states(emitter)) == ([], [True])


def test_muted_random_link_stays_muted():
    emitter = grooms.create_emitter()
    tree = emitter.active_material.node_tree
    source = tree.nodes.new("ShaderNodeHairInfo").outputs["Random"]
    targets = [tree.nodes["Principled BSDF"].inputs[name] for name in ("Roughness", "Metallic")]
    for target in targets:
        tree.links.new(source, target)
    sightline.hair_cull_add([emitter])
    targets[0].links[0].is_muted = True
    sightline.remove_all()
    links = [(link.from_socket, link.is_muted) for target in targets for link in target.links]
    assert links == [(source, True), (source, False)]


def test_full_copy_of_the_scene_is_restored_too():
    sightline.hair_cull_add([grooms.create_emitter()])
    bpy.ops.scene.new(type="FULL_COPY")
    sightline.remove_all()
    assert [get_system_states(obj) for obj in bpy.data.objects] == [[True], [True]]


def test_save_deletes_no_groom_after_its_cull_modifier_is_deleted(blend_path):
    emitter = grooms.create_emitter(system_count=2)
    before = capture_snapshot()
    first, second = sightline.hair_cull_add([emitter])
    first.modifiers.remove(sightline.hair_settings(first))
    bpy.ops.wm.save_mainfile()
    assert (len(first.modifiers), len(second.modifiers)) == (0, 2)
    assert get_system_states(emitter) == [False, False]
    sightline.hair_cull_remove([emitter])
    # Blender 5.2 counts the deleted modifier as a user until the file is reloaded.
    assert find_differences(before).keys() <= {"objects[Emitter].users"}


def test_enabled_system_is_converted_again():
    emitter = grooms.create_emitter()
    before = capture_snapshot()
    sightline.hair_cull_add([emitter])
    emitter.modifiers[0].show_viewport = True
    (groom,) = sightline.hair_cull_add([emitter])
    assert get_curves_names() == [groom.name] and not groom.hide_render
    sightline.remove_all()
    assert find_differences(before) == {}


@pytest.mark.parametrize(
    "edit", ["sculpt", "material", "transform", "hide_render", "duplicate", "renamed system"]
)
def test_format_1_groom_is_deleted_only_if_it_equals_a_new_conversion(tmp_path, edit):
    path = shutil.copy(scenes.DATA_DIRECTORY / "format_1" / "hair_particles" / "shot.blend", tmp_path)
    bpy.ops.wm.open_mainfile(filepath=str(path))
    groom, emitter = bpy.data.objects["Rigid Fur"], bpy.data.objects["Rigid Emitter"]
    if edit == "duplicate":
        groom = grooms.duplicate_object(groom)
    elif edit == "renamed system":
        emitter.modifiers["Hair"].name = "Renamed"
    else:
        GROOM_EDITS[edit](groom)
    sightline.remove_all()
    assert get_curves_names() == [groom.name]
    assert get_system_states(emitter) == [edit == "duplicate"]
    assert get_system_states(bpy.data.objects["Deforming Emitter"]) == [True]
    assert combined_scene.find_residual_data() == []


def test_system_with_animated_visibility_is_refused():
    emitter = grooms.create_emitter()
    emitter.modifiers[0].keyframe_insert("show_render")
    before = capture_snapshot()
    with pytest.raises(sightline.SightlineError, match="is animated"):
        sightline.hair_cull_add([emitter])
    assert find_differences(before) == {}
