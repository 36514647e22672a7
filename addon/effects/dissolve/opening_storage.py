"""Stores a scene's bake of what opens when, as keyed custom properties of an object in no collection.

Its own action leaves the user's actions untouched, and drivers copy the values to the scene's uniforms.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Object, Scene
from bpy.utils import escape_identifier

from ...core.scene import objects
from ...core.scene.drivers import DriverExpression, DriverVariable, create_copy_expression
from ...core.scene.frames import get_time_stretch
from ...core.scene.rna.geometry import read_items, write_items
from ...core.scene.rna.nodes import get_animation_curves
from ...core.scene.rna.values import read_floats, require_value
from ...core.storage.records import create_record, ensure_record, filter_local_by_role, find_record
from .instances import Array
from .openings import Channels
from .records import DissolveRecord, OpeningsRecord

_NAME = ".Sightline Openings"
_CAMERA_KEY = "sightline_camera"
_CONSTANT = 0  # The value of `Keyframe.interpolation` for `foreach_set`.


@dataclass(frozen=True)
class BakedOpenings:
    """The result of the bake. A worker process pickles it."""

    frames: range
    camera_locations: Array
    channels_by_hole: dict[str, Channels]  # By the hole's full name.
    occluder_names: list[str] | None  # None if any object can open.


def find_storage(scene: Scene) -> Object | None:
    record = find_record(scene, DissolveRecord)
    storage = record.openings if record else None
    return storage if find_record(storage, OpeningsRecord) else None


def get_entry_count(storage: Object, hole: Object) -> int | None:
    """Return the size of the table of `hole`, or None if the bake does not include that hole."""
    record = OpeningsRecord(storage)
    return dict(zip(record.holes, record.entry_counts, strict=False)).get(hole)


def create_field_expressions(storage: Object, hole: Object, field: str) -> list[DriverExpression]:
    key = _get_key(OpeningsRecord(storage).holes.index(hole), field)
    return [create_copy_expression(storage, f'["{key}"][{index}]') for index in range(4)]


def create_camera_expressions(storage: Object, hole: Object) -> list[DriverExpression]:
    """Return the baked camera's location, and a flag that is 1 in a viewport and 0 in a render.

    A driver cannot read which of the two evaluates it. But `hole` is disabled in renders, and so a render's
    view layer lacks it. If it is enabled, the render only does the viewport's test of the view too.
    """
    location = [create_copy_expression(storage, f'["{_CAMERA_KEY}"][{index}]') for index in range(3)]
    path = f'objects["{escape_identifier(hole.name)}"]["{objects.KEEP_WHOLE_KEY}"]'
    return [
        *location,
        DriverExpression("value > 0", {"value": DriverVariable(None, path, 0, "ACTIVE_VIEW_LAYER")}),
    ]


def store_openings(scene: Scene, holes: list[Object], baked: BakedOpenings) -> None:
    """Replace the bake of `scene`. A copy of the scene keeps the earlier one."""
    storage = objects.create_helper(_NAME, None)
    record = create_record(storage, OpeningsRecord)
    record.holes = list[Object | None](holes)
    record.entry_counts = [
        sum(field.startswith("Entry") for field in baked.channels_by_hole[hole.name_full]) for hole in holes
    ]
    record.occluder_names, record.lists_occluders = (
        baked.occluder_names or [],
        baked.occluder_names is not None,
    )
    record.first_frame, record.last_frame = baked.frames[0], baked.frames[-1]
    action = require_value(storage.animation_data_create()).action = bpy.data.actions.new(_NAME)
    times = _get_times(scene, baked.frames)
    for key, values in _iter_properties(storage, holes, baked):
        storage[key] = values[0].tolist()
        for index, column in enumerate(values.T):
            is_keyed = np.diff(column, prepend=np.nan) != 0
            if is_keyed[1:].any():
                curve = action.fcurve_ensure_for_datablock(storage, f'["{key}"]', index=index)
                curve.keyframe_points.add(count := int(is_keyed.sum()))
                points = np.column_stack([times, column])[is_keyed].astype(np.float32)
                write_items(curve.keyframe_points, "co", points)
                write_items(curve.keyframe_points, "interpolation", np.full(count, _CONSTANT, np.int32))
                curve.update()
    ensure_record(scene, DissolveRecord).openings = storage


def matches_openings(scene: Scene, storage: Object, holes: list[Object], baked: BakedOpenings) -> bool:
    """Compare with a tolerance, because a farm's processor may round differently."""
    times = _get_times(scene, baked.frames) + get_time_stretch(scene) / 2
    curves = {(curve.data_path, curve.array_index): curve for curve in get_animation_curves(storage)}
    for key, values in _iter_properties(storage, holes, baked):
        if key not in storage:
            return False
        stored = np.tile(read_floats(storage[key]), (len(times), 1))
        for index in range(stored.shape[1]):
            if (curve := curves.get((f'["{key}"]', index))) and (count := len(curve.keyframe_points)):
                points = read_items(curve.keyframe_points, "co", np.empty((count, 2), np.float32))
                stored[:, index] = points[(np.searchsorted(points[:, 0], times) - 1).clip(0), 1]
        if not np.allclose(stored, values, rtol=1e-6, atol=1e-3):
            return False
    return all(
        f"Entry{require_value(get_entry_count(storage, hole)) - 1}" in baked.channels_by_hole[hole.name_full]
        for hole in holes
        if get_entry_count(storage, hole)
    )


def delete_unused_storage(owners: list[Object]) -> None:
    used = set(map(find_storage, bpy.data.scenes))
    objects.delete_objects(each for each in filter_local_by_role(owners, OpeningsRecord) if each not in used)


def _get_key(hole_index: int, field: str) -> str:
    return f"sightline_{hole_index}_{field.lower()}"


def _get_times(scene: Scene, frames: range) -> Array:
    """Return when each frame's values start to apply, with one more frame at each end."""
    return (np.arange(frames.start - 1, frames.stop + 1) - 0.5) * get_time_stretch(scene)


def _extend_rows(values: Array) -> Array:
    return np.concatenate([values[:1], values, values[-1:]]).astype(np.float32)


def _iter_properties(
    storage: Object, holes: list[Object], baked: BakedOpenings
) -> Iterator[tuple[str, Array]]:
    """Yield each key with its values at `_get_times`. State is 0 outside the baked frames."""
    yield _CAMERA_KEY, _extend_rows(baked.camera_locations)
    stored_holes = OpeningsRecord(storage).holes
    for hole in holes:
        for field, values in baked.channels_by_hole[hole.name_full].items():
            padded = _extend_rows(values)
            if field == "State":
                padded[[0, -1]] = 0
            yield _get_key(stored_holes.index(hole), field), padded
