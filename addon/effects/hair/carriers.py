"""Node groups that hold the drivers of Sightline's modifiers on a library override.

An override saves a local modifier with its inputs, but no new driver if its asset has any animation. A
carrier has a library group's interface and name, and passes each input that it does not drive to that group.
"""

import bpy
from bpy.types import Node, NodeGroupInput, NodeGroupOutput, NodesModifier, NodeTree

from ...core.nodes import graph, library
from ...core.scene.drivers import DriverExpression, has_driver, set_driver
from ...core.scene.rna.nodes import get_animated_paths, get_node_group
from ...core.scene.rna.values import require_type, require_value
from ...core.scene.rna.writes import set_attribute
from ...core.storage.ownership import ContentRecord
from ...core.storage.records import create_record, delete_record, filter_local_by_role, has_record
from .records import CarrierRecord, GroomRecord
from .wrapper_trees import build_wrapper_tree


def find_carrier(modifier: NodesModifier) -> NodeTree | None:
    return modifier.node_group if has_record(modifier.node_group, CarrierRecord) else None


def has_own_carrier(modifier: NodesModifier) -> bool:
    tree = find_carrier(modifier)
    return tree is not None and tree.users == 1 and not has_record(tree, ContentRecord)


def ensure_carrier(modifier: NodesModifier) -> NodeTree:
    """Give `modifier` a carrier of its own. A duplicate of the override shares the first."""
    tree = find_carrier(modifier)
    if tree is None:
        tree = _create_carrier(require_value(modifier.node_group))
    elif tree.users > 1:
        tree = require_type(tree.copy(), NodeTree)
    set_attribute(modifier, "node_group", tree)
    if has_record(tree, ContentRecord):  # An upgrade has added it, with new sockets.
        delete_record(tree, ContentRecord)
        _link_inputs(tree)
    return tree


def remove_carrier(modifier: NodesModifier) -> None:
    if tree := find_carrier(modifier):
        set_attribute(modifier, "node_group", get_node_group(_get_group_node(tree)))


def set_input_driver(tree: NodeTree, name: str, expression: DriverExpression) -> None:
    socket = graph.get_input_socket(_get_group_node(tree), name)
    if socket.is_linked:
        graph.unlink_socket(socket)
    set_driver(tree, socket.path_from_id("default_value"), expression)


def has_input_driver(tree: NodeTree, name: str, expression: DriverExpression) -> bool:
    socket = graph.get_input_socket(_get_group_node(tree), name)
    return has_driver(tree, socket.path_from_id("default_value"), expression)


def _create_carrier(group: NodeTree) -> NodeTree:
    """It copies another carrier of `group`, because each node edit costs in proportion to the file."""
    carriers = filter_local_by_role(bpy.data.node_groups, CarrierRecord)
    if other := next((each for each in carriers if get_node_group(_get_group_node(each)) == group), None):
        delete_record(tree := require_type(other.copy(), NodeTree), GroomRecord)
        return tree
    with build_wrapper_tree(group, require_value(library.get_source_name(group))) as tree:
        graph.add_node(tree, NodeGroupInput, (-400, 0))
        node = graph.add_group_node(tree, group)
        output = graph.add_node(tree, NodeGroupOutput, (400, 0))
        graph.link_sockets(graph.get_output_socket(node, 0), graph.get_input_socket(output, 0))
    _link_inputs(tree)
    create_record(tree, CarrierRecord)
    return tree


def _link_inputs(tree: NodeTree) -> None:
    driven_paths, group_input = get_animated_paths(tree), graph.get_node_by_type(tree, NodeGroupInput)
    for socket in _get_group_node(tree).inputs:
        if not (socket.is_linked or f"{socket.path_from_id()}.default_value" in driven_paths):
            graph.link_sockets(graph.get_output_socket(group_input, socket.name), socket)


def _get_group_node(tree: NodeTree) -> Node:
    return next(node for node in tree.nodes if node.type == "GROUP")
