"""Hair Cull against the unculled groom, through Compare: `./run bench hair [DATA] [GROUP ...]`.

The groups are listed at the end of this file. Difference images are written to build/hair.
"""

import sys
from math import tau
from pathlib import Path

import bpy
import numpy as np
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.numeric import image_metrics
from bl_ext.user_default.sightline.addon.core.render.image_io import write_image
from bl_ext.user_default.sightline.addon.core.render.process import render_file
from bl_ext.user_default.sightline.addon.demo.hair_assets import load_stock_groups
from bl_ext.user_default.sightline.addon.effects.hair.particles import attach_groom, is_hair
from bpy.types import Object
from mathutils import Matrix, Vector

sys.path.insert(0, str(Path(__file__).parent))
import workloads
from timing import BUILD_DIRECTORY, get_data_path, measure_frame_seconds, print_row, run_groups

OUTPUT_DIRECTORY = BUILD_DIRECTORY / "hair"
CAMERA_NAMES = ("Whole", "Close", "Distant")


def load_grooms(name: str) -> list[Object]:
    bpy.ops.wm.open_mainfile(filepath=get_data_path(f"grooms/{name}.blend"))
    return [obj for obj in bpy.context.scene.objects if is_hair(obj)]


def load_full_hd_grooms() -> list[Object]:
    grooms, render = load_grooms("bear_dense"), bpy.context.scene.render
    render.resolution_x, render.resolution_y = 1920, 1080
    return grooms


def cull_grooms(grooms: list[Object], preset: str = "SAFE") -> None:
    """The file moves first, so that no cache is written beside the data."""
    bpy.ops.wm.save_as_mainfile(filepath=str(OUTPUT_DIRECTORY / "shot.blend"))
    sightline.hair_cull_add(grooms, preset)
    sightline.bake()


def compare_renders(label: str, camera_name: str = "", samples: int = 16, **overrides: object) -> None:
    """Run Compare and print its result. `overrides` maps scene data paths, with `__` for `.`, to values."""
    if camera_name:
        bpy.context.scene.camera = bpy.data.objects[camera_name]
    overrides = {path.replace("__", "."): value for path, value in overrides.items()}
    result = sightline.hair_compare(
        samples=samples, changes={"cycles.use_adaptive_sampling": False} | overrides
    )
    label = f"{label} {camera_name}".strip()
    write_image(OUTPUT_DIRECTORY / f"{label}.png", result.sheet)
    print_row(label, *result.format_lines())


def measure_cameras() -> None:
    cull_grooms(load_grooms("bear_dense"))
    for camera_name in CAMERA_NAMES:
        compare_renders("SAFE", camera_name)


def measure_presets() -> None:
    for preset in ("CLASSIC", "FAST"):
        cull_grooms(load_grooms("bear_dense"), preset)
        compare_renders(preset, "Whole")


def measure_full_hd() -> None:
    cull_grooms(load_full_hd_grooms())
    compare_renders("SAFE 1920x1080", "Whole")


def measure_high_sample_counts() -> None:
    """More samples reduce the noise, which tightens the tolerance of the image comparison."""
    cull_grooms(load_grooms("bear_dense"))
    compare_renders("SAFE, 64 samples", "Whole", 64)
    for camera_name in CAMERA_NAMES:
        compare_renders("SAFE, 256 adaptive samples", camera_name, 256, cycles__use_adaptive_sampling=True)


def measure_full_hd_adaptive() -> None:
    cull_grooms(load_full_hd_grooms())
    compare_renders("SAFE 1920x1080, 256 adaptive samples", "Whole", 256, cycles__use_adaptive_sampling=True)


def measure_baselines() -> None:
    """Compare SAFE with CLASSIC and with Cycles' camera culling, on a groom that no setting was tuned on."""
    for size in (workloads.SIZES["small"], workloads.SIZES["usual"]):
        groom, label = workloads.create_groom(size), f"{size.strand_count:,} strands"
        bpy.ops.wm.save_as_mainfile(filepath=str(blend_path := OUTPUT_DIRECTORY / "unculled.blend"))
        culling_paths = (
            "render.use_simplify",
            "cycles.use_camera_cull",
            'objects["Fur"].cycles.use_camera_cull',
        )
        sampling_overrides = {"cycles.samples": 16, "cycles.use_adaptive_sampling": False}
        result = render_file(blend_path, dict.fromkeys(culling_paths, True) | sampling_overrides)
        print_row(
            f"Cycles' camera culling, {label}", f"{result.seconds:.1f} s", f"{result.peak_bytes >> 20} MB"
        )
        for preset in ("CLASSIC", "SAFE"):
            cull_grooms([groom], preset)
            compare_renders(f"{preset}, {label}")


def measure_motion_blur() -> None:
    grooms, scene = load_grooms("bear_dense"), bpy.context.scene
    scene.render.use_motion_blur, scene.frame_start, scene.frame_end, scene.frame_current = True, 3, 5, 4
    animation_data = bpy.data.objects["Rig"].animation_data
    for fcurve in animation_data.action.layers[0].strips[0].channelbag(animation_data.action_slot).fcurves:
        for keyframe in fcurve.keyframe_points:  # Speeds up the animation by a factor of 4.
            keyframe.co_ui.x /= 4
    cull_grooms(grooms)
    compare_renders("SAFE motion blur", "Whole")


def measure_sculpted_grooms() -> None:
    for name in ("bear_walk", "ponytail", "sintel", "vitruvian_combover"):
        cull_grooms(load_grooms(name))
        compare_renders(name)


def measure_long_hair() -> None:
    """Measure strands that are interpolated between those of a sculpted groom."""
    (groom,) = load_grooms("sintel")
    surface = groom.data.surface
    if not surface.data.uv_layers:
        bpy.context.view_layer.objects.active = surface
        bpy.ops.object.mode_set(mode="EDIT")
        bpy.ops.mesh.select_all(action="SELECT")
        bpy.ops.uv.smart_project()
        bpy.ops.object.mode_set(mode="OBJECT")
    attach_groom(groom, surface, bpy.context.scene)
    modifier_inputs = {
        "Interpolate Hair Curves": {"Density": 2e6, "Distance to Guides": 0.004, "Viewport Amount": 0.1},
        "Set Hair Curve Profile": {"Radius": 4e-5},
        "Hair Curves Noise": {"Distance": 0.002},
    }
    node_groups = load_stock_groups(list(modifier_inputs))
    for (name, inputs), node_group in zip(modifier_inputs.items(), node_groups, strict=True):
        groom.modifiers.new(name, "NODES").node_group = node_group
        sightline.set_inputs(groom.modifiers[name], inputs)
    cull_grooms([groom])
    compare_renders("sintel, interpolated", render__resolution_percentage=50)


def measure_eevee() -> None:
    """Use a quarter of the density, because software GL is slow."""
    (groom,) = load_grooms("bear_dense")
    sightline.set_inputs(groom.modifiers["Interpolate Hair Curves"], {"Density": 30_000.0})
    cull_grooms([groom])
    compare_renders("SAFE EEVEE", "Whole", samples=1, render__engine="BLENDER_EEVEE")


def measure_playback() -> None:
    for name in ("bear_dense", "bear_walk"):
        grooms = load_grooms(name)
        for label in ("unculled", "SAFE"):
            frame_ms = measure_frame_seconds() * 1000
            strand_count = len(grooms[0].evaluated_get(bpy.context.evaluated_depsgraph_get()).data.curves)
            print_row(f"playback {name} {label}", f"{frame_ms:.0f} ms a frame", f"{strand_count} strands")
            cull_grooms(grooms)
            bpy.context.view_layer.update()


def measure_temporal_stability() -> None:
    """Measure the frame-to-frame difference in a turntable and a dolly, relative to the unculled groom's."""
    (groom,), scene = load_grooms("bear_dense"), bpy.context.scene
    camera, initial_matrix = scene.camera, scene.camera.matrix_world.copy()
    unculled_path, culled_path = OUTPUT_DIRECTORY / "unculled.blend", OUTPUT_DIRECTORY / "culled.blend"
    bpy.ops.wm.save_as_mainfile(filepath=str(unculled_path))
    cull_grooms([groom])
    bpy.ops.wm.save_as_mainfile(filepath=str(culled_path))
    camera_motions = {
        "turntable": lambda step: Matrix.Rotation(tau * step / 360, 4, "Z") @ initial_matrix,
        "dolly": lambda step: initial_matrix @ Matrix.Translation(Vector((0, 0, -0.04 * step))),
    }
    for name, get_matrix in camera_motions.items():
        differences = []
        for blend_path in (unculled_path, culled_path):
            frames = []
            for step in range(3):
                location, rotation = get_matrix(step).translation, get_matrix(step).to_euler()
                overrides = {
                    f'objects["{camera.name}"].location': location[:],
                    f'objects["{camera.name}"].rotation_euler': rotation[:],
                }
                frames.append(
                    image_metrics.compute_luminance(
                        render_file(blend_path, overrides | {"cycles.seed": step}).pixels
                    )
                )
            differences.append(np.abs(np.diff(frames, axis=0)).mean())
        print_row(
            name, f"change between frames is {differences[1] / differences[0]:.3f} of the unculled groom's"
        )


OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
run_groups(
    {
        "peers": measure_baselines,
        "cameras": measure_cameras,
        "clean": measure_high_sample_counts,
        "presets": measure_presets,
        "delivery": measure_full_hd,
        "motion_blur": measure_motion_blur,
        "plain": measure_sculpted_grooms,
        "long_hair": measure_long_hair,
        "eevee": measure_eevee,
        "playback": measure_playback,
        "moving": measure_temporal_stability,
    },
    optional_groups={"adaptive": measure_full_hd_adaptive},
)
