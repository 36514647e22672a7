"""Linked data: what can be edited, and what is missing from its library."""

import bpy
from bpy.types import ID

from ..errors import SightlineError
from ..storage.records import is_local

CACHE_NAME = "Sightline Cache"  # Of a linked data-block that only adds speed, and that a bake replaces.
# A missing material or image changes no bake.
_COLLECTION_NAMES = ("objects", "collections", "meshes", "curves", "hair_curves", "armatures", "actions")


def require_local(block: ID) -> None:
    if not is_local(block):
        raise SightlineError(f'"{block.name}" is linked from another file. Do this there, or make it local')


def get_missing_data_error() -> str | None:
    for name in _COLLECTION_NAMES if bpy.data.libraries else ():
        missing = (block for block in getattr(bpy.data, name) if block.is_missing)
        if block := next((block for block in missing if not block.name.startswith(CACHE_NAME)), None):
            return f'"{block.name}" is missing from the library "{block.library.filepath}"'
    return None


def require_no_missing_data() -> None:
    """No bake can be built or compared while linked geometry or animation is missing."""
    if error := get_missing_data_error():
        raise SightlineError(error)
