"""The last modifier of the set helper. It does the work that all grooms share."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Tree
from . import _set_data as data
from ._beams import MAX_BEAM_COUNT, TraceBeams
from ._camera import CameraFrame, create_camera_ray
from ._outlines import OutlineSamples


class SetOutput(GeometryGroup):
    """Join the occluders, find the gaps in them, and trace the reflectors."""

    _name = "Sightline Hair Set"

    def build(self, tree: Tree) -> None:
        members = tree.inputs.geometry("Geometry")
        is_enabled = tree.inputs.boolean("Enabled", True, "Off while the grooms read a motion blur bake")
        has_every_reflector = tree.inputs.boolean("Has Every Reflector")

        frame = CameraFrame(Camera=g.ActiveCamera()).out
        occluders, reflectors = (
            g.Triangulate(g.RealizeInstances(each), quad_method="Fixed", n_gon_method="Clip").o.mesh
            for each in (members, data.get_item(members, "geometry", data.REFLECTORS_ITEM))
        )
        with g.Frame("How far the camera sees beside each outline"):
            outlines = OutlineSamples(Mesh=occluders).out
            origin, direction = create_camera_ray(frame, g.Position().o.position)
            hit = g.Raycast(
                occluders, source_position=origin, ray_direction=direction, ray_length=data.MAX_DISTANCE
            ).o
            depth = hit.is_hit.switch.float(data.MAX_DISTANCE, -hit.hit_position.z)
            gaps = g.StoreNamedAttribute.point.float(outlines.samples, name=data.RAY_DEPTH, value=depth)
        beams = (data.count_faces(reflectors) > 0).switch.geometry(
            None, TraceBeams(Occluders=occluders, Reflectors=reflectors)
        )
        # The space of a sheared camera does not preserve angles.
        is_traced = (
            has_every_reflector
            & (abs(frame.to_camera.determinant()) < 1.001)
            & (data.count_points(beams) <= MAX_BEAM_COUNT)
            & ~data.get_item(members, "boolean", data.HAS_OVERFLOW_ITEM)
        )
        items = {
            data.GAPS_ITEM: gaps.o.geometry,
            data.GAP_SPACING_ITEM: outlines.spacing,
            data.BEAMS_ITEM: beams,
            data.IS_TRACED_ITEM: is_traced,
        }
        result = occluders.set_bundle(g.CombineBundle(items=items).o.bundle)
        is_enabled.switch.geometry(None, result) >> tree.outputs.geometry("Geometry")


ASSET = SetOutput
