"""Builds the sample file, and renders an image of each of its scenes."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import bpy
from bpy.types import Scene

from ..api import scene as scene_api
from ..core.baking.tasks import Task
from ..core.errors import SightlineError
from ..core.scene.rna.application import override_context
from . import boat, box, creature, hand, walker


def save_sample(path: Path) -> list[Scene]:
    """Replace the open file with the sample scenes, bake and pack them, and save the file to `path`."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    default_scene = bpy.data.scenes[0]
    scenes = [hand.build(), boat.build(), walker.build(), box.build(), *creature.build()]
    bpy.data.scenes.remove(default_scene)
    with tempfile.TemporaryDirectory() as temporary_directory:
        bpy.ops.wm.save_as_mainfile(filepath=str(Path(temporary_directory, path.name)))
        for scene in scenes:
            scene_api.bake(pack=True, scene=scene)
        for group in bpy.data.node_groups:
            if group.library_weak_reference:  # Holds the local path of the source library.
                group.library_weak_reference.filepath = ""
        for scene in scenes:
            scene_api.check(scene=scene)  # Clears the dirty flag that editing the node groups set.
        bpy.ops.wm.save_as_mainfile(filepath=str(path), relative_remap=False, compress=True)
    return scenes


def render_images(scenes: list[Scene], output_directory: Path) -> Iterator[Path]:
    """Render each of `scenes` to a PNG file in `output_directory`, and yield its path."""
    for scene in scenes:
        image_path = output_directory / f"{scene.name.lower().replace(' ', '_')}.png"
        with override_context(scene=scene):
            scene_api.check(scene=scene)  # Switching to a scene marks its bakes dirty.
            bpy.ops.render.render()
        bpy.data.images["Render Result"].save_render(str(image_path), scene=scene)
        yield image_path


def render_demo(output_directory: Path, scene_name: str | None) -> Task[list[Path]]:
    """Render the sample scene `scene_name`, or all scenes if it is None. Yields the completed fraction."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        scenes = save_sample(Path(temporary_directory, "sample.blend"))
    if not (selected_scenes := [scene for scene in scenes if scene_name in (None, scene.name)]):
        available_names = ", ".join(bpy.data.scenes.keys())
        raise SightlineError(f'The demo has no scene "{scene_name}". It has: {available_names}')
    image_paths = []
    for image_path in render_images(selected_scenes, output_directory):
        image_paths.append(image_path)
        yield len(image_paths) / len(selected_scenes)
    return image_paths
