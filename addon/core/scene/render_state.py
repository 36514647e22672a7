"""Which view layers and objects a scene renders, and its evaluated state."""

from collections.abc import Iterable

import bpy
from bpy.types import (
    Collection,
    Depsgraph,
    LayerCollection,
    Object,
    Scene,
    ViewLayer,
)

from ..errors import SightlineError
from ..storage.records import has_record
from .objects import HelperRecord
from .rna.application import get_current_scene
from .rna.nodes import get_animated_paths
from .rna.values import require_value


def resolve_scene(scene: Scene | None) -> Scene:
    return scene or get_current_scene()


def get_editable_scenes() -> list[Scene]:
    """Return the user's local scenes, without the temporary one of a render depsgraph."""
    return [scene for scene in bpy.data.scenes if scene.is_editable and not is_temporary_scene(scene)]


def is_temporary_scene(scene: Scene) -> bool:
    return has_record(scene, HelperRecord)


def get_background_scenes(scene: Scene) -> list[Scene]:
    """Return the chain of Background Scenes that a render of `scene` shows. Blender allows no cycle."""
    return [background, *get_background_scenes(background)] if (background := scene.background_set) else []


def get_scene_objects(scene: Scene) -> list[Object]:
    """Return the objects of `scene` and of its Background Scenes, whether or not they render."""
    if scene.background_set is None:
        return scene.objects[:]
    return list(dict.fromkeys(obj for each in (scene, *get_background_scenes(scene)) for obj in each.objects))


def get_render_layers(scene: Scene) -> list[ViewLayer]:
    """Return the user's view layers, without a helper layer that an effect added for editing."""
    layers = [layer for layer in scene.view_layers if not has_record(layer, HelperRecord)]
    return layers or list(scene.view_layers)


def get_view_layer(scene: Scene) -> ViewLayer:
    current, layers = bpy.context.view_layer, get_render_layers(scene)
    return current if current and current in layers else layers[0]


def get_depsgraph(scene: Scene) -> Depsgraph:
    layer = get_view_layer(scene)
    layer.update()
    return require_value(layer.depsgraph)


def require_included(objects: Iterable[Object], scene: Scene) -> None:
    included = set(get_included_objects(scene))
    for obj in objects:
        if obj not in included:
            raise SightlineError(f'"{obj.name}" is in no view layer of scene "{scene.name}"')


def get_included_objects(scene: Scene) -> list[Object]:
    """Return the objects that are in at least one view layer of `scene`, or in its Background Scene."""
    return list(dict.fromkeys(obj for each in get_included_collections(scene) for obj in each.objects))


def get_included_collections(scene: Scene) -> list[Collection]:
    layers = [*get_render_layers(scene), *_get_background_layers(scene)]
    included = (
        each.collection for layer in layers for each in get_layer_collections(layer) if not each.exclude
    )
    return list(dict.fromkeys(filter(None, included)))


def get_used_layers(scene: Scene) -> list[ViewLayer]:
    """Return the view layers that a render of `scene` includes. With none enabled, a script can name any."""
    layers = get_render_layers(scene)
    return [layer for layer in layers if layer.use] or layers


def get_rendered_objects(scene: Scene) -> set[Object]:
    """Return the objects that at least one view layer renders, on at least one frame."""
    return set().union(*(get_rendered_layer_objects(layer, scene) for layer in get_used_layers(scene)))


def get_rendered_layer_objects(layer: ViewLayer, scene: Scene) -> set[Object]:
    """Return the objects that `layer` of `scene` renders, on at least one frame."""
    layer_collections = [get_root_layer_collection(each) for each in (layer, *_get_background_layers(scene))]
    objects: set[Object] = set()
    for layer_collection in layer_collections:
        if not (collection := require_value(layer_collection.collection)).hide_render:
            layer_collections.extend(layer_collection.children)
            objects.update(() if layer_collection.exclude else collection.objects)
    return {obj for obj in objects if can_render(obj)}


def can_render(obj: Object) -> bool:
    """Return whether the object's own `hide_render` is off, or is keyed or driven."""
    return not obj.hide_render or "hide_render" in get_animated_paths(obj)


def _get_background_layers(scene: Scene) -> list[ViewLayer]:
    """Blender shows the first enabled view layer of each Background Scene."""
    return [get_used_layers(each)[0] for each in get_background_scenes(scene)]


def get_layer_objects(layer: ViewLayer) -> list[Object]:
    """`ViewLayer.objects` is stale until the scene is evaluated, which is slow in a large scene."""
    collections = (
        require_value(each.collection) for each in get_layer_collections(layer) if not each.exclude
    )
    return [obj for collection in collections for obj in collection.objects]


def get_root_layer_collection(layer: ViewLayer) -> LayerCollection:
    """The layer of a scene that a script has just created has none, until its active one is read."""
    return require_value(layer.active_layer_collection and layer.layer_collection)


def get_layer_collections(layer: ViewLayer) -> list[LayerCollection]:
    """Return the root first, and each parent before its children."""
    result = [get_root_layer_collection(layer)]
    for layer_collection in result:
        result.extend(layer_collection.children)
    return result
