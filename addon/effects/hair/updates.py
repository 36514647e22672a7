"""Hair Cull asks for a refresh only when an edit can change a groom's stack or its hidden inputs."""

from collections.abc import Iterable
from math import isclose

import bpy
from bpy.types import Material, Object

from ...core.materials import analysis
from ...core.scene.blocks import get_collection_members
from ...core.scene.render_state import can_render, get_editable_scenes, get_used_layers
from ...core.scene.rna.curves import get_curves
from ...core.updates.changes import Changes, refresh_fully_if
from ...core.updates.index import FileIndex, filter_existing
from ...core.updates.updater import Updater
from . import grooms, layer_facts, optics, scene_inputs, set_helper, set_plan, stack, surfaces
from .layer_facts import LayerFacts, LightRank
from .records import is_managed

_SIZE_TOLERANCE = 0.3  # The cull changes a groom's bounds slightly on every update.


class HairUpdater(Updater):
    def __init__(self, index: FileIndex) -> None:
        super().__init__(index)
        objects = get_collection_members() if bpy.data.hair_curves else set[Object]()
        self._grooms = grooms.find_grooms(objects)
        if not self._grooms:
            return
        self._valid_grooms = {
            each for each in self._grooms if is_managed(each) and not stack.get_interface_error(each)
        }
        related = {each for groom in self._grooms for each in _get_related_objects(groom)}
        self._tracked_uids = {obj.session_uid for obj in related}
        self._related_materials = {
            uid for each in self._tracked_uids for uid in index.get_state(each).contents.materials
        }
        rigged = (obj for obj in related if obj.type == "MESH" and obj.find_armature())
        self._weight_names = frozenset(group.name for obj in rigged for group in obj.vertex_groups)
        self._sharp_uids: set[int] = set()
        self._surfaces: dict[int, optics.Surface] = {}
        self._descriptions = {each.session_uid: self._describe_material(each) for each in bpy.data.materials}
        self._ranks: dict[int, tuple[LightRank, LightRank]] = {}
        self._groom_size = min(map(surfaces.get_size, self._grooms))
        self._min_reflector_size = min(map(set_plan.get_min_reflector_size, self._grooms))
        self._min_occluder_size = set_plan.get_min_occluder_size(self._grooms)
        helper = set_helper.find_helper()
        self._tracked_uids |= {obj.session_uid for obj in set_helper.get_members(helper)}
        is_full = helper is not None and len(helper.modifiers) > set_plan.MAX_OCCLUDER_COUNT
        self._accepts_occluders = not (is_full or set_plan.has_portal())
        self._set_uids: set[int] = set()  # The objects that a refresh could add to the set helper.
        self._store_objects(objects)
        self._set_materials = {
            uid
            for each in self._tracked_uids | self._set_uids
            for uid in index.get_state(each).contents.materials
        }
        # An instancer of a groom or of a lamp decides `Instanced` and the key light.
        self._source_uids = {obj.session_uid for obj in related} | self._ranks.keys()
        self._tracked_uids |= {obj.session_uid for obj in objects if self._is_instancer(obj)}
        reader = surfaces.SurfaceReader()
        layers = (
            LayerFacts(scene, layer, reader)
            for scene in get_editable_scenes()
            for layer in get_used_layers(scene)
        )
        self._key_light_uids = [
            {obj.session_uid for obj in each.key_lights}
            for each in layers
            if not (each.rendered_objects | each.instanced_objects).isdisjoint(self._grooms)
        ]
        self._lights = self._describe_lights()

    def apply_changes(self, changes: Changes) -> None:
        refresh_fully_if(grooms.find_grooms(changes.edited_objects))
        if not self._grooms:
            return
        edited_uids = changes.removed_uids.union(obj.session_uid for obj in changes.edited_objects)
        refresh_fully_if(
            edited_uids & self._tracked_uids or any(map(self._is_instancer, changes.edited_objects))
        )
        for groom in self._valid_grooms.intersection(changes.updated_objects):
            is_broken = changes.includes_node_trees and stack.get_interface_error(groom)
            refresh_fully_if(is_broken or not stack.is_synced(groom))
        for material in filter_existing(changes.materials | changes.restaged_materials):
            previous_surface = self._surfaces.get(uid := material.session_uid)
            description = self._describe_material(material)
            refresh_fully_if(uid in self._set_materials and self._surfaces[uid] != previous_surface)
            stored = self._descriptions.setdefault(uid, (description[0], frozenset(), None))
            refresh_fully_if(description != stored)
        for uid in changes.removed_uids:
            self._ranks.pop(uid, None)
        refresh_fully_if(edited_uids & self._set_uids)
        has_new_member = self._store_objects(changes.updated_objects)
        refresh_fully_if(has_new_member or self._describe_lights() != self._lights)
        if not set(self._grooms).isdisjoint(changes.updated_objects):
            groom_size = min(map(surfaces.get_size, self._grooms))
            refresh_fully_if(not isclose(groom_size, self._groom_size, rel_tol=_SIZE_TOLERANCE))

    def _is_instancer(self, obj: Object) -> bool:
        return not self.index.get_state(obj.session_uid).contents.sources.isdisjoint(self._source_uids)

    def _describe_material(self, material: Material) -> tuple[bool, frozenset[str], object]:
        """Return whether it is sharp, the bone weights that it names, and what a groom reads of it."""
        self._surfaces[material.session_uid] = surface = optics.describe_surface(material)
        if is_sharp := bool(surface.optics):
            self._sharp_uids.add(material.session_uid)
        names = self._weight_names and self._weight_names & scene_inputs.collect_strings([material.node_tree])
        if material.session_uid not in self._related_materials:
            return is_sharp, names, None
        nodes = analysis.get_user_nodes(material)
        links = [socket.is_linked for node in nodes for socket in (*node.inputs, *node.outputs)]
        return is_sharp, names, (analysis.is_transparent(material), links)

    def _store_objects(self, objects: Iterable[Object]) -> bool:
        """Return whether one of `objects` has started or stopped being a candidate for the set helper."""
        is_changed = False
        for obj in objects:
            self._ranks.pop(uid := obj.session_uid, None)
            if can_render(obj) and (ranks := layer_facts.get_light_ranks(obj)):
                self._ranks[uid] = ranks
            if self._is_set_candidate(obj) != (uid in self._set_uids):
                self._set_uids ^= {uid}
                is_changed = True
        return is_changed

    def _is_set_candidate(self, obj: Object) -> bool:
        contents = self.index.get_state(obj.session_uid).contents
        if obj.type == "CURVES" or not can_render(obj):
            return False
        if not contents.materials.isdisjoint(self._sharp_uids) and (
            contents.sources or surfaces.get_max_size(obj) > self._min_reflector_size
        ):
            return True
        return self._accepts_occluders and (
            obj.instance_type == "COLLECTION"
            or (
                surfaces.get_max_size(obj) > self._min_occluder_size
                and not set_plan.is_floor(obj, self._grooms)
            )
        )

    def _describe_lights(self) -> object:
        """Return the order of the lamps that rank at least as high as some view layer's key light."""
        thresholds = [
            max((self._ranks[uid][0] for uid in uids if uid in self._ranks), default=None)
            for uids in self._key_light_uids
        ]
        lowest = None if None in thresholds else min(filter(None, thresholds), default=None)
        ranks = (
            (rank, uid)
            for uid, (low, high) in self._ranks.items()
            if lowest is None or high >= lowest
            for rank in (low, high)
        )
        return [(uid, rank[0], self.index.get_collection_uids(uid)) for rank, uid in sorted(ranks)]


def _get_related_objects(groom: Object) -> list[Object]:
    is_complete = stack.find_cull(groom) and not stack.get_interface_error(groom)
    body = stack.get_driver_targets(groom)["Body"] if is_complete else None
    return [obj for obj in (groom, groom.parent, get_curves(groom).surface, body) if obj]


UPDATER = HairUpdater
