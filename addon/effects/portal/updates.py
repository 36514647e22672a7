"""Portal follows the objects, materials and lamps of the outer scene and of the worlds."""

from collections.abc import Iterable

from bpy.types import Collection, Object, World

from ...core.errors import SightlineError
from ...core.materials import stages
from ...core.nodes.hashing import compute_tree_hash
from ...core.scene.objects import is_helper
from ...core.scene.render_state import get_editable_scenes
from ...core.scene.rna.light_linking import get_light_linking, get_linking_collections
from ...core.scene.rna.writes import set_attribute
from ...core.updates.changes import Changes, FullRefreshError, refresh_fully_if
from ...core.updates.index import FileIndex, get_included_uids, get_subtree_uids
from ...core.updates.stage_usage import StageUsage
from ...core.updates.updater import Updater
from . import light_proxies, pane_shapes, reach
from .derived_data import is_derived
from .inventory import SceneInventory, find_lights, read_inventory
from .layout import LayoutMonitor
from .records import PortalRecord, get_worlds

# The scenes that a lamp lights directly, and its collections if it is in a world.
type _LightKey = tuple[frozenset[SceneInventory], frozenset[int]]


class PortalUpdater(Updater):
    mesh_roles = frozenset({PortalRecord.role})

    def __init__(self, index: FileIndex) -> None:
        super().__init__(index)
        inventories = [each for each in map(read_inventory, get_editable_scenes()) if each.worlds]
        worlds = {world for each in inventories for world in each.worlds}
        self._included_uids = {each: get_included_uids(each.scene) for each in inventories}
        self._subtree_uids = {world: get_subtree_uids(world) for world in worlds}
        with_passes = [each for each in inventories if each.has_passes]
        self._usages = [
            (self._create_usage(stages.PORTAL, inventories), inventories),
            (self._create_usage(stages.PASSES, with_passes), with_passes),
        ]
        reaching = [
            obj for each in inventories for window in each.windows for obj in reach.get_members(window)
        ]
        scenes = [each.scene for each in inventories]
        self._reach_usage = StageUsage(index, stages.REACH, reaching, scenes, opens_shadows=True)
        self._monitors = {each: LayoutMonitor(each) for each in inventories}

        portals = {portal for each in inventories for portal in each.portals}
        self._shapes = {portal.session_uid: _describe_shapes(portal) for portal in portals}
        skies = [sky for portal in portals for sky in PortalRecord(portal).skies.values() if sky]
        skies += [scene.world for scene in scenes if skies and scene.world]
        self._sky_hashes = {sky.session_uid: compute_tree_hash(sky) for sky in skies}

        # Derived collections repeat the members of a world with proxies, and the objects that reach out.
        proxied = light_proxies.find_proxied_worlds({each: find_lights(each.all_objects) for each in worlds})
        self._proxied_uids = {uid for world in proxied for uid in self._subtree_uids[world]}
        marked = (each for portal in portals for each in PortalRecord(portal).reach_objects.values())
        tracked = [*reaching, *(obj for each in marked for obj in each if obj)]
        tracked += [obj for world in proxied for obj in world.all_objects]
        self._lights: dict[int, tuple[Object, _LightKey, Collection]] = {}
        for obj in {obj for each in inventories for obj in each.masked_objects if _has_lights(obj)}:
            if obj.type == "LIGHT" and (links := _find_derived_links(obj)):
                self._lights[obj.session_uid] = obj, self._get_light_key(obj), links
            else:
                tracked.append(obj)
        self._tracked_uids = {obj.session_uid for obj in tracked}

    def apply_changes(self, changes: Changes) -> None:
        if not self._monitors:
            return
        edited = changes.edited_objects
        refresh_fully_if(changes.regrouped_uids & self._tracked_uids)
        refresh_fully_if(self.index.filter_contained(edited, self._proxied_uids))
        refresh_fully_if(any(map(self._is_sky_changed, changes.worlds)))
        for portal in (obj for obj in changes.updated_objects if obj.session_uid in self._shapes):
            refresh_fully_if(portal in edited or _describe_shapes(portal) != self._shapes[portal.session_uid])
        for inventory, monitor in self._monitors.items():
            objects = self._filter_masked(changes.updated_objects, [inventory])
            refresh_fully_if(not monitor.fits_changes(objects, changes.removed_uids))
        self._link_lights(changes)
        for usage, inventories in self._usages:
            usage.apply_changes(changes, set(self._filter_masked(edited, inventories)))
        self._reach_usage.apply_changes(changes)

    def _create_usage(self, stage: stages.Stage, inventories: list[SceneInventory]) -> StageUsage:
        objects = (obj for each in inventories for obj in each.masked_objects)
        return StageUsage(self.index, stage, objects, (each.scene for each in inventories))

    def _filter_masked(self, objects: Iterable[Object], inventories: list[SceneInventory]) -> list[Object]:
        """Return those of `objects` that are among the `masked_objects` of `inventories`."""
        uids = set[int]().union(
            *(self._included_uids[each] for each in inventories),
            *(self._subtree_uids[world] for each in inventories for world in each.worlds),
        )
        return self.index.filter_contained((obj for obj in objects if not is_helper(obj)), uids)

    def _is_sky_changed(self, world: World) -> bool:
        stored = self._sky_hashes.get(world.session_uid)
        return stored is not None and stored != compute_tree_hash(world)

    def _get_light_key(self, light: Object) -> _LightKey:
        uids = self.index.get_collection_uids(light.session_uid)
        is_in_world = any(uids & subtree for subtree in self._subtree_uids.values())
        inventories = frozenset(each for each, included in self._included_uids.items() if uids & included)
        return inventories, uids if is_in_world else frozenset()

    def _link_lights(self, changes: Changes) -> None:
        """A lamp gets the linking of the lamps with the same key. The first and last one need a refresh."""
        if not (changes.includes_structure or changes.edited_objects):
            return
        links_by_key = {key: links for _, key, links in self._lights.values()}
        for uid in changes.removed_uids:
            self._lights.pop(uid, None)
        for obj in (obj for obj in changes.edited_objects if _has_lights(obj)):
            links = links_by_key.get(key := self._get_light_key(obj))
            current = get_linking_collections(obj)
            refresh_fully_if(
                obj.type != "LIGHT" or any(each and not is_derived(each) for each in current.values())
            )
            if links is None:
                raise FullRefreshError
            for name in current:
                set_attribute(get_light_linking(obj), name, links)
            self._lights[obj.session_uid] = obj, key, links
        refresh_fully_if(links_by_key.keys() - {key for _, key, _ in self._lights.values()})
        # Blender does not report an edit to a lamp's linking.
        refresh_fully_if(any(_find_derived_links(obj) != links for obj, _, links in self._lights.values()))


def _has_lights(obj: Object) -> bool:
    return obj.type == "LIGHT" or bool(obj.instance_collection and find_lights([obj]))


def _find_derived_links(light: Object) -> Collection | None:
    """Return the derived collection that holds both the receivers and the blockers of `light`."""
    receivers, blockers = get_linking_collections(light).values()
    return receivers if receivers == blockers and is_derived(receivers) else None


def _describe_shapes(portal: Object) -> object:
    try:
        return [pane_shapes.compute_shape(portal, face) for face in get_worlds(portal)]
    except SightlineError as error:
        return str(error)


UPDATER = PortalUpdater
