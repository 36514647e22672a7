"""The baked line compared with analytic cross-sections, and the trail with a NumPy reference."""

from itertools import pairwise

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bpy_extras.anim_utils import animdata_get_channelbag_for_assigned_slot
from support import scenes, walls

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("blend_path")]
TEXEL_SIZE = walls.SIZE / 256
X, Y = walls.compute_texel_centers(256)
SQUARE_DISTANCE = np.where(
    np.maximum(abs(X), abs(Y)) < 1,
    1 - np.maximum(abs(X), abs(Y)),
    np.hypot(np.maximum(abs(X) - 1, 0), np.maximum(abs(Y) - 1, 0)),
)


def bake_line(*objects, **settings):
    bpy.context.scene.frame_end = 1
    wall = walls.create_wall(*objects, **{"line_width": 3 * TEXEL_SIZE} | settings)
    sightline.bake()
    return walls.read_baked_frame(wall, "line", 1)


def assert_outline(line, distance):
    """Assert that `line` is a box-filtered outline 3 texels wide, with an error below 0.25 texels."""
    assert np.abs(line - np.clip(2 - distance / TEXEL_SIZE, 0, 1)).max() < 0.25


def test_cube():
    assert_outline(bake_line(scenes.create_primitive("cube")), SQUARE_DISTANCE)


@pytest.mark.slow
def test_sphere():
    sphere = scenes.create_primitive("uv_sphere", (0, 0, 0.6), segments=256, ring_count=128)
    assert_outline(bake_line(sphere), abs(np.hypot(X, Y) - 0.8))


def test_torus():
    torus = scenes.create_primitive("torus", (0, 0, 0.15), major_segments=256, minor_segments=64)
    assert_outline(bake_line(torus), abs(abs(np.hypot(X, Y) - 1) - 0.2))


def test_open_mesh_under_a_hidden_scaled_parent():
    parent = bpy.data.objects.new("Parent", None)
    bpy.context.scene.collection.objects.link(parent)
    plane = scenes.create_primitive("plane", rotation=(np.pi / 2, 0, 0))
    plane.parent, plane.hide_viewport, parent.scale = parent, True, (-1.5, 1, 1)
    assert_outline(bake_line(parent), np.hypot(np.maximum(abs(X) - 1.5, 0), Y))


def test_animated_object_in_viewport_hidden_collection():
    cube = scenes.create_primitive("cube")
    scenes.insert_keyframes(cube, "location", {1: (0, 0, 0), 9: (0, 0, 9)})
    bpy.context.scene.frame_set(9)
    hidden_collection = scenes.create_collection("Hidden", cube)
    hidden_collection.hide_viewport = True
    assert_outline(bake_line(cube), SQUARE_DISTANCE)
    assert hidden_collection.hide_viewport


def test_keyframed_line_width():
    wall = walls.create_wall(scenes.create_primitive("cube"))
    scenes.insert_keyframes(wall, '["sightline_line_width"]', {1: 3 * TEXEL_SIZE, 12: 9 * TEXEL_SIZE})
    sightline.bake()
    assert [walls.read_baked_frame(wall, "line", frame)[128].sum() for frame in (1, 12)] == pytest.approx(
        [6, 18], abs=0.1
    )


def test_collection_instance():
    source = scenes.create_collection("Source", scenes.create_primitive("cube", scale=(0.5, 0.5, 0.5)))
    bpy.ops.object.collection_instance_add(collection=source.name)
    bpy.context.object.scale = (2, 2, 2)
    assert_outline(bake_line(bpy.context.object), SQUARE_DISTANCE)


def test_beveled_curve_and_text():
    bpy.ops.curve.primitive_bezier_circle_add()
    ring = bpy.context.object
    ring.data.bevel_depth, ring.data.resolution_u = 0.2, 64
    bpy.ops.object.text_add(location=(-1.9, 1.3, 0))
    bpy.context.object.data.extrude = 0.2
    line = bake_line(ring, bpy.context.object)
    assert_outline(line[Y < 1.25], abs(abs(np.hypot(X, Y) - 1) - 0.2)[Y < 1.25])
    assert line[Y > 1.3].sum() > 500


def test_coplanar_face_is_stable_on_rotating_wall(scene):
    cube = scenes.create_primitive("cube", (0, 0, 1))
    wall = walls.create_wall(cube, line_width=3 * TEXEL_SIZE)
    cube.parent = wall
    scenes.insert_keyframes(wall, "rotation_euler", {1: (0, 0, 0), 12: (1, 2, 3)})
    scenes.insert_keyframes(wall, "location", {1: (0, 0, 0), 12: (9, -7, 5)})
    sightline.bake()
    for frame in range(1, 13):
        assert_outline(walls.read_baked_frame(wall, "line", frame), SQUARE_DISTANCE)


def test_fill_excludes_torus_hole():
    fill = bake_line(scenes.create_primitive("torus", major_segments=128), mode=1)
    signed_distance = abs(np.hypot(X, Y) - 1) - 0.25
    assert fill[signed_distance < 0].min() == 1
    assert fill[signed_distance > 3 * TEXEL_SIZE].max() == 0


def test_slab_mode_captures_range_between_near_and_far():
    ramp = scenes.create_primitive("plane", rotation=(0, -np.pi / 4, 0))
    row = bake_line(ramp, mode=2, near=0.4, far=0.2)[128]
    assert np.abs(row - np.clip(1 - ((X[0] - 0.1) / 0.3) ** 2, 0, 1)).max() < 0.02


def test_intersection_caused_only_by_shape_key():
    cube = scenes.create_primitive("cube", (0, 0, 2))
    cube.shape_key_add()
    shape_key = cube.shape_key_add()
    for point in shape_key.data:
        point.co.z -= 2
    scenes.insert_keyframes(shape_key, "value", {1: 0.0, 12: 1.0})
    wall = walls.create_wall(cube, line_width=3 * TEXEL_SIZE)
    sightline.bake()
    assert walls.read_baked_frame(wall, "line", 2).max() == 0
    assert_outline(walls.read_baked_frame(wall, "line", 12), SQUARE_DISTANCE)


def test_mesh_that_changes_its_topology():
    sphere = scenes.create_primitive("uv_sphere", segments=128, ring_count=64)
    scenes.insert_keyframes(sphere.modifiers.new("Decimate", "DECIMATE"), "ratio", {1: 1.0, 3: 0.6})
    bpy.context.scene.frame_end = 3
    wall = walls.create_wall(sphere, line_width=3 * TEXEL_SIZE)
    sightline.bake()
    assert_outline(walls.read_baked_frame(wall, "line", 3), abs(np.hypot(X, Y) - 1))


def test_each_ink_has_its_channel():
    left, right = (scenes.create_primitive("cube", (x, 0, 0), (0.5,) * 3) for x in (-1, 1))
    wall = walls.create_wall(left)
    sightline.wall_objects_add(wall, [right], ink=4)
    sightline.bake()
    first, second, fourth = (walls.read_baked_frame(wall, "line", 1, ink) for ink in (0, 1, 3))
    assert first[X > 0].max() == fourth[X < 0].max() == second.max() == 0
    assert first.sum() == pytest.approx(fourth.sum()) and first.sum() > 100


@pytest.mark.slow
@pytest.mark.parametrize("spread", [0.16, 1.0])
def test_trail_matches_numpy(spread):
    wall = walls.create_wall(
        scenes.create_primitive("cube"), line_width=3 * TEXEL_SIZE, spread=spread, fade_time=1.5
    )
    sightline.bake()
    line, trail = np.clip(2 - SQUARE_DISTANCE / TEXEL_SIZE, 0, 1), np.zeros((256, 256))
    variance = (spread / TEXEL_SIZE) ** 2 / 1.5 / 120
    kernel = np.exp(-0.5 * np.arange(-30, 31) ** 2 / variance)
    for _ in range(1 + 11 * 5):
        trail = np.maximum(trail, line)
        for axis in (0, 1):
            trail = np.apply_along_axis(
                lambda row: np.convolve(np.pad(row, 30, "edge"), kernel / kernel.sum(), "valid"), axis, trail
            )
        trail = np.maximum((trail + 0.04) * (0.04 / 1.04) ** (1 / 120 / 1.5) - 0.04, 0)
    assert np.abs(walls.read_baked_frame(wall, "trail", 12) - trail).max() < 0.01


@pytest.mark.slow
def test_trail_is_zero_after_fade_time(scene):
    cube = scenes.create_primitive("cube")
    scenes.insert_keyframes(cube, "location", {2: (0, 0, 0), 3: (0, 0, 50)})
    scene.frame_end = 16
    wall = walls.create_wall(cube, fade_time=0.5, spread=0.0, line_width=0.1)
    sightline.bake()
    assert walls.read_baked_frame(wall, "trail", 13).max() > 0
    assert walls.read_baked_frame(wall, "trail", 15).max() == 0


def test_fast_object_leaves_continuous_trail(scene):
    sphere = scenes.create_primitive("uv_sphere", scale=(0.05,) * 3)
    scenes.insert_keyframes(sphere, "location", {1: (-1.8, 0, 0), 3: (1.8, 0, 0)})
    wall = walls.create_wall(sphere)
    sightline.bake()
    assert walls.read_baked_frame(wall, "trail", 3)[128, 16:240].min() > 0.5


def test_object_that_crosses_between_frames_leaves_trail():
    sphere = scenes.create_primitive("uv_sphere", scale=(0.1,) * 3)
    scenes.insert_keyframes(sphere, "location", {1: (1, 0, -3), 2: (1, 0, 4)})
    wall = walls.create_wall(sphere)
    sightline.bake()
    assert walls.read_baked_frame(wall, "trail", 2)[128, 192] > 0.5


def test_drift_translates_trail_and_swirl_distorts_it(scene):
    sphere = scenes.create_primitive("uv_sphere", scale=(0.3,) * 3)
    scenes.insert_keyframes(sphere, "location", {1: (0, 0, 0), 2: (0, 0, 90)})
    scene.frame_end = 13
    wall = walls.create_wall(sphere, drift=(1.0, -2.0))
    sightline.bake()
    trail = walls.read_baked_frame(wall, "trail", 13)
    assert [(trail * axis).sum() / trail.sum() for axis in (X, Y)] == pytest.approx([0.5, -1.0], abs=0.03)
    scenes.set_settings(wall, swirl=0.5)
    sightline.bake()
    assert np.abs(walls.read_baked_frame(wall, "trail", 13) - trail).sum() > 0.3 * trail.sum()


def hold_first_keyframe(owner, data_path):
    curves = animdata_get_channelbag_for_assigned_slot(owner.id_data.animation_data).fcurves
    curves.find(owner.path_from_id(data_path)).keyframe_points[0].interpolation = "CONSTANT"


@pytest.mark.parametrize("cause", ["keyframe", "subframe keyframe", "shape key", "driver", "wall"])
def test_jump_leaves_no_streak(scene, cause):
    """The cube jumps from x = -1.5 to x = 1.5 on the wall, as it moves steadily from y = -1 to y = 1."""
    scene.frame_end = 3
    cube = scenes.create_primitive("cube", (-1.5, 0, 0), size=0.4)
    wall = walls.create_wall(cube, resolution=64)
    scenes.insert_keyframes(cube, "delta_location", {1: (0, -1, 0), 3: (0, 1, 0)})
    if cause == "driver":
        cube.driver_add("location", 0).driver.expression = "1.5 if frame >= 3 else -1.5"
    elif cause == "shape key":
        cube.shape_key_add()
        for point in (shape_key := cube.shape_key_add()).data:
            point.co.x += 3
        scenes.insert_keyframes(shape_key, "value", {1: 0.0, 3: 1.0})
        hold_first_keyframe(shape_key, "value")
    else:
        owner, end = (wall, (-3, 0, 0)) if cause == "wall" else (cube, (1.5, 0, 0))
        scenes.insert_keyframes(owner, "location", {1: owner.location[:], 2.9 if "sub" in cause else 3: end})
        hold_first_keyframe(owner, "location")
    sightline.bake()
    trail = walls.read_baked_frame(wall, "trail", 3)
    assert trail[abs(X) < 1].max() < 0.001
    assert trail[(abs(X + 1.5) < 0.15) & (abs(Y) < 0.9)].min() > 0.5, "the motion before the jump"
    assert trail[X > 1.2].max() > 0.9


def add_geometry_simulation(obj):
    """Add a simulation zone that moves `obj` by 0.7 along X on each frame."""
    tree = obj.modifiers.new("Simulation", "NODES").node_group = bpy.data.node_groups.new(
        "Move", "GeometryNodeTree"
    )
    for direction in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=direction, socket_type="NodeSocketGeometry")
    names = (
        "NodeGroupInput",
        *(f"GeometryNode{each}" for each in ("SimulationInput", "SetPosition", "SimulationOutput")),
        "NodeGroupOutput",
    )
    nodes = [tree.nodes.new(name) for name in names]
    nodes[1].pair_with_output(nodes[3])
    nodes[2].inputs["Offset"].default_value = (0.7, 0, 0)
    for source, target in pairwise(nodes):
        tree.links.new(source.outputs["Geometry"], target.inputs["Geometry"])


@pytest.mark.parametrize("kind", ["rigid body", "cloth", "simulation zone"])
def test_fast_simulation_is_not_a_jump(scene, kind):
    scene.frame_end, scene.gravity = 4, (500, 0, 0)
    cube = scenes.create_primitive("cube", (-1.8, 0, 0), size=0.1)
    if kind == "rigid body":
        bpy.ops.rigidbody.object_add()
    elif kind == "cloth":
        cube.modifiers.new("Cloth", "CLOTH").settings.air_damping = 0
    else:
        add_geometry_simulation(cube)
    wall = walls.create_wall(cube, resolution=64)
    sightline.bake()
    assert walls.read_baked_frame(wall, "trail", 4)[128, (X[0] > -1) & (X[0] < 0.5)].min() > 0.5
    assert sightline.check() == []
