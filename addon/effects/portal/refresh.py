"""Updates everything that follows from the file's portals: worlds, panes, masks and light links."""

from functools import cache

import bpy
from bpy.types import Collection, Material, Object, Scene

from ...core.materials import chain, stages, usage
from ...core.nodes import library
from ...core.scene import library_overrides
from ...core.scene.aovs import set_aovs
from ...core.scene.render_requirements import set_min_transparent_bounces
from ...core.scene.render_state import get_editable_scenes
from ...core.storage.property_overrides import (
    get_overrides,
    get_user_value,
    override_property,
    restore_properties,
)
from ...core.storage.records import delete_record, filter_local_by_role, filter_with_records, has_record
from . import exclusion, isolation, layout, light_linking, ownership, passes, window_uniforms, worlds
from .bounces import compute_bounce_count
from .derived_data import Synchronizer
from .inventory import SceneInventory, read_inventory
from .records import DerivedRecord, LayoutRecord, OuterLightRecord, PortalRecord, is_box
from .settings import RAY_TYPES
from .structure import SceneStructure, sync_structures

OVERRIDE_HOLDER = "portal window"
_WINDOW_OVERRIDES = {
    **{f"visible_{ray}": False for ray in (*RAY_TYPES, "raycast")},
    **{f"hide_probe_{kind}": True for kind in ("volume", "sphere", "plane")},
    "display_type": "WIRE",
}
_SHADOW_POOL_PATH, _MIN_SHADOW_POOL_MEGABYTES = "eevee.shadow_pool_size", 1024


def has_portal_data() -> bool:
    """Return whether the file has a portal, or data that one has left behind."""
    objects = filter_with_records(bpy.data.objects)
    return (
        any(has_record(obj, PortalRecord) or has_record(obj, DerivedRecord) for obj in objects)
        or any(has_record(scene, LayoutRecord) for scene in bpy.data.scenes)
        or library.find_group(stages.PORTAL.group_name) is not None
    )


def refresh_portals() -> None:
    """Scenes can share portals, worlds, lights and materials, so this updates the whole file."""
    ownership.disown_user_data()
    sync, scenes = Synchronizer(), get_editable_scenes()
    inventories = list(map(read_inventory, scenes))
    for inventory in inventories:
        worlds.evaluate_new_portals(sync, inventory)
        sync.unlink_from_worlds(inventory.worlds)
    indices, near_instancers = _sync_near_side(sync, inventories)
    if bpy.data.libraries and indices:
        for inventory in inventories:
            usage.override_linked_objects(inventory.masked_objects, inventory.scene)
            library_overrides.create_overrides(inventory.outer_lights, inventory.scene)
        # Overrides have replaced linked collections and objects, in the records too.
        sync.reload_addresses()
        inventories = list(map(read_inventory, scenes))
        indices, near_instancers = _sync_near_side(sync, inventories)
    layout.update_layouts(near_instancers)
    structures = sync_structures(sync, inventories, indices)
    light_linking.sync_linking(sync, [group for each in structures for group in each.light_groups])

    portals = filter_local_by_role(bpy.data.objects, PortalRecord)
    sync.store_lists([*scenes, *portals])
    ownership.delete_unused_data(sync.owners)
    _hide_window_meshes(portals, {window.portal for each in inventories for window in each.windows})
    _patch_materials(structures)
    passes.sync_mattes(indices)
    window_uniforms.sync_readers([element for each in structures for element in each.elements])
    for structure in structures:
        _sync_scene_settings(sync, structure)


def _sync_near_side(
    sync: Synchronizer, inventories: list[SceneInventory]
) -> tuple[dict[Collection, int], dict[SceneInventory, list[Object]]]:
    """Replace each world with its near instancer. Returns the worlds' indices, and those instancers."""
    indices, near_instancers = worlds.allocate_indices(sync, inventories), {}
    for inventory in inventories:
        if inventory.worlds:
            isolation.disown_user_layers(inventory.scene)
            near_instancers[inventory] = [
                worlds.sync_near_instancer(sync, inventory, world, indices[world])
                for world in inventory.worlds
            ]
        else:
            isolation.remove_editing_layer(inventory.scene)
        exclusion.sync_exclusion(inventory.scene, inventory.worlds)
    return indices, near_instancers


def _hide_window_meshes(portals: list[Object], portals_with_panes: set[Object]) -> None:
    """While a window shows a world, its pane replaces the user's mesh, and follows its `hide_render`."""
    for portal in portals:
        if portal in portals_with_panes and not is_box(portal):
            # An earlier version hid the mesh with `hide_render`, which would now hide the pane.
            if any(
                each.path == "hide_render" and each.value and OVERRIDE_HOLDER in each.holders
                for each in get_overrides(portal)
            ):
                override_property(portal, "hide_render", False, OVERRIDE_HOLDER)
            for path, value in _WINDOW_OVERRIDES.items():
                override_property(portal, path, value, OVERRIDE_HOLDER)
        else:
            restore_properties([portal], OVERRIDE_HOLDER)


def _patch_materials(structures: list[SceneStructure]) -> None:
    structures = [each for each in structures if each.inventory.worlds]

    @cache
    def prepare_materials(*, requires_passes: bool) -> set[Material]:
        selected = [each for each in structures if each.inventory.has_passes or not requires_passes]
        objects = [obj for each in selected for obj in each.inventory.masked_objects]
        materials = usage.prepare_materials(objects, [each.inventory.scene for each in selected])
        return materials.union(*(each.dome_materials for each in selected))

    chain.apply_stage(stages.PORTAL, prepare_materials(requires_passes=False))
    is_subset = not all(each.inventory.has_passes for each in structures)
    chain.apply_stage(stages.PASSES, prepare_materials(requires_passes=is_subset))
    reach_objects = [obj for each in structures for obj in each.reach_objects]
    materials = usage.prepare_materials(reach_objects, [each.inventory.scene for each in structures])
    chain.apply_stage(stages.REACH, materials, opens_shadows=True)


def _sync_scene_settings(sync: Synchronizer, structure: SceneStructure) -> None:
    inventory, scene = structure.inventory, structure.inventory.scene
    worlds.unlink_foreign_collections(sync, scene)
    window_uniforms.write_uniforms(scene, structure.elements)
    set_aovs(scene, "portal", passes.get_aov_names(inventory))
    set_min_transparent_bounces(scene, compute_bounce_count(inventory), "portal")
    _sync_shadow_pool(scene, has_worlds=bool(inventory.worlds))
    if not inventory.worlds:
        delete_record(scene, LayoutRecord)
    if not structure.dome_materials:
        delete_record(scene, OuterLightRecord)


def _sync_shadow_pool(scene: Scene, *, has_worlds: bool) -> None:
    """EEVEE draws every world's shadows for the whole frame, and drops those that do not fit."""
    if has_worlds and int(str(get_user_value(scene, _SHADOW_POOL_PATH))) < _MIN_SHADOW_POOL_MEGABYTES:
        override_property(scene, _SHADOW_POOL_PATH, str(_MIN_SHADOW_POOL_MEGABYTES), OVERRIDE_HOLDER)
    else:
        restore_properties([scene], OVERRIDE_HOLDER)
