"""Hair Cull on whole shots, with only add and bake: `./run bench hair_shots DATA [GROUP ...]`.

The groups are listed at the end of this file. Files and pictures are written to build/hair_shots.
"""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import bpy
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.numeric import image_metrics
from bl_ext.user_default.sightline.addon.core.render.image_io import write_image
from bl_ext.user_default.sightline.addon.core.render.process import RenderResult, render_file
from bpy.types import Object

sys.path.insert(0, str(Path(__file__).parent))
import herds
import workloads
from timing import (
    BUILD_DIRECTORY,
    get_data_path,
    measure_frame_seconds,
    measure_seconds,
    print_row,
    run_groups,
)

OUTPUT_DIRECTORY = BUILD_DIRECTORY / "hair_shots"
CACHE_DIRECTORY = OUTPUT_DIRECTORY / "sightline_bakes"


@dataclass(frozen=True)
class References:
    first: RenderResult
    second: RenderResult
    file_bytes: int


def save_shot() -> Path:
    bpy.ops.wm.save_as_mainfile(filepath=str(path := OUTPUT_DIRECTORY / "shot.blend"), compress=True)
    return path


def render_shot(path: Path, seed: int, sample_count: int = 16) -> RenderResult:
    sampling = {"cycles.samples": sample_count, "cycles.use_adaptive_sampling": sample_count > 16}
    return render_file(path, {"cycles.seed": seed, **sampling})


def render_references(sample_count: int = 16) -> References:
    path = save_shot()
    first, second = (render_shot(path, seed, sample_count) for seed in (1, 2))
    return References(first, second, path.stat().st_size)


def cull_shot() -> float:
    """Return the seconds that adding and baking take, with no cache on disk."""
    shutil.rmtree(CACHE_DIRECTORY, ignore_errors=True)
    save_shot()
    return measure_seconds(lambda: (sightline.hair_cull_all(), sightline.bake()))


def compare_shot(label: str, references: References | None = None, sample_count: int = 16) -> References:
    """Cull the open shot, and print its gain over `references`, which are rendered if there are none."""
    references = references or render_references(sample_count)
    setup_seconds, first, second = cull_shot(), references.first, references.second
    culled = render_shot(path := save_shot(), 3, sample_count)
    write_image(OUTPUT_DIRECTORY / f"{label}.png", culled.pixels[..., :3].clip(0, 1) ** (1 / 2.2))
    cache_bytes = sum(each.stat().st_size for each in CACHE_DIRECTORY.rglob("*.blend"))
    unculled_seconds = (first.seconds + second.seconds) / 2
    print_row(
        label,
        f"{unculled_seconds:.1f} s to {culled.seconds:.1f} s, {unculled_seconds / culled.seconds:.2f}x",
        f"{first.peak_bytes >> 20} MB to {culled.peak_bytes >> 20} MB",
        f"{first.peak_bytes / culled.peak_bytes:.2f}x",
        f"{image_metrics.find_bad_tiles(culled.pixels, first.pixels, second.pixels).mean():.2%} bad tiles",
        f"add and bake {setup_seconds:.1f} s",
        f"cache {cache_bytes >> 20} MB, file +{(path.stat().st_size - references.file_bytes) >> 20} MB",
    )
    return references


def measure_stacks() -> None:
    edits: dict[str, Callable[[Object], object]] = {
        "bear": lambda groom: None,
        "bear with Trim": lambda groom: herds.add_stock_modifier(
            groom, "Trim Hair Curves", {"Length Factor": 0.8, "Replace Length": False}
        ),
        "bear with Duplicate": herds.use_duplicate,
        "bear with a custom group": herds.add_custom_modifier,
    }
    for label, edit in edits.items():
        edit(herds.open_bear())
        compare_shot(label)
    herds.open_bear("bear_legacy")
    compare_shot("bear_legacy")


def measure_animated_guides() -> None:
    for name in ("bear_dense", "bear_legacy"):
        herds.animate_guides(herds.open_bear(name))
        compare_shot(f"{name} with animated guides")


def measure_high_sample_count() -> None:
    herds.open_bear()
    compare_shot("bear at 256 adaptive samples", sample_count=256)


def measure_herd() -> None:
    """The overrides render the same strands as the copies, so they share the unculled renders."""
    herds.open_bear()
    herds.create_set()
    herds.add_copies(herds.HERD)
    frame, unculled_seconds = bpy.context.scene.frame_current, measure_frame_seconds(1)
    bpy.context.scene.frame_current = frame
    references = compare_shot("herd of copies")
    print_row("herd in the viewport", f"{unculled_seconds:.2f} s to {measure_frame_seconds(3):.2f} s a frame")
    herds.open_bear()
    herds.create_set()
    herds.add_overrides(herds.HERD, OUTPUT_DIRECTORY / "asset.blend")
    compare_shot("herd of overrides", references)


def measure_reflectors() -> None:
    herds.open_bear()
    herds.create_set()
    herds.add_reflectors()
    herds.add_copies(herds.HERD)
    compare_shot("herd with a puddle and a window")


def measure_instances() -> None:
    herds.use_five_million_strands(herds.open_bear())
    herds.create_set(960)
    # The nearest is a tenth of the frame wide.
    herds.add_instances(herds.create_poses(200, 20.7, 60.0))
    compare_shot("200 instances of five million strands")


def measure_five_million_strands() -> None:
    herds.use_five_million_strands(herds.open_bear())
    bpy.context.scene.render.resolution_x, bpy.context.scene.render.resolution_y = 1920, 1080
    compare_shot("five million strands")


def measure_sixty_bears() -> None:
    """The unculled herd does not fit in memory, so the baseline is the bald one."""
    herds.open_bear()
    herds.create_set()
    herds.add_copies([*herds.HERD, *herds.create_poses(48, 16.0, 30.0)])
    grooms = [obj for obj in bpy.context.scene.objects if obj.type == "CURVES"]
    for groom in grooms:
        groom.hide_render = groom.hide_viewport = True
    bald = render_shot(save_shot(), 1)
    for groom in grooms:
        groom.hide_render = False
    setup_seconds = cull_shot()
    for groom in grooms:
        groom.hide_viewport = False
    culled = render_shot(save_shot(), 3)
    write_image(OUTPUT_DIRECTORY / "sixty bears.png", culled.pixels[..., :3].clip(0, 1) ** (1 / 2.2))
    print_row(
        "sixty bears",
        f"{culled.seconds:.1f} s, {culled.seconds / bald.seconds:.2f}x the bald herd",
        f"{culled.peak_bytes >> 20} MB",
        f"add and bake {setup_seconds:.1f} s",
    )


def measure_overhead() -> None:
    """Time light, still grooms under a moving camera, where a cull has the least to gain."""

    def measure_uses() -> list[float]:
        render, seconds = bpy.context.scene.render, [min(measure_frame_seconds() for _ in range(3))]
        for render.use_persistent_data, render.use_motion_blur in (
            (False, False),
            (True, False),
            (False, True),
        ):
            sightline.bake()
            seconds.append(measure_seconds(lambda: bpy.ops.render.render(animation=True)) / 3)
        render.use_motion_blur = False
        return seconds

    for name in ("ponytail", "vitruvian_combover", "bear_walk", "generated"):
        if name == "generated":
            workloads.create_groom(workloads.SIZES["small"])
        else:
            bpy.ops.wm.open_mainfile(filepath=get_data_path(f"grooms/{name}.blend"))
        scene = bpy.context.scene
        scene.frame_start, scene.frame_end, scene.render.filepath = 1, 3, "//frames/"
        scene.cycles.samples, scene.cycles.use_adaptive_sampling = 16, False
        for frame, scene.camera.delta_location.x in ((1, 0.0), (9, 0.05)):
            scene.camera.keyframe_insert("delta_location", frame=frame)
        save_shot()
        unculled = measure_uses()
        cull_shot()
        uses = zip(
            ("viewport", "render", "Persistent Data", "motion blur"), unculled, measure_uses(), strict=True
        )
        print_row(
            name, *(f"{use} {before * 1000:.1f} to {after * 1000:.1f} ms" for use, before, after in uses)
        )


OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
run_groups(
    {"stacks": measure_stacks, "guides": measure_animated_guides, "clean": measure_high_sample_count},
    optional_groups={
        "overhead": measure_overhead,
        "herd": measure_herd,
        "reflectors": measure_reflectors,
        "instances": measure_instances,
        "tenfold": measure_five_million_strands,
        "sixty": measure_sixty_bears,
    },
)
