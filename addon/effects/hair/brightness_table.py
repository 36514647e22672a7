"""A groom's measured brightness factors, which are stored as text in its Cull and Finish modifiers.

The factors depend on the engine and on a few of its settings. These form one number, the render mode, by
which a render selects its entry with no add-on.
"""

from collections.abc import Iterable
from typing import NamedTuple

from bpy.types import NodesModifier, Object, Scene, bpy_struct

from ...core.nodes import library
from ...core.nodes.sockets import find_modifier_input, get_input, set_inputs
from ...core.scene.drivers import IS_CYCLES, DriverExpression, DriverVariable
from ...core.scene.rna.values import get_enum_value, read_path

_TABLE = "Brightness Table"
# For each engine, the settings of its render mode: the data path from the scene, and the largest value that
# is distinguished. EEVEE's modes are negative.
MODE_SETTINGS = {
    "CYCLES": {
        "cycles_curves.shape": 3,
        "cycles.max_bounces": 12,
        "cycles.diffuse_bounces": 4,
        "cycles.glossy_bounces": 12,
        "cycles.transmission_bounces": 12,
    },
    "BLENDER_EEVEE": {"render.hair_type": 3, "eevee.use_raytracing": 1, "eevee.use_shadows": 1},
}


class Correction(NamedTuple):
    min_fraction: float  # Below this keep fraction, the factors are too inexact to allow more thinning.
    factors: tuple[float, ...]  # For each of `brightness.KEEP_FRACTIONS`.


class Measurement(NamedTuple):
    signature: str  # Of the groom and its materials.
    correction: Correction | None
    is_used: bool = True  # False while the bake is bypassed.
    is_applied: bool = False  # Whether every material that can render on the groom has the stage.


def create_mode_expression() -> DriverExpression:
    """Return the driver that computes `get_render_mode`."""
    variables, sums = dict(IS_CYCLES.variables), []
    for settings in MODE_SETTINGS.values():
        terms = []
        for path, limit, weight in _iter_digits(settings):
            variables[name := f"v{len(variables)}"] = DriverVariable(None, path)
            terms.append(f"min({name},{limit})*{weight}")
        sums.append("+".join(terms))
    return DriverExpression(f"{sums[0]} if {IS_CYCLES.text} else -1-({sums[1]})", variables)


def get_render_mode(scene: Scene) -> int | None:
    """Return None if the engine is unknown or draws strands as lines, which are not widened."""
    engine = scene.render.engine
    if engine not in MODE_SETTINGS or (engine != "CYCLES" and scene.render.hair_type == "STRAND"):
        return None
    digits = _iter_digits(MODE_SETTINGS[engine])
    total = sum(min(_read_number(scene, path), limit) * weight for path, limit, weight in digits)
    return total if engine == "CYCLES" else -1 - total


def find_table_modifiers(groom: Object) -> list[NodesModifier]:
    """Return the modifiers that have a table. A group of an earlier revision has none."""
    modifiers = (each for each in groom.modifiers if isinstance(each, NodesModifier))
    managed = (each for each in modifiers if library.get_source_name(each.node_group))
    return [each for each in managed if find_modifier_input(each, _TABLE)]


def read_table(groom: Object) -> dict[int, Measurement]:
    """Return the measurement for each render mode. There is none unless both modifiers have the table."""
    texts = [get_input(modifier, _TABLE) for modifier in find_table_modifiers(groom)]
    if len(texts) != 2 or texts[0] != texts[1]:
        return {}
    try:
        return dict(map(_parse_entry, texts[0].split(";")[1:]))
    except ValueError:
        return {}


def has_correction(groom: Object) -> bool:
    return any(each.correction for each in read_table(groom).values())


def write_table(groom: Object, table: dict[int, Measurement]) -> None:
    text = "".join(_format_entry(mode, measurement) for mode, measurement in table.items())
    for modifier in find_table_modifiers(groom):
        set_inputs(modifier, {_TABLE: text})


def _format_entry(mode: int, measurement: Measurement) -> str:
    signature, correction, is_used, is_applied = measurement
    numbers = (correction.min_fraction, *correction.factors) if correction else ()
    return f";{mode} {is_used:d} {is_applied:d} {signature} " + "".join(f"{each:.3f} " for each in numbers)


def _parse_entry(text: str) -> tuple[int, Measurement]:
    mode, is_used, is_applied, signature, *fields = text.split()
    numbers = tuple(map(float, fields))
    correction = Correction(numbers[0], numbers[1:]) if numbers else None
    return int(mode), Measurement(signature, correction, is_used == "1", is_applied == "1")


def _iter_digits(settings: dict[str, int]) -> Iterable[tuple[str, int, int]]:
    """Yield each setting's path, its limit, and its weight in a mixed-radix number."""
    weight = 1
    for path, limit in settings.items():
        yield path, limit, weight
        weight *= limit + 1


def _read_number(scene: Scene, path: str) -> int:
    value = scene.path_resolve(path)
    if isinstance(value, str):
        parent_path, _, name = path.rpartition(".")
        return get_enum_value(read_path(scene, parent_path, bpy_struct), name)
    return int(read_path(scene, path, int))
