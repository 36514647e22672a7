"""Makes a render depsgraph evaluate the transforms of objects that do not render."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import bpy
from bpy.types import CopyLocationConstraint, Object

from .objects import create_helper
from .rna.values import require_type


@contextmanager
def create_anchor(objects: Iterable[Object]) -> Iterator[Object]:
    """Yield a temporary empty that depends on `objects`. Open the depsgraph with `includes_hidden`."""
    anchor = create_helper(".Sightline Anchor", None)
    try:
        for obj in objects:
            require_type(anchor.constraints.new("COPY_LOCATION"), CopyLocationConstraint).target = obj
        yield anchor
    finally:
        bpy.data.objects.remove(anchor)
