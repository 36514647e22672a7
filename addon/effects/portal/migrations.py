"""Converts Portal's records from earlier formats.

Format 1 rebuilt most derived data in each refresh, and listed none of it. That data has no owner here, so the
refresh after the migration replaces it. The instancers are adopted, which keeps the worlds' indices.
"""

import re
from collections.abc import Sequence

import bpy
from bpy.types import ID, Collection, Material, Object, Scene, ViewLayer

from ...core.scene.aovs import AovRecord
from ...core.scene.render_state import get_render_layers
from ...core.scene.rna.light_linking import get_light_linking
from ...core.storage.codecs import FLOAT, STRING, BlockCodec, ListCodec
from ...core.storage.orphans import PurgeableRecord
from ...core.storage.ownership import ContentRecord, IdentityRecord, mark_unique, store_content_hash
from ...core.storage.records import (
    Field,
    Record,
    RecordOwner,
    create_record,
    delete_record,
    ensure_record,
    filter_by_role,
    has_record,
)
from . import box, exclusion, ownership, worlds
from .records import (
    CameraPaneMaterialRecord,
    DerivedListRecord,
    DerivedRecord,
    LayoutRecord,
    PaneMaterialRecord,
    PortalRecord,
    SkyRecord,
    WorldRecord,
    is_box,
)


class _OldWorldRecord(Record, role="world"):
    far_instancer = Field("far", BlockCodec(Object))
    including_layer_names = Field("shown_in", ListCodec(STRING))


class _FarInstancerRecord(Record, role="far_copy"):
    radius = Field("radius", FLOAT)


class _InnerRecord(Record, role="inner"):
    pass


class _NearCollectionRecord(Record, role="near_copies"):
    pass


class _LightLinksRecord(Record, role="light_links"):
    pass


def migrate_records(owners: Sequence[RecordOwner], version: int) -> None:
    if version != 1:
        return
    blocks = [owner for owner in owners if isinstance(owner, ID)]
    objects = [block for block in blocks if isinstance(block, Object)]
    collections = [block for block in blocks if isinstance(block, Collection)]
    near_instancers = filter_by_role(objects, _OldWorldRecord)
    for block in (*near_instancers, *filter_by_role(objects, _FarInstancerRecord)):
        create_record(block, DerivedRecord)
    for record_type in (_NearCollectionRecord, _LightLinksRecord):
        for collection in filter_by_role(collections, record_type):
            create_record(collection, DerivedRecord)
    for scene in (scene for scene in bpy.data.scenes if scene.is_editable):
        _migrate_scene(scene, near_instancers)
    for scene in (block for block in blocks if isinstance(block, Scene)):
        for layer in filter_by_role(scene.view_layers, AovRecord):
            _migrate_aov_names(layer)
    for block in blocks:
        for record_type in (_FarInstancerRecord, _InnerRecord, _NearCollectionRecord, _LightLinksRecord):
            delete_record(block, record_type)
    _migrate_members(filter_by_role(collections, DerivedRecord), filter_by_role(objects, DerivedRecord))
    _migrate_materials([block for block in blocks if isinstance(block, Material)], objects)


def _migrate_scene(scene: Scene, near_instancers: list[Object]) -> None:
    adopted: set[Collection] = set()
    for near in (near for near in near_instancers if scene in near.users_scene):
        old_record, world = _OldWorldRecord(near), near.instance_collection
        if world in adopted:
            ownership.disown_object(near)  # The user's duplicate.
        if world is None or world in adopted:
            continue
        adopted.add(world)
        names = old_record.including_layer_names
        # A name that no layer has any longer belongs to a renamed one, which cannot be told from the others.
        is_renamed = not set(names) <= set(scene.view_layers.keys())
        for layer in get_render_layers(scene):
            if is_renamed or layer.name in names:
                exclusion.record_as_included(layer, world)
        record = WorldRecord(near)
        record.index = index = max(int(FLOAT.decode_value(near.get("sightline_world"))), 1)
        record.portal_size = near.location.z / (worlds.DEPTH_BIAS.z * index)
        _adopt_instancer(scene, near, worlds.NEAR_KEY, world)
        for collection in filter_by_role(near.users_collection, _NearCollectionRecord):
            _adopt_block(scene, collection, worlds.NEAR_COLLECTION_KEY)
        if (far := old_record.far_instancer) and has_record(far, _FarInstancerRecord):
            _adopt_instancer(scene, far, worlds.FAR_KEY, world)
            if index <= 4:  # The first ring, which lies at the layout's distance.
                layout = ensure_record(scene, LayoutRecord)
                layout.radius, layout.distance = _FarInstancerRecord(far).radius, round(far.location.length)


def _migrate_aov_names(layer: ViewLayer) -> None:
    """Format 1 recorded names with periods, which Blender had replaced with underscores.

    Each refresh then missed the AOV and added another, to which Blender gave a numeric suffix.
    """
    record = AovRecord(layer)
    names = record.names_by_holder.get("portal", [])
    for name in [name.replace(".", "_") for name in names if "." in name]:
        stem = re.sub(r"_\d+$", "", name)
        pattern = re.compile(rf"{re.escape(name)}|{re.escape(stem)}_\d{{3,}}")
        names += [aov.name for aov in layer.aovs if aov.type == "VALUE" and pattern.fullmatch(aov.name)]
    if names:
        record.names_by_holder = record.names_by_holder | {"portal": list(dict.fromkeys(names))}


def _adopt_instancer(scene: Scene, instancer: Object, key: str, world: Collection) -> None:
    _adopt_block(scene, instancer, key, world)
    links = get_light_linking(instancer).receiver_collection
    if links and has_record(links, _LightLinksRecord):
        _adopt_block(scene, links, worlds.get_links_key(key), world)


def _adopt_block(scene: Scene, block: ID, key: str, source: Collection | None = None) -> None:
    record = DerivedRecord(block)
    record.key, record.source = key, source
    if not has_record(block, IdentityRecord):
        mark_unique(block)
    listed = ensure_record(scene, DerivedListRecord)
    listed.blocks = listed.blocks | {IdentityRecord(block).token: block}


def _migrate_members(collections: list[Collection], derived_objects: list[Object]) -> None:
    """A refresh filled the collections that derived objects instance. In the others, only the user links."""
    instanced = {obj.instance_collection for obj in derived_objects if obj.instance_collection}
    instanced.update(child for collection in list(instanced) for child in collection.children_recursive)
    for collection in instanced.intersection(collections):
        DerivedRecord(collection).members = [*collection.objects, *collection.children]


def _migrate_materials(materials: list[Material], objects: list[Object]) -> None:
    """Format 1 stored no content hash, so a frame's material is compared with a new one."""
    for record_type in (SkyRecord, PaneMaterialRecord, CameraPaneMaterialRecord):
        for material in filter_by_role(materials, record_type):
            mark_unique(material)
    boxes = filter(is_box, filter_by_role(objects, PortalRecord))
    used = {slot.material for each in boxes for slot in each.material_slots}
    for material in (each for each in filter_by_role(materials, PurgeableRecord) if each in used):
        unedited = box.create_frame_material()
        store_content_hash(material)
        ContentRecord(material).content_hash = ContentRecord(unedited).content_hash
        bpy.data.materials.remove(unedited)
