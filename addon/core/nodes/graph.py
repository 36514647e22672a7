"""Reading and editing node trees at run time. Each edit registers its inverse."""

from collections.abc import Callable, Iterable
from functools import partial

from bpy.types import GeometryNodeGroup, Node, NodeLink, NodeSocket, NodeTree, ShaderNodeGroup

from ..scene.rna.nodes import get_default_value, get_node_group, get_setting_names
from ..scene.rna.values import copy_value, read_path, require_type, require_value
from ..scene.rna.writes import create_resolver, restore_attributes
from ..transaction import needs_inverse, on_rollback
from . import library

_LAYOUT_PROPERTIES = ("name", "label", "location_absolute", "width", "hide", "mute", "select")


def get_tree(member: Node | NodeSocket) -> NodeTree:
    return require_type(member.id_data, NodeTree)


def get_input_socket(node: Node, key: str | int) -> NodeSocket:
    """The stubs declare the sockets of each node subclass as optional."""
    return node.inputs[key]


def get_output_socket(node: Node, key: str | int) -> NodeSocket:
    return node.outputs[key]


def add_node[T: Node](
    tree: NodeTree, node_type: type[T], location: Iterable[float] = (0, 0), **properties: object
) -> T:
    """Pass the node's name in `properties`: the inverse finds the node by it."""
    node = require_type(tree.nodes.new(node_type.__name__), node_type)
    node.location, node.select = tuple(location), False
    for name, value in properties.items():
        setattr(node, name, value)
    on_rollback(tree, partial(_remove_named_node, tree, node.name))
    return node


def add_group_node(
    tree: NodeTree, group: NodeTree, location: Iterable[float] = (0, 0), **properties: object
) -> Node:
    node_type = ShaderNodeGroup if tree.type == "SHADER" else GeometryNodeGroup
    return add_node(tree, node_type, location, node_tree=group, width=200, **properties)


def remove_node(node: Node) -> None:
    """Remove one of Sightline's nodes. The inverse restores no color ramp, curve or image user."""
    tree = get_tree(node)
    inverse = _capture_node(node) if needs_inverse(tree) else None
    tree.nodes.remove(node)
    if inverse:
        on_rollback(tree, inverse)


def link_sockets(source: NodeSocket, target: NodeSocket) -> None:
    """Link `source` to `target`, in place of the link that `target` has."""
    tree = get_tree(target)
    replaced = _capture_links(target.links or ()) if target.is_linked and needs_inverse(tree) else []
    tree.links.new(source, target)
    if needs_inverse(tree):
        resolve_target = create_resolver(target)

        def restore_link() -> None:
            for link in resolve_target().links or ():
                tree.links.remove(link)
            _restore_links(tree, replaced)

        on_rollback(tree, restore_link)


def unlink_socket(target: NodeSocket) -> None:
    tree, links = get_tree(target), list(target.links or ())
    removed = _capture_links(links) if needs_inverse(tree) else []
    for link in links:
        tree.links.remove(link)
    on_rollback(tree, lambda: _restore_links(tree, removed))


def get_source_socket(target: NodeSocket) -> NodeSocket | None:
    """Return the output that is linked to `target`, unless the link is muted."""
    links = target.links if target.is_linked else ()
    return next((link.from_socket for link in links or () if not link.is_muted), None)


def get_target_sockets(source: NodeSocket) -> list[NodeSocket]:
    links = source.links if source.is_linked else ()
    return [link.to_socket for link in links or () if link.to_socket]


def get_node_by_type[T: Node](tree: NodeTree | None, node_type: type[T]) -> T:
    return next(node for node in require_value(tree).nodes if isinstance(node, node_type))


def find_group_nodes(tree: NodeTree | None, source_name: str) -> list[Node]:
    """Return the nodes of `tree` that use the library group `source_name`."""
    nodes = (node for node in (tree.nodes if tree else ()) if node.type == "GROUP")
    return [node for node in nodes if library.get_source_name(get_node_group(node)) == source_name]


def collect_nodes(tree: NodeTree | None, should_enter: Callable[[NodeTree], bool] = bool) -> list[Node]:
    """Return the nodes of `tree`, and of the nested groups that `should_enter` accepts."""
    trees = [tree] if tree else []
    for current in trees:
        groups = dict.fromkeys(get_node_group(node) for node in current.nodes if node.type == "GROUP")
        trees.extend(group for group in groups if group and group not in trees and should_enter(group))
    return [node for current in trees for node in current.nodes]


def _remove_named_node(tree: NodeTree, name: str) -> None:
    tree.nodes.remove(tree.nodes[name])


def _capture_node(node: Node) -> Callable[[], None]:
    tree, node_type, parent_name = get_tree(node), node.bl_idname, node.parent and node.parent.name
    names = [
        *_LAYOUT_PROPERTIES,
        *(name for name in get_setting_names(node) if not node.is_property_readonly(name)),
    ]
    properties = {name: copy_value(getattr(node, name)) for name in names}
    custom_properties = {key: copy_value(value) for key, value in node.items()}
    values = [copy_value(get_default_value(socket)) for socket in node.inputs]
    links = _capture_links(link for link in tree.links if node in (link.from_node, link.to_node))

    def recreate_node() -> None:
        copy = tree.nodes.new(node_type)
        copy.parent = tree.nodes[parent_name] if parent_name else None
        restore_attributes(copy, properties)
        for key, value in custom_properties.items():
            copy[key] = value
        for socket, value in zip(copy.inputs, values, strict=True):
            restore_attributes(socket, {} if value is None else {"default_value": value})
        _restore_links(tree, links)

    return recreate_node


def _capture_links(links: Iterable[NodeLink]) -> list[tuple[str, str, bool]]:
    return [
        (
            require_value(link.from_socket).path_from_id(),
            require_value(link.to_socket).path_from_id(),
            link.is_muted,
        )
        for link in links
    ]


def _restore_links(tree: NodeTree, links: list[tuple[str, str, bool]]) -> None:
    for source_path, target_path, is_muted in links:
        source, target = (read_path(tree, path, NodeSocket) for path in (source_path, target_path))
        tree.links.new(source, target).is_muted = is_muted
