"""What a refresh reads of one object, other than its transform and its geometry."""

from collections.abc import Callable, Set
from functools import cache
from typing import NamedTuple

from bpy.types import ID, Collection, Material, NodeTree, Object

from ..materials import usage
from ..scene.objects import KEEP_WHOLE_KEY, include_instanced, is_helper
from ..scene.render_state import can_render
from ..scene.rna.light_linking import get_linking_collections
from ..scene.rna.nodes import get_animated_paths
from ..scene.rna.values import copy_value, get_items
from ..storage.records import get_roles, is_local
from .structure import get_uid

_KEY_PREFIX = "sightline_"
_RAY_PATHS = [
    f"visible_{ray}" for ray in ("camera", "diffuse", "glossy", "transmission", "volume_scatter", "shadow")
]


class Contents(NamedTuple):
    """What an object shows, as `session_uid`s, with its instances at any depth."""

    materials: frozenset[int] = frozenset()
    sources: frozenset[int] = frozenset()  # The instanced objects and collections.
    has_linked_data: bool = False


class ObjectState(NamedTuple):
    """The default is that of an object that is in no collection."""

    contents: Contents = Contents()
    slots: object = None  # The data, its material slots and the modifiers.
    settings: object = None
    followed_uids: frozenset[int] = frozenset()  # Of the parent, the rigs and the constraints' targets.
    marks: object = None  # Sightline's roles and switches, or None for an object that has none.


class StateReader:
    """It caches what objects share, so it is valid until the next write."""

    def __init__(
        self,
        ignored_roles: Set[str],
        get_tree_blocks: Callable[[NodeTree], list[ID]],
        materials: dict[int, Material],
    ) -> None:
        """It adds each material that it finds to `materials`."""
        self._ignored_roles, self._materials = ignored_roles, materials
        self._get_tree_blocks = get_tree_blocks
        self._read_source = cache(self._read_source_contents)

    def read_state(self, obj: Object) -> ObjectState:
        slots = tuple(get_uid(slot.material) for slot in obj.material_slots)
        linking = get_linking_collections(obj).values()
        return ObjectState(
            self._read_contents(obj),
            (get_uid(obj.data), slots, tuple(modifier.persistent_uid for modifier in obj.modifiers)),
            (
                (obj.type, obj.instance_type, obj.parent_type, get_uid(obj.instance_collection)),
                (can_render(obj), copy_value(obj.get(KEEP_WHOLE_KEY))),
                (*(getattr(obj, path) for path in _RAY_PATHS), *map(get_uid, linking)),
            ),
            _read_followed_uids(obj),
            self._read_marks(obj),
        )

    def _read_contents(self, obj: Object) -> Contents:
        blocks = usage.get_shown_blocks(obj, self._get_tree_blocks)
        if obj.instance_type == "COLLECTION" and obj.instance_collection:
            blocks.append(obj.instance_collection)
        own = self._create_contents([obj], [each for each in blocks if isinstance(each, Material)], [])
        sources = [each for each in blocks if isinstance(each, Object | Collection)]
        if not sources or is_helper(obj):
            return own
        parts = [own, *map(self._read_source, sources)]
        return Contents(
            frozenset[int]().union(*(each.materials for each in parts)),
            parts[1].sources.union(*(each.sources for each in parts[2:])) if parts[2:] else parts[1].sources,
            any(each.has_linked_data for each in parts),
        )

    def _read_source_contents(self, source: Object | Collection) -> Contents:
        members = [source] if isinstance(source, Object) else source.all_objects
        placed = include_instanced(obj for obj in members if not is_helper(obj))
        by_object = usage.get_materials_by_object(placed)
        objects = [*placed, *by_object]
        blocks = [source, *(obj.instance_collection for obj in objects)]
        blocks += [each for obj in by_object for each in usage.get_shown_blocks(obj, self._get_tree_blocks)]
        collections = [block for block in blocks if isinstance(block, Collection)]
        collections += [child for each in collections for child in each.children_recursive]
        materials = [material for used in by_object.values() for material in used]
        return self._create_contents(objects, materials, [*objects, *collections])

    def _create_contents(
        self, objects: list[Object], materials: list[Material], sources: list[ID]
    ) -> Contents:
        by_uid = {material.session_uid: material for material in materials}
        self._materials.update(by_uid)
        blocks = (*objects, *materials, *(obj.data for obj in objects if obj.data))
        return Contents(frozenset(by_uid), frozenset(map(get_uid, sources)), not all(map(is_local, blocks)))

    def _read_marks(self, obj: Object) -> object:
        roles = get_roles(obj) - self._ignored_roles
        keys = [key for key in obj.keys() if key.startswith(_KEY_PREFIX) and key != KEEP_WHOLE_KEY]  # noqa: SIM118
        if not (roles or keys):
            return None
        animated = get_animated_paths(obj)
        # A refresh writes no float into derived data: drivers read those.
        switches = {
            key: value if isinstance(value := obj[key], int) and f'["{key}"]' not in animated else None
            for key in keys
        }
        return roles, switches, animated


def _read_followed_uids(obj: Object) -> frozenset[int]:
    blocks = [
        obj.parent,
        *(getattr(each, "object", None) for each in obj.modifiers if each.type == "ARMATURE"),
    ]
    for constraint in (each for each in obj.constraints if each.enabled):
        holders = get_items(getattr(constraint, "targets", None)) or [constraint]
        blocks += [getattr(holder, "target", None) for holder in holders]
    return frozenset(block.session_uid for block in blocks if block)
