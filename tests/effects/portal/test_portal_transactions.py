"""Every operation completes or changes nothing, and a refresh writes only what has changed."""

import bpy
import pytest
from bl_ext.user_default import sightline
from support import scenes
from support.faults import assert_atomic, assert_writes_nothing
from support.portals import create_full_scene, create_lit_world, find_helper, get_helper_uids
from support.snapshots import capture_snapshot, find_differences


@pytest.fixture
def shot():
    return create_full_scene()


def isolate_other_world(shot):
    return sightline.portal_isolate(shot.box, "POS_X")


OPERATIONS = {
    "box_add": lambda shot: sightline.portal_box_add(location=(5, 0, 0)),
    "window_add": lambda shot: sightline.portal_window_add(shot.floor),
    "assign": lambda shot: sightline.portal_assign(shot.box, "NEG_Y", shot.spare_world),
    "unassign": lambda shot: sightline.portal_unassign(shot.box, "NEG_Y"),
    "sky": lambda shot: sightline.portal_sky(shot.box, "POS_X", bpy.context.scene.world),
    "reach": lambda shot: sightline.portal_reach(shot.box, "NEG_Y", shot.meadow.objects[:1]),
    "isolate": isolate_other_world,
    "isolate_end": lambda shot: sightline.portal_isolate_end(),
    "passes": lambda shot: sightline.portal_passes(shot.box, False),
    "remove_box": lambda shot: sightline.portal_remove(shot.box),
    "remove_window": lambda shot: sightline.portal_remove(shot.window),
    "remove_all": lambda shot: sightline.remove_all(),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", OPERATIONS)
def test_operation_is_atomic(shot, name):
    assert_atomic(lambda: OPERATIONS[name](shot))
    assert [finding for finding in sightline.check() if finding.fix != "sightline.bake"] == []


def test_first_assignment_and_last_removal_are_atomic():
    world = create_lit_world("Red", (1, 0, 0), (1, 2, 3), None)
    world.objects[0].hide_set(True)
    box = sightline.portal_box_add()
    assert_atomic(lambda: sightline.portal_assign(box, "NEG_Y", world))
    assert_atomic(lambda: sightline.portal_remove(box))


def test_lamps_relink_is_atomic():
    world = create_lit_world("Red", (1, 0, 0), (1, 2, 3), None)
    world.objects["Sun"].light_linking.receiver_collection = bpy.data.collections.new("Lit")
    sightline.portal_assign(sightline.portal_box_add(), "NEG_Y", world)
    assert_atomic(sightline.portal_lamps_relink)


def test_discard_group_is_atomic():
    sightline.portal_discard_group().use_fake_user = False
    assert_atomic(sightline.portal_discard_group)


@pytest.mark.slow
def test_bake_is_atomic(shot):
    shot.box.location.y = 1
    assert_atomic(sightline.bake)
    shot.box.location.x = 20
    assert_atomic(sightline.bake)


@pytest.mark.slow
def test_linked_world_is_atomic(tmp_path):
    world = create_lit_world("Red", (1, 0, 0), (1, 2, 3), None)
    scenes.move_to_library(world, tmp_path / "world.blend")
    box = sightline.portal_box_add()
    assert_atomic(lambda: sightline.portal_assign(box, "NEG_Y", bpy.data.collections["Red"]))
    assert_writes_nothing(sightline.refresh)
    assert_atomic(lambda: sightline.portal_remove(box))


@pytest.mark.slow
def test_refresh_after_user_edits_is_atomic(scene, shot):
    pane = find_helper(shot.box, "pane NEG_Y")
    scene.collection.objects.link(pane.copy())
    bpy.data.objects.remove(find_helper(scene, "far", shot.meadow))
    find_helper(scene, "near collection").objects.link(bpy.data.objects.new("Mine", None))
    find_helper(shot.window, "pane POS_Z").parent = None
    find_helper(shot.box, "exit pane POS_X").constraints.clear()
    shot.meadow.children.link(bpy.data.collections.new("Child"))
    shot.desert.name = "Dunes"
    shot.window.data.vertices[0].co.x += 0.2
    scene.view_layers.new("Later")
    scene.camera.data.clip_end = 5000
    scene.world.node_tree.nodes["Background"].inputs["Strength"].default_value = 3
    del shot.box["sightline_face_colors"]
    assert_atomic(sightline.refresh, fault_count=4)
    assert sightline.check() == []
    assert_writes_nothing(sightline.refresh)


def test_refresh_and_check_write_nothing(shot, blend_path):
    assert_writes_nothing(sightline.refresh)
    assert assert_writes_nothing(sightline.check) == []
    bpy.ops.wm.revert_mainfile()
    bpy.context.scene.frame_set(9)
    assert_writes_nothing(sightline.refresh)


def test_refresh_updates_only_what_changed(scene, shot):
    uids, far = get_helper_uids(), find_helper(scene, "far", shot.meadow)
    location = far.location.copy()
    shot.floor.location.x += 1
    scenes.create_primitive("cube", (4, 0, 0))
    sightline.refresh()
    sightline.portal_unassign(shot.box, "POS_X")
    assert get_helper_uids() < uids
    assert far.location == location
    shot.floor.scale *= 100
    sightline.refresh()
    assert far.location.length > 10 * location.length
    assert find_helper(shot.box, "pane NEG_Y")["sightline_jump"][:] == pytest.approx(far.location[:])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda box: sightline.portal_sky(box, "NEG_Y", "Sky"), "sky must be World or None, got 'Sky'"),
        (lambda box: sightline.portal_assign(box, "POS_X", "Red"), "collection must be Collection"),
        (lambda box: sightline.portal_unassign(box, "FRONT"), 'face must be one of .* got "FRONT"'),
        (lambda box: sightline.portal_reach(box, "NEG_Y", [box]), "is not in the world"),
        (lambda box: sightline.portal_box_add((1, 0, 1)), r"size must be .* got \(1.0, 0.0, 1.0\)"),
        (lambda box: sightline.portal_window_add(find_helper(box, "pane NEG_Y")), "window must be"),
    ],
)
def test_invalid_argument_changes_nothing(call, message):
    sightline.portal_assign(box := sightline.portal_box_add(), "NEG_Y", scenes.create_collection("Red"))
    before = capture_snapshot(reads_groups=False)
    with pytest.raises(sightline.SightlineError, match=message):
        call(box)
    assert find_differences(before, capture_snapshot(reads_groups=False)) == {}
