"""Deletes Sightline's data-blocks once they have no users."""

import bpy
from bpy.types import ID

from ..transaction import on_commit
from .ownership import is_edited
from .records import Record, create_record, delete_all_records, filter_local_by_role

_COLLECTION_NAMES = ("objects", "meshes", "hair_curves", "pointclouds", "materials", "node_groups", "images")


class PurgeableRecord(Record, role="disposable"):
    pass


def mark_purgeable[T: ID](block: T) -> T:
    create_record(block, PurgeableRecord)
    return block


def schedule_purge() -> None:
    on_commit(purge_orphans)


def purge_orphans() -> None:
    """Delete the purgeable data-blocks with no users. One that the user has edited gets a fake user instead.

    It reads the user map, because Blender 5.2 still counts a deleted modifier as a user.
    """
    collections = (getattr(bpy.data, name) for name in _COLLECTION_NAMES)
    blocks = [block for each in collections for block in filter_local_by_role(each, PurgeableRecord)]
    candidates = {block for block in blocks if not (block.use_fake_user or block.asset_data)}
    users = bpy.data.user_map(subset=list(candidates)) if candidates else {}
    orphans: set[ID] = set()
    while unused := {block for block in candidates if users[block] <= orphans}:
        candidates -= unused
        for block in unused:
            if is_edited(block):
                delete_all_records(block)
                block.use_fake_user = True
            else:
                orphans.add(block)
    if orphans:
        bpy.data.batch_remove(list(orphans))
