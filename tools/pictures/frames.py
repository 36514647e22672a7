"""Renders every second frame of the sample's scenes into build/frames. Runs in Blender."""

from pathlib import Path

import bpy

CHECKOUT = Path(__file__).resolve().parents[2]
# Hair Cull uses its second view, because culled strands are not visible from the main camera.
SCENES = {
    "hair_cull": "Hair Cull Second View",
    "wall_slice": "Wall Slice",
    "dissolve": "Dissolve",
    "portal": "Portal",
}

bpy.ops.wm.open_mainfile(filepath=str(CHECKOUT / "sample.blend"))
for directory_name, scene_name in SCENES.items():
    scene = bpy.data.scenes[scene_name]
    scene.render.resolution_percentage, scene.frame_step = 50, 2
    scene.cycles.samples = min(scene.cycles.samples, 20)
    scene.render.filepath = f"{CHECKOUT}/build/frames/{directory_name}/"
    bpy.ops.render.render(animation=True, scene=scene_name)
