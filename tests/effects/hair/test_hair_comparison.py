"""Compare, which renders in separate processes."""

import bpy
import pytest
from bl_ext.user_default import sightline
from support import grooms


@pytest.mark.slow
def test_operator_shows_a_sheet_after_the_user_renames_the_stock_node(scene):
    scene.render.resolution_x, scene.render.resolution_y = 48, 32
    groom = grooms.create_small_groom()
    sightline.hair_cull_add([groom])
    groom.modifiers["Interpolate Hair Curves"].node_group.nodes["Stock"].name = 'a"b'
    bpy.ops.sightline.hair_compare(samples=1)
    image = bpy.data.images["Sightline Comparison"]
    assert image.size[:] == (3 * 48, 32)
    assert max(image.pixels[:][::4]) > 0.2
