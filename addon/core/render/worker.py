"""Renders one frame inside a separate Blender that has no add-on. `process.py` starts it."""

import ctypes
import json
import sys
import time
from operator import attrgetter, methodcaller
from pathlib import Path

import bpy
from bpy.types import Scene


def get_peak_memory() -> int:
    """Return the peak resident memory of this process, in bytes."""
    if sys.platform == "win32":
        counters = (ctypes.c_size_t * 9)()  # PROCESS_MEMORY_COUNTERS: two 32-bit fields, then the peak.
        process = ctypes.c_void_p(-1)
        ctypes.windll.kernel32.K32GetProcessMemoryInfo(process, counters, ctypes.sizeof(counters))
        return counters[1]
    if sys.platform == "linux":
        # getrusage would start from the peak of the Blender that launched this one.
        return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def write_path(root: Scene, path: str, value: object) -> None:
    parent, _, name = path.rpartition(".")
    if isinstance(value, dict):
        value = root.path_resolve(value["from"])
    setattr(root.path_resolve(parent) if parent else root, name, value)


def select_devices(settings: dict[str, object], ids: list[str]) -> None:
    preferences = bpy.context.path_resolve('preferences.addons["cycles"].preferences')
    for name, value in settings.items():
        setattr(preferences, name, value)
    methodcaller("refresh_devices")(preferences)  # The stubs lack the types of Cycles.
    for device in attrgetter("devices")(preferences):
        device.use = device.id in ids


def main(job_file: Path) -> None:
    job = json.loads(job_file.read_text())
    scene = bpy.context.scene
    assert scene is not None
    if job["devices"]:
        select_devices(**job["devices"])
    for path, value in job["scene"].items():
        write_path(scene, path, value)
    for path in job["removed_modifiers"]:
        modifier = scene.path_resolve(path)
        modifier.id_data.modifiers.remove(modifier)
    render = scene.render
    render.use_compositing = render.use_sequencer = False
    write_path(scene, "cycles.use_denoising", False)
    render.image_settings.media_type = "IMAGE"
    render.image_settings.file_format = "OPEN_EXR"
    render.image_settings.color_mode = "RGBA"
    render.image_settings.color_management = "FOLLOW_SCENE"
    start = time.perf_counter()
    bpy.ops.render.render()
    result = {"seconds": time.perf_counter() - start, "peak_bytes": get_peak_memory()}
    bpy.data.images["Render Result"].save_render(str(job_file.with_suffix(".exr")))
    job_file.write_text(json.dumps(result))


if __name__ == "__main__":
    main(Path(sys.argv[-1]))
