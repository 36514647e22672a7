"""The helper object through which grooms read the set. It is in no scene, and is evaluated only in renders.

It has one modifier for each member of a `SetPlan`, and a last one that does the work that all grooms share.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import bpy
from bpy.types import Collection, NodesModifier, Object, Scene
from bpy.utils import escape_identifier

from ...core.nodes import library, modifiers
from ...core.nodes.sockets import find_block_input, get_input, get_input_address, set_inputs
from ...core.scene.drivers import DriverExpression, DriverVariable, get_driver_curves
from ...core.scene.objects import create_helper, create_mesh
from ...core.scene.render_state import get_background_scenes, get_layer_collections
from ...core.scene.rna.values import read_floats, read_path, require_type, require_value
from ...core.scene.rna.writes import Assignment
from ...core.storage.orphans import mark_purgeable, schedule_purge
from ...core.storage.records import Record, create_record, filter_local_by_role
from . import drivers, stack
from .layer_facts import Placement
from .set_plan import REFLECTOR_FACE_LIMIT, Member, SetPlan

_MEMBER_GROUP, _OUTPUT_GROUP = "Sightline Hair Set Member", "Sightline Hair Set"
_SCENE_PATH_PREFIXES = ("collection.", "background_set.")
_MAX_COLLECTION_DEPTH = 8  # An expression holds 256 characters.


class SetRecord(Record, role="hair_set"):
    """On the set helper."""


class _CollectionPaths(NamedTuple):
    """Data paths from the scene."""

    own: str  # Of the collection that holds an object.
    watched: list[str]  # Of those whose Disable in Renders hides it.


def find_helper() -> Object | None:
    """Return the oldest one. Append brings another, which is purged when its grooms have been refreshed."""
    helpers = filter_local_by_role(bpy.data.objects, SetRecord)
    return min(helpers, key=lambda obj: obj.session_uid, default=None)


def find_groom_helper(groom: Object) -> Object | None:
    cull = stack.get_cull(groom)
    return find_block_input(cull, "Set", Object) if stack.has_set_inputs(cull) else None


def is_empty(helper: Object) -> bool:
    return len(helper.modifiers) <= 1


def sync_helper(plan: SetPlan) -> None:
    members, helper = _name_members([*plan.reflectors, *plan.occluders]), find_helper()
    if helper is None and not members:
        return
    helper = helper or _create_helper()
    expected = dict(members)
    for modifier, placement in _get_stored_placements(helper).items():
        if (member := expected.get(modifier.name)) and member.placement == placement:
            del expected[modifier.name]
        else:
            modifiers.remove_modifier(modifier)
    output = modifiers.find_modifier(helper, _OUTPUT_GROUP) or _add_modifier(helper, "Set", _OUTPUT_GROUP)
    get_paths = cache(_get_collection_paths)
    for name, member in expected.items():
        _add_member(helper, name, member, get_paths(member.layer.scene))
    face_limit = plan.occluder_face_limit
    for name, member in members.items():
        set_inputs(
            require_type(helper.modifiers[name], NodesModifier),
            {"Face Limit": REFLECTOR_FACE_LIMIT if member.optics else face_limit},
        )
    modifiers.move_modifier(output, len(helper.modifiers) - 1)
    set_inputs(output, {"Has Every Reflector": not plan.untraced_reflectors})
    motion = drivers.create_motion_expression()
    drivers.set_input_drivers(output, {"Enabled": DriverExpression(f"not {motion.text}", motion.variables)})
    if is_empty(helper):
        schedule_purge()


def is_safe(helper: Object, plan: SetPlan) -> bool:
    """Return whether `helper` hides no fur that `plan` shows. It can lack occluders."""
    stored = {each.name: placement for each, placement in _get_stored_placements(helper).items()}
    reflectors = _name_members(plan.reflectors)
    placements = set(stored.values())
    occluders = _name_members([each for each in plan.valid_occluders if each.placement in placements])
    output = modifiers.find_modifier(helper, _OUTPUT_GROUP)
    claims_too_much = output and get_input(output, "Has Every Reflector") and plan.untraced_reflectors
    return reflectors.keys() <= stored.keys() <= reflectors.keys() | occluders.keys() and not claims_too_much


def get_members(helper: Object | None) -> list[Object]:
    """Return the objects that `helper` reads."""
    placements = _get_stored_placements(helper).values() if helper else ()
    return list(dict.fromkeys(obj for each in placements for obj in each if obj))


def iter_bake_assignments(helper: Object, scene: Scene) -> Iterator[Assignment]:
    """Make `helper` evaluate as in `scene` in a render depsgraph, whose scene has no collections."""
    for output in modifiers.find_modifiers(helper, _OUTPUT_GROUP):
        yield *get_input_address(output, "Enabled"), True
    for curve in get_driver_curves(helper):
        for target in (each.targets[0] for each in require_value(curve.driver).variables):
            if target.data_path.startswith(_SCENE_PATH_PREFIXES):
                with suppress(ValueError):  # `scene` lacks this member.
                    yield target, "fallback_value", float(read_path(scene, target.data_path, int))


def _create_helper() -> Object:
    helper = mark_purgeable(create_helper(name := "Sightline Hair Set", create_mesh(name, ())))
    helper.hide_render = True  # Append links it to the scene, also without the add-on.
    create_record(helper, SetRecord)
    return helper


def _add_modifier(helper: Object, name: str, group_name: str) -> NodesModifier:
    modifier = modifiers.add_modifier(helper, name, library.load_group(group_name))
    modifier.show_viewport = False
    return modifier


def _get_stored_placements(helper: Object) -> dict[NodesModifier, tuple[Object | None, Object | None]]:
    return {
        each: (find_block_input(each, "Object", Object), find_block_input(each, "Instancer", Object))
        for each in modifiers.find_modifiers(helper, _MEMBER_GROUP)
    }


def _name_members(members: list[Member]) -> dict[str, Member]:
    """A modifier's name is a hash of what decides its inputs and drivers, apart from the face limit."""
    get_paths, named = cache(_get_collection_paths), {}
    for member in members:
        placement = member.placement
        description = (
            [obj and obj.name_full for obj in placement],
            get_paths(member.layer.scene).get(placement.instancer or placement.obj),
            (member.slot_mask, member.optics, _get_offset(placement)),
        )
        named[hashlib.sha256(repr(description).encode()).hexdigest()[:24]] = member
    return named


def _add_member(helper: Object, name: str, member: Member, paths: dict[Object, _CollectionPaths]) -> None:
    modifier, placement = _add_modifier(helper, name, _MEMBER_GROUP), member.placement
    inputs = {"Object": placement.obj, "Instancer": placement.instancer, "Slot Mask": member.slot_mask}
    inputs |= {"Instance Offset": _get_offset(placement)}
    expressions = {"Present": _create_presence_expression(placement, paths)}
    if optics := member.optics:
        inputs |= {"Is Reflector": True, "IOR": optics.ior, "Spread": optics.spread, "Solid": optics.is_solid}
        hidden = {
            f"h{index}": DriverVariable(obj, "hide_render") for index, obj in enumerate(placement) if obj
        }
        expressions["Rendered"] = DriverExpression(f"not ({' or '.join(hidden)})", hidden)
    set_inputs(modifier, inputs)
    drivers.set_input_drivers(modifier, expressions)


def _create_presence_expression(
    placement: Placement, paths: dict[Object, _CollectionPaths]
) -> DriverExpression:
    """It looks the object up by name, so it is false in a scene that lacks it, and after it is deleted."""
    owner = placement.instancer or placement.obj
    collection_paths = paths[owner]
    object_path = f'{collection_paths.own}.objects["{escape_identifier(owner.name)}"].pass_index'
    required = [
        DriverVariable(obj, path)
        for obj in filter(None, placement)
        for path in ("visible_camera", "visible_glossy", "visible_transmission", "show_instancer_for_render")
        # This flag hides only the geometry of an object that has instances or particles.
        if obj == placement.obj or path.startswith("visible")
    ]
    excluding = [
        *(DriverVariable(None, f"{path}.hide_render", 1.0) for path in collection_paths.watched),
        *(
            DriverVariable(obj, path, 1.0)
            for obj in filter(None, placement)
            for path in ("hide_render", "is_holdout", "is_shadow_catcher")
        ),
    ]
    on = {f"r{index}": each for index, each in enumerate(required)}
    off = {f"e{index}": each for index, each in enumerate(excluding)}
    return DriverExpression(
        f"index >= 0 and min({','.join(on)}) > max({','.join(off)})",
        {"index": DriverVariable(None, object_path, -1.0), **on, **off},
    )


def _get_offset(placement: Placement) -> tuple[float, ...]:
    collection = placement.instancer and placement.instancer.instance_collection
    return tuple(read_floats(collection.instance_offset)) if collection else (0.0, 0.0, 0.0)


def _get_collection_paths(scene: Scene) -> dict[Object, _CollectionPaths]:
    scenes = [scene, *get_background_scenes(scene)]
    layer_collections = (
        each for owner in scenes for layer in owner.view_layers for each in get_layer_collections(layer)
    )
    excluded = {each.collection for each in layer_collections if each.exclude}
    pending: list[tuple[Collection, _CollectionPaths, bool]] = [
        (
            require_value(each.collection),
            _CollectionPaths(path := "background_set." * depth + "collection", [path]),
            True,
        )
        for depth, each in enumerate(scenes)
    ]
    result: dict[Object, _CollectionPaths] = {}
    for collection, paths, is_evaluated in pending:
        for obj in collection.objects:
            result.setdefault(obj, paths)
        for child in (each for each in collection.children if not each.hide_render):
            path = f'{paths.own}.children["{escape_identifier(child.name)}"]'
            # Blender logs an error for a driver that reads a collection outside its depsgraph.
            is_watched = is_evaluated and not (child.hide_viewport or child in excluded)
            watched = [*paths.watched, path][-_MAX_COLLECTION_DEPTH:] if is_watched else paths.watched
            pending.append((child, _CollectionPaths(path, watched), is_watched))
    return result
