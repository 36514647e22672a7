"""Shadow catchers that hide a target. Cycles splits the path at one before it evaluates the material."""

from collections.abc import Iterable
from functools import cache

from bpy.types import Object, Scene

from ...core.baking.tasks import run_task
from ...core.findings import Finding
from ...core.scene.objects import include_instanced
from ...core.scene.render_state import get_depsgraph
from ...core.scene.rna.nodes import get_animated_paths
from ...core.storage.settings import get_setting_errors
from . import occlusion, settings, uniforms
from .instances import InstanceSet
from .playback import OccluderTest
from .records import get_targets_by_hole


def get_frame_findings(scene: Scene) -> list[Finding]:
    """Test the current frame in the viewport's depsgraph, which is quick and possible during a render."""
    holes, catchers = _get_candidates(scene)
    if not holes:
        return []
    test = OccluderTest(frozenset(catchers), is_cycles=True, only_shadow_catchers=True)
    result = occlusion.Occlusion(holes, depsgraph := get_depsgraph(scene))
    result.cast_rays(InstanceSet(depsgraph, test.classify_instance))
    return _create_findings(result.occluders)


def compute_shot_findings(scene: Scene) -> list[Finding]:
    holes, catchers = _get_candidates(scene)
    if not holes:
        return []
    samples = run_task(occlusion.iter_occlusion_steps(scene, holes, catchers, only_shadow_catchers=True))
    return _create_findings({obj for sample in samples for obj in sample.occluders})


def _get_candidates(scene: Scene) -> tuple[list[Object], list[Object]]:
    """Return the holes that can open and the cuttable shadow catchers, or neither if there is no catcher."""
    if scene.render.engine != "CYCLES" or not (holes := list(get_targets_by_hole(scene))):
        return [], []
    has_instanced_catcher = cache(
        lambda collection: any(map(_is_catcher, include_instanced(collection.all_objects)))
    )
    catchers = [
        obj
        for obj in occlusion.get_occluders(scene)
        if _is_catcher(obj) or (obj.instance_collection and has_instanced_catcher(obj.instance_collection))
    ]
    parts_by_hole = uniforms.get_visible_parts(scene, holes) if catchers else {}
    return [hole for hole, parts in parts_by_hole.items() if parts and _is_enabled(hole)], catchers


def _is_catcher(obj: Object) -> bool:
    return obj.is_shadow_catcher or "is_shadow_catcher" in get_animated_paths(obj)


def _is_enabled(hole: Object) -> bool:
    return not get_setting_errors(hole, settings.HOLE_SETTINGS) and (
        settings.ENABLED.get_value(hole) or settings.ENABLED.path in get_animated_paths(hole)
    )


def _create_findings(catchers: Iterable[Object]) -> list[Finding]:
    return [
        Finding(
            f'"{name}" hides a target and cannot be cut: it is a shadow catcher', settings.OPTIONS_OPERATOR
        )
        for name in sorted(obj.name for obj in catchers)
    ]
