"""Transactions, validation, upgrades, and the user's edits to a wall's data."""

import shutil

import bpy
import gpu
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.nodes.library import LIBRARY_REVISION
from bl_ext.user_default.sightline.addon.effects.wall import gpu_shaders, preview
from mathutils import Matrix
from support import combined_scene, scenes, walls
from support.faults import assert_atomic, assert_writes_nothing
from support.snapshots import capture_snapshot, find_differences


def get_fixes():
    return [finding.fix for finding in sightline.check()]


def duplicate_object(obj, *, linked=False):
    scenes.select_objects(obj)
    bpy.ops.object.duplicate(linked=linked)
    return bpy.context.object


def delete_object(obj):
    scenes.select_objects(obj)
    bpy.ops.object.delete()


def open_format_1(name, tmp_path):
    directory = shutil.copytree(scenes.DATA_DIRECTORY / "format_1" / name, tmp_path / "copy")
    bpy.ops.wm.open_mainfile(filepath=str(directory / "shot.blend"))


@pytest.mark.slow
def test_every_edit_function_is_atomic():
    cube = scenes.create_primitive("cube")
    sphere = scenes.create_primitive("uv_sphere", material=scenes.create_material((1, 0, 0)))
    floor = scenes.create_primitive("plane")
    before = capture_snapshot()
    wall = assert_atomic(lambda: sightline.wall_add([cube], surface=floor))
    assert_atomic(lambda: sightline.wall_objects_add(wall, [cube, sphere], ink=3), fault_count=1)
    assert_atomic(lambda: sightline.wall_look(wall, "PAINT"), fault_count=1)
    assert_writes_nothing(lambda: (sightline.refresh(), sightline.wall_look(wall)))
    assert_atomic(lambda: sightline.wall_objects_remove(wall, [cube]), fault_count=1)
    assert_atomic(lambda: sightline.wall_remove(wall))
    assert find_differences(before) == {}


@pytest.mark.gpu
def test_bake_and_pack_are_atomic(scene, blend_path):
    scene.render.frame_map_new = 200
    _, wall = walls.create_baked_wall()
    assert_atomic(lambda: sightline.bake(pack=True), fault_count=1)
    duplicate_object(wall, linked=True).location.x = 0.3
    scenes.set_settings(wall, enabled=False)
    assert_atomic(sightline.bake)
    assert sightline.check() == []


@pytest.mark.slow
def test_refresh_restores_what_the_user_deleted(scene):
    cubes = [scenes.create_primitive("cube") for _ in range(2)]
    first, second, third = (walls.create_wall(*cubes) for _ in range(3))
    delete_object(third), delete_object(cubes[1])
    del first["sightline_band_width"], first["sightline_is_wall"], cubes[0]["sightline_ink"]
    bpy.data.node_groups.remove(walls.get_ink_group(first))
    first.active_material.node_tree.nodes["Group"].node_tree = None  # Blender now removes the node's sockets.
    bpy.data.materials.remove(second.active_material)
    second.data.materials.clear()
    assert get_fixes().count("sightline.refresh") == 3
    assert_atomic(sightline.refresh)
    assert get_fixes() == ["sightline.bake"] * 2
    assert "sightline_band_width" in first and "sightline_ink" in cubes[0]
    assert all(sightline.wall_look(wall).inputs["Missing"].is_linked for wall in (first, second))
    assert_writes_nothing(sightline.refresh)
    sightline.remove_all()
    assert combined_scene.find_residual_data() == []


@pytest.mark.gpu
@pytest.mark.parametrize("collection_name", ["meshes", "materials", "node_groups", "images"])
@pytest.mark.parametrize("edit", ["rename", "delete"])
def test_renamed_or_deleted_data_breaks_nothing(blend_path, collection_name, edit):
    _, wall = walls.create_baked_wall()
    blocks = [
        block for block in getattr(bpy.data, collection_name) if "disposable" in block.get("sightline", ())
    ]
    if edit == "rename":
        for block in blocks:
            block.name = "Renamed"
    else:
        bpy.data.batch_remove([block for block in blocks if block.name.startswith((wall.name, "Ink of"))])
    assert bool(sightline.check()) == (edit == "delete")
    sightline.refresh(), sightline.bake()
    assert sightline.check() == []
    sightline.remove_all()
    assert combined_scene.find_residual_data() == []


@pytest.mark.gpu
def test_renamed_and_duplicated_nodes_keep_their_roles(blend_path):
    _, wall = walls.create_baked_wall()
    group = walls.get_ink_group(wall)
    line = group.nodes["Line"]
    for index, node in enumerate([*group.nodes, *wall.active_material.node_tree.nodes]):
        node.name = f"Renamed {index}"
    user_node = group.nodes.new("ShaderNodeTexImage")
    user_node.name, user_node["sightline_state_node"] = "Line", "Line"
    assert sightline.check() == []
    scenes.set_settings(wall, spread=0.5)
    sightline.bake(pack=True)
    assert (walls.get_ink_group(wall), user_node.image) == (group, None)
    assert line.image.packed_file


@pytest.mark.slow
@pytest.mark.gpu
@pytest.mark.parametrize("name", ["Wall", "Trail", "Cell"])
def test_bake_replaces_a_group_that_lacks_a_node(blend_path, name):
    _, wall = walls.create_baked_wall()
    group = walls.get_ink_group(wall)
    group.nodes.remove(group.nodes[name])
    sightline.refresh()
    assert [f'lacks the node "{name}"' in finding.message for finding in sightline.check()] == [True]
    assert_atomic(sightline.bake, fault_count=0)
    assert sightline.check() == []
    assert name in walls.get_ink_group(wall).nodes
    assert group.use_fake_user


@pytest.mark.gpu
def test_single_user_copy_of_the_ink_group_gets_the_next_bake(blend_path):
    _, wall = walls.create_baked_wall()
    directory = walls.get_bake_directory(wall)
    wall.active_material.node_tree.nodes["Group"].node_tree = walls.get_ink_group(wall).copy()
    scenes.set_settings(wall, spread=0.5)
    sightline.bake()
    assert walls.get_bake_directory(wall) != directory
    sightline.remove_all()
    assert combined_scene.find_residual_data() == []


@pytest.mark.parametrize("target", ["material", "ink group"])
def test_nodes_that_the_user_adds_outlive_the_wall(target):
    wall = walls.create_wall(scenes.create_primitive("cube"))
    block = wall.active_material if target == "material" else walls.get_ink_group(wall)
    tree = getattr(block, "node_tree", block)
    tree.nodes.new("ShaderNodeMath").name = "Mine"
    sightline.wall_remove(wall)
    assert "Mine" in tree.nodes
    assert block.use_fake_user and "sightline" not in block
    assert bpy.data.objects.keys() == ["Cube"]


def test_material_and_mesh_that_the_user_assigns_are_left_alone():
    first, second = walls.create_wall(), walls.create_wall()
    first.active_material = material = scenes.create_material((1, 0, 0))
    second.data = mesh = scenes.create_primitive("plane").data
    sightline.refresh()
    assert (first.active_material, mesh.materials[:]) == (material, [])
    with pytest.raises(sightline.SightlineError, match="has no material with"):
        sightline.wall_look(first)
    sightline.remove_all()
    assert bpy.data.materials[:] == [material]
    assert combined_scene.find_residual_data() == []


@pytest.mark.parametrize("edit", ["child", "duplicate", "wall mesh", "wall replaced"])
def test_outdated_depth_coloring_is_a_finding(edit):
    cube = scenes.create_primitive("cube", material=scenes.create_material((1, 0, 0)))
    wall = walls.create_wall(cube)
    if edit == "child":
        scenes.create_primitive("cube", material=cube.active_material).parent = cube
    elif edit == "duplicate":
        duplicate_object(cube)
    elif edit == "wall mesh":
        wall.data.vertices[0].co.x -= 1
    else:
        duplicate_object(wall), delete_object(wall)
    assert get_fixes() == ["sightline.refresh", "sightline.bake"]
    sightline.refresh()
    assert get_fixes() == ["sightline.bake"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("mode", 3),
        ("mode", -1),
        ("spread", float("nan")),
        ("drift", 1.0),
        ("resolution", "high"),
        ("folder", 1),
        ("ink", 5),
    ],
)
def test_invalid_setting_is_a_finding_and_is_not_baked(blend_path, name, value):
    cube = scenes.create_primitive("cube")
    wall = walls.create_wall(cube)
    owner = cube if name == "ink" else wall
    del owner[f"sightline_{name}"]  # Blender would convert the value to the property's type.
    owner[f"sightline_{name}"] = value
    sightline.refresh()
    (finding,) = sightline.check()
    assert finding.fix is None
    assert finding.message.startswith(f"sightline_{name} of") and finding.message.endswith(f"got {value!r}")
    with pytest.raises(sightline.SightlineError, match=f"sightline_{name} of"):
        sightline.bake()
    assert not (blend_path.parent / "sightline_bakes").exists()


def test_wall_with_no_area_is_a_finding(blend_path):
    wall = sightline.wall_add([scenes.create_primitive("cube")])
    wall.data.transform(Matrix.Diagonal((1, 0, 1, 1)))
    sightline.refresh()
    assert ["has no area" in finding.message for finding in sightline.check()] == [True]
    with pytest.raises(sightline.SightlineError, match="has no area"):
        sightline.bake()


@pytest.mark.gpu
def test_preview_draws_the_outline_and_skips_an_invalid_wall(scene):
    cube = scenes.create_primitive("cube")
    walls.create_wall(cube, resolution=32, line_width=0.4), walls.create_wall(cube, mode=3)
    with gpu_shaders.open_device(32):
        offscreen = gpu.types.GPUOffScreen(32, 32)
        with offscreen.bind(), gpu.matrix.push_pop(), gpu.matrix.push_pop_projection():
            gpu.matrix.load_identity()
            gpu.matrix.load_projection_matrix(Matrix.Scale(2 / walls.SIZE, 4))
            for frame in (1, 2):
                scene.frame_set(frame)
                gpu.state.active_framebuffer_get().clear(color=(0, 0, 0, 0), depth=1.0)
                assert preview.draw_previews()
            blue = np.array(
                gpu.state.active_framebuffer_get().read_color(0, 0, 32, 32, 4, 0, "FLOAT").to_list()
            )[..., 2]
        offscreen.free()
        preview.release_previews()
    assert blue[16, 8] > 0.9 > 0.05 > blue[16, 16]


def test_ink_of_a_linked_object_is_rejected(tmp_path):
    scenes.move_to_library(
        scenes.create_collection("Set", scenes.create_primitive("cube")), tmp_path / "set.blend"
    )
    with pytest.raises(sightline.SightlineError, match='"Cube" is linked'):
        sightline.wall_objects_add(walls.create_wall(), [bpy.data.objects["Cube"]], ink=2)


def test_instanced_and_asset_walls_are_kept(scene):
    instanced, asset = walls.create_wall(scenes.create_primitive("cube")), walls.create_wall()
    scene.collection.children.unlink(scenes.create_collection("Source", instanced))
    scene.collection.objects.unlink(asset)
    asset.use_fake_user = True
    sightline.refresh()
    assert len(bpy.data.objects) == 3
    assert sightline.check() == []


@pytest.mark.parametrize("name", ["wall", "wall_time_stretching"])
def test_upgrade_keeps_images_drivers_and_bakes(tmp_path, name):
    def describe_groups():
        return {
            group.name: (
                [
                    (node.image, node.image_user.frame_start, node.image_user.frame_duration)
                    for node in (group.nodes["Line"], group.nodes["Trail"])
                ],
                group.nodes["Wall"].object,
                [
                    (curve.data_path, curve.driver.expression)
                    for curve in getattr(group.animation_data, "drivers", ())
                ],
                group["sightline"]["bake"]["fingerprint"][:],
            )
            for group in bpy.data.node_groups
            if group.name.startswith("Ink of")
        }

    open_format_1(name, tmp_path)
    expected = describe_groups()
    session_uids = {bpy.data.node_groups[key].session_uid for key in expected}
    sightline.refresh()
    assert describe_groups() == expected
    assert len(expected) == 2
    for group in (bpy.data.node_groups[key] for key in expected):
        assert group.session_uid not in session_uids
        assert group["sightline"]["group"]["revision"] == LIBRARY_REVISION
        assert (
            group["sightline"]["bake"]["layout"][10]
            == bpy.context.scene.render.frame_map_old / bpy.context.scene.render.frame_map_new
        )
    assert assert_writes_nothing(sightline.bake) == []
    sightline.remove_all()
    assert not [block for block in bpy.data.all_ids if block.use_fake_user]


def test_format_1_bake_that_ignored_time_stretching_is_stale(tmp_path):
    open_format_1("wall_time_stretching", tmp_path)
    for group in (group for group in bpy.data.node_groups if group.name.startswith("Ink of")):
        record = group["sightline"]["bake"]
        record["layout"] = record["layout"][:10]
    sightline.refresh()
    assert get_fixes() == ["sightline.bake"] * 2


def test_format_1_edits_outlive_the_upgrade_and_the_wall(tmp_path):
    open_format_1("wall", tmp_path)
    wall = bpy.data.objects["Sequence Wall"]
    material, group = wall.active_material, walls.get_ink_group(wall)
    for tree in (material.node_tree, group):
        tree.nodes.new("ShaderNodeMath").name = "Mine"
    sightline.refresh()
    assert (walls.get_ink_group(wall), sightline.check()) == (group, [])
    sightline.remove_all()
    assert "Mine" in material.node_tree.nodes and "Mine" in group.nodes


@pytest.mark.slow
@pytest.mark.parametrize("name", ["wall", "wall_time_stretching"])
def test_linked_format_1_walls_keep_their_bakes(tmp_path, name):
    open_format_1(name, tmp_path)
    library_path, expected = bpy.data.filepath, scenes.render_image()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "other.blend"))
    sightline.remove_all()
    bpy.data.batch_remove([obj for obj in bpy.data.objects if obj.type not in {"CAMERA", "LIGHT"}])
    with bpy.data.libraries.load(library_path, link=True) as (available, linked):
        linked.objects = [each for each in available.objects if each not in bpy.data.objects]
    for obj in linked.objects:
        bpy.context.scene.collection.objects.link(obj)
    sightline.refresh()
    assert sightline.check() == []
    assert np.abs(scenes.render_image() - expected).clip(0, 1).mean() < 0.004


@pytest.mark.parametrize("has_baseline", [True, False])
@pytest.mark.parametrize("is_on_surface", [True, False])
def test_removal_keeps_only_walls_with_user_geometry(scene, is_on_surface, has_baseline):
    surface = scenes.create_primitive("plane") if is_on_surface else None
    joined, moved = (sightline.wall_add(surface=surface) for _ in range(2))
    for wall in () if has_baseline else (joined, moved):
        del wall.data["sightline"]["topology"]
    moved.data.vertices[0].co.x -= 1
    moved.scale.x = 2
    material = scenes.create_material((1, 0, 0))
    scenes.select_objects(scenes.create_primitive("cube", material=material), joined)
    bpy.ops.object.join()
    assert_atomic(sightline.remove_all, fault_count=1)
    assert set(scene.objects) - {surface} == {joined}
    assert len(joined.data.polygons) == 7 + is_on_surface
    assert joined.data.materials[:] == [None, material]
    assert combined_scene.find_residual_data() == []


def test_removal_of_a_modeled_wall_leaves_its_linked_duplicate_intact():
    wall = sightline.wall_add()
    wall.data.vertices.add(1)
    duplicate = duplicate_object(wall, linked=True)
    material = duplicate.active_material
    sightline.wall_remove(wall)
    assert (wall.active_material, duplicate.active_material) == (None, material)


def test_removal_keeps_geometry_that_is_still_in_edit_mode():
    scenes.select_objects(wall := sightline.wall_add())
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.primitive_cube_add()
    sightline.wall_remove(wall)
    bpy.ops.object.mode_set(mode="OBJECT")
    assert len(wall.data.polygons) == 7
