"""Keeps the helpers that store caches, clump centers and shutter bakes out of scenes."""

from collections.abc import Iterable

import bpy
from bpy.types import Collection, Object

from ...core.scene.blocks import unlink_object
from ...core.scene.objects import HelperRecord
from ...core.scene.rna.values import require_value
from ...core.storage.orphans import PurgeableRecord, schedule_purge
from ...core.storage.ownership import is_user_owned
from ...core.storage.records import filter_by_role, has_record, is_local
from .set_helper import SetRecord


def unlink_storage_helpers(objects: Iterable[Object]) -> None:
    """Append links every object to a collection, where a helper would render and never be purged."""
    helpers = [
        obj
        for obj in filter_by_role(objects, HelperRecord)
        if has_record(obj, SetRecord)
        or (
            obj.type in {"CURVES", "POINTCLOUD"}
            and has_record(obj, PurgeableRecord)
            and not (is_user_owned(obj) or obj.modifiers)
        )
    ]
    for helper, collections in get_collections_by_object(helpers).items():
        for collection in filter(is_local, collections):
            unlink_object(helper, collection)
            # A view layer counts as a user until it is synced, which `hide_get` does with no evaluation.
            for layer in (layer for scene in bpy.data.scenes for layer in scene.view_layers):
                helper.hide_get(view_layer=layer)
            schedule_purge()


def get_collections_by_object(objects: Iterable[Object]) -> dict[Object, list[Collection]]:
    """`Object.users_collection` would scan every collection once for each object."""
    result: dict[Object, list[Collection]] = {obj: [] for obj in objects}
    if result:
        for collection in (
            *bpy.data.collections,
            *(require_value(each.collection) for each in bpy.data.scenes),
        ):
            for obj in result.keys() & collection.objects:
                result[obj].append(collection)
    return result
