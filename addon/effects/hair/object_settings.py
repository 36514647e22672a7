"""Reads a groom's object settings, so that a later change to them is detected."""

from bpy.types import Object, bpy_prop_array, bpy_struct

from ...core.scene.rna.values import read_floats
from ...core.storage.property_overrides import get_overrides

_STRUCT_NAMES = ("cycles", "display", "lineart", "light_linking")
# Editor state, and the transform, which Apply Transform on the emitter changes.
_IGNORED_PREFIXES = (
    *("name", "tag", "active_", "use_extra_user", "is_runtime_data", "is_library", "show_name"),
    *("matrix_", "location", "rotation_", "scale", "delta_", "dimensions", "lock_", "hide_select"),
)


def read_settings(obj: Object) -> dict[str, str]:
    """Map the path of each writable value of `obj` to its text, without the effects' overrides."""
    settings = _read_values(obj, "")
    for name in _STRUCT_NAMES:
        if isinstance(struct := getattr(obj, name, None), bpy_struct):
            settings |= _read_values(struct, f"{name}.")
    for entry in get_overrides(obj):
        if not entry.modifier_uid and settings.get(entry.path) == _format_value(entry.value):
            settings[entry.path] = _format_value(entry.user_value)
    return settings


def matches_settings(obj: Object, expected: dict[str, str]) -> bool:
    """A path that only one Blender version has is ignored. An empty `expected` matches nothing."""
    actual = read_settings(obj)
    return bool(expected) and all(actual.get(path, value) == value for path, value in expected.items())


def _read_values(struct: bpy_struct, prefix: str) -> dict[str, str]:
    return {
        prefix + each.identifier: _format_value(getattr(struct, each.identifier))
        for each in struct.bl_rna.properties
        if each.type not in {"POINTER", "COLLECTION"}
        and not each.is_readonly
        and not each.identifier.startswith(_IGNORED_PREFIXES)
    }


def _format_value(value: object) -> str:
    """An override can store a Boolean as an integer."""
    if isinstance(value, set):
        return str(sorted(map(str, value)))
    if isinstance(value, bpy_prop_array):
        return str(list(read_floats(value)))
    return str(int(value) if isinstance(value, bool) else value)
