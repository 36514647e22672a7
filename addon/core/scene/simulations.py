"""Simulations that are not baked. Only the viewport's depsgraph runs them, and a render reads its cache."""

import bpy
from bpy.types import Modifier, NodesModifier, ParticleSystemModifier, Scene

from .frames import get_time_stretch, preserve_frame
from .rna.application import override_context
from .rna.values import require_value
from .rna.writes import restore_attributes

_SIMULATION_TYPES = frozenset({"CLOTH", "SOFT_BODY", "DYNAMIC_PAINT"})


def fill_simulation_caches(scene: Scene, frames: range) -> None:
    """Play `scene` up to the last of `frames`, if it has a simulation."""
    world = scene.rigidbody_world
    has_rigid_bodies = world and world.enabled and not require_value(world.point_cache).is_baked
    if has_rigid_bodies or any(_is_simulation(each) for obj in scene.objects for each in obj.modifiers):
        with preserve_frame(scene):
            for frame in range(min(scene.frame_start, frames.start), frames.stop):
                scene.frame_set(frame)


def lock_rigid_body_cache(copy: Scene) -> None:
    """Mark the cache of a scene's copy as baked. Blender would clear it, since the copy has no solver yet."""
    if world := copy.rigidbody_world:
        with override_context(point_cache=world.point_cache):
            bpy.ops.ptcache.bake_from_cache()


def prevent_solver_rebuild(copy: Scene, scene: Scene, frame: float) -> None:
    """Call it before `copy` evaluates `frame`.

    One frame after its cache's start, Blender gives the copy a solver. That takes over the bodies of the
    solver of `scene`, and Blender crashes when it frees them. An earlier start skips that frame.
    """
    if scene.rigidbody_world and copy.rigidbody_world:
        start = require_value(scene.rigidbody_world.point_cache).frame_start
        cache = require_value(copy.rigidbody_world.point_cache)
        restore_attributes(cache, {"frame_start": start - (frame * get_time_stretch(scene) > start)})


def _is_simulation(modifier: Modifier) -> bool:
    if isinstance(modifier, ParticleSystemModifier):
        system = require_value(modifier.particle_system)
        is_dynamic = require_value(system.settings).type == "EMITTER" or system.cloth is not None
        return is_dynamic and not require_value(system.point_cache).is_baked
    if isinstance(modifier, NodesModifier):
        return any(bake.node and bake.node.type == "SIMULATION_OUTPUT" for bake in modifier.bakes)
    cache = getattr(modifier, "point_cache", None)
    return modifier.type in _SIMULATION_TYPES and not (cache and cache.is_baked)
