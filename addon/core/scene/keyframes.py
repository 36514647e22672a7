"""The keyframes that bakes write. Each edit registers its inverse."""

from collections.abc import Collection
from functools import partial
from typing import Literal

import bpy
from bpy.types import FCurve, Object, Scene
from bpy_extras.anim_utils import animdata_get_channelbag_for_assigned_slot

from ..transaction import on_rollback
from .blocks import delete_blocks
from .drivers import clear_empty_animation_data, ensure_animation_data
from .frames import get_time_stretch
from .rna.values import require_value
from .rna.writes import capture_attributes, restore_attributes, restore_on_rollback, set_attribute

type Points = list[tuple[float, float]]  # The time and the value of each keyframe, in ascending time.
type Interpolation = Literal["CONSTANT", "LINEAR"]


def convert_to_animation_time(points: Points, scene: Scene) -> Points:
    """Apply the scene's Time Stretching to `points`, whose times are rendered frames."""
    time_stretch = get_time_stretch(scene)
    return [(frame * time_stretch, value) for frame, value in points]


def write_keyframes(owner: Object, path: str, points: Points, interpolation: Interpolation) -> None:
    """Replace the property's keyframes with `points`."""
    _remove_curve(owner, path)
    animation = ensure_animation_data(owner)
    if animation.action is None:
        restore_on_rollback(owner, "animation_data.last_slot_identifier")
        set_attribute(animation, "action", bpy.data.actions.new(owner.name))
    restore_on_rollback(owner, path)
    curve = _ensure_curve(owner, path)
    on_rollback(owner, partial(_remove_curve, owner, path))
    curve.keyframe_points.add(len(points))  # `insert` would recompute every handle for each point.
    for keyframe, point in zip(curve.keyframe_points, points, strict=True):
        keyframe.co, keyframe.interpolation = point, interpolation
    curve.update()
    owner.update_tag(refresh={"OBJECT", "TIME"})


def read_keyframes(owner: Object, path: str) -> Points:
    curve = find_curve(owner, path)
    return [(each.co.x, each.co.y) for each in (curve.keyframe_points if curve else ())]


def is_slot_shared(owner: Object, owners: Collection[Object]) -> bool:
    """Return whether the action slot of `owner` also animates a data-block that is not in `owners`."""
    slot = require_value(owner.animation_data).action_slot
    return slot is not None and any(user not in owners for user in slot.users())


def clear_keyframes(owner: Object, path: str) -> None:
    """Remove the property's keyframes, and the action if it holds nothing else."""
    if not _remove_curve(owner, path):
        return
    animation = require_value(owner.animation_data)
    action = require_value(animation.action)
    channelbag = require_value(animdata_get_channelbag_for_assigned_slot(animation))
    if not channelbag.fcurves and action.users == 1 and len(action.slots) == 1:
        slot = animation.action_slot
        on_rollback(owner, lambda: set_attribute(require_value(owner.animation_data), "action_slot", slot))
        set_attribute(animation, "action", None)
        delete_blocks([action])
        clear_empty_animation_data(owner)


def find_curve(owner: Object, path: str) -> FCurve | None:
    channelbag = animdata_get_channelbag_for_assigned_slot(owner.animation_data)
    return channelbag and channelbag.fcurves.find(path)


def _ensure_curve(owner: Object, path: str) -> FCurve:
    return require_value(require_value(owner.animation_data).action).fcurve_ensure_for_datablock(owner, path)


def _remove_curve(owner: Object, path: str) -> bool:
    if (curve := find_curve(owner, path)) is None:
        return False
    keyframes = [capture_attributes(each, ["co_ui"]) for each in curve.keyframe_points]
    require_value(animdata_get_channelbag_for_assigned_slot(owner.animation_data)).fcurves.remove(curve)

    def recreate_curve() -> None:
        copies = _ensure_curve(owner, path).keyframe_points
        copies.add(len(keyframes))
        for copy, settings in zip(copies, keyframes, strict=True):
            restore_attributes(copy, settings)

    on_rollback(owner, recreate_curve)
    return True
