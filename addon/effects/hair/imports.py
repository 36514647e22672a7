"""Keeps another file's set out of the scene when a groom is appended or pasted from it."""

from collections import defaultdict
from collections.abc import Collection

import bpy
from bpy.types import ID, Object

from ...core.scene.blocks import unlink_object
from ...core.storage.records import filter_local_by_role, is_local
from .helpers import get_collections_by_object
from .set_helper import SetRecord


def unlink_imported_set(imported: Collection[ID], chosen: Collection[ID]) -> None:
    """Unlink the objects among `imported` that `chosen` reaches only through a set helper.

    Append follows the helper's pointers, and links every object that it finds to the scene.
    """
    objects = [block for block in imported if isinstance(block, Object) and is_local(block)]
    if not (helpers := filter_local_by_role(objects, SetRecord)):
        return
    dependencies = defaultdict(list)
    for block, users in bpy.data.user_map(subset=list(imported)).items():
        for user in users.difference(helpers):
            dependencies[user].append(block)
    required = list(chosen)
    for block in required:
        required += dependencies.pop(block, ())
    unrequired = set(objects).difference(required).union(helpers)
    for obj, collections in get_collections_by_object(unrequired).items():
        for collection in (each for each in collections if each not in imported and is_local(each)):
            unlink_object(obj, collection)
