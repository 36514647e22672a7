"""The two instancers of each world in a scene."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import count

from bpy.types import Collection, Object, Scene
from mathutils import Vector

from ...core.scene import blocks, drivers
from ...core.scene.render_state import get_depsgraph
from ...core.scene.rna.light_linking import LINKING_PROPERTIES, get_light_linking
from ...core.scene.rna.values import read_floats, require_value
from ...core.storage.records import create_record, find_record, has_record
from ...core.transaction import on_commit
from . import exclusion
from .derived_data import IDENTITY_TRANSFORM, Synchronizer
from .inventory import SceneInventory
from .records import LIGHT_LINKS_KEY, WorldRecord

NEAR_KEY, FAR_KEY, NEAR_COLLECTION_KEY = "near", "far", "near collection"
# EEVEE renders surfaces at exactly the same depth black, even masked ones. Each world is therefore moved by
# its index times this, for every unit of the portal's size.
DEPTH_BIAS = Vector((1.9e-5, 2.7e-5, -4.3e-5))
_SCALE_BIAS = 2e-5  # A translation alone would slide a curved surface, such as a sky dome, along itself.
_INDIRECT_RAYS = ("diffuse", "glossy", "transmission", "volume_scatter", "shadow")


@dataclass(frozen=True)
class WorldSlot:
    """What identifies a world in shaders, and its far instance's translation."""

    index: int
    offset: tuple[float, ...]


def allocate_indices(sync: Synchronizer, inventories: Iterable[SceneInventory]) -> dict[Collection, int]:
    """Give each world the index that it has, or else the lowest free one."""
    stored: dict[Collection, int] = {}
    for inventory in inventories:
        for world in inventory.worlds:
            record = find_record(sync.find_block(inventory.scene, NEAR_KEY, world), WorldRecord)
            stored[world] = stored.get(world) or (record.index if record else 0)
    return fill_indices(stored, 1)


def fill_indices[T](stored: dict[T, int], first_index: int) -> dict[T, int]:
    """Replace each index that is repeated, or is below `first_index`, with the lowest free one."""
    holders = {index: key for key, index in reversed(stored.items()) if index >= first_index}
    free_indices = (index for index in count(first_index) if index not in holders)
    return {key: index if holders.get(index) == key else next(free_indices) for key, index in stored.items()}


def sync_near_collection(sync: Synchronizer, scene: Scene) -> Collection:
    """Return the indirect-only collection of the scene's near instancers."""
    collection = sync.ensure_collection(scene, NEAR_COLLECTION_KEY, "Sightline Worlds")
    root = require_value(scene.collection)
    if sync.needs_update(collection not in root.children_recursive):
        blocks.link_collection(collection, root)
    for layer, layer_collection in exclusion.find_layer_collections(scene, collection):
        if sync.needs_update(not layer_collection.indirect_only):
            exclusion.set_indirect_only(layer, layer_collection, True)
    return collection


def unlink_foreign_collections(sync: Synchronizer, scene: Scene) -> None:
    """A linked copy of a scene also holds the collection of the other scene's near instancers."""
    root = require_value(scene.collection)
    for collection in (each for each in root.children if sync.owners.get(each, scene) != scene):
        on_commit(partial(_unlink_collection, collection, root))


def sync_near_instancer(
    sync: Synchronizer, inventory: SceneInventory, world: Collection, index: int
) -> Object:
    scene = inventory.scene
    collection = sync_near_collection(sync, scene)
    near = _sync_instancer(sync, scene, NEAR_KEY, world, world, index)
    if sync.needs_update(not has_record(near, WorldRecord)):
        create_record(near, WorldRecord).portal_size = max(inventory.worlds[world].dimensions[:])
    record = WorldRecord(near)
    if sync.needs_update(record.index != index):
        record.index = index
    sync.set_collections(near, {collection: "INCLUDE"})
    sync.set_properties(near, sightline_world=float(index))
    location = DEPTH_BIAS * index * record.portal_size
    sync.set_attributes(near, location=location[:], scale=(1 + _SCALE_BIAS * index,) * 3)
    hide_from_cycles(sync, near)
    return near


def evaluate_new_portals(sync: Synchronizer, inventory: SceneInventory) -> None:
    """A new world needs its portal's dimensions. Before any write, the evaluation is usually free."""
    if any(sync.find_block(inventory.scene, NEAR_KEY, world) is None for world in inventory.worlds):
        get_depsgraph(inventory.scene)


def sync_far_instancer(
    sync: Synchronizer, scene: Scene, world: Collection, contents: Collection, slot: WorldSlot
) -> Object:
    """`contents` is `world`, or its copy with light proxies."""
    far = _sync_instancer(sync, scene, FAR_KEY, world, contents, slot.index)
    sync.set_collections(far, {require_value(scene.collection): "INCLUDE"})
    sync.set_properties(far, sightline_world=-1.0, sightline_offset=slot.offset)
    sync.set_attributes(far, **IDENTITY_TRANSFORM | {"location": slot.offset})
    hide_from_eevee(sync, far)
    return far


def hide_from_eevee(sync: Synchronizer, obj: Object) -> None:
    """It would never be visible there, but its lights would use up the shadow pool."""
    sync.set_hidden(obj, drivers.IS_EEVEE)


def hide_from_cycles(sync: Synchronizer, instancer: Object) -> None:
    """Cycles drops an indirect-only instance that has these rays off. Material Preview still draws it.

    Cycles 5.3 would still spend samples on its lights, so a render hides it outright.
    """
    sync.set_drivers(instancer, "hide_render", drivers.IS_CYCLES)
    sync.set_attributes(instancer, **{f"visible_{ray}": False for ray in _INDIRECT_RAYS})


def set_linking_collection(sync: Synchronizer, obj: Object, collection: Collection | None) -> None:
    sync.set_attributes(get_light_linking(obj), **dict.fromkeys(LINKING_PROPERTIES, collection))


def get_links_key(instancer_key: str) -> str:
    return f"{instancer_key} {LIGHT_LINKS_KEY}"


def _sync_instancer(
    sync: Synchronizer, scene: Scene, key: str, world: Collection, contents: Collection, index: int
) -> Object:
    instancer = sync.ensure_instancer(scene, key, f"{world.name} {key.title()}", contents, world)
    sync.set_attributes(
        instancer, delta_location=read_floats(world.instance_offset), rotation_euler=(0, 0, 0)
    )
    sync.set_properties(instancer, sightline_matte=float(index))
    # For an instanced light, EEVEE reads the instancer's linking, and Cycles the light's own.
    links = sync.ensure_collection(scene, get_links_key(key), f"{instancer.name} Light Links", world)
    sync.set_members(links, [instancer])
    set_linking_collection(sync, instancer, links)
    return instancer


def _unlink_collection(collection: Collection, parent: Collection) -> None:
    if collection in parent.children[:]:
        parent.children.unlink(collection)
