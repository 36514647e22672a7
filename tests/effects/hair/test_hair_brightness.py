"""The brightness correction of widened strands, judged against renders of the full groom."""

import bpy
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.numeric.image_metrics import compute_luminance
from bl_ext.user_default.sightline.addon.core.render.process import render_file
from bl_ext.user_default.sightline.addon.effects.hair import brightness
from bl_ext.user_default.sightline.addon.effects.hair.brightness_table import Correction
from support import grooms, scenes
from support.snapshots import capture_snapshot, find_differences

LABEL = 'The brightness measurement of "Fur"'
STACK = (("Interpolate Hair Curves", {"Density": 4000.0}), ("Set Hair Curve Profile", {"Radius": 0.002}))


@pytest.fixture
def groom(scene):
    """A dense groom that is so small in the frame that it is thinned strongly."""
    scene.render.resolution_x = scene.render.resolution_y = 40
    groom = grooms.create_sphere_groom(STACK, guide_count=300, length=0.25)
    scene.camera.data.lens = 90
    return groom


@pytest.fixture
def measured_grooms(monkeypatch):
    """Replace the renders with fixed factors, and list the grooms that are measured."""
    measured = []
    correction = Correction(0.05, (0.9, 0.8, 0.7))
    monkeypatch.setattr(
        brightness, "measure_correction", lambda groom, *_: measured.append(groom) or correction
    )
    return measured


def add_cull(*objects, preset="SAFE"):
    """The grooms keep their live stacks, so that a bake only measures them."""
    sightline.hair_cull_add(objects, preset)
    sightline.hair_thaw(objects)


def measure_fur_luminance(pixels=None):
    return compute_luminance(scenes.render_image() if pixels is None else pixels)[8:32, 8:32].mean()


def is_corrected(groom):
    return "sightline_dimming" in grooms.get_evaluated_curves(groom).attributes


def set_shader(groom, node_type, *, is_grouped=False, **settings):
    tree = groom.active_material.node_tree
    target = tree.nodes["Material Output"].inputs["Surface"]
    if is_grouped:
        group = bpy.data.node_groups.new("Coat", "ShaderNodeTree")
        group.interface.new_socket("Shader", in_out="OUTPUT", socket_type="NodeSocketShader")
        node = tree.nodes.new("ShaderNodeGroup")
        node.node_tree = group
        tree.links.new(node.outputs[0], target)
        tree, target = group, group.nodes.new("NodeGroupOutput").inputs[0]
    shader = tree.nodes.new(node_type)
    for name, value in settings.items():
        setattr(shader, name, value)
    tree.links.new(shader.outputs[0], target)
    return shader


@pytest.mark.slow
def test_correction_renders_without_addon_and_spares_body(groom, blend_path):
    set_shader(groom, "ShaderNodeBsdfDiffuse", is_grouped=True).inputs["Color"].default_value = (
        0.3,
        0.2,
        0.1,
        1,
    )
    groom.parent.data.materials[0] = groom.active_material
    groom.hide_render = True
    expected_body, groom.hide_render = measure_fur_luminance(), False
    expected = measure_fur_luminance()
    add_cull(groom, preset="FAST")
    uncorrected_error = abs(measure_fur_luminance() - expected)
    assert sightline.bake() == [LABEL]
    bpy.ops.wm.save_mainfile()
    assert abs(measure_fur_luminance(render_file(blend_path).pixels) - expected) < uncorrected_error / 3
    groom.hide_render = True
    assert measure_fur_luminance() == pytest.approx(expected_body, rel=1e-3)


@pytest.mark.slow
def test_principled_hair_has_brightness_of_full_groom(groom):
    set_shader(groom, "ShaderNodeBsdfHairPrincipled", parametrization="MELANIN").inputs[
        "Melanin"
    ].default_value = 0.3
    expected = measure_fur_luminance()
    add_cull(groom)
    sightline.bake()
    assert is_corrected(groom)
    assert measure_fur_luminance() == pytest.approx(expected, rel=0.04)


@pytest.mark.eevee
def test_eevee_has_its_own_measurement(groom, scene):
    scene.render.engine, scene.render.hair_type = "BLENDER_EEVEE", "STRIP"
    groom.data.attributes.new("resolution", "INT", "CURVE").data.foreach_set("value", [1] * 300)
    expected = measure_fur_luminance()
    add_cull(groom)
    assert sightline.bake() == [LABEL]
    assert is_corrected(groom)
    assert measure_fur_luminance() == pytest.approx(expected, rel=0.04)


def test_measurement_thins_more_and_removal_restores_state(groom, measured_grooms, scene):
    scene.render.resolution_percentage = 40
    before = capture_snapshot()
    add_cull(groom)
    assert sightline.check() == []
    strand_count = grooms.count_strands(groom)
    assert sightline.bake() == [LABEL]
    assert grooms.count_strands(groom) < 0.8 * strand_count
    assert (sightline.check(), sightline.bake()) == ([], [])
    tree = groom.active_material.node_tree
    assert tree.get_output_node("ALL").inputs["Surface"].links[0].from_node.type == "BSDF_PRINCIPLED"
    sightline.hair_cull_remove([groom])
    assert find_differences(before) == {}


@pytest.mark.parametrize(
    "edit_groom",
    [
        lambda groom: set_shader(groom, "ShaderNodeBsdfHairPrincipled"),
        lambda groom: groom.data.materials.__setitem__(0, scenes.create_material((1, 1, 1))),
        lambda groom: sightline.set_inputs(groom.modifiers[STACK[1][0]], {"Radius": 0.001}),
    ],
    ids=["shader", "material", "radius"],
)
def test_stale_measurement_is_bypassed_and_reported(groom, measured_grooms, edit_groom):
    add_cull(groom)
    sightline.bake()
    edit_groom(groom)
    scenes.render_image()
    assert not is_corrected(groom)
    assert [LABEL in finding.message for finding in sightline.check()] == [True]
    assert sightline.bake() == [LABEL]
    assert is_corrected(groom)


def test_measurement_applies_only_to_its_render_settings(groom, measured_grooms, scene):
    add_cull(groom)
    sightline.bake()
    for owner, name, value in [
        (scene.cycles_curves, "shape", "THICK"),
        (scene.cycles, "max_bounces", 1),
        (scene.render, "engine", "BLENDER_EEVEE"),
    ]:
        original = getattr(owner, name)
        setattr(owner, name, value)
        scene.update_tag()
        assert not is_corrected(groom)
        setattr(owner, name, original)
        scene.update_tag()
        assert is_corrected(groom)


def test_equal_copies_are_measured_once(groom, measured_grooms):
    copies = [groom, *(grooms.duplicate_object(groom) for _ in range(2))]
    copies[-1].data.materials[0] = scenes.create_material((0.1, 0.1, 0.1))
    add_cull(*copies)
    assert len(sightline.bake()) == 3
    assert len(measured_grooms) == 2
    assert all(map(is_corrected, copies))


def test_material_override_keeps_uncorrected_thinning(groom, measured_grooms, scene):
    scene.view_layers[0].material_override = scenes.create_material((1, 1, 1))
    add_cull(groom)
    sightline.bake()
    assert not is_corrected(groom)


def test_groom_outside_frame_keeps_few_strands(groom, measured_grooms, scene):
    scene.render.resolution_percentage = 400
    scenes.aim_object(scene.camera, (9, 0, 0))
    radius_sum = grooms.read_attribute(groom, "radius").sum()
    add_cull(groom)
    strand_count = grooms.count_strands(groom)
    sightline.bake()
    assert grooms.count_strands(groom) < 0.6 * strand_count
    assert grooms.read_attribute(groom, "radius").sum() == pytest.approx(radius_sum, rel=0.1)


@pytest.mark.slow
def test_library_override_is_corrected_through_local_material(groom, measured_grooms, scene, tmp_path):
    set_shader(groom, "ShaderNodeBsdfHairPrincipled")
    linked = scenes.move_to_library(
        scenes.create_collection("Asset", groom, groom.parent), tmp_path / "asset.blend"
    )
    override = linked.override_hierarchy_create(scene, bpy.context.view_layer, do_fully_editable=True)
    scene.collection.children.unlink(linked)
    (groom,) = (obj for obj in override.objects if obj.type == "CURVES")
    sightline.hair_cull_add([groom])
    sightline.bake()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.revert_mainfile()
    (groom,) = (obj for obj in bpy.context.scene.objects if obj.type == "CURVES")
    assert sightline.check() == []
    assert is_corrected(groom)
    material = groom.evaluated_get(bpy.context.evaluated_depsgraph_get()).material_slots[0].material.original
    group_names = {node.node_tree.name for node in material.node_tree.nodes if node.type == "GROUP"}
    assert group_names == {"Sightline Strand Brightness", "Sightline Strand Random"}
    sightline.hair_cull_remove([groom])
    assert groom.active_material.library is not None
