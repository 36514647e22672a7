"""Draws the panels without a window. Used by the panel tests and the latency benchmark."""

from collections.abc import Callable
from typing import Self

import bpy

PANELS = ("hair", "wall", "dissolve", "portal", "scene")


class Layout:
    """A `UILayout` stub that expands every subpanel and records the properties and operators drawn."""

    def __init__(self) -> None:
        self.controls: list[tuple[object, str, str]] = []
        self.buttons: set[str] = set()

    def __getattr__(self, _name: str) -> Callable[..., Self]:
        return lambda *_, **__: self

    def panel(self, *_: object, **__: object) -> tuple[Self, Self]:
        return self, self

    def prop(self, owner: object, name: str, text: str) -> None:
        self.controls.append((owner, name, text))

    def operator(self, name: str, *_: object, **__: object) -> "Layout":
        self.buttons.add(name)
        return Layout()

    operator_menu_enum = operator

    def draw(self, panel: str) -> Self:
        area = bpy.context.screen.areas[0]
        with bpy.context.temp_override(area=area, region=area.regions[0]):
            getattr(bpy.types, f"SIGHTLINE_PT_{panel}").draw_body(None, self, bpy.context)
        return self
