"""What `check` reports for Dissolve."""

from bpy.types import Object, Scene

from ...core.findings import REFRESH, Finding
from ...core.materials import usage
from ...core.materials.records import get_stages
from ...core.materials.stages import DISSOLVE
from ...core.scene.camera_visibility import filter_camera_visible
from ...core.scene.render_requirements import get_bounce_findings, get_material_override_findings
from ...core.scene.render_state import get_editable_scenes, get_rendered_objects
from ...core.scene.rendered_instances import exclude_hidden_instances
from ...core.storage.records import find_record, is_local
from ...core.storage.settings import get_setting_errors
from . import holes, occluders, settings, shadow_catchers, uniforms
from .records import DissolveRecord, find_target, get_holes, get_listed_holes, get_targets_by_hole


def get_findings(scene: Scene) -> list[Finding]:
    by_hole = {hole: find_target(hole) for hole in get_holes(scene)}
    targets = {hole: target for hole, target in by_hole.items() if target}
    findings = [
        Finding(f'"{hole.name}" has lost its target', REFRESH if is_local(hole) else None)
        for hole in by_hole
        if hole not in targets
    ]
    are_valid = not any(get_setting_errors(hole, settings.HOLE_SETTINGS) for hole in targets)
    if set(targets) != set(get_listed_holes(scene)) or _has_deleted_hole(scene):
        findings.append(Finding("Dissolve's targets have changed since the last refresh", REFRESH))
    elif targets and are_valid and not uniforms.is_current(scene):
        message = (
            "The frame rate, the frame's shape, the camera, or a target's visibility or mode has changed "
            "since the last refresh"
        )
        findings.append(Finding(message, REFRESH))
    for hole in targets:
        findings += _get_hole_findings(hole)
    if targets and any(uniforms.get_visible_parts(scene, list(targets)).values()):
        findings += get_bounce_findings(scene, settings.MIN_TRANSPARENT_BOUNCES, "Dissolve")
        findings += get_material_override_findings(scene, "Dissolve")
        findings += _get_occluder_findings(scene, list(targets.values()))
        findings += shadow_catchers.get_frame_findings(scene)
    return findings


def _has_deleted_hole(scene: Scene) -> bool:
    record = find_record(scene, DissolveRecord)
    return record is not None and None in record.holes


def _get_hole_findings(hole: Object) -> list[Finding]:
    findings = [Finding(error) for error in get_setting_errors(hole, settings.HOLE_SETTINGS)]
    if holes.lacks_settings(hole):
        findings.append(Finding(f'"{hole.name}" has lost a setting', REFRESH))
    if holes.is_detached(hole):
        findings.append(
            Finding(f'"{hole.name}" has lost its parent, and does not follow its target', REFRESH)
        )
    return findings


def _get_occluder_findings(scene: Scene, targets: list[Object]) -> list[Finding]:
    rendered, record = get_rendered_objects(scene), find_record(scene, DissolveRecord)
    if not (record and record.light_in):
        rendered = set(filter_camera_visible(rendered, scene))
    cuttable, excluded = (
        [obj for obj in objects if obj in rendered] for objects in occluders.partition_objects(scene, targets)
    )
    reasons = exclude_hidden_instances(usage.find_unpatched_objects(cuttable, DISSOLVE, scene), cuttable)
    findings = usage.create_findings(reasons, "cannot be cut", settings.OPTIONS_OPERATOR)
    unmarked = [obj for obj in excluded if not occluders.is_excluded(obj)]
    marked = {obj for obj in cuttable if occluders.is_excluded(obj)}
    # A refresh cannot clear the property of an object that another scene excludes.
    for other in (each for each in get_editable_scenes() if marked and each != scene):
        if other_targets := get_targets_by_hole(other):
            shared = marked.intersection(occluders.partition_objects(other, other_targets.values())[1])
            reason = f'scene "{other.name}" excludes it'
            findings += usage.create_findings(
                dict.fromkeys(sorted(shared, key=lambda obj: obj.name), reason),
                "cannot be cut",
                settings.OPTIONS_OPERATOR,
            )
            marked -= shared
    outdated = filter(is_local, [*(obj for obj in cuttable if obj in marked), *unmarked])
    findings += [
        Finding(f'"{obj.name}" has joined or left the objects that Dissolve excludes', REFRESH)
        for obj in outdated
    ]
    linked = usage.get_materials_by_object(obj for obj in unmarked if not is_local(obj))
    return findings + [
        Finding(
            f'"{obj.name}" cannot be excluded: it is linked, and shares "{material.name}" with an occluder'
        )
        for obj, materials in linked.items()
        for material in materials
        if DISSOLVE in get_stages(material)
    ]
