"""Finds walls and their crossing objects."""

from collections.abc import Iterable

from bpy.types import Object, Scene

from ...core.errors import SightlineError
from ...core.scene.blocks import get_collection_members
from ...core.scene.library_overrides import resolve_overrides
from ...core.scene.linked_data import require_local
from ...core.scene.objects import include_descendants, is_helper
from ...core.scene.render_state import get_scene_objects
from ...core.scene.rna.nodes import get_animated_paths
from ...core.storage.records import filter_by_role, get_record, has_record
from ...core.storage.settings import Setting
from .records import WallRecord
from .shell import find_surface

MAX_WALL_COUNT = 20  # An object lists its walls as the bits of one float.
IS_WALL_KEY = "sightline_is_wall"  # A custom property that the ink group reads.


def get_walls(scene: Scene) -> list[Object]:
    """Return the walls of `scene` and of its Background Scenes."""
    return filter_by_role(get_scene_objects(scene), WallRecord)


def is_switched_on(wall: Object, setting: Setting[float]) -> bool:
    """Unlike `Setting.get_value`, this accepts an invalid value, which `check` reports."""
    return bool(wall.get(setting.key, setting.default))


def can_be_switched_on(wall: Object, setting: Setting[float]) -> bool:
    """Return whether `setting` is on, or is keyed or driven."""
    return is_switched_on(wall, setting) or setting.path in get_animated_paths(wall)


def require_local_wall(wall: Object) -> None:
    if not has_record(wall, WallRecord):
        raise SightlineError(f'wall must be a Sightline wall, got "{wall.name}", which is not a wall')
    require_local(wall)


def get_listed_objects(wall: Object, members: set[Object] | None = None) -> list[Object]:
    """Return the objects that the user chose, unless deleted. `members` is `get_collection_members()`."""
    members = get_collection_members() if members is None else members
    listed = resolve_overrides(wall, filter(None, get_record(wall, WallRecord).objects))
    return [obj for obj in listed if obj in members]


def set_listed_objects(wall: Object, objects: Iterable[Object | None]) -> None:
    get_record(wall, WallRecord).objects = list(dict.fromkeys(objects))


def get_crossing_objects(wall: Object, listed: Iterable[Object]) -> list[Object]:
    """Return the objects that draw on `wall`, which lists `listed`."""
    surface = find_surface(wall)
    return [obj for obj in filter_drawable(include_descendants(listed)) if obj != surface]


def filter_drawable(objects: Iterable[Object]) -> list[Object]:
    return [obj for obj in objects if not (has_record(obj, WallRecord) or is_helper(obj))]
