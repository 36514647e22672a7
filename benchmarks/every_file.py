"""Every effect on every real file: `./run bench every_file DATA [PATH_SUBSTRING ...] [EEVEE]`.

Each effect is added with default settings, rendered, checked and removed. It must render the expected
result, or report a message that names the cause. Contact sheets are written to build/every_file.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import bpy
import numpy as np
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.numeric.image_metrics import Pixels
from bl_ext.user_default.sightline.addon.core.render.image_io import read_image, write_image
from bl_ext.user_default.sightline.addon.core.scene import objects
from bl_ext.user_default.sightline.addon.core.scene.render_state import get_depsgraph
from bl_ext.user_default.sightline.addon.core.scene.rna.writes import set_temporarily
from bl_ext.user_default.sightline.addon.demo import builders
from bl_ext.user_default.sightline.addon.effects.hair.particles import is_hair
from bpy.types import Collection
from mathutils import Vector

sys.path.insert(0, str(Path(__file__).parent))
from timing import ARGUMENTS, BUILD_DIRECTORY, print_row

DATA_DIRECTORY, *OPTIONS = ARGUMENTS
OUTPUT_DIRECTORY = BUILD_DIRECTORY / "every_file"
ENGINE = "BLENDER_EEVEE" if "EEVEE" in OPTIONS else "CYCLES"
GREEN = (0.0, 1.0, 0.0)
rendered_images: list[Pixels] = []


def prepare_scene(path: Path, directory: str) -> tuple[Collection, Vector, Vector]:
    """Open `path`, frame its objects with a new camera, and save a copy in `directory`.

    Returns the collection of those objects, the center of their bounds, and a vector from that center
    towards the camera, whose length is the diagonal of the bounds.
    """
    if path.suffix == ".blend":
        bpy.ops.wm.open_mainfile(filepath=str(path))
    else:
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        bpy.ops.import_scene.gltf(filepath=str(path))
    scene, contents = bpy.context.scene, bpy.data.collections.new("Contents")
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    candidates = (obj for obj in bpy.context.view_layer.objects if obj.type != "CAMERA")
    for obj in [
        obj for obj in candidates if not all(collection.hide_render for collection in obj.users_collection)
    ]:
        for collection in obj.users_collection:
            collection.objects.unlink(obj)
        contents.objects.link(obj)
    scene.collection.children.link(contents)
    scene.frame_set(2)
    framed_objects = [obj for obj in contents.objects if obj.name != "Ground" and not obj.hide_render]
    lower, upper = objects.compute_world_bounds(framed_objects, get_depsgraph(scene))
    center, view_offset = (lower + upper) / 2, Vector((0.5, -1, 0.6)).normalized() * (upper - lower).length
    scene.timeline_markers.clear()
    camera = builders.add_camera(scene, center + 1.6 * view_offset, center, 45).data
    camera.clip_start, camera.clip_end = 0.01 * view_offset.length, 10 * view_offset.length
    builders.add_sun(contents, (1, -3, 4), 2.0)
    scene.world = bpy.data.worlds.new("Sky")
    builders.find_node(scene.world, bpy.types.ShaderNodeBackground).inputs["Color"].default_value = (
        0.3,
        0.3,
        0.35,
        1,
    )
    render = scene.render
    render.engine, render.resolution_x, render.resolution_y, render.resolution_percentage = (
        ENGINE,
        160,
        120,
        100,
    )
    render.use_border = render.use_compositing = render.film_transparent = scene.cycles.use_denoising = False
    scene.cycles.samples, scene.eevee.taa_render_samples, scene.frame_start, scene.frame_end = 8, 2, 1, 3
    render.image_settings.media_type, render.image_settings.file_format = "IMAGE", "OPEN_EXR"
    bpy.ops.wm.save_as_mainfile(filepath=str(Path(directory, "shot.blend")))
    return contents, center, view_offset


def render_image() -> Pixels:
    bpy.ops.render.render()
    bpy.data.images["Render Result"].save_render(str(OUTPUT_DIRECTORY / "last.exr"))
    rendered_images.append(read_image(OUTPUT_DIRECTORY / "last.exr")[..., :3].clip(0, 1))
    return rendered_images[-1]


def compute_difference(pixels: Pixels, reference: Pixels) -> float:
    """Return the mean absolute difference of 8 x 8 tile averages, which suppresses most noise."""
    return float(np.abs((pixels - reference).reshape(len(pixels) // 8, 8, -1, 8, 3).mean(axis=(1, 3))).mean())


def check_hair(contents: Collection, center: Vector, view_offset: Vector, baseline: Pixels) -> Iterator[bool]:
    sightline.hair_cull_add([obj for obj in contents.objects if is_hair(obj)] or contents.objects[:1])
    yield compute_difference(render_image(), baseline) < 0.005


def check_wall(contents: Collection, center: Vector, view_offset: Vector, baseline: Pixels) -> Iterator[bool]:
    largest = max(
        contents.objects, key=lambda obj: (obj.name != "Ground", obj.type != "CURVES", obj.dimensions.length)
    )
    lower, upper = objects.compute_world_bounds([largest], get_depsgraph(bpy.context.scene)) or (
        center,
        center,
    )
    sightline.wall_add(contents.objects, location=(lower + upper) / 2, resolution=256)
    sightline.bake()
    pixels = render_image()
    yield bool((pixels - baseline).max(axis=-1).clip(0).max() > 0.1)


def check_dissolve(
    contents: Collection, center: Vector, view_offset: Vector, baseline: Pixels
) -> Iterator[bool]:
    """The target is a green sphere behind the largest object."""
    scene = bpy.context.scene
    largest = max(contents.objects, key=lambda obj: (obj.name != "Ground", obj.dimensions.length))
    lower, upper = objects.compute_world_bounds([largest], get_depsgraph(scene)) or (center, center)
    target_offset = ((lower + upper) / 2 - scene.camera.location).normalized() * 2.4 * view_offset.length
    material = builders.create_material("Target", (0, 0, 0), emission_strength=1.0)
    builders.find_node(material, bpy.types.ShaderNodeBsdfPrincipled).inputs[
        "Emission Color"
    ].default_value = (*GREEN, 1)
    sphere = builders.create_primitive("sphere", (0.25 * view_offset.length,) * 3, material)
    target = builders.add_object(scene.collection, "Target", sphere, scene.camera.location + target_offset)
    with set_temporarily([(contents, "hide_render", True)]):
        target_mask = np.abs(render_image() - GREEN).max(axis=-1) < 0.1
    (hole,) = sightline.dissolve_add([target])
    hole["sightline_floor_guard"] = False
    hole.update_tag()
    yield bool((np.abs(render_image() - GREEN).max(axis=-1) < 0.2)[target_mask].mean() > 0.95)
    hole["sightline_fade"], target.hide_render = 0.0, True
    hole.update_tag()
    yield compute_difference(render_image(), baseline) < 0.002
    bpy.data.objects.remove(target)
    sightline.refresh()


def check_portal(
    contents: Collection, center: Vector, view_offset: Vector, baseline: Pixels
) -> Iterator[bool]:
    """`contents` becomes the world of a window that covers the left half of the frame."""
    scene = bpy.context.scene
    mesh = objects.create_rectangle("Window", view_offset.length, view_offset.length)
    window = builders.add_object(
        scene.collection, "Window", mesh, (-view_offset.length, 0, -0.4 * view_offset.length), scene.camera
    )
    sightline.portal_assign(sightline.portal_window_add(window), "POS_Z", contents)
    pixels = render_image()
    yield compute_difference(pixels[:, :72], baseline[:, :72]) < 0.005
    yield float(np.ptp(pixels[:, 88:], axis=(0, 1)).max()) < 0.01
    bpy.data.objects.remove(window)
    sightline.refresh()


OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
substrings, failure_count = [option for option in OPTIONS if option != "EEVEE"], 0
for path in sorted(
    entry for entry in Path(DATA_DIRECTORY).resolve().glob("*/*") if entry.suffix in {".blend", ".glb"}
):
    if substrings and not any(substring in str(path) for substring in substrings):
        continue
    with tempfile.TemporaryDirectory() as temporary_directory:
        rendered_images.clear()
        scene_arguments, cells = prepare_scene(path, temporary_directory), []
        baseline = render_image()
        for check_effect in (check_hair, check_wall, check_dissolve, check_portal):
            try:
                passed = all(list(check_effect(*scene_arguments, baseline)))
                messages = [finding.message for finding in sightline.check()]
            except sightline.SightlineError as error:
                passed, messages = False, [str(error)]
            sightline.remove_all()
            failure_count += not (passed or messages)
            cells.append(" ".join(messages) or ("ok" if passed else "WRONG"))
        is_restored = compute_difference(render_image(), baseline) < 0.001
        failure_count += not is_restored
    write_image(
        OUTPUT_DIRECTORY / f"{path.stem}_{ENGINE.lower()}.png", np.hstack(rendered_images) ** (1 / 2.2)
    )
    print_row(path.name, *cells, "restored" if is_restored else "WRONG")
sys.exit(bool(failure_count))
