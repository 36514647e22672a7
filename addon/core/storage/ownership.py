"""Tells Sightline's own data from data that the user has duplicated or edited, and so owns."""

from collections.abc import Collection, Iterable
from uuid import uuid4

from bpy.types import ID, Material, NodeTree, Object

from ..nodes.hashing import compute_group_hash, compute_material_hash
from .codecs import LINES, STRING
from .records import (
    Field,
    Record,
    create_record,
    delete_record,
    ensure_record,
    filter_local_by_role,
    find_record,
    get_record,
)


class IdentityRecord(Record, role="identity"):
    """A duplicate inherits this record. Blender remaps a pointer to the owner itself, so it cannot be one."""

    token = Field("token", STRING)
    name = Field("name", STRING)


class ContentRecord(Record, role="content"):
    content_hash = Field("hash", STRING)
    # The nodes whose values are settings or bake state, so that changing them is not an edit.
    state_nodes = Field("state_nodes", LINES)


def mark_unique[T: ID](block: T) -> T:
    """Make the duplicates of `block` detectable by `find_duplicates`."""
    record = create_record(block, IdentityRecord)
    record.token, record.name = uuid4().hex, block.name
    return block


def find_duplicates[T: ID](blocks: Iterable[T]) -> list[T]:
    """Return those of `blocks` that are copies of another one.

    The original is the one that still has its first name, or else the oldest. An object that shares no
    scene with its original belongs to a full copy of the scene, and is not a duplicate.
    """
    by_token: dict[str, list[T]] = {}
    for block in filter_local_by_role(blocks, IdentityRecord):
        by_token.setdefault(get_record(block, IdentityRecord).token, []).append(block)
    duplicates = []
    for copies in (copies for copies in by_token.values() if len(copies) > 1):
        name, seen_scopes = get_record(copies[0], IdentityRecord).name, set()
        for block in sorted(copies, key=lambda each: (each.name != name, each.session_uid)):
            scopes = set(block.users_scene if isinstance(block, Object) else ()) or {None}
            if scopes & seen_scopes:
                duplicates.append(block)
            seen_scopes |= scopes
    return duplicates


def store_content_hash(block: Material | NodeTree, state_nodes: Collection[str] = ()) -> None:
    """Record the current content of `block` as unedited."""
    record = ensure_record(block, ContentRecord)
    record.state_nodes = list(state_nodes)
    record.content_hash = compute_content_hash(block, state_nodes)


def is_edited(block: ID) -> bool:
    """Return whether `block` has changed since `store_content_hash`."""
    record = find_record(block, ContentRecord)
    if record is None or not isinstance(block, Material | NodeTree):
        return False
    return record.content_hash != compute_content_hash(block, record.state_nodes)


def compute_content_hash(block: Material | NodeTree, state_nodes: Collection[str] = ()) -> str:
    if isinstance(block, Material):
        return compute_material_hash(block, state_nodes)
    return compute_group_hash(block, state_nodes)


def is_user_owned(block: ID, source: Material | None = None) -> bool:
    """Return whether the user has edited `block`, or has marked it to be kept.

    A material that equals its `source` is unedited, even if another Blender version stored its hash.
    """
    if block.use_fake_user or block.asset_data:
        return True
    if (
        source
        and isinstance(block, Material)
        and compute_material_hash(block) == compute_material_hash(source)
    ):
        return False
    return is_edited(block)


def disown_block(block: ID, *record_types: type[Record]) -> None:
    """Make `block` the user's, by deleting these records and the ones that mark it as Sightline's."""
    for record_type in (*record_types, IdentityRecord, ContentRecord):
        delete_record(block, record_type)
