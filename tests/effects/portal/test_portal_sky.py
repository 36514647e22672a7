"""A portal world's sky, compared with that world rendered alone with the sky as the scene's World."""

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from support import scenes
from support.portals import NORMALS, compute_relative_error, create_lit_world, get_face_mask
from support.snapshots import capture_snapshot, find_differences


def create_gradient_sky(name, horizon, zenith):
    """Return a World with a color ramp and a nested group, both of which a tree copy must preserve."""
    sky = bpy.data.worlds.new(name)
    group = bpy.data.node_groups.new("Gradient", "ShaderNodeTree")
    group.interface.new_socket("Height", in_out="OUTPUT", socket_type="NodeSocketFloat")
    coordinates, separate, output = map(
        group.nodes.new, ("ShaderNodeTexCoord", "ShaderNodeSeparateXYZ", "NodeGroupOutput")
    )
    group.links.new(coordinates.outputs["Generated"], separate.inputs[0])
    group.links.new(separate.outputs["Z"], output.inputs[0])
    height, ramp = map(sky.node_tree.nodes.new, ("ShaderNodeGroup", "ShaderNodeValToRGB"))
    height.node_tree = group
    ramp.color_ramp.elements[0].color = (*horizon, 1)
    ramp.color_ramp.elements.new(0.3).color = ramp.color_ramp.elements[-1].color = (*zenith, 1)
    sky.node_tree.links.new(height.outputs[0], ramp.inputs[0])
    sky.node_tree.links.new(ramp.outputs[0], sky.node_tree.nodes["Background"].inputs[0])
    return sky


def create_sun_sky():
    """Return a World whose environment image has one bright pixel."""
    pixels = np.full((32, 64, 4), (0.2, 0.25, 0.4, 1), np.float32)
    pixels[23, 50, :3] = (300, 280, 240)
    image = bpy.data.images.new("Sunny", 64, 32, float_buffer=True)
    image.pixels.foreach_set(pixels.ravel())
    image.pack()
    tree = (sky := bpy.data.worlds.new("Sunny")).node_tree
    texture = tree.nodes.new("ShaderNodeTexEnvironment")
    texture.image = image
    tree.links.new(texture.outputs[0], tree.nodes["Background"].inputs[0])
    return sky


def render_sky_comparison(scene, sky, outer_color):
    """Return renders of the world alone and of the portal before and after `sky` is set, and the box."""
    scenes.create_camera((1.5, -6, 0.3))
    scene.cycles.samples, scene.world = 128, sky
    world = create_lit_world("Red", (1, 0.6, 0.5), (-4, -2, 3), scenes.create_material((0.7, 0.7, 0.7)))
    expected = scenes.render_image()
    scenes.create_sky(outer_color)
    box = sightline.portal_box_add()
    sightline.portal_assign(box, "NEG_Y", world)
    scenes.create_primitive("plane", (0, 0, -1.2), (9, 9, 9))
    sightline.refresh()
    before = scenes.render_image()
    sightline.portal_sky(box, "NEG_Y", sky)
    assert sightline.check() == []
    return expected, before, scenes.render_image(), box


@pytest.mark.slow
@pytest.mark.parametrize("outer_color", [(0.05, 0.05, 0.05), (0.1, 0.5, 0.6)], ids=["darker", "other color"])
def test_sky_is_visible_in_and_lights_only_its_world(scene, engine, outer_color):
    expected, before, pixels, box = render_sky_comparison(
        scene, create_gradient_sky("Dusk", (1, 0.5, 0.3), (0.5, 0.4, 0.9)), outer_color
    )
    assert compute_relative_error(before, expected, get_face_mask(box, "NEG_Y")) > 0.2
    assert compute_relative_error(pixels, expected, get_face_mask(box, "NEG_Y")) < 0.03
    assert (
        compute_relative_error(
            pixels, before, ~np.any([get_face_mask(box, face, 1.1) for face in NORMALS], axis=0)
        )
        < 0.002
    )


@pytest.mark.slow
def test_bright_pixel_in_sky_becomes_sun_light(scene, engine):
    expected, _, pixels, box = render_sky_comparison(scene, create_sun_sky(), (0.05, 0.05, 0.05))
    assert compute_relative_error(pixels, expected, get_face_mask(box, "NEG_Y")) < 0.06


@pytest.mark.slow
def test_sky_edits_are_reported_and_removal_restores_state():
    scenes.create_camera((0, -6, 0))
    sky, world = create_gradient_sky("Dusk", (1, 0, 0), (1, 0, 0)), scenes.create_collection("Empty")
    sky.use_fake_user = True
    before = capture_snapshot()
    bpy.ops.sightline.portal_box_add()
    bpy.ops.sightline.portal_assign(collection=world.name)
    bpy.ops.sightline.portal_sky(sky=sky.name)
    bpy.ops.sightline.portal_remove()
    assert find_differences(before) == {}
    sightline.portal_assign(box := sightline.portal_box_add(), "NEG_Y", world)
    sightline.portal_sky(box, "NEG_Y", sky)
    sky.node_tree.nodes["Color Ramp"].color_ramp.elements[0].color = (0, 1, 0, 1)
    assert "sky" in sightline.check()[0].message
    sightline.refresh()
    assert scenes.sample_pixel(scenes.render_image(), (0, 0, -0.3)) == pytest.approx((0, 1, 0), abs=0.01)
