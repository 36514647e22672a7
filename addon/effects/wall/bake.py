"""Bakes a wall to image sequences, and compares a bake with the scene."""

import shutil
from pathlib import Path
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import ID, Object

from ...core.baking import directories
from ...core.baking.bakes import Bake, Fallback
from ...core.baking.tasks import Task
from ...core.errors import SightlineError
from ...core.numeric.fingerprints import matches_fingerprint
from ...core.scene.frames import MAX_FRAME_COUNT, get_frame_rate, get_time_stretch
from ...core.scene.linked_data import require_local
from ...core.scene.objects import include_descendants, include_instanced
from ...core.scene.rna.nodes import get_animated_paths
from ...core.scene.rna.values import copy_value, require_type
from ...core.storage.records import create_record, find_record, has_record, is_local
from ...core.storage.settings import get_setting_errors
from . import (
    bake_files,
    bounces,
    depth,
    frame_writing,
    geometry,
    gpu_shaders,
    ink_group,
    linked_bakes,
    material,
    scene_groups,
    settings,
    shell,
    visibility,
    walls,
)
from .records import BakeLayout, BakeRecord
from .render_sampling import open_sampler
from .sampling import find_color_node

_USED_SETTINGS = (*settings.SLICE_SETTINGS, *settings.INK_SETTINGS, *settings.BAKE_SETTINGS)


class BakeResult(NamedTuple):
    directory: Path
    is_temporary: bool
    layout: BakeLayout
    written: frame_writing.WrittenBake


class WallBake(Bake[Object]):
    fallback = Fallback.MARKER

    @property
    def label(self) -> str:
        return f'Wall "{self.owner.name}"'

    @property
    def follows_frame_range(self) -> bool:
        return not walls.is_switched_on(self.owner, settings.OWN_RANGE)

    @property
    def is_writable(self) -> bool:
        """A wall that was made local can still have a linked ink group."""
        return is_local(self.owner) and is_local(ink_group.find_ink_group(self.owner) or self.owner)

    @property
    def can_bypass(self) -> bool:
        return self.is_writable or linked_bakes.can_bypass(self.owner, self.scene)

    def get_watched_objects(self) -> list[Object]:
        """The objects that do not render are included, because an edit can make them render."""
        crossing = include_descendants(walls.get_listed_objects(self.owner))
        owners = filter(None, (self.owner, shell.find_surface(self.owner)))
        return include_instanced([*owners, *visibility.include_metaballs(crossing, self.scene)])

    def get_watched_blocks(self) -> list[ID]:
        look = find_color_node(self.owner)
        return [
            *self.get_watched_objects(),
            *([material.get_node_material(self.owner, look)] if look else []),
        ]

    def get_watched_values(self) -> object:
        """An animated setting is left out, because its value follows the current frame."""
        wall, animated = self.owner, get_animated_paths(self.owner)
        return (
            [repr(copy_value(wall.get(each.key))) for each in _USED_SETTINGS if each.path not in animated],
            [
                (obj.session_uid, repr(obj.get(settings.INK.key)))
                for obj in walls.get_listed_objects(wall)
                if settings.INK.path not in get_animated_paths(obj)
            ],
            [obj.session_uid for obj in visibility.get_drawn_objects(wall, self.scene)],
            self._needs_distances(),
            self.scene.gravity[:] if walls.can_be_switched_on(wall, settings.GRAVITY) else None,
        )

    def get_stale_reason(self) -> str | None:
        """Invalid data raises `SightlineError`."""
        self._require_valid_data()
        if (root := ink_group.find_ink_group(self.owner)) is None:
            return "is not baked"
        group = scene_groups.get_read_group(root, self.scene)
        if (record := find_record(group, BakeRecord)) is None:
            return "is not baked"
        if ink_group.is_shared(root, self.owner):
            return "shares its bake with another wall"
        if missing := ink_group.get_missing_nodes(group):
            return f'lacks the node "{missing[0]}" in its group "{group.name}"'
        if not ink_group.fits_wall(group, self.owner):
            return "was baked before it had its present shape"
        if self._needs_distances() and ink_group.DISTANCE_LAYER not in ink_group.get_images(group):
            return "was baked without Depth Coloring"
        if damaged := bake_files.find_damaged_files(group):
            return f'has {len(damaged)} missing or truncated baked file(s), such as "{damaged[0]}"'
        layout = self._compute_layout()
        if self.follows_frame_range and not self.is_writable:
            # The bake is right on its own frames. `linked_bakes.get_findings` reports the others.
            layout = layout._replace(
                first_frame=record.layout.first_frame, frame_count=record.layout.frame_count
            )
        if not record.layout.is_close(layout):
            return "was baked with another range, resolution, size or frame rate"
        stored, index, frames = record.fingerprint, 0, layout.simulated_frames
        with open_sampler(self.owner, self.scene, frames) as sampler:
            sampler.draws_strands = record.has_strands
            for frame, intervals in zip(frames, sampler.iter_intervals(frames), strict=True):
                current = sampler.compute_fingerprint(intervals)
                if not matches_fingerprint(stored[index : index + len(current)], current):
                    return f"has changed since its bake, first at frame {frame}"
                index += len(current)
        return None if index == len(stored) else "was baked with other settings"

    def compute_probe(self, frames: list[int]) -> list[float]:
        """Describe the settings and the slice, and the centroid of the meshes, which may be far from it."""
        probe: list[float] = []
        with open_sampler(self.owner, self.scene, frames) as sampler:
            for frame in frames:
                sample = sampler.sample_frame(frame)
                probe += sampler.compute_fingerprint([sampler.create_static_interval(sample)])
                centroids = [mesh.points.mean(axis=0, dtype=np.float64) for mesh in sample.meshes.values()]
                probe += [len(centroids), *np.mean(centroids or [np.zeros(3)], axis=0).tolist()]
        return probe

    def iter_compute_steps(self, directory: Path | None) -> Task[BakeResult]:
        wall = self.owner
        require_local(wall)
        material.require_local_ink(wall)
        self._require_valid_data()
        layout, blend = self._compute_layout(), Path(bpy.data.filepath)
        frames, is_temporary = layout.simulated_frames, bool(directory or not bpy.data.filepath)
        if is_temporary:
            parent = directory or directories.get_unsaved_directory()
        else:
            parent = bake_files.get_parent_directory(wall, blend)
        with (
            gpu_shaders.open_device(int(layout.resolution)),
            directories.create_bake_directory(
                parent, bpy.path.clean_name(wall.name)[:40]
            ) as output_directory,
        ):
            if not is_temporary:
                # First, so that Delete Unused Bakes finds the directory that a killed process leaves.
                bake_files.add_reference(output_directory, blend)
            with open_sampler(wall, self.scene, frames) as sampler:
                written = yield from frame_writing.iter_write_steps(sampler, layout, output_directory)
        return BakeResult(output_directory, is_temporary, layout, written)

    def store_result(self, result: object) -> None:
        wall, result = self.owner, require_type(result, BakeResult)
        root = material.ensure_own_group(wall)
        scene_groups.release_scene_groups(root, self.scene)
        group = scene_groups.ensure_write_group(root, wall, self.scene)
        blend = None if result.is_temporary else Path(bpy.data.filepath)
        paths = {
            layer: bake_files.get_stored_path(
                wall, bake_files.get_frame_path(result.directory, layer, 1), blend
            )
            for layer in result.written.layers
        }
        ink_group.show_sequences(
            group,
            wall,
            paths,
            result.layout,
            result.written.node_values,
            is_temporary=result.is_temporary,
        )
        record = create_record(group, BakeRecord)
        record.layout, record.fingerprint = result.layout, result.written.fingerprint
        record.frame_count, record.has_strands = len(result.layout.frames), True
        # Each file was verified when written. This reads them through the stored paths, before the commit.
        if damaged := bake_files.find_damaged_files(group):
            raise SightlineError(f'Cannot store the bake: "{damaged[0]}" is missing or truncated')
        if not depth.has_current_uniforms(self.scene):
            depth.refresh_depth_coloring()  # The wall is a duplicate, or its mesh has changed.
            bounces.sync_bounces(self.scene, walls.get_walls(self.scene))

    def discard_result(self, result: object) -> None:
        shutil.rmtree(require_type(result, BakeResult).directory, ignore_errors=True)

    def is_bypassed(self) -> bool:
        """A wall with no bake shows the same stripes."""
        group = scene_groups.find_read_group(self.owner, self.scene)
        if group is None or not has_record(group, BakeRecord):
            return True
        return ink_group.is_bypassed(group) or linked_bakes.is_bypassed(group, self.scene)

    def set_bypassed(self, is_bypassed: bool) -> None:
        wall, root = self.owner, ink_group.find_ink_group(self.owner)
        if root is None or is_bypassed == self.is_bypassed():
            return
        if find_record(scene_groups.get_read_group(root, self.scene), BakeRecord) is None:
            return
        linked_bakes.set_bypassed(wall, self.scene, is_bypassed and not self.is_writable)
        if not self.is_writable:
            return
        if ink_group.is_shared(root, wall):
            root = material.ensure_own_group(wall)
        ink_group.set_bypassed(scene_groups.ensure_write_group(root, wall, self.scene), is_bypassed)
        scene_groups.drop_redundant_groups(root)

    def _needs_distances(self) -> bool:
        return shell.is_curved(self.owner) and walls.can_be_switched_on(self.owner, settings.DEPTH_COLORING)

    def _require_valid_data(self) -> None:
        errors = get_setting_errors(self.owner, _USED_SETTINGS)
        errors += filter(None, map(settings.INK.get_error, walls.get_listed_objects(self.owner)))
        if errors:
            raise SightlineError(errors[0])
        layout = self._compute_layout()
        if shell.is_curved(self.owner):
            shell.require_surface(self.owner)
        else:
            geometry.require_area(self.owner, layout.width, layout.height)
        if not 0 < layout.frame_count <= MAX_FRAME_COUNT - layout.pre_roll:
            raise SightlineError(
                f"{self.label} needs a range of 1 to {MAX_FRAME_COUNT:,} frames, got {layout.frames.start} "
                f"to {layout.frames.stop - 1} with a pre-roll of {layout.pre_roll}"
            )

    def _compute_layout(self) -> BakeLayout:
        if self.follows_frame_range:
            first, last = self.scene.frame_start, self.scene.frame_end
        else:
            first, last = settings.START.get_value(self.owner), settings.END.get_value(self.owner)
        return BakeLayout(
            first_frame=first,
            frame_count=last - first + 1,
            pre_roll=settings.PRE_ROLL.get_value(self.owner),
            resolution=settings.RESOLUTION.get_value(self.owner),
            frame_rate=get_frame_rate(self.scene),
            has_own_range=not self.follows_frame_range,
            time_stretch=get_time_stretch(self.scene),
            **({} if shell.is_curved(self.owner) else geometry.compute_rectangle(self.owner)._asdict()),
        )
