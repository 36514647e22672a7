"""After an automatic update, a refresh has nothing left to write.

SIGHTLINE_FUZZ_SEEDS=FIRST-LAST runs other seeds.
"""

import os
import random
from contextlib import suppress
from unittest import mock

import bpy
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon import registry
from bl_ext.user_default.sightline.addon.core.transaction import Transaction
from bl_ext.user_default.sightline.addon.core.updates.object_states import StateReader
from bl_ext.user_default.sightline.addon.handlers import updates
from support import combined_scene, scene_edits, scenes, user_edits
from support.snapshots import capture_snapshot, find_differences

FIRST_SEED, LAST_SEED = map(int, os.environ.get("SIGHTLINE_FUZZ_SEEDS", "0-2").split("-"))
ROUND_COUNT, EDITS_PER_ROUND = 10, 3
# These keep every object that an effect was given. An update leaves the remains of a deleted one to Refresh.
RARE_EDITS = [
    *(user_edits.duplicate_object, user_edits.add_view_layer, user_edits.add_modifier),
    *(user_edits.hide_object, user_edits.apply_transform),
]


class RollbackError(Exception):
    pass


def create_scene():
    combined_scene.create_base_scene()
    prop, part = (
        scenes.create_primitive("cube", (x, 2, 0), material=scenes.create_material((1, 1, 0))) for x in (4, 0)
    )
    lamp = scenes.create_sun((1, 1, 5), 5)
    lamp.name = "Key Light"
    scenes.create_collection("Props", prop, lamp)
    user_edits.number_blocks()
    asset = scenes.create_collection("Asset", part)
    bpy.context.scene.collection.children.unlink(asset)
    combined_scene.add_effects()


def find_refresh_differences():
    """Return what a refresh changes. A snapshot is slow, so one is compared only after a write."""
    names = set(bpy.data.all_ids.keys())
    after = None
    with suppress(RollbackError), Transaction() as transaction:
        sightline.refresh()
        if transaction.write_count:
            after = capture_snapshot(reads_groups=False)
            raise RollbackError
    if after:
        return find_differences(capture_snapshot(reads_groups=False), after) or "equal values"
    return names.symmetric_difference(bpy.data.all_ids.keys())


def build_index():
    """The first update after an operation refreshes the whole file."""
    bpy.context.scene.camera.update_tag()
    updates.apply_pending_updates()


@pytest.fixture
def full_refresh():
    with mock.patch.object(registry, "refresh_until_stable", wraps=registry.refresh_until_stable) as spy:
        yield spy


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1))
def test_refresh_writes_nothing_after_an_update(scene, full_refresh, seed):
    rng = random.Random(seed)
    create_scene()
    if seed % 3:
        props = bpy.data.collections["Props"]
        sightline.dissolve_options(passes=seed % 2 == 0, **{"only" if seed % 3 == 1 else "exempt": props})
    if seed % 2:
        sightline.portal_passes(bpy.data.objects["Portal Box"])
    else:
        branch = scenes.create_primitive("cube", (3, 0, 0), material=scenes.create_material((0, 1, 1)))
        branch.users_collection[0].objects.unlink(branch)
        bpy.data.collections["Meadow"].objects.link(branch)
        sightline.portal_reach(bpy.data.objects["Portal Box"], "NEG_Y", [branch])
    if seed % 4 == 2:
        scene.copy().view_layers[0].layer_collection.children["Props"].exclude = True
    incremental_count = 0
    for _ in range(ROUND_COUNT):
        build_index()
        for _ in range(EDITS_PER_ROUND):
            edit = rng.choice(RARE_EDITS if rng.random() < 0.1 else scene_edits.EDITS)
            full_refresh.reset_mock()
            with suppress(user_edits.NothingToEditError):
                edit(rng)
            updates.apply_pending_updates()
            print(edit.__name__, "full" if full_refresh.called else "")
            incremental_count += not full_refresh.called
            assert not updates.has_pending_updates()
            assert updates.get_update_findings(scene) == []
        assert not (differences := find_refresh_differences()), differences
    assert incremental_count >= ROUND_COUNT


def add_cube():
    bpy.data.collections["Props"].objects.link(bpy.data.objects.new("New", bpy.data.meshes.new("New")))


def add_lamp(collection_name="Props"):
    lamp = bpy.data.objects.new("Lamp", bpy.data.lights.new("Lamp", "POINT"))
    bpy.data.collections[collection_name].objects.link(lamp)


def get_prop():
    return bpy.data.objects["Prop 0"]


def link_transparent_shader():
    tree = get_prop().active_material.node_tree
    node = tree.nodes.new("ShaderNodeBsdfTransparent")
    tree.links.new(node.outputs[0], tree.nodes["Material Output"].inputs["Surface"])


SINGLE_EDITS = {
    "move": lambda: setattr(get_prop(), "location", (1, 1, 0)),
    "move the target": lambda: setattr(bpy.data.objects["Body"], "location", (0, 0, 0.2)),
    "move the camera": lambda: setattr(bpy.context.scene.camera, "location", (1, -11, 1)),
    "add": add_cube,
    "duplicate": lambda: bpy.data.collections["Meadow"].objects.link(get_prop().copy()),
    "delete": lambda: bpy.data.objects.remove(get_prop()),
    "assign a material": lambda: setattr(get_prop(), "active_material", scenes.create_material((0, 0, 1))),
    "edit a material": link_transparent_shader,
    "add a lamp": add_lamp,
    "add a lamp to a world": lambda: add_lamp("Meadow"),
    "change a lamp": lambda: setattr(bpy.data.objects["Key Light"].data, "energy", 7),
}


@pytest.mark.parametrize("name", SINGLE_EDITS)
def test_single_edit_reads_only_the_objects_that_it_affects(full_refresh, name):
    create_scene()
    materials = [bpy.data.materials.new("Prop") for _ in range(2)]
    for index in range(100):
        obj = bpy.data.objects.new(f"Prop {index}", bpy.data.meshes.new("Prop"))
        obj.data.materials.append(materials[min(index, 1)])
        bpy.data.collections["Props"].objects.link(obj)
    build_index()
    SINGLE_EDITS[name]()
    full_refresh.reset_mock()
    with mock.patch.object(
        StateReader, "read_state", autospec=True, side_effect=StateReader.read_state
    ) as spy:
        updates.apply_pending_updates()
    assert not full_refresh.called
    assert spy.call_count < 20
    assert not (differences := find_refresh_differences()), differences


@pytest.mark.slow
def test_frame_rate_and_shape_need_no_full_refresh(scene, full_refresh):
    create_scene()
    build_index()
    for name, value in (("fps", 60), ("resolution_y", 90)):
        full_refresh.reset_mock()
        setattr(scene.render, name, value)
        updates.apply_pending_updates()
        assert not full_refresh.called
    assert not find_refresh_differences()
