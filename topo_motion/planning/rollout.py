"""Batches of trajectories: starts are placed, lines are chosen, and paths are driven."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array, directions, lengths
from topo_motion.compiled import in_parallel
from topo_motion.errors import LimitError
from topo_motion.motion.confinement import Region, allowed
from topo_motion.motion.support import FARTHEST, Support
from topo_motion.planning import references
from topo_motion.planning.integrator import LONGEST_STEP, VECTORS, Lines, Work, integrate
from topo_motion.planning.network import Network
from topo_motion.planning.paths import RUNNING, Paths, Status
from topo_motion.planning.routes import Places, lap_route, place, quickest_route

MAX_POINTS = 100_000_000  # starts times steps; 3.2 GB in the plane
OPPOSED = -0.25  # the cosine of 104°; a heading further from a lane's is against it
_STEPS_PER_THREAD = 20_000  # fewer do not pay for starting a thread
_TRIAL_ROUTES = 64  # planned before the size of a whole batch is judged
_SAME_POINT = 0.1  # radii; a goal this near its start means one lap
_SPARE_TIME = 1.6  # times the line's own seconds; a path that needs more is given it afterwards
_SPARE_LINE = 1.125  # times the duration or distance; a path may be quicker than its line
_COUNTED_STEP = 10 * LONGEST_STEP  # seconds; a longer step counts as several, to bound the work
_DURATION_ERROR = 0.01  # of the duration, by which whole steps may miss it


class Request(NamedTuple):
    """A rollout's arguments, checked. An amount that was not given is infinite."""

    starts: Array
    velocities: Array | None
    headings: Array
    dt: float
    duration: float
    distance: float
    goals: Array | None
    goal_headings: Array
    goal_speed: float
    goal_tolerance: float
    start_tolerance: float
    limit: float  # of acceleration
    strict: bool  # whether a path that breaks it is to say so
    seed: int | None
    most_points: int


def fitted_step(dt: float, duration: float) -> float:
    """`dt`, shortened if whole steps of it would miss `duration` by too much."""
    steps = duration / dt
    if not 0 < steps < 0.5 / _DURATION_ERROR or abs(round(steps) - steps) < _DURATION_ERROR * steps:
        return dt if duration or dt < LONGEST_STEP else LONGEST_STEP
    return duration / max(math.ceil(steps), 1)


def whole_steps(duration: float, dt: float) -> int:
    return max(round(duration / dt), int(duration > 0))


def check_size(paths: int, steps: float, most: float) -> None:
    if max(paths, 1) * (steps + 1) > most:
        raise LimitError(
            f"{paths:,} paths of {steps:.6g} steps are over the limit of {most:,} points; "
            "ask for fewer starts, a shorter duration or a longer dt"
        )


def moved_in(
    support: Support, region: Region, x: Array, tolerance: float, network: Network | None = None
) -> tuple[Array, Array, Array]:
    """Each of `x` where `region` allows it, its status, and the metres by which it failed."""
    status, misses = np.full(len(x), RUNNING, np.uint8), np.zeros(len(x))
    if not len(rows := (~allowed(region, x, x)).nonzero()[0]):
        return x, status, misses
    depths, x, targets = support.edge_distance(x[rows]), x.copy(), None
    if network and network.clearance:
        places = place(network, x[rows], 0 * x[rows])
        at = (
            np.arange(len(rows)),
            (places.distances + FARTHEST * network.closed[places.rows]).argmin(1),
        )
        targets = (
            network.points[places.rows[at]]
            + places.shares[at][:, None] * network.moves[places.rows[at]]
        )
    inside, fits = support.nearest_inside(x[rows], region, targets)
    far = depths < -tolerance
    status[rows] = np.where(far, Status.START_OUTSIDE, np.where(fits, RUNNING, Status.BLOCKED))
    lacking = (network.clearance if network else 0.0) - support.edge_distance(inside)
    misses[rows] = np.where(far, -depths, lacking * ~fits)
    x[rows[fits & ~far]] = inside[fits & ~far]
    return x, status, misses


def roll_out(network: Network, request: Request) -> Paths:
    duration, limit, velocities = request.duration, request.limit, request.velocities
    starts, status, misses = moved_in(
        network.support, network.region, request.starts, request.start_tolerance, network
    )
    headings = directions(request.headings)
    if velocities is not None:  # a velocity that one step can cancel says nothing of the heading
        moving = (lengths(velocities) > limit * LONGEST_STEP)[:, None]
        headings = np.where(moving, directions(velocities), headings)
    places = place(network, starts, headings)
    if velocities is not None:
        likest = np.where(places.scores < np.inf, places.cosines, -1).max(axis=1)
        status[(status == RUNNING) & (likest < OPPOSED)] = Status.AGAINST_FLOW
    if request.goals is None:
        fastest = max(
            network.top_speed, 0 if velocities is None else lengths(velocities).max(initial=0)
        )
        horizon = min(duration, request.distance / network.mean_speed)
        check_size(len(starts), horizon / min(request.dt, _COUNTED_STEP), request.most_points)
        # The line goes on for as far as it takes to brake, so that no bend comes as a surprise.
        seconds, metres = _SPARE_LINE * duration, _SPARE_LINE * request.distance
        braking = 2 * fastest / limit
        if len(starts) * braking / _COUNTED_STEP > request.most_points:
            raise LimitError(
                f"braking from {fastest:.3g} m/s at {limit:.3g} m/s² takes too long to plan for; "
                "check the velocities and max_acceleration, or ask for fewer starts"
            )
        lines = references.flow_lines(
            network, places, seconds + braking, metres + braking * fastest, request.seed
        )
    else:
        aimed = request._replace(headings=headings)
        lines, horizon = _routes(network, aimed, starts, places, status, misses)
    first = np.zeros(starts.shape) if velocities is None else velocities
    paths = _drive(network, request, lines, (starts, first, status, misses), horizon)
    if request.goals is None:
        return paths
    # A start that merges with its lane at a slant may be caught by a corner between the two.
    if not len(caught := np.flatnonzero((paths.status == Status.BLOCKED) & (status == RUNNING))):
        return paths
    lines = references.led_in(lines, starts, caught)
    return _drive(network, request, lines, (starts, first, status, misses), horizon)


def _routes(
    network: Network, request: Request, starts: Array, places: Places, status: Array, misses: Array
) -> tuple[Lines, float]:
    """A line for each start, and about the seconds of the longest. Marks those with none."""
    assert request.goals is not None
    tolerance, support = request.goal_tolerance, network.support
    laps = lengths(request.goals - request.starts) <= max(tolerance, _SAME_POINT * support.radius)
    goals, fits, off = moved_in(
        support, network.region, request.goals, tolerance or request.start_tolerance, network
    )
    goals, moved = np.where(laps[:, None], starts, goals), lengths(goals - request.goals)
    short = (fits == RUNNING) & (moved > tolerance) & (tolerance > 0)  # for the clearance's sake
    fits[short], off[short] = Status.GOAL_UNREACHABLE, moved[short]
    failed = (status == RUNNING) & (fits != RUNNING) & ~laps
    status[failed] = np.where(fits == Status.BLOCKED, fits, Status.GOAL_UNREACHABLE)[failed]
    misses[failed] = off[failed]
    ends = place(network, goals, directions(request.goal_headings))
    lines, horizon, lost = [], 0.0, []
    for path, start in enumerate(starts):
        route = None
        if status[path] == RUNNING:
            route = _find_route(network, request, places, ends, path, laps[path])
        if route is None:
            if status[path] == RUNNING:
                lost.append(path)
            lines.append((start[None], np.ones(1), np.zeros(1), 0.0, 0.0))
            continue
        short_of = request.goals[path], tolerance
        lines.append(
            references.route_line(network, route, (start, goals[path]), short_of, request.limit)
        )
        horizon = max(horizon, float((network.steps[route[0]] / network.speeds[route[0]]).sum()))
        if path % _TRIAL_ROUTES == _TRIAL_ROUTES - 1:
            check_size(
                len(starts), min(horizon, request.duration) / request.dt, request.most_points
            )
    status[lost] = Status.GOAL_UNREACHABLE
    if lost and (whole := network.unrestricted) is not network:  # is there a way with all open?
        places = place(whole, starts, request.headings)
        for path in lost:
            if _find_route(whole, request, places, ends, path, laps[path]):
                status[path] = Status.BLOCKED
    blank = np.empty((0, starts.shape[1])), np.empty(0), np.empty(0), 0.0, 0.0
    return references.joined(lines or [blank], request.goal_speed), horizon


def _find_route(
    network: Network, request: Request, starts: Places, goals: Places, path: int, lap: bool
) -> tuple[Array, float, float] | None:
    if lap:
        return lap_route(network, starts, path)
    route = quickest_route(network, starts, goals, path)
    if route is None and request.velocities is None:  # a heading alone only picks among ways
        return quickest_route(network, starts._replace(cosines=0 * starts.cosines), goals, path)
    return route


def _drive(network: Network, request: Request, lines: Lines, start: tuple, horizon: float) -> Paths:
    starts, velocities, placed, misses = start
    dt, duration, k = request.dt, request.duration, starts.shape[1]
    timed = request.goals is None and request.distance == math.inf
    seconds = (
        duration
        if timed
        else min(duration, _SPARE_TIME * (horizon + network.top_speed / request.limit))
    )
    while True:
        check_size(len(starts), max(seconds / dt, seconds / _COUNTED_STEP), request.most_points)
        steps = whole_steps(seconds, dt)
        states = np.empty((2, len(starts), steps + 1, k))
        states[0, :, 0], states[1, :, 0] = starts, velocities
        counts, status, forced = (
            np.ones(len(starts), np.int64),
            placed.copy(),
            np.zeros(len(starts), bool),
        )
        asked = dt, request.distance, request.limit, request.velocities is not None, request.strict
        fine: list[bool] = []
        work = partial(_work, network.region, lines, asked, (*states, counts, status, forced), fine)
        in_parallel(work, len(starts), _STEPS_PER_THREAD // (steps + 1) + 1)
        if not all(fine):
            dt /= 2
        elif seconds < duration and (status == RUNNING).any():
            seconds = min(duration, 3 * seconds + dt)
        else:
            break
    status[status == RUNNING] = Status.OK.value
    if request.strict:
        status[forced & (status != Status.BLOCKED)] = Status.OVER_LIMIT
    kept = steps + 1 if timed else counts.max(initial=1)
    paths = Paths(
        np.arange(kept) * dt, states[0, :, :kept], states[1, :, :kept], status, counts, misses
    )
    return paths if network.avoid is None else _stopped_short(network, paths)


def _work(region: Region, lines: Lines, asked: tuple, out: tuple, fine: list, *paths: int) -> None:
    k, longest = lines.points.shape[1], int((lines.bounds[1:] - lines.bounds[:-1]).max(initial=0))
    work = Work(np.empty((longest + 2, 3 + k)), np.empty((VECTORS, k)))
    fine.append(integrate(region, lines, asked, work, out, *paths))


def _stopped_short(network: Network, paths: Paths) -> Paths:
    """Lanes keep off what is avoided; a path that meets it on its way to one ends there."""
    x, k = paths.positions, paths.positions.shape[2]
    clear = references.misses_regions(network, x[:, :-1].reshape(-1, k), x[:, 1:].reshape(-1, k))
    return paths.stop_before(~clear.reshape(len(x), x.shape[1] - 1))


def plain_roll_out(
    support: Support,
    region: Region,
    request: Request,
    field: Callable[[Array], Array],
    speed: float,
) -> Paths:
    """The paper's integration of E(V|P), by the midpoint rule. A path stops at the edge."""
    starts, status, misses = moved_in(support, region, request.starts, request.start_tolerance)
    dt = request.dt
    while dt * speed > 3 * support.radius:  # a longer step could not follow the field
        dt /= 2
    check_size(len(starts), request.duration / dt, request.most_points)
    steps = whole_steps(request.duration, dt) + 1
    positions, velocities = np.empty((2, len(starts), steps, starts.shape[1]))
    x, counts = starts, np.ones(len(starts), np.int64)
    for step in range(steps):
        running = status == RUNNING
        positions[:, step], velocities[:, step] = x, field(x) * running[:, None]
        if step + 1 < steps:
            move = dt * field(x + dt / 2 * velocities[:, step])
            moves = running & move.any(axis=1) & allowed(region, x, x + move)
            status[running & ~moves] = Status.END_OF_PATH
            x, counts = x + move * moves[:, None], counts + moves
    status[status == RUNNING] = Status.OK
    return Paths(np.arange(steps) * dt, positions, velocities, status, counts, misses)
