"""Persistence of the sublevel sets of an array, as a cubical complex over Z₂.

Components come from union-find, and so, by duality, does the top dimension. Those between come
from reducing coboundaries, without the cells that are known to have killed a bar.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import jit, loop
from topo_motion.errors import InputError, LimitError
from topo_motion.topology.discs import root

#: Cubes and all their faces. That is a grid of about 2,890², 160³, 36⁴, 14⁵ or 7⁶ values.
MOST_CELLS = 1 << 25
MOST_DIMENSIONS = 6


def check_shape(shape: Sequence[int]) -> None:
    """Refuse an array whose complex would be too large."""
    if len(shape) == 0 or 0 in shape:
        raise InputError("the grid is empty; pass an array with at least one value")
    if len(shape) > MOST_DIMENSIONS:
        raise LimitError(f"a grid has at most {MOST_DIMENSIONS} dimensions, not {len(shape)}")
    cells = math.prod(2 * size + 3 for size in shape)
    if cells > MOST_CELLS:
        raise LimitError(
            f"a grid of {' by '.join(map(str, shape))} values has {cells:,} cubes and faces, over "
            f"the limit of {MOST_CELLS:,}; use a coarser resolution or fewer dimensions"
        )


class Cubes:
    """All cells, on a grid twice as fine: a cell extends along the axes where its index is even.

    A border of cells that never enter spares every test of bounds.
    """

    def __init__(self, values: Array) -> None:
        check_shape(values.shape)
        d = self._d = values.ndim
        fine = np.full([2 * size + 3 for size in values.shape], math.inf)
        fine[(slice(2, -2, 2),) * d] = values
        for axis in range(d):  # a face enters with the first cube that it bounds
            lines = np.moveaxis(fine, axis, 0)
            np.minimum(lines[:-1:2], lines[2::2], out=lines[1::2])
        self._strides = np.array(fine.strides, np.int32) // fine.itemsize
        even = [np.arange(size) % 2 == 0 for size in fine.shape]
        bits = [(flags << axis).astype(np.uint8) for axis, flags in enumerate(even)]
        self._extends = reduce(np.add.outer, bits).ravel()
        dimensions = reduce(np.add.outer, [flags.astype(np.uint8) for flags in even]).ravel()
        self._levels = fine.ravel()
        self._ranks = np.full(fine.size, -1, np.int32)  # the order of entry within a dimension
        self._cells = []
        for k in range(d + 1):
            cells = np.flatnonzero((dimensions == k) & (self._levels < math.inf)).astype(np.int32)
            cells = cells[np.argsort(self._levels[cells])]
            self._ranks[cells] = np.arange(len(cells))
            self._cells.append(cells)

    def bars(self) -> list[Array]:
        """The (birth, death) of each bar of some length, for each dimension below the array's."""
        d, cells = self._d, self._cells
        ended = _merges(self._neighbours(cells[1], 1, faces=True), len(cells[0]))
        killers = np.flatnonzero(ended >= 0)
        first = [self._levels[cells[0][0]], math.inf]
        bars = [np.vstack([first, self._pairs(cells[0][ended[killers]], cells[1][killers])])]
        for k in range(1, d):
            born = np.delete(cells[k], killers)[::-1]
            cofaces, count = self._neighbours(born, k, faces=False), len(cells[k + 1])
            if k == d - 1:  # from the last cube to the first, with the outside as the eldest
                killers = count - _merges(np.where(cofaces < 0, 0, count - cofaces), count + 1)
            else:
                killers = _pivots(cofaces, count)
            bars.append(self._pairs(born, cells[k + 1][killers]))
        return bars

    def _pairs(self, born: Array, killed: Array) -> Array:
        pairs = np.column_stack([self._levels[born], self._levels[killed]])
        return pairs[pairs[:, 0] < pairs[:, 1]]

    def _neighbours(self, cells: Array, k: int, *, faces: bool) -> Array:
        """The ranks of the faces, or else the cofaces, of some `k`-cells; -1 in the border."""
        steps = np.zeros((1 << self._d, 2 * (k if faces else self._d - k)), np.int32)
        for extends in range(1 << self._d):
            if extends.bit_count() == k:
                strides = self._strides[(extends >> np.arange(self._d)) & 1 == faces]
                steps[extends] = np.concatenate([-strides, strides])
        return self._ranks[cells[:, None] + steps[self._extends[cells]]]


def _merges(ends: Array, nodes: int) -> Array:
    """Add the edges `ends` (m, 2) in turn: the younger root that each one ends, or -1."""
    ended = np.empty(len(ends), np.int32)
    _merge(ends, np.arange(nodes, dtype=np.int32), ended)
    return ended


@loop
def _merge(ends: Array, parent: Array, ended: Array) -> None:
    for edge in range(len(ends)):
        a, b = root(parent, ends[edge, 0]), root(parent, ends[edge, 1])
        parent[max(a, b)] = min(a, b)
        ended[edge] = max(a, b) if a != b else -1


@jit
def _pivots(columns: Array, rows: int) -> Array:
    """Reduce independent columns, each a list of rows with -1 for none; returns their pivots."""
    pivots, owner = np.empty(len(columns), np.int32), np.full(rows, -1, np.int32)
    starts = np.zeros(len(columns) + 1, np.int64)
    # `kept` holds each reduced column but for its pivot, and `heap` the column being reduced.
    kept, heap = [np.int32(0) for _ in range(0)], [np.int32(0) for _ in range(0)]
    for j in range(len(columns)):
        for row in columns[j]:
            if row >= 0:
                heapq.heappush(heap, row)
        settled = False
        while heap:
            row = heapq.heappop(heap)
            if heap and heap[0] == row:
                heapq.heappop(heap)
            elif settled:
                kept.append(row)
            elif owner[row] < 0:
                owner[row], pivots[j], settled = j, row, True
            else:
                for i in range(starts[owner[row]], starts[owner[row] + 1]):
                    heapq.heappush(heap, kept[i])
        starts[j + 1] = len(kept)
    return pivots
