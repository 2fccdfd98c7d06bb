"""Batches of trajectories: the request is checked, the steps are counted, and paths are driven."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array, directions, lengths
from topo_motion.compiled import in_parallel
from topo_motion.errors import LimitError
from topo_motion.motion.driving.flow import Flow
from topo_motion.motion.driving.integration import RUNNING, integrate
from topo_motion.motion.driving.paths import Paths, Status
from topo_motion.motion.geometry.confinement import allowed

MOST_POINTS = 100_000_000
_STEPS_PER_THREAD = 10_000
_FORETASTE = 32  # routes
_WAVES, _WAVELENGTHS = 4, (40.0, 400.0)  # of a random sample's noise, in radii


class Request(NamedTuple):
    """A rollout's arguments, checked. A duration or distance that was not given is infinite."""

    starts: Array
    headings: Array
    dt: float
    duration: float
    distance: float
    goals: Array | None
    goal_tolerance: float
    start_tolerance: float
    seed: int | None
    most_points: int


def fitted_step(dt: float, duration: float) -> float:
    """`dt`, shortened if whole steps of it would miss `duration` by over 1%."""
    steps = duration / dt
    if duration == 0 or steps > 50 or abs(round(steps) - steps) < 0.01 * steps:
        return dt
    return duration / max(math.ceil(steps), 1)


def roll_out(flow: Flow, request: Request, field: Callable[[Array], Array] | None = None) -> Paths:
    """Steered along the flow, or by plain integration if a velocity `field` is given."""
    starts, headings, status = flow.place(request.starts, request.headings, request.start_tolerance)
    routes, bounds = starts[:0], np.zeros(len(starts) + 1, np.int64)
    farthest = request.distance
    if request.goals is not None:
        if len(starts) > 4 * _FORETASTE:  # a few routes tell soon if all would be too much
            some = slice(None, None, len(starts) // _FORETASTE)
            few = {name: getattr(request, name)[some] for name in ("starts", "headings", "goals")}
            placed = (each[some].copy() for each in (starts, headings, status))
            planned = _plan(flow, request._replace(**few), *placed)
            _checked_steps(flow, request, _farthest(flow, request, planned))
        planned = _plan(flow, request, starts, headings, status)
        routes, bounds[1:] = np.concatenate([routes, *planned]), np.cumsum([*map(len, planned)])
        farthest = _farthest(flow, request, planned)
    steps = _checked_steps(flow, request, farthest)
    asked = (farthest, routes, bounds, _waves(request.seed, starts.shape, flow.support.radius))

    dt, duration, most = request.dt, request.duration, request.most_points
    while True:
        out = _blank_paths(starts, headings, status, steps)
        fine = _plain(flow, field, dt, out) if field else _steered(flow, (dt, *asked), out)
        if not fine:
            dt, steps = dt / 2, 2 * steps
        elif (out[3] == RUNNING).any() and (steps + 1) * dt <= duration:
            steps = _whole_steps(min(duration, 3 * steps * dt), dt)
        else:
            break
        _check_size(len(starts), steps, most)

    positions, velocities, counts, status = out
    if farthest < request.distance:
        status[(status == Status.OK) | (status == Status.END_OF_PATH)] = Status.GOAL_UNREACHABLE
    status[status == RUNNING] = Status.OK
    kept = steps + 1 if farthest == math.inf else counts.max(initial=1)
    if flow.sign < 0:
        np.negative(velocities, out=velocities)
    t = np.arange(kept) * (flow.sign * dt)
    return Paths(t, positions[:, :kept], velocities[:, :kept], status, counts)


def _farthest(flow: Flow, request: Request, routes: list[Array]) -> float:
    """A path that has driven far more than its route has lost it."""
    longest = 1.5 * (max(map(len, routes), default=0) / 2 + 10) * flow.support.radius
    return min(request.distance, longest)


def _checked_steps(flow: Flow, request: Request, farthest: float) -> int:
    horizon = min(request.duration, 1.5 * farthest / flow.cells.typical_speed + request.dt)
    strides = horizon * flow.cells.typical_speed / flow.support.radius / 10  # however long dt is
    _check_size(len(request.starts), max(horizon / request.dt, strides), request.most_points)
    return _whole_steps(horizon, request.dt)


def _whole_steps(duration: float, dt: float) -> int:
    return max(round(duration / dt), int(duration > 0))


def _check_size(paths: int, steps: float, most: int) -> None:
    if max(paths, 1) * (steps + 1) > most:
        raise LimitError(
            f"{paths:,} paths of {steps:.6g} steps are over the limit of {most:,} points; "
            "ask for fewer starts, a shorter duration or a longer dt"
        )


def _blank_paths(starts: Array, headings: Array, status: Array, steps: int) -> tuple:
    positions, velocities = np.empty((2, len(starts), steps + 1, starts.shape[1]))
    positions[:, 0], velocities[:, 0] = starts, headings
    return positions, velocities, np.ones(len(starts), np.int64), status.copy()


def _steered(flow: Flow, asked: tuple, out: tuple) -> bool:
    paths, steps, _ = out[0].shape
    results: list[bool] = []

    def work(first: int, last: int) -> None:
        results.append(integrate(flow.field, flow.chart, asked, flow.work(), out, first, last))

    in_parallel(work, paths, _STEPS_PER_THREAD // steps + 1)
    return all(results)


def _plain(flow: Flow, field: Callable[[Array], Array], dt: float, out: tuple) -> bool:
    """The paper's integration of E(V|P), by the midpoint rule. A path stops at the edge."""
    positions, velocities, counts, status = out
    if dt * flow.cells.typical_speed > 3 * flow.support.radius:
        return False
    for step in range(positions.shape[1]):
        x, running = positions[:, step], status == RUNNING
        velocities[:, step] = flow.sign * field(x) * running[:, None]
        if step + 1 < positions.shape[1]:
            move = flow.sign * dt * field(x + dt / 2 * velocities[:, step])
            moves = running & move.any(axis=1) & allowed(flow.fence, x, x + move)
            status[running & ~moves] = Status.END_OF_PATH
            positions[:, step + 1] = x + move * moves[:, None]
            counts += moves
    return True


def _plan(flow: Flow, request: Request, starts: Array, headings: Array, status: Array) -> list:
    """A route for each start, cut where it comes within the tolerance. Marks those with none."""
    assert request.goals is not None
    tolerance, radius = request.goal_tolerance, flow.support.radius
    laps = lengths(request.goals - request.starts) <= max(tolerance, radius / 10)
    goals, _, reachable = flow.place(
        request.goals, np.zeros_like(starts), max(tolerance, request.start_tolerance)
    )
    routes = [starts[:0]] * len(starts)
    wanted = (status == RUNNING) & (reachable == RUNNING)
    if tolerance:  # moving a goal in must not take it beyond that
        wanted &= laps | (lengths(goals - request.goals) <= tolerance)
    bound = laps | request.headings.any(axis=1)  # the others set off whichever way is best
    # Starts share the search for a goal, but a lap must come back with its own heading.
    searches = np.column_stack([goals, laps * np.arange(1, len(laps) + 1)])
    for search in np.unique(searches[wanted], axis=0):
        rows = np.flatnonzero(wanted & (searches == search).all(axis=1))
        facing = headings[rows] * bound[rows, None]
        found = flow.road_map.routes(starts[rows], facing, search[:-1], bool(search[-1]))
        for i, route in zip(rows, found, strict=True):
            if len(route) and not bound[i] and (route[1] != route[0]).any():
                headings[i] = directions(route[1:2] - route[:1])[0]
            away = np.flatnonzero(lengths(route - request.goals[i]) > tolerance)
            routes[i] = route[: away[-1] + 2] if len(away) else route
    status[(status == RUNNING) & np.array([not len(r) for r in routes], bool)] = (
        Status.GOAL_UNREACHABLE
    )
    return routes


def _waves(seed: int | None, shape: tuple[int, ...], radius: float) -> Array:
    if seed is None:
        return np.empty((shape[0], shape[1] + 1, 0, 2))
    waves = np.random.default_rng(seed).random((shape[0], shape[1] + 1, _WAVES, 2))
    shortest, longest = _WAVELENGTHS
    waves[..., 0] = 1 / (radius * shortest * (longest / shortest) ** waves[..., 0])
    return 2 * np.pi * waves
