"""Keeps one stage in exactly the materials that a changing set of objects shows."""

from collections import Counter
from collections.abc import Container, Iterable

from bpy.types import Material, Object, Scene

from ..materials import chain, fallback, usage
from ..materials.generators import can_generate_faces
from ..materials.records import get_stages
from ..materials.stages import Stage
from ..storage.ownership import IdentityRecord
from ..storage.records import has_record
from ..transaction import on_commit
from .changes import Changes, refresh_fully_if
from .index import FileIndex, filter_existing


class StageUsage:
    """The incremental form of `prepare_materials` and `apply_stage`. It counts each material's objects."""

    def __init__(
        self,
        index: FileIndex,
        stage: Stage,
        objects: Iterable[Object],
        scenes: Iterable[Scene],
        *,
        opens_shadows: bool = False,
    ) -> None:
        self._index, self._stage, self._scenes = index, stage, list(scenes)
        self._opens_shadows = opens_shadows
        uids = {obj.session_uid for obj in objects}
        self._materials_by_object = {uid: index.get_state(uid).contents.materials for uid in uids}
        self._counts = Counter(uid for each in self._materials_by_object.values() for uid in each)

    def apply_changes(self, changes: Changes, selected: Container[Object] | None = None) -> None:
        """`selected` has those of the edited objects that need the stage. None keeps the same objects."""
        was_used, current = bool(self._counts), self._materials_by_object
        objects = [
            obj
            for obj in changes.edited_objects
            if (obj.session_uid in current if selected is None else obj in selected)
        ]
        # Geometry Nodes can create faces with no material after any edit.
        generators = filter(can_generate_faces, changes.updated_objects)
        edited = set(changes.edited_objects)
        objects += [obj for obj in generators if obj.session_uid in current and obj not in edited]
        left_uids = changes.removed_uids.union(obj.session_uid for obj in (*edited, *objects))
        released = [uid for each in left_uids for uid in current.pop(each, ())]
        self._counts.subtract(released)
        candidates = set(changes.materials)
        for obj in objects:
            materials = usage.assign_materials([obj], self._scenes)
            by_uid = {material.session_uid: material for material in materials}
            self._index.materials |= by_uid
            current[obj.session_uid] = frozenset(by_uid)
            self._counts.update(by_uid.keys())
            candidates |= materials
        for uid in {uid for uid in released if not self._counts[uid]}:
            del self._counts[uid]
            candidates.update(filter_existing([self._index.materials[uid]]))
        refresh_fully_if(bool(self._counts) != was_used)  # The stage's node groups come or go.
        changes.restaged_materials.update(filter(self._store_stage, candidates))

    def _store_stage(self, material: Material) -> bool:
        """Return whether the material's stages have changed."""
        is_required = material.session_uid in self._counts and chain.can_patch(material)
        if is_required == (self._stage in get_stages(material)):
            return False
        if not is_required and has_record(material, fallback.FallbackRecord):
            on_commit(fallback.remove_unused)
        else:
            # A refresh can need the stage in one of Sightline's own materials for another reason.
            refresh_fully_if(material.library or (not is_required and has_record(material, IdentityRecord)))
        chain.store_stage(material, self._stage, self._opens_shadows if is_required else None)
        return True
