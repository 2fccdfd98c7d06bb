"""A tree of bounding boxes over segments, for searches that have no radius to go by."""

from __future__ import annotations

import math

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import inline, loop

LEAF = 16  # segments; two rounds of the widest vector instructions
MAX_DEPTH = 64


def box_tree(segments: Array, radii: Array) -> tuple[Array, Array]:
    """A spatial order for `segments` (n, 2, k), thickened by `radii`, and the boxes over it.

    Node i has the children 2i and 2i + 1. A box holds the least coordinates, and then the
    greatest negated.
    """
    leaves = 1 << ((len(segments) - 1) // LEAF).bit_length()
    boxes = np.full((2 * leaves, 2, segments.shape[2]), math.inf)
    order, ends = np.arange(len(segments)), np.ascontiguousarray(segments, np.float64)
    _split(ends[:, 0] + ends[:, 1], order, leaves * LEAF)
    _bound(ends, radii, order, boxes)
    return order, boxes


@inline
def squared_gap(box: Array, x: Array) -> float:
    total = 0.0
    for axis in range(len(x)):
        total += max(box[0, axis] - x[axis], x[axis] + box[1, axis], 0.0) ** 2
    return total


@loop
def _split(points: Array, order: Array, size: int) -> None:
    """Part each node's slice of `order` at its middle, along the axis on which it is widest."""
    while size > LEAF:
        for first in range(0, len(order) - size // 2, size):
            last, middle, widest, axis = (
                min(first + size, len(order)) - 1,
                first + size // 2,
                0.0,
                0,
            )
            for trial in range(points.shape[1]):
                low, high = math.inf, -math.inf
                for i in range(first, last + 1, 1 + size // 32):
                    low, high = (
                        min(low, points[order[i], trial]),
                        max(high, points[order[i], trial]),
                    )
                if high - low > widest:
                    widest, axis = high - low, trial
            while first < last:  # Hoare's selection
                pivot, i, j = points[order[middle], axis], first, last
                while i <= j:
                    while points[order[i], axis] < pivot:
                        i += 1
                    while pivot < points[order[j], axis]:
                        j -= 1
                    if i <= j:
                        order[i], order[j], i, j = order[j], order[i], i + 1, j - 1
                first, last = i if j < middle else first, j if middle < i else last
        size //= 2


@loop
def _bound(segments: Array, radii: Array, order: Array, boxes: Array) -> None:
    for axis in range(segments.shape[2]):
        for place in range(len(order)):
            i, leaf = order[place], len(boxes) // 2 + place // LEAF
            a, b = segments[i, 0, axis], segments[i, 1, axis]
            boxes[leaf, 0, axis] = min(boxes[leaf, 0, axis], min(a, b) - radii[i])
            boxes[leaf, 1, axis] = min(boxes[leaf, 1, axis], -max(a, b) - radii[i])
        for node in range(len(boxes) // 2 - 1, 0, -1):
            for end in range(2):
                left, right = boxes[2 * node, end, axis], boxes[2 * node + 1, end, axis]
                boxes[node, end, axis] = min(left, right)
