"""Inserted into the materials of converted particle hair that use Generated coordinates."""

from nodebpy import shader as s

from .._shared.groups import ShaderGroup, Tree

_GENERATED = "sightline_generated"  # The coordinates plus _OFFSET, so that 0 means absent.
_OFFSET = 16.0


class StrandGenerated(ShaderGroup):
    """Output the emitter's Generated coordinates at a strand's root, as particle hair has them."""

    _name = "Sightline Strand Generated"

    def build(self, tree: Tree) -> None:
        tree.inputs.vector(
            "Replaces", description="The Texture Coordinate node that Remove reconnects", hide_value=True
        )
        stored = s.Attribute.geometry(_GENERATED).o.vector
        s.Mix.vector(
            stored.length() > 0.0, s.TextureCoordinate().o.generated, stored - (_OFFSET,) * 3
        ) >> tree.outputs.vector("Generated")


ASSET = StrandGenerated
