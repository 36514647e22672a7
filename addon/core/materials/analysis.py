"""What the user's own nodes make a material do."""

from typing import Literal

import bpy
from bpy.types import Material, Node, NodeSocket

from ..nodes import graph, library
from ..scene.rna.nodes import get_animated_paths, get_default_value, get_node_group

# A thin homogeneous volume, a homogeneous one that only refraction enters, and any other.
type VolumeKind = Literal["FOG", "FILLING", "SMOKE"]

_TRANSPARENT_TYPES = {"BSDF_TRANSPARENT", "BSDF_GLASS", "BSDF_REFRACTION", "BSDF_RAY_PORTAL"}
_VARYING_TYPES = {"ATTRIBUTE", "CAMERA", "NEW_GEOMETRY", "SCRIPT", "UVMAP", "VERTEX_COLOR", "VOLUME_INFO"}
_MAX_FOG_DENSITY = 0.5  # A character is still visible from a few meters.


def get_user_nodes(material: Material) -> list[Node]:
    return graph.collect_nodes(material.node_tree, lambda group: library.get_source_name(group) is None)


def can_vary(socket: NodeSocket) -> bool:
    """Return whether an input is linked, keyed or driven, so that its current value decides nothing."""
    if socket.is_linked:
        return True
    paths = get_animated_paths(graph.get_tree(socket))
    return bool(paths) and socket.path_from_id("default_value") in paths


def can_exceed(node: Node, input_name: str, limit: float) -> bool:
    socket = node.inputs[input_name]
    return can_vary(socket) or get_default_value(socket) > limit


def is_transparent(material: Material) -> bool:
    return any(
        node.type in _TRANSPARENT_TYPES
        or _has_alpha(node)
        or (node.type == "BSDF_PRINCIPLED" and can_exceed(node, "Transmission Weight", 0))
        for node in get_user_nodes(material)
    )


def has_emission(material: Material) -> bool:
    for node in get_user_nodes(material):
        if node.type in {"EMISSION", "EEVEE_SPECULAR"}:
            return True
        if node.type == "BSDF_PRINCIPLED" and can_exceed(node, "Emission Strength", 0):
            color = node.inputs["Emission Color"]
            if can_vary(color) or any(get_default_value(color)[:3]):
                return True
    return False


def classify_volume(material: Material, output: Node) -> VolumeKind:
    nodes = _collect_upstream_nodes(output.inputs["Volume"])
    is_on_grid = any(material in list(volume.materials) for volume in bpy.data.volumes)
    if is_on_grid or any(node.type in _VARYING_TYPES or node.type.startswith("TEX_") for node in nodes):
        return "SMOKE"
    surface = _collect_upstream_nodes(output.inputs["Surface"])
    if surface and not any(node.type == "BSDF_TRANSPARENT" or _has_alpha(node) for node in surface):
        return "FILLING"
    is_dense = any(
        "Density" not in node.inputs or can_exceed(node, "Density", _MAX_FOG_DENSITY)
        for node in nodes
        if "VOLUME" in node.type
    )
    return "SMOKE" if is_dense else "FOG"


def _has_alpha(node: Node) -> bool:
    return node.type == "BSDF_PRINCIPLED" and (
        can_vary(node.inputs["Alpha"]) or get_default_value(node.inputs["Alpha"]) < 1
    )


def _collect_upstream_nodes(socket: NodeSocket) -> list[Node]:
    """Return the user's nodes that feed `socket`, with the contents of their groups."""
    found: dict[Node, list[Node]] = {}
    pending = [socket]
    while pending:
        if (source := graph.get_source_socket(pending.pop())) and (node := source.node) and node not in found:
            group = get_node_group(node)
            is_managed = library.get_source_name(group) is not None
            found[node] = [] if is_managed else [node, *graph.collect_nodes(group)]
            pending += [each for each in node.inputs if not is_managed or each.name == source.name]
    return [node for nodes in found.values() for node in nodes]
