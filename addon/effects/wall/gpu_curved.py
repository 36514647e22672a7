"""The simulation of a curved wall. The GPU draws new ink into an atlas, and nodes carry the trail."""

from collections.abc import Collection, Sequence
from functools import cached_property
from math import ceil, sqrt

import numpy as np

from ...core.errors import SightlineError
from . import intersection
from .gpu_targets import CoverageTarget, RenderTarget, create_list_texture, draw_primitives
from .ink import InkParameters, compute_image_size
from .layers import Layers, encode_layers
from .mesh import contacts
from .mesh.arrays import Floats, Indices, compute_point_bounds
from .mesh.atlas import Atlas, Charts, pack_charts
from .mesh.cloud import NodeCloud, Texels, locate_texels
from .mesh.contacts import Contacts, MovingMesh, Segments
from .mesh.primitives import PrimitiveBuilder
from .mesh.transport import Transport
from .samples import SURFACE_KEY, SURFACE_OFFSET, TimeInterval
from .settings import INK_COUNT

_STEP_SECONDS = 1 / 60
_NODES_PER_SPREAD = 8
_MIN_NODES_ACROSS, _MAX_NODES_ACROSS = 64, 600
_MAX_TRAIL_RESOLUTION = 1024
_MAX_PACK_COUNT = 12


class _Surface:
    """The surface as the shaders read it."""

    def __init__(self, atlas: Atlas) -> None:
        self.atlas, self.builder = atlas, PrimitiveBuilder(atlas)
        self.triangles = create_list_texture(self.builder.create_triangle_items())
        self.points = create_list_texture(atlas.charts.points)
        self._index_targets: dict[tuple[tuple[int, int], int], RenderTarget] = {}

    def get_indices(self, size: tuple[int, int], gutter_texels: int) -> RenderTarget:
        """Return the index of each texel's triangle from 1, or 0."""
        if (size, gutter_texels) not in self._index_targets:
            self._index_targets[size, gutter_texels] = target = RenderTarget(size)
            with target.bind_framebuffer():
                draw_primitives("patch_index", self.builder.create_index_patches(size, gutter_texels))
        return self._index_targets[size, gutter_texels]

    def locate_texels(self, size: tuple[int, int], gutter_texels: int) -> Texels:
        return locate_texels(self.get_indices(size, gutter_texels).read_pixels()[..., 0], self.builder.uvs)


class _AtlasTarget(CoverageTarget):
    """The intersection of meshes with the surface. `min_radius` is in scene units."""

    def __init__(
        self, size: tuple[int, int], surface: _Surface, gutter_texels: int, min_radius: float = 0.0
    ) -> None:
        super().__init__(size)
        self._surface, self._builder, self._indices = (
            surface,
            surface.builder,
            surface.get_indices(size, gutter_texels),
        )
        self._texel_size, self._min_radius = max(surface.atlas.size) / max(size), min_radius

    @cached_property
    def _winding(self) -> RenderTarget:
        return RenderTarget(self.size)

    def create_capsules(
        self, parts: list[Segments], points: Floats, parameters: InkParameters
    ) -> list[Floats]:
        """Return the capsules of each of `parts`. One search of the seams serves all of them."""
        segments = contacts.join_segments(parts)
        if not len(segments.surface_indices):
            return [np.empty((0, 3, 4), np.float32)] * len(parts)
        reach = self._get_radius(parameters) + 2 * self._texel_size
        capsules, rows = self._builder.create_capsules(segments, points, reach)
        part_indices = np.repeat(np.arange(len(parts)), [len(part.surface_indices) for part in parts])[rows]
        return [capsules[part_indices == index] for index in range(len(parts))]

    def add_capsules(self, capsules: Floats, parameters: InkParameters) -> None:
        if len(capsules):
            radius = self._get_radius(parameters)
            margins = 1.5 * (radius * capsules[:, 0, 3].max() * max(self.size) + 1) / np.array(self.size)
            bounds = np.array(compute_point_bounds(capsules[:, 2].reshape(-1, 2))) + np.outer(
                (-1, 1), margins
            )
            textures = {
                "source": self._indices.texture,
                "triangles": self._surface.triangles,
                "points": self._surface.points,
            }
            self.add_primitives("capsule", capsules, bounds, scale=self.size, radius=radius, **textures)

    def add_slab(self, pairs: Contacts, time: float, parameters: InkParameters) -> None:
        patches = self._builder.create_slab_patches(pairs, time, parameters.near, parameters.far, self.size)
        self.add_primitives("patch_slab", patches, source=self._indices.texture)

    def add_section(self, segments: Segments, inside_indices: Indices, windings: Floats) -> None:
        if len(patches := self._builder.create_fill_patches(segments, inside_indices, windings, self.size)):
            source = self._indices.texture
            self._winding.clear_pixels()
            with self._winding.bind_framebuffer("ADDITIVE_PREMULT"):
                draw_primitives("patch_winding", patches, source=source)
            self.add_fill(self._winding)

    def _get_radius(self, parameters: InkParameters) -> float:
        return max(parameters.line_width / 2, self._min_radius)


class _Crossing:
    """The meshes of one ink against the surface, in one time interval."""

    def __init__(self, interval: TimeInterval, ink_index: int, offset: float) -> None:
        self.parameters, surface = interval.parameters, interval.end[SURFACE_KEY]
        self.surface = MovingMesh(
            interval.get_start_points(SURFACE_KEY), surface.points, surface.vertex_indices
        )
        samples = {key: mesh for key, mesh in interval.end.items() if mesh.ink_index == ink_index}
        meshes = [
            MovingMesh(interval.get_start_points(key), mesh.points, mesh.vertex_indices)
            for key, mesh in samples.items()
        ]
        self.pairs = contacts.find_contacts(self.surface, meshes, *self.parameters.depth_range, offset)
        self.section: tuple[Segments, Indices, Floats] | None = None
        if solids := [
            MovingMesh(mesh.points, mesh.points, np.concatenate([mesh.vertex_indices, mesh.caps]))
            for mesh in samples.values()
            if mesh.caps is not None
        ]:
            still = self.surface._replace(start=surface.points)
            outline = contacts.cut_contacts(
                contacts.find_contacts(still, solids, 0.0, 0.0, offset), np.ones(1)
            )
            self.section = outline, *contacts.compute_origin_windings(still, solids, offset)

    def cut_span(self, start_time: float, end_time: float, sweep_count: int) -> Segments:
        times = (
            np.linspace(start_time, end_time, sweep_count + 1)[1:]
            if self.parameters.mode != "SLAB"
            else np.empty(0)
        )
        parts = [contacts.cut_contacts(self.pairs, times)]
        if sweep_count > 1:
            parts.append(contacts.find_vertex_crossings(self.pairs, start_time, end_time))
        return contacts.join_segments(parts)

    def draw_span(self, target: _AtlasTarget, capsules: Floats, times: Floats) -> None:
        """The section is known only at the end of the interval."""
        target.clear_ink()
        target.add_capsules(capsules, self.parameters)
        for time in times if self.parameters.mode == "SLAB" else ():
            target.add_slab(self.pairs, time, self.parameters)
        if self.section and times[-1] == 1:
            target.add_section(*self.section)


class CurvedSimulation:
    def __init__(
        self,
        charts: Charts,
        resolution: int,
        spread: float,
        ink_indices: Collection[int],
        *,
        keeps_colors: bool,
    ) -> None:
        extent = sqrt(charts.area)
        spacing = min(max(spread / _NODES_PER_SPREAD, extent / _MAX_NODES_ACROSS), extent / _MIN_NODES_ACROSS)
        self.atlas, texel_size = _pack_atlas(charts, spacing, resolution)
        self._surface = surface = _Surface(self.atlas)
        self.uvs = surface.builder.uvs
        self._offset, self._points = SURFACE_OFFSET * extent, charts.points
        self._trail_size, sample_size = (
            compute_image_size(self.atlas.size, ceil(max(self.atlas.size) / each))
            for each in (texel_size, min(texel_size, spacing / 3))
        )
        samples, texels = surface.locate_texels(sample_size, 0), surface.locate_texels(self._trail_size, 2)
        self._cloud = NodeCloud(self.atlas, samples, spacing)
        self._transport = Transport(self._cloud, texels, charts.normals[texels.surface_indices])
        self._sample_numbers = np.full(sample_size[::-1], -1, np.int32)
        self._sample_numbers.ravel()[samples.indices] = np.arange(len(samples.indices))
        # A thinner line would fall between the nodes.
        self._new_ink = _AtlasTarget(sample_size, surface, 0, min_radius=0.75 * spacing)
        line_size = compute_image_size(self.atlas.size, resolution)
        self._lines = {index: _AtlasTarget(line_size, surface, 1) for index in ink_indices}
        shape = 5 if keeps_colors else 2, len(self._cloud)
        self._states = {index: np.zeros(shape, np.float32) for index in ink_indices}

    def advance_inks(self, intervals: Sequence[TimeInterval]) -> None:
        """Advance the trails through `intervals`, and draw the lines at their end."""
        for interval in intervals:
            if not np.array_equal(points := interval.end[SURFACE_KEY].points, self._points):
                self._transport.set_shape(points)
                self._points, self._surface.points = points, create_list_texture(points)
            for index, line in self._lines.items():
                crossing = _Crossing(interval, index, self._offset)
                self._advance_trail(index, crossing, interval)
                if interval is intervals[-1]:
                    (capsules,) = line.create_capsules(
                        [crossing.cut_span(0, 1, 1)], points, interval.parameters
                    )
                    crossing.draw_span(line, capsules, np.ones(1))

    def read_layers(self) -> Layers:
        trails = {index: state for index, state in self._states.items() if state[0].any()}
        return encode_layers(
            {index: line.read_region() for index, line in self._lines.items() if not line.is_blank},
            {
                index: self._transport.interpolate_texels(state, self._trail_size)
                for index, state in trails.items()
            },
            INK_COUNT if any(self._lines) else 1,
        )

    def _advance_trail(self, index: int, crossing: _Crossing, interval: TimeInterval) -> None:
        parameters, pairs = interval.parameters, crossing.pairs
        step_count = max(ceil(interval.seconds / _STEP_SECONDS - 0.01), 1)
        sweep_count = intersection.count_sweeps(
            pairs.max_distance / step_count, self._cloud.spacing, len(pairs.surface_indices)
        )
        spans = [(step / step_count, (step + 1) / step_count) for step in range(step_count)]
        segments = [crossing.cut_span(*span, sweep_count) for span in spans]
        step_capsules = self._new_ink.create_capsules(segments, crossing.surface.end, parameters)
        for span, capsules in zip(spans, step_capsules, strict=True):
            crossing.draw_span(self._new_ink, capsules, np.linspace(*span, sweep_count + 1)[1:])
            seconds, time = (
                interval.seconds / step_count,
                interval.end_time - (1 - span[1]) * interval.seconds,
            )
            self._transport.advance_state(
                self._states[index],
                self._read_new_ink(),
                parameters.get_color(index),
                parameters,
                seconds,
                time,
            )

    def _read_new_ink(self) -> tuple[Indices, Floats]:
        """Return the nodes that the new ink covers, and the mean coverage of each."""
        if self._new_ink.is_blank:
            return np.empty(0, np.intp), np.empty(0, np.float32)
        _, x, y, pixels = self._new_ink.read_region()
        numbers = self._sample_numbers[y : y + pixels.shape[0], x : x + pixels.shape[1]]
        is_inked = (pixels > 0) & (numbers >= 0)
        numbers, cloud = numbers[is_inked], self._cloud
        coverage = np.bincount(cloud.sample_nodes[numbers], pixels[is_inked] * cloud.sample_weights[numbers])
        return (nodes := np.flatnonzero(coverage)), coverage[nodes].astype(np.float32)


def _pack_atlas(charts: Charts, spacing: float, resolution: int) -> tuple[Atlas, float]:
    """Return an atlas with room for the gutters of the line and the trail, and the trail's texel size."""
    # With many charts, a finer trail keeps their gutters from filling the atlas.
    texel_size = min(spacing, sqrt(charts.area / (40 * len(charts.low))))
    padding = 2 * texel_size
    for _ in range(_MAX_PACK_COUNT):
        side = max((atlas := pack_charts(charts, padding)).size)
        texel_size = max(texel_size, side / _MAX_TRAIL_RESOLUTION)
        if (required := max(2 * texel_size, 1.5 * side / resolution)) <= padding:
            return atlas, texel_size
        padding = 1.1 * required
    raise SightlineError(
        f"The surface unwraps into {len(charts.low):,} charts, which do not fit in a resolution of "
        f"{resolution}. Raise it, or use a smoother surface"
    )
