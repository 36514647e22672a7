"""Drivers that run without Python, so that a saved file needs neither the add-on nor auto-run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal

from bpy.types import ID, AnimData, FCurve

from ..transaction import needs_inverse, on_rollback
from .rna.application import get_animation_data
from .rna.values import is_equal, require_type, require_value
from .rna.writes import capture_attributes, restore_attributes, restore_on_rollback
from .unkeyed_changes import expect_reevaluation


@dataclass(frozen=True)
class DriverVariable:
    """A property that a driver reads, and the value to use once that property is gone."""

    owner: ID | None  # None is the scene or the view layer that is being evaluated.
    path: str
    fallback: float = 0.0
    context: Literal["ACTIVE_SCENE", "ACTIVE_VIEW_LAYER"] = "ACTIVE_SCENE"  # What an `owner` of None is.


@dataclass(frozen=True)
class DriverExpression:
    """A simple expression over named variables. Users' text goes only into the variables' paths."""

    text: str
    variables: Mapping[str, DriverVariable]


# A driver reads the engine as a number: EEVEE is 0, Workbench is 1, and Cycles is higher.
_ENGINE = {"engine": DriverVariable(None, "render.engine", 1.0)}
IS_EEVEE, IS_CYCLES = DriverExpression("engine == 0", _ENGINE), DriverExpression("engine > 1", _ENGINE)
# With Time Stretching, `frame` is the animation's time, and this is the number of the rendered frame.
SCENE_FRAME = DriverExpression(
    "(frame * new / old)",
    {
        "old": DriverVariable(None, "render.frame_map_old", 1.0),
        "new": DriverVariable(None, "render.frame_map_new", 1.0),
    },
)


def create_copy_expression(owner: ID | None, path: str, fallback: float = 0.0) -> DriverExpression:
    return DriverExpression("value", {"value": DriverVariable(owner, path, fallback)})


def create_column_expressions(owner: ID, column: int) -> list[DriverExpression]:
    """Return one axis (0 to 2) or the location (3) of an object in world space."""
    return [create_copy_expression(owner, f"matrix_world[{column}][{row}]") for row in range(3)]


def has_driver(owner: ID, path: str, expression: DriverExpression, index: int = -1) -> bool:
    """Return whether `set_driver` would change nothing."""
    curve = _find_driver(owner, path, index)
    return curve is not None and _matches_expression(curve, expression)


def set_driver(owner: ID, path: str, expression: DriverExpression, index: int = -1) -> bool:
    """Drive the property, and return whether its driver changed."""
    if existing := _find_driver(owner, path, index):
        if _matches_expression(existing, expression):
            return False
        _remove_driver(owner, existing)
    ensure_animation_data(owner)
    restore_on_rollback(owner, path)
    curve = _add_empty_driver(owner, path, index)
    driver = require_value(curve.driver)
    for name, source in expression.variables.items():
        variable = driver.variables.new()
        variable.name = name
        variable.type = "CONTEXT_PROP" if source.owner is None else "SINGLE_PROP"
        target = variable.targets[0]
        if source.owner is None:
            target.context_property = source.context
        else:
            restore_attributes(target, {"id_type": source.owner.id_type, "id": source.owner})
        target.data_path = source.path
        target.use_fallback_value, target.fallback_value = True, source.fallback
    driver.expression = expression.text
    expect_reevaluation()
    on_rollback(owner, partial(owner.driver_remove, path, index))
    assert driver.is_simple_expression, expression.text
    return True


def get_driver_curves(owner: ID) -> list[FCurve]:
    return list(animation.drivers) if (animation := get_animation_data(owner)) else []


def remove_drivers(owner: ID, path_prefix: str) -> None:
    """Remove the drivers whose path starts with `path_prefix`."""
    curves = [each for each in get_driver_curves(owner) if each.data_path.startswith(path_prefix)]
    for curve in curves:
        _remove_driver(owner, curve)
    if curves:
        clear_empty_animation_data(owner)


def ensure_animation_data(owner: ID) -> AnimData:
    if (animation := get_animation_data(owner)) is None:
        animation = require_value(owner.animation_data_create())
        on_rollback(owner, owner.animation_data_clear)
    return animation


def clear_empty_animation_data(owner: ID) -> None:
    animation = get_animation_data(owner)
    if animation and not (animation.drivers or animation.action or animation.nla_tracks):
        owner.animation_data_clear()
        on_rollback(owner, owner.animation_data_create)


def _find_driver(owner: ID, path: str, index: int) -> FCurve | None:
    animation = get_animation_data(owner)
    return animation and animation.drivers.find(path, index=max(index, 0))


def _add_empty_driver(owner: ID, path: str, index: int) -> FCurve:
    curve = require_type(owner.driver_add(path, index), FCurve)
    # A new driver has keyframes or a modifier that would remap its value.
    curve.keyframe_points.clear()
    for modifier in list(curve.modifiers):
        curve.modifiers.remove(modifier)
    return curve


def _matches_expression(curve: FCurve, expression: DriverExpression) -> bool:
    driver = require_value(curve.driver)
    stored = {}
    for variable in driver.variables:
        target = variable.targets[0]
        stored[variable.name] = [
            variable.type == "CONTEXT_PROP" or target.id,
            target.data_path,
            target.fallback_value,
        ]
    expected = {
        name: [each.owner or True, each.path, each.fallback] for name, each in expression.variables.items()
    }
    return not curve.mute and driver.expression == expression.text and is_equal(stored, expected)


def _remove_driver(owner: ID, curve: FCurve) -> None:
    inverse = _capture_driver(owner, curve) if needs_inverse(owner) else None
    require_value(get_animation_data(owner)).drivers.remove(curve)
    if inverse:
        on_rollback(owner, inverse)


def _capture_driver(owner: ID, curve: FCurve) -> Callable[[], None]:
    path, index, is_muted, driver = (
        curve.data_path,
        curve.array_index,
        curve.mute,
        require_value(curve.driver),
    )
    settings = {"type": driver.type, "expression": driver.expression}
    variables = [
        (
            {"name": variable.name, "type": variable.type},
            [{"id_type": each.id_type} | capture_attributes(each) for each in variable.targets],
        )
        for variable in driver.variables
    ]

    def recreate_driver() -> None:
        # Unlike `driver_add`, this accepts a path that no longer resolves.
        copy = require_value(get_animation_data(owner)).drivers.new(path, index=index)
        copy.keyframe_points.clear()
        copy.mute = is_muted
        for variable_settings, targets in variables:
            variable = require_value(copy.driver).variables.new()
            restore_attributes(variable, variable_settings)
            for target, target_settings in zip(variable.targets, targets, strict=True):
                restore_attributes(target, target_settings)
        restore_attributes(require_value(copy.driver), settings)

    return recreate_driver
