"""Typed access to nodes, sockets and the inputs of Geometry Nodes modifiers."""

from typing import TYPE_CHECKING, Any

from bpy.types import ID, FCurve, Modifier, Node, NodesModifier, NodeSocket, NodeTree, bpy_struct
from bpy_extras.anim_utils import action_get_channelbag_for_slot, animdata_get_channelbag_for_assigned_slot

from .application import get_animation_data
from .values import SocketValue, get_rna_properties

_NODE_PROPERTY_NAMES = frozenset(each.identifier for each in get_rna_properties(Node))
_STRIP_SETTINGS = (
    *("action_slot", "action_frame_start", "action_frame_end", "scale", "repeat", "frame_start_ui"),
    *("blend_type", "extrapolation", "blend_in", "blend_out", "use_reverse", "mute"),
)

if TYPE_CHECKING:

    class ModifierInput(bpy_struct):
        """The settings of one modifier input. Blender generates their class at run time."""

        value: SocketValue
        type: str  # "VALUE" or "ATTRIBUTE".
        attribute_name: str

else:
    ModifierInput = bpy_struct


def get_modifier_input(modifier: NodesModifier, identifier: str) -> ModifierInput | None:
    owner: Any = modifier
    return getattr(owner.properties.inputs, identifier, None)


def get_node_group(user: Modifier | Node) -> NodeTree | None:
    """Return the group of a Geometry Nodes modifier or a group node, or None for any other."""
    return getattr(user, "node_group" if isinstance(user, Modifier) else "node_tree", None)


def get_default_value(socket: NodeSocket) -> SocketValue:
    """Return the socket's value, or None if its type has none."""
    return getattr(socket, "default_value", None)


def get_setting_names(struct: bpy_struct) -> list[str]:
    """Return the properties that affect a render: for a node, those that its own type adds."""
    common_names = _NODE_PROPERTY_NAMES if isinstance(struct, Node) else ("rna_type", "select")
    return [each.identifier for each in get_rna_properties(struct) if each.identifier not in common_names]


def get_animation_curves(block: ID) -> list[FCurve]:
    """Return the drivers of `block`, and the F-curves of its action."""
    if (animation := get_animation_data(block)) is None:
        return []
    channelbag = animdata_get_channelbag_for_assigned_slot(animation)
    return [*animation.drivers, *(channelbag.fcurves if channelbag else ())]


def get_animated_paths(block: ID, *, includes_drivers: bool = True) -> set[str]:
    """Return the data paths that the drivers, the action or the NLA strips of `block` animate."""
    if (animation := get_animation_data(block)) is None:
        return set()
    strips = [strip for track in animation.nla_tracks for strip in track.strips]
    for strip in strips:
        strips.extend(strip.strips)  # A meta strip contains others.
    channelbags = (action_get_channelbag_for_slot(strip.action, strip.action_slot) for strip in strips)
    curves = (curve for channelbag in channelbags if channelbag for curve in channelbag.fcurves)
    return {
        each.data_path
        for each in (*get_animation_curves(block), *curves)
        if includes_drivers or not each.driver
    }


def copy_settings(source: Any, target: Any) -> None:
    """Copy the properties that affect a render, with those of color ramps, curves and image users."""
    for name in get_setting_names(source):
        setting, value, current = source.bl_rna.properties[name], getattr(source, name), getattr(target, name)
        if setting.type == "COLLECTION":
            # The stops of a color ramp and the points of a curve.
            for _ in range(len(value) - len(current) if name in {"elements", "points"} else 0):
                current.new(*(1.0,) * (1 if name == "elements" else 2))
            for index in range(min(len(value), len(current))):
                copy_settings(value[index], current[index])
        elif not setting.is_readonly:
            setattr(target, name, value)
        elif isinstance(value, bpy_struct) and not isinstance(value, ID | Node) and current:
            copy_settings(value, current)


def copy_animation(source: Any, target: Any) -> None:
    """Give the new data-block `target` the action, the NLA strips and the drivers of `source`."""
    if not (animation := source.animation_data):
        return
    copy = target.animation_data_create()
    copy.action = animation.action
    if animation.action:
        copy.action_slot = animation.action_slot
    for driver in animation.drivers:
        copy.drivers.from_existing(src_driver=driver)
    for track in animation.nla_tracks:
        track_copy = copy.nla_tracks.new()
        track_copy.name, track_copy.mute = track.name, track.mute
        for strip in (strip for strip in track.strips if strip.action):
            strip_copy = track_copy.strips.new(strip.name, int(strip.frame_start), strip.action)
            for name in _STRIP_SETTINGS:
                setattr(strip_copy, name, getattr(strip, name))


def get_output_attribute_names(modifier: NodesModifier) -> set[str]:
    """Return the names under which `modifier` stores the outputs of its group."""
    owner: Any = modifier
    outputs = owner.properties.outputs if modifier.node_group else None
    settings = (getattr(outputs, each.identifier) for each in get_rna_properties(outputs)) if outputs else ()
    return {getattr(each, "attribute_name", "") for each in settings} - {""}
