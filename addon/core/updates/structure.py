"""The settings of scenes, view layers and collections on which every object's derived data can depend."""

import bpy
from bpy.types import ID, Collection, Scene, ViewLayer

from ..scene.render_state import get_editable_scenes, get_layer_collections
from ..scene.rna.values import read_floats


def describe_structure() -> object:
    """Return a value to compare with `==`. It reads no object."""
    return (
        list(map(_describe_scene, get_editable_scenes())),
        list(map(_describe_collection, bpy.data.collections)),
    )


def get_uid(block: ID | None) -> int:
    return block.session_uid if block else 0


def _describe_scene(scene: Scene) -> object:
    render, animation = scene.render, scene.animation_data
    return (
        (scene.session_uid, get_uid(scene.world), get_uid(scene.background_set)),
        (render.pixel_aspect_x, render.pixel_aspect_y, len(animation.drivers) if animation else 0),
        (render.engine, getattr(getattr(scene, "cycles", None), "use_layer_samples", None)),
        (render.use_simplify, render.simplify_subdivision_render),
        list(map(_describe_layer, scene.view_layers)),
    )


def _describe_layer(layer: ViewLayer) -> object:
    collections = get_layer_collections(layer)
    flags = [
        (get_uid(each.collection), each.exclude, each.indirect_only, each.holdout) for each in collections
    ]
    return layer.use, layer.samples, get_uid(layer.material_override), [aov.name for aov in layer.aovs], flags


def _describe_collection(collection: Collection) -> object:
    return (
        (collection.session_uid, collection.name, collection.hide_render, collection.hide_viewport),
        read_floats(collection.instance_offset),
        [child.session_uid for child in collection.children],
    )
