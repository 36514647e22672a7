"""The shader of the pane just beyond the camera's near clip plane, for Cycles."""

from nodebpy import shader as s

from .._shared.groups import ShaderGroup, Tree
from ._visibility import get_visible_world


class CameraPane(ShaderGroup):
    """Move the ray to the world that contains the camera, or whose window the near plane clips."""

    _name = "Sightline Portal Lens"

    def build(self, tree: Tree) -> None:
        geometry, (world_index, offset) = s.Geometry().o, get_visible_world()
        portal = s.RayPortalBSDF(position=geometry.position + offset, direction=geometry.incoming.scale(-1.0))
        s.MixShader(world_index > 0.5, s.TransparentBSDF(), portal) >> tree.outputs.shader("Cycles")
        s.TransparentBSDF() >> tree.outputs.shader("EEVEE")


ASSET = CameraPane
