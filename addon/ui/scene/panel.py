"""The Scene panel."""

from bpy.types import Context, UILayout

from ...core.findings import BAKE
from ..base.context import get_scene
from ..base.panels import SightlinePanel, draw_text
from .findings import get_scene_findings
from .progress import draw_progress, progress

_MAX_LISTED_COUNT = 8


class SIGHTLINE_PT_scene(SightlinePanel):
    bl_label = "Scene"
    bl_order = 100

    def draw_body(self, layout: UILayout, context: Context) -> None:
        row = layout.row(align=True)
        for name in ("check", "refresh", "bake"):
            row.operator(f"sightline.{name}", text=name.title())
        draw_progress(layout)
        stored = get_scene_findings(get_scene(context))
        findings = stored.list_all()
        if progress.fraction is not None:  # The worker is fixing these.
            findings = [finding for finding in findings if finding.fix != BAKE]
        elif not findings and stored.setup is None:
            draw_text(layout, context, "Not checked since the last edit")
        elif not findings:
            draw_text(layout, context, "Ready to render", "CHECKMARK")
        for finding in findings[:_MAX_LISTED_COUNT]:
            box = layout.box()
            draw_text(box, context, finding.message, "ERROR")
            if finding.fix:
                box.operator(finding.fix)
        if len(findings) > _MAX_LISTED_COUNT:
            layout.label(text=f"and {len(findings) - _MAX_LISTED_COUNT} more, which Check lists")
        layout.operator("sightline.remove_all", text="Remove All", icon="TRASH")
