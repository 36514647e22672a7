"""Uniforms: how shaders receive the positions and settings of objects.

An element of a uniform array is a few four-float custom properties of the scene, which drivers fill and
Attribute nodes read. Moving a target or a window therefore recompiles nothing, and each scene has its own.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from bpy.types import Node, NodeGroupOutput, NodeTree, Scene, ShaderNodeAttribute

from ..scene import drivers
from ..scene.drivers import DriverExpression
from ..scene.rna.values import read_floats
from ..scene.rna.writes import delete_custom_property, set_attribute, set_custom_property
from ..storage.codecs import INTEGER
from ..storage.records import Field, Record, create_record, filter_by_role, get_record
from . import graph, library

type Element = Mapping[str, Sequence[float | DriverExpression]]


class GeneratedNodeRecord(Record, role="generated"):
    """On a node that a refresh adds to a library group. Any other node there is the user's."""


@dataclass(frozen=True)
class UniformArray:
    """`reader_group` is the library group that reads one element, and `array_group` chains the readers.

    A reader takes each field as a vector, named `Field`, and its fourth float, `Field W`. Its outputs
    feed the inputs of the same name on the next reader, and the last reader feeds the array's outputs.
    """

    prefix: str
    fields: tuple[str, ...]
    reader_group: str
    array_group: str

    def get_key(self, index: int, field: str) -> str:
        return f"{self.prefix}{index}_{field.lower()}"

    def count_elements(self, scene: Scene) -> int:
        return sum(key.endswith(f"_{self.fields[0].lower()}") for key in self._get_stored_keys(scene))

    def write_uniforms(self, scene: Scene, elements: Mapping[int, Element]) -> None:
        """Replace the scene's elements. An absent element reads as zeros, which readers treat as unused."""
        properties = {
            self.get_key(index, field): channels
            for index, element in elements.items()
            for field, channels in element.items()
        }
        is_changed = False
        for key in self._get_stored_keys(scene) - properties.keys():
            drivers.remove_drivers(scene, f'["{key}"]')
            is_changed |= delete_custom_property(scene, key)
        for key, channels in properties.items():
            is_changed |= _write_channels(scene, key, channels)
        if is_changed:
            scene.update_tag()

    def build_readers(self, indices: Iterable[int], *, force: bool = False) -> dict[int, Node]:
        """Give the array group one reader for each index, so that unused elements cost nothing.

        Returns the new readers. If the group already has these readers it is unchanged, unless `force`.
        """
        tree, indices = library.find_group(self.array_group), sorted(set(indices))
        if tree is None or (not force and indices == sorted(self.get_readers())):
            return {}
        remove_generated_nodes(tree)
        output, readers = graph.get_node_by_type(tree, NodeGroupOutput), {}
        for column, index in enumerate(indices):
            readers[index] = self._add_reader(tree, index, column * 300)
        set_attribute(output, "location", (len(indices) * 300, 0))
        for source, target in pairwise([*readers.values(), output]):
            for socket in source.outputs:
                graph.link_sockets(socket, target.inputs[socket.name])
        return readers

    def get_readers(self) -> dict[int, Node]:
        nodes = graph.find_group_nodes(library.find_group(self.array_group), self.reader_group)
        return {get_record(node, _ReaderRecord).index: node for node in filter_by_role(nodes, _ReaderRecord)}

    def _add_reader(self, tree: NodeTree, index: int, x: float) -> Node:
        group = library.load_group(self.reader_group)
        reader = mark_generated(graph.add_group_node(tree, group, (x, 0), label=f"Element {index}"))
        create_record(reader, _ReaderRecord).index = index
        for row, field in enumerate(self.fields):
            add_field_reader(reader, field, self.get_key(index, field), (x - 180, -420 - 180 * row))
        return reader

    def _get_stored_keys(self, scene: Scene) -> set[str]:
        return {key for key in scene.keys() if key.startswith(self.prefix)}  # noqa: SIM118


class _ReaderRecord(Record, role="uniform_reader"):
    index = Field("index", INTEGER)


def add_field_reader(reader: Node, field: str, key: str, location: tuple[float, float]) -> None:
    """Link the scene's property `key` to the inputs `field` and `field W` of `reader`."""
    attribute = graph.add_node(
        graph.get_tree(reader), ShaderNodeAttribute, location, attribute_type="VIEW_LAYER", attribute_name=key
    )
    graph.link_sockets(graph.get_output_socket(mark_generated(attribute), "Vector"), reader.inputs[field])
    graph.link_sockets(graph.get_output_socket(attribute, "Alpha"), reader.inputs[f"{field} W"])


def mark_generated[T: Node](node: T) -> T:
    create_record(node, GeneratedNodeRecord)
    return node


def remove_generated_nodes(tree: NodeTree) -> None:
    for node in filter_by_role(tree.nodes, GeneratedNodeRecord):
        graph.remove_node(node)


def _write_channels(scene: Scene, key: str, channels: Sequence[float | DriverExpression]) -> bool:
    current = read_floats(scene[key]) if key in scene else (0.0,) * len(channels)
    values = [
        value if isinstance(channel, DriverExpression) else float(channel)
        for value, channel in zip(current, channels, strict=True)
    ]
    is_changed = set_custom_property(scene, key, values)
    for index, channel in enumerate(channels):
        if isinstance(channel, DriverExpression):
            is_changed |= drivers.set_driver(scene, f'["{key}"]', channel, index)
    return is_changed
