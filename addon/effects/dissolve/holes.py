"""Creates, repairs and removes holes."""

from collections.abc import Iterable
from math import hypot

import bpy
from bpy.types import ID, Collection, Object, Scene
from mathutils import Matrix

from ...core.errors import SightlineError
from ...core.scene import objects
from ...core.scene.anchors import create_anchor
from ...core.scene.blocks import link_object, unlink_object
from ...core.scene.render_depsgraph import open_render_depsgraph
from ...core.scene.rna.values import require_value
from ...core.scene.rna.writes import (
    delete_custom_property,
    restore_on_rollback,
    set_attribute,
    set_attributes,
)
from ...core.storage.ownership import disown_block, find_duplicates, mark_unique
from ...core.storage.records import (
    create_record,
    delete_record,
    ensure_record,
    filter_local_by_role,
    has_record,
    is_local,
)
from ...core.storage.settings import AnySetting, ensure_settings, remove_settings
from . import hole_animation, settings, targets
from .records import HoleRecord, TargetRecord, find_target


def create_holes(new_targets: list[Object], bone: str, mode: int, scene: Scene) -> dict[Object, Object]:
    """Return a new hole for each target."""
    if not new_targets:
        return {}
    holes_by_target, placements = {}, {}
    for target, placement in _require_placements(new_targets, bone, scene).items():
        holes_by_target[target] = hole = _create_hole(target, bone, placement, scene)
        settings.MODE.set_value(hole, mode)
        placements[hole] = placement
    _attach_holes(placements, scene)
    return holes_by_target


def retarget_hole(hole: Object, target: Object, bone: str, scene: Scene) -> None:
    """Attach `hole` to the center of `target`. Its settings and keyframes stay as they are."""
    placement, record = _require_placements([target], bone, scene)[target], HoleRecord(hole)
    previous_target = find_target(hole)
    record.target, record.bone = target, bone
    if previous_target and hole.name == f"{previous_target.name} Hole":
        set_attribute(hole, "name", f"{target.name} Hole")
    previous = hole.users_collection
    if previous_target and previous_target != target:  # The user can delete the proxy's collection.
        for collection in (collections := _get_hole_collections(target, scene)):
            if collection not in previous:
                link_object(hole, collection)
        for collection in previous:
            if collection not in collections and collection in previous_target.users_collection:
                unlink_object(hole, collection)
    _attach_holes({hole: placement}, scene)


def _require_placements(characters: list[Object], bone: str, scene: Scene) -> dict[Object, targets.Placement]:
    for target in characters:
        targets.require_bone(target, bone)
    placements = {}
    for target, placement in targets.measure_targets(dict.fromkeys(characters, bone), scene).items():
        if placement is None:
            raise SightlineError(f'"{target.name}" has no visible geometry to reveal')
        placements[target] = placement
    return placements


def _get_hole_collections(target: Object, scene: Scene) -> list[Collection]:
    return [each for each in target.users_collection if is_local(each)] or [require_value(scene.collection)]


def _create_hole(target: Object, bone: str, placement: targets.Placement, scene: Scene) -> Object:
    size = placement.size
    hole = objects.create_helper(f"{target.name} Hole", None, _get_hole_collections(target, scene))
    record = create_record(mark_unique(hole), HoleRecord)
    record.target, record.bone = target, bone
    hole.hide_render = True  # See `create_camera_expressions`.
    hole.empty_display_size = 0.05 * size.length
    initial_values: dict[AnySetting, float] = {
        settings.RADIUS: settings.RADIUS_FACTOR * hypot(*sorted(size[:])[1:]) / 2,
        settings.HEIGHT: size.z,
        settings.WIDTH: max(size.x, size.y),
        settings.DEPTH_MARGIN: 0.25 * min(size.x, size.y),
        settings.FLOOR_GUARD: not bone,
        settings.OCCLUDERS_ONLY: True,
        settings.CUTAWAY_RADIUS: 5 * max(size[:]),
        settings.STUB_HEIGHT: 0.2 * max(size[:]),
    }
    for setting in settings.HOLE_SETTINGS:
        setting.create_property(hole, initial_values.get(setting))
    return hole


def remove_holes(holes: Iterable[Object]) -> None:
    """Delete `holes`. One that the user has duplicated from another, or reused, stays as a plain empty."""
    if not (holes := list(holes)):
        return
    user_owned = _find_user_owned([hole for hole in holes if hole.users_collection])
    hole_animation.detach_actions(holes, user_owned)
    for hole in user_owned:
        disown_block(hole, HoleRecord, objects.HelperRecord)
        delete_custom_property(hole, objects.KEEP_WHOLE_KEY)
        if not hole.animation_data:
            remove_settings(hole, settings.HOLE_SETTINGS)
    objects.delete_objects(hole for hole in holes if hole not in user_owned)


def sync_holes(owners: list[Object]) -> None:
    """Remove the holes in `owners` that are deleted or have no target, and update the targets' records."""
    holes = filter_local_by_role(owners, HoleRecord)
    targets_by_hole = {
        hole: target for hole in holes if hole.users_collection and (target := find_target(hole))
    }
    remove_holes(hole for hole in holes if hole not in targets_by_hole)
    for obj in set(filter_local_by_role(owners, TargetRecord)).difference(targets_by_hole.values()):
        delete_record(obj, TargetRecord)
    for hole, target in targets_by_hole.items():
        if is_local(target):
            record = ensure_record(target, TargetRecord)
            if (current := record.hole) is None or targets_by_hole.get(current) != target:
                record.hole = hole


def repair_hole(hole: Object, target: Object, scene: Scene) -> None:
    """Recreate the settings that were deleted, and attach the hole again if it has lost its parent."""
    if lacks_settings(hole):
        ensure_settings(hole, settings.HOLE_SETTINGS)
        hole.update_tag()
    if is_detached(hole):
        placement = targets.measure_targets({target: HoleRecord(hole).bone}, scene)[target]
        origin = targets.Placement(target, "", target.matrix_world.translation, target.dimensions)
        _attach_holes({hole: placement or origin}, scene)


def lacks_settings(hole: Object) -> bool:
    return is_local(hole) and any(setting.key not in hole for setting in settings.HOLE_SETTINGS)


def is_detached(hole: Object) -> bool:
    """Return whether the hole has no parent, and the user has not constrained, animated or parented to it."""
    if not is_local(hole) or (hole.parent and hole.parent.users_collection):
        return False
    return not (hole.constraints or hole.children or hole_animation.has_animated_location(hole))


def _attach_holes(placements: dict[Object, targets.Placement], scene: Scene) -> None:
    for hole, placement in placements.items():
        # Setting the parent resets these two, so their inverses must run after the parent's.
        restore_on_rollback(hole, "matrix_parent_inverse")
        restore_on_rollback(hole, "parent_type")
        set_attributes(
            hole,
            parent=placement.parent,
            parent_type="BONE" if placement.parent_bone else "OBJECT",
            parent_bone=placement.parent_bone,
            matrix_parent_inverse=Matrix.Identity(4),
        )
    with (
        create_anchor(placements) as anchor,
        open_render_depsgraph(scene, [anchor], includes_hidden=True) as render,
    ):
        matrices = {hole: hole.evaluated_get(render.depsgraph).matrix_world.copy() for hole in placements}
    for hole, placement in placements.items():
        world_to_parent = hole.matrix_basis @ matrices[hole].inverted_safe()
        offset = Matrix.Translation((placement.center - hole.matrix_basis.translation)[:])
        set_attribute(hole, "matrix_parent_inverse", world_to_parent @ offset)


def _find_user_owned(holes: list[Object]) -> list[Object]:
    """A hole that was duplicated with its target is the hole of a new target, and not the user's."""
    by_target: dict[Object | None, list[Object]] = {}
    for hole in holes:
        by_target.setdefault(HoleRecord(hole).target, []).append(hole)
    duplicates = {hole for group in by_target.values() for hole in find_duplicates(group)}
    users = bpy.data.user_map(subset=holes) if holes else {}
    return [
        hole for hole in holes if hole in duplicates or any(_is_reused_by(hole, user) for user in users[hole])
    ]


def _is_reused_by(hole: Object, user: ID) -> bool:
    """Return whether `user` points to `hole` as a parent, a constraint's target or a camera's focus."""
    if not isinstance(user, Object):
        return user.id_type not in {"SCENE", "COLLECTION"}
    # The pointer in a target's record, which the target's duplicates inherit, is Dissolve's own.
    has_own_pointer = has_record(user, TargetRecord) and TargetRecord(user).hole == hole
    return not objects.is_helper(user) and (user.parent == hole or not has_own_pointer)
