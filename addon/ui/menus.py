"""The Sightline menu. Operator search finds only operators that are in a menu."""

from bpy.types import Context, Menu

from ..core.scene.rna.application import get_operator_names
from ..core.scene.rna.values import require_value

PARENT_MENUS = ("VIEW3D_MT_object", "VIEW3D_MT_pose")


class SIGHTLINE_MT_operators(Menu):
    bl_label = "Sightline"

    def draw(self, context: Context) -> None:
        layout = require_value(self.layout)
        layout.operator_context = "INVOKE_REGION_WIN"
        for name in get_operator_names():
            layout.operator(name)


def draw_menu_entry(menu: Menu, context: Context) -> None:
    require_value(menu.layout).menu(SIGHTLINE_MT_operators.__name__)
