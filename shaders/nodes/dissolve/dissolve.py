"""The dissolve shader, inserted into the materials of potential occluders."""

from nodebpy import shader as s

from .._shared.groups import ShaderGroup, Socket, Tree, add_factor_input, add_nonnegative_input
from ._floor_guard import FloorGuard

# With caps, the hole is wider on front faces by this fraction of its radius, so that the cross-section is
# visible.
_CAP_BEVEL = 0.12
# EEVEE shades a discarded fragment that is coplanar with a kept one. With no opacity it would be black.
_MAX_TRANSPARENCY = 0.99995
_OPENS_DESCRIPTION = "Off if no bake opens this material, so that a baked render skips the cut"


class Targets(ShaderGroup):
    """A placeholder that the add-on populates with one slot per target."""

    _name = "Sightline Dissolve Targets"

    def build(self, tree: Tree) -> None:
        tree.outputs.float("Closeness")
        tree.outputs.vector("Target Center")
        tree.outputs.vector("Target Body")
        tree.outputs.float("Mask")
        for name in ("Open", "Rim", "Seam", "Solid", "Plain", "Baked", "In Reach"):
            tree.outputs.float(name)
        tree.outputs.vector("Edge Color")
        tree.outputs.float("Use Edge Color")
        tree.outputs.float("Void")


def _is_camera_path() -> Socket:
    """Return 1 for camera rays, and for rays that have only passed through clear glass."""
    path = s.LightPath().o
    return path.is_camera_ray + path.is_singular_ray > path.diffuse_depth + path.glossy_depth


class Look(ShaderGroup):
    """Cut a hole with a noise-displaced rim and an emissive edge."""

    _name = "Sightline Dissolve Look"

    def build(self, tree: Tree) -> None:
        inputs = tree.inputs
        shader = inputs.shader("Shader")
        softness = add_factor_input(
            tree, "Softness", 0.0, "The width of the opacity falloff at the rim, in hole radii"
        )
        opacity = add_factor_input(tree, "Ghost", 0.0, "The opacity of each cut surface inside the hole")
        noise_scale = add_nonnegative_input(
            tree, "Noise Scale", 3.0, "Noise features per scene unit, or per tenth of the frame on screen"
        )
        noise_amount = add_nonnegative_input(
            tree, "Noise Amount", 0.35, "The outward displacement of the rim by the noise, in hole radii"
        )
        noise_speed = inputs.float(
            "Noise Speed", 0.3, "The rate of change of the noise, in features per second"
        )
        noise_seed = inputs.float("Noise Seed", 0.0, "The seed of the noise pattern")
        use_screen_space = inputs.boolean(
            "Noise on Screen", False, "Evaluate the noise in screen space instead of world space"
        )
        edge_width = add_nonnegative_input(
            tree, "Edge Width", 0.06, "The width of the emissive edge, in hole radii"
        )
        edge_color = inputs.color("Edge Color", (1.0, 0.22, 0.02, 1.0), "The color of the emissive edge")
        edge_strength = add_nonnegative_input(tree, "Edge Strength", 6.0, "The emission strength of the edge")
        affects_light = inputs.boolean(
            "Let Light In", False, "Apply the hole to lighting and reflections too"
        )
        use_caps = inputs.boolean(
            "Caps", False, "Shade the back faces of cut walls, so that they appear solid"
        )
        cap_color = inputs.color("Cap Color", (0.08, 0.07, 0.06, 1.0), "The color of the caps")
        view = inputs.menu("View", "Picture", "Display one component of the effect, unlit")
        volume = inputs.shader("Volume")
        shader_output, volume_output = tree.outputs.shader("Shader"), tree.outputs.shader("Volume")
        opens_in_bake = inputs.boolean("Opens in Bake", True, _OPENS_DESCRIPTION)

        targets = Targets().out
        with s.Frame("Affected objects and ray types"):
            is_affected_ray = _is_camera_path() * (1.0 - affects_light) + affects_light
            max_radius = 1.0 + noise_amount + edge_width + softness + use_caps * _CAP_BEVEL
            is_excluded = s.Attribute.instancer("sightline_keep_whole").o.factor
            is_included = (is_affected_ray > is_excluded) * targets.plain.max(opens_in_bake)
            is_near_hole = is_included * (targets.closeness > 1.0 / max_radius)
            is_near_rim = is_included * (targets.rim > 1.0 / max_radius)
            guard = FloorGuard(Center=targets.target_center, Body=targets.target_body).out
            above_feet = 1.0 - targets.plain * (1.0 - guard.above_feet)
            not_ground = 1.0 - targets.plain * (1.0 - guard.not_ground)
            is_affected = is_near_hole * not_ground
            is_cuttable = is_affected * above_feet
            edge_color = s.VectorMath.add(
                s.VectorMath.scale(edge_color, 1.0 - targets.use_edge_color),
                targets.edge_color.scale(targets.use_edge_color),
            ).o.vector
        with s.Frame("Noise displaces the rim outward, so the target stays visible"):
            # X is the time in seconds, and Y is the frame's aspect ratio.
            view_uniform = s.Attribute.view_layer("sightline_dissolve0_view").o.vector
            screen_position = s.TextureCoordinate().o.window * s.CombineXYZ(view_uniform.y * 10.0, 10.0, 0.0)
            noise_offset = s.CombineXYZ(noise_seed * 17.3, noise_seed * 5.9, -view_uniform.x * noise_speed)
            noise_position = (
                s.Mix.vector(
                    use_screen_space, s.Geometry().o.position, screen_position
                ).o.result_vector.scale(noise_scale)
                + noise_offset
            )
            # The higher octaves are expensive, so they are skipped outside the hole's maximum radius.
            noise = s.NoiseTexture(noise_position, scale=1.0, detail=is_near_rim * 2.0).o.factor.map_range(
                0.25, 0.75
            )
        with s.Frame("Hole and edge"):
            bevel = use_caps * _CAP_BEVEL * (1.0 - s.Geometry().o.backfacing)
            rim_radius = noise.mul_add(noise_amount, 1.0 + bevel)
            rim_distance = 1.0 / targets.closeness - rim_radius
            opening = s.Math.multiply_add(rim_distance, -1.0 / softness.max(1e-6), 1.0)
            edge_distance = s.Math.multiply(rim_distance, 1.0 / edge_width.max(1e-6))
            opening.node.use_clamp = edge_distance.node.use_clamp = True
            opening, edge_distance = opening.o.value, edge_distance.o.value
            edge_falloff = 1.0 - edge_distance * edge_distance
            hole, edge = is_cuttable * opening, is_cuttable * (rim_distance > 0.0) * edge_falloff
            edge_emission = s.Emission(edge_color, edge_strength * (1.0 - edge_distance).power(2.5))
            transparency = hole * (1.0 - opacity)
        with s.Frame("Emissive interior, which Cycles would otherwise render black"):
            # Only in front of the target: behind it, a back face may belong to an open plane that faces away.
            cap_mask = s.LightPath().o.transparent_depth.min(1.0)
            cap_mask = (cap_mask * (1.0 - use_caps) + use_caps) * s.Geometry().o.backfacing
            interior_color = s.VectorMath.scale(edge_color, (edge_strength * 0.06).min(0.3)).o.vector
            section_color = s.Mix.color(
                (1.0 - use_caps) * (edge_width > 0.0), cap_color, interior_color
            ).o.result_color
            # The bake knows the solids, whose back faces are visible only from inside.
            is_section = is_near_rim * targets.solid * s.Geometry().o.backfacing
        with s.Frame("The inside of a solid lights the floor under it"):
            path = s.LightPath().o
            can_glow = targets.baked * path.is_reflection_ray * path.transparent_depth
            # A ray from a floor can hit the front of a face just above it. A solid that is not open can be
            # entered where it touches an open one.
            ray_length = path.ray_length / targets.target_body.x
            is_inside = s.Geometry().o.backfacing.max(ray_length < 0.03) * targets.solid.max(ray_length < 0.5)
            glow_strength = is_inside * targets.in_reach * (path.ray_depth < 1.5)
            glow = s.MixShader(can_glow, None, s.Emission(section_color, glow_strength))
            # A cutaway can expose the inside of a level's outer shell, which no light reaches.
            is_exposed = path.is_camera_ray * s.Geometry().o.backfacing * (path.transparent_depth > 0.5)
            void = s.MixShader(
                targets.void * is_exposed * (1.0 - is_section), None, s.Emission(section_color)
            )
            glow = s.AddShader(glow, void)
        with s.Frame("The edge of the depth cut and of horizontal cuts"):
            seam_distance = (1.0 / targets.rim - rim_radius).max(-targets.seam) / edge_width.max(1e-6)
            seam_distance = seam_distance.clamp(0.0, 1.0)
            seam = (1.0 - seam_distance * seam_distance) * (targets.seam < 1e-9) * (1.0 - hole)
            seam = seam * not_ground * above_feet
            seam_emission = s.Emission(edge_color, edge_strength * seam * (1.0 - seam_distance).power(2.5))
            # Cycles skips the nodes behind a Mix Shader's unused input, if no other shader depends on them.
            additions = s.AddShader(glow, s.MixShader(is_near_rim, None, seam_emission))
        with s.Frame("Mix the surface, the edge and the hole"):
            coverage = is_affected * (above_feet * opening.max(edge_falloff)).max(cap_mask)
            coverage = coverage.max(is_section) * (1.0 - hole * opacity * (1.0 - edge))
            emission = s.MixShader(
                cap_mask.max(is_section).max(hole) * (1.0 - edge), edge_emission, s.Emission(section_color)
            )
            effect = s.MixShader(
                transparency / coverage.max(1e-6) * _MAX_TRANSPARENCY, emission, s.TransparentBSDF()
            )
            final_shader = s.AddShader(s.MixShader(coverage, shader, effect), additions)
        with s.Frame("Debug views and passes"):
            debug_values = {
                "Mask": targets.mask > 1.0,
                "Depth": targets.closeness > 0.0,
                "Noise": s.NoiseTexture(noise_position, scale=1.0, detail=2.0).o.factor.map_range(0.25, 0.75),
                "Product": hole,
            }
            views = {"Picture": final_shader} | {
                name: s.Emission(value) for name, value in debug_values.items()
            }
            # Cycles sums an AOV over the transparent layers along a ray. EEVEE writes only the layer that is
            # not discarded.
            is_first_hit = s.LightPath().o.transparent_depth < 0.5
            revealed = (targets.mask > 1.0 / max_radius) * (1.0 - is_affected)
            s.AOVOutput(value=is_first_hit * hole.max(revealed), aov_name="Dissolve Hole")
            s.AOVOutput(value=edge.max(is_near_rim * seam), aov_name="Dissolve Edge")
        s.MenuSwitch.shader(view, views) >> shader_output
        s.MixShader(transparency, volume) >> volume_output


class Dissolve(ShaderGroup):
    """Dissolve the surface where it occludes a target. All materials share the Look node inside."""

    _name = "Sightline Dissolve"
    _state_nodes = ("Sightline Dissolve Look",)

    def build(self, tree: Tree) -> None:
        look_node = Look(Shader=tree.inputs.shader("Shader"), Volume=tree.inputs.shader("Volume"))
        look = look_node.out
        look.shader >> tree.outputs.shader("Shader")
        look.volume >> tree.outputs.shader("Volume")
        with s.Frame("A camera ray enters solid glass only through a hole"):
            path = s.LightPath().o
            filling = s.MixShader(
                path.is_camera_ray * (path.transparent_depth > 0.5), tree.inputs.shader("Filling")
            )
        filling >> tree.outputs.shader("Filling")
        opens_in_bake = tree.inputs.boolean("Opens in Bake", True, _OPENS_DESCRIPTION)
        tree.tree.links.new(opens_in_bake.socket, look_node.node.inputs["Opens in Bake"])


ASSET = Dissolve
