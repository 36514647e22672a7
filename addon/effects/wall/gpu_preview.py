"""Draws the layers of one frame into the viewport."""

import gpu
import numpy as np
from mathutils import Matrix

from .gpu_targets import create_texture, draw_primitives
from .layers import Layers
from .mesh.arrays import Floats


class PreviewTextures:
    def __init__(self, layers: Layers) -> None:
        blank = np.zeros((1, 1, 1), np.float32)
        self._textures = {
            name.lower(): create_texture(blank if image is None else image) for name, image in layers.items()
        }

    def draw_triangles(self, vertices: Floats, look_image: Floats, wall_to_clip: Matrix) -> None:
        """`vertices` are (triangle, corner, 2 texels, 4), as `preview.vert.glsl` reads them."""
        gpu.state.blend_set("ALPHA_PREMULT")
        gpu.state.depth_test_set("LESS_EQUAL")
        gpu.state.depth_mask_set(False)
        draw_primitives(
            "preview", vertices, look=create_texture(look_image), wall_to_clip=wall_to_clip, **self._textures
        )
        gpu.state.blend_set("NONE")
        gpu.state.depth_test_set("NONE")
