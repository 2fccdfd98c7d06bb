"""From arcs to lanes between junctions, without those that add nothing to the graph."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array, kd_tree, lengths
from topo_motion.motion.confinement import allowed
from topo_motion.motion.support import Support
from topo_motion.planning.lanes import Arcs, Vertices

_STUB = 10.0  # spreads; a shorter dead end at a junction is where a log began or ended
_MINOR = 5.0  # times fewer passes than a lane in view of it has
_IN_VIEW = 0.8  # of a minor lane, from which only support lies between the two
_VIEW = 30.0  # spreads, as far as which a lane is in view
_DETOUR = 1.15  # times as long, and a stub's length more; a minor lane that saves less is dropped

_Graph = dict[int, list[tuple[int, float, int]]]  # from a junction: the next, the length, the lane


class Lanes(NamedTuple):
    arcs: Array  # those of each lane in turn
    bounds: Array  # where each lane starts among them, and last their number
    starts: Array  # the vertex at which each starts; rising
    ends: Array

    def means(self, values: Array) -> Array:
        """Of a value for each arc."""
        return np.add.reduceat(values[self.arcs], self.bounds[:-1]) / np.diff(self.bounds)


def contract(arcs: Arcs, count: int) -> Lanes:
    """Join arcs where one alone leads to one other. A ring gets a junction at its first arc."""
    ins, outs = (np.bincount(each, minlength=count) for each in (arcs.heads, arcs.tails))
    is_junction = (ins != 1) | (outs != 1)
    following = np.zeros(count, np.int64)
    following[arcs.tails] = np.arange(len(arcs.tails))
    after = np.where(is_junction[arcs.heads], -1, following[arcs.heads]).tolist()
    lanes, seen = [], [False] * len(after)
    for arc in np.argsort(~is_junction[arcs.tails], kind="stable").tolist():
        lane = []
        while arc >= 0 and not seen[arc]:
            lane.append(arc)
            seen[arc], arc = True, after[arc]
        if lane:
            lanes.append(lane)
    lanes.sort(key=lambda lane: arcs.tails[lane[0]])
    order, bounds = np.concatenate(lanes), np.cumsum([0, *map(len, lanes)])
    return Lanes(order, bounds, arcs.tails[order[bounds[:-1]]], arcs.heads[order[bounds[1:] - 1]])


def pruned(vertices: Vertices, arcs: Arcs, support: Support) -> Arcs:
    for kept in (_needed, _no_stubs):
        lanes = contract(arcs, len(vertices.points))
        steps = lengths(vertices.points[arcs.heads] - vertices.points[arcs.tails])
        sizes = lanes.means(steps) * np.diff(lanes.bounds)
        stubs = _STUB * lanes.means(vertices.spreads[arcs.tails])
        minor = lanes.means(_is_minor(vertices, arcs, support)) >= _IN_VIEW
        rows = lanes.arcs[np.repeat(kept(lanes, sizes, stubs, minor), np.diff(lanes.bounds))]
        arcs = Arcs(*(each[rows] for each in arcs))
    return arcs


def _is_minor(vertices: Vertices, arcs: Arcs, support: Support) -> Array:
    x, busy = vertices.points[arcs.tails], np.flatnonzero(arcs.passes >= _MINOR)
    if not len(busy):
        return np.zeros(len(x))
    distances, nearest = kd_tree(x[busy]).query(x)
    minor = _MINOR * arcs.passes <= arcs.passes[busy[nearest]]
    minor &= distances < _VIEW * vertices.spreads[arcs.tails]
    minor[minor] = allowed(support.region(0.0), x[minor], x[busy[nearest[minor]]])
    return minor.astype(float)


def _needed(lanes: Lanes, sizes: Array, stubs: Array, minor: Array) -> Array:
    """Minor lanes stay only where they link other lanes by a way that is much shorter, or new."""
    major: _Graph = defaultdict(list)
    lesser: _Graph = defaultdict(list)
    starts, ends = lanes.starts.tolist(), lanes.ends.tolist()
    for lane, size in enumerate(sizes.tolist()):
        (lesser if minor[lane] else major)[starts[lane]].append((ends[lane], size, lane))
    entries, exits = set(lanes.ends[~minor].tolist()), set(lanes.starts[~minor].tolist())
    ways = [
        (size, start, end, way)
        for start in sorted(entries & set(lesser))
        for end, (size, way) in _shortest_ways(lesser, start, math.inf, exits).items()
        if end in exits and way
    ]
    kept = ~minor
    for size, start, end, way in sorted(ways):
        if end not in _shortest_ways(major, start, _DETOUR * size + stubs[way[0]], set()):
            for lane in (lane for lane in way if not kept[lane]):
                kept[lane] = True
                major[starts[lane]].append((ends[lane], sizes[lane], lane))
    return kept


def _shortest_ways(
    graph: _Graph, start: int, limit: float, stops: set[int]
) -> dict[int, tuple[float, tuple[int, ...]]]:
    """The length and the lanes of the way to each junction within `limit`, never past a stop."""
    found: dict[int, tuple[float, tuple[int, ...]]] = {}
    heap: list[tuple[float, int, tuple[int, ...]]] = [(0.0, start, ())]
    while heap and heap[0][0] <= limit:
        size, junction, way = heapq.heappop(heap)
        if junction not in found:
            found[junction] = size, way
            for following, more, lane in (
                () if way and junction in stops else graph.get(junction, ())
            ):
                heapq.heappush(heap, (size + more, following, (*way, lane)))
    return found


def _no_stubs(lanes: Lanes, sizes: Array, stubs: Array, minor: Array) -> Array:
    """Of the ways on from a junction, and of those into it, the longest always stays."""
    stub = np.zeros(len(sizes), bool)
    for near, far in ((lanes.starts, lanes.ends), (lanes.ends, lanes.starts)):
        dead_end = ~np.isin(far, near)
        reach, longest = np.where(dead_end, sizes, math.inf), np.zeros(near.max() + 1)
        np.maximum.at(longest, near, reach)
        stub |= dead_end & (reach < longest[near])
    return ~(stub & ((sizes < stubs) | minor))
