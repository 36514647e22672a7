"""The overlay that draws the live preview, and the timer that keeps its ink fading."""

import bpy

from ..base.overlays import Overlay, redraw_viewports

PREVIEW_OVERLAY = Overlay()


def toggle_preview() -> None:
    from ...effects.wall import preview

    def draw_preview() -> None:
        if preview.draw_previews() and not bpy.app.timers.is_registered(redraw_viewports):
            bpy.app.timers.register(redraw_viewports, first_interval=preview.REDRAW_SECONDS)

    def stop_preview() -> None:
        preview.release_previews()
        if bpy.app.timers.is_registered(redraw_viewports):
            bpy.app.timers.unregister(redraw_viewports)

    PREVIEW_OVERLAY.toggle_drawing(draw_preview, stop_preview)
