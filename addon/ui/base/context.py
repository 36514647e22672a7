"""Turns the context and the operators' string properties into arguments for the API."""

from collections.abc import Callable
from itertools import islice

import bpy
from bpy.types import ID, Collection, Context, Object, Scene

from ...core.errors import SightlineError
from ...core.scene.rna.values import require_value
from ...core.storage.records import get_roles

_MAX_POLLED_OBJECT_COUNT = 100


def get_scene(context: Context) -> Scene:
    return require_value(context.scene)


def get_selection(context: Context) -> list[Object]:
    return list(context.selected_objects or ())


def can_selection_match(context: Context, predicate: Callable[[Object], object] = bool) -> bool:
    """For `get_poll_error`, which runs at every redraw: a large selection is assumed to match."""
    selected = require_value(context.view_layer).objects.selected
    return any(islice(selected, _MAX_POLLED_OBJECT_COUNT, None)) or any(
        map(predicate, get_selection(context))
    )


def make_active(context: Context, obj: Object) -> None:
    for other in get_selection(context):
        other.select_set(False)
    obj.select_set(True)
    require_value(context.view_layer).objects.active = obj


def create_enum_items(descriptions: dict[str, str]) -> list[tuple[str, str, str]]:
    return [(name, name.title(), description) for name, description in descriptions.items()]


def search_collection_names(_operator: object, _context: Context, _text: str) -> list[str]:
    """Return the user's collections, for a search field."""
    return [collection.name for collection in bpy.data.collections if not get_roles(collection)]


def get_named_collection(name: str) -> Collection:
    return get_named_block(bpy.data.collections, name, "collection")


def get_named_block[T: ID](blocks: "bpy.types.bpy_prop_collection[T]", name: str, type_name: str) -> T:
    if name not in blocks:
        raise SightlineError(f'There is no {type_name} "{name}"' if name else f"Choose the {type_name}")
    return blocks[name]
