"""Wrappers that skip a user's group while a cache replaces it.

Most groups need none, since they do nothing with the empty geometry that the Hold modifier passes on.
"""

from collections import Counter
from collections.abc import Collection

import bpy
from bpy.types import (
    GeometryNodeSwitch,
    Modifier,
    Node,
    NodeGroupInput,
    NodeGroupOutput,
    NodeTree,
    Object,
)

from ...core.nodes import graph, library
from ...core.nodes.library import GroupRecord
from ...core.scene.rna.application import get_interface_sockets
from ...core.scene.rna.nodes import get_node_group
from ...core.scene.rna.writes import set_attribute
from ...core.storage.records import delete_all_records, filter_local_by_role
from .wrapper_trees import build_wrapper_tree

WRAPPER = "Sightline Hair Gate Wrapper"
_GATE = "Sightline Hair Gate"
_SWITCH_TYPES = {"VALUE": "FLOAT"}  # Every other socket has the name of its type.


def find_gated_group(modifier: Modifier) -> NodeTree | None:
    """Return the user's group inside the modifier's gate, unless it has none or the user has edited it."""
    tree = get_node_group(modifier)
    node = _find_stock_node(tree) if tree and library.get_source_name(tree) == WRAPPER else None
    return node and get_node_group(node)


def is_current(modifier: Modifier) -> bool:
    """Return whether the modifier's gate still has the interface of the group inside it."""
    tree, group = get_node_group(modifier), find_gated_group(modifier)
    return bool(tree and group and _describe_interface(tree) == _describe_interface(group))


def set_gates(groom: Object, gated: Collection[Modifier], trees: dict[NodeTree, NodeTree]) -> None:
    """Wrap exactly the modifiers `gated`. `trees` maps groups to their gates, which grooms share."""
    for modifier in groom.modifiers:
        if modifier in gated and is_current(modifier):
            continue
        if group := find_gated_group(modifier):
            set_attribute(modifier, "node_group", group)
        if modifier in gated and (group := get_node_group(modifier)):
            if group not in trees:
                trees[group] = _create_gate(group)
            set_attribute(modifier, "node_group", trees[group])


def remove_gates(obj: Object) -> None:
    set_gates(obj, (), {})


def disown_edited_gates() -> None:
    """Make the edited gates the user's, so that no purge deletes them."""
    for tree in filter_local_by_role(bpy.data.node_groups, GroupRecord):
        if library.get_source_name(tree) == WRAPPER and not _find_stock_node(tree):
            delete_all_records(tree)


def _create_gate(group: NodeTree) -> NodeTree:
    """Blender computes every output of a modifier's group, so each one needs a switch."""
    with build_wrapper_tree(group, WRAPPER) as tree:
        group_input = graph.add_node(tree, NodeGroupInput, (-600, 0))
        gate = graph.add_group_node(tree, library.load_group(_GATE), (0, 200))
        stock = graph.add_group_node(tree, group, (-300, 0), name="Stock")
        group_output = graph.add_node(tree, NodeGroupOutput, (600, 0))
        for source, target in zip(group_input.outputs, stock.inputs, strict=False):
            graph.link_sockets(source, target)
        hair = next((each for each in group_input.outputs if each.type == "GEOMETRY"), None)
        if hair:
            graph.link_sockets(hair, gate.inputs[0])
        for index, (source, target) in enumerate(zip(stock.outputs, group_output.inputs, strict=False)):
            input_type = _SWITCH_TYPES.get(source.type, source.type)
            switch = graph.add_node(tree, GeometryNodeSwitch, (300, -180 * index), input_type=input_type)
            graph.link_sockets(gate.outputs[0], graph.get_input_socket(switch, 0))
            graph.link_sockets(source, graph.get_input_socket(switch, 1))
            graph.link_sockets(graph.get_output_socket(switch, 0), target)
            if hair and index == 0:
                graph.link_sockets(hair, graph.get_input_socket(switch, 2))
    return tree


def _find_stock_node(tree: NodeTree) -> Node | None:
    counts = Counter(node.type for node in tree.nodes)
    output_count = len(get_interface_sockets(tree, "OUTPUT"))
    if counts != {"GROUP_INPUT": 1, "GROUP_OUTPUT": 1, "GROUP": 2, "SWITCH": output_count}:
        return None
    groups = (node for node in tree.nodes if node.type == "GROUP" and not node.mute)
    return next((node for node in groups if library.get_source_name(get_node_group(node)) != _GATE), None)


def _describe_interface(tree: NodeTree) -> list[tuple[str, str, str]]:
    sockets = (*get_interface_sockets(tree), *get_interface_sockets(tree, "OUTPUT"))
    return [(socket.identifier, socket.name, socket.socket_type) for socket in sockets]
