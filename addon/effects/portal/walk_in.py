"""The walk-in: a bake that keys which window the camera has entered through."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from bpy.types import Object, Scene
from mathutils import Vector
from mathutils.bvhtree import BVHTree

from ...core.baking.bakes import Bake, Fallback
from ...core.baking.tasks import Task, run_task
from ...core.scene.baked_curves import get_static_value, matches_points
from ...core.scene.camera_visibility import get_cameras
from ...core.scene.frames import get_frame_range, get_time_stretch
from ...core.scene.keyframes import Points, convert_to_animation_time
from ...core.scene.objects import get_ancestors
from ...core.scene.render_state import get_editable_scenes, get_rendered_objects
from ...core.scene.rna.values import require_type
from . import window_uniforms
from .expressions import WalkedInCurves
from .inventory import Window, read_inventory
from .motion import MotionSample, iter_motion_steps
from .records import get_face_number, get_portals, get_worlds
from .settings import SHOW_WORLDS

# Each frame from which the camera is behind another window, or with None outside.
type Transitions = list[tuple[float, Window | None]]

_MIN_KEYFRAME_GAP = 0.02  # Blender merges keyframes that are closer than 0.01 frames of the animation.


class _Crossing(NamedTuple):
    fraction: float  # Of the step between two frames.
    window: Window
    is_entry: bool


class WalkInBake(Bake[Scene]):
    fallback = Fallback.REBUILD

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene, scene)

    @property
    def label(self) -> str:
        return "The camera's way through the portals"

    @property
    def follows_frame_range(self) -> bool:
        return bool(self.get_watched_objects())

    def covers_frames(self, frames: range) -> bool:
        """Return whether playing `frames` too would give the same crossings."""
        own = get_frame_range(self.scene)
        extended = range(min(own[0], frames[0], frames[-1]), max(own[-1], frames[0], frames[-1]) + 1)
        if extended == own:
            return True
        first, second = (run_task(_iter_point_steps(self.scene, each)) for each in (own, extended))
        return all(matches_points(points[1:], second[name][1:]) for name, points in first.items())

    def get_watched_objects(self) -> list[Object]:
        portals = get_portals(self.scene)
        objects = [*get_cameras(self.scene), *portals]
        is_baked = any(WalkedInCurves(portal).get_baked_points(self.scene) for portal in portals)
        return objects if is_baked or any(map(_can_move, objects)) else []

    def get_watched_values(self) -> object:
        return {
            portal.session_uid: (
                list(get_worlds(portal)),
                get_static_value(portal, SHOW_WORLDS),
                WalkedInCurves(portal).has_keyframes(self.scene),
            )
            for portal in get_portals(self.scene)
        }

    def get_stale_reason(self) -> str | None:
        stale = self._filter_stale(run_task(self.iter_compute_steps(None)))
        if any(WalkedInCurves(portal).get_baked_points(self.scene) for portal in stale):
            return "has changed since its bake"
        return "is not baked" if stale else None

    def iter_compute_steps(self, directory: Path | None) -> Task[object]:
        return (yield from _iter_point_steps(self.scene, get_frame_range(self.scene)))

    def store_result(self, result: object) -> None:
        for portal, points in self._filter_stale(result).items():
            WalkedInCurves(portal).store_points(self.scene, points)
        for scene in get_editable_scenes():  # The copy of a scene can have been given another token.
            window_uniforms.update_entered_drivers(scene)

    def compute_probe(self, frames: list[int]) -> list[float]:
        samples = run_task(iter_motion_steps(self.scene, get_portals(self.scene), sorted(frames)))
        return [
            number
            for sample in samples
            for obj in sorted(sample.matrices, key=lambda obj: obj.name_full)
            for row in range(3)
            for number in sample.matrices[obj][row][:]
        ]

    def _filter_stale(self, result: object) -> dict[Object, Points]:
        points_by_name: dict[str, Points] = require_type(result, dict)
        return {
            portal: points
            for portal in get_portals(self.scene)
            if (points := points_by_name.get(portal.name_full)) is not None
            and not WalkedInCurves(portal).is_current(self.scene, points)
        }


def _iter_point_steps(scene: Scene, frames: range) -> Task[dict[str, Points]]:
    """Return the keyframes of each portal, by its full name."""
    transitions = yield from _iter_trace_steps(scene, frames)
    return {
        portal.name_full: convert_to_animation_time(_get_keyframes(portal, transitions, scene), scene)
        for portal in get_portals(scene)
    }


def _get_keyframes(portal: Object, transitions: Transitions, scene: Scene) -> Points:
    points: Points = []
    for frame, window in transitions:
        if points and (frame - points[-1][0]) * get_time_stretch(scene) < 0.75 * _MIN_KEYFRAME_GAP:
            frame, _ = points.pop()
        points.append(
            (frame, get_face_number(portal, window.face) if window and window.portal == portal else 0)
        )
    return points if any(number for _, number in points) else []


def _iter_trace_steps(scene: Scene, frames: range) -> Task[Transitions]:
    """Each camera keeps its own state, so a cut leaves a world and a cut back returns to it."""
    cameras = get_cameras(scene)
    if not (cameras and any(map(_can_move, (*cameras, *get_portals(scene))))):
        return []
    rendered = get_rendered_objects(scene)
    if not (windows := [window for window in read_inventory(scene).windows if window.portal in rendered]):
        return []
    samples = yield from iter_motion_steps(scene, {window.portal for window in windows}, frames)
    trees = {window: BVHTree.FromPolygons(window.shape.vertices, window.shape.faces) for window in windows}
    margin = min(_MIN_KEYFRAME_GAP / min(get_time_stretch(scene), 1.0), 0.5)
    entered: dict[Object | None, Window | None] = dict.fromkeys(cameras)
    transitions: Transitions = [(float(frames.start), None)]
    for frame, (start, end) in enumerate(pairwise(samples), frames.start):
        for camera in cameras:
            crossings = _iter_crossings(camera, start, end, trees)
            for fraction, window, is_entry in sorted(crossings, key=lambda crossing: crossing.fraction):
                if entered[camera] == (None if is_entry else window):
                    entered[camera] = window if is_entry else None
                    if camera == start.camera:
                        transitions.append((frame + min(max(fraction, margin), 1 - margin), entered[camera]))
        if entered.get(end.camera) != transitions[-1][1]:
            transitions.append((frame + 1.0, entered.get(end.camera)))
    return transitions


def _can_move(obj: Object) -> bool:
    """A bone, a vertex or a path can move the child of an object that has no animation itself."""
    return any(
        each.animation_data
        or each.constraints
        or each.rigid_body
        or (each.parent and (each.parent_type != "OBJECT" or each.parent.type == "CURVE"))
        for each in (obj, *get_ancestors(obj))
    )


def _iter_crossings(
    camera: Object, first: MotionSample, second: MotionSample, trees: dict[Window, BVHTree]
) -> Iterator[_Crossing]:
    """A camera leaves through any window, but enters only through one that shows its world."""
    for window, tree in trees.items():
        start, end = (_compute_pane_position(camera, window, sample) for sample in (first, second))
        if (is_entry := start.z > 0) != (end.z > 0) and (window.portal in first.open_portals or not is_entry):
            fraction = start.z / (start.z - end.z)
            if tree.find_nearest(start.lerp(end, fraction), 1e-4)[0] is not None:
                yield _Crossing(fraction, window, is_entry)


def _compute_pane_position(camera: Object, window: Window, sample: MotionSample) -> Vector:
    pane_matrix = sample.matrices[window.portal] @ window.shape.matrix
    return pane_matrix.inverted_safe() @ sample.matrices[camera].translation
