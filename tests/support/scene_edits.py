"""Seeded everyday edits, which an automatic update follows without a refresh of the whole file."""

import bpy
from mathutils import Vector

from . import scenes
from .user_edits import SERIAL_KEY, NothingToEditError, pick_block, pick_object, rename_copy


def is_ordinary(obj):
    return not set(obj.get("sightline", ())) - {"version", "spared"}


def pick_ordinary(rng, *types):
    blocks = bpy.data.objects
    obj = pick_block(rng, blocks, lambda obj: obj.type in types and is_ordinary(obj) and obj.users_collection)
    if obj is None:
        raise NothingToEditError
    return obj


def pick_collection(rng):
    return pick_block(rng, bpy.data.collections)


def add_object(rng, data):
    obj = rename_copy(rng, bpy.data.objects.new("New", data))
    obj.location = rng.uniform(-3, 3), rng.uniform(-3, 3), 0
    pick_collection(rng).objects.link(obj)
    return obj


def add_mesh(rng):
    mesh = bpy.data.meshes.new("New")
    mesh.from_pydata([(0, 0, 0), (1, 0, 0), (0, 0, 1)], [], [(0, 1, 2)])
    if rng.random() < 0.5:
        mesh.materials.append(pick_block(rng, bpy.data.materials))
    add_object(rng, mesh)


def add_lamp(rng):
    light = bpy.data.lights.new("New", rng.choice(("POINT", "POINT", "SUN")))
    light.energy = rng.uniform(0.1, 6)
    add_object(rng, light)


def add_instance(rng):
    obj = add_object(rng, None)
    obj.instance_type, obj.instance_collection = "COLLECTION", bpy.data.collections["Asset"]


def add_geometry_nodes(rng):
    add_cube_generator(pick_ordinary(rng, "MESH"), rng.choice((None, pick_block(rng, bpy.data.materials))))


def add_cube_generator(obj, material):
    """Add a modifier that replaces the mesh with a cube."""
    tree = bpy.data.node_groups.new("Generator", "GeometryNodeTree")
    tree.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
    cube, assign, output = map(
        tree.nodes.new, ("GeometryNodeMeshCube", "GeometryNodeSetMaterial", "NodeGroupOutput")
    )
    assign.inputs["Material"].default_value = material
    tree.links.new(cube.outputs[0], assign.inputs[0])
    tree.links.new(assign.outputs[0], output.inputs[0])
    obj.modifiers.new("Generator", "NODES").node_group = tree


def add_constraint(rng):
    obj = pick_ordinary(rng, "MESH")
    if obj.constraints:
        obj.constraints.clear()
    else:
        obj.constraints.new("COPY_LOCATION").target = bpy.data.objects["Body"]


def duplicate_object(rng):
    original = pick_ordinary(rng, "MESH", "LIGHT", "EMPTY")
    copy = rename_copy(rng, original.copy())
    for collection in original.users_collection:
        collection.objects.link(copy)


def delete_object(rng):
    bpy.data.objects.remove(pick_ordinary(rng, "MESH", "LIGHT", "EMPTY"))


def move_object(rng):
    pick_object(rng).location += Vector((rng.uniform(-1, 1), rng.uniform(-1, 1), 0))


def scale_object(rng):
    pick_ordinary(rng, "MESH", "EMPTY").scale = (rng.choice((0.1, 1, 1, 2, 300)),) * 3


def relink_object(rng):
    obj, collection = pick_ordinary(rng, "MESH", "LIGHT"), pick_collection(rng)
    for each in obj.users_collection:
        each.objects.unlink(obj)
    collection.objects.link(obj)


def set_parent(rng):
    pick_ordinary(rng, "MESH").parent = rng.choice((None, bpy.data.objects["Body"], bpy.context.scene.camera))


def hide_object(rng):
    obj = pick_ordinary(rng, "MESH", "LIGHT")
    obj.hide_render = not obj.hide_render


def edit_lamp(rng):
    light = pick_ordinary(rng, "LIGHT").data
    light.energy *= rng.choice((0.3, 1.1, 3))


def set_clip_end(rng):
    bpy.context.scene.camera.data.clip_end = rng.choice((50, 100, 3000))


def assign_material(rng):
    obj = pick_block(rng, bpy.data.objects, lambda obj: obj.type == "MESH")
    material = rng.choice(
        (
            lambda: pick_block(rng, bpy.data.materials),
            lambda: rename_copy(rng, pick_block(rng, bpy.data.materials).copy()),
            lambda: rename_copy(rng, scenes.create_material((1, 1, 1), Roughness=rng.choice((0.0, 0.5)))),
        )
    )()
    if rng.random() < 0.7 and obj.material_slots:
        obj.active_material = material
    else:
        obj.data.materials.append(material)
        obj.update_tag()


def edit_material(rng):
    material = pick_block(rng, bpy.data.materials, lambda material: material.users)
    tree = material.node_tree
    if rng.random() < 0.5:
        socket = tree.nodes["Principled BSDF"].inputs[rng.choice(("Alpha", "Roughness", "Metallic"))]
        socket.default_value = rng.choice((0.1, 0.5, 1))
    else:
        node = tree.nodes.new(rng.choice(("ShaderNodeEmission", "ShaderNodeBsdfTransparent")))
        tree.links.new(node.outputs[0], tree.nodes["Material Output"].inputs["Surface"])


def delete_material(rng):
    if sum(SERIAL_KEY in material and material.users > 0 for material in bpy.data.materials) < 3:
        raise NothingToEditError
    bpy.data.materials.remove(pick_block(rng, bpy.data.materials))


EDITS = [
    *(add_mesh, add_lamp, add_instance, duplicate_object, delete_object, move_object, scale_object),
    *(relink_object, set_parent, hide_object, edit_lamp, set_clip_end, assign_material),
    *(assign_material, edit_material, edit_material, delete_material, add_geometry_nodes, add_constraint),
]
