"""A groom's bakes that have a row for each frame, and the text through which nodes find a scene's rows.

One point cloud holds the rows of all scenes. It is never changed, because a duplicate of the groom can share
it. Drivers on its object's transform pass on the time and the scene, because an override takes no new driver.
"""

from collections.abc import Collection
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np
from bpy.types import NodesModifier, Object, PointCloud, Scene
from numpy.typing import NDArray

from ...core.nodes.sockets import find_block_input, find_modifier_input, get_input, get_input_path, set_inputs
from ...core.scene import scene_tokens
from ...core.scene.drivers import (
    SCENE_FRAME,
    DriverExpression,
    DriverVariable,
    create_copy_expression,
    remove_drivers,
    set_driver,
)
from ...core.scene.render_state import get_editable_scenes
from ...core.scene.rna.curves import create_point_cloud, write_attribute
from ...core.scene.rna.values import require_type, require_value
from ...core.scene.scene_tokens import DEFAULT_TOKEN, TOKEN_KEY
from ...core.storage.orphans import schedule_purge
from ...core.storage.records import create_record, find_record, is_local
from . import evaluation, stack
from .curve_arrays import read_attribute
from .records import ShutterRecord

KEEP_FRACTION, TO_WORLD, HAS_BODY = "sightline_keep", "sightline_to_world", "sightline_has_body"
_ATTRIBUTE_TYPES = {KEEP_FRACTION: "INT8", TO_WORLD: "FLOAT4X4", HAS_BODY: "BOOLEAN"}
_MAX_CELL_COUNT = 4_000_000  # In a longer shot, neighboring frames share a row.
# For each shutter position: when it opens, as a fraction of its duration, and its value in a driver.
_OPEN_OFFSETS = {"START": 0.0, "CENTER": -0.5, "END": -1.0}
_POSITION_VALUES = {-0.5: 0, 0.0: 1, -1.0: 2}
_BYPASSED_FIELDS = "0 0 0 0 1 0 0"  # An entry that is valid at no time.
_VECTOR_DURATION = 2.0  # Without blur, the Vector pass reads the previous and the next frame.
# An override saves only a value that differs from its asset's, and must never follow the asset's table.
_OVERRIDE_SUFFIX = "override"


def _create_shutter_expression(path: str, vector_value: float, offset: int = 0) -> DriverExpression:
    variables = {"blur": DriverVariable(None, "render.use_motion_blur"), "value": DriverVariable(None, path)}
    return DriverExpression(f"{offset} + (value if blur else {vector_value})", variables)


# The group "Sightline Hair Table Lookup" reads them.
_HELPER_EXPRESSIONS = {
    ("location", 0): SCENE_FRAME,
    ("location", 1): create_copy_expression(None, f'["{TOKEN_KEY}"]', DEFAULT_TOKEN),
    ("location", 2): _create_shutter_expression("render.motion_blur_shutter", _VECTOR_DURATION),
    ("scale", 0): _create_shutter_expression("render.motion_blur_position", 0, offset=1),
}


class Timing(NamedTuple):
    frame_start: float
    frame_end: float
    duration: float = 0.0  # Of the shutter.
    open_offset: float = _OPEN_OFFSETS["CENTER"]

    @property
    def frame_count(self) -> int:
        return round(self.frame_end - self.frame_start) + 1

    def get_frames_per_row(self, column_count: int) -> int:
        """Shutters that touch or overlap leave no time to switch rows, so all frames then share one."""
        if self.duration > 0.98:
            return self.frame_count
        return max(ceil(self.frame_count * column_count / _MAX_CELL_COUNT), 1)

    def get_row_count(self, column_count: int) -> int:
        return ceil(self.frame_count / self.get_frames_per_row(column_count))

    def get_shutter_offsets(self, count: int) -> list[float]:
        """Return `count` times from the opening of the shutter to its closing, relative to the frame."""
        return ((self.open_offset + np.linspace(0, 1, count)) * self.duration).tolist()


class Samples(NamedTuple):
    timing: Timing
    rows: NDArray[np.void]  # It has a row for each group of frames, and a field for each attribute.


class _Entry(NamedTuple):
    timing: Timing
    column_count: int
    offset: int  # The index of its first point.


def get_shutter_timing(scene: Scene) -> Timing:
    render = scene.render
    if not render.use_motion_blur:
        return Timing(scene.frame_start, scene.frame_end, _VECTOR_DURATION)
    open_offset = _OPEN_OFFSETS[render.motion_blur_position]
    return Timing(scene.frame_start, scene.frame_end, render.motion_blur_shutter, open_offset)


@dataclass(frozen=True)
class FrameTable:
    name: str  # The Cull modifier has the inputs `name` Bake and `name` Table.
    dtype: np.dtype[np.void]

    def find_helper(self, cull: NodesModifier) -> Object | None:
        return find_block_input(cull, f"{self.name} Bake", Object)

    def find_samples(self, groom: Object, scene: Scene) -> Samples | None:
        """Return the bake that `scene` renders when it is not bypassed."""
        samples = self._read_samples(stack.get_cull(groom))
        return samples.get(scene_tokens.get_read_token(scene, samples))

    def store_samples(self, groom: Object, scene: Scene, new_samples: Samples) -> None:
        """Replace the bake of `scene`, and drop those of scenes that are gone."""
        cull = stack.get_cull(groom)
        samples, bypassed = self._read_samples(cull), self._get_bypassed_tokens(cull)
        samples[_ensure_write_token(groom, scene, {*samples, *bypassed})] = new_samples
        used_tokens = {DEFAULT_TOKEN, *map(scene_tokens.get_scene_token, get_editable_scenes())}
        samples = {key: each for key, each in samples.items() if key in used_tokens}
        cells = np.concatenate([each.rows.ravel() for each in samples.values()])
        points = create_point_cloud(name := f"{groom.name} {self.name}", len(cells))
        for field in self.dtype.names or ():
            write_attribute(points, field, _ATTRIBUTE_TYPES[field], "POINT", cells[field])
        helper = evaluation.create_storage_helper(name, points)
        entries = [[key, each.rows.shape[1], *each.timing] for key, each in samples.items()]
        create_record(helper, ShutterRecord).entries = entries
        set_inputs(cull, {f"{self.name} Bake": helper})
        self._write_text(cull, bypassed & used_tokens)
        self.sync_inputs(cull)
        schedule_purge()

    def is_bypassed(self, groom: Object, scene: Scene) -> bool:
        bypassed = self._get_bypassed_tokens(cull := stack.get_cull(groom))
        return scene_tokens.get_read_token(scene, {*self._read_entries(cull), *bypassed}) in bypassed

    def set_bypassed(self, groom: Object, scene: Scene, is_bypassed: bool) -> None:
        bypassed = self._get_bypassed_tokens(cull := stack.get_cull(groom))
        tokens = {*self._read_entries(cull), *bypassed}
        if is_bypassed:
            self._write_text(cull, bypassed | {_ensure_write_token(groom, scene, tokens)})
        else:
            self._write_text(cull, bypassed - {scene_tokens.get_read_token(scene, tokens)})

    def sync_inputs(self, cull: NodesModifier) -> None:
        """Derive the text and the drivers from the stored bakes. A linked bake is for another file's shot."""
        helper = self.find_helper(cull)
        if helper and not is_local(helper):
            set_inputs(cull, {f"{self.name} Bake": None, f"{self.name} Table": ""})
        elif helper:
            for (path, index), expression in _HELPER_EXPRESSIONS.items():
                set_driver(helper, path, expression, index)
        self._write_text(cull, self._get_bypassed_tokens(cull))

    def _read_entries(self, cull: NodesModifier) -> dict[int, _Entry]:
        if (record := find_record(self.find_helper(cull), ShutterRecord)) is None:
            return {}
        stored = record.entries or [[DEFAULT_TOKEN, get_input(cull, "Shutter Probes"), *record.timing]]
        entries, offset = {}, 0
        for token, column_count, *timing in stored:
            entries[int(token)] = entry = _Entry(Timing(*timing), int(column_count), offset)
            offset += entry.column_count * entry.timing.get_row_count(entry.column_count)
        return entries

    def _read_samples(self, cull: NodesModifier) -> dict[int, Samples]:
        if not (entries := self._read_entries(cull)):
            return {}
        points = require_type(require_value(self.find_helper(cull)).data, PointCloud)
        cells, samples = np.empty(len(points.points), self.dtype), {}
        for field in self.dtype.names or ():
            cells[field] = read_attribute(points, field, self.dtype[field].base.type)
        for token, (timing, column_count, offset) in entries.items():
            cell_count = timing.get_row_count(column_count) * column_count
            if 0 < cell_count <= len(cells) - offset:
                samples[token] = Samples(timing, cells[offset:][:cell_count].reshape(-1, column_count))
        return samples

    def _get_bypassed_tokens(self, cull: NodesModifier) -> set[int]:
        table = find_modifier_input(cull, f"{self.name} Table")  # A linked group of revision 1 has none.
        text = table.value.removesuffix(_OVERRIDE_SUFFIX) if table else ""
        entries = (entry.strip().partition(" ") for entry in text.split(";"))
        return {int(token) for token, _, fields in entries if fields == _BYPASSED_FIELDS}

    def _write_text(self, cull: NodesModifier, bypassed_tokens: Collection[int]) -> None:
        fields = {token: _format_entry(entry) for token, entry in self._read_entries(cull).items()}
        fields |= dict.fromkeys(sorted(bypassed_tokens), _BYPASSED_FIELDS)
        text = "".join(f";{token} {text} " for token, text in fields.items())
        suffix = _OVERRIDE_SUFFIX if require_value(cull.id_data).override_library else ""
        set_inputs(cull, {f"{self.name} Table": text + suffix})


# A column for each probe, with its keep fraction.
SHUTTER_TABLE = FrameTable("Shutter", np.dtype([(KEEP_FRACTION, np.int8)]))
# A column for each appearance, with its matrix in column-major order.
INSTANCE_TABLE = FrameTable("Instance", np.dtype([(TO_WORLD, np.float32, (16,)), (HAS_BODY, np.bool_)]))


def sync_tables(cull: NodesModifier) -> None:
    if is_local(groom := require_type(cull.id_data, Object)):
        remove_drivers(groom, get_input_path(cull, "Shutter Row"))  # Only revision 1 reads it.
    if stack.has_set_inputs(cull):
        SHUTTER_TABLE.sync_inputs(cull)
        INSTANCE_TABLE.sync_inputs(cull)


def _ensure_write_token(groom: Object, scene: Scene, stored_tokens: Collection[int]) -> int:
    """Any scene can instance a groom that it does not contain."""
    is_instanced = get_input(stack.get_cull(groom), "Instanced")
    return scene_tokens.ensure_write_token(None if is_instanced else groom, scene, stored_tokens)


def _format_entry(entry: _Entry) -> str:
    timing, duration = entry.timing, entry.timing.duration
    margin = max(1 - duration, 0.02) / 2  # Rows switch while the shutter is closed.
    first = timing.frame_start + timing.open_offset * duration - margin
    last = timing.frame_end + (timing.open_offset + 1) * duration + margin
    has_one_row = timing.get_row_count(entry.column_count) == 1
    frames_per_row = ceil(last - first) + 1 if has_one_row else timing.get_frames_per_row(entry.column_count)
    shutter = f"{duration:.7f} {_POSITION_VALUES[timing.open_offset]}"
    return f"{entry.offset} {entry.column_count} {first:.4f} {last:.4f} {frames_per_row} {shutter}"
