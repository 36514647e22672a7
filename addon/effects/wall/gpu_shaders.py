"""Starts the GPU module, and compiles and runs the GLSL in shaders/."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Any, cast

import bpy
import gpu
from gpu_extras.batch import batch_for_shader

from ...core.errors import SightlineError
from ...core.nodes.library import SHADER_DIRECTORY
from ...core.render import process

_QUAD = ((-1, -1), (1, -1), (-1, 1), (1, 1))
_TRIANGLE = ((0, 0), (1, 0), (2, 0))
# For each fragment shader and the macros that it is compiled with: its vertex shader, its samplers and its
# push constants.
_PROGRAMS = {
    "segment": ("segment", ["primitives"], {"scale": "VEC2", "radius": "FLOAT"}),
    "slab": ("triangle", ["primitives"], {}),
    "winding": ("triangle", ["primitives"], {}),
    "fill": ("cover", ["source"], {}),
    **dict.fromkeys(
        ("spread", "spread IS_NARROW"),
        ("cover", ["source"], {"fade": "VEC2", "aging": "FLOAT", "variance": "FLOAT"}),
    ),
    **dict.fromkeys(
        ("spread ADDS_INK", "spread ADDS_INK IS_NARROW"),
        ("cover", ["source", "new_ink"], {"fresh": "VEC4", "variance": "FLOAT"}),
    ),
    "flow": ("cover", ["source"], {"swirl": "VEC3", "drift": "VEC2"}),
    "capsule": (
        "capsule",
        ["primitives", "source", "triangles", "points"],
        {"scale": "VEC2", "radius": "FLOAT"},
    ),
    "patch_index": ("patch", ["primitives"], {}),
    "patch_winding": ("patch", ["primitives", "source"], {}),
    "patch_slab": ("patch", ["primitives", "source"], {}),
    "preview": ("preview", ["primitives", "line", "trail", "age", "look"], {"wall_to_clip": "MAT4"}),
}
_LOCAL_POSITION = ("smooth", "VEC3", "local_position")
# For each vertex shader: the corners of a primitive, and its outputs.
_VERTEX_STAGES = {
    "cover": (_QUAD, []),
    "segment": (_QUAD, [_LOCAL_POSITION]),
    "triangle": (_TRIANGLE, [_LOCAL_POSITION]),
    "capsule": (_QUAD, [("flat", "VEC3", "segment_start"), ("flat", "VEC3", "segment_span")]),
    "patch": (_TRIANGLE, [_LOCAL_POSITION, ("flat", "VEC4", "constants")]),
    "preview": (_TRIANGLE, [_LOCAL_POSITION, ("smooth", "VEC2", "uv")]),
}


@contextmanager
def open_device(resolution: int) -> Iterator[None]:
    """Shaders that outlive the GPU context crash Blender as it quits, so this block releases them."""
    _start_gpu()
    if resolution > (limit := gpu.capabilities.max_texture_size_get()):
        raise SightlineError(f"resolution must be within this device's limit of {limit}, got {resolution}")
    try:
        yield
    finally:
        release_shaders()


@cache
def _start_gpu() -> None:
    """With no driver, `gpu.init` crashes Blender, so in the background another Blender tries first."""
    if bpy.app.background and bpy.app.binary_path:
        backend = next(([*pair] for pair in pairwise(sys.argv) if pair[0] == "--gpu-backend"), [])
        purpose = "start its GPU module. Baking a wall needs OpenGL, Vulkan or Metal, even in software"
        process.run_blender([*backend, "--python-expr", "import gpu; gpu.init()"], purpose)
    gpu.init()


def draw_program(name: str, instance_count: int = 1, **inputs: Any) -> None:
    """Run the program `name` on the bound framebuffer."""
    shader, batch = _compile_program(name)
    shader.bind()
    for key, value in inputs.items():
        setter = shader.uniform_float if key in _PROGRAMS[name][2] else shader.uniform_sampler
        setter(key, value)
    batch.draw_instanced(shader, instance_count=instance_count)


def release_shaders() -> None:
    _compile_program.cache_clear()


@cache
def _compile_program(name: str) -> tuple[Any, Any]:
    vertex, samplers, constants = _PROGRAMS[name]
    (file_name, *macros), (corners, outputs) = name.split(), _VERTEX_STAGES[vertex]
    fragment = (SHADER_DIRECTORY / f"{file_name}.frag.glsl").read_text()
    info = cast(Any, gpu.types.GPUShaderCreateInfo())
    info.vertex_in(0, "VEC2", "corner")
    for macro in macros:
        info.define(macro, "1")
    if outputs:
        interface = cast(Any, gpu.types.GPUStageInterfaceInfo)("varyings")
        for interpolation, glsl_type, output in outputs:
            getattr(interface, interpolation)(glsl_type, output)
        info.vertex_out(interface)
    for slot, sampler in enumerate(samplers):
        info.sampler(slot, "FLOAT_2D", sampler)
    for constant, glsl_type in constants.items():
        info.push_constant(glsl_type, constant)
    if "gl_FragDepth" in fragment:
        info.depth_write("ANY")
    info.fragment_out(0, "VEC4", "ink")
    info.vertex_source((SHADER_DIRECTORY / f"{vertex}.vert.glsl").read_text())
    info.fragment_source(fragment)
    shader = gpu.shader.create_from_info(info)
    return shader, batch_for_shader(shader, "TRI_STRIP", {"corner": corners})
