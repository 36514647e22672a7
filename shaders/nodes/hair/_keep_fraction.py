"""The two methods that compute the keep fraction at each probe."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Socket, Tree
from ._strands import CULL_REASON, KEEP_FRACTION, get_root_position
from ._view import CameraProjection, VisibilityTest, read_appearance

# Widened strands have less self-shadowing, so the keep fraction falls more slowly than the pixel width.
_THINNING_EXPONENT = 0.5
# With corrected brightness only the coarser pattern shows, so the keep fraction is raised to this power.
_CORRECTED_EXPONENT, _MIN_CORRECTED_FRACTION = 1.35, 0.05
# Far strands can also be widened to this fraction of Thin Below. Only they are thinned more, and to a
# smaller width, at high sample counts and before a generator, whose clump guides are approximations.
_CORRECTED_WIDTH, _MIN_CORRECTED_WIDTH = 0.53, 0.35
_FRINGE_LENGTH, _INNER_LENGTH = 7.0, 30.0  # Strands longer than this multiple of Thin Below are thinned less.
_DENSE_COVERAGE = 3.0  # Fur is thinned less if its strand area per surface area is below this.
# Fur is on the shadow's edge if the cosine between its normal and the light direction is below this.
_SHADOW_EDGE_COSINE = 0.35
_SHADOW_EDGE_FACTOR = 4.0
# Other hidden fur only contributes indirect light, which needs no more detail at a higher resolution.
_MAX_BOUNCE_DETAIL = 0.4
# In frame, a proxy strand wider than about 2 pixels would protrude through thin parts of the body.
_IN_FRAME_WIDTH_FACTOR = 3.0
# The limits to the width of a proxy strand that the set or the frame hides, at the default Hidden Share.
_MAX_UNSEEN_PIXELS, _MAX_SHADOW_EDGE_PIXELS, _MAX_WIDTH_PER_LENGTH = 16.0, 6.0, 0.8
_DEFAULT_HIDDEN_FACTOR, _MIN_FRACTION = 0.12, 0.002
# Sampling noise masks the thinning error, so above the base sample count the keep fraction increases, up to
# the maximum factor.
_BASE_SAMPLE_COUNT, _MAX_SAMPLE_FACTOR = 16.0, 2.0
_SAMPLE_EXPONENT = 0.4  # Slightly below 0.5, the exponent at which the noise decreases.


def _store_result(probes: Socket, keep_fraction: Socket, is_hidden: Socket, is_outside: Socket) -> Socket:
    reason = is_outside.switch.float(is_hidden.switch.float(0.0, 1.0), 2.0)
    return (
        probes
        >> g.StoreNamedAttribute.spline.float(name=KEEP_FRACTION, value=keep_fraction)
        >> g.StoreNamedAttribute.spline.float(name=CULL_REASON, value=reason)
    )


class ByVisibility(GeometryGroup):
    """Thin visible fur by its pixel width, and reduce hidden fur to sparse proxy strands."""

    _name = "Sightline Hair By Sight"

    def build(self, tree: Tree) -> None:
        probes = tree.inputs.geometry("Probes")
        body = tree.inputs.geometry("Body")
        camera = tree.inputs.object("Camera")
        margin = tree.inputs.float("Margin")
        aperture = tree.inputs.float("Aperture")
        frame_width = tree.inputs.float("Frame Width")
        radius = tree.inputs.float("Radius")
        thin_below = tree.inputs.float("Thin Below")
        min_visible_fraction = tree.inputs.float("Least Visible")
        hidden_factor = tree.inputs.float("Hidden Share")
        use_frustum = tree.inputs.boolean("Frustum")
        is_reflected = tree.inputs.boolean("Reflected")
        light = tree.inputs.object("Key Light")
        stride = tree.inputs.float("Stride", description="The number of strands per probe")
        density = tree.inputs.float(
            "Density", description="Strands per unit area, if a generator creates them"
        )
        is_sun = tree.inputs.boolean("Key Light Is Sun")
        as_lines = tree.inputs.boolean(
            "Drawn as Lines", description="Strands are rendered as lines, so widening has no effect"
        )
        output = tree.outputs.geometry("Probes")
        sample_count = tree.inputs.float("Samples")
        key_light_varies = tree.inputs.boolean(
            "Key Light Varies", description="Any fur can be on the edge of the most distinct shadow"
        )
        appearance = tree.inputs.bundle("Appearance")
        is_measured = tree.inputs.boolean("Measured", description="The groom has a current measurement")
        min_corrected_fraction = tree.inputs.float(
            "Least Corrected", 1.0, "The keep fraction down to which the materials correct the brightness"
        )

        visibility = VisibilityTest(
            Probes=probes,
            Body=body,
            Camera=camera,
            Margin=use_frustum.switch.float(1e6, margin),
            Aperture=aperture,
            Appearance=appearance,
        ).out
        sample_factor = (
            (sample_count / _BASE_SAMPLE_COUNT).power(_SAMPLE_EXPONENT).clamp(1.0, _MAX_SAMPLE_FACTOR)
        )
        with g.Frame("Visible fur"):
            pixels_per_unit = visibility.frame_widths_per_unit * frame_width
            pixel_width = 2.0 * radius * pixels_per_unit
            # Individual strands are distinguishable where they are long, sparse, or against the background.
            max_length = thin_below * visibility.backed.switch.float(_FRINGE_LENGTH, _INNER_LENGTH)
            length_factor = (max_length / (visibility.length * pixels_per_unit)).min(1.0)
            strand_density = (density > 0.0).switch.float(stride * visibility.probes_per_area, density)
            coverage = strand_density * visibility.mean_length * 2.0 * radius
            width_threshold = thin_below * length_factor * (coverage / _DENSE_COVERAGE).min(1.0)
            uncorrected = (
                (pixel_width / width_threshold.max(1e-9)).power(_THINNING_EXPONENT).max(min_visible_fraction)
            )
            safety_factor = (density > 0.0).switch.float(sample_factor - 1.0, 1.0)
            exponent, width = (
                g.Mix.float(safety_factor, *limits).o.result_float
                for limits in ((_CORRECTED_EXPONENT, 1.0), (_CORRECTED_WIDTH, _MIN_CORRECTED_WIDTH))
            )
            corrected = (
                uncorrected.power(exponent)
                .min(uncorrected * uncorrected / width)
                .max(min_corrected_fraction.max(_MIN_CORRECTED_FRACTION))
            )
            # No factor corrects a wider outline, or a strand that widening lifts out of the body.
            is_inner = visibility.backed & ~(visibility.covered | visibility.unseen)
            corrected = (is_inner | is_reflected).switch.float(uncorrected, corrected.min(uncorrected))
            visible_fraction = (corrected * sample_factor).min(1.0)
        with g.Frame("Proxy strands for hidden fur, denser on the shadow's edge"):
            from_light = read_appearance(appearance).to_world.invert() @ g.ObjectInfo(light).o.transform
            to_light = is_sun.switch.vector(
                from_light.translation - get_root_position(),
                g.Vector((0.0, 0.0, 1.0)).o.vector.transform_direction(from_light),
            )
            light_cosine = abs(visibility.normal.dot(to_light.normalize()))
            is_shadow_edge = key_light_varies | (light_cosine < _SHADOW_EDGE_COSINE)
            relative_width = pixel_width / thin_below.max(1e-3)
            detail = relative_width.power(_THINNING_EXPONENT)
            proxy_fraction = (
                is_shadow_edge.switch.float(detail.min(_MAX_BOUNCE_DETAIL), detail * _SHADOW_EDGE_FACTOR)
                * sample_factor
            )
            proxy_fraction = visibility.behind_set.switch.float(
                proxy_fraction.max(relative_width * _IN_FRAME_WIDTH_FACTOR), proxy_fraction
            )
            hidden_fraction = (proxy_fraction * hidden_factor).max(0.02).min(visible_fraction)
        with g.Frame("Fur that the set or the frame hides only casts a shadow"):
            max_pixel_width = is_shadow_edge.switch.float(_MAX_UNSEEN_PIXELS, _MAX_SHADOW_EDGE_PIXELS)
            unseen_fraction = (pixel_width / max_pixel_width * (hidden_factor / _DEFAULT_HIDDEN_FACTOR)).max(
                2.0 * radius / (visibility.length * _MAX_WIDTH_PER_LENGTH).max(1e-9)
            )
            hidden_fraction = (is_measured & visibility.behind_set).switch.float(
                hidden_fraction, hidden_fraction.min((unseen_fraction * sample_factor).max(_MIN_FRACTION))
            )
        with g.Frame("Lines cannot be widened"):
            hidden_fraction = as_lines.switch.float(
                hidden_fraction,
                is_shadow_edge.switch.float(hidden_fraction.sqrt().min(visible_fraction), visible_fraction),
            )
        is_hidden = visibility.unseen & ~is_reflected
        # If only the space above the root is visible, this strand is occluded but adjacent strands may not
        # be, so use the geometric mean.
        keep_fraction = is_hidden.switch.float(
            (visibility.covered & ~is_reflected).switch.float(
                visible_fraction, (visible_fraction * hidden_fraction).sqrt()
            ),
            hidden_fraction,
        )
        _store_result(visibility.probes, keep_fraction, is_hidden, visibility.outside & is_hidden) >> output


class ByFacing(GeometryGroup):
    """The classic film method: cull strands whose roots are back-facing or outside the frustum."""

    _name = "Sightline Hair By Facing"

    def build(self, tree: Tree) -> None:
        probes = tree.inputs.geometry("Probes")
        body = tree.inputs.geometry("Body")
        camera = tree.inputs.object("Camera")
        use_facing = tree.inputs.boolean("Facing")
        falloff = tree.inputs.float("Facing Falloff")
        use_frustum = tree.inputs.boolean("Frustum")
        margin = tree.inputs.float("Margin")
        output = tree.outputs.geometry("Probes")
        to_world = tree.inputs.matrix("To World")

        root = get_root_position()
        view = CameraProjection(Camera=camera, Position=root, Margin=margin, **{"To World": to_world}).out
        with g.Frame("Facing, in world space"):
            normal = g.SampleNearestSurface.vector(body, g.Normal().o.normal, sample_position=root).o.value
            normal = normal.transform_direction(to_world.invert().transpose()).normalize()
            facing = normal.dot(view.to_camera.transform_direction(to_world).normalize())
            faces_away = use_facing & (facing < -falloff) & (normal.length() > 0.0)
        is_outside = use_frustum & view.outside
        is_culled = faces_away | is_outside
        _store_result(probes, is_culled.switch.float(1.0, 0.0), is_culled, is_outside) >> output
