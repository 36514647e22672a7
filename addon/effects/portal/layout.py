"""Where the far instances lie: beyond the cameras' clip end, and apart from each other."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import ceil, hypot

from bpy.types import Camera, Object, Scene
from mathutils import Matrix, Vector

from ...core.scene.objects import SURFACE_TYPES, compute_world_bounds, get_box_corners
from ...core.scene.render_state import get_depsgraph
from ...core.storage.records import ensure_record, filter_local_by_role, find_record
from .inventory import SceneInventory
from .records import LayoutRecord, WorldRecord

_SPACING = 12  # Between far instances, in scene radii.
# A layout is kept while the scene's radius stays within these multiples of its own. The upper one is what
# a dome still holds, and the lower one limits the loss of precision.
_MIN_RADIUS_RATIO, _MAX_RADIUS_RATIO = 0.25, 1.5

type _Extents = tuple[float, ...]  # The greatest distance from the origin along each axis.


@dataclass(frozen=True)
class Layout:
    radius: float  # Of the scene with its worlds, around the origin.
    distance: float  # Of the nearest far instances.

    def get_offset(self, world_index: int) -> tuple[float, ...]:
        """The far instances lie on diagonals, so that none is below another."""
        ring, corner = divmod(world_index - 1, 4)
        direction = Vector((1 if corner % 2 else -1, 1 if corner // 2 else -1, 0)).normalized()
        return (direction * ceil(self.distance * (1 + ring)))[:]

    def is_beyond_cameras(self, scenes: Iterable[Scene]) -> bool:
        return self.is_beyond(_get_cameras(scenes))

    def is_beyond(self, cameras: Iterable[Object]) -> bool:
        return self.distance >= 0.999 * _compute_distance(cameras, self.radius)

    def holds_radius(self, radius: float) -> bool:
        return radius <= _MAX_RADIUS_RATIO * self.radius

    def is_filled_by(self, radius: float) -> bool:
        return radius >= _MIN_RADIUS_RATIO * self.radius


class LayoutMonitor:
    """Tells whether a scene's layout still fits, from the objects that have changed."""

    def __init__(self, inventory: SceneInventory) -> None:
        self._inventory, self._layout = inventory, get_layout(inventory.scene)
        instancers = filter_local_by_role(inventory.scene.objects, WorldRecord)
        self._extents = _measure_extents([*inventory.outer_objects, *instancers], inventory.scene)
        self._large_uid = self._find_large_object()

    def fits_changes(self, objects: list[Object], removed_uids: set[int]) -> bool:
        """The extents only grow here. The scene has not shrunk too far while any one object is large."""
        extents = {obj.session_uid: self._measure_object(obj) for obj in objects}
        self._extents = _merge_extents([self._extents, *extents.values()])
        cameras = [obj for obj in objects if obj.type == "CAMERA"]
        if not (
            self._layout.holds_radius(_compute_radius(self._extents, cameras))
            and self._layout.is_beyond(cameras)
        ):
            return False
        large = next((obj for obj in objects if obj.session_uid == self._large_uid), None)
        if self._large_uid in removed_uids or (large and not self._is_large(large)):
            self._inventory = replace(self._inventory)  # It caches its objects.
            self._large_uid = self._find_large_object()
            return self._large_uid is not None
        return True

    def _find_large_object(self) -> int | None:
        candidates = (obj for obj in self._inventory.masked_objects if not obj.is_instancer)
        return next((obj.session_uid for obj in candidates if self._is_large(obj)), None)

    def _is_large(self, obj: Object) -> bool:
        radius = _compute_radius(self._measure_object(obj), [obj] if obj.type == "CAMERA" else [])
        return self._layout.is_filled_by(radius)

    def _measure_object(self, obj: Object) -> _Extents:
        if (corners := self._get_corners(obj, obj.matrix_world)) is None:
            instancers = filter_local_by_role(self._inventory.scene.objects, WorldRecord)
            return _measure_extents([obj, *instancers], self._inventory.scene)
        return _merge_extents(corners)

    def _get_corners(self, obj: Object, matrix: Matrix) -> list[Vector] | None:
        """Return None for instances that only a search of the whole depsgraph finds."""
        if obj.instance_type == "COLLECTION" and (collection := obj.instance_collection):
            matrix = matrix @ Matrix.Translation(collection.instance_offset[:]).inverted()
            parts = [self._get_corners(each, matrix @ each.matrix_world) for each in collection.all_objects]
            return None if None in parts else [corner for part in parts for corner in part or ()]
        evaluated = obj.evaluated_get(get_depsgraph(self._inventory.scene))
        if evaluated.is_instancer:
            return None
        box = get_box_corners(evaluated)
        is_shown = evaluated.is_evaluated and obj.type in SURFACE_TYPES and box[0] != box[6]
        return [matrix @ corner for corner in box] if is_shown else []


def get_layout(scene: Scene) -> Layout:
    """Return the stored layout, whose radius is 0 if there is none."""
    record = find_record(scene, LayoutRecord)
    return Layout(record.radius, record.distance) if record else Layout(0.0, 0.0)


def update_layouts(near_instancers: dict[SceneInventory, list[Object]]) -> None:
    """Store a layout on each scene. Scenes that share a world share a layout, as they can share a pane."""
    for inventories in _group_by_shared_worlds(near_instancers):
        scenes = [inventory.scene for inventory in inventories]
        radius = max(_measure_radius(each, near_instancers[each]) for each in inventories)
        layout = max(map(get_layout, scenes), key=lambda each: each.radius)
        if not (
            layout.is_filled_by(radius) and layout.holds_radius(radius) and layout.is_beyond_cameras(scenes)
        ):
            layout = Layout(radius, _compute_distance(_get_cameras(scenes), radius))
        for scene in scenes:
            record = ensure_record(scene, LayoutRecord)
            record.radius, record.distance = layout.radius, layout.distance


def is_outgrown(inventory: SceneInventory, near_instancers: list[Object]) -> bool:
    """Return whether the scene reaches too far for its stored layout."""
    return not get_layout(inventory.scene).holds_radius(_measure_radius(inventory, near_instancers))


def _group_by_shared_worlds(inventories: Iterable[SceneInventory]) -> list[list[SceneInventory]]:
    groups: list[list[SceneInventory]] = []
    for inventory in inventories:
        joined = [group for group in groups if any(each.worlds.keys() & inventory.worlds for each in group)]
        groups = [group for group in groups if group not in joined]
        groups.append([inventory, *(each for group in joined for each in group)])
    return groups


def _measure_radius(inventory: SceneInventory, near_instancers: list[Object]) -> float:
    extents = _measure_extents([*inventory.outer_objects, *near_instancers], inventory.scene)
    return _compute_radius(extents if any(extents) else (1.0,), _get_cameras([inventory.scene]))


def _measure_extents(objects: list[Object], scene: Scene) -> _Extents:
    return _merge_extents(compute_world_bounds(objects, get_depsgraph(scene)) or ())


def _merge_extents(points: Iterable[Vector | _Extents]) -> _Extents:
    return tuple(max(map(abs, values)) for values in zip((0.0, 0.0, 0.0), *points, strict=True))


def _compute_radius(extents: _Extents, cameras: Iterable[Object]) -> float:
    return max(hypot(*extents), 1e-3, *(obj.matrix_world.translation.length for obj in cameras))


def _get_cameras(scenes: Iterable[Scene]) -> list[Object]:
    return [obj for scene in scenes for obj in scene.objects if obj.type == "CAMERA"]


def _compute_distance(cameras: Iterable[Object], radius: float) -> float:
    clip_end = max((obj.data.clip_end for obj in cameras if isinstance(obj.data, Camera)), default=0.0)
    # Positions have 32 bits, so a far instance goes no further than preserves its detail.
    return max(_SPACING * radius, min(clip_end + 6 * radius, 2000 * radius))
