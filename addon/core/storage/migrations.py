"""Converts records from earlier formats, with one function for each format step.

Linked records are never migrated, and are read with their fields' defaults.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import bpy
from bpy.types import ID, Object, Scene

from ..scene.aovs import AovRecord
from .codecs import BOOLEAN, VARIANT, Codec, MapCodec, iter_group_items
from .property_overrides import OverridesRecord, PropertyOverride, get_overrides
from .records import (
    FORMAT_VERSION,
    WHOLE_RECORD,
    Field,
    Record,
    RecordOwner,
    delete_record,
    ensure_record,
    filter_with_records,
    find_record,
    get_format_version,
    get_roles,
    is_local,
    set_format_version,
)

# Converts the records of these owners from this format version to the next.
type Migration = Callable[[Sequence[RecordOwner], int], None]


def find_outdated_owners() -> list[RecordOwner]:
    """Return the local owners of an earlier format. A newer format anywhere raises `SightlineError`."""
    owners: list[RecordOwner] = [block for block in filter_with_records(bpy.data.all_ids) if is_local(block)]
    scenes = (scene for scene in bpy.data.scenes if is_local(scene))
    owners += filter_with_records(layer for scene in scenes for layer in scene.view_layers)
    return [owner for owner in owners if get_format_version(owner) < FORMAT_VERSION]


def migrate_owners(owners: Sequence[RecordOwner], other_migrations: Iterable[Migration] = ()) -> None:
    """`other_migrations` convert the records that this package does not define, after each step's own."""
    other_migrations = list(other_migrations)
    for version, migrate_step in _STEPS.items():
        if outdated := [owner for owner in owners if get_format_version(owner) == version]:
            for owner in outdated:
                migrate_step(owner)
            for migrate_others in other_migrations:
                migrate_others(outdated, version)
            for owner in outdated:
                set_format_version(owner, version + 1)


def get_overridden_paths(block: ID) -> set[str]:
    """Return the paths of the property overrides on `block`, without migrating it."""
    loans = find_record(block, _LoansRecord)
    return set(loans.by_path) if loans else {override.path for override in get_overrides(block)}


class _LoanCodec(Codec[PropertyOverride]):
    def decode_value(self, stored: object) -> PropertyOverride:
        items = dict(iter_group_items(stored))
        user_value, value = (VARIANT.decode_value(items.get(key)) for key in ("before", "lent"))
        holders = [holder for holder, _ in iter_group_items(items.get("owners"))]
        return PropertyOverride(0, "", user_value, value, holders)


class _LoansRecord(Record, role="loans"):
    """Format 1 stored property overrides by data path."""

    by_path = Field(WHOLE_RECORD, MapCodec(_LoanCodec()))


def _migrate_format_1(owner: RecordOwner) -> None:
    if loans := find_record(owner, _LoansRecord):
        entries = (_convert_loan(owner, path, loan) for path, loan in loans.by_path.items())
        ensure_record(owner, OverridesRecord).entries = [entry for entry in entries if entry]
        delete_record(owner, _LoansRecord)
    if isinstance(owner, Scene):
        for role in (role for role in get_roles(owner) if role.endswith("_aovs")):
            _convert_aovs(owner, role)


def _convert_loan(owner: RecordOwner, path: str, loan: PropertyOverride) -> PropertyOverride | None:
    if not (isinstance(owner, Object) and path.startswith("modifiers[")):
        return replace(loan, path=path)
    modifier_path, _, name = path.rpartition(".")
    modifier = next((each for each in owner.modifiers if each.path_from_id() == modifier_path), None)
    return modifier and replace(loan, modifier_uid=modifier.persistent_uid, path=name)


def _convert_aovs(scene: Scene, role: str) -> None:
    """Format 1 stored the names of each holder's AOVs on the scene, and not on each view layer."""

    class SceneAovsRecord(Record, role=role):
        names = Field(WHOLE_RECORD, MapCodec(BOOLEAN))

    names = list(SceneAovsRecord(scene).names)
    for layer in scene.view_layers:
        record = ensure_record(layer, AovRecord)
        record.names_by_holder = record.names_by_holder | {role.removesuffix("_aovs"): names}
    delete_record(scene, SceneAovsRecord)


_STEPS: dict[int, Callable[[RecordOwner], None]] = {1: _migrate_format_1}
