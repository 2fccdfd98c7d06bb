"""What the other passes near a cell say about it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import in_parallel, inline, loop
from topo_motion.density.index import Index, build_index, gather, scratch
from topo_motion.motion.cells import Cells

SAME_WAY = 0.7  # the cosine between headings that belong to one branch
_PACE_CLASSES = 32


class Survey(NamedTuple):
    """For each cell asked about, from the cells within a radius that head the same way."""

    gap: Array  # the distance across the flow to another pass; infinite if there is none
    passes: Array  # how many pass here, its own included
    spread: Array  # their standard deviation across the flow
    pace: Array  # their median speed
    pace_spread: Array  # the standard deviation of the logarithm of their speed
    pull: Array  # (m, k), across the flow to their mean


def survey(
    cells: Cells, radius: float, asked: Array | None = None, two_way: bool = False
) -> Survey:
    """Survey the cells numbered `asked`, or all. With `two_way`, oncoming passes close gaps too."""
    index, order = build_index(cells.positions, radius)
    columns = [cells.metres, np.log(cells.speeds), cells.first, cells.last]
    facts = np.column_stack([*columns, cells.headings]).take(order, axis=0)
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    sorted_rows = np.arange(len(order)) if asked is None else place[asked]
    out = np.empty((len(sorted_rows), 5 + cells.dimension))

    def work(start: int, stop: int) -> None:
        buffers = (*scratch(index), np.empty(_PACE_CLASSES))
        _survey(
            index, facts, cells.size, two_way, sorted_rows[start:stop], out[start:stop], *buffers
        )

    in_parallel(work, len(out), 2000)
    out = out.take(place, axis=0) if asked is None else out
    return Survey._make([*out[:, :5].T, out[:, 5:]])


@inline
def likeness(cosine: float) -> float:
    """How much two headings count as one: a half at 24° apart, nothing at a right angle."""
    return (0.5 + 0.5 * cosine) ** 16


@loop
def _survey(
    index: Index,
    facts: Array,
    cell: float,
    two_way: bool,
    rows: Array,
    out: Array,
    found: Array,
    squared: Array,
    paces: Array,
) -> None:
    k, points, radius = len(index.low), index.points, index.radius
    for n in range(len(rows)):
        i = rows[n]
        gap, passes, total, squares, faster_sum, faster_squares = np.inf, 0.0, 0.0, 0.0, 0.0, 0.0
        for axis in range(k):
            out[n, 5 + axis] = 0.0
        for pace in range(_PACE_CLASSES):
            paces[pace] = 0.0
        for hit in range(gather(index, points[i], found, squared)):
            j, cosine, ahead = found[hit], 0.0, 0.0
            for axis in range(k):
                cosine += facts[i, 4 + axis] * facts[j, 4 + axis]
                ahead += facts[i, 4 + axis] * (points[j, axis] - points[i, axis])
            if (abs(cosine) if two_way else cosine) < SAME_WAY:
                continue
            distance = squared[hit] * radius**2
            across = max(distance - ahead**2, 0.0)
            between = max(facts[i, 3] - facts[j, 2], facts[j, 3] - facts[i, 2])
            if between > 4 * (radius + cell):
                gap = min(gap, across + max(abs(ahead) - cell, 0.0) ** 2)
            if cosine < 0:
                continue
            # A slice of this tent along the flow has area 1, so each pass adds up to one.
            half = 0.5 * radius
            weight = facts[j, 0] * max(1 - abs(ahead) / half, 0.0) / half
            passes += weight
            weight = facts[j, 0] * (1 - squared[hit]) * likeness(cosine)
            total += weight
            squares += weight * across
            for axis in range(k):
                offset = points[j, axis] - points[i, axis] - ahead * facts[i, 4 + axis]
                out[n, 5 + axis] += weight * offset
            faster = facts[j, 1] - facts[i, 1]
            faster_sum += weight * faster
            faster_squares += weight * faster**2
            paces[int(min(max(20 * faster + 8.5, 0.0), _PACE_CLASSES - 1.0))] += weight
        squares /= total
        for axis in range(k):
            out[n, 5 + axis] /= total
            squares -= out[n, 5 + axis] ** 2
        median, below = 0, paces[0]
        while below < total / 2:
            median += 1
            below += paces[median]
        out[n, 0], out[n, 1], out[n, 2] = np.sqrt(gap), passes, np.sqrt(max(squares, 0.0))
        out[n, 3] = np.exp(facts[i, 1] + (median - 8) / 20)
        out[n, 4] = np.sqrt(max(faster_squares / total - (faster_sum / total) ** 2, 0.0))
