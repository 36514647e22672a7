"""The interface that every effect implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from bpy.types import Scene

from .baking.bakes import AnyBake
from .findings import Finding
from .storage.records import RecordOwner


class Effect(ABC):
    """An effect holds no state: its records are in the .blend. Methods that write run in a `Transaction`."""

    refreshes_whole_file: ClassVar[bool] = False  # Whether one `refresh_scene` covers every scene.

    @abstractmethod
    def refresh_scene(self, scene: Scene) -> None:
        """Derive the effect's data from its records, and delete derived data whose records are gone.

        It is idempotent, writes nothing when nothing changed, and skips invalid user data, which
        `get_findings` reports. It may also update data that `scene` shares with other scenes.
        """

    @abstractmethod
    def get_findings(self, scene: Scene) -> list[Finding]:
        """Return the causes of a wrong render other than stale bakes, and change nothing.

        It also runs during a render, so it opens no render depsgraph.
        """

    @abstractmethod
    def get_bakes(self, scene: Scene) -> list[AnyBake]:
        """Return the bakes that a render of `scene` reads, in the order in which to build them."""

    @abstractmethod
    def remove_all(self) -> None:
        """Delete the effect's records from the file. The refresh that follows deletes the derived data."""

    def compute_shot_findings(self, scene: Scene) -> list[Finding]:
        """Return the causes that only playing the shot reveals. Only `check` waits for these."""
        return []

    def pack_bakes(self, scene: Scene) -> None:  # noqa: B027
        """Embed in the .blend the bakes that are external files."""

    def migrate_records(self, owners: Sequence[RecordOwner], version: int) -> None:  # noqa: B027
        """Convert the effect's records on `owners` from format `version` to the next one."""
