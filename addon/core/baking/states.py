"""Reads and records what is known about bakes, with no comparison."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

import bpy
from bpy.types import Object

from ..findings import Finding
from ..scene.render_state import get_rendered_objects, get_view_layer
from ..scene.rna.writes import Assignment, set_temporarily
from . import dirty_tracking
from .bakes import AnyBake
from .dirty_tracking import BakeKey, BakeState, Baseline
from .scene_values import read_object_values, read_scene_values

_current_ranges: dict[BakeKey, tuple[int, int]] = {}  # The frame range at which each was last current.


@contextmanager
def widen_frame_ranges(bakes: Iterable[AnyBake]) -> Iterator[None]:
    """Judge `bakes` by the range at which they were current, where a script has narrowed it since.

    A farm renders a chunk with `-s` and `-e`, and a bake of the whole shot is right for that.
    """
    ranges = {bake.scene: _current_ranges[bake.key] for bake in bakes if bake.key in _current_ranges}
    assignments: list[Assignment] = []
    for scene, (start, end) in ranges.items():
        if bpy.app.background and start <= scene.frame_start <= scene.frame_end <= end:
            assignments += [(scene, "frame_start", start), (scene, "frame_end", end)]
    with set_temporarily(assignments):
        yield


class BakeStates:
    """It reads each scene once for all bakes, so it is valid until the user's next edit."""

    def __init__(self) -> None:
        dirty_tracking.flush_edits()
        self._read_scene_values = cache(read_scene_values)
        self._get_rendered_objects = cache(get_rendered_objects)
        self._read_object_values = cache(read_object_values)

    def find_baseline(self, bake: AnyBake) -> Baseline | None:
        """Return None for a bake that is new, or whose inputs were edited."""
        baselines = dirty_tracking.get_baselines()
        baseline = baselines.get(bake.key)
        if baseline and baseline.values != self._read_values(bake, bake.get_watched_objects()):
            del baselines[bake.key]
        return baselines.get(bake.key)

    def get_state(self, bake: AnyBake) -> BakeState:
        return baseline.state if (baseline := self.find_baseline(bake)) else BakeState.DIRTY

    def set_state(self, bake: AnyBake, state: BakeState, finding: Finding | None = None) -> Baseline:
        objects, layer = list(bake.get_watched_objects()), get_view_layer(bake.scene)
        rendered = self._get_rendered_objects(bake.scene)
        blocks = list(bake.get_watched_blocks())
        follows_objects = not set(objects).isdisjoint(blocks)
        # Many edits of a script's, such as deleting an F-curve, update no object in the viewport.
        has_hidden_inputs = (bpy.app.background and follows_objects) or any(
            obj in rendered and not obj.visible_get(view_layer=layer) for obj in objects
        )
        baseline = dirty_tracking.get_baselines()[bake.key] = Baseline(
            state,
            frozenset(block.session_uid for block in blocks),
            self._read_values(bake, objects),
            follows_objects,
            has_hidden_inputs,
            finding,
        )
        if state is BakeState.CURRENT:
            _current_ranges[bake.key] = bake.scene.frame_start, bake.scene.frame_end
        return baseline

    def _read_values(self, bake: AnyBake, objects: Iterable[Object]) -> object:
        rendered = self._get_rendered_objects(bake.scene)
        values = {obj.session_uid: self._read_object_values(obj) for obj in objects if obj in rendered}
        return bake.get_scene_values(self._read_scene_values(bake.scene)), values, bake.get_watched_values()
