"""A groom's cache: the result of the modifiers that do not change over the shot."""

from collections.abc import Iterable
from typing import NamedTuple

import bpy
from bpy.types import Material, Object

from ...core.errors import SightlineError
from ...core.nodes.sockets import find_block_input, get_input, set_inputs
from ...core.storage.records import create_record, find_record
from . import cache_drivers, cache_files, drivers, stack, sync
from .cache_fingerprints import Fingerprint
from .cache_generation import CacheGenerator, GeneratedGroom
from .records import CacheRecord, is_managed
from .scene_inputs import SceneAnalysis

_MISMATCH = "no longer matches its modifiers"
_CONSEQUENCE = ", so each render generates the whole groom, in far more memory"


class CacheResult(NamedTuple):
    groom: GeneratedGroom
    is_packed: bool
    is_external: bool  # A background bake stays inside the open file until that is saved.


def is_packed(groom: Object) -> bool:
    hold = stack.find_hold(groom)
    return get_input(hold, "Packed") if hold else stack.find_cache(groom) is not None


def find_missing_reason(groom: Object) -> str | None:
    if (helper := stack.find_cache(groom)) is None:
        return "is not baked" + _CONSEQUENCE
    if helper.library and cache_files.is_file_missing(helper):
        return f'is missing from "{helper.library.filepath}"' + _CONSEQUENCE
    return None


def get_stale_reason(groom: Object, generator: CacheGenerator, *, is_packed: bool) -> str | None:
    """It generates the groom, unless a quicker test decides."""
    if (helper := stack.find_cache(groom)) is None:
        if generator.find_cached_count(groom, is_packed=is_packed) is None:
            return None
        return (
            None if generator.generate_groom(groom, is_packed=is_packed).error else find_missing_reason(groom)
        )
    if reason := find_missing_reason(groom):
        return reason
    hold, record = stack.find_hold(groom), find_record(helper, CacheRecord)
    if record is None or not stack.matches_subdivision_limit(groom, generator.analysis.scene):
        return _MISMATCH
    if set(record.removed_attributes) - set(generator.analysis.get_unread_weights(groom)):
        return "lacks a bone weight that is now read"
    if hold and not (
        stack.matches_stack(groom)
        and drivers.has_input_drivers(hold, cache_drivers.create_change_expressions(groom))
    ):
        return _MISMATCH
    generated = generator.generate_groom(groom, is_packed=is_packed)
    if not Fingerprint(record.fingerprint, record.attribute_fingerprint).matches(generated.fingerprint):
        return _MISMATCH
    if hold and get_input(hold, "Guide Hash"):  # A frozen groom of revision 1 or 2 has none of these inputs.
        expected = _get_hold_inputs(groom, generated)
        return None if all(get_input(hold, name) == value for name, value in expected.items()) else _MISMATCH
    return None


def create_result(
    groom: Object, generator: CacheGenerator, *, is_packed: bool, is_external: bool
) -> CacheResult:
    generated = generator.generate_groom(groom, is_packed=is_packed)
    if not (generated.error or generated.arrays or cache_files.find_helper(generated.digest)):
        generator.forget_result(generated.digest)
        generated = generator.generate_groom(groom, is_packed=is_packed)
    return CacheResult(generated, is_packed, is_external)


def store_cache(groom: Object, result: CacheResult, analysis: SceneAnalysis) -> None:
    if result.groom.error:
        if hold := stack.find_hold(groom):
            set_inputs(hold, {"Cache": None})
        sync.sync_grooms([groom], analysis)
        return
    helper = cache_files.find_helper(result.groom.digest) or _create_helper(result.groom, analysis)
    if result.is_packed:
        helper = cache_files.embed_helper(helper)
    elif result.is_external:
        helper = cache_files.export_helper(helper)
    hold = sync.ensure_modifier(groom, stack.HOLD)
    set_inputs(hold, {**_get_hold_inputs(groom, result.groom), "Cache": helper, "Packed": result.is_packed})
    sync.rebuild_stack(groom, analysis)
    drivers.set_input_drivers(hold, cache_drivers.create_change_expressions(groom))
    drivers.store_driver_keys(groom)


def pack_caches(grooms: Iterable[Object]) -> None:
    """Embed the caches, and those that replace them later. A linked groom reads the cache of its own file."""
    for hold in filter(None, map(stack.find_hold, filter(is_managed, grooms))):
        if (helper := find_block_input(hold, "Cache", Object)) and not helper.is_missing:
            set_inputs(hold, {"Cache": cache_files.embed_helper(helper), "Packed": True})
            cache_files.schedule_library_purge()


def export_caches(grooms: Iterable[Object]) -> None:
    """Move the caches that are not packed to files beside the .blend."""
    exported: dict[Object, Object] = {}
    for hold in filter(None, map(stack.find_hold, filter(is_managed, grooms))):
        helper = find_block_input(hold, "Cache", Object)
        if helper and not get_input(hold, "Packed"):
            exported[helper] = exported.get(helper) or cache_files.export_helper(helper)
            if exported[helper] != helper:
                set_inputs(hold, {"Cache": exported[helper]})
                cache_files.schedule_library_purge()


def _create_helper(generated: GeneratedGroom, analysis: SceneAnalysis) -> Object:
    if generated.arrays is None:
        raise SightlineError("the copy that has its strands was edited meanwhile")
    record = create_record(helper := cache_files.create_helper(generated.arrays), CacheRecord)
    record.digest, record.removed_attributes = generated.digest, generated.removed_attributes
    record.fingerprint, record.attribute_fingerprint = generated.fingerprint
    record.subdivision_limit = stack.get_subdivision_limit(analysis.scene)
    return helper


def _get_hold_inputs(groom: Object, generated: GeneratedGroom) -> dict[str, object]:
    uids = [str(each.persistent_uid) for each in stack.get_user_modifiers(groom)[: generated.cached_count]]
    material = _find_material(groom, generated.material_name)
    return {
        "Cached Modifiers": " ".join(uids),
        "Gated Modifiers": " ".join(uids[index] for index in generated.gated_indices),
        "Guide Hash": generated.guide_hash,
        "Material": material,
        "Sets Material": material is not None,
    }


def _find_material(groom: Object, name: str | None) -> Material | None:
    """A cache has no material, so that copies with different ones can share it."""
    if name is None:
        return cache_drivers.get_own_material(groom)
    return next((each for each in bpy.data.materials if each.name_full == name), None)
