"""The Hold modifier's drivers. With them, an edit without the add-on runs the live stack at once."""

from collections.abc import Iterable, Iterator
from itertools import count
from math import isfinite

import numpy as np
from bpy.types import ID, Material, Modifier, NodesModifier, Object

from ...core.nodes import graph
from ...core.nodes.modifiers import find_modifier, get_modifier_inputs
from ...core.nodes.sockets import find_modifier_input, get_input, get_input_path
from ...core.scene.drivers import DriverExpression, DriverVariable
from ...core.scene.rna.curves import get_curves
from ...core.scene.rna.nodes import get_node_group
from ...core.scene.rna.values import get_enum_value, get_items, get_rna_properties, require_value
from . import drivers, kinds, stack
from .drivers import ZERO, Expressions

_MAX_TEXT_LENGTH = 240  # An expression holds 255 characters.
_ABSENT = -1.0  # What a variable reads once its path no longer resolves.
_VIEWPORT_AMOUNT = "Viewport Amount"

# A data path from the groom, and its value in the cache or a path to the same data-block.
type Check = tuple[str, float | ID | str | None]


def get_own_material(groom: Object) -> Material | None:
    return groom.material_slots[0].material if groom.material_slots else None


def create_hold_expressions(groom: Object) -> Expressions:
    """The viewport runs the live stack if it would differ from a render in more than the strand count."""
    load, cached = require_value(find_modifier(groom, stack.LOAD)), stack.get_cached_modifiers(groom)
    ready, matches = drivers.create_ready_expressions(groom, load), _create_subdivision_expression(groom)
    # A disabled cull has no bakes, so nothing would bypass a stale cache.
    is_enabled = {"enabled": DriverVariable(groom, get_input_path(stack.get_cull(groom), "Enabled"))}
    in_render, in_viewport = (
        DriverExpression(f"({each.text} and enabled)", {**each.variables, **is_enabled})
        for each in (ready["Ready in Render"], ready["Ready in Viewport"])
    )
    shown = {
        f"m{index}": DriverVariable(groom, each.path_from_id("show_viewport"))
        for index, each in enumerate(cached)
    }
    terms = [f"{name}=={int(each.show_render)}" for name, each in zip(shown, cached, strict=True)]
    # Sculpting needs the deformation of the guides, which only the live stack reports.
    shown["mode"], terms = DriverVariable(groom, "original.mode"), [*terms, "mode==0"]
    terms += ["0"] * any(map(_has_own_viewport_result, cached))
    amounts = {
        f"m{index}": DriverVariable(groom, get_input_path(each, _VIEWPORT_AMOUNT), 1.0)
        for index, each in enumerate(cached)
        if isinstance(each, NodesModifier) and each.show_render and _has_viewport_amount(each)
    }
    return {
        "Ready in Render": DriverExpression(
            f"{in_render.text} and {matches.text}", {**in_render.variables, **matches.variables}
        ),
        "Ready in Viewport": DriverExpression(
            f"min({','.join([in_viewport.text, *terms])})", {**in_viewport.variables, **shown}
        ),
        _VIEWPORT_AMOUNT: DriverExpression("*".join(amounts) or "1", amounts),
    }


def create_change_expressions(groom: Object) -> Expressions:
    """Each is true once some of the cached modifiers' inputs no longer have their present values."""
    cached = stack.get_cached_modifiers(groom)
    order = [*cached, require_value(find_modifier(groom, stack.LOAD))]
    checks: list[Check] = []
    for index, modifier in enumerate(order, 1):
        checks.append((f"modifiers[{index}].node_group", get_node_group(modifier)))
        checks += [(f"modifiers[{index}].persistent_uid", modifier.persistent_uid)] * (modifier in cached)
    checks.append(("original.data.surface", get_curves(groom).surface))
    hold = require_value(stack.find_hold(groom))
    if get_input(hold, "Material") == get_own_material(groom):
        # Both are read through the groom, so they stay equal when a local copy replaces the material.
        checks.append(("original.material_slots[0].material", get_input_path(hold, "Material")))
    expressions = _pack_checks(groom, [*checks, *_iter_checks(cached)])
    padding = [ZERO] * (len(stack.CHANGE_INPUTS) - len(expressions))
    return dict(zip(stack.CHANGE_INPUTS, [*expressions, *padding], strict=False))


def can_watch_modifiers(groom: Object, modifiers: list[Modifier]) -> bool:
    """Return whether the checks fit in the Hold modifier's inputs. Three are for the order of the stack."""
    return len(_pack_checks(groom, _iter_checks(modifiers))) <= len(stack.CHANGE_INPUTS) - 3


def _iter_checks(modifiers: Iterable[Modifier]) -> Iterator[Check]:
    """A driver cannot read a string."""
    for modifier in modifiers:
        yield modifier.path_from_id("show_render"), modifier.show_render
        if not isinstance(modifier, NodesModifier):
            continue
        amount = find_modifier_input(modifier, _VIEWPORT_AMOUNT)
        for settings in (each for each in get_modifier_inputs(modifier).values() if each != amount):
            for rna in (
                each for each in get_rna_properties(settings) if each.identifier in {"type", "value"}
            ):
                path, value = settings.path_from_id(rna.identifier), getattr(settings, rna.identifier)
                if rna.type == "ENUM" and value:
                    yield path, get_enum_value(settings, rna.identifier)
                elif rna.type == "POINTER" or isinstance(value, int | float):
                    yield path, value
                elif rna.type == "FLOAT":
                    items = enumerate(get_items(value) or ())
                    yield from (
                        (f"{path}[{index}]", item) for index, item in items if isinstance(item, float)
                    )


def _pack_checks(groom: Object, checks: Iterable[Check]) -> list[DriverExpression]:
    groups: list[tuple[list[str], dict[str, DriverVariable]]] = [([], {})]
    names = (f"v{number}" for number in count())
    for path, expected in checks:
        name = next(names)
        if isinstance(expected, int | float):
            if not isfinite(expected):
                continue
            text = repr(float(np.float32(expected))).removesuffix(".0")  # A variable has single precision.
            variables = {name: DriverVariable(groom, path, _ABSENT)}
        else:
            # A driver cannot compare pointers, but it can read this number from both data-blocks.
            variables = {name: DriverVariable(groom, f"{path}.original.session_uid", _ABSENT)}
            text = next(names) if expected else f"{_ABSENT:g}"
            if isinstance(expected, str):
                variables[text] = DriverVariable(groom, f"{expected}.original.session_uid", _ABSENT)
            elif expected:
                variables[text] = DriverVariable(expected, "original.session_uid")
        if len(",".join([*groups[-1][0], term := f"{name}!={text}"])) > _MAX_TEXT_LENGTH:
            groups.append(([], {}))
        groups[-1][0].append(term)
        groups[-1][1].update(variables)
    return [DriverExpression(f"max(0,{','.join(terms)})", variables) for terms, variables in groups if terms]


def _create_subdivision_expression(groom: Object) -> DriverExpression:
    """False in a scene whose Simplify gives the surface another level than the cache was made on."""
    level, cached_level = stack.get_subdivision_level(groom), stack.find_cached_level(groom)
    if not level or cached_level is None:
        return DriverExpression("1", {})
    variables = {
        "on": DriverVariable(None, "render.use_simplify"),
        "limit": DriverVariable(None, "render.simplify_subdivision_render"),
    }
    return DriverExpression(f"(min(limit, {level}) if on else {level}) == {cached_level}", variables)


def _has_viewport_amount(modifier: NodesModifier) -> bool:
    return kinds.has_constant_inputs(modifier, _VIEWPORT_AMOUNT)


def _has_own_viewport_result(modifier: Modifier) -> bool:
    if not isinstance(modifier, NodesModifier) or _has_viewport_amount(modifier):
        return False
    nodes = graph.collect_nodes(kinds.get_stock_group(modifier))
    return any(node.bl_idname == "GeometryNodeIsViewport" for node in nodes)
