"""The inputs of group nodes and Geometry Nodes modifiers, by name."""

from collections.abc import Mapping
from contextlib import ExitStack
from math import inf, isfinite
from numbers import Real

from bpy.types import Node, NodesModifier, bpy_struct

from ..errors import SightlineError
from ..scene.rna.application import get_interface_sockets
from ..scene.rna.nodes import ModifierInput, get_modifier_input, get_node_group
from ..scene.rna.values import SocketValue, copy_value, get_items, is_equal, require_type, require_value
from ..scene.rna.writes import set_attribute
from ..transaction import is_deleted
from . import library

type InputOwner = NodesModifier | Node


def find_modifier_input(modifier: NodesModifier, name: str) -> ModifierInput | None:
    """Return the settings of the input with this name or identifier."""
    for socket in get_interface_sockets(modifier.node_group) if modifier.node_group else ():
        if name in (socket.name, socket.identifier):
            return get_modifier_input(modifier, socket.identifier)
    return None


def get_input_path(modifier: NodesModifier, name: str, field: str = "value") -> str:
    """Return the input's data path from the object, for drivers and keyframes."""
    return get_input_address(modifier, name)[0].path_from_id(field)


def get_input_address(owner: InputOwner, name: str) -> tuple[bpy_struct, str]:
    """Return the struct that holds the input's value, and the name of the property."""
    struct = owner.inputs.get(name) if isinstance(owner, Node) else find_modifier_input(owner, name)
    attribute = "default_value" if isinstance(owner, Node) else "value"
    if struct is None or not hasattr(struct, attribute):
        raise SightlineError(f'"{owner.name}" has no input "{name}" that holds a value')
    return struct, attribute


def get_input(owner: InputOwner, name: str) -> SocketValue:
    return getattr(*get_input_address(owner, name))


def find_block_input[T](owner: InputOwner, name: str, block_type: type[T]) -> T | None:
    """Return the data-block that an input points to."""
    value = get_input(owner, name)
    return None if value is None or is_deleted(value) else require_type(value, block_type)


def require_valid_input(owner: InputOwner, name: str, value: object) -> None:
    """Blender accepts NaN, and a number outside the range of a group's input."""
    numbers = [float(each) for each in get_items(value) or [value] if isinstance(each, Real)]
    group = get_node_group(owner)
    # The range of another author's group can be only a hint for its slider.
    sockets = get_interface_sockets(group) if group and library.get_source_name(group) else []
    socket = next((each for each in sockets if name in (each.name, each.identifier)), None)
    low, high = getattr(socket, "min_value", -inf), getattr(socket, "max_value", inf)
    for number in numbers:
        if not (
            isfinite(number) and (low <= number <= high or is_equal(low, number) or is_equal(high, number))
        ):
            limits = f" from {low:g} to {high:g}" if isfinite(number) else ""
            raise SightlineError(
                f'Input "{name}" of "{owner.name}" must be a finite number{limits}, got {value!r}'
            )


def set_inputs(owner: InputOwner, values: Mapping[str, object]) -> None:
    """Set all of these inputs, or none."""
    is_changed = False
    with ExitStack() as inverses:
        for name, value in values.items():
            struct, attribute = get_input_address(owner, name)
            previous = copy_value(getattr(struct, attribute))
            try:
                is_changed |= set_attribute(struct, attribute, value)
            except (TypeError, ValueError) as error:
                raise SightlineError(f'Input "{name}" of "{owner.name}" cannot be {value!r}') from error
            inverses.callback(set_attribute, struct, attribute, previous)
        inverses.pop_all()
    if is_changed and isinstance(owner, NodesModifier):
        # Blender 5.2 keeps the old result until the object is tagged.
        require_value(owner.id_data).update_tag()
