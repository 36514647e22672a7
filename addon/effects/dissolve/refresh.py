"""Derives Dissolve's data from the holes. Scenes share materials, so it covers the whole file."""

from collections.abc import Iterable

import bpy
from bpy.types import Object, Scene

from ...core.materials import chain, usage
from ...core.materials.records import get_stages
from ...core.materials.stages import DISSOLVE
from ...core.scene.aovs import set_aovs
from ...core.scene.render_requirements import set_min_transparent_bounces
from ...core.scene.render_state import get_editable_scenes
from ...core.storage.records import (
    delete_record,
    ensure_record,
    filter_by_role,
    filter_with_records,
    find_record,
    is_local,
)
from ...core.updates.automatic import is_automatic
from . import baked_holes, holes, looks, material_switches, occluders, opening_storage, settings, uniforms
from .records import DissolveRecord, HoleRecord, find_target, get_targets_by_hole

_HOLDER = "dissolve"
_AOV_NAMES = ("Dissolve Hole", "Dissolve Edge")


def refresh_file() -> None:
    owners = filter_with_records(bpy.data.objects)
    holes.sync_holes(_exclude_orphans(owners) if is_automatic() else owners)
    has_holes = bool(filter_by_role(owners, HoleRecord))
    # For each scene that has a hole: the target of each hole.
    by_scene: dict[Scene, dict[Object, Object]] = {}
    for scene in get_editable_scenes():
        if has_holes and (targets := get_targets_by_hole(scene)):
            by_scene[scene] = targets
            _sync_scene(scene, targets)
        else:
            _clear_scene(scene, keeps_options=has_holes and is_automatic())
    _sync_materials(by_scene, owners)
    opening_storage.delete_unused_storage(owners)
    material_switches.sync_switches()


def merge_partitions(partitions: dict[Scene, occluders.Partition]) -> tuple[list[Object], set[Object]]:
    """Return the objects whose materials need the stage, and the local objects to exclude."""
    patched: list[Object] = []
    all_excluded: set[Object] = set()
    for scene, (cuttable, excluded) in partitions.items():
        excluded = list(filter(is_local, excluded))
        # The surface behind a hole writes its AOV, so with passes the targets need the group too.
        patched += cuttable + excluded if DissolveRecord(scene).passes else cuttable
        all_excluded.update(excluded)
    return patched, all_excluded


def has_light_in(scenes: Iterable[Scene]) -> bool:
    return any(DissolveRecord(scene).light_in for scene in scenes)


def _exclude_orphans(owners: list[Object]) -> list[Object]:
    """Leave out each hole and its target while either is unlinked, since the user can link it again."""
    orphans = {
        obj
        for hole in filter_by_role(owners, HoleRecord)
        if not (hole.users_collection and find_target(hole))
        for obj in (hole, HoleRecord(hole).target)
    }
    return [obj for obj in owners if obj not in orphans]


def _sync_scene(scene: Scene, targets: dict[Object, Object]) -> None:
    for hole, target in targets.items():
        holes.repair_hole(hole, target, scene)
    record = ensure_record(scene, DissolveRecord)
    record.holes = list[Object | None](targets)
    if record.openings and not baked_holes.filter_selective(targets, scene):
        record.openings = None
    uniforms.write_uniforms(scene, list(targets), light_in=record.light_in)
    set_aovs(scene, _HOLDER, _AOV_NAMES if record.passes else ())
    set_min_transparent_bounces(scene, settings.MIN_TRANSPARENT_BOUNCES, _HOLDER)


def _clear_scene(scene: Scene, *, keeps_options: bool) -> None:
    uniforms.write_uniforms(scene, [], light_in=False)
    set_aovs(scene, _HOLDER, ())
    set_min_transparent_bounces(scene, 0, _HOLDER)
    if keeps_options and (record := find_record(scene, DissolveRecord)):
        record.holes = []
    else:
        delete_record(scene, DissolveRecord)


def _sync_materials(by_scene: dict[Scene, dict[Object, Object]], owners: list[Object]) -> None:
    for scene in by_scene if bpy.data.libraries else ():
        usage.override_linked_objects(occluders.partition_objects(scene, by_scene[scene].values())[0], scene)
    patched, excluded = merge_partitions(
        {scene: occluders.partition_objects(scene, targets.values()) for scene, targets in by_scene.items()}
    )
    occluders.sync_exclusions(excluded, owners)
    light_in = has_light_in(by_scene)
    materials = usage.prepare_materials(patched, by_scene)
    chain.apply_stage(DISSOLVE, materials, opens_shadows=light_in)
    looks.sync_look((hole for targets in by_scene.values() for hole in targets), light_in=light_in)
    looks.sync_fake_users(
        is_in_use=any(DISSOLVE in get_stages(material) for material in materials if is_local(material))
    )
    uniforms.build_readers()
