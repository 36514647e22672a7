"""Effects that are appended, linked or overridden from another file."""

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from support import combined_scene, scenes


def move_to_new_file(blend_path, import_mode):
    """Import the collection "Shot" into an otherwise empty file with the same camera, sky and settings."""
    scene = bpy.context.scene
    bpy.ops.wm.save_as_mainfile(filepath=str(blend_path.with_name("other.blend")))
    sightline.remove_all()
    bpy.data.batch_remove([*bpy.data.collections, *(obj for obj in bpy.data.objects if obj != scene.camera)])
    bpy.data.orphans_purge(do_recursive=True)
    operator = bpy.ops.wm.append if import_mode == "append" else bpy.ops.wm.link
    operator(directory=f"{blend_path}/Collection/", filename="Shot", instance_collections=False)
    if import_mode == "override":
        linked = bpy.data.collections["Shot"]
        linked.override_hierarchy_create(scene, bpy.context.view_layer, do_fully_editable=True)
        scene.collection.children.unlink(linked)


@pytest.mark.slow
@pytest.mark.gpu
def test_appended_effects_work_after_one_refresh(blend_path):
    combined_scene.create_baked_scene()
    expected = scenes.render_image(frame=9)
    move_to_new_file(blend_path, "append")
    assert sightline.check()
    sightline.refresh()
    sightline.bake()
    assert sightline.check() == []
    combined_scene.assert_render_matches(expected)
    sightline.remove_all()
    assert combined_scene.find_residual_data() == []


@pytest.mark.slow
@pytest.mark.gpu
@pytest.mark.parametrize("import_mode", ["link", "override"])
def test_linked_effects_work_except_portal(blend_path, import_mode):
    combined_scene.create_baked_scene()
    expected = scenes.render_image(frame=9)[:, :110]
    move_to_new_file(blend_path, import_mode)
    assert sightline.check()
    sightline.refresh()
    sightline.bake()
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.revert_mainfile()
    messages = [finding.message for finding in sightline.check()]
    assert [message.partition(",")[0] for message in messages] == [
        '"Portal Box" is linked from another file'
    ], "\n".join(messages)
    assert np.abs(scenes.render_image(frame=9)[:, :110] - expected).clip(0, 1).mean() < 0.006
