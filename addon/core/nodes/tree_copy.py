"""Copies nodes between trees of different data-block types, which Blender cannot do."""

from bpy.types import Node, NodeSocket, NodeTree

from ..scene.rna.nodes import copy_settings, get_default_value
from ..scene.rna.values import read_path, require_value
from ..scene.rna.writes import set_attribute


def copy_nodes(source: NodeTree, target: NodeTree) -> None:
    """Fill the new, empty tree `target` from `source`."""
    for node in source.nodes:
        copy = target.nodes.new(node.bl_idname)
        copy.name, copy.mute, copy.location = node.name, node.mute, node.location_absolute
        copy_settings(node, copy)
        copy_socket_values(node, copy)
    for link in source.links:
        sockets = (require_value(socket) for socket in (link.from_socket, link.to_socket))
        from_socket, to_socket = (read_path(target, socket.path_from_id(), NodeSocket) for socket in sockets)
        target.links.new(from_socket, to_socket).is_muted = link.is_muted


def copy_socket_values(source: Node, target: Node) -> None:
    """Sockets are paired by index. `target` may have more, because a group's sockets are only appended."""
    for sockets in ((source.inputs, target.inputs), (source.outputs, target.outputs)):
        for socket, copy in zip(*sockets, strict=False):
            if hasattr(socket, "default_value") and source.type != "REROUTE":
                set_attribute(copy, "default_value", get_default_value(socket))
