"""The operators that span all effects."""

from typing import TYPE_CHECKING

import bpy
from bpy.props import BoolProperty
from bpy.types import Context, Event

from ...core.baking.tasks import Task
from ...core.findings import BAKE
from ...core.scene.rna.application import get_window_manager
from ..base.context import get_scene
from ..base.operators import ModalTaskOperator, SightlineOperator
from .findings import clear_findings, get_scene_findings
from .progress import progress


class SIGHTLINE_OT_bake(ModalTaskOperator):
    bl_idname = "sightline.bake"
    bl_label = "Bake Sightline Effects"
    bl_description = "Make every stale or missing bake in the scene. Esc cancels, and keeps the earlier bake"

    if TYPE_CHECKING:
        pack: bool
    else:
        pack: BoolProperty(
            name="Pack", description="Also put wall bakes inside the .blend", options={"SKIP_SAVE"}
        )

    def iter_steps(self, context: Context) -> Task[None]:
        from ...api import scene as api

        labels = yield from api.iter_bake_steps(get_scene(context), self.pack)
        clear_findings(get_scene(bpy.context))
        self.report({"INFO"}, f"Baked: {', '.join(labels)}" if labels else "Every bake is up to date")


class SIGHTLINE_OT_bake_cancel(SightlineOperator):
    bl_idname = "sightline.bake_cancel"
    bl_label = "Cancel Sightline's Background Bake"
    bl_description = "Stop the background bake. It starts again after the next edit that affects it"
    bl_options = {"REGISTER"}

    @classmethod
    def get_poll_error(cls, context: Context) -> str | None:
        return "No background bake is running" if progress.fraction is None else None

    def run_action(self, context: Context) -> None:
        progress.is_cancelled = True


class SIGHTLINE_OT_check(SightlineOperator):
    bl_idname = "sightline.check"
    bl_label = "Check Sightline Effects"
    bl_description = "List what would render wrongly, such as a stale bake or an object that was added later"
    bl_options = {"REGISTER"}

    def run_action(self, context: Context) -> str | None:
        from ...api import scene as api

        findings = api.check(scene=get_scene(context))
        context.evaluated_depsgraph_get()  # The check's temporary changes must not count as edits.
        stored = get_scene_findings(get_scene(context))
        stored.setup = [finding for finding in findings if finding.fix != BAKE]
        stored.bakes = [finding for finding in findings if finding.fix == BAKE]
        self.report_warnings(finding.message for finding in findings)
        return None if findings else "Ready to render"


class SIGHTLINE_OT_refresh(SightlineOperator):
    bl_idname = "sightline.refresh"
    bl_label = "Refresh Sightline Effects"
    bl_description = "Follow edits made without the add-on, and override linked objects where needed"

    def run_action(self, context: Context) -> None:
        from ...api import scene as api

        api.refresh(scene=get_scene(context))
        clear_findings(get_scene(context))


class SIGHTLINE_OT_remove_all(SightlineOperator):
    bl_idname = "sightline.remove_all"
    bl_label = "Remove All Sightline Effects"
    bl_description = "Remove every effect from the whole file"

    def invoke(self, context: Context, event: Event) -> set[str]:
        return set(get_window_manager().invoke_confirm(self, event))

    def run_action(self, context: Context) -> None:
        from ...api import scene as api

        api.remove_all()


class SIGHTLINE_OT_asset_library_add(SightlineOperator):
    bl_idname = "sightline.asset_library_add"
    bl_label = "Add Sightline Asset Library"
    bl_description = "List Sightline's node groups in the Asset Browser and the Add menus, to link by hand"
    bl_options = {"REGISTER"}

    def run_action(self, context: Context) -> None:
        from ...api import scene as api

        api.asset_library_add()


OPERATORS = (
    SIGHTLINE_OT_bake,
    SIGHTLINE_OT_bake_cancel,
    SIGHTLINE_OT_check,
    SIGHTLINE_OT_refresh,
    SIGHTLINE_OT_remove_all,
    SIGHTLINE_OT_asset_library_add,
)
