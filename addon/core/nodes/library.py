"""Appends node groups from the library .blend, once each."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import bpy
from bpy.types import NodeTree

from ..scene.blocks import remap_users
from ..scene.rna.application import append_node_groups
from ..storage.codecs import INTEGER, STRING
from ..storage.orphans import mark_purgeable
from ..storage.ownership import is_edited, store_content_hash
from ..storage.records import Field, Record, create_record, filter_by_role, filter_local_by_role, find_record
from ..transaction import on_commit

SHADER_DIRECTORY = Path(__file__).parents[3] / "shaders"
# Increment this with every change to the library. A refresh replaces groups of a lower revision.
LIBRARY_REVISION = 3
# Custom properties that shaders/nodes writes on each group. Appending may rename a group.
_SOURCE_KEY, _STATE_NODES_KEY = "sightline_source", "sightline_state_nodes"


class GroupRecord(Record, role="group"):
    source_name = Field("name", STRING)
    revision = Field("revision", INTEGER)
    template_name = Field("template", STRING)  # For a private copy: the library group that it copies.


def get_source_name(tree: NodeTree | None) -> str | None:
    """Return the library name of one of Sightline's groups, or None for any other."""
    record = find_record(tree, GroupRecord)
    return record and record.source_name


def mark_managed(tree: NodeTree, source_name: str, template_name: str = "") -> None:
    """Record a group as Sightline's, so that it is deleted with its last user.

    A copy of the library group `template_name` is upgraded with it.
    """
    record = create_record(mark_purgeable(tree), GroupRecord)
    record.source_name, record.revision, record.template_name = source_name, LIBRARY_REVISION, template_name


def find_group(source_name: str) -> NodeTree | None:
    return get_local_groups().get(source_name)


def get_local_groups() -> dict[str, NodeTree]:
    """Return the file's local copy of each library group. Of several, it is the original or the oldest."""
    trees = filter_local_by_role(bpy.data.node_groups, GroupRecord)
    copies = [(GroupRecord(tree).source_name, tree) for tree in trees]
    return dict(sorted(copies, key=lambda copy: (copy[0] == copy[1].name, -copy[1].session_uid)))


def load_group(source_name: str) -> NodeTree:
    """Return the file's copy of a library group, and append it if there is none."""
    if (tree := find_group(source_name)) is not None:
        return tree
    existing = get_local_groups()
    appended = append_groups([source_name])
    for name in appended.keys() & existing.keys():
        appended[name].user_remap(existing[name])
        bpy.data.node_groups.remove(appended[name])
    return appended[source_name]


def append_groups(source_names: Iterable[str]) -> dict[str, NodeTree]:
    """Append new copies of these groups and of the groups in them, whether or not the file has them."""
    groups = set(bpy.data.node_groups)
    append_node_groups(SHADER_DIRECTORY / "library.blend", source_names)
    appended = {tree.pop(_SOURCE_KEY): tree for tree in set(bpy.data.node_groups) - groups}
    for name, tree in appended.items():
        tree.use_fake_user = False
        mark_managed(tree, name)
        store_content_hash(tree, tree.pop(_STATE_NODES_KEY, "").splitlines())
    return appended


def merge_copies(source_name: str) -> None:
    """Append and Link bring a second copy of a group, which would not read this file's uniforms."""
    trees = filter_by_role(bpy.data.node_groups, GroupRecord)
    copies = [tree for tree in trees if get_source_name(tree) == source_name]
    if len(copies) > 1 or any(tree.library for tree in copies):
        local = load_group(source_name)
        for tree in (tree for tree in copies if tree != local and (tree.library or not is_edited(tree))):
            # A remap onto a group that has other users cannot be inverted.
            on_commit(partial(remap_users, tree, local))
