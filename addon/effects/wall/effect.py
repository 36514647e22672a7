"""Wall Slice's implementation of the effect interface."""

from collections.abc import Iterable, Sequence

import bpy
from bpy.types import Object, Scene

from ...core.baking.bakes import AnyBake
from ...core.effect import Effect
from ...core.findings import REFRESH, Finding
from ...core.scene.blocks import get_collection_members
from ...core.scene.objects import delete_objects
from ...core.scene.render_requirements import (
    get_bounce_findings,
    get_material_override_findings,
)
from ...core.scene.render_state import get_editable_scenes
from ...core.scene.rna.writes import set_custom_property
from ...core.storage.records import RecordOwner, filter_by_role, filter_local_by_role, get_record, is_local
from ...core.storage.settings import AnySetting, ensure_settings, get_setting_errors, remove_settings
from ...core.updates.automatic import is_automatic
from . import (
    bounces,
    depth,
    ink_group,
    linked_bakes,
    material,
    migrations,
    pack,
    removal,
    settings,
    shell,
    visibility,
    walls,
)
from .bake import WallBake
from .records import WallRecord


class WallEffect(Effect):
    refreshes_whole_file = True

    def refresh_scene(self, scene: Scene) -> None:
        """Refresh the whole file, because scenes share objects, their masks and their materials."""
        objects = bpy.data.objects[:]
        all_walls = filter_by_role(objects, WallRecord)
        marked = [obj for obj in objects if settings.INK.key in obj or depth.MASK_KEY in obj]
        for each in get_editable_scenes():
            bounces.sync_bounces(each, walls.get_walls(each) if all_walls else [])
            linked_bakes.delete_unused_keys(each)
        if not (all_walls or marked or depth.has_derived_data()):
            return
        members = get_collection_members()
        if not is_automatic():
            # Its ink group points to a wall that the user has deleted, which keeps it in the file.
            unlinked = [wall for wall in all_walls if wall not in members and is_local(wall)]
            delete_objects(wall for wall in unlinked if not (wall.use_fake_user or wall.asset_data))
        listings = {
            wall: walls.get_listed_objects(wall, members) for wall in filter_by_role(all_walls, WallRecord)
        }
        for wall in filter(is_local, listings):
            _refresh_wall(wall, listings[wall])
        listed = {obj for each in listings.values() for obj in each}
        for obj in filter(is_local, listed):
            ensure_settings(obj, [settings.INK])
        kept = listed.union(*(get_record(wall, WallRecord).objects for wall in listings if is_local(wall)))
        for obj in (obj for obj in marked if obj not in kept and is_local(obj)):
            remove_settings(obj, [settings.INK])
        depth.refresh_depth_coloring({wall: each for wall, each in listings.items() if wall in members})

    def get_findings(self, scene: Scene) -> list[Finding]:
        scene_walls = walls.get_walls(scene)
        findings = depth.get_findings(scene, scene_walls)
        if len(scene_walls) > walls.MAX_WALL_COUNT:
            message = (
                f'Scene "{scene.name}" must have at most {walls.MAX_WALL_COUNT} walls, got {len(scene_walls)}'
            )
            findings.append(Finding(message))
        if shown := visibility.get_shown_walls(scene):
            findings += get_bounce_findings(scene, bounces.count_bounces(scene_walls), "Wall Slice")
            findings += get_material_override_findings(scene, "Wall Slice")
        for wall in shown:
            findings += _get_wall_findings(wall) + linked_bakes.get_findings(wall, scene)
            findings += shell.get_findings(wall, scene)
        return findings

    def get_bakes(self, scene: Scene) -> list[AnyBake]:
        return [WallBake(wall, scene) for wall in visibility.get_shown_walls(scene)]

    def pack_bakes(self, scene: Scene) -> None:
        for wall in visibility.get_shown_walls(scene):
            pack.pack_bake(wall, scene)

    def remove_all(self) -> None:
        removal.remove_walls(filter_local_by_role(bpy.data.objects, WallRecord))

    def migrate_records(self, owners: Sequence[RecordOwner], version: int) -> None:
        if version == 1:
            migrations.migrate_format_1(owners)


def _refresh_wall(wall: Object, listed: list[Object]) -> None:
    # An automatic refresh keeps an unlinked object, which the user may link again.
    walls.set_listed_objects(
        wall, filter(None, get_record(wall, WallRecord).objects) if is_automatic() else listed
    )
    if _find_missing_key(wall, settings.WALL_SETTINGS):
        ensure_settings(wall, settings.WALL_SETTINGS)
        set_custom_property(wall, walls.IS_WALL_KEY, 1.0)
        wall.update_tag()
    shell.refresh_shell(wall)
    material.refresh_material(wall)
    if (group := ink_group.find_ink_group(wall)) and is_local(group) and ink_group.is_shared(group, wall):
        material.ensure_own_group(wall)  # The copy reads the same bake, which can fit the duplicate too.


def _find_missing_key(wall: Object, required: Iterable[AnySetting]) -> str | None:
    keys = (walls.IS_WALL_KEY, *(setting.key for setting in required))
    return next((key for key in keys if key not in wall), None)


def _get_wall_findings(wall: Object) -> list[Finding]:
    """`WallBake` reports the settings that a bake reads."""
    findings = [
        Finding(error) for error in get_setting_errors(wall, (settings.ENABLED, *settings.DEPTH_SETTINGS))
    ]
    fix = REFRESH if is_local(wall) else None
    required = (each for each in settings.WALL_SETTINGS if each not in settings.OPTIONAL_SETTINGS)
    if key := _find_missing_key(wall, required):
        findings.append(Finding(f'Wall "{wall.name}" has lost its custom property "{key}"', fix))
    if is_local(wall) and (surface := shell.find_required_surface(wall)):
        findings.append(Finding(f'Wall "{wall.name}" does not follow the shape of "{surface.name}"', fix))
    if material.needs_material(wall):
        findings.append(Finding(f'Wall "{wall.name}" has no material', fix))
    return findings


EFFECT = WallEffect()
