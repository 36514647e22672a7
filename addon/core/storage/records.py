"""Records: how Sightline finds its own data, whatever that is named.

`owner["sightline"]` is a custom property group that holds the format version and one record for each
role of the owner. Only this package reads it.
"""

from collections.abc import Iterable
from typing import ClassVar, Self, overload

from bpy.types import ID, Node, ViewLayer
from idprop.types import IDPropertyGroup

from ..errors import SightlineError
from ..scene.rna.values import copy_value
from ..scene.rna.writes import delete_custom_property, set_custom_property
from ..transaction import is_deleted
from .codecs import Codec

FORMAT_VERSION = 2
WHOLE_RECORD = ""  # As a field's key: the record itself is the field's group.
_KEY = "sightline"
_VERSION_KEY = "version"

type RecordOwner = ID | Node | ViewLayer


class Record:
    """A typed view of one stored record: `class WallRecord(Record, role="wall")`.

    The role and the fields' keys are stored in files, and never change with a Python name.
    """

    role: ClassVar[str]

    def __init_subclass__(cls, *, role: str) -> None:
        cls.role = role

    def __init__(self, owner: RecordOwner) -> None:
        self.owner = owner


class Field[T]:
    """A field of a `Record`. Reading returns a copy, and assigning stores the value."""

    def __init__(self, key: str, codec: Codec[T]) -> None:
        self.key, self.codec = key, codec

    @overload
    def __get__(self, record: None, record_type: type[Record]) -> Self: ...
    @overload
    def __get__(self, record: Record, record_type: type[Record]) -> T: ...
    def __get__(self, record: Record | None, record_type: type[Record]) -> Self | T:
        if record is None:
            return self
        group = record.owner[_KEY][record.role]
        return self.codec.decode_value(group.get(self.key) if self.key else group)

    def __set__(self, record: Record, value: T) -> None:
        keys = [_KEY, record.role, self.key] if self.key else [_KEY, record.role]
        set_custom_property(record.owner, keys, self.codec.encode_value(value))


def has_record(owner: RecordOwner | None, record_type: type[Record]) -> bool:
    roles = _find_roles(owner)
    return roles is not None and roles.get(record_type.role) is not None


def find_record[R: Record](owner: RecordOwner | None, record_type: type[R]) -> R | None:
    return record_type(owner) if owner is not None and has_record(owner, record_type) else None


def get_record[R: Record](owner: RecordOwner, record_type: type[R]) -> R:
    """Return a record that must exist."""
    if not has_record(owner, record_type):
        raise KeyError(f'"{owner.name}" has no record "{record_type.role}"')
    return record_type(owner)


def create_record[R: Record](owner: RecordOwner, record_type: type[R]) -> R:
    """Store an empty record, in place of any earlier one of this role."""
    if _find_roles(owner) is not None:
        set_custom_property(owner, (_KEY, record_type.role), {})
    elif _KEY in owner:
        raise SightlineError(f'"{owner.name}" has a custom property "{_KEY}", which is reserved. Rename it')
    else:
        set_custom_property(owner, _KEY, {_VERSION_KEY: FORMAT_VERSION, record_type.role: {}})
    return record_type(owner)


def ensure_record[R: Record](owner: RecordOwner, record_type: type[R]) -> R:
    return find_record(owner, record_type) or create_record(owner, record_type)


def delete_record(owner: RecordOwner, record_type: type[Record]) -> None:
    if has_record(owner, record_type):
        delete_custom_property(owner, _KEY if len(get_roles(owner)) == 1 else (_KEY, record_type.role))


def delete_all_records(owner: RecordOwner) -> None:
    if _find_roles(owner) is not None:
        delete_custom_property(owner, _KEY)


def copy_records(source: RecordOwner, target: RecordOwner) -> None:
    """Copy the records whose roles `target` lacks. `target` must have at least one record."""
    for role in get_roles(source) - get_roles(target):
        set_custom_property(target, (_KEY, role), copy_value(source[_KEY][role]))


def get_roles(owner: RecordOwner) -> set[str]:
    roles = _find_roles(owner)
    return set() if roles is None else set(roles.keys()) - {_VERSION_KEY}


def filter_with_records[T: RecordOwner](owners: Iterable[T]) -> list[T]:
    """Return the owners that have a record of any role."""
    return [owner for owner in owners if _KEY in owner and not is_deleted(owner) and _find_roles(owner)]


def filter_by_role[T: RecordOwner](owners: Iterable[T], record_type: type[Record]) -> list[T]:
    return [
        owner
        for owner in owners
        if _KEY in owner and has_record(owner, record_type) and not is_deleted(owner)
    ]


def filter_local_by_role[T: ID](blocks: Iterable[T], record_type: type[Record]) -> list[T]:
    return [block for block in filter_by_role(blocks, record_type) if is_local(block)]


def has_any_record(owners: Iterable[RecordOwner]) -> bool:
    return any(_KEY in owner for owner in owners)


def is_local(block: ID) -> bool:
    """Return whether `block` is neither linked nor an override, so that its custom properties are saved."""
    return block.library is None and block.override_library is None


def get_format_version(owner: RecordOwner) -> int:
    roles = _find_roles(owner)
    return FORMAT_VERSION if roles is None else roles.get(_VERSION_KEY, 1)


def set_format_version(owner: RecordOwner, version: int) -> None:
    if _find_roles(owner) is not None:
        set_custom_property(owner, (_KEY, _VERSION_KEY), version)


def _find_roles(owner: RecordOwner | None) -> IDPropertyGroup | None:
    roles = None if owner is None else owner.get(_KEY)
    if owner is None or not isinstance(roles, IDPropertyGroup):
        return None
    if (version := roles.get(_VERSION_KEY, 1)) > FORMAT_VERSION:
        raise SightlineError(
            f'"{owner.name}" was saved by a newer Sightline: its format is {version}, and this version '
            f"reads up to {FORMAT_VERSION}. Update the add-on"
        )
    return roles
