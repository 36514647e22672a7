"""Every write primitive rolls back exactly, in any order."""

import random

import bpy
import pytest
from bl_ext.user_default.sightline.addon.core import transaction
from bl_ext.user_default.sightline.addon.core.nodes import graph, library, modifiers, sockets
from bl_ext.user_default.sightline.addon.core.scene import aovs, blocks, drivers, keyframes, objects
from bl_ext.user_default.sightline.addon.core.scene.rna import writes
from bl_ext.user_default.sightline.addon.core.storage import property_overrides
from bl_ext.user_default.sightline.addon.core.storage.settings import Setting
from bl_ext.user_default.sightline.addon.core.transaction import Transaction
from support import scenes
from support.faults import InjectedError
from support.snapshots import capture_snapshot, find_differences

GROUP = "Sightline Portal Frame"
SETTING = Setting("sightline_test", "Test", 1, "A menu", items=("A", "B", "C"))


def pick_object(rng):
    return rng.choice(sorted(bpy.context.scene.objects, key=lambda obj: obj.session_uid))


def pick_tree():
    return bpy.data.materials["Shared"].node_tree


def set_property(rng):
    writes.set_attribute(pick_object(rng), "location", (rng.random(), 0, 0))


def set_custom_property(rng):
    writes.set_custom_property(pick_object(rng), "value", {"a": [rng.random(), 1.0], "b": pick_object(rng)})


def create_setting(rng):
    SETTING.create_property(pick_object(rng), rng.randrange(3))


def delete_custom_property(rng):
    writes.delete_custom_property(pick_object(rng), rng.choice(("value", SETTING.key)))


def set_driver(rng):
    expression = rng.choice(
        (drivers.IS_CYCLES, drivers.create_copy_expression(bpy.context.scene, "frame_end"))
    )
    drivers.set_driver(pick_object(rng), "scale", expression, rng.randrange(3))
    bpy.context.view_layer.update()


def remove_drivers(rng):
    drivers.remove_drivers(pick_object(rng), "scale")


def write_keyframes(rng):
    points = [(frame, rng.random()) for frame in (1, 4, 9)]
    keyframes.write_keyframes(pick_object(rng), "empty_display_size", points, "LINEAR")
    bpy.context.view_layer.update()


def clear_keyframes(rng):
    keyframes.clear_keyframes(pick_object(rng), "empty_display_size")


def add_modifier(rng):
    modifier = modifiers.add_modifier(pick_object(rng), "Frame", library.load_group(GROUP))
    sockets.set_inputs(modifier, {"Thickness": rng.random(), "Material": bpy.data.materials["Shared"]})


def edit_modifier(rng):
    if modifier := modifiers.find_modifier(pick_object(rng), GROUP):
        rng.choice(
            (
                lambda: modifiers.remove_modifier(modifier),
                lambda: modifiers.set_pinned(modifier, not modifier.use_pin_to_last),
                lambda: sockets.set_inputs(modifier, {"Thickness": rng.random()}),
                lambda: property_overrides.override_property(modifier, "show_render", False, "test"),
            )
        )()


def restore_properties(rng):
    property_overrides.restore_properties([pick_object(rng)], "test")


def add_node(rng):
    node = graph.add_node(pick_tree(), bpy.types.ShaderNodeMath, (rng.random(), 0), operation="POWER")
    graph.link_sockets(node.outputs[0], pick_tree().nodes["Principled BSDF"].inputs["Roughness"])


def remove_node(rng):
    for node in [node for node in pick_tree().nodes if node.type == "MATH"][-1:]:
        graph.remove_node(node)


def set_aovs(rng):
    aovs.set_aovs(bpy.context.scene, "test", rng.sample(("A", "B", "C"), rng.randrange(3)))


def create_object(rng):
    objects.create_helper("Helper", objects.create_rectangle("Helper", 1, 1), [bpy.context.scene.collection])


def delete_object(rng):
    if len(bpy.context.scene.objects) > 2:
        objects.delete_objects([pick_object(rng)])


STEPS = [
    *(set_property, set_custom_property, create_setting, delete_custom_property, set_driver, remove_drivers),
    *(write_keyframes, clear_keyframes, add_modifier, edit_modifier, edit_modifier, restore_properties),
    *(add_node, remove_node, set_aovs, create_object, delete_object),
]


def run_steps(rng, count):
    for step in rng.choices(STEPS, k=count):
        print(step.__name__)
        step(rng)


@pytest.mark.parametrize("seed", range(12))
def test_random_writes_roll_back(seed):
    rng, material = random.Random(seed), scenes.create_material((1, 0, 0))
    material.name, material.use_fake_user = "Shared", True
    cubes = [scenes.create_primitive("cube", (index, 0, 0), material=material) for index in range(4)]
    cubes[1].parent = cubes[2].parent = cubes[0]
    cubes[2].hide_set(True)
    with Transaction():
        run_steps(rng, 25)
    before = capture_snapshot()
    with pytest.raises(InjectedError), Transaction():
        run_steps(rng, 30)
        raise InjectedError
    assert find_differences(before) == {}


def test_deletion_waits_for_the_commit_and_frees_the_name():
    cube = scenes.create_primitive("cube")
    with Transaction():
        blocks.delete_blocks([cube])
        assert transaction.is_deleted(cube)
        assert len(bpy.data.objects) == 1
        assert bpy.data.objects.new("Cube", None).name == "Cube"
    assert [obj.type for obj in bpy.data.objects] == ["EMPTY"]


def test_nested_transaction_rolls_back_alone():
    cube, actions = scenes.create_primitive("cube"), []
    with Transaction():
        writes.set_attribute(cube, "pass_index", 1)
        with pytest.raises(InjectedError), Transaction():
            writes.set_attribute(cube, "pass_index", 2)
            transaction.on_commit(lambda: actions.append("rolled back"))
            blocks.delete_blocks([cube])
            raise InjectedError
        transaction.on_commit(lambda: actions.append("committed"))
    assert (cube.name, cube.pass_index, actions) == ("Cube", 1, ["committed"])
