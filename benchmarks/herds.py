"""Builds herds, sets and other stacks from the bear of `grooms/bear_dense.blend`."""

import random
from math import pi
from pathlib import Path

import bpy
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.demo import builders
from bl_ext.user_default.sightline.addon.demo.hair_assets import load_stock_groups
from bpy.types import Collection, Object
from timing import get_data_path

type Pose = tuple[float, float, float]  # A location on the ground, and a heading.

# Three are near, one is distant, five are behind rocks and three are out of frame.
HERD: list[Pose] = [
    *((-1.3, 0.5, 1.2), (1.5, 1.6, -0.9), (0.0, 4.0, 1.7), (-1.0, 22.0, -1.3)),
    *((-4.6, 9.5, 0.2), (-6.2, 12.5, 2.9), (3.6, 9.5, 0.1), (5.3, 11.0, 3.0), (6.0, 14.5, -0.2)),
    *((-7.5, 1.0, 0.5), (8.0, 2.5, 2.0), (1.0, -9.0, 3.0)),
]
_ROCKS = ((-4.0, 6.5, 3.4), (3.2, 6.3, 3.0), (4.9, 7.6, 3.2))  # A location, and a width.


def open_bear(name: str = "bear_dense") -> Object:
    """Open the file, gather the character in a collection named Bear, and return its groom."""
    bpy.ops.wm.open_mainfile(filepath=get_data_path(f"grooms/{name}.blend"))
    scene, rig = bpy.context.scene, bpy.data.objects["Rig"]
    scene.camera = bpy.data.objects["Whole"]
    scene.collection.children.link(collection := bpy.data.collections.new("Bear"))
    for obj in (rig, *rig.children_recursive):
        scene.collection.objects.unlink(obj)
        collection.objects.link(obj)
    return bpy.data.objects["Fur"]


def use_five_million_strands(groom: Object) -> None:
    """Multiply the density by 9 and divide the radius by 9, which keeps the coverage constant."""
    sightline.set_inputs(groom.modifiers["Interpolate Hair Curves"], {"Density": 9 * 120_000.0})
    sightline.set_inputs(groom.modifiers["Set Hair Curve Profile"], {"Radius": 0.0004 / 9})


def add_stock_modifier(groom: Object, name: str, inputs: dict[str, object]) -> None:
    """Add it last, as an artist's click does."""
    groom.modifiers.new(name, "NODES").node_group = load_stock_groups([name])[0]
    sightline.set_inputs(groom.modifiers[name], inputs)


def use_duplicate(groom: Object) -> None:
    """Make about as many strands with Duplicate Hair Curves, in place of Interpolate."""
    groom.modifiers.remove(groom.modifiers["Interpolate Hair Curves"])
    add_stock_modifier(
        groom, "Duplicate Hair Curves", {"Amount": 12, "Radius": 0.006, "Viewport Amount": 0.1}
    )
    groom.modifiers.move(len(groom.modifiers) - 1, 0)


def add_custom_modifier(groom: Object) -> None:
    """Add a group that no list of known ones has, before the surface deformation. It lifts the tips."""
    tree = bpy.data.node_groups.new("Lift Tips", "GeometryNodeTree")
    for in_out in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=in_out, socket_type="NodeSocketGeometry")
    types = ("NodeGroupInput", "GeometryNodeSetPosition", "NodeGroupOutput")
    group_input, offset, group_output = map(tree.nodes.new, types)
    parameter, scale = map(tree.nodes.new, ("GeometryNodeSplineParameter", "ShaderNodeVectorMath"))
    scale.operation, scale.inputs[0].default_value = "SCALE", (0.0, 0.0, 0.004)
    tree.links.new(group_input.outputs[0], offset.inputs[0])
    tree.links.new(offset.outputs[0], group_output.inputs[0])
    tree.links.new(parameter.outputs[0], scale.inputs["Scale"])
    tree.links.new(scale.outputs[0], offset.inputs["Offset"])
    groom.modifiers.new(tree.name, "NODES").node_group = tree
    groom.modifiers.move(len(groom.modifiers) - 1, len(groom.modifiers) - 2)


def animate_guides(groom: Object) -> None:
    """Sway the guides with a first modifier that reads the time, so that no cache can replace the stack."""
    tree = bpy.data.node_groups.new("Wind", "GeometryNodeTree")
    for in_out in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=in_out, socket_type="NodeSocketGeometry")
    types = ("NodeGroupInput", "GeometryNodeInputSceneTime", "GeometryNodeSplineParameter", "ShaderNodeMath")
    types += ("ShaderNodeMath", "ShaderNodeVectorMath", "GeometryNodeSetPosition", "NodeGroupOutput")
    group_input, time, parameter, sine, amount, offset, move, output = map(tree.nodes.new, types)
    sine.operation, amount.operation, offset.operation = "SINE", "MULTIPLY", "SCALE"
    offset.inputs[0].default_value = (0.0, 0.2, 0.0)
    for source, target in (
        (time.outputs["Seconds"], sine.inputs[0]),
        (sine.outputs[0], amount.inputs[0]),
        (parameter.outputs["Length"], amount.inputs[1]),
        (amount.outputs[0], offset.inputs["Scale"]),
        (offset.outputs[0], move.inputs["Offset"]),
        (group_input.outputs[0], move.inputs[0]),
        (move.outputs[0], output.inputs[0]),
    ):
        tree.links.new(source, target)
    groom.modifiers.new("Wind", "NODES").node_group = tree
    groom.modifiers.move(len(groom.modifiers) - 1, 0)


def create_set(width: int = 1920) -> None:
    scene, stone = bpy.context.scene, builders.create_material("Stone", (0.25, 0.24, 0.22), 0.9)
    scene.render.resolution_x, scene.render.resolution_y = width, width * 9 // 16
    builders.add_camera(scene, (0.0, -5.5, 1.6), (0.0, 4.0, 0.6), 35)
    for x, y, size in _ROCKS:
        mesh = builders.create_primitive("sphere", (size, 1.6, 3.4), stone)
        builders.add_object(scene.collection, "Rock", mesh, (x, y, 0.3))


def add_reflectors() -> None:
    """Add a puddle before the near bears, and a window that one of them is behind."""
    collection, glass = bpy.context.scene.collection, builders.create_material("Glass", (1, 1, 1), 0.0)
    builders.find_node(glass, bpy.types.ShaderNodeBsdfPrincipled).inputs[
        "Transmission Weight"
    ].default_value = 1
    water = builders.create_material("Water", (0.02, 0.03, 0.04), 0.02)
    puddle = builders.create_primitive("cylinder", (2.4, 1.3, 0.02), water)
    builders.add_object(collection, "Puddle", puddle, (-0.6, -0.6, -0.02))
    window = builders.create_primitive("box", (1.2, 0.02, 1.3), glass)
    builders.add_object(collection, "Window", window, (1.5, 0.0, 0.65))


def create_poses(count: int, min_distance: float, depth: float) -> list[Pose]:
    """Return poses in a wedge before the camera, the first at `min_distance` from it."""
    rng = random.Random(count)
    distances = [min_distance, *(min_distance + depth * rng.random() ** 0.6 for _ in range(count - 1))]
    poses = [(rng.uniform(-0.7, 0.7) * each, each - 5.5, rng.uniform(-pi, pi)) for each in distances]
    return [(0.0, poses[0][1], pi / 2), *poses[1:]]


def add_copies(poses: list[Pose]) -> None:
    """Duplicate the rig, the meshes and the groom with their data, as Duplicate Objects does."""
    source = bpy.data.collections["Bear"]
    for pose in poses[1:]:
        copies = {obj: obj.copy() for obj in source.objects}
        bpy.context.scene.collection.children.link(collection := bpy.data.collections.new("Bear"))
        for obj, copy in copies.items():
            collection.objects.link(copy)
            copy.parent, copy.data = copies.get(obj.parent), obj.data.copy()
            if obj.type == "CURVES":
                copy.data.surface = copies[obj.data.surface]
            for modifier in (each for each in copy.modifiers if each.type == "ARMATURE"):
                modifier.object = copies[modifier.object]
        _pose_rig(collection, pose)
    _pose_rig(source, poses[0])


def add_overrides(poses: list[Pose], asset_path: Path) -> None:
    """Move the bear to an asset file, and replace it with library overrides."""
    scene, source = bpy.context.scene, bpy.data.collections["Bear"]
    bpy.data.libraries.write(str(asset_path), {source})
    bpy.data.batch_remove([*source.objects, source])
    bpy.data.orphans_purge(do_recursive=True)
    with bpy.data.libraries.load(str(asset_path), link=True) as (_, requested):
        requested.collections = ["Bear"]
    for pose in poses:
        scene.collection.children.link(linked := requested.collections[0])
        _pose_rig(
            linked.override_hierarchy_create(scene, bpy.context.view_layer, do_fully_editable=True), pose
        )
        if linked in scene.collection.children[:]:
            scene.collection.children.unlink(linked)


def add_instances(poses: list[Pose]) -> None:
    scene, source = bpy.context.scene, bpy.data.collections["Bear"]
    scene.collection.children.unlink(source)
    for x, y, heading in poses:
        empty = builders.add_object(scene.collection, "Bear", None, (x, y, 0.0))
        empty.rotation_euler.z, empty.instance_type, empty.instance_collection = heading, "COLLECTION", source


def _pose_rig(collection: Collection, pose: Pose) -> None:
    rig = next(obj for obj in collection.objects if obj.type == "ARMATURE")
    rig.location.xy, rig.rotation_euler.z = pose[:2], pose[2]
