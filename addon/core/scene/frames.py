"""The scene's frame range and time."""

from collections.abc import Iterator
from contextlib import contextmanager

from bpy.types import Scene

from ..errors import SightlineError
from .rna.writes import restore_attributes
from .unkeyed_changes import read_keyed_values, restore_keyed_values

MAX_FRAME_COUNT = 100_000


def get_frame_range(scene: Scene) -> range:
    frames = range(scene.frame_start, scene.frame_end + 1)
    if len(frames) > MAX_FRAME_COUNT:
        raise SightlineError(
            f'Scene "{scene.name}" has {len(frames):,} frames, and a bake holds at most {MAX_FRAME_COUNT:,}'
        )
    return frames


def get_frame_rate(scene: Scene) -> float:
    return scene.render.fps / scene.render.fps_base


def get_time_stretch(scene: Scene) -> float:
    """Return the number of animation frames per rendered frame."""
    return scene.render.frame_map_old / scene.render.frame_map_new


@contextmanager
def preserve_frame(scene: Scene) -> Iterator[None]:
    """Return to the current frame, with the user's unkeyed changes, which any frame change discards."""
    frame, subframe, values = scene.frame_current, scene.frame_subframe, read_keyed_values()
    camera = scene.camera  # A frame change switches to a marker's camera.
    try:
        yield
    finally:
        scene.frame_set(frame, subframe=subframe)
        restore_attributes(scene, {"camera": camera})
        restore_keyed_values(values)
