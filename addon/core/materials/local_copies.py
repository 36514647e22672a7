"""Local copies of linked materials. Not even an override lets a linked material's nodes be edited."""

from collections.abc import Collection, Iterable
from functools import partial

import bpy
from bpy.types import Material, MaterialSlot, Object

from ..nodes.hashing import compute_material_hash, compute_tree_hash
from ..scene.blocks import delete_blocks, remap_to_new_block, remap_users
from ..scene.rna.values import require_type, require_value
from ..scene.rna.writes import set_attribute
from ..storage import migrations
from ..storage.codecs import STRING, BlockCodec
from ..storage.ownership import disown_block, find_duplicates, is_user_owned, mark_unique, store_content_hash
from ..storage.records import (
    Field,
    Record,
    create_record,
    delete_record,
    filter_local_by_role,
    filter_with_records,
    find_record,
    is_local,
)
from ..transaction import on_commit
from ..updates.automatic import defer_to_refresh, is_automatic
from . import optimizations, outputs
from .records import ChainRecord, get_stages


class LocalCopyRecord(Record, role="local_copy"):
    original = Field("original", BlockCodec(Material))
    original_hash = Field("signature", STRING)
    settings_hash = Field("settings_hash", STRING)  # Of the original. Format 1 has none.


def get_local_copies() -> dict[Material, Material]:
    """Return a copy of each linked material that has one."""
    return dict(_list_copies())


def _list_copies() -> list[tuple[Material, Material]]:
    """Append can bring a second copy of one original. A duplicate of a copy is the user's."""
    copies = filter_local_by_role(bpy.data.materials, LocalCopyRecord)
    duplicates = find_duplicates(copies)
    return [(LocalCopyRecord(copy).original or copy, copy) for copy in copies if copy not in duplicates]


def is_stale(material: Material) -> bool:
    record = find_record(material, LocalCopyRecord)
    if record is None or (original := record.original) is None or original.is_missing:
        return False
    if record.settings_hash and record.settings_hash != compute_material_hash(original):
        return True
    return record.original_hash != compute_tree_hash(original)


def refresh_copies() -> None:
    """Replace the copies whose original has changed. A copy that the user has edited becomes theirs."""
    for duplicate in find_duplicates(filter_local_by_role(bpy.data.materials, LocalCopyRecord)):
        disown_block(duplicate, LocalCopyRecord)
    for original, copy in _list_copies():
        if not is_stale(copy):
            continue
        if is_automatic():
            defer_to_refresh(f'The linked material "{original.name}" has changed since the last refresh')
            continue
        outputs.remove_chain(copy)
        if is_user_owned(copy, original):
            disown_block(copy, LocalCopyRecord)
            continue
        replacement = _copy_material(original)
        remap_to_new_block(copy, replacement)
        name, stages = copy.name, find_record(copy, ChainRecord)
        delete_blocks([copy])
        replacement.name = name
        _store_records(replacement, original)
        if stages:
            create_record(replacement, ChainRecord).opens_shadows = stages.opens_shadows
            outputs.sync_chain(replacement)
            optimizations.apply_optimizations(replacement)


def replace_linked(materials: set[Material], objects: Collection[Object]) -> set[Material]:
    """Return `materials`, which `objects` show, after replacing the linked ones with their local copies."""
    linked = {material for material in materials if not is_local(material) and not material.is_missing}
    copies = get_local_copies() if linked else {}
    slots = (
        [slot for obj in objects for slot in obj.material_slots if slot.material in linked] if linked else []
    )
    slots_by_material: dict[Material | None, list[MaterialSlot]] = {}
    for slot in (slot for slot in slots if not slot.is_property_readonly("material")):
        slots_by_material.setdefault(slot.material, []).append(slot)
    for original in linked:
        if is_automatic():
            if original in slots_by_material or original not in copies:
                defer_to_refresh(f'"{original.name}" is linked, and has no effect until a refresh copies it')
        elif original in copies:
            _assign_copy(copies[original], slots_by_material.get(original, []))
        else:
            copies[original] = _create_copy(original)
    return materials - linked | {copies[original] for original in linked & copies.keys()}


def ensure_copy(original: Material) -> Material:
    """Return the local copy of the linked material `original`. A new one has no users."""
    if (copy := get_local_copies().get(original)) is None:
        _store_records(copy := _copy_material(original), original)
    return copy


def _create_copy(original: Material) -> Material:
    """Put a new local copy wherever this file can change what uses `original`."""
    copy = _copy_material(original)
    remap_to_new_block(original, copy)
    _store_records(copy, original)
    return copy


def _assign_copy(copy: Material, slots: Iterable[MaterialSlot]) -> None:
    """Put the existing `copy` wherever this file can change what uses its original."""
    for slot in slots:
        set_attribute(slot, "material", copy)
    # Users other than slots wait for the commit, because this remap cannot be inverted.
    on_commit(partial(_remap_original, copy))


def remove_unused() -> None:
    """Return to the linked materials whose copies no effect changes, at a commit."""
    for original, copy in _list_copies():
        if get_stages(copy) or filter_with_records(require_value(copy.node_tree).nodes):
            continue
        if original == copy or is_user_owned(copy, original):
            disown_block(copy, LocalCopyRecord)
        else:
            remap_users(copy, original)
            bpy.data.materials.remove(copy)


def _copy_material(original: Material) -> Material:
    copy = require_type(original.copy().make_local(clear_liboverride=True), Material)
    copy.use_fake_user = False
    migrations.migrate_owners([copy])
    # The original can have a chain from its own file.
    outputs.remove_chain(copy)
    delete_record(copy, ChainRecord)
    optimizations.apply_optimizations(copy)
    return copy


def _store_records(copy: Material, original: Material) -> None:
    record = create_record(mark_unique(copy), LocalCopyRecord)
    record.original, record.original_hash = original, compute_tree_hash(original)
    record.settings_hash = compute_material_hash(original)
    store_content_hash(copy)


def _remap_original(copy: Material) -> None:
    record = LocalCopyRecord(copy)
    original = require_value(record.original)
    remap_users(original, copy)
    record.original = original
