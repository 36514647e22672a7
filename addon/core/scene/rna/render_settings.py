"""Typed access to the settings of scenes and materials that add-ons and OpenColorIO define."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol, cast

import bpy
from bpy.types import ColorRampElement, Material, Scene


class CyclesSceneSettings(Protocol):
    samples: int
    max_bounces: int
    use_denoising: bool


class CyclesMaterialSettings(Protocol):
    emission_sampling: str


def get_cycles_scene_settings(scene: Scene) -> CyclesSceneSettings:
    return cast(Any, scene).cycles


def get_cycles_material_settings(material: Material) -> CyclesMaterialSettings:
    return cast(Any, material).cycles


def set_render_engine(scene: Scene, engine: Literal["CYCLES", "BLENDER_EEVEE"]) -> None:
    """The stubs omit engines that add-ons register, including Cycles."""
    cast(Any, scene.render).engine = engine


def set_view_transform(scene: Scene, name: str) -> None:
    """The stubs omit the transforms that the OpenColorIO configuration defines."""
    cast(Any, scene.view_settings).view_transform = name


def set_diffuse_color(material: Material, rgba: Sequence[float]) -> None:
    cast(Any, material).diffuse_color = rgba


def set_ramp_element_color(element: ColorRampElement, rgba: Sequence[float]) -> None:
    cast(Any, element).color = rgba


def read_cycles_devices() -> dict[str, object]:
    """Return the preferences that choose Cycles' devices, as JSON. Factory settings would reset them."""
    addon: Any = cast(Any, bpy.context.preferences).addons.get("cycles")
    if addon is None or addon.preferences.compute_device_type == "NONE":
        return {}
    preferences = addon.preferences
    names = ("compute_device_type", "peer_memory", "metalrt", "use_hiprt", "use_oneapirt")
    return {
        "settings": {name: getattr(preferences, name) for name in names if hasattr(preferences, name)},
        "ids": [device.id for device in preferences.devices if device.use],
    }
