"""Builders for curved walls, and independent references from `mathutils` for what they render."""

import bpy
import numpy as np
from bl_ext.user_default import sightline
from mathutils import Vector
from mathutils.bvhtree import BVHTree
from mathutils.geometry import intersect_ray_tri

from support import scenes, walls

DIRECTION = Vector((0.6, -0.55, 0.58)).normalized()  # Three charts of a sphere meet near it.


def create_surface(kind):
    """Return a black surface of about 2 units around the origin. Some kinds deform from frame 1 to 4."""
    black = scenes.create_material((0, 0, 0), emissive=True)
    if kind == "ocean":
        surface = scenes.create_primitive("plane", material=black)
        ocean = surface.modifiers.new("Ocean", "OCEAN")
        ocean.spatial_size, ocean.wave_scale, ocean.wind_velocity, ocean.choppiness = 3, 0.08, 2, 0.5
        scenes.insert_keyframes(ocean, "time", {1: 1.0, 4: 1.2})
    elif kind == "skinned":
        surface = scenes.create_primitive("uv_sphere", material=black, calc_uvs=False)
        bpy.ops.object.armature_add()
        surface.modifiers.new("Rig", "ARMATURE").object = rig = bpy.context.object
        group = surface.vertex_groups.new(name=rig.pose.bones[0].name)
        for vertex in surface.data.vertices:
            group.add([vertex.index], (vertex.co.x + 1) / 2, "REPLACE")
        surface.modifiers["Rig"].vertex_group = group.name
        scenes.insert_keyframes(rig.pose.bones[0], "location", {1: (0, 0, 0), 4: (0.5, 0.3, 0)})
    else:
        surface = scenes.create_primitive(kind, material=black)
        surface.data.uv_layers.remove(surface.data.uv_layers[0])
    return surface


def create_wall(surface, *objects, resolution=256, look="GLOW", **settings):
    wall = sightline.wall_add(objects, surface=surface, resolution=resolution, look=look)
    scenes.set_settings(wall, **settings)
    return wall


def create_camera(direction, width=3.0, pixel_count=96, target=(0, 0, 0)):
    """Add an orthographic camera that takes one sample at the center of each pixel."""
    scene = bpy.context.scene
    scene.render.resolution_x = scene.render.resolution_y = pixel_count
    scene.cycles.samples, scene.cycles.filter_width = 1, 0.01
    scene.eevee.taa_render_samples, scene.render.filter_size = 1, 0.0
    location = Vector(target) + 9 * Vector(direction).normalized()
    return scenes.create_camera(location, target, type="ORTHO", ortho_scale=width, clip_end=20)


def render_output(wall, name, frame):
    """Render one output of the wall's ink group, as emission that adds to what is behind the wall."""
    tree = wall.active_material.node_tree
    ink = next(node for node in tree.nodes if "Missing" in node.outputs)
    output = next(node for node in tree.nodes if node.type == "OUTPUT_MATERIAL")
    previous = output.inputs[0].links[0].from_socket
    tree.links.new(ink.outputs[name], output.inputs[0])
    pixels = scenes.render_image(frame=frame)
    tree.links.new(previous, output.inputs[0])
    return pixels[..., 0]


def read_triangles(obj):
    """Return the evaluated triangles in world space."""
    evaluated = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    points = np.array([evaluated.matrix_world @ vertex.co for vertex in evaluated.data.vertices])
    return points[[triangle.vertices[:] for triangle in evaluated.data.loop_triangles]]


def create_tree(triangles):
    return BVHTree.FromPolygons(
        triangles.reshape(-1, 3).tolist(), np.arange(triangles.size // 3).reshape(-1, 3).tolist()
    )


def cast_pixel_rays(obj):
    """Return the point of `obj` that each pixel shows, or NaN."""
    scene, tree = bpy.context.scene, create_tree(read_triangles(obj))
    matrix, count = scene.camera.matrix_world, scene.render.resolution_x
    offsets = ((np.arange(count) + 0.5) / count - 0.5) * scene.camera.data.ortho_scale
    direction = matrix.to_3x3() @ Vector((0, 0, -1))
    hits = [[tree.ray_cast(matrix @ Vector((x, y, 0)), direction)[0] for x in offsets] for y in offsets]
    return np.array([[hit or (np.nan,) * 3 for hit in row] for row in hits])


def intersect_objects(first, second):
    """Return points along the intersection of two meshes, about 0.002 apart."""
    meshes, points = [read_triangles(each) for each in (first, second)], []
    for indices in create_tree(meshes[0]).overlap(create_tree(meshes[1])):
        pair = [mesh[index] for mesh, index in zip(meshes, indices, strict=True)]
        ends = [
            hit
            for edges, triangle in (pair, pair[::-1])
            for start, end in zip(edges, np.roll(edges, 1, axis=0), strict=True)
            if (hit := intersect_ray_tri(*triangle * 100, end - start, start * 100))
            and (hit - Vector(start * 100)).length <= 100 * np.linalg.norm(end - start)
        ]
        if len(ends) > 1:
            points.extend(np.linspace(ends[0], ends[-1], int((ends[0] - ends[-1]).length * 5) + 2) / 100)
    return np.array(points)


def measure_distances(positions, points):
    """Return the distance from each of `positions` to the nearest of `points`."""
    return np.array([np.linalg.norm(row[:, None] - points, axis=2).min(axis=1) for row in positions])


def create_rod(direction, radius, **options):
    """Return a cylinder through the origin that camera rays do not see."""
    rod = scenes.create_primitive("cylinder", scale=(radius, radius, 2.5), **options)
    rod.rotation_euler, rod.visible_camera = Vector(direction).to_track_quat("Z", "Y").to_euler(), False
    return rod


def measure_spread(wall, surface, direction):
    """Return, for 8 sectors around a rod, the distance at which the trail falls to 0.1."""
    create_camera(direction, 1.2, 64)
    trail, points = render_output(wall, "Trail", 6), cast_pixel_rays(surface)
    distances = np.linalg.norm(points - points[31:33, 31:33].mean(axis=(0, 1)), axis=2)
    sectors = (np.arctan2(*np.mgrid[-31.5:32, -31.5:32]) // (np.pi / 4)).astype(int) % 8
    weights = np.exp(-np.square((trail - 0.1) / 0.02)) * (distances < 0.28)
    return np.array(
        [np.average(distances[sectors == each], weights=weights[sectors == each]) for each in range(8)]
    )


def measure_spread_ratios(kind):
    """Return the width of the spread in many places and directions on a sphere, over that on a flat wall."""
    bpy.context.scene.frame_end, settings = 6, {"spread": 0.14, "fade_time": 0.3, "line_width": 0.02}
    flat = walls.create_wall(rod := create_rod((0, 0, 1), 0.06), resolution=32, **settings)
    sightline.bake()
    expected = measure_spread(flat, flat, (0, 0, 1)).mean() - 0.06
    sightline.wall_remove(flat)
    bpy.data.objects.remove(rod)
    surface = scenes.create_primitive("uv_sphere", segments=64, ring_count=32)
    directions = [(0, 0, 1), DIRECTION, (-0.866, 0, 0.5), (0.5, 0.7, 0.1)]
    if kind == "stretched":  # The reference shape is the sphere, since the area changes little.
        directions = [(0, 0, 1), (0, 1, 0)]
        scenes.insert_keyframes(surface, "scale", {0: (1, 1, 1), 1: (1.5, 0.8, 0.8)})
    rods = [create_rod(each, 0.06) for each in directions]
    wall = create_wall(surface, *rods, resolution=64, own_range=True, start=0, end=6, **settings)
    if kind != "stretched":
        scenes.set_settings(wall, start=1)
    sightline.bake()
    return np.array([measure_spread(wall, surface, each) - 0.06 for each in directions]) / expected
