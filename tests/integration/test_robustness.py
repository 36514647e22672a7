"""Effects under scene copies, extreme scales and invalid contexts."""

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from support import combined_scene, scenes


@pytest.mark.slow
@pytest.mark.gpu
@pytest.mark.parametrize("copy_type", ["LINK_COPY", "FULL_COPY"])
def test_copied_scene_and_a_new_view_layer(scene, blend_path, copy_type):
    combined_scene.create_baked_scene()
    expected = scenes.render_image(frame=9)
    bpy.ops.scene.new(type=copy_type)
    scene_copy = bpy.context.scene
    scene_copy.view_layers[0].use = False
    bpy.context.window.view_layer = scene_copy.view_layers.new("Second")
    assert sightline.check()
    sightline.refresh()
    sightline.bake()
    for active_scene in (scene_copy, scene):
        bpy.context.window.scene = active_scene
        assert sightline.check() == []
        combined_scene.assert_render_matches(expected)


@pytest.mark.slow
@pytest.mark.gpu
@pytest.mark.parametrize("scale", [1e-3, 1e3], ids=["millimeters", "kilometers"])
def test_render_is_scale_invariant(scene, blend_path, scale):
    def render_with_effects():
        body, size = bpy.data.objects["Body"], bpy.data.objects["Body"].dimensions.x / 2
        sightline.hair_cull_add([bpy.data.objects["Fur"]])
        sightline.wall_add([body], resolution=64)
        sightline.dissolve_add([body])
        box = sightline.portal_box_add((1.5 * size,) * 3, (2.6 * size, 0, 0))
        sightline.portal_assign(box, "NEG_Y", bpy.data.collections["Meadow"])
        sightline.dissolve_preset("CLEAN")
        sightline.bake()
        pixels = scenes.render_image(frame=9)
        sightline.remove_all()
        return pixels

    combined_scene.create_base_scene()
    expected = render_with_effects()
    root = bpy.data.objects.new("Root", None)
    scene.collection.objects.link(root)
    for obj in (obj for obj in bpy.data.objects if obj != root and not obj.parent):
        obj.parent = root
    root.scale = (scale,) * 3
    scene.camera.data.clip_start, scene.camera.data.clip_end = 0.1 * scale, 1000 * scale
    scene.frame_set(1)
    assert np.abs(render_with_effects() - expected).clip(0, 1).mean() < 0.01


def test_edit_mode_and_empty_selection_are_rejected_with_message():
    for name in ("hair_cull_add", "dissolve_add", "portal_window_add"):
        with pytest.raises(RuntimeError, match="Select"):
            getattr(bpy.ops.sightline, name)()
    scenes.create_primitive("plane")
    bpy.ops.object.mode_set(mode="EDIT")
    for name in ("wall_add", "dissolve_add", "portal_box_add", "bake"):
        with pytest.raises(RuntimeError, match="Switch to Object Mode"):
            getattr(bpy.ops.sightline, name)()


def test_scene_that_was_never_evaluated():
    combined_scene.create_base_scene()
    combined_scene.add_effects()
    scene = bpy.data.scenes.new("Empty")
    sightline.refresh()
    assert sightline.check(scene=scene) == []
