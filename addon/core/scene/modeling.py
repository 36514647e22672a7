"""Detects geometry that the user has joined or modeled into one of Sightline's mesh objects."""

from collections.abc import Callable, Collection

import bpy
from bpy.types import Mesh, Object

from ..storage.codecs import INTEGER
from ..storage.orphans import PurgeableRecord, schedule_purge
from ..storage.ownership import disown_block
from ..storage.records import Field, Record, create_record, filter_by_role, find_record, has_record, is_local
from .objects import delete_objects
from .rna.writes import set_attribute


class TopologyRecord(Record, role="topology"):
    """On a mesh: its element counts when it was created. Moving vertices does not change them."""

    vertex_count = Field("vertices", INTEGER)
    edge_count = Field("edges", INTEGER)
    face_count = Field("faces", INTEGER)


def get_element_counts(mesh: Mesh) -> tuple[int, int, int]:
    """Return the numbers of vertices, edges and faces."""
    return len(mesh.vertices), len(mesh.edges), len(mesh.polygons)


def store_topology(mesh: Mesh) -> Mesh:
    record = create_record(mesh, TopologyRecord)
    record.vertex_count, record.edge_count, record.face_count = get_element_counts(mesh)
    return mesh


def delete_unless_modeled(
    objects: Collection[Object], record_type: type[Record], is_generated: Callable[[Mesh], bool]
) -> list[Object]:
    """Delete `objects`, except those with the user's geometry, which the caller must make plain objects.

    Returns those, whose meshes are then the user's. `record_type` is the role of `objects`.
    `is_generated` recognizes the unedited topology of a mesh with no `TopologyRecord`, as in format 1.
    """
    kept = [obj for obj in objects if _has_user_geometry(obj, is_generated)]
    delete_objects(obj for obj in objects if obj not in kept)
    if not kept:
        return []
    shared = {obj.data for obj in filter_by_role(bpy.data.objects, record_type) if obj not in kept}
    for obj in kept:
        if obj.data and is_local(obj.data):
            if obj.data in shared:  # A linked duplicate that stays still needs the records and materials.
                set_attribute(obj, "data", obj.data.copy())
            disown_block(obj.data, TopologyRecord, PurgeableRecord)
    schedule_purge()
    return kept


def _has_user_geometry(obj: Object, is_generated: Callable[[Mesh], bool]) -> bool:
    if not (obj.users_collection or obj.use_fake_user):
        return False  # The user has deleted it, and only a pointer keeps it in the file.
    if not (isinstance(mesh := obj.data, Mesh) and has_record(mesh, PurgeableRecord)):
        return True  # The user has converted the object, or has assigned another mesh.
    if obj.mode == "EDIT":
        obj.update_from_editmode()
    if record := find_record(mesh, TopologyRecord):
        return get_element_counts(mesh) != (record.vertex_count, record.edge_count, record.face_count)
    return not is_generated(mesh)
