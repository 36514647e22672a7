"""Which objects can change during the shot. A bake evaluates the others once."""

from collections.abc import Iterable

import bpy
from bpy.types import ID, GeometryNodeTree, Object

from ...core.scene.rna.application import get_animation_data
from ...core.scene.session_inputs import has_frame_handlers

# The result of each follows from its settings and from the data-blocks that it points to.
_STATIC_MODIFIER_TYPES = frozenset(
    {
        *("ARMATURE", "ARRAY", "BEVEL", "BOOLEAN", "CURVE", "DECIMATE", "EDGE_SPLIT", "LATTICE", "MASK"),
        *("MIRROR", "MULTIRES", "NODES", "REMESH", "SCREW", "SHRINKWRAP", "SIMPLE_DEFORM", "SKIN", "SMOOTH"),
        *("SOLIDIFY", "SUBSURF", "TRIANGULATE", "WEIGHTED_NORMAL", "WELD", "WIREFRAME"),
    }
)
_TIME_NODE_TYPES = frozenset(
    f"GeometryNode{name}"
    for name in ("InputSceneTime", "SimulationOutput", "Bake", "InputActiveCamera", "ImageTexture")
)
_SHADING_TYPES = frozenset({"SCENE", "MATERIAL", "WORLD"})  # Their animation moves no geometry.


def find_changing_objects(objects: Iterable[Object]) -> set[Object]:
    """Return those of `objects` whose transform, geometry or visibility can depend on the frame."""
    if has_frame_handlers():
        return set(objects)
    changing = [block for block in bpy.data.all_ids if _depends_on_time(block)]
    users, visited = bpy.data.user_map() if changing else {}, set(changing)
    for block in changing:
        added = [
            user
            for user in users.get(block, ())
            if user not in visited and user.id_type not in _SHADING_TYPES
        ]
        visited.update(added)
        changing.extend(added)
    return {obj for obj in objects if obj in visited}


def _depends_on_time(block: ID) -> bool:
    if get_animation_data(block):
        return block.id_type not in _SHADING_TYPES
    if isinstance(block, Object):
        return bool(
            block.type in {"META", "VOLUME", "ARMATURE"}
            or block.rigid_body
            or block.constraints
            or any(modifier.type not in _STATIC_MODIFIER_TYPES for modifier in block.modifiers)
        )
    return isinstance(block, GeometryNodeTree) and any(
        node.bl_idname in _TIME_NODE_TYPES for node in block.nodes
    )
