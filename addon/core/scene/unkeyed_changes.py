"""The user's changes to keyed properties, which Blender discards whenever it evaluates a frame."""

from contextlib import suppress
from dataclasses import dataclass

import bpy
from bpy.types import ID, Scene

from ..transaction import suspend_inverses
from .rna.application import get_animation_data, get_current_scene
from .rna.nodes import get_animated_paths
from .rna.values import copy_value, is_equal
from .rna.writes import write_path

type KeyedValues = dict[tuple[ID, str], object]


@dataclass
class _Reevaluation:
    frame: float | None = None  # The frame that the interface is about to evaluate again.
    values: KeyedValues | None = None


_reevaluation = _Reevaluation()


def read_keyed_values() -> KeyedValues:
    data, values = bpy.data, {}
    trees = filter(None, (owner.node_tree for owner in (*data.materials, *data.worlds, *data.lights)))
    for block in (
        block for block in (*data.all_ids, *trees) if get_animation_data(block) and block.is_editable
    ):
        for path in get_animated_paths(block, includes_drivers=False):
            with suppress(ValueError):  # An F-curve outlives its property.
                values[block, path] = copy_value(block.path_resolve(path))
    return values


def restore_keyed_values(values: KeyedValues) -> None:
    """These writes restore an earlier state, so they need no inverses."""
    with suspend_inverses():
        for (block, path), value in read_keyed_values().items():
            if not is_equal(value, previous := values.get((block, path), value)):
                write_path(block, path, previous)


def expect_reevaluation() -> None:
    """After a write to a driver, the interface's event loop evaluates the current frame again."""
    if not bpy.app.background:
        _reevaluation.frame = get_current_scene().frame_float


def begin_frame_change(scene: Scene) -> None:
    is_expected, _reevaluation.frame = _reevaluation.frame == scene.frame_float, None
    _reevaluation.values = read_keyed_values() if is_expected else None


def end_frame_change() -> None:
    values, _reevaluation.values = _reevaluation.values, None
    if values:
        restore_keyed_values(values)
