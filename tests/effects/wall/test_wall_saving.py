"""Bakes in a temporary directory, and the saves that copy them beside the file."""

import pickle
import shutil
import tempfile
from pathlib import Path

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon import registry
from bl_ext.user_default.sightline.addon.core.baking.dirty_tracking import BakeState
from bl_ext.user_default.sightline.addon.core.baking.states import BakeStates
from bl_ext.user_default.sightline.addon.core.baking.tasks import run_task
from bl_ext.user_default.sightline.addon.handlers import bake_sync
from support import scenes, walls

pytestmark = pytest.mark.gpu


@pytest.fixture
def wall(scene):
    scene.frame_end, scene.cycles.samples = 2, 1
    return walls.create_wall(walls.create_moving_cube(1, 2), resolution=32, line_width=0.3)


def store_worker_bake():
    """Make the calls of a worker process and of the open Blender, and return the bake's directory."""
    (bake,) = registry.get_bakes(bpy.context.scene)
    directory = Path(tempfile.mkdtemp(dir=bpy.app.tempdir))
    result = pickle.loads(pickle.dumps(run_task(bake.iter_compute_steps(directory))))
    bake_sync.store_result(bake, result)
    BakeStates().set_state(bake, BakeState.CURRENT)
    return next(directory.iterdir())


def get_directory():
    return walls.get_bake_directory(bpy.data.objects["Wall"]).resolve()


def open_moved_file(path, tmp_path):
    """Move the directory of `path`, as a farm does, and open the file there."""
    bpy.ops.wm.open_mainfile(filepath=str(path.parent.rename(tmp_path / "farm") / path.name))


def assert_bake_is_beside_file():
    assert get_directory().parent == Path(bpy.data.filepath).parent / "sightline_bakes"
    assert sightline.check() == []


@pytest.mark.parametrize("copy", [False, True])
@pytest.mark.parametrize("source", [None, "target/shot.blend", "shot.blend", "a/b/c/shot.blend"])
def test_saved_file_has_its_temporary_bake(wall, tmp_path, source, copy):
    (target := tmp_path / "target" / "final.blend").parent.mkdir()
    if source:
        (tmp_path / source).parent.mkdir(parents=True, exist_ok=True)
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / source))
        store_worker_bake()
    else:
        sightline.bake()
    temporary_directory = get_directory()
    assert temporary_directory.is_relative_to(Path(bpy.app.tempdir).resolve())
    scenes.set_settings(wall, near=0.5)  # It has no effect on an outline, but the save must compare the bake.
    bpy.ops.wm.save_as_mainfile(filepath=str(target), copy=copy)
    if copy:
        assert get_directory() == temporary_directory
    else:
        assert walls.get_line_image(wall).filepath.startswith("//sightline_bakes/Wall-")
    assert sightline.check() == []
    shutil.rmtree(temporary_directory)
    open_moved_file(target, tmp_path)
    assert_bake_is_beside_file()


@pytest.mark.parametrize("target_name", ["final.blend", "a/b/c/final.blend"])
def test_save_as_without_remap_finds_the_bake(wall, tmp_path, target_name):
    for path in (source := tmp_path / "source" / "shot.blend", target := tmp_path / target_name):
        path.parent.mkdir(parents=True, exist_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(source))
    store_worker_bake()
    bpy.ops.wm.save_as_mainfile(filepath=str(target), relative_remap=False)
    bpy.ops.wm.revert_mainfile()
    assert_bake_is_beside_file()


def test_absolute_directory_setting_is_used(wall, blend_path, tmp_path):
    scenes.set_settings(wall, folder=str(tmp_path / "cache"))
    store_worker_bake()
    bpy.ops.wm.save_mainfile()
    assert walls.get_line_image(wall).filepath.startswith(f"{tmp_path}/cache/Wall-")
    assert sightline.check() == []


@pytest.mark.parametrize("failure", ["not a directory", "disk full"])
def test_failed_copy_saves_stripes_and_warns(wall, blend_path, tmp_path, monkeypatch, capsys, failure):
    directory = store_worker_bake()
    if failure == "disk full":
        copy_file = shutil.copyfile
        monkeypatch.setattr(shutil, "copyfile", lambda source, _: copy_file(source, "/dev/full"))
    else:
        (tmp_path / "sightline_bakes").touch()
    bpy.ops.wm.save_mainfile()
    assert 'Wall "Wall" renders stripes in "shot.blend". Cannot write' in capsys.readouterr().err
    assert (walls.get_bake_directory(wall), sightline.check()) == (directory, [])
    assert not list(tmp_path.glob("sightline_bakes/*"))
    bpy.ops.wm.revert_mainfile()
    assert walls.measure_magenta_fraction(scenes.render_image()) > 0.1


def test_failed_save_keeps_the_temporary_bake(wall, tmp_path):
    sightline.bake()
    directory = get_directory()
    (path := tmp_path / "shot.blend").with_name("shot.blend@").mkdir()
    with pytest.raises(RuntimeError):
        bpy.ops.wm.save_as_mainfile(filepath=str(path))
    assert (get_directory(), sightline.check()) == (directory, [])
    assert not list(tmp_path.glob("sightline_bakes/*"))


def test_undo_past_a_save_finds_each_bake(wall, blend_path):
    trails = []
    for spread in (0.1, 0.5):
        scenes.set_settings(wall, spread=spread)
        store_worker_bake()
        trails.append(walls.read_baked_frame(wall, "trail", 2))
        bpy.ops.ed.undo_push()
    bpy.ops.wm.save_mainfile()
    bpy.ops.ed.undo_push()
    for expected in reversed(trails):
        bpy.ops.ed.undo()
        assert np.array_equal(walls.read_baked_frame(bpy.data.objects["Wall"], "trail", 2), expected)
        bpy.ops.wm.save_mainfile()
        assert_bake_is_beside_file()
    assert len(list(blend_path.parent.glob("sightline_bakes/*/used_by/*"))) == 2
