"""Properties of the user's data that an effect overrides.

Each override is recorded once, with the effects that hold it. The last holder to leave restores the
value that the user set last.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from bpy.types import ID, Modifier, Node, Object, Scene, bpy_struct

from ..scene.rna.values import require_type, require_value
from ..scene.rna.writes import write_path
from ..updates.automatic import is_automatic
from .codecs import INTEGER, LINES, STRING, VARIANT, Codec, ListCodec, iter_group_items
from .records import Field, Record, delete_record, ensure_record, find_record

type Scalar = bool | int | float | str | None
type OverrideTarget = ID | Node | Modifier


@dataclass(frozen=True)
class PropertyOverride:
    modifier_uid: int  # The `persistent_uid` of the modifier that has the property, or 0 for the owner.
    path: str
    user_value: Scalar
    value: Scalar
    holders: list[str]


class _OverrideCodec(Codec[PropertyOverride]):
    def decode_value(self, stored: object) -> PropertyOverride:
        items = dict(iter_group_items(stored))
        return PropertyOverride(
            INTEGER.decode_value(items.get("modifier_uid")),
            STRING.decode_value(items.get("path")),
            VARIANT.decode_value(items.get("user_value")),
            VARIANT.decode_value(items.get("value")),
            LINES.decode_value(items.get("holders")),
        )

    def encode_value(self, value: PropertyOverride) -> object:
        return {
            "modifier_uid": value.modifier_uid,
            "path": value.path,
            "user_value": value.user_value,
            "value": value.value,
            "holders": LINES.encode_value(value.holders),
        }


class OverridesRecord(Record, role="property_overrides"):
    entries = Field("entries", ListCodec(_OverrideCodec()))


def override_property(target: OverrideTarget, path: str, value: Scalar, holder: str) -> None:
    """Set the property at `path` of `target`. `holder` is a key that is stored in files.

    A scene's overrides are numeric limits. An automatic update keeps one that the user has lowered.
    """
    owner, modifier_uid = _get_address(target)
    entries, current = get_overrides(owner), VARIANT.decode_value(target.path_resolve(path))
    existing = _find_override(target, path)
    if existing and is_automatic() and isinstance(target, Scene) and _is_lowered(current, existing):
        return
    entry = PropertyOverride(
        modifier_uid,
        path,
        existing.user_value if existing and existing.value == current else current,
        value,
        sorted({holder, *(existing.holders if existing else ())}),
    )
    updated = [entry if each == existing else each for each in entries] if existing else [*entries, entry]
    _store_overrides(owner, updated)
    write_path(target, path, value)


def restore_properties(targets: Iterable[OverrideTarget], holder: str) -> None:
    """End the overrides of `holder`. An object includes its modifiers."""
    for target in targets:
        owner, modifier_uid = _get_address(target)
        if not (entries := get_overrides(owner)) or not require_value(owner.id_data).is_editable:
            continue
        remaining = []
        for entry in entries:
            if holder not in entry.holders or modifier_uid not in (0, entry.modifier_uid):
                remaining.append(entry)
            elif holders := [each for each in entry.holders if each != holder]:
                remaining.append(replace(entry, holders=holders))
            elif (struct := _resolve_target(owner, entry)) and struct.path_resolve(entry.path) == entry.value:
                write_path(struct, entry.path, entry.user_value)
        _store_overrides(owner, remaining)


def discard_overrides(owner: ID, modifier_uid: int, holder: str) -> None:
    """End the overrides of `holder` on one modifier, or with 0 on `owner` itself, and keep the values."""
    entries = get_overrides(owner)
    _store_overrides(
        owner, [each for each in entries if each.modifier_uid != modifier_uid or holder not in each.holders]
    )


def get_overrides(owner: ID | Node) -> list[PropertyOverride]:
    record = find_record(owner, OverridesRecord)
    return record.entries if record else []


def has_override(target: OverrideTarget, holder: str) -> bool:
    """Return whether `holder` overrides a property of `target`. An object includes its modifiers."""
    owner, modifier_uid = _get_address(target)
    entries = get_overrides(owner)
    return any(holder in entry.holders and modifier_uid in (0, entry.modifier_uid) for entry in entries)


def get_user_value(target: OverrideTarget, path: str) -> Scalar:
    """Return the value that the property has without its override."""
    entry, current = _find_override(target, path), VARIANT.decode_value(target.path_resolve(path))
    return entry.user_value if entry and entry.value == current else current


def _is_lowered(current: Scalar, entry: PropertyOverride) -> bool:
    return float(current or 0) < float(entry.value or 0)


def _store_overrides(owner: ID | Node, entries: list[PropertyOverride]) -> None:
    if entries:
        ensure_record(owner, OverridesRecord).entries = entries
    else:
        delete_record(owner, OverridesRecord)


def _find_override(target: OverrideTarget, path: str) -> PropertyOverride | None:
    owner, modifier_uid = _get_address(target)
    entries = get_overrides(owner)
    return next((each for each in entries if (each.modifier_uid, each.path) == (modifier_uid, path)), None)


def _get_address(target: OverrideTarget) -> tuple[ID | Node, int]:
    if isinstance(target, Modifier):
        return require_type(target.id_data, Object), target.persistent_uid
    return target, 0


def _resolve_target(owner: ID | Node, entry: PropertyOverride) -> bpy_struct | None:
    if not entry.modifier_uid:
        return owner
    modifiers = require_type(owner, Object).modifiers
    return next((each for each in modifiers if each.persistent_uid == entry.modifier_uid), None)
