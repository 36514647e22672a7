"""Dissolve's targets, each against the scene with no effect: `./run bench dissolve [DATA] [GROUP ...]`."""

import os
import sys
import tempfile
from pathlib import Path

import bpy
import numpy as np
import OpenImageIO
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.demo import builders, walker
from bpy.types import Object

sys.path.insert(0, str(Path(__file__).parent))
import workloads
from timing import (
    get_data_path,
    measure_frame_seconds,
    measure_render_seconds,
    measure_seconds,
    print_row,
    reset_file,
    run_groups,
)

IS_SMOKE_TEST = "SIGHTLINE_BENCH_SMALL" in os.environ  # Only checks that the script runs.
MODES = ("HOLE", "OBJECT", "CUTAWAY")


def create_level_scene(engine: str) -> list[Object]:
    """Import a game level, and return eight figures that one of its walls occludes."""
    scene = reset_file(480, 270)
    scene.frame_end = 1
    scene.render.engine, scene.cycles.samples, scene.eevee.taa_render_samples = engine, 16, 4
    bpy.ops.import_scene.gltf(filepath=get_data_path("levels/zdm2.glb"))
    builders.find_node(scene.world, bpy.types.ShaderNodeBackground).inputs["Color"].default_value = (
        0.3,
        0.3,
        0.3,
        1,
    )
    builders.add_camera(scene, (3.46, 9.32, 12.28), (-0.12, 2.54, 10), 24)
    builders.add_sun(scene.collection, (1, -1.5, 2.5), 1.5)
    mesh = builders.create_primitive(
        "cylinder", (0.5, 0.5, 1.7), builders.create_material("Figure", (0.1, 0.6, 0.2))
    )
    locations = [
        (-0.12 + 0.9 * offset, 2.54 - 0.47 * offset, 10.03) for offset in (0, 1, -1, -2, -3, 0.5, -0.5, -1.5)
    ]
    return [builders.add_object(scene.collection, "Figure", mesh, location) for location in locations]


def measure_level(engine: str) -> None:
    figures = create_level_scene(engine)
    baseline_seconds = measure_render_seconds()
    (hole,) = sightline.dissolve_add(figures[:1])
    plain_seconds = measure_render_seconds()
    sightline.bake()
    one_target_seconds = measure_render_seconds()
    hole["sightline_fade"] = 0.0
    hole.update_tag()
    sightline.bake()
    zero_fade_seconds = measure_render_seconds()
    hole["sightline_fade"] = 1.0
    sightline.dissolve_add(figures)
    sightline.bake()
    eight_targets_seconds = measure_render_seconds()
    sightline.remove_all()
    baseline_seconds = min(baseline_seconds, measure_render_seconds())
    print_row(
        engine,
        "untouched s",
        baseline_seconds,
        "fade 0",
        zero_fade_seconds / baseline_seconds,
        "one, not baked",
        plain_seconds / baseline_seconds,
        "one",
        one_target_seconds / baseline_seconds,
        "eight",
        eight_targets_seconds / baseline_seconds,
    )


def measure_cycles() -> None:
    measure_level("CYCLES")


def measure_eevee() -> None:
    measure_level("BLENDER_EEVEE")


def measure_pillar_scenes() -> None:
    for size in list(workloads.SIZES.values())[: 1 if IS_SMOKE_TEST else None]:
        figure, scene = workloads.create_pillar_scene(size), bpy.context.scene
        baseline_seconds = measure_render_seconds()
        play_seconds = measure_frame_seconds(min(size.frame_count, 200)) * size.frame_count
        scene.frame_set(1)
        sightline.dissolve_add([figure])
        bake_seconds = measure_seconds(sightline.bake)
        print_row(
            f"CYCLES, {size.object_count:,} objects, {size.frame_count:,} frames",
            *("untouched s", baseline_seconds, "one", measure_render_seconds() / baseline_seconds),
            *("playing s", play_seconds, "bake s", bake_seconds, "bake", bake_seconds / play_seconds),
        )


def open_house() -> list[Object]:
    default_scene, (scene, robots) = reset_file(480, 270), walker.build_set()
    bpy.data.scenes.remove(default_scene)
    scene.render.resolution_percentage, scene.cycles.samples = 10 if IS_SMOKE_TEST else 50, 16
    scene.cycles.use_adaptive_sampling = False
    return robots


def measure_house() -> None:
    robots, scene = open_house(), bpy.context.scene
    baseline_seconds = measure_render_seconds(1)
    play_seconds = measure_frame_seconds(scene.frame_end - 1) * scene.frame_end
    scene.frame_set(14)
    for mode in MODES:
        sightline.dissolve_add(robots, mode=mode)
        bake_seconds = measure_seconds(sightline.bake)
        print_row(
            f"CYCLES, house, two targets, {mode}",
            *("untouched s", baseline_seconds, "two", measure_render_seconds(1) / baseline_seconds),
            *("playing s", play_seconds, "bake s", bake_seconds),
        )


def render_frames(frames: range) -> np.ndarray:
    """Return the scene-linear pixels of each frame."""
    scene, images = bpy.context.scene, []
    with tempfile.TemporaryDirectory() as directory:
        scene.render.filepath = f"{directory}/frame.exr"
        for frame in frames:
            scene.frame_set(frame)
            bpy.ops.render.render(write_still=True)
            images.append(OpenImageIO.ImageBuf(scene.render.filepath).get_pixels()[..., :3])
    return np.array(images)


def measure_visibility(name: str, parts: list[Object], targets: list[Object], frames: range) -> None:
    """Print the least visible fraction of the targets' pixels on any of `frames`, in each mode."""
    scene = bpy.context.scene
    scene.render.resolution_x, scene.render.resolution_y, scene.render.resolution_percentage = 320, 180, 100
    scene.render.image_settings.file_format = "OPEN_EXR"
    scene.cycles.samples, scene.cycles.max_bounces, scene.cycles.filter_width = 1, 0, 0.01
    marker = builders.create_material("Marker", (1, 0, 1), emission_strength=50)
    for slot in (slot for obj in parts for slot in obj.material_slots):
        slot.link, slot.material = "OBJECT", marker
    others = [obj for obj in scene.objects if obj.type == "MESH" and obj not in parts]

    def render_masks() -> np.ndarray:
        return render_frames(frames)[..., ::2].min(axis=-1) > 40

    for obj in others:
        obj.hide_render = True
    expected = render_masks()
    for obj in others:
        obj.hide_render = False
    cells: list[object] = [
        "no effect",
        (render_masks().sum(axis=(1, 2)) / expected.sum(axis=(1, 2))).min().item(),
    ]
    for mode in MODES:
        sightline.dissolve_add(targets, mode=mode)
        sightline.bake()
        fractions = (render_masks() & expected).sum(axis=(1, 2)) / expected.sum(axis=(1, 2))
        cells += [mode, f"{fractions.min():.3f}"]
    sightline.remove_all()
    print_row(f"{name}, least visible", *cells)


def measure_house_visibility() -> None:
    for camera_type in ("PERSP", "ORTHO"):
        robots, scene = open_house(), bpy.context.scene
        scene.camera = next(
            obj for obj in scene.objects if obj.type == "CAMERA" and obj.data.type == camera_type
        )
        parts = [obj for robot in robots for obj in robot.children_recursive]
        measure_visibility(f"House, {camera_type}", parts, robots, range(1, 73, 34 if IS_SMOKE_TEST else 4))


def measure_level_visibility() -> None:
    figure, *others = create_level_scene("CYCLES")
    bpy.data.batch_remove(others)
    measure_visibility("zdm2.glb", [figure], [figure], range(1, 2))


def measure_changed_pixels() -> None:
    """A robot stands in front of the house, between bushes that do not hide it."""
    (robot, _), scene = open_house(), bpy.context.scene
    robot.animation_data_clear()
    robot.location, scene.cycles.samples, scene.frame_end = (1.1, -3.5, -0.12), 2, 2
    scene.render.image_settings.file_format = "OPEN_EXR"
    expected, cells = render_frames(range(1, 2)), []
    sightline.dissolve_add([robot])
    for label in ("not baked", "baked"):
        cells += [label, int((np.abs(render_frames(range(1, 2)) - expected).max(axis=-1) > 0.01).sum())]
        sightline.bake()
    print_row("House, pixels changed with nothing hidden", *cells)


run_groups(
    {
        "towns": measure_pillar_scenes,
        "cycles": measure_cycles,
        "house": measure_house,
        "visibility": measure_house_visibility,
        "level": measure_level_visibility,
        "unchanged": measure_changed_pixels,
    },
    {"eevee": measure_eevee},
)
