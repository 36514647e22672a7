"""Auto Fade and its occlusion test."""

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.baking.tasks import run_task
from bl_ext.user_default.sightline.addon.effects.dissolve import occlusion
from bpy_extras.anim_utils import animdata_get_channelbag_for_assigned_slot
from mathutils import Matrix
from support import scenes
from support.dissolves import add_plain_holes, create_camera_and_sky, create_occluder, create_target
from support.faults import assert_atomic, assert_writes_nothing


@pytest.mark.parametrize("animation_length", [120, 60], ids=["plain", "stretched time"])
def test_auto_fade_opens_for_a_wall_and_not_for_a_railing(scene, animation_length):
    create_camera_and_sky()
    scene.frame_end, scene.render.frame_map_old, scene.render.frame_map_new = 120, animation_length, 120
    target = create_target()
    scenes.insert_keyframes(target, "location", {1: (-6, 0, 0.9), animation_length: (6, 0, 0.9)})
    for x in np.arange(-5, -2, 0.4):
        create_occluder(-1, x=x, width=0.02)
    occluder = create_occluder(-1, x=2, width=1)
    (hole,) = sightline.dissolve_add([target])
    scenes.set_settings(hole, fade=0.7)
    bpy.ops.sightline.dissolve_auto_fade()
    factors = {}
    for frame in range(1, 121):
        scene.frame_set(frame)
        factors[target.location.x] = hole["sightline_auto_factor"]
    assert all(factor == 0 for x, factor in factors.items() if x < 0 or x > 4.6)
    assert all(factor == 1 for x, factor in factors.items() if 1 < x < 3.3)
    assert hole["sightline_fade"] == 0.7
    assert sightline.check() == []
    occluder.location.x = 3
    assert "Auto Fade" in sightline.check()[0].message


@pytest.mark.parametrize("seed", range(8))
def test_occluded_fraction_matches_scene_ray_cast(scene, seed):
    rng = np.random.default_rng(seed)
    scenes.create_camera((0, -12, 2.5), (0, 0, 1), type="ORTHO" if seed % 2 else "PERSP")
    target = create_target()
    occluders = [
        scenes.create_primitive(primitive_type, scale=(0.2,) * 3)
        for primitive_type in ("cube", "torus", "monkey")
    ]
    occluders[0].data.transform(Matrix.Translation((6, 0, 0)))  # Offset the mesh from the object's origin.
    bpy.ops.object.text_add()
    occluders.append(bpy.context.object)
    bpy.ops.object.collection_instance_add(
        collection=scenes.create_collection("Kit", scenes.create_primitive("cone")).name
    )
    occluders.append(bpy.context.object)
    bpy.data.objects["Cone"].data.transform(Matrix.Scale(0.3, 4))
    (hole,) = sightline.dissolve_add([target])
    fractions, scene.frame_end = set(), 1
    target.hide_viewport = True
    for _ in range(25):
        for occluder in occluders:
            occluder.location = rng.uniform((-1.2, -5, 0.3), (1.2, -1, 2.2))
            occluder.rotation_euler, occluder.delta_scale = rng.uniform(0, 6, 3), rng.uniform(-1.5, 1.5, 3)
        depsgraph = bpy.context.evaluated_depsgraph_get()
        rays = occlusion._create_rays(hole.evaluated_get(depsgraph), scene.camera.evaluated_get(depsgraph))
        hits = [
            scene.ray_cast(depsgraph, start, (end - start).normalized(), distance=(end - start).length)[0]
            for start, end in rays
        ]
        (sample,) = run_task(occlusion.iter_occlusion_steps(scene, [hole], occlusion.get_occluders(scene)))
        (fraction,) = sample.fractions
        fractions.add(fraction)
        assert fraction == pytest.approx(np.mean(hits))
    assert len(fractions) > 3


def test_auto_fade_opens_for_instances_of_hidden_source(scene):
    create_camera_and_sky()
    target, source = create_target(), create_occluder(0)
    instancer = scenes.create_primitive("plane", (0, -2, 0))
    tree = instancer.modifiers.new("Scatter", "NODES").node_group = bpy.data.node_groups.new(
        "Scatter", "GeometryNodeTree"
    )
    tree.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
    info, output = (tree.nodes.new(node_type) for node_type in ("GeometryNodeObjectInfo", "NodeGroupOutput"))
    info.inputs["Object"].default_value, info.inputs["As Instance"].default_value = source, True
    tree.links.new(info.outputs["Geometry"], output.inputs[0])
    instancer.location.z, source.hide_render, source.hide_viewport = 1.5, True, True
    (hole,) = sightline.dissolve_add([target])
    sightline.dissolve_auto_fade()
    scene.frame_set(5)
    assert hole["sightline_auto_factor"] == 1


@pytest.fixture
def baked_hole(scene):
    """A hole whose target starts beside an occluder and moves behind it."""
    create_camera_and_sky()
    scene.frame_end, target = 24, create_target()
    scenes.insert_keyframes(target, "location", {1: (-12, 0, 0.9), 24: (0, 0, 0.9)})
    create_occluder(-1).name = "Occluder"
    (hole,) = add_plain_holes([target])
    sightline.dissolve_auto_fade()
    return hole


def get_curves(hole):
    return animdata_get_channelbag_for_assigned_slot(hole.animation_data).fcurves


def test_deleted_keyframes_are_reported(baked_hole):
    get_curves(baked_hole).clear()
    assert [finding.fix for finding in sightline.check()] == ["sightline.bake"]
    assert sightline.bake() == ['Auto Fade of "Cylinder"']
    assert sightline.check() == []


def test_edited_keyframes_stay_in_use_and_a_new_bake_keeps_a_copy(baked_hole):
    get_curves(baked_hole)[0].keyframe_points[0].co.y = 0.5
    assert assert_writes_nothing(sightline.bake) == []
    bpy.data.objects["Occluder"].location.x = 1.5
    assert_atomic(sightline.bake)
    assert get_curves(baked_hole)[0].keyframe_points[0].co.y == 0
    sightline.remove_all()
    (backup,) = (action for action in bpy.data.actions if action.use_fake_user)
    assert backup.layers[0].strips[0].channelbags[0].fcurves[0].keyframe_points[0].co.y == 0.5


def test_holes_that_share_an_action_are_baked_separately(scene, baked_hole):
    duplicate = baked_hole.copy()
    scene.collection.objects.link(duplicate)
    duplicate.location.z = 50
    sightline.refresh()
    assert_atomic(sightline.bake)
    scene.frame_set(24)
    assert [hole["sightline_auto_factor"] for hole in (baked_hole, duplicate)] == [1, 0]


@pytest.mark.parametrize("is_format_1", [True, False])
def test_keyframes_that_ignore_time_stretching_are_stale(scene, baked_hole, is_format_1):
    """An early build stored the fingerprint of the stretched shot, and keyed it without the stretch."""
    scene.render.frame_map_old, scene.render.frame_map_new, scene.frame_end = 50, 100, 48
    sightline.bake()
    (curve,) = get_curves(baked_hole)
    del baked_hole["sightline"]["baked_curves"]
    factors = [round(curve.evaluate(frame / 2), 6) for frame in range(1, 49)]
    baked_hole["sightline"]["auto_fade"] = {"fingerprint": [1.0, *factors]}
    record = baked_hole["sightline"]["auto_fade"]
    if is_format_1:
        assert sightline.check() == []
    else:
        record["time_stretch"] = 1.0
    for keyframe in get_curves(baked_hole)[0].keyframe_points:
        keyframe.co.x *= 2
    assert [finding.fix for finding in sightline.check()] == ["sightline.bake"]
    sightline.bake()
    assert sightline.check() == []
    assert not any(action.use_fake_user for action in bpy.data.actions)
