"""Computes the motion blur bake: each probe's highest keep fraction while the shutter is open.

Blur needs the same strands at every time within a frame, which a live decision cannot guarantee.
"""

from collections.abc import Iterable

import numpy as np
from bpy.types import Object, Scene
from numpy.typing import NDArray

from ...core.baking.tasks import Task
from ...core.scene.frames import get_frame_range
from ...core.scene.rna.curves import get_geometry_set
from . import evaluation, set_helper, stack
from .curve_arrays import read_attribute
from .evaluation import Evaluation
from .frame_tables import KEEP_FRACTION, SHUTTER_TABLE, Samples, get_shutter_timing

_KEEP_ALL = 127  # Fractions are stored as signed bytes.
_SAMPLES_PER_FRAME = 5


def iter_sampling_steps(grooms: Iterable[Object], scene: Scene) -> Task[dict[Object, Samples]]:
    timing, frames = get_shutter_timing(scene), get_frame_range(scene)
    # The Vector pass shows only the fur that is seen on a frame itself.
    offsets = timing.get_shutter_offsets(_SAMPLES_PER_FRAME) if scene.render.use_motion_blur else [0.0]
    rows: dict[Object, NDArray[np.int8]] = {}
    with evaluation.open_evaluation(scene) as current:
        objects = {groom: _add_probes(groom, current) for groom in grooms}
        _copy_set_helpers(objects.values(), current, scene)
        render = current.open_depsgraph(frames=range(frames.start, frames.stop + 1))
        for index, frame in enumerate(frames):
            for time in (frame + offset for offset in offsets):
                depsgraph = render.set_frame(int(time // 1), float(time % 1))
                for groom, obj in objects.items():
                    fractions = _read_keep_fractions(obj.evaluated_get(depsgraph))
                    if groom not in rows:
                        rows[groom] = np.zeros(
                            (timing.get_row_count(len(fractions)), len(fractions)), np.int8
                        )
                    row = rows[groom][index // timing.get_frames_per_row(rows[groom].shape[1])]
                    # A groom whose strand count is animated has other probes here, and so is not culled.
                    row[:] = np.maximum(row, fractions) if len(fractions) == len(row) else _KEEP_ALL
            yield (index + 1) / len(frames)
    return {groom: Samples(timing, each.view(SHUTTER_TABLE.dtype)) for groom, each in rows.items()}


def covers_samples(stored: Samples, current: Samples) -> bool:
    """Another processor may classify a few probes on the silhouette differently."""
    if stored.rows.shape != current.rows.shape:
        return False
    return float(np.mean(current.rows[KEEP_FRACTION] - 1 > stored.rows[KEEP_FRACTION])) <= 2e-4


def _copy_set_helpers(objects: Iterable[Object], current: Evaluation, scene: Scene) -> None:
    """The helpers' drivers are changed for the bake, which a save must not see."""
    copies: dict[Object, Object] = {}
    for obj in objects:
        if helper := set_helper.find_groom_helper(obj):
            if helper not in copies:
                copies[helper] = current.copy_block(helper)
                current.override_values(set_helper.iter_bake_assignments(copies[helper], scene))
            current.enable_cull_output(obj, {"Set": copies[helper]})


def _add_probes(groom: Object, current: Evaluation) -> Object:
    modifiers = list(groom.modifiers)
    obj = current.add_groom(groom, modifiers[: modifiers.index(stack.get_cull(groom))], reads_simulation=True)
    current.enable_cull_output(obj, {"Output Probes": True})
    return obj


def _read_keep_fractions(evaluated: Object) -> NDArray[np.floating]:
    geometry = get_geometry_set(evaluated)
    if not geometry.pointcloud:
        return np.full(1, _KEEP_ALL, np.float32)
    fractions = read_attribute(geometry.pointcloud, KEEP_FRACTION, np.float32)
    return np.ceil(np.nan_to_num(fractions, nan=1.0) * _KEEP_ALL)
