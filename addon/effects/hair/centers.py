"""Stored clump centers, which give a thinned groom the clumps of the full one."""

from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from bpy.types import Curves, Depsgraph, Modifier, NodesModifier, Object, PointCloud, Scene
from numpy.typing import NDArray

from ...core.nodes import graph
from ...core.nodes.sockets import find_block_input, get_input, get_input_path, set_inputs
from ...core.scene.drivers import DriverExpression, has_driver
from ...core.scene.rna.curves import create_point_cloud, get_curves, get_geometry_set, write_attribute
from ...core.scene.rna.nodes import get_animated_paths, get_node_group
from ...core.scene.rna.values import require_type, require_value
from . import drivers, evaluation, guide_map, kinds, stack, stack_drivers, wrappers
from .curve_arrays import read_attribute
from .evaluation import Evaluation, get_sample_frames
from .identity import GroomIdentities
from .wrappers import Wrapper

_FINGERPRINT = "sightline_fingerprint"
_ATTRIBUTES = {
    "position": ("FLOAT_VECTOR", np.float32),
    "sightline_guide_root": ("FLOAT_VECTOR", np.float32),
    "sightline_guide_id": ("INT", np.int32),
    _FINGERPRINT: ("INT", np.int32),
}

type Centers = dict[str, NDArray[np.generic]]  # By the attribute's name. With no centers, it is empty.


class ClumpMap(NamedTuple):
    centers: list[Centers]  # For each clump modifier, in stack order.
    expression_text: str  # It identifies the modifiers' inputs for which the centers were computed.


def has_clumps(groom: Object) -> bool:
    return any(wrapper.is_clump for _, wrapper in wrappers.iter_wrappers(groom))


def has_missing_centers(groom: Object) -> bool:
    """Return whether a helper was deleted, or has not been stored since the stack was rebuilt."""
    return any(each.is_clump and not _find_centers(each) for _, each in wrappers.iter_wrappers(groom))


class ClumpMapGenerator:
    """Generates the full groom once for all copies of a character. It is valid for one operation."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._identities = scene, GroomIdentities()
        self._centers: dict[Hashable, list[Centers]] = {}

    def compute_maps(self, grooms: Iterable[Object]) -> dict[Object, ClumpMap]:
        """Return the clump map of each of `grooms` that has clumps."""
        grooms = list(filter(has_clumps, grooms))
        keys = {groom: self._get_key(groom) for groom in grooms}
        for groom, key in keys.items():
            # One at a time, so that the peak memory is that of one full groom.
            if key not in self._centers:
                self._centers[key] = self._compute_centers(groom)
        return {
            groom: ClumpMap(self._centers[key], _create_expression(groom).text) for groom, key in keys.items()
        }

    def _get_key(self, groom: Object) -> Hashable:
        """The centers also depend on the pose, unless the roots are scattered on the resting surface."""
        generator = require_value(stack.plan_current_stack(groom).generator)
        is_at_rest = get_input(generator, require_value(kinds.find_input_name(generator, kinds.REST_INPUTS)))
        return self._identities.get_key(groom) if is_at_rest else groom

    def _compute_centers(self, groom: Object) -> list[Centers]:
        with evaluation.open_evaluation(self._scene) as current:
            copies = _add_center_copies(groom, current)
            depsgraph = current.open_depsgraph().depsgraph
            return [_read_centers(copy.evaluated_get(depsgraph)) for copy in copies]


def store_clump_map(groom: Object, clump_map: ClumpMap) -> bool:
    """Return False, and store nothing, if the clump modifiers have changed since `clump_map` was computed."""
    expression = _create_expression(groom)
    if expression.text != clump_map.expression_text:
        return False
    generator, *clumps = (
        wrappers.replace_wrapper(require_type(modifier, NodesModifier))
        for modifier, _ in _get_center_wrappers(groom)
    )
    for wrapper, attributes in zip(clumps, clump_map.centers, strict=True):
        # An empty helper distinguishes a modifier with no centers from one whose helper was deleted.
        points = create_point_cloud(
            name := f"{groom.name} Clump Centers", len(attributes.get("position", ()))
        )
        for attribute_name, values in attributes.items():
            write_attribute(points, attribute_name, _ATTRIBUTES[attribute_name][0], "POINT", values)
        helper = evaluation.create_storage_helper(name, points)
        for each in (wrapper, generator) if attributes else (wrapper,):
            set_inputs(each.before, {"Centers": helper})
    drivers.set_input_drivers(stack.get_cull(groom), {"Clumps Unchanged": expression})
    drivers.store_driver_keys(groom)
    return True


def compare_clump_maps(grooms: Iterable[Object], scene: Scene) -> dict[Object, bool]:
    """Return whether each groom's stored centers match its roots. It generates no strands.

    Animated centers count as matching, because no other map would hold for the shot either.
    """
    results, stored, copies = {}, {}, {}
    with evaluation.open_evaluation(scene) as current:
        for groom in grooms:
            expression, cull = _create_expression(groom), stack.get_cull(groom)
            if get_animated_paths(groom) & {each.path for each in expression.variables.values()}:
                results[groom] = True
                continue
            results[groom] = has_driver(groom, get_input_path(cull, "Clumps Unchanged"), expression)
            modifier, wrapper = next(wrappers.iter_wrappers(groom))
            if results[groom] and (centers := _find_centers(wrapper)):
                stored[groom] = _read_fingerprint(centers)
                copies[groom] = _add_copy(groom, modifier, current)
                # The guides receive the fingerprint in place of the generated strands.
                capture = _capture_wrapper(copies[groom].modifiers[modifier.name], current)
                graph.link_sockets(capture.group_input.outputs[0], capture.after.inputs[0])
        if not copies:
            return results
        render = current.open_depsgraph()
        fingerprints = _read_fingerprints(copies, render.depsgraph)
        stale = {groom: copy for groom, copy in copies.items() if fingerprints[groom] != stored[groom]}
        for frame in get_sample_frames(scene) if stale else ():
            others = _read_fingerprints(stale, render.set_frame(frame))
            stale = {groom: copy for groom, copy in stale.items() if others[groom] == fingerprints[groom]}
    return results | dict.fromkeys(stale, False)


def _get_center_wrappers(groom: Object) -> list[tuple[Modifier, Wrapper]]:
    """Return the generator, followed by the clump modifiers."""
    return [pair for pair in wrappers.iter_wrappers(groom) if pair[1].is_generator or pair[1].is_clump]


def _read_fingerprints(copies: Mapping[Object, Object], depsgraph: Depsgraph) -> dict[Object, int | None]:
    return {
        groom: _read_fingerprint(get_curves(copy.evaluated_get(depsgraph))) for groom, copy in copies.items()
    }


def _create_expression(groom: Object) -> DriverExpression:
    return stack_drivers.create_clumps_expression(groom, stack.plan_current_stack(groom))


def _add_center_copies(groom: Object, current: Evaluation) -> list[Object]:
    """Return a copy of `groom` for each clump modifier, which outputs that modifier's centers."""
    (generator, _), *clumps = _get_center_wrappers(groom)
    copies = [_add_copy(groom, modifier, current) for modifier, _ in clumps]
    for copy, (modifier, _) in zip(copies, clumps, strict=True):
        _capture_wrapper(copy.modifiers[generator.name], current)
        capture = _capture_wrapper(copy.modifiers[modifier.name], current)
        guide_map.link_centers(capture.before, capture.stock_group, current.copy_block)
    return copies


def _add_copy(groom: Object, last: Modifier, current: Evaluation) -> Object:
    modifiers = stack.get_user_modifiers(groom)
    return current.add_groom(groom, modifiers[: modifiers.index(last) + 1])


def _capture_wrapper(modifier: Modifier, current: Evaluation) -> Wrapper:
    """A generator then outputs its fingerprint on the strands, and a clump modifier outputs its centers."""
    tree = current.copy_block(require_value(get_node_group(modifier)))
    require_type(modifier, NodesModifier).node_group = tree
    wrapper = require_value(wrappers.parse_wrapper(tree))
    set_inputs(wrapper.after if wrapper.is_generator else wrapper.before, {"Capture": True})
    return wrapper


def _read_centers(evaluated: Object) -> Centers:
    geometry = get_geometry_set(evaluated)
    if not (points := geometry.pointcloud):
        return {}
    return {name: read_attribute(points, name, dtype) for name, (_, dtype) in _ATTRIBUTES.items()}


def _find_centers(wrapper: Wrapper) -> PointCloud | None:
    helper = find_block_input(wrapper.before, "Centers", Object)
    return helper.data if helper and isinstance(helper.data, PointCloud) else None


def _read_fingerprint(data: Curves | PointCloud) -> int | None:
    if _FINGERPRINT not in data.attributes or not len(data.points):
        return None
    return int(read_attribute(data, _FINGERPRINT, np.int32)[0])
