"""Reads one property of every item of a collection in one call, without NumPy."""

from array import array
from typing import Any


def read_session_uids(blocks: Any) -> "array[int]":
    uids = array("i", [0]) * len(blocks)
    blocks.foreach_get("session_uid", uids)
    return uids


def read_flags(items: Any, name: str) -> bytes:
    """Return a Boolean property as one byte for each item."""
    flags = bytearray(len(items))
    if flags:
        items.foreach_get(name, memoryview(flags).cast("?"))
    return bytes(flags)
