"""Hashes of node trees, which change with an edit and not with the layout or the current frame."""

import hashlib
from collections.abc import Collection, Iterator
from functools import cache

from bpy.types import ID, Material, Node, NodeLink, NodeTree, World, bpy_struct

from ..scene.rna.nodes import get_animation_curves, get_default_value, get_setting_names
from ..scene.rna.values import get_items, get_rna_properties, require_value
from ..storage.property_overrides import OverridesRecord
from ..storage.records import filter_with_records, get_roles

# `optimizations` overrides the first, and the others are the state of the interface.
_IGNORED_MATERIAL_SETTINGS = {"use_transparent_shadow", "paint_active_slot", "paint_clone_slot", "use_nodes"}


def compute_tree_hash(block: Material | World) -> str:
    """Hash the nodes of `block` and of the groups in them. Files store it, so the algorithm is fixed."""
    return _compute_digest(list(_describe_tree(require_value(block.node_tree))))


def compute_material_hash(material: Material, state_nodes: Collection[str] = ()) -> str:
    """Hash the material's settings and its own nodes. The contents of its groups are other data-blocks."""
    inherited = {each.identifier for each in get_rna_properties(ID)} | _IGNORED_MATERIAL_SETTINGS
    settings = [
        _describe_value(getattr(material, each.identifier))
        for each in get_rna_properties(material)
        if not (each.is_readonly or each.type == "POINTER" or each.identifier in inherited)
    ]
    tree = require_value(material.node_tree)
    return _compute_digest([settings, *_describe_tree(tree, state_nodes, enters_groups=False)])


def compute_group_hash(tree: NodeTree, state_nodes: Collection[str] = ()) -> str:
    """Hash one of Sightline's groups. It is faster than `compute_tree_hash`, as it reads fewer properties."""
    ignored = _find_generated_nodes(tree)
    links = sorted(
        (source.name, require_value(link.from_socket).identifier, target.name, socket.identifier)
        for link in tree.links
        if (source := require_value(link.from_node)) not in ignored
        and (target := require_value(link.to_node)) not in ignored
        and (socket := require_value(link.to_socket))
        and not link.is_muted
    )
    items: list[object] = [links]
    for node in sorted(tree.nodes, key=lambda node: node.name):
        if node not in ignored:
            items.append((node.name, node.bl_idname, node.mute))
        if node not in ignored and node.name not in state_nodes:
            items.append([getattr(node, name) for name in _get_option_names(type(node))])
            unlinked = (socket for socket in node.inputs if socket.enabled and not socket.is_linked)
            sockets = node.outputs if node.type in {"VALUE", "RGB"} else unlinked
            values = (get_default_value(socket) for socket in sockets if node.type != "GROUP_OUTPUT")
            items.append([_describe_value(each) for each in values if each and not isinstance(each, ID)])
    return _compute_digest(items)[:16]


@cache
def _get_option_names(node_type: type[Node]) -> list[str]:
    inherited = {each.identifier for each in get_rna_properties(Node)}
    options = (each for each in get_rna_properties(node_type) if each.type in {"ENUM", "STRING"})
    return [each.identifier for each in options if each.identifier not in inherited]


def _compute_digest(description: list[object]) -> str:
    return hashlib.sha256(repr(description).encode()).hexdigest()


def _find_generated_nodes(tree: NodeTree) -> set[Node]:
    return {node for node in filter_with_records(tree.nodes) if get_roles(node) != {OverridesRecord.role}}


def _describe_tree(
    tree: NodeTree, state_nodes: Collection[str] = (), *, enters_groups: bool = True
) -> Iterator[object]:
    animated = {curve.data_path.removesuffix(".default_value") for curve in get_animation_curves(tree)}
    ignored = set() if enters_groups else _find_generated_nodes(tree)
    links = [
        (require_value(link.from_socket).path_from_id(), require_value(link.to_socket).path_from_id())
        for link in tree.links
        if enters_groups or not _is_replaceable(link, ignored)
    ]
    yield sorted(animated), links if enters_groups else sorted(links)
    for node in (node for node in tree.nodes if node not in ignored):
        yield node.bl_idname, node.mute
        if node.name in state_nodes:
            continue
        is_animated = any(path.startswith(node.path_from_id()) for path in animated)
        if not is_animated and (enters_groups or node.type != "GROUP"):
            yield _describe_value(node)
        for socket in node.inputs or node.outputs:
            if not animated or socket.path_from_id() not in animated:
                yield _describe_value(get_default_value(socket))


def _is_replaceable(link: NodeLink, generated_nodes: set[Node]) -> bool:
    """A generated node can stand in for the Random output of a Curves Info node."""
    source = require_value(link.from_node)
    is_random = source.type == "HAIR_INFO" and require_value(link.from_socket).identifier == "Random"
    return is_random or source in generated_nodes or link.to_node in generated_nodes


def _describe_value(value: object, *, is_nested: bool = False) -> object:
    if isinstance(value, int | float | str):
        return value
    if isinstance(value, NodeTree):
        return list(_describe_tree(value))
    if isinstance(value, ID) or (is_nested and isinstance(value, Node)):
        return value.name
    if isinstance(value, bpy_struct):
        names = (name for name in get_setting_names(value) if name != "frame_current")
        return [_describe_value(getattr(value, name), is_nested=True) for name in names]
    if (items := get_items(value)) is not None:
        return [_describe_value(item, is_nested=True) for item in items]
    return value
