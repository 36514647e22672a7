"""Which faces of an object hide fur, and which reflect it."""

from functools import cache
from math import inf
from typing import NamedTuple

from bpy.types import ID, Collection, Material, Object

from ...core.materials import usage
from ...core.scene.objects import KEEP_WHOLE_KEY, get_ancestors, include_instanced, is_helper
from ...core.scene.rna.nodes import get_animation_curves
from ...core.scene.rna.values import read_floats
from . import optics
from .optics import Optics
from .records import is_culled

IGNORE_REFLECTION_KEY = "sightline_ignore_reflection"  # A custom property of an object or of its instancer.
_MAX_SLOT_COUNT = 31  # A mask has one bit for each material slot.
ALL_SLOTS = 2**_MAX_SLOT_COUNT - 1
_MESH_TYPES = {"MESH", "CURVE", "SURFACE", "FONT"}


class ObjectFaces(NamedTuple):
    opaque_mask: int
    reflector_masks: dict[Optics, int]

    @property
    def can_trace(self) -> bool:
        return all(each.ior != optics.UNKNOWN_IOR for each in self.reflector_masks)


class SurfaceReader:
    """It reads each material and node tree once, so it is valid for one operation."""

    def __init__(self) -> None:
        self.describe_surface = cache(optics.describe_surface)
        self.get_faces = cache(self._get_faces)
        self._get_tree_blocks = cache(usage.get_tree_blocks)
        self._get_shown_objects = cache(_get_shown_objects)

    def get_sources(self, obj: Object) -> frozenset[Object]:
        """Return the objects that `obj` can show as instances, at any depth."""
        blocks = usage.get_shown_blocks(obj, self._get_tree_blocks) if obj.modifiers else []
        if obj.instance_type == "COLLECTION" and obj.instance_collection:
            blocks.append(obj.instance_collection)
        sources = frozenset(each for each in blocks if isinstance(each, Object | Collection))
        if obj.type != "CURVES":
            return self._get_shown_objects(sources)
        # The modifiers of a Curves object name its surface and its colliders too.
        shown = () if is_culled(obj) else self._get_shown_objects(sources)
        return frozenset(each for each in shown if each.type == "CURVES" and each != obj)

    def _get_faces(self, obj: Object) -> ObjectFaces:
        slots = [slot.material for slot in obj.material_slots] or [None]
        shown = [obj, *self.get_sources(obj)] if obj.modifiers else []
        blocks = (block for each in shown for block in usage.get_shown_blocks(each, self._get_tree_blocks))
        added = {block for block in blocks if isinstance(block, Material)}.difference(slots)
        # A face whose index is beyond the slots has the last material.
        bits = [*(1 << index for index in range(len(slots) - 1)), ALL_SLOTS & -(1 << len(slots) - 1)]
        has_fixed_slots = not added and not self.get_sources(obj) and len(slots) <= _MAX_SLOT_COUNT
        masks = (
            zip(slots, bits, strict=True)
            if has_fixed_slots
            else dict.fromkeys({*slots, *added}, ALL_SLOTS).items()
        )
        opaque_mask, reflector_masks = ALL_SLOTS, {}
        for material, mask in masks:
            surface = self.describe_surface(material)
            if not surface.is_opaque or (surface.is_dissolved and not obj.get(KEEP_WHOLE_KEY)):
                opaque_mask &= ~mask
            for each in () if obj.type == "CURVES" or obj.get(IGNORE_REFLECTION_KEY) else surface.optics:
                key = each._replace(is_solid=each.is_solid and has_fixed_slots and len(surface.optics) == 1)
                reflector_masks[key] = reflector_masks.get(key, 0) | mask
        return ObjectFaces(opaque_mask, reflector_masks)


def has_rendered_mesh(obj: Object) -> bool:
    """Return whether Geometry Nodes can read the faces that a render shows at the object's own location."""
    return obj.type in _MESH_TYPES and not has_instancing_parent(obj)


def has_instancing_parent(obj: Object) -> bool:
    return obj.parent is not None and obj.parent.instance_type in {"VERTS", "FACES"}


def has_adaptive_subdivision(obj: Object) -> bool:
    return any(getattr(modifier, "use_adaptive_subdivision", False) for modifier in obj.modifiers)


def get_size(obj: Object) -> float:
    return max(read_floats(obj.dimensions))


def get_max_size(obj: Object) -> float:
    """Return the size that `obj` can have on any frame."""
    return inf if any(map(_has_varying_scale, (obj, *get_ancestors(obj)))) else get_size(obj)


def _get_shown_objects(sources: frozenset[ID]) -> frozenset[Object]:
    members = [each for each in sources if isinstance(each, Object)]
    members += [obj for each in sources if isinstance(each, Collection) for obj in each.all_objects]
    placed = include_instanced(obj for obj in members if not is_helper(obj))
    return frozenset(
        (*placed, *usage.get_materials_by_object(each for each in placed if each.type != "CURVES"))
    )


def _has_varying_scale(obj: Object) -> bool:
    """Keying a transform also keys the scale, mostly at one value."""
    curves = (each for each in get_animation_curves(obj) if each.data_path in {"scale", "delta_scale"})
    return any(
        curve.driver or curve.modifiers or len({point.co[1] for point in curve.keyframe_points}) > 1
        for curve in curves
    )
