"""Effects follow edits with no refresh, and an automatic update keeps what is the user's."""

import shutil
from unittest import mock

import bpy
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon import registry
from bl_ext.user_default.sightline.addon.api.operations import is_file_outdated
from bl_ext.user_default.sightline.addon.core.baking import dirty_tracking
from bl_ext.user_default.sightline.addon.core.scene.render_depsgraph import open_render_depsgraph
from bl_ext.user_default.sightline.addon.handlers import depsgraph, updates
from support import combined_scene, scene_edits, scenes
from support.dissolves import add_plain_holes
from support.snapshots import capture_snapshot, find_differences

RED, GREEN, BLUE = range(3)


def create_screen(y, name="Screen"):
    material = scenes.create_material((1, 0, 0), emissive=True)
    screen = scenes.create_primitive("cube", (0, y, 0), (4, 0.1, 4), material)
    screen.name = material.name = name
    return screen


@pytest.fixture
def target(scene):
    scene.render.resolution_x, scene.render.resolution_y, scene.cycles.samples = 32, 24, 2
    target = scenes.create_primitive("cube", material=scenes.create_material((0, 1, 0), emissive=True))
    scenes.create_camera((0, -10, 0))
    create_screen(-3)
    add_plain_holes([target])
    updates.apply_pending_updates()
    return target


def render_center_channel():
    pixel = scenes.render_image()[12, 16]
    return pixel.argmax() if pixel.max() > 0.8 else None


def save_copy(directory):
    bpy.ops.wm.save_as_mainfile(filepath=str(directory / "copy.blend"), copy=True)


def get_messages(scene):
    return [finding.message for finding in updates.get_update_findings(scene)]


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("trigger", ["idle", "save", "render"])
def test_edit_is_followed(scene, tmp_path, trigger):
    """Only the idle update depends on Blender's report of the edit, which `frame_set` discards."""
    screen = bpy.data.objects["Screen"]
    screen.active_material = scenes.create_material((1, 0, 0), emissive=True)
    if trigger == "idle":
        updates.apply_pending_updates()
    else:
        scene.frame_set(2)
    if trigger == "save":
        save_copy(tmp_path)
    if trigger != "render":
        assert sightline.check() == []
    assert render_center_channel() == GREEN


def test_first_occluder_is_followed():
    """Until then, the file has none of Sightline's node groups."""
    sightline.dissolve_add([scenes.create_primitive("cube")])
    screen = create_screen(-3)
    updates.apply_pending_updates()
    assert "sightline" in screen.active_material


@pytest.mark.usefixtures("target")
def test_members_of_the_scene_collection_are_followed(scene):
    screen = create_screen(-5)
    material = screen.active_material
    updates.apply_pending_updates()
    assert "sightline" in material
    scene.collection.objects.unlink(screen)
    updates.apply_pending_updates()
    assert "sightline" not in material


@pytest.mark.usefixtures("target")
def test_scripted_render_of_another_scene_is_updated(scene, tmp_path):
    other = scene.copy()
    screen = create_screen(-5, "Other Screen")
    other.collection.objects.link(screen)
    scene.collection.objects.unlink(screen)
    other.render.filepath = str(tmp_path / "other.png")
    bpy.ops.render.render(scene=other.name, write_still=True)
    assert scenes.read_image(tmp_path / "other.png")[12, 16, :3].argmax() == GREEN


def test_scripted_render_measures_an_edited_sky(scene):
    """The measurement is a Cycles bake, which then runs inside the render's handler."""
    scene.render.resolution_x, scene.render.resolution_y, scene.cycles.samples = 32, 24, 2
    scenes.create_camera((0, -6, 0))
    world = scenes.create_collection("World", scenes.create_primitive("cube", (0, 0, -5)))
    box = sightline.portal_box_add(location=(0, 0, 0))
    sightline.portal_assign(box, "NEG_Y", world)
    sky = bpy.data.worlds.new("Sky")
    sightline.portal_sky(box, "NEG_Y", sky)
    sky.node_tree.nodes["Background"].inputs["Color"].default_value = (0, 0, 1, 1)
    assert render_center_channel() == BLUE


@pytest.mark.parametrize("effect", ["wall", "dissolve", "portal", "hair"])
def test_temporarily_unlinked_objects_keep_their_effect(scene, effect):
    combined_scene.create_base_scene()
    combined_scene.EFFECT_BUILDERS[effect]()
    shot = bpy.data.collections["Shot"]
    if effect == "dissolve":
        sightline.dissolve_options(exempt=bpy.data.collections["Meadow"], light_in=True)
    findings = sightline.check()
    records = {obj.name: obj["sightline"].to_dict() for obj in shot.objects if "sightline" in obj}
    user_objects = [obj for obj in shot.objects if "helper" not in obj.get("sightline", ())]
    for objects in ([bpy.data.objects["Body"]], user_objects):
        for obj in objects:
            shot.objects.unlink(obj)
        updates.apply_pending_updates()
        for obj in objects:
            shot.objects.link(obj)
        updates.apply_pending_updates()
    assert sightline.check() == findings
    for obj in (obj for obj in user_objects if obj.name in records):
        assert set(obj["sightline"]) >= set(records[obj.name]), obj.name
    if effect == "wall":
        assert list(bpy.data.objects["Wall"]["sightline"]["wall"]["objects"].values()) == [
            bpy.data.objects["Body"]
        ]
    if effect == "dissolve":
        assert scene["sightline"]["dissolve"]["exempt"] == bpy.data.collections["Meadow"]


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("linked_part", ["objects", "collection", "instance", "material"])
def test_linked_data_is_reported_and_not_replaced(scene, tmp_path, linked_part):
    collection, path = scenes.create_collection("Set", create_screen(-5, "Linked")), tmp_path / "set.blend"
    if linked_part == "material":
        bpy.data.libraries.write(str(path), {bpy.data.materials["Linked"]}, fake_user=True)
        with bpy.data.libraries.load(str(path), link=True) as (_, requested):
            requested.materials = ["Linked"]
        bpy.data.objects["Linked"].active_material = requested.materials[0]
    else:
        scenes.move_to_library(collection, path, linked_part)
    linked = {block: block.users for block in bpy.data.all_ids if block.library}
    updates.apply_pending_updates()
    save_copy(tmp_path)
    assert {block: block.users for block in bpy.data.all_ids if block.library} == linked
    assert not any(block.override_library for block in bpy.data.all_ids)
    assert {finding.fix for finding in updates.get_update_findings(scene)} == {"sightline.refresh"}
    assert all('"Linked" is linked' in message for message in get_messages(scene))
    assert render_center_channel() == RED

    sightline.refresh()
    assert get_messages(scene) == []
    assert render_center_channel() == GREEN
    assert get_messages(scene) == []


@pytest.mark.usefixtures("target")
def test_lowered_limit_stays_until_a_refresh(scene, tmp_path):
    scene.cycles.transparent_max_bounces = 12
    create_screen(-5)
    updates.apply_pending_updates()
    save_copy(tmp_path)
    assert scene.cycles.transparent_max_bounces == 12
    assert ["transparent bounces" in finding.message for finding in sightline.check()] == [True]
    sightline.refresh()
    assert sightline.check() == []


def test_window_follows_its_mesh_in_edit_mode():
    window = scenes.create_primitive("plane")
    sightline.portal_window_add(window)
    sightline.portal_assign(
        window, "NEG_Y", scenes.create_collection("World", scenes.create_primitive("cube"))
    )
    (pane,) = window.children_recursive[:1]
    scenes.select_objects(window)
    bpy.ops.object.mode_set(mode="EDIT")
    updates.apply_pending_updates()
    bpy.ops.transform.resize(value=(3, 3, 3))
    updates.apply_pending_updates()
    assert pane.dimensions.x == pytest.approx(6)
    assert not updates.has_pending_updates()


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("follow_edit", ["apply_pending_updates", "refresh"])
def test_faces_that_lose_their_geometry_nodes_material_are_cut(follow_edit):
    """Blender keeps the evaluated geometry, with a pointer to the deleted material."""
    screen, material = create_screen(-5), scenes.create_material((0, 0, 1))
    scene_edits.add_cube_generator(screen, material)
    updates.apply_pending_updates()
    bpy.data.materials.remove(material)
    getattr(sightline if follow_edit == "refresh" else updates, follow_edit)()
    assert screen.modifiers[-1].node_group.name == "Sightline Default Surface"
    assert render_center_channel() == GREEN


def test_selection_lists_no_edit_in_the_interface(scene, target):
    """A bake with inputs outside the viewport depends on the flags of types that list no data-block."""
    baseline = dirty_tracking.Baseline(
        dirty_tracking.BakeState.CURRENT, frozenset(), None, follows_actions=True, has_hidden_inputs=True
    )
    key = "Test", target.session_uid, scene.session_uid
    dirty_tracking.get_baselines()[key] = baseline
    with mock.patch.object(
        dirty_tracking, "bpy", mock.Mock(app=mock.Mock(background=False), data=bpy.data, context=bpy.context)
    ):
        bpy.ops.object.select_all(action="INVERT")
        target.select_set(True)
        bpy.context.view_layer.update()
    assert dirty_tracking.get_baselines().get(key) is baseline


def test_limit_is_raised_for_duplicated_walls(scene):
    wall = sightline.wall_add([], resolution=16)
    scene.cycles.transparent_max_bounces += 1
    for _ in range(8):
        scene.collection.objects.link(wall.copy())
    updates.apply_pending_updates()
    assert scene.cycles.transparent_max_bounces >= 2 * 9


@pytest.mark.usefixtures("target")
def test_failed_update_changes_nothing_and_is_reported(scene, tmp_path, capsys):
    create_screen(-5)
    before = capture_snapshot(reads_groups=False)
    with mock.patch.object(
        registry.load_effects()[-1], "refresh_scene", side_effect=RuntimeError("injected")
    ):
        save_copy(tmp_path)
    assert (tmp_path / "copy.blend").exists()
    assert "injected" in capsys.readouterr().err
    assert get_messages(scene) == ["The effects could not follow the last edit: injected"]
    assert find_differences(before, capture_snapshot(reads_groups=False)) == {}
    assert render_center_channel() == GREEN
    assert get_messages(scene) == []


def test_update_waits_for_a_temporary_scene(scene, target):
    screen = create_screen(-5)
    with open_render_depsgraph(scene, [target]):
        updates.apply_pending_updates()
        assert "sightline" not in screen.active_material
    updates.apply_pending_updates()
    assert "sightline" in screen.active_material


def test_file_with_no_effect_is_never_examined(tmp_path):
    with (
        mock.patch.object(depsgraph, "read_report") as read_report,
        mock.patch.object(registry, "refresh_effects") as refresh_effects,
    ):
        create_screen(0)
        updates.apply_pending_updates()
        save_copy(tmp_path)
    assert not (read_report.called or refresh_effects.called or updates.has_pending_updates())


@pytest.mark.parametrize("name", ["dissolve", "portal"])
def test_earlier_file_is_upgraded_only_after_an_edit(tmp_path, name):
    shutil.copytree(scenes.CHECKOUT / "tests/data/format_1" / name, tmp_path / name)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / name / "shot.blend"))
    scene = bpy.context.scene
    scene.render.engine, scene.render.resolution_percentage, scene.cycles.samples = "CYCLES", 10, 1
    scene.frame_set(3)
    updates.apply_pending_updates()
    sightline.check()
    scenes.render_image()
    save_copy(tmp_path)
    assert is_file_outdated()

    screen = create_screen(-5)
    updates.apply_pending_updates()
    assert not is_file_outdated()
    assert "chain" in screen.active_material["sightline"]
