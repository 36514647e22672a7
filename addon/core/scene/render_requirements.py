"""Render settings that an effect needs, or that defeat it."""

from bpy.types import Scene

from ..findings import REFRESH, Finding
from ..storage.property_overrides import override_property, restore_properties
from .render_state import get_render_layers
from .rna.values import read_path

_BOUNCES_PATH = "cycles.transparent_max_bounces"


def set_min_transparent_bounces(scene: Scene, count: int, holder: str) -> None:
    """Raise Cycles' limit to `count`, or with 0 end the override. A ray past the limit is black."""
    if count:
        override_property(scene, _BOUNCES_PATH, max(read_path(scene, _BOUNCES_PATH, int), count), holder)
    else:
        restore_properties([scene], holder)


def get_bounce_findings(scene: Scene, count: int, effect_label: str) -> list[Finding]:
    current = read_path(scene, _BOUNCES_PATH, int)
    if read_path(scene, "render.engine", str) != "CYCLES" or current >= count:
        return []
    return [Finding(f"{effect_label} needs at least {count} transparent bounces, got {current}", REFRESH)]


def get_material_override_findings(scene: Scene, effect_label: str) -> list[Finding]:
    return [
        Finding(f'{effect_label} cannot work in view layer "{layer.name}", which has a Material Override')
        for layer in get_render_layers(scene)
        if layer.use and layer.material_override
    ]
