"""Measures the light that a sky gives, with a small Cycles bake."""

from functools import cache

import bmesh
import bpy
import numpy as np
from bpy.types import Material, Mesh, World

from ...core.scene.objects import create_mesh
from ...core.scene.rna.application import override_context
from ...core.scene.rna.geometry import get_attribute_items, read_items
from ...core.scene.rna.render_settings import get_cycles_scene_settings, set_render_engine
from ...core.scene.rna.values import require_value
from .derived_data import Geometry

_SAMPLE_COUNT = 128
_ATTRIBUTE_NAME = "Light"


@cache
def get_sphere_geometry() -> Geometry:
    sphere = bmesh.new()
    bmesh.ops.create_icosphere(sphere, subdivisions=3, radius=1.0)
    sphere.verts.index_update()
    vertices = [list(vertex.co[:]) for vertex in sphere.verts]
    faces = [[vertex.index for vertex in face.verts] for face in sphere.faces]
    sphere.free()
    return vertices, faces


def configure_sphere(mesh: Mesh) -> Mesh:
    """Make a new unit sphere smooth, with its directions as its Generated coordinates."""
    mesh.shade_smooth()
    mesh.use_auto_texspace = False
    mesh.texspace_location = mesh.texspace_size = (0.5, 0.5, 0.5)
    return mesh


def measure_light(sky: World | Material | None) -> list[float]:
    """Return four RGB rows (a, bx, by, bz): a white surface with the normal n reflects about a + b . n."""
    if sky is None:
        return [0.0] * 12
    scene = bpy.data.scenes.new("Sky Light")
    probe_mesh, dome_mesh = (configure_sphere(create_mesh("Sky", *get_sphere_geometry())) for _ in range(2))
    probe, dome = bpy.data.objects.new("Probe", probe_mesh), bpy.data.objects.new("Dome", dome_mesh)
    try:
        set_render_engine(scene, "CYCLES")
        cycles, root = get_cycles_scene_settings(scene), require_value(scene.collection)
        cycles.samples, cycles.use_denoising = _SAMPLE_COUNT, False
        root.objects.link(probe)
        if isinstance(sky, World):
            scene.world = sky
        else:
            dome_mesh.materials.append(sky)
            dome.scale = (1000,) * 3
            root.objects.link(dome)
        attributes = probe_mesh.color_attributes
        attributes.active_color = attributes.new(_ATTRIBUTE_NAME, "FLOAT_COLOR", "POINT")
        scene.view_layers[0].update()
        selection = {"active_object": probe, "object": probe, "selected_objects": [probe]}
        with override_context(scene=scene, view_layer=scene.view_layers[0], **selection):
            bpy.ops.object.bake(type="DIFFUSE", pass_filter={"DIRECT"}, target="VERTEX_COLORS")
        basis = np.array([(1.0, *vertex) for vertex in get_sphere_geometry()[0]])
        colors = np.empty((len(basis), 4), np.float32)
        read_items(get_attribute_items(probe_mesh, _ATTRIBUTE_NAME), "color", colors)
        return np.linalg.lstsq(basis, colors[:, :3])[0].ravel().tolist()
    finally:
        bpy.data.batch_remove([scene, probe, dome, probe_mesh, dome_mesh])
