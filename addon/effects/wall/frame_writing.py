"""Simulates a wall's ink, and writes the frames of a bake."""

import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.baking.tasks import Task
from ...core.render.image_io import write_image
from . import curved_layers, gpu_staging, settings, walls
from .bake_files import get_frame_path
from .curved_layers import DistanceGrid, NodeValues
from .gpu_curved import CurvedSimulation
from .ink_group import DISTANCE_LAYER, MAP_LAYER
from .mesh.arrays import Floats
from .records import BakeLayout
from .render_sampling import RenderSampler
from .simulations import create_simulation
from .spaces import CurvedSpace, FlatSpace


class WrittenBake(NamedTuple):
    layers: list[str]
    fingerprint: list[float]
    node_values: NodeValues  # What the ink group needs to read the files.


def iter_write_steps(sampler: RenderSampler, layout: BakeLayout, directory: Path) -> Task[WrittenBake]:
    """Write a bake into `directory`."""
    try:
        return (yield from _iter_frames(sampler, layout, directory))
    except BaseException as error:
        # A traceback keeps locals, and a texture that outlives the GPU context crashes Blender.
        traceback.clear_frames(error.__traceback__)
        raise


def _iter_frames(sampler: RenderSampler, layout: BakeLayout, directory: Path) -> Task[WrittenBake]:
    frames, simulated, space = layout.frames, layout.simulated_frames, sampler.space
    simulation = create_simulation(sampler, int(layout.resolution))
    ink_count = settings.INK_COUNT if any(sampler.ink_indices.values()) else 1
    channel_counts = {"Line": ink_count, "Trail": ink_count, "Age": 4 if sampler.keeps_colors else 1}
    values: NodeValues = {
        "Several Inks": (ink_count > 1,),
        "Has Age": (1,),
        "Has Colors": (sampler.keeps_colors,),
    }
    pending: dict[Path, Floats] = {}
    fingerprint, grid, static_layers = [], None, []
    if isinstance(space, FlatSpace):
        values["Aspect"] = (*(side / space.extent for side in space.size), 0)
    elif isinstance(space, CurvedSpace) and isinstance(simulation, CurvedSimulation):
        image, map_values = curved_layers.create_map(
            simulation.atlas, space.reference, sampler.read_viewport_surface()
        )
        write_image(get_frame_path(directory, MAP_LAYER, 1), image)
        values, static_layers = values | map_values | {"Grid Shape": (0, 0, 0)}, [MAP_LAYER]
        if walls.can_be_switched_on(sampler.wall, settings.DEPTH_COLORING):
            grid, channel_counts[DISTANCE_LAYER] = (
                DistanceGrid(simulation.atlas, space, int(layout.resolution)),
                3,
            )
            values |= grid.get_node_values()
    frame_intervals = sampler.iter_intervals(simulated)
    for frame in simulated:
        with _write_concurrently(pending):
            intervals = next(frame_intervals)
            fingerprint += sampler.compute_fingerprint(intervals)
            simulation.advance_inks(intervals)
            if frame in frames:
                layers = simulation.read_layers() | (
                    {DISTANCE_LAYER: grid.compute_image(intervals[-1].end)} if grid else {}
                )
                pending = {
                    # A blank frame is a single texel.
                    get_frame_path(directory, layer, frames.index(frame) + 1): (
                        np.zeros((1, 1, channel_counts[layer]), np.float32) if image is None else image
                    )
                    for layer, image in layers.items()
                }
        if gpu_staging.needs_recycling():
            with sampler.suspend_depsgraph():
                gpu_staging.recycle_buffers()
        yield (frame - simulated.start) / len(simulated)
    # Blender reads file 0 before the range, and holds the last file after it. 1 is the error pattern.
    for layer, channel_count in channel_counts.items():
        for number, value in (
            (0, 0),
            (len(frames) + 1, not layout.has_own_range and layer != DISTANCE_LAYER),
        ):
            pending[get_frame_path(directory, layer, number)] = np.full(
                (1, 1, channel_count), value, np.float32
            )
    _write_files(pending)
    return WrittenBake([*channel_counts, *static_layers], fingerprint, values)


@contextmanager
def _write_concurrently(files: dict[Path, Floats]) -> Iterator[None]:
    """Compress `files` on a thread that ends with the block. The block must not yield to Blender."""
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(_write_files, files)
        yield
        future.result()


def _write_files(files: dict[Path, Floats]) -> None:
    for path, pixels in files.items():
        write_image(path, pixels)
