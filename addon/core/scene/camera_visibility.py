"""A scene's cameras, and which of the rendered objects their rays can hit."""

from collections.abc import Iterable

from bpy.types import Object, Scene, ViewLayer

from .render_state import get_layer_collections, get_rendered_layer_objects, get_used_layers
from .rna.nodes import get_animated_paths
from .rna.values import require_value


def get_cameras(scene: Scene) -> list[Object]:
    """Return the scene's camera, and those that its markers switch to."""
    cameras = (scene.camera, *(marker.camera for marker in scene.timeline_markers))
    return list(dict.fromkeys(filter(None, cameras)))


def filter_camera_visible(objects: Iterable[Object], scene: Scene) -> list[Object]:
    """Return those of `objects` that the camera can see in at least one view layer, on at least one frame."""
    visible = set().union(*(_get_direct_objects(layer, scene) for layer in get_used_layers(scene)))
    return [
        obj
        for obj in objects
        if obj in visible and (obj.visible_camera or "visible_camera" in get_animated_paths(obj))
    ]


def _get_direct_objects(layer: ViewLayer, scene: Scene) -> set[Object]:
    """Return the objects that `layer` renders and that are not Indirect Only. Holdout takes precedence."""
    if scene.render.engine != "CYCLES":  # EEVEE ignores Indirect Only.
        return get_rendered_layer_objects(layer, scene)
    collections = (
        require_value(each.collection) for each in get_layer_collections(layer) if each.indirect_only
    )
    return get_rendered_layer_objects(layer, scene).difference(
        obj
        for collection in collections
        for obj in collection.all_objects
        if obj.indirect_only_get(view_layer=layer) and not obj.holdout_get(view_layer=layer)
    )
