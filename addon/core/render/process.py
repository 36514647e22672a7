"""Runs another Blender as a farm would: with factory settings, no add-on enabled and no auto-run."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import bpy

from ..errors import SightlineError
from ..numeric.image_metrics import Pixels
from ..scene.rna.render_settings import read_cycles_devices
from .image_io import read_image

_NICE_INCREMENT = 10
# Factory settings lack the user's extension repositories. Pickled classes need the same package name.
_IMPORT_SCRIPT = """
import importlib.util, sys
package_name, root, module_name = sys.argv[-3:]
spec = importlib.util.spec_from_file_location(package_name, root)
sys.modules[package_name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[package_name])
importlib.import_module(f"{package_name}.{module_name}").main()
"""


@dataclass(frozen=True)
class RenderResult:
    pixels: Pixels
    seconds: float  # The whole render call, with node evaluation.
    peak_bytes: int


def render_file(
    blend: Path,
    changes: Mapping[str, object] | None = None,
    *,
    removed_modifiers: Iterable[str] = (),
    scene: str | None = None,
) -> RenderResult:
    """Render with no denoising or compositing, on the Cycles devices of this Blender's preferences.

    `changes` maps data paths from the scene to values, or to `{"from": path}`. `removed_modifiers` lists the
    paths of modifiers to remove.
    """
    with tempfile.TemporaryDirectory() as directory:
        job = Path(directory, "job.json")
        settings = {"scene": changes or {}, "removed_modifiers": list(removed_modifiers)}
        job.write_text(json.dumps(settings | {"devices": read_cycles_devices()}))
        worker = Path(__file__).with_name("worker.py")
        scene_arguments = ["-S", scene] if scene else []
        run_blender(
            [str(blend.absolute()), *scene_arguments, "-P", str(worker), "--", str(job)],
            f'render "{blend.name}"',
        )
        return RenderResult(read_image(job.with_suffix(".exr")), **json.loads(job.read_text()))


def run_blender(arguments: list[str], purpose: str) -> str:
    """Run a background Blender with factory settings, and return what it printed."""
    command = _create_command(arguments)
    process = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if process.returncode:
        cause = find_error_line(process.stderr or process.stdout, process.returncode)
        raise SightlineError(f"Blender could not {purpose}: {cause}")
    return process.stdout


def start_module(module_name: str, blend: Path, log: Path) -> subprocess.Popen[bytes]:
    """Start a low-priority Blender that opens `blend` and calls `main` of one of the add-on's modules."""
    package_name, root = __name__.rpartition(".addon.")[0], Path(__file__).parents[3] / "__init__.py"
    arguments = ["--disable-depsgraph-on-file-load", str(blend), "--python-expr", _IMPORT_SCRIPT]
    command = _create_command([*arguments, "--", package_name, str(root), module_name])
    with log.open("wb") as output:
        if sys.platform == "win32":
            flags = subprocess.BELOW_NORMAL_PRIORITY_CLASS | subprocess.CREATE_NO_WINDOW
            return subprocess.Popen(command, stdout=output, stderr=output, creationflags=flags)
        process = subprocess.Popen(command, stdout=output, stderr=output)
        os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + _NICE_INCREMENT)
        return process


def find_error_line(output: str, exit_code: int) -> str:
    return next((line for line in output.splitlines() if "Error" in line), f"exit code {exit_code}")


def _create_command(arguments: list[str]) -> list[str]:
    return [bpy.app.binary_path, "-b", "--factory-startup", "-Y", "--python-exit-code", "1", *arguments]
