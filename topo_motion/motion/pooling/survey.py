"""What the other passes near a cell say about it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import in_parallel, inline, loop
from topo_motion.density.index import Index, build_index, gather, scratch
from topo_motion.motion.pooling.cells import Cells

SAME_WAY = 0.7  # the cosine between headings that belong to one branch
_MOST_CELLS_ACROSS = 12  # in a radius; finer cells are pooled, which bounds the work for each
# The median speed comes from a histogram of its logarithm, relative to the asking cell's.
_PACE_CLASSES, _PACE_STEP, _OWN_PACE = 32, 0.05, 8
_METRES, _LOG_SPEED, _FIRST, _LAST, _HEADING = range(5)  # then the position


class Survey(NamedTuple):
    """For each cell asked about, from the cells within a radius that head the same way."""

    gap: Array  # the distance across the flow to another pass; infinite if there is none
    passes: Array  # how many pass here, its own included
    spread: Array  # their standard deviation across the flow
    pace: Array  # their median speed
    pace_spread: Array  # the standard deviation of the logarithm of their speed
    pull: Array  # (m, k), across the flow to their mean


def survey(
    cells: Cells, radius: float, asked: Cells | None = None, two_way: bool = False
) -> Survey:
    """Survey `asked`, by default all of `cells`. With `two_way`, oncoming passes close gaps too."""
    asking = _facts(cells if asked is None else asked)
    if radius > _MOST_CELLS_ACROSS * cells.size:
        cells = cells.pooled(1.5 * radius / _MOST_CELLS_ACROSS)
    index, order = build_index(cells.positions, radius)
    facts = _facts(cells).take(order, axis=0)
    out = np.zeros((len(asking), 5 + cells.dimension))

    def work(start: int, stop: int) -> None:
        buffers = (*scratch(index), np.empty(_PACE_CLASSES))
        _survey(index, facts, cells.size, two_way, asking[start:stop], out[start:stop], *buffers)

    in_parallel(work, len(out), 1000)
    return Survey._make([*out[:, :5].T, out[:, 5:]])


def _facts(cells: Cells) -> Array:
    columns = [cells.metres, np.log(cells.speeds), cells.first, cells.last]
    return np.column_stack([*columns, cells.headings, cells.positions])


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
    asking: Array,
    out: Array,
    found: Array,
    squared: Array,
    paces: Array,
) -> None:
    k, radius = len(index.low), index.radius
    for n in range(len(asking)):
        own, x, pull = asking[n], asking[n, _HEADING + k :], out[n, 5:]
        gap, total = np.inf, 1e-300
        passes = squares = faster_sum = faster_squares = 0.0
        for pace in range(_PACE_CLASSES):
            paces[pace] = total if pace == _OWN_PACE else 0.0
        for hit in range(gather(index, x, found, squared)):
            other, cosine, ahead = facts[found[hit]], 0.0, 0.0
            for axis in range(k):
                cosine += own[_HEADING + axis] * other[_HEADING + axis]
                ahead += own[_HEADING + axis] * (other[_HEADING + k + axis] - x[axis])
            if (abs(cosine) if two_way else cosine) < SAME_WAY:
                continue
            across = max(squared[hit] * radius**2 - ahead**2, 0.0)
            if max(own[_LAST] - other[_FIRST], other[_LAST] - own[_FIRST]) > 4 * (radius + cell):
                gap = min(gap, across + max(abs(ahead) - cell, 0.0) ** 2)
            if cosine < 0:
                continue
            # A slice of this tent along the flow has area 1, so each pass adds up to one.
            passes += other[_METRES] * max(1 - 2 * abs(ahead) / radius, 0.0) * 2 / radius
            weight = other[_METRES] * (1 - squared[hit]) * likeness(cosine)
            total += weight
            squares += weight * across
            for axis in range(k):
                offset = other[_HEADING + k + axis] - x[axis] - ahead * own[_HEADING + axis]
                pull[axis] += weight * offset
            faster = other[_LOG_SPEED] - own[_LOG_SPEED]
            faster_sum += weight * faster
            faster_squares += weight * faster**2
            pace_class = faster / _PACE_STEP + _OWN_PACE + 0.5
            paces[int(min(max(pace_class, 0.0), _PACE_CLASSES - 1.0))] += weight
        squares /= total
        for axis in range(k):
            pull[axis] /= total
            squares -= pull[axis] ** 2
        median, below = 0, paces[0]
        while below < total / 2:
            median += 1
            below += paces[median]
        out[n, 0], out[n, 1], out[n, 2] = (
            np.sqrt(gap),
            max(passes, 1e-9),
            np.sqrt(max(squares, 0.0)),
        )
        out[n, 3] = np.exp(own[_LOG_SPEED] + (median - _OWN_PACE) * _PACE_STEP)
        out[n, 4] = np.sqrt(max(faster_squares / total - (faster_sum / total) ** 2, 0.0))
