"""Removes walls. One that holds the user's geometry becomes a plain mesh object."""

from bpy.types import Object

from ...core.nodes import graph
from ...core.scene.drivers import remove_drivers
from ...core.scene.modeling import delete_unless_modeled
from ...core.scene.objects import KEEP_WHOLE_KEY
from ...core.scene.rna.writes import delete_custom_property, set_attribute
from ...core.storage.orphans import PurgeableRecord
from ...core.storage.records import delete_record, has_record, is_local
from . import geometry, ink_group, settings, shell
from .records import WallRecord
from .walls import IS_WALL_KEY


def remove_walls(walls: list[Object]) -> None:
    """A refresh must follow."""
    for wall in delete_unless_modeled(walls, WallRecord, geometry.has_generated_topology):
        _clear_ink_slots(wall)
        shell.remove_shell(wall)
        for key in (IS_WALL_KEY, KEEP_WHOLE_KEY, *(setting.key for setting in settings.WALL_SETTINGS)):
            remove_drivers(wall, f'["{key}"]')
            delete_custom_property(wall, key)
        delete_record(wall, WallRecord)
        wall.update_tag()


def _clear_ink_slots(wall: Object) -> None:
    """The slots stay, so that the faces keep their material indices."""
    for slot in wall.material_slots:
        material = slot.material
        if (
            material
            and (slot.link == "OBJECT" or (wall.data and is_local(wall.data)))
            and has_record(material, PurgeableRecord)
            and graph.find_group_nodes(material.node_tree, ink_group.SOURCE_NAME)
        ):
            set_attribute(slot, "material", None)
