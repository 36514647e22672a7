"""The subprocess of `latency`: measures the time and memory of each step of one effect and interface."""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from math import pi
from operator import attrgetter
from pathlib import Path

import bpy
from bl_ext.user_default import sightline
from bpy.types import Object

sys.path.extend(str(Path(__file__).parents[1] / directory) for directory in ("benchmarks", "tools"))
from stub_layout import PANELS, Layout
from timing import ARGUMENTS, measure_frame_seconds, measure_seconds, read_memory_megabytes
from workloads import WORLD_FACES

EFFECT, INTERFACE, RESULTS_PATH = ARGUMENTS
ops = bpy.ops.sightline
type Steps = Iterator[
    tuple[str, Callable[[], object], Callable[[], object]]
]  # Name, operator call, API call.


def select_object(name: str) -> Object:
    bpy.ops.object.select_all(action="DESELECT")
    obj = bpy.context.view_layer.objects.active = bpy.data.objects[name]
    obj.select_set(True)
    return obj


def iter_hair_steps() -> Steps:
    grooms = [select_object("Fur")]
    yield "add", ops.hair_cull_add, lambda: sightline.hair_cull_add(grooms)
    yield "bake", ops.hair_freeze, lambda: sightline.hair_freeze(grooms)
    yield "check", ops.check, sightline.check
    yield "remove", ops.hair_cull_remove, lambda: sightline.hair_cull_remove(grooms)


def iter_wall_steps() -> Steps:
    figure = select_object("Figure")
    transform = {"size": (8, 4), "location": (0, 0, 1), "rotation": (pi / 2, 0, 0)}
    yield "add", lambda: ops.wall_add(**transform), lambda: sightline.wall_add([figure], **transform)
    wall = select_object("Wall")
    yield "bake", ops.bake, sightline.bake
    yield "check", ops.check, sightline.check
    yield "remove", ops.wall_remove, lambda: sightline.wall_remove(wall)


def iter_dissolve_steps() -> Steps:
    targets = [select_object("Figure")]
    yield "add", ops.dissolve_add, lambda: sightline.dissolve_add(targets)
    bpy.data.objects["Figure Hole"]["sightline_use_auto_fade"] = True
    yield "bake", ops.dissolve_auto_fade, sightline.dissolve_auto_fade
    yield "check", ops.check, sightline.check
    yield "remove", ops.dissolve_remove, lambda: sightline.dissolve_remove(targets)


def iter_portal_steps() -> Steps:
    def add_with_operator() -> None:
        ops.portal_box_add(location=(0, 0, 1))
        for face in WORLD_FACES:
            ops.portal_assign(face=face, collection=face)

    def add_with_api() -> None:
        box = sightline.portal_box_add(location=(0, 0, 1))
        for face in WORLD_FACES:
            sightline.portal_assign(box, face, bpy.data.collections[face])

    yield "add", add_with_operator, add_with_api
    box = select_object("Portal Box")
    yield "bake", ops.bake, sightline.bake
    yield "check", ops.check, sightline.check
    yield "remove", ops.portal_remove, lambda: sightline.portal_remove(box)


def draw_panel(panel: str) -> None:
    """Draw `panel` and poll the operator of each button, as Blender does in a redraw."""
    for button in Layout().draw(panel).buttons:
        attrgetter(button)(bpy.ops).poll()


def measure_redraw_seconds() -> float:
    """Return the draw time of the slowest panel, with every object selected."""
    active_object = bpy.context.object
    bpy.ops.object.select_all(action="SELECT")
    max_seconds = max(min(measure_seconds(partial(draw_panel, panel)) for _ in range(5)) for panel in PANELS)
    select_object(active_object.name)
    return max_seconds


def measure_step(step: Callable[[], object]) -> tuple[float, int]:
    """Return the seconds and peak megabytes of `step` and the depsgraph evaluation that follows it."""
    bpy.context.view_layer.update()
    Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM.
    return measure_seconds(lambda: (step(), bpy.context.view_layer.update())), read_memory_megabytes()


STEPS_BY_EFFECT = {
    "hair": iter_hair_steps,
    "wall": iter_wall_steps,
    "dissolve": iter_dissolve_steps,
    "portal": iter_portal_steps,
}
results: dict[str, object] = {"baseline_frame": measure_frame_seconds()}
for name, operator_call, api_call in STEPS_BY_EFFECT[EFFECT]():
    if name == "bake" and INTERFACE == "api":
        results |= {"effect_frame": measure_frame_seconds(), "redraw": measure_redraw_seconds()}
        bpy.ops.wm.save_as_mainfile(filepath=str(Path(RESULTS_PATH).with_name("added.blend")), copy=True)
    results[name] = measure_step(operator_call if INTERFACE == "operator" else api_call)
Path(RESULTS_PATH).write_text(json.dumps(results))
