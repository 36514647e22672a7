"""Packs the openings of many instances into a few entries that the shader reads. NumPy only."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.floating]


class Opening(NamedTuple):
    """One instance during consecutive frames."""

    shader_id: float
    start: int  # The index of the first frame.
    amounts: Array  # For each frame. Its meaning depends on the mode.
    is_solid: bool
    uses_depth: bool  # Whether only the part in front of the target and above its ground opens.
    overflow_amounts: Array  # How far all other instances open, if the table has no entry for this one.


def pack_openings(openings: Iterable[Opening], is_solid: Array, max_entry_count: int) -> tuple[Array, Array]:
    """Return the values of the instances with no entry by frame, and the entries by index and frame.

    The values are the amount, Solid, and the use of the depth test. An entry holds the difference from
    those of the others, and then the instance's ID. `is_solid` is that of the others on each frame.
    """
    frame_count = len(is_solid)
    others = np.column_stack([np.zeros(frame_count), is_solid, np.ones(frame_count)])
    stops: list[int] = []
    placed: list[tuple[int, Opening]] = []
    for opening in sorted(openings, key=lambda each: (each.start, -each.amounts.max(), each.shader_id)):
        span = slice(opening.start, opening.start + len(opening.amounts))
        index = next((index for index, stop in enumerate(stops) if stop <= opening.start), len(stops))
        if index < max_entry_count:
            stops[index : index + 1] = [span.stop]
            placed.append((index, opening))
        else:
            others[span, 0] = np.maximum(others[span, 0], opening.overflow_amounts)
            others[span, 1] = np.maximum(others[span, 1], opening.is_solid * (opening.overflow_amounts > 0))
    entries = np.zeros((len(stops), frame_count, 4))
    for index, opening in placed:
        span = slice(opening.start, opening.start + len(opening.amounts))
        entries[index, span, 0] = (opening.amounts - others[span, 0]).clip(0)
        entries[index, span, 1:3] = (opening.is_solid, opening.uses_depth) - others[span, 1:]
        entries[index, span, 3] = opening.shader_id
    return others, entries
