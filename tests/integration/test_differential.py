"""The same seeded user edits in a file with effects and in a control. After `remove_all()` they are equal.

SIGHTLINE_FUZZ_SEEDS=FIRST-LAST runs other seeds.
"""

import os
import random
from contextlib import suppress
from functools import partial

import bpy
import pytest
from bl_ext.user_default import sightline
from bpy_extras.anim_utils import animdata_get_channelbag_for_assigned_slot
from support import combined_scene, effect_edits, scenes, user_edits
from support.snapshots import capture_snapshot, find_differences

FIRST_SEED, LAST_SEED = map(int, os.environ.get("SIGHTLINE_FUZZ_SEEDS", "0-5").split("-"))
STEP_COUNT = 24
SYSTEM_DELETING_EDITS = {"delete_modifier", "delete_object", "copy_modifiers"}


def create_scene(blend_path):
    bpy.context.scene.frame_end = 2
    prop = scenes.create_primitive("cube", (4, -2, 0), material=scenes.create_material((1, 1, 0)))
    prop.name, prop.data.name, prop.active_material.name = ("Prop",) * 3
    scenes.move_to_library(scenes.create_collection("Set", prop), blend_path.with_name("set.blend"))
    bpy.context.view_layer.layer_collection.children["Set"].holdout = True
    combined_scene.create_base_scene()
    scenes.create_primitive("cube", (2, -4, 0)).data.polygons.foreach_set("material_index", [0, 1, 2] * 2)
    scenes.create_primitive("plane", (-3, 0, 0), rotation=(1.57, 0, 0)).name = "Window"
    emitter = scenes.create_primitive("cube", (0, 3, 0), material=scenes.create_material((0, 0, 1)))
    settings = emitter.modifiers.new("Hair", "PARTICLE_SYSTEM").particle_system.settings
    settings.type, settings.count = "HAIR", 10
    sea = scenes.create_collection("Sea", scenes.create_primitive("cone", (0, 5, 0)))
    sea["is_world"] = bpy.data.collections["Meadow"]["is_world"] = True
    user_edits.number_blocks()
    for material in (material for material in bpy.data.materials if not material.library):
        material.use_fake_user = True  # A reload must not depend on whether an effect uses the material.
    bpy.ops.wm.save_mainfile(filepath=str(blend_path))


def call_api(rng):
    """A refusal changes nothing. Bakes commit separately, so those before a refused one remain."""
    name, call = effect_edits.pick_api_call(rng)
    print(" ", name)
    before = None if name in {"bake", "dissolve_auto_fade"} else capture_snapshot(reads_groups=False)
    try:
        call()
    except sightline.SightlineError as error:
        print("  refused:", error)
        assert before is None or find_differences(before, capture_snapshot(reads_groups=False)) == {}


def run_undone(step):
    bpy.ops.ed.undo_push()
    step()
    bpy.ops.ed.undo_push()
    bpy.ops.ed.undo()


def run_sequence(seed):
    """Return the user's edits that took effect, each with its own seed."""
    rng, applied = random.Random(seed), []
    for add_effect in rng.sample(list(combined_scene.EFFECT_BUILDERS.values()), rng.randint(2, 4)):
        add_effect()
    for _ in range(STEP_COUNT):
        kind, step_seed = rng.choices(("user", "api", "managed", "undo"), (10, 8, 3, 1))[0], rng.random()
        step_rng = random.Random(step_seed)
        edit = rng.choice(user_edits.EDITS if kind == "user" else effect_edits.EDITS)
        print(kind, "" if kind in {"api", "undo"} else edit.__name__)
        if kind == "api":
            call_api(step_rng)
        elif kind == "undo":
            run_undone(partial(call_api, step_rng))
            # Undo evaluates the animation again, which discards unkeyed changes in the control too.
            applied.append((lambda _: run_undone(lambda: None), step_seed))
        else:
            with suppress(user_edits.NothingToEditError):
                edit(step_rng)
                applied += [(edit, step_seed)] * (kind == "user")
    return applied


def capture_reloaded_snapshot():
    """A reload drops the user's orphans, and corrects the counts of users."""
    bpy.data.orphans_purge(do_recursive=True)
    user_edits.save_and_reload(None)
    for obj in (obj for obj in bpy.data.objects if obj.animation_data and obj.animation_data.action):
        # A reload discards unkeyed changes, but not for an excluded object that no effect makes evaluated.
        for curve in animdata_get_channelbag_for_assigned_slot(obj.animation_data).fcurves:
            obj.path_resolve(curve.data_path)[curve.array_index] = curve.evaluate(
                bpy.context.scene.frame_current
            )
    return capture_snapshot(reads_groups=False)


@pytest.mark.slow
@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1))
def test_removal_leaves_what_the_user_would_have_without_effects(tmp_path, seed):
    create_scene(tmp_path / "start.blend")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "start.blend"))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    applied = run_sequence(seed)
    taken_over_count = sum(
        effect_edits.TAKEN_OVER_KEY in tree and tree.users > 0 for tree in bpy.data.node_groups
    )
    sightline.refresh()
    assert [each.message for each in sightline.check() if each.fix == "sightline.refresh"] == []
    sightline.remove_all()

    taken_over = [tree for tree in bpy.data.node_groups if effect_edits.TAKEN_OVER_KEY in tree and tree.users]
    assert len(taken_over) >= taken_over_count
    assert all(effect_edits.USER_NODE_NAME in tree.nodes for tree in taken_over)
    if not taken_over:
        assert combined_scene.find_residual_data() == []
    if any(edit.__name__ in SYSTEM_DELETING_EDITS for edit, _ in applied):
        # A converted groom whose particle system is gone is the only copy of that hair.
        taken_over += [
            obj for obj in bpy.data.objects if obj.type == "CURVES" and user_edits.SERIAL_KEY not in obj
        ]
    bpy.data.batch_remove(taken_over)
    actual = capture_reloaded_snapshot()

    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "start.blend"))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    for edit, step_seed in applied:
        with suppress(user_edits.NothingToEditError):
            edit(random.Random(step_seed))
    assert find_differences(capture_reloaded_snapshot(), actual) == {}
