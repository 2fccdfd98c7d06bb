"""The exact components and holes of a union of discs, as all of them grow by the power distance.

At level α a disc of radius r has the radius √(r² + α), so the discs as given are level 0. The
uncovered ground is a graph on the triangles of the weighted Delaunay mesh. As the level falls,
each edge opens in turn: one that joins two holes is where a loop was born, and by duality any
other is where two components met.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from topo_motion.arrays import Array, roots
from topo_motion.compiled import in_parallel
from topo_motion.topology.delaunay import FRAME, Mesh, following, inserted, triangulate
from topo_motion.topology.predicates import strict_inner, strict_loop

_PER_THREAD = 10_000  # triangles; fewer do not pay for starting a thread


class Discs:
    """Open discs round `points` (n, 2). Levels are in squared units of length.

    Each triangle has a *pole*, the point of equal power to its three discs. A hole is named by
    its deepest triangle; 0 names the ground outside.
    """

    def __init__(self, points: Array, radii: Array, mesh: Mesh | None = None) -> None:
        self.points, self.radii = points, radii
        self.mesh = mesh = mesh or triangulate(points, radii)
        count, area = len(mesh.corner) // 4, mesh.step**2
        #: The level at which each triangle's pole is covered.
        self.depths, self._poles = np.empty(count), np.zeros((count, 2))
        self._levels, critical = np.empty(4 * count), np.zeros(4 * count, bool)
        measures = self.depths, self._poles, self._levels, critical
        in_parallel(partial(_measure, mesh.discs, mesh.corner, *measures), count, _PER_THREAD)
        parent = np.arange(count, dtype=np.uint32)
        ends, levels = np.empty((2 * count, 2), np.uint32), np.empty(2 * count)
        edges = _list_edges(mesh.twin, self.depths, self._levels, critical, parent, ends, levels)
        self.depths *= area
        #: For each triangle, the one that is reached by going ever deeper.
        self.basins = parent.copy()
        order = np.argsort(levels[:edges])
        levels, pairs = levels[order] * area, np.zeros((edges, 2), np.uint32)
        _join_holes(ends.take(order, axis=0), parent, self.depths, pairs)
        is_loop = pairs[:, 0] > 0
        #: The level at which each two components meet.
        self.merges = levels[~is_loop]
        #: For each hole: the level of its birth, its name, and the deeper hole that it split from.
        self.births = levels[is_loop]
        self.holes, self.elders = np.ascontiguousarray(pairs.compress(is_loop, axis=0).T, np.intp)

    def resized(self, radii: Array) -> Discs:
        """With these radii. If none is smaller, only the discs that grew are inserted."""
        if (radii < self.radii).any():
            return Discs(self.points, radii)
        rows = np.flatnonzero(radii > self.radii)
        return Discs(self.points, radii, inserted(self.mesh, self.points, radii, rows))

    @property
    def levels(self) -> Array:
        """The level at which the discs of each side meet, or infinity if a third lies between."""
        return np.maximum(self._levels, self._levels.take(self.mesh.twin)) * self.mesh.step**2

    @property
    def betti(self) -> tuple[int, int]:
        """Components and loops at level 0."""
        loops = (self.births < 0) & (self.depths[self.holes] >= 0)
        return 1 + int(np.count_nonzero(self.merges >= 0)), int(np.count_nonzero(loops))

    def corners(self, triangles: Array) -> Array:
        """The discs (3, m) of these triangles, as rows of `points`; -1 at the frame."""
        return self.mesh.rows.take(self.mesh.corner.take(4 * triangles + np.arange(3)[:, None]))

    def poles(self, triangles: Array) -> Array:
        return self._poles[triangles] * self.mesh.step + self.mesh.origin

    def hole_of_each(self, joined: Array) -> Array:
        """For each triangle its hole, once the `joined` of `holes` count as part of their elder."""
        parent = np.arange(len(self.basins))
        parent[self.holes[joined]] = self.elders[joined]
        return roots(parent).take(self.basins)


@strict_inner
def root(parent: Array, item: int) -> int:
    """The representative of `item` in a union-find forest."""
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item


@strict_loop
def _measure(
    discs: Array, corner: Array, depths: Array, poles: Array, levels: Array, critical: Array,
    start: int, stop: int,
) -> None:  # fmt: skip
    """Find each triangle's pole and each side's level, and which sides change the topology."""
    for triangle in range(start, stop):
        first, shortest = 4 * triangle, math.inf
        at_frame = min(corner[first], corner[first + 1], corner[first + 2]) < FRAME
        depths[triangle] = levels[first + 3] = math.inf
        for side in range(first, first + 3):
            after, levels[side] = following(side), math.inf
            a, b, c = corner[side], corner[after], corner[following(after)]
            if a < FRAME or b < FRAME:
                continue
            ux, uy = discs[b, 0] - discs[a, 0], discs[b, 1] - discs[a, 1]
            vx, vy = discs[c, 0] - discs[a, 0], discs[c, 1] - discs[a, 1]
            length, r = ux * ux + uy * uy, discs[a, 2]
            shift = (r - discs[b, 2]) * (r + discs[b, 2]) / length
            share = (1 + shift) / 2  # how far from a to b the two have equal power
            level = share * share * length - r * r
            beyond = vx * (vx - ux) + vy * (vy - uy) - shift * (ux * vx + uy * vy)
            beyond += (r - discs[c, 2]) * (r + discs[c, 2])
            if beyond >= 0 or at_frame:
                levels[side], critical[side] = level, abs(shift) < 1
            if length < shortest and not at_frame:  # which gives even a needle its true area
                height = beyond / (2 * max(ux * vy - uy * vx, 1.0))
                shortest, depths[triangle] = length, level + height * height * length
                poles[triangle, 0] = discs[a, 0] + share * ux - height * uy
                poles[triangle, 1] = discs[a, 1] + share * uy + height * ux


@strict_loop
def _list_edges(
    twin: Array, depths: Array, levels: Array, critical: Array, parent: Array, ends: Array,
    at: Array,
) -> int:  # fmt: skip
    """Count the edges that change the topology, and list the basins beside each and its level.

    A triangle whose pole lies beyond one of its sides belongs to the basin beyond that side.
    """
    for triangle in range(1, len(parent)):
        way_out = 0 if depths[triangle] == math.inf else triangle
        for side in range(4 * triangle, 4 * triangle + 3 * (way_out > 0)):
            if levels[side] == math.inf and root(parent, twin[side] >> 2) != triangle:
                way_out = np.int64(twin[side] >> 2)  # type: ignore[assignment]
        parent[triangle] = way_out
    for triangle in range(len(parent)):
        parent[triangle] = root(parent, triangle)
    count = 0
    for side in range(len(twin)):
        other = twin[side]
        # Always writing, and advancing on a hit, avoids a branch that cannot be predicted.
        ends[count, 0], ends[count, 1] = parent[side >> 2], parent[other >> 2]
        at[count] = max(levels[side], levels[other])
        count += critical[side] & critical[other] & (side > other)
    return count


@strict_loop
def _join_holes(ends: Array, parent: Array, depths: Array, pairs: Array) -> None:
    """Open the edges from the last to the first; where two holes meet, the shallower one ends."""
    for edge in range(len(ends) - 1, -1, -1):
        a, b = root(parent, ends[edge, 0]), root(parent, ends[edge, 1])
        if a != b:
            if depths[a] > depths[b]:
                a, b = b, a
            parent[a], pairs[edge, 0], pairs[edge, 1] = b, a, b
