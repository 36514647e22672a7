"""A small scene that uses all four effects."""

import bpy
import numpy as np
from bl_ext.user_default import sightline

from support import grooms, scenes


def create_base_scene():
    """Create the scene without effects: the collection "Shot" and the portal world "Meadow"."""
    groom = grooms.create_sphere_groom(
        guide_count=300, stack=[(grooms.INTERPOLATE[0], {"Density": 300.0}), grooms.PROFILE]
    )
    groom.parent.name = "Body"
    scenes.insert_keyframes(groom.parent, "location", {1: (-0.5, 0, 0), 12: (0.5, 0, 0)})
    scenes.create_primitive(
        "cube", (0, -3, 0), (0.9, 0.05, 1.2), scenes.create_material((0.7, 0.2, 0.2))
    ).name = "Screen"
    scenes.create_collection("Shot", *bpy.context.scene.collection.objects)
    ground = scenes.create_primitive("plane", (0, 0, -1), (9, 9, 9), scenes.create_material((0.1, 0.7, 0.1)))
    scenes.create_collection("Meadow", ground, scenes.create_sun((1, -1, 1)))
    scenes.create_camera((0, -11, 1))


def add_hair_cull():
    sightline.hair_cull_add([bpy.data.objects["Fur"]])


def add_wall():
    wall = sightline.wall_add([bpy.data.objects["Body"]], size=(6, 4), location=(0, -0.8, 0), resolution=64)
    scenes.set_settings(wall, line_width=0.15)
    _move_to_shot(wall)


def add_dissolve():
    sightline.dissolve_add([bpy.data.objects["Body"]])


def add_portal():
    box = sightline.portal_box_add((1.5, 1.5, 1.5), (2.6, 0, 0))
    _move_to_shot(box)
    sightline.portal_assign(box, "NEG_Y", bpy.data.collections["Meadow"])


EFFECT_BUILDERS = {"hair": add_hair_cull, "wall": add_wall, "dissolve": add_dissolve, "portal": add_portal}


def add_effects():
    for add_effect in EFFECT_BUILDERS.values():
        add_effect()


def _move_to_shot(obj):
    bpy.context.scene.collection.objects.unlink(obj)
    bpy.data.collections["Shot"].objects.link(obj)


def create_baked_scene():
    """Create the scene with all effects, bake it and save it. The file must already have a path."""
    create_base_scene()
    add_effects()
    sightline.bake()
    bpy.ops.wm.save_mainfile()


def find_residual_data():
    """Return the Sightline properties, data-blocks and modifiers in the file, and all drivers."""
    data_collections = [
        getattr(bpy.data, prop.identifier) for prop in bpy.data.bl_rna.properties if prop.type == "COLLECTION"
    ]
    blocks = [
        block
        for data_collection in data_collections
        for block in data_collection
        if isinstance(block, bpy.types.ID) and not block.library
    ]
    trees = [block.node_tree for block in blocks if getattr(block, "node_tree", None)] + list(
        bpy.data.node_groups
    )
    owners = [*blocks, *(node for tree in trees for node in tree.nodes)]
    owners += [layer for scene in bpy.data.scenes for layer in scene.view_layers]
    residual = [
        (owner.name, key)
        for owner in owners
        for key in owner.keys()  # noqa: SIM118
        if key.startswith("sightline")
    ]
    named_items = [*blocks, *(modifier for obj in bpy.data.objects for modifier in obj.modifiers)]
    residual += [item.name for item in named_items if item.name.startswith("Sightline")]
    fcurves = [
        fcurve
        for block in blocks
        if getattr(block, "animation_data", None)
        for fcurve in block.animation_data.drivers
    ]
    return residual + [fcurve.data_path for fcurve in fcurves]


def assert_render_matches(expected):
    """Assert that a render of frame 9 matches the image `expected`."""
    assert np.abs(scenes.render_image(frame=9) - expected).clip(0, 1).mean() < 0.006
