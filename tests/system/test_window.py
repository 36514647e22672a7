"""The user interface, in a Blender window under Xvfb."""

import os
from pathlib import Path

import pytest
from support import scenes


@pytest.mark.window
@pytest.mark.gpu
@pytest.mark.slow
@pytest.mark.skipif("SIGHTLINE_TEST_SCREEN" not in os.environ, reason="needs Xvfb")
@pytest.mark.parametrize("script", ["drive_window.py", "drive_background_bake.py", "drive_updates.py"])
def test_script_drives_the_window(tmp_path, script):
    # Blender's own screenshots are black under Xvfb with OpenGL, which draws a small window far faster.
    backend, size = ("opengl", (640, 480)) if script == "drive_updates.py" else ("vulkan", (1280, 900))
    window_arguments = ("--gpu-backend", backend, "--enable-event-simulate", "-p", 0, 0, *size)
    addon_arguments = ("--factory-startup", "--addons", "bl_ext.user_default.sightline")
    result = scenes.run_blender(
        *window_arguments, *addon_arguments, "-P", Path(__file__).with_name(script), "--", tmp_path
    )
    assert result.returncode == 0, result.stderr
    assert "Traceback" not in result.stdout + result.stderr, "a panel or an overlay raised an exception"
