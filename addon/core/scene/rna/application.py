"""Typed access to the context, the window manager and `bpy.data`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import bpy
from bpy.types import AnimData, NodeTree, Operator, Preferences, Scene, ViewLayer, WindowManager

from .values import require_value


def get_current_scene() -> Scene:
    return require_value(bpy.context.scene)


def get_current_view_layer() -> ViewLayer:
    return require_value(bpy.context.view_layer)


def get_input_scenes(scene: Scene) -> list[Scene]:
    """Return `scene`, and the scenes that its compositor and its sequencer render."""
    source: Any = scene
    trees = [each.node_group for each in getattr(source, "compositor_effects", ())]  # Since Blender 5.3.
    nodes = (node for tree in trees or [source.compositing_node_group] if tree for node in tree.nodes)
    strips = source.sequence_editor.strips_all if source.sequence_editor else ()
    return list(
        filter(None, dict.fromkeys([scene, *(getattr(each, "scene", None) for each in (*nodes, *strips))]))
    )


def get_window_manager() -> WindowManager:
    return require_value(bpy.context.window_manager)


def get_preferences() -> Preferences:
    return require_value(bpy.context.preferences)


def override_context(**members: object) -> AbstractContextManager[object]:
    context: Any = bpy.context
    return context.temp_override(**members)


@contextmanager
def suspend_handlers(events: Iterable[str]) -> Iterator[None]:
    """Keep an internal render or save from every add-on's handlers, which would take it for the user's."""
    lists: list[list[object]] = [getattr(bpy.app.handlers, event) for event in events]
    suspended = [each[:] for each in lists]
    for each in lists:
        each.clear()
    try:
        yield
    finally:
        for each, handlers in zip(lists, suspended, strict=True):
            each[:0] = handlers


def get_datafiles_directory() -> Path:
    utilities: Any = bpy.utils
    return Path(utilities.system_resource("DATAFILES"))


def get_animation_data(block: object) -> AnimData | None:
    return getattr(block, "animation_data", None)


def append_node_groups(path: Path, names: Iterable[str]) -> list[NodeTree]:
    """Append and return those of `names` that the file at `path` has, and leave no library behind."""
    libraries = set(bpy.data.libraries)
    load: Any = bpy.data.libraries.load

    with load(str(path), clear_asset_data=True, recursive=True) as (available, requested):
        requested.node_groups = [name for name in names if name in available.node_groups]
    bpy.data.batch_remove([each for each in set(bpy.data.libraries) - libraries if not each.users_id])
    groups: list[Any] = requested.node_groups  # Blender has replaced each name with its group.
    return list(groups)


def get_interface_sockets(
    tree: NodeTree, direction: str = "INPUT"
) -> list[bpy.types.NodeTreeInterfaceSocket]:
    interface: Any = tree.interface
    return [item for item in interface.items_tree if item.item_type == "SOCKET" and item.in_out == direction]


def set_poll_message(operator_class: type[Operator], message: str) -> None:
    owner: Any = operator_class
    owner.poll_message_set(message)


def get_operator_names() -> list[str]:
    operators: Any = bpy.ops
    return [f"sightline.{name}" for name in dir(operators.sightline)]


def create_class_registration(classes: Iterable[type]) -> tuple[Callable[[], None], Callable[[], None]]:
    """Return the functions that register and unregister `classes`."""
    utilities: Any = bpy.utils
    return utilities.register_classes_factory(tuple(classes))


def link_objects(path: Path) -> list[bpy.types.Object]:
    """Link every object of the file at `path`, by a relative path, and into no collection."""
    load: Any = bpy.data.libraries.load
    with load(str(path), link=True, relative=True) as (available, requested):
        requested.objects = available.objects
    objects: list[Any] = requested.objects
    return list(objects)
