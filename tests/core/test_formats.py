"""Files that were saved in earlier and later formats."""

import shutil

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.baking.dirty_tracking import BakeState
from bl_ext.user_default.sightline.addon.core.nodes.library import LIBRARY_REVISION
from bl_ext.user_default.sightline.addon.core.storage.records import FORMAT_VERSION
from bl_ext.user_default.sightline.addon.handlers import bake_sync
from bl_ext.user_default.sightline.addon.handlers.updates import apply_pending_updates
from support import combined_scene, scenes
from support.faults import assert_atomic, assert_writes_nothing
from support.scenes import DATA_DIRECTORY
from support.snapshots import capture_snapshot, find_differences

FORMAT_1_NAMES = sorted(path.parent.name for path in DATA_DIRECTORY.glob("format_1/*/shot.blend"))


def open_format_1(name, tmp_path):
    """Open a copy of the file, and return the frame and the pixels of its reference render."""
    directory = shutil.copytree(DATA_DIRECTORY / "format_1" / name, tmp_path / "copy")
    bpy.ops.wm.open_mainfile(filepath=str(directory / "shot.blend"))
    frame, file_name = (
        (9, "frame_9.png") if name == "combined" else (bpy.context.scene.frame_current, "reference.png")
    )
    return frame, scenes.read_image(directory / file_name) ** 2.2


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMAT_1_NAMES)
def test_format_1_file_opens_upgrades_renders_and_is_removed_cleanly(tmp_path, name):
    frame, expected = open_format_1(name, tmp_path)
    assert np.abs(scenes.render_image(frame=frame).clip(0, 1) - expected).mean() < 0.004
    assert [finding.fix for finding in assert_writes_nothing(sightline.check)] == ["sightline.refresh"]
    bpy.context.scene.frame_set(1)  # A property that lost its keyframes would keep its value at `frame`.
    old_groups = {tree.session_uid for tree in bpy.data.node_groups if "group" in tree.get("sightline", ())}

    sightline.refresh()
    records = {
        block: block["sightline"] for block in bpy.data.all_ids if "sightline" in block and not block.library
    }
    assert {record["version"] for block, record in records.items() if not block.override_library} == {
        FORMAT_VERSION
    }
    groups = {block: record["group"] for block, record in records.items() if "group" in record}
    assert {group["revision"] for group in groups.values()} == {LIBRARY_REVISION}
    kept_names = {group["name"] for block, group in groups.items() if block.session_uid in old_groups}
    assert kept_names <= {"Sightline Hair Wrapper"}  # A wrapper is not a library group.
    assert sightline.check() == []

    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.revert_mainfile()
    assert np.abs(scenes.render_image(frame=frame).clip(0, 1) - expected).mean() < 0.004
    if name == "dissolve":  # Its look is edited and keyed, so it would stay as the user's.
        look_group = sightline.dissolve_look().id_data
        bpy.data.batch_remove([look_group.animation_data.action, look_group])
    sightline.remove_all()
    assert combined_scene.find_residual_data() == []


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMAT_1_NAMES)
def test_upgrade_is_atomic(tmp_path, name):
    open_format_1(name, tmp_path)
    assert_atomic(sightline.refresh, fault_count=1)


def test_material_of_format_1_regains_its_shadow_setting_after_an_edit(tmp_path):
    open_format_1("combined", tmp_path)
    material = bpy.data.objects["Screen"].active_material
    assert not material.use_transparent_shadow
    material.node_tree.nodes["Principled BSDF"].inputs["Alpha"].default_value = 0.5
    apply_pending_updates()
    assert material.use_transparent_shadow


def test_stale_mark_of_format_1_is_read(tmp_path):
    open_format_1("wall", tmp_path)
    states = bake_sync.read_states([bpy.context.scene])
    assert [bake.label for bake in states if states[bake] is BakeState.DIRTY] == ['Wall "Sequence Wall"']


def test_upgrade_keeps_an_edited_group_in_use_and_appends_its_new_sockets(tmp_path):
    open_format_1("hair", tmp_path)
    modifier = sightline.hair_settings(bpy.data.objects["Live Fur"])
    group = modifier.node_group
    group.nodes.new("GeometryNodeTrimCurve").name = "Mine"
    group.interface.remove(group.interface.items_tree["Samples"])
    sightline.refresh()
    assert sightline.hair_settings(bpy.data.objects["Live Fur"]).node_group == group
    assert "Mine" in group.nodes
    assert "Samples" in group.interface.items_tree
    assert sightline.check() == []
    sightline.remove_all()
    assert group.use_fake_user
    assert "sightline" not in group


@pytest.mark.slow
@pytest.mark.parametrize("collection_name", ["objects", "meshes", "node_groups"])
def test_newer_format_is_rejected_before_any_write(blend_path, capsys, collection_name):
    combined_scene.create_base_scene()
    combined_scene.add_effects()
    block = next(block for block in getattr(bpy.data, collection_name) if "sightline" in block)
    block["sightline"]["version"] = FORMAT_VERSION + 1
    bpy.ops.wm.save_mainfile()
    assert sightline.main(["check", str(blend_path)]) == 1
    assert "saved by a newer Sightline" in capsys.readouterr().err
    before = capture_snapshot(reads_groups=False)
    with pytest.raises(sightline.SightlineError, match="newer Sightline"):
        sightline.remove_all()
    assert find_differences(before, capture_snapshot(reads_groups=False)) == {}
