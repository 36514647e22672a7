"""Runs the tests with Blender as a Python module: `python tests/run_in_module.py [ARGS]`.

The add-on must be installed in BLENDER_USER_RESOURCES. Tests that need a GPU or the Blender executable are
skipped.
"""

import sys
from pathlib import Path

import bpy
import pytest

SKIP_REASON = "needs a GPU or the Blender executable"


def skip_test(*_, **__):
    pytest.skip(SKIP_REASON)


class OperatorSkipPlugin:
    """Re-raises a skip from inside an operator, which Blender converts to a RuntimeError."""

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self):
        try:
            return (yield)
        except RuntimeError as error:
            if f"Skipped: {SKIP_REASON}" in str(error):
                skip_test()
            raise


bpy.utils.expose_bundled_modules()
bpy.ops.preferences.addon_enable(module="bl_ext.user_default.sightline")
from bl_ext.user_default.sightline.addon.core.render import process  # noqa: E402
from bl_ext.user_default.sightline.addon.effects.wall import gpu_shaders  # noqa: E402
from support import scenes  # noqa: E402

scenes.run_blender = process.run_blender = gpu_shaders._start_gpu = skip_test
options = ["-c", str(Path(__file__).with_name("pytest.ini")), "-p", "no:pytest-blender", "-m", "not eevee"]
sys.exit(pytest.main([*options, *sys.argv[1:]], plugins=[OperatorSkipPlugin()]))
