"""Whether the open file has any effect. Handlers do nothing in a file that has none."""

from functools import lru_cache

import bpy

from ..storage.records import has_any_record
from .automatic import get_refresh_count


def search_effects() -> bool:
    """An effect that applies to no object yet has a record on an object, but no node group."""
    return has_any_record(bpy.data.node_groups) or has_any_record(bpy.data.objects)


def has_effects() -> bool:
    """Return `search_effects()` from a cache. Only a refresh or loaded data-blocks change the result."""
    return _search_once(get_refresh_count())


def clear_cache() -> None:
    _search_once.cache_clear()


@lru_cache(maxsize=1)
def _search_once(_refresh_count: int) -> bool:
    return search_effects()
