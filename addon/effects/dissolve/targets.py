"""Turns a selection into targets, and measures them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import bpy
from bpy.types import (
    ArmatureConstraint,
    ChildOfConstraint,
    CopyLocationConstraint,
    CopyTransformsConstraint,
    Depsgraph,
    Object,
    PoseBone,
    Scene,
)
from mathutils import Vector

from ...core.errors import SightlineError
from ...core.scene import objects
from ...core.scene.anchors import create_anchor
from ...core.scene.render_depsgraph import open_render_depsgraph
from ...core.scene.render_state import get_depsgraph, get_rendered_objects, get_scene_objects
from ...core.scene.rna.nodes import get_animated_paths
from ...core.scene.rna.values import require_value


@dataclass(frozen=True)
class Placement:
    """The parent of a target's hole, and the target's bounds in world space."""

    parent: Object
    parent_bone: str
    center: Vector
    size: Vector


def resolve_targets(selected: Iterable[Object]) -> list[Object]:
    """Return one object for each character: a rig represents its meshes, and a parent its children."""
    roots = dict.fromkeys(_find_rig(obj) or obj for obj in selected if not objects.is_helper(obj))
    return [obj for obj in roots if roots.keys().isdisjoint(objects.get_ancestors(obj))]


def get_members(targets: Iterable[Object], scene: Scene) -> list[Object]:
    """Return the parts of `targets`, and the objects that constraints attach to those."""
    return _create_search(scene, follows_constraints=True)(targets)


def get_members_by_target(targets: Iterable[Object], scene: Scene) -> dict[Object, list[Object]]:
    search = _create_search(scene, follows_constraints=True)
    return {target: search([target]) for target in targets}


def get_parts_by_target(targets: Iterable[Object], scene: Scene) -> dict[Object, list[Object]]:
    """Return each target with its descendants, and the meshes that their rigs deform."""
    search = _create_search(scene, follows_constraints=False)
    return {target: search([target]) for target in targets}


def measure_targets(bones_by_target: dict[Object, str], scene: Scene) -> dict[Object, Placement | None]:
    """Measure as a render does. The result is None for a target that lacks its bone or visible geometry."""
    parts_by_target, rendered = get_parts_by_target(bones_by_target, scene), get_rendered_objects(scene)
    parts = [obj for each in parts_by_target.values() for obj in each]
    with (
        create_anchor(obj for obj in parts if obj.pose) as anchor,
        open_render_depsgraph(scene, [anchor, *rendered.intersection(parts)], includes_hidden=True) as render,
    ):
        placements = {
            target: _measure_target(target, bone, parts_by_target[target], render.depsgraph)
            for target, bone in bones_by_target.items()
        }
    # A target that does not render at this frame can render at another.
    return {
        target: placements[target]
        or _measure_target(target, bone, parts_by_target[target], get_depsgraph(scene))
        for target, bone in bones_by_target.items()
    }


def require_bone(target: Object, bone: str) -> None:
    if bone and not (target.pose and bone in target.pose.bones):
        raise SightlineError(f'bone must be the name of a bone of "{target.name}", got "{bone}"')


def _measure_target(target: Object, bone: str, parts: list[Object], depsgraph: Depsgraph) -> Placement | None:
    if bone:
        rig = target.evaluated_get(depsgraph)
        if not (pose_bone := rig.pose and rig.pose.bones.get(bone)):
            return None
        head, tail = rig.matrix_world @ pose_bone.head, rig.matrix_world @ pose_bone.tail
        return Placement(target, bone, (head + tail) / 2, Vector(((tail - head).length * 1.5,) * 3))
    if (bounds := objects.compute_world_bounds(parts, depsgraph)) is None:
        return None
    center, size = (bounds[0] + bounds[1]) / 2, bounds[1] - bounds[0]
    if rig := next((obj for obj in parts if obj.pose and obj.pose.bones), None):
        return Placement(rig, _find_central_bone(rig.evaluated_get(depsgraph), center, size), center, size)
    return Placement(
        max(parts, key=lambda obj: obj.evaluated_get(depsgraph).dimensions.length), "", center, size
    )


def _create_search(scene: Scene, *, follows_constraints: bool) -> Callable[[Iterable[Object]], list[Object]]:
    """Index the file once, and return a function that extends objects with those attached to them."""
    attached: dict[Object, list[Object]] = {}
    own_objects = set(get_scene_objects(scene))
    for obj in dict.fromkeys(obj for each in bpy.data.scenes for obj in each.objects):
        holders = [obj.parent]
        if obj in own_objects:
            holders += [_find_rig(obj)] if obj.modifiers else []
            holders += _iter_holders(obj) if follows_constraints and obj.constraints else ()
        for holder in filter(None, holders):
            if not objects.is_helper(obj):
                attached.setdefault(holder, []).append(obj)

    def include_attached(roots: Iterable[Object]) -> list[Object]:
        result = list(dict.fromkeys(roots))
        visited = set(result)
        for obj in result:
            added = [each for each in dict.fromkeys(attached.get(obj, ())) if each not in visited]
            visited.update(added)
            result.extend(added)
        return result

    return include_attached


def _iter_holders(obj: Object) -> Iterator[Object | None]:
    """Yield the objects that constraints make `obj` move with. A camera that follows one is not held."""
    animated_paths = get_animated_paths(obj)
    for constraint in obj.constraints if obj.type != "CAMERA" else ():
        prefix = constraint.path_from_id()
        if not (constraint.enabled and constraint.influence) and not any(
            path.startswith(prefix) for path in animated_paths
        ):
            continue
        if isinstance(constraint, ArmatureConstraint):
            yield from (each.target for each in constraint.targets)
        elif isinstance(constraint, ChildOfConstraint | CopyTransformsConstraint) or (
            isinstance(constraint, CopyLocationConstraint)
            and constraint.use_x
            and constraint.use_y
            and constraint.use_z
        ):
            yield constraint.target


def _find_rig(obj: Object) -> Object | None:
    if obj.type == "ARMATURE":
        return obj
    if obj.parent and obj.parent_type == "BONE":
        return obj.parent
    return obj.find_armature() if obj.type == "MESH" else None


def _find_central_bone(rig: Object, center: Vector, size: Vector) -> str:
    """Return the bone near `center` that has the most descendants, which is usually the hips.

    A rig's origin and root bone often do not move with the character.
    """

    def compute_rank(bone: PoseBone) -> tuple[bool, bool, int, float]:
        distance = (rig.matrix_world @ bone.head - center).length
        is_near = distance < 0.25 * max(size[:])
        return is_near, require_value(bone.bone).use_deform, len(bone.children_recursive) * is_near, -distance

    return max(require_value(rig.pose).bones, key=compute_rank).name
