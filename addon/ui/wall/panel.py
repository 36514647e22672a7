"""Wall Slice's sidebar panel."""

from bpy.types import Context, Node, Object, UILayout

from ...core.storage.records import get_record, has_record
from ...effects.wall import settings
from ...effects.wall.records import BakeRecord, WallRecord
from ..base.context import get_scene
from ..base.panels import SightlinePanel, draw_inputs, draw_section, draw_settings, draw_text
from .overlay import PREVIEW_OVERLAY

_MAX_LISTED_COUNT = 12
_COLOR_INPUTS = ["Ink 1", "Ink 2", "Ink 3", "Ink 4", "Glow", "Line Color", "Line Tint", "Line Opacity"]
_STYLE_INPUTS = ["Trail Opacity", "Splash", "Contours", "Wall Color", "Wall Opacity"]
_FOAM_INPUTS = ["Lit", "Foam", "Foam Scale"]
_AGE_INPUTS = ["Rings", "Ring Speed", "Color by Age"]


class SIGHTLINE_PT_wall(SightlinePanel):
    bl_label = "Wall Slice"
    bl_order = 2

    def draw_body(self, layout: UILayout, context: Context) -> None:
        wall = context.object
        if wall and has_record(wall, WallRecord):
            _draw_wall(layout, context, wall)
            return
        row = layout.row(align=True)
        row.operator("sightline.wall_add", text="Add Wall", icon="MESH_PLANE")
        row.operator("sightline.wall_add", text="On Active").on_active = True
        if PREVIEW_OVERLAY.is_enabled:
            layout.operator("sightline.wall_preview", text="Live Preview", icon="PLAY", depress=True)


def _draw_wall(layout: UILayout, context: Context, wall: Object) -> None:
    from ...effects.wall import ink_group, linked_bakes, material, scene_groups

    row = layout.row(align=True)
    row.operator(
        "sightline.wall_preview", text="Live Preview", icon="PLAY", depress=PREVIEW_OVERLAY.is_enabled
    )
    row.operator("sightline.bake", text="Bake", icon="RENDER_ANIMATION")
    group = scene_groups.find_read_group(wall, scene := get_scene(context))
    if group is None or not has_record(group, BakeRecord):
        draw_text(layout, context, "Not baked: renders show stripes", "ERROR")
    elif ink_group.is_bypassed(group) or linked_bakes.is_bypassed(group, scene):
        draw_text(layout, context, "Stale bake: renders show stripes", "ERROR")
    is_slab = wall.get(settings.MODE.key) == settings.MODES.index("SLAB")
    mode_settings = [settings.NEAR, settings.FAR] if is_slab else [settings.LINE_WIDTH]
    draw_settings(layout, wall, [settings.ENABLED, settings.MODE, *mode_settings])
    if body := draw_section(layout, "wall_objects", "Objects"):
        _draw_objects(body, wall)
    if body := draw_section(layout, "wall_ink", "Ink", is_closed=False):
        draw_settings(body, wall, settings.INK_SETTINGS)
    if (body := draw_section(layout, "wall_look", "Look")) and (look := material.find_look_node(wall)):
        body.operator_menu_enum("sightline.wall_look", "look", text="Presets")
        _draw_look(body, look)
    if body := draw_section(layout, "wall_depth", "Depth Coloring"):
        draw_settings(body, wall, settings.DEPTH_SETTINGS)
    if body := draw_section(layout, "wall_bake", "Bake"):
        unused = () if wall.get(settings.OWN_RANGE.key) else (settings.START, settings.END)
        draw_settings(body, wall, [each for each in settings.BAKE_SETTINGS if each not in unused])
        body.operator("sightline.bake", text="Bake and Pack", icon="PACKAGE").pack = True
        body.operator("sightline.wall_delete_unused_bakes", icon="TRASH")
    layout.operator("sightline.wall_remove", text="Remove Wall", icon="X")


def _draw_look(layout: UILayout, look: Node) -> None:
    """A Look node from an earlier library revision lacks the inputs for age and foam."""
    from ...effects.wall import age_ramp

    draw_inputs(layout, look, _COLOR_INPUTS + _STYLE_INPUTS)
    if "Foam" in look.inputs:
        draw_inputs(layout, look, _FOAM_INPUTS + _AGE_INPUTS)
    if node := age_ramp.find_ramp_node(look):
        layout.template_color_ramp(node, "color_ramp")


def _draw_objects(layout: UILayout, wall: Object) -> None:
    listed = [obj for obj in get_record(wall, WallRecord).objects if obj]
    for obj in listed[:_MAX_LISTED_COUNT]:
        row = layout.row()
        row.use_property_split = False
        row.label(text=obj.name, icon="OBJECT_DATA", translate=False)
        if settings.INK.key in obj:
            row.prop(obj, settings.INK.path, text="Ink")
    if len(listed) > _MAX_LISTED_COUNT:
        layout.label(text=f"and {len(listed) - _MAX_LISTED_COUNT} more")
    row = layout.row(align=True)
    row.operator("sightline.wall_objects_add", text="Add Selected")
    row.operator("sightline.wall_objects_remove", text="Remove Selected")
