"""Finding, measuring, creating and deleting objects."""

from collections.abc import Iterable, Sequence

import bpy
from bpy.types import ID, Action, ActionKeyframeStrip, Collection, Depsgraph, Mesh, Object
from mathutils import Vector

from ..storage.orphans import mark_purgeable
from ..storage.records import Record, create_record, has_record
from ..transaction import is_deleted, on_commit
from .blocks import delete_blocks, link_object
from .parenting import detach_dependents
from .rna.values import get_items, read_floats, require_value

SURFACE_TYPES = frozenset({"MESH", "CURVE", "SURFACE", "FONT", "META", "CURVES", "POINTCLOUD"})
# A custom property of an object or of its instancer. Shaders do not cut an object that has it.
KEEP_WHOLE_KEY = "sightline_keep_whole"

type Bounds = tuple[Vector, Vector]  # The minimum and the maximum corner.


class HelperRecord(Record, role="helper"):
    """On an object or a view layer that no effect treats as the user's."""


def is_helper(obj: Object) -> bool:
    return has_record(obj, HelperRecord)


def include_descendants(objects: Iterable[Object]) -> list[Object]:
    """Return `objects` and their descendants that are in a scene and are not helpers."""
    children: dict[Object, list[Object]] = {}
    scene_objects = {obj for scene in bpy.data.scenes for obj in scene.objects}
    for obj in bpy.data.objects:
        if obj.parent and obj in scene_objects and not is_helper(obj):
            children.setdefault(obj.parent, []).append(obj)
    result = list(objects)
    for obj in result:
        result.extend(children.pop(obj, ()))
    return list(dict.fromkeys(result))


def get_ancestors(obj: Object) -> list[Object]:
    return [obj.parent, *get_ancestors(obj.parent)] if obj.parent else []


def include_instanced(objects: Iterable[Object]) -> list[Object]:
    """Return `objects` and the contents of their collection instances, at any depth."""
    result, visited = list(objects), set()
    for obj in result:
        collection = obj.instance_collection if obj.instance_type == "COLLECTION" else None
        if collection and collection not in visited and not is_helper(obj):
            visited.add(collection)
            result.extend(collection.all_objects)
    return list(dict.fromkeys(result))


def compute_bounds(points: Iterable[Vector]) -> Bounds | None:
    if not (axes := list(zip(*points, strict=True))):
        return None
    return Vector([min(axis) for axis in axes]), Vector([max(axis) for axis in axes])


def get_box_corners(obj: Object) -> list[Vector]:
    """Return the corners of the object's bounding box in its own space. Corners 0 and 6 are opposite."""
    return [Vector(read_floats(corner)) for corner in get_items(obj.bound_box) or ()]


def compute_world_bounds(objects: Iterable[Object], depsgraph: Depsgraph) -> Bounds | None:
    """Return the bounds of the evaluated `objects`, with their instances."""
    included = set(objects)
    corners: list[Vector] = []
    for instance in depsgraph.object_instances:
        obj = require_value(instance.object)
        owner = require_value(instance.parent) if instance.is_instance else obj
        if obj.type in SURFACE_TYPES and owner.original in included:
            box, matrix = get_box_corners(obj), instance.matrix_world
            if box[0] != box[6]:
                corners.extend(matrix @ corner for corner in box)
    return compute_bounds(corners)


def create_mesh(
    name: str, vertices: Iterable[Sequence[float] | Vector], faces: Iterable[Sequence[int]] = ()
) -> Mesh:
    mesh = mark_purgeable(bpy.data.meshes.new(name))
    mesh.from_pydata([vertex[:] for vertex in vertices], [], list(faces))
    return mesh


def create_rectangle(name: str, half_width: float, half_height: float) -> Mesh:
    """Return a quad in the XY plane that faces +Z."""
    corners = [(x * half_width, y * half_height, 0) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    return create_mesh(name, corners, [(0, 1, 2, 3)])


def create_helper(name: str, data: ID | None, collections: Iterable[Collection] = ()) -> Object:
    obj = bpy.data.objects.new(name, data)
    create_record(obj, HelperRecord)
    obj[KEEP_WHOLE_KEY] = 1.0
    for collection in collections:
        link_object(obj, collection)
    return obj


def delete_objects(objects: Iterable[Object]) -> None:
    """Delete Sightline's objects, with the data and actions that only they use.

    The user's objects that depend on them stay in place, and an action with the user's keyframes is kept.
    """
    if not (to_delete := set(objects)):
        return
    detach_dependents(to_delete, lambda obj: obj.is_editable and not (is_helper(obj) or is_deleted(obj)))
    actions = (obj.animation_data and obj.animation_data.action for obj in to_delete)
    dependencies = {block.session_uid for block in (*(obj.data for obj in to_delete), *actions) if block}
    delete_blocks(to_delete)
    if dependencies:
        on_commit(lambda: _delete_unused_blocks(dependencies))


def _delete_unused_blocks(session_uids: set[int]) -> None:
    blocks = [block for block in bpy.data.all_ids if block.session_uid in session_uids and block.users == 0]
    for action in (block for block in blocks if isinstance(block, Action)):
        strips = (
            strip
            for layer in action.layers
            for strip in layer.strips
            if isinstance(strip, ActionKeyframeStrip)
        )
        curves = (
            curve for strip in strips for channelbag in strip.channelbags for curve in channelbag.fcurves
        )
        # The keyframes of an effect's settings mean nothing without it.
        action.use_fake_user = any(not curve.data_path.startswith('["sightline_') for curve in curves)
    bpy.data.batch_remove([block for block in blocks if not block.use_fake_user])
