"""Derived data: the objects and collections that a refresh keeps equal to what the portals require.

The same code serves a refresh and a check. It states each expected value to a `Synchronizer`, which writes
the values that differ, or in a dry run reports the first one. Derived data is updated in place, so its
names, and the user's references to it, outlast a refresh.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial

import bpy
from bpy.types import ID, Collection, Light, Material, Mesh, Object, Scene, bpy_struct

from ...core.scene import blocks, drivers
from ...core.scene.drivers import DriverExpression
from ...core.scene.objects import create_helper, create_mesh
from ...core.scene.render_state import get_editable_scenes
from ...core.scene.rna.light_linking import LinkState, get_link_state, set_last_link_state
from ...core.scene.rna.values import copy_value, is_equal, read_integers, require_type, require_value
from ...core.scene.rna.writes import set_attribute, set_custom_property
from ...core.storage.ownership import IdentityRecord, mark_unique
from ...core.storage.records import (
    create_record,
    delete_record,
    ensure_record,
    filter_with_records,
    find_record,
    has_record,
    is_local,
)
from ...core.transaction import on_rollback
from .records import DerivedListRecord, DerivedRecord, ProxyRecord

type Owner = Object | Scene
type Geometry = tuple[list[list[float]], list[list[int]]]  # The vertices, and each face's vertex indices.
type _Address = tuple[str, ID | None]  # A key, and the collection or the proxy's original that it is for.

IDENTITY_TRANSFORM = {"location": (0, 0, 0), "rotation_euler": (0, 0, 0), "scale": (1, 1, 1)}
VISIBILITY_PATHS = ("hide_render", "hide_viewport")


class _MismatchError(Exception):
    pass


class Synchronizer:
    """One refresh, or with `is_dry_run` one comparison that changes nothing."""

    def __init__(self, *, is_dry_run: bool = False) -> None:
        self.is_dry_run = is_dry_run
        self.messages: list[str] = []
        self.owners: dict[ID, Owner] = {}  # Of each data-block that is required so far.
        self._blocks: dict[Owner, dict[_Address, ID]] = {}

    @contextmanager
    def report_mismatch(self, message: str) -> Iterator[None]:
        """In a dry run, leave the block at its first mismatch, and add `message` to `messages`."""
        try:
            yield
        except _MismatchError:
            self.messages.append(message)

    def needs_update(self, is_outdated: bool) -> bool:
        """Guard a write: return `is_outdated`, except that a dry run reports it as a mismatch."""
        if is_outdated and self.is_dry_run:
            raise _MismatchError
        return is_outdated

    def find_block(self, owner: Owner, key: str, source: ID | None = None) -> ID | None:
        """A copy of an owner lists the same data-blocks. The first owner to require one keeps it."""
        block = self._get_blocks(owner).get((key, source))
        return block if block and self.owners.get(block, owner) == owner else None

    def ensure_object(
        self,
        owner: Owner,
        key: str,
        name: str,
        data: Mesh | Light | None = None,
        source: Collection | Object | None = None,
    ) -> Object:
        """`name` applies to a new object. An object as `source` makes it the proxy of that object."""
        obj = self.find_block(owner, key, source)
        is_usable = isinstance(obj, Object) and (obj.data and obj.data.id_type) == (data and data.id_type)
        if self.needs_update(not is_usable):
            obj = create_helper(name, data)
            obj.hide_select = True
            self._add_block(obj, owner, key, source)
            if isinstance(source, Object):
                create_record(obj, ProxyRecord)
                obj.parent = source
        obj = require_type(obj, Object)
        self.owners[obj] = owner
        self.set_attributes(obj, data=data)
        return obj

    def ensure_instancer(
        self,
        owner: Owner,
        key: str,
        name: str,
        collection: Collection,
        source: Collection | Object | None = None,
    ) -> Object:
        instancer = self.ensure_object(owner, key, name, None, source)
        self.set_attributes(
            instancer, instance_type="COLLECTION", instance_collection=collection, empty_display_size=0.01
        )
        return instancer

    def ensure_collection(
        self, owner: Owner, key: str, name: str, source: Collection | None = None
    ) -> Collection:
        collection = self.find_block(owner, key, source)
        if self.needs_update(collection is None):
            collection = bpy.data.collections.new(name)
            self._add_block(collection, owner, key, source)
        collection = require_type(collection, Collection)
        self.owners[collection] = owner
        return collection

    def ensure_mesh(self, obj: ID | None, name: str, geometry: Geometry, material: Material) -> Mesh:
        """Return the mesh of `obj` if it is as expected, or else a new one: a duplicate can share it."""
        mesh = obj.data if isinstance(obj, Object) else None
        if self.needs_update(not _matches_mesh(mesh, geometry, material)):
            mesh = create_mesh(name, *geometry)
            mesh.materials.append(material)
        return require_type(mesh, Mesh)

    def set_attributes(self, struct: bpy_struct, **values: object) -> None:
        for name, value in values.items():
            if self.needs_update(not is_equal(copy_value(getattr(struct, name)), value)):
                set_attribute(struct, name, value)

    def set_properties(self, obj: Object, **values: float | Sequence[float]) -> None:
        """Set the custom properties that shaders read."""
        for key, value in values.items():
            if self.needs_update(not is_equal(copy_value(obj.get(key)), value)):
                set_custom_property(obj, key, value)
                obj.update_tag()

    def set_drivers(
        self, obj: Object, path: str, expressions: DriverExpression | Sequence[DriverExpression]
    ) -> None:
        """Drive a property, or each channel of an array. A missing custom property is created."""
        is_scalar = isinstance(expressions, DriverExpression)
        if path.startswith('["') and self.needs_update(path[2:-2] not in obj):
            set_custom_property(obj, path[2:-2], 0.0 if is_scalar else [0.0] * len(expressions))
        for index, expression in [(-1, expressions)] if is_scalar else enumerate(expressions):
            if self.needs_update(not drivers.has_driver(obj, path, expression, index)):
                drivers.set_driver(obj, path, expression, index)

    def set_hidden(self, obj: Object, expression: DriverExpression) -> None:
        for path in VISIBILITY_PATHS:
            self.set_drivers(obj, path, expression)

    def set_members(
        self,
        collection: Collection,
        objects: Sequence[Object],
        children: Sequence[Collection] = (),
        link_state: LinkState = "INCLUDE",
    ) -> None:
        """Give a derived collection exactly these members."""
        current = set(collection.objects)
        if not self.needs_update(current != set(objects) or collection.children[:] != list(children)):
            return
        for obj in current.difference(objects):
            blocks.unlink_object(obj, collection)
        add_members(collection, objects, link_state)
        if (previous := collection.children[:]) != list(children):
            _replace_children(collection, children)
            on_rollback(collection, partial(_replace_children, collection, previous))
        members: list[ID | None] = [each for each in (*objects, *children) if not is_derived(each)]
        DerivedRecord(collection).members = members

    def set_collections(self, obj: Object, collections: Mapping[Collection, LinkState]) -> None:
        """Link `obj` into these of the scenes' collections, and unlink it from the others."""
        current = self._scene_collections.setdefault(obj, [])
        for collection in collections:
            if self.needs_update(collection not in current):
                add_members(collection, [obj], collections[collection])
                current.append(collection)
        for collection in [each for each in current if each not in collections and not self.is_dry_run]:
            # A collection of the scene can also be a light's receivers, which must exclude `obj`.
            if get_link_state(obj, collection) != "EXCLUDE":
                blocks.unlink_object(obj, collection)
                current.remove(collection)

    def unlink_from_worlds(self, worlds: Iterable[Collection]) -> None:
        """Unlink the derived objects that the user has moved into `worlds`, which would instance them."""
        subtrees = {each for world in worlds for each in (world, *world.children_recursive)}
        for obj, collections in self._scene_collections.items() if subtrees else ():
            for collection in subtrees.intersection(collections) if is_derived(obj) else ():
                blocks.unlink_object(obj, collection)
                collections.remove(collection)

    def link_beside(self, obj: Object, portal: Object) -> None:
        """Link `obj` into the collections of `portal`. `users_collection` includes light linking lists."""
        collections = self._scene_collections.get(portal) or [portal.users_scene[0].collection]
        is_linked = set(collections) <= set(self._scene_collections.get(obj, ()))
        self.set_collections(
            obj,
            {
                each: "INCLUDE" if is_linked or each.is_embedded_data else get_link_state(portal, each)
                for each in map(require_value, collections)
            },
        )

    def reload_addresses(self) -> None:
        """Call this after a remap of the user's data-blocks, which can be the sources of derived ones."""
        for owner, by_address in self._blocks.items():
            self._blocks[owner] = {_get_address(block): block for block in by_address.values()}

    def store_lists(self, owners: Iterable[Owner]) -> None:
        """Record on each of `owners` the data-blocks that it has required."""
        lists: dict[Owner, dict[str, ID | None]] = {}
        tokens: set[str] = set()
        for block, owner in self.owners.items():
            # Copying a scene or a collection copies an owner together with its derived data.
            if not has_record(block, IdentityRecord) or IdentityRecord(block).token in tokens:
                mark_unique(block)
            tokens.add(token := IdentityRecord(block).token)
            lists.setdefault(owner, {})[token] = block
        for owner in owners:
            if owner in lists:
                ensure_record(owner, DerivedListRecord).blocks = lists[owner]
            else:
                delete_record(owner, DerivedListRecord)

    @cached_property
    def _scene_collections(self) -> dict[Object, list[Collection]]:
        """The local collections of the scenes that hold each object with a record."""
        roots = [require_value(scene.collection) for scene in get_editable_scenes()]
        descendants = (each for root in roots for each in root.children_recursive if is_local(each))
        result: dict[Object, list[Collection]] = {}
        for collection in dict.fromkeys([*roots, *descendants]):
            for obj in filter_with_records(collection.objects):
                result.setdefault(obj, []).append(collection)
        return result

    def _get_blocks(self, owner: Owner) -> dict[_Address, ID]:
        if owner not in self._blocks:
            self._blocks[owner] = {_get_address(block): block for block in get_derived_blocks(owner)}
        return self._blocks[owner]

    def _add_block(self, block: ID, owner: Owner, key: str, source: ID | None) -> None:
        record = create_record(block, DerivedRecord)
        record.key, record.source = key, source if isinstance(source, Collection) else None
        self._get_blocks(owner)[key, source] = block


def is_derived(block: ID | None) -> bool:
    return block is not None and has_record(block, DerivedRecord) and is_local(block)


def get_derived_blocks(owner: Owner) -> list[ID]:
    record = find_record(owner, DerivedListRecord)
    return [block for block in (record.blocks.values() if record else ()) if block and is_derived(block)]


def add_members(collection: Collection, objects: Iterable[Object], link_state: LinkState) -> None:
    """Link those of `objects` that `collection` lacks."""
    current = set(collection.objects)
    for obj in (obj for obj in objects if obj not in current):
        blocks.link_object(obj, collection)
        if link_state != "INCLUDE":
            set_last_link_state(collection, link_state)


def _get_address(block: ID) -> _Address:
    record = DerivedRecord(block)
    if isinstance(block, Object) and has_record(block, ProxyRecord):
        return record.key, block.parent
    return record.key, record.source


def _matches_mesh(mesh: ID | None, geometry: Geometry, material: Material) -> bool:
    vertices, faces = geometry
    return (
        isinstance(mesh, Mesh)
        and mesh.materials[:] == [material]
        and [read_integers(polygon.vertices) for polygon in mesh.polygons] == faces
        and is_equal([list(vertex.co[:]) for vertex in mesh.vertices], vertices)
    )


def _replace_children(collection: Collection, children: Sequence[Collection]) -> None:
    for child in collection.children[:]:
        collection.children.unlink(child)
    for child in children:
        collection.children.link(child)
