"""Writes to Blender's properties. Each skips an equal value, and registers its inverse."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from bpy.types import ID, bpy_struct
from bpy.utils import unescape_identifier

from ...transaction import needs_inverse, on_rollback
from .values import copy_value, get_rna_properties, is_equal, read_path

type Assignment = tuple[bpy_struct, str, object]  # A struct, a property's name, and its value.


def create_resolver[T: bpy_struct](struct: T) -> Callable[[], T]:
    """Return a function that finds `struct` by its data path, for an inverse.

    A rollback recreates deleted nodes and modifiers at other addresses, but under the same names.
    """
    if isinstance(struct, ID):
        return lambda: struct
    block: Any = struct.id_data
    path = struct.path_from_id()
    return lambda: block.path_resolve(path)


def set_attribute(struct: bpy_struct, name: str, value: object) -> bool:
    """Set an RNA property, and return whether it changed."""
    previous = copy_value(getattr(struct, name))
    if is_equal(previous, value):
        return False
    setattr(struct, name, value)
    if needs_inverse(struct):
        resolve = create_resolver(struct)
        on_rollback(struct, lambda: setattr(resolve(), name, previous))
    return True


def set_attributes(struct: bpy_struct, **values: object) -> None:
    for name, value in values.items():
        set_attribute(struct, name, value)


def write_path(struct: bpy_struct, path: str, value: object) -> None:
    """Set the property at a data path, such as `cycles.samples` or `["sightline_radius"]`."""
    is_custom = path.endswith('"]')
    parent_path, _, name = path.rpartition('["' if is_custom else ".")
    parent = read_path(struct, parent_path, bpy_struct) if parent_path else struct
    if is_custom:
        set_custom_property(parent, unescape_identifier(name.removesuffix('"]')), value)
    else:
        set_attribute(parent, name, value)


def restore_on_rollback(block: ID, path: str) -> None:
    """Register the property's current value, before a driver or a keyframe overwrites it."""
    if needs_inverse(block):
        previous = copy_value(block.path_resolve(path))
        on_rollback(block, lambda: write_path(block, path, previous))


@contextmanager
def set_temporarily(assignments: Iterable[Assignment]) -> Iterator[None]:
    """Apply `assignments` for the duration of a block. It registers no inverses."""
    with ExitStack() as stack:
        for struct, name, value in assignments:
            if not is_equal(previous := copy_value(getattr(struct, name)), value):
                setattr(struct, name, value)
                stack.callback(setattr, struct, name, previous)
        yield


def capture_attributes(struct: bpy_struct, skipped_names: Iterable[str] = ()) -> dict[str, object]:
    """Copy the writable RNA properties, so that an inverse can recreate `struct`."""
    names = (each.identifier for each in get_rna_properties(struct) if not each.is_readonly)
    skipped = set(skipped_names)
    return {name: copy_value(getattr(struct, name)) for name in names if name not in skipped}


def restore_attributes(struct: bpy_struct, values: Mapping[str, object]) -> None:
    for name, value in values.items():
        if not is_equal(copy_value(getattr(struct, name)), value):
            setattr(struct, name, value)


def set_custom_property(owner: bpy_struct, keys: str | Sequence[str], value: object) -> bool:
    """Set a custom property, and return whether it changed. Several `keys` address one inside groups."""
    *group_keys, key = [keys] if isinstance(keys, str) else keys
    group = _get_group(owner, group_keys)
    if key in group and is_equal(copy_value(group[key]), value):
        return False
    inverse = _create_property_inverse(owner, group_keys, key) if needs_inverse(owner) else None
    group[key] = value
    if inverse:
        on_rollback(owner, inverse)
    return True


def delete_custom_property(owner: bpy_struct, keys: str | Sequence[str]) -> bool:
    """Delete a custom property, and return whether it existed."""
    *group_keys, key = [keys] if isinstance(keys, str) else keys
    group = _get_group(owner, group_keys)
    if key not in group:
        return False
    inverse = _create_property_inverse(owner, group_keys, key) if needs_inverse(owner) else None
    del group[key]
    if inverse:
        on_rollback(owner, inverse)
    return True


def describe_custom_property(owner: bpy_struct, key: str, **metadata: object) -> None:
    """Set the tooltip, limits and default of a new custom property, and make it overridable."""
    interface: Any = owner.id_properties_ui(key)
    interface.update(**metadata)
    owner.property_overridable_library_set(f'["{key}"]', True)


def _get_group(owner: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        owner = owner[key]
    return owner


def _create_property_inverse(owner: Any, group_keys: list[str], key: str) -> Callable[[], object]:
    resolve, group = create_resolver(owner), _get_group(owner, group_keys)
    if key not in group:
        return lambda: _get_group(resolve(), group_keys).pop(key)
    previous = copy_value(group[key])
    is_described = not group_keys and owner.is_property_overridable_library(f'["{key}"]')
    metadata = owner.id_properties_ui(key).as_dict() if is_described else {}

    def restore_property() -> None:
        _get_group(resolve(), group_keys)[key] = previous
        if is_described:
            describe_custom_property(resolve(), key, **metadata)

    return restore_property
