"""Inserted into hair materials that use a strand's Random value."""

from nodebpy import shader as s

from .._shared.groups import ShaderGroup, Tree
from ._strands import RANDOM


class StrandRandom(ShaderGroup):
    """Output a per-strand Random value that is stable when other strands are culled."""

    _name = "Sightline Strand Random"

    def build(self, tree: Tree) -> None:
        tree.inputs.float(
            "Replaces", description="The Curves Info node that Remove reconnects", hide_value=True
        )
        stored_random = s.Attribute.geometry(RANDOM).o.factor
        s.Mix.float(stored_random > 0.5, s.CurvesInfo().o.random, stored_random - 1.0) >> tree.outputs.float(
            "Random"
        )


ASSET = StrandRandom
