"""The balls that hold a point, from hashed grids whose size follows the balls."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array, bounding_box
from topo_motion.compiled import inline, inner, loop

_MAX_COLUMNS = 1 << 22  # of a grid; each takes four bytes
_MAX_ROWS = float(1 << 30)  # so that the hash of a row stays within 64 bits
_MARGIN_COLUMNS = 6  # empty ones, which queries from outside the grid read
_SHARED_HALVINGS = 2  # far smaller balls may crowd one cell
# The columns of `Index.grids`.
_PER_CELL, _COLUMNS, _MASK, _FIRST_BUCKET = range(4)


class Index(NamedTuple):
    """Balls sorted so that three cells side by side on the first axis are one slice.

    Radii of about one size share a grid. Its rows share a table by a linear hash, so empty
    ground costs nothing. Only the first three axes are gridded. The length of `low` tells numba
    the dimension at compile time.
    """

    points: Array  # (n, k)
    radii: Array  # (n,)
    low: tuple[float, ...]  # the grids' corner
    scales: Array  # (n,), one over each squared radius
    starts: Array  # where each bucket begins in `points`
    grids: Array  # a row for each: cells to a unit of length, columns, hash mask, first bucket
    capacity: int  # no query has more candidates than this


def build_index(points: Array, radius: float | Array) -> tuple[Index, Array]:
    """Index balls round `points` (n, k). Also returns the order, as in `points[order]`."""
    low, high = bounding_box(points)
    span, radii = high - low, np.ones(len(points)) * radius
    halvings = np.log2(radii.max() / radii).astype(np.int64)
    halvings = _shared_grids(np.bincount(halvings))[halvings]
    counts = np.bincount(halvings)
    used = np.flatnonzero(counts)
    least_cell = max(span[0] / _MAX_COLUMNS, span.max() / _MAX_ROWS)
    cells = np.maximum(radii.max() * (1 + 1e-9) / 2.0**used, least_cell)
    columns = np.floor(span[0] / cells) + _MARGIN_COLUMNS
    masks = 2 ** np.maximum(10, np.ceil(np.log2(2 * counts[used]))) - 1
    firsts = np.r_[0, np.cumsum(masks + columns + 4)].astype(np.int64)
    grids = np.column_stack([1 / cells, columns, masks, firsts[:-1]])
    starts, order = np.zeros(firsts[-1] + 1, np.uint32), np.empty(len(points), np.int64)
    index = Index(points, radii, tuple(map(float, low)), radii, starts, grids, 0)
    _sort(index, (np.cumsum(counts > 0) - 1)[halvings], order)
    fullest = np.maximum.reduceat(np.diff(starts), firsts[:-1]).sum()
    radii = radii[order]
    return index._replace(
        points=points.take(order, axis=0),
        radii=radii,
        scales=1 / radii**2,
        capacity=min(len(points), int(fullest) * 3 ** min(len(low), 3)) + 1,
    ), order


def _shared_grids(counts: Array) -> Array:
    """The grid for each size. One of few balls joins a coarser, as each grid slows every query."""
    grids, grid, room = np.arange(len(counts)), 0, counts[0]
    for size in np.flatnonzero(counts)[1:].tolist():
        room -= counts[size]
        if room < 0 or size > grid + _SHARED_HALVINGS:
            grid, room = size, counts[size]
        grids[size] = grid
    return grids


def scratch(index: Index) -> tuple[Array, Array]:
    """The `found` and `squared` buffers that `gather` fills."""
    return np.empty(index.capacity, np.uint32), np.empty(index.capacity)


@inline
def slice_count(index: Index) -> int:
    """How many slices of the balls together hold every ball that holds a point."""
    k = len(index.low)
    return len(index.grids) * (1 if k == 1 else 3 if k == 2 else 9)


@inline
def _bucket(index: Index, part: int, a: Array, b: Array, share: float) -> int:
    """Of the cell in line with a point in one of the rows round it, its own row first."""
    k = len(index.low)
    grid, row = divmod(part, 1 if k == 1 else 3 if k == 2 else 9)
    per_cell, mask = index.grids[grid, _PER_CELL], int(index.grids[grid, _MASK])
    bucket = 0
    for axis in range(min(k, 3) - 1, -1, -1):
        cell = (a[axis] + share * (b[axis] - a[axis]) - index.low[axis]) * per_cell + 2
        if axis:
            shift = (row + 1 if axis == 1 else row // 3 + 1) % 3 - 1
            stride = int(mask * (0.618034 if axis == 1 else 0.414214)) | 1  # irrational shares
            bucket += (int(min(max(cell, 0.0), 2 * _MAX_ROWS)) + shift) * stride
        else:
            bucket = (bucket & mask) + int(min(max(cell, 1.0), index.grids[grid, _COLUMNS] - 1))
    return int(index.grids[grid, _FIRST_BUCKET]) + bucket


@inline
def slice_near(index: Index, part: int, a: Array, b: Array, share: float) -> tuple[int, int]:
    """One of the slices for the point that lies this share of the way from `a` to `b`."""
    bucket = _bucket(index, part, a, b, share)
    return index.starts[bucket - 1], index.starts[bucket + 2]


@inner
def gather(index: Index, x: Array, found: Array, squared: Array) -> int:
    """Count the open balls that hold `x`.

    Their numbers go to `found`, and their squared distances, each in its own radius, to `squared`.
    """
    count, k = np.uint64(0), len(index.low)
    first, last = x[0], x[k - 1]  # or they would be read again after each write
    for part in range(slice_count(index)):
        start, stop = slice_near(index, part, x, x, 0.0)
        for i in range(np.uint64(start), np.uint64(stop)):
            total = (index.points[i, 0] - first) ** 2
            for axis in range(1, k):
                total += (index.points[i, axis] - (last if axis == k - 1 else x[axis])) ** 2
            total *= index.scales[i]
            # Always writing, and advancing on a hit, avoids a branch that cannot be predicted.
            found[count] = i
            squared[count] = total
            count += np.uint64(total < 1)
    return np.int64(count)  # type: ignore[return-value]


@loop
def _sort(index: Index, buckets: Array, order: Array) -> None:
    """Counting sort into `index.starts` and `order`. `buckets` comes holding each ball's grid."""
    starts, rows = index.starts, slice_count(index) // len(index.grids)
    for i in range(len(order)):
        buckets[i] = _bucket(index, rows * buckets[i], index.points[i], index.points[i], 0.0)
        starts[buckets[i]] += 1
    for bucket in range(1, len(starts)):
        starts[bucket] += starts[bucket - 1]
    for i in range(len(order) - 1, -1, -1):
        starts[buckets[i]] -= 1
        order[starts[buckets[i]]] = i


def cell_order(index: Index, X: Array) -> Array:
    """An order of queries in which they repeat each other's slices, which is kind to the caches."""
    keys = np.empty(len(X), np.uint16)  # which NumPy sorts in linear time
    _cell_keys(index, X, keys)
    return np.argsort(keys, kind="stable")


@loop
def _cell_keys(index: Index, X: Array, keys: Array) -> None:
    middle_grid = slice_count(index) // len(index.grids) * (len(index.grids) // 2)
    for i in range(len(X)):
        keys[i] = _bucket(index, middle_grid, X[i], X[i], 0.0)


def pairs_within(index: Index, X: Array) -> tuple[Array, Array]:
    """Each row of `X` and each ball that holds it, as two arrays of numbers, by rising row."""
    X, pairs = np.ascontiguousarray(X), np.empty((0, 2), np.int64)
    pairs = np.empty((_list_pairs(index, *scratch(index), X, pairs), 2), np.int64)
    _list_pairs(index, *scratch(index), X, pairs)
    return pairs[:, 0], pairs[:, 1]


@loop
def _list_pairs(index: Index, found: Array, squared: Array, X: Array, pairs: Array) -> int:
    """Count the pairs, and write as many as fit."""
    total = 0
    for row in range(len(X)):
        count = gather(index, X[row], found, squared)
        for hit in range(min(count, len(pairs) - total)):
            pairs[total + hit, 0], pairs[total + hit, 1] = row, found[hit]
        total += count
    return total
