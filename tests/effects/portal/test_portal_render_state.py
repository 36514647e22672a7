"""Portal follows what the render shows: view layers, visibility, other scenes, bounces and mirroring."""

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.render.process import render_file
from bl_ext.user_default.sightline.addon.core.scene.keyframes import find_curve
from bl_ext.user_default.sightline.addon.core.storage.property_overrides import override_property
from support import scenes
from support.combined_scene import find_residual_data
from support.faults import assert_atomic, assert_writes_nothing
from support.portals import create_emissive_world

RED, GREEN, BLUE = range(3)
EEVEE_WINDOW = pytest.param("BLENDER_EEVEE", "window", marks=pytest.mark.eevee)
WALKED_IN_PATH = '["sightline_walked_in"]'


@pytest.fixture(autouse=True)
def camera(scene):
    scene.render.resolution_x, scene.render.resolution_y, scene.cycles.samples = 32, 24, 2
    scene.eevee.taa_render_samples, scene.eevee.use_shadows = 1, False
    scenes.create_sky((0, 0, 1))
    return scenes.create_camera((0, -8, 0))


def add_portal(kind="box", location=(0, 0, 0)):
    """Return a portal that shows a green world toward -Y, in the blue outer scene."""
    if kind == "box":
        portal = sightline.portal_box_add(location=location)
    else:
        plane = scenes.create_primitive("plane", location, rotation=(np.pi / 2, 0, 0))
        portal = sightline.portal_window_add(plane)
    sightline.portal_assign(portal, "NEG_Y", create_emissive_world((0, 1, 0)))
    return portal


def get_channel(pixels, row=12, column=16):
    color = pixels[row, column, :3]
    return int(color.argmax()) if color.max() > 0.3 else None


def render_center_channel(frame=None):
    return get_channel(scenes.render_image(frame=frame))


def render_corner_channel(frame=None):
    return get_channel(scenes.render_image(frame=frame), 1, 1)


def animate_entry(camera):
    scenes.insert_keyframes(camera, "location", {1: (0, -8, 0), 9: (0, 0.5, 0)})


def read_times(action):
    (curve,) = (
        each for each in action.layers[0].strips[0].channelbags[0].fcurves if "walked" in each.data_path
    )
    return [keyframe.co.x for keyframe in curve.keyframe_points]


@pytest.mark.parametrize(("engine_name", "kind"), [("CYCLES", "box"), ("CYCLES", "window"), EEVEE_WINDOW])
def test_portal_that_does_not_render_shows_no_world(scene, engine_name, kind):
    scene.render.engine = engine_name
    portal = add_portal(kind)
    collection = scenes.create_collection("Props", portal)
    first, second = scene.view_layers[0], scene.view_layers.new("Second")
    layer_collection = second.layer_collection.children["Props"]
    channels = {}
    for name in ("exclude", "indirect_only") if engine_name == "CYCLES" else ("exclude",):
        setattr(layer_collection, name, True)
        for layer in (first, second):
            first.use, second.use = layer == first, layer == second
            channels[name, layer.name] = render_center_channel()
        assert sightline.check() == []
        setattr(layer_collection, name, False)
    for block in (collection, portal):
        block.hide_render = True
        channels["hide_render", block.name] = render_center_channel()
        block.hide_render = False
    assert channels == {key: GREEN if key[1] == first.name else BLUE for key in channels}
    scenes.insert_keyframes(portal, "hide_render", {1: True, 2: False})
    assert [render_center_channel(frame) for frame in (1, 2)] == [BLUE, GREEN]


def test_view_layer_without_the_portal_is_restored(scene):
    scenes.create_collection("Props", add_portal())
    sightline.refresh()
    layer = scene.view_layers[0]
    layer.layer_collection.children["Props"].exclude = True
    assert_atomic(sightline.refresh)
    assert_writes_nothing(sightline.refresh)
    sightline.remove_all()
    assert not [key for key in layer.keys() if key.startswith("sightline")]  # noqa: SIM118


@pytest.mark.parametrize("user_value", [False, True])
def test_window_that_an_earlier_version_hid_shows_its_world(user_value):
    window = add_portal("window")
    window.hide_render = user_value
    override_property(window, "hide_render", True, "portal window")
    sightline.refresh()
    assert render_center_channel() == GREEN
    sightline.portal_remove(window)
    assert window.hide_render == user_value


def test_camera_does_not_enter_a_portal_that_is_hidden(camera):
    animate_entry(camera)
    portal = add_portal()
    scenes.insert_keyframes(portal, "hide_render", {1: True, 11: False})
    sightline.bake()
    assert render_corner_channel(12) == BLUE
    scenes.insert_keyframes(portal, "hide_render", {2: False})
    sightline.bake()
    assert render_corner_channel(12) == GREEN


def test_walk_in_follows_a_camera_that_is_disabled_in_viewports(camera):
    animate_entry(camera)
    camera.hide_viewport = add_portal().hide_viewport = True
    sightline.bake()
    assert [render_corner_channel(frame) for frame in (1, 12)] == [BLUE, GREEN]


@pytest.mark.slow
def test_scenes_that_share_a_portal_have_separate_walk_ins(scene, camera, blend_path):
    animate_entry(camera)
    portal = add_portal()
    sightline.bake()
    second = scene.copy()
    second.use_fake_user = True  # A copy has no user, so it would not be saved.
    second.camera, second.frame_end = bpy.data.objects.new("Second", camera.data), 20
    second.collection.objects.link(second.camera)
    second.camera.rotation_euler = camera.rotation_euler
    scenes.insert_keyframes(second.camera, "location", {12: (0, -8, 0), 20: (0, 0.5, 0)})
    sightline.refresh()
    assert_atomic(lambda: sightline.bake(scene=second))
    assert sightline.check(scene=scene) == sightline.check(scene=second) == []
    assert render_corner_channel(12) == GREEN
    bpy.context.window.scene = second
    assert [render_corner_channel(frame) for frame in (12, 20)] == [BLUE, GREEN]
    bpy.ops.wm.save_mainfile()
    assert get_channel(render_file(blend_path, {"frame_current": 12}).pixels, 1, 1) == BLUE
    sightline.portal_remove(portal)
    sightline.remove_all()
    assert find_residual_data() == []


def test_edited_walk_in_stays_in_use_and_a_new_bake_keeps_a_copy(camera):
    animate_entry(camera)
    portal = add_portal()
    sightline.bake()
    find_curve(portal, WALKED_IN_PATH).keyframe_points[1].co.x = 3
    assert assert_writes_nothing(sightline.bake) == []
    assert render_corner_channel(4) == GREEN
    scenes.insert_keyframes(camera, "location", {5: (0, -8, 0)})
    assert_atomic(sightline.bake)
    assert render_corner_channel(4) == BLUE
    (backup,) = (action for action in bpy.data.actions if action.use_fake_user)
    assert read_times(backup) == [1, 3]


def test_keyframes_of_the_user_stay_while_no_camera_crosses(camera):
    scenes.insert_keyframes(camera, "location", {1: (0, -8, 0), 12: (0, -7, 0)})
    scenes.insert_keyframes(add_portal(), WALKED_IN_PATH, {1: 4})
    assert assert_writes_nothing(sightline.bake) == sightline.check() == []
    assert render_corner_channel() == GREEN


def test_portals_that_share_an_action_are_baked_separately(scene, camera):
    animate_entry(camera)
    portal = add_portal()
    sightline.bake()
    scene.collection.objects.link(duplicate := portal.copy())
    duplicate.location.x = 9
    sightline.refresh()
    sightline.bake()
    assert sightline.check() == []
    assert render_corner_channel(12) == GREEN and duplicate["sightline_walked_in"] == 0


def test_camera_that_never_crosses_has_no_finding_for_other_frames(camera):
    scenes.insert_keyframes(camera, "location", {1: (0, -8, 0), 30: (3, -4, 0)})
    add_portal()
    assert sightline.check(frames=range(-5, 40)) == []


@pytest.mark.slow
def test_bounces_suffice_for_windows_in_line(scene, camera):
    world = create_emissive_world((0, 1, 0))
    windows = [scenes.create_primitive("plane", (0, y / 2, 0), rotation=(np.pi / 2, 0, 0)) for y in range(11)]
    for window in windows:
        sightline.portal_assign(sightline.portal_window_add(window), "POS_Z", world)
    camera.location.y, camera.rotation_euler.z = 15, np.pi
    scenes.create_primitive("cube", (0, -4, 0), material=scenes.create_material((1, 0, 0), emissive=True))
    assert render_center_channel() == RED
    assert sightline.check() == []
    scene.cycles.transparent_max_bounces = 8
    assert render_center_channel() is None
    assert ["transparent bounces" in finding.message for finding in sightline.check()] == [True]
    sightline.refresh()
    sightline.remove_all()
    assert scene.cycles.transparent_max_bounces == 8


def test_scene_that_outgrows_the_far_copies_is_reported():
    ground = scenes.create_primitive("plane", (0, 0, -2))
    add_portal()
    ground.scale = (9, 9, 9)
    assert sightline.check() == []
    ground.scale = (3000, 3000, 3000)
    assert ["far copies" in finding.message for finding in sightline.check()] == [True]
    sightline.refresh()
    assert sightline.check() == []


def test_missing_mask_is_reported_only_in_eevee_and_for_what_renders(scene):
    bpy.ops.object.grease_pencil_add(type="STROKE")
    collection = scenes.create_collection("Notes", bpy.context.object)
    add_portal()
    assert sightline.check() == []
    scene.render.engine = "BLENDER_EEVEE"
    assert ["not masked in EEVEE" in finding.message for finding in sightline.check()] == [True]
    collection.hide_render = True
    assert sightline.check() == []


def test_light_that_never_renders_has_no_finding():
    world = create_emissive_world((0, 1, 0))
    light = scenes.create_sun((1, 1, 1))
    light.users_collection[0].objects.unlink(light)
    world.objects.link(light)
    light.light_linking.receiver_collection = bpy.data.collections.new("Receivers")
    sightline.portal_assign(sightline.portal_box_add(), "NEG_Y", world)
    assert ["light linking" in finding.message for finding in sightline.check()] == [True]
    light.hide_render = True
    assert sightline.check() == []


def test_background_scene_is_masked_and_does_not_light_a_world(scene, engine):
    scene.world.node_tree.nodes["Background"].inputs["Strength"].default_value = 0
    backdrop = scenes.create_primitive("cube", (0, 4, 0), (9, 0.1, 9), scenes.create_material((1, 0, 0)))
    sun, scene.background_set = scenes.create_sun((0, -1, 0.5), 4.0), bpy.data.scenes.new("Set")
    for obj in (backdrop, sun):
        scene.collection.objects.unlink(obj)
        scene.background_set.collection.objects.link(obj)
    content = scenes.create_primitive("cube", (0, 6, 0), (9, 0.1, 9), scenes.create_material((0, 1, 0)))
    sightline.portal_assign(sightline.portal_box_add(), "NEG_Y", scenes.create_collection("Dark", content))
    pixels = scenes.render_image()
    assert (get_channel(pixels), get_channel(pixels, 1, 1)) == (None, RED)
    assert sightline.check() == []


def test_portal_in_a_background_scene_is_reported(scene):
    portal, shot = add_portal(), bpy.data.scenes.new("Shot")
    shot.background_set = scene
    (finding,) = sightline.check(scene=shot)
    assert portal.name in finding.message and "Background Scene" in finding.message
    portal.hide_render = True
    assert sightline.check(scene=shot) == []


@pytest.mark.parametrize(("engine_name", "kind"), [("CYCLES", "box"), ("CYCLES", "window"), EEVEE_WINDOW])
def test_mirrored_portal_shows_its_world_on_the_same_side(scene, camera, engine_name, kind):
    scene.render.engine = engine_name
    portal = add_portal(kind)
    portal.scale.x = -1
    assert render_center_channel() == GREEN
    camera.location.y, camera.rotation_euler.z = 8, np.pi
    assert render_center_channel() == BLUE
    portal.scale.x, portal.parent = 1, bpy.data.objects.new("Mirror", None)
    portal.parent.scale.y = -1
    assert render_center_channel() == GREEN


def test_object_reaches_out_of_a_mirrored_portal(engine, camera):
    arm = scenes.create_primitive(
        "cube", scale=(0.2, 3, 0.2), material=scenes.create_material((1, 0, 0), emissive=True)
    )
    portal = sightline.portal_box_add()
    sightline.portal_assign(portal, "NEG_Y", scenes.create_collection("World", arm))
    sightline.portal_reach(portal, "NEG_Y", [arm])
    portal.scale.x, camera.location, camera.rotation_euler.z = -1, (12, 0, 0), np.pi / 2
    pixels = scenes.render_image()
    assert [scenes.sample_pixel(pixels, (0, y, 0)).argmax() for y in (-2, 2)] == [RED, BLUE]


@pytest.mark.parametrize("kind", ["box", "window"])
def test_portal_with_an_applied_negative_scale_opens_on_the_same_side(camera, kind):
    portal = add_portal(kind)
    portal.scale.x = -1
    scenes.select_objects(portal)
    bpy.ops.object.transform_apply(location=False, rotation=False)
    assert render_center_channel() == GREEN
    camera.location.y, camera.rotation_euler.z = 8, np.pi
    assert render_center_channel() == BLUE
