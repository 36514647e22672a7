"""Finds the objects that Hair Cull affects."""

from collections.abc import Iterable

import bpy
from bpy.types import Object

from ...core.nodes import library
from ...core.nodes.library import GroupRecord
from ...core.nodes.sockets import get_input, get_input_path
from ...core.scene.render_state import can_render
from ...core.scene.rna.nodes import get_animated_paths
from ...core.storage.records import filter_by_role, is_local
from . import gates, stack, wrappers
from .records import CarrierRecord, filter_managed, is_culled, is_managed


def find_grooms(objects: Iterable[Object]) -> list[Object]:
    """Return the culled grooms, and the Curves objects to which the user has copied a Cull modifier."""
    if not bpy.data.hair_curves:
        return []
    curves_objects = [obj for obj in objects if obj.type == "CURVES"]
    return [obj for obj in curves_objects if is_culled(obj) or _has_own_modifier(obj)]


def find_overrides() -> list[Object]:
    """Return the library overrides that were culled in this file. They have no record of their own."""
    has_carriers = bpy.data.libraries and filter_by_role(bpy.data.node_groups, CarrierRecord)
    return filter_managed(obj for obj in bpy.data.objects if obj.override_library) if has_carriers else []


def _has_own_modifier(obj: Object) -> bool:
    """An override loses its record with its Cull modifier, and its other modifiers must then go too."""
    names = (stack.CULL,) if is_local(obj) else stack.MANAGED_GROUPS
    return is_managed(obj) and any(stack.get_source_name(each) in names for each in obj.modifiers)


def is_enabled(groom: Object) -> bool:
    """Return whether `groom` renders and has a complete Cull modifier that is enabled."""
    cull = stack.find_cull(groom)
    if not can_render(groom) or cull is None or stack.get_interface_error(groom):
        return False
    return get_input(cull, "Enabled") or get_input_path(cull, "Enabled") in get_animated_paths(groom)


def find_modified_objects() -> list[Object]:
    """Return the local objects of any type that have Hair Cull's modifiers or wrappers."""
    source_names = {*stack.MANAGED_GROUPS, wrappers.WRAPPER, gates.WRAPPER}
    trees = filter_by_role(bpy.data.node_groups, GroupRecord)
    if not any(library.get_source_name(tree) in source_names for tree in trees):
        return []
    objects = (obj for obj in bpy.data.objects if obj.modifiers and is_managed(obj))
    return [obj for obj in objects if not source_names.isdisjoint(map(stack.get_source_name, obj.modifiers))]
