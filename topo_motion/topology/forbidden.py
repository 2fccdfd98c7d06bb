"""Regions that a support must not touch, and the exact distance to them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from topo_motion.arrays import Array, as_points
from topo_motion.compiled import in_parallel, inline, inner, loop
from topo_motion.density.boxes import LEAF, MAX_DEPTH, box_tree, squared_gap
from topo_motion.errors import InputError, LearningError

_QUERIES_PER_THREAD = 2000


@dataclass(frozen=True, eq=False)
class Forbidden:
    """A union of closed regions, built by the class methods and joined by `+`.

    Each piece is a segment thickened by a radius. Ground that the segments wind round is inside
    too. Regions in k dimensions bear on the first k coordinates, so a polygon is a column in 3-D.
    """

    segments: Array = field(default_factory=lambda: np.empty((0, 2, 2)))  # (n, 2, k)
    radii: Array = field(default_factory=lambda: np.empty(0))

    @classmethod
    def points(cls, points: ArrayLike) -> Forbidden:
        """Single points (n, k)."""
        return cls.discs(points, 0.0)

    @classmethod
    def discs(cls, centres: ArrayLike, radii: ArrayLike) -> Forbidden:
        """Balls round `centres` (n, k), with one radius for all or one for each."""
        if np.ndim(centres) != 2:
            raise InputError("centres must have shape (n, k); write one as [[x, y]]")
        centres, sizes = as_points(centres, "centres"), as_points(np.ravel(radii), "radii")[:, 0]
        if len(sizes) not in (1, len(centres)) or np.any(sizes < 0):
            raise InputError("radii must be zero or more, one for all the centres or one for each")
        return cls(np.stack([centres, centres], axis=1), sizes * np.ones(len(centres)))

    @classmethod
    def line(cls, corners: ArrayLike) -> Forbidden:
        """A wall of no thickness through `corners` (n, 2)."""
        path = as_points(corners, "corners", 2)
        return cls._loop(np.vstack([path, path[-2:0:-1]]))  # there and back encloses nothing

    @classmethod
    def polygon(cls, outline: ArrayLike, holes: Iterable[ArrayLike] = ()) -> Forbidden:
        """The ground within `outline` (n, 2), less its `holes`. Rings may run either way."""
        rings: list[Forbidden] = []
        for ring in (outline, *holes):
            corners = as_points(ring, "a polygon's ring", 2)
            if len(corners) < 3:
                raise InputError(f"a polygon's ring has {len(corners)} corners; give it at least 3")
            x, y = (corners - corners[0]).T
            clockwise = x[:-1] @ y[1:] < x[1:] @ y[:-1]
            rings.append(cls._loop(corners if clockwise == bool(rings) else corners[::-1]))
        return cls.union(rings)

    @classmethod
    def cells(
        cls, occupied: ArrayLike, origin: ArrayLike, resolution: float, yaw: float = 0.0
    ) -> Forbidden:
        """The squares where `occupied[y, x]`, on a grid turned by `yaw` about its corner."""
        grid = np.pad(np.asarray(occupied, bool), 1).view(np.int8)
        sides = np.vstack([_borders(grid), _borders(grid.T)[:, ::-1, ::-1]])
        cos, sin = resolution * math.cos(yaw), resolution * math.sin(yaw)
        return cls(sides @ np.array([[cos, sin], [-sin, cos]]) + origin, np.zeros(len(sides)))

    @classmethod
    def union(cls, regions: Iterable[Forbidden]) -> Forbidden:
        parts = [region for region in regions if len(region.radii)] or [cls()]
        if len({part.segments.shape[2] for part in parts}) > 1:
            raise InputError("the forbidden regions differ in dimension; give them all in one")
        return cls(np.vstack([p.segments for p in parts]), np.hstack([p.radii for p in parts]))

    def __add__(self, other: Forbidden) -> Forbidden:
        return self.union([self, other])

    def distance(self, X: ArrayLike) -> Array:
        """The distance (m,) from each of `X` (m, d) to the nearest region; zero inside one."""
        k = self.segments.shape[2]
        X = as_points(X, "X", k if np.ndim(X) == 1 and len(self.radii) else None)
        out = np.full(len(X), math.inf)
        if not len(self.radii):
            return out
        if X.shape[1] < k:
            raise InputError(f"the forbidden regions have {k} dimensions; give X at least as many")
        X, tree = np.ascontiguousarray(X[:, :k]), self._tree

        def work(start: int, stop: int) -> None:
            _distances(*tree, X[start:stop], np.empty(MAX_DEPTH, np.int64), out[start:stop])

        in_parallel(work, len(X), _QUERIES_PER_THREAD)
        return out

    def cap(self, X: ArrayLike) -> float:
        """The largest bandwidth at which the open balls round `X` touch no region."""
        distances = self.distance(X)
        inside = np.flatnonzero(distances == 0)
        if len(inside):
            where = ", ".join(f"{v:.9g}" for v in np.reshape(X, (len(distances), -1))[inside[0]])
            raise LearningError(
                f"{len(inside):,} of {len(distances):,} samples lie in a forbidden region, the "
                f"first at ({where}); check the region and its frame, or remove those samples"
            )
        return float(distances.min(initial=math.inf)) * (1 - 1e-9)  # rounding must not touch one

    @classmethod
    def _loop(cls, corners: Array) -> Forbidden:
        return cls(np.stack([corners, np.roll(corners, -1, axis=0)], 1), np.zeros(len(corners)))

    @cached_property
    def _tree(self) -> tuple[Array, Array, Array]:
        order, boxes = box_tree(self.segments, self.radii)
        return self.segments[order], self.radii[order], boxes


def _borders(grid: Array) -> Array:
    """The longest straight sides along x, (n, 2, 2), each with occupied cells on its left."""
    steps = np.diff(grid, axis=0)
    y, x = np.nonzero(steps[:, 1:] != steps[:, :-1])
    direction = steps[y[:-1], x[:-1] + 1]
    turns = np.column_stack([x, y])
    sides = np.stack([turns[:-1], turns[1:]], axis=1)
    return np.vstack([sides[direction > 0], sides[direction < 0, ::-1]])


@loop
def _distances(
    segments: Array, radii: Array, boxes: Array, X: Array, stack: Array, out: Array
) -> None:
    leaves = len(boxes) // 2
    for q in range(len(X)):
        x, best, stack[0], waiting = X[q], math.inf, 1, 1
        while waiting and best > 0:
            waiting -= 1
            node = stack[waiting]
            if squared_gap(boxes[node], x) >= best * best:
                continue
            if node < leaves:  # the nearer child is looked at first
                right = squared_gap(boxes[2 * node + 1], x) < squared_gap(boxes[2 * node], x)
                stack[waiting], stack[waiting + 1] = 2 * node + 1 - right, 2 * node + right
                waiting += 2
                continue
            for i in range((node - leaves) * LEAF, min((node - leaves + 1) * LEAF, len(radii))):
                best = min(best, _segment_distance(segments[i], x) - radii[i])
        inside = best <= 0 or (len(x) == 2 and _winding(segments, boxes, x, stack) != 0)
        out[q] = 0.0 if inside else best


@inner
def _winding(segments: Array, boxes: Array, x: Array, stack: Array) -> int:
    """How often the segments go round `x`, counted on a ray towards greater x."""
    leaves, turns, stack[0], waiting = len(boxes) // 2, 0, 1, 1
    while waiting:
        waiting -= 1
        node = stack[waiting]
        if not (boxes[node, 0, 1] <= x[1] <= -boxes[node, 1, 1] and x[0] <= -boxes[node, 1, 0]):
            continue
        if node < leaves:
            stack[waiting], stack[waiting + 1] = 2 * node, 2 * node + 1
            waiting += 2
            continue
        for i in range((node - leaves) * LEAF, min((node - leaves + 1) * LEAF, len(segments))):
            a, b = segments[i, 0], segments[i, 1]
            rise = int(b[1] > x[1]) - int(a[1] > x[1])
            side = (b[0] - a[0]) * (x[1] - a[1]) - (b[1] - a[1]) * (x[0] - a[0])
            turns += rise * (rise * side > 0)
    return turns


@inline
def _segment_distance(segment: Array, x: Array) -> float:
    along = length = total = 0.0
    for axis in range(len(x)):
        step = segment[1, axis] - segment[0, axis]
        along += step * (x[axis] - segment[0, axis])
        length += step * step
    share = min(along / length, 1.0) if along > 0 else 0.0
    for axis in range(len(x)):
        total += (x[axis] - segment[0, axis] - share * (segment[1, axis] - segment[0, axis])) ** 2
    return math.sqrt(total)
