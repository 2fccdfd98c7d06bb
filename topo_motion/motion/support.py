"""The geometry of the support: its edge, distances to it, and the way in from outside."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from topo_motion.arrays import Array, directions, dots, hashed, kd_tree, lengths
from topo_motion.density.index import Index, build_index
from topo_motion.errors import InputError
from topo_motion.motion.confinement import Interior, Region, allowed, fill_slots, move_in
from topo_motion.topology.boundary import ARC_STEP, Boundary, trace_boundary
from topo_motion.topology.discs import Discs

_NEAREST = 3  # points of the edge, or centres, among which the nearest arc or ball is sought
FARTHEST = 1e150  # the square of a larger coordinate overflows


class Support:
    """The open balls of `index`, whose typical radius is `radius`."""

    def __init__(self, index: Index, radius: float) -> None:
        self.index, self.centres, self.radii, self.radius = index, index.points, index.radii, radius
        self.planar = self.centres.shape[1] == 2

    @property
    def from_above(self) -> Support:
        """Its shadow on the plane of the first two coordinates."""
        return self if self.planar else self._shadow  # to cache itself would be a reference cycle

    @cached_property
    def _shadow(self) -> Support:
        if self.centres.shape[1] < 2:
            raise InputError("this model has one coordinate, and a map needs two; use `contains`")
        return Support(build_index(self.centres[:, :2].copy(), self.radii)[0], self.radius)

    @cached_property
    def edge(self) -> Boundary:
        return trace_boundary(Discs(self.centres, self.radii))

    @cached_property
    def _centre_tree(self) -> Any:
        return kd_tree(self.centres)

    @cached_property
    def _edge_tree(self) -> Any:
        return kd_tree(self.edge.points)

    @cached_property
    def edge_error(self) -> float:
        """The most by which `edge_distance` is too large: the sagitta of a step of an arc."""
        return float(self.radii.max()) * ARC_STEP**2 / 8 * self.planar

    def contains(self, x: Array) -> Array:
        return allowed(self.region(0.0), x, x)

    def edge_distance(self, x: Array) -> Array:
        """Positive inside. Beyond the plane it is the depth in one ball, so never too large."""
        x = np.clip(x, -FARTHEST, FARTHEST)
        if not self.planar:
            return self._deepest_ball(x)[1]
        edge, (distances, near) = self.edge, self._edge_tree.query(x, _NEAREST)
        nearest = distances[:, 0]
        for point in near.T:  # between two points of an arc, the arc itself is nearer
            radii, normals = edge.radii[point], edge.outward[point]
            spokes = x - edge.points[point] + radii[:, None] * normals
            turn = normals[:, 0] * spokes[:, 1] - normals[:, 1] * spokes[:, 0]
            arc = np.searchsorted(edge.bounds, point, "right")
            goes_on = np.where(turn > 0, point + 1 < edge.bounds[arc], point > edge.bounds[arc - 1])
            other = edge.outward[point + np.where(turn > 0, 1, -1) * goes_on]
            on_arc = goes_on & (dots(directions(spokes), normals) > dots(other, normals))
            nearest = np.where(on_arc, np.minimum(nearest, abs(lengths(spokes) - radii)), nearest)
        return np.where(self.contains(x), nearest, -nearest)

    def around(self, x: Array, reach: float) -> Support:
        """A part that is the same as the whole within `reach` of `x`, and far quicker to trace."""
        near = build_index(x, self.radii.max() + reach)[0]
        rows = np.flatnonzero(allowed(Region(near, near, 0.0), self.centres, self.centres))
        return Support(build_index(self.centres[rows], self.radii[rows])[0], self.radius)

    def grown(self, by: float) -> Support:
        return Support(build_index(self.centres, self.radii + by)[0], self.radius + by)

    def region(self, clearance: float) -> Region:
        if clearance == 0:
            return Region(self.index, self.index, 0.0)
        if not self.planar:
            radii = np.maximum(self.radii - clearance, 1e-9 * self.radii)
            smaller = self.index._replace(radii=radii, scales=radii**-2.0)
            return Region(smaller, smaller, 0.0)
        # The edge between two of its points is at most half their spacing from one of them.
        reach = np.hypot(clearance, ARC_STEP * self.edge.radii / 2) + self.radius
        return Region(self.index, build_index(self.edge.points, reach)[0], self.radius)

    @cached_property
    def interior(self) -> Interior:
        """Settles most tests of a segment far sooner than all the balls do."""
        some = self.centres[one_a_cell(self.centres, self.radii, self.radii)]
        slots, k = 4 << len(some).bit_length(), some.shape[1]
        interior = Interior(np.zeros((slots, k + 1)), 1 / self.radius)
        depths = np.maximum(self.edge_distance(some) - self.edge_error, 0)
        fill_slots(interior, some, depths, np.empty(k), np.full(slots, -np.inf))
        return interior

    def eased_in(self, x: Array, depth: Array) -> Array:
        """`x`, which is inside, moved from the edge towards `depth` as far as the width allows."""
        if not self.planar:
            return x
        edge, x = self._edge_tree, x.copy()
        for share in (1.0, 0.5, 0.5, 0.25):
            room, nearest = edge.query(x)
            tight = np.flatnonzero(room < depth)
            inward = directions(x[tight] - self.edge.points[nearest[tight]])
            trials = x[tight] + share * (depth - room)[tight, None] * inward
            deeper = self.edge_distance(trials) > room[tight]
            x[tight[deeper]] = trials[deeper]
        return x

    def nearest_inside(
        self, x: Array, region: Region, targets: Array | None
    ) -> tuple[Array, Array]:
        """Each of `x` taken towards its target, or the nearest ball, until `region` allows it.

        Also returns which could be.
        """
        x = np.clip(x, -FARTHEST, FARTHEST)
        targets = self.centres[self._deepest_ball(x)[0]] if targets is None else targets
        inside, fits = np.empty_like(x), np.empty(len(x), bool)
        move_in(region, x, targets, inside, fits)
        return inside, fits

    def _deepest_ball(self, x: Array) -> tuple[Array, Array]:
        count = min(_NEAREST**2, len(self.radii))
        distances, near = (a.reshape(-1, count) for a in self._centre_tree.query(x, count))
        depths = self.radii[near] - distances
        best = np.arange(len(x)), depths.argmax(axis=1)
        return near[best], depths[best]


def one_a_cell(points: Array, sizes: Array, merits: Array) -> Array:
    """The row of most merit in each grid cell, whose side is a half to all of a point's size."""
    sides = 2 ** np.floor(np.log2(sizes))
    keys, order = hashed(sides, *np.floor(points / sides[:, None]).T), np.argsort(-merits)
    return order[np.unique(keys[order], return_index=True)[1]]
