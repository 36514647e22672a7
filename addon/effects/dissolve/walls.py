"""Which instances a cutaway drops, judged by their bounding boxes. NumPy only."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.floating]
type Flags = NDArray[np.bool_]


class Boxes(NamedTuple):
    ids: Array
    centers: Array
    half_axes: Array  # The three vectors from the center to the faces, as rows.
    is_solid: Flags


class Storey(NamedTuple):
    center: Array  # The target's.
    eye: Array  # The camera's location, or a distant point behind an orthographic camera.
    size: float  # The target's height.
    floor: float
    top: float


def classify_boxes(boxes: Boxes, storey: Storey) -> tuple[Flags, Flags, Flags]:
    """Return the boxes that drop whole, that drop only in front of the target, and that reach the top.

    A thin wall drops whole if it separates the target from the camera, with what is mounted in or on it.
    Any other long object as high as the storey, such as a room in one mesh, drops in front of the target.
    """
    size, rows = storey.size, np.arange(len(boxes.ids))
    half_heights: Array = np.abs(boxes.half_axes[:, :, 2]).sum(axis=1)
    bottoms, tops = boxes.centers[:, 2] - half_heights, boxes.centers[:, 2] + half_heights
    is_on_storey: Flags = (bottoms < storey.top) & (tops > storey.floor + 0.1 * size)
    reaches_top: Flags = is_on_storey & (tops > storey.top - 0.1 * size)
    lengths: Array = np.linalg.norm(boxes.half_axes[:, :, :2], axis=2)
    half_lengths: Array = lengths.max(axis=1)
    tangents: Array = boxes.half_axes[rows, lengths.argmax(axis=1), :2] / half_lengths[:, None].clip(1e-30)
    normals: Array = np.stack([-tangents[:, 1], tangents[:, 0]], axis=1)
    half_widths: Array = np.abs(np.einsum("nki,ni->nk", boxes.half_axes[:, :, :2], normals)).sum(axis=1)
    is_thin: Flags = is_on_storey & (half_widths < 0.15 * size) & (half_lengths > 1.5 * half_widths)
    # A wardrobe or a bookcase is lower than the storey, and deeper than a partition.
    is_partition: Flags = (half_widths < 0.07 * size) | (half_lengths > 6 * half_widths)
    is_wall: Flags = is_thin & (reaches_top | is_partition & (tops > storey.floor + 0.7 * size))
    sides = [
        ((point[:2] - boxes.centers[:, :2]) * normals).sum(axis=1) for point in (storey.center, storey.eye)
    ]
    drops_whole: Flags = is_wall & (sides[0] * sides[1] < 0)
    is_mounted: Flags = np.zeros(len(rows), bool)
    for index in np.flatnonzero(is_wall & reaches_top).tolist():
        offsets, normal = boxes.centers[:, :2] - boxes.centers[index, :2], normals[index]
        depths: Array = np.abs(offsets @ normal) - half_widths[index]
        half_depths: Array = np.abs(boxes.half_axes[:, :, :2] @ normal).sum(axis=1)
        is_beside: Flags = np.abs(offsets @ tangents[index]) < half_lengths[index] + 0.05 * size
        is_hanging: Flags = (bottoms > storey.floor + 0.6 * size) & (depths - half_depths < 0.02 * size)
        is_attached: Flags = (
            is_on_storey & is_beside & (half_depths < 0.15 * size) & ((depths < 0.01 * size) | is_hanging)
        )
        is_mounted |= is_attached
        if drops_whole[index]:
            drops_whole |= is_attached
    return (
        drops_whole,
        reaches_top
        & ~is_wall
        & ~is_mounted
        & (half_lengths > 0.6 * size)
        & (bottoms < storey.floor + 0.6 * size),
        reaches_top,
    )
