"""The modifier after the last one that a cache replaces."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Tree
from ._cache import IS_CACHED_ITEM, get_held_cache
from ._strands import RESOLUTION, disable_warnings


class Load(GeometryGroup):
    """Output the cache that the Hold modifier has passed on, or else the live groom."""

    _name = "Sightline Hair Load"

    def build(self, tree: Tree) -> None:
        hair = tree.inputs.geometry("Geometry")
        held = get_held_cache(hair)
        restored = g.SetSplineResolution(held.item, resolution=g.NamedAttribute.integer(RESOLUTION)).o.curve
        has_surface = disable_warnings(g.GetBundleItem.object(held.bundle, "surface_object")).o.exists
        bundle = has_surface.switch.bundle(held.item.bundle(), held.bundle)
        cached = restored.set_bundle(bundle.store(IS_CACHED_ITEM, g.Boolean(True)))
        held.exists.switch.geometry(hair, cached) >> tree.outputs.geometry("Geometry")


ASSET = Load
