"""Neighbours within a fixed radius, from a hashed grid whose size follows the points."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import inline, loop

_MOST_COLUMNS = 1 << 22
_MOST_CELLS = float(1 << 30)


class Index(NamedTuple):
    """Points sorted so that three cells side by side on the first axis are one slice.

    Rows of cells share a table by a linear hash, so empty ground costs nothing. Only the first
    three axes are gridded. The length of `low` tells numba the dimension at compile time.
    """

    points: Array  # (n, k)
    starts: Array  # where each bucket begins in `points`
    low: tuple[float, ...]  # the grid's corner
    radius: float
    cell: float  # at least the radius
    columns: int
    mask: int  # the number of row offsets, a power of two, less one
    capacity: int  # no query has more candidates than this


def build_index(points: Array, radius: float) -> tuple[Index, Array]:
    """Index `points` (n, k). Also returns the order: `index.points` is `points[order]`."""
    axes = np.ascontiguousarray(points.T)
    low, span = axes.min(axis=1), np.ptp(axes, axis=1)
    cell = max(radius * (1 + 1e-9), span[0] / _MOST_COLUMNS, span.max() / _MOST_CELLS)
    columns = int(span[0] / cell) + 6
    mask = (1 << max(10, (2 * len(points)).bit_length())) - 1
    starts = np.zeros(mask + columns + 4, np.uint32)
    index = Index(points, starts, tuple(map(float, low)), float(radius), cell, columns, mask, 0)
    order = np.empty(len(points), np.int64)
    fullest = _sort(index, order)
    capacity = min(len(points), fullest * 3 ** min(len(low), 3)) + 1
    return index._replace(points=points.take(order, axis=0), capacity=capacity), order


def scratch(index: Index) -> tuple[Array, Array]:
    """The `found` and `squared` buffers that `gather` fills."""
    return np.empty(index.capacity, np.uint32), np.empty(index.capacity)


@inline
def row_count(index: Index) -> int:
    """How many slices `row_slice` has for each query."""
    k = len(index.low)
    return 1 if k == 1 else 3 if k == 2 else 9


@inline
def _bucket(index: Index, x: Array, row: int) -> int:
    """The bucket of the cell in line with `x` in one of the rows round it."""
    k = len(index.low)
    offset = 0
    for axis in range(1, min(k, 3)):
        cell = min(max((x[axis] - index.low[axis]) / index.cell + 2, 0.0), 2 * _MOST_CELLS)
        shift = (row % 3 if axis == 1 else row // 3) - 1
        stride = int(index.mask * (0.618034 if axis == 1 else 0.414214)) | 1
        offset += (int(cell) + shift) * stride
    column = min(max((x[0] - index.low[0]) / index.cell + 2, 1.0), index.columns - 1.0)
    return (offset & index.mask) + int(column)


@inline
def row_slice(index: Index, x: Array, row: int) -> tuple[int, int]:
    """One of the disjoint slices of `index.points` that together hold every neighbour of `x`."""
    bucket = _bucket(index, x, row)
    return index.starts[bucket - 1], index.starts[bucket + 2]


@loop
def gather(index: Index, x: Array, found: Array, squared: Array) -> int:
    """Count the points closer to `x` than the radius.

    Their numbers go to `found`, and their squared distances, in radii, to `squared`.
    """
    scale = 1 / index.radius**2
    count = np.uint64(0)
    for row in range(row_count(index)):
        start, stop = row_slice(index, x, row)
        for i in range(np.uint64(start), np.uint64(stop)):
            total = 0.0
            for axis in range(len(index.low)):
                total += (index.points[i, axis] - x[axis]) ** 2
            # Always writing, and advancing on a hit, avoids a branch that cannot be predicted.
            found[count] = i
            squared[count] = total * scale
            count += np.uint64(total * scale < 1)
    return np.int64(count)  # type: ignore[return-value]


@loop
def _sort(index: Index, order: Array) -> int:
    """Counting sort into `index.starts` and `order`; returns the size of the fullest bucket."""
    starts, own_row = index.starts, row_count(index) // 2
    for i in range(len(order)):
        starts[_bucket(index, index.points[i], own_row)] += 1
    fullest = 0
    for bucket in range(1, len(starts)):
        fullest = max(fullest, starts[bucket])
        starts[bucket] += starts[bucket - 1]
    for i in range(len(order) - 1, -1, -1):
        bucket = _bucket(index, index.points[i], own_row)
        starts[bucket] -= 1
        order[starts[bucket]] = i
    return fullest
