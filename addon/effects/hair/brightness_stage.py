"""Keeps the stage that applies the brightness factors in the materials of the measured grooms."""

from collections.abc import Iterator

import bpy
from bpy.types import Material, Object

from ...core.findings import REFRESH, Finding
from ...core.materials import chain
from ...core.materials.records import get_stages
from ...core.materials.stages import BRIGHTNESS
from ...core.nodes import library
from ...core.scene.render_state import get_editable_scenes, get_used_layers
from . import brightness_table
from .materials import get_materials_by_groom, has_outdated_copy


def apply_stage() -> None:
    """Patch exactly the materials of the grooms that have factors, and store in each whether that worked."""
    curves_objects = (obj for obj in bpy.data.objects if obj.type == "CURVES") if bpy.data.hair_curves else ()
    grooms = [each for each in curves_objects if each.is_editable and brightness_table.has_correction(each)]
    if not (grooms or library.find_group(BRIGHTNESS.group_name)):
        return
    used = get_materials_by_groom(grooms)
    chain.apply_stage(BRIGHTNESS, (material for materials in used.values() for material in materials))
    for groom, materials in used.items():
        is_applied = _is_patched(materials)
        table = brightness_table.read_table(groom)
        brightness_table.write_table(
            groom, {mode: each._replace(is_applied=is_applied) for mode, each in table.items()}
        )


def iter_findings(groom: Object) -> Iterator[Finding]:
    """Report the edits to the materials that were made without the add-on, or in a library."""
    is_current = not has_outdated_copy(groom)
    if any(each.is_applied and each.correction for each in brightness_table.read_table(groom).values()):
        materials = get_materials_by_groom([groom])[groom]
        is_current &= _is_patched(materials) and all(chain.is_applied(each, BRIGHTNESS) for each in materials)
    if not is_current:
        message = f'The materials of "{groom.name}" have changed since the last refresh'
        yield Finding(message, REFRESH if groom.is_editable else None)


def _is_patched(materials: list[Material]) -> bool:
    """A Material Override replaces every material, and is not patched."""
    layers = (layer for scene in get_editable_scenes() for layer in get_used_layers(scene))
    is_overridden = any(layer.material_override for layer in layers)
    return bool(materials) and not is_overridden and all(BRIGHTNESS in get_stages(each) for each in materials)
