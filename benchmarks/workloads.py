"""Generated scenes in three sizes. No setting of any effect was tuned on them."""

from dataclasses import dataclass
from math import isqrt, pi

import bpy
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.demo import builders, creature
from bpy.types import Object
from timing import reset_file

WORLD_FACES = ("NEG_Y", "POS_X", "POS_Y", "NEG_X")  # Also the names of the worlds' collections.


@dataclass(frozen=True)
class WorkloadSize:
    strand_count: int
    object_count: int
    frame_count: int


SIZES = {
    "small": WorkloadSize(5_000, 10, 20),
    "usual": WorkloadSize(500_000, 1_000, 200),
    "tenfold": WorkloadSize(5_000_000, 10_000, 2_000),
}


def create_groom(size: WorkloadSize) -> Object:
    """Build the sample creature, and return its unculled groom.

    The strand radius is inversely proportional to `size.strand_count`, which keeps the coverage constant.
    """
    reset_file(480, 270)
    default_scene, (scene, second_view) = bpy.context.scene, creature.build()
    sightline.remove_all()
    bpy.data.batch_remove(list(second_view.collection.objects))
    for unused_scene in (second_view, default_scene):
        bpy.data.scenes.remove(unused_scene)
    scene.render.resolution_percentage, scene.frame_end = 50, size.frame_count
    modifiers = scene.objects["Fur"].modifiers
    density_inputs = {"Density": size.strand_count * 0.32, "Viewport Amount": 0.1}
    sightline.set_inputs(modifiers["Interpolate Hair Curves"], density_inputs)
    sightline.set_inputs(modifiers["Set Hair Curve Profile"], {"Radius": min(150 / size.strand_count, 0.003)})
    return scene.objects["Fur"]


def create_pillar_scene(size: WorkloadSize) -> Object:
    """Build a grid of pillars in four collections, ten per material. Returns a figure moving among them."""
    scene = reset_file(480, 270)
    scene.frame_end, scene.render.engine, scene.cycles.samples = size.frame_count, "CYCLES", 16
    collections = [bpy.data.collections.new(name) for name in WORLD_FACES]
    materials = [builders.create_material("Stone", (0.6, 0.55, 0.5)) for _ in range(size.object_count // 10)]
    meshes = [builders.create_primitive("cylinder", (1, 1, 3), material) for material in materials]
    column_count = isqrt(size.object_count)
    for index in range(size.object_count):
        location = (
            2 * (index % column_count) - column_count,
            2 * (index // column_count) - column_count,
            1.5,
        )
        builders.add_object(collections[index % 4], f"Pillar {index}", meshes[index % len(meshes)], location)
    for collection in collections:
        scene.collection.children.link(collection)
        builders.add_sun(collection, (1, -2, 3), 0.8)
    figure_mesh = builders.create_primitive(
        "sphere", (0.6, 0.6, 1.7), builders.create_material("Skin", (0.1, 0.6, 0.2))
    )
    figure = builders.add_object(scene.collection, "Figure", figure_mesh, (0, 0, 0.85))
    figure.driver_add("location", 0).driver.expression = "3 * sin(frame / 30)"
    pivot = builders.add_object(scene.collection, "Orbit", None)
    pivot.driver_add("rotation_euler", 2).driver.expression = f"frame * {pi / 400}"
    builders.add_camera(scene, (0.5, -9, 4), (0, 0, 0.85), 35, pivot)
    return figure
