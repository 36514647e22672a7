"""Light linking, so that each world has its own lights and shadows, and the outer scene keeps its own.

A light's linking ends when the derived collection is deleted, and a derived object leaves the user's
collections when it is deleted, so removal needs no record.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import bpy
from bpy.types import Collection, Object, Scene

from ...core.findings import REFRESH, Finding
from ...core.scene.rna.light_linking import LinkState, get_light_linking, get_linking_collections
from ...core.scene.rna.writes import set_attribute
from ...core.storage.records import has_record, is_local
from .derived_data import Synchronizer, add_members, is_derived
from .inventory import find_lights
from .records import LIGHT_LINKS_KEY, DerivedRecord


@dataclass
class LightGroup:
    """Lights that must light only `members`, or with no `world` must light everything else."""

    scene: Scene
    world: Collection | None
    lights: list[Object]
    members: list[Object] = field(default_factory=list)

    @property
    def link_state(self) -> LinkState:
        return "INCLUDE" if self.world else "EXCLUDE"


def sync_linking(sync: Synchronizer, groups: list[LightGroup]) -> None:
    """`groups` are those of the whole file, because scenes can share a light."""
    worlds = {group.world for group in groups if group.world}
    instanced = {each for world in worlds for each in (world, *world.children_recursive)}
    linked: set[Object] = set()
    for group in groups:
        members = [obj for each in groups if each.world == group.world for obj in each.members]
        lights = [light for light in group.lights if light.is_editable and light not in linked]
        linked.update(lights)
        collections = {each for light in lights for each in get_linking_collections(light).values()}
        user_collections = {each for each in collections if each and not is_derived(each)}
        if collections - user_collections or any(map(is_derived, lights)):
            derived = _sync_collection(sync, group, members)
            for light in lights:
                _replace_derived_collections(light, derived)
        # An instancer cannot be a member of a collection that it instances.
        for collection in filter(is_local, user_collections - instanced if group.world is None else ()):
            add_members(collection, members, "EXCLUDE")
    for obj in (obj for obj in bpy.data.objects if obj.type == "LIGHT" or obj.instance_collection):
        if obj not in linked and obj.is_editable and not is_derived(obj):
            _replace_derived_collections(obj, None)


def get_findings(groups: Iterable[LightGroup], is_rendered: Callable[[Object], bool]) -> list[Finding]:
    return [
        Finding(f'"{light.name}" lights other worlds until the next refresh', REFRESH)
        for group in groups
        for light in group.lights
        if is_rendered(light) and not _is_linked(light, group)
    ]


def get_conflict_findings(world_lights: Iterable[Object]) -> list[Finding]:
    return [
        Finding(
            f'"{light.name}" has light linking of its own, which a lamp in a world cannot keep',
            "sightline.portal_lamps_relink" if light.is_editable else None,
        )
        for light in filter(_has_user_linking, world_lights)
    ]


def clear_user_linking(world: Collection) -> None:
    for light in find_lights(world.all_objects):
        if light.is_editable and _has_user_linking(light):
            for name in get_linking_collections(light):
                set_attribute(get_light_linking(light), name, None)


def _sync_collection(sync: Synchronizer, group: LightGroup, members: list[Object]) -> Collection:
    name = f"Inside {group.world.name}" if group.world else "Outside Portals"
    collection = sync.ensure_collection(group.scene, LIGHT_LINKS_KEY, name, group.world)
    sync.set_members(collection, members, link_state=group.link_state)
    return collection


def _replace_derived_collections(light: Object, replacement: Collection | None) -> None:
    for name, collection in get_linking_collections(light).items():
        if collection is None or is_derived(collection) or is_derived(light):
            set_attribute(get_light_linking(light), name, replacement)


def _has_user_linking(light: Object) -> bool:
    return any(
        each and not has_record(each, DerivedRecord) for each in get_linking_collections(light).values()
    )


def _is_linked(light: Object, group: LightGroup) -> bool:
    if group.world and _has_user_linking(light):
        return True  # `get_conflict_findings` reports it.
    collections = get_linking_collections(light).values()
    return all(collections) and all(
        DerivedRecord(each).source == group.world and set(group.members) <= set(each.objects)
        for each in collections
        if each and is_derived(each)
    )
