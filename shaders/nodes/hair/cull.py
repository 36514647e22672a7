"""The first hair modifier. It has all the settings and computes the keep fraction."""

from types import SimpleNamespace

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Socket, Tree, add_factor_input, add_nonnegative_input
from . import _set_data as set_data
from ._appearances import FIXED_SCALE, HAS_BODY, TO_WORLD, SelectAppearances
from ._brightness import add_brightness_lookup
from ._cache import IS_CACHED_ITEM
from ._keep_fraction import ByFacing, ByVisibility
from ._later_modifiers import add_later_inputs, apply_final_length, get_probe_source, multiply_keep_fraction
from ._strands import (
    CULL_REASON,
    KEEP_FRACTION,
    PROBE_INDEX,
    ThinStrands,
    create_root_points,
    disable_warnings,
    get_root_position,
    get_strand_count,
)
from ._tables import TableLookup
from ._transfer import TransferToStrands, TransferToSurface
from ._view import create_appearance

# The number of strands to test. Before a generator, each probe represents more of the groom.
PROBE_COUNT, GUIDE_PROBE_COUNT, VIEWPORT_PROBE_COUNT = 3000, 12_000, 1000
_GENERATED_WEIGHT = 5


def _add_user_inputs(tree: Tree) -> SimpleNamespace:
    inputs = tree.inputs
    return SimpleNamespace(
        enabled=inputs.boolean("Enabled", True, "Cull this groom. Disabling it preserves the settings"),
        in_viewport=inputs.boolean(
            "Cull in Viewport", True, "If disabled, the viewport displays the full groom"
        ),
        camera=inputs.object("Camera", description="Cull for this camera instead of the scene camera"),
        body=inputs.object("Body", description="The mesh that the fur is attached to and occluded by"),
        classic=inputs.boolean(
            "Classic", False, "Test only each strand's root, and keep no proxy strands for hidden fur"
        ),
        occlusion=inputs.boolean("Occlusion", True, "Cull fur that the body occludes"),
        falloff=inputs.float(
            "Facing Falloff",
            0.0,
            "Classic only: the tolerance for roots that face away from the camera, as a cosine",
            min_value=-1.0,
            max_value=1.0,
        ),
        frustum=inputs.boolean("Frustum", True, "Cull fur outside the frame"),
        margin=inputs.float(
            "Frustum Falloff",
            0.02,
            "Expand or shrink each side of the frame by this fraction of its size",
            min_value=-0.5,
        ),
        thin_below=add_nonnegative_input(
            tree, "Thin Below", 0.85, "Merge strands that are thinner than this many pixels"
        ),
        min_visible_fraction=add_factor_input(
            tree, "Least Visible", 0.16, "The minimum fraction of visible fur to keep"
        ),
        hidden_factor=add_factor_input(
            tree, "Hidden Share", 0.12, "The amount of hidden fur to keep for shadows and indirect light"
        ),
        protect=inputs.string(
            "Protect", "", "An attribute of the hair, or a vertex group of the body, that marks fur to keep"
        ),
        debug=inputs.boolean(
            "Debug", False, "Keep all strands, and color those that would be culled by their cull reason"
        ),
    )


def _add_managed_sockets(tree: Tree) -> SimpleNamespace:
    """Add the inputs that the add-on sets or drives, and the output."""

    def add_hidden_input(socket_type: str, name: str) -> Socket:
        return getattr(tree.inputs, socket_type)(name, hide_in_modifier=True, structure_type="SINGLE")

    return SimpleNamespace(
        before_generator=add_hidden_input("boolean", "Before Generator"),
        clumps_unchanged=add_hidden_input("boolean", "Clumps Unchanged"),
        density=add_hidden_input("float", "Density"),
        use_rest_surface=add_hidden_input("boolean", "Resting Surface"),
        deform=add_hidden_input("boolean", "Deformed Later"),
        ready_render=add_hidden_input("boolean", "Ready in Render"),
        ready_viewport=add_hidden_input("boolean", "Ready in Viewport"),
        frame_width=add_hidden_input("float", "Frame Width"),
        aperture=add_hidden_input("float", "Aperture"),
        radius=add_hidden_input("float", "Radius"),
        unsupported_view=add_hidden_input("boolean", "Panoramic or Stereo"),
        instanced=add_hidden_input("boolean", "Instanced"),
        reflected=add_hidden_input("boolean", "Reflected"),
        opaque=add_hidden_input("boolean", "Opaque Body"),
        light=add_hidden_input("object", "Key Light"),
        is_sun=add_hidden_input("boolean", "Key Light Is Sun"),
        body_visible=add_hidden_input("boolean", "Body Shown"),
        unused_attributes=add_hidden_input("string", "Unread Attributes"),
        motion_blur=add_hidden_input("boolean", "Motion Blur"),
        shutter_bake=add_hidden_input("object", "Shutter Bake"),
        # Only revision 1 reads these two. The add-on converts them to the Shutter Table.
        shutter_row=add_hidden_input("integer", "Shutter Row"),
        shutter_probe_count=add_hidden_input("integer", "Shutter Probes"),
        # Only revisions 1 and 2 read the inputs named Frozen. The add-on moves them to the Hold modifier.
        frozen=add_hidden_input("object", "Frozen"),
        viewport_fraction=add_hidden_input("float", "Frozen Viewport Amount"),
        surface=add_hidden_input("object", "Frozen Surface"),
        uv_map=add_hidden_input("string", "Frozen UV Map"),
        output_probes=add_hidden_input("boolean", "Output Probes"),
        output_frozen=add_hidden_input("boolean", "Output Frozen"),
        as_lines=add_hidden_input("boolean", "Drawn as Lines"),
        output=tree.outputs.geometry("Geometry"),  # Socket identifiers follow creation order.
        samples=add_hidden_input("float", "Samples"),
        layer_samples=add_hidden_input("integer", "Layer Samples"),
        key_light_varies=add_hidden_input("boolean", "Key Light Varies"),
        frozen_bypassed=add_hidden_input("boolean", "Frozen Bypassed"),
        frozen_mismatch=add_hidden_input("boolean", "Frozen Mismatch"),
        shutter_table=add_hidden_input("string", "Shutter Table"),
        # Only revision 2 reads these four. The bake's object now has their drivers.
        scene_token=add_hidden_input("integer", "Scene Token"),
        scene_frame=add_hidden_input("float", "Scene Frame"),
        shutter_length=add_hidden_input("float", "Shutter Length"),
        shutter_position=add_hidden_input("integer", "Shutter Position"),
        # -1 unless the groom is linked. 1: the key light is unknown, 2: all fur counts as seen, 3: no cull.
        safety_level=add_hidden_input("integer", "Safety Level"),
        persistent_data=add_hidden_input("boolean", "Persistent Data"),
        min_strand_count=tree.inputs.integer(
            "Minimum Strands",
            0,
            "In the viewport and with Persistent Data, leave a groom with fewer strands whole, which is "
            f"faster. A generated strand counts {_GENERATED_WEIGHT} times",
            min_value=0,
        ),
        use_cache=tree.inputs.boolean("Use Cache", True, "Let a bake store what does not change in the shot"),
        set_helper=add_hidden_input("object", "Set"),
        instance_bake=add_hidden_input("object", "Instance Bake"),
        instance_table=add_hidden_input("string", "Instance Table"),
        override_synced=add_hidden_input("boolean", "Override Synced"),
        # For a linked groom, in frame widths per unit. 0: it is not instanced, below 0: not baked.
        instance_scale=add_hidden_input("float", "Instance Scale"),
        brightness=add_brightness_lookup(tree),
        later=add_later_inputs(tree),
    )


def _build_surroundings(
    probes: Socket, settings: SimpleNamespace, managed: SimpleNamespace, camera: Socket
) -> SimpleNamespace:
    """Return the output of the set helper, and a point for each appearance of the groom to test."""
    with g.Frame("The set is in the scene camera's space, and in this file"):
        is_linked = managed.safety_level >= 0
        has_own_camera = g.CameraInfo(settings.camera).o.focal_length > 0.0
        set_geometry = (is_linked | has_own_camera).switch.geometry(
            g.ObjectInfo(managed.set_helper).o.geometry, None
        )
        is_traced = set_data.get_item(set_geometry, "boolean", set_data.IS_TRACED_ITEM)
        is_all_seen = (managed.reflected & ~is_traced) | (managed.safety_level >= 2)
        beams = set_data.get_item(set_geometry, "geometry", set_data.BEAMS_ITEM)
    with g.Frame("The appearances"):
        own = (
            g.Points(1)
            >> g.StoreNamedAttribute.point.matrix(name=TO_WORLD, value=g.SelfObject().o.self_object.matrix())
            >> g.StoreNamedAttribute.point.boolean(name=HAS_BODY, value=True)
            >> g.StoreNamedAttribute.point.float(
                name=FIXED_SCALE, value=is_linked.switch.float(0.0, managed.instance_scale)
            )
        )
        selected = SelectAppearances(
            Probes=probes,
            Camera=camera,
            Margin=settings.frustum.switch.float(1e6, settings.margin),
            Aperture=managed.aperture,
            Bake=managed.instances.points,
            Count=managed.instances.covers_frame.switch.integer(0, managed.instances.column_count),
            Reflected=is_all_seen | (set_data.count_points(beams) > 0),
            **{"First Index": managed.instances.first_index},
        ).out
        uses_bake = (managed.instanced & ~is_linked).switch.boolean(
            False, set_data.count_points(selected.appearances) > 0
        )
    return SimpleNamespace(
        set_geometry=set_geometry,
        is_all_seen=is_all_seen,
        appearances=uses_bake.switch.geometry(own, selected.appearances),
        has_untested_shadows=uses_bake.switch.boolean(False, selected.has_untested_shadows),
    )


def _has_unknown_instances(managed: SimpleNamespace) -> Socket:
    return (managed.safety_level >= 0).switch.boolean(
        managed.instanced & ~managed.instances.covers_frame, managed.instance_scale < 0.0
    )


def _build_probes(
    hair: Socket, settings: SimpleNamespace, managed: SimpleNamespace, camera: Socket
) -> tuple[Socket, Socket]:
    """Return a point with a keep fraction at the rest root of every `stride`-th strand, and `stride`."""
    with g.Frame("Select and deform the probes"):
        # The viewport also reads the motion blur bake, so it must then use the render's probes.
        is_preview = g.IsViewport().o.is_viewport & ~(managed.motion_blur | settings.debug)
        target_count = is_preview.switch.integer(
            managed.before_generator.switch.integer(PROBE_COUNT, GUIDE_PROBE_COUNT), VIEWPORT_PROBE_COUNT
        )
        stride = (settings.classic & ~managed.before_generator).switch.integer(
            (get_strand_count(hair) // target_count).max(1), 1
        )
        selected = g.SeparateGeometry.spline(
            hair, g.Compare.integer.equal(g.Index().o.index % stride, 0)
        ).o.selection
        selected = apply_final_length(g.SetSplineType.poly(selected).o.curve, managed.later)
        deformed = managed.deform.switch.geometry(selected, g.DeformCurvesOnSurface(selected))
        body = g.ObjectInfo(settings.body, transform_space="RELATIVE").o.geometry
    surroundings = _build_surroundings(deformed, settings, managed, camera)
    loop = g.RepeatZone(set_data.count_points(surroundings.appearances))
    tested = loop.items.geometry(
        g.StoreNamedAttribute.spline.float(deformed, name=CULL_REASON, value=2.0)
        >> g.StoreNamedAttribute.spline.float(name=KEEP_FRACTION, value=0.0),
        "Probes",
    )
    with g.Frame("Compute the keep fraction of one appearance"):
        to_world, has_body, fixed_scale = (
            getattr(g.SampleIndex.point, socket_type)(
                surroundings.appearances,
                getattr(g.NamedAttribute, socket_type)(name).o.attribute,
                loop.iteration,
            ).o.value
            for socket_type, name in (("matrix", TO_WORLD), ("boolean", HAS_BODY), ("float", FIXED_SCALE))
        )
        is_exact = ~(fixed_scale > 0.0)
        curve_radius = g.Radius().o.radius.point.max(g.CurveOfPoint().o.curve_index)
        common_inputs = {
            "Probes": deformed,
            "Camera": camera,
            "Frustum": settings.frustum & is_exact,
            "Margin": settings.margin,
        }
        by_visibility = ByVisibility(
            **common_inputs,
            Appearance=create_appearance(
                to_world,
                set_geometry=is_exact.switch.geometry(None, surroundings.set_geometry),
                uses_occluders=settings.occlusion,
                fixed_scale=fixed_scale,
            ),
            Body=(settings.occlusion & managed.opaque & managed.body_visible & has_body).switch.geometry(
                None, body
            ),
            Aperture=managed.aperture + managed.later.tuft_radius,  # Both spread the test points.
            Radius=(managed.radius > 0.0).switch.float(curve_radius, managed.radius),
            Reflected=surroundings.is_all_seen | ~is_exact,
            Stride=stride * managed.later.tuft_size,
            Density=managed.density * managed.later.tuft_size,
            # The motion blur bake would keep its fractions after the measurement is bypassed.
            Measured=managed.brightness.measured & ~managed.motion_blur,
            **{"Least Corrected": managed.motion_blur.switch.float(managed.brightness.min_fraction, 1.0)},
            Samples=is_preview.switch.float(managed.samples.max(managed.layer_samples), 0.0),
            **{"Key Light": managed.light, "Key Light Is Sun": managed.is_sun},
            **{
                "Key Light Varies": managed.key_light_varies
                | surroundings.has_untested_shadows
                | (managed.safety_level >= 1)
            },
            **{"Frame Width": managed.frame_width, "Thin Below": settings.thin_below},
            **{"Least Visible": settings.min_visible_fraction, "Hidden Share": settings.hidden_factor},
            **{"Drawn as Lines": managed.as_lines & ~g.IsViewport().o.is_viewport},
        )
        by_facing = ByFacing(
            **common_inputs,
            Body=body,
            Facing=settings.occlusion & is_exact,
            **{"Facing Falloff": settings.falloff, "To World": to_world},
        )
        current = settings.classic.switch.geometry(by_visibility, by_facing)
    with g.Frame("Keep what any appearance needs"):
        fractions, reasons = (
            (field, g.SampleIndex.spline.float(tested.current, field, g.Index()).o.value)
            for field in map(set_data.read_float, (KEEP_FRACTION, CULL_REASON))
        )
        (
            current
            >> g.StoreNamedAttribute.spline.float(name=KEEP_FRACTION, value=fractions[0].max(fractions[1]))
            >> g.StoreNamedAttribute.spline.float(name=CULL_REASON, value=reasons[0].min(reasons[1]))
            >> tested.next
        )
    evaluated = tested.result
    with g.Frame("Protected areas"):
        weight = g.NamedAttribute.float(settings.protect).o.attribute
        body_weight = g.SampleNearestSurface.float(body, weight, sample_position=get_root_position()).o.value
        protected = (settings.protect.length() > 0).switch.float(0.0, weight.max(body_weight).clamp())
        keep_fraction = g.SampleIndex.spline.float(
            evaluated, g.NamedAttribute.float(KEEP_FRACTION).o.attribute.max(protected), g.Index()
        )
        reason = g.SampleIndex.spline.float(
            evaluated, g.NamedAttribute.float(CULL_REASON).o.attribute, g.Index()
        )
    with g.Frame("Motion blur needs a constant keep fraction during the shutter"):
        bake_index = managed.shutter.first_index + g.Index()
        baked_fraction = (
            g.SampleIndex.point.float(
                managed.shutter.points, g.NamedAttribute.float(KEEP_FRACTION).o.attribute, bake_index
            ).o.value
            / 127.0
        )
        keep_fraction = (managed.motion_blur & ~managed.output_probes).switch.float(
            _has_unknown_instances(managed).switch.float(keep_fraction, 1.0), baked_fraction
        )
    probes = (
        create_root_points(selected)
        >> g.StoreNamedAttribute.point.float(name=KEEP_FRACTION, value=keep_fraction)
        >> g.StoreNamedAttribute.point.float(name=CULL_REASON, value=reason)
    )
    return probes, stride


def _is_culling_blocked(hair: Socket, stride: Socket, managed: SimpleNamespace, camera: Socket) -> Socket:
    """Return whether visibility cannot be determined, so all strands are kept. The panel shows the reason."""
    with g.Frame("Conditions that disable culling"):
        probe_count = (get_strand_count(hair) + stride - 1) // stride
        shutter = managed.shutter
        is_unbaked = ~(shutter.covers_frame & shutter.same_shutter) | (probe_count != shutter.column_count)
        is_ready = g.IsViewport().o.is_viewport.switch.boolean(managed.ready_render, managed.ready_viewport)
        reasons = {
            "there is no camera": g.CameraInfo(camera).o.focal_length <= 0.0,
            "the view is panoramic or stereo": managed.unsupported_view,
            "its instances are not baked, or a modifier copies it": _has_unknown_instances(managed),
            "the groom is linked, and its settings may not suit this scene": managed.safety_level >= 3,
            "motion blur or the Vector pass needs a bake for this frame": managed.motion_blur & is_unbaked,
            "the modifier stack has changed": ~is_ready,
        }
        is_blocked, *other_warnings = (
            g.Warning.info(condition, f"Nothing culled: {message}").o.show
            for message, condition in reasons.items()
        )
        for warning in other_warnings:
            is_blocked = is_blocked | warning
        return is_blocked


def _is_too_light(hair: Socket, settings: SimpleNamespace, managed: SimpleNamespace) -> Socket:
    """Return whether the cull would cost more than it saves. The panel shows this."""
    with g.Frame("A light groom is culled only in a fresh render"):
        body = g.ObjectInfo(settings.body).o.geometry
        area = g.AttributeStatistic.face.float(body, attribute=g.FaceArea()).o.sum
        count = managed.before_generator.switch.float(get_strand_count(hair), managed.density * area)
        is_cached = disable_warnings(g.GetBundleItem.boolean(hair.bundle(), IS_CACHED_ITEM)).o.item
        weight = (managed.before_generator | is_cached).switch.float(1.0, _GENERATED_WEIGHT)
        is_repeated = (g.IsViewport().o.is_viewport | managed.persistent_data) & ~settings.debug
        is_light = is_repeated.switch.boolean(
            False, count * weight * managed.later.tuft_size < managed.min_strand_count
        )
        return g.Warning.info(is_light, "Culled only in renders: it is below Minimum Strands").o.show


class Cull(GeometryGroup):
    """Remove the strands that are not visible to the camera."""

    _name = "Sightline Hair Cull"

    def build(self, tree: Tree) -> None:
        hair = tree.inputs.geometry("Geometry")
        settings, managed = _add_user_inputs(tree), _add_managed_sockets(tree)
        in_viewport = g.IsViewport().o.is_viewport
        managed.shutter = TableLookup(Table=managed.shutter_table, Bake=managed.shutter_bake).out
        managed.instances = TableLookup(Table=managed.instance_table, Bake=managed.instance_bake).out

        camera = (g.CameraInfo(settings.camera).o.focal_length > 0.0).switch.object(
            g.ActiveCamera(), settings.camera
        )
        probe_source = get_probe_source(hair, managed.later, managed.use_rest_surface)
        probes, stride = _build_probes(probe_source, settings, managed, camera)

        with g.Frame("Apply"):
            tuft_probes = multiply_keep_fraction(probes, managed.later.tuft_size)
            on_surface = TransferToSurface(
                Geometry=hair,
                Probes=tuft_probes,
                Debug=settings.debug,
                **{
                    "Unread Attributes": managed.unused_attributes,
                    "Resting Surface": managed.use_rest_surface,
                    "Clumps Unchanged": managed.clumps_unchanged,
                },
            )
            with_fraction = TransferToStrands(
                Geometry=hair, Probes=tuft_probes, Stride=stride, Debug=settings.debug
            )
            thinned = settings.debug.switch.geometry(ThinStrands(Geometry=with_fraction), with_fraction)
            culled = managed.before_generator.switch.geometry(thinned, on_surface)
        is_enabled = settings.enabled & (settings.in_viewport | ~in_viewport)
        is_enabled = is_enabled.switch.boolean(False, ~_is_too_light(hair, settings, managed))
        result = (is_enabled & ~_is_culling_blocked(probe_source, stride, managed, camera)).switch.geometry(
            hair, culled
        )
        with g.Frame("Outputs for the add-on's bakes"):
            nearest_index = g.SampleNearest.point(probes, get_root_position())
            result = managed.output_frozen.switch.geometry(
                result, g.StoreNamedAttribute.spline.integer(hair, name=PROBE_INDEX, value=nearest_index)
            )
        managed.output_probes.switch.geometry(result, probes) >> managed.output


ASSET = Cull
