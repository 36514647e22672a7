"""A real render depsgraph, which Blender gives only to a render engine.

The engine renders a temporary copy of the scene with Persistent Data, so its depsgraph outlives the render
call. The user's scene keeps its engine, its frame, its unkeyed changes and its Render Result.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

import bpy
from bpy.types import ID, Depsgraph, Image, Object, RenderEngine, Scene

from ..errors import SightlineError
from ..storage.records import create_record, delete_all_records
from .drivers import remove_drivers
from .frames import preserve_frame
from .objects import HelperRecord
from .render_state import get_rendered_objects
from .rna.application import override_context, suspend_handlers
from .rna.values import require_type, require_value
from .rna.writes import restore_attributes
from .session_inputs import get_drivers, has_frame_handlers, is_python_driver
from .simulations import fill_simulation_caches, lock_rigid_body_cache, prevent_solver_rebuild

UNCULLED_KEY = "sightline_unculled"  # A custom property of the temporary scene, which drivers read.
_RENDER_EVENTS = (
    *(f"render_{step}" for step in ("init", "pre", "stats", "post", "write", "cancel", "complete")),
    *("frame_change_pre", "frame_change_post", "depsgraph_update_pre", "depsgraph_update_post"),
)
_UNUSED_FEATURES = ("compositing", "sequencer", "freestyle", "stamp")


class _Engine(RenderEngine):
    bl_idname = "SIGHTLINE_DEPSGRAPH"
    bl_label = "Sightline"

    def render(self, depsgraph: Depsgraph) -> None:
        _captured.append((self, depsgraph))


_captured: list[tuple[_Engine, Depsgraph]] = []


class RenderDepsgraph:
    """Valid inside `open_render_depsgraph`, until the next render or the next such block starts."""

    def __init__(self, engine: _Engine, depsgraph: Depsgraph, scene: Scene, stack: ExitStack) -> None:
        self._engine, self._depsgraph, self._scene, self._stack = engine, depsgraph, scene, stack
        self._moves_playhead: bool | None = None

    @property
    def depsgraph(self) -> Depsgraph:
        _ = self._engine.is_animation  # Raises ReferenceError once Blender has freed both.
        return self._depsgraph

    @property
    def camera(self) -> Object | None:
        """The original camera of the evaluated frame, which a marker can have switched."""
        camera = require_value(self.depsgraph.scene).camera
        return None if self._scene.camera is None else camera

    def set_frame(self, frame: int, subframe: float = 0.0) -> Depsgraph:
        if self._moves_playhead is None:
            self._moves_playhead = _reads_current_frame(self.depsgraph, self._scene)
            if self._moves_playhead:
                self._stack.enter_context(preserve_frame(self._scene))
        if self._moves_playhead:
            self._scene.frame_set(frame, subframe=subframe)
            self._scene.update_tag()
        camera = self.camera
        prevent_solver_rebuild(require_value(self.depsgraph.scene), self._scene, frame + subframe)
        self._engine.frame_set(frame, subframe)
        if self.camera != camera:  # Blender switches the camera after it evaluates the frame.
            self._engine.frame_set(frame, subframe)
        return self.depsgraph


@contextmanager
def open_render_depsgraph(
    scene: Scene,
    objects: Iterable[Object],
    frames: range = range(0),
    *,
    includes_hidden: bool = False,
    is_unculled: bool = False,
) -> Iterator[RenderDepsgraph]:
    """Evaluate `objects` and what they depend on as a render of `scene` does, at its current frame.

    An object that no view layer renders is left out, unless `includes_hidden`. On a frame on which its
    `hide_render` is on, it is not among `Depsgraph.object_instances`. `frames` are those that the block will
    set, for simulations. Drivers that read the engine see Cycles, or any add-on's engine. With
    `is_unculled`, no effect removes the geometry that the camera cannot see.
    """
    if bpy.app.is_job_running("RENDER"):  # Another engine would free the data of that render.
        raise SightlineError("Wait for the render to finish, or cancel it")
    objects = list(dict.fromkeys(objects))
    if not includes_hidden:
        rendered = get_rendered_objects(scene)
        objects = [obj for obj in objects if obj in rendered]
    if frames:
        fill_simulation_caches(scene, frames)
    with ExitStack() as stack:
        temporary_blocks: list[ID] = []
        bpy.utils.register_class(_Engine)  # Only now, because the user's engine menu lists it.
        stack.callback(bpy.utils.unregister_class, _Engine)  # This frees the engine and its depsgraph.
        stack.callback(bpy.data.batch_remove, temporary_blocks)
        copy = _create_empty_copy(scene, temporary_blocks)
        if is_unculled:
            copy[UNCULLED_KEY] = 1.0
        stack.callback(setattr, copy.render, "use_persistent_data", False)
        prevent_solver_rebuild(copy, scene, scene.frame_float)
        engine, depsgraph = _start_render(copy)
        for obj in objects:
            require_value(copy.collection).objects.link(obj)
        engine.frame_set(scene.frame_current, scene.frame_subframe)
        yield RenderDepsgraph(engine, depsgraph, scene, stack)


def _create_empty_copy(scene: Scene, temporary_blocks: list[ID]) -> Scene:
    temporary_blocks.append(copy := require_type(scene.copy(), Scene))
    copy.name, copy.background_set = ".Sightline Render", None
    # The effects' pointers and uniforms would make Blender evaluate more objects.
    delete_all_records(copy)
    remove_drivers(copy, '["sightline_')
    create_record(copy, HelperRecord)
    root = require_value(copy.collection)
    for child in root.children[:]:
        root.children.unlink(child)
    for obj in root.objects[:]:
        root.objects.unlink(obj)
    if copy.camera is None:
        temporary_blocks.append(lens := bpy.data.cameras.new(".Sightline"))
        temporary_blocks.append(camera := bpy.data.objects.new(".Sightline", lens))
        copy.camera = camera
    copy.view_layers[0].use = True
    restore_attributes(copy.render, {f"use_{name}": False for name in _UNUSED_FEATURES})
    restore_attributes(copy.render, {"use_persistent_data": True, "engine": _Engine.bl_idname})
    return copy


def _start_render(copy: Scene) -> tuple[_Engine, Depsgraph]:
    run_private_render(copy)
    return _captured.pop()


def run_private_render(copy: Scene) -> None:
    """Render a temporary scene at 4 x 4 pixels, with no effect on handlers or the user's Render Result."""
    # Blender allocates the result before it calls the engine, and stereo needs a camera for each view.
    output = {"resolution_x": 4, "resolution_y": 4, "resolution_percentage": 100}
    output |= {"use_border": False, "use_multiview": False}
    previous = {name: getattr(copy.render, name) for name in output}
    restore_attributes(copy.render, output)
    with open_private_render(copy):
        restore_attributes(copy.render, previous)


@contextmanager
def open_private_render(copy: Scene) -> Iterator[Image]:
    """Render a temporary scene, and yield a temporary Render Result whose `save_render` can write it.

    The operator also evaluates the context's scene, and clears a slot of the first Render Result.
    """
    context_scene, images = bpy.data.scenes.new(".Sightline Context"), set(bpy.data.images)
    create_record(context_scene, HelperRecord)
    if result := _find_render_result():
        result.copy().name = " "
    try:
        with (
            suspend_handlers(_RENDER_EVENTS),
            override_context(scene=context_scene, view_layer=context_scene.view_layers[0]),
        ):
            lock_rigid_body_cache(copy)
            bpy.ops.render.render(scene=copy.name, layer=copy.view_layers[0].name)
        yield require_value(_find_render_result())
    finally:
        bpy.data.batch_remove([context_scene, *(set(bpy.data.images) - images)])


def _find_render_result() -> Image | None:
    return next((image for image in bpy.data.images if image.type == "RENDER_RESULT"), None)


def _reads_current_frame(depsgraph: Depsgraph, scene: Scene) -> bool:
    """Return whether a driver or a handler can read the frame of `scene` itself, which a render moves."""
    return has_frame_handlers() or any(
        is_python_driver(driver)
        or any(target.id == scene for variable in driver.variables for target in variable.targets)
        for block in depsgraph.ids
        for driver in get_drivers(require_value(block.original))
    )
