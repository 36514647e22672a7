"""How the Hold modifier passes a cache through the modifiers that it replaces."""

from nodebpy import geometry as g

from .._shared.groups import Socket
from ._strands import disable_warnings

CACHE_ITEM = "sightline_cache"  # A bundle item: the cached strands, on geometry that is otherwise empty.
IS_CACHED_ITEM = "sightline_cached"  # A bundle item: these strands come from a cache.


def get_held_cache(hair: Socket) -> Socket:
    """Return the outputs `item` and `exists` for the cache in the bundle of `hair`."""
    return disable_warnings(g.GetBundleItem.geometry(hair.bundle(), CACHE_ITEM, remove=True)).o
