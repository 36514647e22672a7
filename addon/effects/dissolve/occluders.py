"""Which objects Dissolve may cut, and the custom property that excludes the others."""

from collections.abc import Callable, Iterable, Set
from operator import attrgetter

from bpy.types import Collection, Object, Scene

from ...core.scene.objects import KEEP_WHOLE_KEY
from ...core.scene.render_state import get_included_objects
from ...core.scene.rna.writes import delete_custom_property, set_custom_property
from ...core.storage.records import create_record, delete_record, filter_local_by_role, find_record
from .records import DissolveRecord, ExcludedRecord
from .targets import get_members

# The shader treats any value from 1 alike. A user's own value is 1 or True, and so differs from this one.
_EXCLUDED_VALUE = 2.0

type Partition = tuple[list[Object], list[Object]]


def partition_objects(scene: Scene, targets: Iterable[Object]) -> Partition:
    """Return the objects of `scene` that may be cut, and those that Dissolve must exclude.

    Helpers, and objects on which the user has set `KEEP_WHOLE_KEY`, are in neither list.
    """
    return partition_candidates(get_included_objects(scene), scene, set(get_members(targets, scene)))


def partition_candidates(
    objects: Iterable[Object],
    scene: Scene,
    members: Set[Object],
    get_contents: Callable[[Collection], Iterable[Object]] = attrgetter("all_objects"),
) -> Partition:
    """`members` are those of the targets. `get_contents` may leave out what is not among `objects`."""
    excluded = set(members)
    candidates = [obj for obj in objects if KEEP_WHOLE_KEY not in obj or is_excluded(obj)]
    if record := find_record(scene, DissolveRecord):
        if exempt := record.exempt:
            excluded.update(get_contents(exempt))
        if only := record.only:
            excluded.update(set(candidates).difference(get_contents(only)))
    return [obj for obj in candidates if obj not in excluded], [obj for obj in candidates if obj in excluded]


def is_excluded(obj: Object) -> bool:
    """Return whether `obj` has `KEEP_WHOLE_KEY` with the value that Dissolve wrote."""
    record = find_record(obj, ExcludedRecord)
    return record is not None and obj.get(KEEP_WHOLE_KEY) == record.value


def sync_exclusions(required: set[Object], owners: list[Object]) -> None:
    """Exclude the local objects `required`, and no others of `owners`.

    The property prevents the cut even where an object shares a material with an occluder.
    """
    for obj in (obj for obj in filter_local_by_role(owners, ExcludedRecord) if obj not in required):
        if is_excluded(obj):
            delete_custom_property(obj, KEEP_WHOLE_KEY)
            obj.update_tag()
        delete_record(obj, ExcludedRecord)
    for obj in (obj for obj in required if KEEP_WHOLE_KEY not in obj):
        create_record(obj, ExcludedRecord).value = _EXCLUDED_VALUE
        set_custom_property(obj, KEEP_WHOLE_KEY, _EXCLUDED_VALUE)
        obj.update_tag()
