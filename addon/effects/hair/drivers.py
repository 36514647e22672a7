"""The drivers of the hidden inputs, which follow the stack and the scene without the add-on."""

from bpy.types import FCurve, Modifier, NodesModifier, Object, Scene

from ...core.nodes.sockets import find_block_input, get_input_path
from ...core.scene.drivers import (
    IS_CYCLES,
    DriverExpression,
    DriverVariable,
    create_copy_expression,
    get_driver_curves,
    has_driver,
    remove_drivers,
    set_driver,
)
from ...core.scene.render_depsgraph import UNCULLED_KEY
from ...core.scene.render_state import get_editable_scenes
from ...core.scene.rna.values import require_type, require_value
from . import carriers, stack
from .records import GroomRecord, is_culled

type Expressions = dict[str, DriverExpression]  # By the name of the input.

_MAX_LAYER_COUNT = 40  # Of those whose Vector pass is read. An expression holds 256 characters.
ZERO = DriverExpression("0", {})


def set_input_drivers(modifier: NodesModifier, expressions: Expressions) -> None:
    groom = require_type(modifier.id_data, Object)
    carrier = carriers.find_carrier(modifier)
    for name, expression in expressions.items():
        if carrier:
            carriers.set_input_driver(carrier, name, expression)
        else:
            set_driver(groom, get_input_path(modifier, name), expression)


def has_input_drivers(modifier: NodesModifier, expressions: Expressions) -> bool:
    """Return whether `set_input_drivers` would change nothing."""
    groom = require_type(modifier.id_data, Object)
    if carrier := carriers.find_carrier(modifier):
        return all(carriers.has_input_driver(carrier, name, each) for name, each in expressions.items())
    return all(has_driver(groom, get_input_path(modifier, name), each) for name, each in expressions.items())


def has_drivers(modifier: Modifier) -> bool:
    curves = get_driver_curves(require_type(modifier.id_data, Object))
    return any(curve.data_path.startswith(modifier.path_from_id()) for curve in curves)


def store_driver_keys(groom: Object) -> None:
    """Record the drivers of Sightline's modifiers, so that `remove_orphaned_drivers` can identify them."""
    remove_orphaned_drivers(groom)
    managed = (each for each in groom.modifiers if stack.get_source_name(each) in stack.MANAGED_GROUPS)
    prefixes = tuple(modifier.path_from_id() for modifier in managed)
    keys = (
        _get_driver_key(curve) for curve in get_driver_curves(groom) if curve.data_path.startswith(prefixes)
    )
    GroomRecord(groom).driver_keys = sorted(keys)


def remove_orphaned_drivers(groom: Object) -> None:
    """Remove Sightline's drivers whose modifier is gone. Copy Modifiers leaves them on its target."""
    keys = GroomRecord(groom).driver_keys if is_culled(groom) else []
    prefixes = tuple(modifier.path_from_id() for modifier in groom.modifiers)
    orphans = (curve for curve in get_driver_curves(groom) if not curve.data_path.startswith(prefixes))
    for path in [curve.data_path for curve in orphans if _get_driver_key(curve) in keys]:
        remove_drivers(groom, path)


def create_ready_expressions(groom: Object, modifier: Modifier) -> Expressions:
    """Return whether `modifier` is enabled, in a render and in the viewport."""
    return {
        "Ready in Render": create_copy_expression(groom, modifier.path_from_id("show_render")),
        "Ready in Viewport": create_copy_expression(groom, modifier.path_from_id("show_viewport")),
    }


def create_motion_expression() -> DriverExpression:
    """True with motion blur or the Vector pass, which pair the strands of different times by index."""
    layer_count = max((len(scene.view_layers) for scene in get_editable_scenes()), default=1)
    variables = {"blur": DriverVariable(None, "render.use_motion_blur")}
    for index in range(min(layer_count, _MAX_LAYER_COUNT)):
        variables[f"v{index}"] = DriverVariable(None, f"view_layers[{index}].use_pass_vector")
    return DriverExpression(f"max({','.join(variables)})", variables)


def needs_constant_strands(scene: Scene) -> bool:
    """Return the value of `create_motion_expression` in `scene`."""
    layers = scene.view_layers[:_MAX_LAYER_COUNT]
    return scene.render.use_motion_blur or any(layer.use_pass_vector for layer in layers)


def create_scene_expressions(cull: NodesModifier) -> Expressions:
    """With these, a camera cut or a resolution set on the command line needs no add-on."""
    camera, body = (find_block_input(cull, name, Object) for name in ("Camera", "Body"))

    def read_camera(path: str, fallback: float = 0.0) -> DriverVariable:
        return DriverVariable(camera, f"data.{path}" if camera else f"camera.data.{path}", fallback)

    def read_scene(**paths: str) -> dict[str, DriverVariable]:
        return {name: DriverVariable(None, path) for name, path in paths.items()}

    size = read_scene(x="render.resolution_x", percent="render.resolution_percentage")
    samples = {**IS_CYCLES.variables, **read_scene(cycles="cycles.samples", eevee="eevee.taa_render_samples")}
    lens = {
        "on": read_camera("dof.use_dof"),
        "lens": read_camera("lens"),
        "stop": read_camera("dof.aperture_fstop", 1.0),
    }
    # Camera types 0 and 1 are perspective and orthographic.
    view = {"kind": read_camera("type"), **read_scene(stereo="render.use_multiview")}
    view |= read_scene(unculled=f'["{UNCULLED_KEY}"]')
    shape = {**IS_CYCLES.variables, **read_scene(shape="render.hair_type")}  # 0 is Strand.
    visibility = {
        "hidden": DriverVariable(body, "hide_render"),
        "seen": DriverVariable(body, "visible_camera"),
        "emitter": DriverVariable(body, "show_instancer_for_render"),
        "holdout": DriverVariable(body, "is_holdout"),
        "catcher": DriverVariable(body, "is_shadow_catcher"),
    }
    is_shown = "seen and emitter and not (hidden or holdout or catcher)"
    return {
        "Frame Width": DriverExpression("x * percent / 100", size),
        "Samples": DriverExpression(f"cycles if {IS_CYCLES.text} else eevee", samples),
        "Aperture": DriverExpression("on * lens / (2000 * max(stop, 0.01))", lens),
        "Panoramic or Stereo": DriverExpression("kind > 1 or stereo or unculled", view),
        "Drawn as Lines": DriverExpression(f"shape == 0 and not ({IS_CYCLES.text})", shape),
        "Persistent Data": create_copy_expression(None, "render.use_persistent_data"),
        "Motion Blur": create_motion_expression(),
        "Body Shown": DriverExpression(is_shown, visibility) if body else ZERO,
    }


def _get_driver_key(curve: FCurve) -> str:
    """The key omits the modifier's name, which the user can change."""
    return f"{curve.data_path.rpartition(']')[2]} = {require_value(curve.driver).expression}"
