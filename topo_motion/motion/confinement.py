"""Exact tests that a segment stays in the support, and keeps a clearance from its edge."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import inline, inner, loop
from topo_motion.density.index import Index, gather

_ROUNDING = 1 - 1e-9  # balls shrink by this, so that rounding cannot put a point outside
_POINT = 1e-14  # squared radii; a shorter segment is taken to be this long


class Region(NamedTuple):
    """Where paths may go: in `balls`, and out of the balls of `edge` once they shrink by `pad`."""

    balls: Index
    edge: Index  # unused if the pad is zero
    pad: float


class Buffers(NamedTuple):
    found: Array
    squared: Array
    point: Array  # (k,)


def buffers_for(*indexes: Index) -> Buffers:
    capacity = max(index.capacity for index in indexes)
    return Buffers(np.empty(capacity, np.uint32), np.empty(capacity), np.empty(len(indexes[0].low)))


@inline
def dot(a: Array, b: Array, k: int) -> float:
    total = 0.0
    for axis in range(k):
        total += a[axis] * b[axis]
    return total


@inline
def apart(a: Array, b: Array, k: int) -> float:
    """The squared distance."""
    total = 0.0
    for axis in range(k):
        total += (b[axis] - a[axis]) ** 2
    return total


@inline
def _foot(a: Array, b: Array, point: Array, length: float, k: int) -> tuple[float, float]:
    """Where `point` is along the line, 0 at `a` and 1 at `b`; its squared distance from `a`."""
    along = 0.0
    for axis in range(k):
        along += (point[axis] - a[axis]) * (b[axis] - a[axis])
    return along / length, apart(a, point, k)


@inline
def _covered_until(
    balls: Index, found: Array, count: int, a: Array, b: Array, share: float
) -> float:
    """How far the line, 0 at `a` and 1 at `b`, stays in one of the found balls past `share`."""
    k, high = len(balls.low), share
    for hit in range(count):
        squared = balls.radii[found[hit]] ** 2
        length = max(apart(a, b, k), _POINT * squared)
        middle, distance = _foot(a, b, balls.points[found[hit]], length, k)
        half = np.sqrt(max(middle**2 + (_ROUNDING * squared - distance) / length, 0.0))
        high = max(high, middle + half if abs(middle - share) < half else high)
        if high > 1:
            break
    return high


@inline
def _gather_at(index: Index, a: Array, b: Array, share: float, buffers: Buffers) -> int:
    for axis in range(len(index.low)):
        buffers.point[axis] = a[axis] + share * (b[axis] - a[axis])
    return gather(index, buffers.point, buffers.found, buffers.squared)


@inner
def _keeps_clear(region: Region, a: Array, b: Array, buffers: Buffers) -> bool:
    """Whether no point of the edge is within the clearance of the segment."""
    if region.pad == 0:
        return True
    k, edge = len(region.edge.low), region.edge
    length = max(apart(a, b, k), _POINT * region.pad**2)
    pieces = int(np.sqrt(length) / (2 * region.pad)) + 1
    for piece in range(pieces):
        for hit in range(_gather_at(edge, a, b, (piece + 0.5) / pieces, buffers)):
            along, distance = _foot(a, b, edge.points[buffers.found[hit]], length, k)
            nearest = min(max(along, 0.0), 1.0)
            clearance = edge.radii[buffers.found[hit]] - region.pad
            if distance - length * nearest * (2 * along - nearest) < clearance**2:
                return False
    return True


@inner
def allows(region: Region, a: Array, b: Array, buffers: Buffers) -> bool:
    """Whether all of the segment from `a` to `b` is within the region: hop from ball to ball."""
    share = 0.0
    while True:
        count = _gather_at(region.balls, a, b, share, buffers)
        reached = _covered_until(region.balls, buffers.found, count, a, b, share)
        if reached > 1:
            return _keeps_clear(region, a, b, buffers)
        if reached <= share + 1e-9:
            return False
        share = reached - 1e-10


@loop
def _allows_each(region: Region, a: Array, b: Array, buffers: Buffers, out: Array) -> None:
    for i in range(len(out)):
        out[i] = allows(region, a[i], b[i], buffers)


def allowed(region: Region, a: Array, b: Array) -> Array:
    """`allows` for each pair of rows."""
    out = np.empty(len(a), bool)
    a, b = np.ascontiguousarray(a), np.ascontiguousarray(b)
    _allows_each(region, a, b, buffers_for(region.balls, region.edge), out)
    return out
