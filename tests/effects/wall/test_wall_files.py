"""A bake's files: verification, portable paths, and the deletion of unused bakes."""

import os
import shutil
from pathlib import PurePosixPath, PureWindowsPath

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.api import scene as scene_api
from bl_ext.user_default.sightline.addon.core.baking import directories
from bl_ext.user_default.sightline.addon.core.baking.tasks import run_task
from bl_ext.user_default.sightline.addon.core.render import image_io
from support import scenes, walls
from support.faults import InjectedError, inject_fault
from support.snapshots import capture_snapshot, find_differences

SIZE_LIMIT_SCRIPT = """
import resource, signal
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.effects.wall import gpu_shaders
gpu_shaders._start_gpu()
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))
sightline.bake()
"""
EXIT_DURING_BAKE_SCRIPT = """
import os, bpy
from bl_ext.user_default.sightline.addon.api import scene
task = scene.iter_bake_steps(bpy.context.scene, False)
next(task), next(task)
os._exit(9)
"""


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def replace_bake(wall):
    """Bake with another setting, and return the directory of the earlier bake."""
    directory = walls.get_bake_directory(wall)
    scenes.set_settings(wall, spread=wall["sightline_spread"] + 0.1)
    assert sightline.bake()
    return directory


@pytest.fixture
def wall(blend_path, monkeypatch):
    monkeypatch.setattr(bpy.context.preferences.filepaths, "save_version", 0)
    return walls.create_baked_wall()[1]


@pytest.mark.parametrize("shape", [(1, 1, 1), (40, 16, 4), (8192, 2, 1)])
def test_every_truncation_of_an_exr_is_detected(tmp_path, shape):
    image_io.write_image(path := tmp_path / "frame.exr", np.random.default_rng(0).random(shape, np.float32))
    data = path.read_bytes()
    assert image_io.is_complete_exr(path)
    for length in {*range(0, len(data), 1 + len(data) // 500), len(data) - 1}:
        path.write_bytes(data[:length])
        assert not image_io.is_complete_exr(path), length
    path.write_bytes(data[: len(data) // 2].ljust(len(data), b"\0"))
    assert not image_io.is_complete_exr(path)


@pytest.mark.slow
@pytest.mark.gpu
def test_write_that_fails_on_close_is_an_error(blend_path, wall):
    """The limit truncates only the end of the largest file, which OpenImageIO writes without a check."""
    scenes.set_settings(wall, spread=0.5)
    bpy.ops.wm.save_mainfile()
    sightline.bake()
    limit = max(map(len, read_files(walls.get_bake_directory(wall)).values())) - 10
    files = read_files(blend_path.parent)
    script = SIZE_LIMIT_SCRIPT.format(limit=limit)
    environment = os.environ | {
        "MESA_SHADER_CACHE_DISABLE": "true"
    }  # The limit would truncate its files too.
    result = scenes.run_blender(
        "-b", blend_path, "--python-exit-code", 3, "--python-expr", script, env=environment
    )
    assert result.returncode == 3, "Blender must also quit without a crash"
    assert "SightlineError: Cannot write the bake" in result.stderr
    assert read_files(blend_path.parent) == files


@pytest.mark.gpu
def test_killed_bake_leaves_only_an_unused_directory(blend_path, wall):
    scenes.set_settings(wall, spread=0.5)
    bpy.ops.wm.save_mainfile()
    files = read_files(blend_path.parent)
    assert scenes.run_blender("-b", blend_path, "--python-expr", EXIT_DURING_BAKE_SCRIPT).returncode == 9
    assert len(sightline.wall_delete_unused_bakes()) == 1
    assert read_files(blend_path.parent) == files


@pytest.mark.gpu
def test_frame_that_is_truncated_later_is_a_finding(wall):
    path = walls.get_bake_directory(wall) / "trail_0002.exr"
    path.write_bytes(path.read_bytes()[:-1])
    (finding,) = sightline.check()
    assert (finding.fix, "trail_0002.exr" in finding.message) == ("sightline.bake", True)
    assert sightline.bake(pack=True)
    assert sightline.check() == []


@pytest.mark.gpu
@pytest.mark.parametrize("failure", ["frame deleted", "fault"])
def test_failed_switch_removes_the_new_directory(scene, blend_path, wall, failure):
    scenes.set_settings(wall, spread=0.5)
    before, paths = capture_snapshot(), set(blend_path.parent.rglob("*"))
    task = scene_api.iter_bake_steps(scene, False)
    next(task), next(task)
    if failure == "fault":
        with inject_fault(), pytest.raises(InjectedError):
            run_task(task)
    else:
        (set(blend_path.parent.rglob("line_0001.exr")) - paths).pop().unlink()
        with pytest.raises(sightline.SightlineError, match=r"line_0001\.exr\" is missing or truncated"):
            run_task(task)
    assert find_differences(before) == {}
    assert set(blend_path.parent.rglob("*")) == paths


@pytest.mark.parametrize(
    ("path", "base", "expected"),
    [
        (PureWindowsPath(r"C:\shots\bakes\a.exr"), PureWindowsPath(r"c:\shots"), "//bakes/a.exr"),
        (PureWindowsPath(r"C:\bakes\a.exr"), PureWindowsPath(r"C:\shots\1"), "//../../bakes/a.exr"),
        (PureWindowsPath(r"D:\bakes\a.exr"), PureWindowsPath(r"C:\shots"), "D:/bakes/a.exr"),
        (PureWindowsPath(r"\\farm\share\b\a.exr"), PureWindowsPath(r"\\farm\share\b"), "//a.exr"),
        (PureWindowsPath(r"\\farm\share\a.exr"), None, r"\\farm\share\a.exr"),
        (PurePosixPath("/bakes/a.exr"), None, "/bakes/a.exr"),
    ],
)
def test_stored_paths_are_portable(path, base, expected):
    assert directories.format_path(path, base, "//") == expected


def test_bake_directory_has_the_permissions_of_its_parent(tmp_path, monkeypatch):
    """On Windows, the mode 0o700 makes an owner-only ACL."""
    modes, create_directory = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode: (modes.append(mode), create_directory(path, mode)))
    tmp_path.chmod(0o775)
    with directories.create_bake_directory(tmp_path, "Wall") as directory:
        assert (set(modes), directory.stat().st_mode & 0o777) == ({0o777}, 0o775)


@pytest.mark.gpu
def test_directory_setting_from_windows_is_read(wall):
    scenes.set_settings(wall, folder="//cache\\walls\\")
    replace_bake(wall)
    assert walls.get_line_image(wall).filepath.startswith("//cache/walls/Wall-")


@pytest.mark.gpu
def test_bakes_of_backups_are_kept(blend_path, wall):
    bpy.context.preferences.filepaths.save_version = 2
    (other_path := blend_path.parent / "other" / "copy[1].blend").parent.mkdir()
    bake_directories = []
    for path in (other_path, other_path, blend_path, blend_path, blend_path, blend_path):
        bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True)
        bake_directories.append(replace_bake(wall))
    assert sightline.wall_delete_unused_bakes() == [bake_directories[2]]


@pytest.mark.gpu
def test_metadata_files_are_ignored(blend_path, wall):
    directory = replace_bake(wall)
    bpy.ops.wm.save_mainfile()
    for path in list(blend_path.parent.rglob("*")):
        for name in (".DS_Store", f"._{path.name}"):
            path.with_name(name).write_bytes(b"\0\5\x16\7" + bytes(40))
    assert sightline.wall_delete_unused_bakes() == [directory]
    assert not directory.exists()


@pytest.mark.gpu
def test_bakes_that_the_user_or_another_system_uses_are_kept(blend_path, wall):
    (blend_path.parent / "other").mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(blend_path.parent / "other" / "copy.blend"), copy=True)
    from_windows, on_other_drive, with_notes, with_image, unused = (replace_bake(wall) for _ in range(5))
    for path in (from_windows / "used_by").iterdir():
        path.write_text(path.read_text().replace("/", "\\"))
    (on_other_drive / "used_by" / ("0" * 16)).write_text("D:\\shots\\copy.blend")
    (with_notes / "notes.txt").write_text("Approved")
    bpy.data.images.load(str(with_image / "line_0001.exr"))
    shutil.copytree(unused, f"{unused} copy")
    assert sightline.wall_delete_unused_bakes() == [unused]


@pytest.mark.gpu
def test_unreadable_saved_file_prevents_deletion(blend_path, wall):
    directory = replace_bake(wall)
    blend_path.with_suffix(".blend1").write_bytes(b"BLENDER")
    with pytest.raises(sightline.SightlineError, match=r"shot\.blend1"):
        sightline.wall_delete_unused_bakes()
    assert directory.exists()
