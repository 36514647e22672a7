"""Adapts the cull of linked grooms, whose inputs were set for their own file, to the scene that shows them.

Their drivers read custom properties of the scene. In a scene without the level, they keep every strand.
"""

import zlib
from collections.abc import Iterable, Mapping
from enum import IntEnum
from math import isclose
from typing import NamedTuple, Self

from bpy.types import Object, Scene

from ...core.nodes.sockets import get_input, get_input_path
from ...core.scene.drivers import (
    SCENE_FRAME,
    DriverExpression,
    DriverVariable,
    create_copy_expression,
    get_driver_curves,
    remove_drivers,
    set_driver,
)
from ...core.scene.rna.values import require_value
from ...core.scene.rna.writes import delete_custom_property, set_custom_property
from ...core.storage.codecs import BOOLEAN, FLOAT, FLOAT_ARRAY, MapCodec
from ...core.storage.records import Field, Record, delete_record, ensure_record, find_record
from . import carriers, drivers, stack
from .scene_inputs import SceneAnalysis

_LEVEL_KEY = "sightline_linked_hair"
_OWN_LEVEL = -1  # The groom is not linked.
# With a groom's hash: the frame widths per unit of its largest instance. Absent if it is not instanced.
_SCALE_KEY_PREFIX = "sightline_hair_scale_"
_UNKNOWN_SCALE = -1.0


class SafetyLevel(IntEnum):
    """Each keeps at least the strands of the one before. The Cull group and saved scenes have the numbers."""

    OWN_INPUTS = 0
    ANY_KEY_LIGHT = 1
    ALL_SEEN = 2
    NO_CULL = 3


class ScalesRecord(Record, role="linked_hair"):
    """On a scene that instances linked grooms."""

    scales = Field("scales", MapCodec(FLOAT))
    frame_range = Field("frame_range", FLOAT_ARRAY)
    is_bypassed = Field("bypassed", BOOLEAN)


class InstanceScales(NamedTuple):
    scales: dict[str, float]  # By the key of the scene's custom property.
    frame_range: list[float]

    @classmethod
    def create_for(cls, scene: Scene, scales: Mapping[Object, float]) -> Self:
        """Grooms of one name share a key. A scale of 0 is unknown."""
        by_key: dict[str, list[float]] = {}
        for groom, scale in scales.items():
            by_key.setdefault(_read_scale_key(groom), []).append(scale)
        merged = {key: max(each) if all(each) else _UNKNOWN_SCALE for key, each in by_key.items()}
        return cls(merged, [scene.frame_start, scene.frame_end])

    @classmethod
    def read_from(cls, scene: Scene) -> Self | None:
        record = find_record(scene, ScalesRecord)
        return cls(record.scales, record.frame_range) if record and record.scales else None

    def is_close(self, other: Self) -> bool:
        return self.frame_range == other.frame_range and all(
            isclose(self.scales.get(key, 0.0), scale, rel_tol=1e-3) for key, scale in other.scales.items()
        )

    def store_in(self, scene: Scene) -> None:
        record = ensure_record(scene, ScalesRecord)
        record.scales, record.frame_range = self.scales, self.frame_range
        _write_scales(scene, {*self.scales, *_get_scale_keys(scene)})


def create_expressions(groom: Object) -> drivers.Expressions:
    """Another file's bakes are for another shot, so with motion blur a linked groom is not culled."""
    motion, no_cull = drivers.create_motion_expression(), SafetyLevel.NO_CULL.value
    variables = {
        "editable": DriverVariable(groom, "original.is_editable"),
        "override": DriverVariable(groom, "original.override_library.is_system_override", -1.0),
        "synced": DriverVariable(groom, get_input_path(stack.get_cull(groom), "Override Synced")),
        "level": DriverVariable(None, f'["{_LEVEL_KEY}"]', no_cull),
    }
    is_own = "editable and (override < 0 or synced)"
    text = f"{_OWN_LEVEL} if {is_own} else {no_cull} if editable or {motion.text} else level"
    key = f"{_SCALE_KEY_PREFIX}{zlib.crc32(groom.name.encode()):08x}"
    return {
        "Safety Level": DriverExpression(text, {**variables, **motion.variables}),
        "Instance Scale": create_copy_expression(None, f'["{key}"]'),
    }


def is_synced_override(groom: Object) -> bool:
    """Return whether `groom` is a library override whose inputs are for this file, bakes included."""
    cull = stack.get_cull(groom)
    return groom.is_editable and stack.has_set_inputs(cull) and get_input(cull, "Override Synced")


def reads_level(groom: Object) -> bool:
    cull = None if groom.is_editable or stack.get_interface_error(groom) else stack.find_cull(groom)
    return cull is not None and stack.has_current_inputs(cull)


def sync_scene(grooms: Iterable[Object], analysis: SceneAnalysis) -> None:
    """Store the highest level that one of the linked `grooms` needs, and which of them are instanced."""
    scene, linked = analysis.scene, list(filter(reads_level, grooms))
    levels = [_compute_level(each, analysis) for each in linked]
    _write_scales(scene, {_read_scale_key(each) for each in linked if _reads_scale(each, analysis)})
    if levels:
        is_changed = set_custom_property(scene, _LEVEL_KEY, float(max(levels)))
    else:
        is_changed = delete_custom_property(scene, _LEVEL_KEY)
    if is_changed:
        scene.update_tag()


def is_current(groom: Object, analysis: SceneAnalysis) -> bool:
    """Return whether the scene's properties keep all the fur that the linked `groom` needs."""
    scene = analysis.scene
    lacks_scale = _reads_scale(groom, analysis) and _read_scale_key(groom) not in scene
    return scene.get(_LEVEL_KEY, SafetyLevel.NO_CULL) >= _compute_level(groom, analysis) and not lacks_scale


def are_scales_bypassed(scene: Scene) -> bool:
    record = find_record(scene, ScalesRecord)
    return record is not None and record.is_bypassed


def set_scales_bypassed(scene: Scene, is_bypassed: bool) -> None:
    ensure_record(scene, ScalesRecord).is_bypassed = is_bypassed
    _write_scales(scene, _get_scale_keys(scene))


def _reads_scale(groom: Object, analysis: SceneAnalysis) -> bool:
    return groom in analysis.instanced_objects and stack.has_set_inputs(stack.get_cull(groom))


def _read_scale_key(groom: Object) -> str:
    """The groom can have been renamed since its driver was set."""
    curves = get_driver_curves(carriers.find_carrier(stack.get_cull(groom)) or groom)
    variables = (each for curve in curves for each in require_value(curve.driver).variables)
    keys = (each.targets[0].data_path.strip('["]') for each in variables)
    return next((key for key in keys if key.startswith(_SCALE_KEY_PREFIX)), _SCALE_KEY_PREFIX)


def _get_scale_keys(scene: Scene) -> set[str]:
    return {key for key in scene.keys() if key.startswith(_SCALE_KEY_PREFIX)}  # noqa: SIM118


def _write_scales(scene: Scene, keys: set[str]) -> None:
    """Derive the custom properties `keys` from the record. A driver limits each to the baked range."""
    for key in _get_scale_keys(scene) - keys:
        remove_drivers(scene, f'["{key}"]')
        delete_custom_property(scene, key)
    if not keys:
        delete_record(scene, ScalesRecord)
    stored = None if are_scales_bypassed(scene) else InstanceScales.read_from(scene)
    for key in keys:
        if key not in scene:
            set_custom_property(scene, key, _UNKNOWN_SCALE)
        expression = DriverExpression(str(_UNKNOWN_SCALE), {})
        if stored and key in stored.scales:
            (start, end), time = stored.frame_range, SCENE_FRAME.text
            text = f"{stored.scales[key]:.6g} if {start - 0.5} < {time} < {end + 0.5} else {_UNKNOWN_SCALE}"
            expression = DriverExpression(text, SCENE_FRAME.variables)
        set_driver(scene, f'["{key}"]', expression)


def _compute_level(groom: Object, analysis: SceneAnalysis) -> SafetyLevel:
    cull = stack.get_cull(groom)
    required = analysis.get_inputs(groom)
    stored = {name: get_input(cull, name) for name in required}

    def is_missing(name: str) -> bool:
        return bool(required[name]) and not stored[name]

    reads_removed_weight = not set(stored["Unread Attributes"].splitlines()).issubset(
        analysis.get_unread_weights(groom)
    )
    has_more_samples = required["Layer Samples"] > stored["Layer Samples"]
    is_instanced = is_missing("Instanced") and not stack.has_set_inputs(cull)
    if is_instanced or reads_removed_weight or has_more_samples:
        return SafetyLevel.NO_CULL
    if is_missing("Reflected") or (stored["Opaque Body"] and not required["Opaque Body"]):
        return SafetyLevel.ALL_SEEN
    has_other_light = required["Key Light"] not in (None, stored["Key Light"])
    if is_missing("Key Light Varies") or (has_other_light and not stored["Key Light Varies"]):
        return SafetyLevel.ANY_KEY_LIGHT
    return SafetyLevel.OWN_INPUTS
