"""A wall's ink group: its own copy of the library's template, which reads its bake."""

from collections.abc import Mapping, Sequence
from uuid import uuid4

import bpy
from bpy.types import (
    Image,
    ImageUser,
    Material,
    Node,
    NodeTree,
    Object,
    ShaderNodeAttribute,
    ShaderNodeCombineXYZ,
    ShaderNodeGroup,
    ShaderNodeMapping,
    ShaderNodeTexCoord,
    ShaderNodeTexImage,
    ShaderNodeValue,
)

from ...core.nodes import graph, library
from ...core.nodes.library import GroupRecord
from ...core.nodes.sockets import set_inputs
from ...core.scene import drivers
from ...core.scene.drivers import IS_EEVEE, SCENE_FRAME, DriverExpression
from ...core.scene.library_overrides import get_reference
from ...core.scene.rna.nodes import get_default_value, get_node_group
from ...core.scene.rna.values import require_type, require_value
from ...core.scene.rna.writes import set_attribute, set_attributes, set_custom_property
from ...core.storage.orphans import mark_purgeable, schedule_purge
from ...core.storage.records import create_record, find_record, get_record, has_record
from . import geometry, shell
from .records import BakedImageRecord, BakeLayout, BakeRecord, WallRecord

TEMPLATE_NAME, _CURVED_TEMPLATE_NAME = "Sightline Ink", "Sightline Curved Ink"
SOURCE_NAME = "Sightline Ink of a Wall"
MAP_LAYER, DISTANCE_LAYER = "Map", "Distance"  # Of a curved wall. The map is one image, and not a sequence.
# The image nodes that read each layer of a bake.
_LAYER_NODES = {
    **{layer: [layer] for layer in ("Line", "Trail", "Age")},
    DISTANCE_LAYER: ["Distance", "Distance Corner", "Distance Size"],
    MAP_LAYER: [f"Map {number}" for number in range(1, 7)],
}

# A custom property of each state node, with its name in the template, so that the user can rename it.
# It is not a record, because content hashes skip the nodes that have one.
_STATE_NODE_KEY = "sightline_state_node"


def _list_layer_nodes(*layers: str) -> dict[str, type[Node]]:
    names = [name for layer in layers for name in _LAYER_NODES[layer]]
    atlases = [f"{name} Atlas" for name in names if name not in _LAYER_NODES[MAP_LAYER]]
    return {**dict.fromkeys(names, ShaderNodeTexImage), **dict.fromkeys(atlases, ShaderNodeGroup)}


_COMMON_NODES: dict[str, type[Node]] = {
    "Wall": ShaderNodeTexCoord,
    **dict.fromkeys(("Several Inks", "Baked", "Cell"), ShaderNodeValue),
    **_list_layer_nodes("Line", "Trail"),
}
_FLAT_NODES = _COMMON_NODES | {"Bounds": ShaderNodeMapping}
_AGE_NODES = _list_layer_nodes("Age") | dict.fromkeys(("Has Age", "Has Colors"), ShaderNodeValue)
_CURVED_NODES: dict[str, type[Node]] = {
    **_COMMON_NODES,
    **_AGE_NODES,
    **_list_layer_nodes(MAP_LAYER, DISTANCE_LAYER),
    **dict.fromkeys(
        ("Map Rows", "Corner Counts", "Grid X", "Grid Y", "Grid Z", "Grid Shape"), ShaderNodeCombineXYZ
    ),
}
# A linked or an edited group of an earlier library revision has only `_FLAT_NODES`, and works with those.
_STATE_NODE_TYPES = (
    _FLAT_NODES | _CURVED_NODES | {"Stale": ShaderNodeAttribute, "Aspect": ShaderNodeCombineXYZ}
)
STALE_KEY_PREFIX = "sightline_stale_"


def find_ink_group(wall: Object) -> NodeTree | None:
    """Return the wall's recorded group, or the copy of it that the user has put in the wall's material."""
    recorded = get_record(wall, WallRecord).ink_group
    nodes = (
        node
        for each in get_slot_materials(wall)
        for node in graph.find_group_nodes(each.node_tree, SOURCE_NAME)
    )
    shown = [require_value(get_node_group(node)) for node in nodes]
    if recorded in shown:
        return recorded
    owner = _find_owner(recorded) if recorded else wall
    return next((group for group in shown if _find_owner(group) == owner), recorded)


def get_slot_materials(wall: Object) -> list[Material]:
    return [slot.material for slot in wall.material_slots if slot.material]


def is_shared(group: NodeTree, wall: Object) -> bool:
    """Return whether `group` was made for another wall, of which `wall` is a duplicate."""
    return "Wall" in _find_state_nodes(group) and _find_owner(group) not in (wall, get_reference(wall))


def is_curved_group(group: NodeTree) -> bool:
    record = find_record(group, GroupRecord)
    return record is not None and record.template_name == _CURVED_TEMPLATE_NAME


def fits_wall(group: NodeTree, wall: Object) -> bool:
    """Return whether `group` is of the wall's kind, and has all its state nodes."""
    return is_curved_group(group) == shell.is_curved(wall) and not get_missing_nodes(group)


def get_missing_nodes(group: NodeTree) -> list[str]:
    """Return the names of the state nodes that the user has deleted."""
    nodes = _find_state_nodes(group)
    return [name for name in (_CURVED_NODES if is_curved_group(group) else _FLAT_NODES) if name not in nodes]


def get_images(group: NodeTree) -> dict[str, Image | None]:
    """Return the image of each layer that the bake has. One that the user has deleted is None."""
    nodes = _find_state_nodes(group)
    has_layer = {
        "Age": "Has Age" in nodes and get_default_value(nodes["Has Age"].outputs[0]),
        DISTANCE_LAYER: "Grid Shape" in nodes and get_default_value(nodes["Grid Shape"].inputs[0]),
    }
    return {
        layer: require_type(nodes[names[0]], ShaderNodeTexImage).image
        for layer, names in _LAYER_NODES.items()
        if names[0] in nodes and has_layer.get(layer, True)
    }


def is_bypassed(group: NodeTree) -> bool:
    """Return whether `group` has a bake, and shows stripes in its place."""
    node = _find_state_nodes(group).get("Baked")
    return node is not None and has_record(group, BakeRecord) and not get_default_value(node.outputs[0])


def set_bypassed(group: NodeTree, is_bypassed: bool) -> None:
    if node := _find_state_nodes(group).get("Baked"):
        set_attribute(node.outputs[0], "default_value", float(not is_bypassed))


def get_stale_key(group: NodeTree) -> str | None:
    """Return the custom property by which a scene bypasses this bake, if `group` reads one."""
    node = _find_state_nodes(group).get("Stale")
    return (node.attribute_name or None) if isinstance(node, ShaderNodeAttribute) else None


def renew_stale_key(group: NodeTree) -> None:
    """Each bake has its own key, so that a new bake in a library ends the bypass in every linking file."""
    if node := _find_state_nodes(group).get("Stale"):
        set_attribute(node, "attribute_name", STALE_KEY_PREFIX + uuid4().hex[:16])


def get_bake_state(group: NodeTree) -> tuple[dict[str, Image | None], bool]:
    """Return a value that is equal for two groups that show the same bake."""
    return get_images(group), is_bypassed(group)


def create_ink_group(wall: Object, source: NodeTree | None = None) -> NodeTree:
    """Give `wall` a copy of the ink group `source`, or of the template."""
    template_name = _CURVED_TEMPLATE_NAME if shell.is_curved(wall) else TEMPLATE_NAME
    group = require_type((source or library.load_group(template_name)).copy(), NodeTree)
    group.name, group.use_fake_user = f"Ink of {wall.name}", False
    if source is None:
        library.mark_managed(group, SOURCE_NAME, template_name)
    mark_state_nodes(group)
    require_type(_find_state_nodes(group)["Wall"], ShaderNodeTexCoord).object = wall
    _fit_bounds(group, wall)
    renew_stale_key(group)
    get_record(wall, WallRecord).ink_group = group
    schedule_purge()
    return group


def mark_state_nodes(group: NodeTree) -> None:
    for name, node in _find_state_nodes(group).items():
        set_custom_property(node, _STATE_NODE_KEY, name)


def show_sequences(
    group: NodeTree,
    wall: Object,
    paths: Mapping[str, str],
    layout: BakeLayout,
    node_values: Mapping[str, Sequence[float]],
    *,
    is_temporary: bool,
) -> None:
    """Make `group` read image sequences. `paths` has the stored path of the first frame of each layer."""
    nodes = _find_state_nodes(group)
    if not _AGE_NODES.keys() <= nodes.keys():
        paths = {layer: path for layer, path in paths.items() if layer != "Age"}
        node_values = {**node_values, "Has Age": [0], "Has Colors": [0]}
    for layer, names in _LAYER_NODES.items():
        image = _create_image(wall, layer) if layer in paths else None
        if image:
            get_record(image, BakedImageRecord).is_temporary = is_temporary
            image.source, image.filepath = "FILE" if layer == MAP_LAYER else "SEQUENCE", paths[layer]
        for name in (name for name in names if name in nodes):
            _assign_image(nodes[name], image)
            if atlas := nodes.get(f"{name} Atlas"):
                _set_frames(group, require_type(nodes[name], ShaderNodeTexImage), layout)
                set_inputs(atlas, {"Grid": (0, 0, 0)})
    drivers.remove_drivers(group, nodes["Cell"].path_from_id())
    set_bypassed(group, False)
    renew_stale_key(group)
    for name in sorted(node_values.keys() & nodes.keys()):
        for socket, value in zip(nodes[name].inputs or nodes[name].outputs, node_values[name], strict=True):
            set_attribute(socket, "default_value", float(value))
    _fit_bounds(group, wall)


def show_packed_image(
    group: NodeTree, wall: Object, layer: str, data: bytes, mapping: Mapping[str, object]
) -> None:
    """Make one layer of `group` read the packed EXR `data`. `mapping` has the inputs of its Atlas nodes."""
    nodes, record = _find_state_nodes(group), get_record(group, BakeRecord)
    image = _create_image(wall, layer)
    image.pack(data=data, data_len=len(data))
    image.source, image.filepath_raw = "FILE", f"//{layer.lower()}_atlas.exr"
    for name in _LAYER_NODES[layer]:
        _assign_image(nodes[name], image)
        if atlas := nodes.get(f"{name} Atlas"):
            set_inputs(atlas, mapping)
    offset, last_cell = int(record.layout.first_frame) - 1, record.frame_count + 1
    cell = DriverExpression(
        f"clamp(round({SCENE_FRAME.text}) - ({offset}), 0, {last_cell})", SCENE_FRAME.variables
    )
    drivers.set_driver(group, nodes["Cell"].outputs[0].path_from_id("default_value"), cell)


def _find_state_nodes(group: NodeTree) -> dict[str, Node]:
    """Return the state nodes by their names in the template. The user's duplicate follows its original."""
    nodes: dict[str, Node] = {}
    for node in group.nodes:
        name = node.get(_STATE_NODE_KEY, node.name)
        if isinstance(node, _STATE_NODE_TYPES.get(name, ())) and (
            node.type != "GROUP" or "Grid" in node.inputs
        ):
            nodes.setdefault(name, node)
    return nodes


def _find_owner(group: NodeTree) -> Object | None:
    node = _find_state_nodes(group).get("Wall")
    return node.object if isinstance(node, ShaderNodeTexCoord) else None


def _set_frames(group: NodeTree, node: ShaderNodeTexImage, layout: BakeLayout) -> None:
    user, frames = require_value(node.image_user), layout.frames
    drivers.remove_drivers(group, offset_path := user.path_from_id("frame_offset"))
    set_attributes(
        user, frame_start=frames.start, frame_duration=len(frames) + 1, frame_offset=0, use_auto_refresh=True
    )
    if layout.time_stretch != 1:
        drivers.set_driver(group, offset_path, _create_offset_expression(user))


def _fit_bounds(group: NodeTree, wall: Object) -> None:
    if is_curved_group(group):
        return
    rectangle = geometry.compute_rectangle(wall)
    inputs = {
        "Location": rectangle.to_local.translation[:],
        "Rotation": rectangle.rotation[:],
        "Scale": (rectangle.width, rectangle.height, 1),
    }
    set_inputs(_find_state_nodes(group)["Bounds"], inputs)


def _create_image(wall: Object, layer: str) -> Image:
    image = mark_purgeable(bpy.data.images.new(f"{wall.name} {layer}", 1, 1))
    create_record(image, BakedImageRecord)
    return image


def _assign_image(node: Node, image: Image | None) -> None:
    if image:
        require_value(image.colorspace_settings).is_data = True
        image.alpha_mode = "CHANNEL_PACKED"
    set_attribute(node, "image", image)
    schedule_purge()


def _create_offset_expression(user: ImageUser) -> DriverExpression:
    """Cycles selects a sequence's file by the rendered frame, but EEVEE by the animation's stretched time."""
    required, selected = (
        f"clamp({frame} - ({user.frame_start - 1}), 0, {user.frame_duration})"
        for frame in (f"round({SCENE_FRAME.text})", "trunc(frame)")
    )
    variables = {**SCENE_FRAME.variables, **IS_EEVEE.variables}
    return DriverExpression(f"({required} - {selected}) * ({IS_EEVEE.text})", variables)
