"""The background bake's progress, in the status bar and in the Scene panel."""

from dataclasses import dataclass

import bpy
from bpy.types import Context, Header, UILayout

from ...core.scene.rna.values import require_value
from ..base.overlays import redraw_sidebars


@dataclass
class _Progress:
    fraction: float | None = None  # None while no worker runs.
    is_cancelled: bool = False

    def show_fraction(self, fraction: float | None) -> None:
        if fraction == self.fraction:
            return
        self.fraction, self.is_cancelled = fraction, self.is_cancelled and fraction is not None
        redraw_sidebars()
        # The status bar is in no screen's areas. This redraws it, but would erase a modal operator's hints.
        if (window := bpy.context.window) and not window.modal_operators:
            require_value(window.workspace).status_text_set_internal(None)


progress = _Progress()


def draw_progress(layout: UILayout) -> None:
    if progress.fraction is not None:
        row = layout.row(align=True)
        row.progress(text=f"Sightline bake {progress.fraction:.0%}", factor=progress.fraction)
        row.operator("sightline.bake_cancel", text="", icon="X")


def draw_status_bar(header: Header, _context: Context) -> None:
    draw_progress(require_value(header.layout))
