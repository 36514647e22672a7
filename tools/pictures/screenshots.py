"""Saves a screenshot of each effect's panel into build/screenshots. Runs in Blender's window."""

import sys
from collections.abc import Iterator
from pathlib import Path

import bpy

sys.path.insert(0, str(Path(__file__).parents[1]))
from window_loop import run_steps, wait_seconds

CHECKOUT = Path(__file__).resolve().parents[2]
OUTPUT_DIRECTORY = CHECKOUT / "build" / "screenshots"
# Scene name: (panel, role of the active object).
SCREENSHOTS = {
    "Hair Cull": ("hair", "hair"),
    "Wall Slice": ("wall", "wall"),
    "Dissolve": ("dissolve", "target"),
    "Portal": ("portal", "portal"),
}


def capture_screenshot(name: str) -> Iterator[None]:
    """Repeat the screenshot until 4 in a row are identical, because shaders compile asynchronously."""
    path, captures = OUTPUT_DIRECTORY / f"{name.lower().replace(' ', '_')}.png", []
    while len(captures) < 4 or len(set(captures[-4:])) > 1:
        yield from wait_seconds(4)
        while bpy.app.is_job_running("SHADER_COMPILATION"):
            yield
        bpy.ops.screen.screenshot(filepath=str(path))
        captures.append(path.read_bytes())


def iter_screenshot_steps() -> Iterator[None]:
    window = bpy.context.window
    area = next(area for area in window.screen.areas if area.type == "VIEW_3D")
    with bpy.context.temp_override(area=area):
        bpy.ops.screen.screen_full_area()
    yield from wait_seconds(1)
    (area,) = window.screen.areas
    view = area.spaces.active
    view.show_region_ui, view.show_region_toolbar, view.overlay.show_overlays = True, False, False
    view.shading.type = "MATERIAL"
    view.shading.use_scene_lights = view.shading.use_scene_world = True
    panels = [getattr(bpy.types, f"SIGHTLINE_PT_{panel}") for panel, _ in SCREENSHOTS.values()]
    for panel in [*panels, scene_panel := bpy.types.SIGHTLINE_PT_scene]:
        bpy.utils.unregister_class(panel)
    for panel, (name, (_, role)) in zip(panels, SCREENSHOTS.items(), strict=True):
        register, unregister = bpy.utils.register_classes_factory((panel, scene_panel))
        register()  # All 5 panels would exceed the sidebar's height.
        window.scene = scene = bpy.data.scenes[name]
        scene.eevee.taa_samples = 6
        active_object = next(obj for obj in scene.objects if role in obj.get("sightline", ()))
        window.view_layer.objects.active = active_object
        active_object.select_set(True, view_layer=window.view_layer)
        view.camera, view.region_3d.view_perspective = scene.camera, "CAMERA"
        view.region_3d.view_camera_zoom, view.region_3d.view_camera_offset = 32, (0.05, 0)
        yield from wait_seconds(1)
        next(region for region in area.regions if region.type == "UI").active_panel_category = "Sightline"
        area.tag_redraw()
        bpy.ops.sightline.check()
        yield from capture_screenshot(name)
        unregister()


OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
bpy.ops.wm.open_mainfile(filepath=str(CHECKOUT / "sample.blend"), load_ui=False)
run_steps(iter_screenshot_steps(), 0.1, window=bpy.context.window_manager.windows[0])
