"""Excludes worlds from view layers, and restores what excluding them changes.

Blender copies a collection's Exclude to its descendants, and discards which of their objects were hidden.
The earlier state is recorded on the view layer, so it follows a rename and a copy of that layer.
A `LayerCollection` has no data path, and its address changes, so inverses find it by its index.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass

from bpy.types import Collection, LayerCollection, Object, Scene, ViewLayer

from ...core.scene.render_state import (
    get_layer_collections,
    get_layer_objects,
    get_render_layers,
    get_root_layer_collection,
)
from ...core.scene.rna.values import require_value
from ...core.storage.codecs import BOOLEAN, BlockCodec, Codec, ListCodec, iter_group_items
from ...core.storage.records import Field, Record, delete_record, ensure_record, find_record
from ...core.transaction import on_rollback


@dataclass(frozen=True)
class UserState:
    """The user's Exclude for one occurrence of a collection in a view layer."""

    collection: Collection | None
    parent: Collection | None  # None is the scene's own collection.
    is_excluded: bool
    is_parent_excluded: bool = False


class _UserStateCodec(Codec[UserState]):
    def decode_value(self, stored: object) -> UserState:
        items, pointer = dict(iter_group_items(stored)), BlockCodec(Collection)
        return UserState(
            pointer.decode_value(items.get("collection")),
            pointer.decode_value(items.get("parent")),
            BOOLEAN.decode_value(items.get("excluded")),
            BOOLEAN.decode_value(items.get("parent_excluded")),
        )

    def encode_value(self, value: UserState) -> object:
        return {
            "collection": value.collection,
            "parent": value.parent,
            "excluded": value.is_excluded,
            "parent_excluded": value.is_parent_excluded,
        }


class ExclusionRecord(Record, role="portal_exclusion"):
    states = Field("states", ListCodec(_UserStateCodec()))
    hidden_objects = Field("hidden", ListCodec(BlockCodec(Object)))

    def get_hidden_objects(self) -> list[Object]:
        return [obj for obj in self.hidden_objects if obj]

    def set_hidden_objects(self, objects: Iterable[Object]) -> None:
        items: list[Object | None] = [*dict.fromkeys(objects)]
        self.hidden_objects = items


@dataclass(frozen=True, eq=False)
class _Node:
    """One layer collection. It is valid until the scene's collections change."""

    layer_collection: LayerCollection
    collection: Collection
    ancestors: tuple["_Node", ...]  # From the top down, without the root.

    @property
    def address(self) -> tuple[Collection, Collection | None]:
        return self.collection, self.ancestors[-1].collection if self.ancestors else None

    @property
    def is_parent_excluded(self) -> bool:
        return bool(self.ancestors) and self.ancestors[-1].layer_collection.exclude

    def is_inside(self, worlds: Container[Collection]) -> bool:
        return any(each.collection in worlds for each in (*self.ancestors, self))


def find_layer_collections(scene: Scene, collection: Collection) -> list[tuple[ViewLayer, LayerCollection]]:
    """Return each occurrence of `collection` in the view layers that render."""
    return [
        (layer, each)
        for layer in get_render_layers(scene)
        for each in get_layer_collections(layer)
        if each.collection == collection
    ]


def is_included(world: Collection, scene: Scene) -> bool:
    """Return whether a view layer that renders includes `world`, or one of its descendants there."""
    return any(_filter_included(_get_nodes(layer), [world]) for layer in get_render_layers(scene))


def sync_exclusion(scene: Scene, worlds: Container[Collection]) -> None:
    """Exclude `worlds` from every view layer that renders, and restore the former worlds."""
    for layer in get_render_layers(scene):
        _restore_former_worlds(layer, worlds)
        _exclude_worlds(layer, worlds)


def set_indirect_only(layer: ViewLayer, layer_collection: LayerCollection, value: bool) -> None:
    if layer_collection.indirect_only != value:
        index = get_layer_collections(layer).index(layer_collection)
        layer_collection.indirect_only = value
        on_rollback(layer, lambda: setattr(get_layer_collections(layer)[index], "indirect_only", not value))


def record_as_included(layer: ViewLayer, world: Collection) -> None:
    """Record that the user includes `world`. Blender's own record of its descendants then applies."""
    nodes = [node for node in _get_nodes(layer) if node.collection == world]
    flags = _read_flags(layer)
    _register_inverse(layer)
    for node in nodes:
        node.layer_collection.exclude = False
    _exclude_worlds(layer, [world])
    _write_flags(layer, flags)


def _exclude_worlds(layer: ViewLayer, worlds: Container[Collection]) -> None:
    nodes = _get_nodes(layer)
    if not (included := _filter_included(nodes, worlds)):
        return
    record, included_set = ensure_record(layer, ExclusionRecord), set(included)
    states = {(state.collection, state.parent): state for state in record.states}
    for node in nodes:
        if not included_set.isdisjoint((*node.ancestors, node)):
            is_parent_excluded = node.is_parent_excluded and not node.ancestors[-1].is_inside(worlds)
            states[node.address] = UserState(*node.address, node.layer_collection.exclude, is_parent_excluded)
    objects = (obj for node in included for obj in node.collection.objects)
    hidden = [obj for obj in objects if obj.hide_get(view_layer=layer)]
    record.states = list(states.values())
    record.set_hidden_objects([*record.get_hidden_objects(), *hidden])
    _register_inverse(layer, hidden)
    for node in included:
        _set_excluded(node.layer_collection, True)


def _restore_former_worlds(layer: ViewLayer, worlds: Container[Collection]) -> None:
    if (record := find_record(layer, ExclusionRecord)) is None:
        return
    states, nodes = record.states, _get_nodes(layer)
    inside = {node.address for node in nodes if node.is_inside(worlds)}
    if not (ended := [state for state in states if (state.collection, state.parent) not in inside]):
        return
    by_address = {(state.collection, state.parent): state for state in ended}
    addresses = {node.address for node in nodes}
    moved = {state.collection: state for address, state in by_address.items() if address not in addresses}
    remaining = [state for state in states if (state.collection, state.parent) in inside]
    restored: dict[_Node, UserState] = {}
    for node in nodes:
        state = by_address.get(node.address) or moved.get(node.collection)
        if node.is_inside(worlds):
            remaining += [UserState(*node.address, state.is_excluded)] if state else []
        # A collection that was created in a world has no state, and follows its parent.
        elif state := state or (restored.get(node.ancestors[-1]) if node.ancestors else None):
            restored[node] = state
    _register_inverse(layer)
    _apply_states(nodes, restored)
    hidden = record.get_hidden_objects()
    shown = set(get_layer_objects(layer)).intersection(hidden) if hidden else set()
    _hide_objects(layer, shown)
    if remaining:
        record.states = remaining
        record.set_hidden_objects(obj for obj in hidden if obj not in shown)
    else:
        delete_record(layer, ExclusionRecord)


def _apply_states(nodes: list[_Node], states: dict[_Node, UserState]) -> None:
    """A collection whose parent the user has excluded meanwhile stays excluded, and returns with it."""
    others = {node: node.layer_collection.exclude for node in nodes if node not in states}
    roots = [node for node in states if not any(each in states for each in node.ancestors)]
    blocked = {node for node in roots if node.is_parent_excluded and not states[node].is_parent_excluded}
    toggled = []
    for ancestor in (node for node in nodes if any(node in each.ancestors for each in blocked)):
        if ancestor.layer_collection.exclude:
            ancestor.layer_collection.exclude = False
            toggled.append(ancestor)
    for node, state in states.items():
        _set_excluded(node.layer_collection, state.is_excluded)
    for ancestor in reversed(toggled):
        ancestor.layer_collection.exclude = True
    for node, is_excluded in others.items():
        _set_excluded(node.layer_collection, is_excluded)


def _filter_included(nodes: list[_Node], worlds: Container[Collection]) -> list[_Node]:
    return [node for node in nodes if node.is_inside(worlds) and not node.layer_collection.exclude]


def _get_nodes(layer: ViewLayer) -> list[_Node]:
    """Return the layer collections below the root, each parent before its children."""

    def iter_nodes(parent: LayerCollection, ancestors: tuple[_Node, ...]) -> Iterator[_Node]:
        for child in parent.children:
            yield (node := _Node(child, require_value(child.collection), ancestors))
            yield from iter_nodes(child, (*ancestors, node))

    return list(iter_nodes(get_root_layer_collection(layer), ()))


def _set_excluded(layer_collection: LayerCollection, is_excluded: bool) -> None:
    """Assigning an equal value would overwrite Blender's record of the descendants' own states."""
    if layer_collection.exclude != is_excluded:
        layer_collection.exclude = is_excluded


def _read_flags(layer: ViewLayer) -> list[bool]:
    return [each.exclude for each in get_layer_collections(layer)]


def _write_flags(layer: ViewLayer, flags: Sequence[bool]) -> None:
    for layer_collection, is_excluded in zip(get_layer_collections(layer), flags, strict=True):
        _set_excluded(layer_collection, is_excluded)


def _hide_objects(layer: ViewLayer, objects: Iterable[Object]) -> None:
    for obj in objects:
        obj.hide_set(True, view_layer=layer)


def _register_inverse(layer: ViewLayer, hidden: Sequence[Object] = ()) -> None:
    """Call this before changing Exclude. `hidden` are the hidden objects that the change excludes."""
    flags, active_object = _read_flags(layer), layer.objects.active
    active_index = get_layer_collections(layer).index(require_value(layer.active_layer_collection))

    def restore_layer() -> None:
        _write_flags(layer, flags)
        _hide_objects(layer, hidden)
        layer.active_layer_collection = get_layer_collections(layer)[active_index]
        layer.objects.active = active_object

    on_rollback(layer, restore_layer)
