"""The interface that every bake implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from enum import Enum, auto
from pathlib import Path
from typing import ClassVar

from bpy.types import ID, Object, Scene

from ..storage.records import is_local
from ..transaction import Transaction
from .dirty_tracking import BakeKey
from .probes import compute_object_probe
from .tasks import Task


class Fallback(Enum):
    """What a render shows while a bake is bypassed, which decides when it is."""

    EQUIVALENT = auto()  # The same picture at a higher cost. A dirty bake is bypassed.
    PLAIN = auto()  # Another valid picture. A dirty bake is bypassed, but a save compares it first.
    MARKER = auto()  # An error pattern. Only a confirmed mismatch is bypassed.
    REBUILD = auto()  # There is none, but the bake is quick: a save or a scripted render rebuilds it.


class Bake[T: ID](ABC):
    """Stored data that is derived from the scene. The class, `owner` and `scene` identify it."""

    fallback: ClassVar[Fallback] = Fallback.MARKER

    def __init__(self, owner: T, scene: Scene) -> None:
        self.owner, self.scene = owner, scene

    @property
    @abstractmethod
    def label(self) -> str:
        """The name for the user. A saved file lists its dirty bakes by label, so the wording is fixed."""

    @property
    def follows_frame_range(self) -> bool:
        """Whether the bake is valid only inside the scene's frame range."""
        return False

    @property
    def key(self) -> BakeKey:
        return type(self).__name__, self.owner.session_uid, self.scene.session_uid

    @property
    def is_writable(self) -> bool:
        """Whether this file can store the bake and its bypass."""
        return is_local(self.owner)

    @property
    def is_reported(self) -> bool:
        """False for a bake that was never made and would save little. It is still built."""
        return True

    @property
    def can_bypass(self) -> bool:
        """Whether this file can store the bypass."""
        return self.is_writable

    def covers_frames(self, frames: range) -> bool:
        """Return whether a current bake is also valid for a render of `frames`."""
        is_inside = self.scene.frame_start <= frames[0] <= frames[-1] <= self.scene.frame_end
        return is_inside or not self.follows_frame_range

    @abstractmethod
    def get_stale_reason(self) -> str | None:
        """Compare the bake with the scene, which can be slow. The result completes a sentence on `label`.

        Invalid data raises `SightlineError`.
        """

    @abstractmethod
    def iter_compute_steps(self, directory: Path | None) -> Task[object]:
        """Return the argument for `store_result`, and leave the .blend's data as it was.

        A worker process passes `directory`, which is new and outlives it: the result is then pickled, and
        its files go in there.
        """

    @abstractmethod
    def store_result(self, result: object) -> None:
        """Replace the bake of this scene, and of no other. It runs in a `Transaction`."""

    def discard_result(self, result: object) -> None:  # noqa: B027
        """Release what a result holds, after `store_result` has failed."""

    def is_bypassed(self) -> bool:
        """Return whether this scene renders the `fallback` in place of the stored bake."""
        return False

    def set_bypassed(self, is_bypassed: bool) -> None:  # noqa: B027
        """Switch this scene's render, also without the add-on, and keep the bake. It runs in a `Transaction`.

        It is called only if `can_bypass`. `get_stale_reason` ignores the switch.
        """

    def compute_probe(self, frames: list[int]) -> list[float]:
        """Return a fingerprint of the inputs at `frames`, on which a worker and the open scene must agree.

        It blocks the interface, so it must be quick.
        """
        return compute_object_probe(self.scene, self.get_watched_objects(), frames)

    def get_scene_values(self, values: object) -> object:
        """Return the scene's settings that the bake reads. `values` has all that any bake can read."""
        return values

    def get_watched_values(self) -> object:
        """Return the settings that a script can change with no depsgraph update, for a comparison by `==`."""
        return None

    def iter_bake_steps(self) -> Task[None]:
        result = yield from self.iter_compute_steps(None)
        try:
            with Transaction():
                self.apply_result(result)
        except BaseException:
            self.discard_result(result)
            raise

    def apply_result(self, result: object) -> None:
        self.store_result(result)
        if self.is_bypassed():
            self.set_bypassed(False)

    def get_watched_objects(self) -> Iterable[Object]:
        """Return the objects whose edits make the bake dirty."""
        return ()

    def get_watched_blocks(self) -> Iterable[ID]:
        """Return fewer data-blocks, if most updates of the watched objects cannot change the bake."""
        return self.get_watched_objects()


type AnyBake = Bake[Object] | Bake[Scene]
