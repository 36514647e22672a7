"""The commands. Each docstring is that command's help text."""

import sys
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import bpy
from bpy.types import Object, Scene

from ..api import hair as hair_api
from ..api import scene as scene_api
from ..api.operations import is_file_outdated
from ..core.baking.tasks import Task, run_task
from ..core.errors import SightlineError
from ..core.render.image_io import write_image
from ..core.scene.rna.application import get_current_scene
from ..effects.hair.effect import find_hair
from ..effects.hair.records import filter_managed, is_culled
from . import files


@dataclass(frozen=True)
class Result:
    lines: list[str]
    data: dict[str, object]  # What --json prints.
    is_ok: bool = True


def run_demo(out: Path, scene: str | None) -> Result:
    """Render an image of each effect."""
    from ..demo.images import render_demo

    out.mkdir(parents=True, exist_ok=True)
    paths = [str(path) for path in _run_with_progress(render_demo(out.resolve(), scene))]
    return Result(paths, {"pictures": paths})


def run_bake(file: Path, scene: str | None, frames: range | None, pack: bool) -> Result:
    """Bake what is stale, and save the file."""
    labels, scenes = [], files.open_scenes(file, scene)
    is_outdated = is_file_outdated()
    for each in scenes:
        if frames:
            _set_frame_range(each, frames)
        labels += _run_with_progress(scene_api.iter_bake_steps(each, pack))
    if labels or pack or frames or is_outdated:
        files.save_file(file)
    lines = [f"Baked: {label}" for label in labels] or ["Every bake is up to date"]
    lines += [f"The frame range is now {frames[0]} to {frames[-1]}"] if frames else []
    return Result(lines + ["The bakes are packed in the file"] * pack, {"baked": labels, "packed": pack})


def run_check(file: Path, scene: str | None, frames: range | None) -> Result:
    """List what would render wrongly, and exit with 1 if there is anything."""
    findings = [
        {"scene": each.name, **asdict(finding)}
        for each in files.open_scenes(file, scene)
        for finding in _run_with_progress(scene_api.iter_check_steps(each, frames))
    ]
    lines = [f"{finding['scene']}: {finding['message']}" for finding in findings]
    return Result(lines or ["Ready to render"], {"findings": findings}, not findings)


def run_refresh(file: Path, scene: str | None) -> Result:
    """Make every effect follow what was added or deleted, and save the file."""
    scenes = files.open_scenes(file, scene)
    for each in scenes:
        scene_api.refresh(scene=each)
    files.save_file(file)
    names = [each.name for each in scenes]
    return Result([f"Refreshed: {', '.join(names)}"], {"refreshed": names})


def run_cull(file: Path, scene: str | None, out: Path, preset: str, freeze: bool) -> Result:
    """Add Hair Cull to every groom, bake it, and save the result."""
    scenes = files.open_scenes(file, scene)
    names = [groom.name for groom in _cull_grooms(scenes, preset, freeze)]
    out.resolve().parent.mkdir(parents=True, exist_ok=True)
    files.save_file(out)  # This decides the directory of the caches.
    _bake_grooms(scenes)
    files.save_file(out, keeps_backup=False)
    return Result([f"Culled: {', '.join(names)}"], {"culled": names, "file": str(out.resolve())})


def run_compare(
    file: Path, scene: str | None, frames: range | None, samples: int, out: Path | None
) -> Result:
    """Report time, memory and image error against unculled, and exit with 1 if the picture differs."""
    if samples < 0:
        raise SightlineError(f"--samples cannot be negative, got {samples}")
    if out and out.suffix.lower() != ".png":
        raise SightlineError(f'--out must end in .png, got "{out}"')
    scenes = files.open_scenes(file, scene)
    compared = scenes[0] if scene else get_current_scene()
    if not any(map(is_culled, compared.objects)):
        _cull_grooms([compared], "SAFE", freeze=False)
        _bake_grooms([compared], is_packed=True)
    lines, rows, worst = [], [], None
    for frame in frames or [compared.frame_current]:
        result = _run_with_progress(
            hair_api.iter_comparison_steps(compared, samples, {"frame_current": frame})
        )
        lines += [f"Frame {frame}"] * bool(frames) + result.format_lines()
        figures = {name: value for name, value in vars(result).items() if name != "sheet"}
        rows.append({"frame": frame, **figures, "is_same_picture": result.is_same_picture})
        worst = result if worst is None or result.bad_tiles > worst.bad_tiles else worst
    if out and worst:
        out.resolve().parent.mkdir(parents=True, exist_ok=True)
        write_image(out, worst.sheet)
    return Result(lines, {"frames": rows}, all(row["is_same_picture"] for row in rows))


def _set_frame_range(scene: Scene, frames: range) -> None:
    """Blender clamps a frame that is out of its range, and reports nothing."""
    scene.frame_start, scene.frame_end = frames[0], frames[-1]
    if (scene.frame_start, scene.frame_end) != (frames[0], frames[-1]):
        raise SightlineError(
            f"--frames must be a range that a scene can have, got {frames[0]} to {frames[-1]}, "
            f"which Blender changes to {scene.frame_start} to {scene.frame_end}"
        )


def _cull_grooms(scenes: Iterable[Scene], preset: str, freeze: bool) -> list[Object]:
    culled = []
    for scene in scenes:
        grooms = hair_api.hair_cull_add(find_hair(scene), preset, scene=scene)
        if freeze:
            hair_api.hair_freeze(filter_managed(grooms), scene=scene)
        culled += grooms
    if not culled:
        raise SightlineError(f'"{bpy.data.filepath}" has no hair to cull')
    return culled


def _bake_grooms(scenes: Iterable[Scene], *, is_packed: bool = False) -> None:
    for scene in scenes:
        _run_with_progress(hair_api.iter_groom_bake_steps(scene, is_packed))


def _run_with_progress[T](task: Task[T]) -> T:
    printed_tenths = {0}

    def print_progress(fraction: float) -> None:
        if (tenth := int(fraction * 10)) not in printed_tenths:
            printed_tenths.add(tenth)
            print(f"{tenth * 10}%", file=sys.stderr, flush=True)

    return run_task(task, print_progress)
