"""A setting whose keyframes a bake writes, with one F-curve for each scene token."""

from collections.abc import Collection
from dataclasses import replace
from itertools import batched, chain
from typing import ClassVar

import bpy
from bpy.types import Action, Object, Scene

from ..numeric.fingerprints import matches_fingerprint
from ..storage.codecs import FLOAT_ARRAY, MapCodec
from ..storage.records import Field, Record, delete_record, ensure_record, find_record, has_record
from ..storage.settings import AnySetting
from . import keyframes
from .keyframes import Interpolation, Points
from .rna.nodes import get_animated_paths
from .rna.values import copy_value, require_type
from .rna.writes import delete_custom_property, restore_on_rollback, set_attribute
from .scene_tokens import DEFAULT_TOKEN, ensure_write_token, get_read_token, get_scene_token


class BakedCurvesRecord(Record, role="baked_curves"):
    """On the owner of the setting. A keyframe that differs from this record is the user's."""

    points = Field("points", MapCodec(FLOAT_ARRAY))  # By token: the time and the value of each keyframe.


class BakedCurves:
    """The user's keyframes stay in use until the baked ones change. A copy of the action then keeps them."""

    setting: ClassVar[AnySetting]
    interpolation: ClassVar[Interpolation]
    legacy_record: ClassVar[type[Record]]  # It marks a default bake from before `BakedCurvesRecord`.

    def __init__(self, owner: Object) -> None:
        self.owner = owner

    def get_read_setting(self, scene: Scene) -> AnySetting:
        """Return the custom property that a render of `scene` reads."""
        return self._get_setting(get_read_token(scene, self._get_points_by_token()))

    def get_baked_points(self, scene: Scene) -> Points:
        by_token = self._get_points_by_token()
        return by_token.get(get_read_token(scene, by_token), [])

    def has_keyframes(self, scene: Scene) -> bool:
        setting = self.get_read_setting(scene)
        return setting.key in self.owner and bool(keyframes.read_keyframes(self.owner, setting.path))

    def is_current(self, scene: Scene, points: Points) -> bool:
        """Return whether the bake of `scene` is `points`, and its F-curve still exists."""
        is_matching = matches_points(self.get_baked_points(scene), points)
        return is_matching and (not points or self.has_keyframes(scene))

    def store_points(self, scene: Scene, points: Points) -> None:
        """Replace the bake of `scene`, and delete the bakes of tokens that no scene has."""
        by_token = self._get_points_by_token()
        token = ensure_write_token(self.owner, scene, by_token)
        unused_tokens = by_token.keys() - {DEFAULT_TOKEN, *map(get_scene_token, bpy.data.scenes)}
        # The user can have moved the keyframes together with the animation that they follow.
        is_kept = self._matches_curve(token, points)
        self._prepare_action([*unused_tokens] if is_kept else [token, *unused_tokens])
        for each in unused_tokens:
            self._clear_curve(each)
            del by_token[each]
        setting = self._get_setting(token)
        if setting.key not in self.owner:
            setting.create_property(self.owner)
        if points:
            keyframes.write_keyframes(self.owner, setting.path, points, self.interpolation)
        else:
            keyframes.clear_keyframes(self.owner, setting.path)
            setting.set_value(self.owner, setting.default)
        by_token[token] = points
        if token == DEFAULT_TOKEN:
            delete_record(self.owner, self.legacy_record)
        elif has_record(self.owner, self.legacy_record):
            del by_token[DEFAULT_TOKEN]
        ensure_record(self.owner, BakedCurvesRecord).points = {
            str(each): [*chain(*each_points)] for each, each_points in by_token.items()
        }

    def clear_bakes(self, removed_owners: Collection[Object]) -> None:
        """Delete the records, and each F-curve that is unedited and animates only `removed_owners`."""
        action = self.owner.animation_data and self.owner.animation_data.action
        is_shared = action and (
            not action.is_editable or keyframes.is_slot_shared(self.owner, removed_owners)
        )
        for token in self._get_points_by_token():
            if not (is_shared or self._is_edited(token)):
                self._clear_curve(token)
            elif token != DEFAULT_TOKEN:
                delete_custom_property(self.owner, self._get_setting(token).key)
        delete_record(self.owner, BakedCurvesRecord)
        delete_record(self.owner, self.legacy_record)

    def get_legacy_points(self) -> Points | None:
        """Return the keyframes that `legacy_record` describes, or None if it stores none."""
        return None

    def _get_setting(self, token: int) -> AnySetting:
        return (
            self.setting
            if token == DEFAULT_TOKEN
            else replace(self.setting, key=f"{self.setting.key}_{token}")
        )

    def _get_points_by_token(self) -> dict[int, Points]:
        record = find_record(self.owner, BakedCurvesRecord)
        by_token = {
            int(token): [(time, value) for time, value in batched(numbers, 2, strict=True)]
            for token, numbers in (record.points.items() if record else ())
        }
        if has_record(self.owner, self.legacy_record):
            current = keyframes.read_keyframes(self.owner, self.setting.path)
            by_token[DEFAULT_TOKEN] = self.get_legacy_points() or current
        return by_token

    def _is_edited(self, token: int) -> bool:
        has_keyframes = bool(keyframes.read_keyframes(self.owner, self._get_setting(token).path))
        return has_keyframes and not self._matches_curve(token, self._get_points_by_token().get(token, []))

    def _matches_curve(self, token: int, points: Points) -> bool:
        path = self._get_setting(token).path
        curve = keyframes.find_curve(self.owner, path)
        return (
            curve is not None
            and not curve.modifiers
            and all(each.interpolation == self.interpolation for each in curve.keyframe_points)
            and matches_points(points, keyframes.read_keyframes(self.owner, path))
        )

    def _prepare_action(self, tokens: list[int]) -> None:
        """Back up the user's keyframes for `tokens`, and give the owner an action that only it uses."""
        if not (animation := self.owner.animation_data) or not (action := animation.action):
            return
        is_unverifiable = has_record(self.owner, self.legacy_record) and self.get_legacy_points() is None
        if any(map(self._is_edited, tokens)) or (is_unverifiable and DEFAULT_TOKEN in tokens):
            backup = require_type(action.copy(), Action)
            backup.name, backup.use_fake_user = f"{action.name} Edited", True
        if not action.is_editable or keyframes.is_slot_shared(self.owner, [self.owner]):
            restore_on_rollback(self.owner, "animation_data.action_slot")
            set_attribute(animation, "action", action.copy())

    def _clear_curve(self, token: int) -> None:
        setting = self._get_setting(token)
        keyframes.clear_keyframes(self.owner, setting.path)
        if token != DEFAULT_TOKEN:
            delete_custom_property(self.owner, setting.key)


def matches_points(first: Points, second: Points) -> bool:
    return matches_fingerprint([*chain(*first)], [*chain(*second)])


def get_static_value(owner: Object, setting: AnySetting) -> object:
    """Return the stored value of a setting that a bake reads, or None if a frame change can alter it."""
    return None if setting.path in get_animated_paths(owner) else copy_value(owner.get(setting.key))
