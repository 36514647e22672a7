"""Dissolve in files of format 1, whose look has no stored baseline."""

import shutil

import bpy
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.effects.dissolve import looks, settings
from support.scenes import DATA_DIRECTORY


def open_format_1(name, tmp_path):
    """Return the look node of the opened file, which is not upgraded yet."""
    directory = shutil.copytree(DATA_DIRECTORY / "format_1" / name, tmp_path / "copy")
    bpy.ops.wm.open_mainfile(filepath=str(directory / "shot.blend"))
    return looks.find_look()


def get_holes():
    return [obj for obj in bpy.data.objects if "hole" in obj.get("sightline", ())]


@pytest.mark.parametrize(
    ("values", "is_kept"),
    [({}, False), (settings.PRESETS["DITHER"], False), ({"Softness": 0.5}, True), ({"Noise Scale": 7}, True)],
)
def test_look_is_kept_unless_dissolve_could_have_written_it(tmp_path, values, is_kept):
    sightline.set_inputs(open_format_1("linked", tmp_path), values)
    sightline.remove_all()
    assert (looks.find_look() is not None) == is_kept
    assert not is_kept or looks.has_values(sightline.dissolve_look(), values)


def test_look_node_is_that_of_the_upgraded_group_and_keeps_its_keyframes(tmp_path):
    action = open_format_1("dissolve", tmp_path).id_data.animation_data.action
    look = sightline.dissolve_look()
    sightline.refresh()
    sightline.remove_all()
    assert sightline.dissolve_look() == look
    assert look.id_data.animation_data.action == action
    assert look.id_data.use_fake_user
    assert not any("sightline_keep_whole" in obj for obj in bpy.data.objects)


def test_duplicate_of_a_hole_stays(tmp_path):
    open_format_1("linked", tmp_path)
    duplicate = get_holes()[0].copy()
    bpy.context.scene.collection.objects.link(duplicate)
    sightline.remove_all()
    assert duplicate.users_collection and not duplicate.keys()
    assert get_holes() == []
