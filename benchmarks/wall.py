"""Wall Slice's bake time against Dynamic Paint's, and its scaling: `./run bench wall [DATA] [GROUP ...]`."""

import sys
import tempfile
import time
from collections.abc import Callable
from itertools import product
from math import pi
from pathlib import Path

import bpy
import numpy as np
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.api import scene as scene_api
from bl_ext.user_default.sightline.addon.core.render.image_io import read_image, write_image
from bpy.types import Object, Scene

sys.path.extend((str(Path(__file__).parent), str(Path(__file__).parents[1] / "tests")))
from support import surfaces
from timing import get_data_path, measure_seconds, print_row, read_memory_megabytes, run_groups

FRAME_COUNT = 24
SURFACE_FRAME_COUNT, SURFACE_RESOLUTIONS = 72, (1024, 2048)
# The frames, the ball's segments, and the quads along the surface's side.
SURFACE_SCALING_CASES = ((6, 100, 71), (6, 316, 71), (6, 100, 224), (600, 32, 32))
WALL_TRANSFORM = {"location": (0, 0, 0.8), "rotation": (pi / 2, 0, 0)}


def create_empty_file(directory: str, frame_count: int) -> Scene:
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.context.scene.frame_end = frame_count
    bpy.ops.wm.save_as_mainfile(filepath=str(Path(directory, "shot.blend")))
    return bpy.context.scene


def create_character_scene(directory: str) -> Object:
    """Import a skinned character whose walk cycle intersects the wall, and return its mesh object."""
    scene = create_empty_file(directory, FRAME_COUNT)
    bpy.ops.import_scene.gltf(filepath=get_data_path("characters/CesiumMan.glb"))
    return next(obj for obj in scene.objects if obj.type == "MESH" and obj.modifiers)


def measure_bake(obj: Object, resolution: int, surface: Object | None = None) -> tuple[float, list[int]]:
    """Bake a wall that slices `obj`. Returns seconds per frame, and resident megabytes after each frame."""
    sightline.wall_add([obj], size=(2, 2), resolution=resolution, surface=surface, **WALL_TRANSFORM)
    start, resident_megabytes = time.perf_counter(), []
    for _ in scene_api.iter_bake_steps(bpy.context.scene, pack=False):
        resident_megabytes.append(read_memory_megabytes("VmRSS"))
    return (time.perf_counter() - start) / bpy.context.scene.frame_end, resident_megabytes


def measure_lower_bound(directory: str) -> float:
    """Return the seconds per frame to evaluate the animation and rewrite the latest bake's files."""
    scene = bpy.context.scene
    bake_directory = max(Path(directory).glob("*/Wall-*"), key=lambda path: path.stat().st_mtime)
    images = {path: read_image(path) for path in bake_directory.glob("*.exr")}
    evaluation_seconds = measure_seconds(lambda: [scene.frame_set(frame + 1) for frame in range(FRAME_COUNT)])
    write_seconds = measure_seconds(lambda: [write_image(path, pixels) for path, pixels in images.items()])
    return (evaluation_seconds + write_seconds) / FRAME_COUNT


def measure_dynamic_paint(
    brush: Object,
    directory: str,
    resolution: int,
    canvas_object: Object | None = None,
    frame_count: int = FRAME_COUNT,
) -> float:
    """Return the seconds per frame of a Dynamic Paint bake, excluding its setup."""
    bpy.context.view_layer.objects.active = brush
    modifier = brush.modifiers.new("Brush", "DYNAMIC_PAINT")
    bpy.ops.dpaint.type_toggle(type="BRUSH")
    modifier.ui_type = "BRUSH"
    modifier.brush_settings.paint_source, modifier.brush_settings.paint_distance = "DISTANCE", 0.01
    if canvas_object:
        bpy.context.view_layer.objects.active = canvas_object
    else:
        bpy.ops.mesh.primitive_plane_add(**WALL_TRANSFORM)
    canvas = bpy.context.object.modifiers.new("Canvas", "DYNAMIC_PAINT")
    bpy.ops.dpaint.type_toggle(type="CANVAS")
    surface = canvas.canvas_settings.canvas_surfaces[0]
    surface.surface_format, surface.image_resolution = "IMAGE", resolution
    surface.frame_end, surface.use_spread, surface.use_dissolve = frame_count, True, True
    surface.image_output_path = str(output_directory := Path(tempfile.mkdtemp(dir=directory)))
    bpy.ops.dpaint.bake()  # Asynchronous, even in background mode.
    while len(paths := sorted(output_directory.glob("*.png"))) < frame_count:
        time.sleep(0.2)
    time.sleep(1)
    return (paths[-1].stat().st_mtime - paths[0].stat().st_mtime) / (frame_count - 1)


def create_sphere_scene(directory: str, frame_count: int, segments: int) -> Object:
    """Add a sphere that oscillates in the plane of the wall, and return it."""
    create_empty_file(directory, frame_count)
    bpy.ops.mesh.primitive_uv_sphere_add(segments=segments, ring_count=segments // 2, radius=0.4)
    bpy.context.object.location.z = 0.8
    bpy.context.object.driver_add("location", 0).driver.expression = "0.5 * sin(frame / 12)"
    return bpy.context.object


def compare_with_baselines(
    label: str, create_scene: Callable[[str], Object], resolutions: tuple[int, ...]
) -> None:
    for resolution in resolutions:
        bake_seconds = measure_bake(create_scene(temporary_directory), resolution)[0]
        lower_bound_seconds = measure_lower_bound(temporary_directory)
        baseline_seconds = measure_dynamic_paint(
            create_scene(temporary_directory), temporary_directory, resolution
        )
        bake_ms, lower_bound_ms, baseline_ms = (
            f"{seconds * 1000:.0f} ms" for seconds in (bake_seconds, lower_bound_seconds, baseline_seconds)
        )
        print_row(
            label,
            f"{resolution} px",
            bake_ms,
            "limit",
            lower_bound_ms,
            "Dynamic Paint",
            baseline_ms,
            f"{baseline_seconds / bake_seconds:.1f}x",
        )


def measure_character() -> None:
    compare_with_baselines("CesiumMan", create_character_scene, (512, 1024, 2048))


def measure_sphere() -> None:
    compare_with_baselines(
        "A ball of 4,096 triangles", lambda directory: create_sphere_scene(directory, FRAME_COUNT, 64), (512,)
    )


def measure_scaling() -> None:
    for frame_count, segments in ((6, 316), (6, 1000), (200, 32), (2000, 32)):
        frame_seconds, megabytes = measure_bake(
            create_sphere_scene(temporary_directory, frame_count, segments), 256
        )
        memory_range = f"{megabytes[len(megabytes) // 4]} MB to {megabytes[-1]} MB"
        print_row(
            f"{segments**2:,} triangles, {frame_count} frames", f"{frame_seconds * 1000:.0f} ms", memory_range
        )


def create_surface(kind: str, side_count: int = 64) -> Object:
    """Add a surface with UVs that the ball crosses. It has 2 * `side_count`² triangles."""
    if kind == "Sphere":
        bpy.ops.mesh.primitive_uv_sphere_add(segments=side_count, ring_count=side_count, location=(0, 1, 0.8))
    else:
        bpy.ops.mesh.primitive_grid_add(
            x_subdivisions=side_count, y_subdivisions=side_count, location=(0, 0, 0.8)
        )
        wave = bpy.context.object.modifiers.new("Wave", "WAVE")
        wave.height, wave.width, wave.narrowness, wave.speed, wave.time_offset = 0.15, 0.3, 5, 0.02, -200
    return bpy.context.object


def measure_surfaces() -> None:
    """A bake's time includes its setup. Dynamic Paint runs fewer frames, because each takes seconds."""
    for kind, resolution in product(("Sphere", "Waves"), SURFACE_RESOLUTIONS):
        ball = create_sphere_scene(temporary_directory, SURFACE_FRAME_COUNT, 64)
        bake_seconds = measure_bake(ball, resolution, create_surface(kind))[0]
        ball = create_sphere_scene(temporary_directory, SURFACE_FRAME_COUNT, 64)
        baseline_seconds = measure_dynamic_paint(
            ball, temporary_directory, resolution, create_surface(kind), 6
        )
        times = f"{bake_seconds * 1000:.0f} ms", "Dynamic Paint", f"{baseline_seconds * 1000:.0f} ms"
        print_row(kind, f"{resolution} px", *times, f"{baseline_seconds / bake_seconds:.1f}x")


def measure_surface_scaling() -> None:
    for frame_count, segments, side_count in SURFACE_SCALING_CASES:
        ball = create_sphere_scene(temporary_directory, frame_count, segments)
        frame_seconds, megabytes = measure_bake(ball, 256, create_surface("Waves", side_count))
        print_row(
            f"{segments**2:,} triangles on {2 * side_count**2:,}, {frame_count} frames",
            f"{frame_seconds * 1000:.0f} ms",
            f"{megabytes[len(megabytes) // 4]} MB to {megabytes[-1]} MB",
        )


def create_test_scene(frame_count: int) -> None:
    create_empty_file(temporary_directory, frame_count).render.engine = "CYCLES"
    bpy.context.scene.cycles.use_denoising = False


def measure_outlines() -> None:
    """Print how far the rendered edge of the line is, at worst, from that of an independent intersection."""
    for kind in ("uv_sphere", "ocean", "skinned"):
        create_test_scene(4)
        surface, direction = (
            surfaces.create_surface(kind),
            (0.1, 0.2, 1) if kind == "ocean" else surfaces.DIRECTION,
        )
        wall = surfaces.create_wall(surface, rod := surfaces.create_rod(direction, 0.5), line_width=0.08)
        surfaces.create_camera(direction, 1.5, 192)
        sightline.bake()
        is_inked = surfaces.render_output(wall, "Line", 4) > 0.5
        distances = surfaces.measure_distances(
            surfaces.cast_pixel_rays(surface), surfaces.intersect_objects(surface, rod)
        )
        error = max(np.nanmax(distances[is_inked]) - 0.04, 0.04 - np.nanmin(distances[~is_inked]), 0.0)
        print_row("Outline", kind, f"{error / (3 / 256):.2f} texels")


def measure_spreads() -> None:
    for kind in ("uv_sphere", "stretched"):
        create_test_scene(6)
        ratios = surfaces.measure_spread_ratios(kind)
        print_row("Spread over the flat wall's", kind, f"{ratios.min():.3f} to {ratios.max():.3f}")


with tempfile.TemporaryDirectory() as temporary_directory:
    # Warm-up: initializes the GPU module, and fills the shader cache.
    measure_bake(create_sphere_scene(temporary_directory, FRAME_COUNT, 32), 64)
    run_groups(
        {
            "ball": measure_sphere,
            "character": measure_character,
            "growth": measure_scaling,
            "surfaces": measure_surfaces,
            "surface_growth": measure_surface_scaling,
            "outline": measure_outlines,
            "spread": measure_spreads,
        }
    )
