"""The bake of what opens when: the occluders of each target, its ground and its storey."""

from collections.abc import Iterable
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object

from ...core.baking.tasks import Task, run_task
from ...core.errors import SightlineError
from ...core.scene.baked_curves import get_static_value
from ...core.scene.camera_visibility import filter_camera_visible
from ...core.scene.frames import get_frame_range, get_frame_rate
from ...core.scene.objects import is_helper
from ...core.scene.render_state import get_included_objects
from ...core.scene.rna.values import require_type, require_value
from ...core.scene.rna.writes import set_attribute
from ...core.storage.records import ensure_record, find_record, is_local
from . import occlusion, opening_storage, settings, targets, uniforms
from .hole_bake import HoleBake
from .material_switches import sync_switches
from .opening_storage import BakedOpenings
from .openings import compute_channels
from .playback import OccluderTest, iter_playback_steps
from .records import DissolveRecord, HoleRecord, OpeningsRecord, find_target, get_targets_by_hole
from .sightings import FrameQuery
from .silhouettes import SurfaceSampler

_MAX_ENTRY_COUNT = 32  # For one hole. Each entry that is in use costs Cycles three nodes at every bounce.
_MAX_TOTAL_ENTRY_COUNT = 256  # EEVEE reads at most 512 scene properties.
_READ_SETTINGS = (
    settings.MODE,
    settings.HEIGHT,
    settings.WIDTH,
    settings.FLOOR_GUARD,
    *settings.CUTAWAY_SETTINGS,
)
_NO_MESH_TYPES = frozenset({"LIGHT", "CAMERA", "CURVES", "VOLUME", "GREASEPENCIL", "ARMATURE"})


class OpeningBake(HoleBake):
    title = "Dissolve"

    @property
    def is_reported(self) -> bool:
        """Before the first bake, the plain hole is a valid picture of the mode `HOLE`."""
        has_other_mode = any(
            get_static_value(hole, settings.MODE) != settings.HOLE_MODE for hole in self.holes
        )
        return has_other_mode or opening_storage.find_storage(self.scene) is not None

    def get_watched_values(self) -> object:
        values = [[get_static_value(hole, each) for each in _READ_SETTINGS] for hole in self.holes]
        # The shader recognizes an object by a hash of its name.
        names = {obj.session_uid: obj.name for obj in self.get_cuttable_objects()}
        render, storage = self.scene.render, opening_storage.find_storage(self.scene)
        hole_targets = [
            (hole.session_uid, require_value(find_target(hole)).session_uid) for hole in self.holes
        ]
        aspect = render.pixel_aspect_x, render.pixel_aspect_y
        names |= {hole.session_uid: hole.name for hole in self.holes}
        return render.engine, aspect, hole_targets, values, names, storage is None

    def get_stale_reason(self) -> str | None:
        storage = opening_storage.find_storage(self.scene)
        if storage is None or any(
            opening_storage.get_entry_count(storage, hole) is None for hole in self.holes
        ):
            return "is not baked"
        record = OpeningsRecord(storage)
        if (record.first_frame, record.last_frame) != (self.scene.frame_start, self.scene.frame_end):
            return "was baked for another frame range"
        baked = run_task(self._iter_opening_steps())
        is_current = opening_storage.matches_openings(self.scene, storage, self.holes, baked)
        return None if is_current else "has changed since its bake"

    def iter_compute_steps(self, directory: Path | None) -> Task[object]:
        return (yield from self._iter_opening_steps())

    def store_result(self, result: object) -> None:
        opening_storage.store_openings(self.scene, self.holes, require_type(result, BakedOpenings))
        for hole in filter(is_local, self.holes):
            set_attribute(hole, "hide_render", True)  # A hole of an earlier version lacks this.
        uniforms.update_uniforms(self.scene)
        opening_storage.delete_unused_storage(bpy.data.objects[:])
        uniforms.build_readers()
        sync_switches()

    def is_bypassed(self) -> bool:
        record = find_record(self.scene, DissolveRecord)
        return record is not None and record.are_openings_bypassed

    def set_bypassed(self, is_bypassed: bool) -> None:
        ensure_record(self.scene, DissolveRecord).are_openings_bypassed = is_bypassed
        uniforms.update_uniforms(self.scene)
        if not is_bypassed:  # An occluder can have been given another material.
            sync_switches()

    def get_traced_objects(self) -> list[Object]:
        """Any visible mesh can be the ground or a target's part. Fur adds little to a target's outline."""
        included = (obj for obj in get_included_objects(self.scene) if not is_helper(obj))
        others = filter_camera_visible(
            (obj for obj in included if obj.type not in _NO_MESH_TYPES), self.scene
        )
        return list(dict.fromkeys([*occlusion.get_occluders(self.scene), *others]))

    def _iter_opening_steps(self) -> Task[BakedOpenings]:
        scene, traced = self.scene, frozenset(self.get_traced_objects())
        occluders = frozenset(occlusion.get_occluders(scene))
        members = targets.get_members_by_target(get_targets_by_hole(scene).values(), scene)
        parts_by_hole = {
            hole: _filter_meshes(
                traced.intersection(
                    () if HoleRecord(hole).bone else members[require_value(find_target(hole))]
                )
            )
            for hole in self.holes
        }
        all_parts = traced.intersection(obj for each in members.values() for obj in each)
        test = OccluderTest(occluders, scene.render.engine == "CYCLES", others=traced - occluders)
        sampler = SurfaceSampler()
        queries = yield from iter_playback_steps(
            scene,
            self.holes,
            test,
            lambda depsgraph, instances: FrameQuery(depsgraph, instances, parts_by_hole, all_parts, sampler),
            all_parts,
        )
        if any(query.view is None for query in queries):
            raise SightlineError(f'Dissolve needs a camera on every frame of scene "{scene.name}"')
        max_entry_count = min(_MAX_ENTRY_COUNT, _MAX_TOTAL_ENTRY_COUNT // len(self.holes))
        channels_by_hole, names = {}, set[str]()
        for index, hole in enumerate(self.holes):
            sightings = [query.sightings[index] for query in queries]
            channels_by_hole[hole.name_full], hole_names = compute_channels(
                sightings, get_frame_rate(scene), max_entry_count
            )
            names |= hole_names
            yield 1.0
        locations = np.array([require_value(query.view).location for query in queries])
        has_cutaway = any(each.mode == settings.CUTAWAY_MODE for query in queries for each in query.sightings)
        return BakedOpenings(
            get_frame_range(scene), locations, channels_by_hole, None if has_cutaway else sorted(names)
        )


def _filter_meshes(objects: Iterable[Object]) -> frozenset[Object]:
    return frozenset(obj for obj in objects if obj.data or obj.instance_collection)
