"""Dissolve's sidebar panel."""

from bpy.types import Context, Object, UILayout

from ...core.storage.records import has_record
from ...core.storage.settings import AnySetting
from ...effects.dissolve import settings
from ...effects.dissolve.records import AutoFadeRecord, DissolveRecord, get_listed_holes
from ..base.context import get_scene
from ..base.panels import SightlinePanel, draw_inputs, draw_section, draw_settings

_LOOK_INPUTS = (
    *("Softness", "Ghost", "Noise Scale", "Noise Amount", "Noise Speed", "Noise Seed", "Noise on Screen"),
    *("Edge Width", "Edge Color", "Edge Strength", "Caps", "Cap Color", "View"),
)


def _draw_hole(layout: UILayout, hole: Object) -> None:
    from ...core.scene.baked_curves import BakedCurvesRecord

    shown: list[AnySetting] = [settings.ENABLED, settings.MODE]
    if (mode := hole.get(settings.MODE.key)) == settings.HOLE_MODE:
        shown.append(settings.OCCLUDERS_ONLY)
    elif mode == settings.CUTAWAY_MODE:
        shown += settings.CUTAWAY_SETTINGS
    shown += [*settings.SHAPE_SETTINGS, settings.USE_EDGE_COLOR]
    if hole.get(settings.USE_EDGE_COLOR.key):
        shown.append(settings.EDGE_COLOR)
    if has_record(hole, BakedCurvesRecord) or has_record(hole, AutoFadeRecord):
        shown.append(settings.USE_AUTO_FADE)
    draw_settings(layout, hole, shown)
    operator = layout.operator("sightline.dissolve_retarget", text="Move to Active", icon="EYEDROPPER")
    operator.hole = hole.name


class SIGHTLINE_PT_dissolve(SightlinePanel):
    bl_label = "Dissolve"
    bl_order = 3

    def draw_body(self, layout: UILayout, context: Context) -> None:
        layout.operator("sightline.dissolve_add", text="Reveal Selected", icon="HIDE_OFF")
        if not has_record(context.scene, DissolveRecord):
            return
        from ...effects.dissolve.looks import find_look

        for index, hole in enumerate(get_listed_holes(get_scene(context))):
            if body := draw_section(layout, f"hole_{index}", hole.name, is_closed=index > 0):
                _draw_hole(body, hole)
        if (body := draw_section(layout, "dissolve_look", "Look")) and (look := find_look()):
            body.operator_menu_enum("sightline.dissolve_preset", "preset", text="Presets")
            draw_inputs(body, look, _LOOK_INPUTS)
        column = layout.column()
        column.operator("sightline.dissolve_auto_fade", text="Auto Fade", icon="KEYINGSET")
        column.operator("sightline.dissolve_options", text="Options...", icon="OUTLINER_COLLECTION")
        column.operator("sightline.dissolve_refresh", text="Refresh", icon="FILE_REFRESH")
        column.operator("sightline.dissolve_remove", text="Remove Selected", icon="X")
