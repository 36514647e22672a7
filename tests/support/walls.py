"""A builder for a wall in the XY plane, and readers for its baked frames."""

from pathlib import Path

import bpy
import numpy as np
from bl_ext.user_default import sightline

from support import scenes

SIZE = 4.0


def create_wall(*objects, resolution=256, **settings):
    wall = sightline.wall_add(
        objects, size=(SIZE, SIZE), location=(0, 0, 0), rotation=(0, 0, 0), resolution=resolution
    )
    scenes.set_settings(wall, **settings)
    return wall


def create_baked_wall(**settings):
    """Return a cube and its wall, with a bake of 2 frames. The file must already have a path."""
    bpy.context.scene.frame_end = 2
    cube = scenes.create_primitive("cube")
    wall = create_wall(cube, resolution=32, **settings)
    sightline.bake()
    return cube, wall


def get_ink_group(wall):
    return next(node for node in wall.active_material.node_tree.nodes if "Missing" in node.outputs).node_tree


def get_line_image(wall):
    return next(
        node for node in get_ink_group(wall).nodes if node.label == "Line" and node.type == "TEX_IMAGE"
    ).image


def get_bake_directory(wall):
    return Path(bpy.path.abspath(get_line_image(wall).filepath)).parent


def read_baked_frame(wall, layer, file_number, ink_index=0):
    return 2 * scenes.read_image(get_bake_directory(wall) / f"{layer}_{file_number:04}.exr")[..., ink_index]


def measure_magenta_fraction(pixels):
    return ((pixels[..., 0] > 0.9) & (pixels[..., 1] < 0.05) & (pixels[..., 2] > 0.9)).mean()


def create_moving_cube(start_frame=1, end_frame=12):
    """Return a unit cube that moves from x = -1 to x = 1, under a camera that shows only its ink."""
    cube = scenes.create_primitive("cube", scale=(0.5, 0.5, 0.5))
    scenes.insert_keyframes(cube, "location", {start_frame: (-1, 0, 0), end_frame: (1, 0, 0)})
    create_top_camera(cube)
    return cube


def compute_texel_centers(resolution):
    """Return the X and Y coordinates of each texel's center."""
    centers = (np.arange(resolution) + 0.5) / resolution * SIZE - SIZE / 2
    return np.meshgrid(centers, centers)


def create_top_camera(*hidden_objects):
    """Add an orthographic camera whose frame matches the wall, and hide `hidden_objects` from its rays."""
    render = bpy.context.scene.render
    render.resolution_x = render.resolution_y = 128
    scenes.create_camera((0, 0, 9), type="ORTHO", ortho_scale=SIZE).rotation_euler = (0, 0, 0)
    for obj in hidden_objects:
        obj.visible_camera = False
