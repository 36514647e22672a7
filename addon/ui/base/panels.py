"""The base class and the drawing helpers of the sidebar's panels."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from bpy.types import ID, Context, Node, NodesModifier, Panel, UILayout

from ...core.errors import SightlineError
from ...core.nodes.sockets import get_input_address
from ...core.scene.rna.application import get_preferences
from ...core.scene.rna.values import require_value
from ...core.storage.settings import AnySetting

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import IconItems


class SightlinePanel(Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Sightline"

    def draw_body(self, layout: UILayout, context: Context) -> None:
        raise NotImplementedError

    def draw(self, context: Context) -> None:
        layout = require_value(self.layout)
        layout.use_property_split = True
        try:
            self.draw_body(layout, context)
        except SightlineError as error:
            draw_text(layout, context, str(error), "ERROR")


def draw_section(layout: UILayout, name: str, title: str, *, is_closed: bool = True) -> UILayout | None:
    """Draw a subpanel's header, and return its body, or None while it is closed."""
    header, body = layout.panel(f"sightline_{name}", default_closed=is_closed)
    header.label(text=title)
    return body


def draw_inputs(layout: UILayout, owner: NodesModifier | Node, names: Iterable[str]) -> None:
    column = layout.column()
    for name in names:
        column.prop(*get_input_address(owner, name), text=name)


def draw_settings(layout: UILayout, owner: ID, settings: Iterable[AnySetting]) -> None:
    column = layout.column()
    for setting in (setting for setting in settings if setting.key in owner):
        column.prop(owner, setting.path, text=setting.label)


def draw_text(layout: UILayout, context: Context, text: str, icon: "IconItems" = "INFO") -> None:
    """Draw a label that wraps at the width of the sidebar."""
    import textwrap

    character_count = require_value(context.region).width / (7.5 * (get_preferences().system.ui_scale or 1))
    column = layout.column(align=True)
    for row, line in enumerate(textwrap.wrap(text, max(int(character_count) - 9, 12))):
        column.label(text=line, icon="BLANK1" if row else icon, translate=False)
