"""Inputs that only the open Blender has: Python drivers, frame handlers and simulation caches."""

import bpy
from bpy.types import ID, Driver, GeometryNodeTree, Object

from .drivers import get_driver_curves
from .rna.values import require_value

# Their results can come from a cache in memory, which a worker process lacks.
_CACHED_MODIFIER_TYPES = frozenset({"CLOTH", "SOFT_BODY", "DYNAMIC_PAINT", "PARTICLE_SYSTEM", "FLUID"})


def filter_session_dependent(objects: list[Object]) -> list[Object]:
    """Return those of `objects` that depend on a Python driver or on a simulation, at any depth."""
    dependents = [block for block in bpy.data.all_ids if _is_session_dependent(block)]
    users, visited = bpy.data.user_map() if dependents else {}, set(dependents)
    for block in dependents:
        added = [user for user in users.get(block, ()) if user not in visited and user.id_type != "SCENE"]
        visited.update(added)
        dependents.extend(added)
    return [obj for obj in objects if obj in visited]


def _is_session_dependent(block: ID) -> bool:
    if isinstance(block, Object) and (
        block.rigid_body or any(each.type in _CACHED_MODIFIER_TYPES for each in block.modifiers)
    ):
        return True
    if isinstance(block, GeometryNodeTree) and any(node.type == "SIMULATION_OUTPUT" for node in block.nodes):
        return True
    return any(map(is_python_driver, get_drivers(block)))


def get_drivers(block: ID) -> list[Driver]:
    return [require_value(curve.driver) for curve in get_driver_curves(block)]


def is_python_driver(driver: Driver) -> bool:
    return driver.type == "SCRIPTED" and not driver.is_simple_expression


def has_frame_handlers() -> bool:
    """Return whether a script or another add-on has a handler for frame changes."""
    handlers = (*bpy.app.handlers.frame_change_pre, *bpy.app.handlers.frame_change_post)
    package_prefix = __name__.rpartition(".addon.")[0] + "."
    return any(not str(getattr(each, "__module__", "")).startswith(package_prefix) for each in handlers)
