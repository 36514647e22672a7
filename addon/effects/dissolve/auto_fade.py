"""Auto Fade: a bake that keys each hole's Auto Factor from rays cast at its target."""

from math import inf
from pathlib import Path

import numpy as np
from bpy.types import Object

from ...core.baking.tasks import Task, run_task
from ...core.errors import SightlineError
from ...core.scene.baked_curves import get_static_value
from ...core.scene.camera_visibility import get_cameras
from ...core.scene.frames import get_frame_rate
from ...core.scene.keyframes import Points, convert_to_animation_time
from ...core.scene.linked_data import require_local
from ...core.scene.render_state import get_editable_scenes
from ...core.scene.rna.values import require_type
from ...core.storage.records import ensure_record, find_record
from . import occlusion, settings, uniforms
from .fade_curve import compute_fade_curve, find_cuts, select_keyframes
from .hole_animation import AutoFactorCurves
from .hole_bake import HoleBake
from .records import DissolveRecord


class AutoFadeBake(HoleBake):
    title = "Auto Fade"

    def get_watched_values(self) -> object:
        holes = {
            hole.session_uid: (
                get_static_value(hole, settings.HEIGHT),
                get_static_value(hole, settings.OCCLUDERS_ONLY),
                AutoFactorCurves(hole).has_keyframes(self.scene),
            )
            for hole in self.holes
        }
        return self.scene.render.engine, holes, {obj.session_uid for obj in self.get_cuttable_objects()}

    def get_stale_reason(self) -> str | None:
        curves = list(map(AutoFactorCurves, self.holes))
        if not all(each.has_keyframes(self.scene) and each.get_baked_points(self.scene) for each in curves):
            return "is not baked"
        if not get_cameras(self.scene):
            return "has lost its camera"
        record = find_record(self.scene, DissolveRecord)
        first, last = (record and record.auto_fade_frames) or (-inf, inf)
        if not first <= self.scene.frame_start <= self.scene.frame_end <= last:
            return "does not cover the scene's frame range"
        stale = self._filter_stale(run_task(self._iter_point_steps()))
        return "has changed since its bake" if stale else None

    def iter_compute_steps(self, directory: Path | None) -> Task[object]:
        if not get_cameras(self.scene):
            raise SightlineError(f'Auto Fade needs a camera in scene "{self.scene.name}"')
        return (yield from self._iter_point_steps())

    def store_result(self, result: object) -> None:
        for hole, points in self._filter_stale(require_type(result, dict)).items():
            require_local(hole)
            AutoFactorCurves(hole).store_points(self.scene, points)
        frames = [self.scene.frame_start, self.scene.frame_end]
        ensure_record(self.scene, DissolveRecord).auto_fade_frames = list[float](frames)
        for scene in get_editable_scenes():  # The copy of a scene can have been given another token.
            uniforms.update_uniforms(scene)

    def is_bypassed(self) -> bool:
        record = find_record(self.scene, DissolveRecord)
        return record is not None and record.is_auto_fade_bypassed

    def set_bypassed(self, is_bypassed: bool) -> None:
        ensure_record(self.scene, DissolveRecord).is_auto_fade_bypassed = is_bypassed
        uniforms.update_uniforms(self.scene)

    def _iter_point_steps(self) -> Task[dict[str, Points]]:
        """Return the keyframes of each hole, by its full name."""
        scene, points = self.scene, {}
        occluders = occlusion.get_occluders(scene)
        samples = yield from occlusion.iter_occlusion_steps(scene, self.holes, occluders)
        cuts = find_cuts([each.camera_name for each in samples])
        for hole, column in zip(self.holes, np.array([each.fractions for each in samples]).T, strict=True):
            # A hole that opens every object keeps the curve of earlier versions, so its bake stays current.
            is_exact = bool(get_static_value(hole, settings.OCCLUDERS_ONLY))
            factors = compute_fade_curve(
                column, get_frame_rate(scene), cuts if is_exact else (), ignores_brief=not is_exact
            ).tolist()
            points[hole.name_full] = convert_to_animation_time(
                select_keyframes(scene.frame_start, factors), scene
            )
        return points

    def _filter_stale(self, points_by_name: dict[str, Points]) -> dict[Object, Points]:
        return {
            hole: points
            for hole in self.holes
            if (points := points_by_name.get(hole.name_full))
            and not AutoFactorCurves(hole).is_current(self.scene, points)
        }
