"""The slot reader for one entry of a hole's table of open instances."""

from nodebpy import shader as s

from .._shared.coordinates import add_slot_inputs
from .._shared.groups import ShaderGroup, Tree

# As in addon/effects/dissolve/instances.py. A power of two keeps the product exact.
_ID_RANGE = 65536.0


class OpeningSlot(ShaderGroup):
    """Add this entry to Opening if it is that of the shaded instance."""

    _name = "Sightline Opening Slot"

    def build(self, tree: Tree) -> None:
        entry, instance_id = add_slot_inputs(tree, "Entry", "The instance's Random, multiplied by 65536")
        opening = tree.inputs.vector("Opening", description="X: amount. Y: solid. Z: uses the depth test")
        is_match = s.Math.compare(s.ObjectInfo().o.random * _ID_RANGE, instance_id, 0.01)
        (opening + entry.scale(is_match)) >> tree.outputs.vector("Opening")


ASSET = OpeningSlot
