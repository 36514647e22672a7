"""Bakes in one worker process while the artist goes on, and stores each result that still fits the scene."""

import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

import bpy

from .. import registry
from ..core.baking import dirty_tracking, jobs
from ..core.baking.bakes import AnyBake, Fallback
from ..core.baking.directories import get_unsaved_directory
from ..core.baking.dirty_tracking import BakeKey, BakeState, Baseline, suspend_tracking
from ..core.baking.operations import create_stale_finding
from ..core.baking.states import BakeStates
from ..core.errors import SightlineError
from ..core.findings import BAKE, Finding
from ..core.numeric.fingerprints import matches_fingerprint
from ..core.scene.linked_data import get_missing_data_error
from ..core.scene.render_state import get_editable_scenes
from ..ui.preferences import is_background_bake_enabled
from ..ui.scene.progress import progress
from . import bake_sync
from .events import events

_MIN_PAUSE_SECONDS = 1.0
_PAUSE_FACTOR = 10  # Writing the snapshot blocks the interface, for at most a tenth of the time.
_KEPT_RESULT_COUNT = 3
_KEPT_DIRECTORY_COUNT = 32  # Of unused bakes, to which undo can return. It is Blender's default step count.


@dataclass
class _Scheduler:
    job: jobs.BakeJob | None = None
    # The bakes that the worker has not finished, by their index in the job.
    pending: dict[int, tuple[BakeKey, Baseline]] = field(default_factory=dict)
    names: set[tuple[int, str]] = field(default_factory=set)  # Of the watched objects, in the snapshot.
    results: dict[BakeKey, list[object]] = field(default_factory=dict)  # The latest first.
    undone_keys: set[BakeKey] = field(default_factory=set)  # The bakes whose result undo can have dropped.
    is_requested: bool = False
    pause_seconds: float = _MIN_PAUSE_SECONDS
    directories: list[Path] = field(default_factory=list)


_scheduler = _Scheduler()


def request_bakes() -> None:
    _scheduler.is_requested = True


def restore_results() -> None:
    """Call it after undo. No undo step stores a result, so an unrelated undo would bring the stripes back."""
    _scheduler.undone_keys = set(_scheduler.results)
    for key, bake in _get_bakes().items():
        if key in _scheduler.results and bake.fallback is Fallback.MARKER and bake.is_bypassed():
            with suppress(SightlineError, OSError):  # The worker then computes it again.
                bake_sync.store_result(bake, _scheduler.results[key][0])


def start_worker() -> None:
    """Start a worker for the bakes that need one, if edits have paused for long enough."""
    is_paused = time.monotonic() > events.edit_timestamp + _scheduler.pause_seconds
    if _scheduler.job or not (_scheduler.is_requested and is_paused and is_background_bake_enabled()):
        return
    _scheduler.is_requested, states, start = False, BakeStates(), time.monotonic()
    baselines = {bake: states.find_baseline(bake) for bake in _get_bakes().values() if bake.can_bypass}
    selected = {
        bake: baseline or states.set_state(bake, BakeState.DIRTY)
        for bake, baseline in baselines.items()
        if baseline is None or not (baseline.is_attempted or baseline.state is BakeState.CURRENT)
    }
    if not selected or get_missing_data_error():
        return
    for baseline in selected.values():
        baseline.is_attempted = True
    _delete_old_directories()
    _scheduler.directories.append(directory := get_unsaved_directory() / uuid4().hex[:8])
    candidates = {bake: _get_candidates(bake) for bake in selected}
    try:
        _scheduler.job = jobs.BakeJob(candidates, directory, bake_sync.WORKER_MODULE)
    except (OSError, RuntimeError) as error:
        for bake, baseline in selected.items():
            _record_failure(bake, baseline, str(error))
        return
    _scheduler.pending = dict(enumerate((bake.key, baseline) for bake, baseline in selected.items()))
    _scheduler.names = _read_names(selected)
    _scheduler.pause_seconds = max(_MIN_PAUSE_SECONDS, _PAUSE_FACTOR * (time.monotonic() - start))
    progress.show_fraction(0.0)


def poll_worker(*, can_write: bool) -> None:
    if (job := _scheduler.job) is None:
        return
    baselines = dirty_tracking.get_baselines()
    is_outdated = any(baselines.get(key) is not baseline for key, baseline in _scheduler.pending.values())
    if is_outdated or bpy.app.is_job_running("RENDER") or not is_background_bake_enabled():
        _restart_worker()
    elif progress.is_cancelled:
        stop_worker()
    else:
        progress.show_fraction(job.progress)
        if can_write:
            _read_messages(job)


def stop_worker() -> None:
    if job := _scheduler.job:
        job.stop_worker()
        _scheduler.job, _scheduler.pending = None, {}
        progress.show_fraction(None)


def _get_candidates(bake: AnyBake) -> list[object] | None:
    if not bake.is_writable:
        return None
    return _scheduler.results[bake.key] if bake.key in _scheduler.undone_keys else []


def _restart_worker() -> None:
    for _, baseline in _scheduler.pending.values():
        baseline.is_attempted = False
    request_bakes()
    stop_worker()


def _get_bakes() -> dict[BakeKey, AnyBake]:
    """Python's references to data-blocks do not survive undo, so a job holds only keys."""
    return {bake.key: bake for scene in get_editable_scenes() for bake in registry.get_bakes(scene)}


def _read_messages(job: jobs.BakeJob) -> None:
    has_exited = not job.is_running()
    messages = list(job.iter_new_messages())
    if has_exited:
        cause = job.get_exit_cause()
        messages += [jobs.Failed(index, f"its process ended with {cause}") for index in _scheduler.pending]
    if not messages:
        return
    bakes, states = _get_bakes(), BakeStates()
    pending_bakes = (bakes[key] for key, _ in _scheduler.pending.values() if key in bakes)
    if _read_names(pending_bakes) - _scheduler.names:
        _restart_worker()
        return
    for message in (each for each in messages if each.index_in_job in _scheduler.pending):
        key, baseline = _scheduler.pending[message.index_in_job]
        is_finished = True
        if (bake := bakes.get(key)) and states.find_baseline(bake) is baseline:
            try:
                is_finished = _apply_message(message, bake, baseline, states)
            except (SightlineError, OSError) as error:
                _record_failure(bake, baseline, str(error))
        if is_finished:
            del _scheduler.pending[message.index_in_job]
    if not _scheduler.pending:
        stop_worker()


def _apply_message(message: jobs.Message, bake: AnyBake, baseline: Baseline, states: BakeStates) -> bool:
    """Return whether the worker has finished with `bake`."""
    match message:
        case jobs.Failed(message=cause):
            raise SightlineError(cause)
        case jobs.Compared(stale_reason=reason, matching_result=result):
            _require_same_inputs(message, bake)
            if reason:
                baseline.state, baseline.finding = BakeState.STALE, create_stale_finding(bake, reason)
                return not bake.is_writable
        case jobs.Computed(result=result):
            if bake.fallback is not Fallback.EQUIVALENT:  # Such a result is large, and its loss is invisible.
                results = _scheduler.results.get(bake.key, [])
                _scheduler.results[bake.key] = [result, *results][:_KEPT_RESULT_COUNT]
    if result is not None:
        bake_sync.store_result(bake, result)
    _scheduler.undone_keys.discard(bake.key)
    states.set_state(bake, BakeState.CURRENT)
    return True


def _require_same_inputs(message: jobs.Compared, bake: AnyBake) -> None:
    """A probe restarts a Rendered viewport, so a current bake gets one only if the processes can differ."""
    if message.stale_reason or bake_sync.has_session_inputs(bake):
        with suspend_tracking():
            if not matches_fingerprint(message.probe, bake.compute_probe(message.probe_frames)):
                raise SightlineError("it depends on a Python driver, a handler or a simulation's cache")


def _read_names(bakes: Iterable[AnyBake]) -> set[tuple[int, str]]:
    """A result refers to objects by name, and a rename is no edit to a bake's inputs."""
    return {(obj.session_uid, obj.name_full) for bake in bakes for obj in bake.get_watched_objects()}


def _record_failure(bake: AnyBake, baseline: Baseline, cause: str) -> None:
    """A bake that nothing has touched since the file was opened stays trusted."""
    if baseline.state is not BakeState.UNVERIFIED:
        baseline.finding = Finding(f"{bake.label} cannot be baked in the background: {cause}", BAKE)


def _delete_old_directories() -> None:
    kept = [each for each in _scheduler.directories if any(each.glob("*/*"))][-_KEPT_DIRECTORY_COUNT:]
    used = {parent for path in bpy.utils.blend_paths(absolute=True) for parent in Path(path).parents}
    for directory in set(_scheduler.directories).difference(kept, used):
        shutil.rmtree(directory, ignore_errors=True)
        _scheduler.directories.remove(directory)
