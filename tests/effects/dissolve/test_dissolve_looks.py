"""Dissolve presets, debug views, caps and render passes."""

import numpy as np
import pytest
from bl_ext.user_default import sightline
from support import scenes
from support.dissolves import GREEN, RED, create_camera_and_sky, create_occluder, create_target


def test_presets_and_debug_views(engine):
    create_camera_and_sky()
    create_occluder(-1, scenes.create_material((1, 0, 0), emissive=True))
    sightline.dissolve_add([create_target()])
    center_point, inside_point, outside_point = (0, 0, 1), (0.6, 0, 1), (3, 0, 1)
    sightline.dissolve_preset("CLEAN")
    assert scenes.sample_pixel(scenes.render_image(), inside_point) == pytest.approx(
        (0.2, 0.2, 0.2), abs=0.01
    )
    sightline.dissolve_preset("GHOST")
    assert 0.15 < scenes.render_image()[50:70, 78:82, RED].mean() < 0.7
    for view, expected in {"Mask": (1, 0), "Depth": (1, 1), "Product": (1, 0)}.items():
        sightline.set_inputs(sightline.dissolve_look(), {"View": view})
        pixels = scenes.render_image()
        assert (
            scenes.sample_pixel(pixels, center_point)[2],
            scenes.sample_pixel(pixels, outside_point)[2],
        ) == pytest.approx(expected, abs=0.01)


def test_caps_cover_cut_surface(engine):
    scenes.create_sky((0, 1, 0))
    scenes.create_camera((5, -9, 2), (0, 0, 1), lens=90)
    scenes.create_primitive(
        "cube", (0, -1.5, 1), (6, 0.4, 4), scenes.create_material((1, 0, 0), emissive=True)
    )
    sightline.dissolve_add([create_target()])
    sightline.dissolve_preset("CLEAN")
    sightline.set_inputs(sightline.dissolve_look(), {"Caps": True, "Cap Color": (0, 0, 1, 1)})
    pixels = scenes.render_image()
    assert scenes.get_color_mask(pixels, 2).mean() > 0.01
    assert scenes.sample_pixel(pixels, (0, 0, 1))[GREEN] > 0.9


def test_hole_and_edge_passes(engine):
    create_camera_and_sky()
    scenes.create_primitive("plane", (0, 3, 0), (9, 9, 9), rotation=(np.pi / 2, 0, 0))
    create_occluder(-1, scenes.create_material((0, 0, 1), emissive=True), width=9).scale.z = 9
    sightline.dissolve_add([create_target()])
    sightline.dissolve_options(passes=True)
    sightline.set_inputs(sightline.dissolve_look(), {"Edge Width": 0.3, "Edge Color": (1, 0, 0, 1)})
    passes = scenes.render_passes()
    hole, edge, emission_mask = passes["Dissolve Hole.X"], passes["Dissolve Edge.X"], passes["Combined.R"] > 1
    assert [scenes.sample_pixel(hole, (x, 0, 1)) for x in (0, 0.6, 3)] == pytest.approx([1, 1, 0], abs=0.01)
    assert [scenes.sample_pixel(edge, (x, 0, 1)) for x in (0, 3)] == [0, 0]
    assert hole[(passes["Combined.B"] < 0.3) & ~emission_mask & (edge == 0)].min() > 0.95, "no streaks"
    assert hole[(passes["Combined.B"] > 0.99) & (edge == 0)].max() < 0.05
    assert emission_mask.any() and edge[emission_mask].mean() > 0.7
