"""The look: the inputs of one node in the group that all materials share.

A look that differs from its baseline, or is animated, is the user's, and outlives the effect.
"""

from collections.abc import Iterable, Mapping

import bpy
from bpy.types import Node, NodeTree, Object

from ...core.materials.stages import DISSOLVE
from ...core.nodes import graph, library
from ...core.nodes.sockets import get_input, set_inputs
from ...core.scene.rna.application import get_interface_sockets
from ...core.scene.rna.nodes import get_animation_curves, get_default_value, get_node_group
from ...core.scene.rna.values import copy_value, is_equal, require_value
from ...core.scene.rna.writes import set_attribute
from ...core.storage.records import ensure_record, filter_local_by_role, find_record
from . import settings
from .records import LookRecord

NOISE_SCALE = "Noise Scale"
_LIGHT_IN = "Let Light In"  # It follows the scenes' options, so it is never the user's.
_LOOK_GROUP_NAME = "Sightline Dissolve Look"
_FEATURES_PER_RADIUS = 3.0


def find_look() -> Node | None:
    return find_look_node(library.find_group(DISSOLVE.group_name))


def find_look_node(tree: NodeTree | None) -> Node | None:
    return next(iter(graph.find_group_nodes(tree, _LOOK_GROUP_NAME)), None)


def set_baseline(look: Node, values: Mapping[str, float]) -> None:
    """Set inputs to values that do not count as the user's edits."""
    set_inputs(look, values)
    record = ensure_record(graph.get_tree(look), LookRecord)
    record.baseline = record.baseline | dict(values)


def derive_noise_scales(holes: Iterable[Object]) -> list[float]:
    """Return the Noise Scale that suits each of `holes` whose radius is valid and above 0."""
    radii = (settings.RADIUS.get_value(hole) for hole in holes if not settings.RADIUS.get_error(hole))
    return [_FEATURES_PER_RADIUS / radius for radius in radii if radius > 0]


def sync_look(holes: Iterable[Object], *, light_in: bool) -> None:
    """Set the inputs that follow from the scene. Noise Scale is derived once for each new look."""
    if (look := find_look()) is None:
        return
    set_inputs(look, {_LIGHT_IN: light_in})
    if find_record(graph.get_tree(look), LookRecord) is None and (scales := derive_noise_scales(holes)):
        set_baseline(look, {} if NOISE_SCALE in _get_edited_inputs(look) else {NOISE_SCALE: scales[0]})


def sync_fake_users(*, is_in_use: bool) -> None:
    """Give a fake user to each group with a look of the user's, unless the materials keep that group."""
    trees = filter_local_by_role(bpy.data.node_groups, library.GroupRecord)
    used_tree = library.find_group(DISSOLVE.group_name) if is_in_use else None
    for tree in (tree for tree in trees if library.get_source_name(tree) == DISSOLVE.group_name):
        record = find_record(tree, LookRecord)
        needs_fake_user = tree != used_tree and _is_user_owned(tree)
        # A fake user that the user has set stays set, and one that they have cleared stays cleared.
        if record and record.has_added_fake_user:
            if not needs_fake_user:
                record.has_added_fake_user = False
                set_attribute(tree, "use_fake_user", False)
        elif needs_fake_user and set_attribute(tree, "use_fake_user", True):
            ensure_record(tree, LookRecord).has_added_fake_user = True


def has_values(look: Node, values: Mapping[str, float]) -> bool:
    return all(is_equal(get_input(look, name), value) for name, value in values.items())


def _is_user_owned(tree: NodeTree) -> bool:
    if get_animation_curves(tree) or (tree.animation_data and tree.animation_data.nla_tracks):
        return True
    return (look := find_look_node(tree)) is not None and bool(_get_edited_inputs(look))


def _get_edited_inputs(look: Node) -> list[str]:
    sockets = get_interface_sockets(require_value(get_node_group(look)))
    baseline = {socket.name: copy_value(getattr(socket, "default_value", None)) for socket in sockets}
    if record := find_record(graph.get_tree(look), LookRecord):
        baseline |= record.baseline
    return [
        socket.name
        for socket in look.inputs
        if socket.name != _LIGHT_IN
        and not is_equal(copy_value(get_default_value(socket)), baseline.get(socket.name))
    ]
