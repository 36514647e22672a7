"""The objects whose Geometry Nodes can assign materials, and a guard for reading those.

Deleting a material clears it from Geometry Nodes, but Blender does not evaluate their objects again. Their
geometry then keeps a pointer to freed memory, and reading that from Python corrupts the heap.
"""

import bpy
from bpy.types import Object

from ..scene.rna.arrays import read_session_uids

_known_uids: set[int] = set()


def can_generate_faces(obj: Object) -> bool:
    return obj.type != "CURVES" and any(modifier.type == "NODES" for modifier in obj.modifiers)


def record_materials(*, replaces_known: bool = False) -> None:
    """Call this whenever Blender can have evaluated a new material."""
    if replaces_known:
        _known_uids.clear()
    _known_uids.update(read_session_uids(bpy.data.materials))


def tag_stale_geometry() -> None:
    """If a material has been deleted, make the next evaluation run all Geometry Nodes again."""
    if _known_uids.difference(read_session_uids(bpy.data.materials)):
        for obj in filter(can_generate_faces, bpy.data.objects):
            obj.update_tag(refresh={"DATA"})
    record_materials(replaces_known=True)
