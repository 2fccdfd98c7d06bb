"""The lanes between junctions, as the arrays that routes and rollouts read."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from topo_motion.arrays import Array, directions, lengths, ragged_range
from topo_motion.motion.confinement import Region, allowed
from topo_motion.motion.support import Support, tree
from topo_motion.planning.lanes import Arcs, Vertices
from topo_motion.topology.forbidden import Forbidden

CRAWL = 0.1  # of a lane's mean speed; no path is planned slower, so none waits at a stop
_STUB = 10.0  # spreads; a shorter dead end at a junction is where a log began or ended
_LINK = 12.0  # spreads; how far a straight link across an open area reaches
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
        arcs = _without_stubs(vertices, arcs)
        links = _open_links(vertices, arcs, support)
        arcs = Arcs(*map(np.concatenate, zip(arcs, links, strict=True)))
        rows, bounds, passes = _contract(arcs, len(vertices.points))
        junctions = np.unique(rows[np.r_[bounds[:-1], bounds[1:] - 1]], return_inverse=True)[1]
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
        return tree((self.points + self.moves / 2)[self.driven_rows])


def _contract(arcs: Arcs, count: int) -> tuple[Array, Array, Array]:
    """The vertices of each lane in turn, where each lane starts, and its mean number of passes."""
    ins, outs = (np.bincount(each, minlength=count) for each in (arcs.heads, arcs.tails))
    is_junction = ((ins != 1) | (outs != 1)).tolist()
    following = np.zeros(count, np.int64)
    following[arcs.tails] = np.arange(len(arcs.tails))
    tails, heads, passes, after = (each.tolist() for each in (*arcs, following))
    lanes, seen = [], [False] * len(tails)
    # A ring with no junction gets one where it is first met.
    for arc in np.argsort(~np.array(is_junction)[arcs.tails], kind="stable").tolist():
        if seen[arc]:
            continue
        lane, total, is_junction[tails[arc]] = [tails[arc]], 0.0, True
        while True:
            lane.append(heads[arc])
            seen[arc], total = True, total + passes[arc]
            if is_junction[heads[arc]]:
                break
            arc = after[heads[arc]]
        lanes.append((lane, total / (len(lane) - 1)))
    lines, means = zip(*sorted(lanes), strict=True)
    return (
        np.concatenate(lines),
        np.r_[0, np.cumsum([len(line) for line in lines])],
        np.array(means),
    )


def _without_stubs(vertices: Vertices, arcs: Arcs) -> Arcs:
    count = len(vertices.points)
    rows, bounds, _ = _contract(arcs, count)
    ins, outs = (np.bincount(each, minlength=count) for each in (arcs.heads, arcs.tails))
    first, last = rows[bounds[:-1]], rows[bounds[1:] - 1]
    steps = np.append(lengths(np.diff(vertices.points[rows], axis=0)), 0) / vertices.spreads[rows]
    steps[bounds[1:] - 1] = 0
    sizes = np.add.reduceat(steps, bounds[:-1])
    # Of the ways on from a junction, the longest always stays.
    longest_out, longest_in = np.zeros((2, count))
    ends = sizes + _STUB * (outs[last] > 0), sizes + _STUB * (ins[first] > 0)
    np.maximum.at(longest_out, first, ends[0])
    np.maximum.at(longest_in, last, ends[1])
    stub = (outs[last] == 0) & (ends[0] < longest_out[first])
    stub |= (ins[first] == 0) & (ends[1] < longest_in[last])
    doomed = np.repeat(stub & (sizes < _STUB), np.diff(bounds))
    doomed[bounds[1:] - 1] = False
    at = np.flatnonzero(doomed)
    kept = ~np.isin(arcs.tails * count + arcs.heads, rows[at] * count + rows[at + 1])
    return Arcs(*(each[kept] for each in arcs))


def _open_links(vertices: Vertices, arcs: Arcs, support: Support) -> Arcs:
    """Straight links, both ways, among the gates of open areas and waypoints within them."""
    is_open, points = vertices.open, vertices.points
    gates = is_open[arcs.tails] != is_open[arcs.heads]
    gates = np.where(is_open[arcs.tails], arcs.tails, arcs.heads)[gates]
    within = np.unique(arcs.tails[is_open[arcs.tails]])
    if not len(within):
        return Arcs(within, within, np.zeros(0))
    reach = _LINK * float(np.median(vertices.spreads[within]))
    cells = np.unique(np.floor(3 * points[within] / reach), axis=0, return_index=True)[1]
    stops = np.unique(np.r_[gates, within[cells]])
    pairs = stops[tree(points[stops]).query_pairs(reach, output_type="ndarray")]
    a, b = pairs[allowed(support.region(0.0), points[pairs[:, 0]], points[pairs[:, 1]])].T
    return Arcs(np.r_[a, b], np.r_[b, a], np.zeros(2 * len(a)))
