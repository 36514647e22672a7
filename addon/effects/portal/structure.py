"""The derived objects of all worlds and windows, which a refresh builds and a check compares."""

from dataclasses import dataclass, field

from bpy.types import Collection, Material, Object

from ...core.nodes.sockets import get_input, set_inputs
from ...core.storage.settings import ensure_settings
from . import box, camera_pane, layout, light_proxies, panes, reach, skies, worlds
from .derived_data import Synchronizer
from .inventory import SceneInventory, Window, find_lights
from .light_linking import LightGroup
from .records import find_frame_modifier, find_sky, is_box
from .settings import PORTAL_SETTINGS
from .skies import WorldInstance
from .window_uniforms import WindowElement
from .worlds import WorldSlot


@dataclass
class SceneStructure:
    """What the later steps need from one scene's derived objects. After a mismatch it is incomplete."""

    inventory: SceneInventory
    world_lights: list[Object] = field(default_factory=list)  # The user's, whether or not they have proxies.
    light_groups: list[LightGroup] = field(default_factory=list)
    dome_materials: set[Material] = field(default_factory=set)
    reach_objects: list[Object] = field(default_factory=list)
    elements: list[WindowElement] = field(default_factory=list)


def sync_structures(
    sync: Synchronizer, inventories: list[SceneInventory], indices: dict[Collection, int]
) -> list[SceneStructure]:
    """The scenes' layouts must be stored. `indices` has the index of each of their worlds."""
    lights = {world: find_lights(world.all_objects) for world in indices}
    proxied_worlds = light_proxies.find_proxied_worlds(lights)
    # Scenes can share a portal. Its windows are then those of the first scene.
    windows: dict[Object, list[Window]] = {}
    for inventory in inventories:
        own: dict[Object, list[Window]] = {portal: [] for portal in inventory.portals}
        for window in inventory.windows:
            own[window.portal].append(window)
        windows |= {portal: each for portal, each in own.items() if portal not in windows}
    element_indices = panes.allocate_indices(sync, [window for each in windows.values() for window in each])
    structures = [SceneStructure(inventory) for inventory in inventories]
    for structure in structures:
        inventory = structure.inventory
        scene_layout = layout.get_layout(inventory.scene)
        slots = {world: WorldSlot(index, scene_layout.get_offset(index)) for world, index in indices.items()}
        structure.light_groups.append(LightGroup(inventory.scene, None, inventory.outer_lights))
        for world in inventory.worlds:
            structure.world_lights += lights[world]
            with sync.report_mismatch(f'World "{world.name}" has changed since the last refresh'):
                _sync_world(
                    sync, structure, world, slots[world], None if world in proxied_worlds else lights[world]
                )
        for portal in inventory.portals:
            with sync.report_mismatch(f'The portal "{portal.name}" has changed since the last refresh'):
                _sync_portal(sync, structure, portal, windows[portal], slots, element_indices)
    return structures


def _sync_world(
    sync: Synchronizer,
    structure: SceneStructure,
    world: Collection,
    slot: WorldSlot,
    lights: list[Object] | None,
) -> None:
    """`lights` are the world's own, or None if it needs proxies."""
    inventory, contents = structure.inventory, world
    scene, outer_group = inventory.scene, structure.light_groups[0]
    near = worlds.sync_near_instancer(sync, inventory, world, slot.index)
    if lights is None:
        contents, lights = light_proxies.sync_proxies(sync, scene, world, slot.index)
    far = worlds.sync_far_instancer(sync, scene, world, contents, slot)
    structure.light_groups.append(LightGroup(scene, world, lights, [far]))
    outer_group.members += [near, far]
    if sky := find_sky(world, inventory.portals):
        with sync.report_mismatch(f'The sky of world "{world.name}" has changed since the last refresh'):
            instance = WorldInstance(scene, world, slot, near, far)
            material, objects = skies.sync_sky(sync, instance, sky, layout.get_layout(scene).radius)
            structure.dome_materials.add(material)
            outer_group.members += objects


def _sync_portal(
    sync: Synchronizer,
    structure: SceneStructure,
    portal: Object,
    windows: list[Window],
    slots: dict[Collection, WorldSlot],
    element_indices: dict[Window, int],
) -> None:
    if sync.needs_update(any(setting.key not in portal for setting in PORTAL_SETTINGS)):
        ensure_settings(portal, PORTAL_SETTINGS)
    if is_box(portal) and (modifier := find_frame_modifier(portal)):
        bitmask = box.compute_face_bitmask(window.face for window in windows)
        if sync.needs_update(get_input(modifier, "Windows") != bitmask):
            set_inputs(modifier, {"Windows": bitmask})
    panes_by_window: dict[Window, Object] = {}
    for window in windows:
        slot = slots[window.world]
        panes_by_window[window] = pane = panes.sync_pane(sync, window, slot, element_indices[window])
        panes.sync_exit_pane(sync, window, pane, slot)
        structure.elements.append(WindowElement(window, pane, slot))
        if members := reach.get_members(window):
            reach.sync_instancer(sync, window, pane, members, slot.index)
            structure.reach_objects += members
    if windows:
        camera_pane.sync_camera_pane(sync, portal, panes_by_window)
