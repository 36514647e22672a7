"""Wall Slice: a hand pushes through an invisible wall."""

from itertools import pairwise
from math import pi, radians, sin

import bmesh
import bpy
from bpy.types import Material, Object, RemeshModifier, Scene, SmoothModifier, SunLight
from mathutils import Matrix, Vector

from ..api.wall import wall_add, wall_look
from ..core.nodes import graph
from ..core.nodes.sockets import set_inputs
from ..core.scene.render_state import get_depsgraph
from ..core.scene.rna.values import require_type
from ..effects.wall import settings
from . import builders

# Chains of joints as (x, y, z, radius) in centimeters. The fingers point up, and the palm faces -Y.
_FINGERS = [
    [(-2.7, 0, 3.6, 1.15), (-3.9, -0.2, 7.4, 1.0), (-4.6, -0.7, 9.7, 0.88), (-5.1, -1.4, 11.4, 0.76)],
    [(-0.7, 0.1, 4.2, 1.18), (-0.9, -0.1, 8.5, 1.03), (-1.0, -0.6, 11.1, 0.9), (-1.1, -1.4, 13.0, 0.78)],
    [(1.3, 0.1, 3.8, 1.12), (2.1, -0.1, 7.8, 0.98), (2.6, -0.7, 10.2, 0.86), (2.9, -1.4, 12.0, 0.74)],
    [(3.0, 0, 2.8, 1.02), (4.7, -0.3, 5.6, 0.86), (5.6, -0.8, 7.2, 0.76), (6.3, -1.4, 8.6, 0.66)],
]
_THUMB = [(-1.3, 0, -3.6, 2.0), (-4.2, -0.7, -1.4, 1.45), (-6.5, -1.2, 0.7, 1.12), (-8.4, -1.3, 2.3, 0.9)]
_HEEL = [(1.7, -0.2, -3.4, 1.85), (2.9, -0.1, 1.0, 1.3)]
_ARMS = [
    [(x, 0.4, -4.2, 1.9), (x, 2.6, -6.8, 1.9), (x * 1.4, 12, -11, 2.8), (x + 9, 60, -22, 3.8)]
    for x in (-0.9, 0.9)
]


def build() -> Scene:
    scene = builders.create_scene("Wall Slice", (0.0, 0.0, 0.0), frame=17, samples=24)
    builders.add_camera(scene, (0.34, -0.80, 0.12), (0.0, 0.0, 0.04), 60)
    builders.add_sun(scene.collection, (-1.2, -1.0, 1.5), 3.2)
    fill_light = builders.add_sun(scene.collection, (2.0, -0.6, 0.1), 0.7).data
    # The little finger's shadow would be a black streak on the side of the ring finger that only this lights.
    require_type(fill_light, SunLight).use_shadow = False
    hand = _add_hand(scene)
    builders.animate_property(
        hand, "location", lambda time: (0.012 * sin(4 * time), 0.028 - 0.05 * sin(pi * time / 1.3), 0)
    )
    builders.animate_property(
        hand, "rotation_euler", lambda time: (radians(-3 + 12 * time), radians(-14 + 16 * time), 0)
    )
    wall = wall_add(
        [hand],
        size=(0.7, 0.62),
        location=(0, 0, 0.0),
        rotation=(pi / 2, 0, 0),
        resolution=840,
        look="CONTOUR",
        scene=scene,
    )
    setting_values = {
        settings.SPREAD: 0.055,
        settings.FADE_TIME: 2.4,
        settings.LINE_WIDTH: 0.0022,
        settings.BAND_WIDTH: 0.002,
        settings.BAND_COLOR: (1.0, 1.0, 1.0),
        settings.TINT_COLOR: (0.0, 0.0, 0.0),
        settings.SWIRL: 0.012,
        settings.SWIRL_SIZE: 0.3,
    }
    for setting, value in setting_values.items():
        wall[setting.key] = value
    set_inputs(wall_look(wall), {"Contours": 15.0, "Splash": 0.5})
    return scene


def _add_hand(scene: Scene) -> Object:
    """Add a hand: overlapping spheres along each joint chain, voxel-remeshed into one surface."""
    palm = [[(finger[0][0] * 0.4, 0.1, -3.6, 1.5), finger[0]] for finger in _FINGERS]
    thumb_web = [[(-4.6, -0.6, -0.9, 1.0), (-2.8, 0, 2.2, 1.0)]]
    spheres = bmesh.new()
    for chain in (*_FINGERS, *palm, *thumb_web, _THUMB, _HEEL, *_ARMS):
        for start, end in pairwise(Vector(joint) / 100 for joint in chain):
            step_count = round(4 * (end.xyz - start.xyz).length / start.w) + 1
            for joint in (start.lerp(end, step / step_count) for step in range(step_count + 1)):
                bmesh.ops.create_icosphere(
                    spheres, subdivisions=2, radius=joint.w, matrix=Matrix.Translation(joint[:3])
                )
    source_mesh = bpy.data.meshes.new("Balls")
    spheres.to_mesh(source_mesh)
    spheres.free()
    hand = builders.add_object(scene.collection, "Hand", source_mesh)
    remesh, smooth = hand.modifiers.new("Fuse", "REMESH"), hand.modifiers.new("Smooth", "SMOOTH")
    assert isinstance(remesh, RemeshModifier) and isinstance(smooth, SmoothModifier)
    remesh.voxel_size, smooth.iterations = 0.0024, 24
    hand.data = mesh = bpy.data.meshes.new_from_object(hand.evaluated_get(get_depsgraph(scene)))
    hand.modifiers.clear()
    bpy.data.meshes.remove(source_mesh)
    mesh.name = "Hand"
    mesh.shade_smooth()
    mesh.materials.clear()
    mesh.materials.append(_create_porcelain_material())
    return hand


def _create_porcelain_material() -> Material:
    """Create a white material that fades to black along the arm, in object-space +Y."""
    material = builders.create_material("Porcelain", (0.85, 0.85, 0.85))
    set_inputs(builders.find_node(material, bpy.types.ShaderNodeBsdfPrincipled), {"Specular IOR Level": 0.0})
    map_range = builders.add_base_color_node(
        material, bpy.types.ShaderNodeMapRange, "Result", {"From Max": 0.3, "To Min": 0.9, "To Max": 0.0}
    )
    tree = builders.get_node_tree(material)
    separate_xyz = builders.add_node(tree, bpy.types.ShaderNodeSeparateXYZ, (-700, 200))
    coordinates = builders.add_node(tree, bpy.types.ShaderNodeTexCoord, (-900, 200))
    graph.link_sockets(coordinates.outputs["Object"], separate_xyz.inputs[0])
    graph.link_sockets(separate_xyz.outputs["Y"], map_range.inputs[0])
    return material
