"""A world's own sky: a dome for each engine, a sun for its brightest spot, and fill lights for EEVEE."""

from dataclasses import dataclass
from math import pi, radians

import bpy
import numpy as np
from bpy.types import Collection, Material, Object, Scene, SunLight, World
from mathutils import Vector
from numpy.typing import NDArray

from ...core.nodes.hashing import compute_tree_hash
from ...core.scene.drivers import DriverExpression, DriverVariable
from ...core.scene.rna.light_linking import get_light_linking
from ...core.scene.rna.values import require_type, require_value
from ...core.storage.records import ensure_record, find_record
from . import sky_light, sky_material, worlds
from .derived_data import IDENTITY_TRANSFORM, Synchronizer
from .records import OuterLightRecord, SkyRecord
from .worlds import WorldSlot

_DOME_RADIUS = 4.0  # In scene radii: it holds the world from anywhere in it, and no other far instance.
_FILL_DIRECTIONS = np.array([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]) / np.sqrt(3)
_MIN_SUN_FRACTION = 0.05  # Of the sky's light.
_MIN_FILL_STRENGTH = 1e-3


@dataclass(frozen=True)
class WorldInstance:
    """A world in one scene."""

    scene: Scene
    world: Collection
    slot: WorldSlot
    near: Object
    far: Object


@dataclass(frozen=True)
class _Sun:
    direction: NDArray[np.floating]  # Toward the light.
    strength: NDArray[np.floating]  # RGB. A negative one subtracts light.
    angle: float
    casts_shadows: bool


def sync_sky(
    sync: Synchronizer, instance: WorldInstance, sky: World, scene_radius: float
) -> tuple[Material, list[Object]]:
    """Return the domes' material, and the objects that the outer scene's lights must not reach."""
    scene, world, slot = instance.scene, instance.world, instance.slot
    material, radius, name = (
        _ensure_material(sync, sky),
        _DOME_RADIUS * scene_radius,
        f"{world.name} Near Sky",
    )
    root = require_value(scene.collection)

    near_dome = _sync_dome(sync, instance, "near", material, radius, (0.0, 0.0, 0.0))
    sync.set_attributes(near_dome, visible_shadow=False)
    far_dome = _sync_dome(sync, instance, "far", material, radius, slot.offset)
    sync.set_collections(far_dome, {root: "INCLUDE"})
    worlds.hide_from_eevee(sync, far_dome)
    sync.set_properties(
        far_dome, sightline_world=-1.0, sightline_matte=float(slot.index), sightline_offset=slot.offset
    )

    sun, fill_lights = _compute_lights(SkyRecord(material), _ensure_outer_light(sync, scene))
    lights = [_sync_sun(sync, instance, "near sun", sun)] if sun else []
    if sun:
        far_sun = _sync_sun(sync, instance, "far sun", sun)
        sync.set_collections(far_sun, {root: "INCLUDE"})
        worlds.hide_from_eevee(sync, far_sun)
        worlds.set_linking_collection(sync, far_sun, get_light_linking(instance.far).receiver_collection)
    lights += [_sync_sun(sync, instance, f"fill {index}", each) for index, each in enumerate(fill_lights)]

    collection = sync.ensure_collection(scene, "sky collection", name, world)
    sync.set_members(collection, [near_dome, *lights])
    for obj in (near_dome, *lights):
        sync.set_collections(obj, {})
    instancer = sync.ensure_instancer(scene, "sky", name, collection, world)
    sync.set_collections(instancer, {worlds.sync_near_collection(sync, scene): "INCLUDE"})
    sync.set_attributes(instancer, **IDENTITY_TRANSFORM)
    sync.set_properties(instancer, sightline_world=float(slot.index), sightline_matte=float(slot.index))
    worlds.hide_from_cycles(sync, instancer)
    worlds.set_linking_collection(sync, instancer, get_light_linking(instance.near).receiver_collection)
    return material, [instancer, far_dome]


def _compute_lights(record: SkyRecord, outer_light: list[float]) -> tuple[_Sun | None, list[_Sun]]:
    """Return the sun for the light that the dome clamps, if there is any, and EEVEE's fill lights."""
    total, dome, outer = np.reshape([record.world_light, record.dome_light, outer_light], (3, 4, 3))
    spot, sun = total - dome, None
    if spot[0].sum() > _MIN_SUN_FRACTION * total[0].sum() > 0:
        sun = _Sun(spot[1:].sum(axis=1), 4 * pi * spot[0].clip(0), radians(1), casts_shadows=True)
    else:
        dome = total  # It is measured with less noise.
    # EEVEE lights every world with the scene's World. A sun as wide as a hemisphere gives
    # (1 + n . d) / 2, so four of them add exactly the difference, as far as it is positive.
    difference, fill_lights = dome - outer, []
    for direction in _FILL_DIRECTIONS:
        strength = pi * (difference[0] / 2 + 1.5 * direction @ difference[1:])
        for part in (strength.clip(0), strength.clip(None, 0)):
            if np.abs(part).max() > _MIN_FILL_STRENGTH:
                fill_lights.append(_Sun(direction, part, pi, casts_shadows=False))
    return sun, fill_lights


def _ensure_material(sync: Synchronizer, sky: World) -> Material:
    material = sky_material.find_material(sky)
    if sync.needs_update(material is None):
        material = sky_material.create_material(sky)
        record = SkyRecord(material)
        record.world_light, record.dome_light = map(sky_light.measure_light, (sky, material))
    return require_value(material)


def _ensure_outer_light(sync: Synchronizer, scene: Scene) -> list[float]:
    record = find_record(scene, OuterLightRecord)
    world_hash = compute_tree_hash(scene.world) if scene.world else ""
    if sync.needs_update(record is None or record.world_hash != world_hash):
        record = ensure_record(scene, OuterLightRecord)
        record.world_hash, record.coefficients = world_hash, sky_light.measure_light(scene.world)
    return require_value(record).coefficients


def _sync_dome(
    sync: Synchronizer,
    instance: WorldInstance,
    side: str,
    material: Material,
    radius: float,
    offset: tuple[float, ...],
) -> Object:
    """It follows the camera, and stays within its clip end. No two worlds' domes have the same size."""
    scene, world, key = instance.scene, instance.world, f"{side} dome"
    name = f"{world.name} {key.title()}"
    previous = sync.find_block(scene, key, world)
    mesh = sync.ensure_mesh(previous, name, sky_light.get_sphere_geometry(), material)
    if not isinstance(previous, Object) or previous.data != mesh:
        sky_light.configure_sphere(mesh)
    dome = sync.ensure_object(scene, key, name, mesh, world)
    location = [
        DriverExpression(
            f"eye + {offset[axis]}", {"eye": DriverVariable(None, f"camera.matrix_world[3][{axis}]")}
        )
        for axis in range(3)
    ]
    scale = DriverExpression(
        f"min(clip, {radius}) * {0.99 - 0.002 * instance.slot.index}",
        {"clip": DriverVariable(None, "camera.data.clip_end", radius)},
    )
    sync.set_drivers(dome, "location", location)
    sync.set_drivers(dome, "scale", [scale] * 3)
    return dome


def _sync_sun(sync: Synchronizer, instance: WorldInstance, key: str, sun: _Sun) -> Object:
    previous = sync.find_block(instance.scene, key, instance.world)
    data = previous.data if isinstance(previous, Object) else None
    if sync.needs_update(not isinstance(data, SunLight)):
        data = bpy.data.lights.new("Sky Light", "SUN")
    data, energy = require_type(data, SunLight), float(max(sun.strength, key=abs))
    color = (sun.strength / energy).tolist()
    sync.set_attributes(data, energy=energy, angle=sun.angle, color=color, use_shadow=sun.casts_shadows)
    obj = sync.ensure_object(instance.scene, key, "Sky Light", data, instance.world)
    sync.set_attributes(
        obj, rotation_euler=Vector(sun.direction.tolist()).to_track_quat("Z", "Y").to_euler()[:]
    )
    return obj
