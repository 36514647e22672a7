"""Keeps the user's objects in place when their parent, or the target that they follow, is deleted."""

from collections.abc import Callable, Iterator, Sequence

import bpy
from bpy.types import Camera, Object, bpy_struct
from mathutils import Matrix

from ..transaction import is_deleted
from .blocks import link_object
from .rna.application import get_current_scene
from .rna.nodes import copy_animation, get_animated_paths
from .rna.values import copy_value, require_value
from .rna.writes import restore_attributes, restore_on_rollback, set_attribute

_CHANNELS = ("location", "rotation_euler", "rotation_quaternion", "rotation_axis_angle", "scale")
_DELTA_CHANNELS = ("delta_location", "delta_rotation_euler", "delta_rotation_quaternion", "delta_scale")
# In this order, because setting the parent resets the properties after it.
_PLACEMENT = ("parent", "parent_type", "parent_bone", "matrix_parent_inverse", "rotation_mode")

type _Reference = tuple[bpy_struct, str]  # A struct, and the name of its pointer to an object.


def detach_dependents(to_delete: set[Object], is_user_object: Callable[[Object], bool]) -> None:
    """Move the children, constraints and camera focus of the user's objects off `to_delete`."""
    children: dict[Object, list[Object]] = {}
    references: dict[Object, list[_Reference]] = {}
    for obj in (obj for obj in bpy.data.objects if obj not in to_delete):
        if (parent := obj.parent) in to_delete and parent and is_user_object(obj):
            children.setdefault(parent, []).append(obj)
        if (obj.constraints or obj.type in {"ARMATURE", "CAMERA"}) and is_user_object(obj):
            for struct, name in _iter_references(obj):
                if (target := getattr(struct, name, None)) in to_delete:
                    references.setdefault(target, []).append((struct, name))
    for obj in children | references:
        _detach_object(obj, children.get(obj, []), references.get(obj, []), to_delete)


def _iter_references(obj: Object) -> Iterator[_Reference]:
    for owner in (obj, *(obj.pose.bones if obj.pose else ())):
        yield from ((constraint, "target") for constraint in owner.constraints)
    if isinstance(obj.data, Camera) and obj.data.is_editable and obj.data.dof:
        yield obj.data.dof, "focus_object"


def _detach_object(
    parent: Object, children: Sequence[Object], references: Sequence[_Reference], to_delete: set[Object]
) -> None:
    """Apply the transform of `parent` to `children`, or replace it with an empty if that would not do.

    It reads no `matrix_world`, which is stale for an object that the viewport does not evaluate.
    """
    needs_empty = references or parent.parent or any(map(_is_animated, (parent, *children)))
    replacement = _create_empty_copy(parent) if needs_empty else None
    if replacement and (ancestor := parent.parent) and (ancestor in to_delete or is_deleted(ancestor)):
        _detach_object(ancestor, [replacement], [], to_delete)
    for struct, name in references:
        set_attribute(struct, name, replacement)
    for child in children:
        parent_inverse, basis = child.matrix_parent_inverse.copy(), child.matrix_basis.copy()
        if child.parent_type != "OBJECT":
            # The offset to the parent's vertices is known only from the last evaluation.
            parent_inverse = parent.matrix_world.inverted_safe() @ child.matrix_world @ basis.inverted_safe()
        # Setting the parent resets these two, so their inverses must run after the parent's.
        set_attribute(child, "matrix_parent_inverse", Matrix.Identity(4))
        set_attribute(child, "parent_type", "OBJECT")
        set_attribute(child, "parent", replacement)
        if replacement:
            set_attribute(child, "matrix_parent_inverse", parent_inverse)
        else:
            for channel in _CHANNELS:
                restore_on_rollback(child, channel)
            child.matrix_basis = parent.matrix_basis @ parent_inverse @ basis


def _is_animated(obj: Object) -> bool:
    return bool(obj.constraints) or not get_animated_paths(obj).isdisjoint((*_CHANNELS, *_DELTA_CHANNELS))


def _create_empty_copy(obj: Object) -> Object:
    empty = bpy.data.objects.new(f"{obj.name} Transform", None)
    names = (*_PLACEMENT, *_CHANNELS, *_DELTA_CHANNELS)
    restore_attributes(empty, {name: copy_value(getattr(obj, name)) for name in names})
    for constraint in obj.constraints:
        empty.constraints.copy(constraint)
    if _is_animated(obj):
        copy_animation(obj, empty)
    for collection in [each for each in obj.users_collection if each.is_editable] or [
        get_current_scene().collection
    ]:
        link_object(empty, require_value(collection))
    return empty
