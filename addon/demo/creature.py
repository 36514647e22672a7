"""Hair Cull: a herd among rocks with an orbiting camera, and a second view that shows the culled strands."""

from math import pi, sin, tau

import bpy
import numpy as np
from bpy.types import (
    Collection,
    FloatVectorAttribute,
    IntAttribute,
    Material,
    NodesModifier,
    Object,
    Scene,
)

from ..api.hair import hair_cull_all, hair_settings, hair_thaw
from ..core.nodes import graph
from ..core.nodes.sockets import set_inputs
from ..core.scene.render_state import get_depsgraph
from ..core.scene.rna.curves import get_curves
from ..effects.hair.overlay import compute_frustum_edges
from ..effects.hair.particles import attach_groom
from . import builders
from .builders import Float3, add_object, animate_property, create_material, create_primitive
from .hair_assets import load_stock_groups

_BODY_RADII = np.array([0.5, 0.46, 0.52])
# The location, the heading, the size, and the colors of root and tip.
_HERD = (
    (0.0, 0.0, 0.0, 1.0, ((0.75, 0.13, 0.015), (1.0, 0.6, 0.16))),
    (-1.15, -0.45, 0.55, 0.55, ((0.6, 0.06, 0.12), (1.0, 0.5, 0.5))),
    (2.45, 1.9, 0.1, 1.0, ((0.5, 0.4, 0.25), (0.95, 0.88, 0.72))),
    (-1.9, 3.0, 0.5, 1.05, ((0.16, 0.05, 0.35), (0.6, 0.42, 0.9))),
)
_ROCKS = (
    (1.75, 0.9, 1.3),
    (2.8, 0.2, 0.8),
    (-2.9, 1.8, 1.25),
    (-1.6, 6.0, 2.4),
    (-1.9, 0.3, 0.4),
    (1.2, -0.4, 0.3),
)
_MODIFIER_INPUTS = {
    "Interpolate Hair Curves": {"Density": 36000.0, "Viewport Amount": 0.3, "Distance to Guides": 0.035},
    "Set Hair Curve Profile": {"Radius": 0.0011},
    "Clump Hair Curves": {
        "Factor": 0.75,
        "Guide Distance": 0.035,
        "Existing Guide Map": False,
        "Tip Spread": 0.004,
    },
    "Frizz Hair Curves": {"Distance": 0.003},
}


def build() -> list[Scene]:
    scene = builders.create_scene("Hair Cull", (0.42, 0.5, 0.62), frame=30, samples=20)
    scene.render.hair_type = "STRIP"  # With "STRAND", EEVEE draws every strand one pixel wide.
    collection = bpy.data.collections.new("Creature")
    scene.collection.children.link(collection)
    builders.add_sun(collection, (-3, -4, 5), 3.0, (1.0, 0.93, 0.82))
    _add_ground(scene, (0.06, 0.26, 0.3))
    _add_rocks(collection)
    bodies = [_add_body(collection, *member[:4]) for member in _HERD]
    pivot = add_object(collection, "Orbit", None)
    animate_property(pivot, "rotation_euler", lambda time: (0, 0, -0.32 + 0.9 * time))
    camera = builders.add_camera(scene, (0, -4.3, 1.25), (0, 0, 0.68), 36, pivot)
    collection.objects.link(camera)
    scene.collection.objects.unlink(camera)
    furs = [_add_fur(scene, bodies[0])]
    furs += [_copy_fur(scene, furs[0], body) for body in bodies[1:]]
    for fur, (*_, colors) in zip(furs, _HERD, strict=True):
        get_curves(fur).materials[0] = _create_fur_material(*colors)
    hair_thaw(hair_cull_all(scene=scene), scene=scene)  # A packed cache would double the sample's size.
    return [scene, _create_second_view(scene, collection, furs)]


def _create_second_view(main_scene: Scene, shared_collection: Collection, furs: list[Object]) -> Scene:
    """Create a side view of copies of `furs`, culled for the camera of `main_scene`, in debug colors."""
    scene = builders.create_scene(
        "Hair Cull Second View", (0.42, 0.5, 0.62), frame=main_scene.frame_current, samples=12
    )
    scene.render.hair_type = main_scene.render.hair_type
    scene.collection.children.link(shared_collection)
    _add_ground(scene, (0.004, 0.012, 0.025))  # The debug colors stand out against it.
    builders.add_sun(scene.collection, (4.6, 7.6, 3.9), 2.5)
    builders.add_camera(scene, (4.6, 7.6, 3.9), (0.0, 0.4, 0.4), 42)
    camera = main_scene.camera
    assert camera
    for fur in furs:
        scene.collection.objects.link(fur_copy := fur.copy())
        # With no thinning, the colors show only what is hidden, at any resolution.
        set_inputs(hair_settings(fur_copy), {"Camera": camera, "Debug": True, "Least Visible": 1.0})
    hair_cull_all(scene=scene)
    get_depsgraph(scene)
    frustum = bpy.data.curves.new("Frustum", "CURVE")
    frustum.dimensions, frustum.bevel_depth = "3D", 0.008
    frustum.materials.append(create_material("Frustum", (1, 1, 1), emission_strength=0.6))
    endpoints = [
        (camera.matrix_world.inverted() @ point).to_4d()
        for point in compute_frustum_edges(camera, main_scene, 0.9, 0.0)
    ]
    for edge in zip(endpoints[::2], endpoints[1::2], strict=True):
        points = frustum.splines.new("POLY").points
        points.add(1)
        points[0].co, points[1].co = edge
    add_object(scene.collection, "Frustum", frustum, parent=camera)
    return scene


def _add_ground(scene: Scene, color: Float3) -> None:
    mesh = create_primitive("cylinder", (80, 80, 0.1), create_material("Ground", color, 0.9))
    add_object(scene.collection, "Ground", mesh, (0, 0, -0.05))


def _add_rocks(collection: Collection) -> None:
    stone, rng = create_material("Rock", (0.2, 0.24, 0.3), 0.9), np.random.default_rng(4)
    for x, y, size in _ROCKS:
        mesh = create_primitive("icosphere", (1.25 * size, size, 1.15 * size), stone)
        for vertex in mesh.vertices:
            vertex.co *= rng.uniform(0.85, 1.15)
        rock = add_object(collection, "Rock", mesh, (x, y, 0.3 * size))
        rock.rotation_euler = rng.uniform(-0.5, 0.5, 3).tolist()


def _ensure_material(name: str, color: Float3, roughness: float) -> Material:
    return bpy.data.materials.get(name) or create_material(name, color, roughness)


def _add_body(collection: Collection, x: float, y: float, heading: float, size: float) -> Object:
    skin = _ensure_material("Hide", (0.3, 0.1, 0.05), 0.6)
    ivory = _ensure_material("Horn", (0.85, 0.78, 0.6), 0.5)
    white = _ensure_material("Eye", (0.9, 0.9, 0.9), 0.25)
    black = _ensure_material("Pupil", (0.005, 0.005, 0.01), 0.25)
    root = add_object(collection, "Creature", None, (x, y, 0))
    root.rotation_euler.z, root.scale = heading, (size,) * 3
    first = collection.objects.get("Body")
    mesh = first.data if first else create_primitive("sphere", (2 * _BODY_RADII).tolist(), skin)
    body = add_object(collection, "Body", mesh, parent=root)
    body.add_rest_position_attribute = True
    animate_property(body, "location", lambda time: (0, 0, 0.66 + 0.025 * sin(3 * tau * time + x)))
    animate_property(body, "rotation_euler", lambda time: (0, 0.09 * sin(2 * tau * time + 2 * y), 0))
    nose_mesh = create_primitive("sphere", (0.11, 0.09, 0.075), black)
    add_object(collection, "Nose", nose_mesh, (0, -0.545, 0.0), body)
    for side in (-1, 1):
        eye_mesh = create_primitive("sphere", (0.24, 0.2, 0.26), white)
        eye = add_object(collection, "Eye", eye_mesh, (side * 0.145, -0.44, 0.17), body)
        pupil_mesh = create_primitive("sphere", (0.125, 0.06, 0.14), black)
        add_object(collection, "Pupil", pupil_mesh, (side * -0.012, -0.08, 0.0), eye)
        glint_mesh = create_primitive("sphere", (0.035,) * 3, white)
        add_object(collection, "Glint", glint_mesh, (side * -0.012 - 0.025, -0.098, 0.032), eye)
        horn_mesh = create_primitive("cone", (0.17, 0.17, 0.36), ivory)
        horn = add_object(collection, "Horn", horn_mesh, (side * 0.31, -0.06, 0.56), body)
        horn.rotation_euler.y = side * 0.5
        foot_mesh = create_primitive("sphere", (0.27, 0.42, 0.17), ivory)
        add_object(collection, "Foot", foot_mesh, (side * 0.23, -0.2, 0.075), root)
    return body


def _add_fur(scene: Scene, body: Object, guide_count: int = 4000) -> Object:
    """Add a groom whose guides are distributed over `body` on a Fibonacci sphere."""
    indices = np.arange(guide_count) + 0.5
    z, angle = 1 - 2 * indices / guide_count, indices * pi * (3 - 5**0.5)
    normals = np.column_stack([np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z])
    face_distances = np.linalg.norm(normals - (0, -0.96, 0.25), axis=1)
    lengths = (0.05 + 0.12 * np.clip(face_distances - 0.35, 0, 0.6) / 0.6)[:, None, None]
    curve_parameters = np.linspace(0, 1, 5)[None, :, None]
    jitter = np.random.default_rng(1).normal(0, 0.16, (guide_count, 1, 3))
    positions = (normals * _BODY_RADII * 0.995)[:, None] + lengths * (
        normals[:, None] * curve_parameters + (jitter - (0, 0, 0.5)) * curve_parameters**2
    )
    curves = bpy.data.hair_curves.new("Fur")
    curves.add_curves([5] * guide_count)
    position_attribute = curves.attributes["position"]
    assert isinstance(position_attribute, FloatVectorAttribute)
    position_attribute.data.foreach_set("vector", positions.astype(np.float32).ravel())
    resolution_attribute = curves.attributes.new("resolution", "INT", "CURVE")  # Read by EEVEE.
    assert isinstance(resolution_attribute, IntAttribute)
    resolution_attribute.data.foreach_set("value", [2] * guide_count)
    curves.materials.append(None)
    fur = add_object(scene.collection, "Fur", curves, parent=body)
    attach_groom(fur, body, scene)
    groups = load_stock_groups(list(_MODIFIER_INPUTS))
    for (name, inputs), group in zip(_MODIFIER_INPUTS.items(), groups, strict=True):
        modifier = fur.modifiers.new(name, "NODES")
        assert isinstance(modifier, NodesModifier)
        modifier.node_group = group
        set_inputs(modifier, inputs)
    return fur


def _copy_fur(scene: Scene, fur: Object, body: Object) -> Object:
    scene.collection.objects.link(copy := fur.copy())
    copy.data = curves = get_curves(fur).copy()
    copy.parent = curves.surface = body
    return copy


def _create_fur_material(root_color: Float3, tip_color: Float3) -> Material:
    material = create_material("Coat", tip_color, 0.55)
    colors = {"Color1": (*root_color, 1), "Color2": (*tip_color, 1)}
    mix = builders.add_base_color_node(material, bpy.types.ShaderNodeMixRGB, "Color", colors)
    hair_info = builders.add_node(builders.get_node_tree(material), bpy.types.ShaderNodeHairInfo, (-720, 200))
    graph.link_sockets(hair_info.outputs["Intercept"], mix.inputs[0])
    return material
