"""Compares, rebuilds and bypasses bakes in this process."""

from collections.abc import Iterable, Mapping
from contextlib import closing

from ..errors import SightlineError
from ..findings import BAKE, Finding
from ..scene.linked_data import require_no_missing_data
from ..transaction import Transaction
from .bakes import AnyBake, Fallback
from .dirty_tracking import DOUBTFUL_STATES, BakeState, suspend_tracking
from .states import BakeStates
from .tasks import Task


def create_stale_finding(bake: AnyBake, reason: str) -> Finding:
    if bake.is_writable:
        return Finding(f"{bake.label} {reason}", BAKE)
    return Finding(f"{bake.label} {reason}. It is linked, so bake it in its own file")


def compare_bake(bake: AnyBake, states: BakeStates) -> Finding | None:
    """Compare `bake` with the scene, which can be slow, and record the result."""
    try:
        with suspend_tracking():
            reason = bake.get_stale_reason()
    except SightlineError as error:
        # The data is invalid, so a bake would refuse it too.
        return states.set_state(bake, BakeState.DIRTY, Finding(str(error))).finding
    if reason:
        finding = create_stale_finding(bake, reason) if bake.is_reported else None
        return states.set_state(bake, BakeState.STALE, finding).finding
    return states.set_state(bake, BakeState.CURRENT).finding


def rebuild_stale_bakes(bakes: Iterable[AnyBake]) -> Task[list[str]]:
    """Rebuild the stale ones of `bakes` in order, since one may read another. Returns their labels.

    A bake that is current but bypassed is switched back on, and counts as rebuilt.
    """
    bakes = [bake for bake in bakes if bake.is_writable or bake.fallback is not Fallback.EQUIVALENT]
    labels, states = [], BakeStates()
    if bakes:
        require_no_missing_data()
    with suspend_tracking():
        for index, bake in enumerate(bakes):
            if bake.get_stale_reason():
                with closing(bake.iter_bake_steps()) as task:
                    for fraction in task:
                        yield (index + fraction) / len(bakes)
                labels.append(bake.label)
            elif bake.can_bypass and bake.is_bypassed():
                with Transaction():
                    bake.set_bypassed(False)
                labels.append(bake.label)
            states.set_state(bake, BakeState.CURRENT)
    return labels


def get_bypass_changes(states: Mapping[AnyBake, BakeState]) -> dict[AnyBake, bool]:
    """Return the argument of `set_bypassed` for each bake whose switch does not match its state."""
    changes = {}
    for bake, state in states.items():
        is_undecided = state is BakeState.DIRTY and bake.fallback is Fallback.MARKER
        if bake.can_bypass and bake.fallback is not Fallback.REBUILD and not is_undecided:
            is_bypassed = state in DOUBTFUL_STATES
            changes |= {bake: is_bypassed} if is_bypassed != bake.is_bypassed() else {}
    return changes
