"""Which edges of a flag filtration start and end each bar, exactly, in dimensions 0 to 2."""

from __future__ import annotations

import heapq

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import jit, loop
from topo_motion.topology.discs import root
from topo_motion.topology.lunes import lune_events

# What an edge is. One whose loop has ended holds instead the number of the event that ended it.
_FILLED, _TREE, _OPEN = -1, -2, -3


def component_deaths(ends: Array, levels: Array) -> Array:
    """For each vertex, the edge at which its component joins an older one, or −1."""
    deaths = np.full(len(levels), -1)
    _elder_rule(ends, levels, np.arange(len(levels), dtype=np.uint32), deaths)
    return deaths


def loop_pairs(ends: Array, stops: Array, tree: Array) -> Array:
    """Rows of the edge that starts a loop and the one that ends it, or −1.

    `tree` holds the edges that join components. No triangle is listed: only the cycles round
    split lunes are reduced.
    """
    events = lune_events(ends, stops)
    state = np.full(len(ends), _FILLED, np.int32)
    state[events[events[:, 1] < 0, 0]] = _OPEN
    state[tree] = _TREE
    births = np.flatnonzero(state == _OPEN)
    if len(splits := np.flatnonzero(events[:, 1] >= 0)):
        ends = ends[: events[splits[-1], 0] + 1]
        starts, incident = np.zeros(len(stops), np.int64), np.empty(ends.size, np.uint32)
        _list_incident(ends, starts, incident)
        marks, odd = np.full(len(stops), len(ends)), np.zeros(len(ends), np.bool_)
        stored = np.empty((len(events), 2), np.int64)
        _reduce(ends, starts, incident, marks, events, state, odd, stored)
    ending = state[births]
    return np.column_stack([births, np.where(ending < 0, -1, events[ending.clip(0), 0])])


def void_pairs(ends: Array, count: int) -> Array:
    """The same for enclosed voids among `count` vertices, from ripser."""
    from ripser import ripser
    from scipy.sparse import coo_matrix

    # Ripser's floats are single. Edge numbers fit them exactly, which radii would not.
    ranks = coo_matrix((np.arange(1.0, len(ends) + 1), tuple(ends.T)), (count, count))
    voids = ripser(ranks, maxdim=2, distance_matrix=True)["dgms"][2]
    return np.nan_to_num(voids, posinf=0).astype(np.int64) - 1


@loop
def _elder_rule(ends: Array, levels: Array, parent: Array, deaths: Array) -> None:
    for edge in range(len(ends)):
        a, b = root(parent, ends[edge, 0]), root(parent, ends[edge, 1])
        if a != b:
            if levels[a] < levels[b]:
                a, b = b, a
            parent[a], deaths[a] = b, edge


@jit
def _reduce(
    ends: Array, starts: Array, incident: Array, marks: Array, events: Array, state: Array,
    odd: Array, stored: Array,
) -> None:  # fmt: skip
    """Shrink the cycle round each split lune, last edge first, until it vanishes or ends a loop.

    The cycle is the `odd` edges, which wait in a heap. Tree edges follow from the others.
    """
    alive = 0
    heap, added, remainders = [0], [0], [0]
    for event in range(len(events)):
        edge = np.int64(events[event, 0])
        alive += state[edge] == _OPEN
        if events[event, 1] < 0 or alive == 0:
            continue
        heap.clear()
        added.clear()
        for apex in events[event, 1:]:
            for side in _shortcut(ends, starts, incident, marks, edge, np.int64(apex)):
                added.append(side)
        ended = False
        while True:
            while added:
                side = added.pop()
                odd[side] = not odd[side] and state[side] != _TREE
                if odd[side]:
                    heapq.heappush(heap, -side)
            if not heap:
                break
            last = -heapq.heappop(heap)
            if not odd[last]:
                continue
            odd[last] = False
            if ended:
                remainders.append(last)
            elif state[last] == _OPEN:
                ended, state[last], stored[event, 0] = True, event, len(remainders)
            elif state[last] == _FILLED:
                for side in _shortcut(ends, starts, incident, marks, last, np.int64(-1)):
                    added.append(side)
            else:
                for i in range(stored[state[last], 0], stored[state[last], 1]):
                    added.append(remainders[i])
        stored[event, 1] = len(remainders)
        alive -= ended


@loop
def _list_incident(ends: Array, cursor: Array, incident: Array) -> None:
    """List each vertex's edges in order. Its `cursor`, from zero, stops where its list starts."""
    for edge in range(len(ends)):
        cursor[ends[edge, 0]] += 1
        cursor[ends[edge, 1]] += 1
    for vertex in range(1, len(cursor)):
        cursor[vertex] += cursor[vertex - 1]
    for edge in range(len(ends) - 1, -1, -1):
        for end in range(2):
            cursor[ends[edge, end]] -= 1
            incident[cursor[ends[edge, end]]] = edge


@loop
def _shortcut(
    ends: Array, starts: Array, incident: Array, marks: Array, edge: int, apex: int
) -> tuple[int, int]:
    """The other two sides of the triangle on `edge` with `apex`, or with −1 of the earliest."""
    a, b = ends[edge, 0], ends[edge, 1]
    i, j = starts[a], starts[b]
    while True:
        if incident[i] < incident[j]:
            side, hub, i = incident[i], a, i + 1
        else:
            side, hub, j = incident[j], b, j + 1
        x = ends[side, 0] ^ ends[side, 1] ^ hub
        other = marks[x]  # perhaps left by an earlier call, so it is checked
        wanted = (apex < 0 or apex == x) and other < side
        if wanted and ends[other, 0] ^ ends[other, 1] ^ x == a ^ b ^ hub:
            return np.int64(side), other  # type: ignore[return-value]
        marks[x] = side
