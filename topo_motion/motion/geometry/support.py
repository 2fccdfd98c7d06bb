"""The geometry of the support: its edge, distances to it, and the way in from outside."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from topo_motion.arrays import Array, directions, lengths
from topo_motion.density.index import Index, build_index
from topo_motion.errors import InputError
from topo_motion.motion.geometry.confinement import Fence, allowed
from topo_motion.motion.geometry.edges import SPACING, Edge, trace_edge

_ELBOW_ROOM = 0.25  # radii beyond a clearance, so that paths need not graze the fence


class Support:
    """The open balls of `index`."""

    def __init__(self, index: Index) -> None:
        self.index, self.centres, self.radius = index, index.points, index.radius
        self.planar = self.centres.shape[1] == 2

    @cached_property
    def from_above(self) -> Support:
        """Its shadow on the plane of the first two coordinates."""
        if self.planar:
            return self
        if self.centres.shape[1] < 2:
            raise InputError("this model has one coordinate, and a map needs two; use `contains`")
        return Support(build_index(np.ascontiguousarray(self.centres[:, :2]), self.radius)[0])

    @cached_property
    def edge(self) -> Edge:
        return trace_edge(self.centres, self.radius)

    @cached_property
    def _centre_tree(self) -> Any:
        return tree(self.centres)

    @cached_property
    def _corner_tree(self) -> Any:
        return tree(self.edge.points[self.edge.bounds[:-1]])

    @cached_property
    def _edge_tree(self) -> Any:
        return tree(self.edge.points)

    def edge_distance(self, x: Array) -> Array:
        """Positive inside. Exact outside and in the plane; otherwise never too large."""
        distance, nearest = self._centre_tree.query(np.clip(x, -1e150, 1e150))
        depth = self.radius - distance
        if self.planar:
            # The way out is straight from the nearest centre or, if that is covered, by a corner.
            inside = np.flatnonzero(depth > 0)
            centres = self.centres[nearest[inside]]
            exits = centres + self.radius * directions(x[inside] - centres)
            covered = inside[self._centre_tree.query(exits)[0] < self.radius * (1 - 1e-9)]
            depth[covered] = np.maximum(self._corner_tree.query(x[covered])[0], depth[covered])
        return depth

    def fence(self, clearance: float) -> Fence:
        if clearance == 0:
            return Fence(self.index, self.index, 0.0)
        if not self.planar:
            smaller = self.index._replace(radius=max(self.radius - clearance, 1e-9 * self.radius))
            return Fence(smaller, smaller, 0.0)
        # The edge between two of its points is at most half their spacing from one of them.
        clearance = float(np.hypot(clearance, SPACING * self.radius / 2))
        return Fence(
            self.index, build_index(self.edge.points, clearance + self.radius)[0], clearance
        )

    def eased_in(self, x: Array, clearance: float) -> Array:
        """`x`, moved from the edge towards room for `clearance`, as far as the width allows."""
        wanted = clearance + _ELBOW_ROOM * self.radius
        if not self.planar or wanted <= self.radius:  # every centre has that much
            return x
        edge, x = self._edge_tree, x.copy()
        for share in (1.0, 0.5, 0.5, 0.25):
            depth, nearest = edge.query(x)
            tight = np.flatnonzero(depth < wanted)
            inward = directions(x[tight] - self.edge.points[nearest[tight]])
            trials = x[tight] + share * (wanted - depth[tight, None]) * inward
            deeper = edge.query(trials)[0] > depth[tight]
            x[tight[deeper]] = trials[deeper]
        return x

    def move_inside(self, x: Array, fence: Fence, refuges: Any) -> tuple[Array, Array]:
        """Each of `x` taken towards the nearest of `refuges`, a tree, until `fence` allows it.

        Also returns which could be.
        """
        shares = np.linspace(0, 1, 41)[1:, None]
        targets = refuges.data[refuges.query(np.clip(x, -1e150, 1e150))[1]]
        far = np.maximum(lengths(targets - x) / (self.radius + 2 * fence.clearance), 1)
        trials = targets[:, None] + (1 - shares) * ((x - targets) / far[:, None])[:, None]
        flat = trials.reshape(-1, x.shape[1])
        fits = allowed(fence, flat, flat).reshape(len(x), -1)
        first = np.arange(len(x)), fits.argmax(axis=1)
        return trials[first], fits[first]


def tree(points: Array) -> Any:
    from scipy.spatial import cKDTree

    return cKDTree(points, balanced_tree=False)
