"""Finds the overlapping pairs of two sets of boxes, by descending two bounding volume hierarchies."""

from typing import NamedTuple

import numpy as np

from .arrays import Flags, Floats, Indices, compute_morton_order, compute_point_bounds


class _Level(NamedTuple):
    # (6, parent count, 4 children): the low corner and the negated high corner. Padding is infinite.
    boxes: Floats
    box_size: float


def find_overlaps(
    first_low: Floats, first_high: Floats, second_low: Floats, second_high: Floats
) -> tuple[Indices, Indices]:
    """Return the index in the first set and in the second set of each pair of boxes that touch."""
    if not (len(first_low) and len(second_low)):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    trees = _build_tree(first_low, first_high), _build_tree(second_low, second_high)
    orders, stacks = [tree[0] for tree in trees], [tree[1] for tree in trees]
    nodes: list[Indices] = [np.zeros(1, np.intp), np.zeros(1, np.intp)]
    levels = [stack.pop() for stack in stacks]
    while any(stacks):
        side = int(not stacks[0] or (bool(stacks[1]) and levels[1].box_size > levels[0].box_size))
        levels[side] = stacks[side].pop()
        others = levels[1 - side].boxes.reshape(6, -1).take(nodes[1 - side], axis=1)
        rows, children = _find_children(levels[side].boxes, nodes[side], others)
        nodes[side], nodes[1 - side] = children, nodes[1 - side][rows]
    return orders[0][nodes[0]], orders[1][nodes[1]]


def filter_by_box(start: Floats, end: Floats, triangles: Indices, low: Floats, high: Floats) -> Indices:
    """Return the indices of the triangles whose bounds reach a box, as they move from `start` to `end`."""
    codes = np.zeros(len(end), np.uint8)
    for axis in range(3):
        is_below: Flags = np.maximum(start[:, axis], end[:, axis]) < low[axis]
        is_above: Flags = np.minimum(start[:, axis], end[:, axis]) > high[axis]
        np.bitwise_or(codes, 1 << axis, out=codes, where=is_below)
        np.bitwise_or(codes, 8 << axis, out=codes, where=is_above)
    corner_codes: Indices = codes.take(triangles)
    shared_codes: Indices = corner_codes[:, 0] & corner_codes[:, 1]
    shared_codes &= corner_codes[:, 2]
    return np.flatnonzero(shared_codes == 0)


def compute_swept_bounds(start: Floats, end: Floats) -> tuple[Floats, Floats]:
    (start_low, start_high), (end_low, end_high) = compute_point_bounds(start), compute_point_bounds(end)
    return np.minimum(start_low, end_low), np.maximum(start_high, end_high)


def _build_tree(low: Floats, high: Floats) -> tuple[Indices, list[_Level]]:
    """Return the index of each leaf's box, and the levels from the leaves to the root."""
    order = compute_morton_order(low + high)
    boxes, levels = np.concatenate([low.T, -high.T], dtype=np.float32).take(order, axis=1), []
    while True:
        count = boxes.shape[1]
        padded = np.full((6, count + -count % 4), np.inf, np.float32)
        padded[:, :count] = boxes
        levels.append(
            _Level(grouped := padded.reshape(6, -1, 4), -float(boxes.sum(dtype=np.float64)) / count)
        )
        if count == 1 and len(levels) > 1:
            return order, levels
        boxes = _merge_children(grouped)


def _merge_children(boxes: Floats) -> Floats:
    halves: Floats = np.minimum(boxes[..., :2], boxes[..., 2:])
    return np.minimum(halves[..., 0], halves[..., 1])


def _find_children(boxes: Floats, parents: Indices, others: Floats) -> tuple[Indices, Indices]:
    """Return the pair's index and the child, for each child of `parents` that touches its box in `others`."""
    limits: Floats = -others[[3, 4, 5, 0, 1, 2], :, None]
    is_within: Flags = boxes.take(parents, axis=1) <= limits
    rows, offsets = np.nonzero(is_within.all(axis=0))
    first_children: Indices = 4 * parents[rows]
    return rows, first_children + offsets
