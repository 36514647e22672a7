"""A wall draws what a render shows, and needs a bake only if a render reads it."""

import threading

import bpy
import gpu
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon import registry
from bl_ext.user_default.sightline.addon.api import scene as scene_api
from bl_ext.user_default.sightline.addon.effects.wall import gpu_staging, preview, visibility
from support import scenes, walls
from support.snapshots import capture_snapshot, find_differences

RESOLUTION = 32
X, Y = walls.compute_texel_centers(RESOLUTION)


def create_filled_wall(*objects, frame_count=1):
    bpy.context.scene.frame_end = frame_count
    return walls.create_wall(*objects, resolution=RESOLUTION, mode=1, line_width=0.0)


def read_fill(wall, frame=1):
    return np.broadcast_to(walls.read_baked_frame(wall, "line", frame), X.shape) > 0.75


def get_square(x, half_size=0.5):
    return (abs(X - x) < half_size) & (abs(Y) < half_size)


def create_cube(x):
    cube = scenes.create_primitive("cube", size=1)
    cube.location.x = x
    return cube


def create_hidden_instancer(child):
    """Make `child` a vertex instancer whose instances are far from the wall."""
    instanced = create_cube(0)
    instanced.parent, instanced.location.z, instanced.scale = child, 50, (0.1,) * 3
    child.instance_type, child.show_instancer_for_render = "VERTS", False


def hide_emitter(child):
    child.modifiers.new("Hair", "PARTICLE_SYSTEM").particle_system.settings.type = "HAIR"
    child.show_instancer_for_render = False


def exclude_object(obj):
    scenes.create_collection("Excluded", obj)
    bpy.context.view_layer.layer_collection.children["Excluded"].exclude = True


def include_in_second_layer(obj):
    exclude_object(obj)
    bpy.context.scene.view_layers.new("Second")


def move_to_background(obj):
    background = bpy.context.scene.background_set = bpy.data.scenes.new("Set")
    obj.users_collection[0].objects.unlink(obj)
    background.collection.objects.link(obj)


VISIBILITY_EDITS = {
    "render disabled": (lambda obj: setattr(obj, "hide_render", True), False),
    "collection": (lambda obj: setattr(scenes.create_collection("Off", obj), "hide_render", True), False),
    "excluded": (exclude_object, False),
    "emitter": (hide_emitter, False),
    "instancer": (create_hidden_instancer, False),
    "camera rays": (lambda obj: setattr(obj, "visible_camera", False), True),
    "hidden in viewport": (lambda obj: obj.hide_set(True), True),
    "second layer": (include_in_second_layer, True),
    "background scene": (move_to_background, True),
}


@pytest.mark.gpu
@pytest.mark.parametrize("name", VISIBILITY_EDITS)
def test_child_draws_only_if_it_renders(name):
    parent, child = create_cube(-1), create_cube(2)
    child.parent, (edit, is_drawn) = parent, VISIBILITY_EDITS[name]
    wall = create_filled_wall(parent)
    sightline.bake()
    edit(child)
    assert bool(sightline.bake()) != is_drawn
    assert np.array_equal(read_fill(wall), get_square(-1) | (get_square(1) & is_drawn))


@pytest.mark.parametrize("name", [name for name in VISIBILITY_EDITS if name != "second layer"])
def test_preview_samples_what_renders(scene, name):
    cube, (edit, is_drawn) = create_cube(0), VISIBILITY_EDITS[name]
    wall = create_filled_wall(cube)
    edit(cube)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    sampler = preview._ViewportSampler(wall, visibility.get_drawn_objects(wall, scene), depsgraph)
    assert (cube in sampler.sample_geometry(depsgraph, sampler.read_parameters(depsgraph))) == is_drawn


@pytest.mark.gpu
def test_keyed_visibility_is_followed_from_any_current_frame(scene):
    scenes.insert_keyframes(cube := create_cube(0), "hide_render", {1: True, 2: False, 3: True})
    wall = create_filled_wall(cube, frame_count=3)
    sightline.bake()
    assert [read_fill(wall, frame).sum() for frame in (1, 2, 3)] == [0, get_square(0).sum(), 0]
    scene.frame_set(2)
    assert sightline.check() == []


@pytest.mark.gpu
def test_render_simplify_level_is_used(scene):
    cube = scenes.create_primitive("cube", size=3)
    cube.modifiers.new("Round", "SUBSURF").render_levels = 3
    scene.render.use_simplify, scene.render.simplify_subdivision = True, 0
    wall = create_filled_wall(cube)
    sightline.bake()
    fill, radius = read_fill(wall), np.hypot(X, Y)
    assert fill[radius < 1.1].all() and not fill[radius > 1.4].any()
    scene.render.simplify_subdivision_render = 0
    sightline.bake()
    assert np.array_equal(read_fill(wall), get_square(0, 1.5))


@pytest.mark.gpu
def test_metaball_merges_with_an_unlisted_one():
    for x in (-1, 1):
        bpy.ops.object.metaball_add(radius=1.2, location=(x, 0, 0))
    wall = create_filled_wall(bpy.data.objects["Mball"])
    sightline.bake()
    assert read_fill(wall)[get_square(-1, 0.2) | get_square(1, 0.2)].all()


@pytest.mark.gpu
def test_object_in_edit_mode_draws_its_edited_mesh():
    wall = create_filled_wall(cube := create_cube(0))
    scenes.select_objects(cube)
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.transform.translate(value=(1, 0, 0))
    sightline.bake()
    assert np.array_equal(read_fill(wall), get_square(1))


@pytest.mark.gpu
@pytest.mark.parametrize("path", ["hide_render", '["sightline_enabled"]'])
def test_wall_that_is_keyed_off_is_baked_on_every_frame(scene, path):
    wall = create_filled_wall(create_cube(0), frame_count=3)
    is_off = path == "hide_render"
    scenes.insert_keyframes(wall, path, {1: is_off, 3: not is_off})
    scenes.insert_keyframes(wall, "location", {1: (-1, 0, 0), 3: (1, 0, 0)})
    wall.driver_add('["sightline_mode"]').driver.expression = "frame > 1"
    sightline.refresh()
    assert [finding.fix for finding in sightline.check()] == ["sightline.bake"]
    objects = set(bpy.data.objects)
    sightline.bake()
    assert not read_fill(wall, 1).any()
    assert np.array_equal(read_fill(wall, 2), get_square(0))
    assert np.array_equal(read_fill(wall, 3), get_square(-1))
    assert set(bpy.data.objects) == objects


@pytest.mark.parametrize("name", ["render disabled", "collection", "excluded"])
def test_wall_needs_a_bake_only_if_a_render_reads_it(scene, name):
    wall = create_filled_wall(create_cube(0))
    VISIBILITY_EDITS[name][0](wall)
    sightline.refresh()
    assert sightline.check() == sightline.bake() == []
    material = scenes.create_material((1, 1, 1))
    material.node_tree.nodes.new("ShaderNodeGroup").node_tree = walls.get_ink_group(wall)
    scenes.create_primitive("plane", material=material)
    assert [bake.owner for bake in registry.get_bakes(scene)] == [wall]


@pytest.mark.gpu
def test_wall_that_renders_only_as_an_instance_is_baked(scene):
    wall = create_filled_wall(cube := create_cube(1))
    scenes.create_collection("Source", wall, cube)
    bpy.context.view_layer.layer_collection.children["Source"].exclude = True
    bpy.ops.object.collection_instance_add(collection="Source", location=(5, 0, 0))
    sightline.bake()
    assert np.array_equal(read_fill(wall), get_square(1))


@pytest.mark.gpu
def test_wall_in_a_background_scene_renders_its_ink(scene):
    wall = create_filled_wall(cube := create_cube(1))
    walls.create_top_camera(cube)
    move_to_background(wall)
    sightline.refresh()
    assert sightline.bake() == ['Wall "Wall"']
    assert sightline.check() == []
    pixels = scenes.render_image()
    assert (
        scenes.sample_pixel(pixels, (1, 0, 0)).max()
        > 0.8
        > 0.01
        > scenes.sample_pixel(pixels, (-1, 0, 0)).max()
    )


@pytest.mark.parametrize("name", ["render disabled", "collection", "keyed"])
def test_wall_that_does_not_render_hides_nothing(scene, name):
    plane = scenes.create_primitive(
        "plane", (0, 0, -1), material=scenes.create_material((0, 1, 0), emissive=True)
    )
    walls.create_top_camera()
    wall = walls.create_wall(plane, behind=3)
    wall.visible_camera, scene.cycles.samples = False, 1
    if name == "keyed":
        scenes.insert_keyframes(wall, "hide_render", {1: False, 2: True})
    assert scenes.sample_pixel(scenes.render_image(frame=1), (0, 0, 0)).max() < 0.01
    if name != "keyed":
        VISIBILITY_EDITS[name][0](wall)
    sightline.refresh()
    assert scenes.sample_pixel(scenes.render_image(frame=2), (0, 0, 0)) == pytest.approx((0, 1, 0), abs=0.01)


def test_hidden_part_with_many_layers_is_transparent(scene):
    layers = [scenes.create_primitive("plane", (0, 0, -0.1 * index)) for index in range(1, 21)]
    scenes.create_sky((0, 1, 0))
    walls.create_top_camera()
    wall = walls.create_wall(*layers, behind=3)
    wall.visible_camera, scene.cycles.samples = False, 1
    sightline.refresh()
    assert scenes.sample_pixel(scenes.render_image(), (0, 0, 0)) == pytest.approx((0, 1, 0), abs=0.01)


@pytest.mark.gpu
def test_bake_steps_leave_no_thread_and_keep_an_unkeyed_pose(scene):
    cube = walls.create_moving_cube(1, 3)
    create_filled_wall(cube, frame_count=3)
    cube.location.y, threads = 0.25, threading.enumerate()
    steps = [(threading.enumerate(), scene.frame_current) for _ in scene_api.iter_bake_steps(scene, False)]
    assert len(steps) >= 3 and all(step == (threads, 1) for step in steps)
    assert cube.location.y == 0.25


@pytest.mark.gpu
def test_recycling_of_metal_buffers_changes_neither_bake_nor_scene(scene, monkeypatch):
    """The backend's name is patched, so this runs the same calls on OpenGL."""
    wall = create_filled_wall(walls.create_moving_cube(1, 3), frame_count=3)
    sightline.bake()
    expected, render = walls.read_baked_frame(wall, "trail", 3), scenes.render_image()
    (walls.get_bake_directory(wall) / "line_0001.exr").unlink()
    staged_bytes, recycle_buffers = [], gpu_staging.recycle_buffers
    monkeypatch.setattr(gpu.platform, "backend_type_get", lambda: "METAL")
    monkeypatch.setattr(gpu_staging, "_MAX_STAGED_BYTES", 1)
    monkeypatch.setattr(gpu_staging, "MAX_READ_BYTES", 3000)
    monkeypatch.setattr(
        gpu_staging,
        "recycle_buffers",
        lambda: (recycle_buffers(), staged_bytes.append(gpu_staging._state.staged_bytes)),
    )
    before = capture_snapshot()
    list(registry.get_bakes(scene)[0].iter_compute_steps(None))
    assert (staged_bytes, find_differences(before)) == ([0] * 3, {})
    assert sightline.bake()
    assert np.array_equal(walls.read_baked_frame(wall, "trail", 3), expected)
    assert np.array_equal(scenes.read_render_result(), render)
