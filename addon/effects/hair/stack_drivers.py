"""The drivers by which the Cull modifier follows the modifiers after it without the add-on."""

from bpy.types import NodesModifier, Object

from ...core.nodes.sockets import get_input, get_input_address, get_input_path
from ...core.scene.drivers import DriverExpression, DriverVariable, create_copy_expression
from ...core.scene.rna.values import get_enum_value, require_value
from . import guide_map, kinds
from .drivers import ZERO, Expressions, create_ready_expressions
from .kinds import Kind
from .stack import StackPlan

_UNKNOWN_RADIUS = 1e6  # So large that no strand is thinned.
_ONE = DriverExpression("1", {})


def create_stack_expressions(groom: Object, plan: StackPlan, finish: NodesModifier) -> Expressions:
    """These make a stack that is edited without the add-on fall back to the full groom."""
    guards = {"extra": DriverVariable(groom, f"modifiers[{len(groom.modifiers)}].show_render", -1.0)}
    condition = "value and extra < 0"
    generator, deformer = plan.generator, next(iter(plan.get_later_modifiers(Kind.DEFORMER)), None)
    if deformer and kinds.has_constant_inputs(deformer, "Mode"):
        guards["mode"] = DriverVariable(groom, get_input_path(deformer, "Mode"), -1.0)
        condition += f" and mode == {get_enum_value(*get_input_address(deformer, 'Mode'))}"
    for index, clump in enumerate(plan.get_later_modifiers(Kind.TUFT_CLUMP)):
        guards[f"map{index}"] = DriverVariable(groom, get_input_path(clump, "Existing Guide Map"))
        condition += f" and map{index}"
    expressions = {
        name: DriverExpression(condition, {**is_enabled.variables, **guards})
        for name, is_enabled in create_ready_expressions(groom, finish).items()
    }
    expressions |= dict.fromkeys(("Deformed Later", "Resting Surface", "Density"), ZERO)
    if deformer:
        expressions["Deformed Later"] = create_copy_expression(groom, deformer.path_from_id("show_render"))
    if generator:
        name = require_value(kinds.find_input_name(generator, kinds.REST_INPUTS))
        expressions["Resting Surface"] = create_copy_expression(groom, get_input_path(generator, name))
        expressions["Density"] = _create_density_expression(groom, generator)
    expressions |= _create_length_expressions(groom, plan) | _create_tuft_expressions(groom, plan)
    return expressions | {"Radius": _create_radius_expression(groom, plan)}


def create_clumps_expression(groom: Object, plan: StackPlan) -> DriverExpression:
    """True while the inputs that select the clumps have their current values. The nodes watch the rest."""
    watched: list[tuple[str, float]] = []
    for clump in plan.get_later_modifiers(Kind.CLUMP):
        selector = require_value(guide_map.find_selector(require_value(kinds.get_stock_group(clump))))
        names = ("Existing Guide Map", *guide_map.get_selector_inputs(selector).values())
        watched += [(get_input_path(clump, name), get_input(clump, name)) for name in names]
        mask_type = get_enum_value(get_input_address(clump, "Guide Mask")[0], "type")
        watched.append((get_input_path(clump, "Guide Mask", "type"), mask_type))
        watched.append((clump.path_from_id("show_render"), clump.show_render))
    if not watched:
        return _ONE
    generator = require_value(plan.generator)
    name = require_value(kinds.find_input_name(generator, kinds.DISTRIBUTION_INPUTS))
    if isinstance(method := get_input(generator, name), str):
        method = get_enum_value(*get_input_address(generator, name))
    watched.append((get_input_path(generator, name), method))
    # One weighted sum, because a comparison for each input would not fit in a driver.
    names = [chr(ord("a") + index) for index in range(len(watched))]
    weights = [round((index + 2) ** 0.5 + 0.011, 3) for index in range(len(watched))]
    total = sum(float(value) * weight for (_, value), weight in zip(watched, weights, strict=True))
    terms = "+".join(f"{name}*{weight}" for name, weight in zip(names, weights, strict=True))
    variables = {
        name: DriverVariable(groom, path, -1.0) for name, (path, _) in zip(names, watched, strict=True)
    }
    return DriverExpression(f"abs({terms}-{total!r})<1e-9", variables)


def _create_density_expression(groom: Object, generator: NodesModifier) -> DriverExpression:
    """A painted mask counts as 1, because it mostly defines where there is fur."""
    names = {"density": "Density"}
    if kinds.has_constant_inputs(generator, "Density Mask"):
        names["mask"] = "Density Mask"
    return DriverExpression(" * ".join(names), _create_input_variables(groom, generator, names))


def _create_length_expressions(groom: Object, plan: StackPlan) -> Expressions:
    """The factor and the offset that give a probe the length that Generate and Trim give a strand."""
    initial_length, initial_variables = "", {}
    if plan.generator and not kinds.has_guides(plan.generator):
        initial_length = " * initial"  # The probes have length 1.
        initial_variables = _create_input_variables(groom, plan.generator, {"initial": "Hair Length"})
    factor, offset = _ONE, ZERO
    for trim in plan.get_later_modifiers(Kind.TRIM):
        variables = _create_input_variables(groom, trim, kinds.TRIM_INPUTS)
        variables["on"] = DriverVariable(groom, trim.path_from_id("show_render"))
        factor = DriverExpression("lerp(1, 0 if replace else factor, on * clamp(mask))", variables)
        offset = DriverExpression(
            "on * clamp(mask) * (replace * length * factor + abs(random) / 2)", variables
        )
    return {
        "Generates Without Guides": _ONE if initial_length else ZERO,
        "Length Factor": DriverExpression(
            factor.text + initial_length, {**factor.variables, **initial_variables}
        ),
        "Length Offset": offset,
    }


def _create_tuft_expressions(groom: Object, plan: StackPlan) -> Expressions:
    if (duplicate := next(iter(plan.get_later_modifiers(Kind.DUPLICATE)), None)) is None:
        return {"Tuft Size": _ONE, "Tuft Radius": ZERO}
    variables = _create_input_variables(groom, duplicate, {"amount": "Amount", "radius": "Radius"})
    variables["on"] = DriverVariable(groom, duplicate.path_from_id("show_render"))
    return {
        "Tuft Size": DriverExpression("1 + on * max(amount, 0)", variables),
        "Tuft Radius": DriverExpression("on * abs(radius)", variables),
    }


def _create_radius_expression(groom: Object, plan: StackPlan) -> DriverExpression:
    """The largest radius that a later profile sets, or 0 if the strands already have their radius."""
    if not (profiles := plan.get_later_modifiers(Kind.PROFILE)):
        return ZERO
    names = {"radius": "Radius", "replace": "Replace Radius", "low": "Factor Min", "high": "Factor Max"}
    if not kinds.has_constant_inputs(profiles[-1], *names.values()):
        return DriverExpression(str(_UNKNOWN_RADIUS), {})
    variables = _create_input_variables(groom, profiles[-1], names)
    variables["on"] = DriverVariable(groom, profiles[-1].path_from_id("show_render"))
    unknown = str(_UNKNOWN_RADIUS) if len(profiles) > 1 else f"{_UNKNOWN_RADIUS} * on * (max(low, high) > 1)"
    return DriverExpression(f"radius * max(low, high) if on and replace else {unknown}", variables)


def _create_input_variables(
    groom: Object, modifier: NodesModifier, input_names: dict[str, str]
) -> dict[str, DriverVariable]:
    return {key: DriverVariable(groom, get_input_path(modifier, name)) for key, name in input_names.items()}
