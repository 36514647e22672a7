"""Samples a wall's objects in a render depsgraph, frame by frame."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Object, Scene

from ...core.errors import SightlineError
from ...core.scene import drivers
from ...core.scene.drivers import DriverExpression, DriverVariable
from ...core.scene.objects import create_helper
from ...core.scene.render_depsgraph import RenderDepsgraph, open_render_depsgraph
from ...core.scene.render_state import get_depsgraph
from ...core.scene.rna.nodes import get_animated_paths
from ...core.scene.simulations import fill_simulation_caches
from ...core.transaction import suspend_inverses
from . import material, settings, shell, spaces, visibility
from .ink import STEP_SECONDS, InkParameters, count_steps
from .jumps import find_jumps
from .mesh.arrays import Floats
from .samples import SURFACE_KEY, GeometrySample, TimeInterval, has_same_topology
from .sampling import Sampler, find_color_node
from .spaces import CurvedSpace, SurfaceMesh

_MIN_GROWTH = 1.5  # Of a surface's area, for a later frame to be its reference shape.


class FrameSample(NamedTuple):
    meshes: GeometrySample
    parameters: InkParameters


class RenderSampler(Sampler):
    """It reads the wall's size, the spread and the ink indices on one of `frames`. Use `open_sampler`."""

    def __init__(self, wall: Object, scene: Scene, frames: Sequence[int], stack: ExitStack) -> None:
        drawn, is_curved = visibility.get_drawn_objects(wall, scene), shell.is_curved(wall)
        # Evaluating the shell of a curved wall on every frame would only take time.
        self._scene, self._objects = (
            scene,
            [*([] if is_curved else [wall]), *visibility.include_metaballs(drawn, scene)],
        )
        if is_curved or wall.hide_render or "hide_render" in get_animated_paths(wall):
            self._objects.append(reader := _create_reader(wall))
            stack.callback(bpy.data.objects.remove, reader)
        self._depsgraph_stack = stack.enter_context(ExitStack())
        self._render = self._open_depsgraph()
        self._frame_seconds = scene.render.fps_base / scene.render.fps
        frame, spread = self._find_reference_frame(wall, frames) if is_curved else (frames[0], 0.0)
        super().__init__(wall, drawn, self._render.set_frame(frame))
        self.spread = max(self.spread, spread)

    def read_viewport_surface(self) -> tuple[SurfaceMesh, Floats] | None:
        """Return the viewport's surface if it has another topology, and the render's points on its frame."""
        space = self.space
        if not (isinstance(space, CurvedSpace) and space.surface.modifiers):
            return None
        depsgraph = get_depsgraph(self._scene)
        with suppress(SightlineError):  # It has no faces in the viewport, or another topology on this frame.
            mesh = spaces.read_surface(self.wall, space.surface, depsgraph)
            if len(mesh.corner_vertices) != len(space.reference.corner_vertices):
                return mesh, space.sample_surface(self._render.set_frame(self._scene.frame_current))[
                    SURFACE_KEY
                ].points
        return None

    def _find_reference_frame(self, wall: Object, frames: Sequence[int]) -> tuple[int, float]:
        """Return a frame on which the surface is large, as it can start at 0, and the widest spread."""
        best_frame, best_area, spread = frames[0], 0.0, 0.0
        for frame in dict.fromkeys((frames[0], frames[len(frames) // 2], frames[-1])):
            depsgraph = self._render.set_frame(frame)
            area = spaces.read_surface(wall, shell.require_surface(wall), depsgraph).compute_area()
            best_frame, best_area = (
                (frame, area) if area > _MIN_GROWTH * best_area else (best_frame, best_area)
            )
            spread = max(spread, settings.SPREAD.get_value(wall.evaluated_get(depsgraph)))
        return best_frame, spread

    @contextmanager
    def suspend_depsgraph(self) -> Iterator[None]:
        """Close the depsgraph for a block that renders, between two frames."""
        self._depsgraph_stack.close()
        yield
        self._render = self._open_depsgraph()

    def sample_frame(self, frame: int, fraction: float = 0.0) -> FrameSample:
        """Evaluate the time `frame` + `fraction`, where `fraction` is from 0 to 1."""
        depsgraph = self._render.set_frame(frame + int(fraction), fraction % 1)
        parameters = self.read_parameters(depsgraph)
        return FrameSample(self.sample_geometry(depsgraph, parameters), parameters)

    def create_static_interval(self, sample: FrameSample) -> TimeInterval:
        return TimeInterval(sample.meshes, sample.meshes, sample.parameters, STEP_SECONDS, 0.0)

    def iter_intervals(self, frames: range) -> Iterator[list[TimeInterval]]:
        """Yield, for each of `frames`, the intervals since the previous one."""
        start = self.sample_frame(frames.start)
        before: GeometrySample = {}
        yield [self.create_static_interval(start)]
        for index, frame in enumerate(frames[:-1]):
            end = self.sample_frame(frame, 1.0)
            intervals, has_jump = self._split_frame(frame, index, before, start, end)
            before, start = {} if has_jump else start.meshes, end
            yield intervals

    def _split_frame(
        self, frame: int, index: int, before: GeometrySample, start: FrameSample, end: FrameSample
    ) -> tuple[list[TimeInterval], bool]:
        """Return the intervals from `frame` to the next one, and whether a mesh jumps in them."""
        samples = {0.0: start, 1.0: end}

        def sample_meshes(fraction: float) -> GeometrySample:
            if fraction not in samples:
                samples[fraction] = self.sample_frame(frame, fraction)
            return samples[fraction].meshes

        jumps = find_jumps(sample_meshes, before, self.space.get_depth_range(end.parameters), self.space)
        fractions = {0.0, 1.0, *(fraction for span in jumps for fraction in span)}
        pairs = ((start.meshes[key], mesh) for key, mesh in end.meshes.items() if key in start.meshes)
        if not all(has_same_topology(*pair) for pair in pairs):
            # A mesh that changes its topology cannot be interpolated, so evaluate every step.
            step_count = count_steps(self._frame_seconds)
            fractions |= {step / step_count for step in range(step_count)}
        intervals, previous = [], start
        for low, high in pairwise(sorted(fractions)):
            current = samples.get(high) or self.sample_frame(frame, high)
            is_jump = any(span[0] <= low and high <= span[1] for span in jumps)
            times = (high - low) * self._frame_seconds, (index + high) * self._frame_seconds
            origin = current if is_jump else previous
            intervals.append(TimeInterval(origin.meshes, current.meshes, current.parameters, *times))
            previous = current
        return intervals, bool(jumps)

    def compute_fingerprint(self, intervals: list[TimeInterval]) -> list[float]:
        """Describe one frame's settings and triangles. An edit far from the wall does not change it."""
        ink, extent = intervals[-1].parameters, self.space.extent
        slab = (ink.near, ink.far) if ink.mode == "SLAB" else (0.0, 0.0)
        lengths = (
            ink.line_width,
            *slab,
            ink.spread,
            *ink.drift,
            ink.swirl,
            ink.swirl_size if ink.swirl else 0.0,
        )
        triangles = np.sum([self.space.compute_fingerprint(interval) for interval in intervals], axis=0)
        colors = (ink.get_color(index) for index in sorted(set(self.ink_indices.values())))
        return [
            float(settings.MODES.index(ink.mode)),
            ink.fade_time,
            *(100 * length / extent for length in lengths),
            *triangles.tolist(),
            *(value for color in colors for value in color),
        ]

    def _open_depsgraph(self) -> RenderDepsgraph:
        context = open_render_depsgraph(self._scene, self._objects, includes_hidden=True, is_unculled=True)
        return self._depsgraph_stack.enter_context(context)


@contextmanager
def open_sampler(wall: Object, scene: Scene, frames: Sequence[int]) -> Iterator[RenderSampler]:
    """If `frames` is a range, the caches of simulations are filled for it."""
    if isinstance(frames, range):
        fill_simulation_caches(scene, frames)
    with ExitStack() as stack:
        yield RenderSampler(wall, scene, frames, stack)


def _create_reader(wall: Object) -> Object:
    """Blender evaluates a hidden object only as far as a visible one depends on it."""
    used = (*settings.SLICE_SETTINGS, *settings.INK_SETTINGS)
    paths = ["matrix_world[3][0]", *(each.path + "[0]" * isinstance(each.default, tuple) for each in used)]
    inputs = [DriverVariable(wall, path) for path in paths]
    if shell.is_curved(wall):
        inputs += [DriverVariable(shell.require_surface(wall), path) for path in (paths[0], "dimensions[0]")]
    if look := find_color_node(wall):
        sockets = (look.inputs[f"Ink {index + 1}"] for index in range(settings.INK_COUNT))
        owner = material.get_node_material(wall, look)
        inputs += [
            DriverVariable(owner, f"node_tree.{each.path_from_id('default_value')}[0]") for each in sockets
        ]
    variables = {f"input_{index}": variable for index, variable in enumerate(inputs)}
    reader = create_helper(".Sightline Wall Reader", None)
    with suspend_inverses():
        drivers.set_driver(reader, "location", DriverExpression("0", variables), 0)
    return reader
