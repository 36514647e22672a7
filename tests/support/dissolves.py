"""Builders for a Dissolve target and its occluders."""

import bpy
from bl_ext.user_default import sightline

from support import scenes

GREEN, RED = 1, 0


def create_target(x=0.0):
    return scenes.create_primitive(
        "cylinder", (x, 0, 0.9), (0.25, 0.25, 0.9), scenes.create_material((0, 1, 0), emissive=True)
    )


def create_occluder(y, material=None, x=0.0, width=4.0):
    return scenes.create_primitive("cube", (x, y, 1.99), (width, 0.05, 2), material)


def create_camera_and_sky():
    scenes.create_sky((0.2, 0.2, 0.2))
    scenes.create_camera((0, -12, 2.5), (0, 0, 1))


def add_plain_holes(targets):
    """Add holes that open every object, and so have no bake but Auto Fade's."""
    holes = sightline.dissolve_add(targets)
    for hole in holes:
        scenes.set_settings(hole, occluders_only=False)
    return holes


def check_after_bake(scene=None):
    sightline.bake(scene=scene)
    return sightline.check(scene=scene)


def measure_visible_fraction(target_mask):
    """Render and return the fraction of `target_mask` in which the green target is visible."""
    return scenes.get_color_mask(scenes.render_image(), GREEN)[target_mask].mean()


def duplicate_objects(*objects):
    """Duplicate `objects` with Blender's operator, which remaps the pointers between them."""
    scenes.select_objects(*objects)
    bpy.ops.object.duplicate()
    return list(bpy.context.selected_objects)


def get_hole_uniform(index):
    """Return the center and the radius that the shader reads for the hole with this index, from 1."""
    scene = bpy.context.scene.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return list(scene[f"sightline_dissolve{index}_center"])


def reload_file():
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.revert_mainfile()
