"""The bake that stores a groom's brightness factors."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from bpy.types import ID, Material, NodesModifier, NodeTree, Object

from ...core.baking.bakes import Bake, Fallback
from ...core.baking.tasks import Task
from ...core.nodes import graph, library
from ...core.nodes.hashing import compute_group_hash, compute_material_hash
from ...core.nodes.modifiers import get_modifier_inputs
from ...core.nodes.sockets import find_block_input, get_input
from ...core.scene.rna.curves import get_curves
from ...core.scene.rna.nodes import get_animated_paths, get_node_group
from ...core.scene.rna.values import copy_value, require_type
from . import brightness, brightness_stage, brightness_table, kinds, materials, probes, stack
from .brightness_table import Measurement
from .curve_arrays import read_attribute, read_offsets
from .scene_inputs import SceneAnalysis


class _SharedState:
    """What the bakes of one operation compute at most once."""

    def __init__(self, grooms: Sequence[Object], analysis: SceneAnalysis) -> None:
        self.analysis = analysis
        self.measurements: dict[str, Measurement] = {}  # By signature.
        self._grooms = grooms
        self.describe_material: Callable[[Material], object] = cache(_describe_material)
        self.get_groups: Callable[[NodeTree], list[NodeTree]] = cache(_get_groups)
        self.hash_group: Callable[[NodeTree], str] = cache(compute_group_hash)

    @cached_property
    def materials_by_groom(self) -> dict[Object, list[Material]]:
        return materials.get_materials_by_groom(self._grooms)

    def invalidate_materials(self) -> None:
        """Call this after linked materials can have been replaced."""
        vars(self).pop("materials_by_groom", None)


class BrightnessBake(Bake[Object]):
    """The factors are statistical, so they depend on neither the pose, the camera nor the lights."""

    fallback = Fallback.EQUIVALENT

    def __init__(self, groom: Object, mode: int, shared: _SharedState) -> None:
        super().__init__(groom, shared.analysis.scene)
        self._mode, self._shared = mode, shared

    @property
    def label(self) -> str:
        return f'The brightness measurement of "{self.owner.name}"'

    @property
    def is_reported(self) -> bool:
        return self._find_stored() is not None

    @property
    def is_writable(self) -> bool:
        return self.owner.is_editable

    def get_watched_objects(self) -> Iterable[Object]:
        return [self.owner]

    def get_watched_blocks(self) -> Iterable[ID]:
        return self._get_user_groups()

    def get_scene_values(self, values: object) -> object:
        return self._mode

    def get_watched_values(self) -> object:
        return self._describe_groom(), self._find_stored() is None

    def compute_probe(self, frames: list[int]) -> list[float]:
        return probes.compute_groom_probe(self.owner, self.scene, frames)

    def get_stale_reason(self) -> str | None:
        if (stored := self._find_stored()) is None:
            return "is not made, so the cull saves less"
        is_current = stored.signature == self._compute_signature()
        return None if is_current else "is out of date, so the cull saves less"

    def iter_compute_steps(self, directory: Path | None) -> Task[object]:
        yield 0.0
        measurements = self._shared.measurements
        if (signature := self._compute_signature()) not in measurements:
            skipped = self._shared.analysis.get_unread_weights(self.owner)
            correction = brightness.measure_correction(self.owner, self.scene, skipped)
            measurements[signature] = Measurement(signature, correction)
        return measurements[signature]

    def store_result(self, result: object) -> None:
        """The entries of other render modes stay, if they are for the same groom and materials."""
        measurement = require_type(result, Measurement)
        stored = brightness_table.read_table(self.owner).items()
        table = {mode: each for mode, each in stored if each.signature == measurement.signature}
        brightness_table.write_table(self.owner, table | {self._mode: measurement})
        materials.sync_linked_materials([self.owner])
        brightness_stage.apply_stage()
        self._shared.invalidate_materials()

    def is_bypassed(self) -> bool:
        stored = self._find_stored()
        return stored is not None and not stored.is_used

    def set_bypassed(self, is_bypassed: bool) -> None:
        """An edit invalidates the entries of all render modes."""
        table = brightness_table.read_table(self.owner)
        brightness_table.write_table(
            self.owner, {mode: each._replace(is_used=not is_bypassed) for mode, each in table.items()}
        )

    def _find_stored(self) -> Measurement | None:
        return brightness_table.read_table(self.owner).get(self._mode)

    def _compute_signature(self) -> str:
        """It is equal for the copies of a groom, in any file and process."""
        description = self._describe_groom(), sorted(map(self._shared.hash_group, self._get_user_groups()))
        return hashlib.sha256(repr(description).encode()).hexdigest()[:16]

    def _describe_groom(self) -> object:
        groom = self.owner
        animated = get_animated_paths(groom)
        return [
            _describe_guides(groom),
            [_describe_modifier(each, animated) for each in _get_nodes_modifiers(groom)],
            list(map(self._shared.describe_material, self._get_materials())),
        ]

    def _get_materials(self) -> list[Material]:
        body = find_block_input(stack.get_cull(self.owner), "Body", Object)
        body_materials = (slot.material for slot in body.material_slots) if body else ()
        return [*self._shared.materials_by_groom[self.owner], *filter(None, body_materials)]

    def _get_user_groups(self) -> list[NodeTree]:
        get_groups = self._shared.get_groups
        trees = filter(None, map(kinds.get_stock_group, _get_nodes_modifiers(self.owner)))
        groups = [group for tree in trees for group in (tree, *get_groups(tree))]
        groups += [
            group for each in self._get_materials() if each.node_tree for group in get_groups(each.node_tree)
        ]
        return list(dict.fromkeys(groups))


def create_bakes(grooms: Sequence[Object], analysis: SceneAnalysis) -> list[BrightnessBake]:
    """`CLASSIC` widens nothing, so it needs no measurement."""
    if not grooms or (mode := brightness_table.get_render_mode(analysis.scene)) is None:
        return []
    shared = _SharedState(grooms, analysis)
    return [
        BrightnessBake(groom, mode, shared)
        for groom in grooms
        if len(brightness_table.find_table_modifiers(groom)) == 2
        and not get_input(stack.get_cull(groom), "Classic")
    ]


def _get_nodes_modifiers(groom: Object) -> list[NodesModifier]:
    return [each for each in stack.get_user_modifiers(groom) if isinstance(each, NodesModifier)]


def _get_groups(tree: NodeTree) -> list[NodeTree]:
    """Return the user's groups that are nested in `tree`."""
    nodes = graph.collect_nodes(tree, lambda group: not library.get_source_name(group))
    groups = (get_node_group(node) for node in nodes if node.type == "GROUP")
    return [group for group in groups if group and not library.get_source_name(group)]


def _describe_material(material: Material) -> object:
    return material.node_tree and compute_material_hash(material)


def _describe_modifier(modifier: NodesModifier, animated_paths: set[str]) -> object:
    """Data-blocks are omitted, because each copy of a character has its own surface."""
    values = [
        copy_value(getattr(settings, name))
        for settings in get_modifier_inputs(modifier).values()
        for name in ("type", "attribute_name", "value")
        if hasattr(settings, name)
        and not isinstance(getattr(settings, name), ID)
        and settings.path_from_id(name) not in animated_paths
    ]
    return modifier.path_from_id("show_render") in animated_paths or modifier.show_render, values


def _describe_guides(groom: Object) -> object:
    """Return the guides' count, and their mean radius and segment length to two digits."""
    curves = get_curves(groom)
    if get_animated_paths(curves) or len(curves.points) <= len(curves.curves):
        return len(curves.curves), len(curves.points)
    segments = np.diff(read_attribute(curves, "position", np.float32), axis=0)
    lengths = np.delete(np.linalg.norm(segments, axis=1), read_offsets(curves)[1:-1] - 1)
    radii = read_attribute(curves, "radius", np.float32) if "radius" in curves.attributes else np.zeros(1)
    return len(curves.curves), *(f"{each.mean(dtype=np.float64):.1e}" for each in (lengths, radii))
