"""Argument parsing, measurement and output that the benchmarks share."""

import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import bpy
from bpy.types import Scene

ARGUMENTS = sys.argv[sys.argv.index("--") + 1 :]
BUILD_DIRECTORY = Path(__file__).resolve().parents[1] / "build"
type Groups = Mapping[str, Callable[[], None]]  # Keyed by the name on the command line.
_data_directories: list[Path] = []
bpy.context.preferences.filepaths.save_version = 0


class MissingDataDirectoryError(Exception):
    pass


def get_data_path(relative_path: str) -> str:
    """Resolve `relative_path` against the DATA directory."""
    if not _data_directories:
        raise MissingDataDirectoryError
    return str(_data_directories[0] / relative_path)


def run_groups(default_groups: Groups, optional_groups: Groups | None = None) -> None:
    """Run the groups that the command line names, or else `default_groups`. Any other argument is DATA."""
    groups = {**default_groups, **(optional_groups or {})}
    _data_directories[:] = [Path(argument).resolve() for argument in ARGUMENTS if argument not in groups]
    if not all(path.is_dir() for path in _data_directories):
        sys.exit(
            f"Each argument must be the DATA directory or a group ({', '.join(groups)}), got {ARGUMENTS}"
        )
    for name in [argument for argument in ARGUMENTS if argument in groups] or default_groups:
        try:
            groups[name]()
        except MissingDataDirectoryError:
            print_row(name, "skipped: requires the DATA directory")


def reset_file(width: int, height: int) -> Scene:
    """Open an empty file, and return its scene with the resolution `width` x `height`."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scene = bpy.context.scene
    scene.render.resolution_x, scene.render.resolution_y = width, height
    scene.cycles.use_denoising = scene.cycles.use_adaptive_sampling = False
    scene.world = bpy.data.worlds.new("Sky")
    return scene


def measure_seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def measure_frame_seconds(frame_count: int = 8) -> float:
    """Return the mean scene evaluation time per frame. Excludes drawing, which depends on the GPU."""
    scene = bpy.context.scene
    scene.frame_set(1)
    return measure_seconds(lambda: [scene.frame_set(frame + 2) for frame in range(frame_count)]) / frame_count


def read_memory_megabytes(field: str = "VmHWM", pid: int | str = "self") -> int:
    """Return the peak ("VmHWM") or current ("VmRSS") resident memory of `pid`, or 0 if it has exited."""
    _, separator, remainder = Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")
    return int(remainder.split()[0]) // 1024 if separator else 0


def measure_render_seconds(repeat_count: int = 2) -> float:
    """Return the minimum time of `repeat_count` renders. EEVEE first renders once to compile shaders."""
    if bpy.context.scene.render.engine != "CYCLES":
        bpy.ops.render.render()
    return min(measure_seconds(bpy.ops.render.render) for _ in range(repeat_count))


def print_row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )
