"""The instances of an evaluated frame as arrays, and rays cast at them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import cos, sin
from typing import NamedTuple

import numpy as np
from bpy.types import Depsgraph, DepsgraphObjectInstance, Mesh, Object
from mathutils import Vector
from mathutils.bvhtree import BVHTree
from numpy.typing import NDArray

from ...core.scene.rna.geometry import read_items
from ...core.scene.rna.values import read_floats, require_type, require_value
from .instance_ids import compute_object_id, convert_random_id

type Array = NDArray[np.floating]
# It takes an origin, a unit direction and a distance in local space, and returns a location and a normal.
type RayCaster = Callable[[list[float], list[float], float], tuple[Vector, Vector] | None]

# A curve or a text object provides its mesh as an instance. These types have no faces to cast rays at.
_BOX_TYPES = frozenset({"CURVES", "POINTCLOUD", "VOLUME"})
_MAX_HAIR_SAMPLE_COUNT = 200
_TEST_DIRECTIONS = np.array([(cos(angle), sin(angle), 0.0) for angle in (0.3, 1.5, 2.8, 4.1, 5.3)])
_TEST_FRACTIONS = np.array([(0, 0, height) for height in (0.9, -0.5, 0.1, 0.7, -0.8)])


@dataclass(frozen=True, slots=True)
class Instance:
    owner: Object  # The scene's original object that is or that generates this instance.
    source: Object  # The evaluated object.
    mesh: Mesh | None  # None if the bounding box stands for the geometry.
    random_id: int | None  # None for an object that is not an instance.
    is_occluder: bool

    @property
    def shader_id(self) -> float:
        if self.random_id is None:
            return compute_object_id(self.owner.name)
        return convert_random_id(self.random_id)


class Hits(NamedTuple):
    """The first intersection of each segment that hits one instance."""

    instance_index: int
    segment_indices: NDArray[np.intp]
    points: Array


class InstanceSet:
    """Valid until the depsgraph evaluates another frame."""

    def __init__(
        self, depsgraph: Depsgraph, classify: Callable[[DepsgraphObjectInstance], bool | None]
    ) -> None:
        """`classify` returns `Instance.is_occluder`, or None to leave the instance out."""
        self.items: list[Instance] = []
        self._is_closed: dict[int, bool] = {}
        self._casters: dict[int, RayCaster] = {}
        all_instances, indices, boxes = depsgraph.object_instances, [], []
        boxes_by_data: dict[int, tuple[float, ...]] = {}
        for index, instance in enumerate(all_instances):
            obj = require_value(instance.object)
            is_mesh = obj.type == "MESH"
            if not (is_mesh or obj.type in _BOX_TYPES) or (is_occluder := classify(instance)) is None:
                continue
            data = require_value(obj.data)
            if (box := boxes_by_data.get(address := data.as_pointer())) is None:
                box = boxes_by_data[address] = read_floats(obj.bound_box[0]) + read_floats(obj.bound_box[6])
            if parent := instance.parent:
                source, random_id = require_value(instance.instance_object), instance.random_id
            else:
                parent, source, random_id = obj, obj, None
            owner = require_type(parent.original, Object)
            parts = [(require_type(data, Mesh) if is_mesh else None, box)] if box[:3] != box[3:] else []
            if is_mesh and source.particle_systems and (hair_box := _compute_hair_box(source)):
                parts.append((None, hair_box))
            for mesh, each in parts:
                self.items.append(Instance(owner, source, mesh, random_id, is_occluder))
                indices.append(index)
                boxes.append(each)
        columns = read_items(all_instances, "matrix_world", np.empty((len(all_instances), 4, 4), np.float32))
        # Row vectors: a point in world space is `local @ axes + origins`.
        self.axes, self.origins = (
            columns[indices, :3, :3].astype(float),
            columns[indices, 3, :3].astype(float),
        )
        self.boxes = np.array(boxes).reshape(-1, 2, 3)
        self.centers = np.einsum("ni,nij->nj", self.boxes.mean(axis=1), self.axes) + self.origins
        self.half_axes = self.axes * ((self.boxes[:, 1] - self.boxes[:, 0]) / 2)[:, :, None]
        self.half_sizes = np.abs(self.half_axes).sum(axis=1)  # Of the bounds along the world's axes.
        self.radii = np.linalg.norm(self.half_sizes, axis=1)
        self.is_occluder = np.array([each.is_occluder for each in self.items], bool)
        self.has_mesh = np.array([each.mesh is not None for each in self.items], bool)

    def find_near(self, start: Array, stop: Array, radius: float) -> NDArray[np.intp]:
        """Return the instances that can be within `radius` of the segment from `start` to `stop`."""
        offsets, direction = self.centers - start, stop - start
        fractions = (offsets @ direction / max(direction @ direction, 1e-30)).clip(0, 1)
        offsets -= fractions[:, None] * direction
        return np.flatnonzero(np.einsum("ij,ij->i", offsets, offsets) <= (self.radii + radius) ** 2)

    def find_along(self, starts: Array, stops: Array) -> NDArray[np.intp]:
        """Return the instances that can intersect one of the segments."""
        start, stop = starts.mean(axis=0), stops.mean(axis=0)
        radius = np.sqrt(
            max(((starts - start) ** 2).sum(axis=1).max(), ((stops - stop) ** 2).sum(axis=1).max())
        )
        return self.find_near(start, stop, float(radius))

    def iter_hits(self, indices: NDArray[np.intp], starts: Array, stops: Array) -> Iterator[Hits]:
        """Yield the hits on each of the instances `indices` that a segment intersects."""
        for index in indices.tolist():
            if (inverse := self._invert_axes(index)) is None:
                continue
            origins, vectors = (starts - self.origins[index]) @ inverse, (stops - starts) @ inverse
            entries, exits = _intersect_box(self.boxes[index], origins, vectors)
            segments = np.flatnonzero(entries <= exits)
            if not len(segments):
                continue
            if self.items[index].mesh is None:
                points = origins[segments] + vectors[segments] * entries[segments, None]
            else:
                cast_ray, lengths = self._get_caster(index), np.linalg.norm(vectors[segments], axis=1)
                directions = vectors[segments] / lengths[:, None].clip(1e-30)
                results = list(
                    map(cast_ray, origins[segments].tolist(), directions.tolist(), lengths.tolist())
                )
                segments = segments[[result is not None for result in results]]
                points = np.array([result[0][:] for result in results if result])
            if len(segments):
                yield Hits(index, segments, points @ self.axes[index] + self.origins[index])

    def is_solid(self, index: int, start: Array, through: Array) -> bool | None:
        """Return whether the ray enters the instance by a front face and leaves it by a back face.

        The result is None if the ray misses it.
        """
        if self.items[index].mesh is None or (inverse := self._invert_axes(index)) is None:
            return False
        origin, direction = (start - self.origins[index]) @ inverse, (through - start) @ inverse
        direction /= max(np.linalg.norm(direction), 1e-30)
        cast_ray, step = self._get_caster(index), 1e-5 * np.abs(self.boxes[index]).max()
        if (entry := cast_ray(origin.tolist(), direction.tolist(), 1e30)) is None:
            return None
        following = cast_ray((entry[0][:] + direction * step).tolist(), direction.tolist(), 1e30)
        return bool(following and direction @ entry[1][:] < 0 < direction @ following[1][:])

    def is_closed(self, index: int) -> bool:
        """Return whether most horizontal rays from outside that hit the instance find it solid."""
        if index not in self._is_closed:
            center, radius = self.centers[index], self.radii[index]
            ends = center + _TEST_FRACTIONS * self.half_sizes[index]
            starts = ends + 2 * radius * _TEST_DIRECTIONS
            votes = [self.is_solid(index, start, end) for start, end in zip(starts, ends, strict=True)]
            self._is_closed[index] = votes.count(True) > votes.count(False)
        return self._is_closed[index]

    def _invert_axes(self, index: int) -> Array | None:
        """An instance with a scale of 0 on one axis can still have faces."""
        axes = self.axes[index]
        if not axes.any():
            return None
        try:
            return np.linalg.inv(axes)
        except np.linalg.LinAlgError:
            return np.linalg.pinv(axes + np.eye(3) * 1e-6 * np.abs(axes).max())

    def _get_caster(self, index: int) -> RayCaster:
        item = self.items[index]
        address = require_value(item.mesh).as_pointer()
        if address not in self._casters:
            self._casters[address] = _create_caster(item)
        return self._casters[address]


def read_triangles(item: Instance) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Return the vertex positions in local space, and the vertex indices of each triangle."""
    is_edited = _is_in_edit_mode(item)
    mesh = require_value(item.source.to_mesh() if is_edited else item.mesh)
    triangles = read_items(mesh.loop_triangles, "vertices", np.empty((len(mesh.loop_triangles), 3), np.int32))
    positions = read_items(mesh.vertices, "co", np.empty((len(mesh.vertices), 3), np.float32))
    if is_edited:
        item.source.to_mesh_clear()
    return positions, triangles


def _is_in_edit_mode(item: Instance) -> bool:
    data = require_type(item.source.original, Object).data
    return item.source.data == item.mesh and getattr(data, "is_editmode", False)


def _create_caster(item: Instance) -> RayCaster:
    """`Object.ray_cast` reuses Blender's tree, but finds no faces in Edit Mode or in a geometry instance."""
    if item.source.data == item.mesh and not _is_in_edit_mode(item):
        cast_at_object = item.source.ray_cast

        def cast_ray(
            origin: list[float], direction: list[float], distance: float
        ) -> tuple[Vector, Vector] | None:
            result = cast_at_object(origin, direction, distance=distance)
            return (result[1], result[2]) if result[0] else None

        return cast_ray
    positions, triangles = read_triangles(item)
    tree = BVHTree.FromPolygons(positions.tolist(), triangles.tolist(), all_triangles=True)

    def cast_at_tree(
        origin: list[float], direction: list[float], distance: float
    ) -> tuple[Vector, Vector] | None:
        location, normal, _, _ = tree.ray_cast(origin, direction, distance)
        return None if location is None or normal is None else (location, normal)

    return cast_at_tree


def _intersect_box(box: Array, origins: Array, vectors: Array) -> tuple[Array, Array]:
    """Return the fractions of each segment at which it enters and leaves `box`. A miss enters last."""
    margin = 1e-5 * np.abs(box).max()
    inverses = 1 / np.where(vectors == 0, 1e-30, vectors)
    lows, highs = (box[0] - margin - origins) * inverses, (box[1] + margin - origins) * inverses
    return np.minimum(lows, highs).max(axis=1, initial=0), np.maximum(lows, highs).min(axis=1, initial=1)


def _compute_hair_box(obj: Object) -> tuple[float, ...] | None:
    """Return the local bounds of the particle hair that renders as strands, which its emitter's omit."""
    points = []
    for system in obj.particle_systems:
        settings, particles = require_value(system.settings), system.particles
        if settings.type == "HAIR" and settings.render_type == "PATH":
            for index in range(0, len(particles), len(particles) // _MAX_HAIR_SAMPLE_COUNT + 1):
                points += [key.co[:] for key in particles[index].hair_keys]
    axes = list(zip(*points, strict=True))
    return (*map(min, axes), *map(max, axes)) if points else None
