"""Several effects in one file."""

from itertools import permutations

import bpy
import pytest
from bl_ext.user_default import sightline
from support import combined_scene, grooms, scenes
from support.snapshots import capture_snapshot, find_differences


def get_chain_group_names(material, engine):
    names, node = [], material.node_tree.get_output_node(engine)
    while (node := node.inputs[0].links[0].from_node).type == "GROUP":
        names.insert(0, node.node_tree.name.removeprefix("Sightline "))
    return names


@pytest.mark.slow
@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_three_effects_patch_one_material_in_any_order(order):
    material = scenes.create_material((1, 1, 1))
    cube, target = (
        scenes.create_primitive("cube", material=material),
        scenes.create_primitive("monkey", (0, 5, 0)),
    )
    world = scenes.create_collection("World", scenes.create_primitive("cone", material=material))

    def add_portal():
        box = sightline.portal_box_add()
        sightline.portal_assign(box, "NEG_Y", world)
        return box

    add_functions = [lambda: sightline.wall_add([cube]), lambda: sightline.dissolve_add([target]), add_portal]
    remove_functions = [sightline.wall_remove, sightline.dissolve_remove, sightline.portal_remove]
    before = capture_snapshot()
    created = {index: add_functions[index]() for index in order}
    assert get_chain_group_names(material, "CYCLES") == ["Depth Coloring", "Dissolve"]
    assert get_chain_group_names(material, "EEVEE") == ["Depth Coloring", "Dissolve", "Portal Mask"]
    for index in order:
        assert [finding for finding in sightline.check() if finding.fix != "sightline.bake"] == []
        remove_functions[index](created[index])
    assert find_differences(before) == {}


def add_all_effects():
    """Add all four effects to a new scene, and return the snapshot from before they were added."""
    groom = grooms.create_sphere_groom(guide_count=200)
    world = scenes.create_collection("World", scenes.create_primitive("cone"), scenes.create_sun((1, 1, 1)))
    before = capture_snapshot()
    sightline.hair_cull_add([groom])
    sightline.wall_add([groom.parent], resolution=32)
    sightline.dissolve_add([groom.parent])
    sightline.portal_assign(sightline.portal_box_add(), "NEG_Y", world)
    return before


@pytest.mark.slow
@pytest.mark.gpu
def test_remove_all_after_reload_restores_state(blend_path):
    before = add_all_effects()
    sightline.refresh()
    sightline.bake()
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.open_mainfile(filepath=str(blend_path))
    assert sightline.check() == []
    bpy.ops.sightline.remove_all()
    assert {key for key in find_differences(before) if not key.endswith("node_tree.users")} == set()


@pytest.mark.slow
def test_every_driver_is_simple_expression():
    add_all_effects()
    bpy.context.view_layer.update()
    blocks = [*bpy.data.objects, *bpy.data.scenes, *bpy.data.node_groups]
    drivers = [
        fcurve.driver for block in blocks if block.animation_data for fcurve in block.animation_data.drivers
    ]
    assert len(drivers) > 40
    assert all(driver.is_simple_expression and driver.is_valid for driver in drivers)


@pytest.mark.slow
@pytest.mark.gpu
def test_special_characters_in_names_are_escaped(blend_path):
    groom = grooms.create_sphere_groom(guide_count=500)
    special_name = 'a"] + 1 \\ #/..üü'
    groom.name, groom.parent.name, groom.modifiers[1].name, groom.modifiers[2].name = (
        special_name + str(index) for index in range(4)
    )
    full_count = grooms.count_strands(groom)
    sightline.hair_cull_add([groom])
    sightline.wall_add([groom.parent], resolution=32).name = special_name
    sightline.bake()
    assert sightline.check() == []
    assert grooms.count_strands(groom) < 0.8 * full_count
    assert len(list((blend_path.parent / "sightline_bakes").glob("*/line_0001.exr"))) == 1


@pytest.mark.gpu
def test_backdrop_shows_through_walls_in_line(scene, blend_path):
    scene.frame_end, scene.cycles.samples = 1, 1
    scenes.create_camera((0, -8, 0))
    scenes.create_primitive("cube", (0, 5, 0), material=scenes.create_material((0, 1, 0), emissive=True))
    for index in range(12):
        sightline.wall_add(size=(4, 4), location=(0, 0.2 * index, 0), resolution=16)
    sightline.bake()
    assert scenes.sample_pixel(scenes.render_image(), (0, 4, 0)) == pytest.approx((0, 1, 0), abs=0.01)
    sightline.remove_all()
    assert scene.cycles.transparent_max_bounces == 8


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["wall", "dissolve"])
def test_lowered_bounces_are_reported_raised_again_and_restored(scene, name):
    combined_scene.create_base_scene()
    combined_scene.EFFECT_BUILDERS[name]()
    raised_count, scene.cycles.transparent_max_bounces = scene.cycles.transparent_max_bounces, 3
    assert [each.fix for each in sightline.check() if "transparent bounces" in each.message] == [
        "sightline.refresh"
    ]
    sightline.refresh()
    assert scene.cycles.transparent_max_bounces == raised_count > 8
    sightline.remove_all()
    assert scene.cycles.transparent_max_bounces == 3
