"""Which contents of instanced collections render."""

from collections.abc import Iterable

from bpy.types import Collection, Object

from .objects import include_instanced
from .render_state import can_render


def get_rendered_members(collection: Collection) -> list[Object]:
    """Return the objects that an instance of `collection` renders, on at least one frame."""
    collections = [collection]
    for each in collections:
        collections.extend(() if each.hide_render else each.children)
    return [obj for each in collections if not each.hide_render for obj in each.objects if can_render(obj)]


def include_rendered_instances(objects: Iterable[Object]) -> list[Object]:
    """Return `objects` and the rendered contents of their collection instances, at any depth."""
    result, visited = list(objects), set()
    for obj in result:
        if obj.instance_type == "COLLECTION" and (each := obj.instance_collection) and each not in visited:
            visited.add(each)
            result.extend(get_rendered_members(each))
    return list(dict.fromkeys(result))


def exclude_hidden_instances[T](values: dict[Object, T], objects: list[Object]) -> dict[Object, T]:
    """Leave out of `values` the contents of the collection instances in `objects` that never render."""
    hidden = set(include_instanced(objects)).difference(include_rendered_instances(objects))
    return {obj: value for obj, value in values.items() if obj not in hidden}
