"""Each of Dissolve's public functions completes or changes nothing."""

import bpy
import pytest
from bl_ext.user_default import sightline
from support import scenes
from support.dissolves import create_camera_and_sky, create_occluder, create_target
from support.faults import assert_atomic, assert_writes_nothing
from support.snapshots import capture_snapshot, find_differences


@pytest.fixture
def target(tmp_path):
    """A target, a rig, and occluders with a local material, a linked material and no material."""
    create_camera_and_sky()
    linked = scenes.create_collection(
        "Set", create_occluder(-3, scenes.create_material((1, 0, 0))), create_occluder(-4)
    )
    scenes.move_to_library(linked, tmp_path / "set.blend")
    create_occluder(-1, scenes.create_material((1, 1, 1)))
    scenes.create_collection("Props", create_occluder(-2))
    bpy.ops.object.armature_add(location=(2, 0, 1))
    return create_target()


def test_add_and_remove_are_atomic(target):
    rig, before = bpy.data.objects["Armature"], capture_snapshot()
    assert_atomic(lambda: sightline.dissolve_add([target]))
    assert_atomic(lambda: sightline.dissolve_add([rig], bone="Bone"), fault_count=1)
    assert_writes_nothing(
        lambda: (sightline.dissolve_add([target]), sightline.refresh(), sightline.dissolve_look())
    )
    assert_atomic(lambda: sightline.dissolve_remove([rig]), fault_count=1)
    assert_atomic(lambda: sightline.dissolve_remove([target]))
    assert find_differences(before) == {}


def test_options_preset_auto_fade_and_refresh_are_atomic(scene, target):
    sightline.dissolve_add([target])
    props = bpy.data.collections["Props"]
    assert_atomic(lambda: sightline.dissolve_options(exempt=props, light_in=True, passes=True))
    assert_atomic(lambda: sightline.dissolve_preset("GHOST"), fault_count=1)
    assert_atomic(sightline.dissolve_auto_fade)
    create_occluder(-5, scenes.create_material((0, 0, 1)))
    props.objects[0].name, scene.render.fps = "Renamed", 30
    scene.view_layers.new("Second")
    assert_atomic(sightline.dissolve_refresh)
    assert_writes_nothing(sightline.refresh)
