"""Transactions: an operation completes or changes nothing.

A write to existing data registers its inverse with `on_rollback`, and a deletion waits for the commit.
A data-block that is created in the transaction needs no inverses, because a rollback deletes it.
With no open transaction, writes and deletions take effect at once.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from types import TracebackType
from typing import Self

import bpy
from bpy.types import ID, bpy_struct

from .scene.rna.arrays import read_session_uids
from .scene.rna.values import require_value


@dataclass
class _Journal:
    """The state that nested transactions share with the outermost one."""

    deleted_blocks: set[ID] = field(default_factory=set)
    commit_actions: list[Callable[[], object]] = field(default_factory=list)


_open_transactions: list["Transaction"] = []


class Transaction:
    """A context manager. A nested transaction rolls back by itself, and commits with the outermost one.

    A generator must not yield inside one, because handlers and other operators run between its steps.
    """

    def __init__(self) -> None:
        # Each inverse, with the `session_uid` of the data-block that it restores, or 0 for the journal.
        self._inverses: list[tuple[Callable[[], object], int]] = []

    def __enter__(self) -> Self:
        self._journal = _open_transactions[-1]._journal if _open_transactions else _Journal()
        self._last_session_uid = _get_last_session_uid()
        _open_transactions.append(self)
        return self

    def __exit__(
        self, error_type: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        _open_transactions.pop()
        if error is not None:
            self._roll_back()
        elif _open_transactions:
            parent = _open_transactions[-1]
            parent._inverses += [each for each in self._inverses if each[1] <= parent._last_session_uid]
        else:
            self._commit_changes()

    @property
    def write_count(self) -> int:
        """The number of writes so far to data that is older than the transaction, deletions included."""
        return sum(session_uid > 0 for _, session_uid in self._inverses) + len(self._journal.deleted_blocks)

    def add_inverse(self, inverse: Callable[[], object], session_uid: int = 0) -> None:
        self._inverses.append((inverse, session_uid))

    def _commit_changes(self) -> None:
        if self._journal.deleted_blocks:
            bpy.data.batch_remove(list(self._journal.deleted_blocks))
        # An action that was scheduled several times runs once, at its last position.
        for action in reversed(dict.fromkeys(reversed(self._journal.commit_actions))):
            action()

    def _roll_back(self) -> None:
        # Inverses call the same functions as writes, and must not register inverses in a parent.
        with suspend_inverses(), ExitStack() as stack:
            stack.callback(self._delete_new_blocks)
            for inverse, _ in self._inverses:
                stack.callback(inverse)

    def _delete_new_blocks(self) -> None:
        blocks, restored_uids = list(bpy.data.all_ids), {session_uid for _, session_uid in self._inverses}
        for block in (block for block in blocks if block.session_uid in restored_uids):
            block.update_tag()
        if new_blocks := [block for block in blocks if block.session_uid > self._last_session_uid]:
            bpy.data.batch_remove(new_blocks)


@contextmanager
def suspend_inverses() -> Iterator[None]:
    """Write as if no transaction were open, for a struct that an earlier inverse removes whole."""
    suspended = _open_transactions[:]
    _open_transactions.clear()
    try:
        yield
    finally:
        _open_transactions.extend(suspended)


def needs_inverse(struct: bpy_struct) -> bool:
    """Return whether a transaction is open and `struct` belongs to a data-block that is older than it."""
    if not _open_transactions or (block := struct.id_data) is None:
        return False
    return block.session_uid <= _open_transactions[-1]._last_session_uid


def on_rollback(struct: bpy_struct, inverse: Callable[[], object]) -> None:
    """Register the inverse of a write to `struct` that has just been made."""
    if needs_inverse(struct):
        _open_transactions[-1].add_inverse(inverse, require_value(struct.id_data).session_uid)


def on_commit(action: Callable[[], object]) -> None:
    """Run `action` after the deferred deletions. It must not refuse, because nothing can roll it back."""
    if not _open_transactions:
        action()
        return
    transaction = _open_transactions[-1]
    transaction._journal.commit_actions.append(action)
    transaction.add_inverse(transaction._journal.commit_actions.pop)


def defer_deletion(blocks: Iterable[ID]) -> None:
    """Delete `blocks` at the commit. Call `scene.blocks.delete_blocks`, which also detaches them."""
    blocks = {block for block in blocks if not is_deleted(block)}
    if not blocks:
        return
    if not _open_transactions:
        bpy.data.batch_remove(list(blocks))
        return
    transaction = _open_transactions[-1]
    transaction._journal.deleted_blocks |= blocks
    transaction.add_inverse(partial(transaction._journal.deleted_blocks.difference_update, blocks))


def is_deleted(block: object) -> bool:
    """Return whether `block` is waiting for the commit to delete it."""
    return bool(_open_transactions) and block in _open_transactions[-1]._journal.deleted_blocks


def is_transaction_open() -> bool:
    return bool(_open_transactions)


def _get_last_session_uid() -> int:
    """Blender numbers data-blocks in creation order, embedded ones included, so any new one is above this."""
    data = bpy.data
    embedded = [owner.node_tree for owner in (*data.materials, *data.worlds, *data.lights)]
    blocks = [*filter(None, embedded), *(scene.collection for scene in data.scenes)]
    return max(max(read_session_uids(data.all_ids)), *map(attrgetter("session_uid"), blocks))
