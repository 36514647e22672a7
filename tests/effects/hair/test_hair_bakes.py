"""Hair Cull's bakes as a worker process and the bypass use them, and in scenes that share a groom."""

import pickle

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon import registry
from bl_ext.user_default.sightline.addon.core.baking.dirty_tracking import BakeState
from bl_ext.user_default.sightline.addon.core.baking.states import BakeStates
from bl_ext.user_default.sightline.addon.core.baking.tasks import run_task
from bl_ext.user_default.sightline.addon.core.nodes.sockets import get_input_address
from bl_ext.user_default.sightline.addon.core.scene.rna.curves import ATTRIBUTE_LAYOUTS
from bl_ext.user_default.sightline.addon.core.transaction import Transaction
from bl_ext.user_default.sightline.addon.effects.hair import evaluation, stack
from mathutils import Matrix
from support import grooms, scenes
from support.snapshots import capture_snapshot, find_differences

GENERATOR = "Interpolate Hair Curves"


def get_bake(label_part, scene=None):
    (bake,) = (each for each in registry.get_bakes(scene or bpy.context.scene) if label_part in each.label)
    return bake


def set_bypassed(bake, is_bypassed):
    with Transaction():
        bake.set_bypassed(is_bypassed)


def create_blurred_groom(scene):
    scene.render.use_motion_blur, scene.frame_end = True, 2
    return sightline.hair_cull_add([grooms.create_sphere_groom((), guide_count=600)])[0]


@pytest.mark.slow
@pytest.mark.parametrize("label_part", ["frozen", "clump map", "motion blur", "instance"])
def test_result_is_computed_without_changes_and_stored_without_evaluation(
    scene, tmp_path, monkeypatch, label_part
):
    (groom,) = sightline.hair_cull_add([grooms.create_small_groom()])
    scene.render.use_motion_blur, scene.frame_end = label_part == "motion blur", 2
    if label_part == "frozen":
        sightline.hair_freeze([groom])
    if label_part == "instance":
        bpy.ops.object.collection_instance_add(collection=scenes.create_collection("Bear", groom).name)
        sightline.refresh()
    sightline.set_inputs(groom.modifiers[GENERATOR], {"Seed": 3})
    before, bake = capture_snapshot(), get_bake(label_part)
    assert bake.get_stale_reason() and bake.compute_probe([1, 2])
    pickled = pickle.dumps(run_task(bake.iter_compute_steps(tmp_path)))
    assert find_differences(before) == {}
    bake = get_bake(label_part)
    with monkeypatch.context() as patch, Transaction():
        patch.setattr(evaluation, "open_render_depsgraph", None)
        bake.apply_result(pickle.loads(pickled))
    assert get_bake(label_part).get_stale_reason() is None


@pytest.mark.slow
def test_bypassed_frozen_groom_renders_the_live_stack():
    groom = grooms.create_small_groom()
    frozen_roots = grooms.read_rendered_roots(groom)
    original, scaled = groom.parent.data, groom.parent.data.copy()
    scaled.transform(Matrix.Scale(1.02, 4))
    groom.parent.data = scaled  # Only the add-on notices an edit to the surface.
    live_roots = grooms.read_rendered_roots(groom)
    groom.parent.data = original
    sightline.hair_freeze(sightline.hair_cull_add([groom]))
    groom.parent.data = scaled
    for is_bypassed, expected in ((True, live_roots), (False, frozen_roots)):
        set_bypassed(get_bake("frozen"), is_bypassed)
        roots = set(map(tuple, grooms.read_rendered_roots(groom)))
        assert roots < set(map(tuple, expected)) and len(roots) > 0.2 * len(expected)


@pytest.mark.slow
def test_camera_and_pose_leave_the_frozen_groom_current(scene):
    groom = grooms.create_small_groom()
    grooms.add_surface_deform(groom)
    sightline.hair_freeze(sightline.hair_cull_add([groom]))
    scene.camera.location.x, groom.parent.location.z = 2, 1
    bpy.context.view_layer.update()
    assert BakeStates().get_state(get_bake("frozen")) is BakeState.CURRENT
    edits = (
        lambda: sightline.set_inputs(groom.modifiers[GENERATOR], {"Seed": 3}),
        lambda: setattr(groom.data.points[7], "position", (0, 0, 2)),
        lambda: setattr(groom.parent.data.vertices[0], "co", (0, 0, 2)),
        lambda: groom.parent.modifiers.new("Round", "SUBSURF"),
    )
    for edit in edits:
        BakeStates().set_state(get_bake("frozen"), BakeState.CURRENT)
        edit()
        bpy.context.view_layer.update()
        assert BakeStates().get_state(get_bake("frozen")) is BakeState.DIRTY


def test_each_scene_has_its_own_motion_blur_bake(scene):
    groom, front_camera = create_blurred_groom(scene), scene.camera
    scenes.create_camera((0, 7, 1))
    other, scene.camera = scene.copy(), front_camera
    other.frame_start, other.frame_end, other.frame_current, other.render.motion_blur_shutter = 5, 7, 6, 0.3
    for each in (scene, other):
        assert sightline.bake(scene=each)
    assert sightline.check() == sightline.check(scene=other) == []
    front_roots, back_roots = (grooms.read_rendered_roots(groom, each) for each in (scene, other))
    assert front_roots[:, 1].mean() < -0.05 and back_roots[:, 1].mean() > 0.05
    before = capture_snapshot()
    set_bypassed(get_bake("motion blur", other), True)
    assert not get_bake("motion blur", scene).is_bypassed()
    assert [len(grooms.read_rendered_roots(groom, each)) for each in (scene, other)] == [
        len(front_roots),
        600,
    ]
    set_bypassed(get_bake("motion blur", other), False)
    assert find_differences(before) == {}


def test_motion_blur_bake_reads_the_settings_of_eevee(scene):
    """The render depsgraph's own engine would select the sample count of Cycles."""
    create_blurred_groom(scene)

    def bake_fractions(engine, sample_count, hair_type="STRIP"):
        scene.render.engine, scene.render.hair_type = engine, hair_type
        scene.cycles.samples = sample_count if engine == "CYCLES" else 16
        scene.eevee.taa_render_samples = 16 if engine == "CYCLES" else sample_count
        return run_task(get_bake("motion blur").iter_compute_steps(None)).rows["sightline_keep"]

    expected = bake_fractions("CYCLES", 256)
    assert np.array_equal(bake_fractions("BLENDER_EEVEE", 256), expected)
    assert bake_fractions("BLENDER_EEVEE", 16).sum() < expected.sum()
    assert bake_fractions("BLENDER_EEVEE", 256, "STRAND").sum() > expected.sum()


def test_motion_blur_bake_of_revision_1_is_still_used(scene):
    groom = create_blurred_groom(scene)
    sightline.bake()
    expected, cull = grooms.read_rendered_roots(groom), sightline.hair_settings(groom)
    record = sightline.get_input(cull, "Shutter Bake")["sightline"]["shutter"]
    _, probe_count, *record["timing"] = record.pop("entries")["0"]
    sightline.set_inputs(cull, {"Shutter Probes": int(probe_count), "Shutter Table": ""})
    sightline.refresh()
    assert np.array_equal(grooms.read_rendered_roots(groom), expected)
    assert len(expected) < 600 and sightline.check() == []


@pytest.mark.parametrize("location", ["modifier", "node group"])
def test_probe_detects_a_missing_python_driver(location):
    groom = grooms.create_small_groom()
    if location == "modifier":
        driver = get_input_address(groom.modifiers[GENERATOR], "Seed")[0].driver_add("value").driver
    else:
        tree = groom.modifiers[GENERATOR].node_group
        driver = tree.nodes.new("ShaderNodeValue").outputs[0].driver_add("default_value").driver
    # Auto-run is off, and this name is among those that a driver may then call.
    driver.expression = "hypot(3, 4)"
    sightline.hair_cull_add([groom])
    expected = get_bake("clump map").compute_probe([1])
    assert get_bake("clump map").compute_probe([1]) == expected
    driver.expression = "missing_function(3, 4)"
    bpy.context.view_layer.update()
    assert get_bake("clump map").compute_probe([1]) != expected


@pytest.mark.slow
def test_operations_share_render_depsgraphs_among_grooms(scene, monkeypatch):
    first, opened = grooms.create_sphere_groom(((GENERATOR, {"Density": 20.0}), grooms.CLUMP), 20), []
    all_grooms = [first, *(grooms.duplicate_object(first) for _ in range(6))]
    scene.render.use_motion_blur, scene.frame_end = True, 1
    open_depsgraph = evaluation.open_render_depsgraph
    monkeypatch.setattr(
        evaluation,
        "open_render_depsgraph",
        lambda *args, **kwargs: opened.append(1) or open_depsgraph(*args, **kwargs),
    )
    operations = (
        (lambda: sightline.hair_cull_add(all_grooms), 1),
        # Two for the cache that the copies share, one for the brightness and one for the motion blur.
        (sightline.bake, 4),
        (sightline.check, 3),
        (sightline.refresh, 0),
        (lambda: sightline.hair_freeze(all_grooms), 2),
        (lambda: sightline.hair_thaw(all_grooms), 1),
        (lambda: sightline.hair_cull_remove(all_grooms), 0),
    )
    for operation, expected_count in operations:
        opened.clear()
        operation()
        assert len(opened) == expected_count


def test_frozen_groom_keeps_curve_types_and_attributes():
    groom = grooms.create_sphere_groom((), guide_count=8)
    curves, rng = groom.data, np.random.default_rng(3)
    for index, curve_type in enumerate(("POLY", "BEZIER", "NURBS")):
        curves.set_types(type=curve_type, indices=[index])
    for data_type, (property_name, shape) in ATTRIBUTE_LAYOUTS.items():
        values = rng.integers(0, 2, 8 * int(np.prod(shape))).tolist()
        curves.attributes.new(data_type, data_type, "CURVE").data.foreach_set(property_name, values)
    sightline.hair_freeze(sightline.hair_cull_add([groom]))
    frozen = stack.find_cache(groom).data
    assert [len(each.points) for each in frozen.curves] == [len(each.points) for each in curves.curves]
    for attribute in (each for each in curves.attributes if not each.name.startswith(".")):
        property_name, _ = ATTRIBUTE_LAYOUTS[attribute.data_type]
        actual, expected = (
            [np.array(getattr(item, property_name)) for item in each.attributes[attribute.name].data]
            for each in (frozen, curves)
        )
        assert attribute.name == "resolution" or np.allclose(actual, expected), attribute.name
