"""Hair Cull's decisions, bakes and conversions, compared with what a render of the scene contains."""

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.nodes.sockets import get_input_address
from mathutils import Matrix
from support import grooms, scenes
from support.faults import assert_writes_nothing
from support.snapshots import capture_snapshot, find_differences


@pytest.fixture
def groom():
    """Return a culled groom whose visible strands are all kept, so that only hidden ones are missing."""
    groom = grooms.create_sphere_groom((), guide_count=600)
    sightline.hair_cull_add([groom])
    return groom


def get_cull_input(groom, name):
    return sightline.get_input(sightline.hair_settings(groom), name)


def count_far_strands(groom, **options):
    return (grooms.read_rendered_roots(groom, **options)[:, 1] > 0.7).sum()


def count_all_far_strands(groom):
    return sum(curve.points[0].position.y > 0.7 for curve in groom.data.curves)


def set_flag_in_second_layer(scene, body, flag):
    scenes.create_collection("Bodies", body)
    setattr(scene.view_layers.new("Second").layer_collection.children["Bodies"], flag, True)


def share_without_body(scene, body):
    bpy.data.scenes.new("Other").collection.objects.link(body.children[0])


def override_with_transparency(scene, _):
    scene.view_layers.new("Second").material_override = scenes.create_material((1, 1, 1), Alpha=0.1)


def key_alpha(_, body):
    alpha = body.active_material.node_tree.nodes["Principled BSDF"].inputs["Alpha"]
    scenes.insert_keyframes(alpha, "default_value", {1: 1.0, 9: 0.0})


def add_mirror(roughness=0.0):
    material = scenes.create_material((1, 1, 1), Metallic=1.0, Roughness=roughness)
    return scenes.create_primitive("plane", (0, 3, 0), (3, 3, 3), material, rotation=(np.pi / 2, 0, 0))


def key_roughness(*_):
    roughness = add_mirror().active_material.node_tree.nodes["Principled BSDF"].inputs["Roughness"]
    scenes.insert_keyframes(roughness, "default_value", {1: 1.0, 9: 0.0})


def move_to_background(scene, *objects):
    scene.background_set = scene.background_set or bpy.data.scenes.new("Set")
    for obj in objects:
        scene.collection.objects.unlink(obj)
        scene.background_set.collection.objects.link(obj)


REVEALING_EDITS = {
    "disabled collection": lambda _, body: setattr(scenes.create_collection("B", body), "hide_render", True),
    "excluded": lambda scene, body: set_flag_in_second_layer(scene, body, "exclude"),
    "indirect only": lambda scene, body: set_flag_in_second_layer(scene, body, "indirect_only"),
    "holdout collection": lambda scene, body: set_flag_in_second_layer(scene, body, "holdout"),
    "holdout": lambda _, body: setattr(body, "is_holdout", True),
    "shadow catcher": lambda _, body: setattr(body, "is_shadow_catcher", True),
    "show emitter": lambda _, body: setattr(body, "show_instancer_for_render", False),
    "material override": override_with_transparency,
    "other scene": share_without_body,
    "keyed alpha": key_alpha,
    "keyed roughness": key_roughness,
    "keyed mirror": lambda *_: scenes.insert_keyframes(add_mirror(), "hide_render", {1: True, 9: False}),
    "growing mirror": lambda *_: scenes.insert_keyframes(add_mirror(), "scale", {1: (0,) * 3, 9: (3,) * 3}),
    "background mirror": lambda scene, _: move_to_background(scene, add_mirror()),
}


@pytest.mark.parametrize("edit", REVEALING_EDITS)
def test_fur_that_some_render_shows_is_kept(scene, groom, edit):
    assert count_far_strands(groom) < 0.5 * count_all_far_strands(groom)
    REVEALING_EDITS[edit](scene, groom.parent)
    sightline.refresh()
    assert count_far_strands(groom, frame=9) == count_all_far_strands(groom)
    for each in bpy.data.scenes:
        assert_writes_nothing(lambda each=each: sightline.refresh(scene=each))
    assert sightline.check() == []


def test_body_with_keyed_visibility_hides_fur_only_while_it_renders(groom):
    scenes.insert_keyframes(groom.parent, "hide_render", {1: True, 5: False, 9: True})
    sightline.refresh()
    hidden, shown, hidden_again = (count_far_strands(groom, frame=frame) for frame in (1, 5, 9))
    assert hidden == hidden_again == count_all_far_strands(groom) > 2 * shown


def test_mirror_that_does_not_render_reflects_nothing(groom):
    scenes.create_collection("Mirrors", add_mirror()).hide_render = True
    assert sightline.check() == []
    sightline.refresh()
    assert count_far_strands(groom) < 0.5 * count_all_far_strands(groom)


def test_sample_count_of_a_view_layer_counts_as_that_of_the_scene(scene):
    (groom,) = sightline.hair_cull_add([grooms.create_sphere_groom((), guide_count=600)])
    low_count = len(grooms.read_rendered_roots(groom))
    scene.cycles.samples = 256
    expected = len(grooms.read_rendered_roots(groom))
    scene.cycles.samples, scene.view_layers.new("Fine").samples = 16, 256
    sightline.refresh()
    assert len(grooms.read_rendered_roots(groom)) == expected > low_count


def test_key_light_holds_for_the_whole_shot(scene, groom):
    sun, static_count = get_cull_input(groom, "Key Light"), len(grooms.read_rendered_roots(groom))
    brighter = scenes.create_sun((3, 2, 4), strength=9.0)
    scenes.create_collection("Off", brighter).hide_render = True
    sightline.refresh()
    assert get_cull_input(groom, "Key Light") == sun
    move_to_background(scene, brightest := scenes.create_sun((3, 2, 4), strength=5.0))
    sightline.refresh()
    assert get_cull_input(groom, "Key Light") == brightest
    scenes.insert_keyframes(sun.data, "energy", {1: 0.0, 9: 20.0})
    sightline.refresh()
    assert get_cull_input(groom, "Key Light Varies")
    assert len(grooms.read_rendered_roots(groom, frame=9)) > static_count
    assert sightline.check() == []


def test_groom_of_a_background_scene_is_baked(scene):
    groom = grooms.create_sphere_groom((), guide_count=600)
    move_to_background(scene, groom, groom.parent)
    scene.render.use_motion_blur, scene.frame_end = True, 2
    sightline.hair_cull_add([groom])
    assert sightline.bake() == ['The brightness measurement of "Fur"', 'The motion blur cull of "Fur"']
    assert count_far_strands(groom) < 0.5 * count_all_far_strands(groom)
    assert sightline.check() == []


def simplify_viewport(scene, groom):
    groom.parent.modifiers.new("Round", "SUBSURF").render_levels = 1
    scene.render.use_simplify, scene.render.simplify_subdivision = True, 0


def disable_in_viewport(scene, groom):
    scenes.create_collection("Off", groom, groom.parent).hide_viewport = groom.hide_viewport = True
    sightline.set_inputs(groom.modifiers[0], {"Viewport Amount": 0.1})


def key_groom_visibility(scene, groom):
    scenes.insert_keyframes(groom, "hide_render", {1: True, 5: False})


@pytest.mark.slow
@pytest.mark.parametrize("setup", [simplify_viewport, disable_in_viewport, key_groom_visibility])
def test_frozen_groom_equals_the_rendered_one(scene, setup):
    setup(scene, groom := grooms.create_small_groom())
    expected = grooms.read_rendered_roots(groom, frame=5)
    scene.frame_set(1)
    sightline.hair_cull_add([groom])
    assert sightline.check() == []
    sightline.hair_freeze([groom])
    assert sightline.check() == []
    grooms.keep_all_strands(groom)
    groom.parent.data.vertices[0].co.z += 0.1  # Only the live stack follows this without the add-on.
    assert np.allclose(grooms.read_rendered_roots(groom, frame=5), expected, atol=1e-5)


@pytest.mark.slow
def test_scene_with_another_subdivision_limit_renders_the_live_stack(scene):
    simplify_viewport(scene, groom := grooms.create_small_groom())
    other = scene.copy()
    other.name, other.render.simplify_subdivision_render = "Second", 0
    expected = [grooms.read_rendered_roots(groom, each) for each in (scene, other)]
    sightline.hair_freeze(sightline.hair_cull_add([groom]))
    assert sightline.check() == sightline.check(scene=other) == []
    grooms.keep_all_strands(groom)
    for each, roots in zip((scene, other), expected, strict=True):
        assert np.allclose(grooms.read_rendered_roots(groom, each), roots, atol=1e-5)


@pytest.mark.parametrize(("modifier_index", "name"), [(0, "Density"), (1, "Guide Distance")])
def test_animated_clumps_are_not_reported(scene, modifier_index, name):
    groom = grooms.create_small_groom()
    settings, _ = get_input_address(groom.modifiers[modifier_index], name)
    scenes.insert_keyframes(settings, "value", {1: settings.value, 12: 1.5 * settings.value})
    sightline.hair_cull_add([groom])
    scene.frame_set(7)
    assert sightline.check() == []


def test_particle_conversion_has_the_rendered_children(scene):
    emitter = grooms.create_emitter()
    settings = emitter.particle_systems[0].settings
    settings.child_type, settings.child_percent, settings.rendered_child_count = "SIMPLE", 1, 10
    render = scene.render
    render.use_simplify, render.simplify_child_particles, render.simplify_child_particles_render = (
        True,
        0.1,
        0.5,
    )
    scenes.create_collection("Off", emitter).hide_viewport = emitter.hide_viewport = True
    (groom,) = sightline.hair_cull_add([emitter])
    assert len(groom.data.curves) == settings.count * 5


@pytest.mark.parametrize("feature", ["wind", "short children", "spiral"])
def test_particle_conversion_matches_the_conversion_operator(feature):
    emitter = grooms.create_emitter()
    emitter.location, emitter.rotation_euler, emitter.scale = (1, 2, 3), (0.3, 0, 1), (1, 2, 0.5)
    settings = emitter.particle_systems[0].settings
    settings.child_type, settings.child_percent, settings.rendered_child_count = "INTERPOLATED", 3, 3
    settings.display_step = settings.render_step
    settings.child_length = 0.4 if feature == "short children" else 1.0
    settings.kink = "SPIRAL" if feature == "spiral" else "NO"
    if feature == "wind":
        bpy.ops.object.effector_add(type="WIND")
    scenes.select_objects(emitter)
    bpy.ops.curves.convert_from_particle_system()
    expected = [point.position[:] for point in bpy.context.object.data.points]
    (groom,) = sightline.hair_cull_add([emitter])
    assert np.allclose([point.position[:] for point in groom.data.points], expected, atol=1e-4)


def test_converted_hair_follows_the_keyed_visibility_of_its_emitter(scene):
    emitter = grooms.create_emitter()
    scenes.insert_keyframes(emitter, "hide_render", {1: True, 5: False})
    (groom,) = sightline.hair_cull_add([emitter])
    assert len(groom.data.curves) == 20
    scenes.create_sky((0, 0, 1))
    camera = scenes.create_camera((0, -5, 0))
    sightline.set_inputs(sightline.hair_settings(groom), {"Enabled": False})
    assert scenes.get_color_mask(scenes.render_image(frame=1), 2).all()
    assert len(grooms.read_rendered_roots(groom, frame=5)) == 20
    assert not groom.hide_render
    sightline.hair_cull_remove([emitter])
    assert set(scene.objects) == {emitter, camera}


def link_groom(scene, groom, path):
    """Replace the groom and its body with linked ones. The file also gets a copy of the key light."""
    scenes.move_to_library(scenes.create_collection("Bear", groom, groom.parent), path)
    return next(obj for obj in scene.objects if obj.type == "CURVES")


def instance_collection(scene, _):
    bpy.ops.object.collection_instance_add(collection="Bear", location=(3, 0, 0))


@pytest.mark.parametrize("edit", [instance_collection, lambda *_: add_mirror()], ids=["instance", "mirror"])
def test_linked_groom_follows_the_scene_that_shows_it(scene, groom, tmp_path, edit):
    groom = link_groom(scene, groom, tmp_path / "bear.blend")
    assert len(grooms.read_rendered_roots(groom)) == 600, "no refresh has seen this scene"
    sightline.refresh()
    assert count_far_strands(groom) < count_all_far_strands(groom)
    edit(scene, groom)
    assert sightline.check()[0].fix == "sightline.refresh"
    sightline.refresh()
    assert count_far_strands(groom) == count_all_far_strands(groom)
    sightline.bake()
    assert assert_writes_nothing(lambda: (sightline.refresh(), sightline.check()))[1] == []


@pytest.mark.parametrize("is_overridden", [False, True])
def test_linked_groom_ignores_the_motion_blur_bake_of_its_own_file(scene, groom, tmp_path, is_overridden):
    scene.render.use_motion_blur, scene.frame_end = True, 2
    sightline.bake()
    groom = link_groom(scene, groom, tmp_path / "bear.blend")
    if is_overridden:
        bpy.data.collections["Bear"].override_hierarchy_create(
            scene, scene.view_layers[0], do_fully_editable=True
        )
        groom = next(obj for obj in scene.objects if obj.type == "CURVES" and obj.override_library)
    scenes.create_camera((0, 7, 1))
    sightline.refresh()
    assert len(grooms.read_rendered_roots(groom)) == 600
    if is_overridden:
        assert sightline.bake() == [f'The motion blur cull of "{groom.name}"']
        bpy.ops.wm.save_as_mainfile(filepath=str(path := tmp_path / "shot.blend"))
        bpy.ops.wm.open_mainfile(filepath=str(path))
        scene = bpy.context.scene
        groom = next(obj for obj in scene.objects if obj.type == "CURVES" and obj.override_library)
        assert count_far_strands(groom) == count_all_far_strands(groom), "the camera is on the far side"
        assert len(grooms.read_rendered_roots(groom)) < 600
    assert sightline.check() == []
    scene.render.use_motion_blur = False
    assert len(grooms.read_rendered_roots(groom)) < 600


def test_groom_that_is_only_instanced_is_not_culled_until_baked(scene, groom):
    collection = scenes.create_collection("Bear", groom, groom.parent)
    instance_collection(scene, groom)
    scene.collection.children.unlink(collection)
    assert "instance" in sightline.check()[0].message
    sightline.refresh()
    assert len(grooms.read_rendered_roots(groom)) == 600


def test_vector_pass_has_the_same_strands_on_adjacent_frames(scene, groom):
    scenes.insert_keyframes(groom.parent, "rotation_euler", {1: (0, 0, 0), 3: (0, 0, 0.4)})
    scene.frame_end, scene.view_layers.new("Motion").use_pass_vector = 3, True
    sightline.refresh()
    assert len(grooms.read_rendered_roots(groom)) == 600
    sightline.bake()
    first, *others = (grooms.read_rendered_roots(groom, frame=frame) for frame in (0, 1, 3, 4))
    assert len(first) < 600 and all(np.array_equal(first, each) for each in others)
    assert sightline.check() == []


def read_color_attribute(emitter, tree):
    colors = emitter.data.color_attributes.new("Coat", "BYTE_COLOR", "CORNER")
    for loop in emitter.data.loops:
        is_right = emitter.data.vertices[loop.vertex_index].co.x > 0
        colors.data[loop.index].color = (0.5, 0.1, 0, 1) if is_right else (0, 0.2, 0.8, 1)
    (node := tree.nodes.new("ShaderNodeVertexColor")).layer_name = "Coat"
    return node.outputs["Color"]


def read_generated(_, tree):
    return tree.nodes.new("ShaderNodeTexCoord").outputs["Generated"]


def read_implicit_generated(_, tree):
    return tree.nodes.new("ShaderNodeTexGradient").outputs["Color"]


def read_second_uv_map(emitter, tree):
    uv_map = emitter.data.uv_layers.new(name="Second")
    uv_map.active_render = True
    for item in uv_map.uv:
        item.vector = item.vector.yx
    return tree.nodes.new("ShaderNodeTexCoord").outputs["UV"]


@pytest.mark.parametrize(
    "read_input", [read_color_attribute, read_generated, read_implicit_generated, read_second_uv_map]
)
def test_converted_hair_keeps_what_its_shader_reads_from_the_emitter(scene, read_input):
    emitter = grooms.create_emitter()
    emitter.data.transform(Matrix.Translation((0.3, 0, 0)))
    settings = emitter.particle_systems[0].settings
    settings.child_type, settings.rendered_child_count, settings.radius_scale = "SIMPLE", 5, 0.2
    tree = (material := scenes.create_material((1, 1, 1), emissive=True)).node_tree
    tree.links.new(read_input(emitter, tree), tree.nodes["Principled BSDF"].inputs["Emission Color"])
    emitter.data.materials[0], scene.cycles.samples, scene.cycles.max_bounces = material, 1, 0
    scenes.create_camera((0, -4, 0))
    expected, before = scenes.render_image(), capture_snapshot()
    (groom,) = sightline.hair_cull_add([emitter], "CLASSIC")
    sightline.set_inputs(sightline.hair_settings(groom), {"Occlusion": False, "Frustum Falloff": 1.0})
    assert (np.abs(scenes.render_image() - expected).max(axis=2) > 0.02).mean() < 0.002
    sightline.hair_cull_remove([emitter])
    assert find_differences(before) == {}
