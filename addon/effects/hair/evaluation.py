"""Evaluates a part of a groom's stack in a render depsgraph, and stores evaluated geometry.

The evaluated object is a temporary copy, so the viewport does not evaluate the user's groom again.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

import bpy
from bpy.types import ID, Curves, Modifier, NodesModifier, NodeTree, Object, PointCloud, Scene

from ...core.nodes import library
from ...core.nodes.sockets import get_input_address
from ...core.scene.drivers import get_driver_curves
from ...core.scene.objects import HelperRecord, create_helper
from ...core.scene.render_depsgraph import RenderDepsgraph, open_render_depsgraph
from ...core.scene.rna.nodes import get_animation_curves
from ...core.scene.rna.values import require_type, require_value
from ...core.scene.rna.writes import Assignment, set_temporarily
from ...core.storage.orphans import mark_purgeable
from ...core.storage.records import create_record, delete_all_records
from ...core.transaction import suspend_inverses
from . import carriers, kinds, stack

_ENGINE_VALUES = {"BLENDER_EEVEE": 0.0, "BLENDER_WORKBENCH": 1.0}  # As a driver reads them.


class Evaluation:
    """The temporary objects of one render depsgraph. Use `open_evaluation`."""

    def __init__(self, scene: Scene, exit_stack: ExitStack) -> None:
        self._scene, self._exit_stack = scene, exit_stack
        self._objects: list[Object] = []
        self._temporary_blocks: list[ID] = []
        exit_stack.callback(bpy.data.batch_remove, self._temporary_blocks)

    def own_block[T: ID](self, block: T) -> T:
        """Delete the new data-block `block` on exit."""
        self._temporary_blocks.append(block)
        return block

    def copy_block[T: ID](self, block: T) -> T:
        """Return a copy that no effect treats as its own or as the user's, and that is deleted on exit."""
        self._temporary_blocks.append(copy := require_type(block.copy(), type(block)))
        if copy.override_library:  # Blender would warn of an override outside its hierarchy.
            copy.make_local(clear_liboverride=True)
        with suspend_inverses():
            delete_all_records(copy)
            create_record(copy, HelperRecord)
        return copy

    def add_empty(self) -> Object:
        return self.own_block(bpy.data.objects.new(".Sightline", None))

    def load_groups(self, source_names: list[str]) -> list[NodeTree]:
        """Return copies of these library groups, which are deleted on exit."""
        with suspend_inverses():
            groups = library.append_groups(source_names)
        self._temporary_blocks.extend(groups.values())
        return [groups[name] for name in source_names]

    def add_groom(
        self, groom: Object, modifiers: Collection[Modifier], *, reads_simulation: bool = False
    ) -> Object:
        """Return the object to evaluate in place of `groom`. Of its modifiers, only `modifiers` run.

        A copy has no simulation cache, so with `reads_simulation` a simulated groom itself is returned.
        """
        obj = (
            groom if reads_simulation and any(map(kinds.is_simulated, modifiers)) else self.copy_block(groom)
        )
        assignments: list[Assignment] = [(obj, "hide_render", False)]
        for source, modifier in zip(groom.modifiers, obj.modifiers, strict=True):
            if source not in modifiers:
                assignments.append((modifier, "show_render", False))
            elif isinstance(source, NodesModifier):
                assignments.append((modifier, "bake_directory", source.bake_directory))
        self.override_values([*assignments, *self._iter_engine_assignments(obj)])
        self._objects.append(obj)
        return obj

    def enable_cull_output(self, obj: Object, inputs: Mapping[str, object]) -> None:
        """Enable the Cull modifier of a result of `add_groom`, with `inputs`."""
        cull = stack.get_cull(obj)
        addresses = ((*get_input_address(cull, name), value) for name, value in inputs.items())
        self.override_values([(cull, "show_render", True), *addresses])

    def override_values(self, assignments: Iterable[Assignment]) -> None:
        """Apply `assignments` until the exit, and mute the keyframes and drivers that would undo them."""
        assignments, curves_by_block = list(assignments), {}
        for struct, name, _ in assignments[:]:
            if not isinstance(struct, ID | Modifier) and name != "value":
                continue
            if (block := require_value(struct.id_data)) not in curves_by_block:
                curves_by_block[block] = {each.data_path: each for each in get_animation_curves(block)}
            if curve := curves_by_block[block].get(struct.path_from_id(name)):
                assignments.append((curve, "mute", True))
        self._exit_stack.enter_context(set_temporarily(assignments))

    def open_depsgraph(self, others: Iterable[Object] = (), frames: range = range(0)) -> RenderDepsgraph:
        """Evaluate the added grooms and `others` together. The depsgraph stays open until the exit."""
        objects = [*self._objects, *others]
        return self._exit_stack.enter_context(
            open_render_depsgraph(self._scene, objects, frames, includes_hidden=True)
        )

    def _iter_engine_assignments(self, obj: Object) -> Iterator[Assignment]:
        """The depsgraph's scene has another engine, so drivers get the real one as their fallback value."""
        if (engine := _ENGINE_VALUES.get(self._scene.render.engine)) is None:
            return
        trees = (carriers.find_carrier(each) for each in obj.modifiers if isinstance(each, NodesModifier))
        for curve in (curve for owner in (obj, *filter(None, trees)) for curve in get_driver_curves(owner)):
            for variable in require_value(curve.driver).variables:
                target = variable.targets[0]
                if variable.type == "CONTEXT_PROP" and target.data_path == "render.engine":
                    yield target, "data_path", '["sightline_no_property"]'
                    yield target, "use_fallback_value", True
                    yield target, "fallback_value", engine


@contextmanager
def open_evaluation(scene: Scene) -> Iterator[Evaluation]:
    with ExitStack() as exit_stack:
        yield Evaluation(scene, exit_stack)


def get_sample_frames(scene: Scene) -> set[int]:
    """Return the frames to compare with the current one, to tell whether a result is animated."""
    start, end = scene.frame_start, scene.frame_end
    return {start, (2 * start + end) // 3, end} - {scene.frame_current}


def create_storage_helper(name: str, data: Curves | PointCloud) -> Object:
    """Return an object outside every scene, through which Geometry Nodes can read `data`."""
    helper = mark_purgeable(create_helper(name, mark_purgeable(data)))
    helper.hide_render = True  # Append links it to the scene, also without the add-on.
    return helper
