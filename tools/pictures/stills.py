"""Regenerates sample.blend and renders a still of each of its scenes. Runs in Blender."""

from pathlib import Path

import bpy
from bl_ext.user_default.sightline.addon.demo.images import render_images, save_sample

CHECKOUT = Path(__file__).resolve().parents[2]
SAMPLE_COUNT = 64

bpy.context.preferences.filepaths.save_version = 0
scenes = save_sample(CHECKOUT / "sample.blend")
for scene in scenes:
    if scene.name != "Hair Cull Second View":  # Its debug colors depend on the sample count.
        scene.cycles.samples = SAMPLE_COUNT
for image_path in render_images(scenes, CHECKOUT / "docs" / "images"):
    print(image_path, flush=True)
