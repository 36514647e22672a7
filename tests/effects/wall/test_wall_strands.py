"""Hair, curves and point clouds that cross a flat or a curved wall."""

import bpy
import numpy as np
import pytest
from bl_ext.user_default import sightline
from support import surfaces, walls

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("blend_path")]
CENTERS = np.array([(-0.5, -0.4), (0.4, 0.3)])


def link_object(data):
    bpy.context.scene.collection.objects.link(obj := bpy.data.objects.new("Crossing", data))
    return obj


def create_crossing(kind, radius):
    """Return an object that crosses z = 0 at `CENTERS`, with sections of `radius`."""
    heights = (-0.9, -0.3, 0.35, 0.9)
    if kind == "points":
        obj = link_object(cloud := bpy.data.pointclouds.new("Points"))
        cloud.resize(2)
        cloud.attributes["position"].data.foreach_set(
            "vector", np.insert(CENTERS, 2, 0.75 * radius, axis=1).ravel()
        )
        cloud.attributes.new("radius", "FLOAT", "POINT").data.foreach_set("value", [1.25 * radius] * 2)
    elif kind == "legacy curve":
        obj = link_object(curve := bpy.data.curves.new("Curve", "CURVE"))
        curve.dimensions = "3D"
        for center in CENTERS:
            (spline := curve.splines.new("POLY")).points.add(3)
            spline.points.foreach_set("co", [value for z in heights for value in (*center, z, 1)])
    elif kind == "particles":
        obj = link_object(mesh := bpy.data.meshes.new("Scalp"))
        corners = [
            (*(center + offset), -0.5)
            for center in CENTERS
            for offset in 1e-3 * np.array([(0, 0), (1, 0), (0, 1)])
        ]
        mesh.from_pydata(corners, [], [(0, 1, 2), (3, 4, 5)])
        settings = obj.modifiers.new("Hair", "PARTICLE_SYSTEM").particle_system.settings
        settings.type, settings.count, settings.hair_length = "HAIR", 8, 1.1
    else:
        obj = link_object(curves := bpy.data.hair_curves.new("Hair"))
        curves.add_curves([4, 4])
        curves.attributes["position"].data.foreach_set(
            "vector", [value for center in CENTERS for z in heights for value in (*center, z)]
        )
        curves.attributes.new("radius", "FLOAT", "POINT").data.foreach_set("value", [radius] * 8)
        curves.set_types(type=kind)
    obj.visible_camera = False
    return obj


@pytest.mark.parametrize(
    ("kind", "radius", "is_curved"),
    [
        *((kind, 0.001, False) for kind in ("CATMULL_ROM", "BEZIER", "points", "legacy curve", "particles")),
        *((kind, 0.2, False) for kind in ("CATMULL_ROM", "POLY", "NURBS", "points")),
        ("CATMULL_ROM", 0.001, True),
        ("points", 0.2, True),
    ],
)
def test_sections_are_dots_or_circles(scene, kind, radius, is_curved):
    scene.frame_end, obj, settings = 1, create_crossing(kind, radius), {"line_width": 0.12, "resolution": 256}
    if is_curved:
        (surface := surfaces.create_surface("cube")).location.z = -1
    wall = surfaces.create_wall(surface, obj, **settings) if is_curved else walls.create_wall(obj, **settings)
    surfaces.create_camera((0, 0, 1), 1.9, 64)
    sightline.bake()
    line, points = (
        surfaces.render_output(wall, "Line", 1),
        surfaces.cast_pixel_rays(surface if is_curved else wall),
    )
    distances = np.abs(np.linalg.norm(points[..., None, :2] - CENTERS, axis=3) - radius).min(axis=2)
    assert line[distances < 0.045].min() > 0.5
    assert line[distances > 0.075].max() < 0.5
