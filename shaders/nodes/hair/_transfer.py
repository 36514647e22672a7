"""Transfer of the probes' keep fraction to every strand, or to the surface that strands are generated on."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Socket, Tree
from ._strands import (
    CLUMPS_UNCHANGED,
    CULL_REASON,
    KEEP_FRACTION,
    PROBE_INDEX,
    get_attachment_surface,
    get_emission_surface,
    get_root_position,
)


def _sample_probe(probes: Socket, name: str, index: Socket) -> Socket:
    return g.SampleIndex.point.float(probes, g.NamedAttribute.float(name).o.attribute, index).o.value


class TransferToStrands(GeometryGroup):
    """Store on each strand the keep fraction of its nearest probe."""

    _name = "Sightline Hair Onto Strands"

    def build(self, tree: Tree) -> None:
        hair = tree.inputs.geometry("Geometry")
        probes = tree.inputs.geometry("Probes")
        stride = tree.inputs.integer("Stride")
        debug = tree.inputs.boolean("Debug")

        stored = g.NamedAttribute.integer(PROBE_INDEX).o
        is_stored = g.SampleIndex.spline.boolean(hair, stored.exists, 0).o.value
        nearest_index = is_stored.switch.integer(
            g.SampleNearest.point(probes, get_root_position()), stored.attribute
        )
        probe_index = (stride > 1).switch.integer(g.Index(), nearest_index)
        with_fraction = g.StoreNamedAttribute.spline.float(
            hair, name=KEEP_FRACTION, value=_sample_probe(probes, KEEP_FRACTION, probe_index)
        )
        with_reason = g.StoreNamedAttribute.spline.float(
            with_fraction, name=CULL_REASON, value=_sample_probe(probes, CULL_REASON, probe_index)
        )
        debug.switch.geometry(with_fraction, with_reason) >> tree.outputs.geometry("Geometry")


class TransferToSurface(GeometryGroup):
    """Output a copy of the surface with a keep fraction per face, which generated strands inherit."""

    _name = "Sightline Hair Onto Surface"

    def build(self, tree: Tree) -> None:
        hair = tree.inputs.geometry("Geometry")
        probes = tree.inputs.geometry("Probes")
        use_rest_surface = tree.inputs.boolean("Resting Surface")
        clumps_unchanged = tree.inputs.boolean("Clumps Unchanged")
        unused_attributes = tree.inputs.string("Unread Attributes")
        debug = tree.inputs.boolean("Debug")

        surface, uv_map = get_attachment_surface(hair)
        mesh, position, is_captured = get_emission_surface(surface, use_rest_surface)
        with g.Frame("Remove bone weights, which every strand would inherit"):
            names = g.SplitString(unused_attributes, g.SpecialCharacters().o.line_break).o.list
            loop = g.RepeatZone(g.ListLength.string(names).o.length)
            stripped = loop.items.geometry(mesh, "Surface")
            (
                g.RemoveNamedAttribute(
                    stripped.current, name=g.GetListItem.string(names, loop.iteration).o.value
                )
                >> stripped.next
            )
        with g.Frame("A large face uses the maximum keep fraction of its probes"):
            face_index = g.SampleNearest.face(g.SetPosition(stripped.result, position=position)).o.index
            max_fraction = g.NamedAttribute.float(KEEP_FRACTION).o.attribute.point.max(face_index)
            face_probes = g.StoreNamedAttribute.point.float(probes, name=KEEP_FRACTION, value=max_fraction)
        with g.Frame("Blur the transition from visible to hidden"):
            nearest_index = g.SampleNearest.point(face_probes, position).o.index
            keep_fraction = _sample_probe(face_probes, KEEP_FRACTION, nearest_index)
            with_fraction = g.StoreNamedAttribute.face.float(
                stripped.result, name=KEEP_FRACTION, value=keep_fraction.max(keep_fraction.blur(2))
            )
        with_reason = g.StoreNamedAttribute.face.float(
            with_fraction, name=CULL_REASON, value=_sample_probe(face_probes, CULL_REASON, nearest_index)
        )
        with g.Frame("The surface object and the built-in groups are not modified"):
            mesh = debug.switch.geometry(with_fraction, with_reason)
            surface = is_captured.switch.geometry(
                mesh, surface.set_bundle(surface.bundle().store("rest_geometry", mesh))
            )
            bundle = hair.bundle().store("surface_geometry", surface).store("surface_uv_map", uv_map)
        hair.set_bundle(bundle.store(CLUMPS_UNCHANGED, clumps_unchanged)) >> tree.outputs.geometry("Geometry")
