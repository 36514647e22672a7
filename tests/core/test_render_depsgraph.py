"""The render depsgraph and the static render facts, against a plain render engine's own depsgraph."""

import random

import bpy
import numpy as np
import pytest
from bl_ext.user_default.sightline.addon.core.scene import render_state, scene_tokens
from bl_ext.user_default.sightline.addon.core.scene.render_depsgraph import open_render_depsgraph
from support import scenes


def read_reference(read):
    """Render the scene itself, and return `read(depsgraph)` for each view layer."""
    results = []

    class Engine(bpy.types.RenderEngine):
        bl_idname = bl_label = "REFERENCE"

        def render(self, depsgraph):
            results.append(read(depsgraph))

    render = bpy.context.scene.render
    bpy.utils.register_class(Engine)
    try:
        render.engine = "REFERENCE"
        bpy.ops.render.render()
    finally:
        render.engine = "CYCLES"
        bpy.utils.unregister_class(Engine)
    return results


def read_meshes(depsgraph):
    return {
        each.object.name: (len(each.object.data.vertices), round(each.matrix_world.translation.z, 4))
        for each in depsgraph.object_instances
        if each.object.type == "MESH"
    }


def fill_scene(scene, generator):
    collections = [scene.collection]
    for _ in range(5):
        child = bpy.data.collections.new("Collection")
        generator.choice(collections).children.link(child)
        child.hide_render, child.hide_viewport = generator.random() < 0.25, generator.random() < 0.25
        collections.append(child)
    for _ in range(10):
        obj = bpy.data.objects.new("Object", bpy.data.meshes.new("Mesh"))
        obj.hide_render, obj.hide_viewport = generator.random() < 0.2, generator.random() < 0.2
        for collection in generator.sample(collections, generator.choice((1, 2))):
            collection.objects.link(obj)
    scene.view_layers.new("Second")
    scene.view_layers.new("Third")
    for layer in scene.view_layers:
        layer.use = layer.name == "Third" or generator.random() < 0.5
        for each in render_state.get_layer_collections(layer)[1:]:
            each.exclude = generator.random() < 0.3


@pytest.mark.parametrize("seed", range(12))
def test_rendered_objects_match_a_render(scene, seed):
    scenes.create_camera((0, -5, 0))
    scene.background_set = bpy.data.scenes.new("Set")
    for each in (scene, scene.background_set):
        fill_scene(each, random.Random(f"{seed} {each.name}"))
    expected = {name for layer in read_reference(read_meshes) for name in layer}
    assert {obj.name for obj in render_state.get_rendered_objects(scene)} == expected | {"Camera"}
    with open_render_depsgraph(scene, bpy.data.objects) as render:
        assert set(read_meshes(render.depsgraph)) == expected


def add_rigid_body(cube):
    bpy.ops.rigidbody.object_add()


def add_frame_driver(cube):
    driver = cube.driver_add("location", 2).driver
    driver.type, target = "SUM", driver.variables.new().targets[0]
    target.id_type, target.id, target.data_path = "SCENE", bpy.context.scene, "frame_current"


def add_simplified_subdivision(cube):
    render = bpy.context.scene.render
    render.use_simplify, render.simplify_subdivision, render.simplify_subdivision_render = True, 0, 2
    cube.modifiers.new("Round", "SUBSURF").render_levels = 3


def add_keyed_visibility(cube):
    scenes.insert_keyframes(cube, "hide_render", {1: True, 5: False})


@pytest.mark.parametrize(
    "setup", [add_rigid_body, add_frame_driver, add_simplified_subdivision, add_keyed_visibility]
)
def test_later_frame_matches_a_render(scene, setup):
    scenes.create_camera((0, -5, 0))
    setup(cube := scenes.create_primitive("cube"))
    with open_render_depsgraph(scene, [cube], range(1, 13)) as render:
        first, *_, last = (read_meshes(render.set_frame(frame)) for frame in range(1, 13))
    assert scene.frame_current == 1
    for frame in range(1, 13):
        scene.frame_set(frame)
    assert [last] == read_reference(read_meshes)
    assert last != first or setup is add_simplified_subdivision


def test_cloth_is_simulated(scene):
    cloth = scenes.create_primitive("plane")
    cloth.modifiers.new("Cloth", "CLOTH")
    with open_render_depsgraph(scene, [cloth], range(1, 13)) as render:
        height = cloth.evaluated_get(render.set_frame(12)).data.vertices[0].co.z
    for frame in range(1, 13):
        scene.frame_set(frame)
    expected = cloth.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.vertices[0].co.z
    assert height == pytest.approx(expected) and height < -0.1


def test_marker_switches_the_camera(scene):
    cameras = [scenes.create_camera((0, -5, 0)) for _ in range(2)]
    for frame, camera in zip((1, 6), cameras, strict=True):
        scene.timeline_markers.new("Cut", frame=frame).camera = camera
    with open_render_depsgraph(scene, []) as render:
        for frame, camera in zip((5, 6), cameras, strict=True):
            assert render.set_frame(frame).scene_eval.camera.original == render.camera == camera


def test_user_state_is_unchanged(scene):
    scenes.create_camera((0, -5, 0))
    cube = scenes.create_primitive("cube", material=scenes.create_material((1, 0, 0), emissive=True))
    scenes.insert_keyframes(cube, "location", {1: (0, 0, 0), 12: (1, 0, 0)})
    expected = scenes.render_image()
    slots = bpy.data.images["Render Result"].render_slots
    slots.active_index, cube.location.z = 1, 5.0
    blocks, calls = set(bpy.data.all_ids), []
    bpy.app.handlers.render_complete.append(lambda *_: calls.append(1))
    with open_render_depsgraph(scene, [cube]) as render:
        assert cube.evaluated_get(render.set_frame(12)).location[:] == (1, 0, 0)
    bpy.context.view_layer.update()
    assert (scene.frame_current, scene.render.engine, cube.location.z) == (1, "CYCLES", 5.0)
    assert set(bpy.data.all_ids) == blocks and not calls
    slots.active_index = 0
    assert np.array_equal(scenes.read_render_result(), expected)


def test_freed_depsgraph_raises(scene):
    scenes.create_camera((0, -5, 0))
    with open_render_depsgraph(scene, []) as render:
        scene.render.engine = "BLENDER_WORKBENCH"
        with pytest.raises(ReferenceError):
            render.set_frame(2)


def test_scenes_that_share_an_owner_write_separate_bakes(scene):
    cube = scenes.create_primitive("cube")
    assert scene_tokens.ensure_write_token(cube, scene, []) == scene_tokens.DEFAULT_TOKEN
    second = scene.copy()
    token = scene_tokens.ensure_write_token(cube, second, [])
    assert token != scene_tokens.DEFAULT_TOKEN
    assert scene_tokens.ensure_write_token(cube, scene, [token]) == scene_tokens.DEFAULT_TOKEN
    third = second.copy()
    assert scene_tokens.ensure_write_token(cube, third, [token]) not in {token, scene_tokens.DEFAULT_TOKEN}
    assert scene_tokens.get_read_token(second, [token]) == token
