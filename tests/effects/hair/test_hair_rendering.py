"""The SAFE preset compared with the unculled render, in scenes where simpler culling methods fail."""

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.nodes.sockets import get_input_path
from bl_ext.user_default.sightline.addon.core.numeric.image_metrics import MAX_BAD_TILE_FRACTION
from bl_ext.user_default.sightline.addon.core.scene.rna.application import suspend_handlers
from support import grooms, scenes


@pytest.fixture(autouse=True)
def increased_resolution(scene):
    """Provide enough tiles for the bad tile fraction to be meaningful."""
    scene.render.resolution_x, scene.render.resolution_y = 240, 160


def assert_cull_preserves_image(groom, max_kept_fraction=1.0):
    full_count, references = grooms.count_strands(groom), grooms.render_references()
    sightline.hair_cull_add([groom])
    assert grooms.count_strands(groom) <= max_kept_fraction * full_count
    assert grooms.measure_bad_tile_fraction(references) <= MAX_BAD_TILE_FRACTION
    return references


@pytest.mark.slow
def test_procedural_groom():
    groom = grooms.create_sphere_groom()
    references = assert_cull_preserves_image(groom, 0.75)
    groom.hide_render = True
    assert grooms.measure_bad_tile_fraction(references) > 0.1, "the metric must detect missing fur"


@pytest.mark.slow
def test_high_sample_count_preserves_image(scene):
    thick_profile = grooms.PROFILE[0], {"Radius": 0.006}
    groom = grooms.create_sphere_groom([grooms.INTERPOLATE, thick_profile, grooms.CLUMP, grooms.FRIZZ])
    scene.render.resolution_x = scene.render.resolution_y = 64
    scene.camera.data.lens, scene.cycles.samples = 90, 256
    references = assert_cull_preserves_image(groom, 0.75)
    cull = sightline.hair_settings(groom)
    groom.driver_remove(get_input_path(cull, "Samples"))
    sightline.set_inputs(cull, {"Samples": 16})
    # The add-on would restore the driver before the render.
    with suspend_handlers(("render_init", "render_pre")):
        bad_tile_fraction = grooms.measure_bad_tile_fraction(references)
    assert bad_tile_fraction > MAX_BAD_TILE_FRACTION, "thinning for 16 samples must be detected at 256"


@pytest.mark.slow
def test_groom_without_modifiers():
    assert_cull_preserves_image(grooms.create_sphere_groom((), guide_count=30000), 0.75)


@pytest.mark.slow
def test_quick_fur_is_thinned_before_generation(scene):
    scenes.create_sky((0.5, 0.5, 0.5))
    scenes.create_camera((0, -6, 1))
    scenes.create_primitive("uv_sphere")
    bpy.ops.object.quick_fur(density="HIGH", radius=0.002)
    groom = next(obj for obj in scene.objects if obj.type == "CURVES")
    assert_cull_preserves_image(groom, 0.75)
    assert sightline.get_input(sightline.hair_settings(groom), "Before Generator")
    assert "sightline_before" not in grooms.get_evaluated_curves(groom).attributes, (
        "thinning ran after the generator"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("location", "settings"),
    [
        ((0.9, -2.4, 0), {"lens": 70}),
        ((0, -7, 0), {"type": "ORTHO", "ortho_scale": 1.6, "shift_x": 0.45}),
        ((0, -4, 0), {"shift_y": 0.5, "shift_x": -0.3, "sensor_fit": "VERTICAL"}),
    ],
    ids=["close", "orthographic", "shifted"],
)
def test_groom_partly_in_frame(location, settings):
    groom = grooms.create_sphere_groom()
    scenes.create_camera(location, (location[0], 0, 0), **settings)
    assert_cull_preserves_image(groom, 0.7)


@pytest.mark.slow
def test_portrait_frame_with_wide_pixels_and_depth_of_field(scene):
    groom = grooms.create_sphere_groom()
    scene.render.resolution_x, scene.render.resolution_y, scene.render.pixel_aspect_x = 120, 280, 1.5
    dof = scenes.create_camera((0.6, -3, 0), (0.6, 0, 0), lens=80).data.dof
    dof.use_dof, dof.focus_distance, dof.aperture_fstop = True, 1.0, 0.4
    assert_cull_preserves_image(groom, 0.8)


@pytest.mark.slow
def test_scaled_rotated_and_translated_body():
    groom = grooms.create_sphere_groom()
    groom.parent.scale, groom.parent.rotation_euler, groom.parent.location = (
        (1.6, 0.7, 1),
        (0.4, 0, 2.5),
        (0.5, 1, 0),
    )
    assert_cull_preserves_image(groom, 0.85)


@pytest.mark.slow
def test_body_rotated_by_shape_key():
    groom = grooms.create_sphere_groom()
    body = groom.parent
    body.shape_key_add()
    shape_key = body.shape_key_add()
    for point in shape_key.data:
        point.co.xy = -point.co.xy
    shape_key.value = 1
    grooms.add_surface_deform(groom)
    assert_cull_preserves_image(groom, 0.75)
    assert sightline.get_input(sightline.hair_settings(groom), "Before Generator")
    assert grooms.get_root_positions(groom)[:, 1].mean() < -0.1


@pytest.mark.slow
def test_long_hair_with_occluded_roots():
    body = grooms.create_sphere_groom((), guide_count=1).parent
    rng, curve_parameter = np.random.default_rng(2), np.linspace(0, 1, 12)[None, :, None]
    roots = rng.normal((0, 1, 0), (0.15, 0, 0.15), (3000, 1, 3))
    assert_cull_preserves_image(grooms.create_groom(roots + curve_parameter * (2.4, 0.2, 0.4), body))


@pytest.mark.slow
def test_fur_visible_only_in_reflection():
    groom = grooms.create_sphere_groom()
    mirror = scenes.create_material((0.9, 0.9, 0.9), Metallic=1.0, Roughness=0.0)
    scenes.create_primitive("plane", (0, 3, 0), (3, 3, 3), mirror, rotation=(np.pi / 2, 0, 0))
    scenes.create_camera((1.5, 1.8, 0.3), (1.1, 3, 0.2), lens=35)
    assert_cull_preserves_image(groom)


@pytest.mark.slow
def test_fur_visible_only_as_shadow():
    groom = grooms.create_sphere_groom()
    scenes.create_camera((2.2, 1.9, 1.2), (1.5, 1.2, -1.15))
    assert_cull_preserves_image(groom, 0.6)


@pytest.mark.slow
def test_transparent_body_does_not_occlude():
    groom = grooms.create_sphere_groom((grooms.INTERPOLATE, grooms.PROFILE))
    groom.parent.data.materials[0] = scenes.create_material((1, 1, 1), Alpha=0.05)
    assert_cull_preserves_image(groom)


@pytest.mark.slow
def test_first_frame_after_a_camera_cut(scene):
    groom = grooms.create_sphere_groom()
    for frame, camera in ((1, scene.camera), (5, scenes.create_camera((0, 7, 1)))):
        scene.timeline_markers.new("Cut", frame=frame).camera = camera
    scene.frame_set(5)
    references = grooms.render_references()
    scene.frame_set(1)
    sightline.hair_cull_add([groom])
    scene.frame_set(5)
    assert grooms.measure_bad_tile_fraction(references) <= MAX_BAD_TILE_FRACTION


@pytest.mark.slow
def test_frozen_groom():
    groom = grooms.create_sphere_groom()
    references = assert_cull_preserves_image(groom)
    sightline.hair_freeze([groom])
    assert grooms.measure_bad_tile_fraction(references) <= MAX_BAD_TILE_FRACTION


@pytest.mark.slow
@pytest.mark.parametrize("time_scale", [1, 3], ids=["plain", "stretched time"])
def test_motion_blur_culls_nothing_until_baked(scene, time_scale):
    groom = grooms.create_sphere_groom()
    scene.render.use_motion_blur, scene.frame_end, scene.render.frame_map_old = True, 3, 100 * time_scale
    scenes.insert_keyframes(
        groom.parent, "rotation_euler", {time_scale: (0, 0, 0), 3 * time_scale: (0, 0, 1.2)}
    )
    scene.frame_set(2)
    full_count, references = grooms.count_strands(groom), grooms.render_references()
    sightline.hair_cull_add([groom])
    assert grooms.count_strands(groom) == full_count
    assert "motion blur" in sightline.check()[0].message
    sightline.bake()
    assert sightline.check() == []
    assert grooms.measure_bad_tile_fraction(references) <= MAX_BAD_TILE_FRACTION
    strand_ids = []
    for frame, subframe in ((1, 0.75), (2, 0.0), (2, 0.25)):
        scene.frame_set(frame, subframe=subframe)
        strand_ids.append(grooms.get_points_by_id(groom).keys())
    assert strand_ids[0] == strand_ids[1] == strand_ids[2]
    assert len(strand_ids[0]) < 0.85 * full_count
    scene.frame_set(9)
    assert grooms.count_strands(groom) == full_count, "outside the baked range"
    scene.camera.location.x = 4
    assert "has changed" in sightline.check()[0].message


def test_random_value_per_strand_is_preserved(scene):
    curve_parameter = np.linspace(0, 1, 3)[None, :, None]
    roots = np.array([[(x, 0, -1)] for x in np.linspace(-30, 3, 89)])
    groom = grooms.create_groom(roots + curve_parameter * (0, 0, 2), radius=0.15)
    tree = (material := scenes.create_material((1, 1, 1), emissive=True)).node_tree
    info = tree.nodes.new("ShaderNodeHairInfo")
    tree.links.new(info.outputs["Random"], tree.nodes["Principled BSDF"].inputs["Emission Strength"])
    groom.data.materials[0] = material
    scenes.create_camera((0, -8, 0))
    before = scenes.render_image()
    sightline.hair_cull_add([groom], "CLASSIC")
    assert grooms.count_strands(groom) < 30
    assert before[80, 20:-20].std() > 0.2
    assert np.abs(scenes.render_image() - before)[80, 20:-20].max() < 0.01


@pytest.mark.slow
def test_particle_hair_is_converted_and_restored(scene):
    body = grooms.create_sphere_groom((), guide_count=1).parent
    settings = body.modifiers.new("Hair", "PARTICLE_SYSTEM").particle_system.settings
    settings.type, settings.count, settings.hair_length, settings.child_type = (
        "HAIR",
        500,
        0.2,
        "INTERPOLATED",
    )
    settings.rendered_child_count, settings.material = 20, 2
    body.data.materials.append(scenes.create_material((0.8, 0.5, 0.2)))
    references, before = grooms.render_references(), set(scene.objects)
    scenes.select_objects(body)
    bpy.ops.sightline.hair_cull_add()
    (groom,) = set(scene.objects) - before
    assert 2000 < grooms.count_strands(groom) < 10000
    assert grooms.measure_bad_tile_fraction(references) <= MAX_BAD_TILE_FRACTION
    bpy.ops.sightline.hair_cull_remove()
    assert set(scene.objects) == before
    assert body.modifiers["Hair"].show_render


@pytest.mark.eevee
@pytest.mark.parametrize("hair_type", ["STRAND", "STRIP"])
def test_cull_preserves_image_in_eevee(scene, hair_type):
    """EEVEE has no seed, so the second reference uses one more sample."""
    scene.render.engine, scene.render.hair_type, scene.eevee.taa_render_samples = (
        "BLENDER_EEVEE",
        hair_type,
        5,
    )
    groom = grooms.create_sphere_groom([(grooms.INTERPOLATE[0], {"Density": 1200.0}), grooms.PROFILE])
    second_reference, scene.eevee.taa_render_samples = scenes.render_image(), 4
    first_reference = scenes.render_image()
    sightline.hair_cull_add([groom])
    assert grooms.measure_bad_tile_fraction((first_reference, second_reference)) <= 0.0025
