"""Random sequences of user edits and Sightline operators."""

import random
from contextlib import suppress

import bpy
import pytest
from bl_ext.user_default import sightline
from support import combined_scene, scenes
from support.snapshots import capture_snapshot, find_differences

ops = bpy.ops.sightline
SPECIAL_NAMES = ('a"b', "#1 / \\", "毛皮", "x" * 70, "Wall", "'); import os")


def select_random_objects(rng, predicate=lambda obj: True):
    """Select 1 or 2 selectable objects that satisfy `predicate`, and return the active object."""
    bpy.context.view_layer.update()
    candidates = sorted(
        (obj for obj in bpy.context.selectable_objects if predicate(obj)), key=lambda obj: obj.name
    )
    scenes.select_objects(*rng.sample(candidates, min(len(candidates), rng.choice((1, 1, 2)))))
    return bpy.context.object


def make_role_predicate(role):
    return lambda obj: role in obj.get("sightline", ())


def is_mesh(obj):
    return obj.type == "MESH"


def choose_face(rng):
    return rng.choice(("NEG_Y", "POS_X"))


def make_operator_step(predicate, operator, **options):
    """Return a step that calls `operator`. A refusal must change nothing, and a traceback propagates."""

    def run_step(rng):
        select_random_objects(rng, predicate)
        # Bakes commit separately, so those before a refused one remain.
        is_atomic = operator.idname_py().startswith("sightline") and not operator.idname_py().endswith(
            ("bake", "fade")
        )
        before = is_atomic and operator.poll() and capture_snapshot(reads_groups=False)
        try:
            if operator.poll():
                operator(
                    **{name: value(rng) if callable(value) else value for name, value in options.items()}
                )
        except RuntimeError as error:
            if "Traceback" in str(error):
                raise
            assert not before or find_differences(before, capture_snapshot(reads_groups=False)) == {}

    run_step.__name__ = operator.idname_py()
    return run_step


def edit_object(rng):
    if obj := select_random_objects(rng):
        obj.location.x += rng.random()
        obj.hide_render = rng.random() < 0.1


def rename_data_block(rng):
    data_collection = rng.choice(
        (bpy.data.objects, bpy.data.materials, bpy.data.collections, bpy.data.node_groups)
    )
    if blocks := [
        block
        for block in data_collection
        if not block.name.startswith("Sightline") and block.name != "Meadow"
    ]:
        rng.choice(blocks).name = rng.choice(SPECIAL_NAMES)


def undo_step(rng):
    if bpy.ops.ed.undo.poll():
        bpy.ops.ed.undo()
    if rng.random() < 0.5 and bpy.ops.ed.redo.poll():
        bpy.ops.ed.redo()


def reload_file(rng):
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.revert_mainfile()


def copy_scene(rng):
    if len(bpy.data.scenes) < 3:
        bpy.ops.scene.new(type=rng.choice(("LINK_COPY", "FULL_COPY")))
    else:
        bpy.context.window.scene = rng.choice(bpy.data.scenes[:])


def add_view_layer(rng):
    bpy.context.scene.view_layers.new("More")


def is_any_object(obj):
    return True


FUZZ_STEPS = [
    *(edit_object, rename_data_block, undo_step, undo_step, reload_file, copy_scene, add_view_layer),
    make_operator_step(is_any_object, bpy.ops.object.duplicate),
    make_operator_step(is_any_object, bpy.ops.object.delete),
    make_operator_step(lambda obj: "sightline" in obj, bpy.ops.object.duplicate),
    make_operator_step(lambda obj: "sightline" in obj, bpy.ops.object.delete),
    make_operator_step(lambda obj: obj.type == "CURVES", ops.hair_cull_add),
    make_operator_step(make_role_predicate("hair"), ops.hair_freeze),
    make_operator_step(make_role_predicate("hair"), ops.hair_cull_remove),
    make_operator_step(is_mesh, ops.wall_add, resolution=16),
    make_operator_step(make_role_predicate("wall"), ops.wall_remove),
    make_operator_step(is_mesh, ops.dissolve_add),
    make_operator_step(is_any_object, ops.dissolve_remove),
    make_operator_step(is_any_object, ops.dissolve_auto_fade),
    make_operator_step(is_any_object, ops.portal_box_add),
    make_operator_step(is_mesh, ops.portal_window_add),
    make_operator_step(
        make_role_predicate("portal"), ops.portal_assign, face=choose_face, collection="Meadow"
    ),
    make_operator_step(make_role_predicate("portal"), ops.portal_sky, face=choose_face, sky="Sky"),
    make_operator_step(make_role_predicate("portal"), ops.portal_passes),
    make_operator_step(make_role_predicate("portal"), ops.portal_isolate, face=choose_face),
    make_operator_step(is_any_object, ops.portal_isolate_end),
    make_operator_step(make_role_predicate("portal"), ops.portal_unassign, face=choose_face),
    make_operator_step(make_role_predicate("portal"), ops.portal_remove),
    *(make_operator_step(is_any_object, operator) for operator in (ops.bake, ops.check, ops.refresh)),
]


@pytest.mark.slow
@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(8))
def test_random_edits_raise_no_exception_and_leave_no_residual_data(scene, blend_path, seed):
    rng, scene.frame_end = random.Random(seed), 3
    combined_scene.create_base_scene()
    combined_scene.add_effects()
    for step in rng.choices(FUZZ_STEPS, k=30):
        print(step.__name__)
        bpy.ops.ed.undo_push()
        step(rng)
    for edited_scene in bpy.data.scenes:
        sightline.refresh(scene=edited_scene)
        with suppress(sightline.SightlineError):  # Auto Fade raises if its camera was deleted.
            sightline.bake(scene=edited_scene)
        assert [
            finding.message
            for finding in sightline.check(scene=edited_scene)
            if finding.fix == "sightline.refresh"
        ] == []
    sightline.remove_all()
    assert combined_scene.find_residual_data() == []
