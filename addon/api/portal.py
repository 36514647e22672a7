"""Portal's public functions."""

from collections.abc import Iterable, Sequence

import bpy
from bpy.types import Collection, NodeTree, Object, Scene, ViewLayer, World

from .. import registry
from ..core.errors import SightlineError, require_choice, require_vector
from ..core.nodes import library
from ..core.scene.blocks import link_object
from ..core.scene.linked_data import require_local
from ..core.scene.objects import is_helper
from ..core.scene.planes import compute_plane
from ..core.scene.render_state import get_depsgraph, resolve_scene
from ..core.scene.rna.values import require_value
from ..core.scene.rna.writes import set_attribute
from ..core.storage.records import filter_local_by_role, has_record
from ..effects.portal import box, isolation, light_linking, pane_shapes, portals, records, settings
from ..effects.portal.records import PortalRecord
from .operations import run_in_transaction

__all__ = [
    "portal_assign",
    "portal_box_add",
    "portal_discard_group",
    "portal_isolate",
    "portal_isolate_end",
    "portal_lamps_relink",
    "portal_passes",
    "portal_reach",
    "portal_remove",
    "portal_sky",
    "portal_unassign",
    "portal_window_add",
]


@run_in_transaction
def portal_box_add(
    size: Sequence[float] = (2.0, 2.0, 2.0),
    location: Sequence[float] = (0.0, 0.0, 0.0),
    *,
    scene: Scene | None = None,
) -> Object:
    """Add a box that has only its bars, and return it. `portal_assign` gives its faces their worlds."""
    require_vector("size", size, is_positive=True)
    require_vector("location", location)
    scene = resolve_scene(scene)
    require_local(scene)
    portal = box.create_box(size)
    portal.location = location
    link_object(portal, require_value(scene.collection))
    portals.mark_portal(portal, is_box=True)
    registry.refresh_effects([scene])
    return portal


@run_in_transaction
def portal_window_add(window: Object, *, scene: Scene | None = None) -> Object:
    """Make a flat mesh a portal. It opens on the side that faces the scene's camera."""
    if has_record(window, PortalRecord):
        return window
    require_local(window)
    if is_helper(window):
        raise SightlineError(f'window must be a mesh of your own, got Sightline\'s helper "{window.name}"')
    scene = resolve_scene(scene)
    get_depsgraph(scene)
    to_plane = (window.matrix_world @ compute_plane(window)[0]).inverted_safe()
    is_flipped = scene.camera is not None and (to_plane @ scene.camera.matrix_world.translation).z < 0
    portals.mark_portal(window, is_box=False, is_flipped=is_flipped)
    registry.refresh_effects(window.users_scene)
    return window


@run_in_transaction
def portal_assign(portal: Object, face: str, collection: Collection) -> None:
    """Show `collection` only through `face`, at its own position."""
    face, worlds = _resolve_face(portal, face), records.get_worlds(portal)
    if worlds.get(face) == collection:
        return
    for scene in portal.users_scene:
        portals.require_valid_world(collection, scene)
    pane_shapes.compute_shape(portal, face)  # It refuses a window that is no longer flat.
    file_portals = filter_local_by_role(bpy.data.objects, PortalRecord)
    window_count = sum(len(records.get_worlds(each)) for each in file_portals) + (face not in worlds)
    if window_count > settings.MAX_WINDOW_COUNT:
        raise SightlineError(f"A file can have at most {settings.MAX_WINDOW_COUNT} windows")
    portals.set_face(
        portal, face, collection, records.find_sky(collection, portals.get_scene_portals(portal))
    )
    registry.refresh_effects(portal.users_scene)


@run_in_transaction
def portal_unassign(portal: Object, face: str) -> None:
    """Clear `face`. A collection returns to the scene when its last face is cleared."""
    portals.set_face(portal, _resolve_face(portal, face), None)
    registry.refresh_effects(portal.users_scene)


@run_in_transaction
def portal_sky(portal: Object, face: str, sky: World | None) -> None:
    """Give the world behind `face` a sky of its own, or with None the scene's."""
    portals.set_sky(portal, _get_world(portal, face), sky)
    registry.refresh_effects(portal.users_scene)


@run_in_transaction
def portal_reach(portal: Object, face: str, reaching: Iterable[Object]) -> None:
    """Let these objects of the face's world, and no others, reach out through it with their children."""
    world, objects = _get_world(portal, face), list(dict.fromkeys(reaching))
    if outside := set(objects) - set(world.all_objects):
        raise SightlineError(f'"{outside.pop().name}" is not in the world "{world.name}"')
    portals.set_reach_objects(portal, _resolve_face(portal, face), objects)
    registry.refresh_effects(portal.users_scene)


@run_in_transaction
def portal_isolate(portal: Object, face: str, *, scene: Scene | None = None) -> ViewLayer:
    """Add a view layer that shows the world behind `face` alone, for editing, and return it."""
    world, scene = _get_world(portal, face), resolve_scene(scene)
    if world not in require_value(scene.collection).children_recursive:
        raise SightlineError(f'"{world.name}" is not among the collections of scene "{scene.name}"')
    if scene not in portal.users_scene:
        raise SightlineError(f'"{portal.name}" is not in scene "{scene.name}"')
    isolation.remove_editing_layer(scene)
    layer = isolation.add_editing_layer(world, records.find_sky(world, records.get_portals(scene)), scene)
    registry.refresh_effects([scene])
    isolation.hide_outer_objects(layer, scene)
    return layer


@run_in_transaction
def portal_isolate_end(*, scene: Scene | None = None) -> None:
    """Remove the view layer for editing, and refresh."""
    scene = resolve_scene(scene)
    isolation.remove_editing_layer(scene)
    registry.refresh_effects([scene])


@run_in_transaction
def portal_passes(portal: Object, enabled: bool = True) -> None:
    """Add the AOV Portal Depth, and a matte for each world, to the portal's scene."""
    _require_portal(portal)
    for other in portals.get_scene_portals(portal):
        PortalRecord(other).has_passes = enabled
    registry.refresh_effects(portal.users_scene)


@run_in_transaction
def portal_lamps_relink(*, scene: Scene | None = None) -> None:
    """Clear the light linking that lights in the scene's worlds have of their own."""
    scene = resolve_scene(scene)
    for world in {
        each for portal in records.get_portals(scene) for each in records.get_worlds(portal).values()
    }:
        light_linking.clear_user_linking(world)
    registry.refresh_effects([scene])


@run_in_transaction
def portal_discard_group() -> NodeTree:
    """Return the shader group that shows a surface only through a rectangle, for use without a portal."""
    group = library.load_group("Sightline Portal Discard")
    set_attribute(group, "use_fake_user", True)
    return group


@run_in_transaction
def portal_remove(portal: Object) -> None:
    """Delete a box, or make a window a plain mesh again. Its collections return to the scene.

    A box whose topology the user has changed also stays, as a plain mesh object.
    """
    _require_portal(portal)
    scenes = portal.users_scene
    portals.remove_portals([portal])
    registry.refresh_effects(scenes)


def _require_portal(portal: Object) -> None:
    if not has_record(portal, PortalRecord):
        raise SightlineError(f'"{portal.name}" is not a portal. Make a portal box or window active')
    require_local(portal)


def _resolve_face(portal: Object, face: str) -> str:
    _require_portal(portal)
    require_choice("face", face := records.resolve_face(portal, face), settings.FACES)
    return face


def _get_world(portal: Object, face: str) -> Collection:
    face = _resolve_face(portal, face)
    if (world := records.get_worlds(portal).get(face)) is None:
        label = settings.get_face_label(face)
        raise SightlineError(f'"{portal.name}" has no world behind {label}. Assign one first')
    return world
