"""What the Scene panel lists for each scene."""

from dataclasses import dataclass, field

from bpy.types import Scene

from ...core.baking.dirty_tracking import is_suspended
from ...core.findings import Finding
from ...core.updates.reports import UpdateReport


@dataclass
class SceneFindings:
    setup: list[Finding] | None = None  # Of the effects. None if an edit has followed their last check.
    bakes: list[Finding] = field(default_factory=list)

    def list_all(self) -> list[Finding]:
        return list(dict.fromkeys([*(self.setup or ()), *self.bakes]))


_findings_by_scene: dict[int, SceneFindings] = {}


def get_scene_findings(scene: Scene) -> SceneFindings:
    return _findings_by_scene.setdefault(scene.session_uid, SceneFindings())


def clear_findings(scene: Scene) -> None:
    _findings_by_scene.pop(scene.session_uid, None)


def record_report(scene: Scene, report: UpdateReport) -> None:
    """A selection lists only the scene, and outdates no check."""
    findings = _findings_by_scene.get(scene.session_uid)
    is_edited = report.objects or report.shaded_objects or any(each != scene for each in report.other_blocks)
    if findings and is_edited and not is_suspended():
        findings.setup = None
