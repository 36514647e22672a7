"""A scene with all four effects is edited and saved with no Refresh, then rendered without the add-on.

The reference is the same scene with the same edits, to which the effects are added afterwards.
"""

import os
import random
from pathlib import Path

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.render.process import render_file
from support import combined_scene, scenes

FIRST_SEED, LAST_SEED = map(int, os.environ.get("SIGHTLINE_FUZZ_SEEDS", "0-3").split("-"))


def create_emissive_material(generator):
    return scenes.create_material((generator.random(), 0.5 + generator.random() / 2, 0.3), emissive=True)


def add_occluder(generator):
    location = (generator.uniform(-0.5, 0.5), generator.uniform(-6, -4), 0.4)
    material = generator.choice([None, create_emissive_material(generator)])
    scenes.create_primitive("cube", location, (0.6, 0.05, 0.6), material)


def replace_material(generator):
    bpy.data.objects["Screen"].material_slots[0].material = create_emissive_material(generator)


def duplicate_screen(generator):
    copy = bpy.data.objects["Screen"].copy()
    copy.location.y -= generator.uniform(0.3, 1)
    bpy.data.collections["Shot"].objects.link(copy)


def move_to_meadow(obj):
    bpy.context.scene.collection.objects.unlink(obj)
    bpy.data.collections["Meadow"].objects.link(obj)


def add_world_object(generator):
    location = (generator.uniform(2.6, 3.4), generator.uniform(1, 3), 0)
    move_to_meadow(scenes.create_primitive("cone", location, material=create_emissive_material(generator)))


def add_world_lamp(generator):
    move_to_meadow(scenes.create_sun((generator.uniform(-1, 1), -1, 2), color=(1, 0.6, 0.2)))


def add_outer_lamp(generator):
    scenes.create_sun((generator.uniform(-1, 1), -2, 1), color=(0.4, 0.8, 1))


def add_wide_ground(generator):
    size = generator.uniform(500, 3000)
    scenes.create_primitive("plane", (0, 0, -2), (size,) * 3, create_emissive_material(generator))


def add_mirror(generator):
    material = scenes.create_material((1, 1, 1), Metallic=1.0, Roughness=0.0)
    mirror = scenes.create_primitive("plane", (-2.2, 3, 0), (2, 2, 2), material)
    mirror.rotation_euler = (np.pi / 2, 0, generator.uniform(0.3, 0.5))


def set_frame_shape(generator):
    bpy.context.scene.render.resolution_y = generator.choice([48, 96])


def replace_view_layer(_generator):
    scene = bpy.context.scene
    for layer in scene.view_layers:
        layer.use = False
    scene.view_layers.new("Second")


def move_camera(generator):
    bpy.context.scene.camera.location.x += generator.uniform(-0.5, 0.5)


def set_frame_rate(generator):
    bpy.context.scene.render.fps = generator.choice([12, 60])


def move_keyframe(generator):
    curves = bpy.data.objects["Body"].animation_data.action.layers[0].strips[0].channelbags[0].fcurves
    curves[1].keyframe_points[1].co.y += generator.uniform(0.1, 0.3)


INK_EDITS = [set_frame_rate, move_keyframe]
EDITS = [
    *(add_occluder, replace_material, duplicate_screen, add_world_object, add_world_lamp, add_outer_lamp),
    *(add_wide_ground, add_mirror, set_frame_shape, replace_view_layer, move_camera, *INK_EDITS),
]
# What a script does between two edits. A frame change evaluates an edit, but reports none.
EVALUATIONS = [
    lambda: None,
    lambda: bpy.context.view_layer.update(),
    lambda: bpy.context.scene.frame_set(1),
]


def create_scene(path):
    scene = bpy.context.scene
    scene.cycles.samples, scene.frame_end = 8, 5
    scene.render.resolution_x, scene.render.resolution_y = 96, 64
    combined_scene.create_base_scene()
    bpy.ops.wm.save_as_mainfile(filepath=str(path))


def add_effects():
    # Dissolve comes before Hair Cull, so that the default size of its hole does not depend on the camera.
    for add_effect in reversed(combined_scene.EFFECT_BUILDERS.values()):
        add_effect()
    sightline.set_inputs(sightline.dissolve_look(), {"Noise Speed": 3.0, "Noise on Screen": True})
    sightline.bake()


def apply_edits(seed):
    """Return the edits that were applied."""
    generator = random.Random(seed)
    for edit in (edits := generator.sample(EDITS, 5)):
        edit(generator)
        generator.choice(EVALUATIONS)()
    return edits


def render_saved_file():
    bpy.ops.wm.save_mainfile()
    return render_file(Path(bpy.data.filepath), {"frame_current": 5}).pixels[..., :3].clip(0, 1)


def count_stripe_pixels(pixels):
    return (np.minimum(pixels[..., 0], pixels[..., 2]) - pixels[..., 1] > 0.4).sum()


@pytest.mark.slow
@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1))
def test_edited_file_renders_as_a_new_one(tmp_path, seed):
    create_scene(reference_path := tmp_path / "reference.blend")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "edited.blend"))
    add_effects()
    edits = apply_edits(seed)
    actual = render_saved_file()
    has_stale_ink = not set(edits).isdisjoint(INK_EDITS)
    assert (count_stripe_pixels(actual) > 100) == has_stale_ink, edits
    # A script has no background bake. Until it bakes, a hole whose occluders have changed is plain.
    if findings := sightline.check():
        assert {finding.fix for finding in findings} == {"sightline.bake"}, findings
        sightline.bake()
        actual = render_saved_file()
    assert sightline.check() == []
    bpy.ops.wm.open_mainfile(filepath=str(reference_path))
    apply_edits(seed)
    add_effects()
    difference = np.abs(actual - render_saved_file()).max(axis=2)
    assert (difference > 0.1).sum() <= 3, edits
