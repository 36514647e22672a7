"""Reach Out: a third instance of some objects of a world, in the outer scene, clipped at the window."""

from bpy.types import Object

from ...core.scene.drivers import DriverExpression, create_column_expressions, create_copy_expression
from ...core.scene.objects import include_descendants
from .derived_data import IDENTITY_TRANSFORM, Synchronizer
from .expressions import create_mirrored_expression
from .inventory import Window
from .records import get_reach_objects


def get_members(window: Window) -> list[Object]:
    """Return the marked objects and their descendants, as far as they are in the window's world."""
    if not (marked := get_reach_objects(window.portal, window.face)):
        return []
    world_objects = set(window.world.all_objects)
    return [obj for obj in include_descendants(marked) if obj in world_objects and obj.type != "LIGHT"]


def sync_instancer(
    sync: Synchronizer, window: Window, pane: Object, members: list[Object], world_index: int
) -> None:
    portal, name = window.portal, f"{pane.name} Reach"
    collection = sync.ensure_collection(portal, f"reach collection {window.face}", name)
    sync.set_members(collection, members)
    instancer = sync.ensure_instancer(portal, f"reach {window.face}", name, collection)
    sync.link_beside(instancer, portal)
    sync.set_attributes(instancer, **IDENTITY_TRANSFORM)
    sync.set_properties(instancer, sightline_matte=float(world_index))
    # The shader takes the cross product of U and V as the outward normal.
    mirrored = create_mirrored_expression(pane)
    v_axis = [
        DriverExpression(f"-y{row} if {mirrored.text} else y{row}", mirrored.variables) for row in range(3)
    ]
    vectors = {
        "center": create_column_expressions(pane, 3),
        "u": create_column_expressions(pane, 0),
        "v": v_axis,
    }
    for field, expressions in vectors.items():
        sync.set_drivers(instancer, f'["sightline_reach_{field}"]', expressions)
    sync.set_hidden(instancer, create_copy_expression(pane, "hide_render"))
