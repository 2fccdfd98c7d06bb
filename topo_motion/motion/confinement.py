"""Exact tests that a segment stays in the support, and keeps a clearance from its edge."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import inline, inner, loop
from topo_motion.density.index import Index, slice_count, slice_near

_ROUNDING = 1 - 1e-9  # balls shrink by this, so that rounding cannot put a point outside
_POINT = 1e-14  # squared radii; a shorter segment is taken to be this long
_LEAST_HOP = 1e-9  # of a segment; where the balls gain less, it has left them
_TRIALS = 40  # places tried on the way from a point outside to one inside
_INSET = 1 / 40  # of the rest of that way, by which a point is put beyond the edge
_GOLDEN = 0.618034  # of the table, from one row of cells to the next
_MAX_CELL = 2.0**60  # keeps the number of a cell an integer
_PART = 2.0  # cells; a longer segment seldom fits in one ball
_MAX_PARTS = 1e6  # keeps the count an integer; a part that is too long merely fails


class Region(NamedTuple):
    """Where paths may go: in `balls`, and out of the balls of `edge` once they shrink by `pad`."""

    balls: Index
    edge: Index  # unused if the pad is zero
    pad: float


class Interior(NamedTuple):
    """A hash table of balls within the support: for each grid cell, one that holds it deeply.

    Any ball serves as a proof, so a cell that lost its slot to another costs only time.
    """

    balls: Array  # (a power of two, k + 1): the centre, and the squared radius
    per_cell: float  # cells to a unit of length


@inline
def squared_distance(a: Array, b: Array, k: int) -> float:
    total = 0.0
    for axis in range(k):
        total += (b[axis] - a[axis]) ** 2
    return total


@inline
def _along(a: Array, b: Array, point: Array, k: int) -> float:
    """The dot product of the ways from `a` to `b` and to `point`."""
    total = 0.0
    for axis in range(k):
        total += (point[axis] - a[axis]) * (b[axis] - a[axis])
    return total


@inner
def allows(region: Region, a: Array, b: Array) -> bool:
    """Whether all of the segment from `a` to `b` is in the region: hop from ball to ball."""
    balls, edge, pad = region
    k, share, reached = len(balls.low), 0.0, 0.0
    span = squared_distance(a, b, k)
    while reached <= 1:
        for part in range(slice_count(balls)):
            start, stop = slice_near(balls, part, a, b, share)
            for i in range(np.uint64(start), np.uint64(stop)):
                squared = _ROUNDING * balls.radii[i] ** 2
                along, power = (
                    _along(a, b, balls.points[i], k),
                    squared_distance(a, balls.points[i], k) - squared,
                )
                if power + share * (share * span - 2 * along) < 0:  # the ball holds this share
                    length = max(span, _POINT * squared)
                    reached = max(
                        reached, (along + math.sqrt(along * along - length * power)) / length
                    )
                    if reached > 1:
                        break
            if reached > 1:
                break
        if not reached > share + _LEAST_HOP:
            return False
        share = reached - _LEAST_HOP / 10
    pieces = int(math.sqrt(span) / (2 * pad)) + 1 if pad else 0
    for piece in range(pieces):
        for part in range(slice_count(edge)):
            start, stop = slice_near(edge, part, a, b, (piece + 0.5) / pieces)
            for i in range(np.uint64(start), np.uint64(stop)):
                along = _along(a, b, edge.points[i], k)
                nearest = min(max(along / max(span, _POINT * pad * pad), 0.0), 1.0)
                distance = squared_distance(a, edge.points[i], k) - nearest * (
                    2 * along - nearest * span
                )
                if distance < (edge.radii[i] - pad) ** 2:
                    return False
    return True


@inline
def _slot(interior: Interior, a: Array, b: Array, share: float, k: int) -> int:
    """Of the cell that lies this share of the way from `a` to `b`."""
    slot, stride, mask = 0, int(len(interior.balls) * _GOLDEN) | 1, len(interior.balls) - 1
    for axis in range(min(k, 3)):  # a lattice, so that the cells of a lane seldom share a slot
        cell = np.floor((a[axis] + share * (b[axis] - a[axis])) * interior.per_cell)
        slot = (slot * stride + int(min(max(cell, -_MAX_CELL), _MAX_CELL))) & mask
    return slot


@inline
def is_well_inside(interior: Interior, a: Array, b: Array, k: int) -> bool:
    """Whether each part of the segment lies in its cell's ball. If not, `allows` must decide."""
    parts = (
        int(min(math.sqrt(squared_distance(a, b, k)) * interior.per_cell / _PART, _MAX_PARTS)) + 1
    )
    for part in range(parts):
        slot, start, end = _slot(interior, a, b, (part + 0.5) / parts, k), 0.0, 0.0
        for axis in range(k):
            move = (b[axis] - a[axis]) / parts
            offset = a[axis] + part * move - interior.balls[slot, axis]
            start, end = start + offset**2, end + (offset + move) ** 2
        if not max(start, end) < _ROUNDING * interior.balls[slot, k]:
            return False
    return True


@loop
def fill_slots(interior: Interior, centres: Array, radii: Array, x: Array, best: Array) -> None:
    """Offer each ball to its own cell and those round it. `best` holds how deep each cell lies."""
    k = len(x)
    for i in range(len(radii)):
        for neighbour in range(3 ** min(k, 3)):
            for axis in range(k):
                cell = np.floor(centres[i, axis] * interior.per_cell) + neighbour // 3**axis % 3
                x[axis] = (cell - 0.5) / interior.per_cell if axis < 3 else centres[i, axis]
            slot, depth = (
                _slot(interior, x, x, 0.0, k),
                radii[i] - math.sqrt(squared_distance(x, centres[i], k)),
            )
            if depth > best[slot]:
                best[slot], interior.balls[slot, k] = depth, radii[i] ** 2
                for axis in range(k):
                    interior.balls[slot, axis] = centres[i, axis]


@inner
def deepest_ball(balls: Index, x: Array) -> int:
    """The one that holds `x` nearest to its centre, for its radius; -1 if none does."""
    deepest, least = -1, 1.0
    for part in range(slice_count(balls)):
        start, stop = slice_near(balls, part, x, x, 0.0)
        for i in range(np.int64(start), np.int64(stop)):
            squared = squared_distance(x, balls.points[i], len(balls.low)) * balls.scales[i]
            if squared < least:
                deepest, least = i, squared
    return deepest


@loop
def move_in(region: Region, x: Array, targets: Array, inside: Array, fits: Array) -> None:
    """Bisect the way from each of `x` to its target for where the region begins, and go just in."""
    for i in range(len(x)):
        low, high, point = 0.0, 1.0, inside[i]
        for trial in range(_TRIALS + 2):
            share = (low + high) / 2
            if trial >= _TRIALS:  # not on the very edge, where no path can start; or the target
                share = high + (1 - high) * _INSET if trial == _TRIALS else 1.0
            for axis in range(len(point)):
                point[axis] = targets[i, axis] + (1 - share) * (x[i, axis] - targets[i, axis])
            fits[i] = allows(region, point, point)
            if fits[i] and trial >= _TRIALS:
                break
            low, high = (low, share) if fits[i] else (share, high)


@loop
def _allows_each(region: Region, a: Array, b: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = allows(region, a[i], b[i])


def allowed(region: Region, a: Array, b: Array) -> Array:
    """`allows` for each pair of rows."""
    out = np.empty(len(a), bool)
    _allows_each(region, np.ascontiguousarray(a), np.ascontiguousarray(b), out)
    return out
