"""Portal renders, compared with each world rendered alone and with a ray-rectangle intersection."""

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.render.process import render_file
from mathutils import Vector
from support import scenes
from support.portals import (
    NORMALS,
    compute_relative_error,
    create_emissive_world,
    create_lit_world,
    erode_mask,
    get_face_mask,
    intersect_face,
)
from support.snapshots import capture_snapshot, find_differences


def test_each_face_shows_its_world_for_random_views(scene, engine):
    colors = dict(
        zip(NORMALS, [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (1, 0, 1), (0, 1, 1)], strict=True)
    )
    box = sightline.portal_box_add()
    sightline.set_inputs(box.modifiers[0], {"Thickness": 0.0})
    for face, color in colors.items():
        sightline.portal_assign(box, face, create_emissive_world(color))
    scene.eevee.use_shadows = False
    rng = np.random.default_rng(7)
    for trial in range(4):
        box.location, box.rotation_euler, box.scale = (
            rng.normal(size=3),
            rng.uniform(0, 6, 3),
            rng.uniform(0.7, 1.5, 3),
        )
        camera_location = box.location + Vector(rng.normal(size=3)).normalized() * 8
        scenes.create_camera(
            camera_location, box.location, type="ORTHO" if trial % 2 else "PERSP", clip_end=100
        )
        pixels, box_mask = scenes.render_image(), False
        for face, color in colors.items():
            assert np.abs(pixels[erode_mask(get_face_mask(box, face))] - color).max(initial=0) < 0.1
            box_mask |= get_face_mask(box, face, 1.25)
        assert box_mask.mean() > 0.1
        assert pixels[erode_mask(~box_mask)].max() < 0.1


@pytest.mark.slow
def test_world_lighting_is_isolated_from_outer_scene(scene, engine, blend_path):
    scenes.create_sky((0.05, 0.05, 0.05))
    scenes.create_camera((4, -4.6, 2.2))
    shared_material = scenes.create_material((0.7, 0.7, 0.7))
    worlds = {
        "NEG_Y": create_lit_world("Red", (1, 0.3, 0.2), (-4, -2, 3), shared_material),
        "POS_X": create_lit_world("Blue", (0.2, 0.4, 1), (4, 3, 3), shared_material),
    }
    worlds["outer"] = create_lit_world("Outer", (0.4, 1, 0.4), (1, 4, 5), shared_material)
    scene.cycles.samples, expected = 64, {}
    for name, world in worlds.items():
        for other in worlds.values():
            other.hide_render = other != world
        expected[name] = scenes.render_image()
    for world in worlds.values():
        world.hide_render = False
    bpy.ops.sightline.portal_box_add(size=(2, 2, 2), location=(0, 0, 0))
    box = bpy.context.object
    box.visible_shadow = box.visible_diffuse = False
    for face in ("NEG_Y", "POS_X"):
        bpy.ops.sightline.portal_assign(face=face, collection=worlds[face].name)
    assert sightline.check() == []
    bpy.ops.wm.save_mainfile()
    pixels = render_file(blend_path).pixels[..., :3]
    regions = {face: get_face_mask(box, face) for face in ("NEG_Y", "POS_X")}
    regions["outer"] = ~np.any([get_face_mask(box, face, 1.1) for face in NORMALS], axis=0)
    for name, region in regions.items():
        assert np.abs(pixels - expected[name])[region].mean() < 0.03 * expected[name][region].mean(), name


def test_portal_adds_no_noise_to_world_sun(scene):
    scenes.create_camera((4, -4.6, 2.2))
    scene.cycles.samples, scene.cycles.max_bounces = 1, 0
    world = create_lit_world("Red", (1, 0.3, 0.2), (-4, -2, 3), scenes.create_material((0.7, 0.7, 0.7)))
    expected = scenes.render_image()
    scenes.create_sun((1, 1, 3))
    sightline.portal_assign(box := sightline.portal_box_add(), "NEG_Y", world)
    assert (
        np.median(
            np.abs(scenes.render_image() - expected)[get_face_mask(box, "NEG_Y") & (expected[..., 0] > 0)]
        )
        < 0.002
    )


def test_geometry_in_front_of_window_is_clipped(engine):
    scenes.create_camera((0, -8, 0))
    world = create_emissive_world((0, 0, 1))
    front_cube = scenes.create_primitive(
        "cube", (0.8, -2, 0), (0.6, 0.2, 0.3), scenes.create_material((1, 0, 0), emissive=True)
    )
    world.objects.link(front_cube)
    bpy.context.scene.collection.objects.unlink(front_cube)
    box = sightline.portal_box_add()
    sightline.portal_assign(box, "NEG_Y", world)
    pixels = scenes.render_image()
    assert pixels[..., 0].max() < 0.1
    assert scenes.get_color_mask(pixels, 2)[get_face_mask(box, "NEG_Y")].all(), (
        "the rear frame edges must be hidden too"
    )


def test_round_window_on_a_wall(engine):
    scenes.create_camera((2, -6, 1))
    scenes.create_primitive(
        "plane",
        scale=(9, 9, 9),
        material=scenes.create_material((0, 1, 0), emissive=True),
        rotation=(np.pi / 2, 0, 0),
    )
    world = create_emissive_world((1, 0, 0))
    disc = scenes.create_primitive("circle", vertices=64, fill_type="TRIFAN", rotation=(-np.pi / 2, 0, 0))
    before = capture_snapshot()
    bpy.ops.sightline.portal_window_add()
    bpy.ops.sightline.portal_assign(collection=world.name)
    pixels, radius = (
        scenes.render_image(),
        np.linalg.norm(intersect_face(disc, 2, -1, plane_offset=0), axis=-1),
    )
    assert scenes.get_color_mask(pixels, 0)[radius < 0.95].all()
    assert scenes.get_color_mask(pixels, 1)[radius > 1.05].all()
    bpy.ops.sightline.portal_remove()
    assert {
        key for key in find_differences(before) if "image_settings" not in key and "file_extension" not in key
    } == set()


def test_show_worlds_face_colors_and_solid_faces(engine):
    scenes.create_sky((1, 1, 1))
    scenes.create_camera((5, -5, 0))
    box = sightline.portal_box_add()
    sightline.portal_assign(box, "NEG_Y", create_emissive_world((0, 1, 0)))
    assigned_point, unassigned_point = (0.2, -1, 0), (1, 0.6, 0.3)
    scenes.set_settings(box, face_colors=True)
    pixels = scenes.render_image()
    assert scenes.sample_pixel(pixels, assigned_point) == pytest.approx((1, 0.05, 1), abs=0.02)
    assert scenes.sample_pixel(pixels, unassigned_point).min() > 0.9
    scenes.set_settings(box, face_colors=False, show_worlds=False)
    assert scenes.sample_pixel(scenes.render_image(), (-0.6, -1, 0.3)).min() > 0.9
    scenes.set_settings(box, show_worlds=True)
    sightline.set_inputs(box.modifiers[0], {"Solid Faces": True})
    pixels = scenes.render_image()
    assert scenes.sample_pixel(pixels, assigned_point) == pytest.approx((0, 1, 0), abs=0.02)
    assert scenes.sample_pixel(pixels, unassigned_point).max() < 0.2


def test_world_lighting_is_unchanged_in_another_scene(scene):
    camera = scenes.create_camera((4, -4.6, 2.2))
    world = create_lit_world("Red", (1, 0.3, 0.2), (-4, -2, 3), scenes.create_material((0.7, 0.7, 0.7)))
    other_scene = scene.copy()
    expected = scenes.render_image()
    sightline.portal_assign(sightline.portal_box_add(), "NEG_Y", world)
    with bpy.context.temp_override(scene=other_scene, view_layer=other_scene.view_layers[0]):
        assert other_scene.camera == camera
        assert np.abs(scenes.render_image() - expected).mean() < 0.002


def test_instance_of_world_renders_unchanged(scene):
    scenes.create_camera((4, -4.6, 2.2))
    scene.cycles.samples = 64
    world = create_lit_world("Red", (1, 0.3, 0.2), (-4, -2, 3), scenes.create_material((0.7, 0.7, 0.7)))
    expected = scenes.render_image()
    bpy.ops.object.collection_instance_add(collection=world.name)
    box = sightline.portal_box_add()
    box.visible_shadow = box.visible_diffuse = False
    sightline.portal_assign(box, "NEG_Y", world)
    assert sightline.check() == []
    pixels = scenes.render_image()
    assert compute_relative_error(pixels, expected, get_face_mask(box, "NEG_Y")) < 0.03
    assert (
        compute_relative_error(
            pixels, expected, ~np.any([get_face_mask(box, face, 1.1) for face in NORMALS], axis=0)
        )
        < 0.03
    )


def test_linked_world_and_linked_outer_sun(scene, engine, blend_path, tmp_path):
    scenes.create_camera((4, -4.6, 2.2))
    scene.cycles.samples = 64
    world = create_lit_world("Red", (1, 0.3, 0.2), (-4, -2, 3), scenes.create_material((0.7, 0.7, 0.7)))
    expected = scenes.render_image()
    scenes.move_to_library(world, tmp_path / "world.blend")
    scenes.move_to_library(
        scenes.create_collection("Outer", scenes.create_sun((1, 1, 3))), tmp_path / "sun.blend", "instance"
    )
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.revert_mainfile()
    before = capture_snapshot()
    sightline.portal_assign(sightline.portal_box_add(), "NEG_Y", bpy.data.collections["Red"])
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.revert_mainfile()
    box = bpy.data.objects["Portal Box"]
    assert sightline.check() == []
    pixels = scenes.render_image()
    assert compute_relative_error(pixels, expected, get_face_mask(box, "NEG_Y")) < 0.03
    assert scenes.sample_pixel(pixels, (-2.5, -2, -1)).max() == 0
    sightline.portal_remove(box)
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.revert_mainfile()
    assert find_differences(before) == {}


def test_animated_box_with_depth_of_field_and_motion_blur(scene, engine):
    """Outside the blurred frame border, the window matches the world rendered alone."""
    camera = scenes.create_camera((0, -7, 1)).data
    camera.dof.use_dof, camera.dof.focus_distance, camera.dof.aperture_fstop = True, 6, 0.4
    scene.render.use_motion_blur, scene.cycles.samples = True, 128
    sphere = scenes.create_primitive(
        "uv_sphere", scale=(0.4,) * 3, material=scenes.create_material((1, 0, 0), emissive=True)
    )
    scenes.insert_keyframes(sphere, "location", {1: (-3, 4, -0.5), 9: (3, 4, -0.5)})
    world = scenes.create_collection(
        "World",
        sphere,
        scenes.create_primitive(
            "cube", scale=(30,) * 3, material=scenes.create_material((0, 0, 1), emissive=True)
        ),
    )
    expected = scenes.render_image(frame=5)
    box = sightline.portal_box_add()
    scenes.insert_keyframes(box, "location", {1: (-0.5, 0, 0), 9: (0.5, 0, 0)})
    sightline.portal_assign(box, "NEG_Y", world)
    assert (
        compute_relative_error(scenes.render_image(frame=5), expected, get_face_mask(box, "NEG_Y", 0.7))
        < 0.03
    )


def test_reach_out_renders_object_outside_box(engine):
    scenes.create_camera((6, -6, 1))
    world = create_emissive_world((0, 0, 1))
    pole = scenes.create_primitive(
        "cube", (0, 0, 0), (0.15, 3, 0.15), scenes.create_material((1, 0, 0), emissive=True)
    )
    world.objects.link(pole)
    bpy.context.scene.collection.objects.unlink(pole)
    before = capture_snapshot()
    bpy.ops.sightline.portal_box_add()
    bpy.ops.sightline.portal_assign(face="NEG_Y", collection=world.name)

    def sample_visibility():
        red_mask = scenes.get_color_mask(scenes.render_image(), 0)
        return [bool(scenes.sample_pixel(red_mask, (0.15, y, 0))) for y in (-2.6, -1.1, -0.8, 2.6)]

    assert sample_visibility()[::3] == [False, False]
    bpy.ops.sightline.portal_reach(face="NEG_Y", object=pole.name)
    assert sample_visibility() == [True, True, True, False]
    assert sightline.check() == []
    bpy.ops.sightline.portal_remove()
    assert {key for key in find_differences(before) if "render" not in key} == set()


def test_depth_and_matte_passes(engine):
    scenes.create_camera((0, -8, 0))
    plane_options = {"scale": (30, 30, 30), "rotation": (np.pi / 2, 0, 0)}
    world = scenes.create_collection("Meadow", scenes.create_primitive("plane", (0, 5, 0), **plane_options))
    scenes.create_primitive("plane", (0, 2, 0), **plane_options)
    box = sightline.portal_box_add()
    sightline.portal_assign(box, "NEG_Y", world)
    sightline.portal_passes(box)
    passes = scenes.render_passes()
    for name, inside, outside in (("Portal Depth.X", 13, 10), ("World Meadow.X", 1, 0)):
        assert passes[name][get_face_mask(box, "NEG_Y")] == pytest.approx(inside, abs=0.02)
        assert passes[name][~get_face_mask(box, "NEG_Y", 1.1)] == pytest.approx(outside, abs=0.02)
    sightline.portal_passes(box, False)
    assert not bpy.context.view_layer.aovs


def test_isolated_world_matches_standalone_render(scene, engine):
    scenes.create_camera((4, -4.6, 2.2))
    world = create_lit_world("Red", (1, 0.3, 0.2), (-4, -2, 3), scenes.create_material((0.7, 0.7, 0.7)))
    expected = scenes.render_image()
    scenes.create_collection("Outer", scenes.create_primitive("monkey"), scenes.create_sun((1, 1, 1)))
    bpy.ops.sightline.portal_box_add()
    box = bpy.context.object
    bpy.ops.sightline.portal_assign(face="NEG_Y", collection=world.name)
    with_portal = scenes.render_image()
    bpy.ops.sightline.portal_isolate(face="NEG_Y")
    assert set(bpy.context.visible_objects) == set(world.objects)
    assert sightline.check() == []
    assert np.abs(scenes.render_image() - with_portal).mean() < 0.002, "the scene renders as before"
    box.hide_render = True
    scene.view_layers[0].use, scene.view_layers[1].use = False, True
    assert np.abs(scenes.render_image() - expected).mean() < 0.003
    added_object = scenes.create_primitive("cone")
    bpy.ops.sightline.portal_isolate_end()
    assert (len(scene.view_layers), added_object.users_collection) == (1, (world,))
    assert sightline.check() == []


def test_discard_group_works_without_portal(engine):
    scenes.create_camera((3, -7, 2))
    tree = (material := scenes.create_material((1, 0, 0), emissive=True)).node_tree
    scenes.create_primitive("cube", scale=(30, 30, 30), material=material)
    discard = tree.nodes.new("ShaderNodeGroup")
    discard.node_tree = sightline.portal_discard_group()
    tree.links.new(tree.nodes["Principled BSDF"].outputs[0], discard.inputs[0])
    tree.links.new(discard.outputs[0], tree.nodes["Material Output"].inputs[0])
    inputs = {"Location": (0.5, 0, 0.2), "Rotation": (1.3, 0.4, 0.3), "Width": 3.0, "Height": 1.0}
    sightline.set_inputs(discard, inputs)
    window = scenes.create_primitive("plane", inputs["Location"], (1.5, 0.5, 1), rotation=inputs["Rotation"])
    window.hide_render = True
    red_mask, extent = (
        scenes.get_color_mask(scenes.render_image(), 0),
        np.abs(intersect_face(window, 2, 1, plane_offset=0)).max(axis=-1),
    )
    assert red_mask[erode_mask(extent < 1)].all() and not red_mask[erode_mask(extent > 1)].any()
