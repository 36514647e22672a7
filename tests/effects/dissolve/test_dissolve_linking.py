"""Dissolve on occluders that are linked from a library."""

import bpy
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.render.process import render_file
from support import scenes
from support.combined_scene import find_residual_data
from support.dissolves import (
    GREEN,
    check_after_bake,
    create_camera_and_sky,
    create_occluder,
    create_target,
    reload_file,
)
from support.faults import assert_writes_nothing
from support.snapshots import capture_snapshot, find_differences


def test_missing_library_is_reported_and_blocks_bake_and_refresh(blend_path, tmp_path):
    create_camera_and_sky()
    create_linked_occluders(tmp_path, "collection")
    sightline.dissolve_add([create_target()])
    sightline.dissolve_auto_fade()
    bpy.ops.wm.save_mainfile()
    (tmp_path / "set.blend").rename(tmp_path / "away.blend")
    bpy.ops.wm.revert_mainfile()
    assert ["set.blend" in finding.message for finding in sightline.check()] == [True]
    for operation in (sightline.bake, sightline.refresh):
        with pytest.raises(sightline.SightlineError, match=r"set\.blend"):
            operation()


def create_linked_occluders(tmp_path, link_mode):
    """Link 2 occluders from set.blend, one with a material and one without."""
    occluders = scenes.create_collection(
        "Set",
        create_occluder(-1, scenes.create_material((1, 0, 0), emissive=True)),
        create_occluder(-2, width=1),
    )
    return scenes.move_to_library(occluders, tmp_path / "set.blend", link_mode)


@pytest.mark.slow
@pytest.mark.parametrize("link_mode", ["objects", "collection", "instance"])
def test_linked_occluders_are_dissolved_through_overrides(blend_path, tmp_path, link_mode):
    create_camera_and_sky()
    create_target()
    target_mask = scenes.get_color_mask(scenes.render_image(), GREEN)
    create_linked_occluders(tmp_path, link_mode)
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.revert_mainfile()
    before = capture_snapshot()
    sightline.dissolve_add([bpy.data.objects["Cylinder", None]])
    bpy.ops.wm.save_mainfile()
    pixels = render_file(blend_path).pixels[..., :3]
    assert scenes.get_color_mask(pixels, GREEN)[target_mask].mean() > 0.99
    assert scenes.sample_pixel(pixels, (3, 0, 1)) == pytest.approx((1, 0, 0), abs=0.01)
    bpy.ops.wm.revert_mainfile()
    assert check_after_bake() == []
    target = bpy.data.objects["Cylinder", None]
    sightline.dissolve_remove([target])
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.revert_mainfile()
    assert find_differences(before) == {}


def test_linked_material_is_synced_and_edited_override_is_preserved(blend_path, tmp_path):
    create_camera_and_sky()
    create_linked_occluders(tmp_path, "collection")
    sightline.dissolve_add([create_target()])
    next(obj for obj in bpy.context.scene.objects if obj.override_library and obj.scale.x == 1).location.x = 9
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "set.blend"))
    bpy.data.materials[0].node_tree.nodes["Principled BSDF"].inputs["Emission Color"].default_value = (
        0,
        0,
        1,
        1,
    )
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.open_mainfile(filepath=str(blend_path))
    assert [finding.fix for finding in check_after_bake()] == ["sightline.refresh"]
    sightline.refresh()
    assert scenes.sample_pixel(scenes.render_image(), (3, 0, 1)) == pytest.approx((0, 0, 1), abs=0.01)
    sightline.remove_all()
    assert [obj.location.x for obj in bpy.context.scene.objects if obj.override_library] == [9]


@pytest.mark.parametrize("slot_link", ["OBJECT", "DATA"])
def test_material_that_the_user_assigns_to_an_override_stays(blend_path, tmp_path, slot_link):
    create_linked_occluders(tmp_path, "collection")
    sightline.dissolve_add([create_target()])
    slot = bpy.context.scene.objects["Cube"].material_slots[0]
    slot.link = slot_link
    slot.material = bpy.data.materials.new("Wallpaper")
    sightline.refresh()
    sightline.remove_all()
    reload_file()
    assert bpy.context.scene.objects["Cube"].active_material.name == "Wallpaper"
    assert find_residual_data() == []


def test_linked_target_and_linked_exempt_collection(blend_path, tmp_path):
    create_camera_and_sky()
    create_occluder(-3, scenes.create_material((1, 1, 1))).name = "Local"
    scenes.move_to_library(scenes.create_collection("Cast", create_target()), tmp_path / "cast.blend")
    create_linked_occluders(tmp_path, "collection")
    reload_file()
    before = capture_snapshot()
    sightline.dissolve_add([bpy.context.scene.objects["Cylinder"]])
    sightline.dissolve_options(exempt=bpy.context.scene.collection.children["Set"])
    reload_file()
    assert check_after_bake() == []
    assert_writes_nothing(sightline.refresh)
    sightline.remove_all()
    reload_file()
    assert find_differences(before) == {}
