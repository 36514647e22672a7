"""Draws the camera's frustum and the padded one of the active groom in the viewport."""

import bpy
import gpu
from bpy.types import Camera, Object, Scene
from gpu_extras.batch import batch_for_shader
from mathutils import Vector

from ...core.nodes.sockets import find_block_input, get_input
from ...core.scene.objects import get_box_corners
from ...core.scene.rna.application import get_current_scene
from ...core.scene.rna.values import get_items, read_floats, read_integers, require_type
from . import stack

_FRAME_COLOR, _PADDED_COLOR = (1.0, 1.0, 1.0, 0.9), (1.0, 0.55, 0.1, 0.9)


def compute_frustum_edges(camera: Object, scene: Scene, depth: float, margin: float) -> list[Vector]:
    """Return pairs of points in world space: the frame at `depth`, and its rays from the camera."""
    data = require_type(camera.data, Camera)
    corners = [Vector(read_floats(corner)) for corner in get_items(data.view_frame(scene=scene)) or ()]
    center = sum(corners, Vector()) / 4
    corners = [center + (corner - center) * (1 + 2 * margin) for corner in corners]
    if data.type == "ORTHO":
        near, far = ([Vector((corner.x, corner.y, z)) for corner in corners] for z in (0.0, -depth))
    else:
        near, far = [Vector()] * 4, [corner * depth / -corner.z for corner in corners]
    edges = [
        *zip(near, far, strict=True),
        *((rectangle[index - 1], rectangle[index]) for rectangle in (near, far) for index in range(4)),
    ]
    return [camera.matrix_world.normalized() @ point for edge in edges for point in edge]


def draw_frustums() -> None:
    groom, scene = bpy.context.object, get_current_scene()
    cull = stack.find_cull(groom) if groom and groom.type == "CURVES" else None
    camera = cull and (find_block_input(cull, "Camera", Object) or scene.camera)
    if not (groom and cull and camera and camera.type == "CAMERA"):
        return
    groom_to_camera = camera.matrix_world.normalized().inverted_safe() @ groom.matrix_world
    depth = max(1e-3, *(-(groom_to_camera @ corner).z for corner in get_box_corners(groom)))
    shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
    shader.uniform_float("viewportSize", read_integers(gpu.state.viewport_get())[2:])
    shader.uniform_float("lineWidth", 1.5)
    gpu.state.blend_set("ALPHA")
    for margin, color in ((0.0, _FRAME_COLOR), (get_input(cull, "Frustum Falloff"), _PADDED_COLOR)):
        shader.uniform_float("color", color)
        points = [point[:] for point in compute_frustum_edges(camera, scene, depth, margin)]
        batch_for_shader(shader, "LINES", {"pos": points}).draw(shader)
    gpu.state.blend_set("NONE")
