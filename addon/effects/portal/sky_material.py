"""Converts a World to the material of a dome."""

import bpy
from bpy.types import (
    Material,
    Node,
    NodeTree,
    ShaderNodeGroup,
    ShaderNodeNewGeometry,
    ShaderNodeOutputMaterial,
    ShaderNodeTree,
    ShaderNodeVectorMath,
    World,
)

from ...core.nodes import graph, library
from ...core.nodes.hashing import compute_tree_hash
from ...core.nodes.sockets import get_input, set_inputs
from ...core.nodes.tree_copy import copy_nodes
from ...core.scene.rna.nodes import copy_animation
from ...core.scene.rna.render_settings import get_cycles_material_settings
from ...core.scene.rna.values import require_type, require_value
from ...core.storage.orphans import mark_purgeable
from ...core.storage.ownership import find_duplicates, mark_unique, store_content_hash
from ...core.storage.records import create_record, filter_local_by_role
from .records import SkyRecord

# The outputs that give the ray's direction in a World, by node type.
_DIRECTION_OUTPUTS = {"TEX_COORD": ("Generated", "Object"), "NEW_GEOMETRY": ("Position",)}


def find_material(world: World) -> Material | None:
    """Return the material that was made from the current nodes of `world`."""
    materials = filter_local_by_role(bpy.data.materials, SkyRecord)
    world_hash, duplicates = compute_tree_hash(world), find_duplicates(materials)
    for material in (material for material in materials if material not in duplicates):
        if (record := SkyRecord(material)).world == world and record.world_hash == world_hash:
            return material
    return None


def create_material(world: World) -> Material:
    material = mark_unique(mark_purgeable(bpy.data.materials.new(f"{world.name} Dome")))
    record = create_record(material, SkyRecord)
    record.world, record.world_hash = world, compute_tree_hash(world)
    get_cycles_material_settings(material).emission_sampling = "NONE"
    tree, source = require_value(material.node_tree), require_type(world.node_tree, ShaderNodeTree)
    tree.nodes.clear()
    copy_nodes(source, tree)
    _convert_tree(tree)
    copy_animation(source, tree)
    world_output = source.get_output_node("CYCLES")
    dome = graph.add_group_node(tree, library.load_group("Sightline Sky Dome"), (600, 0))
    if world_output and (shader := graph.get_source_socket(tree.nodes[world_output.name].inputs["Surface"])):
        graph.link_sockets(shader, dome.inputs[0])
    for node in [node for node in tree.nodes if node.type == "OUTPUT_WORLD"]:
        tree.nodes.remove(node)
    output = graph.add_node(tree, ShaderNodeOutputMaterial, (900, 0))
    graph.link_sockets(dome.outputs[0], graph.get_input_socket(output, 0))
    store_content_hash(material)
    return material


def _convert_tree(tree: NodeTree) -> None:
    """A World's nodes read the ray's direction where a material's would read a position."""
    nodes = list(tree.nodes)
    direction = graph.add_node(tree, ShaderNodeVectorMath, (-1000, 0), operation="SCALE")
    set_inputs(direction, {"Scale": -1.0})
    geometry = graph.add_node(tree, ShaderNodeNewGeometry, (-1200, 0))
    graph.link_sockets(graph.get_output_socket(geometry, "Incoming"), graph.get_input_socket(direction, 0))
    for node in nodes:
        outputs = (node.outputs[name] for name in _DIRECTION_OUTPUTS.get(node.type, ()))
        targets = [target for output in outputs for target in graph.get_target_sockets(output)]
        if node.type.startswith("TEX_") and (vector := node.inputs.get("Vector")) and not vector.is_linked:
            targets.append(vector)
        for target in targets:
            graph.link_sockets(graph.get_output_socket(direction, 0), target)
        if isinstance(node, ShaderNodeGroup) and node.node_tree:
            node.node_tree = copy = mark_purgeable(node.node_tree.copy())
            _convert_tree(copy)
        elif node.type == "BACKGROUND":
            _replace_background(tree, node)


def _replace_background(tree: NodeTree, node: Node) -> None:
    emission = graph.add_group_node(tree, library.load_group("Sightline Sky Background"), node.location[:])
    for socket in emission.inputs:
        set_inputs(emission, {socket.name: get_input(node, socket.name)})
        if source := graph.get_source_socket(node.inputs[socket.name]):
            graph.link_sockets(source, socket)
    for target in graph.get_target_sockets(node.outputs[0]):
        graph.link_sockets(emission.outputs[0], target)
    name = node.name
    tree.nodes.remove(node)
    emission.name = name  # Keyframes find a node by its name.
