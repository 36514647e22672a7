"""The surface shader of a window."""

from nodebpy import shader as s

from .._shared.groups import ShaderGroup, Tree


class Pane(ShaderGroup):
    """In Cycles, move the ray to the world's far instance. In EEVEE, be transparent: the mask applies."""

    _name = "Sightline Portal Pane"

    def build(self, tree: Tree) -> None:
        geometry, path = s.Geometry().o, s.LightPath().o
        offset = s.Attribute.object("sightline_jump").o.vector
        debug = s.Attribute.object("sightline_debug").o.factor
        is_front = 1.0 - geometry.backfacing
        # Only camera and singular rays enter. Other rays would leak the world's light into the outer scene.
        enters_portal = is_front * path.is_camera_ray.max(path.is_singular_ray)
        portal = s.RayPortalBSDF(position=geometry.position + offset, direction=geometry.incoming.scale(-1.0))
        surfaces = {
            "Cycles": s.MixShader(enters_portal, s.TransparentBSDF(), portal),
            "EEVEE": s.TransparentBSDF(),
        }
        color = s.Emission(s.ObjectInfo().o.color)
        for engine, surface in surfaces.items():
            s.MixShader(debug * enters_portal, surface, color) >> tree.outputs.shader(engine)


ASSET = Pane
