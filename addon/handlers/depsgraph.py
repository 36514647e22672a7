"""The one handler of depsgraph updates. Listing them takes milliseconds in a large scene."""

from contextlib import suppress
from dataclasses import dataclass

from bpy.app.handlers import persistent
from bpy.types import Depsgraph, Scene

from ..core.errors import SightlineError
from ..core.materials import generators
from ..core.scene.render_state import is_temporary_scene
from ..core.updates.presence import has_effects
from ..core.updates.reports import read_report
from ..ui.scene import findings
from . import bakes, idle, updates


@dataclass
class _State:
    is_dragging: bool = False


_state = _State()


@persistent
def _on_depsgraph_update(scene: Scene, depsgraph: Depsgraph) -> None:
    if depsgraph.mode != "VIEWPORT":
        return
    if depsgraph.id_type_updated("MATERIAL"):
        generators.record_materials()
    if updates.is_updating():  # Its writes follow an edit that has been recorded.
        return
    if not has_effects():
        findings.clear_findings(scene)
        return
    # Every step of a drag updates the same data-blocks.
    was_dragging, _state.is_dragging = _state.is_dragging, idle.is_transforming()
    with suppress(SightlineError):  # The file has a newer format, which the panel reports.
        if not ((was_dragging and _state.is_dragging) or is_temporary_scene(scene)):
            report = read_report(depsgraph)
            findings.record_report(scene, report)
            bakes.record_report(scene, report)
            updates.record_report(report)


HANDLERS = {"depsgraph_update_post": _on_depsgraph_update}
