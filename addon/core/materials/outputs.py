"""Builds a material's chain on output nodes of its own.

Renderers prefer an output whose target names them, and exporters follow the active output. The user's
output therefore keeps its links, and the chain branches off the sockets that feed it.
"""

from dataclasses import dataclass
from functools import partial

from bpy.types import Material, Node, NodeSocket, NodeTree, ShaderNodeOutputMaterial, ShaderNodeTree

from ..nodes import graph, library
from ..scene.rna.nodes import get_node_group
from ..scene.rna.values import require_type, require_value
from ..storage.property_overrides import get_user_value, override_property, restore_properties
from ..storage.records import create_record, delete_record, filter_by_role, has_record
from ..transaction import on_rollback, suspend_inverses
from . import analysis
from .records import ChainNodeRecord, get_stages
from .stages import ENGINES, Engine, Stage

_HOLDER = "chain"
_OUTPUT_LABEL = "Sightline: follows your output only with the add-on"


@dataclass(frozen=True)
class _Route:
    """The path to one input of an output node."""

    source: NodeSocket | None  # The user's socket.
    steps: tuple[tuple[str | None, str], ...]  # The library group and the socket name of each stage.


class _Outputs:
    """The output nodes and links of a material at one moment. `NodeSocket.links` is far slower."""

    def __init__(self, tree: NodeTree) -> None:
        self.tree = tree
        self.sources = {link.to_socket: link.from_socket for link in tree.links if not link.is_muted}
        self.chain_nodes = set(filter_by_role(tree.nodes, ChainNodeRecord))
        outputs = [node for node in tree.nodes if isinstance(node, ShaderNodeOutputMaterial)]
        self.chain_outputs = [output for output in outputs if output in self.chain_nodes]
        # The target of each of the user's outputs, without its override.
        self.user_targets = {
            each: get_user_value(each, "target") for each in outputs if each not in self.chain_nodes
        }

    def find_user_output(self, engine: str) -> ShaderNodeOutputMaterial | None:
        """Return the output that `engine` would use with no chain, by the rule of `ntreeShaderOutputNode`."""
        targets = self.user_targets
        outputs = (output for output, target in targets.items() if target in (engine, "ALL"))
        return min(
            outputs, key=lambda each: (targets[each] != engine, not each.is_active_output), default=None
        )

    def get_sources(self, output: Node | None) -> dict[str, NodeSocket]:
        """Return the socket that feeds each linked input of `output`."""
        sockets = output.inputs if output else ()
        return {socket.identifier: source for socket in sockets if (source := self.sources.get(socket))}

    def trace_socket(self, target: NodeSocket) -> _Route:
        source, steps = self.sources.get(target), []
        while source and (node := source.node) and node in self.chain_nodes:
            steps.append((None if node.mute else library.get_source_name(get_node_group(node)), source.name))
            source = self.sources.get(node.inputs[source.name])
        return _Route(source, tuple(reversed(steps)))

    def trace_routes(self, output: Node) -> dict[str, _Route]:
        return {
            socket.identifier: self.trace_socket(socket) for socket in output.inputs if socket in self.sources
        }

    def plan_routes(self, material: Material, stages: list[Stage]) -> dict[Engine, dict[str, _Route]]:
        """Return the routes for each engine that needs an output of its own."""
        plan: dict[Engine, dict[str, _Route]] = {}
        for engine in ENGINES:
            output, plan[engine] = self.find_user_output(engine), {}
            for name, source in self.get_sources(output).items():
                ports = (
                    (stage, _get_port(name, stage, engine, material, require_value(output)))
                    for stage in stages
                )
                plan[engine][name] = _Route(
                    source, tuple((stage.group_name, port) for stage, port in ports if port)
                )
        needed: list[Engine] = [
            engine for engine in ENGINES if any(route.steps for route in plan[engine].values())
        ]
        # Overriding the user's targets affects both engines, so then each needs its own output.
        has_engine_targets = any(target != "ALL" for target in self.user_targets.values())
        return {engine: plan[engine] for engine in (ENGINES if needed and has_engine_targets else needed)}

    def matches_plan(self, plan: dict[Engine, dict[str, _Route]]) -> bool:
        if not plan:
            return not self.chain_nodes
        return len(self.chain_outputs) == len(plan) and all(
            (output := require_type(self.tree, ShaderNodeTree).get_output_node(engine)) in self.chain_outputs
            and self.trace_routes(require_value(output)) == routes
            for engine, routes in plan.items()
        )

    def find_rewired_inputs(self, output: ShaderNodeOutputMaterial) -> list[tuple[NodeSocket, NodeSocket]]:
        """Return where the user has linked a node into the chain, and not into their own output.

        Each pair is an input of the user's output, and the same input of the chain's `output`.
        """
        record, user_output = ChainNodeRecord(output), self.find_user_output(output.target)
        if not (user_output and record.name):  # Format 1 stored neither a name nor the paths.
            return []
        sources, paths = self.get_sources(user_output), record.source_paths
        return [
            (graph.get_input_socket(user_output, name), graph.get_input_socket(output, name))
            for name, route in self.trace_routes(output).items()
            if route.source not in (None, sources.get(name))
            and paths.get(name) == (sources[name].path_from_id() if name in sources else None)
        ]

    def activate_user_output(self) -> None:
        """A click on an output node makes it active, and exporters would then follow the chain."""
        for output in (
            output for output in self.chain_outputs if output.is_active_output and self.user_targets
        ):
            route = self.trace_routes(output).get("Surface")
            source = route and route.source
            user_output = min(
                self.user_targets, key=lambda each: self.get_sources(each).get("Surface") != source
            )
            on_rollback(self.tree, partial(_activate_output, self.tree, output.name))
            _activate_output(self.tree, user_output.name)


def has_output(material: Material) -> bool:
    nodes = material.node_tree.nodes if material.node_tree else ()
    return any(node.type == "OUTPUT_MATERIAL" and not has_record(node, ChainNodeRecord) for node in nodes)


def is_connected(material: Material) -> bool:
    """Return whether each engine renders the user's current shaders through all the material's stages."""
    outputs = _Outputs(require_value(material.node_tree))
    return outputs.matches_plan(outputs.plan_routes(material, get_stages(material)))


def sync_chain(material: Material, groups: dict[str, NodeTree] | None = None) -> None:
    """Rebuild the chain's nodes unless they match the material's stages. `groups` caches library groups."""
    outputs, stages = _Outputs(require_value(material.node_tree)), get_stages(material)
    outputs.activate_user_output()
    if outputs.matches_plan(plan := outputs.plan_routes(material, stages)):
        return
    if outputs.chain_nodes:
        _remove_nodes(outputs)
        _remove_grouped_nodes(outputs.tree)
        if not stages:
            return
        outputs = _Outputs(outputs.tree)
        plan = outputs.plan_routes(material, stages)
    if plan:
        _add_nodes(outputs, plan, stages, {} if groups is None else groups)


def remove_chain(material: Material) -> None:
    """Remove the chain's nodes. What the user has linked into the chain goes to the user's output."""
    outputs = _Outputs(require_value(material.node_tree))
    outputs.activate_user_output()
    _remove_nodes(outputs)


def _add_nodes(
    outputs: _Outputs, plan: dict[Engine, dict[str, _Route]], stages: list[Stage], groups: dict[str, NodeTree]
) -> None:
    tree = outputs.tree
    for output in (output for output, target in outputs.user_targets.items() if target != "ALL"):
        # Of two outputs with the same target, Blender would take the user's.
        override_property(output, "target", "ALL", _HOLDER)
    x, y = next(iter(outputs.user_targets)).location_absolute[:]
    shared_nodes: dict[object, Node] = {}
    for row, (engine, routes) in enumerate(plan.items()):
        sources = {name: require_value(route.source) for name, route in routes.items()}
        for index, stage in enumerate(stages):
            ports = {name: dict(route.steps).get(stage.group_name) for name, route in routes.items()}
            if not (ports := {name: port for name, port in ports.items() if port}):
                continue
            # Engines share a node with the same inputs. Cycles would write the AOVs of both copies.
            key = stage.key, *((port, sources[name]) for name, port in ports.items())
            if key not in shared_nodes:
                group = groups.get(stage.group_name) or library.load_group(stage.group_name)
                groups[stage.group_name] = group
                location = x + 220 + 240 * index, y + 80 - 190 * row
                shared_nodes[key] = _mark_node(graph.add_group_node(tree, group, location, hide=True))
                for name, port in ports.items():
                    graph.link_sockets(sources[name], shared_nodes[key].inputs[port])
            sources |= {name: shared_nodes[key].outputs[port] for name, port in ports.items()}
        location = x + 240 * (len(stages) + 1), y + 120 - 190 * row
        output = graph.add_node(
            tree, ShaderNodeOutputMaterial, location, target=engine, label=_OUTPUT_LABEL, width=330
        )
        _mark_node(
            output, {name: require_value(route.source).path_from_id() for name, route in routes.items()}
        )
        for name, source in sources.items():
            graph.link_sockets(source, graph.get_input_socket(output, name))


def _remove_nodes(outputs: _Outputs) -> None:
    tree, nodes = outputs.tree, outputs.chain_nodes
    for node in list(nodes):
        if (original := tree.nodes.get(ChainNodeRecord(node).name)) in nodes and original != node:
            delete_record(node, ChainNodeRecord)  # The user's duplicate.
            nodes.remove(node)
    # Each pair is a socket of the user's to feed, and the socket of the chain that it takes its source from.
    pairs = [
        (target, target)
        for target, source in outputs.sources.items()
        if target and source and source.node in nodes and target.node not in nodes
    ]
    for output in (output for output in outputs.chain_outputs if output in nodes):
        pairs += outputs.find_rewired_inputs(output)
    for target, start in pairs:
        if source := outputs.trace_socket(start).source:
            graph.link_sockets(source, target)
    for node in [node for node in tree.nodes if node in nodes]:
        graph.remove_node(node)
    restore_properties(outputs.user_targets, _HOLDER)


def _remove_grouped_nodes(tree: NodeTree) -> None:
    """Make Group can have moved nodes of the chain into a group of the user's."""
    nodes = graph.collect_nodes(tree, lambda group: group.is_editable and not library.get_source_name(group))
    for group in {graph.get_tree(node) for node in filter_by_role(nodes, ChainNodeRecord)}:
        _remove_nodes(_Outputs(group))


def _activate_output(tree: NodeTree, name: str) -> None:
    require_type(tree.nodes[name], ShaderNodeOutputMaterial).is_active_output = True


def _mark_node[T: Node](node: T, source_paths: dict[str, str] | None = None) -> T:
    """The node is new, and a rollback removes it with its record."""
    with suspend_inverses():
        record = create_record(node, ChainNodeRecord)
        record.name = node.name
        if source_paths:
            record.source_paths = source_paths
    return node


def _get_port(input_name: str, stage: Stage, engine: Engine, material: Material, output: Node) -> str | None:
    """Return the sockets of the stage's group that the input `input_name` of `output` passes through."""
    if engine not in stage.engines or input_name not in ("Surface", "Volume"):
        return None
    if input_name == "Surface":
        return "Shader"
    if stage.volumes != "UNEVEN":
        return "Volume" if stage.volumes == "ALL" else None
    # A hole makes a homogeneous volume heterogeneous, which costs Cycles many seconds in each render.
    if (kind := analysis.classify_volume(material, output)) == "FOG":
        return None
    return "Filling" if kind == "FILLING" and engine == "CYCLES" else "Volume"
