"""The state of a file at its last update, with which the reported edits are compared."""

from array import array
from collections.abc import Iterable, Set
from contextlib import suppress
from functools import cache

import bpy
from bpy.types import ID, Collection, Material, NodeTree, Object, Scene, World

from ..materials import usage
from ..nodes.library import get_source_name
from ..scene.objects import is_helper
from ..scene.render_state import get_included_collections
from ..scene.rna.arrays import read_flags, read_session_uids
from ..scene.rna.values import require_value
from ..storage.ownership import IdentityRecord
from ..storage.records import has_record
from .changes import Changes, refresh_fully_if
from .object_states import ObjectState, StateReader
from .pending import PendingEdits
from .structure import describe_structure

_ABSENT = ObjectState()


class _Members:
    """The objects of one collection. Reading them takes no Python step for each."""

    def __init__(self, collection: Collection) -> None:
        self.collection, self.uid_set = collection, set[int]()
        self._uids, self._hidden_flags = array("i"), b""

    def read_changes(self) -> tuple[set[int], list[Object]]:
        """Return the objects that have joined or left, and the members that are new or newly (un)hidden."""
        objects = self.collection.objects
        uids, flags = read_session_uids(objects), read_flags(objects, "hide_render")
        if uids == self._uids and flags == self._hidden_flags:
            return set(), []
        moved = self.uid_set.symmetric_difference(uids) if uids != self._uids else set[int]()
        candidates = _filter_hidden(uids, flags) ^ _filter_hidden(self._uids, self._hidden_flags) | moved
        self.uid_set ^= moved
        self._uids, self._hidden_flags = uids, flags
        if not (candidates := candidates & self.uid_set):
            return moved, []
        if len(candidates) == 1:
            return moved, [objects[uids.index(*candidates)]]
        return moved, [obj for obj, uid in zip(objects[:], uids, strict=True) if uid in candidates]


class FileIndex:
    def __init__(self, ignored_roles: Set[str]) -> None:
        """An object whose only records have `ignored_roles` counts as the user's."""
        self.materials: dict[int, Material] = {}  # By `session_uid`. Any of them can have been deleted.
        self._ignored_roles, self._structure = ignored_roles, describe_structure()
        roots = (require_value(scene.collection) for scene in bpy.data.scenes)
        self._members = {each.session_uid: _Members(each) for each in (*bpy.data.collections, *roots)}
        self._user_tree_blocks = cache(usage.get_tree_blocks)
        self._library_tree_blocks = cache(usage.get_tree_blocks)
        self._states: dict[int, ObjectState] = {}
        self._source_uids: set[int] = set()  # It never shrinks.
        self.store_states({obj for each in self._members.values() for obj in each.read_changes()[1]})

    def get_state(self, uid: int) -> ObjectState:
        return self._states.get(uid, _ABSENT)

    def get_collection_uids(self, uid: int) -> frozenset[int]:
        """Return the collections that directly hold the object `uid`."""
        return frozenset(key for key, members in self._members.items() if uid in members.uid_set)

    def filter_contained(self, objects: Iterable[Object], collection_uids: Set[int]) -> list[Object]:
        return [obj for obj in objects if self.get_collection_uids(obj.session_uid) & collection_uids]

    def store_states(self, objects: Iterable[Object]) -> None:
        reader = StateReader(self._ignored_roles, self._get_tree_blocks, self.materials)
        states = {obj.session_uid: reader.read_state(obj) for obj in objects}
        self._states |= states
        self._source_uids.update(*{state.contents.sources for state in states.values()})

    def read_changes(self, edits: PendingEdits) -> Changes:
        """Bring the index up to date. After `FullRefreshError`, it is invalid."""
        changes = Changes(
            includes_structure=edits.includes_structure, includes_node_trees=edits.includes_node_trees
        )
        blocks, moved_uids = filter_existing(edits.blocks.values()), set[int]()
        refresh_fully_if(edits.includes_structure and describe_structure() != self._structure)
        if edits.includes_node_trees:
            self._user_tree_blocks.cache_clear()
        if edits.includes_members:
            for uid, members in self._members.items():
                moved, candidates = members.read_changes()
                refresh_fully_if(moved and uid in self._source_uids)
                moved_uids |= moved
                blocks += candidates
        changes.materials = {block for block in blocks if isinstance(block, Material)}
        changes.worlds = [block for block in blocks if isinstance(block, World)]
        objects = {block.session_uid: block for block in blocks if isinstance(block, Object)}
        for uid in moved_uids - objects.keys():
            if self.get_collection_uids(uid):  # It has left one of several collections.
                objects[uid] = bpy.data.objects[read_session_uids(bpy.data.objects).index(uid)]
        changes.removed_uids = {uid for uid in moved_uids if not self.get_collection_uids(uid)}
        for uid in changes.removed_uids:
            self._replace_state(uid, _ABSENT, changes, is_moved=True)
        self._compare_objects(objects, moved_uids, changes)
        return changes

    def _get_tree_blocks(self, tree: NodeTree) -> list[ID]:
        """Sightline's own groups are large, and an edit to any node tree would have them read again."""
        return (self._library_tree_blocks if get_source_name(tree) else self._user_tree_blocks)(tree)

    def _compare_objects(self, objects: dict[int, Object], moved_uids: set[int], changes: Changes) -> None:
        found: dict[int, Material] = {}
        reader = StateReader(self._ignored_roles, self._get_tree_blocks, found)
        for uid, obj in objects.items():
            if uid in changes.removed_uids or not (uid in moved_uids or uid in self._states):
                continue
            changes.updated_objects.append(obj)
            if (state := reader.read_state(obj)) != self.get_state(uid) or uid in moved_uids:
                refresh_fully_if(is_helper(obj))
                self._replace_state(uid, state, changes, is_moved=uid in moved_uids)
                changes.edited_objects.append(obj)
                changes.materials.update(found[each] for each in state.contents.materials)
        # The user's duplicate of one of Sightline's materials inherits its records.
        new_materials = (found[uid] for uid in found if uid not in self.materials)
        refresh_fully_if(any(has_record(material, IdentityRecord) for material in new_materials))
        self.materials |= found

    def _replace_state(self, uid: int, state: ObjectState, changes: Changes, *, is_moved: bool) -> None:
        previous = self._states.pop(uid, _ABSENT)
        if state != _ABSENT:
            self._states[uid] = state
        self._source_uids |= state.contents.sources
        is_regrouped = is_moved or previous._replace(contents=state.contents, slots=state.slots) != state
        refresh_fully_if(is_regrouped and (previous.marks or state.marks))
        refresh_fully_if(uid in self._source_uids)
        refresh_fully_if(previous.contents.has_linked_data or state.contents.has_linked_data)
        if is_regrouped:
            changes.regrouped_uids |= {uid, *previous.followed_uids, *state.followed_uids}


def get_subtree_uids(collection: Collection) -> set[int]:
    return {each.session_uid for each in (collection, *collection.children_recursive)}


def get_included_uids(scene: Scene) -> set[int]:
    return {collection.session_uid for collection in get_included_collections(scene)}


def filter_existing[T: ID](blocks: Iterable[T]) -> list[T]:
    """Leave out the data-blocks that have been deleted."""
    existing = []
    for block in blocks:
        with suppress(ReferenceError):
            existing += [block] if block.session_uid else []
    return existing


def _filter_hidden(uids: "array[int]", flags: bytes) -> set[int]:
    hidden, index = set[int](), -1
    while (index := flags.find(1, index + 1)) >= 0:
        hidden.add(uids[index])
    return hidden
