"""The latency of each operation, by interface and workload size: `./run bench latency [GROUP ...]`.

A group is an effect, a size, `idle`, or `edits`.
"""

import json
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import addon_utils
import bpy
from bl_ext.user_default.sightline.addon.core.render.process import run_blender

sys.path.insert(0, str(Path(__file__).parent))
import workloads
from latency_edits import measure_edits
from timing import ARGUMENTS, measure_seconds, print_row, read_memory_megabytes

ADDON_MODULE = "bl_ext.user_default.sightline"
EFFECTS = ("hair", "wall", "dissolve", "portal")


def measure_blender_process(*arguments: object) -> tuple[float, int]:
    """Run Blender with `arguments`, and return its wall time in seconds and its peak memory in megabytes."""
    start, peak_megabytes = time.perf_counter(), 0
    with subprocess.Popen([bpy.app.binary_path, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak_megabytes = max(peak_megabytes, read_memory_megabytes(pid=process.pid))
            time.sleep(0.02)
    if process.returncode:
        sys.exit(f"Blender exited with status {process.returncode} for the arguments {arguments}")
    return time.perf_counter() - start, peak_megabytes


def measure_effect(effect: str, size: str, directory: Path) -> None:
    (workloads.create_groom if effect == "hair" else workloads.create_pillar_scene)(workloads.SIZES[size])
    baseline_path, effect_path = directory / "plain.blend", directory / "added.blend"
    results_path = directory / "results.json"
    bpy.ops.wm.save_as_mainfile(filepath=str(baseline_path))
    results = {}
    for interface in ("operator", "api"):
        worker_path = Path(__file__).with_name("latency_worker.py")
        measure_blender_process(
            "-b",
            baseline_path,
            "--python-exit-code",
            1,
            "-P",
            worker_path,
            "--",
            effect,
            interface,
            results_path,
        )
        results[interface] = json.loads(results_path.read_text())
    commands = {"bake": ["bake", effect_path], "check": ["check", effect_path]}
    if effect == "hair":
        cull_command = ["cull", baseline_path, "--out", effect_path]
        commands |= {"add": cull_command, "bake": [*cull_command, "--freeze"]}
    for step in ("add", "bake", "check", "remove"):
        measurements = [results[interface][step] for interface in results]
        measurements += (
            [measure_blender_process("-c", "sightline", *commands[step])] if step in commands else []
        )
        time_cells = [f"{seconds:.2f} s" for seconds, _ in measurements] + [""] * (step not in commands)
        print_row(effect, size, step, *time_cells, f"{max(megabytes for _, megabytes in measurements)} MB")
    api_results = results["api"]
    frame_times = (f"{api_results[key] * 1000:.1f} ms" for key in ("baseline_frame", "effect_frame"))
    print_row(
        effect, size, "a frame", " to ".join(frame_times), "a panel", f"{api_results['redraw'] * 1000:.2f} ms"
    )


def measure_enable_time() -> None:
    script = (
        "import addon_utils, time; start = time.perf_counter(); "
        f"addon_utils.enable({ADDON_MODULE!r}); print('@', time.perf_counter() - start)"
    )
    output = run_blender(["--python-expr", script], "enable the add-on")
    print_row("enabling the add-on", f"{1000 * float(output.partition('@')[2].split()[0]):.0f} ms")


def measure_idle_overhead() -> None:
    """Time an edit, a frame change and a save in a large file with no effect, with the add-on off and on."""
    figure, scene = workloads.create_pillar_scene(workloads.SIZES["tenfold"]), bpy.context.scene
    for _ in range(1000):
        bpy.data.node_groups.new("Group", "ShaderNodeTree")

    def move_figure() -> None:
        figure.location.y += 0.01
        bpy.context.view_layer.update()

    with tempfile.TemporaryDirectory() as directory:
        operations = {
            "an edit": move_figure,
            "a frame": lambda: scene.frame_set(scene.frame_current + 1),
            "a save": lambda: bpy.ops.wm.save_as_mainfile(filepath=str(Path(directory, "idle.blend"))),
        }
        for name, operation in operations.items():
            durations = {addon_utils.enable: [], addon_utils.disable: []}
            for set_addon_state in [*durations] * 3:
                set_addon_state(ADDON_MODULE)
                durations[set_addon_state] += [measure_seconds(operation) for _ in range(5)]
            enabled_time, disabled_time = (f"{min(samples) * 1000:.2f} ms" for samples in durations.values())
            print_row("no effect in use", name, "add-on off", disabled_time, "on", enabled_time)
    addon_utils.enable(ADDON_MODULE)


effects, sizes = ([name for name in names if name in ARGUMENTS] for names in (EFFECTS, workloads.SIZES))
other_groups = [name for name in ("idle", "edits") if name in ARGUMENTS]
is_filtered = bool(effects or sizes)
if is_filtered or not other_groups:
    print_row("Effect", "Size", "Step", "Operator", "API", "Command line", "Peak memory")
    for combination in product(effects or EFFECTS, sizes or workloads.SIZES):
        with tempfile.TemporaryDirectory() as temporary_directory:
            measure_effect(*combination, Path(temporary_directory))
if "idle" in other_groups or not (is_filtered or other_groups):
    measure_enable_time()
    measure_idle_overhead()
if "edits" in other_groups or not (is_filtered or other_groups):
    measure_edits()
