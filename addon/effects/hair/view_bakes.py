"""The bakes that depend on the shot: the instance cull and the motion blur cull."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar

from bpy.types import Object, Scene

from ...core.baking.bakes import AnyBake, Bake, Fallback
from ...core.baking.tasks import Task
from ...core.nodes.sockets import find_block_input
from ...core.scene.camera_visibility import get_cameras
from ...core.scene.objects import get_ancestors
from ...core.scene.rna.nodes import get_animated_paths
from ...core.scene.rna.values import copy_value, require_type
from ...core.storage.records import is_local
from . import appearances, drivers, frame_tables, linked_grooms, probes, set_helper, shutter, stack
from .appearances import Appearances
from .batches import GroomBatch
from .frame_tables import INSTANCE_TABLE, SHUTTER_TABLE, FrameTable, Samples
from .scene_inputs import SceneAnalysis

_NOT_BAKED, _HAS_CHANGED = "is not baked, so nothing is culled", "has changed since its bake"


class _TableBake(Bake[Object]):
    fallback = Fallback.EQUIVALENT
    table: ClassVar[FrameTable]

    def __init__(self, groom: Object, analysis: SceneAnalysis) -> None:
        super().__init__(groom, analysis.scene)
        self._analysis = analysis

    @property
    def follows_frame_range(self) -> bool:
        return True

    @property
    def is_writable(self) -> bool:
        return is_local(self.owner) or linked_grooms.is_synced_override(self.owner)

    def get_stale_reason(self) -> str | None:
        stored = self.table.find_samples(self.owner, self.scene)
        return _NOT_BAKED if stored is None else self.compare_samples(stored)

    @abstractmethod
    def compare_samples(self, stored: Samples) -> str | None: ...

    def store_result(self, result: object) -> None:
        self.table.store_samples(self.owner, self.scene, require_type(result, Samples))

    def is_bypassed(self) -> bool:
        return self.table.is_bypassed(self.owner, self.scene)

    def set_bypassed(self, is_bypassed: bool) -> None:
        self.table.set_bypassed(self.owner, self.scene, is_bypassed)


class InstanceBake(_TableBake):
    table = INSTANCE_TABLE

    def __init__(self, groom: Object, analysis: SceneAnalysis, results: GroomBatch[Appearances]) -> None:
        super().__init__(groom, analysis)
        self._results = results

    @property
    def label(self) -> str:
        return f'The instance cull of "{self.owner.name}"'

    def get_watched_objects(self) -> Iterable[Object]:
        """The nodes read the camera themselves, unless it has selected the stored appearances."""
        stored = self.table.find_samples(self.owner, self.scene)
        is_selection = stored is not None and appearances.is_selection(stored)
        return _get_placing_objects([self.owner], self._analysis, includes_cameras=is_selection)

    def get_watched_values(self) -> object:
        return _read_placement(self.owner), self.table.find_helper(stack.get_cull(self.owner)) is None

    def compute_probe(self, frames: list[int]) -> list[float]:
        with appearances.skip_modifiers(appearances.find_costly_objects()):
            return super().compute_probe(frames)

    def compare_samples(self, stored: Samples) -> str | None:
        current = self._results.get_value(self.owner).samples
        return None if appearances.matches_samples(stored, current) else _HAS_CHANGED

    def iter_compute_steps(self, directory: Path | None) -> Task[object]:
        return (yield from self._results.iter_value_steps(self.owner)).samples


class ShutterBake(_TableBake):
    table = SHUTTER_TABLE

    def __init__(self, groom: Object, analysis: SceneAnalysis, samples: GroomBatch[Samples]) -> None:
        super().__init__(groom, analysis)
        self._samples = samples

    @property
    def label(self) -> str:
        return f'The motion blur cull of "{self.owner.name}"'

    def get_watched_objects(self) -> Iterable[Object]:
        helper = set_helper.find_groom_helper(self.owner)
        return [
            self.owner,
            *self._analysis.get_instancers(self.owner),
            *self._analysis.get_set_members(helper),
        ]

    def get_watched_values(self) -> object:
        helper = set_helper.find_groom_helper(self.owner)
        member_names = [modifier.name for modifier in helper.modifiers] if helper else []
        return probes.read_view_values(self.owner, self.scene), member_names

    def compute_probe(self, frames: list[int]) -> list[float]:
        return probes.compute_groom_probe(self.owner, self.scene, frames)

    def compare_samples(self, stored: Samples) -> str | None:
        if stored.timing != frame_tables.get_shutter_timing(self.scene):
            return "was baked for another range or shutter"
        return None if shutter.covers_samples(stored, self._samples.get_value(self.owner)) else _HAS_CHANGED

    def iter_compute_steps(self, directory: Path | None) -> Task[object]:
        return self._samples.iter_value_steps(self.owner)


class LinkedInstanceBake(Bake[Scene]):
    """A linked groom cannot be written, so the scene stores the size of its largest appearance."""

    fallback = Fallback.EQUIVALENT

    def __init__(
        self, grooms: Sequence[Object], analysis: SceneAnalysis, results: GroomBatch[Appearances]
    ) -> None:
        super().__init__(analysis.scene, analysis.scene)
        self._grooms, self._analysis, self._results = grooms, analysis, results

    @property
    def label(self) -> str:
        return "The instance cull of the linked grooms"

    @property
    def follows_frame_range(self) -> bool:
        return True

    def get_watched_objects(self) -> Iterable[Object]:
        return _get_placing_objects(self._grooms, self._analysis, includes_cameras=True)

    def get_watched_values(self) -> object:
        return [self._analysis.is_reflected(groom) for groom in self._grooms]

    def compute_probe(self, frames: list[int]) -> list[float]:
        with appearances.skip_modifiers(appearances.find_costly_objects()):
            return super().compute_probe(frames)

    def get_stale_reason(self) -> str | None:
        if not (stored := linked_grooms.InstanceScales.read_from(self.scene)):
            return _NOT_BAKED
        current = self._create_scales({groom: self._results.get_value(groom) for groom in self._grooms})
        return None if stored.is_close(current) else _HAS_CHANGED

    def iter_compute_steps(self, directory: Path | None) -> Task[object]:
        results = {}
        for groom in self._grooms:
            results[groom] = yield from self._results.iter_value_steps(groom)
        return self._create_scales(results)

    def store_result(self, result: object) -> None:
        require_type(result, linked_grooms.InstanceScales).store_in(self.scene)

    def is_bypassed(self) -> bool:
        return linked_grooms.are_scales_bypassed(self.scene)

    def set_bypassed(self, is_bypassed: bool) -> None:
        linked_grooms.set_scales_bypassed(self.scene, is_bypassed)

    def _create_scales(self, results: dict[Object, Appearances]) -> linked_grooms.InstanceScales:
        scales = {groom: each.max_scale for groom, each in results.items()}
        return linked_grooms.InstanceScales.create_for(self.scene, scales)


def create_bakes(grooms: Sequence[Object], analysis: SceneAnalysis) -> list[AnyBake]:
    """The motion blur bakes come last, because they read the instance bakes.

    Each kind is computed for all grooms at once, because they share the set and the instancers.
    """
    if not (scene := analysis.scene).camera:
        return []
    has_set_inputs = {groom: stack.has_set_inputs(stack.get_cull(groom)) for groom in grooms}
    own = [each for each in grooms if is_local(each) or linked_grooms.is_synced_override(each)]
    instanced = [each for each in grooms if has_set_inputs[each] and analysis.is_instanced(each)]
    linked = [each for each in instanced if not each.is_editable and each in analysis.instanced_objects]
    results = GroomBatch(instanced, lambda _: appearances.iter_sampling_steps(instanced, analysis))
    bakes: list[AnyBake] = [InstanceBake(groom, analysis, results) for groom in instanced if groom in own]
    if not drivers.needs_constant_strands(scene):
        return [*bakes, LinkedInstanceBake(linked, analysis, results)] if linked else bakes
    # A linked group of revision 1 still reads its bake.
    blurred = [each for each in grooms if each in own or not stack.has_current_inputs(stack.get_cull(each))]
    samples = GroomBatch(blurred, lambda _: shutter.iter_sampling_steps(blurred, scene))
    return [*bakes, *(ShutterBake(groom, analysis, samples) for groom in blurred)]


def _get_placing_objects(
    grooms: Iterable[Object], analysis: SceneAnalysis, *, includes_cameras: bool
) -> list[Object]:
    """The grooms are not among them, because every move of the camera updates a groom."""
    objects = []
    for groom in grooms:
        instancers = analysis.get_instancers(groom)
        objects += [*instancers, *get_ancestors(groom), *analysis.get_nested_instancers(groom)]
        if includes_cameras:
            objects += [
                find_block_input(stack.get_cull(groom), "Camera", Object),
                *get_cameras(analysis.scene),
            ]
    return list(dict.fromkeys(filter(None, objects)))


def _read_placement(groom: Object) -> object:
    is_animated = any(
        path.startswith(("location", "rotation", "scale")) for path in get_animated_paths(groom)
    )
    return groom.parent and groom.parent.session_uid, is_animated or copy_value(groom.matrix_basis)
