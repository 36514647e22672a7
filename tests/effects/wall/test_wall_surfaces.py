"""Walls on curved, closed and deforming surfaces, judged by their rendered pixels."""

import bmesh
import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.render.process import render_file
from support import combined_scene, scenes, surfaces, walls
from support.faults import assert_atomic, assert_writes_nothing
from support.surfaces import DIRECTION, create_rod

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("blend_path")]


@pytest.fixture(autouse=True)
def short_range(scene):
    scene.frame_end = 4


def flip_faces(obj, step):
    mesh = bmesh.new()
    mesh.from_mesh(obj.data)
    bmesh.ops.reverse_faces(mesh, faces=list(mesh.faces)[::step])
    mesh.to_mesh(obj.data)
    mesh.free()


def assert_outline(wall, surface, rod, frame, tolerance):
    line = surfaces.render_output(wall, "Line", frame)
    distances = surfaces.measure_distances(
        surfaces.cast_pixel_rays(surface), surfaces.intersect_objects(surface, rod)
    )
    radius = wall["sightline_line_width"] / 2
    assert (distances < radius - tolerance).sum() > 100
    assert line[distances < radius - tolerance].min() > 0.5
    assert line[distances > radius + tolerance].max() < 0.5


@pytest.mark.parametrize("kind", ["uv_sphere", "ocean", "skinned", "cube", "monkey"])
def test_outline_is_within_one_texel(kind):
    """The area of each surface is at least 9, so a texel is at least 3 / 256 wide."""
    surface, direction = surfaces.create_surface(kind), (0.1, 0.2, 1) if kind == "ocean" else DIRECTION
    rod = create_rod(direction, 0.5)
    scenes.insert_keyframes(rod, "location", {1: (-0.2, 0, 0), 4: (0.05, 0.02, 0)})
    wall = surfaces.create_wall(surface, rod, line_width=0.08)
    surfaces.create_camera(direction, 1.5)
    sightline.bake()
    assert sightline.check() == []
    assert_outline(wall, surface, rod, 4, 3 / 256)


def test_outline_on_a_mirrored_scaled_surface_with_flipped_faces(engine):
    surface, rod = surfaces.create_surface("uv_sphere"), create_rod(DIRECTION, 0.5)
    flip_faces(surface, 3)
    surface.scale, surface.rotation_euler = (-1.5, 1, 0.7), (0.3, 0.2, 1)
    wall = surfaces.create_wall(surface, rod, line_width=0.08)
    surfaces.create_camera(DIRECTION, 1.5)
    sightline.bake(pack=True)
    assert_outline(wall, surface, rod, 2, 3 / 256)


def test_turns_of_a_spiral_have_their_own_ink():
    ramp = scenes.create_primitive("plane", material=scenes.create_material((0, 0, 0), emissive=True))
    ramp.data.clear_geometry()
    ramp.data.from_pydata([(0.5, 0, 0), (1.5, 0, 0)], [(0, 1)], [])
    screw = ramp.modifiers.new("Screw", "SCREW")
    screw.screw_offset, screw.iterations, screw.steps, screw.render_steps = 0.6, 3, 24, 24
    ball = scenes.create_primitive("ico_sphere", (-1, 0, 0.9), (0.3, 0.3, 0.3))
    ball.visible_camera = False
    wall = surfaces.create_wall(ramp, ball)
    surfaces.create_camera((0, 0, 1))
    sightline.bake()
    assert surfaces.render_output(wall, "Trail", 4).max() == 0, "the top turn is not touched"
    bpy.context.scene.camera.data.clip_start = 9 - 1.2
    assert surfaces.render_output(wall, "Trail", 4).max() > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["uv_sphere", "stretched"])
def test_spread_is_within_a_tenth_of_the_flat_wall(kind):
    assert surfaces.measure_spread_ratios(kind) == pytest.approx(1, abs=0.1)


def test_ink_sticks_to_the_surface_and_a_jump_leaves_no_streak():
    surface, ball = (
        surfaces.create_surface("skinned"),
        scenes.create_primitive("ico_sphere", scale=(0.2,) * 3),
    )
    ball.visible_camera = False
    ball.driver_add("location", 0).driver.expression = "0 if frame < 1.2 else -0.95"
    ball.driver_add("location", 2).driver.expression = "1 if frame < 1.2 else 0.3"
    wall = surfaces.create_wall(surface, ball, mode=1, spread=0.01)
    surfaces.create_camera((0, 0, 1))
    sightline.bake()
    trail, points = surfaces.render_output(wall, "Trail", 4), surfaces.cast_pixel_rays(surface)
    pole = max(surface.data.vertices, key=lambda vertex: vertex.co.z).index
    position = surface.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.vertices[pole].co
    distances = np.linalg.norm(points - position, axis=2)
    assert position.x > 0.1
    assert trail[distances < 0.14].min() > 0.6
    assert trail[(distances > 0.32) & (points[..., 0] > -0.6)].max() < 0.01


@pytest.mark.parametrize("is_curved", [False, True])
def test_drift_follows_gravity(scene, is_curved):
    scene.gravity, rod = (3, 0, 0), create_rod((0, 0, 1), 0.1)
    scenes.insert_keyframes(rod, "hide_render", {1: False, 2: True})
    settings = {"gravity_drift": 2.4, "mode": 1}
    surface = surfaces.create_surface("cube") if is_curved else None
    wall = surfaces.create_wall(surface, rod, **settings) if is_curved else walls.create_wall(rod, **settings)
    surfaces.create_camera((0, 0, 1), 2)
    sightline.bake()
    trail, points = surfaces.render_output(wall, "Trail", 4), surfaces.cast_pixel_rays(surface or wall)
    assert np.average(points[..., :2], axis=(0, 1), weights=trail) == pytest.approx((0.32, 0), abs=0.03)


@pytest.mark.parametrize("kind", ["flat", "uv_sphere", "cube", "ocean"])
def test_fill_is_the_union_whatever_the_normals(kind):
    """The rods overlap. One is inside out, one has mixed normals and no caps, and a tube has a cavity."""
    centers = [(-0.3, 0.2), (0.0, 0.3), (0.25, 0.15), (0.1, -0.45)]
    rods = [create_rod((0, 0, 1), 0.3, end_fill_type=fill) for fill in ("NGON", "TRIFAN", "NOTHING", "NGON")]
    for rod, center in zip(rods, centers, strict=True):
        rod.location.xy = center
    flip_faces(rods[1], 1), flip_faces(rods[2], 2)
    hollow = rods[3].modifiers.new("Hollow", "SOLIDIFY")
    hollow.thickness, hollow.use_even_offset = 0.4, True
    rods[3].scale.z = 5
    surface = None if kind == "flat" else surfaces.create_surface(kind)
    settings = {"mode": 1, "line_width": 0.01}
    wall = (
        surfaces.create_wall(surface, *rods, **settings) if surface else walls.create_wall(*rods, **settings)
    )
    surfaces.create_camera((0, 0, 1), 1.8)
    sightline.bake()
    fill, points = surfaces.render_output(wall, "Line", 3), surfaces.cast_pixel_rays(surface or wall)
    radii = np.linalg.norm(points[..., None, :2] - centers, axis=3)
    distances = np.minimum(radii[..., :3].min(axis=2) - 0.3, abs(radii[..., 3] - 0.24) - 0.06)
    assert fill[distances < -0.03].min() > 0.95
    assert fill[distances > 0.05].max() < 0.05


def test_slab_measures_the_distance_from_the_surface():
    surface, plane = surfaces.create_surface("uv_sphere"), scenes.create_primitive("plane", (0, 0, 0.8))
    plane.visible_camera = False
    wall = surfaces.create_wall(surface, plane, mode=2, near=0.1, far=0.1)
    surfaces.create_camera((0, 0, 1), 1.6)
    sightline.bake()
    slab, points = surfaces.render_output(wall, "Line", 1), surfaces.cast_pixel_rays(surface)
    heights = 0.8 / points[..., 2] * np.linalg.norm(points, axis=2) - np.linalg.norm(points, axis=2)
    assert np.nanmean(np.abs(slab - np.clip(1 - np.square(heights / 0.1), 0, 1))) < 0.02


@pytest.mark.parametrize("kind", ["torus", "ocean"])
@pytest.mark.slow
def test_band_and_tint_follow_the_surface(engine, kind):
    surface = surfaces.create_surface(kind)
    surface.hide_render, surface.rotation_euler.y = True, 0.3
    surface.scale = (0.8, 0.8, 2) if kind == "torus" else (1, 1, 2)
    green = scenes.create_material((0, 1, 0), emissive=True)
    sheet = scenes.create_primitive("plane", (0, 0.1, 0), (1.2, 1.2, 1), green, rotation=(np.pi / 2, 0, 0))
    wall = surfaces.create_wall(
        surface, sheet, resolution=512, band_width=0.1, band_color=(1.0, 0.0, 0.0), behind=3
    )
    wall.visible_camera = False
    surfaces.create_camera((0, -1, 0), 2.2, 64)
    sightline.bake(pack=kind == "torus")
    pixels, points = scenes.render_image(frame=3), surfaces.cast_pixel_rays(sheet)
    tree = surfaces.create_tree(surfaces.read_triangles(surface))
    nearest = [[tree.find_nearest(point) for point in row] for row in points]
    distances = np.array([[each[3] for each in row] for row in nearest])
    is_behind = np.array([[each[1] for each in row] for row in nearest]) * (
        points - [[each[0] for each in row] for row in nearest]
    )
    is_behind, is_far = is_behind.sum(axis=2) < 0, distances > 0.075
    assert (is_far & is_behind).sum() > 100
    assert pixels[distances < 0.02][:, 0].min() > 1.0
    assert pixels[is_far & is_behind].max() < 0.01
    assert np.abs(pixels[is_far & ~is_behind] - (0, 1, 0)).max() < 0.01


@pytest.mark.slow
def test_surface_keeps_its_material_and_renders_on_a_farm(scene, blend_path):
    surface, rod = surfaces.create_surface("uv_sphere"), create_rod(DIRECTION, 0.3)
    surface.data.materials[0] = scenes.create_material((0.2, 0, 0), emissive=True)
    surface.modifiers.new("Smooth", "SUBSURF")
    surfaces.create_camera(DIRECTION, 2.5, 48)
    wall = assert_atomic(lambda: sightline.wall_add([rod], surface=surface, resolution=64), fault_count=2)
    assert walls.measure_magenta_fraction(scenes.render_image()) > 0.05
    scenes.set_settings(wall, line_width=0.2)
    sightline.bake()
    assert_writes_nothing(sightline.refresh)
    bpy.ops.wm.save_mainfile()
    pixels = render_file(blend_path).pixels[..., :3]
    assert pixels[24, 24 + 6].min() > 0.8
    assert pixels[24, 24 + 15] == pytest.approx((0.2, 0, 0), abs=0.01)
    sightline.remove_all()
    assert combined_scene.find_residual_data() == []


@pytest.mark.parametrize("edit", ["surface's modifier", "wall's modifier", "wall's vertices"])
def test_flat_wall_follows_an_edit_that_bends_it(edit):
    surface, rod = scenes.create_primitive("grid"), create_rod((0.4, 0, 1), 0.4)
    wall = surfaces.create_wall(surface if "surface" in edit else None, rod, line_width=0.08)
    if "surface" not in edit:
        wall.data.clear_geometry()
        wall.data.from_pydata(
            [each.co for each in surface.data.vertices], [], [each.vertices for each in surface.data.polygons]
        )
        wall.matrix_world, surface.hide_render = surface.matrix_world, True
    sightline.bake()
    for obj in {surface, surface if "surface" in edit else wall}:
        if "modifier" in edit:
            obj.modifiers.new("Wave", "WAVE").time_offset = -20
        else:
            for vertex in obj.data.vertices:
                vertex.co.z = 0.5 * vertex.co.x**2
    surfaces.create_camera((0, 0, 1), 1.9)
    sightline.refresh(), sightline.bake()
    assert sightline.check() == []
    assert_outline(wall, surface, rod, 2, 3 / 256)


@pytest.mark.parametrize("applied", ["surface", "wall"])
def test_applied_transform_keeps_the_ink(applied):
    surface, rod = surfaces.create_surface("monkey"), create_rod(DIRECTION, 0.4)
    surface.location, surface.rotation_euler, surface.scale = (0.1, 0, 0), (0.4, 0.5, 0.6), (1.2, 1.2, 1.2)
    wall = surfaces.create_wall(surface, rod, line_width=0.08)
    wall.location, wall.rotation_euler = (1, 2, 3), (1, 0, 2)
    surfaces.create_camera(DIRECTION, 1.5)
    sightline.bake()
    scenes.select_objects(surface if applied == "surface" else wall)
    bpy.ops.object.transform_apply()
    sightline.bake()
    assert_outline(wall, surface, rod, 1, 4 / 256)


def test_surface_that_grows_from_nothing(scene):
    surface, rod = surfaces.create_surface("uv_sphere"), create_rod(DIRECTION, 0.4)
    scenes.insert_keyframes(surface, "scale", {1: (0, 0, 0), 4: (1, 1, 1)})
    wall = surfaces.create_wall(surface, rod, line_width=0.08)
    surfaces.create_camera(DIRECTION, 1.2)
    sightline.bake()
    assert_outline(wall, surface, rod, 3, 3 / 256)


def test_only_a_relevant_edit_makes_the_bake_stale():
    surface, rod = surfaces.create_surface("uv_sphere"), create_rod(DIRECTION, 0.4)
    far_cube = scenes.create_primitive("cube", (9, 9, 0))
    wall = surfaces.create_wall(surface, rod, far_cube, resolution=32, depth_coloring=False)
    sightline.bake()
    far_cube.location.x += 1
    assert sightline.check() == []
    for edit, message in (
        (lambda: scenes.set_settings(wall, depth_coloring=True), "without Depth Coloring"),
        (lambda: setattr(surface.data.vertices[9].co, "x", 0.9), "has changed"),
        (lambda: setattr(rod.location, "x", 0.01), "has changed"),
    ):
        edit(), sightline.refresh()
        assert message in sightline.check()[0].message
        sightline.bake()


def test_invalid_surfaces_are_rejected():
    bpy.ops.object.text_add()
    with pytest.raises(sightline.SightlineError, match='must be a mesh object, got FONT "Text"'):
        sightline.wall_add(surface=bpy.context.object)
    surface = surfaces.create_surface("uv_sphere")
    surface.modifiers.new("Mask", "MASK").vertex_group = surface.vertex_groups.new().name
    with pytest.raises(sightline.SightlineError, match="has no faces"):
        sightline.wall_add(surface=surface)
    assert combined_scene.find_residual_data() == []


def test_deleted_surface_is_reported():
    surface = surfaces.create_surface("uv_sphere")
    surfaces.create_wall(surface, resolution=32)
    scenes.select_objects(surface)
    bpy.ops.object.delete()
    assert any("which was deleted" in finding.message for finding in sightline.check())


def test_behind_is_under_a_terrain_whose_normals_point_down():
    surface = surfaces.create_surface("ocean")
    surface.hide_render, surface.rotation_euler.x = True, np.pi
    cube = scenes.create_primitive("cube", material=scenes.create_material((0, 1, 0), emissive=True))
    surfaces.create_wall(surface, cube, resolution=32, behind=3).visible_camera = False
    surfaces.create_camera((0, -1, 0), 2, 8)
    sightline.bake()
    assert scenes.render_image(frame=1)[[0, 7], 4, 1] == pytest.approx((0, 1), abs=0.01)


def test_adaptive_subdivision_is_reported():
    surface = surfaces.create_surface("cube")
    surface.modifiers.new("Smooth", "SUBSURF").use_adaptive_subdivision = True
    surfaces.create_wall(surface, resolution=32)
    assert any("Adaptive Subdivision" in finding.message for finding in sightline.check())


def test_wall_follows_an_edit_that_keeps_its_surface_flat():
    surface, rod = scenes.create_primitive("plane", size=0.5), create_rod((0.4, 0, 1), 0.4)
    wall = surfaces.create_wall(surface, rod, line_width=0.08)
    for vertex in surface.data.vertices:
        vertex.co = 4 * vertex.co.x, 4 * vertex.co.y, 0.1
    surfaces.create_camera((0, 0, 1), 1.9)
    sightline.refresh(), sightline.bake()
    assert_outline(wall, surface, rod, 2, 3 / 256)


def test_initial_lengths_on_a_large_surface_follow_the_objects():
    surface = scenes.create_primitive("cube", (0, 0, -10), size=20)
    wall = sightline.wall_add([scenes.create_primitive("cube")], surface=surface)
    assert (wall["sightline_spread"], wall["sightline_band_width"]) == pytest.approx((0.32, 0.04))
