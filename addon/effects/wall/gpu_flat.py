"""The simulation of a flat wall, as GPU passes: slice, spread and fade."""

from collections.abc import Collection, Sequence
from functools import cached_property
from math import ceil, tau
from typing import Any

import numpy as np

from . import intersection
from .gpu_shaders import draw_program
from .gpu_targets import CoverageTarget, RenderTarget, draw_primitives
from .ink import InkParameters, compute_image_size, compute_trail_size
from .intersection import Motion
from .layers import Layers, encode_layers
from .mesh.arrays import Floats, compute_point_bounds
from .samples import TimeInterval
from .settings import INK_COUNT

_MAX_BATCH_TRIANGLE_COUNT = 500_000  # Intersected at once, which bounds the memory of a sweep.
_MAX_NARROW_VARIANCE = 0.5  # In square texels. See `spread.frag.glsl`.


class _SliceTarget(CoverageTarget):
    """The intersection of triangles with the wall. `min_radius` is in texels."""

    def __init__(
        self, size: tuple[int, int], wall_size: tuple[float, float], min_radius: float = 0.0
    ) -> None:
        super().__init__(size)
        self.texel_size, self._min_radius = max(wall_size) / max(size), min_radius

    @cached_property
    def _winding(self) -> RenderTarget:
        return RenderTarget(self.size)

    def draw_slices(self, motion: Motion, times: Floats, parameters: InkParameters) -> None:
        """Replace the contents with the slices of `motion` at `times`."""
        self.clear_ink()
        if not len(motion.end):
            return
        batch_count = ceil(len(times) * len(motion.end) / _MAX_BATCH_TRIANGLE_COUNT)
        for batch_times in np.array_split(times, min(batch_count, len(times))):
            triangles = motion.interpolate_triangles(batch_times)
            if parameters.mode == "SLAB":
                near, far = parameters.near, parameters.far
                triangles[..., 2] = (2 * triangles[..., 2] + far - near) / max(near + far, 1e-9)
                self.add_primitives("slab", triangles)
            else:
                self.add_segments(intersection.cut_triangles(triangles)[1], parameters)
        if parameters.mode == "FILL" and not self.is_blank:
            self._winding.clear_pixels()
            _, segments = intersection.cut_triangles(motion.interpolate_triangles(times[-1]))
            with self._winding.bind_framebuffer("ADDITIVE_PREMULT"):
                draw_primitives("winding", intersection.create_triangle_fan(segments))
            self.add_fill(self._winding)

    def add_segments(self, segments: Floats, parameters: InkParameters) -> None:
        if len(segments):
            radius = max(parameters.line_width / 2 / self.texel_size, self._min_radius)
            bounds = np.array(compute_point_bounds(segments.reshape(-1, 2))) + np.outer(
                (-radius, radius), 1 / np.array(self.size)
            )
            self.add_primitives("segment", segments, bounds, scale=self.size, radius=radius)


class _Trail:
    """The ink in the red channel, and its age or its color in the others."""

    def __init__(self, size: tuple[int, int], channel_count: int) -> None:
        self.target, self._back_buffer = RenderTarget(size, channel_count), RenderTarget(size, channel_count)

    def simulate_step(
        self,
        new_ink: _SliceTarget,
        color: Sequence[float],
        parameters: InkParameters,
        seconds: float,
        time: float,
    ) -> None:
        """With an empty `color`, the trail has an age."""
        texel_size = new_ink.texel_size
        if parameters.has_flow:
            drift = [speed * seconds / texel_size for speed in parameters.drift]
            swirl = parameters.swirl * seconds / texel_size, tau * texel_size / parameters.swirl_size, time
            self._run_pass("flow", drift=drift, swirl=swirl)
        variance = parameters.compute_variance(seconds) / texel_size**2
        option = " IS_NARROW" if variance <= _MAX_NARROW_VARIANCE else ""
        fresh, aging = ((1, *color), 0.0) if color else ((1, 0, 0, 0), seconds / parameters.fade_time)
        self._run_pass(f"spread ADDS_INK{option}", new_ink=new_ink.texture, fresh=fresh, variance=variance)
        self._run_pass(
            f"spread{option}", fade=parameters.compute_fade(seconds), aging=aging, variance=variance
        )

    def _run_pass(self, program: str, **inputs: Any) -> None:
        with self._back_buffer.bind_framebuffer():
            draw_program(program, source=self.target.texture, **inputs)
        self.target, self._back_buffer = self._back_buffer, self.target


class _Ink:
    """One ink's line and trail."""

    def __init__(
        self, wall_size: tuple[float, float], resolution: int, spread: float, keeps_colors: bool
    ) -> None:
        self._wall_size, size = wall_size, compute_trail_size(wall_size, spread)
        self.line = _SliceTarget(compute_image_size(wall_size, resolution), wall_size)
        self._trails = [_Trail(size, 2), *([_Trail(size, 4)] if keeps_colors else [])]
        # A thinner line would fall between the trail's texels.
        self._new_ink = _SliceTarget(size, wall_size, min_radius=1.0)
        self._remaining_fraction = 0.0  # Of the fade time, for the newest ink.

    @property
    def has_trail(self) -> bool:
        return self._remaining_fraction > 0

    def advance_trail(self, interval: TimeInterval, motion: Motion, color: Sequence[float]) -> None:
        step_count, parameters = interval.step_count, interval.parameters
        seconds, distance = interval.seconds / step_count, motion.compute_max_distance(self._wall_size)
        sweep_count = intersection.count_sweeps(
            distance / step_count, self._new_ink.texel_size, len(motion.end)
        )
        for step in range(step_count):
            span = step / step_count, (step + 1) / step_count
            self._new_ink.draw_slices(motion, np.linspace(*span, sweep_count + 1)[1:], parameters)
            if sweep_count > 1:
                self._new_ink.add_segments(motion.find_vertex_crossings(*span)[1], parameters)
            if not self._new_ink.is_blank:
                self._remaining_fraction = 1.0
            if not self.has_trail:
                continue
            time = interval.end_time - (step_count - step - 1) * seconds
            self._remaining_fraction -= seconds / parameters.fade_time
            for trail, trail_color in zip(self._trails, ((), color), strict=False):
                trail.simulate_step(self._new_ink, trail_color, parameters, seconds, time)
                if not self.has_trail:
                    trail.target.clear_pixels()

    def read_trail(self) -> Floats:
        first, *others = (trail.target.read_pixels() for trail in self._trails)
        return np.concatenate([first, others[0][..., 1:]], axis=2) if others else first


class FlatSimulation:
    def __init__(
        self,
        wall_size: tuple[float, float],
        resolution: int,
        spread: float,
        ink_indices: Collection[int],
        *,
        keeps_colors: bool,
    ) -> None:
        self._inks = {index: _Ink(wall_size, resolution, spread, keeps_colors) for index in ink_indices}

    def advance_inks(self, intervals: Sequence[TimeInterval]) -> None:
        """Advance the trails through `intervals`, and draw the lines at their end."""
        for index, ink in self._inks.items():
            motion = empty = intersection.join_motions([])
            for interval in intervals:
                motion = interval.plane_motions.get(index, empty)
                ink.advance_trail(interval, motion, interval.parameters.get_color(index))
            ink.line.draw_slices(motion, np.ones(1), intervals[-1].parameters)

    def read_layers(self) -> Layers:
        return encode_layers(
            {index: ink.line.read_region() for index, ink in self._inks.items() if not ink.line.is_blank},
            {index: ink.read_trail() for index, ink in self._inks.items() if ink.has_trail},
            INK_COUNT if any(self._inks) else 1,
        )
