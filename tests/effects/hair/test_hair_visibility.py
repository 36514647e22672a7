"""What the set hides, what reflectors show, and what instances need, judged by rays and by pixels."""

from unittest import mock

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.baking.tasks import run_task
from bl_ext.user_default.sightline.addon.core.numeric.image_metrics import MAX_BAD_TILE_FRACTION
from bl_ext.user_default.sightline.addon.effects.hair import appearances, limits, set_plan
from bl_ext.user_default.sightline.addon.effects.hair.scene_inputs import SceneAnalysis
from bl_ext.user_default.sightline.addon.handlers import updates
from mathutils import Euler, Matrix, Vector
from support import grooms, scenes
from support.faults import assert_writes_nothing
from support.snapshots import capture_snapshot, find_differences

COUNT = 2000
UPRIGHT = (np.pi / 2, 0, 0)


@pytest.fixture
def groom(scene):
    """Return a groom on a unit sphere, seen from -Y. Its fur is so sparse that all visible strands stay."""
    scene.frame_end = 3
    return grooms.create_sphere_groom((), guide_count=COUNT)


def get_roots(groom):
    return np.array([curve.points[0].position[:] for curve in groom.data.curves])


def read_kept_mask(groom, **options):
    kept = {tuple(root) for root in grooms.read_rendered_roots(groom, **options).round(5)}
    return np.array([tuple(root) in kept for root in get_roots(groom).round(5)])


def measure_kept_fraction(groom, direction=(0, -1, 0), **options):
    """Return the fraction that a render keeps of the strands that face `direction`."""
    return read_kept_mask(groom, **options)[get_roots(groom) @ direction > 0.7].mean()


def add_rock(x=0.0, material=None, half_width=2.0):
    rock = scenes.create_primitive("cube", (x, -3, 0.5), (half_width, 0.2, 2), material)
    rock.name = 'Rock "A"'
    return rock


def create_mirror_material():
    return scenes.create_material((0.9, 0.9, 0.9), Metallic=1.0, Roughness=0.0)


def create_glass_material():
    return scenes.create_material((1, 1, 1), Roughness=0.0, **{"Transmission Weight": 1.0})


def add_mirror(location=(0, 3, 0), size=3.0, rotation=UPRIGHT):
    return scenes.create_primitive(
        "plane", location, (size,) * 3, create_mirror_material(), rotation=rotation
    )


def assert_is_current():
    assert assert_writes_nothing(lambda: (sightline.refresh(), sightline.check()))[1] == []


def instance_collection(collection, location, rotation=(0, 0, 0)):
    instancer = bpy.data.objects.new("Instance", None)
    instancer.instance_type, instancer.instance_collection = "COLLECTION", collection
    instancer.location, instancer.rotation_euler = location, rotation
    bpy.context.scene.collection.objects.link(instancer)
    return instancer


def create_source_collection(*objects):
    collection = scenes.create_collection("Source", *objects)
    bpy.context.scene.collection.children.unlink(collection)
    return collection


def add_instanced_rock(_):
    collection = create_source_collection(add_rock(x=30))
    collection.instance_offset = (10, 0, 0)
    instance_collection(collection, (-20, 0, 0))


def add_other_character(_):
    other = grooms.create_sphere_groom((), guide_count=50)
    other.parent.location = (0, -4, 0.6)
    sightline.hair_cull_add([other])


def add_background_rock(scene):
    scene.background_set = bpy.data.scenes.new("Set")
    scene.background_set.collection.objects.link(rock := add_rock())
    scene.collection.objects.unlink(rock)


@pytest.mark.parametrize(
    "add_occluder", [lambda _: add_rock(), add_instanced_rock, add_other_character, add_background_rock]
)
def test_set_hides_fur(scene, groom, add_occluder):
    sightline.hair_cull_add([groom])
    assert measure_kept_fraction(groom) == 1
    add_occluder(scene)
    sightline.refresh()
    assert 0 < measure_kept_fraction(groom) < 0.4
    assert_is_current()


def exclude_in_second_layer(scene, rock):
    scenes.create_collection("Rocks", rock)
    scene.view_layers.new("Second").layer_collection.children["Rocks"].exclude = True


def set_volume_material(_, rock):
    rock.data.materials.append(material := scenes.create_material((1, 1, 1)))
    material.node_tree.links.clear()


def set_glass_faces(_, rock):
    for material in (scenes.create_material((1, 1, 1)), scenes.create_material((1, 1, 1), Alpha=0.1)):
        rock.data.materials.append(material)
    for face in rock.data.polygons:
        face.material_index = int(abs(face.normal.y) > 0.5)


def read_groom_in_modifier(scene, rock):
    """Reading the rock would now be a dependency cycle."""
    rock.modifiers.new("Read", "NODES").node_group = tree = create_node_group()
    tree.links.new(tree.nodes[0].outputs[0], tree.nodes[1].inputs[0])
    tree.nodes.new("GeometryNodeObjectInfo").inputs["Object"].default_value = scene.objects["Fur"]


def create_node_group():
    tree = bpy.data.node_groups.new("Nodes", "GeometryNodeTree")
    for in_out, node_type in (("INPUT", "NodeGroupInput"), ("OUTPUT", "NodeGroupOutput")):
        tree.interface.new_socket("Geometry", in_out=in_out, socket_type="NodeSocketGeometry")
        tree.nodes.new(node_type)
    return tree


@pytest.mark.parametrize(
    "edit",
    [
        exclude_in_second_layer,
        set_volume_material,
        set_glass_faces,
        read_groom_in_modifier,
        lambda scene, _: sightline.dissolve_add([scene.objects["Sphere"]]),
    ],
)
def test_see_through_or_absent_set_hides_nothing(scene, groom, edit):
    rock = add_rock()
    sightline.hair_cull_add([groom])
    edit(scene, rock)
    sightline.refresh()
    assert measure_kept_fraction(groom) == 1


LIVE_EDITS = {
    "moved": lambda _, rock: setattr(rock, "location", (9, 0, 0)),
    "keyed": lambda _, rock: scenes.insert_keyframes(rock, "hide_render", {0: False, 1: True}),
    "camera ray": lambda _, rock: setattr(rock, "visible_camera", False),
    "holdout": lambda _, rock: setattr(rock, "is_holdout", True),
    "unlinked": lambda _, rock: rock.users_collection[0].objects.unlink(rock),
    "deleted": lambda _, rock: bpy.data.objects.remove(rock),
    "collection": lambda _, rock: setattr(rock.users_collection[0], "hide_render", True),
}


@pytest.mark.parametrize("edit", LIVE_EDITS)
def test_set_is_followed_without_the_addon(scene, groom, edit):
    scenes.create_collection("Rocks", rock := add_rock())
    sightline.hair_cull_add([groom])
    assert measure_kept_fraction(groom) < 0.4
    LIVE_EDITS[edit](scene, rock)
    assert measure_kept_fraction(groom) == 1


def test_set_hides_fur_only_in_the_scenes_that_have_it(scene, groom):
    other = scene.copy()
    add_rock()
    sightline.hair_cull_add([groom])
    assert measure_kept_fraction(groom) < 0.4
    assert measure_kept_fraction(groom, scene=other) == 1


def test_check_reports_an_occluder_that_became_transparent(groom):
    rock = add_rock(material=scenes.create_material((1, 1, 1)))
    sightline.hair_cull_add([groom])
    rock.active_material.node_tree.nodes["Principled BSDF"].inputs["Alpha"].default_value = 0.5
    assert [finding.fix for finding in sightline.check()] == ["sightline.refresh"]


def test_fur_behind_a_gap_narrower_than_the_probe_spacing_is_kept(groom):
    for x in (-1.002, 1.002):
        add_rock(x, half_width=1.0).scale.y = 0.001
    sightline.hair_cull_add([groom])
    kept, (x, y, _) = read_kept_mask(groom), get_roots(groom).T
    assert kept[(y < -0.3) & (abs(x) < 0.1)].all()
    assert kept[(y < -0.3) & (abs(x) > 0.6)].mean() < 0.5


def find_visible_strands(scene, groom, origins):
    """Return which strands have a tip in frame that a ray from one of `origins` reaches."""
    depsgraph, camera = bpy.context.evaluated_depsgraph_get(), scene.camera
    to_clip = camera.calc_matrix_camera(depsgraph, x=160, y=120) @ camera.matrix_world.normalized().inverted()
    visible = []
    for curve in groom.data.curves:
        tip = groom.matrix_world @ curve.points[-1].position
        x, y, _, w = to_clip @ tip.to_4d()
        rays = (scene.ray_cast(depsgraph, tip, each - tip, distance=(each - tip).length) for each in origins)
        visible.append(max(abs(x), abs(y)) < w and not all(ray[0] for ray in rays))
    return np.array(visible)


def test_depth_of_field_sees_around_an_occluder(scene, groom):
    scenes.create_primitive("cube", (-0.8, -6, 1), (1, 0.01, 1))
    sightline.hair_cull_add([groom])
    assert measure_kept_fraction(groom) < 0.4
    dof = scene.camera.data.dof
    dof.use_dof, dof.focus_distance, dof.aperture_fstop = True, 7.0, 0.15
    visible = find_visible_strands(scene, groom, [scene.camera.location + Vector((0.16, 0, 0))])
    is_front = get_roots(groom)[:, 1] < -0.5
    assert (visible & is_front).sum() > 20
    assert read_kept_mask(groom)[visible & is_front].all()


@pytest.mark.parametrize("seed", range(6))
def test_visible_fur_is_kept_under_any_transform(scene, groom, seed):
    rng, camera = np.random.default_rng(seed), scene.camera

    def create_scale(low, high):
        return rng.uniform(low, high, 3) * rng.choice([-1, 1], 3)

    bpy.data.objects.remove(scene.objects["Plane"])
    rock = scenes.create_primitive("ico_sphere", (rng.uniform(-1, 1), -3.5, 0.5), create_scale(0.3, 0.7))
    groom.parent.scale, groom.parent.rotation_euler = create_scale(0.6, 1.6), rng.uniform(0, 6, 3)
    camera.scale, camera.data.shift_x = create_scale(0.2, 4), rng.uniform(-0.4, 0.4)
    if camera.scale.z < 0:
        camera.rotation_euler.rotate_axis("X", np.pi)
    rig = bpy.data.objects.new("Rig", None)
    scene.collection.objects.link(rig)
    rig.matrix_basis = Matrix.LocRotScale(
        rng.uniform(-50, 50, 3), Euler(rng.uniform(0, 6, 3)), create_scale(1, 1) * rng.uniform(0.5, 2)
    )
    camera.parent = groom.parent.parent = rock.parent = rig
    bpy.context.view_layer.update()
    visible = find_visible_strands(scene, groom, [camera.matrix_world.translation])
    sightline.hair_cull_add([groom])
    sightline.set_inputs(sightline.hair_settings(groom), {"Thin Below": 0.0, "Hidden Share": 0.0})
    kept = read_kept_mask(groom)
    assert visible.sum() > 50, camera.scale[:]
    assert kept[visible].all()
    assert kept[~visible].mean() < 0.6


def test_occluder_count_is_bounded(groom, monkeypatch):
    monkeypatch.setattr(set_plan, "MAX_OCCLUDER_COUNT", 3)
    for index in range(8):
        scenes.create_primitive("cube", (4 * index, 30, 0))
    add_rock()
    sightline.hair_cull_add([groom])
    assert len(sightline.get_input(sightline.hair_settings(groom), "Set").modifiers) == 3 + 1
    assert measure_kept_fraction(groom) < 0.4


def test_set_helper_is_in_no_scene_and_is_purged(scene, groom):
    add_rock(), add_mirror()
    objects, before = set(scene.objects), capture_snapshot()
    sightline.hair_cull_add([groom])
    assert set(scene.objects) == objects < set(bpy.data.objects)
    sightline.hair_cull_remove([groom])
    assert find_differences(before) == {}


def test_append_leaves_the_set_behind(scene, groom, tmp_path):
    add_rock()
    sightline.hair_cull_add([groom])
    bpy.ops.wm.save_as_mainfile(filepath=str(path := tmp_path / "shot.blend"), copy=True)
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.ops.wm.append(directory=f"{path}/Object", filename="Fur")
    assert {obj.name for obj in bpy.context.scene.objects if obj.type != "LIGHT"} == {"Fur", "Sphere"}
    sightline.refresh()
    assert "Sightline Hair Set" not in bpy.data.objects


def add_exempt_mirror():
    add_mirror()["sightline_ignore_reflection"] = True


def add_covered_mirror():
    add_mirror((0, 6, 0))
    scenes.create_primitive("cube", (0, 4, 0), (9, 0.1, 9))


@pytest.mark.parametrize(
    "add_reflector",
    [
        lambda: add_mirror((0, -12, 0)),
        lambda: add_mirror((3, 3, 0), 0.8, (np.pi / 2, 0, 0.9)),
        lambda: add_mirror((0, -2.5, -1.149), 0.8, (0, 0, 0)),
        lambda: scenes.create_primitive("cube", (0, -4, 0), (3, 0.01, 3), create_glass_material()),
        add_exempt_mirror,
        add_covered_mirror,
    ],
    ids=["out of view", "turned away", "puddle", "window", "exempt", "covered"],
)
def test_reflector_that_cannot_show_the_far_side_does_not_keep_it(groom, add_reflector):
    add_reflector()
    sightline.hair_cull_add([groom])
    assert measure_kept_fraction(groom, (0, 0.9, 0.44)) < 0.45
    assert measure_kept_fraction(groom) == 1
    assert_is_current()


def add_periscope():
    """The camera sees the far side after two reflections only."""
    scenes.create_camera((5, -3, 0), (5, 3, 0), lens=150)
    add_mirror((5, 3, 0), 1.5, (np.pi / 2, 0, -np.pi / 4))
    add_mirror((0, 3, 0), 1.5, (np.pi / 2, 0, np.pi / 4))


def add_convex_mirror():
    scenes.create_primitive("uv_sphere", (2, 4, 0), (2, 2, 2), create_mirror_material()).data.shade_smooth()


def add_instanced_mirror():
    instance_collection(create_source_collection(add_mirror((9, 3, 0))), (-9, 0, 0))


def add_mirror_behind_glass():
    add_mirror()
    scenes.create_primitive("cube", (0, 2, 0), (4, 0.01, 4), create_glass_material())


def add_scattered_mirror():
    mirror = add_mirror((0, 0, 0))
    mirror.parent = scenes.create_primitive("plane", (0, 3, 0), size=0.01)
    mirror.parent.instance_type = "VERTS"


@pytest.mark.parametrize(
    "add_reflector",
    [
        add_periscope,
        add_convex_mirror,
        add_instanced_mirror,
        add_mirror_behind_glass,
        add_scattered_mirror,
        lambda: setattr(add_mirror((1.5, 3, 0), rotation=(np.pi / 2, 0, -0.3)), "scale", (0.012, 3, 1)),
    ],
)
def test_fur_that_a_reflector_shows_is_kept(groom, add_reflector):
    add_reflector()
    sightline.hair_cull_add([groom])
    sightline.set_inputs(sightline.hair_settings(groom), {"Thin Below": 0.0, "Hidden Share": 0.0})
    assert measure_kept_fraction(groom, (0, 1, 0)) == 1


def test_reflected_fur_is_thinned_by_its_size_in_the_mirror(groom):
    scenes.create_camera((0, -7, 0), (0, -20, 0))
    mirror = add_mirror((0, -9, 0), 30)
    sightline.hair_cull_add([groom])
    sightline.set_inputs(sightline.hair_settings(groom), {"Thin Below": 60.0, "Least Visible": 0.0})
    near_fraction = measure_kept_fraction(groom)
    mirror.location.y = -22
    assert 0.1 < measure_kept_fraction(groom) < 0.8 * near_fraction


def test_limits_name_a_reflector_that_cannot_be_traced(scene, groom):
    add_mirror().name = "Mirror"
    sightline.hair_cull_add([groom])
    assert limits.get_limits(groom, SceneAnalysis(scene)) == ['Fur that "Mirror" can show is kept']
    scenes.insert_keyframes(
        (material := create_glass_material()).node_tree.nodes["Principled BSDF"].inputs["IOR"],
        "default_value",
        {1: 1.1, 3: 2.0},
    )
    scenes.create_primitive("cube", (0, -20, 0), material=material).name = "Lens"
    sightline.refresh()
    assert limits.get_limits(groom, SceneAnalysis(scene)) == [
        'All fur counts as seen, because of the reflector "Lens"'
    ]


def scatter_with_nodes(groom, *, is_on_curves=False, is_realized=False):
    scatter = (
        grooms.create_groom(np.zeros((1, 2, 3)))
        if is_on_curves
        else scenes.create_primitive("plane", size=0.01)
    )
    scatter.modifiers.new("Scatter", "NODES").node_group = tree = create_node_group()
    info, instancer = map(tree.nodes.new, ("GeometryNodeObjectInfo", "GeometryNodeInstanceOnPoints"))
    info.inputs["Object"].default_value, info.inputs["As Instance"].default_value = groom, True
    tree.links.new(tree.nodes[0].outputs[0], instancer.inputs["Points"])
    tree.links.new(info.outputs["Geometry"], instancer.inputs["Instance"])
    result = instancer.outputs[0]
    if is_realized:
        tree.links.new(result, (realize := tree.nodes.new("GeometryNodeRealizeInstances")).inputs[0])
        result = realize.outputs[0]
    tree.links.new(result, tree.nodes[1].inputs[0])
    return scatter


def scatter_with_particles(groom):
    emitter = scenes.create_primitive("plane", size=0.01)
    settings = emitter.modifiers.new("Scatter", "PARTICLE_SYSTEM").particle_system.settings
    settings.count, settings.frame_start, settings.frame_end, settings.physics_type = 2, -9, -9, "NO"
    settings.render_type, settings.particle_size = "COLLECTION", 1.0
    settings.instance_collection = create_source_collection(groom)
    return emitter


def scatter_on_vertices(groom):
    groom.parent = scenes.create_primitive("plane", size=0.01)
    groom.parent.instance_type = "VERTS"
    bpy.context.scene.collection.objects.link(groom)
    return groom.parent


@pytest.mark.parametrize(
    "scatter",
    [
        scatter_with_nodes,
        lambda groom: scatter_with_nodes(groom, is_on_curves=True),
        scatter_with_particles,
        scatter_on_vertices,
    ],
)
def test_scattered_groom_keeps_what_its_instances_show(scene, groom, scatter):
    create_source_collection(groom, groom.parent)
    scatter(groom)
    scenes.insert_keyframes(scene.camera, "delta_location", {2: (0, 0, 0), 3: (30, 0, 0)})
    sightline.hair_cull_add([groom])
    assert read_kept_mask(groom, frame=3).all(), "it is not baked"
    assert 'The instance cull of "Fur"' in sightline.bake()
    assert read_kept_mask(groom, frame=1).all(), "no instance has the body"
    assert read_kept_mask(groom, frame=3).mean() < 0.4
    assert read_kept_mask(groom, frame=9).all(), "outside the baked range"
    assert_is_current()


def test_realized_instances_keep_every_strand(groom):
    scatter_with_nodes(groom, is_on_curves=True, is_realized=True).location.x = 30
    sightline.hair_cull_add([groom])
    sightline.bake()
    assert read_kept_mask(groom).all()
    assert_is_current()


def test_collection_instances_keep_the_union_of_their_sides(scene, groom):
    collection = create_source_collection(groom, groom.parent)
    instance_collection(collection, (-1.2, 0, 0), (0, 0, np.pi))
    second = instance_collection(collection, (0, 0, 0))
    scenes.insert_keyframes(second, "location", {1: (30, 0, 0), 2: (1.2, 0, 0)})
    sightline.hair_cull_add([groom])
    sightline.bake()
    assert measure_kept_fraction(groom, (0, 1, 0), frame=1) == 1 > 2 * measure_kept_fraction(groom, frame=1)
    assert measure_kept_fraction(groom, (0, 1, 0), frame=2) == 1 == measure_kept_fraction(groom, frame=2)
    assert_is_current()
    second.location.z = second.delta_location.z = 1
    assert "has changed" in sightline.check()[0].message
    scenes.render_image(frame=1)
    assert read_kept_mask(groom, frame=1).all(), "a stale bake is bypassed"


def test_many_instances_are_thinned_for_the_nearest(scene, groom):
    collection = create_source_collection(groom, groom.parent)
    for index in range(300):
        instance_collection(collection, (index % 10 - 5, 40 + index, 0), (0, 0, index))
    sightline.hair_cull_add([groom])
    sightline.set_inputs(sightline.hair_settings(groom), {"Thin Below": 30.0, "Least Visible": 0.0})
    sightline.bake()
    far_fraction = read_kept_mask(groom).mean()
    instance_collection(collection, (0, 0, 0))
    sightline.bake()
    assert 0 < far_fraction < 0.6 * measure_kept_fraction(groom)


def test_each_scene_has_its_own_instance_bake(scene, groom):
    collection = create_source_collection(groom, groom.parent)
    other = scene.copy()
    other.collection.objects.link(turned := instance_collection(collection, (0, 0, 0), (0, 0, np.pi)))
    scene.collection.objects.unlink(turned)
    instance_collection(collection, (0, 0, 0))
    sightline.hair_cull_add([groom])
    for each in (scene, other):
        sightline.bake(scene=each)
    assert measure_kept_fraction(groom) == 1 > 2 * measure_kept_fraction(groom, scene=other)


def test_linked_asset_is_thinned_where_it_is_instanced(scene, groom, tmp_path):
    sightline.hair_cull_add([groom])
    sightline.set_inputs(sightline.hair_settings(groom), {"Thin Below": 30.0, "Least Visible": 0.0})
    near_fraction = measure_kept_fraction(groom)
    collection = scenes.create_collection("Bear", groom, groom.parent)
    groom = scenes.move_to_library(collection, tmp_path / "bear.blend", "instance").objects["Fur"]
    instancer = bpy.context.object
    instancer.location.x = scene.camera.location.x = 40
    sightline.refresh()
    assert read_kept_mask(groom).all()
    assert sightline.bake() == ["The instance cull of the linked grooms"]
    assert 0.9 * near_fraction < measure_kept_fraction(groom, (0, 1, 0)) < 1
    instancer.location.y = 60
    sightline.bake()
    assert measure_kept_fraction(groom) < 0.6 * near_fraction
    assert read_kept_mask(groom, frame=9).all(), "outside the baked range"
    assert_is_current()
    bpy.data.objects.remove(instancer)
    sightline.refresh()
    assert not [key for key in scene.keys() if "hair" in key]  # noqa: SIM118


@pytest.mark.slow
@pytest.mark.parametrize("is_instanced", [False, True])
def test_motion_blur_bake_reads_the_set(scene, groom, is_instanced):
    if is_instanced:
        instance_collection(create_source_collection(groom, groom.parent), (0, 0, 0), (0, 0, np.pi))
    front = (0, 1 if is_instanced else -1, 0)
    scenes.insert_keyframes(rock := add_rock(), "location", {2: (0, -3, 0.5), 3: (20, -3, 0.5)})
    scene.render.use_motion_blur = True
    sightline.hair_cull_add([groom])
    sightline.bake()
    assert measure_kept_fraction(groom, front, frame=1) < 0.4
    assert measure_kept_fraction(groom, front, frame=2) == 1, "the rock leaves while the shutter is open"
    assert_is_current()
    rock.delta_location.z = 9
    scenes.render_image(frame=1)
    assert measure_kept_fraction(groom, front, frame=1) == 1


@pytest.mark.slow
def test_picture_is_the_same_as_a_character_leaves_a_rock(scene):
    groom = grooms.create_sphere_groom((), guide_count=20000)
    rock, references = add_rock(material=scenes.create_material((0.3, 0.3, 0.3)), half_width=0.9), {}
    add_mirror((2.5, 3, 0.5), 1.2, (np.pi / 2, 0, -0.5))
    scenes.insert_keyframes(rock, "location", {1: (0, -3, -0.5), 2: (-0.6, -3, -0.5)})
    for frame in (1, 2):
        scene.frame_set(frame)
        references[frame] = grooms.render_references()
    sightline.hair_cull_add([groom])
    for frame, expected in references.items():
        scene.frame_set(frame)
        assert grooms.measure_bad_tile_fraction(expected) <= MAX_BAD_TILE_FRACTION


AUTOMATIC_EDITS = {
    "transparent": lambda rock: setattr(get_shader_input(rock, "Alpha"), "default_value", 0.5),
    "sharp": lambda rock: setattr(get_shader_input(rock, "Roughness"), "default_value", 0.0),
    "disabled": lambda rock: setattr(rock, "hide_render", True),
    "shrunk": lambda rock: setattr(rock, "scale", (0.01,) * 3),
    "deleted": lambda rock: rock.users_collection[0].objects.unlink(rock),
    "added": lambda _: add_rock(5),
}


def get_shader_input(obj, name):
    return obj.active_material.node_tree.nodes["Principled BSDF"].inputs[name]


@pytest.mark.parametrize("edit", AUTOMATIC_EDITS)
def test_automatic_update_follows_the_set(groom, edit):
    def read_member_names():
        return {
            each.name
            for obj in bpy.data.objects
            if obj.name == "Sightline Hair Set"
            for each in obj.modifiers
        }

    rock = add_rock(material=scenes.create_material((1, 1, 1)))
    sightline.hair_cull_add([groom])
    rock.update_tag()
    updates.apply_pending_updates()  # The first update builds the index.
    before = read_member_names()
    AUTOMATIC_EDITS[edit](rock)
    updates.apply_pending_updates()
    assert read_member_names() != before
    assert_is_current()


def test_instance_bake_generates_no_strands_and_edits_no_modifier(scene, groom):
    instance_collection(create_source_collection(groom, groom.parent), (0, 0, 0))
    grooms.add_modifier(groom, "Duplicate Hair Curves", {"Amount": 3})
    sightline.hair_cull_add([groom])
    strand_counts = []

    def read_matrices(reader, depsgraph):
        strand_counts.append(len(groom.evaluated_get(depsgraph).data.curves))
        assert all(modifier.show_render for modifier in groom.modifiers)
        return original(reader, depsgraph)

    original = appearances._InstanceReader.read_matrices
    with mock.patch.object(appearances._InstanceReader, "read_matrices", read_matrices):
        run_task(appearances.iter_sampling_steps([groom], SceneAnalysis(scene)))
    assert set(strand_counts) == {COUNT}


def test_lens_magnifies_the_fur_behind_it(scene, groom):
    scenes.create_camera((0, -40, 0), lens=400)
    sightline.hair_cull_add([groom])
    sightline.set_inputs(sightline.hair_settings(groom), {"Thin Below": 30.0, "Least Visible": 0.0})
    direct_fraction = measure_kept_fraction(groom)
    lens = scenes.create_primitive("uv_sphere", (0, -2.5, 0), (1.5, 0.45, 1.5), create_glass_material())
    lens.data.shade_smooth()
    sightline.refresh()
    assert measure_kept_fraction(groom) > 1.2 * direct_fraction


def test_occluder_that_only_renders_logs_no_failed_relation(groom, capfd):
    scenes.create_collection("Rocks", add_rock()).hide_viewport = True
    sightline.hair_cull_add([groom])
    bpy.context.view_layer.update()
    assert measure_kept_fraction(groom) < 0.4
    assert "relation" not in "".join(capfd.readouterr())
