"""The surface shader for a wall's ink."""

from nodebpy import shader as s

from .._shared.groups import ShaderGroup, Tree, add_factor_input, add_nonnegative_input
from .ink import INK_COUNT

_INK_COLORS = [(0.0, 0.45, 1.0, 1.0), (1.0, 0.05, 0.25, 1.0), (1.0, 0.6, 0.0, 1.0), (0.15, 0.9, 0.2, 1.0)]


class Look(ShaderGroup):
    """Draw a line, a trail and contours on a transparent or opaque wall."""

    _name = "Sightline Ink Look"

    def build(self, tree: Tree) -> None:
        line, trail = (tree.inputs.float(name, hide_value=True) for name in ("Line", "Trail"))
        ink_fractions = [
            tree.inputs.float(f"Share {number + 1}", hide_value=True) for number in range(INK_COUNT)
        ]
        is_missing = tree.inputs.float("Missing", hide_value=True)
        uv = tree.inputs.vector("UV", hide_value=True)
        colors = [
            tree.inputs.color(f"Ink {number}", color, f"The color of the objects that use ink {number}")
            for number, color in enumerate(_INK_COLORS, start=1)
        ]
        emission_strength = add_nonnegative_input(tree, "Glow", 1.5, "The emission strength of the ink")
        line_color = tree.inputs.color(
            "Line Color", (1.0, 1.0, 1.0, 1.0), "The color of the outline and contours"
        )
        line_tint = add_factor_input(
            tree, "Line Tint", 0.25, "The fraction of the ink color that is mixed into the outline"
        )
        line_opacity = add_factor_input(tree, "Line Opacity", 1.0, "The opacity of the outline")
        trail_opacity = add_factor_input(
            tree, "Trail Opacity", 0.9, "The opacity of the trail before it fades"
        )
        splash_threshold = add_factor_input(
            tree,
            "Splash",
            0.0,
            "If above 0, draw the trail only where it exceeds this threshold, with a hard edge",
        )
        contour_count = add_nonnegative_input(
            tree, "Contours", 0.0, "The number of contour lines in the trail"
        )
        wall_color = tree.inputs.color("Wall Color", (0.8, 0.8, 0.8, 1.0), "The color of a visible wall")
        wall_opacity = add_factor_input(
            tree, "Wall Opacity", 0.0, "The opacity of the wall. At 0, only the ink is visible"
        )

        output = tree.outputs.shader("Shader")
        age = tree.inputs.float("Age", hide_value=True)
        baked_color = tree.inputs.color("Trail Color", hide_value=True)
        has_baked_color = tree.inputs.float("Has Trail Color", hide_value=True)
        position = tree.inputs.vector("Position", hide_value=True)
        ramp_color = tree.inputs.color(
            "Age Color", (1.0, 1.0, 1.0, 1.0), "The color ramp over the trail's age"
        )
        ramp_alpha = add_factor_input(tree, "Age Alpha", 1.0, "The alpha of the ramp over the trail's age")
        ramp_factor = add_factor_input(
            tree, "Color by Age", 0.0, "How much the trail takes its color and opacity from the ramp"
        )
        ring_count = tree.inputs.float("Rings", 0.0, "How many times the hue turns within the fade time")
        ring_speed = tree.inputs.float(
            "Ring Speed", 0.0, "How many rings of color travel outward each second"
        )
        foam = add_factor_input(tree, "Foam", 0.0, "How much the trail breaks into bubbles as it fades")
        foam_scale = add_nonnegative_input(tree, "Foam Scale", 60.0, "The number of bubbles across the wall")
        lit = add_factor_input(tree, "Lit", 0.0, "At 0 the ink glows, and at 1 the scene's lights light it")

        with s.Frame("Colors"):
            weighted_colors = [
                s.VectorMath.scale(color, fraction).o.vector
                for color, fraction in zip(colors, ink_fractions, strict=True)
            ]
            ink_color = weighted_colors[0] + weighted_colors[1] + weighted_colors[2] + weighted_colors[3]
            frame, frame_rate, rate_base = (
                s.Attribute.view_layer(name).o.factor
                for name in ("frame_current", "render.fps", "render.fps_base")
            )
            turns = ring_count * age - ring_speed * frame * rate_base / frame_rate
            trail_color = s.HueSaturationValue(
                hue=(turns + 0.5).fraction(),
                color=s.Mix.color(
                    ramp_factor, s.Mix.color(has_baked_color, ink_color, baked_color), ramp_color
                ),
            )
        with s.Frame("Coverage"):
            # The trail decays exponentially, which appears too fast without this gamma.
            trail_level = trail.power(0.6)
            trail_coverage = s.Mix.float(
                splash_threshold > 0.0, trail_level, (trail_level - splash_threshold).map_range(0.0, 0.015)
            ).o.result_float
            contour_phase = (trail_level * contour_count).ping_pong(0.5)
            contour = (
                contour_phase.map_range(0.33, 0.38)
                * (contour_count > 0.0)
                * (1.0 - trail_coverage * (splash_threshold > 0.0))
            )
        with s.Frame("Foam: holes open around the points of two Voronoi patterns"):
            point = position.scale(foam_scale)
            x, y, z = point.x, point.y, point.z
            point = point + s.CombineXYZ(
                1.7 * y + 1.3 * z, 1.7 * z + 1.3 * x, 1.7 * x + 1.3 * y
            ).o.vector.sin().scale(0.3)
            coarse, fine = (s.VoronoiTexture(vector=point, scale=scale).o.distance for scale in (1.0, 3.1))
            thickness = 0.65 * coarse + 0.35 * fine + 0.8 * trail_level
            foam_coverage = thickness.map_range(0.8, 1.02) * trail_level.map_range(0.0, 0.15)
            trail_coverage = s.Mix.float(foam, trail_coverage, foam_coverage).o.result_float
        trail_coverage = trail_coverage * s.Mix.float(ramp_factor, 1.0, ramp_alpha).o.result_float
        with s.Frame("Magenta stripes indicate a missing bake"):
            warning = is_missing * (((uv.x + uv.y) * 6.0).fraction() < 0.25)
        with s.Frame("Layers. Shadow and diffuse rays skip the ink, to avoid noise"):
            path = s.LightPath().o
            is_wall, enabled = (
                s.Attribute.object(f"sightline_{name}").o.factor for name in ("is_wall", "enabled")
            )
            visibility = (1.0 - is_wall * (1.0 - enabled)) * (
                1.0 - path.is_shadow_ray.max(path.is_diffuse_ray)
            )
            ink_visibility = visibility * (1.0 - is_missing)
            surface = s.MixShader(wall_opacity, s.TransparentBSDF(), s.DiffuseBSDF(wall_color))
            layers = [
                (trail_coverage * trail_opacity, trail_color),
                (contour, line_color),
                (line * line_opacity, s.Mix.color(line_tint, line_color, ink_color)),
            ]
            for coverage, color in layers:
                ink = s.MixShader(lit, s.Emission(color, emission_strength), s.DiffuseBSDF(color))
                surface = s.MixShader(coverage * ink_visibility, surface, ink)
            s.MixShader(warning * visibility, surface, s.Emission((1.0, 0.0, 1.0, 1.0), 1.0)) >> output


ASSET = Look
