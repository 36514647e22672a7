"""Dissolve follows the frame rate, the frame's shape, and the edits to objects and materials."""

from bpy.types import Collection, Object

from ...core.materials.stages import DISSOLVE
from ...core.scene.render_state import get_editable_scenes, get_included_objects
from ...core.updates.changes import Changes, refresh_fully_if
from ...core.updates.index import FileIndex, get_included_uids, get_subtree_uids
from ...core.updates.stage_usage import StageUsage
from ...core.updates.updater import Updater
from . import occluders, refresh, uniforms
from .records import ExcludedRecord, get_targets_by_hole
from .targets import get_members


class DissolveUpdater(Updater):
    incremental_roles = frozenset({ExcludedRecord.role})

    def __init__(self, index: FileIndex) -> None:
        super().__init__(index)
        targets = {scene: get_targets_by_hole(scene).values() for scene in get_editable_scenes()}
        self._members = {scene: set(get_members(each, scene)) for scene, each in targets.items() if each}
        self._member_uids = {obj.session_uid for members in self._members.values() for obj in members}
        self._included_uids = {scene: get_included_uids(scene) for scene in self._members}
        patched, _ = refresh.merge_partitions(
            {
                scene: occluders.partition_candidates(get_included_objects(scene), scene, members)
                for scene, members in self._members.items()
            }
        )
        light_in = refresh.has_light_in(self._members)
        self._usage = StageUsage(index, DISSOLVE, patched, self._members, opens_shadows=light_in)

    def apply_changes(self, changes: Changes) -> None:
        refresh_fully_if(changes.regrouped_uids & self._member_uids)
        for scene in self._members if changes.includes_structure else ():
            uniforms.update_view_uniform(scene)
        objects = changes.edited_objects

        def get_contents(collection: Collection) -> set[Object]:
            return set(self.index.filter_contained(objects, get_subtree_uids(collection)))

        patched, excluded = refresh.merge_partitions(
            {
                scene: occluders.partition_candidates(
                    self.index.filter_contained(objects, self._included_uids[scene]),
                    scene,
                    members,
                    get_contents,
                )
                for scene, members in self._members.items()
            }
        )
        occluders.sync_exclusions(excluded, objects)
        self._usage.apply_changes(changes, set(patched))


UPDATER = DissolveUpdater
