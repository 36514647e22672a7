"""The chain branches off the user's shader, and leaves the user's output as exporters expect it."""

import bpy
import pytest
from bl_ext.user_default.sightline.addon.core.materials import chain, stages, usage
from bl_ext.user_default.sightline.addon.core.transaction import Transaction
from support import scenes
from support.faults import assert_atomic, assert_writes_nothing
from support.snapshots import capture_snapshot, find_differences

RED, GREEN, BLUE = (1, 0, 0), (0, 1, 0), (0, 0, 1)


def apply_stages(objects, *applied):
    with Transaction():
        for stage in stages.STAGES:
            materials = usage.prepare_materials(objects if stage in applied else (), [bpy.context.scene])
            chain.apply_stage(stage, materials)


def add_emission(tree, color):
    node = tree.nodes.new("ShaderNodeEmission")
    node.inputs["Color"].default_value = (*color, 1)
    return node


def add_output(tree, target, color):
    output = tree.nodes.new("ShaderNodeOutputMaterial")
    output.target = target
    tree.links.new(add_emission(tree, color).outputs[0], output.inputs["Surface"])
    return output


def trace_color(material, engine):
    """Follow Blender's own choice of output to the emission node, and count the groups on the way."""
    node, group_count = material.node_tree.get_output_node(engine), -1
    while node and node.type != "EMISSION":
        node, group_count = next((link.from_node for link in node.inputs[0].links), None), group_count + 1
    return node and (node.inputs["Color"].default_value[:3], group_count)


@pytest.fixture
def cube():
    cube = scenes.create_primitive("cube", material=bpy.data.materials.new("Plain"))
    cube.active_material.node_tree.nodes.clear()
    return cube


@pytest.mark.parametrize(
    ("outputs", "cycles_color", "eevee_color"),
    [
        ({"ALL": RED}, RED, RED),
        ({"CYCLES": RED, "EEVEE": GREEN}, RED, GREEN),
        ({"ALL": RED, "EEVEE": GREEN}, RED, GREEN),
        ({"CYCLES": RED, "ALL": GREEN}, RED, GREEN),
        ({"EEVEE": GREEN}, None, GREEN),
    ],
)
def test_each_engine_keeps_its_shader(cube, outputs, cycles_color, eevee_color):
    material = cube.active_material
    user_outputs = [add_output(material.node_tree, target, color) for target, color in outputs.items()]
    before = capture_snapshot()
    assert_atomic(lambda: apply_stages([cube], stages.DISSOLVE, stages.PORTAL))
    assert trace_color(material, "CYCLES") == (cycles_color and (cycles_color, 1))
    assert trace_color(material, "EEVEE") == (eevee_color, 2)
    assert user_outputs[0].is_active_output
    assert all(output.inputs[0].links[0].from_node.type == "EMISSION" for output in user_outputs)
    assert_writes_nothing(lambda: apply_stages([cube], stages.DISSOLVE, stages.PORTAL))
    assert_atomic(lambda: apply_stages([cube]))
    assert find_differences(before) == {}


@pytest.mark.parametrize("target", ["user output", "chain output", "chain group"])
def test_shader_that_the_user_links_reaches_every_output(cube, target):
    material, tree = cube.active_material, cube.active_material.node_tree
    user_output = add_output(tree, "ALL", RED)
    apply_stages([cube], stages.DISSOLVE)
    chain_output = tree.get_output_node("CYCLES")
    assert "add-on" in chain_output.label
    nodes = {"user output": user_output, "chain output": chain_output}
    node = nodes.get(target) or chain_output.inputs[0].links[0].from_node
    tree.links.new(add_emission(tree, BLUE).outputs[0], node.inputs[0])
    bpy.context.view_layer.update()
    assert trace_color(material, "CYCLES") == trace_color(material, "EEVEE") == (BLUE, 1)
    apply_stages([cube])
    assert trace_color(material, "CYCLES") == (BLUE, 0)


def test_user_output_becomes_active_again(cube):
    tree = cube.active_material.node_tree
    user_output = add_output(tree, "ALL", RED)
    apply_stages([cube], stages.DISSOLVE)
    tree.get_output_node("EEVEE").is_active_output = True
    bpy.context.view_layer.update()
    assert user_output.is_active_output


def test_fallback_material_keeps_material_indices():
    cube = scenes.create_primitive("cube")
    cube.data.polygons.foreach_set("material_index", [0, 1, 2, 0, 1, 2])
    before = capture_snapshot()
    assert_atomic(lambda: apply_stages([cube], stages.DISSOLVE))
    assert cube.active_material
    assert_atomic(lambda: apply_stages([cube]))
    assert find_differences(before) == {}


@pytest.mark.parametrize("edit", ["nodes", "setting", "duplicate"])
@pytest.mark.parametrize("source", ["fallback", "local copy"])
def test_material_that_the_user_takes_over_stays(tmp_path, source, edit):
    cube = scenes.create_primitive(
        "cube", material=scenes.create_material(RED) if source == "local copy" else None
    )
    if source == "local copy":
        scenes.move_to_library(scenes.create_collection("Set", cube), tmp_path / "set.blend")
        cube = scenes.create_primitive("cube", material=bpy.data.materials[0])
    assert_atomic(lambda: apply_stages([cube], stages.DISSOLVE))
    assert_writes_nothing(lambda: apply_stages([cube], stages.DISSOLVE))
    if edit == "duplicate":
        cube.active_material = cube.active_material.copy()
    elif edit == "setting":
        cube.active_material.use_backface_culling = True
    else:
        cube.active_material.node_tree.nodes["Principled BSDF"].inputs["Metallic"].default_value = 0.5
    cube.active_material.name = "Mine"
    apply_stages([cube], stages.DISSOLVE)
    apply_stages([cube])
    assert [material.name for material in bpy.data.materials if not material.library] == ["Mine"]
    assert cube.active_material.name == "Mine"
    assert "sightline" not in cube.active_material


@pytest.mark.parametrize("method", ["keyframes", "driver", "nla"])
@pytest.mark.parametrize(
    ("input_name", "path"),
    [("Alpha", "use_transparent_shadow"), ("Emission Strength", "cycles.emission_sampling")],
)
def test_animated_input_is_not_judged_by_the_current_frame(method, input_name, path):
    cube = scenes.create_primitive("cube", material=(material := scenes.create_material(RED)))
    user_value = material.path_resolve(path)
    apply_stages([cube], stages.DISSOLVE)
    assert material.path_resolve(path) != user_value
    socket = material.node_tree.nodes["Principled BSDF"].inputs[input_name]
    if method == "driver":
        socket.driver_add("default_value").driver.expression = f"{socket.default_value} + (frame > 5) / -2"
    else:
        scenes.insert_keyframes(socket, "default_value", {1: socket.default_value, 5: 0.5})
    if method == "nla":
        animation = material.node_tree.animation_data
        animation.nla_tracks.new().strips.new("Strip", 1, animation.action)
        animation.action = None
    apply_stages([cube], stages.DISSOLVE)
    assert material.path_resolve(path) == user_value


@pytest.mark.parametrize(
    ("input_name", "node_type"), [("Displacement", "Displacement"), ("Volume", "VolumeScatter")]
)
def test_any_input_that_the_user_links_into_the_chain_is_kept(cube, input_name, node_type):
    tree = cube.active_material.node_tree
    user_output = add_output(tree, "ALL", RED)
    apply_stages([cube], stages.DISSOLVE)
    node = tree.nodes.new(f"ShaderNode{node_type}")
    tree.links.new(node.outputs[0], tree.get_output_node("CYCLES").inputs[input_name])
    apply_stages([cube], stages.DISSOLVE)
    assert user_output.inputs[input_name].links[0].from_node == node
    tree.links.remove(user_output.inputs[input_name].links[0])
    apply_stages([cube], stages.DISSOLVE)
    assert not node.outputs[0].links


@pytest.mark.parametrize("edit", ["mute", "group"])
def test_chain_is_rebuilt_after_an_edit_to_its_nodes(cube, edit):
    material, tree = cube.active_material, cube.active_material.node_tree
    add_output(tree, "ALL", RED)
    apply_stages([cube], stages.DISSOLVE)
    if edit == "mute":
        tree.get_output_node("CYCLES").inputs[0].links[0].from_node.mute = True
    else:
        area = next(area for area in bpy.context.screen.areas if area.type == "VIEW_3D")
        area.ui_type = "ShaderNodeTree"
        area.spaces[0].pin, area.spaces[0].node_tree = True, tree
        for node in tree.nodes:
            node.select = node.type != "OUTPUT_MATERIAL"
        with bpy.context.temp_override(area=area, region=area.regions[-1]):
            bpy.ops.node.group_make()
    assert not chain.is_applied(material, stages.DISSOLVE) or edit == "group"
    apply_stages([cube], stages.DISSOLVE)
    assert not any(node.mute for node in tree.nodes)
    apply_stages([cube])
    assert not [group.name for group in bpy.data.node_groups if "sightline" in group]
