"""A message that appears outside any operator."""

from bpy.types import Context, UIPopupMenu

from ...core.scene.rna.application import get_window_manager, override_context
from ...core.scene.rna.values import require_value


def show_popup(title: str, lines: list[str], fix: str = "") -> None:
    """`fix` is the identifier of an operator to offer."""

    def draw(menu: UIPopupMenu, _context: Context) -> None:
        layout = require_value(menu.layout)
        for line in lines:
            layout.label(text=line, translate=False)
        if fix:
            layout.operator_context = "INVOKE_DEFAULT"
            layout.operator(fix)

    manager = get_window_manager()
    with override_context(window=manager.windows[-1]):
        manager.popup_menu(draw, title=title, icon="ERROR")
