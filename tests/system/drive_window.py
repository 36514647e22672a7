"""Runs in a Blender window: exercises each panel and saves a screenshot of each state."""

import sys
from pathlib import Path
from unittest import mock

import bpy
from mathutils import Euler

sys.path.extend(str(Path(__file__).parents[2] / directory) for directory in ("tests", "tools"))
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.handlers import background, bakes, render_report
from bl_ext.user_default.sightline.addon.ui.base import panels
from support import grooms, scenes
from window_loop import press_key, run_steps, wait_seconds, wait_until

OUTPUT_DIRECTORY = Path(sys.argv[-1])
window = bpy.context.window_manager.windows[0]
area = next(area for area in window.screen.areas if area.type == "VIEW_3D")


def run_menu_search(query, delay=0.4):
    yield from press_key("F3")
    yield from wait_seconds(delay)
    for character in query:
        window.event_simulate("A", "PRESS", unicode=character)
        window.event_simulate("A", "RELEASE")
    yield
    yield from wait_seconds(delay)
    window.event_simulate("RET", "PRESS")
    window.event_simulate("RET", "RELEASE")
    yield
    yield from wait_seconds(2 * delay)


def capture_screenshot(name):
    area.tag_redraw()
    yield from wait_seconds()
    bpy.ops.screen.screenshot(filepath=str(OUTPUT_DIRECTORY / f"{name}.png"))
    return scenes.read_image(OUTPUT_DIRECTORY / f"{name}.png")


def count_blue_pixels(pixels):
    return ((pixels[..., 2] > 0.6) & (pixels[..., 0] < 0.4))[:-100, : area.width * 6 // 10].sum()


def search_all_operators():
    """Replace each operator with a stub of the same name and label, and assert that search executes it."""
    executed = []

    def record_execution(operator, _context):
        executed.append(operator.bl_idname)
        return {"CANCELLED"}

    operator_classes = [
        bpy.types.Operator.bl_rna_get_subclass_py(f"SIGHTLINE_OT_{name}") for name in dir(bpy.ops.sightline)
    ]
    for operator_class in operator_classes:
        stub_class = type(
            operator_class.__name__,
            (bpy.types.Operator,),
            {
                "bl_idname": operator_class.bl_idname,
                "bl_label": operator_class.bl_label,
                "execute": record_execution,
            },
        )
        bpy.utils.unregister_class(operator_class)
        bpy.utils.register_class(stub_class)
        yield from run_menu_search(operator_class.bl_label, delay=0.05)
        yield from wait_until(
            lambda name=operator_class.__name__: executed[-1:] == [name],
            f"search finds {operator_class.bl_label}",
        )
        bpy.utils.unregister_class(stub_class)
        bpy.utils.register_class(operator_class)


def iter_test_steps():
    bpy.data.batch_remove(list(bpy.data.objects))
    yield from search_all_operators()
    panels.draw_section.__kwdefaults__["is_closed"] = False
    groom = grooms.create_sphere_groom(guide_count=500)
    area.spaces.active.show_region_ui = True
    yield from wait_seconds()
    next(region for region in area.regions if region.type == "UI").active_panel_category = "Sightline"
    scenes.select_objects(groom)
    yield from capture_screenshot("empty")

    yield from run_menu_search("Cull Hair")
    assert "Sightline Cull" in groom.modifiers
    bpy.ops.sightline.hair_frustum()
    yield from capture_screenshot("hair")
    sightline.set_inputs(cull := sightline.hair_settings(groom), {"Protect": "Gone"})
    yield from run_menu_search("Choose Protected Hair")
    yield from capture_screenshot("protect")
    yield from press_key("RET")
    yield from wait_until(lambda: not sightline.get_input(cull, "Protect"), "the dialog finds the groom")
    grooms.add_modifier(groom, "Blend Hair Curves")
    yield from wait_until(
        lambda: groom.modifiers[-2].name == "Sightline Cull", "the cull modifier is reordered"
    )

    cube = scenes.create_primitive("cube", (-2.5, -2, 0.5), (0.6,) * 3)
    yield from run_menu_search("Add Slice Wall")
    wall = bpy.context.object
    assert wall.name == "Wall"
    wall.scale = (2, 2, 2)
    area.spaces.active.region_3d.view_rotation = Euler((1.4, 0, 0.1)).to_quaternion()
    area.spaces.active.region_3d.view_distance = 10
    baseline_count = count_blue_pixels((yield from capture_screenshot("wall")))
    bpy.ops.sightline.wall_preview()
    for _ in range(12):
        cube.location.x -= 0.1
        yield from wait_seconds(0.06)
    assert count_blue_pixels((yield from capture_screenshot("preview"))) > baseline_count + 300, (
        "the preview draws ink"
    )
    bpy.ops.sightline.wall_preview()

    bpy.context.scene.frame_end = 20000
    with mock.patch.object(bakes, "show_popup") as popup_mock:
        bpy.ops.wm.save_as_mainfile(filepath=str(OUTPUT_DIRECTORY / "window.blend"))
    assert "Save again" in popup_mock.call_args.args[1][0]
    yield from run_menu_search("Bake Sightline Effects")
    assert window.modal_operators
    yield from press_key("ESC")
    yield from wait_until(lambda: not window.modal_operators, "Esc cancels the bake")
    assert not list((OUTPUT_DIRECTORY / "sightline_bakes").iterdir())
    bpy.context.scene.frame_end = 3

    sightline.hair_cull_remove([groom])
    bpy.data.objects.remove(groom)
    sightline.bake()
    cube.scale.z = 0.3
    render = bpy.context.scene.render
    render.engine, render.resolution_percentage = "BLENDER_WORKBENCH", 2
    bpy.context.preferences.view.render_display_type = "NONE"
    with mock.patch.object(render_report, "show_popup", wraps=render_report.show_popup) as popup_mock:
        yield from press_key("F12")
        yield from wait_until(lambda: popup_mock.called, "rendering a stale bake opens a popup")
    assert "has changed since its bake" in popup_mock.call_args.args[1][-1]
    yield from capture_screenshot("stale")
    yield from press_key("ESC")

    scenes.select_objects(cube)
    yield from run_menu_search("Dissolve What Hides")
    assert "Cube Hole" in bpy.data.objects
    yield from capture_screenshot("dissolve")

    world = scenes.create_collection("Meadow", scenes.create_primitive("cone"))
    yield from run_menu_search("Add Portal Box")
    sightline.portal_assign(bpy.context.object, "NEG_Y", world)
    bpy.ops.sightline.check()
    yield from capture_screenshot("portal")
    box = bpy.context.object
    bpy.ops.sightline.portal_isolate(face="NEG_Y")
    yield from capture_screenshot("isolated")
    yield from run_menu_search("Finish Editing Portal World")
    assert bpy.context.object == box
    yield from run_menu_search("Remove Portal")
    assert "Portal Box" not in bpy.data.objects
    bpy.ops.ed.undo()
    yield from capture_screenshot("undone")
    assert "Portal Box" in bpy.data.objects


# drive_background_bake.py covers the worker, which would change the bakes between these steps.
background.is_background_bake_enabled = lambda: False
run_steps(iter_test_steps(), 0.02, window=window, area=area)
