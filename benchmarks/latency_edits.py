"""The part of `latency` that measures the automatic update after one edit, with all four effects in use."""

import time
from collections.abc import Callable
from functools import partial
from math import pi
from statistics import median
from unittest import mock

import bpy
import workloads
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.api.updates import FileUpdater
from bl_ext.user_default.sightline.addon.demo import builders
from bl_ext.user_default.sightline.addon.handlers import updates
from bpy.types import Object
from timing import measure_seconds, print_row

REPEAT_COUNT = 7


def create_scene() -> None:
    """Two of the four collections are portal worlds."""
    figure, scene = workloads.create_pillar_scene(workloads.SIZES["tenfold"]), bpy.context.scene
    groom = builders.add_object(scene.collection, "Fur", bpy.data.hair_curves.new("Fur"))
    groom.data.add_curves([4] * 100)
    groom.parent = groom.data.surface = figure
    sightline.hair_cull_add([groom])
    sightline.wall_add([figure], size=(8, 4), location=(0, 0, 1), rotation=(pi / 2, 0, 0))
    sightline.dissolve_add([figure])
    box = sightline.portal_box_add(location=(0, 0, 1))
    for face in workloads.WORLD_FACES[:2]:
        sightline.portal_assign(box, face, bpy.data.collections[face])


def get_pillar(index: int) -> Object:
    """Return a pillar of the outer scene."""
    return bpy.data.objects[f"Pillar {4 * index + 3}"]


def link_object(obj: Object) -> None:
    bpy.data.collections[workloads.WORLD_FACES[3]].objects.link(obj)


def edit_material(index: int) -> None:
    tree = get_pillar(index).active_material.node_tree
    node = tree.nodes.new("ShaderNodeEmission")
    tree.links.new(node.outputs[0], tree.nodes["Material Output"].inputs["Surface"])


EDITS: dict[str, Callable[[int], object]] = {
    "move an object": lambda index: setattr(get_pillar(index), "location", (index, 0, 0)),
    "move the target": lambda index: setattr(bpy.data.objects["Figure"].location, "y", index + 1),
    "add an object": lambda _: link_object(bpy.data.objects.new("New", bpy.data.meshes.new("New"))),
    "duplicate an object": lambda index: link_object(get_pillar(index).copy()),
    "delete an object": lambda index: bpy.data.objects.remove(get_pillar(index + 100)),
    "assign a new material": lambda index: setattr(
        get_pillar(index), "active_material", bpy.data.materials.new("New")
    ),
    "edit a material": edit_material,
    "add a lamp": lambda _: link_object(bpy.data.objects.new("Lamp", bpy.data.lights.new("Lamp", "POINT"))),
    "change a lamp": lambda index: setattr(bpy.data.objects["Lamp"].data, "energy", index + 1),
    "change the frame rate": lambda index: setattr(bpy.context.scene.render, "fps", 30 + index),
}


def measure_edit(edit: Callable[[], object]) -> tuple[float, float, float]:
    """Return the seconds of collecting the edit, of the update, and of Blender's evaluation of both."""
    durations = {"collect": 0.0, "update": 0.0}

    def measure_calls[**P, R](function: Callable[P, R], key: str) -> Callable[P, R]:
        def call_function(*args: P.args, **kwargs: P.kwargs) -> R:
            start = time.perf_counter()
            result = function(*args, **kwargs)
            durations[key] += time.perf_counter() - start
            return result

        return call_function

    edit()
    handlers = bpy.app.handlers.depsgraph_update_post
    registered, handlers[:] = handlers[:], [measure_calls(each, "collect") for each in handlers]
    with (
        mock.patch.object(FileUpdater, "apply_edits", measure_calls(FileUpdater.apply_edits, "update")),
        mock.patch.object(FileUpdater, "sync_materials"),  # The interface leaves this to the update.
    ):
        total_seconds = measure_seconds(updates.apply_pending_updates)
    handlers[:] = registered
    return durations["collect"], durations["update"], total_seconds - sum(durations.values())


def measure_edits() -> None:
    create_scene()
    updates.apply_pending_updates()
    print_row("Edit among 10,000 objects", "Collecting", "Updating", "Blender's evaluation")
    for name, edit in EDITS.items():
        samples = [measure_edit(partial(edit, index)) for index in range(REPEAT_COUNT)]
        print_row(name, *(f"{1000 * median(column):.1f} ms" for column in zip(*samples, strict=True)))
