"""Chooses the objects that the set helper reads: every reflector, and a bounded number of occluders."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import bpy
from bpy.types import ID, Object
from mathutils.kdtree import KDTree

from ...core.nodes.sockets import find_block_input
from ...core.scene.objects import get_box_corners
from ...core.scene.render_state import get_scene_objects
from . import cache_plan, optics, stack, surfaces
from .layer_facts import LayerFacts, Placement
from .optics import Optics
from .surfaces import SurfaceReader

MAX_OCCLUDER_COUNT, _MAX_REFLECTOR_COUNT = 128, 128
# Of a groom's size. A smaller reflector, like an eye, shows no detail, and a smaller occluder hides little.
_MIN_REFLECTOR_FRACTION, _MIN_OCCLUDER_FRACTION = 0.15, 0.25
# Joining a face costs about as much as rendering a strand, so a light groom gets few occluders.
_STRANDS_PER_FACE, _MIN_FACE_LIMIT, _MAX_FACE_LIMIT = 16, 2**15, 2**20
REFLECTOR_FACE_LIMIT = 2**18


class Member(NamedTuple):
    placement: Placement
    slot_mask: int
    optics: Optics | None  # None for an occluder.
    layer: LayerFacts  # One that renders it.


class SetPlan:
    """One helper serves the whole file. Its drivers leave out the members that a scene lacks."""

    def __init__(self, grooms: Sequence[Object], layers: Sequence[LayerFacts], reader: SurfaceReader) -> None:
        """`layers` are those that show one of `grooms`."""
        self._grooms, self._layers, self._reader = grooms, layers, reader

    @property
    def occluder_face_limit(self) -> int:
        """It is a power of 2, so that few edits change it."""
        face_count = int(sum(map(cache_plan.estimate_strand_count, self._grooms))) // _STRANDS_PER_FACE
        return min(max(1 << face_count.bit_length(), _MIN_FACE_LIMIT), _MAX_FACE_LIMIT)

    @cached_property
    def untraced_reflectors(self) -> list[Object]:
        """While there is one, all fur counts as seen in the scenes that have a reflector."""
        other = (item for each in self._layers for item in each.other_reflectors.items())
        objects = {obj for obj, size in other if size > self._min_reflector_size}
        is_unusable = len(self._reflector_layers) > _MAX_REFLECTOR_COUNT or self._has_portal
        objects.update(
            each.obj
            for each in self._reflector_layers
            if is_unusable or not self._reader.get_faces(each.obj).can_trace or self._reads_groom(each)
        )
        return sorted(objects, key=lambda obj: obj.name)

    @cached_property
    def reflectors(self) -> list[Member]:
        members = []
        for placement, layer in () if self.untraced_reflectors else self._reflector_layers.items():
            stops_rays = self._is_in_every_layer(placement)
            members += [
                Member(placement, mask, each._replace(is_solid=each.is_solid and stops_rays), layer)
                for each, mask in self._reader.get_faces(placement.obj).reflector_masks.items()
            ]
        return members

    @cached_property
    def valid_occluders(self) -> list[Member]:
        """The objects that are safe to use as occluders, whether or not they are worth it."""
        layers = {placement: each for each in reversed(self._layers) for placement in each.placements}
        return [
            Member(placement, mask, None, layer)
            for placement, layer in layers.items()
            if (mask := self._reader.get_faces(placement.obj).opaque_mask)
            and not (self._has_portal or surfaces.has_adaptive_subdivision(placement.obj))
            and self._is_in_every_layer(placement)
            and not self._reads_groom(placement)
        ]

    @cached_property
    def occluders(self) -> list[Member]:
        """The valid occluders that look largest from a groom, in that order."""
        bodies = {find_block_input(stack.get_cull(groom), "Body", Object) for groom in self._grooms}
        own_body = bodies.pop() if len(bodies) == 1 else None  # Each groom tests its own.
        min_size, locations = get_min_occluder_size(self._grooms), KDTree(len(self._grooms))
        for index, groom in enumerate(self._grooms):
            locations.insert(groom.matrix_world.translation[:], index)
        locations.balance()
        ranks = {}
        for member in self.valid_occluders:
            (obj, instancer), size = member.placement, member.placement.get_size(surfaces.get_max_size)
            if size > min_size and (instancer or not (obj == own_body or is_floor(obj, self._grooms))):
                distance = locations.find((instancer or obj).matrix_world.translation[:])[2] or 0.0
                ranks[member] = distance / size, obj.name, instancer.name if instancer else ""
        return sorted(ranks, key=ranks.__getitem__)[:MAX_OCCLUDER_COUNT]

    @cached_property
    def _min_reflector_size(self) -> float:
        return min(map(get_min_reflector_size, self._grooms), default=0.0)

    @cached_property
    def _reflector_layers(self) -> dict[Placement, LayerFacts]:
        return {
            placement: each
            for each in reversed(self._layers)
            for placement, size in each.reflectors.items()
            if size > self._min_reflector_size
        }

    @cached_property
    def _has_portal(self) -> bool:
        return has_portal()

    @cached_property
    def _excluded_objects(self) -> set[Object]:
        """The objects of a scene that one of its view layers omits or makes see-through."""
        excluded = set()
        for each in self._layers:
            is_opaque = self._reader.describe_surface(each.layer.material_override).is_opaque
            excluded |= set(get_scene_objects(each.scene)).difference(each.occluders if is_opaque else ())
        return excluded

    @cached_property
    def _groom_dependents(self) -> set[ID]:
        """The helper must not read these, because the grooms read the helper."""
        types = {"OBJECT", "COLLECTION", "NODETREE"}
        users = bpy.data.user_map(key_types=types, value_types=types)
        found: set[ID] = set(self._grooms)
        pending = list(found)
        for block in pending:
            pending += (added := users.get(block, set()) - found)
            found |= added
        return found

    def _is_in_every_layer(self, placement: Placement) -> bool:
        return (placement.instancer or placement.obj) not in self._excluded_objects

    def _reads_groom(self, placement: Placement) -> bool:
        return not self._groom_dependents.isdisjoint(placement)


def has_portal() -> bool:
    """The rays that enter a portal pass through the outer scene's objects."""
    return any(map(optics.is_behind_portal, bpy.data.materials))


def get_min_reflector_size(groom: Object) -> float:
    return _MIN_REFLECTOR_FRACTION * surfaces.get_size(groom)


def get_min_occluder_size(grooms: Iterable[Object]) -> float:
    return _MIN_OCCLUDER_FRACTION * min(map(surfaces.get_size, grooms), default=0.0)


def is_floor(obj: Object, grooms: Iterable[Object]) -> bool:
    """Return whether `obj` is flat, level and below every groom, where it hides none in a usual shot."""
    heights = [(obj.matrix_world @ corner).z for corner in get_box_corners(obj)]
    is_level = max(heights) - min(heights) < 1e-4 * surfaces.get_size(obj)
    return is_level and all(heights[0] <= groom.matrix_world.translation.z + 1e-4 for groom in grooms)
