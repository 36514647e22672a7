"""Hair Cull within the user's modifier stack, verified on the evaluated geometry."""

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector
from support import grooms, scenes
from support.snapshots import capture_snapshot, find_differences


def set_cull_inputs(groom, **values):
    sightline.set_inputs(
        sightline.hair_settings(groom), {name.replace("_", " "): value for name, value in values.items()}
    )


def get_node_warnings(groom):
    grooms.count_strands(groom)
    return " ".join(warning.message for modifier in groom.modifiers for warning in modifier.node_warnings)


@pytest.mark.parametrize("seed", range(4))
def test_classic_preset_matches_facing_and_frustum_tests(scene, seed):
    rng = np.random.default_rng(seed)
    groom = grooms.create_sphere_groom((), guide_count=1500)
    roots, falloff, margin = grooms.get_root_positions(groom), rng.uniform(-0.2, 0.3), rng.uniform(-0.1, 0.1)
    camera_location = rng.normal(size=3)
    camera_location *= 3.5 / np.linalg.norm(camera_location)
    camera_settings = {"type": "ORTHO", "ortho_scale": 2} if seed % 2 else {"lens": 60}
    camera = scenes.create_camera(
        camera_location, rng.normal(size=3) * 0.3, shift_x=rng.uniform(-0.2, 0.2), **camera_settings
    )
    sightline.hair_cull_add([groom], "CLASSIC")
    set_cull_inputs(groom, Facing_Falloff=falloff, Frustum_Falloff=margin)
    kept_roots = {tuple(root) for root in grooms.get_root_positions(groom)}
    for root in roots:
        x, y, _ = world_to_camera_view(scene, camera, Vector(root))
        to_camera = (
            camera.matrix_world.col[2].xyz if seed % 2 else (camera.location - Vector(root)).normalized()
        )
        facing, frame_distance = to_camera.dot(root) + falloff, 0.5 + margin - max(abs(x - 0.5), abs(y - 0.5))
        if abs(facing) > 0.08 and abs(frame_distance) > 1e-4:  # The body is a faceted sphere.
            assert (tuple(root) in kept_roots) == (facing > 0 and frame_distance > 0)
    set_cull_inputs(groom, Occlusion=False, Frustum=False)
    assert grooms.count_strands(groom) == len(roots)


@pytest.mark.parametrize(
    "name",
    [
        "Hair Curves Noise",
        "Smooth Hair Curves",
        "Straighten Hair Curves",
        "Roll Hair Curves",
        "Rotate Hair Curves",
        "Redistribute Curve Points",
        "Trim Hair Curves",
        "Blend Hair Curves",
        "Duplicate Hair Curves",
        "Displace Hair Curves",
        "Braid Hair Curves",
        "Shrinkwrap Hair Curves",
    ],
)
def test_kept_strands_preserve_shape_with_bundled_assets(name):
    groom = grooms.create_sphere_groom(
        (("Interpolate Hair Curves", {"Density": 500.0}), (name, {}), grooms.PROFILE), guide_count=200
    )
    full = grooms.get_points_by_id(groom)
    sightline.hair_cull_add([groom])
    culled = grooms.get_points_by_id(groom)
    assert len(culled) < 0.95 * len(full)
    assert len(culled.keys() & full.keys()) > 0.98 * len(culled)
    assert grooms.measure_displacements(full, culled).max() < 1e-5


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Clump Hair Curves", "Curl Hair Curves"])
@pytest.mark.parametrize("use_existing_map", [False, True])
def test_clumps_are_stable_under_camera_motion(scene, name, use_existing_map):
    groom = grooms.create_sphere_groom(
        (grooms.INTERPOLATE, grooms.PROFILE, (name, {"Existing Guide Map": use_existing_map})),
        guide_count=600,
    )
    full = grooms.get_points_by_id(groom)
    sightline.hair_cull_add([groom])
    front_strands = {
        strand_id: points
        for strand_id, points in grooms.get_points_by_id(groom).items()
        if points is not None and points[0, 1] < -0.2
    }
    assert np.median(grooms.measure_displacements(full, front_strands)) < 0.002, (
        "the limit is 2% of the strand length"
    )
    assert grooms.get_evaluated_curves(groom).materials[0].original == groom.active_material
    scene.camera.location += Vector((0.15, -0.05, 0))
    assert (grooms.measure_displacements(front_strands, grooms.get_points_by_id(groom)) > 1e-3).mean() < 0.02


@pytest.mark.slow
@pytest.mark.parametrize("values", [{"Guide Mask": 0.6}, {"Guide Index": 7}])
def test_clump_guides_match_bundled_group(values):
    groom = grooms.create_sphere_groom(guide_count=600)
    clump = groom.modifiers["Clump Hair Curves"]
    seed_identifiers = [
        item.identifier for item in clump.node_group.interface.items_tree if item.name == "Seed"
    ]
    sightline.set_inputs(
        clump, values | {identifier: 3 + index for index, identifier in enumerate(seed_identifiers)}
    )
    full = grooms.get_points_by_id(groom)
    sightline.hair_cull_add([groom])
    culled = grooms.get_points_by_id(groom)
    assert len(culled) < 0.9 * len(full)
    assert np.median(grooms.measure_displacements(full, culled)) < 0.002


@pytest.mark.slow
@pytest.mark.parametrize(
    ("modifier", "values"),
    [
        ("Interpolate Hair Curves", {"Density": 2000.0}),
        ("Interpolate Hair Curves", {"Seed": 4}),
        ("Interpolate Hair Curves", {"Distribution Method": "Poisson Disk"}),
        ("Clump Hair Curves", {"Guide Distance": 0.3}),
        ("Clump Hair Curves", {"Guide Mask": 0.5}),
    ],
)
def test_input_edits_apply_without_refresh(modifier, values):
    groom = grooms.create_sphere_groom()
    sightline.hair_cull_add([groom])
    sightline.set_inputs(groom.modifiers[modifier], values)
    culled = grooms.get_points_by_id(groom)
    assert "clump map" in sightline.check()[0].message
    sightline.bake()
    assert sightline.check() == []
    sightline.hair_cull_remove([groom])
    full = grooms.get_points_by_id(groom)
    assert len(culled) < 0.9 * len(full)
    assert grooms.measure_displacements(full, culled).max() < 1e-5


@pytest.mark.parametrize("attached", [True, False])
def test_user_density_mask_still_applies(attached):
    groom = grooms.create_sphere_groom(
        (("Interpolate Hair Curves", {"Density": 3000.0, "Density Mask": 0.3}), grooms.PROFILE),
        attached=attached,
    )
    full = grooms.get_points_by_id(groom)
    sightline.hair_cull_add([groom])
    culled = grooms.get_points_by_id(groom)
    assert len(culled.keys() & full.keys()) > 0.9 * len(culled)
    assert (1 / grooms.read_attribute(groom, "sightline_kept")).sum() == pytest.approx(len(full), rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("delete", [False, True])
def test_removing_or_disabling_managed_modifier_preserves_coverage(scene, frozen, delete):
    groom = grooms.create_sphere_groom(
        (("Interpolate Hair Curves", {"Density": 500.0}), grooms.PROFILE, grooms.CLUMP)
    )
    user_modifier_names, radius_sum = (
        set(groom.modifiers.keys()),
        grooms.read_attribute(groom, "radius").sum(),
    )
    for index in range(3 if frozen else 2):
        sightline.hair_cull_remove([groom])
        sightline.hair_cull_add([groom])
        if frozen:
            sightline.hair_freeze([groom])
        managed_modifier = [
            modifier for modifier in groom.modifiers if modifier.name not in user_modifier_names
        ][index]
        if delete:
            groom.modifiers.remove(managed_modifier)
        else:
            managed_modifier.show_viewport = False
        assert grooms.read_attribute(groom, "radius").sum() == pytest.approx(radius_sum, rel=0.15)


@pytest.mark.slow
def test_new_modifier_disables_cull_until_stack_is_synced(blend_path):
    groom = grooms.create_sphere_groom()
    full_count = grooms.count_strands(groom)
    sightline.hair_cull_add([groom])
    grooms.add_modifier(groom, "Blend Hair Curves")
    assert grooms.count_strands(groom) == full_count
    assert "has not seen" in sightline.check()[0].message
    bpy.ops.wm.save_mainfile()
    assert groom.modifiers.keys()[-3:] == ["Blend Hair Curves", "Sightline Cull", "Sightline Finish"]
    assert grooms.count_strands(groom) < 0.8 * full_count
    assert sightline.check() == []


def test_strand_count_follows_resolution_change(scene):
    groom = grooms.create_sphere_groom()
    sightline.hair_cull_add([groom])
    initial_count = grooms.count_strands(groom)
    scene.render.resolution_percentage = 400
    assert grooms.count_strands(groom) > 1.3 * initial_count


def add_groom_instance(scene, groom):
    bpy.ops.object.collection_instance_add(
        collection=scenes.create_collection("Herd", groom).name, location=(3, 0, 0)
    )
    sightline.refresh()


@pytest.mark.parametrize(
    ("edit_scene", "reason"),
    [
        (lambda scene, _: setattr(scene.camera.data, "type", "PANO"), "panoramic"),
        (lambda scene, _: setattr(scene.render, "use_multiview", True), "stereo"),
        (lambda scene, _: setattr(scene, "camera", None), "no camera"),
        (add_groom_instance, "instances"),
    ],
)
def test_unsupported_setup_keeps_all_strands_and_warns(scene, edit_scene, reason):
    groom = grooms.create_sphere_groom((), guide_count=500)
    sightline.hair_cull_add([groom])
    assert f"{grooms.count_strands(groom)} of about 500 strands" in get_node_warnings(groom)
    edit_scene(scene, groom)
    assert grooms.count_strands(groom) == 500
    assert reason in get_node_warnings(groom)


def test_override_camera(scene):
    groom = grooms.create_sphere_groom(())
    override_camera = scene.camera
    scenes.create_camera((0, 7, 0))
    sightline.hair_cull_add([groom])
    assert grooms.get_root_positions(groom)[:, 1].mean() > 0.15
    set_cull_inputs(groom, Camera=override_camera)
    assert grooms.get_root_positions(groom)[:, 1].mean() < -0.15


def test_vertex_group_is_protected():
    groom = grooms.create_sphere_groom(())
    back_strand_count = (grooms.get_root_positions(groom)[:, 1] > 0.8).sum()
    body = groom.parent
    body.vertex_groups.new(name="Mane").add(
        [vertex.index for vertex in body.data.vertices if vertex.co.y > 0.7], 1, "ADD"
    )
    sightline.hair_cull_add([groom])
    assert (grooms.get_root_positions(groom)[:, 1] > 0.8).sum() < 0.3 * back_strand_count
    set_cull_inputs(groom, Protect="Mane")
    assert (grooms.get_root_positions(groom)[:, 1] > 0.8).sum() == back_strand_count
    assert sightline.check() == []
    set_cull_inputs(groom, Protect="Main")
    (finding,) = sightline.check()
    assert 'protects "Main"' in finding.message and finding.fix == "sightline.hair_protect"
    with pytest.raises(RuntimeError, match='"Tail"'):
        bpy.ops.sightline.hair_protect(groom=groom.name, area="Tail")
    bpy.ops.sightline.hair_protect(groom=groom.name, area="Mane")
    assert (grooms.get_root_positions(groom)[:, 1] > 0.8).sum() == back_strand_count


@pytest.mark.slow
def test_debug_view_shows_occluded_fur_in_red(scene):
    groom = grooms.create_sphere_groom()
    sightline.hair_cull_add([groom])
    set_cull_inputs(groom, Debug=True, Camera=scene.camera)
    scenes.create_camera((0, 7, 1))
    red, green, _ = scenes.render_image()[50:70, 70:90].mean(axis=(0, 1))
    assert red > 4 * green


def test_mirror_added_later_is_reported():
    sightline.hair_cull_add([grooms.create_sphere_groom(())])
    scenes.create_primitive(
        "plane", (0, 3, 0), (3, 3, 3), scenes.create_material((1, 1, 1), Metallic=1.0, Roughness=0.0)
    )
    assert "mirror" in sightline.check()[0].message
    sightline.refresh()
    assert sightline.check() == []


@pytest.mark.slow
def test_stale_frozen_groom_is_reported():
    groom = grooms.create_sphere_groom()
    sightline.hair_cull_add([groom])
    sightline.hair_freeze([groom])
    assert sightline.check() == []
    groom.data.points[7].position.z += 0.05
    assert "no longer matches" in sightline.check()[0].message
    sightline.bake()
    assert sightline.check() == []


@pytest.mark.slow
def test_animated_stack_is_not_frozen():
    groom = grooms.create_sphere_groom()
    sightline.hair_cull_add([groom])
    generator = groom.modifiers["Interpolate Hair Curves"]
    seed = generator.node_group.interface.items_tree["Seed"]
    getattr(generator.properties.inputs, seed.identifier).driver_add("value").driver.expression = "frame"
    before = capture_snapshot()
    with pytest.raises(sightline.SightlineError, match="animated"):
        sightline.hair_freeze([groom])
    assert find_differences(before) == {}


@pytest.mark.slow
def test_add_is_idempotent_and_removal_restores_state():
    groom = grooms.create_sphere_groom()
    groom.data.materials[0].node_tree.nodes.new("ShaderNodeBsdfHairPrincipled")
    scenes.select_objects(groom)
    before = capture_snapshot()
    bpy.ops.sightline.hair_cull_add()
    after_add = capture_snapshot()
    bpy.ops.sightline.hair_cull_add()
    assert find_differences(after_add) == {}
    bpy.ops.sightline.hair_freeze()
    bpy.ops.sightline.hair_thaw()
    bpy.ops.sightline.hair_freeze()
    bpy.ops.sightline.hair_cull_remove()
    assert find_differences(before) == {}


@pytest.mark.parametrize("deleted", [False, True])
def test_particle_systems_preserve_visibility_and_are_restored(scene, deleted):
    body = scenes.create_primitive("uv_sphere")
    for show_render in (True, False):
        modifier = body.modifiers.new("Hair", "PARTICLE_SYSTEM")
        modifier.particle_system.settings.type, modifier.show_render = "HAIR", show_render
    before = capture_snapshot()
    converted = sightline.hair_cull_add([body])
    assert sorted(groom.hide_render for groom in converted) == [False, True]
    if deleted:
        bpy.data.batch_remove([*converted, *(groom.data for groom in converted)])
        assert "has lost" in sightline.check()[0].message
        sightline.refresh()
    else:
        sightline.hair_cull_remove(converted[:1])
    assert find_differences(before) == {}


def test_mesh_is_rejected_without_partial_changes():
    groom = grooms.create_sphere_groom(())
    before = capture_snapshot()
    with pytest.raises(sightline.SightlineError, match='"Sphere" is not hair'):
        sightline.hair_cull_add([groom, groom.parent])
    assert find_differences(before) == {}
