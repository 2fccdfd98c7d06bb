"""The compiled loop that turns steps along the flow into confined trajectories."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import inline, inner, loop
from topo_motion.density.index import Index, gather
from topo_motion.motion.driving.chart import Chart, cruise
from topo_motion.motion.driving.paths import Status
from topo_motion.motion.driving.steering import (
    HEADING,
    SLOWNESS,
    TURN,
    Guide,
    copy,
    find_way_on,
    normalise,
    sense,
    steer,
    wander,
)
from topo_motion.motion.geometry.confinement import (
    Buffers,
    Fence,
    allows,
    apart,
    covered_span,
    dot,
    keeps_clear,
)

RUNNING = -1  # the status of a path that had not ended when the steps ran out
_OK, _REACHED, _END, _BLOCKED = map(
    int, (Status.OK, Status.REACHED_GOAL, Status.END_OF_PATH, Status.BLOCKED)
)
_SHORTEST, _LONGEST = 0.25, 3.0  # strides, in radii
_HOME_STRETCH = 4  # points of a route, from which the end is aimed at
_MOST_LOST = 0.005  # the share of the time that keeping chords inside may cost

# A vehicle's state is the rows of one array. The last row holds its numbers.
_X, _FACING, _WAY, _NUMBERS = range(4)
_SPEED, _STRIDE, _DRIVEN, _WAYPOINT = range(4)


class Orders(NamedTuple):
    """What is asked of one path."""

    dt: float
    distance: float
    route: Array  # (n, k), the points to pass; empty to follow the flow
    waves: Array  # (k + 1, n, 2), frequencies and phases of noise; n = 0 for the mean flow


class Work(NamedTuple):
    state: Array
    saved: Array
    mean: Array
    probe: Array
    way: Array
    target: Array
    outer: Buffers
    inner: Buffers


def work_for(k: int, capacity: int) -> tuple:
    """The fields of a `Work`, as plain tuples."""
    vectors = np.zeros((14, max(4, HEADING + 2 * k)))
    found, squared = np.empty((2, capacity), np.uint32), np.empty((2, capacity))
    outer, inner = (found[0], squared[0], vectors[12]), (found[1], squared[1], vectors[13])
    return vectors[:4], vectors[4:8], *vectors[8:12], outer, inner


@inline
def unpack_work(scratch: Any) -> Work:
    state, saved, mean, probe, way, target, outer, inner = scratch
    return Work(state, saved, mean, probe, way, target, Buffers(*outer), Buffers(*inner))


@inline
def unpack_field(field: Any) -> tuple[Fence, Guide]:
    balls, edge, clearance, table, wide, wide_rows = field
    return Fence(Index(*balls), Index(*edge), clearance), Guide(table, Index(*wide), wide_rows)


@inline
def _longest(orders: Orders) -> float:
    return _HOME_STRETCH / 2.5 if len(orders.route) else _LONGEST  # so as not to leap the end


@inner
def _pursue(route: Array, radius: float, work: Work, k: int) -> float:
    """Steer along the route. Returns the distance to its end, once that is the aim."""
    x, numbers, flow = work.state[_X], work.state[_NUMBERS], work.mean[HEADING:]
    at, last = int(numbers[_WAYPOINT]), len(route) - 1
    while at < last and apart(x, route[at + 1], k) <= apart(x, route[at], k):
        at += 1
    numbers[_WAYPOINT] = at
    if last - at <= _HOME_STRETCH:
        for axis in range(k):
            work.way[axis] = route[last, axis] - x[axis]
        normalise(work.way, k)
        copy(work.way, flow, k)
        return np.sqrt(apart(x, route[last], k))
    while at < last - 1 and apart(work.probe, route[at + 1], k) < apart(work.probe, route[at], k):
        at += 1
    for axis in range(k):
        flow[axis] = route[at + 1, axis] - route[max(at - 1, 0), axis]
        flow[k + axis] = route[at, axis]
    if dot(flow, flow, k) < (radius / 4) ** 2 and at < last - 2:  # the route turns on the spot
        numbers[_WAYPOINT] = at + 1
        for axis in range(k):
            flow[axis] = route[at + 2, axis] - route[at + 1, axis]
    normalise(flow, k)
    steer(work.probe, work.mean, radius / 2, work.way, k)
    return np.inf


@inner
def _stride(fence: Fence, guide: Guide, orders: Orders, work: Work, left: float) -> tuple:
    """Advance by the midpoint rule for up to `left` seconds; returns the time and a status."""
    balls, k, radius = fence.balls, len(fence.balls.low), fence.balls.radius
    x, facing, numbers = work.state[_X], work.state[_FACING], work.state[_NUMBERS]
    way, target, mean, outer = work.way, work.target, work.mean, work.outer
    while True:
        seconds = left / np.ceil(left * numbers[_SPEED] / numbers[_STRIDE])
        length = seconds * numbers[_SPEED]
        for axis in range(k):
            work.probe[axis] = x[axis] + length / 2 * work.state[_WAY, axis]
        count = gather(balls, work.probe, outer.found, outer.squared)
        moves = sense(balls, guide.table, work.probe, facing, outer, count, mean)
        if orders.waves.shape[1]:
            wander(orders.waves, numbers[_DRIVEN], radius, mean, k)
        to_goal, to_go = np.inf, orders.distance - numbers[_DRIVEN]
        if len(orders.route):
            to_goal, moves = _pursue(orders.route, radius, work, k), count > 0
        else:
            steer(work.probe, mean, radius, way, k)
        speed = 1 / mean[SLOWNESS] if count else numbers[_SPEED]
        length = min(seconds * speed, to_goal, to_go)
        if moves:
            for axis in range(k):
                target[axis] = x[axis] + length * way[axis]
            low, high = covered_span(balls, outer.found, count, x, target, 0.5)
            if low < 0 and high > 1:
                moves = fence.clearance == 0 or keeps_clear(fence, x, target, work.inner)
            else:
                moves = allows(fence, x, target, work.inner)
        if moves:
            break
        if seconds * numbers[_SPEED] > 1.01 * _SHORTEST * radius:
            numbers[_STRIDE] = max(seconds * numbers[_SPEED] / 2, _SHORTEST * radius)
            continue
        haven = find_way_on(fence, guide, x, facing, outer, work.inner)
        if haven < 0:
            return 0.0, _END if haven == -1 or fence.clearance == 0 else _BLOCKED
        row = guide.wide_rows[haven]
        copy(guide.table[row, HEADING:], mean[HEADING:], k)
        for axis in range(k):
            way[axis] = guide.wide.points[haven, axis] - x[axis]
        speed, to_goal = 1 / guide.table[row, SLOWNESS], np.inf
        length = min(seconds * speed, np.sqrt(dot(way, way, k)), to_go)
        normalise(way, k)
        for axis in range(k):
            target[axis] = x[axis] + length * way[axis]
        break

    turn = np.sqrt(apart(facing, mean[HEADING:], k)) + 1e-9
    stride = min(max(length, _SHORTEST * radius) * TURN / turn, 2 * numbers[_STRIDE])
    numbers[_STRIDE] = min(max(stride, _SHORTEST * radius), _longest(orders) * radius)
    numbers[_SPEED] = speed
    numbers[_DRIVEN] += length
    copy(target, x, k)
    copy(mean[HEADING:], facing, k)
    copy(way, work.state[_WAY], k)
    return seconds, _REACHED if length == to_goal else _OK if length == to_go else RUNNING


@inline
def _copy_state(source: Array, target: Array, k: int) -> None:
    for row in range(4):
        copy(source[row], target[row], max(k, 4))


@inline
def _cruise_on(chart: Chart, orders: Orders, state: Array, step: int, xs: Array, vs: Array) -> int:
    """Follow the chart as far as it serves, and bring `state` up to date."""
    numbers = state[_NUMBERS]
    to_go = orders.distance - numbers[_DRIVEN]
    step, driven = cruise(chart, orders.dt, to_go, state[_FACING], step, xs, vs)
    if driven:
        numbers[_DRIVEN] += driven
        numbers[_SPEED] = np.sqrt(dot(vs[step - 1], vs[step - 1], 2))
        copy(xs[step - 1], state[_X], 2)
        copy(vs[step - 1], state[_WAY], 2)
        normalise(state[_WAY], 2)
    return step


@inner
def _drive(
    fence: Fence, guide: Guide, chart: Chart, orders: Orders, work: Work, xs: Array, vs: Array
) -> tuple:
    """Fill one path from its first point and heading. Returns its length and status.

    The length is 0 if the time step is too long for the chords to stay inside.
    """
    k, state, numbers = len(fence.balls.low), work.state, work.state[_NUMBERS]
    copy(xs[0], state[_X], k)
    copy(vs[0], state[_FACING], k)
    copy(vs[0], state[_WAY], k)
    count = gather(fence.balls, xs[0], work.outer.found, work.outer.squared)
    sense(fence.balls, guide.table, xs[0], vs[0], work.outer, count, work.mean)
    numbers[_SPEED], numbers[_STRIDE] = (
        1 / work.mean[SLOWNESS],
        _longest(orders) * fence.balls.radius,
    )
    numbers[_DRIVEN] = numbers[_WAYPOINT] = lost = 0.0
    for axis in range(k):
        vs[0, axis] = numbers[_SPEED] * work.mean[HEADING + axis]
    dt, charted = orders.dt, k == 2 and len(orders.route) + orders.waves.shape[1] == 0
    step = 0
    while step + 1 < len(xs):
        step += 1
        if charted:
            step = _cruise_on(chart, orders, state, step, xs, vs)
            if step == len(xs):
                break
        before = numbers[_DRIVEN]
        seconds, status = _stride(fence, guide, orders, work, dt)
        if seconds == 0:
            return step, status
        for axis in range(k):  # strides give the velocity halfway between two points
            vs[step - 1, axis] = (vs[step - 1, axis] + numbers[_SPEED] * state[_WAY, axis]) / 2
        if seconds < dt and status == RUNNING:
            _copy_state(state, work.saved, k)
            left, allowance = dt - seconds, _MOST_LOST * dt * len(xs)
            while left > 1e-9 * dt and status == RUNNING:
                taken, status = _stride(fence, guide, orders, work, left)
                left -= taken
            direct = apart(xs[step - 1], state[_X], k) > ((numbers[_DRIVEN] - before) / 2) ** 2
            if not (direct and allows(fence, xs[step - 1], state[_X], work.inner)):
                _copy_state(work.saved, state, k)  # the first stride alone is always allowed
                lost, status = lost + dt - seconds, RUNNING
                if lost > allowance:
                    return 0, RUNNING
        for axis in range(k):
            xs[step, axis], vs[step, axis] = state[_X, axis], numbers[_SPEED] * state[_WAY, axis]
        if status != RUNNING:
            return step + 1, status
    return len(xs), RUNNING


@loop
def integrate(
    field: Any, chart: Any, asked: Any, scratch: Any, out: Any, first: int, last: int
) -> bool:
    """Drive the paths numbered `first` up to `last`; False if the time step is too long.

    The arguments are plain tuples, which numba recognises much faster than named ones.
    """
    fence, guide = unpack_field(field)
    dt, distance, routes, route_bounds, waves = asked
    work = unpack_work(scratch)
    positions, velocities, lengths, statuses = out
    k = len(fence.balls.low)
    for i in range(first, last):
        lengths[i] = 1
        if statuses[i] == RUNNING:
            orders = Orders(dt, distance, routes[route_bounds[i] : route_bounds[i + 1]], waves[i])
            lengths[i], statuses[i] = _drive(
                fence, guide, Chart(*chart), orders, work, positions[i], velocities[i]
            )
            if lengths[i] == 0:
                return False
        else:
            for axis in range(k):
                velocities[i, 0, axis] = 0.0
        for step in range(lengths[i], positions.shape[1]):
            for axis in range(k):
                positions[i, step, axis] = positions[i, step - 1, axis]
                velocities[i, step, axis] = 0.0
    return True
