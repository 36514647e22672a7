"""Tells a refresh that no user has asked for it.

An automatic refresh replaces none of the user's data-blocks, deletes nothing that holds the user's choices,
and keeps a render setting that the user has lowered. It reports what it leaves to the Refresh operator.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..findings import REFRESH, Finding


@dataclass
class _State:
    is_automatic: bool = False
    refresh_count: int = 0
    findings: dict[Finding, None] = field(default_factory=dict)


_state = _State()


@contextmanager
def enter_automatic_mode() -> Iterator[None]:
    previous, _state.is_automatic = _state.is_automatic, True
    try:
        yield
    finally:
        _state.is_automatic = previous


def is_automatic() -> bool:
    return _state.is_automatic


def defer_to_refresh(message: str) -> None:
    """Report a step that an automatic update has skipped, and that the Refresh operator makes."""
    _state.findings[Finding(message, REFRESH)] = None


def get_deferred_findings() -> list[Finding]:
    return list(_state.findings)


def get_refresh_count() -> int:
    return _state.refresh_count


def record_refresh() -> None:
    """A refresh of the whole file, or another file, outdates the deferred findings and every index."""
    _state.refresh_count += 1
    _state.findings.clear()
