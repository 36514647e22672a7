"""Generates the strands of a cache, once for all the copies of a character."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import bpy
import numpy as np
from bpy.types import Curves, Material, Modifier, NodesModifier, Object

from ...core.nodes import modifiers
from ...core.nodes.sockets import set_inputs
from ...core.scene.rna.curves import get_curves, get_geometry_set, has_only_curves
from ...core.scene.rna.values import require_type, require_value
from ...core.storage.records import is_local
from ...core.transaction import suspend_inverses
from . import cache_plan, evaluation, kinds, stack
from .cache_fingerprints import Fingerprint, compute_fingerprint
from .cache_stability import find_stable_count
from .curve_arrays import CurveArrays, compute_digest, read_attribute, read_curves
from .evaluation import Evaluation
from .identity import GroomIdentities
from .records import is_managed
from .scene_inputs import SceneAnalysis

_CUSTOM_KNOTS = 4  # A value of the attribute `knots_mode`. Python can neither read nor write such knots.
# The Cull modifier then only stores each strand's nearest probe, which is the same on every frame.
_CULL_INPUTS = {"Output Frozen": True, "Classic": False, "Before Generator": False}


@dataclass
class GeneratedGroom:
    """It has no pointer to a data-block, so a worker process can pickle it."""

    error: str = ""  # Why there is no cache. The other fields then have no meaning.
    cached_count: int = 0
    gated_indices: list[int] = field(default_factory=list)
    guide_hash: int = 0
    material_name: str | None = None  # The `name_full` of a material that a modifier sets, or "" for none.
    removed_attributes: list[str] = field(default_factory=list)
    fingerprint: Fingerprint = field(default_factory=lambda: Fingerprint([], []))
    digest: str = ""
    arrays: CurveArrays | None = None  # None once the file has a helper with this digest.


class CacheGenerator:
    """Remembers its results, so it is valid until the user's next edit."""

    def __init__(self, analysis: SceneAnalysis) -> None:
        self.analysis = analysis
        self._planner, self._identities = cache_plan.CachePlanner(), GroomIdentities()
        self._stabilities: dict[Hashable, tuple[int, bool]] = {}
        self._results: dict[Hashable, GeneratedGroom] = {}

    def needs_bake(self, groom: Object) -> bool:
        """Return whether `groom` has a cache or may gain from one. It evaluates nothing."""
        if stack.find_cache(groom):
            return True
        if not (is_managed(groom) and stack.uses_cache(groom)):
            return False
        return self._is_useful(groom, len(self._planner.get_static_modifiers(groom)))

    def find_cached_count(self, groom: Object, *, is_packed: bool) -> int | None:
        """Return the number of modifiers to cache, or None for no cache. It generates a few strands."""
        static = self._planner.get_static_modifiers(groom)
        count = self._get_stability(groom, static)[0] if static else 0
        # A frozen groom with no modifier to replace still stores each strand's probe.
        if is_packed:
            return count if count or not stack.plan_stack(groom, cached_count=0).before else None
        return count if self._is_useful(groom, count) else None

    def generate_groom(self, groom: Object, *, is_packed: bool) -> GeneratedGroom:
        if (count := self.find_cached_count(groom, is_packed=is_packed)) is None:
            return GeneratedGroom("it is animated from its first modifier on")
        static = self._planner.get_static_modifiers(groom)
        is_shared = not static or self._get_stability(groom, static)[1]
        key = self._identities.get_key(groom) if is_shared else groom, count
        key = key, is_local(groom), tuple(self.analysis.get_unread_weights(groom))
        if key not in self._results:
            self.release_arrays()
            self._results[key] = self._evaluate_groom(groom, static[:count])
        return self._results[key]

    def release_arrays(self) -> None:
        """Keep the arrays of one groom at most, so that memory does not grow with the number of grooms."""
        self._results = {key: replace(each, arrays=None) for key, each in self._results.items()}

    def forget_result(self, digest: str) -> None:
        self._results = {key: each for key, each in self._results.items() if each.digest != digest}

    def _is_useful(self, groom: Object, count: int) -> bool:
        has_work = any(each.show_render for each in stack.get_user_modifiers(groom)[:count])
        return has_work and not cache_plan.prefers_early_cull(groom, count)

    def _get_stability(self, groom: Object, static: list[Modifier]) -> tuple[int, bool]:
        """A result that depends on the pose holds only for the groom that it was computed for."""
        shared_key = self._identities.get_key(groom), len(static)
        if stability := self._stabilities.get(groom) or self._stabilities.get(shared_key):
            return stability
        count, is_shared = find_stable_count(groom, static, self.analysis.scene)
        is_shared &= not any(self._planner.get_other_objects(groom, each) for each in static[:count])
        self._stabilities[shared_key if is_shared else groom] = count, is_shared
        return count, is_shared

    def _evaluate_groom(self, groom: Object, cached: list[Modifier]) -> GeneratedGroom:
        with evaluation.open_evaluation(self.analysis.scene) as current:
            copy, own_material = current.add_groom(groom, cached), _mark_own_material(groom, current)
            with suspend_inverses():
                copy.data = own_material[0]
                for modifier in list(copy.modifiers):
                    modifiers.set_pinned(modifier, False)
                modifiers.move_modifier(stack.get_cull(copy), len(copy.modifiers) - 1)
            current.enable_cull_output(copy, _CULL_INPUTS)
            hash_copy, test_copies = _add_hold_copies(groom, cached, current)
            depsgraph = current.open_depsgraph().depsgraph
            evaluated = copy.evaluated_get(depsgraph)
            if error := _find_error(groom, evaluated):
                return GeneratedGroom(error)
            curves, hash_geometry = (
                get_curves(evaluated),
                get_geometry_set(hash_copy.evaluated_get(depsgraph)),
            )
            hashes = read_attribute(
                require_value(hash_geometry.pointcloud), "sightline_fingerprint", np.int32
            )
            removed = [name for name in self.analysis.get_unread_weights(groom) if name in curves.attributes]
            arrays = read_curves(curves, removed)
            material = curves.materials[0] if curves.materials else None
            material = material and require_type(material.original, Material)
            counts = [
                [len(get_curves(each.evaluated_get(depsgraph)).curves) for each in pair]
                for pair in test_copies
            ]
            is_gate_needed = any(loaded_count != 1 for _, loaded_count in counts)
            if is_gate_needed and groom.override_library and is_managed(groom):
                return GeneratedGroom("one of its node groups drops the bundle, and it is a library override")
            return GeneratedGroom(
                cached_count=len(cached),
                gated_indices=[
                    index
                    for index, modifier in enumerate(cached)
                    if counts[index] != [0, 1]
                    or self._planner.get_tree_facts(kinds.get_stock_group(modifier)).has_distribution
                ],
                guide_hash=int(hashes[0]),
                material_name=None if material == own_material[1] else material.name_full if material else "",
                removed_attributes=removed,
                fingerprint=compute_fingerprint(arrays),
                digest=compute_digest(arrays),
                arrays=arrays,
            )


def _mark_own_material(groom: Object, current: Evaluation) -> tuple[Curves, Material]:
    """Return a copy of the guides with a new material, which shows whether a modifier replaces theirs."""
    curves, material = current.copy_block(get_curves(groom)), bpy.data.materials.new(".Sightline")
    if curves.materials:
        curves.materials[0] = current.own_block(material)
    else:
        curves.materials.append(current.own_block(material))
    return curves, material


def _add_hold_copies(
    groom: Object, cached: Sequence[Modifier], current: Evaluation
) -> tuple[Object, list[list[Object]]]:
    """Return a copy that outputs the guides' hash, and for each modifier two that hold a single strand.

    A modifier needs no gate if it outputs nothing in the first, and the second loads that strand after it.
    """
    hold_group, load_group = current.load_groups([stack.HOLD, stack.LOAD])
    (strand := current.own_block(bpy.data.hair_curves.new(".Sightline"))).add_curves([2])
    cache = current.own_block(bpy.data.objects.new(".Sightline", strand))

    def add_copy(enabled: list[Modifier], *, has_load: bool = False, outputs_hash: bool = False) -> Object:
        copy = current.add_groom(groom, enabled)
        with suspend_inverses():
            hold: NodesModifier = modifiers.add_modifier(copy, "Hold", hold_group)
            set_inputs(hold, {"Ready in Render": True, "Cache": cache, "Output Hash": outputs_hash})
            set_inputs(hold, {"Drops Surface": True})
            for modifier in list(copy.modifiers):
                modifiers.set_pinned(modifier, False)
            modifiers.move_modifier(hold, 0)
            if has_load:
                modifiers.add_modifier(copy, "Load", load_group)
        return copy

    pairs = [[add_copy([each]), add_copy([each], has_load=True)] for each in cached]
    return add_copy([], outputs_hash=True), pairs


def _find_error(groom: Object, evaluated: Object) -> str | None:
    curves = get_curves(evaluated)
    if not (cull := stack.get_cull(groom)).show_render:
        return f'"{cull.name}" is disabled in renders'
    if "knots_mode" in curves.attributes and _CUSTOM_KNOTS in read_attribute(curves, "knots_mode", np.int8):
        return "it has NURBS curves with custom knots"
    if not has_only_curves(evaluated):
        return "its modifiers also create meshes, points or instances"
    if "material_index" in curves.attributes and read_attribute(curves, "material_index", np.int32).any():
        return "its strands have several materials"
    return None if len(curves.points) else "it has no strands"
