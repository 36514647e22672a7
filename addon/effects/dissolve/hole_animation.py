"""A hole's action, which holds the keyframes of Auto Fade and can hold the user's own."""

from collections.abc import Collection

from bpy.types import Object
from bpy_extras.anim_utils import animdata_get_channelbag_for_assigned_slot

from ...core.scene import keyframes
from ...core.scene.baked_curves import BakedCurves
from ...core.scene.keyframes import Points
from ...core.scene.rna.nodes import get_animation_curves
from ...core.scene.rna.writes import set_attribute
from .fade_curve import select_keyframes
from .records import AutoFadeRecord
from .settings import AUTO_FACTOR


class AutoFactorCurves(BakedCurves):
    setting, interpolation, legacy_record = AUTO_FACTOR, "LINEAR", AutoFadeRecord

    def get_legacy_points(self) -> Points:
        record = AutoFadeRecord(self.owner)
        first_frame, *factors = record.fingerprint
        points, time_stretch = select_keyframes(first_frame, factors), record.time_stretch
        if not time_stretch:  # Format 1 stored none, so it is derived from the last keyframe.
            current, last_frame = keyframes.read_keyframes(self.owner, AUTO_FACTOR.path), points[-1][0]
            time_stretch = current[-1][0] / last_frame if current and last_frame else 1.0
        return [(frame * time_stretch, factor) for frame, factor in points]


def detach_actions(holes: Collection[Object], kept_holes: Collection[Object]) -> None:
    """Remove Auto Fade's keyframes from `holes`, and give a fake user to the actions that hold the user's.

    `kept_holes` are not deleted, so their actions need no fake user.
    """
    for hole in holes:
        AutoFactorCurves(hole).clear_bakes(holes)
    for hole in (hole for hole in holes if hole not in kept_holes):
        if animation := hole.animation_data:
            actions = [strip.action for track in animation.nla_tracks for strip in track.strips]
            channelbag = animdata_get_channelbag_for_assigned_slot(animation)
            if channelbag and channelbag.fcurves and not keyframes.is_slot_shared(hole, holes):
                actions.append(animation.action)
            for action in (action for action in actions if action and action.is_editable):
                set_attribute(action, "use_fake_user", True)


def has_animated_location(hole: Object) -> bool:
    return any(curve.data_path == "location" for curve in get_animation_curves(hole))
