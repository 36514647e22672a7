"""What the rays around one target hit on one frame: its occluders, its ground and its ceiling."""

from collections.abc import Sequence
from itertools import product
from math import hypot
from typing import NamedTuple

import numpy as np
from bpy.types import Camera, Depsgraph, Object

from ...core.scene.rna.values import require_value
from ...core.storage.settings import AnySetting
from . import ground, settings, silhouettes
from .instances import Array, InstanceSet, read_triangles
from .walls import Boxes

_CELL_FRACTION = 0.07  # Of the target's radius: the distance between neighboring rays.
MAX_GROWTH = 2.0  # A part that is farther from the center, in radii, is not at the target on that frame.
_MAX_PART_COUNT = 128
_PROBE_LENGTH = 4.0  # In target heights.
_CORNER_SIGNS = np.array(list(product((-1, 1), repeat=3)), float)


class View(NamedTuple):
    """The camera on one frame."""

    name: str
    location: Array
    backward: Array
    is_orthographic: bool
    clip_start: float
    projection: Array | None  # From world space to clip space, or None for a panorama.

    def get_directions(self, points: Array) -> Array:
        """Return the unit vector from each of `points` toward the camera."""
        if self.is_orthographic:
            return np.broadcast_to(self.backward, points.shape)
        offsets = self.location - points
        return offsets / np.linalg.norm(offsets, axis=-1, keepdims=True).clip(1e-30)

    def create_segments(self, points: Array) -> tuple[Array, Array]:
        """Return those of `points` that are in the frame, and where their rays cross the near plane."""
        if self.projection is None:
            return points, np.broadcast_to(self.location, points.shape)
        clipped = points @ self.projection[:, :3].T + self.projection[:, 3]
        depths = (self.location - points) @ self.backward - self.clip_start
        is_inside = (np.abs(clipped[:, :2]).max(axis=1) < 1.05 * clipped[:, 3]) & (depths > 0)
        directions = self.get_directions(points := points[is_inside])
        return points, points + directions * (depths[is_inside] / (directions @ self.backward))[:, None]


class Contact(NamedTuple):
    """The rays of a sighting that hit one occluder."""

    shader_id: float
    owner: Object
    ray_indices: Sequence[int]
    points: Array
    summit: Array  # The center of the top of its bounds.
    is_exact: bool  # Whether `points` are on faces, and not on a bounding box.
    is_solid: bool
    extent: float  # The greatest distance from the target's center to a view ray through the bounding box.
    reach: float  # The greatest distance from the target's center to the bounding box.


def read_view(depsgraph: Depsgraph) -> View | None:
    scene = require_value(depsgraph.scene_eval)
    if (camera := scene.camera) is None:
        return None
    matrix, render, lens = camera.matrix_world.normalized(), scene.render, camera.data
    kind = lens.type if isinstance(lens, Camera) else "PANO"
    projection = None
    if kind in {"PERSP", "ORTHO"} and not render.use_multiview:
        window = camera.calc_matrix_camera(
            depsgraph,
            x=render.resolution_x,
            y=render.resolution_y,
            scale_x=render.pixel_aspect_x,
            scale_y=render.pixel_aspect_y,
        )
        projection = np.array(window @ matrix.inverted_safe())
    columns = np.array(matrix)[:3].T
    clip_start = lens.clip_start if isinstance(lens, Camera) else 0.0
    return View(camera.name_full, columns[3], columns[2], kind == "ORTHO", clip_start, projection)


class Sighting:
    def __init__(self, hole: Object, view: View) -> None:
        """`hole` is evaluated. `set_surface` must follow."""
        matrix = np.array(hole.matrix_world)
        scale = float(np.linalg.norm(matrix[:3, 2]))

        def read_number(setting: AnySetting) -> float:
            return float(hole.get(setting.key, setting.default))

        self.view, self.center = view, matrix[:3, 3]
        self.mode = int(np.clip(read_number(settings.MODE), settings.HOLE_MODE, settings.CUTAWAY_MODE))
        self.is_guarded = bool(read_number(settings.FLOOR_GUARD))
        self.height, self.width = (read_number(each) * scale for each in (settings.HEIGHT, settings.WIDTH))
        self.cutaway_radius, self.stub_height = (
            read_number(each) * scale for each in settings.CUTAWAY_SETTINGS
        )
        # It is independent of Radius, so that a smaller or a larger hole opens the same objects.
        self.radius = max(settings.RADIUS_FACTOR * hypot(self.height, self.width) / 2, 1e-6)
        self.size = max(self.height, self.radius)
        self.contacts: list[Contact] = []
        self.boxes: list[Boxes] = []
        self.ground_heights = np.full(len(ground.PROBE_OFFSETS), -np.inf)
        self.supports: list[tuple[float, Array]] = []  # Each instance under the target, with points on it.
        self.ceiling = np.inf

    def set_surface(self, points: Array, *, is_rendered: bool) -> None:
        """Aim the rays at `points`. With none near the hole, an ellipsoid stands for the target."""
        points = points[np.linalg.norm(points - self.center, axis=1) < MAX_GROWTH * self.radius]
        if not len(points):
            half_sizes = np.array([self.width, self.width, self.height]) / 2
            points = silhouettes.sample_ellipsoid(self.center, half_sizes * (1.0 if self.is_guarded else 0.7))
        self.bottom, self.top = float(points[:, 2].min()), float(points[:, 2].max())
        backward = self.view.get_directions(self.center)
        right = np.array([-backward[1], backward[0], 0.0]) if abs(backward[2]) < 0.9999 else np.eye(3)[0]
        right /= max(np.linalg.norm(right), 1e-30)
        view_axes = np.array([right, np.cross(backward, right), backward])
        points = silhouettes.select_silhouette(points, view_axes, _CELL_FRACTION * self.radius)
        self.starts, self._stops = self.view.create_segments(points if is_rendered else points[:0])

    def compute_ray_distances(self, points: Array) -> Array:
        """Return how closely the view ray through each of `points` passes the center, as the shader does."""
        offsets = points - self.center
        depths = np.einsum("ij,ij->i", offsets, self.view.get_directions(points))
        return np.sqrt((np.einsum("ij,ij->i", offsets, offsets) - depths**2).clip(0))

    def cast_rays(self, instances: InstanceSet, parts: frozenset[Object]) -> None:
        """`parts` are those of all targets, which are no ground."""
        if len(self.starts):
            self._cast_sight_rays(instances)
        self._cast_probes(instances, parts)
        if self.mode == settings.CUTAWAY_MODE:
            self._collect_boxes(instances)

    def _cast_sight_rays(self, instances: InstanceSet) -> None:
        starts, stops, cell_size = self.starts, self._stops, _CELL_FRACTION * self.radius
        indices = instances.find_along(starts, stops)
        indices = indices[instances.is_occluder[indices]]
        is_small = instances.radii[indices] < cell_size
        for index, rays, points in instances.iter_hits(indices[~is_small], starts, stops):
            tested = rays[:: len(rays) // 3 + 1]
            votes = [bool(instances.is_solid(index, starts[each], stops[each])) for each in tested]
            is_exact = bool(instances.has_mesh[index])
            self._add_contact(instances, index, rays.tolist(), points, is_exact, 2 * sum(votes) > len(votes))
        vectors = stops - starts
        for index in indices[is_small].tolist():  # One that is smaller than a cell can lie between the rays.
            offsets = instances.centers[index] - starts
            fractions = (offsets * vectors).sum(axis=1) / (vectors**2).sum(axis=1)
            distances = np.linalg.norm(offsets - fractions[:, None] * vectors, axis=1)
            ray = int(distances.argmin())
            if 0 < fractions[ray] < 1 and distances[ray] < (instances.radii[index] + cell_size) / 2:
                self._add_contact(instances, index, [ray], instances.centers[index][None], False, False)

    def _add_contact(
        self,
        instances: InstanceSet,
        index: int,
        rays: list[int],
        points: Array,
        is_exact: bool,
        is_solid: bool,
    ) -> None:
        item, corners = (
            instances.items[index],
            instances.centers[index] + _CORNER_SIGNS @ instances.half_axes[index],
        )
        reach = float(np.linalg.norm(corners - self.center, axis=1).max())
        is_in_front = ((self.view.location - corners) @ self.view.backward).min() > 0
        extent = float(self.compute_ray_distances(corners).max()) if is_in_front else reach
        self.contacts.append(
            Contact(
                item.shader_id,
                item.owner,
                rays,
                points,
                instances.centers[index] + instances.half_sizes[index] * (0, 0, 1),
                is_exact,
                is_solid,
                extent,
                reach,
            )
        )

    def _cast_probes(self, instances: InstanceSet, parts: frozenset[Object]) -> None:
        """The rays down start higher with their distance, so that they are above stairs that rise there."""
        offsets = ground.PROBE_OFFSETS * self.size
        starts = self.center + np.column_stack([offsets, 0.5 * np.linalg.norm(offsets, axis=1)])
        length = np.array([0, 0, _PROBE_LENGTH * self.size])
        indices = instances.find_near(self.center + length / 2, self.center - length, 0.5 * self.size)
        indices = indices[instances.has_mesh[indices]]
        distances = (
            np.abs(instances.centers[indices, :2] - self.center[:2]) - instances.half_sizes[indices, :2]
        )
        indices = indices[distances.max(axis=1, initial=-np.inf) < 0.4 * self.size]
        indices = indices[[instances.items[index].owner not in parts for index in indices.tolist()]]
        for index, probes, points in instances.iter_hits(indices, starts, starts - length):
            is_higher = points[:, 2] > self.ground_heights[probes]
            self.ground_heights[probes[is_higher]] = points[is_higher, 2]
            # A probe that starts inside a wall or a pillar hits its underside.
            top, bottom = instances.centers[index, 2] + instances.half_sizes[index, 2] * np.array([1, -1])
            is_upper = points[:, 2] - bottom >= min(1e-3 * self.size, (top - bottom) / 2) - 1e-5 * self.size
            # A room's floor can be a single face at its bottom, but then the target is above that face.
            is_upper |= (probes < ground.INNER_PROBE_COUNT).sum() == ground.INNER_PROBE_COUNT
            self.supports.append((instances.items[index].shader_id, points[is_upper]))
        if self.mode == settings.CUTAWAY_MODE:
            starts = starts[: ground.INNER_PROBE_COUNT] * (1, 1, 0) + (0, 0, self.top)
            for index, _, points in instances.iter_hits(indices, starts, starts + length / 2):
                if instances.half_sizes[index, :2].min() > 0.3 * self.size:  # Not a lamp or a door's lintel.
                    self.ceiling = min(self.ceiling, float(points[:, 2].max()))

    def _collect_boxes(self, instances: InstanceSet) -> None:
        stop = self.center + self.view.get_directions(self.center) * np.linalg.norm(
            self.view.location - self.center
        )
        indices = instances.find_near(self.center, stop, self.cutaway_radius + self.radius)
        heights = np.abs(instances.centers[indices, 2] - self.center[2]) - instances.half_sizes[indices, 2]
        indices = indices[instances.is_occluder[indices] & (heights < 1.5 * self.size)]
        ids = np.array([instances.items[index].shader_id for index in indices.tolist()])
        is_solid = np.array([instances.is_closed(index) for index in indices.tolist()], bool)
        self.boxes.append(Boxes(ids, instances.centers[indices], instances.half_axes[indices], is_solid))


class FrameQuery:
    """The sightings of all holes on one frame. With no camera there are none."""

    def __init__(
        self,
        depsgraph: Depsgraph,
        instances: InstanceSet,
        parts_by_hole: dict[Object, frozenset[Object]],
        all_parts: frozenset[Object],
        sampler: silhouettes.SurfaceSampler,
    ) -> None:
        """A hole with no parts, such as that of a bone, reveals an ellipsoid."""
        self.view, self.sightings = read_view(depsgraph), list[Sighting]()
        self._parts = all_parts
        for hole, parts in parts_by_hole.items():
            if self.view is None:
                break
            sighting = Sighting(hole.evaluated_get(depsgraph), self.view)
            indices = [index for index, item in enumerate(instances.items) if item.owner in parts]
            points = [np.empty((0, 3))]
            for number, index in enumerate(indices[:: len(indices) // _MAX_PART_COUNT + 1]):
                if (item := instances.items[index]).mesh:
                    key, axes = (hole.name_full, item.owner.name_full, number), instances.axes[index]
                    local = sampler.sample_mesh(
                        key, *read_triangles(item), axes, _CELL_FRACTION * sighting.radius
                    )
                    points.append(local @ axes + instances.origins[index])
            sighting.set_surface(np.concatenate(points), is_rendered=bool(indices) or not parts)
            self.sightings.append(sighting)

    def cast_rays(self, instances: InstanceSet) -> None:
        for sighting in self.sightings:
            sighting.cast_rays(instances, self._parts)
