"""The one chain of library groups after the user's shader in each material.

The order of its stages is fixed, and it is rebuilt whole, so effects can come and go in any order.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

import bpy
from bpy.types import Material, NodeTree

from ..nodes import library
from ..scene import library_overrides
from ..storage.orphans import schedule_purge
from ..storage.records import delete_record, ensure_record, filter_local_by_role, get_format_version, is_local
from ..transaction import is_deleted, on_commit
from ..updates.automatic import is_automatic
from . import fallback, local_copies, optimizations, outputs
from .records import ChainRecord, get_stages
from .stages import Stage


def apply_stage(stage: Stage, materials: Iterable[Material], *, opens_shadows: bool = False) -> None:
    """Put `stage` in exactly these materials, and remove it from all others in the file.

    `opens_shadows` says that the stage lets light through, and not only camera rays.
    """
    required = set(filter(can_patch, materials))
    patched = [
        each for each in filter_local_by_role(bpy.data.materials, ChainRecord) if stage in get_stages(each)
    ]
    if required:
        library.merge_copies(stage.group_name)
    groups: dict[str, NodeTree] = {}
    for material in dict.fromkeys([*patched, *required]):
        if store_stage(material, stage, opens_shadows if material in required else None):
            sync_material(material, groups)
        else:
            on_commit(partial(_sync_unless_deleted, material))  # Deleting nodes there needs no inverses.
    schedule_clean_up()


def can_patch(material: Material) -> bool:
    return is_local(material) and not is_deleted(material) and outputs.has_output(material)


def store_stage(material: Material, stage: Stage, opens_shadows: bool | None) -> bool:
    """Record `stage`, or with None remove it. Return whether any is left. `sync_material` must follow."""
    record = ensure_record(material, ChainRecord)
    stages = {key: value for key, value in record.opens_shadows.items() if key != stage.key}
    if opens_shadows is not None:
        stages[stage.key] = opens_shadows
    if stages:
        record.opens_shadows = stages
    else:
        delete_record(material, ChainRecord)
    return bool(stages)


def sync_material(material: Material, groups: dict[str, NodeTree] | None = None) -> None:
    """Make the chain's nodes and the optimizations follow the material's stages and the user's edits."""
    outputs.sync_chain(material, groups)
    optimizations.apply_optimizations(material)


def is_applied(material: Material, stage: Stage) -> bool:
    """Return whether the material renders correctly through `stage`."""
    # A linked material is never migrated, and format 1 has the chain in the user's output.
    is_connected = get_format_version(material) == 1 or outputs.is_connected(material)
    return stage in get_stages(material) and is_connected and optimizations.is_valid(material)


def schedule_clean_up() -> None:
    on_commit(fallback.remove_unused)
    if not is_automatic():
        on_commit(_restore_linked_data)
    schedule_purge()


def _sync_unless_deleted(material: Material) -> None:
    with suppress(ReferenceError):
        sync_material(material)


def _restore_linked_data() -> None:
    """Remove the local copies and the library overrides that no stage needs."""
    local_copies.remove_unused()
    if not filter_local_by_role(bpy.data.materials, ChainRecord):
        library_overrides.remove_overrides()
