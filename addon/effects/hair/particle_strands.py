"""Reads the strands of a particle system from a render depsgraph, as Cycles does.

Blender's own conversion operator reads only the viewport's depsgraph.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np
from bpy.types import Depsgraph, Mesh, Object, ParticleSystemModifier
from numpy.typing import NDArray

from ...core.scene.rna.values import require_type, require_value

GENERATED = "sightline_generated"
_GENERATED_OFFSET = 16.0  # The group "Sightline Strand Generated" subtracts it, and treats 0 as absent.


class Strands(NamedTuple):
    point_counts: list[int]
    positions: NDArray[np.float32]  # In the emitter's space.
    # What shaders read from the emitter, with one row for each strand. The UV map for renders is first.
    attributes: dict[str, NDArray[np.float32]]


def read_strands(modifier: ParticleSystemModifier, depsgraph: Depsgraph) -> Strands:
    emitter = require_type(modifier.id_data, Object).evaluated_get(depsgraph)
    evaluated = require_type(emitter.modifiers[modifier.name], ParticleSystemModifier)
    system = require_value(evaluated.particle_system)
    settings = require_value(system.settings)
    parent_count, child_count = len(system.particles), len(system.child_particles)
    has_children = settings.child_type != "NONE" and child_count > 0
    indices = range(parent_count, parent_count + child_count) if has_children else range(parent_count)
    step_count = 2**settings.render_step + 1 + (settings.kink_extra_steps if settings.kink == "SPIRAL" else 0)
    read_point = system.co_hair
    points = (
        read_point(emitter, particle_no=index, step=step)[:]
        for index in indices
        for step in range(step_count)
    )
    shape = len(indices), step_count, 3
    positions = np.fromiter(chain.from_iterable(points), np.float64, np.prod(shape)).reshape(shape)
    # Blender returns the origin for the steps beyond the end of a shortened strand.
    is_set = np.logical_or.accumulate(positions.any(axis=2)[:, ::-1], axis=1)[:, ::-1]
    is_set = is_set & (is_set.sum(axis=1) > 1)[:, None]
    to_emitter = np.array(emitter.matrix_world.inverted_safe())
    local_positions = positions[is_set] @ to_emitter[:3, :3].T + to_emitter[:3, 3]
    point_counts = is_set.sum(axis=1)
    kept_indices, point_counts = np.array(indices)[point_counts > 0].tolist(), point_counts[point_counts > 0]
    mesh, roots = require_type(emitter.data, Mesh), local_positions[point_counts.cumsum() - point_counts]
    center, size = np.array(mesh.texspace_location), np.array(mesh.texspace_size)
    generated = (roots - center) / (2 * np.where(size == 0, 1, size)) + 0.5 + _GENERATED_OFFSET
    attributes = {**_read_emitter_attributes(evaluated, mesh, kept_indices), GENERATED: generated}
    return Strands(
        point_counts.tolist(),
        local_positions.astype(np.float32),
        {name: values.astype(np.float32) for name, values in attributes.items()},
    )


def _read_emitter_attributes(
    modifier: ParticleSystemModifier, mesh: Mesh, indices: list[int]
) -> dict[str, NDArray[np.floating]]:
    """Particle hair has the emitter's UV maps, and its byte colors on face corners."""
    if not indices:
        return {}
    system, attributes = require_value(modifier.particle_system), {}
    parents = system.particles[:]
    # Blender ignores the particle for a child's index, but requires one.
    pairs = [(index, parents[min(index, len(parents) - 1)]) for index in indices]
    for number, uv_map in sorted(enumerate(mesh.uv_layers), key=lambda item: not item[1].active_render):
        attributes[uv_map.name] = np.array(
            [
                system.uv_on_emitter(modifier, particle=each, particle_no=index, uv_no=number)[:]
                for index, each in pairs
            ]
        )
    colors = (
        each for each in mesh.color_attributes if (each.data_type, each.domain) == ("BYTE_COLOR", "CORNER")
    )
    for number, color in enumerate(colors):
        srgb = np.array(
            [
                system.mcol_on_emitter(modifier, each, particle_no=index, vcol_no=number)[:]
                for index, each in pairs
            ]
        )
        linear = np.where(srgb < 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
        attributes[color.name] = np.column_stack([linear, np.ones(len(linear))])
    return attributes
