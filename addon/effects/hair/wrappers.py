"""Wrapper groups for the stock groups that must react to the cull.

A wrapper has the stock group's interface and contains it unchanged, so the user's modifier keeps its
name, inputs and keyframes. With no cull before it, a wrapper has no effect. A group whose nodes, links or
sockets differ from those that this module builds has been edited, and belongs to the user.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

import bpy
from bpy.types import (
    Modifier,
    Node,
    NodeGroupInput,
    NodeGroupOutput,
    NodesModifier,
    NodeSocket,
    NodeTree,
    Object,
)

from ...core.nodes import graph, library
from ...core.nodes.library import GroupRecord
from ...core.nodes.sockets import set_inputs
from ...core.scene.rna.application import get_interface_sockets
from ...core.scene.rna.nodes import get_animation_curves, get_node_group
from ...core.scene.rna.values import require_type, require_value
from ...core.scene.rna.writes import set_attribute
from ...core.storage.records import delete_all_records, filter_local_by_role
from .wrapper_trees import build_wrapper_tree

WRAPPER = "Sightline Hair Wrapper"
# The library groups before and after the stock group.
GENERATOR_GROUPS = "Sightline Hair Mask", "Sightline Hair Mark"
CLUMP_GROUPS = "Sightline Hair Clumps", "Sightline Hair Dismiss"
DUPLICATE_GROUPS = "Sightline Hair Tufts", "Sightline Hair Mark Tufts"


@dataclass(frozen=True)
class Wrapper:
    """The nodes of an unedited wrapper, in the order of their links."""

    group_input: Node
    before: Node
    stock: Node
    after: Node
    group_output: Node

    @property
    def stock_group(self) -> NodeTree:
        return require_value(get_node_group(self.stock))

    @property
    def is_generator(self) -> bool:
        return library.get_source_name(get_node_group(self.before)) == GENERATOR_GROUPS[0]

    @property
    def is_clump(self) -> bool:
        return library.get_source_name(get_node_group(self.before)) == CLUMP_GROUPS[0]


def find_wrapper(modifier: Modifier) -> Wrapper | None:
    """Return the modifier's wrapper, unless it has none or the user has edited it."""
    tree = get_node_group(modifier)
    return parse_wrapper(tree) if tree and library.get_source_name(tree) == WRAPPER else None


def iter_wrappers(obj: Object) -> Iterator[tuple[Modifier, Wrapper]]:
    return ((modifier, wrapper) for modifier in obj.modifiers if (wrapper := find_wrapper(modifier)))


def wrap_modifiers(
    generator: NodesModifier | None,
    clumps: Sequence[NodesModifier],
    duplicates: Sequence[NodesModifier],
    templates: dict[NodeTree, NodeTree],
) -> None:
    """Wrap the modifiers after a Cull modifier.

    `templates` maps stock groups to wrappers to copy, because each node edit costs in proportion to the file.
    """
    if generator:
        _wrap_modifier(generator, GENERATOR_GROUPS, templates)
    for clump in clumps:
        set_inputs(
            _wrap_modifier(clump, CLUMP_GROUPS, templates).after, {"Is Last Clump": clump == clumps[-1]}
        )
    for duplicate in duplicates:
        _wrap_modifier(duplicate, DUPLICATE_GROUPS, templates)


def _wrap_modifier(
    modifier: NodesModifier, source_names: tuple[str, str], templates: dict[NodeTree, NodeTree]
) -> Wrapper:
    """Put the modifier's group between the library groups `source_names`."""
    stock_group = require_value(modifier.node_group)
    if template := templates.get(stock_group):
        tree = _copy_wrapper(template)
    else:
        tree = templates[stock_group] = _create_wrapper(stock_group, source_names)
    set_attribute(modifier, "node_group", tree)
    return require_value(parse_wrapper(tree))


def replace_wrapper(modifier: NodesModifier) -> Wrapper:
    """Give `modifier` a copy of its wrapper with no centers. A duplicate of the groom can share the first."""
    set_attribute(modifier, "node_group", _copy_wrapper(require_value(modifier.node_group)))
    return require_value(find_wrapper(modifier))


def _copy_wrapper(source: NodeTree) -> NodeTree:
    tree = require_type(source.copy(), NodeTree)
    if "Centers" in (before := require_value(parse_wrapper(tree)).before).inputs:
        set_inputs(before, {"Centers": None})
    return tree


def _create_wrapper(stock_group: NodeTree, source_names: tuple[str, str]) -> NodeTree:
    with build_wrapper_tree(stock_group, WRAPPER) as tree:
        wrapper = Wrapper(
            graph.add_node(tree, NodeGroupInput, (-600, 0)),
            graph.add_group_node(tree, library.load_group(source_names[0]), (-300, 380)),
            graph.add_group_node(tree, stock_group, name="Stock"),
            graph.add_group_node(tree, library.load_group(source_names[1]), (300, 0)),
            graph.add_node(tree, NodeGroupOutput, (600, 0)),
        )
        for target, source in _plan_links(wrapper).items():
            graph.link_sockets(source, target)
    return tree


def unwrap_modifiers(obj: Object) -> None:
    """An edited wrapper stays on its modifier."""
    for modifier, wrapper in iter_wrappers(obj):
        set_attribute(modifier, "node_group", wrapper.stock_group)


def disown_edited_wrappers() -> None:
    """Make the edited wrappers the user's, so that no purge deletes them."""
    trees = filter_local_by_role(bpy.data.node_groups, GroupRecord)
    edited = [tree for tree in trees if library.get_source_name(tree) == WRAPPER and not parse_wrapper(tree)]
    for tree, users in bpy.data.user_map(subset=edited).items() if edited else ():
        delete_all_records(tree)
        if not users:
            set_attribute(tree, "use_fake_user", True)
    for tree in edited:
        for node in (
            *graph.find_group_nodes(tree, GENERATOR_GROUPS[0]),
            *graph.find_group_nodes(tree, CLUMP_GROUPS[0]),
        ):
            if socket := node.inputs.get("Centers"):
                set_attribute(socket, "default_value", None)


def parse_wrapper(tree: NodeTree) -> Wrapper | None:
    """The nodes are identified by their types and groups, so their names and layout are not edits."""
    nodes = {library.get_source_name(get_node_group(node)) or node.type: node for node in tree.nodes}
    before, after = next(
        (each for each in (GENERATOR_GROUPS, DUPLICATE_GROUPS) if each[0] in nodes), CLUMP_GROUPS
    )
    keys = "GROUP_INPUT", before, "GROUP", after, "GROUP_OUTPUT"
    if len(tree.nodes) != len(keys) or nodes.keys() != set(keys):
        return None
    wrapper = Wrapper(*(nodes[key] for key in keys))
    if get_node_group(wrapper.stock) is None or any(node.mute for node in tree.nodes):
        return None
    links = {link.to_socket: link.from_socket for link in tree.links if not link.is_muted}
    is_unedited = links == _plan_links(wrapper) and _get_sockets(tree) <= _get_sockets(wrapper.stock_group)
    return wrapper if is_unedited and not get_animation_curves(tree) else None


def _get_sockets(tree: NodeTree) -> set[tuple[str, str]]:
    sockets = (*get_interface_sockets(tree), *get_interface_sockets(tree, "OUTPUT"))
    return {(socket.identifier, socket.name) for socket in sockets}


def _plan_links(wrapper: Wrapper) -> dict[NodeSocket, NodeSocket]:
    """Map each linked input socket to its source. A later pair replaces an earlier one.

    The group before the stock group reads the modifier's inputs and overrides the stock group's, by name
    and type. Before Blender 5.2, a generator has a geometry and an object that are both named Surface.
    """
    before, stock, after = wrapper.before, wrapper.stock, wrapper.after
    links: dict[NodeSocket, NodeSocket] = {}
    by_identifier, by_name = attrgetter("identifier"), attrgetter("name", "type")
    for source_node, target_node, get_key in (
        (wrapper.group_input, stock, by_identifier),
        (stock, wrapper.group_output, by_identifier),
        (wrapper.group_input, before, by_name),
        (before, stock, by_name),
    ):
        sources = {get_key(socket): socket for socket in source_node.outputs}
        targets = {get_key(socket): socket for socket in target_node.inputs}
        links |= {socket: sources[name] for name, socket in targets.items() if name in sources}
    for source_node, target_node in (
        (wrapper.group_input, before),
        (stock, after),
        (after, wrapper.group_output),
    ):
        links |= dict(zip(target_node.inputs[:1], source_node.outputs[:1], strict=False))
    reads_surface_object = before.inputs.get("Surface") in links
    for name in ("Applied", "Fingerprint", *["Keep Surface"] * reads_surface_object):
        if name in before.outputs and name in after.inputs:
            links[after.inputs[name]] = before.outputs[name]
    return links
