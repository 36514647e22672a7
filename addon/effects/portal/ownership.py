"""Deletes derived data, and gives the user what they have duplicated, filled or reused."""

from collections.abc import Container, Iterable
from contextlib import suppress
from functools import partial

import bpy
from bpy.types import ID, Collection, Object

from ...core.scene import blocks, drivers
from ...core.scene.objects import HelperRecord, delete_objects
from ...core.scene.render_state import get_editable_scenes
from ...core.scene.rna.light_linking import get_linking_collections
from ...core.scene.rna.values import require_type
from ...core.scene.rna.writes import delete_custom_property, set_attribute
from ...core.storage.orphans import PurgeableRecord
from ...core.storage.ownership import (
    IdentityRecord,
    disown_block,
    find_duplicates,
    is_user_owned,
    mark_unique,
)
from ...core.storage.records import filter_by_role, filter_local_by_role, find_record
from ...core.transaction import on_commit
from . import exclusion
from .derived_data import VISIBILITY_PATHS, is_derived
from .records import (
    LIGHT_LINKS_KEY,
    CameraPaneMaterialRecord,
    DerivedListRecord,
    DerivedRecord,
    PaneMaterialRecord,
    PaneRecord,
    ProxyRecord,
    SkyRecord,
    WorldRecord,
)

_PROPERTY_PREFIX = "sightline_"


def disown_user_data() -> None:
    """Remove the records from duplicates of derived data, and from collections that the user has used."""
    collections = filter_local_by_role(bpy.data.collections, DerivedRecord)
    for block in _find_user_duplicates(
        [*filter_local_by_role(bpy.data.objects, DerivedRecord), *collections]
    ):
        if isinstance(block, Object):
            disown_object(block)
        elif isinstance(block, Collection):
            _disown_collection(block)
    for collection in _find_reused_collections(collections):
        for obj in filter(is_derived, collection.objects[:]):
            disown_object(obj)
        _disown_collection(collection)
    for collection in filter(is_derived, collections):
        linked = set(DerivedRecord(collection).members)
        if any(each not in linked and not is_derived(each) for each in _get_members(collection)):
            for obj in linked.intersection(collection.objects):
                blocks.unlink_object(require_type(obj, Object), collection)
            _disown_collection(collection)
    _disown_material_duplicates()


def disown_object(obj: Object) -> None:
    """Make a derived object an ordinary one, which no shader treats as part of a portal."""
    disown_block(obj, DerivedRecord, HelperRecord, PaneRecord, ProxyRecord, WorldRecord)
    for path_prefix in (*VISIBILITY_PATHS, f'["{_PROPERTY_PREFIX}'):
        drivers.remove_drivers(obj, path_prefix)
    for key in [key for key, _ in obj.items() if key.startswith(_PROPERTY_PREFIX)]:
        delete_custom_property(obj, key)
    set_attribute(obj, "hide_select", False)


def delete_unused_data(required: Container[ID]) -> None:
    """Delete the derived data-blocks that are not `required`."""
    objects = [obj for obj in filter_local_by_role(bpy.data.objects, DerivedRecord) if obj not in required]
    collections = filter_local_by_role(bpy.data.collections, DerivedRecord)
    delete_objects(objects)
    blocks.delete_blocks(collection for collection in collections if collection not in required)


def _find_reused_collections(collections: list[Collection]) -> list[Collection]:
    """Return the derived collections that the user's objects instance, at any depth."""
    instancers = (obj for obj in bpy.data.objects if obj.instance_collection) if collections else ()
    pending = [obj.instance_collection for obj in instancers if not is_derived(obj)]
    reused: list[Collection] = []
    for collection in pending:
        if collection and is_derived(collection) and collection not in reused:
            reused.append(collection)
            pending += [*collection.children, *(obj.instance_collection for obj in collection.objects)]
    return reused


def _find_user_duplicates(derived: list[ID]) -> list[ID]:
    """A data-block that no owner lists is either a duplicate, or the data of an owner that was deleted."""
    owners = filter_by_role([*bpy.data.scenes, *bpy.data.objects], DerivedListRecord)
    entries = [entry for owner in owners for entry in DerivedListRecord(owner).blocks.items()]
    tokens, listed = {token for token, _ in entries}, {block for _, block in entries}
    if not (unlisted := [block for block in derived if block not in listed]):
        return []
    duplicates, appended = find_duplicates(derived), _find_appended_data(unlisted)
    return [
        block
        for block in unlisted
        if block not in appended
        and (identity := find_record(block, IdentityRecord))
        and (block in duplicates or (identity.token in tokens and identity.name != block.name))
    ]


def _find_appended_data(unlisted: list[ID]) -> set[ID]:
    """Return those of `unlisted` that Append has copied from a scene without the scene, their owner.

    They come as dependencies of a light, so their objects are only in light linking collections that came
    with them. The user's duplicate of an object is in the collections of its original.
    """
    links = {
        block
        for block in unlisted
        if isinstance(block, Collection) and DerivedRecord(block).key.endswith(LIGHT_LINKS_KEY)
    }
    candidates = set(unlisted)
    members = {obj for collection in links for obj in collection.objects if obj in candidates}
    objects = {obj for obj in members if links.issuperset(obj.users_collection)}
    appended: set[ID] = {each for each in links if not objects.isdisjoint(each.objects)}
    pending: list[ID | None] = [*objects]
    for block in pending:
        if block and block in candidates and block not in appended:
            appended.add(block)
            if isinstance(block, Collection):
                pending += _get_members(block)
            elif isinstance(block, Object):
                pending += [block.instance_collection, *get_linking_collections(block).values()]
    return appended


def _disown_material_duplicates() -> None:
    """An unedited copy that only derived objects use has come with them from Append, and is Sightline's."""
    for record_type in (SkyRecord, PaneMaterialRecord, CameraPaneMaterialRecord):
        for material in find_duplicates(filter_local_by_role(bpy.data.materials, record_type)):
            users = [
                obj
                for obj in bpy.data.objects
                if any(slot.material == material for slot in obj.material_slots)
            ]
            if users and all(map(is_derived, users)) and not is_user_owned(material):
                mark_unique(material)
            else:
                disown_block(material, record_type, PurgeableRecord)


def _get_members(collection: Collection) -> Iterable[ID]:
    return (*collection.objects, *collection.children)


def _disown_collection(collection: Collection) -> None:
    disown_block(collection, DerivedRecord)
    for scene in get_editable_scenes():
        for layer, layer_collection in exclusion.find_layer_collections(scene, collection):
            exclusion.set_indirect_only(layer, layer_collection, False)
    on_commit(partial(_keep_collection, collection))


def _keep_collection(collection: Collection) -> None:
    """Blender does not save a collection that has no users."""
    with suppress(ReferenceError):
        collection.use_fake_user |= collection.users == 0
