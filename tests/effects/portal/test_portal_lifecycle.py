"""Assigning, refreshing, checking and removing portals."""

import bpy
import pytest
from bl_ext.user_default import sightline
from support import scenes
from support.portals import (
    compute_relative_error,
    create_emissive_world,
    create_lit_world,
    get_face_mask,
)
from support.snapshots import capture_snapshot, find_differences


def test_later_additions_are_reported_and_refreshed(scene):
    scene.render.engine = "BLENDER_EEVEE"
    sightline.portal_assign(sightline.portal_box_add(), "NEG_Y", create_emissive_world((0, 1, 0)))
    scenes.create_primitive("monkey")
    scenes.create_sun((1, 1, 1))
    assert {finding.message.split('"')[1] for finding in sightline.check()} == {"Suzanne", "Sun"}
    sightline.refresh()
    assert sightline.check() == []


@pytest.mark.parametrize("removal_method", ["unassign", "remove", "delete"])
def test_removal_restores_state(removal_method):
    scenes.create_sun((1, 1, 1))
    scenes.create_primitive("cube", (5, 0, 0))
    world = create_lit_world("Red", (1, 0, 0), (1, 2, 3), scenes.create_material((1, 1, 1)))
    before = capture_snapshot()
    bpy.ops.sightline.portal_box_add()
    unassigned = capture_snapshot()
    for face in ("NEG_Y", "POS_Z"):
        bpy.ops.sightline.portal_assign(face=face, collection=world.name)
    assert world.objects[0].name not in bpy.context.view_layer.objects
    if removal_method == "unassign":
        for face in ("NEG_Y", "POS_Z"):
            bpy.ops.sightline.portal_unassign(face=face)
        assert find_differences(unassigned) == {}
    if removal_method == "delete":
        bpy.ops.object.delete()
        assert sightline.check()
        sightline.refresh()
    else:
        bpy.ops.sightline.portal_remove()
    assert find_differences(before) == {}


def test_invalid_worlds_and_windows_are_rejected(scene):
    box = sightline.portal_box_add()
    world = create_emissive_world((1, 1, 1))
    scene.collection.objects.link(world.objects[0])
    with pytest.raises(sightline.SightlineError, match="would show outside"):
        sightline.portal_assign(box, "NEG_Y", world)
    with pytest.raises(sightline.SightlineError, match="holds the portal"):
        sightline.portal_assign(box, "NEG_Y", scenes.create_collection("Holder", box))
    with pytest.raises(sightline.SightlineError, match="not flat"):
        sightline.portal_window_add(scenes.create_primitive("cube"))
    scenes.select_objects(box)
    with pytest.raises(RuntimeError, match='no collection "Nowhere"'):
        bpy.ops.sightline.portal_assign(collection="Nowhere")


@pytest.mark.slow
def test_relink_fixes_light_with_user_light_linking(scene):
    scenes.create_camera((0, -5, 1))
    world = create_lit_world("Red", (1, 0.3, 0.2), (-4, -2, 3), scenes.create_material((0.7, 0.7, 0.7)))
    scene.cycles.samples = 64
    expected = scenes.render_image()
    _floor, cylinder, sun = world.objects
    sun.light_linking.receiver_collection = bpy.data.collections.new("Lit")
    sun.light_linking.receiver_collection.objects.link(cylinder)
    box = sightline.portal_box_add()
    sightline.portal_assign(box, "NEG_Y", world)
    assert [finding.fix for finding in sightline.check()] == ["sightline.portal_lamps_relink"]
    assert compute_relative_error(scenes.render_image(), expected, get_face_mask(box, "NEG_Y")) > 0.3
    bpy.ops.sightline.portal_lamps_relink()
    assert sightline.check() == []
    assert compute_relative_error(scenes.render_image(), expected, get_face_mask(box, "NEG_Y")) < 0.05
