"""Fault injection: an operation that fails at any point must leave the file as it was."""

import random
from contextlib import contextmanager
from unittest import mock

import bpy
import pytest
from bl_ext.user_default.sightline.addon.core import transaction
from bl_ext.user_default.sightline.addon.core.transaction import Transaction

from . import snapshots


class InjectedError(Exception):
    pass


@contextmanager
def inject_fault(write_index=None):
    """Raise after the write with this index, or with None just before the first commit that has writes.

    Yields a list that gains an item for each write.
    """
    writes, add_inverse, exit_transaction = [], Transaction.add_inverse, Transaction.__exit__

    def add_and_fail(self, *arguments):
        add_inverse(self, *arguments)
        writes.append(None)
        if len(writes) - 1 == write_index:
            raise InjectedError

    def fail_and_exit(self, error_type, error, traceback):
        if error is None and write_index is None and writes and transaction._open_transactions == [self]:
            exit_transaction(self, InjectedError, InjectedError(), None)
            raise InjectedError
        exit_transaction(self, error_type, error, traceback)

    with mock.patch.multiple(Transaction, add_inverse=add_and_fail, __exit__=fail_and_exit):
        yield writes


def assert_atomic(operation, fault_count=2):
    """Fail `operation` before its commit and after some seeded writes, then let it complete."""
    before = snapshots.capture_snapshot()
    with inject_fault() as writes, pytest.raises(InjectedError):
        operation()
    assert snapshots.find_differences(before) == {}, "after a fault before the commit"
    for index in random.Random(0).sample(range(len(writes)), min(fault_count, len(writes))):
        with inject_fault(index), pytest.raises(InjectedError):
            operation()
        assert snapshots.find_differences(before) == {}, f"after a fault at write {index} of {len(writes)}"
    result = operation()
    assert snapshots.find_differences(before), "the operation must change the file"
    return result


def assert_writes_nothing(operation):
    """Neither the state nor the identity of any data-block changes, and no write is registered."""
    before, session_uids = snapshots.capture_snapshot(), {block.session_uid for block in bpy.data.all_ids}
    with Transaction() as opened:
        result = operation()
        assert opened.write_count == 0
    assert {block.session_uid for block in bpy.data.all_ids} == session_uids
    assert snapshots.find_differences(before) == {}
    return result
