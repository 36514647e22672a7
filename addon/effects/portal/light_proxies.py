"""Proxy lights for a world's far instance.

Cycles reads light linking from the light, not from its instancer. A light that is linked from another
file cannot take Sightline's linking, and one that also shines elsewhere must not.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cache

import bpy
from bpy.types import Collection, Light, Object, Scene
from mathutils import Matrix

from ...core.scene.drivers import create_copy_expression
from ...core.scene.render_state import get_editable_scenes, get_layer_objects
from ...core.scene.rna.values import read_floats, require_type
from ...core.storage.records import has_record, is_local
from .derived_data import IDENTITY_TRANSFORM, Synchronizer
from .inventory import find_lights
from .records import RemovedLayerRecord, get_portals, get_worlds
from .settings import RAY_TYPES


def find_proxied_worlds(lights_by_world: dict[Collection, list[Object]]) -> set[Collection]:
    """Return those of the worlds that need proxies. It reads the whole file."""
    if not any(lights_by_world.values()):
        return set()
    layers = (layer for scene in bpy.data.scenes for layer in scene.view_layers)
    layers = (layer for layer in layers if not has_record(layer, RemovedLayerRecord))
    use_counts = Counter(find_lights(obj for layer in layers for obj in get_layer_objects(layer)))
    for world in set(_iter_assigned_worlds()).union(lights_by_world):
        use_counts.update(
            lights_by_world[world] if world in lights_by_world else find_lights(world.all_objects)
        )
    return {
        world
        for world, lights in lights_by_world.items()
        if any(use_counts[light] > 1 or not is_local(light) for light in lights)
    }


def sync_proxies(
    sync: Synchronizer, scene: Scene, world: Collection, world_index: int
) -> tuple[Collection, list[Object]]:
    """Return a collection with the contents of `world` and a proxy for each light, and those proxies."""
    lights: list[Object] = []
    key = f"proxy {world_index}"

    @cache
    def sync_collection(original: Collection) -> Collection:
        if not find_lights(original.all_objects):
            return original
        copy = sync.ensure_collection(scene, key, f"{original.name} Far", original)
        sync.set_attributes(
            copy,
            instance_offset=read_floats(original.instance_offset),
            hide_render=original.hide_render,
            hide_viewport=original.hide_viewport,
        )
        children = list(map(sync_collection, original.children))
        sync.set_members(copy, list(map(sync_object, original.objects)), children)
        return copy

    @cache
    def sync_object(original: Object) -> Object:
        name = f"{original.name} Far"
        if original.type == "LIGHT":
            proxy = sync.ensure_object(scene, key, name, require_type(original.data, Light), original)
            lights.append(proxy)
        elif (instanced := original.instance_collection) and find_lights([original]):
            proxy = sync.ensure_instancer(scene, key, name, sync_collection(instanced), original)
        else:
            return original
        visibility = {f"visible_{ray}": getattr(original, f"visible_{ray}") for ray in RAY_TYPES}
        sync.set_attributes(
            proxy, matrix_parent_inverse=Matrix.Identity(4), **IDENTITY_TRANSFORM, **visibility
        )
        sync.set_collections(proxy, {})
        sync.set_hidden(proxy, create_copy_expression(original, "hide_render"))
        return proxy

    return sync_collection(world), lights


def _iter_assigned_worlds() -> Iterable[Collection]:
    portals = (portal for scene in get_editable_scenes() for portal in get_portals(scene))
    return (world for portal in portals for world in get_worlds(portal).values())
