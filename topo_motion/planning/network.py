"""The lanes between junctions, as the arrays that routes and rollouts read."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from topo_motion.arrays import Array, directions, kd_tree, lengths, ragged_range
from topo_motion.motion.confinement import Region, allowed
from topo_motion.motion.support import Support
from topo_motion.planning.areas import straight_links, whole_areas
from topo_motion.planning.lanes import Arcs, Vertices
from topo_motion.planning.pruning import contract, pruned
from topo_motion.topology.forbidden import Forbidden

CRAWL = 0.1  # of a lane's mean speed; no path is planned slower, so none waits at a stop
_DEAD_END = 0.45  # of its passes, for which a lane counts if no way goes on from it for ever
_CLOSED = 1e-6  # the same, for a lane that is closed further on
_PROBES = 4  # places on each step at which the room round it is measured
_EASE = 0.5  # spreads beyond a clearance, so that paths need not graze it


@dataclass(frozen=True, eq=False)
class Network:
    """Each lane is a range of rows, both its junctions included. Lanes are in order of `starts`.

    The step from a row to the next belongs to that row; a lane's last row has a step of nothing.
    """

    points: Array  # (n, k)
    speeds: Array
    free_speeds: Array
    spreads: Array
    open: Array
    bounds: Array  # where each lane starts, and last the number of rows
    starts: Array  # the junction at which each lane starts
    ends: Array
    passes: Array  # of each lane; zero for a straight link across an open area
    support: Support
    clearance: float = 0.0
    avoid: Forbidden | None = None
    parent: Network | None = None  # the same with no clearance, and nothing avoided

    @classmethod
    def of(cls, vertices: Vertices, arcs: Arcs, support: Support) -> Network:
        arcs = pruned(vertices, arcs, support)
        is_open = whole_areas(vertices.points, vertices.open, support)
        edge = is_open[arcs.tails] != is_open[arcs.heads]
        gates = np.where(is_open[arcs.tails], arcs.tails, arcs.heads)[edge]
        within = np.unique(arcs.tails[is_open[arcs.tails]])
        a, b = straight_links(vertices.points, vertices.spreads, within, gates, support).T
        arcs = Arcs(
            np.r_[arcs.tails, a, b], np.r_[arcs.heads, b, a], np.r_[arcs.passes, 0 * a, 0 * a]
        )
        vertices = vertices._replace(open=is_open)
        lanes = contract(arcs, len(vertices.points))
        rows = np.insert(arcs.tails[lanes.arcs], lanes.bounds[1:], lanes.ends)
        bounds, passes = lanes.bounds + np.arange(len(lanes.bounds)), lanes.means(arcs.passes)
        junctions = np.unique(np.r_[lanes.starts, lanes.ends], return_inverse=True)[1]
        points, _, speeds, free, spreads, is_open = (each[rows] for each in vertices)
        means = np.repeat(np.add.reduceat(free, bounds[:-1]) / np.diff(bounds), np.diff(bounds))
        speeds, free = (
            np.maximum(v, CRAWL * np.maximum(means, CRAWL * free.max())) for v in (speeds, free)
        )
        starts, ends = junctions.reshape(2, -1)
        return cls(points, speeds, free, spreads, is_open, bounds, starts, ends, passes, support)

    def reversed(self) -> Network:
        order = np.argsort(self.ends, kind="stable")
        sizes = np.diff(self.bounds)[order]
        lane, place = ragged_range(sizes)
        rows = self.bounds[order + 1][lane] - 1 - place
        columns = (
            each[rows] for each in (self.points, self.speeds, self.free_speeds, self.spreads)
        )
        lanes = np.r_[0, np.cumsum(sizes)], self.ends[order], self.starts[order], self.passes[order]
        return Network(*columns, self.open[rows], *lanes, self.support)  # type: ignore[call-arg]

    def restricted(self, clearance: float, avoid: Forbidden | None) -> Network:
        """The same lanes, kept `clearance` from the edge and closed where they meet `avoid`."""
        points = self.points
        if clearance:
            points = self.support.eased_in(points, clearance + _EASE * self.spreads)
        return replace(self, points=points, clearance=clearance, avoid=avoid, parent=self)

    @property
    def unrestricted(self) -> Network:
        return self.parent or self

    @cached_property
    def top_speed(self) -> float:
        return float(self.speeds.max())

    @cached_property
    def mean_speed(self) -> float:
        return float(self.steps.sum() / (self.steps / self.speeds).sum())

    @cached_property
    def lanes(self) -> Array:
        """The lane of each row."""
        return np.repeat(np.arange(len(self.starts)), np.diff(self.bounds))

    @cached_property
    def moves(self) -> Array:
        moves = np.diff(self.points, axis=0, append=self.points[-1:])
        moves[self.bounds[1:] - 1] = 0
        return moves

    @cached_property
    def steps(self) -> Array:
        return lengths(self.moves)

    @cached_property
    def headings(self) -> Array:
        return directions(self.moves)

    @cached_property
    def first_out(self) -> Array:
        """The first lane that starts at each junction, and last the number of lanes."""
        return np.searchsorted(self.starts, np.arange(max(self.starts.max(), self.ends.max()) + 2))

    @cached_property
    def region(self) -> Region:
        return self.support.region(self.clearance)

    @cached_property
    def _rooms(self) -> tuple[Array, Array]:
        """The least distance from each row's step to the edge, and to what is avoided."""
        shares = (np.arange(_PROBES) + 0.5)[:, None, None] / _PROBES
        places = (self.points + shares * self.moves).reshape(-1, self.points.shape[1])
        away = self.avoid.distance(places) if self.avoid else np.full(len(places), np.inf)
        edge, away = (
            each.reshape(_PROBES, -1).min(axis=0) - self.steps / (2 * _PROBES) - self.clearance
            for each in (self.support.edge_distance(places), away)
        )
        return edge - self.support.edge_error, away

    @cached_property
    def room(self) -> Array:
        """How far a path may stray from the steps into and out of each row, for certain."""
        room = np.minimum(*self._rooms)
        before = np.roll(room, 1)
        arriving = np.full(len(self.first_out), np.inf)
        np.minimum.at(arriving, self.ends, room[self.bounds[1:] - 2])
        before[self.bounds[:-1]] = arriving[self.starts]
        return np.minimum(room, before)

    @cached_property
    def closed(self) -> Array:
        """Whether each row's step is barred."""
        if not self.clearance and self.avoid is None:
            return np.zeros(len(self.points), bool)
        fits = allowed(self.region, self.points, self.points + self.moves)
        return ~fits | (self._rooms[1] < _EASE * self.spreads)

    @cached_property
    def closures(self) -> Array:
        """How many steps before each row are barred."""
        return np.r_[0, np.cumsum(self.closed)]

    @cached_property
    def clock(self) -> Array:
        """Seconds before each row, at the speed of free flow."""
        return np.r_[
            0, np.cumsum(2 * self.steps / (self.free_speeds + np.roll(self.free_speeds, -1)))
        ]

    @cached_property
    def seconds(self) -> Array:
        """To drive each lane; infinite if it is barred."""
        return np.where(
            np.diff(self.closures[self.bounds]), np.inf, np.diff(self.clock[self.bounds])
        )

    @cached_property
    def shares(self) -> Array:
        """The share of the flow from its junction that takes each lane."""
        goes_on = np.ones(len(self.starts), bool)
        ways = np.bincount(self.starts, minlength=len(self.first_out))
        arriving = np.argsort(self.ends, kind="stable")
        first_in = np.searchsorted(self.ends[arriving], np.arange(len(ways) + 1))
        waiting = np.flatnonzero(ways == 0).tolist()
        while waiting:
            junction = waiting.pop()
            for lane in arriving[first_in[junction] : first_in[junction + 1]]:
                goes_on[lane], ways[self.starts[lane]] = False, ways[self.starts[lane]] - 1
                waiting += [self.starts[lane]] * int(ways[self.starts[lane]] == 0)
        weights = (self.passes + _CLOSED**2) * np.where(goes_on, 1, _DEAD_END)
        weights *= np.where(np.isinf(self.seconds), _CLOSED, 1)
        return weights / np.bincount(self.starts, weights)[self.starts]

    @cached_property
    def driven_rows(self) -> Array:
        """Those with a step along a lane that was driven."""
        return np.flatnonzero((self.steps > 0) & (self.passes[self.lanes] > 0))

    @cached_property
    def tree(self) -> Any:
        """Of the middles of those steps."""
        return kd_tree((self.points + self.moves / 2)[self.driven_rows])
