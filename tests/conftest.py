"""The host pytest process also loads this module, so bpy is imported only inside fixtures."""

import pytest


def pytest_configure(config):
    """Default to tests/. `testpaths` cannot do so, because the working directory is not the rootdir."""
    if config.args_source == pytest.Config.ArgsSource.INVOCATION_DIR:
        config.args = [str(config.rootpath)]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Add the markers that follow from others or from the directory, before `-m` is applied."""
    for item in items:
        if item.path.parent.name == "system":
            item.add_marker(pytest.mark.system)
        if item.get_closest_marker("eevee"):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def scene():
    """Reset to an empty file with a low resolution and sample count before every test."""
    import bpy

    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scene = bpy.context.scene
    scene.render.engine = "CYCLES"
    scene.render.resolution_x, scene.render.resolution_y = 160, 120
    scene.cycles.samples, scene.eevee.taa_render_samples = 16, 4
    scene.cycles.use_denoising = scene.cycles.use_adaptive_sampling = False
    scene.frame_end = 12
    return scene


@pytest.fixture(params=["CYCLES", pytest.param("BLENDER_EEVEE", marks=pytest.mark.eevee)])
def engine(request, scene):
    scene.render.engine = request.param
    return request.param


@pytest.fixture
def blend_path(tmp_path):
    """Save the current file under `tmp_path` and return its path."""
    import bpy

    path = tmp_path / "shot.blend"
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    return path


@pytest.fixture(autouse=True)
def cull_small_grooms(monkeypatch):
    """Tests count the viewport's strands of small grooms, which the default Minimum Strands leaves whole."""
    from bl_ext.user_default.sightline.addon.effects.hair import presets

    monkeypatch.setattr(presets, "MIN_STRAND_COUNT", 0)
