"""The interface with which an effect follows single edits, at a cost that does not grow with the scene."""

from abc import ABC, abstractmethod
from typing import ClassVar

from .changes import Changes
from .index import FileIndex


class Updater(ABC):
    """It is created right after a refresh of the whole file, and is valid until the next one.

    An edit to an object that has a record or a custom property of Sightline's reaches it only if the object
    has just moved, changed shape or changed materials.
    """

    # The roles of the records that it updates itself, on objects that are otherwise the user's.
    incremental_roles: ClassVar[frozenset[str]] = frozenset()
    # The roles of the objects whose vertices a refresh reads, which Edit Mode keeps outside the mesh.
    mesh_roles: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, index: FileIndex) -> None:
        self.index = index

    @abstractmethod
    def apply_changes(self, changes: Changes) -> None:
        """Write what `refresh_scene` would, or raise `FullRefreshError`. It runs in a `Transaction`."""
