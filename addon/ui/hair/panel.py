"""Hair Cull's sidebar panel."""

from bpy.types import Context, NodesModifier, Object, UILayout

from ...core.nodes.sockets import find_modifier_input, get_input
from ...effects.hair.presets import COMPARE_SAMPLES, PRESETS
from ...effects.hair.records import GroomRecord, is_culled
from ..base.panels import SightlinePanel, draw_inputs, draw_section, draw_text
from . import groom_list, operators


class SIGHTLINE_PT_hair(SightlinePanel):
    bl_label = "Hair Cull"
    bl_order = 1

    def draw_body(self, layout: UILayout, context: Context) -> None:
        from ...effects.hair import stack

        obj = context.object
        if obj and is_culled(obj) and (cull := stack.find_cull(obj)):
            _draw_status(layout, context, obj)
            _draw_settings(layout, cull)
            _draw_actions(layout, context, cull)
        else:
            layout.operator("sightline.hair_cull_add", icon="CURVES_DATA")
            if obj and operators.can_remove_cull(obj):
                layout.operator("sightline.hair_cull_remove", icon="X")
            if obj and obj.get("sightline_ignore_reflection"):
                layout.operator("sightline.hair_ignore_reflection", text="Count Reflection").enabled = False
        layout.operator("sightline.hair_cull_all", icon="OUTLINER_OB_CURVES")
        groom_list.draw_list(layout, context)


def _draw_status(layout: UILayout, context: Context, groom: Object) -> None:
    row = layout.row(align=True)
    for preset in PRESETS:
        is_current = GroomRecord(groom).preset == preset
        row.operator("sightline.hair_cull_add", text=preset.title(), depress=is_current).preset = preset
    groom_list.draw_groom_status(layout, context, groom)


def _draw_settings(layout: UILayout, cull: NodesModifier) -> None:
    draw_inputs(layout, cull, ["Enabled", "Cull in Viewport", "Debug"])
    if body := draw_section(layout, "hair_settings", "Settings"):
        is_classic = get_input(cull, "Classic")
        method_inputs = ["Facing Falloff"] if is_classic else ["Thin Below", "Least Visible", "Hidden Share"]
        names = ["Camera", "Body", "Occlusion", "Frustum", "Frustum Falloff", *method_inputs, "Protect"]
        names += [name for name in ("Minimum Strands", "Use Cache") if find_modifier_input(cull, name)]
        draw_inputs(body, cull, names)


def _draw_actions(layout: UILayout, context: Context, cull: NodesModifier) -> None:
    column, is_drawn = layout.column(), operators.frustum_overlay.is_enabled
    column.operator("sightline.hair_frustum", text="Show Frustum", icon="VIEW_CAMERA", depress=is_drawn)
    row = column.row(align=True)
    row.operator("sightline.hair_freeze", icon="FREEZE")
    row.operator("sightline.hair_thaw")
    row = column.row(align=True)
    row.operator("sightline.hair_compare", text="Compare", icon="RENDER_STILL").samples = COMPARE_SAMPLES
    row.operator("sightline.hair_compare", text="Full Samples").samples = 0
    for line in operators.comparison_lines:
        draw_text(column, context, line, "DOT")
    column.operator("sightline.hair_cull_remove", icon="X")
