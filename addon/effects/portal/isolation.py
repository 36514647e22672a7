"""A view layer that shows one world alone, for editing. Nothing that renders is changed."""

from functools import partial

from bpy.types import Collection, Scene, ViewLayer, World

from ...core.scene.objects import HelperRecord
from ...core.scene.render_state import get_layer_collections
from ...core.scene.rna.values import require_value
from ...core.scene.rna.writes import delete_custom_property, set_attribute
from ...core.storage.records import create_record, delete_record, filter_by_role, has_record
from ...core.transaction import on_commit, on_rollback
from .records import RemovedLayerRecord

_ISOLATED_KEY = "sightline_isolated"  # The mask reads it, and then discards nothing.


def add_editing_layer(world: Collection, sky: World | None, scene: Scene) -> ViewLayer:
    layer = scene.view_layers.new(f"Editing {world.name}")
    on_rollback(scene, partial(scene.view_layers.remove, layer))
    create_record(layer, HelperRecord)
    layer.use, layer.world_override, layer[_ISOLATED_KEY] = False, sky, 1.0
    included = {world, *world.children_recursive}
    # Parents come first, because Blender copies their Exclude to their children.
    for layer_collection in get_layer_collections(layer)[1:]:
        layer_collection.exclude = layer_collection.collection not in included
        if layer_collection.collection == world:
            layer.active_layer_collection = layer_collection
    return layer


def hide_outer_objects(layer: ViewLayer, scene: Scene) -> None:
    """Hide the objects of the scene's own collection, which cannot be excluded, in the new `layer`."""
    layer.update()
    for obj in require_value(scene.collection).objects:
        obj.hide_set(True, view_layer=layer)


def remove_editing_layer(scene: Scene) -> None:
    """Remove it at the commit, because a removed view layer cannot be recreated."""
    disown_user_layers(scene)
    for layer in _get_editing_layers(scene):
        create_record(layer, RemovedLayerRecord)
        set_attribute(layer, "name", ".removed")
        on_commit(partial(_remove_layers, scene))


def disown_user_layers(scene: Scene) -> None:
    """A copy of the editing layer is the user's, and so is the layer itself once the scene has no other."""
    has_user_layer = any(not has_record(layer, HelperRecord) for layer in scene.view_layers)
    for layer in _get_editing_layers(scene)[1 if has_user_layer else 0 :]:
        delete_record(layer, HelperRecord)
        delete_custom_property(layer, _ISOLATED_KEY)


def _get_editing_layers(scene: Scene) -> list[ViewLayer]:
    layers = filter_by_role(scene.view_layers, HelperRecord)
    return [layer for layer in layers if not has_record(layer, RemovedLayerRecord)]


def _remove_layers(scene: Scene) -> None:
    for layer in filter_by_role(scene.view_layers, RemovedLayerRecord):
        scene.view_layers.remove(layer)
