"""The Color Ramp node that colors a trail by its age, between the ink group and the Look node."""

from collections.abc import Sequence

from bpy.types import ColorRamp, Material, Node, NodeTree, ShaderNodeValToRGB

from ...core.nodes import graph
from ...core.scene.rna.render_settings import set_ramp_element_color
from ...core.scene.rna.values import is_equal, read_floats, require_type, require_value
from ...core.scene.rna.writes import create_resolver
from ...core.storage.ownership import ContentRecord
from ...core.storage.records import find_record
from ...core.transaction import on_rollback
from .looks import DEFAULT_RAMP, Stop


def find_ramp_node(look: Node) -> ShaderNodeValToRGB | None:
    source = (target := look.inputs.get("Age Color")) and graph.get_source_socket(target)
    return source.node if source and isinstance(source.node, ShaderNodeValToRGB) else None


def find_ramp(look: Node) -> ColorRamp | None:
    return (node := find_ramp_node(look)) and node.color_ramp


def has_had_ramp(material: Material) -> bool:
    """A material of version 0.1.0 has only the Look node among its state nodes."""
    record = find_record(material, ContentRecord)
    return record is None or len(record.state_nodes) > 1


def can_add_ramp(ink: Node, look: Node) -> bool:
    return "Age" in ink.outputs and "Age Color" in look.inputs and not look.inputs["Age Color"].is_linked


def add_ramp(material: Material, ink: Node, look: Node) -> None:
    """Also link the outputs that an earlier library revision lacked."""
    tree = require_value(material.node_tree)
    for name in ("Age", "Trail Color", "Has Trail Color", "Position"):
        if not look.inputs[name].is_linked:
            graph.link_sockets(ink.outputs[name], look.inputs[name])
    node = _add_ramp_node(tree, (ink.location.x - 40, ink.location.y - 400))
    set_stops(require_value(require_type(node, ShaderNodeValToRGB).color_ramp), DEFAULT_RAMP)
    graph.link_sockets(ink.outputs["Age"], node.inputs[0])
    graph.link_sockets(node.outputs[0], look.inputs["Age Color"])
    graph.link_sockets(node.outputs[1], look.inputs["Age Alpha"])
    if record := find_record(material, ContentRecord):
        record.state_nodes = [*record.state_nodes[:1], node.name]


def set_stops(ramp: ColorRamp, stops: Sequence[Stop]) -> None:
    previous = [(each.position, read_floats(each.color)) for each in ramp.elements]
    if not is_equal([[position, list(color)] for position, color in previous], stops):
        _write_stops(ramp, stops)
        resolve = create_resolver(ramp)
        on_rollback(ramp, lambda: _write_stops(resolve(), previous))


def _add_ramp_node(tree: NodeTree, location: tuple[float, float]) -> Node:
    return graph.add_node(tree, ShaderNodeValToRGB, location, label="Color by Age")


def _write_stops(ramp: ColorRamp, stops: Sequence[Stop]) -> None:
    while len(ramp.elements) > 1:
        ramp.elements.remove(ramp.elements[-1])
    ramp.elements[0].position = stops[0][0]
    set_ramp_element_color(ramp.elements[0], stops[0][1])
    for position, color in stops[1:]:
        set_ramp_element_color(ramp.elements.new(position), color)
