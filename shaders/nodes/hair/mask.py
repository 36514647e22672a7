"""Inserted before Interpolate or Generate Hair Curves, inside its wrapper group."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Tree
from ._hashing import hash_field
from ._strands import (
    CLUMPS_UNCHANGED,
    CULL_REASON,
    FINGERPRINT,
    KEEP_FRACTION,
    disable_warnings,
    get_attachment_surface,
    get_emission_surface,
    get_root_position,
    get_strand_count,
)


class DensityMask(GeometryGroup):
    """Scale the density by the surface's keep fraction, so that culled strands are never generated."""

    _name = "Sightline Hair Mask"

    def build(self, tree: Tree) -> None:
        hair = tree.inputs.geometry("Geometry")
        density = tree.inputs.float("Density")
        user_mask = tree.inputs.float("Density Mask", 1.0)
        texture = tree.inputs.image("Mask Texture")
        seed = tree.inputs.integer("Seed")
        distance = tree.inputs.float("Distance to Guides")
        use_rest_surface = tree.inputs.boolean("Resting Surface")
        centers = tree.inputs.object("Centers", description="Stored clump centers, if the stack has any")
        # Socket identifiers follow creation order.
        mask_output, applied_output = tree.outputs.float("Density Mask"), tree.outputs.boolean("Applied")
        fingerprint_output = tree.outputs.integer("Fingerprint")
        # Before Blender 5.2, a generator has these three inputs, and does not read the attachment.
        surface_object = tree.inputs.object("Surface")
        object_uv_map = tree.inputs.vector("Surface UV Map")
        use_rest_surface = use_rest_surface | tree.inputs.boolean("Surface Rest Position")
        control_point_count = tree.inputs.integer(
            "Control Points", description="0 for a generator with guides"
        )

        object_face_count = g.DomainSize(g.ObjectInfo(surface_object).o.geometry).o.face_count
        reads_object = object_face_count > 0
        attachment, uv_map = get_attachment_surface(hair)
        uv_map = reads_object.switch.vector(uv_map, object_uv_map)
        surface, position, _ = get_emission_surface(attachment, use_rest_surface)
        with g.Frame("Hash all inputs that determine the root positions"):
            texture_value = g.ImageTexture(texture, uv_map).o.color.r
            hash_inputs = [
                hash_field(surface, "point", position.snap((1e-4,) * 3)),
                hash_field(surface, "face", (user_mask + texture_value * 2.0).corner.evaluate()),
                hash_field(hair, "spline", get_root_position()),
                density,
                distance,
            ]
            fingerprint = seed
            for hash_input in hash_inputs:
                fingerprint = hash_input.hash(fingerprint)
        with g.Frame("With stale clump centers, defer thinning to the last modifier"):
            stored = g.ObjectInfo(centers).o.geometry
            has_centers = g.DomainSize(stored, component="POINTCLOUD").o.point_count > 0
            stored_fingerprint = g.SampleIndex.point.integer(
                stored, g.NamedAttribute.integer(FINGERPRINT), 0
            ).o.value
            clumps_unchanged = disable_warnings(
                g.GetBundleItem.boolean(hair.bundle(), CLUMPS_UNCHANGED)
            ).o.item
            is_current = clumps_unchanged & ~has_centers.switch.boolean(
                False, stored_fingerprint != fingerprint
            )
        with g.Frame("Each unattached guide loses a root, too many after thinning"):
            uv = g.NamedAttribute.vector("surface_uv_coordinate")
            is_uv_valid = g.SampleUVSurface.float(surface, 1.0, uv_map, uv).o.is_valid
            is_sampled = g.Compare.integer.equal(
                g.Index().o.index % (get_strand_count(hair) // 200).max(1), 0
            )
            is_attached = g.AttributeStatistic.spline.float(hair, is_sampled, is_uv_valid).o.mean > 0.9
            is_attached = (control_point_count > 0).switch.boolean(is_attached, get_strand_count(hair) < 1)
        with g.Frame("The surface object has the faces of the attachment's copy"):
            stored_fraction = g.NamedAttribute.float(KEEP_FRACTION).o
            is_same_mesh = g.Compare.integer.equal(
                g.DomainSize(surface).o.face_count, object_face_count
            ).o.result
            has_fraction = g.SampleIndex.face.boolean(surface, stored_fraction.exists, 0).o.value
            is_transferred = reads_object & is_same_mesh & has_fraction
            by_index = g.SampleIndex.face.float(surface, stored_fraction.attribute, g.Index()).o.value
            keep_fraction = reads_object.switch.float(
                stored_fraction.exists.switch.float(1.0, stored_fraction.attribute), by_index.face.evaluate()
            )
        is_debug = g.SampleIndex.face.boolean(
            surface, g.NamedAttribute.float(CULL_REASON).o.exists, 0
        ).o.value
        applied = (
            reads_object.switch.boolean(has_fraction, is_transferred) & ~is_debug & is_current & is_attached
        )

        applied.switch.float(user_mask, user_mask * keep_fraction.min(1.0)) >> mask_output
        applied >> applied_output
        fingerprint >> fingerprint_output
        is_transferred.switch.geometry(
            None, g.SetPosition(surface, position=position)
        ) >> tree.outputs.geometry("Keep Surface")
        with g.Frame("Up to Blender 4.5, a geometry input replaces the object"):
            # Generate Hair Curves has it as its first input, and would join the mesh into its output.
            replacement = is_transferred.switch.geometry(None, attachment)
            (control_point_count > 0).switch.geometry(replacement, hair) >> tree.outputs.geometry("Surface")


ASSET = DensityMask
