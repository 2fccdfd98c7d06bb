"""Exact tests that a segment stays in the support, and keeps a clearance from its edge."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import inline, inner, loop
from topo_motion.density.index import Index, gather

_ROUNDING = 1 - 1e-9  # balls shrink by this, so that rounding cannot put a point outside


class Fence(NamedTuple):
    """Where paths may go: in the balls of `balls`, and `clearance` away from `edge`'s points."""

    balls: Index
    edge: Index  # its radius exceeds the clearance; unused if that is zero
    clearance: float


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
def toward(a: Array, b: Array, direction: Array, k: int) -> float:
    """How far `b` lies ahead of `a` along `direction`."""
    total = 0.0
    for axis in range(k):
        total += (b[axis] - a[axis]) * direction[axis]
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


@inner
def covered_span(
    balls: Index, found: Array, count: int, a: Array, b: Array, share: float
) -> tuple[float, float]:
    """The part of the line, 0 at `a` and 1 at `b`, that is in the found balls that hold `share`."""
    k = len(balls.low)
    length = max(apart(a, b, k), (1e-7 * balls.radius) ** 2)
    low = high = share
    for hit in range(count):
        middle, distance = _foot(a, b, balls.points[found[hit]], length, k)
        half = np.sqrt(max(middle**2 + (_ROUNDING * balls.radius**2 - distance) / length, 0.0))
        holds = abs(middle - share) < half
        low = min(low, middle - half if holds else low)
        high = max(high, middle + half if holds else high)
    return low, high


@inline
def _gather_at(index: Index, a: Array, b: Array, share: float, buffers: Buffers) -> int:
    for axis in range(len(index.low)):
        buffers.point[axis] = a[axis] + share * (b[axis] - a[axis])
    return gather(index, buffers.point, buffers.found, buffers.squared)


@inner
def keeps_clear(fence: Fence, a: Array, b: Array, buffers: Buffers) -> bool:
    """Whether no point of the edge is within the clearance of the segment."""
    if fence.clearance == 0:
        return True
    k, edge = len(fence.edge.low), fence.edge
    length = max(apart(a, b, k), (1e-7 * edge.radius) ** 2)
    pieces = int(np.sqrt(length) / (2 * (edge.radius - fence.clearance))) + 1
    for piece in range(pieces):
        for hit in range(_gather_at(edge, a, b, (piece + 0.5) / pieces, buffers)):
            along, distance = _foot(a, b, edge.points[buffers.found[hit]], length, k)
            nearest = min(max(along, 0.0), 1.0)
            if distance - length * nearest * (2 * along - nearest) < fence.clearance**2:
                return False
    return True


@inner
def allows(fence: Fence, a: Array, b: Array, buffers: Buffers) -> bool:
    """Whether all of the segment from `a` to `b` is within the fence: hop from ball to ball."""
    share = 0.0
    while True:
        count = _gather_at(fence.balls, a, b, share, buffers)
        reached = covered_span(fence.balls, buffers.found, count, a, b, share)[1]
        if reached > 1:
            return keeps_clear(fence, a, b, buffers)
        if reached <= share + 1e-9:
            return False
        share = reached - 1e-10


@loop
def _allows_each(fence: Fence, a: Array, b: Array, buffers: Buffers, out: Array) -> None:
    for i in range(len(out)):
        out[i] = allows(fence, a[i], b[i], buffers)


def allowed(fence: Fence, a: Array, b: Array) -> Array:
    """`allows` for each pair of rows."""
    out = np.empty(len(a), bool)
    a, b = np.ascontiguousarray(a), np.ascontiguousarray(b)
    _allows_each(fence, a, b, buffers_for(fence.balls, fence.edge), out)
    return out
