"""The four effects on real files, with default settings: `./run bench real_files DATA [GROUP ...]`.

Each group applies an effect through its operator, saves the file, and renders it in a Blender subprocess
with factory settings and no add-on. Images and .blend files are written to build/real_files. Exits with
status 1 if a check fails.
"""

import sys
from collections.abc import Iterator
from itertools import product
from math import pi
from pathlib import Path

import bpy
import numpy as np
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.numeric import image_metrics
from bl_ext.user_default.sightline.addon.core.numeric.image_metrics import Pixels
from bl_ext.user_default.sightline.addon.core.render.image_io import read_image, write_image
from bl_ext.user_default.sightline.addon.core.render.process import render_file
from bl_ext.user_default.sightline.addon.demo import builders
from bpy.types import Object, Scene
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector
from numpy.typing import NDArray

sys.path.insert(0, str(Path(__file__).parent))
from timing import ARGUMENTS, BUILD_DIRECTORY, reset_file

DATA_DIRECTORY, SELECTED_GROUPS = Path(ARGUMENTS[0]).resolve(), ARGUMENTS[1:]
OUTPUT_DIRECTORY = BUILD_DIRECTORY / "real_files"
ENGINES = ("CYCLES", "BLENDER_EEVEE")
type CheckResults = Iterator[tuple[str, bool]]  # Message, and whether the check passed.


def create_scene(sky_brightness: float) -> Scene:
    scene = reset_file(480, 270)
    scene.cycles.samples, scene.eevee.taa_render_samples, scene.frame_end = 32, 4, 24
    builders.find_node(scene.world, bpy.types.ShaderNodeBackground).inputs["Color"].default_value = (
        *[sky_brightness] * 3,
        1,
    )
    return scene


def import_file(relative_path: str) -> Object:
    """Import `relative_path` into a new collection, and return a new empty that parents its objects."""
    scene, existing_objects = bpy.context.scene, set(bpy.data.objects)
    collection = bpy.data.collections.new(Path(relative_path).stem)
    scene.collection.children.link(collection)
    view_layer = bpy.context.view_layer
    view_layer.active_layer_collection = view_layer.layer_collection.children[collection.name]
    if relative_path.endswith(".glb"):
        bpy.ops.import_scene.gltf(filepath=str(DATA_DIRECTORY / relative_path))
    else:
        with bpy.data.libraries.load(str(DATA_DIRECTORY / relative_path)) as (source, target):
            target.objects = source.objects
        for obj in target.objects:
            collection.objects.link(obj)
    view_layer.active_layer_collection = view_layer.layer_collection
    top_level_objects = [
        obj
        for obj in set(bpy.data.objects) - existing_objects
        if not obj.parent and collection in obj.users_collection
    ]
    root = builders.add_object(collection, collection.name, None)
    for obj in top_level_objects:
        obj.parent = root
    return root


def select_objects(*objects: Object) -> None:
    for obj in bpy.context.view_layer.objects:
        obj.select_set(obj in objects)
    bpy.context.view_layer.objects.active = objects[-1]


def save_file(name: str) -> Path:
    bpy.ops.wm.save_as_mainfile(filepath=str(OUTPUT_DIRECTORY / f"{name}.blend"))
    return OUTPUT_DIRECTORY / f"{name}.blend"


def render_image(blend_path: Path, name: str = "", engine: str = "CYCLES", **overrides: object) -> Pixels:
    """Render `blend_path`, and write a PNG file unless `name` is empty.

    `overrides` maps scene data paths, with `__` for `.`, to values.
    """
    pixels = render_file(
        blend_path,
        {"render.engine": engine} | {path.replace("__", "."): value for path, value in overrides.items()},
    ).pixels
    if name:
        write_image(
            OUTPUT_DIRECTORY / f"{name}_{engine.lower()}.png", pixels[..., :3].clip(0, 1) ** (1 / 2.2)
        )
    return pixels


def check_hair() -> CheckResults:
    bpy.ops.wm.open_mainfile(filepath=str(DATA_DIRECTORY / "grooms/bear_dense.blend"))
    select_objects(bpy.data.objects["Fur"])
    bpy.ops.sightline.hair_cull_add()
    save_file("bear")
    result = sightline.hair_compare()
    write_image(OUTPUT_DIRECTORY / "bear.png", result.sheet)
    yield result.format_lines()[0], result.unculled_seconds >= 1.5 * result.culled_seconds
    yield result.format_lines()[2], result.is_same_picture


def count_components(mask: NDArray[np.bool_]) -> int:
    """Return the number of 8-connected components in `mask`."""
    unvisited, count = {tuple(pixel) for pixel in np.argwhere(mask)}, 0
    while unvisited:
        component, count = [unvisited.pop()], count + 1
        for y, x in component:
            neighbors = {(y + dy, x + dx) for dy, dx in product((-1, 0, 1), repeat=2)} & unvisited
            unvisited -= neighbors
            component += neighbors
    return count


def check_wall() -> CheckResults:
    scene = create_scene(0.01)
    hand = import_file("characters/hand.glb")
    mesh_object = next(obj for obj in hand.children_recursive if obj.type == "MESH")
    points = np.array(
        [
            mesh_object.matrix_world @ vertex.co
            for vertex in mesh_object.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.vertices
        ]
    )
    min_z, centroid = points[:, 2].min(), points.mean(axis=0)
    # The fingers point down. They penetrate a horizontal wall by 5 cm, move along X, and withdraw.
    for frame, (x, z) in {1: (-0.05, 0.01), 8: (-0.03, -0.055), 24: (0.05, -0.055), 28: (0.05, 0.02)}.items():
        hand.location = (x - centroid[0], -centroid[1], z - min_z)
        hand.keyframe_insert("location", frame=frame)
    scene.frame_end = 80
    builders.add_camera(scene, (0.36, -0.26, 0.26), (0.01, 0, 0.02), 50)
    builders.add_sun(scene.collection, (2, -1, 2), 2.0)
    select_objects(hand)
    bpy.ops.sightline.wall_add(size=(0.4, 0.4), location=(0, 0, 0), rotation=(0, 0, 0))
    save_file("hand")
    bpy.ops.sightline.bake()
    blend_path = save_file("hand")
    bake_directory = Path(
        bpy.path.abspath(next(image for image in bpy.data.images if "Line" in image.name).filepath)
    ).parent
    line_mask = read_image(bake_directory / "line_0024.exr")[..., 0] > 0.25
    outline_count, enclosed_count = count_components(line_mask), count_components(~line_mask[::2, ::2]) - 1
    yield (
        f"{outline_count} separate outlines, round {enclosed_count} enclosed areas",
        outline_count == 4 and enclosed_count >= 4,
    )
    for engine in ENGINES:
        ink_totals = [
            (lambda pixels: (pixels[..., 2] - pixels[..., 0]).clip(0)[:160].sum())(
                render_image(blend_path, f"hand_{frame}", engine, frame_current=frame)
            )
            for frame in (24, 44, 80)
        ]
        yield (
            f"{engine}: ink at frames 24, 44 and 80 is "
            f"{ink_totals[0]:.0f}, {ink_totals[1]:.0f}, {ink_totals[2]:.0f}",
            ink_totals[0] > ink_totals[1] > 20 > ink_totals[2],
        )


def check_dissolve() -> CheckResults:
    scene = create_scene(0.3)
    level, character = import_file("levels/zdm2.glb"), import_file("characters/CesiumMan.glb")
    character.location, character.rotation_euler.z = (-0.12, 2.54, 9.18), 2.2
    builders.add_camera(scene, (3.46, 9.32, 12.28), character.location + Vector((0, 0, 0.8)), 40)
    builders.add_sun(scene.collection, (1, -1.5, 2.5), 1.5)
    scene.frame_set(10)
    baseline_path = save_file("level_untouched")
    select_objects(character)
    bpy.ops.sightline.dissolve_add()
    blend_path = save_file("level")
    level_name, character_name = (
        next(obj for obj in root.children_recursive if obj.type == "MESH").name for root in (level, character)
    )
    hide_overrides = {f'objects["{level_name}"].hide_render': True, "render.film_transparent": True}
    for engine in ENGINES:
        character_mask = render_image(baseline_path, "", engine, **hide_overrides)[..., 3] > 0.99
        holdout_overrides = {f'objects["{character_name}"].is_holdout': True, "render.film_transparent": True}
        baseline_visibility, visibility = (
            (render_image(path, "", engine, **holdout_overrides)[..., 3] < 0.05)[character_mask].mean()
            for path in (baseline_path, blend_path)
        )
        yield (
            f"{engine}: {visibility:.1%} of the character shows, against {baseline_visibility:.1%} untouched",
            visibility > 0.99 > 0.05 > baseline_visibility,
        )
        references = [
            render_image(baseline_path, "level_untouched", engine, cycles__seed=seed) for seed in (1, 2)
        ]
        bad_tiles = image_metrics.find_bad_tiles(
            render_image(blend_path, "level", engine, cycles__seed=3), *references
        )
        rows, columns = np.nonzero(character_mask)
        y, x = np.indices(bad_tiles.shape) * image_metrics.TILE_SIZE + image_metrics.TILE_SIZE / 2
        outside_tiles = np.hypot(y - rows.mean(), x - columns.mean()) > 1.15 * np.ptp(rows)
        yield (
            f"{engine}: {bad_tiles[outside_tiles].mean():.2%} bad tiles outside the hole",
            image_metrics.is_same_picture(bad_tiles[outside_tiles].mean()),
        )


def check_portal() -> CheckResults:
    scene = create_scene(0.25)
    fox, robot = import_file("characters/Fox.glb"), import_file("characters/RobotExpressive.blend")
    fox.scale, fox.location, fox.rotation_euler.z = (0.012,) * 3, (-1.2, 0.0, -1), 0.2
    robot.scale, robot.location, robot.rotation_euler.z = (0.3,) * 3, (-0.2, 1.0, -1), pi / 3
    rig = next(obj for obj in robot.children_recursive if obj.type == "ARMATURE")
    rig.animation_data_create().action = next(action for action in bpy.data.actions if "Dance" in action.name)
    rig.animation_data.action_slot = rig.animation_data.action.slots[0]
    worlds = {"NEG_Y": (fox, (0.1, 0.35, 0.08)), "POS_X": (robot, (0.1, 0.2, 0.5))}
    for root, color in worlds.values():
        (collection,) = root.users_collection
        floor_mesh = builders.create_primitive("box", (40, 40, 0.1), builders.create_material("Floor", color))
        builders.add_object(collection, "Floor", floor_mesh, (0, 0, -1.05))
        builders.add_sun(collection, (3, -4, 5), 3.0)
    builders.add_camera(scene, (4.4, -4.4, 1.0), (0, 0, -0.1), 42)
    baseline_path = save_file("worlds_untouched")
    bpy.ops.sightline.portal_box_add(size=(2, 2, 2), location=(0, 0, 0))
    for face, (root, _) in worlds.items():
        bpy.ops.sightline.portal_assign(face=face, collection=root.users_collection[0].name)
    blend_path = save_file("worlds")
    for engine in ENGINES:
        early_pixels, late_pixels = (
            render_image(blend_path, f"worlds_{frame}", engine, frame_current=frame)[..., :3]
            for frame in (4, 20)
        )
        for index, (face, (root, _)) in enumerate(worlds.items()):
            hide_other_path = f'collection.children["{(robot, fox)[index].name}"].hide_render'
            reference = render_image(baseline_path, "", engine, frame_current=20, **{hide_other_path: True})[
                ..., :3
            ]
            offsets = np.linspace(-0.85, 0.85, 150)
            face_points = (
                Vector((u, -1, z) if face == "NEG_Y" else (1, u, z)) for u, z in product(offsets, offsets)
            )
            x, y, _ = np.array([world_to_camera_view(scene, scene.camera, point) for point in face_points]).T
            window_indices = (y * 270).astype(int), (x * 480).astype(int)
            error = np.abs(late_pixels - reference)[window_indices].mean() / reference[window_indices].mean()
            changed_fraction = (np.abs(late_pixels - early_pixels)[window_indices].max(axis=-1) > 0.1).mean()
            yield (
                f"{engine}: {root.name} is {error:.1%} from itself alone; "
                f"{changed_fraction:.1%} of its window moves",
                error < 0.03 and changed_fraction > 0.002,
            )
        sky_range = np.ptp(late_pixels[:, :100], axis=(0, 1)).max()
        yield f"{engine}: the sky beside the box varies by {sky_range:.3f}", sky_range < 0.01


GROUPS = {"hair": check_hair, "wall": check_wall, "dissolve": check_dissolve, "portal": check_portal}
OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
failure_count = 0
for group in (name for name in GROUPS if name in SELECTED_GROUPS or not SELECTED_GROUPS):
    for message, passed in GROUPS[group]():
        print(f"{'ok  ' if passed else 'FAIL'} {group}: {message}", flush=True)
        failure_count += not passed
print(f"Images are in {OUTPUT_DIRECTORY}")
sys.exit(bool(failure_count))
