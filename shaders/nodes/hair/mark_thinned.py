"""Inserted after a generator, inside its wrapper group."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Tree
from ._strands import (
    APPLIED_FRACTION,
    CULL_REASON,
    FINGERPRINT,
    KEEP_FRACTION,
    RANDOM,
    evaluate_at_root,
    get_root_position,
    get_strand_count,
    has_attribute,
)


class MarkThinned(GeometryGroup):
    """Mark generated strands as already thinned."""

    _name = "Sightline Hair Mark"

    def build(self, tree: Tree) -> None:
        hair = tree.inputs.geometry("Geometry")
        applied = tree.inputs.boolean("Applied")
        fingerprint = tree.inputs.integer("Fingerprint")
        capture = tree.inputs.boolean(
            "Capture", description="Enabled while the add-on reads the clump centers"
        )
        output = tree.outputs.geometry("Geometry")  # Socket identifiers follow creation order.
        surface = tree.inputs.geometry(
            "Keep Surface", description="A mesh with keep fractions, if the strands did not inherit them"
        )

        with g.Frame("The surface object has no keep fraction to inherit"):
            face_index = g.SampleNearest.face(surface, get_root_position()).o.index
            inherited = hair
            for name in (KEEP_FRACTION, CULL_REASON):
                attribute = g.NamedAttribute.float(name).o
                value = g.SampleIndex.face.float(surface, attribute.attribute, face_index)
                inherited = g.SampleIndex.face.boolean(surface, attribute.exists, 0).o.value.switch.geometry(
                    inherited, g.StoreNamedAttribute.spline.float(inherited, name=name, value=value)
                )
            inherited = has_attribute(hair, KEEP_FRACTION).switch.geometry(inherited, hair)
        with g.Frame("The original index is unknown, so the ID seeds the color"):
            random = g.RandomValue.float(1.0, 2.0, id=evaluate_at_root(g.ID().o.id))
            keep_fraction = g.NamedAttribute.float(KEEP_FRACTION).o.attribute
            # A curve that passes through the generator has no keep fraction.
            applied_fraction = (keep_fraction > 0.0).switch.float(1.0, keep_fraction.min(1.0))
            marked = g.StoreNamedAttribute.spline.float(
                inherited, name=APPLIED_FRACTION, value=applied_fraction
            ) >> g.StoreNamedAttribute.spline.float(name=RANDOM, value=random)
        with g.Frame("With no strands, a line carries the fingerprint"):
            carrier = (get_strand_count(hair) > 0).switch.geometry(g.CurveLine(), hair)
            captured = g.StoreNamedAttribute.spline.integer(carrier, name=FINGERPRINT, value=fingerprint)
        capture.switch.geometry(applied.switch.geometry(inherited, marked), captured) >> output


ASSET = MarkThinned
