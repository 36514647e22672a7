"""Runs in a Blender window: edits a scene with effects, and undoes and redoes the edits."""

import sys
from pathlib import Path
from unittest import mock

import bpy

sys.path.extend(str(Path(__file__).parents[2] / directory) for directory in ("tests", "tools"))
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.handlers import depsgraph, idle, updates
from support import scenes
from window_loop import press_key, run_steps, wait_seconds, wait_until

window = bpy.context.window_manager.windows[0]
area = next(area for area in window.screen.areas if area.type == "VIEW_3D")
region = next(region for region in area.regions if region.type == "WINDOW")
CENTER = {"x": area.x + area.width // 2, "y": area.y + area.height // 2}


class TEST_OT_show_keys(bpy.types.Operator):
    """A modal operator that never ends, like those of add-ons that show the pressed keys."""

    bl_idname, bl_label = "test.show_keys", "Show Keys"

    def invoke(self, context, _event):
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, _context, _event):
        return {"PASS_THROUGH"}


def wait_for_update():
    yield from range(3)  # Blender evaluates an edit in its next iteration.
    yield from wait_until(lambda: not updates.has_pending_updates(), "the update must run")


def undo_step(*, is_redo=False):
    yield from press_key("Z", ctrl=True, shift=is_redo)
    yield from range(2)
    assert_pointers_valid()
    yield from wait_for_update()


def assert_pointers_valid():
    """`user_of_id` compares pointers without following them, so it is safe with a freed data-block."""
    for mesh in bpy.data.meshes:
        assert sum(map(mesh.user_of_id, bpy.data.materials)) == len(mesh.materials), (
            f"{mesh.name} has a freed material"
        )
    assert bpy.context.preferences.edit.use_global_undo


def is_patched(name):
    material = bpy.data.objects[name].active_material
    return material is not None and "DISSOLVE" in material.get("sightline", {}).get("chain", ())


def add_cube():
    bpy.ops.mesh.primitive_cube_add("EXEC_DEFAULT", True, location=(0, -3, 0))


def drive_undo():
    """The update gives a new material to the floor's mesh, which is identical in every undo step."""
    bpy.data.objects["Cube"].name = "Target"
    floor = scenes.create_primitive("plane", (0, 0, -1))
    floor.name = "Floor"
    scenes.create_collection("Set", floor)
    bpy.context.view_layer.layer_collection.children["Set"].exclude = True
    scenes.select_objects(bpy.data.objects["Target"])
    bpy.ops.ed.undo_push(message="Start")
    bpy.ops.sightline.dissolve_add("EXEC_DEFAULT", True)
    yield from wait_for_update()
    bpy.context.view_layer.layer_collection.children["Set"].exclude = False
    bpy.ops.ed.undo_push(message="Include")
    yield from wait_for_update()
    assert is_patched("Floor")
    yield from undo_step()
    assert "Floor" not in bpy.context.view_layer.objects, "an update must add no undo step"
    yield from undo_step()
    assert not bpy.data.node_groups
    assert len(bpy.data.objects["Floor"].data.materials) == 0
    for _ in range(2):
        yield from undo_step(is_redo=True)
    assert is_patched("Floor")


def drive_history():
    """Step 0 is the startup file, and step 1 has no effect."""
    bpy.ops.ed.undo_history(item=1)
    assert_pointers_valid()
    assert not bpy.data.node_groups
    yield from wait_for_update()
    bpy.ops.ed.undo_history(item=3)
    yield from wait_for_update()
    assert is_patched("Floor")


def drive_adjust_last_operation():
    add_cube()
    yield from wait_for_update()
    assert is_patched("Cube")
    bpy.context.window_manager.operators[-1].properties.size = 1
    assert bpy.ops.ed.undo_redo("EXEC_DEFAULT", True) == {"FINISHED"}
    assert_pointers_valid()
    yield from wait_for_update()
    assert is_patched("Cube")
    assert bpy.data.objects["Cube"].dimensions.x == 1
    assert "Cube.001" not in bpy.data.objects


def drive_drag():
    """The drag's own undo step stores the earlier update, so undoing it keeps the data in memory."""
    yield from press_key("G")
    yield from range(2)
    assert idle.is_busy()
    with mock.patch.object(depsgraph, "read_report", wraps=depsgraph.read_report) as spy:
        for offset in range(1, 7):
            window.event_simulate("MOUSEMOVE", "NOTHING", x=CENTER["x"] + 10 * offset, y=CENTER["y"])
            yield from wait_seconds(0.05)
        assert bpy.data.objects["Cube"].location.x != 0
        assert spy.call_count <= 1
    assert updates.has_pending_updates(), "no update may run during a drag"
    yield from press_key("RET")
    yield from wait_for_update()
    address = bpy.data.objects["Floor"].as_pointer()
    yield from undo_step()
    assert bpy.data.objects["Cube"].location.x == 0
    assert bpy.data.objects["Floor"].as_pointer() == address


def drive_mode(mode):
    """An undo within the mode reads no data-block, so the undo that leaves it must still read them all."""
    name = f"Spare {mode}"
    bpy.data.materials.new(name).use_fake_user = True
    bpy.ops.ed.undo_push(message="Material")
    bpy.ops.ed.undo_push(message="Unchanged")
    bpy.ops.object.mode_set("EXEC_DEFAULT", True, mode=mode)
    bpy.ops.ed.undo_push(message="In Mode")
    bpy.data.objects["Cube"].active_material = bpy.data.materials[name]
    yield from wait_for_update()
    assert is_patched("Cube")
    for _ in range(4):
        if bpy.context.mode != "OBJECT":
            yield from undo_step()
    assert bpy.context.mode == "OBJECT"
    assert "sightline" not in bpy.data.materials[name]
    assert is_patched("Cube")


def drive_playback():
    bpy.ops.screen.animation_play()
    yield from wait_seconds(0.2)
    with mock.patch.object(idle, "schedule_callback") as spy:
        yield from wait_seconds(0.2)
    assert not spy.called, "playback is no edit"
    bpy.data.objects["Cube"].active_material = scenes.create_material((0, 1, 0))
    yield from wait_seconds(0.4)
    assert not is_patched("Cube"), "no update may run during playback"
    bpy.ops.screen.animation_cancel()
    yield from wait_for_update()
    assert is_patched("Cube")


def drive_frame_set():
    bpy.data.objects["Floor"].active_material = scenes.create_material((0, 0, 1))
    bpy.context.scene.frame_set(2)
    yield from wait_for_update()
    assert is_patched("Floor")


def drive_render():
    """A render that starts before the update must not write, and the update must follow it."""
    scene, seen = bpy.context.scene, []
    scene.render.engine, scene.render.resolution_percentage, scene.cycles.samples = "CYCLES", 2, 1
    scene.cycles.use_denoising = False
    bpy.context.preferences.view.render_display_type = "NONE"
    bpy.app.handlers.render_post.append(
        lambda *_: seen.append((updates.has_pending_updates(), is_patched("Cube")))
    )
    bpy.data.objects["Cube"].active_material = scenes.create_material((1, 0, 0))
    bpy.context.view_layer.update()
    bpy.ops.render.render("INVOKE_DEFAULT")
    yield from wait_until(lambda: seen and not idle.is_busy(), "the render must end")
    yield from wait_for_update()
    assert seen == [(True, False)]
    assert is_patched("Cube")
    sightline.bake()
    assert sightline.check() == []


def drive_all():
    area.spaces[0].shading.type, area.spaces[0].overlay.show_overlays = "WIREFRAME", False
    bpy.utils.register_class(TEST_OT_show_keys)
    bpy.ops.test.show_keys("INVOKE_DEFAULT")
    for drive in (drive_undo, drive_history, drive_adjust_last_operation, drive_drag):
        print(drive.__name__, flush=True)
        yield from drive()
    for mode in ("EDIT", "SCULPT"):
        print(mode, flush=True)
        yield from drive_mode(mode)
    for drive in (drive_playback, drive_frame_set, drive_render):
        print(drive.__name__, flush=True)
        yield from drive()


run_steps(drive_all(), 0.02, window=window, area=area, region=region)
