"""Applies the user's edits to every effect, outside any operator. Scripts call `refresh` instead."""

import traceback
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import bpy
from bpy.types import ID, Material, NodeTree, Object, Scene

from .. import registry
from ..core.errors import SightlineError
from ..core.materials import chain, fallback
from ..core.materials.records import ChainRecord
from ..core.scene import linked_data
from ..core.scene.render_state import get_editable_scenes
from ..core.storage.records import FORMAT_VERSION, filter_local_by_role, get_format_version, get_roles
from ..core.updates import automatic, digests, undo
from ..core.updates.changes import FullRefreshError
from ..core.updates.index import FileIndex, filter_existing
from ..core.updates.pending import PendingEdits
from .operations import is_file_outdated, open_automatic_transaction, upgrade_file


def _store_edit_meshes() -> None:
    if bpy.context.mode == "EDIT_MESH":
        roles = {role for each in registry.load_updater_types() for role in each.mesh_roles}
        for obj in bpy.context.objects_in_mode or ():
            if get_roles(obj) & roles:
                obj.update_from_editmode()


def _release_added_slots(edits: PendingEdits) -> None:
    """It comes first, because it changes which materials the objects show."""
    blocks = (
        each.data if isinstance(each, Object) else each for each in filter_existing(edits.blocks.values())
    )
    if fallback.release_added_slots(filter(None, blocks)):
        undo.mark_unstored_writes()


class _EditTracker:
    """Follows single edits to a file that has just been refreshed, until the next refresh."""

    def __init__(self) -> None:
        updater_types = registry.load_updater_types()
        self._index = FileIndex({role for each in updater_types for role in each.incremental_roles})
        self._updaters = [updater_type(self._index) for updater_type in updater_types]
        self._refresh_count = automatic.get_refresh_count()
        self._objects: list[Object] = []

    def apply_edits(self, edits: PendingEdits) -> bool:
        """Return False if a refresh of the whole file must follow."""
        if edits.includes_everything or self._refresh_count != automatic.get_refresh_count():
            return False
        try:
            changes = self._index.read_changes(edits)
            patched = set(filter_local_by_role(changes.materials, ChainRecord))
            for updater in self._updaters:
                updater.apply_changes(changes)
        # An updater can hold a data-block that a script has deleted with no report.
        except (FullRefreshError, ReferenceError):
            return False
        groups: dict[str, NodeTree] = {}
        for material in patched | changes.restaged_materials:
            chain.sync_material(material, groups)
        self._objects = changes.edited_objects
        return True

    def store_writes(self) -> None:
        """Call this after the commit, so that the updaters' own writes are not taken for edits."""
        self._index.store_states(self._objects)


@dataclass
class FileUpdater:
    """It is valid for one loaded file."""

    opened_digest: int | None = None  # Of a file from an earlier Sightline, as it was opened.
    _tracker: _EditTracker | None = None

    def record_opened_state(self) -> None:
        self.opened_digest = digests.compute_file_digest() if is_file_outdated() else None

    def apply_edits(self, edits: PendingEdits, scene: Scene, *, builds_index: bool) -> bool:
        """Return whether it wrote. It raises nothing: a failure changes nothing, and becomes a finding.

        With `builds_index`, the next call costs in proportion to its edits.
        """
        tracker, self._tracker = self._tracker, None
        try:
            _store_edit_meshes()
            if tracker and not edits.includes_everything:
                _release_added_slots(edits)
            with open_automatic_transaction() as transaction:
                is_applied = tracker is not None and tracker.apply_edits(edits)
                is_current = is_applied or self._refresh_file(scene)
                is_written = transaction.write_count > 0
            if tracker and is_applied:
                tracker.store_writes()
                self._tracker = tracker
            elif is_current and builds_index and len(registry.load_updater_types()) == len(registry.EFFECTS):
                self._tracker = _EditTracker()
            return is_written
        except Exception as error:
            if not isinstance(error, SightlineError):
                traceback.print_exc()
            automatic.defer_to_refresh(f"The effects could not follow the last edit: {error}")
            return False

    def sync_materials(self, blocks: Iterable[ID]) -> None:
        """Make the chain of each patched material among `blocks` follow its nodes."""
        with suppress(SightlineError):  # The file has a newer format, which the next update reports.
            patched = filter_local_by_role(
                (each for each in blocks if isinstance(each, Material)), ChainRecord
            )
            if patched := [each for each in patched if get_format_version(each) == FORMAT_VERSION]:
                with open_automatic_transaction():
                    for material in patched:
                        chain.sync_material(material)

    def _refresh_file(self, scene: Scene) -> bool:
        """Return whether it did. `scene` is refreshed last, so it decides the data that scenes share."""
        automatic.record_refresh()
        if self._is_unedited():
            return False
        linked_data.require_no_missing_data()
        upgrade_file()
        registry.refresh_until_stable(sorted(get_editable_scenes(), key=lambda each: each == scene))
        return True

    def _is_unedited(self) -> bool:
        """Return whether the file is from an earlier Sightline, and needs no upgrade to render as it did."""
        return (
            self.opened_digest is not None
            and is_file_outdated()
            and self.opened_digest == digests.compute_file_digest()
            and not digests.has_invalid_materials()
        )
