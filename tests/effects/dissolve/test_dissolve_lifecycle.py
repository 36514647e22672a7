"""Adding, refreshing, checking and removing Dissolve."""

import bpy
import pytest
from bl_ext.user_default import sightline
from support import scenes
from support.dissolves import (
    GREEN,
    check_after_bake,
    create_camera_and_sky,
    create_occluder,
    create_target,
    measure_visible_fraction,
)
from support.snapshots import capture_snapshot, find_differences


def test_exempt_collection_and_objects_added_later():
    create_camera_and_sky()
    target = create_target()
    target_mask = scenes.get_color_mask(scenes.render_image(), GREEN)
    first_occluder = create_occluder(-1)
    sightline.dissolve_add([target])
    create_occluder(-2, scenes.create_material((1, 1, 1))).name = "Latecomer"
    assert '"Latecomer" cannot be cut' in check_after_bake()[0].message
    bpy.ops.sightline.dissolve_refresh()
    assert check_after_bake() == []
    assert measure_visible_fraction(target_mask) > 0.99
    collection = scenes.create_collection("Kept", first_occluder)
    sightline.dissolve_options(exempt=collection)
    assert measure_visible_fraction(target_mask) == 0
    sightline.dissolve_options(only=collection)
    assert measure_visible_fraction(target_mask) == 0


def test_transparency_added_later_enables_transparent_shadows(scene):
    create_camera_and_sky()
    material = scenes.create_material((1, 1, 1))
    create_occluder(-1, material)
    sightline.dissolve_add([create_target()])
    material.node_tree.nodes["Principled BSDF"].inputs["Alpha"].default_value = 0.2
    bpy.context.view_layer.update()
    assert material.use_transparent_shadow


def test_unsupported_objects_are_reported():
    create_camera_and_sky()
    bpy.ops.object.grease_pencil_add()
    bpy.ops.object.volume_add()
    sightline.dissolve_add([create_target()])
    assert [finding.message for finding in check_after_bake()] == [
        '"GPencil" cannot be cut: Grease Pencil has no shader nodes',
        '"Volume" cannot be cut: it is a volume with no material',
    ]


def test_playback_and_target_settings_update_no_material(scene):
    create_camera_and_sky()
    create_occluder(-1)
    target = create_target()
    scenes.insert_keyframes(target, "location", {1: (0, 0, 1), 12: (2, 0, 1)})
    (hole,) = sightline.dissolve_add([target])
    bpy.context.view_layer.update()
    updated_types = set()

    def record_updates(_, depsgraph):
        updated_types.update(update.id.id_type for update in depsgraph.updates)

    handler_lists = bpy.app.handlers.depsgraph_update_post, bpy.app.handlers.frame_change_post
    for handler_list in handler_lists:
        handler_list.append(record_updates)
    scenes.set_settings(hole, fade=0.5, radius=2.0)
    bpy.context.view_layer.update()
    scene.frame_set(5)
    for handler_list in handler_lists:
        handler_list.remove(record_updates)
    assert "OBJECT" in updated_types and not updated_types & {"MATERIAL", "NODETREE"}


def test_removal_restores_state_and_preserves_later_edits():
    create_camera_and_sky()
    material = scenes.create_material((1, 1, 1))
    tree = material.node_tree
    for target in ("CYCLES", "EEVEE"):
        output = tree.nodes.new("ShaderNodeOutputMaterial")
        output.target = target
        tree.links.new(tree.nodes["Principled BSDF"].outputs[0], output.inputs[0])
    create_occluder(-1, material), create_occluder(-2), create_occluder(-3).data.materials.append(None)
    scenes.select_objects(create_target())
    before = capture_snapshot()
    bpy.ops.sightline.dissolve_add()
    after_add = capture_snapshot()
    bpy.ops.sightline.dissolve_add()
    assert find_differences(after_add) == {}
    bpy.ops.sightline.dissolve_remove()
    assert find_differences(before) == {}
    bpy.ops.sightline.dissolve_add()
    glossy = tree.nodes.new("ShaderNodeBsdfAnisotropic")
    chain_node = tree.get_output_node("EEVEE").inputs[0].links[0].from_node
    tree.links.new(glossy.outputs[0], chain_node.inputs[0])
    bpy.context.scene.cycles.transparent_max_bounces = 100
    bpy.ops.sightline.dissolve_remove()
    assert output.inputs[0].links[0].from_node == glossy
    assert bpy.context.scene.cycles.transparent_max_bounces == 100


def test_target_without_geometry_is_rejected():
    bpy.ops.object.empty_add()
    with pytest.raises(RuntimeError, match='"Empty" has no visible geometry'):
        bpy.ops.sightline.dissolve_add()
