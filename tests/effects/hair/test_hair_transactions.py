"""Every operation completes or changes nothing, and a second refresh writes nothing."""

import bpy
import pytest
from bl_ext.user_default import sightline
from support import grooms, scenes
from support.faults import assert_atomic, assert_writes_nothing
from support.snapshots import capture_snapshot, find_differences


@pytest.fixture
def groom():
    """Return a groom with a generator, a clump modifier, a pinned modifier and a shader that reads Random."""
    groom = grooms.create_small_groom()
    grooms.add_modifier(groom, *grooms.PROFILE).use_pin_to_last = True
    tree = groom.active_material.node_tree
    tree.nodes.new("ShaderNodeBsdfHairPrincipled")
    random = tree.nodes.new("ShaderNodeHairInfo").outputs["Random"]
    tree.links.new(random, tree.nodes["Principled BSDF"].inputs["Roughness"])
    return groom


@pytest.mark.slow
def test_add_and_remove_are_atomic(groom):
    emitter = grooms.create_emitter(system_count=2, is_deformed=True)
    before = capture_snapshot()
    assert_atomic(lambda: sightline.hair_cull_add([groom, emitter]))
    assert_writes_nothing(lambda: (sightline.refresh(), sightline.hair_cull_add([groom, emitter])))
    assert_atomic(lambda: sightline.hair_cull_remove([groom, emitter]))
    assert find_differences(before) == {}


@pytest.mark.slow
def test_preset_and_protect_are_atomic(groom):
    sightline.hair_cull_add([groom])
    assert_atomic(lambda: sightline.hair_cull_add([groom], "CLASSIC"))
    assert_atomic(lambda: sightline.hair_protect(groom, "radius"))


@pytest.mark.slow
def test_freeze_and_thaw_are_atomic(groom):
    sightline.hair_cull_add([groom])
    assert_atomic(lambda: sightline.hair_freeze([groom]))
    assert_writes_nothing(sightline.refresh)
    assert_atomic(lambda: sightline.hair_thaw([groom]))


@pytest.mark.slow
@pytest.mark.parametrize("bake_type", ["centers", "cache", "frozen", "shutter"])
def test_bake_is_atomic(scene, groom, bake_type):
    sightline.hair_cull_add([groom])
    if bake_type in {"centers", "shutter"}:
        sightline.hair_thaw([groom])
    if bake_type == "frozen":
        sightline.hair_freeze([groom])
    if bake_type == "shutter":
        scene.render.use_motion_blur, scene.frame_end = True, 2
    else:
        sightline.set_inputs(groom.modifiers["Interpolate Hair Curves"], {"Seed": 3})
    label, _ = sorted(assert_atomic(sightline.bake, fault_count=1), key=lambda each: "brightness" in each)
    assert {"centers": "clump map", "shutter": "motion blur"}.get(bake_type, bake_type) in label
    assert assert_writes_nothing(lambda: (sightline.refresh(), sightline.check()))[1] == []


@pytest.mark.slow
def test_refresh_after_edits_and_remove_all_are_atomic(groom):
    _, sculpted, deleted = sightline.hair_cull_add([groom, grooms.create_emitter(system_count=2)])
    grooms.duplicate_object(sculpted)
    sculpted.data.points[1].position.z += 1
    bpy.data.objects.remove(deleted)
    groom.modifiers["Clump Hair Curves"].node_group.nodes.new("GeometryNodeTrimCurve")
    scenes.create_sun((1, 1, 1), strength=9.0)
    assert_atomic(sightline.refresh)
    assert assert_writes_nothing(lambda: (sightline.refresh(), sightline.check()))[1] == []
    assert_atomic(sightline.remove_all)


def test_refresh_is_idempotent_with_one_unread_bone_weight():
    groom = grooms.create_small_groom()
    bpy.ops.object.armature_add()
    groom.parent.modifiers.new("Armature", "ARMATURE").object = bpy.context.object
    groom.parent.vertex_groups.new(name="Bone")
    sightline.hair_cull_add([groom])
    assert sightline.check() == []
    assert sightline.get_input(sightline.hair_settings(groom), "Unread Attributes") == "Bone"


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (lambda groom: sightline.hair_cull_add([groom], "SLOW"), 'preset must be one of .*, got "SLOW"'),
        (lambda groom: sightline.hair_compare(samples=-1), "samples must be from 0 to .*, got -1"),
        (lambda groom: sightline.hair_freeze([groom]), '"Fur" is not culled'),
    ],
)
def test_invalid_value_is_rejected(operation, message):
    with pytest.raises(sightline.SightlineError, match=message):
        operation(grooms.create_sphere_groom((), guide_count=10))
