"""Builders for the scenes, materials, meshes, objects and animation of the sample file."""

from collections.abc import Callable, Mapping, Sequence
from math import radians
from typing import Literal

import bmesh
import bpy
from bpy.types import ID, Collection, Material, Mesh, Node, NodeTree, Object, Scene, SunLight, World
from mathutils import Matrix, Vector

from ..core.nodes import graph
from ..core.nodes.sockets import set_inputs
from ..core.scene.rna import render_settings

FRAME_COUNT = 72
type Float3 = Sequence[float]
type Primitive = Literal["box", "sphere", "icosphere", "cylinder", "cone", "pyramid"]

_MESH_NAMES: dict[Primitive, str] = {
    "box": "Box",
    "sphere": "Ball",
    "icosphere": "Gem",
    "cylinder": "Rod",
    "cone": "Cone",
    "pyramid": "Pyramid",
}


def create_scene(name: str, sky_color: Float3, *, frame: int, samples: int = 32) -> Scene:
    """Create a Cycles scene. `frame` becomes its current frame, which the demo renders."""
    scene = bpy.data.scenes.new(name)
    assert scene.eevee
    cycles = render_settings.get_cycles_scene_settings(scene)
    scene.frame_end, scene.frame_current = FRAME_COUNT, frame
    render_settings.set_render_engine(scene, "CYCLES")
    scene.render.resolution_x, scene.render.resolution_y = 960, 540
    cycles.samples, scene.eevee.taa_render_samples = samples, 16
    cycles.max_bounces = 3
    cycles.use_denoising = False  # Some builds of Blender have no denoiser.
    scene.render.use_stamp_filename = False  # Keeps the file's local path out of the image metadata.
    render_settings.set_view_transform(scene, "Standard")
    scene.world = world = bpy.data.worlds.new(name)
    set_inputs(find_node(world, bpy.types.ShaderNodeBackground), {"Color": (*sky_color, 1)})
    return scene


def get_node_tree(owner: Material | World) -> NodeTree:
    assert owner.node_tree
    return owner.node_tree


def find_node(owner: Material | World, node_type: type[Node]) -> Node:
    """Return the first node in the tree of `owner` of class `node_type`."""
    return graph.get_node_by_type(owner.node_tree, node_type)


def add_node(tree: NodeTree, node_type: type[Node], location: tuple[float, float]) -> Node:
    """Return the node as a `Node`, because the stubs declare the sockets of its subclasses as optional."""
    return graph.add_node(tree, node_type, location)


def create_material(
    name: str, color: Float3, roughness: float = 0.7, *, emission_strength: float = 0.0
) -> Material:
    material = bpy.data.materials.new(name)
    rgba = (*color, 1)
    render_settings.set_diffuse_color(material, rgba)
    inputs = {
        "Base Color": rgba,
        "Roughness": roughness,
        "Emission Color": rgba,
        "Emission Strength": emission_strength,
        "Specular IOR Level": 0.25,
    }
    set_inputs(find_node(material, bpy.types.ShaderNodeBsdfPrincipled), inputs)
    render_settings.get_cycles_material_settings(material).emission_sampling = "NONE"
    return material


def add_base_color_node(
    material: Material, node_type: type[Node], output_name: str, inputs: Mapping[str, float | Sequence[float]]
) -> Node:
    """Add a `node_type` node, and link its output `output_name` to the Base Color of `material`."""
    node = add_node(get_node_tree(material), node_type, (-500, 200))
    set_inputs(node, dict(inputs))
    graph.link_sockets(
        node.outputs[output_name],
        find_node(material, bpy.types.ShaderNodeBsdfPrincipled).inputs["Base Color"],
    )
    return node


def add_object(
    collection: Collection,
    name: str,
    data: ID | None,
    location: Float3 = (0, 0, 0),
    parent: Object | None = None,
) -> Object:
    obj = bpy.data.objects.new(name, data)
    obj.location, obj.parent = location, parent
    collection.objects.link(obj)
    return obj


def create_primitive(kind: Primitive, size: Float3, material: Material, offset: Float3 = (0, 0, 0)) -> Mesh:
    """Create a mesh from a unit primitive, scaled by `size` and translated by `offset`."""
    geometry = bmesh.new()
    geometry.loops.layers.uv.new("UVMap")
    if kind == "box":
        bmesh.ops.create_cube(geometry, size=1)
    elif kind == "sphere":
        bmesh.ops.create_uvsphere(geometry, u_segments=48, v_segments=24, radius=0.5, calc_uvs=True)
        _sort_faces(geometry)
    elif kind == "icosphere":
        bmesh.ops.create_icosphere(geometry, subdivisions=1, radius=0.5)
    else:
        segments, top_radius = {"cylinder": (32, 0.5), "cone": (10, 0.0), "pyramid": (4, 0.0)}[kind]
        bmesh.ops.create_cone(
            geometry, cap_ends=True, segments=segments, radius1=0.5, radius2=top_radius, depth=1
        )
    geometry.transform(Matrix.LocRotScale(offset, None, size))
    mesh = bpy.data.meshes.new(_MESH_NAMES[kind])
    geometry.to_mesh(mesh)
    geometry.free()
    if kind in {"sphere", "cylinder"}:
        mesh.set_sharp_from_angle(angle=radians(40))
    mesh.materials.append(material)
    return mesh


def _sort_faces(geometry: bmesh.types.BMesh) -> None:
    """A sphere's faces come in a random order, which would change the points that are sampled on it."""
    geometry.verts.index_update()
    faces = sorted(geometry.faces, key=lambda face: [vertex.index for vertex in face.verts])
    indices: dict[object, int] = {face: index for index, face in enumerate(faces)}
    geometry.faces.sort(key=lambda face: indices[face])


def aim_object(obj: Object, target: Float3) -> None:
    """Rotate `obj` so that its -Z axis points at `target`."""
    obj.rotation_euler = (Vector(target) - obj.location).to_track_quat("-Z", "Y").to_euler()


def add_camera(
    scene: Scene, location: Float3, target: Float3, focal_length: float, parent: Object | None = None
) -> Object:
    data = bpy.data.cameras.new(scene.name)
    data.lens, data.clip_start, data.clip_end = focal_length, 0.05, 200
    scene.camera = camera = add_object(scene.collection, f"{scene.name} Camera", data, location, parent)
    aim_object(camera, target)
    return camera


def add_sun(collection: Collection, location: Float3, strength: float, color: Float3 = (1, 1, 1)) -> Object:
    """Add a sun light that points from `location` to the origin."""
    light = bpy.data.lights.new("Sun", "SUN")
    assert isinstance(light, SunLight)
    light.energy, light.color, light.angle = strength, color, radians(2)
    sun = add_object(collection, "Sun", light, location)
    aim_object(sun, (0, 0, 0))
    return sun


def animate_property(
    obj: Object, data_path: str, get_value: Callable[[float], Float3], frame_step: int = 3
) -> None:
    """Keyframe `data_path` every `frame_step` frames. `get_value` takes the normalized time, from 0 to 1."""
    for frame in range(1, FRAME_COUNT + 2, frame_step):
        setattr(obj, data_path, get_value((frame - 1) / FRAME_COUNT))
        obj.keyframe_insert(data_path, frame=frame)
