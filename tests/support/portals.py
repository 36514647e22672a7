"""Portal world builders, and a ray-rectangle intersection that shares no code with the add-on."""

from types import SimpleNamespace

import bpy
import numpy as np
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.effects.portal.derived_data import Synchronizer, is_derived

from support import scenes

NORMALS = {
    "POS_X": (0, 1),
    "NEG_X": (0, -1),
    "POS_Y": (1, 1),
    "NEG_Y": (1, -1),
    "POS_Z": (2, 1),
    "NEG_Z": (2, -1),
}


def compute_camera_rays():
    """Return the world-space origin and direction of each pixel's ray."""
    scene = bpy.context.scene
    bpy.context.view_layer.update()
    top_right, _, bottom_left, _ = (np.array(corner) for corner in scene.camera.data.view_frame(scene=scene))
    x, y = np.meshgrid(
        *((np.arange(size) + 0.5) / size for size in (scene.render.resolution_x, scene.render.resolution_y))
    )
    frame_points = bottom_left + (top_right - bottom_left) * np.dstack([x, y, x * 0])
    origins = frame_points * (1, 1, 0) if scene.camera.data.type == "ORTHO" else frame_points * 0
    matrix = np.array(scene.camera.matrix_world)
    return origins @ matrix[:3, :3].T + matrix[:3, 3], (frame_points - origins) @ matrix[:3, :3].T


def intersect_face(portal, axis, side, plane_offset=1):
    """Return each ray's 2D entry point on the `side` face of `axis` in portal space, or 99 for no entry."""
    origins, directions = compute_camera_rays()
    world_to_local = np.array(portal.matrix_world.inverted())
    origins, directions = (
        origins @ world_to_local[:3, :3].T + world_to_local[:3, 3],
        directions @ world_to_local[:3, :3].T,
    )
    distance = (side * plane_offset - origins[..., axis]) / directions[..., axis]
    hits = np.delete(origins + directions * distance[..., None], axis, axis=-1)
    return np.where(((distance > 0) & (directions[..., axis] * side < 0))[..., None], hits, 99)


def get_face_mask(box, face, extent=0.85):
    return np.abs(intersect_face(box, *NORMALS[face])).max(axis=-1) < extent


def erode_mask(mask):
    """Remove the 1-pixel border of `mask`, where the pixel filter mixes both regions."""
    return np.all(
        [
            np.roll(mask, (row_shift, column_shift), (0, 1))
            for row_shift in (-1, 0, 1)
            for column_shift in (-1, 0, 1)
        ],
        axis=0,
    )


def create_emissive_world(color):
    return scenes.create_collection(
        "World",
        scenes.create_primitive(
            "cube", scale=(30, 30, 30), material=scenes.create_material(color, emissive=True)
        ),
    )


def create_lit_world(name, color, sun_location, material):
    floor = scenes.create_primitive("plane", (0, 0, -1), (30, 30, 30), material)
    cylinder = scenes.create_primitive(
        "cylinder", (sun_location[0] / 9, 0.2, -0.4), (0.2, 0.2, 0.6), scenes.create_material(color)
    )
    return scenes.create_collection(name, floor, cylinder, scenes.create_sun(sun_location, 2.0, color))


def create_full_scene():
    """Return a box and a hexagonal window that together have every kind of derived data."""
    scenes.create_sky((0.1, 0.1, 0.1))
    scenes.insert_keyframes(scenes.create_camera((0, -3, 0)), "location", {1: (0, -3, 0), 12: (0, 0.5, 0)})
    floor = scenes.create_primitive("plane", (0, 0, -2), (9, 9, 9))
    scenes.create_sun((1, 1, 1))
    scenes.create_sun((2, 1, 1)).light_linking.receiver_collection = bpy.data.collections.new("Receivers")
    meadow, desert, spare_world = (
        create_lit_world(name, (1, 1, 1), (1, 2, 3), None) for name in ("Meadow", "Desert", "Spare")
    )
    desert.objects[0].hide_set(True)
    box = sightline.portal_box_add()
    window = scenes.create_primitive("circle", (4, 0, 0), vertices=6, fill_type="NGON")
    sightline.portal_assign(box, "NEG_Y", meadow)
    sightline.portal_assign(box, "POS_X", desert)
    sightline.portal_assign(sightline.portal_window_add(window), "POS_Z", desert)
    sightline.portal_sky(box, "NEG_Y", bpy.data.worlds.new("Dusk"))
    sightline.portal_reach(box, "NEG_Y", [meadow.objects[1]])
    sightline.portal_passes(box)
    sightline.portal_isolate(box, "NEG_Y")  # The world's light then needs a proxy.
    sightline.bake()
    return SimpleNamespace(
        box=box, window=window, floor=floor, meadow=meadow, desert=desert, spare_world=spare_world
    )


def find_helper(owner, key, source=None):
    """Return a derived object or collection of a portal or a scene."""
    return Synchronizer().find_block(owner, key, source)


def get_helper_uids():
    return {block.session_uid for block in (*bpy.data.objects, *bpy.data.collections) if is_derived(block)}


def compute_relative_error(pixels, reference, mask):
    return np.abs(pixels - reference)[mask].mean() / reference[mask].mean()
