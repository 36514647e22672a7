"""Finding and editing modifiers. Each edit registers its inverse."""

from collections.abc import Callable

from bpy.types import ID, Modifier, NodesModifier, NodeTree, Object

from ..scene.drivers import remove_drivers
from ..scene.rna.application import get_interface_sockets
from ..scene.rna.nodes import ModifierInput, get_modifier_input
from ..scene.rna.values import require_type
from ..scene.rna.writes import capture_attributes, create_resolver, restore_attributes, set_attribute
from ..transaction import needs_inverse, on_rollback
from . import library


def find_modifiers(obj: Object, source_name: str) -> list[NodesModifier]:
    """Return the modifiers of `obj` that use the library group `source_name`."""
    modifiers = (each for each in obj.modifiers if isinstance(each, NodesModifier))
    return [each for each in modifiers if library.get_source_name(each.node_group) == source_name]


def find_modifier(obj: Object, source_name: str) -> NodesModifier | None:
    return next(iter(find_modifiers(obj, source_name)), None)


def add_modifier(obj: Object, name: str, group: NodeTree) -> NodesModifier:
    """Add a Geometry Nodes modifier. The active modifier stays active."""
    active = obj.modifiers.active
    modifier = require_type(obj.modifiers.new(name, "NODES"), NodesModifier)
    modifier.node_group = group
    obj.modifiers.active = active or modifier
    resolve = create_resolver(modifier)
    on_rollback(obj, lambda: remove_modifier(resolve()))
    return modifier


def remove_modifier(modifier: NodesModifier) -> None:
    """Remove one of Sightline's modifiers, with its drivers."""
    obj = require_type(modifier.id_data, Object)
    remove_drivers(obj, modifier.path_from_id() + ".")
    inverse = _capture_modifier(modifier) if needs_inverse(obj) else None
    # Blender 5.2 still counts a removed modifier as a user of its inputs, so clear them first.
    for settings in get_modifier_inputs(modifier).values():
        if isinstance(getattr(settings, "value", None), ID):
            settings.value = None
    obj.modifiers.remove(modifier)
    if inverse:
        on_rollback(obj, inverse)


def move_modifier(modifier: Modifier, index: int) -> None:
    obj = require_type(modifier.id_data, Object)
    if (previous_index := obj.modifiers.find(modifier.name)) != index:
        obj.modifiers.move(previous_index, index)
        on_rollback(obj, lambda: obj.modifiers.move(index, previous_index))


def set_pinned(modifier: Modifier, is_pinned: bool) -> None:
    """Set Pin to Last, which can also move the modifier."""
    obj = require_type(modifier.id_data, Object)
    if modifier.use_pin_to_last != is_pinned:
        resolve, index = create_resolver(modifier), obj.modifiers.find(modifier.name)
        on_rollback(obj, lambda: move_modifier(resolve(), index))
        set_attribute(modifier, "use_pin_to_last", is_pinned)


def get_modifier_inputs(modifier: NodesModifier) -> dict[str, ModifierInput]:
    """Return the settings of each input, by its identifier."""
    sockets = get_interface_sockets(modifier.node_group) if modifier.node_group else ()
    inputs = {socket.identifier: get_modifier_input(modifier, socket.identifier) for socket in sockets}
    return {identifier: settings for identifier, settings in inputs.items() if settings is not None}


def _capture_modifier(modifier: NodesModifier) -> Callable[[], None]:
    obj, name = require_type(modifier.id_data, Object), modifier.name
    index, active_name = obj.modifiers.find(name), obj.modifiers.active and obj.modifiers.active.name
    properties = capture_attributes(modifier, ["is_active"])
    inputs = {key: capture_attributes(each, ["name"]) for key, each in get_modifier_inputs(modifier).items()}
    pinned_names = [each.name for each in obj.modifiers if each.use_pin_to_last]

    def recreate_modifier() -> None:
        for each in obj.modifiers:
            each.use_pin_to_last = False
        copy = require_type(obj.modifiers.new(name, "NODES"), NodesModifier)
        move_modifier(copy, index)
        restore_attributes(copy, properties | {"use_pin_to_last": False})
        for identifier, settings in get_modifier_inputs(copy).items():
            restore_attributes(settings, inputs[identifier])
        for pinned_name in reversed(pinned_names):
            obj.modifiers[pinned_name].use_pin_to_last = True
        obj.modifiers.active = obj.modifiers[active_name] if active_name else None

    return recreate_modifier
