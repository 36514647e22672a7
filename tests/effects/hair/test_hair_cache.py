"""The cache only adds speed: after any edit, with or without the add-on, the strands are the live ones."""

import random
import shutil
from contextlib import contextmanager

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.cli.files import open_scenes
from bl_ext.user_default.sightline.addon.core.scene.rna.application import suspend_handlers
from bl_ext.user_default.sightline.addon.effects.hair import cache_plan, stack
from support import combined_scene, grooms, scenes
from support.faults import assert_writes_nothing

GENERATOR, FRIZZ = grooms.INTERPOLATE[0], grooms.FRIZZ[0]
STACK = ((GENERATOR, {"Density": 100.0}), grooms.CLUMP, grooms.FRIZZ)


def create_groom(is_deformed=True):
    groom = grooms.create_sphere_groom(STACK, guide_count=60)
    if is_deformed:
        grooms.add_surface_deform(groom)
        groom.parent.modifiers.new("Wave", "WAVE").height = 0.2
    return groom


def cull_whole(*objects):
    """Add a cull that keeps every strand, so that the result can be compared point by point."""
    for groom in (culled := sightline.hair_cull_add(objects)):
        grooms.keep_all_strands(groom)
    return culled


def read_live_points(groom):
    """Evaluate a copy of `groom` with only the user's modifiers."""
    copy = groom.copy()
    bpy.context.scene.collection.objects.link(copy)
    for modifier in copy.modifiers:
        modifier.show_viewport &= not modifier.node_group.name.startswith("Sightline")
    points = grooms.read_attribute(copy, "position")
    bpy.data.objects.remove(copy)
    return points


def assert_is_live_result(groom):
    expected = read_live_points(groom)
    np.testing.assert_allclose(grooms.read_attribute(groom, "position"), expected, atol=1e-5)


def is_cache_shown(groom):
    return "sightline_resolution" in grooms.get_evaluated_curves(groom).attributes


def add_custom_group(groom, node_type, output=0):
    """Offset the strands by an output of a new node, which is returned."""
    tree = bpy.data.node_groups.new("Custom", "GeometryNodeTree")
    for in_out in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=in_out, socket_type="NodeSocketGeometry")
    types = "NodeGroupInput", "GeometryNodeSetPosition", "NodeGroupOutput", node_type
    group_input, offset, group_output, source = map(tree.nodes.new, types)
    tree.links.new(group_input.outputs[0], offset.inputs[0])
    tree.links.new(offset.outputs[0], group_output.inputs[0])
    tree.links.new(source.outputs[output], offset.inputs["Offset"])
    groom.modifiers.new("Custom", "NODES").node_group = tree
    return source


@contextmanager
def disable_addon():
    with suspend_handlers(("depsgraph_update_pre", "depsgraph_update_post", "save_pre", "frame_change_post")):
        yield


def duplicate_character(groom, offset):
    body, copy = grooms.duplicate_object(groom.parent), grooms.duplicate_object(groom)
    copy.parent = copy.data.surface = body
    body.location.x, body.rotation_euler.z = offset, offset
    return copy


def test_cache_is_a_file_that_copies_and_shots_share(scene, blend_path):
    first = create_groom()
    second, other = duplicate_character(first, 3), duplicate_character(first, -3)
    second.data.materials[0] = scenes.create_material((0, 0, 1))
    second.parent.modifiers["Wave"].height = 0.4
    sightline.set_inputs(other.modifiers[FRIZZ], {"Seed": 5})
    cull_whole(first, second, other)
    sightline.bake()
    assert stack.find_cache(first) == stack.find_cache(second) != stack.find_cache(other)
    scene.frame_set(9)
    for groom in (first, second, other):
        assert is_cache_shown(groom)
        assert grooms.get_evaluated_curves(groom).materials[0].original == groom.data.materials[0]
        assert_is_live_result(groom)
    assert assert_writes_nothing(lambda: (sightline.refresh(), sightline.check()))[1] == []
    sightline.remove_all()
    assert combined_scene.find_residual_data() == [] and not bpy.data.libraries
    bpy.ops.wm.save_as_mainfile(filepath=str(blend_path.with_name("other shot.blend")))
    cull_whole(second)
    sightline.bake()
    assert len(list(blend_path.parent.glob("sightline_bakes/hair/*"))) == 2


EDITS = {
    "guide": lambda groom: setattr(groom.data.points[7], "position", (0, 0, 1.3)),
    "guide attribute": lambda groom: setattr(groom.data.points[7], "radius", 0.1),
    "no guides": lambda groom: groom.data.remove_curves(indices=list(range(30))),
    "float": lambda groom: sightline.set_inputs(groom.modifiers[FRIZZ], {"Distance": 0.00401}),
    "integer": lambda groom: sightline.set_inputs(groom.modifiers[GENERATOR], {"Seed": 1}),
    "boolean": lambda groom: sightline.set_inputs(groom.modifiers[FRIZZ], {"Preserve Length": True}),
    "menu": lambda groom: sightline.set_inputs(
        groom.modifiers[GENERATOR], {"Distribution Method": "Poisson Disk"}
    ),
    "image": lambda groom: sightline.set_inputs(
        groom.modifiers[GENERATOR], {"Mask Texture": bpy.data.images["Mask"]}
    ),
    "material": lambda groom: groom.data.materials.__setitem__(0, bpy.data.materials["Other"]),
    "disabled": lambda groom: setattr(groom.modifiers[FRIZZ], "show_viewport", False),
    "deleted": lambda groom: groom.modifiers.remove(groom.modifiers[FRIZZ]),
    "moved": lambda groom: groom.modifiers.move(3, 2),
    "disabled cull": lambda groom: sightline.set_inputs(sightline.hair_settings(groom), {"Enabled": False}),
    "deleted Load": lambda groom: groom.modifiers.remove(groom.modifiers["Sightline Load"]),
}


@pytest.mark.slow
def test_edit_shows_at_once_without_the_addon(blend_path):
    (groom,) = cull_whole(create_groom())
    image, material = bpy.data.images.new("Mask", 4, 4), bpy.data.materials.new("Other")
    image.generated_color, image.use_fake_user, material.use_fake_user = (0.5, 0.5, 0.5, 1), True, True
    sightline.bake()
    bpy.ops.wm.save_mainfile()
    for name, edit in EDITS.items():
        bpy.ops.wm.open_mainfile(filepath=str(blend_path))
        groom = bpy.data.objects["Fur"]
        assert is_cache_shown(groom)
        with disable_addon():
            edit(groom)
            groom.data.update_tag()
            assert not is_cache_shown(groom), name
            assert_is_live_result(groom)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_bake_follows_any_edits(scene, seed):
    (groom,) = cull_whole(create_groom())
    bpy.data.images.new("Mask", 4, 4).generated_color = 0.5, 0.5, 0.5, 1
    bpy.data.materials.new("Other")
    sightline.bake()
    names = [name for name in EDITS if not name.startswith(("deleted", "disabled", "moved"))]
    for name in random.Random(seed).sample(names, 3):
        EDITS[name](groom)
        groom.data.update_tag()
        assert 'The cache of "Fur" no longer' in sightline.check()[0].message, name
        sightline.bake()
        assert is_cache_shown(groom) and sightline.check() == []
        assert_is_live_result(groom)


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["deleted", "truncated"])
def test_damaged_cache_falls_back_and_is_rebuilt(blend_path, damage):
    cull_whole(create_groom())
    sightline.bake()
    bpy.ops.wm.save_mainfile()
    (path,) = blend_path.parent.glob("sightline_bakes/hair/*")
    if damage == "deleted":
        path.unlink()
        assert "is missing" in sightline.check()[0].message
    else:
        path.write_bytes(path.read_bytes()[:100])
    open_scenes(blend_path, None)
    groom = bpy.data.objects["Fur"]
    assert_is_live_result(groom)
    assert "is missing" in sightline.check()[0].message
    sightline.bake()
    assert is_cache_shown(groom) and sightline.check() == []


@pytest.mark.slow
def test_cache_is_inside_an_unsaved_or_packed_file(tmp_path):
    (groom,) = cull_whole(create_groom())
    sightline.bake()
    (path := tmp_path / "first" / "shot.blend").parent.mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    assert is_cache_shown(groom) and not bpy.data.libraries
    bpy.ops.wm.save_mainfile()
    assert is_cache_shown(groom) and [each.filepath[:2] for each in bpy.data.libraries] == ["//"]
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "moved.blend"))
    bpy.ops.wm.save_mainfile()
    assert is_cache_shown(groom) and [each.filepath[:11] for each in bpy.data.libraries] == ["//sightline"]
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    sightline.bake(pack=True)
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.open_mainfile(filepath=shutil.copy(path, tmp_path))
    assert is_cache_shown(bpy.data.objects["Fur"]) and not bpy.data.libraries
    sightline.hair_thaw([bpy.data.objects["Fur"]])
    sightline.bake()
    assert not is_cache_shown(bpy.data.objects["Fur"]) and len(bpy.data.hair_curves) == 1


def read_animated_object(groom):
    wind = scenes.create_primitive("cube", scale=(0.01,) * 3)
    add_custom_group(groom, "GeometryNodeObjectInfo", "Location").inputs[0].default_value = wind
    for frame, wind.location.z in ((5, 0.0), (6, 0.2), (7, 0.0)):
        wind.keyframe_insert("location", frame=frame)


def read_posed_surface(groom):
    grooms.add_modifier(groom, "Attach Hair Curves to Surface", {"Surface Object": groom.parent})
    groom.parent.modifiers.new("Wave", "WAVE")


def key_input(groom):
    factor = grooms.add_modifier(groom, *grooms.FRIZZ).properties.inputs.Input_11
    for frame, factor.value in ((5, 0.0), (6, 0.1), (7, 0.0)):
        factor.keyframe_insert("value", frame=frame)


@pytest.mark.slow
@pytest.mark.parametrize(
    "animate",
    [
        read_animated_object,
        read_posed_surface,
        key_input,
        lambda g: add_custom_group(g, "GeometryNodeInputSceneTime"),
    ],
)
def test_cache_ends_before_the_first_animated_modifier(scene, animate):
    groom = create_groom(is_deformed=False)
    add_custom_group(groom, "ShaderNodeTexNoise", "Color")
    animate(groom)
    cull_whole(groom)
    sightline.bake()
    assert len(stack.get_cached_modifiers(groom)) == 4
    for frame in (6, 11):
        scene.frame_set(frame)
        assert is_cache_shown(groom)
        assert_is_live_result(groom)


def test_sculpt_mode_runs_the_live_stack():
    (groom,) = cull_whole(create_groom(is_deformed=False))
    sightline.bake()
    scenes.select_objects(groom)
    for mode in ("SCULPT_CURVES", "OBJECT"):
        bpy.ops.object.mode_set(mode=mode)
        assert is_cache_shown(groom) == (mode == "OBJECT")


def test_groom_that_also_creates_a_mesh_has_no_cache():
    groom = create_groom(is_deformed=False)
    tree = add_custom_group(groom, "ShaderNodeValue").id_data
    join, cube = tree.nodes.new("GeometryNodeJoinGeometry"), tree.nodes.new("GeometryNodeMeshCube")
    for source in (cube, tree.nodes["Set Position"]):
        tree.links.new(source.outputs[0], join.inputs[0])
    tree.links.new(join.outputs[0], tree.nodes["Group Output"].inputs[0])
    cull_whole(groom)
    sightline.bake()
    assert stack.find_cache(groom) is None and sightline.check() == []


def test_only_a_heavy_groom_is_reported_before_its_first_bake(monkeypatch):
    cull_whole(create_groom())
    assert sightline.check() == []
    monkeypatch.setattr(cache_plan, "_HEAVY_STRAND_COUNT", 1000)
    assert "is not baked" in sightline.check()[0].message


def test_light_groom_is_culled_only_in_a_render():
    groom = create_groom()
    full_count = grooms.count_strands(groom)
    sightline.set_inputs(
        sightline.hair_settings(*sightline.hair_cull_add([groom])), {"Minimum Strands": 10**5}
    )
    assert len(grooms.read_rendered_roots(groom)) < grooms.count_strands(groom) == full_count


def link_character(tmp_path):
    """Save a character with a keyframe as an asset, and return its collection, linked into a new shot."""
    groom = create_groom()
    groom.keyframe_insert("pass_index")
    scenes.create_collection("Character", groom, groom.parent)
    bpy.ops.wm.save_as_mainfile(filepath=str(asset_path := tmp_path / "asset.blend"))
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scenes.create_camera((0, -7, 1))
    bpy.context.scene.render.resolution_percentage = 10
    with bpy.data.libraries.load(str(asset_path), link=True) as (_, requested):
        requested.collections = ["Character"]
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    return requested.collections[0]


@pytest.mark.slow
def test_library_overrides_are_culled_and_cached_in_the_shot(tmp_path):
    collection, scene = link_character(tmp_path), bpy.context.scene
    for _ in range(3):
        scene.collection.children.link(collection)
        collection.override_hierarchy_create(scene, bpy.context.view_layer, do_fully_editable=True)
        if collection in scene.collection.children[:]:
            scene.collection.children.unlink(collection)
    sightline.hair_cull_all()
    sightline.set_inputs(scene.objects["Fur.002"].modifiers[GENERATOR], {"Seed": 4})
    sightline.bake()
    for _ in range(2):
        bpy.ops.wm.save_mainfile()
        bpy.ops.wm.open_mainfile(filepath=bpy.data.filepath)
    scene = bpy.context.scene
    first, second, edited = (scene.objects[name] for name in ("Fur", "Fur.001", "Fur.002"))
    assert stack.find_cache(first) == stack.find_cache(second) != stack.find_cache(edited)
    assert sightline.get_input(edited.modifiers[GENERATOR], "Seed") == 4
    assert_writes_nothing(sightline.refresh)
    assert sightline.check() == []
    with disable_addon():
        for camera_y in (-7, 7):
            scene.camera.location.y, scene.camera.rotation_euler.z = camera_y, np.pi * (camera_y > 0)
            assert is_cache_shown(first) and grooms.get_root_positions(first)[:, 1].mean() * camera_y > 0.3
        sightline.set_inputs(second.modifiers[FRIZZ], {"Seed": 2})
        assert not is_cache_shown(second) and is_cache_shown(first)
    sightline.remove_all()
    assert first.modifiers.keys() == first.override_library.reference.modifiers.keys()
    assert combined_scene.find_residual_data() == []


@pytest.mark.slow
@pytest.mark.parametrize("is_instanced", [False, True])
def test_linked_groom_is_overridden_until_the_cull_is_removed(tmp_path, capfd, is_instanced):
    collection = link_character(tmp_path)
    if is_instanced:
        bpy.ops.object.empty_add()
        bpy.context.object.instance_type, bpy.context.object.instance_collection = "COLLECTION", collection
    else:
        bpy.context.scene.collection.children.link(collection)
    (groom,) = sightline.hair_cull_add([linked := collection.objects["Fur"]])
    sightline.bake()
    assert groom.override_library.reference == linked and stack.find_cache(groom)
    assert "Inconsistency" not in "".join(capfd.readouterr())
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.open_mainfile(filepath=bpy.data.filepath)
    sightline.hair_cull_remove([bpy.data.objects["Fur", None]])
    assert not any(block.override_library for block in bpy.data.all_ids)


@pytest.mark.slow
def test_cull_that_the_asset_gains_replaces_that_of_the_shot(tmp_path):
    collection = link_character(tmp_path)
    bpy.context.scene.collection.children.link(collection)
    for name in ("shot", "asset"):
        sightline.hair_cull_all()
        sightline.bake()
        bpy.ops.wm.save_mainfile()
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / ("asset.blend" if name == "shot" else "shot.blend")))
    sightline.refresh()
    groom = bpy.data.objects["Fur", None]
    assert groom.modifiers.keys() == groom.override_library.reference.modifiers.keys()
    assert is_cache_shown(groom) and sightline.check() == []
