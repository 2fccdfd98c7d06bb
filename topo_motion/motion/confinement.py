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


class Region(NamedTuple):
    """Where paths may go: in `balls`, and out of the balls of `edge` once they shrink by `pad`."""

    balls: Index
    edge: Index  # unused if the pad is zero
    pad: float


@inline
def apart(a: Array, b: Array, k: int) -> float:
    """The squared distance."""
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
    span = apart(a, b, k)
    while reached <= 1:
        for part in range(slice_count(balls)):
            start, stop = slice_near(balls, part, a, b, share)
            for i in range(np.uint64(start), np.uint64(stop)):
                squared = _ROUNDING * balls.radii[i] ** 2
                along, power = (
                    _along(a, b, balls.points[i], k),
                    apart(a, balls.points[i], k) - squared,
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
                distance = apart(a, edge.points[i], k) - nearest * (2 * along - nearest * span)
                if distance < (edge.radii[i] - pad) ** 2:
                    return False
    return True


@inner
def deepest_ball(balls: Index, x: Array) -> int:
    """The one that holds `x` nearest to its centre, for its radius; -1 if none does."""
    deepest, least = -1, 1.0
    for part in range(slice_count(balls)):
        start, stop = slice_near(balls, part, x, x, 0.0)
        for i in range(np.int64(start), np.int64(stop)):
            squared = apart(x, balls.points[i], len(balls.low)) * balls.scales[i]
            if squared < least:
                deepest, least = i, squared
    return deepest


@loop
def _allows_each(region: Region, a: Array, b: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = allows(region, a[i], b[i])


def allowed(region: Region, a: Array, b: Array) -> Array:
    """`allows` for each pair of rows."""
    out = np.empty(len(a), bool)
    _allows_each(region, np.ascontiguousarray(a), np.ascontiguousarray(b), out)
    return out
