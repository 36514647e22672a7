"""Turns the sightings of a shot into the values that the shader reads on each frame."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from . import settings
from .clearances import Clearances, compute_clearances
from .fade_curve import compute_opening_curve, find_cuts, find_runs
from .instances import Array
from .opening_table import Opening, pack_openings
from .sightings import Contact, Sighting
from .walls import Boxes, Storey, classify_boxes

type Channels = dict[str, Array]  # By field: four values for each frame.


@dataclass
class _History:
    """The frames, by index, on which one instance has a reason to open."""

    contacts: dict[int, Contact] = field(default_factory=dict)  # It hides the target.
    drops_whole: set[int] = field(default_factory=set)
    drops_in_front: set[int] = field(default_factory=set)
    reaches_top: set[int] = field(default_factory=set)
    is_closed: bool = False


def compute_channels(
    sightings: Sequence[Sighting], fps: float, max_entry_count: int
) -> tuple[Channels, set[str]]:
    """Also return the full names of the objects that hide the target on some frame.

    The fields are those of `hole_slot.py` in shaders/nodes, and `Entry` followed by each index.
    """
    cuts = find_cuts([(each.view.name, each.mode) for each in sightings])
    clearances = compute_clearances(sightings, fps, cuts)
    histories = _collect_histories(sightings, clearances)
    modes = np.array([each.mode for each in sightings])
    is_cutaway = modes == settings.CUTAWAY_MODE
    # A cutaway also cuts the walls that stay, at the top. Most need no entry to say whether they are solid.
    votes = [each.is_closed for each in histories.values() if each.reaches_top]
    are_others_solid = 2 * sum(votes) > len(votes)
    reaches = np.where(
        is_cutaway & are_others_solid, [each.cutaway_radius + each.size for each in sightings], 0.0
    )
    openings = []
    for shader_id, history in histories.items():
        is_active = np.zeros(len(sightings), bool)
        is_active[[*history.contacts, *history.drops_whole, *history.drops_in_front]] = True
        factors = compute_opening_curve(is_active, fps, cuts)
        is_listed = factors > 0
        if history.is_closed != are_others_solid:
            is_listed[list(history.reaches_top)] = True
        for span in _iter_spans(is_listed, cuts):
            opening, reach = _create_opening(shader_id, history, span, factors[span], sightings, clearances)
            openings.append(opening)
            reaches[span] = np.maximum(reaches[span], reach * opening.is_solid)
    others, entries = pack_openings(openings, is_cutaway * float(are_others_solid), max_entry_count)
    return {
        "State": np.column_stack([modes + 1.0, np.zeros((len(modes), 3))]),
        "Slope": clearances.slopes,
        "Levels": clearances.levels,
        "Others": np.column_stack([others, reaches]),
        **{f"Entry{index}": entry for index, entry in enumerate(entries)},
    }, {contact.owner.name_full for contacts in clearances.occluders for contact in contacts}


def _collect_histories(sightings: Sequence[Sighting], clearances: Clearances) -> dict[float, _History]:
    histories = defaultdict[float, _History](_History)
    for index, sighting in enumerate(sightings):
        for contact in clearances.occluders[index]:
            histories[contact.shader_id].contacts.setdefault(index, contact)
        if not sighting.boxes:
            continue
        boxes = Boxes(*map(np.concatenate, zip(*sighting.boxes, strict=True)))
        view, top = sighting.view, float(clearances.levels[index, 2])
        eye = sighting.center + view.backward * 1e4 * sighting.size if view.is_orthographic else view.location
        flags = classify_boxes(
            boxes, Storey(sighting.center, eye, sighting.size, clearances.floors[index], top)
        )
        for row in np.flatnonzero(np.any(flags, axis=0)).tolist():
            history = histories[float(boxes.ids[row])]
            history.is_closed = bool(boxes.is_solid[row])
            for frames, each in zip(
                (history.drops_whole, history.drops_in_front, history.reaches_top), flags, strict=True
            ):
                if each[row]:
                    frames.add(index)
    return histories


def _iter_spans(flags: NDArray[np.bool_], cuts: Sequence[int]) -> Iterator[slice]:
    for offset, shot in zip([0, *cuts], np.split(flags, cuts), strict=True):
        yield from (slice(offset + start, offset + stop) for start, stop in find_runs(shot > 0))


def _create_opening(
    shader_id: float,
    history: _History,
    span: slice,
    factors: Array,
    sightings: Sequence[Sighting],
    clearances: Clearances,
) -> tuple[Opening, float]:
    """Also return the distance from the target up to which the instance is cut."""
    frames, first = range(span.start, span.stop), sightings[span.start]
    contacts = {index: history.contacts[index] for index in frames if index in history.contacts}
    is_solid = (
        2 * sum(each.is_solid for each in contacts.values()) > len(contacts)
        if contacts
        else history.is_closed
    )
    reach = max((each.reach for each in contacts.values()), default=0.0) + first.size
    is_ground = 2 * sum(shader_id in clearances.ground_ids[index] for index in contacts) > len(contacts)
    if first.mode == settings.CUTAWAY_MODE:
        uses_depth = len(history.drops_in_front.intersection(frames)) > len(
            history.drops_whole.intersection(frames)
        )
        reach = max(reach, first.cutaway_radius + first.size)
        return Opening(shader_id, span.start, factors, is_solid, uses_depth or is_ground, factors), reach
    amounts = factors * clearances.growths[span]
    if first.mode == settings.HOLE_MODE:
        return Opening(shader_id, span.start, amounts, is_solid, True, amounts), reach
    # In this mode an amount is a radius. What the target stands on, such as a level in one mesh, gets a hole.
    radii = amounts * [each.radius for each in sightings[span]]
    if is_ground:
        return Opening(shader_id, span.start, radii, is_solid, True, radii), reach
    extent = max(each.extent for each in contacts.values())
    # The target moves on while the instance stays open between two occlusions.
    extents = np.where(factors < 1, factors * extent, max(2 * extent, reach))
    return Opening(shader_id, span.start, extents, is_solid, False, radii), reach
