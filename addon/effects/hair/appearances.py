"""Finds where a render shows instanced grooms, on each frame. It generates no strands."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from math import ceil
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Camera, Depsgraph, Object, Scene
from numpy.typing import NDArray

from ...core.baking.tasks import Task
from ...core.nodes.sockets import find_block_input
from ...core.scene.objects import get_box_corners
from ...core.scene.render_depsgraph import open_render_depsgraph
from ...core.scene.rna.values import require_type, require_value
from . import frame_tables, grooms, set_helper, stack
from .frame_tables import HAS_BODY, INSTANCE_TABLE, TO_WORLD, Samples, Timing
from .scene_inputs import SceneAnalysis

# For each time. Beyond it, the nearest appearances and the largest ones in frame are stored.
_MAX_COUNT, _MIN_COUNT, _MAX_SHOT_COUNT = 256, 8, 100_000
_SHUTTER_SAMPLE_COUNT = 3
_NO_FRAME = -2_000_000  # Below the lowest frame that Blender allows.
_RADIUS_FACTOR = 1.3  # The bounds are those of the guides and the body.
_OUTSIDE_FACTOR = 0.25  # An appearance outside the frame casts shadows, which show less detail.

type Floats = NDArray[np.float64]
type Matrices = NDArray[np.float32]  # Of shape (count, 4, 4).


class Appearances(NamedTuple):
    samples: Samples
    # In frame widths per unit of the groom's space, over the whole shot. 0 if they cannot be identified.
    max_scale: float


def get_frames(scene: Scene) -> range:
    """Return the frames of the range, and those beside it that a shutter or the Vector pass can read."""
    padding = ceil(max(frame_tables.get_shutter_timing(scene).duration, 1))
    return range(scene.frame_start - padding, scene.frame_end + padding + 1)


def find_costly_objects() -> list[Object]:
    return [*grooms.find_grooms(bpy.data.objects), *filter(None, [set_helper.find_helper()])]


@contextmanager
def skip_modifiers(objects: Iterable[Object]) -> Iterator[None]:
    """Disable all modifiers in renders. `foreach_set` tags no update, so the viewport evaluates nothing."""
    with ExitStack() as exit_stack:
        for obj in objects:
            flags = [modifier.show_render for modifier in obj.modifiers]
            exit_stack.callback(obj.modifiers.foreach_set, "show_render", flags)
            obj.modifiers.foreach_set("show_render", [False] * len(flags))
        yield


def iter_sampling_steps(
    instanced: Collection[Object], analysis: SceneAnalysis
) -> Task[dict[Object, Appearances]]:
    scene, frames = analysis.scene, get_frames(analysis.scene)
    offsets = [0.0]
    if scene.render.use_motion_blur:
        offsets = frame_tables.get_shutter_timing(scene).get_shutter_offsets(_SHUTTER_SAMPLE_COUNT)
    max_count = _get_max_count(len(frames))
    bodies = {groom: find_block_input(stack.get_cull(groom), "Body", Object) for groom in instanced}
    instancers = {groom: analysis.get_instancers(groom) for groom in instanced}
    cameras = {each: find_block_input(stack.get_cull(each), "Camera", Object) for each in instanced}
    rows: dict[Object, list[NDArray[np.void]]] = defaultdict(list)
    scales: dict[Object, list[float]] = defaultdict(list)
    reader = _InstanceReader(instanced, bodies.values())
    related = [obj for obj in (*instanced, *bodies.values(), *cameras.values()) if obj]
    objects = [*filter(analysis.is_rendered, related), *(obj for each in instancers.values() for obj in each)]
    with ExitStack() as exit_stack:
        with skip_modifiers(skipped := find_costly_objects()):
            render = exit_stack.enter_context(
                open_render_depsgraph(scene, objects, frames, includes_hidden=True)
            )
        for index, frame in enumerate(frames):
            cells: dict[Object, list[NDArray[np.void]]] = defaultdict(list)
            for time in (frame + offset for offset in offsets):
                with skip_modifiers(skipped):
                    depsgraph = render.set_frame(int(time // 1), float(time % 1))
                matrices = reader.read_matrices(depsgraph)
                for groom, body in bodies.items():
                    camera = require_value(cameras[groom] or render.camera).evaluated_get(depsgraph)
                    sizes, is_in_frame = _project_bounds(
                        matrices[groom], groom, body, camera, depsgraph, scene
                    )
                    scales[groom].append(_get_max_scale(sizes, is_in_frame | analysis.is_reflected(groom)))
                    selected = matrices[groom][_select_largest(sizes, is_in_frame, max_count)]
                    cells[groom].append(_create_cells(selected, groom, body, matrices, depsgraph))
            for groom in instanced:
                rows[groom].append(_remove_duplicates(np.concatenate(cells[groom])))
            yield (index + 1) / len(frames)
    return {
        groom: Appearances(_create_samples(rows[groom], frames), max(scales[groom]))
        if reader.is_complete(groom, instancers[groom])
        else Appearances(_create_samples([np.zeros(0, INSTANCE_TABLE.dtype)], frames, is_known=False), 0.0)
        for groom in instanced
    }


def matches_samples(stored: Samples, current: Samples) -> bool:
    return (
        (stored.timing, stored.rows.shape) == (current.timing, current.rows.shape)
        and np.allclose(stored.rows[TO_WORLD], current.rows[TO_WORLD], rtol=1e-4, atol=1e-4)
        and np.array_equal(stored.rows[HAS_BODY], current.rows[HAS_BODY])
    )


def is_selection(samples: Samples) -> bool:
    """Return whether the camera can have decided which appearances `samples` holds."""
    return samples.rows.shape[1] >= _get_max_count(samples.timing.frame_count)


def _get_max_count(frame_count: int) -> int:
    return min(max(_MAX_SHOT_COUNT // frame_count, _MIN_COUNT), _MAX_COUNT)


class _InstanceReader:
    def __init__(self, instanced: Iterable[Object], bodies: Iterable[Object | None]) -> None:
        self._objects = {*instanced, *filter(None, bodies)}
        self._seen_pairs: set[tuple[Object, Object | None]] = set()

    def read_matrices(self, depsgraph: Depsgraph) -> dict[Object, Matrices]:
        found = {obj: [] for obj in self._objects}
        for instance in depsgraph.object_instances:
            obj = require_type(require_value(instance.object).original, Object)
            owner = require_type(instance.parent.original, Object) if instance.parent else None
            # An instance of plain geometry is listed as its instancer, and never renders as hair.
            if obj in found and obj != owner and instance.show_self:
                found[obj].append(instance.matrix_world.copy())
                self._seen_pairs.add((obj, owner))
        return {obj: np.array(each, np.float32).reshape(-1, 4, 4) for obj, each in found.items()}

    def is_complete(self, groom: Object, instancers: Iterable[Object]) -> bool:
        """Return False if a modifier can have copied or realized the strands, which hides their transform."""
        return all((groom, each) in self._seen_pairs or not each.modifiers for each in instancers)


def _project_bounds(
    matrices: Matrices, groom: Object, body: Object | None, camera: Object, depsgraph: Depsgraph, scene: Scene
) -> tuple[NDArray[np.floating], NDArray[np.bool_]]:
    """Return each bounding sphere's greatest frame widths per unit, and whether it is in frame."""
    corners = get_box_corners(evaluated := groom.evaluated_get(depsgraph))
    if body:
        to_groom = evaluated.matrix_world.inverted_safe() @ body.evaluated_get(depsgraph).matrix_world
        corners += [to_groom @ corner for corner in get_box_corners(body.evaluated_get(depsgraph))]
    points = np.array(corners, np.float64)
    extent: Floats = np.ptp(points, axis=0)
    center: Floats = np.append(points.min(axis=0) + extent / 2, 1)
    scales: Floats = np.linalg.norm(matrices[:, :3, :3].astype(np.float64), axis=1).max(axis=1)
    radii = scales * (_RADIUS_FACTOR * float(np.linalg.norm(extent)) / 2)
    to_camera = np.array(camera.matrix_world.normalized().inverted_safe(), np.float64)
    centers: Floats = np.einsum("ij,njk,k->ni", to_camera, matrices, center)
    render = scene.render
    projection = np.array(
        camera.calc_matrix_camera(
            depsgraph,
            x=render.resolution_x,
            y=render.resolution_y,
            scale_x=render.pixel_aspect_x,
            scale_y=render.pixel_aspect_y,
        ),
        np.float64,
    )
    planes: Floats = projection[3] + np.concatenate([projection[:2], -projection[:2]])
    normal_lengths: Floats = np.linalg.norm(planes[:, :3], axis=1)
    distances = centers @ planes.T / normal_lengths
    ranges: Floats = np.linalg.norm(centers[:, :3], axis=1)
    depths: Floats = np.maximum(-centers[:, 2], 0.7 * ranges)
    sizes = scales * (float(projection[0, 0]) / 2)
    if not (isinstance(camera.data, Camera) and camera.data.type == "ORTHO"):
        sizes /= (depths - radii).clip(min=1e-3)
    return sizes, distances.min(axis=1) > -radii


def _get_max_scale(sizes: NDArray[np.floating], is_seen: NDArray[np.bool_]) -> float:
    """The result is above 0, which stands for unknown appearances."""
    return max(float(sizes[is_seen].max(initial=1e-9)), float(sizes.max(initial=0)) * _OUTSIDE_FACTOR)


def _select_largest(
    sizes: NDArray[np.floating], is_in_frame: NDArray[np.bool_], count: int
) -> NDArray[np.intp]:
    if len(sizes) <= count:
        return np.arange(len(sizes))
    ranks = sizes.copy()
    ranks[np.argsort(-sizes * is_in_frame, kind="stable")[: count // 2]] = np.inf
    return np.sort(np.argsort(-ranks, kind="stable")[:count])


def _create_cells(
    selected: Matrices,
    groom: Object,
    body: Object | None,
    matrices: Mapping[Object, Matrices],
    depsgraph: Depsgraph,
) -> NDArray[np.void]:
    cells = np.zeros(len(selected), INSTANCE_TABLE.dtype)
    cells[TO_WORLD] = selected.transpose(0, 2, 1).reshape(-1, 16)
    if body and len(matrices[body]):
        groom_matrix, body_matrix = (each.evaluated_get(depsgraph).matrix_world for each in (groom, body))
        expected = selected @ np.array(groom_matrix.inverted_safe() @ body_matrix, np.float32)
        # A weighted sum sorts the matrices, so each is compared with two others only.
        weights = np.sqrt(np.arange(2, 18)).reshape(4, 4)
        keys = (matrices[body] * weights).sum(axis=(1, 2))
        order = np.argsort(keys)
        indices = np.searchsorted(keys[order], (expected * weights).sum(axis=(1, 2)))
        neighbors = matrices[body][order[np.clip(indices[:, None] + (-1, 0), 0, len(order) - 1)]]
        is_close = np.isclose(neighbors, expected[:, None], rtol=1e-5, atol=1e-4)
        cells[HAS_BODY] = is_close.all(axis=(2, 3)).any(axis=1)
    return cells


def _remove_duplicates(cells: NDArray[np.void]) -> NDArray[np.void]:
    indices = np.unique(np.column_stack([cells[TO_WORLD], cells[HAS_BODY]]), axis=0, return_index=True)[1]
    return cells[np.sort(indices)]


def _create_samples(rows: list[NDArray[np.void]], frames: range, *, is_known: bool = True) -> Samples:
    """Equal rows are stored once. Appearances that are not known get a timing that is valid on no frame."""
    is_constant = all(np.array_equal(row, rows[0]) for row in rows)
    rows = rows[:1] if is_constant else rows
    table = np.zeros((len(rows), max(1, *map(len, rows))), INSTANCE_TABLE.dtype)
    for target, row in zip(table, rows, strict=True):
        target[: len(row)] = row
    first, last = (frames[0], frames[-1]) if is_known else (_NO_FRAME, _NO_FRAME)
    return Samples(Timing(first, last, float(is_constant)), table)
