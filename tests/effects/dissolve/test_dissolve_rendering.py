"""Dissolve renders, compared with the unmodified scene and with the target alone."""

from itertools import pairwise

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.render.process import render_file
from support import scenes
from support.dissolves import (
    GREEN,
    check_after_bake,
    create_camera_and_sky,
    create_occluder,
    create_target,
    measure_visible_fraction,
)
from support.snapshots import capture_snapshot, find_differences


def test_target_is_visible_through_six_occluders_without_addon(engine, blend_path):
    create_camera_and_sky()
    target = create_target()
    target_mask = scenes.get_color_mask(scenes.render_image(), GREEN)
    for layer in range(6):
        create_occluder(-1 - 0.5 * layer, scenes.create_material((0.5, 0.5, 0.5)) if layer % 2 else None)
    assert measure_visible_fraction(target_mask) == 0
    scenes.select_objects(target)
    bpy.ops.sightline.dissolve_add()
    bpy.ops.wm.save_mainfile()
    assert scenes.get_color_mask(render_file(blend_path).pixels[..., :3], GREEN)[target_mask].mean() > 0.99


@pytest.mark.slow
def test_floor_shadow_and_back_wall_are_preserved(scene, engine):
    create_camera_and_sky()
    scene.cycles.samples = 256
    scenes.create_sun((0, -6, 4))
    gray = scenes.create_material((0.6, 0.6, 0.6))
    scenes.create_primitive("plane", scale=(9, 9, 9))
    occluder, _, target = create_occluder(-1.5, gray), create_occluder(1, gray), create_target()
    target.active_material = gray
    baseline = scenes.render_image()
    occluder.visible_camera = False
    unoccluded = scenes.render_image()
    occluder.visible_camera = True
    (hole,) = sightline.dissolve_add([target])
    pixels = scenes.render_image()
    for point in ((0, -0.25, 1), (0.6, 1, 1.0), (0.45, -0.1, 0.0)):
        assert scenes.sample_pixel(pixels, point) == pytest.approx(
            scenes.sample_pixel(unoccluded, point), abs=0.03
        )
    outside_mask = np.ones(pixels.shape[:2], bool)
    outside_mask[25:92, 47:113] = False
    assert np.abs(pixels - baseline)[outside_mask].mean() < 0.002
    scenes.set_settings(hole, fade=0.0)
    assert np.abs(scenes.render_image() - baseline).mean() < 0.002


@pytest.mark.parametrize("camera_type", ["PERSP", "ORTHO"])
def test_eight_targets_across_the_frame_are_visible(engine, camera_type):
    scenes.create_camera((0, -16, 2), (0, 0, 1), type=camera_type, ortho_scale=12)
    targets = [create_target(x) for x in np.linspace(-4.5, 4.5, 8)]
    targets[3].location.xy = (0.5, -1)
    target_mask = scenes.get_color_mask(scenes.render_image(), GREEN)
    create_occluder(-2, width=7)
    sightline.dissolve_add(targets)
    assert measure_visible_fraction(target_mask) > 0.99


def test_hole_follows_root_motion_in_a_bone(scene):
    create_camera_and_sky()
    body = create_target()
    bpy.ops.object.armature_add()
    rig = bpy.context.object
    scenes.select_objects(body, rig)
    bpy.ops.object.parent_set(type="ARMATURE_AUTO")
    scenes.insert_keyframes(rig.pose.bones[0], "location", {1: (0, 0, 0), 12: (2.8, 0, 0)})
    target_mask = scenes.get_color_mask(scenes.render_image(frame=12), GREEN)
    scene.frame_set(1)
    create_occluder(-1)
    assert len(sightline.dissolve_add([body, rig])) == 1
    scene.frame_set(12)
    assert measure_visible_fraction(target_mask) > 0.99


def test_hole_transmits_light_only_with_light_in(engine):
    create_camera_and_sky()
    scenes.create_sun((0, -9, 0.5))
    target = scenes.create_primitive(
        "cube", (0, 0, 1), (0.4, 0.2, 1), scenes.create_material((0.8, 0.8, 0.8))
    )
    create_occluder(-1)
    sightline.dissolve_add([target])
    assert scenes.sample_pixel(scenes.render_image(), (0, -0.2, 1)).max() < 0.25
    sightline.dissolve_options(light_in=True)
    assert scenes.sample_pixel(scenes.render_image(), (0, -0.2, 1)).min() > 0.6


def test_hole_in_thick_occluder_has_no_black_pixels():
    scenes.create_sky((0.5, 0.5, 0.5))
    scenes.create_camera((5, -9, 2), (0, 0, 1), lens=90)
    scenes.create_primitive("cube", (0, -1.5, 1), (6, 0.25, 4))
    sightline.dissolve_add([create_target()])
    assert scenes.render_image().max(axis=-1).min() > 0.05


def test_back_facing_plane_is_unchanged_through_hole():
    create_camera_and_sky()
    scenes.create_primitive(
        "plane",
        (0, 2, 0),
        (9, 9, 9),
        scenes.create_material((0, 0, 1), emissive=True),
        rotation=(-np.pi / 2, 0, 0),
    )
    create_occluder(-1)
    sightline.dissolve_add([create_target()])
    assert scenes.sample_pixel(scenes.render_image(), (0.6, 0, 1)) == pytest.approx((0, 0, 1), abs=0.01)


def test_single_bone_as_target():
    create_camera_and_sky()
    bpy.ops.object.armature_add(location=(2, 0, 1))
    rig = bpy.context.object
    scenes.create_primitive(
        "plane",
        (0, 3, 0),
        (9, 9, 9),
        scenes.create_material((0, 1, 0), emissive=True),
        rotation=(np.pi / 2, 0, 0),
    )
    create_occluder(-1)
    sightline.dissolve_add([rig], bone="Bone")
    green_mask = scenes.get_color_mask(scenes.render_image(), GREEN)
    assert (scenes.sample_pixel(green_mask, (2, 0, 1.5)), scenes.sample_pixel(green_mask, (0, 0, 1.5))) == (
        True,
        False,
    )


def test_hole_follows_camera_cut(scene):
    create_camera_and_sky()
    front_camera, back_camera = scene.camera, scenes.create_camera((0, 12, 2.5), (0, 0, 1))
    for frame, camera in ((1, front_camera), (5, back_camera)):
        scene.timeline_markers.new("Cut", frame=frame).camera = camera
    target = create_target(1.0)
    target_mask = scenes.get_color_mask(scenes.render_image(frame=5), GREEN)
    create_occluder(-1), create_occluder(1)
    scene.frame_set(1)
    sightline.dissolve_add([target])
    scene.frame_set(5)
    assert measure_visible_fraction(target_mask) > 0.99


def test_occluder_behind_glass_is_dissolved():
    create_camera_and_sky()
    target = create_target()
    glass = create_occluder(
        -5, scenes.create_material((1, 1, 1), **{"Transmission Weight": 1.0, "Roughness": 0.0, "IOR": 1.05})
    )
    target_mask = scenes.get_color_mask(scenes.render_image(), GREEN)
    create_occluder(-1)
    sightline.dissolve_add([target])
    sightline.dissolve_options(exempt=scenes.create_collection("Glass", glass))
    assert target_mask.any() and measure_visible_fraction(target_mask) > 0.95


@pytest.mark.parametrize("volume_type", ["smoke", "filling"])
def test_volume_is_dissolved(scene, engine, volume_type):
    create_camera_and_sky()
    scene.cycles.volume_biased = True  # Unbiased volume rendering has a long setup time.
    target = create_target()
    target_mask = scenes.get_color_mask(scenes.render_image(), GREEN)
    tree = (material := scenes.create_material((1, 1, 1))).node_tree
    if volume_type == "smoke":
        tree.links.clear()
    absorption = tree.nodes.new("ShaderNodeVolumeAbsorption")
    absorption.inputs["Color"].default_value, absorption.inputs["Density"].default_value = (0, 0, 0, 1), 3
    tree.links.new(absorption.outputs[0], tree.nodes["Material Output"].inputs["Volume"])
    scenes.create_primitive("cube", (0, -2.5, 2), (4, 1, 2), material)
    assert measure_visible_fraction(target_mask) == 0
    sightline.dissolve_add([target])
    assert measure_visible_fraction(target_mask) > 0.95
    assert volume_type == "filling" or scenes.sample_pixel(scenes.render_image(), (3, 0, 1)).max() < 0.02
    assert check_after_bake() == []


def test_generated_geometry_without_material_is_dissolved():
    create_camera_and_sky()
    target = create_target()
    target_mask = scenes.get_color_mask(scenes.render_image(), GREEN)
    generator = create_occluder(-1)
    generator.modifiers.new("Maker", "NODES").node_group = tree = bpy.data.node_groups.new(
        "Maker", "GeometryNodeTree"
    )
    tree.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
    node_types = ("GeometryNodeMeshCube", "GeometryNodeGeometryToInstance", "NodeGroupOutput")
    for from_node, to_node in pairwise([tree.nodes.new(node_type) for node_type in node_types]):
        tree.links.new(from_node.outputs[0], to_node.inputs[0])
    generator.location.z = 1
    before = capture_snapshot()
    sightline.dissolve_add([target])
    assert measure_visible_fraction(target_mask) > 0.99
    assert check_after_bake() == []
    sightline.dissolve_remove([target])
    assert find_differences(before) == {}
