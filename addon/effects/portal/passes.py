"""A depth pass that is correct inside windows, and a matte for each world."""

from collections.abc import Mapping

from bpy.types import Collection, Node, NodeGroupInput, NodeTree, ShaderNodeMath, ShaderNodeOutputAOV

from ...core.nodes import graph, library
from ...core.nodes.uniforms import GeneratedNodeRecord, mark_generated, remove_generated_nodes
from ...core.scene.rna.writes import set_attribute
from ...core.storage.codecs import LINES
from ...core.storage.records import Field, Record, ensure_record, filter_by_role
from .inventory import SceneInventory

_DEPTH_AOV = "Portal Depth"
_MAX_AOV_NAME_BYTES = 63


class _MattesRecord(Record, role="portal_mattes"):
    """On the library group: the index and the AOV of each world, then the number of generated nodes."""

    description = Field("description", LINES)


def get_aov_names(inventory: SceneInventory) -> list[str]:
    is_enabled = inventory.worlds and inventory.has_passes
    return [_DEPTH_AOV, *map(_get_matte_name, inventory.worlds)] if is_enabled else []


def sync_mattes(world_indices: Mapping[Collection, int]) -> None:
    if (tree := library.find_group("Sightline Portal Mattes")) is None:
        return
    mattes = sorted((index, _get_matte_name(world)) for world, index in world_indices.items())
    record = ensure_record(tree, _MattesRecord)
    if record.description != _describe_mattes(tree, mattes):
        remove_generated_nodes(tree)
        _add_nodes(tree, mattes)
        record.description = _describe_mattes(tree, mattes)


def _get_matte_name(world: Collection) -> str:
    """Blender replaces the periods in an AOV's name, and a node's name for it must match."""
    return f"World {world.name}".replace(".", "_").encode()[:_MAX_AOV_NAME_BYTES].decode(errors="ignore")


def _describe_mattes(tree: NodeTree, mattes: list[tuple[int, str]]) -> list[str]:
    return [*map(repr, mattes), str(len(filter_by_role(tree.nodes, GeneratedNodeRecord)))]


def _add_nodes(tree: NodeTree, mattes: list[tuple[int, str]]) -> None:
    index_socket = graph.get_output_socket(mark_generated(graph.add_node(tree, NodeGroupInput, (-300, 0))), 0)
    # Worlds can have the same name, as when they come from two libraries. They then feed one AOV.
    last_nodes: dict[str, Node] = {}
    for row, (index, name) in enumerate(mattes):
        compare = _add_math_node(tree, "COMPARE", (0, -200 * row), float(index), 0.5)
        maximum = _add_math_node(tree, "MAXIMUM", (300, -200 * row), 0.0)
        graph.link_sockets(index_socket, compare.inputs[0])
        graph.link_sockets(compare.outputs[0], maximum.inputs[0])
        if name in last_nodes:
            graph.link_sockets(last_nodes[name].outputs[0], maximum.inputs[1])
        last_nodes[name] = maximum
    for name, node in last_nodes.items():
        output = mark_generated(
            graph.add_node(tree, ShaderNodeOutputAOV, (600, node.location.y), aov_name=name)
        )
        graph.link_sockets(node.outputs[0], graph.get_input_socket(output, "Value"))


def _add_math_node(tree: NodeTree, operation: str, location: tuple[float, float], *constants: float) -> Node:
    """`constants` are the values of the inputs after the first."""
    node = mark_generated(graph.add_node(tree, ShaderNodeMath, location, operation=operation))
    for index, value in enumerate(constants, 1):
        set_attribute(graph.get_input_socket(node, index), "default_value", value)
    return node
