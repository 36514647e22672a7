"""Which bakes an edit may have made stale. It follows depsgraph updates, and evaluates nothing itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING

import bpy
from bpy.types import Scene, ViewLayer

from ..findings import Finding
from ..scene.rna.application import get_current_scene
from ..storage.codecs import LINES
from ..storage.records import Field, Record, has_any_record
from ..updates.reports import UpdateReport

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import IdTypeItems

type BakeKey = tuple[str, int, int]  # The class's name, and the `session_uid` of the owner and the scene.

_DATA_TYPES: "tuple[IdTypeItems, ...]" = (
    *("OBJECT", "MESH", "CURVE", "CURVES", "POINTCLOUD", "META", "LATTICE", "KEY"),
    *("ARMATURE", "ACTION", "NODETREE", "PARTICLE", "TEXTURE", "CAMERA"),
)
_SHADER_OWNER_TYPES: "tuple[IdTypeItems, ...]" = ("MATERIAL", "WORLD", "LIGHT")


class BakeState(Enum):
    CURRENT = auto()
    UNVERIFIED = auto()  # Unedited since the file was opened. A linked library can have changed.
    DIRTY = auto()  # It may be stale.
    STALE = auto()  # A comparison has confirmed that it is.


DOUBTFUL_STATES = frozenset({BakeState.DIRTY, BakeState.STALE})


@dataclass(eq=False)
class Baseline:
    """What is known about a bake. An edit to its inputs deletes this."""

    state: BakeState
    watched_uids: frozenset[int]
    values: object  # The inputs that can change with no depsgraph update.
    follows_actions: bool  # Inserting a keyframe updates no object, so any action can be an input.
    has_hidden_inputs: bool  # The viewport's depsgraph lacks them, and reports only the type of an edit.
    finding: Finding | None = None
    is_attempted: bool = False  # A worker process has had it, so another would not help.


@dataclass
class _Tracker:
    baselines: dict[BakeKey, Baseline] = field(default_factory=dict)
    evaluated_layers: set[tuple[int, str]] = field(default_factory=set)
    last_layer: tuple[int, str] | None = None
    is_suspended: bool = False
    has_data_edit: bool = True  # Whether the running update follows an edit to one of `_DATA_TYPES`.
    frame: float = 0.0  # Of the last update.


_tracker = _Tracker()


class DirtyBakesRecord(Record, role="unchecked"):
    """On a scene in a saved file. In an open file it would outlive the effects, so loading removes it."""

    labels = Field("names", LINES)


def get_baselines() -> dict[BakeKey, Baseline]:
    return _tracker.baselines


def clear_baselines() -> None:
    """Make every bake dirty."""
    _tracker.baselines.clear()


def reset_tracking() -> None:
    clear_baselines()
    _tracker.evaluated_layers.clear()
    _tracker.last_layer, _tracker.frame = None, get_current_scene().frame_float
    for scene in bpy.data.scenes:
        for layer in (layer for layer in scene.view_layers if layer.depsgraph and len(layer.depsgraph.ids)):
            _tracker.last_layer = scene.session_uid, layer.name
            _tracker.evaluated_layers.add(_tracker.last_layer)


@contextmanager
def suspend_tracking() -> Iterator[None]:
    """Ignore the changes that a bake, a comparison or a bypass makes."""
    if _tracker.is_suspended:  # Each flush can rebuild the viewport's depsgraph.
        yield
        return
    flush_edits()
    _tracker.is_suspended = True
    try:
        yield
    finally:
        try:
            flush_edits()
        finally:
            _tracker.is_suspended = False


def is_suspended() -> bool:
    return _tracker.is_suspended


def flush_edits() -> None:
    """Evaluate the edits that a script has made since the last update, so that the handlers see them."""
    if layer := _find_edited_layer():
        layer.update()


def has_pending_edits() -> bool:
    """Return whether a data-block was edited since the last update. `Scene.frame_set` reports none."""
    return _find_edited_layer() is not None


def record_edited_types() -> None:
    """Call it before an update. The update also flags the types of everything that depends on the edit."""
    depsgraph = (layer := _find_last_layer()) and layer.depsgraph
    if depsgraph:
        # An edit to a shader also flags these types. One update holds one edit of an artist's.
        has_shader_edit = not bpy.app.background and any(map(depsgraph.id_type_updated, _SHADER_OWNER_TYPES))
        ignored = ("NODETREE", "TEXTURE") if has_shader_edit else ()
        _tracker.has_data_edit = any(
            depsgraph.id_type_updated(each) for each in _DATA_TYPES if each not in ignored
        )


def record_frame(scene: Scene) -> None:
    _tracker.frame, _tracker.has_data_edit = scene.frame_float, True


def record_updates(scene: Scene, report: UpdateReport) -> bool:
    """Delete the baselines that the update affects. Returns whether a bake can have changed or appeared."""
    depsgraph = report.depsgraph
    layer_key = scene.session_uid, depsgraph.view_layer.name if depsgraph.view_layer else ""
    if _tracker.last_layer and depsgraph.view_layer != bpy.context.view_layer:
        return False  # It lists again every edit since its last update, Sightline's own included.
    is_first = _tracker.last_layer is not None and layer_key not in _tracker.evaluated_layers
    # A first evaluation lists every data-block, whether or not it was edited.
    is_ignored = is_suspended() or (is_first and not has_pending_edits())
    _tracker.evaluated_layers.add(layer_key)
    _tracker.last_layer = layer_key
    has_data_edit, _tracker.has_data_edit = _tracker.has_data_edit, True
    is_frame_change, _tracker.frame = _tracker.frame != scene.frame_float, scene.frame_float
    if is_ignored:
        return False
    moved = report.objects
    if not has_data_edit:
        # Drivers that read the scene make any change to it, even a selection, update Curves objects.
        moved = [obj for obj in moved if obj.type != "CURVES" and not is_frame_change]
    edited = (*report.other_blocks, *moved, *(obj.parent for obj in moved))
    edited_uids = {block.session_uid for block in edited if block}
    objects = [*report.objects, *report.shaded_objects]
    listed_types = {block.id_type for block in (*report.other_blocks, *objects[:1])}
    if depsgraph.id_type_updated("SCENE"):
        listed_types.add("OBJECT")  # A selection sets the flags of both types, and lists no object.
    # One update holds one edit of an artist's, but any number of a script's.
    has_hidden_edit = has_data_edit and any(
        depsgraph.id_type_updated(name)
        for name in _DATA_TYPES
        if bpy.app.background or name not in listed_types
    )
    affected = [
        key
        for key, baseline in _tracker.baselines.items()
        if not baseline.watched_uids.isdisjoint(edited_uids)
        or (baseline.follows_actions and has_data_edit and depsgraph.id_type_updated("ACTION"))
        or (has_hidden_edit and (baseline.has_hidden_inputs or key[2] != scene.session_uid))
    ]
    for key in affected:
        del _tracker.baselines[key]
    is_regrouped = _tracker.baselines and depsgraph.id_type_updated("COLLECTION")
    # An update with no flag can be a selection of bones, or a setting that only a render reads.
    shaded_uids = {obj.session_uid for obj in report.shaded_objects}
    is_touched = any(not each.watched_uids.isdisjoint(shaded_uids) for each in _tracker.baselines.values())
    return bool(affected or is_regrouped or is_touched) or has_any_record(objects)


def _find_edited_layer() -> ViewLayer | None:
    """An edit sets its type's flag in every depsgraph, until that one is evaluated."""
    depsgraph = (layer := _find_last_layer()) and layer.depsgraph
    return layer if depsgraph and any(map(depsgraph.id_type_updated, _DATA_TYPES)) else None


def _find_last_layer() -> ViewLayer | None:
    uid, name = _tracker.last_layer or (0, "")
    scene = next((scene for scene in bpy.data.scenes if scene.session_uid == uid), None)
    return (scene and scene.view_layers.get(name)) or bpy.context.view_layer
