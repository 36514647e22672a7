"""Dissolve's records. Each target has a hole: an empty that follows its center and holds its settings."""

from bpy.types import Collection, Object, Scene

from ...core.scene.library_overrides import resolve_override
from ...core.scene.render_state import get_scene_objects
from ...core.storage.codecs import (
    BOOLEAN,
    FLOAT,
    FLOAT_ARRAY,
    INTEGER,
    STRING,
    BlockCodec,
    ListCodec,
    MapCodec,
    ScalarCodec,
)
from ...core.storage.records import Field, Record, filter_by_role, find_record


class HoleRecord(Record, role="hole"):
    """Portal also reads this role, to refuse a world that contains a hole."""

    target = Field("target", BlockCodec(Object))
    bone = Field("bone", STRING)  # Empty unless the target is one bone of a rig.


class TargetRecord(Record, role="target"):
    """The pointer makes Append bring the hole with its target."""

    hole = Field("hole", BlockCodec(Object))


class ExcludedRecord(Record, role="spared"):
    """On an object to which Dissolve has added the custom property `KEEP_WHOLE_KEY`."""

    value = Field("value", ScalarCodec(1.0))  # The value that Dissolve wrote. Format 1 wrote the default.


class AutoFadeRecord(Record, role="auto_fade"):
    """On a hole whose default bake predates `BakedCurvesRecord`."""

    fingerprint = Field("fingerprint", FLOAT_ARRAY)  # The first frame, then the factor of each frame.
    time_stretch = Field("time_stretch", FLOAT)  # 0 in format 1.


class DissolveRecord(Record, role="dissolve"):
    """On a scene that has a hole."""

    # As of the last refresh. Panels read this, because it needs no search of the scene.
    holes = Field("holes", ListCodec(BlockCodec(Object)))
    only = Field("only", BlockCodec(Collection))
    exempt = Field("exempt", BlockCodec(Collection))
    light_in = Field("light_in", BOOLEAN)
    passes = Field("passes", BOOLEAN)
    is_auto_fade_bypassed = Field("auto_fade_bypassed", BOOLEAN)
    # The first and the last frame of Auto Fade's bake. It is empty for a bake that predates this field.
    auto_fade_frames = Field("auto_fade_frames", FLOAT_ARRAY)
    openings = Field("openings", BlockCodec(Object))  # The object that has the `OpeningsRecord`.
    are_openings_bypassed = Field("openings_bypassed", BOOLEAN)


class OpeningsRecord(Record, role="dissolve_openings"):
    """On an object in no collection, whose custom properties hold a scene's bake of what opens when."""

    holes = Field("holes", ListCodec(BlockCodec(Object)))
    entry_counts = Field("entry_counts", ListCodec(INTEGER))  # The size of each hole's table.
    # The objects that ever open, by full name. A cutaway can open any, and lists none.
    occluder_names = Field("occluders", ListCodec(STRING))
    lists_occluders = Field("lists_occluders", BOOLEAN)
    first_frame = Field("first_frame", INTEGER)
    last_frame = Field("last_frame", INTEGER)


class LookRecord(Record, role="dissolve_look"):
    """On the node group that contains the look node."""

    # The inputs that Dissolve has set. The baseline of any other input is its default.
    baseline = Field("baseline", MapCodec(FLOAT))
    has_added_fake_user = Field("added_fake_user", BOOLEAN)


def get_holes(scene: Scene) -> list[Object]:
    """Return the holes of `scene` and of its Background Scenes."""
    return filter_by_role(get_scene_objects(scene), HoleRecord)


def get_listed_holes(scene: Scene) -> list[Object]:
    record = find_record(scene, DissolveRecord)
    return [hole for hole in record.holes if hole] if record else []


def find_target(hole: Object) -> Object | None:
    """Return None once the target is deleted. The hole's pointer can keep it in `bpy.data`."""
    target = resolve_override(hole, HoleRecord(hole).target)
    return target if target and target.users_collection else None


def get_targets_by_hole(scene: Scene) -> dict[Object, Object]:
    """Return the holes in `scene` that have a target."""
    return {hole: target for hole in get_holes(scene) if (target := find_target(hole))}
