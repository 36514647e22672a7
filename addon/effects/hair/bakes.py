"""Hair Cull's bakes: the cache, the clump map, and those of `view_bakes`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from bpy.types import ID, Object

from ...core.baking.bakes import AnyBake, Bake, Fallback
from ...core.baking.tasks import Task
from ...core.nodes.sockets import get_input, set_inputs
from ...core.scene.rna.values import require_type
from ...core.storage.orphans import schedule_purge
from . import brightness_bake, cache, cache_plan, centers, probes, stack, view_bakes
from .batches import GroomBatch, create_batch
from .cache_generation import CacheGenerator
from .records import is_managed
from .scene_inputs import SceneAnalysis


class _GroomBake(Bake[Object]):
    fallback = Fallback.EQUIVALENT

    @property
    def is_writable(self) -> bool:
        return is_managed(self.owner)

    def get_watched_objects(self) -> Iterable[Object]:
        return [self.owner]

    def compute_probe(self, frames: list[int]) -> list[float]:
        return probes.compute_groom_probe(self.owner, self.scene, frames)


class _RestBake(_GroomBake):
    """It depends on neither the camera nor the range, so the scenes that share a groom share it."""

    def get_scene_values(self, values: object) -> object:
        return stack.get_subdivision_limit(self.scene)

    def get_watched_blocks(self) -> Iterable[ID]:
        return probes.get_rest_blocks(self.owner)

    def get_watched_values(self) -> object:
        return probes.read_rest_values(self.owner)


class CacheBake(_RestBake):
    def __init__(self, groom: Object, generator: CacheGenerator, *, is_packed: bool = False) -> None:
        super().__init__(groom, generator.analysis.scene)
        self._generator, self.is_packed = generator, is_packed or cache.is_packed(groom)

    @property
    def label(self) -> str:
        return f'The {"frozen groom" if self.is_packed else "cache"} of "{self.owner.name}"'

    @property
    def is_reported(self) -> bool:
        return stack.find_cache(self.owner) is not None or cache_plan.is_heavy(self.owner)

    def get_watched_values(self) -> object:
        unread_names = get_input(stack.get_cull(self.owner), "Unread Attributes")
        return super().get_watched_values(), unread_names, cache.find_missing_reason(self.owner)

    def get_stale_reason(self) -> str | None:
        return cache.get_stale_reason(self.owner, self._generator, is_packed=self.is_packed)

    def iter_compute_steps(self, directory: Path | None) -> Task[object]:
        yield 0.0
        return cache.create_result(
            self.owner, self._generator, is_packed=self.is_packed, is_external=directory is None
        )

    def store_result(self, result: object) -> None:
        cache.store_cache(self.owner, require_type(result, cache.CacheResult), self._generator.analysis)
        self._generator.release_arrays()

    def is_bypassed(self) -> bool:
        return bool((hold := stack.find_hold(self.owner)) and get_input(hold, "Bypassed"))

    def set_bypassed(self, is_bypassed: bool) -> None:
        if hold := stack.find_hold(self.owner):
            set_inputs(hold, {"Bypassed": is_bypassed})


class CentersBake(_RestBake):
    """It has no bypass switch, because the nodes compare it on every evaluation and ignore a stale one."""

    def __init__(
        self,
        groom: Object,
        analysis: SceneAnalysis,
        matches: GroomBatch[bool],
        results: GroomBatch[centers.ClumpMap],
    ) -> None:
        super().__init__(groom, analysis.scene)
        self._matches, self._results = matches, results

    @property
    def label(self) -> str:
        return f'The clump map of "{self.owner.name}"'

    def get_watched_values(self) -> object:
        return super().get_watched_values(), centers.has_missing_centers(self.owner)

    def get_stale_reason(self) -> str | None:
        if not centers.has_clumps(self.owner):  # A cache has replaced the early cull.
            return None
        if centers.has_missing_centers(self.owner):
            return "is missing, so the cull saves little"
        return None if self._matches.get_value(self.owner) else "is out of date, so the cull saves little"

    def iter_compute_steps(self, directory: Path | None) -> Task[object]:
        return self._results.iter_value_steps(self.owner)

    def store_result(self, result: object) -> None:
        is_stored = centers.store_clump_map(self.owner, require_type(result, centers.ClumpMap))
        self._matches.set_value(self.owner, is_stored)
        schedule_purge()


def _filter_clumped(grooms: Iterable[Object]) -> list[Object]:
    return list(filter(centers.has_clumps, grooms))


def create_bakes(grooms: Sequence[Object], analysis: SceneAnalysis) -> list[AnyBake]:
    """The bakes share their evaluations, so they are valid until the user's next edit.

    The motion blur bakes come last, because they read the caches.
    """
    scene, generator = analysis.scene, CacheGenerator(analysis)
    owned = [groom for groom in grooms if analysis.owns_rest_bakes(groom)]
    clumped = [groom for groom in owned if centers.has_clumps(groom) and stack.matches_stack(groom)]
    matches = create_batch(clumped, lambda batch: centers.compare_clump_maps(_filter_clumped(batch), scene))
    clump_maps = create_batch(clumped, centers.ClumpMapGenerator(scene).compute_maps)
    return [
        *(CacheBake(groom, generator) for groom in owned if generator.needs_bake(groom)),
        *(CentersBake(groom, analysis, matches, clump_maps) for groom in clumped),
        *brightness_bake.create_bakes(grooms, analysis),
        *view_bakes.create_bakes(grooms, analysis),
    ]
