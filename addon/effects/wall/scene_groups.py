"""The bakes of a wall that several scenes share.

The wall's ink group holds the default bake. A scene that needs another has a scene group: a copy of the ink
group, which selector nodes inside the ink group substitute for that scene's token.
"""

from collections.abc import Mapping

from bpy.types import (
    Node,
    NodeGroupOutput,
    NodeSocket,
    NodeTree,
    Object,
    Scene,
    ShaderNodeMix,
    ShaderNodeValue,
)

from ...core.nodes import graph
from ...core.scene import drivers, scene_tokens
from ...core.scene.drivers import DriverExpression, DriverVariable
from ...core.scene.render_state import get_editable_scenes
from ...core.scene.rna.nodes import get_node_group
from ...core.scene.rna.values import require_type
from ...core.scene.scene_tokens import DEFAULT_TOKEN
from ...core.storage.orphans import schedule_purge
from ...core.storage.ownership import ContentRecord, is_edited, store_content_hash
from ...core.storage.records import (
    create_record,
    delete_record,
    ensure_record,
    filter_by_role,
    find_record,
    get_record,
)
from . import ink_group
from .records import SceneGroupsRecord, SelectorRecord

_MIX_TYPES = {"VALUE": "FLOAT", "VECTOR": "VECTOR", "RGBA": "RGBA"}  # By the socket's type.
_TOKEN_VARIABLES = {"token": DriverVariable(None, f'["{scene_tokens.TOKEN_KEY}"]', float(DEFAULT_TOKEN))}


def get_scene_groups(root: NodeTree) -> dict[int, NodeTree]:
    """Return the scene groups of the ink group `root`, by token."""
    record = find_record(root, SceneGroupsRecord)
    return {int(token): group for token, group in record.groups.items() if group} if record else {}


def get_read_group(root: NodeTree, scene: Scene) -> NodeTree:
    """Return the group whose bake `scene` renders."""
    groups = get_scene_groups(root)
    return groups.get(scene_tokens.get_read_token(scene, groups), root)


def find_read_group(wall: Object, scene: Scene) -> NodeTree | None:
    root = ink_group.find_ink_group(wall)
    return root and get_read_group(root, scene)


def ensure_write_group(root: NodeTree, wall: Object, scene: Scene) -> NodeTree:
    """Return a group with the bake that `scene` renders, which no other scene of `wall` reads."""
    groups = get_scene_groups(root)
    token = scene_tokens.ensure_write_token(wall, scene, groups)
    if token == DEFAULT_TOKEN:
        return root
    if token not in groups:
        groups[token] = group = require_type(root.copy(), NodeTree)
        group.name, group.use_fake_user = f".{root.name} in {scene.name}", False
        set_scene_groups(group, {})
        _store_hash(group)  # The user's edits stay in `root`, so the purge can delete this copy.
        set_scene_groups(root, groups)
    return groups[token]


def release_scene_groups(root: NodeTree, scene: Scene) -> None:
    """Drop the scene group of `scene`, and those whose token no scene has."""
    scene_tokens.separate_copied_scenes()
    tokens = {scene_tokens.get_scene_token(each) for each in get_editable_scenes() if each != scene}
    set_scene_groups(root, {token: each for token, each in get_scene_groups(root).items() if token in tokens})


def drop_redundant_groups(root: NodeTree) -> None:
    """Drop the scene groups that show the same bake as `root`."""
    groups, state = get_scene_groups(root), ink_group.get_bake_state(root)
    distinct = {token: each for token, each in groups.items() if ink_group.get_bake_state(each) != state}
    set_scene_groups(root, distinct)


def set_scene_groups(root: NodeTree, groups: Mapping[int, NodeTree]) -> None:
    """Store `groups` by token, and add or remove selector nodes to match."""
    if groups:
        stored: dict[str, NodeTree | None] = {str(token): each for token, each in groups.items()}
        ensure_record(root, SceneGroupsRecord).groups = stored
    else:
        delete_record(root, SceneGroupsRecord)
    nodes = filter_by_role(root.nodes, SelectorRecord)
    selected = {SelectorRecord(node).token: get_node_group(node) for node in nodes if node.type == "GROUP"}
    kept_tokens = {token for token, group in groups.items() if selected.get(token) == group}
    outdated = [node for node in nodes if SelectorRecord(node).token not in kept_tokens]
    if not outdated and kept_tokens == groups.keys():
        return
    has_user_edits = is_edited(root)
    _remove_selectors(root, outdated)
    output = next((node for node in root.nodes if isinstance(node, NodeGroupOutput)), None)
    for row, (token, group) in enumerate(groups.items()):
        if output and token not in kept_tokens:
            _add_selector(root, output, token, group, row)
    if not has_user_edits:
        _store_hash(root)
    schedule_purge()


def _store_hash(group: NodeTree) -> None:
    store_content_hash(group, get_record(group, ContentRecord).state_nodes)


def _add_selector(root: NodeTree, output: Node, token: int, group: NodeTree, row: int) -> None:
    """A driver supplies the factor, so that renderers see a constant and discard the other branch."""
    x, y = output.location.x, output.location.y - 400 * (row + 1)
    switch = graph.add_node(root, ShaderNodeValue, (x - 500, y + 100), label="Is This Scene")
    factor = graph.get_output_socket(switch, 0)
    is_selected = DriverExpression(f"token == {token}", _TOKEN_VARIABLES)
    drivers.set_driver(root, factor.path_from_id("default_value"), is_selected)
    reader = graph.add_group_node(root, group, (x - 500, y))
    nodes = [switch, reader]
    for index, target in enumerate(output.inputs):
        source, replacement = graph.get_source_socket(target), reader.outputs.get(target.name)
        if not (source and replacement and (data_type := _MIX_TYPES.get(target.type))):
            continue
        mix = graph.add_node(root, ShaderNodeMix, (x - 220, y - 40 * index), data_type=data_type, hide=True)
        inputs, result = _get_mix_sockets(mix)
        for socket, each in zip(inputs, (factor, source, replacement), strict=True):
            graph.link_sockets(each, socket)
        graph.link_sockets(result, target)
        nodes.append(mix)
    for node in nodes:
        create_record(node, SelectorRecord).token = token


def _remove_selectors(root: NodeTree, nodes: list[Node]) -> None:
    for node in nodes:
        if isinstance(node, ShaderNodeMix):
            (_, default_input, _), result = _get_mix_sockets(node)
            if source := graph.get_source_socket(default_input):
                for target in graph.get_target_sockets(result):
                    graph.link_sockets(source, target)
        drivers.remove_drivers(root, node.path_from_id())
        graph.remove_node(node)


def _get_mix_sockets(node: Node) -> tuple[list[NodeSocket], NodeSocket]:
    """Return the inputs Factor, A and B, and the result. A Mix node has a set for each data type."""
    return [each for each in node.inputs if each.enabled], next(each for each in node.outputs if each.enabled)
