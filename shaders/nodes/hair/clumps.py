"""Inserted before Clump or Curl Hair Curves, inside its wrapper group."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Socket, Tree
from ._strands import (
    APPLIED_FRACTION,
    CLUMP_INDEX,
    FINGERPRINT,
    GUIDE_MAP,
    IS_PROXY_GUIDE,
    create_root_points,
    evaluate_at_root,
    get_root_position,
    get_strand_count,
    has_attribute,
)

_GUIDE_ROOT, _GUIDE_ID = "sightline_guide_root", "sightline_guide_id"


class ClumpCenters(GeometryGroup):
    """Compute the full groom's clump centers as the built-in groups do, with each guide's root and ID."""

    _name = "Sightline Hair Centers"

    def build(self, tree: Tree) -> None:
        hair = tree.inputs.geometry("Geometry")
        selected_centers = tree.inputs.geometry("Picked")
        use_guide_map = tree.inputs.boolean("Existing Guide Map")

        def sample_strand(field: Socket, index: Socket) -> Socket:
            return g.SampleIndex.spline.integer(hair, field, index).o.value

        roots, strand_id = create_root_points(hair), evaluate_at_root(g.ID().o.id)
        with g.Frame("Centers from the built-in group, without their attributes"):
            from_selection = g.Points(
                g.DomainSize(selected_centers, component="POINTCLOUD").o.point_count,
                g.SampleIndex.point.vector(selected_centers, g.Position(), g.Index()),
            )
        with g.Frame("Centers from an existing guide map"):
            from_guide_map = g.DeleteGeometry.point(
                roots, sample_strand(g.NamedAttribute.integer(GUIDE_MAP), g.Index()) != g.Index()
            )
        guide_index = g.SampleNearest.point(roots)
        (
            (use_guide_map & has_attribute(hair, GUIDE_MAP)).switch.geometry(from_selection, from_guide_map)
            >> g.StoreNamedAttribute.point.vector(
                name=_GUIDE_ROOT, value=g.SampleIndex.point.vector(roots, g.Position(), guide_index)
            )
            >> g.StoreNamedAttribute.point.integer(
                name=_GUIDE_ID, value=sample_strand(strand_id, guide_index)
            )
            >> g.StoreNamedAttribute.point.integer(
                name=FINGERPRINT, value=sample_strand(g.NamedAttribute.integer(FINGERPRINT), 0)
            )
            >> tree.outputs.geometry("Centers")
        )


class ClumpGuides(GeometryGroup):
    """Rebuild each center's guide from the nearest kept strand, with the original guide's root and ID."""

    _name = "Sightline Hair Leaders"

    def build(self, tree: Tree) -> None:
        hair = tree.inputs.geometry("Geometry")
        centers = tree.inputs.geometry("Centers")

        root = g.NamedAttribute.vector(_GUIDE_ROOT).o.attribute
        with g.Frame("Find the template strand"):
            template_index = g.SampleNearest.point(create_root_points(hair), root)
            points = g.PointsOfCurve().o
            captured = g.CaptureAttribute.point(centers)
            center_index = captured.items.integer(g.Index()).output
            first_index, point_count, resolution = (
                captured.items.integer(g.SampleIndex.spline.integer(hair, field, template_index)).output
                for field in (points.point_index, points.total, g.SplineResolution())
            )
        with g.Frame("Copy the template's points"):
            copies = g.DuplicateElements.point(captured.o.geometry, amount=point_count).o
            template_root, position = (
                g.SampleIndex.point.vector(hair, g.Position(), index).o.value
                for index in (first_index, first_index + copies.duplicate_index)
            )
            (
                g.SetPosition(copies.geometry, position=position - template_root + root)
                >> g.SetID(id=g.NamedAttribute.integer(_GUIDE_ID))
                >> g.PointsToCurves(curve_group_id=center_index, weight=copies.duplicate_index)
                >> g.SetSplineType.catmull_rom()
                >> g.SetSplineResolution(resolution=resolution)
                >> g.RemoveNamedAttribute(pattern_mode="Wildcard", name="sightline_*")
                >> g.StoreNamedAttribute.spline.boolean(name=IS_PROXY_GUIDE, value=True)
                >> tree.outputs.geometry("Leaders")
            )


class PreserveClumps(GeometryGroup):
    """Preserve the full groom's clumps, which would otherwise be reselected from the remaining roots."""

    _name = "Sightline Hair Clumps"

    def build(self, tree: Tree) -> None:
        hair = tree.inputs.geometry("Geometry")
        selected_centers = tree.inputs.geometry(
            "Picked", description="The built-in group's centers, during a capture"
        )
        use_guide_map = tree.inputs.boolean("Existing Guide Map")
        centers_object = tree.inputs.object("Centers")
        capture = tree.inputs.boolean("Capture", description="Output the full groom's clump centers")

        computed_centers = ClumpCenters(
            Geometry=hair, Picked=selected_centers, **{"Existing Guide Map": use_guide_map}
        )
        with g.Frame("Join guides last, or their empty material takes precedence"):
            centers, strand_count = g.ObjectInfo(centers_object).o.geometry, get_strand_count(hair)
            guides = (
                g.StoreNamedAttribute.spline.integer(
                    hair, name=CLUMP_INDEX, value=g.SampleNearest.point(centers, get_root_position())
                ),
                g.StoreNamedAttribute.spline.integer(
                    ClumpGuides(Geometry=hair, Centers=centers), name=CLUMP_INDEX, value=g.Index()
                ),
            )
            with_guides = g.StoreNamedAttribute.spline.integer(
                g.JoinGeometry(guides),
                name=GUIDE_MAP,
                value=g.NamedAttribute.integer(CLUMP_INDEX).o.attribute + strand_count,
            )
        has_centers = g.DomainSize(centers, component="POINTCLOUD").o.point_count > 0
        use_centers = has_centers & has_attribute(hair, APPLIED_FRACTION)

        capture.switch.geometry(
            use_centers.switch.geometry(hair, with_guides), computed_centers
        ) >> tree.outputs.geometry("Geometry")
        (use_guide_map | use_centers) >> tree.outputs.boolean("Existing Guide Map")


ASSET = PreserveClumps
