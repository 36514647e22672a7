"""A quick fingerprint of the scene, to tell whether a worker process evaluates it as this one does."""

from collections.abc import Iterable

import numpy as np
from bpy.types import Object, Scene

from ..scene.objects import get_box_corners
from ..scene.render_depsgraph import open_render_depsgraph
from ..scene.rna.values import require_value


def get_probe_frames(scene: Scene) -> list[int]:
    """Return the current frame and the farther end of the range. A missing driver can agree on one frame."""
    current = scene.frame_current
    return [current, max(scene.frame_start, scene.frame_end, key=lambda frame: abs(frame - current))]


def compute_object_probe(scene: Scene, objects: Iterable[Object], frames: list[int]) -> list[float]:
    """Describe where `objects` and their instances are in a render, by their bounding boxes."""
    probe: list[float] = []
    with open_render_depsgraph(scene, objects) as render:
        for frame in frames:
            sums: dict[str, np.ndarray] = {}
            for instance in render.set_frame(frame).object_instances:
                obj, matrix = require_value(instance.object), instance.matrix_world
                box, owner = get_box_corners(obj), instance.parent or obj
                points = np.array([matrix @ corner for corner in (box[0], box[2], box[6])])
                sums[owner.name] = sums.get(owner.name, 0.0) + np.append(points, 1.0)
            # The order of instances differs between processes.
            probe += [value for name in sorted(sums) for value in sums[name].tolist()]
    return probe
