"""Wall Slice follows the materials of the crossing objects."""

from bpy.types import Object

from ...core.materials.stages import DEPTH
from ...core.scene.blocks import get_collection_members
from ...core.scene.render_state import get_editable_scenes
from ...core.storage.records import get_record
from ...core.updates.changes import Changes, refresh_fully_if
from ...core.updates.index import FileIndex
from ...core.updates.stage_usage import StageUsage
from ...core.updates.structure import get_uid
from ...core.updates.updater import Updater
from . import depth, geometry, ink_group, shell, walls
from .records import WallRecord


class WallUpdater(Updater):
    mesh_roles = frozenset({WallRecord.role})

    def __init__(self, index: FileIndex) -> None:
        super().__init__(index)
        listings = depth.get_listings(get_collection_members())
        crossing = {
            obj for wall, listed in listings.items() for obj in walls.get_crossing_objects(wall, listed)
        }
        scenes = filter(walls.get_walls, get_editable_scenes()) if listings else ()
        self._usage = StageUsage(index, DEPTH, crossing, scenes, opens_shadows=True)
        self._descriptions = {wall.session_uid: _describe_wall(wall) for wall in listings}
        flat_walls = (
            wall
            for wall in listings
            if get_record(wall, WallRecord).is_on_parent and not shell.is_curved(wall)
        )
        self._surface_hashes = {
            wall.parent.session_uid: get_record(wall, WallRecord).surface_hash
            for wall in flat_walls
            if wall.parent and wall.parent.type == "MESH"
        }
        listed = (obj for each in listings.values() for obj in each)
        self._tracked_uids = {obj.session_uid for obj in (*crossing, *listed, *listings)}

    def apply_changes(self, changes: Changes) -> None:
        refresh_fully_if(changes.regrouped_uids & self._tracked_uids)
        for wall in (obj for obj in changes.updated_objects if obj.session_uid in self._descriptions):
            is_changed = _describe_wall(wall) != self._descriptions[wall.session_uid]
            refresh_fully_if(is_changed or wall in changes.edited_objects)
        for obj in (obj for obj in changes.updated_objects if obj.session_uid in self._surface_hashes):
            refresh_fully_if(
                not shell.stays_flat(obj)
                or shell.compute_mesh_hash(obj) != self._surface_hashes[obj.session_uid]
            )
        self._usage.apply_changes(changes)


def _describe_wall(wall: Object) -> object:
    blocks = ink_group.find_ink_group(wall), shell.find_surface(wall), shell.find_required_surface(wall)
    return geometry.compute_rectangle(wall), [get_uid(block) for block in blocks]


UPDATER = WallUpdater
