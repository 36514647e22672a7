"""Linking, remapping and deleting data-blocks. Each edit registers its inverse."""

from collections.abc import Callable, Iterable
from functools import partial

import bpy
from bpy.types import ID, Collection, Object

from ..transaction import defer_deletion, is_deleted, is_transaction_open, needs_inverse, on_rollback
from .rna.values import require_value


def get_collection_members() -> set[Object]:
    """Return the objects that are in any collection, in one pass: `users_collection` searches per object.

    Delete in the viewport only unlinks an object to which another data-block points.
    """
    return {obj for collection in _get_all_collections() for obj in collection.objects}


def link_object(obj: Object, collection: Collection) -> None:
    collection.objects.link(obj)
    on_rollback(collection, partial(collection.objects.unlink, obj))


def unlink_object(obj: Object, collection: Collection) -> None:
    inverse = _capture_membership(obj, collection) if needs_inverse(collection) else None
    collection.objects.unlink(obj)
    if inverse:
        on_rollback(collection, inverse)


def link_collection(child: Collection, parent: Collection) -> None:
    parent.children.link(child)
    on_rollback(parent, partial(parent.children.unlink, child))


def remap_users(block: ID, replacement: ID) -> None:
    """It has no inverse. `ID.user_remap` alone would also move the fake user of `block`."""
    with_fake_user = [each for each in (block, replacement) if each.use_fake_user]
    block.user_remap(replacement)
    for each in (block, replacement):
        if each.use_fake_user != (each in with_fake_user):
            each.use_fake_user = each in with_fake_user


def remap_to_new_block(block: ID, replacement: ID) -> None:
    """Move the users of `block` to `replacement`, which must be new: the inverse moves all its users back."""
    remap_users(block, replacement)
    on_rollback(block, partial(remap_users, replacement, block))


def delete_blocks(blocks: Iterable[ID]) -> None:
    """Delete `blocks` at the commit. Until then, they have other names and no record lookup returns them.

    Objects leave their collections at once. Other pointers to `blocks` stay valid until the commit.
    """
    blocks = [block for block in dict.fromkeys(blocks) if not is_deleted(block)]
    if blocks and is_transaction_open():
        objects = {block for block in blocks if isinstance(block, Object)}
        for collection in (each for each in _get_all_collections() if objects and each.is_editable):
            for obj in objects.intersection(collection.objects):
                unlink_object(obj, collection)
        for block in blocks:
            # A new data-block can have taken the name by the time of a rollback.
            on_rollback(block, partial(block.rename, block.name, mode="ALWAYS"))
            block.name = f".deleted {block.session_uid}"
    defer_deletion(blocks)


def _get_all_collections() -> list[Collection]:
    return [*bpy.data.collections, *(require_value(scene.collection) for scene in bpy.data.scenes)]


def _capture_membership(obj: Object, collection: Collection) -> Callable[[], None]:
    """Unlinking an object discards its light linking state and its state in each view layer."""
    member = collection.collection_objects[collection.objects[:].index(obj)]
    link_state = require_value(member.light_linking).link_state
    layers = [layer for scene in bpy.data.scenes for layer in scene.view_layers]
    layer_states = [
        (layer, obj.select_get(view_layer=layer), obj.hide_get(view_layer=layer), layer.objects.active == obj)
        for layer in layers
    ]

    def restore_membership() -> None:
        collection.objects.link(obj)
        require_value(collection.collection_objects[-1].light_linking).link_state = link_state
        for layer, is_selected, is_hidden, is_active in layer_states:
            if is_selected:
                obj.select_set(True, view_layer=layer)
            if is_hidden:
                obj.hide_set(True, view_layer=layer)
            if is_active:
                layer.objects.active = obj

    return restore_membership
