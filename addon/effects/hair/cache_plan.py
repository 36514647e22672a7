"""Finds the modifiers that a cache may replace, from the data alone. It evaluates nothing."""

from dataclasses import dataclass
from functools import cache
from math import prod

import numpy as np
from bpy.types import ID, Collection, Image, Mesh, Modifier, NodesModifier, NodeTree, Object

from ...core.nodes import graph
from ...core.nodes.modifiers import get_modifier_inputs
from ...core.nodes.sockets import get_input
from ...core.scene.objects import get_ancestors
from ...core.scene.rna.curves import get_curves
from ...core.scene.rna.geometry import read_items
from ...core.scene.rna.nodes import get_animated_paths, get_default_value
from . import cache_drivers, kinds, stack
from .kinds import Kind

_HEAVY_STRAND_COUNT = 100_000  # From here on, `check` reports a cache that was never baked.
# From here on, the early cull is as fast as a cache, and needs less memory.
_MAX_CACHED_STRAND_COUNT = 2_500_000
_BLOCK_SOCKET_TYPES = {"OBJECT", "COLLECTION", "IMAGE"}
_VARYING_NODE_TYPES = (
    *("GeometryNodeInputSceneTime", "GeometryNodeInputActiveCamera", "GeometryNodeCameraInfo"),
    *("GeometryNodeSimulation", "GeometryNodeBake", "GeometryNodeImport"),
)
_STATIC_MODIFIER_TYPES = {"SUBSURF", "MULTIRES", "TRIANGULATE", "SOLIDIFY", "BEVEL", "PARTICLE_SYSTEM"}


@dataclass(frozen=True)
class TreeFacts:
    """What a node group reads, at any depth."""

    is_varying: bool
    has_distribution: bool
    blocks: frozenset[ID]


class CachePlanner:
    """Reads each node group once. It is valid for one operation."""

    def __init__(self) -> None:
        self.get_tree_facts = cache(_read_tree_facts)

    def get_static_modifiers(self, groom: Object) -> list[Modifier]:
        """Return the first modifiers, whose result can change only with the surface or the groom's pose."""
        static: list[Modifier] = []
        animated_paths = get_animated_paths(groom)
        for modifier in () if get_animated_paths(get_curves(groom)) else stack.get_user_modifiers(groom):
            prefix = modifier.path_from_id() + "."
            is_keyed = any(
                path.startswith(prefix) and not path.endswith("show_viewport") for path in animated_paths
            )
            if is_keyed or kinds.classify_modifier(modifier) is Kind.DEFORMER:
                break
            if modifier.show_render and self._is_varying(groom, modifier):
                break
            static.append(modifier)
        while not cache_drivers.can_watch_modifiers(groom, static):
            static.pop()
        return static

    def get_other_objects(self, groom: Object, modifier: Modifier) -> set[Object]:
        """Return the objects that `modifier` reads, except the surface in one of its inputs."""
        blocks = self._get_blocks(groom, modifier)
        members = (obj for each in blocks if isinstance(each, Collection) for obj in each.all_objects)
        return {*(each for each in blocks if isinstance(each, Object)), *members}

    def _get_blocks(self, groom: Object, modifier: Modifier) -> set[ID]:
        if not isinstance(modifier, NodesModifier):
            return set()
        values = (getattr(each, "value", None) for each in get_modifier_inputs(modifier).values())
        inputs = {value for value in values if isinstance(value, ID) and value != get_curves(groom).surface}
        return inputs | self.get_tree_facts(kinds.get_stock_group(modifier)).blocks

    def _is_varying(self, groom: Object, modifier: Modifier) -> bool:
        if self.get_tree_facts(kinds.get_stock_group(modifier)).is_varying:
            return True
        images = (each for each in self._get_blocks(groom, modifier) if isinstance(each, Image))
        others = self.get_other_objects(groom, modifier)
        return any(each.source in {"SEQUENCE", "MOVIE"} for each in images) or bool(
            others and (can_move(groom) or any(map(can_change, others)))
        )


def prefers_early_cull(groom: Object, cached_count: int) -> bool:
    """Return whether culling in the generator saves more than a cache of `cached_count` modifiers."""
    if stack.plan_stack(groom).generator is None:
        return False
    is_culled_later = len(stack.plan_stack(groom, cached_count=cached_count).before) > cached_count
    return is_culled_later or estimate_strand_count(groom) > _MAX_CACHED_STRAND_COUNT


def is_heavy(groom: Object) -> bool:
    return estimate_strand_count(groom) >= _HEAVY_STRAND_COUNT


def estimate_strand_count(groom: Object) -> float:
    """Return the strand count of a render, from the inputs that Blender's own generators have."""
    curves = get_curves(groom)
    strand_count = float(len(curves.curves))
    for modifier in stack.get_user_modifiers(groom):
        if not (isinstance(modifier, NodesModifier) and modifier.show_render):
            continue
        if kinds.has_constant_inputs(modifier, "Density") and curves.surface:
            names = (
                name for name in ("Density", "Density Mask") if kinds.has_constant_inputs(modifier, name)
            )
            values = [get_input(modifier, name) for name in names]
            if all(isinstance(value, int | float) for value in values):
                strand_count = prod(values) * _compute_area(curves.surface, groom)
        elif kinds.has_constant_inputs(modifier, "Amount", "Viewport Amount"):
            strand_count *= get_input(modifier, "Amount")
    return strand_count


def can_move(obj: Object) -> bool:
    """Return whether the transform of `obj` can differ between frames."""
    transform_names = ("location", "rotation", "scale")
    return any(
        each.constraints
        or each.rigid_body
        or each.parent_type not in {"OBJECT", "ARMATURE"}
        or any(path.removeprefix("delta_").startswith(transform_names) for path in get_animated_paths(each))
        for each in (obj, *get_ancestors(obj))
    )


def can_change(obj: Object) -> bool:
    """Return whether the transform or the geometry of `obj` can differ between frames."""
    return bool(
        can_move(obj)
        or obj.type in {"ARMATURE", "META"}
        or obj.instance_collection
        or getattr(obj.data, "shape_keys", None)
        or any(get_animated_paths(each) for each in (obj, obj.data) if each)
        or any(modifier.type not in _STATIC_MODIFIER_TYPES for modifier in obj.modifiers)
    )


def _compute_area(surface: Object, groom: Object) -> float:
    """Return the area of `surface` in the space of `groom`, in which a density counts."""
    if not isinstance(mesh := surface.data, Mesh):
        return 0.0
    areas = read_items(mesh.polygons, "area", np.empty(len(mesh.polygons), np.float32))
    volume_scale = abs((groom.matrix_world.inverted_safe() @ surface.matrix_world).determinant())
    return float(areas.sum()) * volume_scale ** (2 / 3)


def _read_tree_facts(tree: NodeTree | None) -> TreeFacts:
    nodes = graph.collect_nodes(tree)
    types = {node.bl_idname for node in nodes if not node.mute}
    sockets = (each for node in nodes for each in node.inputs if each.type in _BLOCK_SOCKET_TYPES)
    values = [*map(get_default_value, sockets)]
    values += [getattr(node, name, None) for node in nodes for name in ("object", "collection", "image")]
    return TreeFacts(
        is_varying=any(each.startswith(_VARYING_NODE_TYPES) for each in types)
        or any(map(get_animated_paths, {graph.get_tree(node) for node in nodes})),
        has_distribution="GeometryNodeDistributePointsOnFaces" in types,
        blocks=frozenset(value for value in values if isinstance(value, ID)),
    )
