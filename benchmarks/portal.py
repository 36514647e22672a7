"""Portal against a single world, and against a discard mask: `./run bench portal [GROUP ...]`.

Four worlds of 120 m with coincident floors and a sun each surround a 2 m box, in an outer scene with its
own floor, props and sun. Images are written to build/portal.
"""

import random
import sys
import tempfile
from contextlib import AbstractContextManager
from itertools import product
from math import pi
from pathlib import Path

import bpy
import numpy as np
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.materials.records import ChainRecord
from bl_ext.user_default.sightline.addon.core.nodes import graph
from bl_ext.user_default.sightline.addon.core.numeric import image_metrics
from bl_ext.user_default.sightline.addon.core.numeric.image_metrics import Pixels
from bl_ext.user_default.sightline.addon.core.render.image_io import read_image, write_image
from bl_ext.user_default.sightline.addon.core.scene.rna.writes import set_temporarily
from bl_ext.user_default.sightline.addon.core.storage.records import delete_record, filter_by_role
from bl_ext.user_default.sightline.addon.demo import builders
from bl_ext.user_default.sightline.addon.effects.portal.records import PaneRecord, WorldRecord
from bpy.types import Collection
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Euler, Vector
from numpy.typing import NDArray

sys.path.insert(0, str(Path(__file__).parent))
import workloads
from timing import BUILD_DIRECTORY, measure_render_seconds, print_row, reset_file, run_groups

OUTPUT_DIRECTORY = BUILD_DIRECTORY / "portal"
FACE_ANGLES = {"NEG_Y": 0.0, "POS_X": pi / 2, "POS_Y": pi, "NEG_X": -pi / 2}
COLORS = ((0.8, 0.3, 0.1), (0.1, 0.4, 0.8), (0.5, 0.1, 0.6), (0.2, 0.6, 0.1), (0.5, 0.5, 0.5))
WIDTH, HEIGHT = 384, 216


def create_worlds(engine: str) -> list[Collection]:
    """Return five collections in a new file: the four worlds, then the outer scene."""
    scene, worlds = reset_file(WIDTH, HEIGHT), []
    scene.render.engine, scene.cycles.samples, scene.eevee.taa_render_samples = engine, 32, 4
    scene.render.image_settings.file_format = "OPEN_EXR"
    builders.add_camera(scene, (3.6, -4.2, 1.0), (0, 0, -0.1), 35)
    for seed, color in enumerate(COLORS):
        scene.collection.children.link(world := bpy.data.collections.new(f"World {seed}"))
        rng, material = random.Random(seed), builders.create_material("Paint", color)
        floor_mesh = builders.create_primitive(
            "box", (120, 120, 0.1), builders.create_material("Floor", color)
        )
        builders.add_object(world, "Floor", floor_mesh, (0, 0, -1.05))
        prop_mesh = builders.create_primitive(
            ("cone", "sphere", "cylinder", "pyramid", "box")[seed], (0.7, 0.7, 1.4), material
        )
        for _ in range(40):
            location = Vector((rng.uniform(3, 14), 0, -0.3))
            location.rotate(Euler((0, 0, rng.uniform(0.3, 4.4))))
            builders.add_object(world, "Prop", prop_mesh, location[:])
        builders.add_sun(world, (rng.uniform(1, 5), rng.uniform(-5, 1), 4), 3.0)
        worlds.append(world)
    return worlds


def render_image(name: str, seed: int = 0) -> Pixels:
    bpy.context.scene.cycles.seed = seed
    bpy.ops.render.render()
    with tempfile.TemporaryDirectory() as directory:
        bpy.data.images["Render Result"].save_render(f"{directory}/shot.exr")
        pixels = read_image(Path(directory, "shot.exr"))[..., :3]
    write_image(OUTPUT_DIRECTORY / f"{name}.png", pixels.clip(0, 1) ** (1 / 2.2))
    return pixels


def isolate_worlds(worlds: list[Collection], *visible_indices: int) -> AbstractContextManager[None]:
    """Return a context manager in which only the `worlds` at `visible_indices` render."""
    return set_temporarily(
        (world, "hide_render", index not in visible_indices) for index, world in enumerate(worlds)
    )


def compute_window_mask(angle: float, half_extent: float) -> NDArray[np.bool_]:
    """Return the pixel mask of a square of `half_extent` on the side face at `angle` about Z."""
    scene, offsets = bpy.context.scene, np.linspace(-half_extent, half_extent, 220)
    points = (Euler((0, 0, angle)).to_matrix() @ Vector((x, -1, z)) for x, z in product(offsets, offsets))
    x, y, _ = np.array([world_to_camera_view(scene, scene.camera, point) for point in points]).T
    mask = np.zeros((HEIGHT, WIDTH), bool)
    mask[(y * HEIGHT).astype(int).clip(0, HEIGHT - 1), (x * WIDTH).astype(int)] = True
    return mask


def format_relative_error(pixels: Pixels, reference: Pixels, mask: NDArray[np.bool_]) -> str:
    return f"{np.abs(pixels - reference)[mask].mean() / reference[mask].mean():.1%}"


def measure_portal(engine: str) -> None:
    worlds, references = create_worlds(engine), {}
    for index in (0, 1, 4):
        with isolate_worlds(worlds, index):
            references[index] = [render_image(f"{engine}_alone_{index}", seed) for seed in (1, 2)]
    with isolate_worlds(worlds, 0, 4):
        baseline_seconds = measure_render_seconds()
    box = sightline.portal_box_add()
    for face, world in zip(FACE_ANGLES, worlds, strict=False):
        sightline.portal_assign(box, face, world)
    portal_seconds = measure_render_seconds()
    print_row(
        engine,
        "one world and the outer scene s",
        baseline_seconds,
        "portal",
        portal_seconds / baseline_seconds,
    )
    render_image(engine)
    box.visible_shadow = box.visible_diffuse = box.visible_glossy = False
    pixels = render_image(f"{engine}_no_frame_shadow", 3)
    for index, (face, angle) in enumerate(list(FACE_ANGLES.items())[:2]):
        reference, second_reference = references[index]
        window_mask = compute_window_mask(angle, 0.88)
        error = format_relative_error(pixels, reference, window_mask)
        noise = format_relative_error(second_reference, reference, window_mask)
        print_row(engine, face, "error", error, "noise", noise)
    box_mask = np.any([compute_window_mask(angle, 1.1) for angle in FACE_ANGLES.values()], axis=0)
    outside_tiles = ~box_mask.reshape(HEIGHT // 8, 8, WIDTH // 8, 8).any(axis=(1, 3))
    bad_fraction = image_metrics.find_bad_tiles(pixels, *references[4])[outside_tiles].mean()
    print_row(engine, "bad tiles outside the box", f"{bad_fraction:.2%}")
    if engine == "CYCLES":
        with isolate_worlds(worlds, 0, 1, 2, 3):
            worlds_only_seconds = measure_render_seconds()
        use_discard_mask()
        render_image("plain_mask")
        print_row(engine, "the plain mask against the portal", measure_render_seconds(1) / portal_seconds)
        with isolate_worlds(worlds, 0, 1, 2, 3):
            print_row(
                engine, "the same, with no outer scene", measure_render_seconds(1) / worlds_only_seconds
            )


def use_discard_mask() -> None:
    """Make Cycles use EEVEE's method: the worlds overlap, and are transparent outside their windows."""
    scene = bpy.context.scene
    scene.cycles.transparent_max_bounces = 64
    instancers = [obj for obj in scene.objects if "sightline_matte" in obj and obj.instance_collection]
    near_instancers = {obj["sightline_matte"]: obj for obj in filter_by_role(instancers, WorldRecord)}
    for far_instancer in (obj for obj in instancers if obj.get("sightline_world") == -1):
        near_instancer = near_instancers[far_instancer["sightline_matte"]]
        far_instancer.location = near_instancer.location
        far_instancer["sightline_world"] = near_instancer["sightline_world"]
    for pane in filter_by_role(scene.objects, PaneRecord):
        pane.visible_camera = pane.visible_glossy = pane.visible_transmission = False
    for material in filter_by_role(bpy.data.materials, ChainRecord):
        delete_record(material, ChainRecord)  # Otherwise the add-on would undo the link below.
        masked_shader = graph.get_source_socket(material.node_tree.get_output_node("EEVEE").inputs[0])
        graph.link_sockets(masked_shader, material.node_tree.get_output_node("CYCLES").inputs[0])
        material.use_transparent_shadow = True


def measure_cycles() -> None:
    measure_portal("CYCLES")


def measure_eevee() -> None:
    measure_portal("BLENDER_EEVEE")


def measure_pillar_scenes() -> None:
    for size in workloads.SIZES.values():
        workloads.create_pillar_scene(size)
        worlds = [bpy.data.collections[face] for face in workloads.WORLD_FACES]
        with isolate_worlds(worlds, 0):
            baseline_seconds = measure_render_seconds()
        box = sightline.portal_box_add((4, 4, 4), (0, 0, 2))
        for world in worlds:
            sightline.portal_assign(box, world.name, world)
        ratio = measure_render_seconds() / baseline_seconds
        print_row(f"CYCLES, {size.object_count:,} objects", "one world s", baseline_seconds, "portal", ratio)


OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
run_groups({"towns": measure_pillar_scenes, "cycles": measure_cycles, "eevee": measure_eevee})
