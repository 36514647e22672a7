"""Library overrides that let an effect change linked objects, and that are removed with it.

An override saves no custom property of Sightline's, so the scene lists the overrides that it created.
"""

from collections.abc import Iterable
from functools import partial

import bpy
from bpy.types import ID, Collection, Object, Scene

from ..storage.codecs import BlockCodec, ListCodec
from ..storage.records import (
    WHOLE_RECORD,
    Field,
    Record,
    delete_record,
    ensure_record,
    filter_local_by_role,
    find_record,
    has_any_record,
)
from ..transaction import on_rollback
from ..updates.automatic import defer_to_refresh, is_automatic
from .blocks import remap_users
from .layer_state import capture_layer_states
from .rna.nodes import get_node_group
from .rna.values import get_items, require_value

MAX_OBJECT_COUNT = 5000  # Blender searches the whole file for each override that it creates.
# Effects change these, so they are compared by value and not by their override operations.
_MANAGED_PATHS = ("materials", "material_slots", "active_material", "light_linking")


class LibraryOverridesRecord(Record, role="overrides"):
    blocks = Field(WHOLE_RECORD, ListCodec(BlockCodec(ID)))


def get_reference(block: ID | None) -> ID | None:
    """Return the linked data-block that `block` overrides, or `block` if it is not an override."""
    return block.override_library.reference if block and block.override_library else block


def resolve_overrides(owner: Object, objects: Iterable[Object]) -> list[Object]:
    """Map `objects` to their overrides in the hierarchy of `owner`, whose records are linked."""
    if not owner.override_library:
        return list(objects)
    root = owner.override_library.hierarchy_root
    overrides = {
        override.reference: obj
        for obj in bpy.data.objects
        if (override := obj.override_library) and override.hierarchy_root == root
    }
    return [overrides.get(obj, obj) for obj in objects]


def resolve_override(owner: Object, obj: Object | None) -> Object | None:
    return obj and resolve_overrides(owner, [obj])[0]


def create_overrides(objects: Iterable[Object], scene: Scene) -> None:
    """Override the linked ones of `objects`, their data, and the collections and instancers above them."""
    linked_objects = {obj for obj in objects if obj.library or (obj.data and obj.data.library)}
    if not linked_objects or len(linked_objects) > MAX_OBJECT_COUNT:
        return
    contains_linked: dict[Collection | Object, bool] = {}
    _search_hierarchy(require_value(scene.collection), linked_objects, contains_linked)
    containers = [block for block in reversed(contains_linked) if contains_linked[block]]
    objects = (each for each in containers if isinstance(each, Object) and each in linked_objects)
    data = dict.fromkeys(obj.data for obj in objects if obj.type != "LIGHT")
    if not (
        blocks := [each for each in (*containers, *data) if each and each.library and not each.is_missing]
    ):
        return
    if is_automatic():
        name = next((each for each in blocks if isinstance(each, Object)), blocks[0]).name
        defer_to_refresh(f'"{name}" is linked, and has no effect until a refresh overrides it')
        return
    on_rollback(scene, restore_layer_states := capture_layer_states(get_reference))
    created = []
    for block in blocks:
        created.append(override := require_value(block.override_create(remap_local_usages=True)))
        on_rollback(scene, partial(remap_users, override, block))
    restore_layer_states()
    ensure_record(scene, LibraryOverridesRecord).blocks = [*_get_created_overrides(scene), *created]


def remove_overrides() -> None:
    """Return to the linked data, at a commit. An override that the user has edited stays."""
    scenes = filter_local_by_role(bpy.data.scenes, LibraryOverridesRecord)
    created = {block for scene in scenes for block in _get_created_overrides(scene)}
    if any(map(_has_effect_modifier, created)):
        return
    for scene in scenes:
        delete_record(scene, LibraryOverridesRecord)
    if not created:
        return
    users = bpy.data.user_map(subset=list(created))
    kept = list(filter(_is_edited, created))
    for block in kept:
        kept.extend(users[block] & created - set(kept))
    to_delete = created - set(kept)
    # Destroying an override remaps its users, which is slow, so those with no other users go in one batch.
    in_use = {
        each for each in to_delete if any(_is_lasting_user(user, each, to_delete) for user in users[each])
    }
    restore_layer_states = capture_layer_states(get_reference)
    for block in in_use:
        require_value(block.override_library).destroy(do_hierarchy=False)
    bpy.data.batch_remove(list(to_delete - in_use))
    restore_layer_states()


def _has_effect_modifier(block: ID) -> bool:
    added = (
        (each for each in block.modifiers if not each.is_override_data) if isinstance(block, Object) else ()
    )
    return has_any_record(filter(None, map(get_node_group, added)))


def _is_lasting_user(user: ID, block: ID, to_delete: set[ID]) -> bool:
    """A scene counts as a user of every object in it, but links only those in its master collection."""
    if isinstance(user, Scene) and isinstance(block, Object):
        return block.name in require_value(user.collection).objects
    return user not in to_delete


def _search_hierarchy(
    block: Collection | Object, objects: set[Object], results: dict[Collection | Object, bool]
) -> bool:
    """Store in `results` whether `block` is or contains one of `objects`, after all that it contains."""
    if block not in results:
        members = (
            [*block.children, *block.objects]
            if isinstance(block, Collection)
            else [block.instance_collection]
        )
        found = [_search_hierarchy(member, objects, results) for member in members if member]
        results[block] = block in objects or any(found)
    return results[block]


def _get_created_overrides(scene: Scene) -> list[ID]:
    record = find_record(scene, LibraryOverridesRecord)
    return [block for block in (record.blocks if record else ()) if block and block.override_library]


def _is_edited(block: ID) -> bool:
    override = require_value(block.override_library)
    override.operations_update()
    if _describe_managed_values(block) != _describe_managed_values(require_value(override.reference)):
        return True
    return any(
        "IDPOINTER_MATCH_REFERENCE" not in operation.flag
        for each in override.properties
        if each.rna_path != "modifiers" and not each.rna_path.startswith(_MANAGED_PATHS)
        if not each.rna_path.endswith("].is_active")  # Adding a modifier changes the active one.
        for operation in each.operations
    )


def _describe_managed_values(block: ID) -> object:
    if not isinstance(block, Object):
        return get_items(getattr(block, "materials", None))
    linking = require_value(block.light_linking)
    slots = [(slot.link, slot.link == "OBJECT" and slot.material) for slot in block.material_slots]
    collections = [get_reference(each) for each in (linking.receiver_collection, linking.blocker_collection)]
    return len(block.modifiers), slots, collections
