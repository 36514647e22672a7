"""Spreads, moves and fades one ink on a node cloud. Only the blocks of nodes near ink cost anything."""

from collections.abc import Sequence
from math import ceil, tau

import numpy as np

from ..ink import InkParameters
from .arrays import Floats, Indices, compute_morton_order, normalize_vectors
from .cloud import BLOCK_LENGTH, NodeCloud, Texels

_MAX_SUBSTEP_COUNT = 64
_MAX_STRAIN = 0.04  # A block's weights are computed again once its edges have changed by this fraction.


class _Block:
    """The finite differences of consecutive nodes, in the surface's current shape."""

    def __init__(self, cloud: NodeCloud, index: int) -> None:
        self.nodes = slice(index * BLOCK_LENGTH, min((index + 1) * BLOCK_LENGTH, len(cloud)))
        self._positions, self._normals = cloud.positions[self.nodes], cloud.normals[self.nodes]
        rows, self.columns, self._kernel = cloud.compute_kernel(self._positions, self._normals)
        self._counts = np.bincount(rows)
        self.starts = np.cumsum(self._counts) - self._counts
        self._diagonal = np.flatnonzero(self.columns == rows + self.nodes.start)
        self._probes = np.stack([rows + self.nodes.start, self.columns])[:, :: len(rows) // 64 + 1]
        self._min_square = np.float32(1e-4 * cloud.spacing**2)
        self._rest_squares = self._compute_offsets(cloud.positions.T)[1]
        self._shape: Floats | None = None
        self._probe_squares = np.zeros(0)
        self._step: object = None

    def follow_shape(self, positions: Floats, *, needs_directions: bool) -> None:
        if positions is self._shape:
            return
        spans = positions[:, self._probes[0]] - positions[:, self._probes[1]]
        squares = np.einsum("in,in->n", spans, spans) + self._min_square
        is_new, self._shape = self._shape is None, positions
        if not (
            is_new or needs_directions or np.abs(squares / self._probe_squares - 1).max() > 2 * _MAX_STRAIN
        ):
            return
        self._probe_squares, self._step = squares, None
        self._offsets, squares = self._compute_offsets(positions)
        # Dividing by the fourth power of the stretch keeps the second moment isotropic in the current shape.
        weights = self._kernel * np.square(self._rest_squares / squares)
        weights[self._diagonal] = 0
        moments = np.add.reduceat(weights * squares, self.starts) / 2
        self._weights = weights / np.repeat(np.maximum(moments, 1e-30), self._counts)
        self._typical_rate = _get_typical_value(np.add.reduceat(self._weights, self.starts))

    def prepare_step(self, parameters: InkParameters, seconds: float, time: float) -> float:
        """Return the typical fraction of a node's ink that its neighbors replace in this step."""
        step = parameters, seconds, time if parameters.swirl else 0.0
        if step != self._step:
            self._step, self._substep_count = step, 0
            variance = np.float32(parameters.compute_variance(seconds))
            if parameters.has_flow:
                shifts = np.repeat(
                    self._compute_velocities(parameters, time).T * np.float32(seconds), self._counts, axis=1
                )
                # Central differences, and upwind ones where those would give a negative weight.
                flows = np.einsum("in,in->n", shifts, self._offsets)
                self._rates = self._weights * (np.maximum(variance, np.abs(flows)) - flows)
                self._rate = _get_typical_value(np.add.reduceat(self._rates, self.starts))
            else:
                self._rates, self._rate = self._weights * variance, self._typical_rate * float(variance)
        return self._rate

    def compute_substep(self, values: Floats, substep_count: int) -> Floats:
        if substep_count != self._substep_count:
            totals = np.add.reduceat(self._rates, self.starts) / substep_count
            # A node that would overshoot takes the mean of its neighbors.
            divisors = substep_count * np.maximum(totals, 1)
            self._coefficients = self._rates / np.repeat(divisors, self._counts)
            self._coefficients[self._diagonal], self._substep_count = 1 - np.minimum(totals, 1), substep_count
        return _apply_weights(values, self.columns, self._coefficients, self.starts)

    def _compute_offsets(self, positions: Floats) -> tuple[Floats, Floats]:
        offsets = positions.take(self.columns, axis=1) - np.repeat(
            positions[:, self.nodes], self._counts, axis=1
        )
        return offsets, np.einsum("in,in->n", offsets, offsets) + self._min_square

    def _compute_velocities(self, parameters: InkParameters, time: float) -> Floats:
        """The swirl is that of `flow.frag.glsl`, with waves in three dimensions."""
        velocities = np.tile(np.array(parameters.drift, np.float32), (len(self._positions), 1))
        for index in range(5 if parameters.swirl else 0):
            angle, frequency = 2.399963 * index, 1 + 0.37 * index
            direction = normalize_vectors(
                np.array([np.cos(angle), np.sin(angle), 0.8 * np.cos(2.0 * index + 1)])
            )
            phases = self._positions @ direction * (frequency * tau / parameters.swirl_size) + angle * (
                3 + 0.2 * time
            )
            velocities += (
                np.cross(self._normals, direction) * (parameters.swirl / frequency * np.sin(phases))[:, None]
            )
        return velocities


class Transport:
    """The operators that all inks of a surface share. A state is (channel, node), and channel 0 is the ink.

    Channel 1 is the age and the others are a color, each multiplied by the ink.
    """

    def __init__(self, cloud: NodeCloud, texels: Texels, texel_normals: Floats) -> None:
        self._cloud, self._positions = cloud, np.ascontiguousarray(cloud.positions.T)
        self._blocks: dict[int, _Block] = {}
        self._block_sources = cloud.find_block_sources(cloud.positions)
        positions = cloud.compute_texel_positions(texels)
        order = compute_morton_order(positions)
        self._texels = texels.indices[order], positions[order], texel_normals[order]
        self._texel_sources = cloud.find_block_sources(positions[order])
        self._texel_blocks: dict[int, tuple[Indices, Indices, Floats, Indices]] = {}

    def set_shape(self, points: Floats) -> None:
        self._positions = self._cloud.compute_positions(points)

    def advance_state(
        self,
        state: Floats,
        new_ink: tuple[Indices, Floats],
        color: Sequence[float],
        parameters: InkParameters,
        seconds: float,
        time: float,
    ) -> None:
        """Add `new_ink`, which is node indices and their coverage, and advance `state` by `seconds`."""
        fresh = np.array([1.0, 0.0, *color], np.float32)[: len(state), None]
        _add_ink(state, *new_ink, fresh)
        rates = [
            each.prepare_step(parameters, seconds, time)
            for each in self._get_active_blocks(state, parameters)
        ]
        substep_count = min(max(ceil(max(rates, default=0.0) / 0.9), 1), _MAX_SUBSTEP_COUNT)
        factor, offset = parameters.compute_fade(seconds / substep_count)
        for substep in range(substep_count):
            if substep and substep == substep_count // 2:
                _add_ink(state, *new_ink, fresh)
            blocks, previous = self._get_active_blocks(state, parameters), state.copy()
            for block in blocks:
                rate = block.prepare_step(parameters, seconds, time)
                values = block.compute_substep(previous, substep_count) if rate else previous[:, block.nodes]
                values *= np.maximum(factor - offset / np.maximum(values[0], 1e-20), 0)
                values[1] += values[0] * (seconds / substep_count / parameters.fade_time)
                state[:, block.nodes] = values

    def interpolate_texels(self, state: Floats, size: tuple[int, int]) -> Floats:
        """Return `state` as an image of (row, column, channel)."""
        image = np.zeros((len(state), size[0] * size[1]), np.float32)
        for index in _find_active_blocks(state, *self._texel_sources):
            if index not in self._texel_blocks:
                self._texel_blocks[index] = self._create_texel_block(index)
            texel_indices, *weights = self._texel_blocks[index]
            if len(texel_indices):
                image[:, texel_indices] = _apply_weights(state, *weights)
        return image.reshape(-1, size[1], size[0]).transpose(1, 2, 0)

    def _get_active_blocks(self, state: Floats, parameters: InkParameters) -> list[_Block]:
        blocks = []
        for index in _find_active_blocks(state, *self._block_sources):
            if index not in self._blocks:
                self._blocks[index] = _Block(self._cloud, index)
            blocks.append(block := self._blocks[index])
            block.follow_shape(self._positions, needs_directions=parameters.has_flow)
        return blocks

    def _create_texel_block(self, index: int) -> tuple[Indices, Indices, Floats, Indices]:
        indices, positions, normals = (
            each[index * BLOCK_LENGTH : (index + 1) * BLOCK_LENGTH] for each in self._texels
        )
        rows, columns, weights = self._cloud.compute_kernel(positions, normals)
        starts = np.flatnonzero(np.diff(rows, prepend=-1))
        return (
            indices[rows[starts]],
            columns,
            weights / np.bincount(rows, weights).astype(np.float32)[rows],
            starts,
        )


def _find_active_blocks(state: Floats, blocks: Indices, sources: Indices) -> list[int]:
    has_ink = np.maximum.reduceat(state[0], np.arange(0, state.shape[1], BLOCK_LENGTH)) > 0
    return np.unique(blocks[has_ink[sources]]).tolist()


def _apply_weights(values: Floats, columns: Indices, weights: Floats, starts: Indices) -> Floats:
    products = values.take(columns, axis=1)
    products *= weights
    return np.add.reduceat(products, starts, axis=1)


def _add_ink(state: Floats, nodes: Indices, coverage: Floats, fresh: Floats) -> None:
    """As in `spread.frag.glsl`: the ink is the maximum, and the new ink replaces its share of the old."""
    old = state[:, nodes]
    state[:, nodes] = old * ((old[0] - coverage).clip(0) / np.maximum(old[0], 1e-20)) + fresh * coverage


def _get_typical_value(values: Floats) -> float:
    """Return the 90th percentile. A few crowded nodes must not multiply the number of substeps."""
    index = len(values) * 9 // 10
    return float(np.partition(values, index)[index])
