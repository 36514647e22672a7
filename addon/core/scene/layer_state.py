"""Carries each view layer's state of collections and objects across a change of their data-blocks."""

from collections.abc import Callable, Iterator

from bpy.types import ID, LayerCollection, Object, ViewLayer

from .render_state import get_editable_scenes, get_layer_objects, get_root_layer_collection
from .rna.values import require_value
from .rna.writes import restore_attributes

_FLAGS = ("exclude", "holdout", "indirect_only", "hide_viewport")

type _Identify = Callable[[ID], ID | None]


def capture_layer_states(identify: _Identify) -> Callable[[], None]:
    """Return a function that restores the states. `identify` maps a data-block and its replacement alike."""
    layers = [layer for scene in get_editable_scenes() for layer in scene.view_layers]
    restorers = [_capture_layer(layer, identify) for layer in layers]

    def restore_layers() -> None:
        for restore_layer in restorers:
            restore_layer()

    return restore_layers


def _capture_layer(layer: ViewLayer, identify: _Identify) -> Callable[[], None]:
    def get_key(block: ID | None) -> int:
        return require_value(identify(require_value(block))).session_uid

    def iter_layer_collections(
        parent: LayerCollection, path: tuple[int, ...] = ()
    ) -> Iterator[tuple[tuple[int, ...], LayerCollection]]:
        for child in parent.children:
            yield (child_path := (*path, get_key(child.collection))), child
            yield from iter_layer_collections(child, child_path)

    def get_object_state(obj: Object) -> tuple[bool, bool]:
        return obj.hide_get(view_layer=layer), obj.select_get(view_layer=layer)

    flags = {
        path: {name: getattr(each, name) for name in _FLAGS}
        for path, each in iter_layer_collections(get_root_layer_collection(layer))
    }
    states = {get_key(obj): get_object_state(obj) for obj in get_layer_objects(layer)}
    active_key = layer.objects.active and get_key(layer.objects.active)

    def restore_layer() -> None:
        # Parents come first, because Blender copies a change of Exclude to the descendants.
        for path, each in iter_layer_collections(get_root_layer_collection(layer)):
            restore_attributes(each, flags.get(path, {}))
        for obj in get_layer_objects(layer):
            if (state := states.get(key := get_key(obj))) and state != get_object_state(obj):
                obj.hide_set(state[0], view_layer=layer)
                obj.select_set(state[1], view_layer=layer)
            if key == active_key:
                layer.objects.active = obj

    return restore_layer
