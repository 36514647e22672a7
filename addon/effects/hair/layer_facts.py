"""What one view layer shows around a groom, over the whole shot. No current frame's value decides it."""

from collections.abc import Callable
from functools import cache, cached_property
from math import inf
from typing import NamedTuple

from bpy.types import Light, Object, Scene, ViewLayer

from ...core.scene.objects import include_instanced, is_helper
from ...core.scene.render_state import (
    get_background_scenes,
    get_layer_collections,
    get_rendered_layer_objects,
    get_used_layers,
)
from ...core.scene.rendered_instances import get_rendered_members
from ...core.scene.rna.nodes import get_animated_paths
from ...core.scene.rna.values import read_floats, read_path, require_value
from . import surfaces
from .surfaces import IGNORE_REFLECTION_KEY, SurfaceReader

_RANK_PATHS = {"type", "energy", "exposure", "use_shadow"}

type LightRank = tuple[bool, float, str]  # Whether it is a sun, its power, and its name.


class Placement(NamedTuple):
    """An object at its own location, or as one collection instance shows it."""

    obj: Object
    instancer: Object | None = None

    def get_size(self, get_object_size: Callable[[Object], float] = surfaces.get_size) -> float:
        scale = max(map(abs, read_floats(self.instancer.matrix_world.to_scale()))) if self.instancer else 1.0
        return get_object_size(self.obj) * scale


class LayerFacts:
    """Computes each fact at most once. It is valid for one operation."""

    def __init__(self, scene: Scene, layer: ViewLayer, reader: SurfaceReader) -> None:
        self.scene, self.layer, self._reader = scene, layer, reader

    @cached_property
    def rendered_objects(self) -> set[Object]:
        return get_rendered_layer_objects(self.layer, self.scene)

    @cached_property
    def occluders(self) -> set[Object]:
        """The rendered objects outside Indirect Only and holdout collections. Drivers read object flags."""
        layers = [self.layer, *(get_used_layers(each)[0] for each in get_background_scenes(self.scene))]
        flagged = (
            require_value(each.collection)
            for layer in layers
            for each in get_layer_collections(layer)
            if each.indirect_only or each.holdout
        )
        return self.rendered_objects.difference(*(collection.all_objects for collection in flagged))

    @property
    def sample_count(self) -> int:
        """The layer's own count if it can exceed the scene's, or else 0."""
        cycles = getattr(self.scene, "cycles", None)
        is_limited = self.scene.render.engine == "CYCLES" and cycles and cycles.use_layer_samples != "USE"
        return 0 if is_limited else self.layer.samples

    @cached_property
    def placements(self) -> list[Placement]:
        """The meshes whose transform Geometry Nodes can compute."""
        get_members = cache(lambda each: list(filter(surfaces.has_rendered_mesh, get_rendered_members(each))))
        placements = []
        for obj in self.rendered_objects:
            if surfaces.has_rendered_mesh(obj) and not is_helper(obj):
                placements.append(Placement(obj))
            if _is_plain_collection_instance(obj):
                placements += [Placement(each, obj) for each in get_members(obj.instance_collection)]
        return placements

    @cached_property
    def reflectors(self) -> dict[Placement, float]:
        """The mirrors and glass among `placements`, with their sizes."""
        return {
            each: each.get_size(surfaces.get_max_size)
            for each in self.placements
            if self._reader.get_faces(each.obj).reflector_masks
            and not (each.instancer and each.instancer.get(IGNORE_REFLECTION_KEY))
        }

    @cached_property
    def other_reflectors(self) -> dict[Object, float]:
        """The mirrors and glass that `placements` cannot describe, with their sizes."""
        is_overridden = bool(self._reader.describe_surface(self.layer.material_override).optics)
        shown = {obj for obj in self.rendered_objects if is_overridden or not surfaces.has_rendered_mesh(obj)}
        sources, collections = set[frozenset[Object]](), set()
        for obj in (each for each in self.instancers if not each.get(IGNORE_REFLECTION_KEY)):
            if is_overridden or not _is_plain_collection_instance(obj):
                sources.add(self.instancers[obj])
            elif obj.instance_collection not in collections:
                collections.add(obj.instance_collection)
                members = get_rendered_members(require_value(obj.instance_collection))
                shown.update(each for each in members if not surfaces.has_rendered_mesh(each))
                sources.update(map(self._reader.get_sources, members))
        return {
            obj: surfaces.get_max_size(obj)
            for obj in shown.union(*sources)
            if is_overridden or self._reader.get_faces(obj).reflector_masks
        }

    @cached_property
    def max_reflector_size(self) -> float:
        return max((*self.reflectors.values(), *self.other_reflectors.values()), default=0.0)

    @cached_property
    def key_lights(self) -> set[Object]:
        """The lights that can cast the most distinct shadow on some frame."""
        objects = include_instanced(self.rendered_objects)
        ranges = {obj: ranks for obj in objects if (ranks := get_light_ranks(obj))}
        threshold = max((low for low, _ in ranges.values()), default=None)
        return {obj for obj, (_, high) in ranges.items() if threshold is None or high >= threshold}

    @cached_property
    def instancers(self) -> dict[Object, frozenset[Object]]:
        """The collection instances and the objects with modifiers, with the objects that each can show."""
        return {obj: shown for obj in self.rendered_objects if (shown := self._reader.get_sources(obj))}

    @cached_property
    def instanced_objects(self) -> set[Object]:
        """The objects that are shown at other locations than their own."""
        children = filter(surfaces.has_instancing_parent, self.rendered_objects)
        return set(children).union(*set(self.instancers.values()))


def get_light_ranks(obj: Object) -> tuple[LightRank, LightRank] | None:
    """Return the lowest and the highest rank that a light can have, or None if `obj` casts no shadow.

    A sun ranks above any other type.
    """
    if not isinstance(light := obj.data, Light) or is_helper(obj):
        return None
    animated = get_animated_paths(light) & _RANK_PATHS
    if not (light.use_shadow or "use_shadow" in animated):
        return None
    is_sun, lowest = light.type == "SUN", (False, -inf, obj.name)
    if animated or (light.node_tree and get_animated_paths(light.node_tree)):
        return lowest, (is_sun or "type" in animated, inf, obj.name)
    if (power := read_path(light, "energy", float) * 2**light.exposure) <= 0:
        return None
    rank = is_sun, power, obj.name
    return lowest if "hide_render" in get_animated_paths(obj) else rank, rank


def _is_plain_collection_instance(obj: Object) -> bool:
    is_instance = obj.instance_type == "COLLECTION" and obj.instance_collection is not None
    return is_instance and not (obj.modifiers or surfaces.has_instancing_parent(obj) or is_helper(obj))
