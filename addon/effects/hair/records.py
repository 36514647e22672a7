"""Hair Cull's records."""

from collections.abc import Iterable

from bpy.types import Material, NodeTree, Object, ParticleSettings

from ...core.scene.rna.nodes import get_node_group
from ...core.storage.codecs import (
    FLOAT_ARRAY,
    INTEGER,
    LINES,
    STRING,
    BlockCodec,
    ListCodec,
    MapCodec,
    ScalarCodec,
)
from ...core.storage.records import Field, Record, RecordOwner, has_record, is_local
from ...core.transaction import is_deleted


class GroomRecord(Record, role="hair"):
    """On a culled Curves object. A library override would not save it, so there a carrier has it."""

    def __init__(self, owner: RecordOwner) -> None:
        super().__init__(_find_record_carrier(owner) or owner)

    preset = Field("preset", STRING)
    stack_signature = Field("stack", STRING)
    # The objects in the Cull modifier's Camera and Body inputs when its drivers were last set.
    driver_targets = Field("links", MapCodec(BlockCodec(Object)))
    # These identify the drivers that remain after Copy Modifiers has replaced the modifiers.
    driver_keys = Field("drivers", LINES)


def is_culled(obj: Object) -> bool:
    return has_record(_find_record_carrier(obj) or obj, GroomRecord) and not is_deleted(obj)


def is_managed(obj: Object) -> bool:
    """Return whether this file decides the cull of `obj`: it is local, or overrides an asset with none."""
    return is_local(obj) or (obj.is_editable and not has_record(obj, GroomRecord))


def filter_managed(objects: Iterable[Object]) -> list[Object]:
    """Return those of `objects` that were culled in this file."""
    return [obj for obj in objects if is_culled(obj) and is_managed(obj)]


def _find_record_carrier(owner: RecordOwner) -> NodeTree | None:
    if not (isinstance(owner, Object) and owner.type == "CURVES" and owner.override_library):
        return None
    return next(
        (tree for tree in map(get_node_group, owner.modifiers) if has_record(tree, GroomRecord)), None
    )


class CarrierRecord(Record, role="carrier"):
    """On a node group that holds the drivers of a modifier on a library override."""


class ConvertedRecord(Record, role="from_particles"):
    """On a Curves object that replaces a particle system, with its state right after the conversion."""

    emitter = Field("emitter", BlockCodec(Object))
    modifier_uid = Field("modifier_uid", INTEGER)
    # Blender reuses the `persistent_uid` of a deleted modifier, but a new system has new settings.
    particle_settings = Field("particle_settings", BlockCodec(ParticleSettings))
    material = Field("material", BlockCodec(Material))
    curves_hash = Field("hash", STRING)
    # The coordinates of the emitter's first vertices, which Apply Transform changes.
    reference_points = Field("reference_points", FLOAT_ARRAY)
    object_settings = Field("object_settings", MapCodec(STRING))
    # Names, because Append would follow a pointer and bring the whole collection.
    collection_names = Field("collections", LINES)


class CacheRecord(Record, role="frozen"):
    """On the helper that stores a cache. Grooms that generate the same strands share it."""

    digest = Field("digest", STRING)  # Of the stored arrays. It names the cache's file.
    fingerprint = Field("fingerprint", FLOAT_ARRAY)
    attribute_fingerprint = Field("attributes", FLOAT_ARRAY)  # Empty matches any attributes.
    removed_attributes = Field("dropped", LINES)
    # Simplify's render subdivision limit in the scene that it was made in. The default matches any.
    subdivision_limit = Field("subdivision_limit", ScalarCodec(-1))


class ShutterRecord(Record, role="shutter"):
    """On the helper that stores a motion blur bake or an instance bake."""

    # For each scene: its token, the column count, and the fields of `frame_tables.Timing`.
    entries = Field("entries", ListCodec(FLOAT_ARRAY))
    timing = Field("timing", FLOAT_ARRAY)  # Of the only bake, in a helper that has no entries.


class RandomNodeRecord(Record, role="replaces_random"):
    """On a group node that replaces a strand's Random value in the user's shader."""


class GeneratedNodeRecord(Record, role="replaces_generated"):
    """On a group node that replaces Generated coordinates in the shader of converted particle hair."""


class DebugMaterialRecord(Record, role="hair_debug"):
    pass


class ComparisonRecord(Record, role="comparison"):
    """On the image that Compare shows."""
