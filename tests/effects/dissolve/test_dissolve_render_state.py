"""Dissolve follows what the render shows: visibility, Simplify, markers, other scenes and constraints."""

import pickle

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon import registry
from bl_ext.user_default.sightline.addon.core.baking.tasks import run_task
from bl_ext.user_default.sightline.addon.core.render.process import render_file
from bl_ext.user_default.sightline.addon.core.scene.render_depsgraph import RenderDepsgraph
from bl_ext.user_default.sightline.addon.core.transaction import Transaction
from bl_ext.user_default.sightline.addon.effects.dissolve import occlusion
from support import scenes
from support.combined_scene import find_residual_data
from support.dissolves import (
    GREEN,
    RED,
    add_plain_holes,
    check_after_bake,
    create_occluder,
    create_target,
    get_hole_uniform,
)
from support.snapshots import capture_snapshot, find_differences


@pytest.fixture
def target(scene):
    """A green target at the center of the image."""
    scene.render.resolution_x, scene.render.resolution_y, scene.cycles.samples = 32, 24, 2
    scene.eevee.taa_render_samples, scene.frame_end = 1, 6
    scenes.create_camera((0, -6, 0.9), (0, 0, 0.9))
    return create_target()


@pytest.fixture
def occluder(target):
    return create_occluder(-2, scenes.create_material((1, 0, 0), emissive=True))


def get_center_channel(pixels):
    """Return the dominant channel of the center pixel, or None if it is black."""
    color = pixels[pixels.shape[0] // 2, pixels.shape[1] // 2, :3]
    return int(color.argmax()) if color.max() > 0.3 else None


def render_center_channel(frame=None):
    return get_center_channel(scenes.render_image(frame=frame))


def get_layer_collection(obj):
    return bpy.context.view_layer.layer_collection.children[scenes.create_collection("Set", obj).name]


def move_to_background_scene(*objects):
    background = bpy.context.scene.background_set = bpy.data.scenes.new("Background")
    for obj in objects:
        obj.users_collection[0].objects.unlink(obj)
        background.collection.objects.link(obj)


def delete_geometry(obj, *, in_viewport):
    tree = bpy.data.node_groups.new("Switch", "GeometryNodeTree")
    for direction in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=direction, socket_type="NodeSocketGeometry")
    source, is_viewport, switch, output = map(
        tree.nodes.new, ("NodeGroupInput", "GeometryNodeIsViewport", "GeometryNodeSwitch", "NodeGroupOutput")
    )
    switch.input_type = "GEOMETRY"
    tree.links.new(is_viewport.outputs[0], switch.inputs["Switch"])
    tree.links.new(source.outputs[0], switch.inputs["False" if in_viewport else "True"])
    tree.links.new(switch.outputs[0], output.inputs[0])
    obj.modifiers.new("Switch", "NODES").node_group = tree


def hide_emitter(obj):
    obj.modifiers.new("Particles", "PARTICLE_SYSTEM").particle_system.settings.count = 0
    obj.show_instancer_for_render = False


def subdivide_in_render_only(obj):
    """The corner of the box covers the target, and subdivision removes that corner."""
    render = bpy.context.scene.render
    render.use_simplify, render.simplify_subdivision = True, 0
    obj.location.x, obj.location.z, obj.scale.z = 3.4, 4.0, 4.0
    obj.modifiers.new("Round", "SUBSURF")


VISIBILITY_EDITS = {
    "viewport disabled": lambda obj: setattr(obj, "hide_viewport", True),
    "render disabled": lambda obj: setattr(obj, "hide_render", True),
    "keyed hidden": lambda obj: scenes.insert_keyframes(obj, "hide_render", {1: True, 20: False}),
    "camera rays off": lambda obj: setattr(obj, "visible_camera", False),
    "excluded": lambda obj: setattr(get_layer_collection(obj), "exclude", True),
    "indirect only": lambda obj: setattr(get_layer_collection(obj), "indirect_only", True),
    "collection render disabled": lambda obj: setattr(
        scenes.create_collection("Set", obj), "hide_render", True
    ),
    "collection viewport disabled": lambda obj: setattr(
        scenes.create_collection("Set", obj), "hide_viewport", True
    ),
    "render only geometry": lambda obj: delete_geometry(obj, in_viewport=True),
    "viewport only geometry": lambda obj: delete_geometry(obj, in_viewport=False),
    "hidden emitter": hide_emitter,
    "simplify": subdivide_in_render_only,
    "background scene": move_to_background_scene,
}


@pytest.mark.parametrize("edit", VISIBILITY_EDITS)
def test_auto_fade_opens_only_if_the_render_hides_the_target(target, occluder, edit):
    VISIBILITY_EDITS[edit](occluder)
    is_occluded = render_center_channel() != GREEN
    sightline.dissolve_add([target])
    sightline.dissolve_auto_fade()
    assert sightline.check() == []
    assert (get_hole_uniform(1)[3] > 0) == is_occluded
    assert render_center_channel() == GREEN


@pytest.mark.eevee
def test_eevee_ignores_indirect_only(scene, target, occluder):
    scene.render.engine = "BLENDER_EEVEE"
    for obj in (target, occluder):
        VISIBILITY_EDITS["indirect only"](obj)
    assert render_center_channel() == RED
    sightline.dissolve_add([target])
    sightline.dissolve_auto_fade()
    assert get_hole_uniform(1)[3] > 0


def test_auto_fade_follows_keyed_visibility_and_camera_markers(scene, target, occluder):
    scene.frame_end, scene.render.fps = 18, 2
    scenes.insert_keyframes(occluder, "hide_render", {1: True, 7: False})
    front, back = scene.camera, scenes.create_camera((0, 6, 0.9), (0, 0, 0.9))
    for frame, camera in ((1, front), (13, back)):
        scene.timeline_markers.new("Cut", frame=frame).camera = camera
    sightline.dissolve_add([target])
    sightline.dissolve_auto_fade()
    open_frames = [frame for frame in range(1, 19) if not scene.frame_set(frame) and get_hole_uniform(1)[3]]
    assert open_frames == list(range(7, 13))


def test_auto_fade_plays_the_shot_once_for_all_holes(scene, target, occluder, monkeypatch):
    add_plain_holes([target, create_target(1), create_target(2)])
    frames, set_frame = [], RenderDepsgraph.set_frame
    monkeypatch.setattr(
        RenderDepsgraph, "set_frame", lambda self, frame: frames.append(frame) or set_frame(self, frame)
    )
    sightline.dissolve_auto_fade()
    assert frames == list(range(1, 7))


def test_bypassed_auto_fade_opens_the_hole_and_keeps_the_keyframes(scene, target, occluder):
    occluder.location.x = 20
    (hole,) = add_plain_holes([target])
    scenes.insert_keyframes(hole, '["sightline_fade"]', {1: 0.5})
    sightline.dissolve_auto_fade()
    (bake,) = registry.get_bakes(scene)
    assert get_hole_uniform(1)[3] == 0
    with Transaction():
        bake.set_bypassed(False)
    before = capture_snapshot()
    with Transaction():
        bake.set_bypassed(True)
    sightline.refresh()
    assert bake.is_bypassed() and bake.get_stale_reason() is None
    assert get_hole_uniform(1)[3] == pytest.approx(hole["sightline_radius"] / 2)
    with Transaction():
        bake.set_bypassed(False)
    assert get_hole_uniform(1)[3] == 0
    assert find_differences(before) == {}


def test_missing_keyframes_open_the_hole(target, occluder):
    occluder.location.x = 20
    (hole,) = add_plain_holes([target])
    sightline.dissolve_auto_fade()
    assert get_hole_uniform(1)[3] == 0
    hole.animation_data_clear()
    occluder.location.x = 0
    assert render_center_channel() == GREEN


@pytest.mark.slow
@pytest.mark.parametrize("frame_map_old", [100, 50])
def test_auto_fade_opens_the_hole_outside_its_frames(scene, target, occluder, blend_path, frame_map_old):
    scene.frame_start, scene.render.frame_map_old = 3, frame_map_old
    for frame in (2, 3, 6, 7):
        occluder.location.x = 20 if 3 <= frame <= 6 else 0
        occluder.keyframe_insert("location", frame=frame * frame_map_old / 100)
    # 49 keyed parts make the longest driver expression.
    for part in [target, *(bpy.data.objects.new("Part", target.data) for _ in range(48))]:
        if part != target:
            scene.collection.objects.link(part)
            part.parent = target
        part.keyframe_insert("hide_render", frame=1)
    add_plain_holes([target])
    sightline.dissolve_auto_fade()
    open_frames = [frame for frame in range(1, 9) if not scene.frame_set(frame) and get_hole_uniform(1)[3]]
    assert open_frames == [1, 2, 7, 8]
    bpy.ops.wm.save_mainfile()
    assert get_center_channel(render_file(blend_path).pixels) == GREEN
    scene.frame_start, scene.frame_end = 4, 5
    scenes.render_image(frame=4)
    assert get_hole_uniform(1)[3] == 0, "a narrowed range uses the bake"


def test_auto_fade_is_stale_in_a_longer_frame_range(scene, target, occluder):
    occluder.location.x = 20
    add_plain_holes([target])
    sightline.dissolve_auto_fade()
    scene.frame_end = 9
    assert 'Auto Fade of "Cylinder"' in sightline.bake()
    scene.frame_set(9)
    assert get_hole_uniform(1)[3] == 0


def test_result_of_a_worker_is_stored(scene, target, occluder, tmp_path):
    (hole,) = add_plain_holes([target])
    scenes.set_settings(hole, use_auto_fade=True)
    result = pickle.dumps(run_task(registry.get_bakes(scene)[0].iter_compute_steps(tmp_path)))
    assert [finding.fix for finding in sightline.check()] == ["sightline.bake"]
    with Transaction():
        registry.get_bakes(scene)[0].apply_result(pickle.loads(result))
    assert sightline.check() == []


def test_probe_covers_only_the_occluders_that_a_worker_can_evaluate_differently(scene, target, occluder):
    driven = create_occluder(-3)
    driven.parent = scenes.create_primitive("cube", (9, 0, 0))
    bpy.app.driver_namespace["get_offset"] = lambda: 0.0
    driven.parent.driver_add("location", 2).driver.expression = "get_offset()"
    add_plain_holes([target])
    sightline.dissolve_auto_fade()
    (bake,) = registry.get_bakes(scene)
    expected = bake.compute_probe([1, 6])
    occluder.location.x = 1
    assert bake.compute_probe([1, 6]) == expected
    bpy.app.driver_namespace["get_offset"] = lambda: 1.0
    assert bake.compute_probe([1, 6]) != expected
    assert len(occlusion.get_occluders(scene)) == 3


@pytest.mark.slow
def test_scenes_that_share_a_target_have_separate_bakes(scene, target, occluder, blend_path):
    (hole,) = add_plain_holes([target])
    sightline.dissolve_auto_fade()
    second = scene.copy()
    second.use_fake_user = True  # A copy has no user, so it would not be saved.
    second.camera, second.frame_end = scene.camera.copy(), 9
    second.camera.location.y, second.camera.rotation_euler.z = 6, np.pi
    second.collection.objects.link(second.camera)
    sightline.refresh()
    assert len(sightline.bake(scene=second)) == 1
    assert sightline.check(scene=scene) == sightline.check(scene=second) == []
    radii = {}
    for each in (second, scene):
        bpy.context.window.scene = each
        radii[each] = get_hole_uniform(1)[3]
    assert radii == {scene: pytest.approx(hole["sightline_radius"]), second: 0}
    bpy.ops.wm.save_mainfile()
    assert get_center_channel(render_file(blend_path).pixels) == GREEN
    bpy.data.scenes.remove(second)
    occluder.location.x = 20
    sightline.bake()
    assert [key for key in hole.keys() if "auto_factor" in key] == ["sightline_auto_factor"]  # noqa: SIM118
    sightline.remove_all()
    assert find_residual_data() == [] and not bpy.data.actions


HIDING_EDITS = (
    "render disabled",
    "keyed hidden",
    "camera rays off",
    "excluded",
    "indirect only",
    "collection render disabled",
)


@pytest.mark.parametrize("edit", HIDING_EDITS)
def test_target_that_does_not_render_opens_no_hole(target, occluder, edit):
    sightline.dissolve_add([target])
    VISIBILITY_EDITS[edit](target)
    assert render_center_channel() == RED
    assert check_after_bake() == []


def test_hole_opens_while_any_part_of_its_target_renders(target, occluder):
    part = create_target()
    part.parent, part.matrix_parent_inverse = target, target.matrix_basis.inverted()
    scenes.insert_keyframes(target, "hide_render", {1: False, 2: True})
    scenes.insert_keyframes(part, "hide_render", {1: True, 3: False})
    sightline.dissolve_add([target])
    assert [render_center_channel(frame) for frame in (1, 2, 3)] == [GREEN, RED, GREEN]


def test_hole_opens_in_a_view_layer_without_its_target(scene, target, occluder):
    """The compositor can put the target's layer under the occluder's."""
    sightline.dissolve_add([target])
    layer_collection = get_layer_collection(target)
    scene.view_layers.new("Character")
    layer_collection.exclude = True
    scenes.create_sky((0, 0, 1))
    assert render_center_channel() == 2


@pytest.mark.parametrize("edit", ["viewport disabled", "render only geometry", "background scene"])
def test_target_is_measured_as_it_renders(target, occluder, edit):
    helper = scenes.create_primitive("cube", scale=(9, 9, 9))
    helper.parent, helper.hide_render = target, True
    VISIBILITY_EDITS[edit](target)
    (hole,) = sightline.dissolve_add([target])
    assert hole["sightline_height"] == pytest.approx(1.8)
    assert render_center_channel() == GREEN
    assert check_after_bake() == []
    sightline.dissolve_remove([target])
    assert find_residual_data() == []


def test_detached_hole_is_attached_before_a_scripted_render(target, occluder):
    (hole,) = sightline.dissolve_add([target])
    hole.parent = None
    assert render_center_channel() == GREEN
    assert hole.parent == target


def test_holdout_occluder_opens(scene, target, occluder):
    scene.render.film_transparent = occluder.is_holdout = True
    assert render_center_channel() is None
    sightline.dissolve_add([target])
    assert render_center_channel() == GREEN
    assert check_after_bake() == []


def test_shadow_catcher_is_reported_only_if_it_hides_a_target(scene, target, occluder):
    scenes.create_primitive("plane", scale=(9, 9, 9)).is_shadow_catcher = occluder.is_shadow_catcher = True
    scene.render.film_transparent = True
    scenes.insert_keyframes(occluder, "location", {1: (20, -2, 2), 6: (0, -2, 2)})
    sightline.dissolve_add([target])
    for frame, channel in ((1, GREEN), (6, None)):
        assert render_center_channel(frame) == channel
        (finding,) = check_after_bake()
        assert occluder.name in finding.message and "shadow catcher" in finding.message
    scene.render.engine = "BLENDER_EEVEE"
    assert check_after_bake() == []
    scene.render.engine, scene.frame_end = "CYCLES", 2
    scene.frame_set(1)
    assert check_after_bake() == []


@pytest.mark.parametrize("is_instanced", [False, True])
def test_object_that_never_renders_has_no_finding(scene, target, occluder, is_instanced):
    bpy.ops.object.grease_pencil_add(type="STROKE")
    collection = scenes.create_collection("Notes", bpy.context.object)
    if is_instanced:
        scene.collection.children.unlink(collection)
        (parent := bpy.data.collections.new("Kit")).children.link(collection)
        bpy.ops.object.collection_instance_add(collection=parent.name)
    sightline.dissolve_add([target])
    assert ["Grease Pencil" in finding.message for finding in check_after_bake()] == [True]
    collection.hide_render = True
    assert check_after_bake() == []


@pytest.mark.parametrize(
    "constraint_type", ["CHILD_OF", "COPY_TRANSFORMS", "COPY_LOCATION", "ARMATURE", "TRACK_TO"]
)
def test_prop_that_a_constraint_holds_is_not_cut(target, occluder, constraint_type):
    bpy.ops.object.armature_add()
    rig = target.parent = bpy.context.object
    prop = scenes.create_primitive(
        "uv_sphere", material=scenes.create_material((0, 0, 1), emissive=True), radius=0.3
    )
    for vertex in prop.data.vertices:
        vertex.co.y, vertex.co.z = vertex.co.y - 1, vertex.co.z + 0.9
    constraint = prop.constraints.new(constraint_type)
    if constraint_type == "ARMATURE":
        constraint = constraint.targets.new()
        constraint.target, constraint.subtarget = rig, "Bone"
    else:
        constraint.target = rig
    if constraint_type == "TRACK_TO":
        constraint.influence = 1e-6  # It turns the prop, and does not hold it.
    (hole,) = sightline.dissolve_add([rig])
    assert hole["sightline_width"] == pytest.approx(0.5)
    assert render_center_channel() == (GREEN if constraint_type == "TRACK_TO" else 2)
