"""The early cull with each kind of generator, verified against the full groom's geometry."""

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.demo.hair_assets import load_stock_groups
from bl_ext.user_default.sightline.addon.effects.hair import centers
from support import grooms
from support.snapshots import capture_snapshot, find_differences

INTERPOLATE = ("Interpolate Hair Curves", {"Density": 1500.0})
GENERATE = ("Generate Hair Curves", {"Density": 1500.0, "Hair Length": 0.1, "Control Points": 4})
DUPLICATE = ("Duplicate Hair Curves", {"Amount": 9, "Radius": 0.04})
TUFT_CLUMP = ("Clump Hair Curves", {"Factor": 0.5, "Existing Guide Map": True})
TRIM = ("Trim Hair Curves", {"Replace Length": False, "Length Factor": 0.8})


def create_groom(stack):
    groom = grooms.create_sphere_groom(stack, guide_count=1500 if DUPLICATE in stack[:1] else 300)
    if GENERATE in stack:
        groom.data.remove_curves()
    return groom


def use_object_interface(modifier, has_menu):
    """Give a generator the interface of Blender 3.5 to 4.5, or with `has_menu` that of 5.0.

    Like those groups, it ignores the attachment. With no menu, a geometry input precedes the object.
    """
    stock, surface = modifier.node_group, modifier.id_data.parent
    name, stock.name = stock.name, "Inner"
    values = {
        item.name: getattr(modifier.properties.inputs, item.identifier).value
        for item in stock.interface.items_tree
        if item.name in ("Density", "Hair Length", "Control Points")
    }
    modifier.node_group = tree = bpy.data.node_groups.new(name, "GeometryNodeTree")
    tree.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
    sockets = [("Geometry", "Geometry")] if "Interpolate" in name else []
    sockets += [("Surface", "Geometry"), ("Surface", "Object"), ("Surface UV Map", "Vector")]
    sockets += [("Surface Rest Position", "Bool"), ("Poisson Disk Distribution", "Bool")]
    sockets += [("Density", "Float"), ("Density Mask", "Float"), ("Seed", "Int")]
    sockets += [("Distance to Guides", "Float")] if "Interpolate" in name else []
    sockets += [("Hair Length", "Float"), ("Control Points", "Int")] if "Generate" in name else []
    sockets += [("Surface Input Type", "Menu")] if has_menu else []
    items = {each: tree.interface.new_socket(each[0], socket_type=f"NodeSocket{each[1]}") for each in sockets}
    group_input, info, attach, inner, menu, output = map(
        tree.nodes.new,
        (
            *("NodeGroupInput", "GeometryNodeObjectInfo", "GeometryNodeGroup", "GeometryNodeGroup"),
            *("GeometryNodeMenuSwitch", "NodeGroupOutput"),
        ),
    )
    inner.node_tree, attach.node_tree = stock, create_attachment_group()
    attach.inputs["Mode"].default_value = "Geometry"
    switch = tree.nodes.new("GeometryNodeSwitch")
    switch.input_type = "GEOMETRY"
    size = tree.nodes.new("GeometryNodeAttributeDomainSize")
    sources = {(each.name, each.type): each for each in group_input.outputs}
    menu.enum_items[0].name, menu.enum_items[1].name = "Object", "Geometry"
    for source, target in [
        *((sources[key], each) for each in inner.inputs if (key := (each.name, each.type)) in sources),
        (sources["Surface", "OBJECT"], info.inputs["Object"]),
        (group_input.outputs[0], attach.inputs[0]),
        (info.outputs["Geometry"], switch.inputs["False"]),
        (sources["Surface", "GEOMETRY"], switch.inputs["True"]),
        (sources["Surface", "GEOMETRY"], size.inputs[0]),
        *([] if has_menu else [(size.outputs["Point Count"], switch.inputs["Switch"])]),
        (switch.outputs[0], attach.inputs["Surface Geometry"]),
        (sources["Surface UV Map", "VECTOR"], attach.inputs["Surface UV Map"]),
        (attach.outputs[0], inner.inputs[0]),
        (inner.outputs[0], output.inputs[0]),
        *([(sources["Surface Input Type", "MENU"], menu.inputs[0])] if has_menu else []),
    ]:
        tree.links.new(source, target)
    values |= {
        items["Surface", "Object"].identifier: surface,
        "Surface Rest Position": True,
        "Density Mask": 1.0,
    }
    sightline.set_inputs(modifier, values | ({"Surface Input Type": "Object"} if has_menu else {}))
    uv_map = getattr(modifier.properties.inputs, items["Surface UV Map", "Vector"].identifier)
    uv_map.type, uv_map.attribute_name = "ATTRIBUTE", "UVMap"
    modifier.id_data.update_tag()


def create_attachment_group():
    (generate,) = load_stock_groups(["Generate Hair Curves"])
    generate.name = "Source"
    return generate.nodes["Set Surface Geometry"].node_tree


def add_cull(groom):
    sightline.hair_cull_add([groom])
    sightline.set_inputs(sightline.hair_settings(groom), {"Minimum Strands": 0})


def count_strands_after(groom, name):
    """Return the number of strands that leave the modifier `name`."""
    later = groom.modifiers[groom.modifiers.find(name) + 1 : -1]
    for modifier in later:
        modifier.show_viewport = False
    finish, group = groom.modifiers[-1], groom.modifiers[-1].node_group
    copy = finish.node_group = group.copy()
    group_input, output = (
        next(n for n in copy.nodes if n.type == t) for t in ("GROUP_INPUT", "GROUP_OUTPUT")
    )
    copy.links.new(group_input.outputs[0], output.inputs[0])
    strand_count = grooms.count_strands(groom)
    finish.node_group = group
    bpy.data.node_groups.remove(copy)
    for modifier in later:
        modifier.show_viewport = True
    return strand_count


def get_points_by_root(groom):
    """Duplicate Hair Curves gives a strand and its first copy the same ID, but not the same root."""
    points = grooms.read_attribute(groom, "position").reshape(grooms.count_strands(groom), -1, 3)
    return dict(zip(map(tuple, points[:, 0].round(4).tolist()), points, strict=True))


def assert_thinned_early(groom, generator_name, tolerance=1e-5):
    """The generator makes a subset of the strands, which keep their shapes and their total width."""
    full, radius_sum = get_points_by_root(groom), grooms.read_attribute(groom, "radius").sum()
    before, full_count = capture_snapshot(), grooms.count_strands(groom)
    add_cull(groom)
    culled = get_points_by_root(groom)
    assert count_strands_after(groom, generator_name) < 0.75 * full_count
    assert len(culled.keys() & full.keys()) > 0.97 * len(culled)
    assert (
        np.percentile(grooms.measure_displacements(full, culled), 50 if tolerance > 1e-5 else 100) < tolerance
    )
    assert grooms.read_attribute(groom, "radius").sum() == pytest.approx(radius_sum, rel=0.06)
    assert sightline.check() == []
    sightline.hair_cull_remove([groom])
    assert find_differences(before) == {}


@pytest.mark.parametrize(
    "stack",
    [
        (GENERATE, grooms.PROFILE, grooms.FRIZZ),
        (DUPLICATE, grooms.PROFILE, TUFT_CLUMP, grooms.FRIZZ),
        (INTERPOLATE, TRIM, grooms.PROFILE),
        (INTERPOLATE, grooms.PROFILE, ("Duplicate Hair Curves", {"Amount": 2, "Radius": 0.02})),
    ],
    ids=["generate", "duplicate", "trim", "interpolate and duplicate"],
)
def test_generator_makes_only_kept_strands(stack):
    assert_thinned_early(create_groom(stack), stack[0][0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("generator", "has_menu"),
    [(INTERPOLATE, False), (INTERPOLATE, True), (GENERATE, False), (GENERATE, None)],
)
def test_generators_of_each_version_preserve_clumps(generator, has_menu):
    groom = create_groom((generator, grooms.PROFILE, grooms.CLUMP))
    if has_menu is not None:
        use_object_interface(groom.modifiers[0], has_menu)
    assert_thinned_early(groom, generator[0], tolerance=0.002)


def test_generator_with_another_surface_is_culled_afterwards():
    groom = create_groom((INTERPOLATE, grooms.PROFILE))
    use_object_interface(groom.modifiers[0], has_menu=False)
    groom.data.surface = grooms.duplicate_object(groom.parent)
    full_count = grooms.count_strands(groom)
    add_cull(groom)
    assert groom.modifiers.find("Sightline Cull") == 1
    assert grooms.count_strands(groom) < 0.75 * full_count


def test_thinned_tufts_leave_no_bald_spots(scene):
    groom = create_groom((DUPLICATE, grooms.PROFILE))
    guide_roots = {tuple(curve.points[0].position) for curve in groom.data.curves}
    add_cull(groom)
    roots = set(map(tuple, grooms.get_root_positions(groom).tolist()))
    assert len(roots) < 0.7 * 10 * len(guide_roots)
    assert {root for root in guide_roots if root[1] < -0.3} <= roots


def test_lengthened_strands_count_as_visible():
    """Strands behind the body reach past its silhouette only after the Trim modifier."""
    groom = grooms.create_sphere_groom((("Trim Hair Curves", {"Length": 1.5, "Scale Uniform": True}),))
    roots = grooms.get_root_positions(groom)
    expected_count = ((roots[:, 1] > 0.5) & (roots[:, 1] < 0.7)).sum()
    add_cull(groom)
    assert groom.modifiers.find("Sightline Cull") == 0
    roots = grooms.get_root_positions(groom)
    assert ((roots[:, 1] > 0.5) & (roots[:, 1] < 0.7)).sum() > 0.7 * expected_count


@pytest.mark.slow
def test_trim_and_duplicate_follow_cull_after_cache():
    groom = create_groom((INTERPOLATE, grooms.PROFILE))
    grooms.add_surface_deform(groom)
    for name, values in (TRIM, ("Duplicate Hair Curves", {"Amount": 2, "Radius": 0.02})):
        grooms.add_modifier(groom, name, values)
    full = get_points_by_root(groom)
    add_cull(groom)
    sightline.hair_freeze([groom])
    names = groom.modifiers.keys()
    assert names[names.index("Sightline Load") + 1] == "Sightline Cull"
    culled = get_points_by_root(groom)
    assert len(culled) < 0.75 * len(full)
    assert grooms.measure_displacements(full, culled).max() < 1e-5


def test_stale_clump_map_defers_thinning_to_last_clump():
    groom = create_groom((INTERPOLATE, grooms.PROFILE, grooms.CLUMP, grooms.FRIZZ))
    add_cull(groom)
    sightline.set_inputs(groom.modifiers[INTERPOLATE[0]], {"Seed": 3})
    kept_count = grooms.count_strands(groom)
    assert count_strands_after(groom, INTERPOLATE[0]) > 1.3 * kept_count
    assert count_strands_after(groom, grooms.CLUMP[0]) == kept_count


def test_copies_share_one_clump_map_computation(monkeypatch):
    groom = grooms.create_small_groom()
    copies = [groom, *(grooms.duplicate_object(groom) for _ in range(3))]
    sightline.set_inputs(copies[-1].modifiers[0], {"Seed": 5})
    computed, compute_centers = [], centers.ClumpMapGenerator._compute_centers
    monkeypatch.setattr(
        centers.ClumpMapGenerator,
        "_compute_centers",
        lambda self, groom: computed.append(groom) or compute_centers(self, groom),
    )
    sightline.hair_cull_add(copies)
    assert len(computed) == 2
    assert sightline.check() == []
