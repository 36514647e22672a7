"""Keeps Sightline's modifiers, wrappers and drivers in step with a groom's stack and with the scene."""

from collections.abc import Iterable

import bpy
from bpy.types import Material, Modifier, NodesModifier, Object

from ...core.nodes import library, modifiers
from ...core.nodes.sockets import find_block_input, get_input, set_inputs
from ...core.scene.drivers import IS_CYCLES, clear_empty_animation_data
from ...core.scene.rna.curves import get_curves
from ...core.scene.rna.writes import set_attributes
from ...core.storage.orphans import schedule_purge
from ...core.storage.records import create_record, delete_record, has_record, is_local
from ...core.updates.automatic import is_automatic
from . import (
    brightness_table,
    cache_drivers,
    cache_files,
    carriers,
    centers,
    drivers,
    frame_tables,
    gates,
    linked_grooms,
    materials,
    presets,
    stack,
    stack_drivers,
    wrappers,
)
from .kinds import Kind
from .records import GroomRecord, is_culled, is_managed
from .scene_inputs import SceneAnalysis
from .stack import CULL, FINISH, HOLD, LOAD, StackPlan


def add_cull(groom: Object, preset: str) -> None:
    """Add the record and the Cull modifier, and apply `preset`. `sync_groom` derives the rest."""
    if stack.find_cull(groom) is None:
        remove_cull(groom)
        set_inputs(ensure_modifier(groom, CULL), {"Minimum Strands": presets.MIN_STRAND_COUNT})
    if (record := ensure_groom_record(groom)).preset != preset:
        record.preset = preset
        set_inputs(stack.get_cull(groom), presets.PRESETS[preset])


def ensure_groom_record(groom: Object) -> GroomRecord:
    """A Cull modifier that was copied from another groom still points to that groom's body and bakes."""
    if not is_culled(groom):
        create_record(carriers.find_carrier(ensure_modifier(groom, CULL)) or groom, GroomRecord)
        parent = groom.parent if groom.parent and groom.parent.type == "MESH" else None
        inputs = dict.fromkeys(("Frozen", "Frozen Surface", "Shutter Bake", "Instance Bake")) | {
            "Shutter Table": "",
            "Instance Table": "",
        }
        set_inputs(ensure_modifier(groom, CULL), {**inputs, "Body": get_curves(groom).surface or parent})
        _remove_modifiers(modifiers.find_modifiers(groom, HOLD))
    return GroomRecord(groom)


def remove_cull(obj: Object) -> None:
    """`obj` can be of any type and have no record, if Copy Modifiers gave it a groom's modifiers."""
    wrappers.unwrap_modifiers(obj)
    gates.remove_gates(obj)
    for source_name in stack.MANAGED_GROUPS:
        _remove_modifiers(modifiers.find_modifiers(obj, source_name))
    if has_record(obj, GroomRecord):
        drivers.remove_orphaned_drivers(obj)
        clear_empty_animation_data(obj)
        delete_record(obj, GroomRecord)
    cache_files.schedule_library_purge()


def sync_grooms(grooms: Iterable[Object], analysis: SceneAnalysis) -> None:
    """Sync `grooms`, and compute their missing clump maps, which generates the full grooms."""
    grooms = list(grooms)
    for groom in grooms:
        sync_groom(groom, analysis)
    if is_automatic() and not bpy.app.background:  # The interface leaves them to the background bake.
        return
    usable = (groom for groom in grooms if is_managed(groom) and not stack.get_interface_error(groom))
    if pending := [groom for groom in usable if centers.has_missing_centers(groom)]:
        for groom, clump_map in centers.ClumpMapGenerator(analysis.scene).compute_maps(pending).items():
            centers.store_clump_map(groom, clump_map)
        schedule_purge()


def sync_groom(groom: Object, analysis: SceneAnalysis) -> None:
    """Follow the user's edits. Deleting the Cull modifier removes the effect, and copying it adds it.

    It evaluates nothing. Until a missing clump map is baked, the groom is thinned after its clumps.
    """
    if groom.override_library and not is_managed(groom):  # The asset can have gained a cull since the shot.
        own = (each for name in stack.MANAGED_GROUPS for each in modifiers.find_modifiers(groom, name))
        if added := [each for each in own if not each.is_override_data]:
            _remove_modifiers(added)
            cache_files.schedule_library_purge()
    if stack.get_interface_error(groom):
        return
    if is_managed(groom):
        if stack.find_cull(groom) is None:
            remove_cull(groom)
            return
        ensure_groom_record(groom)
        if not stack.matches_stack(groom):
            rebuild_stack(groom, analysis)
            return
        _set_drivers(groom, stack.plan_current_stack(groom))
    # An override's inputs can be changed, though not its stack.
    if groom.is_editable and stack.find_cull(groom):
        _set_scene_inputs(groom, analysis)


def rebuild_stack(groom: Object, analysis: SceneAnalysis) -> None:
    """Position Sightline's modifiers, and create new wrappers, which have no clump centers.

    An existing wrapper is never changed, because a duplicate of the groom can share it.
    """
    cull, finish = ensure_modifier(groom, CULL), ensure_modifier(groom, FINISH)
    is_adopted = _adopt_frozen_groom(groom, cull)
    if not (has_cache := stack.uses_cache(groom) and stack.find_cache(groom) is not None):
        _remove_modifiers(each for name in (HOLD, LOAD) for each in modifiers.find_modifiers(groom, name))
    wrappers.unwrap_modifiers(groom)
    cached, plan = stack.get_cached_modifiers(groom), stack.plan_current_stack(groom)
    gated_uids = stack.read_hold_uids(groom, "Gated Modifiers") if is_local(groom) else []
    gates.set_gates(
        groom, [each for each in cached if each.persistent_uid in gated_uids], analysis.gate_trees
    )
    enclosed = [ensure_modifier(groom, HOLD), *cached, ensure_modifier(groom, LOAD)] if has_cache else []
    _reorder_modifiers(groom, [*enclosed, *plan.before[len(cached) :], cull, *plan.after, finish])
    if hold := stack.find_hold(groom):
        set_inputs(hold, {"Keeps Probes": plan.before == cached, "Drops Surface": not is_local(groom)})
        if is_adopted:
            drivers.set_input_drivers(hold, cache_drivers.create_change_expressions(groom))
    set_inputs(cull, {"Before Generator": plan.generator is not None})
    wrappers.wrap_modifiers(
        plan.generator,
        plan.get_later_modifiers(Kind.CLUMP),
        plan.get_later_modifiers(Kind.DUPLICATE),
        analysis.wrapper_templates,
    )
    GroomRecord(groom).stack_signature = stack.compute_signature(groom)
    _set_drivers(groom, plan)
    _set_scene_inputs(groom, analysis)
    cache_files.schedule_library_purge()


def _adopt_frozen_groom(groom: Object, cull: NodesModifier) -> bool:
    """Turn a frozen groom of revision 1 or 2 into a packed cache, and return whether there was one."""
    if (helper := find_block_input(cull, "Frozen", Object)) is None:
        return False
    earlier = groom.modifiers[: groom.modifiers.find(cull.name)]
    uids = " ".join(str(each.persistent_uid) for each in stack.get_user_modifiers(groom) if each in earlier)
    inputs = {"Cache": helper, "Packed": True, "Bypassed": get_input(cull, "Frozen Bypassed")}
    set_inputs(ensure_modifier(groom, HOLD), {**inputs, "Cached Modifiers": uids, "Gated Modifiers": uids})
    set_inputs(cull, {"Frozen": None, "Frozen Surface": None, "Frozen Bypassed": False})
    return True


def _set_scene_inputs(groom: Object, analysis: SceneAnalysis) -> None:
    frame_tables.sync_tables(cull := stack.get_cull(groom))
    set_inputs(cull, analysis.get_inputs(groom))


def _set_drivers(groom: Object, plan: StackPlan) -> None:
    cull, finish = stack.get_cull(groom), ensure_modifier(groom, FINISH)
    if find_block_input(finish, "Debug Material", Material) is None:
        set_inputs(finish, {"Debug Material": materials.ensure_debug_material()})
    drivers.set_input_drivers(finish, {"Renders Control Points": IS_CYCLES})
    drivers.set_input_drivers(cull, stack_drivers.create_stack_expressions(groom, plan, finish))
    drivers.set_input_drivers(cull, drivers.create_scene_expressions(cull))
    drivers.set_input_drivers(cull, linked_grooms.create_expressions(groom))
    if centers.has_missing_centers(groom):
        drivers.set_input_drivers(cull, {"Clumps Unchanged": drivers.ZERO})
    elif not centers.has_clumps(groom):
        drivers.set_input_drivers(
            cull, {"Clumps Unchanged": stack_drivers.create_clumps_expression(groom, plan)}
        )
    for modifier in brightness_table.find_table_modifiers(groom):
        drivers.set_input_drivers(modifier, {"Render Mode": brightness_table.create_mode_expression()})
    if hold := stack.find_hold(groom):
        drivers.set_input_drivers(hold, cache_drivers.create_hold_expressions(groom))
    drivers.store_driver_keys(groom)
    GroomRecord(groom).driver_targets = stack.get_driver_targets(groom)


def ensure_modifier(groom: Object, source_name: str) -> NodesModifier:
    """Return the only modifier with this library group. Of several, the one with drivers is the original."""
    if existing := modifiers.find_modifiers(groom, source_name):
        existing.sort(key=lambda modifier: not drivers.has_drivers(modifier))
        _remove_modifiers(existing[1:])
        modifier = existing[0]
    else:
        name = source_name.replace(" Hair", "")
        modifier = modifiers.add_modifier(groom, name, library.load_group(source_name))
        set_attributes(modifier, show_group_selector=False, show_expanded=False)
    if is_local(groom):
        carriers.remove_carrier(modifier)  # The user has made an override local.
    elif source_name != LOAD:
        carriers.ensure_carrier(modifier)
    return modifier


def _remove_modifiers(to_remove: Iterable[NodesModifier]) -> None:
    for modifier in to_remove:
        modifiers.remove_modifier(modifier)


def _insert_modifiers(groom: Object, order: list[Modifier], user_modifiers: list[Modifier]) -> None:
    own = [each for each in order if each not in user_modifiers]
    for modifier in own:
        modifiers.move_modifier(modifier, len(order) - 1)
    for modifier in own:
        modifiers.move_modifier(modifier, order.index(modifier))


def _reorder_modifiers(groom: Object, order: list[Modifier]) -> None:
    """The user's modifiers keep their relative order and their Pin to Last flags."""
    user_modifiers = stack.get_user_modifiers(groom)
    if groom.override_library:  # Moving or pinning one of the asset's modifiers would not be saved.
        _insert_modifiers(groom, order, user_modifiers)
        return
    # Blender adds new modifiers above the pinned ones, so a pinned Finish stays last.
    pinned = [modifier for modifier in user_modifiers if modifier.use_pin_to_last]
    first_pinned_index = order.index(pinned[0]) if pinned else len(order) - 1
    # In stack order, so that unpinning moves no modifier.
    for modifier in list(groom.modifiers):
        modifiers.set_pinned(modifier, False)
    for index, modifier in enumerate(order):
        modifiers.move_modifier(modifier, index)
    for modifier in reversed(order[first_pinned_index:]):
        modifiers.set_pinned(modifier, modifier in pinned or modifier not in user_modifiers)
