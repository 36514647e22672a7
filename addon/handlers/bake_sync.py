"""Makes each bake's bypass follow what is known about it, so that a stale bake never looks current."""

import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import bpy
from bpy.types import Scene

from .. import registry
from ..api.operations import is_file_outdated, open_automatic_transaction, upgrade_file
from ..core.baking import jobs, operations
from ..core.baking.bakes import AnyBake, Fallback
from ..core.baking.dirty_tracking import (
    DOUBTFUL_STATES,
    BakeState,
    DirtyBakesRecord,
    get_baselines,
    suspend_tracking,
)
from ..core.baking.states import BakeStates, widen_frame_ranges
from ..core.baking.tasks import run_task
from ..core.findings import BAKE, Finding
from ..core.scene.linked_data import get_missing_data_error
from ..core.scene.render_state import get_editable_scenes
from ..core.scene.session_inputs import filter_session_dependent, has_frame_handlers
from ..core.storage.records import create_record, delete_record, find_record

WORKER_MODULE = "addon.cli.bake_worker"


def read_states(scenes: Iterable[Scene]) -> dict[AnyBake, BakeState]:
    states = BakeStates()
    return {bake: states.get_state(bake) for scene in scenes for bake in registry.get_bakes(scene)}


def sync_bakes(
    scenes: Iterable[Scene], compared_fallbacks: Collection[Fallback] = ()
) -> dict[AnyBake, BakeState]:
    """Compare the dirty bakes that have one of `compared_fallbacks`, and set every bypass."""
    bakes = [bake for scene in scenes for bake in registry.get_bakes(scene)]
    with suspend_tracking(), widen_frame_ranges(bakes):
        states = BakeStates()
        result = {bake: states.get_state(bake) for bake in bakes}
        if bpy.app.is_job_running("RENDER") or get_missing_data_error():
            return result
        for bake in (bake for bake in result if bake.fallback in compared_fallbacks):
            if result[bake] is BakeState.DIRTY:
                operations.compare_bake(bake, states)
                result[bake] = states.get_state(bake)
            if result[bake] is BakeState.STALE and bake.fallback is Fallback.REBUILD and bake.is_writable:
                store_result(bake, run_task(bake.iter_compute_steps(None)))
                result[bake] = states.set_state(bake, BakeState.CURRENT).state
    _set_bypasses(result)
    return result


def has_session_inputs(bake: AnyBake) -> bool:
    """Return whether a worker process can evaluate the inputs of `bake` differently from this process."""
    return has_frame_handlers() or bool(filter_session_dependent(list(bake.get_watched_objects())))


def _set_bypasses(states: dict[AnyBake, BakeState]) -> None:
    if changes := operations.get_bypass_changes(states):
        with _open_write():
            for bake, is_bypassed in changes.items():
                bake.set_bypassed(is_bypassed)


def _compare_in_worker(bakes: list[AnyBake]) -> dict[AnyBake, BakeState]:
    """Wait for a worker process to compare `bakes`, and return the states that it has confirmed."""
    with tempfile.TemporaryDirectory() as directory:
        job = jobs.BakeJob(dict.fromkeys(bakes), Path(directory, "job"), WORKER_MODULE)
        try:
            job.wait_for_exit()
            messages = [each for each in job.iter_new_messages() if isinstance(each, jobs.Compared)]
        finally:
            job.stop_worker()
    states, result = BakeStates(), {}
    for message in messages:
        bake, reason = bakes[message.index_in_job], message.stale_reason
        result[bake] = BakeState.STALE if reason else BakeState.CURRENT
        states.set_state(
            bake, result[bake], operations.create_stale_finding(bake, reason) if reason else None
        )
    return result


def _sync_during_render(states: dict[AnyBake, BakeState]) -> None:
    """Update `states` and set every bypass. No render depsgraph can be opened, not even for a probe."""
    dirty = (bake for bake, state in states.items() if state is BakeState.DIRTY)
    if bakes := [bake for bake in dirty if bake.fallback is Fallback.MARKER and not has_session_inputs(bake)]:
        with suppress(OSError, RuntimeError):  # The saved file then lists these bakes as dirty.
            states |= _compare_in_worker(bakes)
    _set_bypasses(states)


def store_result(bake: AnyBake, result: object) -> None:
    with _open_write():
        bake.apply_result(result)


@contextmanager
def _open_write() -> Iterator[None]:
    """The node groups of an earlier version lack the bypass, so the first write upgrades the file."""
    with suspend_tracking(), open_automatic_transaction():
        upgrade_file()
        yield


def get_bake_findings(states: dict[AnyBake, BakeState]) -> list[Finding]:
    """Describe the bakes of `sync_bakes` that are not known to be current, with no comparison."""
    findings = []
    for bake in (bake for bake, state in states.items() if state in DOUBTFUL_STATES and bake.is_reported):
        baseline = get_baselines().get(bake.key)
        consequence = ", so the render does without it" if bake.is_bypassed() else ""
        findings.append(
            (baseline and baseline.finding) or Finding(f"{bake.label} may be stale{consequence}", BAKE)
        )
    return findings


def prepare_save() -> list[str]:
    """Return the labels of the bakes whose absence changes the saved file's picture.

    An artist's save does not wait for a bake whose bypass gives the same picture.
    """
    skipped = set() if bpy.app.background else {Fallback.EQUIVALENT}
    states = sync_bakes(scenes := get_editable_scenes(), set(Fallback) - skipped)
    if bpy.app.is_job_running("RENDER") and not get_missing_data_error():
        _sync_during_render(states)
    for scene in scenes:
        doubtful = (bake for bake, state in states.items() if state in DOUBTFUL_STATES)
        if labels := [bake.label for bake in doubtful if bake.scene == scene]:
            create_record(scene, DirtyBakesRecord).labels = labels
    stale = (bake for bake, state in states.items() if state is BakeState.STALE)
    return [bake.label for bake in stale if bake.fallback not in skipped]


def read_saved_states() -> None:
    """Trust the bakes that the file does not list as dirty. In the interface, a worker also verifies them."""
    states, is_verified = BakeStates(), not (bpy.app.background or is_file_outdated())
    for scene in get_editable_scenes():
        labels = record.labels if (record := find_record(scene, DirtyBakesRecord)) else []
        delete_record(scene, DirtyBakesRecord)
        for bake in registry.get_bakes(scene):
            if bake.label not in labels and not bake.is_bypassed():
                states.set_state(bake, BakeState.UNVERIFIED if is_verified else BakeState.CURRENT)
