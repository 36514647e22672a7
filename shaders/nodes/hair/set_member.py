"""A modifier of the set helper. There is one for each occluder and each reflector."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Socket, Tree
from . import _set_data as data
from ._camera import CameraFrame

_FRAME_PADDING = 1.5  # Depth of field can bring an occluder from outside the frame into view.


def _is_outside_frame(mesh: Socket, to_camera: Socket, frame: Socket) -> Socket:
    """Return whether the bounding box of `mesh` is outside one side of the padded frustum."""
    position = g.Position().o.position.transform(to_camera)
    w = frame.is_orthographic.switch.float(-position.z, 1.0)
    offset, limit = position * frame.focal_scale - frame.center * w, frame.half_size * w * _FRAME_PADDING
    box = g.BoundingBox(mesh).o.bounding_box
    low, high = (
        g.AttributeStatistic.point.vector(box, attribute=limit + each).o.max for each in (offset, -offset)
    )
    return low.min(high).x.min(low.min(high).y) < 0.0


class SetMember(GeometryGroup):
    """Add the faces of one object to the occluders or to the reflectors."""

    _name = "Sightline Hair Set Member"

    def build(self, tree: Tree) -> None:
        inputs = tree.inputs
        members = inputs.geometry("Geometry")
        obj = inputs.object("Object")
        instancer = inputs.object("Instancer", description="The collection instance that shows the object")
        offset = inputs.vector("Instance Offset")
        slot_mask = inputs.integer("Slot Mask", description="One bit for each material slot to include")
        face_limit = inputs.integer(
            "Face Limit", description="For all occluders together, and for all reflectors"
        )
        is_reflector = inputs.boolean("Is Reflector")
        is_rendered = inputs.boolean("Rendered", description="A render may show the object")
        is_present = inputs.boolean("Present", description="The object is certain to stop rays")
        is_solid = inputs.boolean("Solid", description="No ray passes through the reflector unchanged")
        ior = inputs.float("IOR", description="0 for a reflector that does not refract")
        spread = inputs.float("Spread", description="The angle by which roughness and bump deflect rays")
        output = tree.outputs.geometry("Geometry")

        frame, source = CameraFrame(Camera=g.ActiveCamera()).out, g.ObjectInfo(obj).o
        with g.Frame("The transform"):
            placement = g.ObjectInfo(instancer).o.transform @ g.CombineTransform(-offset).o.transform
            to_camera = frame.to_camera @ placement @ source.transform
        mesh = g.SeparateComponents(source.geometry).o.mesh
        with g.Frame("The faces, with no other attributes"):
            slot_bit = g.BitMath.shift(1, g.MaterialIndex().o.material_index.clamp(0, 30))
            is_included = g.BitMath.l_and(slot_mask, slot_bit).o.value > 0
            captured = g.CaptureAttribute.face(mesh)
            is_included = captured.items.boolean(is_included).output
            with_normals = g.CaptureAttribute.corner(captured.o.geometry)
            normal = with_normals.items.vector(
                g.Normal().o.normal.transform_direction(to_camera.invert().transpose()).normalize()
            ).output
            selected = (
                is_reflector.switch.geometry(captured.o.geometry, with_normals.o.geometry)
                >> g.RemoveNamedAttribute(pattern_mode="Wildcard", name="*")
                >> g.SeparateGeometry.face(selection=is_included)
            ).o.selection
            faces = g.SetPosition(selected, position=g.Position().o.position.transform(to_camera)).o.geometry
            reflector = (
                faces
                >> g.StoreNamedAttribute.corner.vector(name=data.SHADING_NORMAL, value=normal)
                >> g.StoreNamedAttribute.face.float(name=data.IOR, value=ior)
                >> g.StoreNamedAttribute.face.float(name=data.SPREAD, value=spread)
                >> g.StoreNamedAttribute.face.float(name=data.PASSES_RAYS, value=~(is_present & is_solid))
            )
        with g.Frame("Append an instance, so that the faces are joined only once"):
            bundle = members.bundle()
            reflectors = data.get_item(members, "geometry", data.REFLECTORS_ITEM)
            reflectors = g.JoinGeometry((reflectors, g.GeometryToInstance(reflector))).o.geometry
            reflector_count = data.get_item(members, "integer", data.REFLECTOR_COUNT_ITEM) + data.count_faces(
                selected
            )
            instance_count = g.DomainSize(source.geometry, component="INSTANCES").o.instance_count
            with_reflector = members.set_bundle(
                ((reflector_count > face_limit) | (instance_count > 0)).switch.bundle(
                    bundle.store(data.REFLECTORS_ITEM, reflectors).store(
                        data.REFLECTOR_COUNT_ITEM, reflector_count
                    ),
                    bundle.store(data.HAS_OVERFLOW_ITEM, is_reflector),
                )
            )
            occluder_count = data.get_item(members, "integer", data.OCCLUDER_COUNT_ITEM) + data.count_faces(
                mesh
            )
            with_occluder = g.JoinGeometry((members, g.GeometryToInstance(faces))).o.geometry.set_bundle(
                bundle.store(data.OCCLUDER_COUNT_ITEM, occluder_count)
            )
            is_skipped = (occluder_count > face_limit) | _is_outside_frame(mesh, to_camera, frame)
        (
            is_reflector.switch.geometry(
                is_present.switch.geometry(members, is_skipped.switch.geometry(with_occluder, members)),
                is_rendered.switch.geometry(members, with_reflector),
            )
            >> output
        )


ASSET = SetMember
