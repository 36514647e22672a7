"""Portal's sidebar panel."""

from typing import TYPE_CHECKING

from bpy.types import Context, Object, UILayout

from ...core.scene.objects import HelperRecord
from ...core.storage.records import has_record
from ...effects.portal import records, settings
from ...effects.portal.records import PortalRecord
from ..base.panels import SightlinePanel, draw_inputs, draw_section, draw_settings

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import IconItems

_FACE_OPERATOR_ICONS: dict[str, "IconItems"] = {
    "isolate": "GREASEPENCIL",
    "sky": "WORLD",
    "reach": "EXPORT",
    "unassign": "X",
}


class SIGHTLINE_PT_portal(SightlinePanel):
    bl_label = "Portal"
    bl_order = 4

    def draw_body(self, layout: UILayout, context: Context) -> None:
        portal = context.object
        if has_record(context.view_layer, HelperRecord):
            layout.operator("sightline.portal_isolate_end", text="Finish Editing", icon="CHECKMARK")
        elif portal and has_record(portal, PortalRecord):
            _draw_portal(layout, portal)
        else:
            row = layout.row(align=True)
            row.operator("sightline.portal_box_add", text="Add Box", icon="CUBE")
            row.operator("sightline.portal_window_add", text="Make Window")


def _draw_portal(layout: UILayout, portal: Object) -> None:
    column = layout.column()
    for face in records.get_faces(portal):
        _draw_face(column, portal, face)
    draw_settings(layout, portal, settings.PANEL_SETTINGS)
    has_passes = PortalRecord(portal).has_passes
    icon = "CHECKBOX_HLT" if has_passes else "CHECKBOX_DEHLT"
    layout.operator("sightline.portal_passes", text="Depth and Mattes", icon=icon).enabled = not has_passes
    modifier = records.find_frame_modifier(portal)
    if modifier and (body := draw_section(layout, "portal_frame", "Frame")):
        draw_inputs(body, modifier, ["Thickness", "Material", "Solid Faces"])
    layout.operator("sightline.portal_remove", icon="X")


def _draw_face(column: UILayout, portal: Object, face: str) -> None:
    record, world = PortalRecord(portal), records.get_worlds(portal).get(face)
    split = column.split(factor=0.12 if record.is_box else 0.2)
    split.label(text=settings.get_face_label(face) if record.is_box else "World")
    row = split.row(align=True)
    name, icon = (world.name, "OUTLINER_COLLECTION") if world else ("Assign...", "ADD")
    row.operator("sightline.portal_assign", text=name, icon=icon, translate=False).face = face
    if world is None:
        return
    for action, icon in _FACE_OPERATOR_ICONS.items():
        row.operator(f"sightline.portal_{action}", text="", icon=icon).face = face
    labels = [f"Sky: {sky.name}"] if (sky := record.skies.get(face)) else []
    labels += [f"Reaches out: {obj.name}" for obj in record.reach_objects.get(face, ()) if obj]
    for label in labels:
        column.label(text=label, icon="BLANK1", translate=False)
