"""The edges of a Rips filtration in the order they enter, on a net if the points are too many.

Points are sorted along their principal axis, so that each one's neighbours lie in one slice. A
point of level w has, at radius r, a ball of radius √(r² − w²); plain Rips has levels of zero.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import loop

MOST_EDGES = 8_000_000
#: Pairs of points that share a slice. Each costs a distance, and half a byte.
MOST_PAIRS = 300_000_000
#: Words of neighbour bits read to find the loops.
MOST_WORDS = 400_000_000
#: Differences of coordinates taken to find one net.
MOST_NET_TERMS = 5_000_000_000
#: For dimension 2, where ripser lists every triangle and numbers tetrahedra in 55 bits.
MOST_TRIANGLES = 4_000_000
MOST_POINTS_FOR_VOIDS = 20_000

_MOST_POINTS = 1_000_000
_INDEX_BITS = 24
_INDEX = (1 << _INDEX_BITS) - 1
#: Edges are ordered by the leading bits of their radius, which hold it to this share.
PRECISION = 2.0 ** (_INDEX_BITS - 52)
_PROBES = 128
_NET_STEPS = 9


class Graph(NamedTuple):
    """The edges up to some radius, shortest first."""

    ends: Array  # (m, 2), the lower vertex first
    keys: Array  # (m,) the bits of each squared radius

    def radii(self, edges: Array) -> Array:
        return np.sqrt((self.keys[edges] & ~_INDEX).view(np.float64))


@dataclass(frozen=True)
class Cloud:
    """Points with levels. They stand for a larger set if `error`, a distance, is above zero."""

    axes: Array  # (d, n)
    along: Array  # (n,) ascending positions on the principal axis
    squared_levels: Array  # (n,)
    error: float = 0.0

    @classmethod
    def of(cls, points: Array, levels: Array | None = None) -> Cloud:
        centred = points - points.mean(axis=0)
        some = centred[:: len(points) // 1000 + 1]
        along = centred @ np.linalg.svd(some, full_matrices=False)[2][0]
        squared = np.zeros(len(points)) if levels is None else levels**2
        return cls(points.T, along, squared)._take(np.argsort(along, kind="stable"))

    def __len__(self) -> int:
        return len(self.along)

    @property
    def enclosing_radius(self) -> float:
        """A radius at which one point is joined to all, so that no bar but one outlives it."""
        middle = (self.axes.min(axis=1) + self.axes.max(axis=1)) / 2
        centre = np.argmin(((self.axes.T - middle) ** 2).sum(axis=1))
        return math.sqrt(self._radii_from(centre, 0, len(self)).max()) * (1 + 4 * PRECISION)

    def stops(self, radius: float) -> Array:
        """Where the slice ends that holds each point's later neighbours at this radius."""
        reach = 2 * math.sqrt(max(radius**2 - self.squared_levels.min(), 0))
        return self._slices(reach)[1]

    def load(self, radius: float, dimension: int) -> float:
        """The estimated work of bars up to `radius` and `dimension`, as a share of the limits."""
        stops, n = self.stops(radius), len(self)
        probes = np.arange(_PROBES) * n // _PROBES
        later = np.array(
            [np.count_nonzero(self._radii_from(a, a + 1, stops[a]) <= radius**2) for a in probes]
        )
        shares = [
            n / _MOST_POINTS,
            (stops - np.arange(n)).sum() / MOST_PAIRS,
            n * later.mean() / MOST_EDGES,
            n * (later * (stops[probes] - probes)).mean() / 64 / MOST_WORDS * (dimension > 0),
        ]
        if dimension > 1:
            shares += [n * (later**2).mean() / 2 / MOST_TRIANGLES, n / MOST_POINTS_FOR_VOIDS]
        return float(max(shares))

    def net(self, spacing: float, effort: float = 1.0) -> Cloud | None:
        """A subset that has, within `spacing` of each point, one whose level is no higher.

        None if finding it takes more than `effort` times the limit.
        """
        order = np.argsort(self.squared_levels, kind="stable")
        gaps, row = np.full(len(self), math.inf), np.empty(len(self))
        kept, pairs = np.zeros(len(self), np.bool_), effort * MOST_NET_TERMS / len(self.axes)
        if not _cover(self.axes, order, *self._slices(spacing), spacing**2, pairs, row, gaps, kept):
            return None
        return self._take(np.flatnonzero(kept), self.error + math.sqrt(gaps.max()))

    def fitted(self, radius: float, dimension: int, effort: float = 1.0) -> Cloud:
        """These points, or about the finest net of them, whose load is at most `effort`."""
        if self.load(radius, dimension) <= effort:
            return self
        coarse = 4 * self.enclosing_radius
        fine = coarse * 2.0**-24
        best = self._take(np.array([self.squared_levels.argmin()]), self.error + coarse)
        for _ in range(_NET_STEPS):
            spacing = math.sqrt(fine) * math.sqrt(coarse)
            if (net := self.net(spacing, effort)) and net.load(radius, dimension) <= effort:
                coarse, best = spacing, net
            else:
                fine = spacing
        return best

    def graph(self, radius: float) -> Graph | None:
        """The edges up to `radius`, or None if they are twice as many as the limit."""
        stops = self.stops(radius)
        room = min(int((stops - np.arange(len(self))).sum()), 2 * MOST_EDGES) + 1
        ends, squared = np.empty((room, 2), np.uint32), np.empty(room)
        row = np.empty(len(self))
        count = _list_edges(self.axes, self.squared_levels, stops, radius**2, row, ends, squared)
        if count < 0:
            return None
        # With each edge's number in the last bits of its radius, a plain sort orders the edges.
        keys = squared[:count].view(np.int64)
        keys &= ~_INDEX
        keys |= np.arange(count, dtype=np.int32)
        keys.sort()
        return Graph(ends.take(keys & _INDEX, axis=0), keys)

    def _take(self, which: Array, error: float = 0.0) -> Cloud:
        axes = np.ascontiguousarray(self.axes.take(which, axis=1))
        return Cloud(axes, self.along[which], self.squared_levels[which], error)

    def _slices(self, reach: float) -> tuple[Array, Array]:
        reach += 1e-12 * max(reach, self.along[-1] - self.along[0])
        stops = np.searchsorted(self.along, self.along + reach, "right")
        return np.searchsorted(stops, np.arange(len(self)), "right"), stops

    def _radii_from(self, a: Any, start: Any, stop: Any) -> Array:
        row = np.empty(stop - start)
        _squared_radii(self.axes, self.squared_levels, int(a), int(start), row)
        return row


@loop
def squared_distances(axes: Array, x: Array, start: int, row: Array) -> None:
    """Fill `row` with those from `x` to the columns of `axes` from `start` on."""
    for i in range(len(row)):
        row[i] = 0.0
    for axis in range(len(x)):
        at, others = x[axis], axes[axis][start:]
        for i in range(len(row)):
            row[i] += (others[i] - at) ** 2


@loop
def _squared_radii(axes: Array, levels: Array, a: int, start: int, row: Array) -> None:
    """When the ball of `a` meets each of those from `start` on."""
    squared_distances(axes, axes[:, a], start, row)
    own, others = levels[a], levels[start:]
    for i in range(len(row)):
        lower, higher = min(own, others[i]), max(own, others[i])
        beyond = row[i] - (higher - lower)
        row[i] = higher + (beyond * (beyond / row[i]) / 4 if beyond > 0 else 0.0)


@loop
def _list_edges(
    axes: Array, levels: Array, stops: Array, limit: float, row: Array, ends: Array, squared: Array
) -> int:
    count = 0
    for a in range(len(stops)):
        later = row[: stops[a] - a - 1]
        if count + len(later) >= len(squared):
            return -1
        _squared_radii(axes, levels, a, a + 1, later)
        for i in range(len(later)):
            if later[i] <= limit:
                ends[count, 0], ends[count, 1], squared[count] = a, a + 1 + i, later[i]
                count += 1
    return count


@loop
def _cover(
    axes: Array, order: Array, starts: Array, stops: Array, limit: float, pairs: float, row: Array,
    gaps: Array, kept: Array,
) -> bool:  # fmt: skip
    """Keep, in `order`, each point that none kept so far covers, unless that takes over `pairs`.

    `gaps` is each point's squared distance to those kept.
    """
    for a in order:
        if gaps[a] > limit:
            if pairs < 0:
                return False
            kept[a], near = True, gaps[starts[a] : stops[a]]
            pairs -= len(near)
            squared_distances(axes, axes[:, a], starts[a], row[: len(near)])
            for i in range(len(near)):
                near[i] = min(near[i], row[i])
    return True
