"""Color by age, keyed colors, the presets, and the live preview against a render."""

import colorsys

import bpy
import gpu
import numpy as np
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.effects.wall import gpu_shaders, preview
from bl_ext.user_default.sightline.addon.effects.wall.gpu_targets import RenderTarget
from bl_ext.user_default.sightline.addon.effects.wall.looks import LOOKS
from support import scenes, surfaces, walls
from support.faults import assert_atomic

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("blend_path")]


def create_shot(is_curved, **settings):
    """A thin bar sweeps the plane z = 0 from x = -0.8 on frame 1 to x = 0.8 on frame 9."""
    bpy.context.scene.frame_end = 9
    bar = scenes.create_primitive("cube", scale=(0.01, 0.4, 0.3))
    bar.visible_camera = bar.visible_diffuse = bar.visible_shadow = False
    scenes.insert_keyframes(bar, "location", {1: (-0.8, 0, 0), 9: (0.8, 0, 0)})
    surfaces.create_camera((0, 0, 1), 2, 64)
    settings = {"spread": 0.06, "fade_time": 0.5, "line_width": 0.04, "resolution": 128} | settings
    if not is_curved:
        return walls.create_wall(bar, **settings)
    surface = surfaces.create_surface("cube")
    surface.location.z = -1
    return surfaces.create_wall(surface, bar, **settings)


@pytest.mark.parametrize("is_curved", [False, True])
def test_age_is_the_time_since_the_object_passed(is_curved):
    wall = create_shot(is_curved)
    sightline.bake()
    x = (np.arange(12, 52) + 0.5) / 32 - 1
    expected = (0.8 - x) / 0.2 / 24 / 0.5
    assert surfaces.render_output(wall, "Age", 9)[32, 12:52] == pytest.approx(expected, abs=0.03)
    look = sightline.wall_look(wall, "PAINT")
    sightline.set_inputs(look, {"Color by Age": 1.0})
    ramp = look.inputs["Age Color"].links[0].from_node.color_ramp
    colors = np.array([ramp.evaluate(age)[:3] for age in expected])
    assert np.abs(scenes.render_image(frame=9)[32, 12:52] - colors).max() < 0.08


def test_rainbow_rings_travel_outward(scene, engine):
    scene.frame_end, rod = 16, scenes.create_primitive("cylinder", scale=(0.1, 0.1, 1))
    rod.visible_camera = False
    surfaces.create_camera((0, 0, 1), 2, 64)
    wall = walls.create_wall(rod, resolution=32, spread=0.5, fade_time=0.4)
    assert_atomic(lambda: sightline.wall_look(wall, "RAINBOW"), fault_count=2)
    sightline.bake()
    first, second = (
        np.unwrap(
            [colorsys.rgb_to_hsv(*color)[0] for color in scenes.render_image(frame=frame)[32, 37:47]],
            period=1,
        )
        for frame in (12, 16)
    )
    assert np.diff(first).min() > 0 and np.ptp(first) > 0.3
    assert (first - second) % 1 == pytest.approx(0.5 * 4 / 24, abs=0.02), "each hue is farther out"


@pytest.mark.parametrize("is_curved", [False, True])
def test_keyed_color_can_color_only_new_ink(is_curved):
    wall = create_shot(is_curved)
    color = sightline.wall_look(wall, "PAINT").inputs["Ink 1"]
    scenes.insert_keyframes(color, "default_value", {5: (1, 0, 0, 1), 6: (0, 0, 1, 1)})
    for keeps_colors, old_color in ((False, (0, 0, 1)), (True, (1, 0, 0))):
        scenes.set_settings(wall, keep_colors=keeps_colors)
        sightline.bake()
        assert np.abs(scenes.render_image(frame=9)[32, [18, 48]] - (old_color, (0, 0, 1))).max() < 0.02
    scenes.insert_keyframes(color, "default_value", {1: (0, 1, 0, 1)})
    assert "has changed" in sightline.check()[0].message


def test_foam_is_white_and_opens_as_it_fades():
    scenes.create_sky((1, 1, 1))
    wall = create_shot(True)
    sightline.wall_look(wall, "FOAM")
    bpy.context.scene.cycles.samples = 8
    sightline.bake()
    pixels = scenes.render_image(frame=9)[22:42]
    assert np.ptp(pixels, axis=2).max() < 0.01
    assert pixels[:, 52:56].mean() > 0.85
    assert pixels[:, 8:16].min() < 0.05 and pixels[:, 8:16].max() > 0.5


def draw_preview(wall, frames):
    """Play `frames` in a live preview, and return what it draws through the scene's camera."""
    scene = bpy.context.scene
    scene.frame_set(frames[0])
    with gpu_shaders.open_device(64):
        depsgraph = bpy.context.evaluated_depsgraph_get()
        running = preview.Preview(wall, scene, depsgraph)
        for frame in frames[1:]:
            scene.frame_set(frame)
            running.advance_time(scene, depsgraph, is_playing=True)
        to_clip = (
            scene.camera.calc_matrix_camera(depsgraph, x=64, y=64) @ scene.camera.matrix_world.inverted()
        )
        target, images = RenderTarget((64, 64), 4), {}
        for look in LOOKS:
            sightline.wall_look(wall, look)
            target.clear_pixels()
            with target.bind_framebuffer():
                running.draw_inks(scene, depsgraph, to_clip)
                gpu.state.depth_test_set("NONE")
            images[look] = target.read_pixels()[..., :3]
        del running, target
    return images


@pytest.mark.slow
@pytest.mark.parametrize("is_curved", [False, True])
def test_preview_shows_each_look_as_it_renders(scene, is_curved):
    wall = create_shot(is_curved, fade_time=0.6)
    scenes.create_sky((1, 1, 1))
    scene.render.film_transparent, scene.cycles.samples = True, 32
    if is_curved:
        wall.parent.hide_render = True
    sightline.bake()
    for look, image in draw_preview(wall, range(1, 10)).items():
        sightline.wall_look(wall, look)
        expected = scenes.render_image(frame=9)
        assert expected.max() > 0.3
        # The bake has one more step, on its first frame. A curved wall's layers shade each other.
        if look != "PAPER" or not is_curved:
            assert np.abs(image - expected)[:, 12:].mean() < 0.012, look
