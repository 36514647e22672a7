"""Typed reads of Blender's properties."""

from math import isclose
from typing import Any

from bpy.types import bpy_struct
from mathutils import Matrix

# The result of `get_input`, whose type depends on the socket that the caller names.
type SocketValue = Any

_FLOAT32_TOLERANCE = 1.2e-7


def require_type[T](value: object, expected_type: type[T]) -> T:
    """Narrow a value whose type the stubs leave open. A mismatch is a programming error."""
    if not isinstance(value, expected_type):
        raise TypeError(f"expected {expected_type.__name__}, got {value!r}")
    return value


def require_value[T](value: T | None) -> T:
    """Narrow a value that the stubs declare optional. None is a programming error."""
    if value is None:
        raise TypeError("expected a value, got None")
    return value


def read_path[T](struct: bpy_struct, path: str, expected_type: type[T]) -> T:
    """Read a property that the stubs lack, such as `cycles.samples`."""
    return require_type(struct.path_resolve(path), expected_type)


def read_floats(values: object) -> tuple[float, ...]:
    """Copy a vector, a color or a property array, which the stubs do not declare iterable."""
    array: Any = values
    return tuple(map(float, array))


def read_integers(values: object) -> list[int]:
    array: Any = values
    return list(array)


def get_enum_value(struct: bpy_struct, name: str) -> int:
    """Return the integer of an enum property's current item, as a driver reads it."""
    owner: Any = struct
    return owner.bl_rna.properties[name].enum_items[getattr(owner, name)].value


def get_rna_properties(struct: bpy_struct | type[bpy_struct]) -> list[Any]:
    owner: Any = struct
    return list(owner.bl_rna.properties)


def copy_value(value: Any) -> Any:
    """Return a copy that is not a view of Blender's memory. Structs and data-blocks stay references."""
    if isinstance(value, Matrix):
        return value.copy()
    if isinstance(value, str | bytes | set | bpy_struct) or not hasattr(value, "__len__"):
        return value
    if hasattr(value, "to_dict"):
        return value.to_dict()
    return [copy_value(item) for item in value]


def is_equal(stored: Any, value: Any) -> bool:
    """Return whether assigning `value` would leave `stored` as it is. Blender rounds floats to 32 bits."""
    if isinstance(stored, float) and isinstance(value, int | float):
        return isclose(stored, value, rel_tol=_FLOAT32_TOLERANCE)
    if isinstance(stored, dict) and isinstance(value, dict):
        return stored.keys() == value.keys() and all(is_equal(stored[key], value[key]) for key in stored)
    if isinstance(stored, list | Matrix) and hasattr(value, "__len__") and not isinstance(value, str):
        return len(stored) == len(value) and all(map(is_equal, map(copy_value, stored[:]), value))
    return stored == value


def get_items(value: Any) -> list[object] | None:
    """Return the items of an array or a collection, or None for any other value."""
    return list(value) if hasattr(value, "__len__") and not isinstance(value, str) else None
