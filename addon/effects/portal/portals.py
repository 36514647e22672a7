"""Writes the records of portals, and validates what they are given. A refresh must follow."""

from bpy.types import Collection, Object, Scene, World

from ...core.errors import SightlineError
from ...core.scene.modeling import delete_unless_modeled
from ...core.scene.objects import include_instanced
from ...core.scene.rna.values import require_value
from ...core.storage.property_overrides import restore_properties
from ...core.storage.records import create_record, delete_record, filter_by_role
from ...core.storage.settings import remove_settings
from . import box, exclusion, ownership
from .expressions import WalkedInCurves
from .inventory import describe_nested_portal
from .records import DerivedListRecord, HoleRecord, PortalRecord, get_portals, get_worlds, is_box
from .refresh import OVERRIDE_HOLDER
from .settings import PORTAL_SETTINGS


def mark_portal(portal: Object, *, is_box: bool, is_flipped: bool = False) -> None:
    record = create_record(portal, PortalRecord)
    record.is_box, record.is_flipped = is_box, is_flipped
    record.worlds, record.skies, record.reach_objects = {}, {}, {}
    for setting in PORTAL_SETTINGS:
        setting.create_property(portal)


def remove_portals(portals: list[Object]) -> None:
    """Delete the boxes. Windows, and boxes that hold the user's geometry, become plain mesh objects."""
    ownership.disown_user_data()  # The user's duplicate of a pane is a child of its box.
    boxes, windows = list(filter(is_box, portals)), [each for each in portals if not is_box(each)]
    kept_boxes = delete_unless_modeled(boxes, PortalRecord, box.has_generated_topology)
    for portal in kept_boxes:
        box.remove_frame(portal)
    for portal in (*windows, *kept_boxes):
        WalkedInCurves(portal).clear_bakes(portals)
        restore_properties([portal], OVERRIDE_HOLDER)
        remove_settings(portal, PORTAL_SETTINGS)
    for portal in portals:
        delete_record(portal, PortalRecord)
        delete_record(portal, DerivedListRecord)


def set_face(portal: Object, face: str, world: Collection | None, sky: World | None = None) -> None:
    """Replace the world and the sky of `face`, and clear its Reach Out objects."""
    record = PortalRecord(portal)
    record.worlds = _replace_item(record.worlds, face, world)
    record.skies = _replace_item(record.skies, face, sky)
    record.reach_objects = _replace_item(record.reach_objects, face, None)


def set_sky(portal: Object, world: Collection, sky: World | None) -> None:
    """Set the sky of every face that shows `world` in the scenes of `portal`."""
    for other in get_scene_portals(portal):
        record = PortalRecord(other)
        for face in (face for face, shown in get_worlds(other).items() if shown == world):
            record.skies = _replace_item(record.skies, face, sky)


def set_reach_objects(portal: Object, face: str, objects: list[Object]) -> None:
    record = PortalRecord(portal)
    items: list[Object | None] = [*objects]
    record.reach_objects = _replace_item(record.reach_objects, face, items or None)


def get_scene_portals(portal: Object) -> list[Object]:
    """Return the portals that share a scene with `portal`, and itself."""
    return list(
        dict.fromkeys([portal, *(each for scene in portal.users_scene for each in get_portals(scene))])
    )


def require_valid_world(collection: Collection, scene: Scene) -> None:
    """Refuse a collection that could not be shown through its window alone."""
    if collection.is_embedded_data:
        raise SightlineError("The scene's own collection cannot be a world. Move the objects into a new one")
    members = set(collection.all_objects)
    if portals := filter_by_role(include_instanced(members), PortalRecord):
        raise SightlineError(describe_nested_portal(collection, portals[0]))
    if holes := filter_by_role(members, HoleRecord):
        raise SightlineError(
            f'"{collection.name}" holds "{holes[0].name}", and Dissolve cannot work inside a world'
        )
    root, subtree = require_value(scene.collection), {collection, *collection.children_recursive}
    for other in (each for each in (root, *root.children_recursive) if each not in subtree):
        if shared := members.intersection(other.objects):
            raise SightlineError(
                f'"{shared.pop().name}" is also in "{other.name}", '
                "so it would show outside the portal. Unlink it there"
            )
    for world in (world for portal in get_portals(scene) for world in get_worlds(portal).values()):
        if world != collection and (world in subtree or collection in world.children_recursive):
            raise SightlineError(f'"{collection.name}" and the world "{world.name}" lie one inside the other')
    if not _is_excluded(collection, scene):
        for child in collection.children_recursive:
            if _is_excluded(child, scene) and child.all_objects and not child.hide_render:
                raise SightlineError(
                    f'"{child.name}" is excluded, but would show in the world. '
                    "Disable it in renders, or move it out"
                )


def _is_excluded(collection: Collection, scene: Scene) -> bool:
    return all(each.exclude for _, each in exclusion.find_layer_collections(scene, collection))


def _replace_item[T](items: dict[str, T], key: str, value: T | None) -> dict[str, T]:
    """Return a copy of `items` in which `key` has `value`, or is absent if that is None."""
    others = {other: item for other, item in items.items() if other != key}
    return others if value is None else items | {key: value}
