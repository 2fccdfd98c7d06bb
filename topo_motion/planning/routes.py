"""Which lane a state is on, the way that the flow goes from there, and the way to a goal."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import inner, loop
from topo_motion.motion.confinement import Region, allows
from topo_motion.motion.support import FARTHEST
from topo_motion.planning.network import Network
from topo_motion.planning.paths import REDRAW, Status

_CANDIDATES = 32  # steps of lanes among which a state is placed
_SAME_PLACE = 3.0  # spreads; a lane no farther off than the nearest by this is in the same place
_IN_VIEW = 10.0  # the same, where only support lies between
_TURN = 6.0  # the score of a right angle between a heading and a lane; a spread off scores a third
_SAME_WAY = 0.25  # by which a lane's cosine with the heading may fall short of the best


class Places(NamedTuple):
    """For each state, the steps of lanes near it, (m, candidates)."""

    rows: Array
    shares: Array  # of the step, at which it comes nearest
    distances: Array
    cosines: Array  # with the heading; zero if there is none
    scores: Array  # least for the lane that the flow would take; infinite for one elsewhere


def place(network: Network, x: Array, headings: Array) -> Places:
    count, x = min(_CANDIDATES, len(network.driven_rows)), x.clip(-FARTHEST, FARTHEST)
    rows = network.driven_rows[network.tree.query(x, count)[1].reshape(len(x), count)]
    places = Places(rows, *np.empty((4, *rows.shape)))
    lanes = network.points, network.moves, network.spreads, network.lanes, network.passes
    view = network.support.region(0.0), np.empty(x.shape[1])
    _score(*lanes, *view, x, headings, *places)
    return places


def flow_rows(
    network: Network, rows: Array, seconds: float, metres: float, seed: int | None
) -> tuple[Array, Array, Array]:
    """The rows that the flow passes from each of `rows`, for so long or so far.

    Also returns where each path's rows start, and the status of a path that reaches their end.
    """
    lanes = network.bounds, network.lanes, network.ends, network.first_out, network.shares
    steps = network.steps, network.speeds, network.closed
    draws = np.zeros(len(rows)) if seed is None else np.random.default_rng(seed).random(len(rows))
    bounds, endings = np.zeros(len(rows) + 1, np.int64), np.empty(len(rows), np.uint8)
    out = np.empty(0, np.int64)
    for _ in range(2):  # the first time only counts
        out = np.empty(bounds[-1], np.int64)
        _follow(*lanes, *steps, rows, draws, seconds, metres, out, bounds, endings)
    return out, bounds, endings


def quickest_route(
    network: Network, starts: Places, goals: Places, path: int
) -> tuple[Array, float, float] | None:
    """The rows from a start to its goal, and the shares of the end steps at which those lie."""
    sides = []
    for places in (starts, goals):
        rows, shares, distances, cosines, scores = (each[path] for each in places)
        near = scores < np.inf
        near &= cosines >= cosines[near].max() - _SAME_WAY
        # The way to a lane counts double, so that the nearest wins a tie.
        sides.append(
            (rows[near], shares[near], 2 * distances[near] / network.free_speeds[rows[near]])
        )
    return _route(network, network.seconds, sides[0], sides[1], False)


def lap_route(network: Network, starts: Places, path: int) -> tuple[Array, float, float] | None:
    """The likeliest way from a start back to it."""
    best = starts.scores[path].argmin()
    here = starts.rows[path, [best]], starts.shares[path, [best]], np.zeros(1)
    return _route(
        network, network.seconds / network.clock[-1] - np.log(network.shares), here, here, True
    )


def _route(
    network: Network, costs: Array, sources: tuple, targets: tuple, lap: bool
) -> tuple[Array, float, float] | None:
    junctions, lanes = len(network.first_out), len(costs)
    graph = network.bounds, network.lanes, network.starts, network.ends, network.first_out, costs
    buffers = (
        np.empty(junctions),
        np.empty(junctions, np.int64),
        np.empty((lanes + _CANDIDATES + 1, 2)),
    )
    rows = np.empty(len(network.points) + 2 * np.diff(network.bounds).max(), np.int64)
    first, source, target = _search(
        *graph, network.clock, network.closures, *sources, *targets, lap, *buffers, rows
    )
    return None if first < 0 else (rows[first:], sources[1][source], targets[1][target])


@loop
def _score(
    points: Array, moves: Array, spreads: Array, lanes: Array, passes: Array, region: Region,
    foot: Array, x: Array,
    headings: Array, rows: Array, shares: Array, distances: Array, cosines: Array, scores: Array,
) -> None:  # fmt: skip
    for q in range(len(x)):
        nearest = np.inf
        for c in range(rows.shape[1]):
            row, along, length, squared, facing = rows[q, c], 0.0, 0.0, 0.0, 0.0
            for axis in range(x.shape[1]):
                along += (x[q, axis] - points[row, axis]) * moves[row, axis]
                squared += (x[q, axis] - points[row, axis]) ** 2
                length, facing = (
                    length + moves[row, axis] ** 2,
                    facing + headings[q, axis] * moves[row, axis],
                )
            share = min(max(along / length, 0.0), 1.0)
            shares[q, c], cosines[q, c] = share, facing / np.sqrt(length)
            distances[q, c] = np.sqrt(max(squared - share * (2 * along - share * length), 0.0))
            nearest = min(nearest, distances[q, c])
        for c in range(rows.shape[1]):
            row = rows[q, c]
            off = (distances[q, c] - nearest) / spreads[row]
            is_here = off < _IN_VIEW
            for other in range(rows.shape[1] if is_here else 0):  # only where a lane comes nearest
                if abs(rows[q, other] - row) == 1 and distances[q, other] < distances[q, c]:
                    is_here &= abs(cosines[q, other] - cosines[q, c]) > 1  # as at a reversal
            if is_here and off > _SAME_PLACE:
                for axis in range(x.shape[1]):
                    foot[axis] = points[row, axis] + shares[q, c] * moves[row, axis]
                is_here = allows(region, x[q], foot)
            score = off / _SAME_PLACE + _TURN * (1 - cosines[q, c]) - np.log(passes[lanes[row]])
            scores[q, c] = score if is_here else np.inf


@loop
def _follow(
    bounds: Array, lanes: Array, ends: Array, first_out: Array, shares: Array, steps: Array,
    speeds: Array, closed: Array, rows: Array, draws: Array, seconds: float, metres: float,
    out: Array, starts: Array, endings: Array,
) -> None:  # fmt: skip
    count = 0
    for path in range(len(rows)):
        row, draw, time, way, endings[path] = rows[path], draws[path], seconds, metres, Status.OK
        time, way = time + steps[row] / speeds[row], way + steps[row]
        while True:
            lane, junction = lanes[row], ends[lanes[row]]
            if row == bounds[lane + 1] - 1 and first_out[junction] < first_out[junction + 1]:
                # With no draw the busiest lane; else the draw is used up bit by bit.
                lane, left = first_out[junction], draw
                for other in range(lane + 1, first_out[junction + 1]):
                    if left > shares[lane] if draw else shares[other] > shares[lane]:
                        left, lane = left - shares[lane], other
                    elif draw:
                        break
                draw = (left / shares[lane] * REDRAW) % 1 + 1e-12 if draw else 0.0
                row = bounds[lane]
            if count < len(out):
                out[count] = row
            count += 1
            if closed[row] or row == bounds[lane + 1] - 1:
                endings[path] = Status.BLOCKED if closed[row] else Status.END_OF_PATH
                break
            if time < 0 or way < 0:
                break
            time -= 2 * steps[row] / (speeds[row] + speeds[row + 1])
            way, row = way - steps[row], row + 1
        starts[path + 1] = count


@loop
def _search(
    bounds: Array, lanes: Array, starts: Array, ends: Array, first_out: Array, costs: Array,
    clock: Array, closures: Array, sources: Array, source_shares: Array, source_costs: Array,
    targets: Array, target_shares: Array, target_costs: Array, lap: bool, best: Array,
    came_by: Array, heap: Array, rows: Array,
) -> tuple[int, int, int]:  # fmt: skip
    """Dijkstra's search over the junctions. Writes the route at the end of `rows`.

    Returns where it starts there, or -1, and the source and target that it joins.
    """
    for junction in range(len(best)):
        best[junction] = np.inf
    size, total, source, target, direct = 0, np.inf, -1, -1, False
    for s in range(len(sources)):
        row, lane = sources[s], lanes[sources[s]]
        start = clock[row] + source_shares[s] * (clock[row + 1] - clock[row]) - source_costs[s]
        for g in range(0 if lap else len(targets)):
            goal = targets[g]
            cost = clock[goal] + target_shares[g] * (clock[goal + 1] - clock[goal]) - start
            ahead = goal + target_shares[g] >= row + source_shares[s] and goal >= row
            is_open = lanes[goal] == lane and closures[goal + 1] == closures[row]
            if ahead and is_open and cost + target_costs[g] < total:
                total, source, target, direct = cost + target_costs[g], s, g, True
        cost = clock[bounds[lane + 1]] - start
        if closures[bounds[lane + 1]] == closures[row] and cost < best[ends[lane]]:
            best[ends[lane]], came_by[ends[lane]] = cost, -1 - s
            size = _push(heap, size, cost, ends[lane])
    while size and heap[0, 0] < total:
        cost, junction = heap[0, 0], int(heap[0, 1])
        size = _pop(heap, size)
        if cost > best[junction]:
            continue
        for g in range(len(targets)):
            goal, first = targets[g], bounds[lanes[targets[g]]]
            if starts[lanes[goal]] == junction and closures[goal + 1] == closures[first]:
                more = (
                    clock[goal] - clock[first] + target_shares[g] * (clock[goal + 1] - clock[goal])
                )
                if cost + more + target_costs[g] < total:
                    total, target, direct = cost + more + target_costs[g], g, False
        for lane in range(first_out[junction], first_out[junction + 1]):
            if cost + costs[lane] < best[ends[lane]]:
                best[ends[lane]], came_by[ends[lane]] = cost + costs[lane], lane
                size = _push(heap, size, cost + costs[lane], ends[lane])
    if total == np.inf:
        return -1, -1, -1
    at, lane, last, is_source = len(rows), lanes[targets[target]], targets[target] + 1, direct
    while True:
        for row in range(last, (sources[source] if is_source else bounds[lane]) - 1, -1):
            rows[at - 1], at = row, at - 1
        if is_source:
            return at, source, target
        lane = came_by[starts[lane]]
        if lane < 0:
            source, is_source = -1 - lane, True
            lane = lanes[sources[source]]
        last = bounds[lane + 1] - 2


@inner
def _push(heap: Array, size: int, cost: float, junction: int) -> int:
    at = size
    while at and heap[(at - 1) // 2, 0] > cost:
        heap[at, 0], heap[at, 1] = heap[(at - 1) // 2, 0], heap[(at - 1) // 2, 1]
        at = (at - 1) // 2
    heap[at, 0], heap[at, 1] = cost, junction
    return size + 1


@inner
def _pop(heap: Array, size: int) -> int:
    at, size = 0, size - 1
    while 2 * at + 1 < size:
        child = 2 * at + 1 + (2 * at + 2 < size and heap[2 * at + 2, 0] < heap[2 * at + 1, 0])
        if heap[child, 0] >= heap[size, 0]:
            break
        heap[at, 0], heap[at, 1], at = heap[child, 0], heap[child, 1], child
    heap[at, 0], heap[at, 1] = heap[size, 0], heap[size, 1]
    return size
