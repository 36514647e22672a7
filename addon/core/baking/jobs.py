"""A worker process that compares and computes bakes in a snapshot of the open file.

The two processes exchange files, so the open Blender needs no thread and never waits for a pipe.
"""

import pickle
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import bpy

from ..errors import SightlineError
from ..render import process
from ..transaction import Transaction
from .bakes import AnyBake
from .directories import create_shared_directory
from .probes import get_probe_frames
from .tasks import run_task

_EXCHANGE_NAME = "exchange"  # A subdirectory that is deleted when the job ends. The bakes' files are not.

type BakeAddress = tuple[str, str, str]  # The names of the class, the owner and the scene.


class Compared(NamedTuple):
    index_in_job: int
    stale_reason: str | None
    matching_result: object  # The candidate that makes the bake current, or None.
    probe_frames: list[int]
    probe: list[float]


class Computed(NamedTuple):
    index_in_job: int
    result: object


class Failed(NamedTuple):
    index_in_job: int
    message: str


type Message = Compared | Computed | Failed


def get_address(bake: AnyBake) -> BakeAddress:
    return type(bake).__name__, bake.owner.name_full, bake.scene.name_full


class BakeJob:
    """The open Blender's side. `entry_module` has a function `main` that calls `run_worker`."""

    def __init__(
        self, candidates: Mapping[AnyBake, list[object] | None], directory: Path, entry_module: str
    ) -> None:
        """`candidates` has the earlier results to try for each bake, before it is computed again.

        A bake with None is only compared.
        """
        self._exchange, self._read_count = directory / _EXCHANGE_NAME, 0
        self._exchange.mkdir(parents=True)
        snapshot = self._exchange / "snapshot.blend"
        try:
            # A save would run every add-on's handlers, render a preview and postpone the autosave.
            bpy.data.libraries.write(
                str(snapshot), {bake.scene for bake in candidates}, path_remap="ABSOLUTE"
            )
            requests = [(get_address(bake), results) for bake, results in candidates.items()]
            _write_file(self._exchange / "requests", requests)
            self._process = process.start_module(entry_module, snapshot, self._exchange / "log")
        except BaseException:
            shutil.rmtree(directory, ignore_errors=True)
            raise

    @property
    def progress(self) -> float:
        with suppress(OSError, ValueError):
            return float((self._exchange / "progress").read_text())
        return 0.0

    def is_running(self) -> bool:
        return self._process.poll() is None

    def wait_for_exit(self) -> None:
        self._process.wait()

    def iter_new_messages(self) -> Iterator[Message]:
        while (path := self._exchange / f"message {self._read_count}").exists():
            self._read_count += 1
            yield pickle.loads(path.read_bytes())

    def get_exit_cause(self) -> str:
        log = (self._exchange / "log").read_text(errors="replace")
        return process.find_error_line(log, self._process.wait())

    def stop_worker(self) -> None:
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._exchange, ignore_errors=True)


def run_worker(all_bakes: Iterable[AnyBake]) -> None:
    """The worker's side, with the snapshot open."""
    exchange = Path(bpy.data.filepath).parent
    by_address = {get_address(bake): bake for bake in all_bakes}
    requests, message_numbers = pickle.loads((exchange / "requests").read_bytes()), count()
    for index, (address, candidates) in enumerate(requests):

        def report_progress(fraction: float, index: int = index) -> None:
            (exchange / "progress").write_text(str((index + fraction) / len(requests)))

        for message in _iter_messages(index, by_address.get(address), candidates, report_progress):
            _write_file(exchange / f"message {next(message_numbers)}", message)


def _iter_messages(
    index: int,
    bake: AnyBake | None,
    candidates: list[object] | None,
    report_progress: Callable[[float], None],
) -> Iterator[Message]:
    try:
        if bake is None:
            raise SightlineError("its data is missing from the copy of the file")
        reason, frames = bake.get_stale_reason(), get_probe_frames(bake.scene)
        matching = next((each for each in candidates or () if reason and _try_result(bake, each)), None)
        reason = reason if matching is None else None
        yield Compared(index, reason, matching, frames, bake.compute_probe(frames))
        if reason and candidates is not None:
            directory = create_shared_directory(Path(bpy.data.filepath).parents[1] / str(index))
            yield Computed(index, result := run_task(bake.iter_compute_steps(directory), report_progress))
            with Transaction():
                bake.apply_result(result)  # A later bake can read this one.
    except SightlineError as error:
        yield Failed(index, str(error))


def _try_result(bake: AnyBake, result: object) -> bool:
    """Store `result` in the snapshot, and return whether the bake is then current."""
    with suppress(SightlineError, OSError):  # Its files have been deleted.
        with Transaction():
            bake.apply_result(result)
        return bake.get_stale_reason() is None
    return False


def _write_file(path: Path, content: object) -> None:
    """The other process sees the whole file or none."""
    (partial_path := path.with_suffix(".part")).write_bytes(pickle.dumps(content))
    partial_path.replace(path)
