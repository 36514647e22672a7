"""Packing a file for a render farm and rendering it without the add-on."""

import shutil
import subprocess
import sys

import bpy
import numpy as np
import pytest
from bl_ext.user_default.sightline.addon.core.render.process import render_file
from support import combined_scene, scenes


@pytest.mark.slow
@pytest.mark.gpu
def test_packed_file_renders_frames_out_of_order_without_addon(scene, tmp_path):
    project_directory = tmp_path / 'my "shot" #1 撮影'
    project_directory.mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(project_directory / "shot.blend"))
    combined_scene.create_baked_scene()
    expected = {frame: scenes.render_image(frame=frame) for frame in range(1, 13, 3)}
    pack_script = "from blender_asset_tracer.cli import cli_main; cli_main()"
    subprocess.run(
        [sys.executable, "-c", pack_script, "pack", project_directory / "shot.blend", tmp_path / "job.zip"],
        check=True,
    )
    shutil.rmtree(project_directory)
    shutil.unpack_archive(tmp_path / "job.zip", tmp_path / "farm")
    for frame in (10, 1, 7, 4):
        pixels = render_file(tmp_path / "farm" / "shot.blend", {"frame_current": frame}).pixels[..., :3]
        assert (
            np.abs(pixels - expected[frame]).mean()
            < 1e-3
            < np.abs(pixels - expected[(frame + 3) % 12]).mean()
        )
