"""A linked wall in a shot that its bake does or does not fit."""

import bpy
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.render.process import render_file
from support import scenes, walls

pytestmark = pytest.mark.gpu


@pytest.fixture
def cube(scene, blend_path, tmp_path):
    """The override of a linked cube, which crosses a linked wall with a bake of 3 frames."""
    scene.frame_end, scene.cycles.samples = 3, 1
    cube = walls.create_moving_cube(1, 3)
    wall = walls.create_wall(cube, resolution=32, line_width=0.3, depth_coloring=False)
    sightline.bake()
    scenes.move_to_library(scenes.create_collection("Set", cube, wall), tmp_path / "set.blend", "objects")
    sightline.refresh()
    assert sightline.check() == []
    return bpy.data.objects["Cube"]


def has_stripes(pixels):
    return walls.measure_magenta_fraction(pixels) > 0.1 and pixels[..., 1].max() < 0.05


@pytest.mark.slow
def test_stale_linked_wall_shows_stripes_until_it_fits_again(scene, cube, blend_path, engine):
    scene.collection.objects.unlink(cube)
    assert has_stripes(scenes.render_image(frame=2))
    if engine == "CYCLES":
        bpy.ops.wm.save_mainfile()
        assert has_stripes(render_file(blend_path).pixels)
    scene.collection.objects.link(cube)
    assert scenes.sample_pixel(scenes.render_image(frame=2), (0.5, 0, 0)).min() > 0.8
    assert not [key for key in scene.keys() if "stale" in key]  # noqa: SIM118


@pytest.mark.parametrize(("frame_range", "finding_count"), [((2, 2), 0), ((1, 9), 1)])
def test_another_frame_range_keeps_the_ink_of_a_linked_wall(scene, cube, frame_range, finding_count):
    scene.frame_start, scene.frame_end = frame_range
    assert len(sightline.check()) == finding_count
    bpy.ops.wm.save_mainfile()
    assert scenes.sample_pixel(scenes.render_image(frame=2), (0.5, 0, 0)).min() > 0.8
