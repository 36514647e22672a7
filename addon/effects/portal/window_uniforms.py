"""The uniform array through which shaders read the windows."""

from dataclasses import dataclass

from bpy.types import Image, Node, Object, Scene, ShaderNodeTexImage, ViewLayer

from ...core.nodes import graph, library
from ...core.nodes.uniforms import Element, UniformArray, mark_generated
from ...core.scene.drivers import (
    DriverExpression,
    DriverVariable,
    create_column_expressions,
    has_driver,
    set_driver,
)
from ...core.scene.objects import HelperRecord
from ...core.scene.render_state import get_rendered_layer_objects
from ...core.scene.rna.values import require_value
from ...core.scene.rna.writes import delete_custom_property, set_custom_property
from ...core.storage.records import find_record, has_record
from .derived_data import Synchronizer
from .expressions import create_entered_expression, create_mirrored_expression
from .inventory import Window
from .records import PaneRecord, get_pane_key, get_portals, get_worlds
from .worlds import WorldSlot

_WINDOWS = UniformArray(
    "sightline_portal", ("Center", "U", "V", "Offset"), "Sightline Window Slot", "Sightline Portal Windows"
)


@dataclass(frozen=True)
class WindowElement:
    window: Window
    pane: Object
    slot: WorldSlot

    @property
    def index(self) -> int:
        return PaneRecord(self.pane).element_index


def write_uniforms(scene: Scene, elements: list[WindowElement]) -> None:
    _WINDOWS.write_uniforms(scene, {element.index: _describe_element(element, scene) for element in elements})
    for layer in scene.view_layers:
        keys = _get_disabled_keys(layer, scene, elements)
        changes = [delete_custom_property(layer, key) for key in _get_layer_keys(layer) - keys]
        changes += [set_custom_property(layer, key, [0.0] * 4) for key in sorted(keys)]
        if any(changes):
            scene.update_tag()


def update_entered_drivers(scene: Scene) -> None:
    """Make the elements of the last refresh read the walk-in of `scene`."""
    sync = Synchronizer(is_dry_run=True)
    for portal in get_portals(scene):
        for face in get_worlds(portal):
            record = find_record(sync.find_block(portal, get_pane_key(face)), PaneRecord)
            if record and (key := _WINDOWS.get_key(record.element_index, "U")) in scene:
                set_driver(scene, f'["{key}"]', create_entered_expression(portal, face, scene), 3)


def create_entered_variable(pane: Object) -> DriverVariable:
    """Return whether the camera of the rendered scene is behind `pane`. Scenes can share a pane."""
    return DriverVariable(None, f'["{_WINDOWS.get_key(PaneRecord(pane).element_index, "U")}"][3]')


def sync_readers(elements: list[WindowElement]) -> None:
    """`elements` are those of the whole file."""
    outlines = {element.index: PaneRecord(element.pane).outline for element in elements}
    for index, reader in _WINDOWS.build_readers(outlines, force=_get_outlines() != outlines).items():
        if image := outlines[index]:
            _add_outline_nodes(reader, image)


def is_current(scene: Scene, elements: list[WindowElement]) -> bool:
    """Return whether the scene has as many elements as `elements`, and shaders read each of them."""
    expected = {element.index: PaneRecord(element.pane).outline for element in elements}
    is_read = expected.items() <= _get_outlines().items()
    return (
        is_read
        and _WINDOWS.count_elements(scene) == len(elements)
        and all(
            _get_layer_keys(each) == _get_disabled_keys(each, scene, elements) for each in scene.view_layers
        )
        and all(_has_entered_driver(scene, element) for element in elements)
    )


def _has_entered_driver(scene: Scene, element: WindowElement) -> bool:
    expression = create_entered_expression(element.window.portal, element.window.face, scene)
    return has_driver(scene, f'["{_WINDOWS.get_key(element.index, "U")}"]', expression, 3)


def _get_disabled_keys(layer: ViewLayer, scene: Scene, elements: list[WindowElement]) -> set[str]:
    """Return the keys of the windows that `layer` does not render. Its properties override the scene's."""
    if not elements or has_record(layer, HelperRecord):
        return set()
    visible = get_rendered_layer_objects(layer, scene)
    hidden = (element for element in elements if element.pane not in visible)
    return {_WINDOWS.get_key(element.index, field) for element in hidden for field in _WINDOWS.fields}


def _get_layer_keys(layer: ViewLayer) -> set[str]:
    return {key for key in layer.keys() if key.startswith(_WINDOWS.prefix)}  # noqa: SIM118


def _get_outlines() -> dict[int, Image | None]:
    outlines: dict[int, Image | None] = {}
    for index, reader in _WINDOWS.get_readers().items():
        source = graph.get_source_socket(reader.inputs["Shape"])
        outlines[index] = (
            source.node.image if source and isinstance(source.node, ShaderNodeTexImage) else None
        )
    return outlines


def _add_outline_nodes(reader: Node, image: Image) -> None:
    tree, x = graph.get_tree(reader), reader.location.x - 200
    group = library.load_group("Sightline Window Place")
    coordinates = mark_generated(graph.add_group_node(tree, group, (x, 620)))
    for socket in coordinates.inputs:
        graph.link_sockets(require_value(graph.get_source_socket(reader.inputs[socket.name])), socket)
    texture = mark_generated(
        graph.add_node(tree, ShaderNodeTexImage, (x, 400), image=image, extension="EXTEND")
    )
    graph.link_sockets(coordinates.outputs[0], graph.get_input_socket(texture, 0))
    graph.link_sockets(graph.get_output_socket(texture, "Color"), reader.inputs["Shape"])


def _describe_element(element: WindowElement, scene: Scene) -> Element:
    pane, window = element.pane, element.window
    hidden = {"hidden": DriverVariable(pane, "hide_render", 1.0)}
    return {
        "Center": [
            *create_column_expressions(pane, 3),
            DriverExpression(f"{float(element.slot.index)} * (not hidden)", hidden),
        ],
        "U": [
            *create_column_expressions(pane, 0),
            create_entered_expression(window.portal, window.face, scene),
        ],
        "V": [*create_column_expressions(pane, 1), create_mirrored_expression(pane)],
        "Offset": [*element.slot.offset, 0.0],
    }
