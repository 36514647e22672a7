"""Reads clump centers from the groom's own Create Guide Index Map, which differs between Blender versions."""

from collections.abc import Callable

from bpy.types import Node, NodeGroupInput, NodeGroupOutput, NodeTree

from ...core.nodes import graph
from ...core.scene.rna.nodes import get_node_group
from ...core.scene.rna.values import require_value


def find_selector(stock: NodeTree) -> Node | None:
    """Return the node in Clump or Curl Hair Curves that selects the centers, if its structure is known."""
    nodes = [
        node
        for node in stock.nodes
        if (group := get_node_group(node)) and group.name.startswith("Create Guide Index Map")
    ]
    is_known = len(nodes) == 1 and len(_get_mask_nodes(require_value(get_node_group(nodes[0])))) == 1
    return nodes[0] if is_known else None


def get_selector_inputs(selector: Node) -> dict[str, str]:
    """Map each input of `selector` to the identifier of the stock group's input. Two are named Seed."""
    identifiers = {}
    for socket in selector.inputs:
        source = graph.get_source_socket(socket)
        while source and (node := require_value(source.node)).type == "REROUTE":
            source = graph.get_source_socket(node.inputs[0])
        if source and socket.type != "GEOMETRY" and require_value(source.node).type == "GROUP_INPUT":
            identifiers[socket.name] = source.identifier
    return identifiers


def link_centers(clumps_node: Node, stock: NodeTree, copy_group: Callable[[NodeTree], NodeTree]) -> None:
    """Link the centers to `clumps_node` in a temporary wrapper, from a copy of the selector."""
    wrapper, selector = graph.get_tree(clumps_node), require_value(find_selector(stock))
    copy = copy_group(require_value(get_node_group(selector)))
    copy_output = graph.get_input_socket(graph.get_node_by_type(copy, NodeGroupOutput), 0)
    graph.link_sockets(_get_mask_nodes(copy)[0].outputs[0], copy_output)
    node = graph.add_group_node(wrapper, copy)
    group_input: Node = graph.get_node_by_type(wrapper, NodeGroupInput)
    sources = {socket.identifier: socket for socket in group_input.outputs}
    graph.link_sockets(graph.get_output_socket(group_input, 0), node.inputs[0])
    for name, identifier in get_selector_inputs(selector).items():
        graph.link_sockets(sources[identifier], node.inputs[name])
    graph.link_sockets(node.outputs[0], clumps_node.inputs["Picked"])


def _get_mask_nodes(selector_group: NodeTree) -> list[Node]:
    """Guide Mask deletes some of the merged roots, and the remaining ones are the centers."""
    return [node for node in selector_group.nodes if node.bl_idname == "GeometryNodeDeleteGeometry"]
