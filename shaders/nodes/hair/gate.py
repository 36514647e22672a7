"""Inserted before a group that would generate strands or drop the bundle while a cache replaces it."""

from .._shared.groups import GeometryGroup, Tree
from ._cache import get_held_cache


class Gate(GeometryGroup):
    """Find whether a cache replaces the wrapped group."""

    _name = "Sightline Hair Gate"

    def build(self, tree: Tree) -> None:
        hair = tree.inputs.geometry("Geometry")
        get_held_cache(hair).exists >> tree.outputs.boolean("Is Held")


ASSET = Gate
