"""Reads the crossing objects and the wall's settings from the evaluated scene."""

import zlib
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np
from bpy.types import Depsgraph, Node, Object, ParticleSystem
from mathutils import Matrix, Vector

from ...core.nodes.sockets import get_input
from ...core.scene.objects import include_descendants
from ...core.scene.rna.values import read_floats, read_integers, require_type, require_value
from . import material, mesh_reading, settings, spaces, walls
from .ink import InkParameters
from .mesh.arrays import Flags, Floats, Indices
from .mesh.topology import orient_solids
from .samples import GeometrySample, MeshSample

_INSTANCE_TYPES = frozenset({"MESH", "CURVES", "POINTCLOUD"})


class Instance(NamedTuple):
    key: Hashable
    owner: Object  # The original object.
    evaluated: Object
    matrix: Matrix
    hair: ParticleSystem | None = None  # It is read in place of the object's own geometry.


def get_ink_indices(wall: Object, drawn: list[Object], depsgraph: Depsgraph) -> dict[Object, int]:
    """Return the ink index of each of `drawn`, from 0. A child has that of its nearest listed ancestor."""
    listed = walls.get_listed_objects(wall)
    indices = {obj: settings.INK.get_value(obj.evaluated_get(depsgraph)) - 1 for obj in listed}
    for obj in include_descendants(listed)[len(indices) :]:  # A parent precedes its children.
        indices[obj] = indices[require_value(obj.parent)]
    return {obj: indices[obj] for obj in drawn}


def find_color_node(wall: Object) -> Node | None:
    """Return the Look node if the bake stores the colors of its inks."""
    return material.find_look_node(wall) if walls.is_switched_on(wall, settings.KEEP_COLORS) else None


class Sampler:
    """Samples the geometry of one wall's objects, and its settings."""

    def __init__(self, wall: Object, drawn: list[Object], depsgraph: Depsgraph) -> None:
        self.wall, self.space = wall, spaces.create_space(wall, depsgraph)
        self.ink_indices = get_ink_indices(wall, drawn, depsgraph)
        self.spread = settings.SPREAD.get_value(wall.evaluated_get(depsgraph))
        self.draws_strands = True
        self.keeps_colors = find_color_node(wall) is not None
        # A curve with no surface draws only if it is listed, so that the paths of a rig do not.
        self._wires = set(filter(mesh_reading.is_wire, walls.get_listed_objects(wall)))
        self._orientations: dict[Hashable, tuple[Flags, Indices]] = {}

    def read_parameters(self, depsgraph: Depsgraph) -> InkParameters:
        wall = self.wall.evaluated_get(depsgraph)
        gravity = require_value(depsgraph.scene_eval).gravity
        fall = (gravity.normalized() if gravity.length else Vector((0, 0, -1))) * settings.GRAVITY.get_value(
            wall
        )
        return InkParameters(
            mode=settings.MODES[settings.MODE.get_value(wall)],
            line_width=settings.LINE_WIDTH.get_value(wall),
            near=settings.NEAR.get_value(wall),
            far=settings.FAR.get_value(wall),
            spread=settings.SPREAD.get_value(wall),
            fade_time=settings.FADE_TIME.get_value(wall),
            drift=self.space.add_velocity(settings.DRIFT.get_value(wall), fall, depsgraph),
            swirl=settings.SWIRL.get_value(wall),
            swirl_size=settings.SWIRL_SIZE.get_value(wall),
            colors=self._read_colors(depsgraph) if self.keeps_colors else (),
        )

    def sample_geometry(self, depsgraph: Depsgraph, parameters: InkParameters) -> GeometrySample:
        from_world, sample = self.space.compute_from_world(depsgraph), self.space.sample_surface(depsgraph)
        previous_orientations, self._orientations = self._orientations, {}
        for key, owner, evaluated, matrix, hair in self.iter_instances(depsgraph):
            if hair:
                mesh = mesh_reading.read_particle_hair(evaluated, hair, is_render=depsgraph.mode == "RENDER")
            else:
                min_radius = parameters.line_width / 2 / max(matrix.median_scale, 1e-12)
                mesh = mesh_reading.read_triangles(evaluated, min_radius, draws_edges=owner in self._wires)
            if mesh is None or not len(mesh[1]):
                continue
            (points, triangles), caps, to_wall = mesh, None, from_world @ matrix
            if parameters.mode == "FILL" and triangles[0, 1] != triangles[0, 2]:
                is_flipped, caps = self._orient_mesh(points, triangles, previous_orientations)
                triangles = np.where(
                    (is_flipped != to_wall.is_negative)[:, None], triangles[:, ::-1], triangles
                )
                caps = caps[:, ::-1] if to_wall.is_negative else caps
            sample[key] = MeshSample(
                self.ink_indices[owner], spaces.transform_points(points, to_wall), triangles, caps
            )
        return sample

    def iter_instances(self, depsgraph: Depsgraph) -> Iterator[Instance]:
        """Yield what `depsgraph` shows of the drawn objects. The mesh of a curve is an instance."""
        for instance in depsgraph.object_instances:
            obj = require_value(instance.object)
            owner = require_type((instance.parent or obj).original, Object)
            if owner not in self.ink_indices or not (self.draws_strands or obj.type == "MESH"):
                continue
            key = (owner, *read_integers(instance.persistent_id)) if instance.is_instance else owner
            if instance.show_self and (obj.type in _INSTANCE_TYPES or key in self._wires):
                yield Instance(key, owner, obj, instance.matrix_world)
            if (
                self.draws_strands
                and instance.show_particles
                and obj.particle_systems
                and not instance.is_instance
            ):
                for system in mesh_reading.get_hair_systems(obj, is_render=depsgraph.mode == "RENDER"):
                    yield Instance((owner, system.name), owner, obj, Matrix.Identity(4), system)

    def _orient_mesh(
        self, points: Floats, triangles: Indices, previous: dict[Hashable, tuple[Flags, Indices]]
    ) -> tuple[Flags, Indices]:
        """Return `orient_solids`, which is computed once for each topology."""
        key = len(points), zlib.crc32(np.ascontiguousarray(triangles))
        if key not in self._orientations:
            self._orientations[key] = previous.get(key) or orient_solids(points, triangles)
        return self._orientations[key]

    def _read_colors(self, depsgraph: Depsgraph) -> tuple[tuple[float, ...], ...]:
        look = require_value(find_color_node(self.wall))
        tree = require_value(material.get_node_material(self.wall, look).evaluated_get(depsgraph).node_tree)
        colors = (get_input(tree.nodes[look.name], f"Ink {index + 1}") for index in range(settings.INK_COUNT))
        return tuple(tuple(np.clip(read_floats(color)[:3], 0, 1).tolist()) for color in colors)
