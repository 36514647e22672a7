"""Drawing in the 3D viewports."""

from collections.abc import Callable
from typing import ClassVar

from bpy.types import SpaceView3D

from ...core.scene.rna.application import get_window_manager


class Overlay:
    """A draw callback for every 3D viewport, which costs nothing while it is disabled."""

    _instances: ClassVar[list["Overlay"]] = []

    def __init__(self) -> None:
        self._handle: object = None
        self._release: Callable[[], None] | None = None
        self._instances.append(self)

    @property
    def is_enabled(self) -> bool:
        return self._handle is not None

    def toggle_drawing(self, draw: Callable[[], None], release: Callable[[], None] | None = None) -> None:
        """`release` is called when the drawing stops."""
        if self.is_enabled:
            self._stop_drawing()
        else:
            self._handle, self._release = (
                SpaceView3D.draw_handler_add(draw, (), "WINDOW", "POST_VIEW"),
                release,
            )
        redraw_viewports()

    @classmethod
    def stop_all(cls) -> None:
        for overlay in (overlay for overlay in cls._instances if overlay.is_enabled):
            overlay._stop_drawing()

    def _stop_drawing(self) -> None:
        SpaceView3D.draw_handler_remove(self._handle, "WINDOW")
        self._handle = None
        if self._release:
            self._release()


def redraw_viewports() -> None:
    for window in get_window_manager().windows:
        for area in window.screen.areas if window.screen else ():
            if area.type == "VIEW_3D":
                area.tag_redraw()


def redraw_sidebars() -> None:
    for window in get_window_manager().windows:
        for area in (
            area for area in (window.screen.areas if window.screen else ()) if area.type == "VIEW_3D"
        ):
            for region in (region for region in area.regions if region.type == "UI"):
                region.tag_redraw()
