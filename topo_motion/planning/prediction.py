"""What a vehicle will do: the table of passes, and batches of predictions from it."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array, directions, weighted_quantile
from topo_motion.compiled import in_parallel
from topo_motion.density.index import build_index, scratch
from topo_motion.motion.evidence import JITTER, TICK, Evidence
from topo_motion.motion.passes import Passes
from topo_motion.motion.support import Support
from topo_motion.motion.survey import Survey
from topo_motion.planning.calibration import fit_parameters
from topo_motion.planning.members import MAX_MEMBERS, PLACE, SPEED, STEP, Parameters, Work
from topo_motion.planning.paths import RUNNING, Branches, Paths, Status
from topo_motion.planning.replay import VECTORS, replay
from topo_motion.planning.rollout import check_size, moved_in, whole_steps

_WIDTH = 4.0  # spreads either side within which a pass is a candidate
_MEAN_MEMBERS = 24  # passes that the likeliest path is averaged over; more add only time
_HORIZON = (5.0, 8.0)  # seconds or fixes, whichever is longer, over which parameters are fitted
_TRIALS, _TRIAL_STEPS = 1000, 10  # places, and steps to that horizon; fewer fit them to chance
_TRACKING = 0.4  # seconds over which a tracker is taken to measure a velocity
_LEAST_BRANCH = 0.005  # a smaller probability is not listed
_STEPS_PER_THREAD = 4000  # fewer do not pay for starting a thread


class Query(NamedTuple):
    """A prediction's arguments, checked."""

    positions: Array
    velocities: Array
    headings: Array
    duration: float
    dt: float
    start_tolerance: float = math.inf
    most_points: float = math.inf


class _Replayed(NamedTuple):
    positions: Array
    velocities: Array
    lengths: Array
    status: Array
    taken: Array  # a bit for each member that took this way or an earlier one
    shares: Array


class Predictor:
    def __init__(
        self, survey: Survey, evidence: Evidence, support: Support, parameters: Parameters | None
    ) -> None:
        """`parameters` are those of this evidence, if they are already known."""
        probes, self._support, self._region = survey.probes, support, support.region(0.0)
        ticks, jitter = evidence.pieces[:, [TICK, JITTER]][probes.pieces].T
        passes, rows = probes.divided(
            probes.waits * (probes.steps > 0) / np.maximum(STEP, ticks / 2)
        )
        inside = support.contains(passes.positions)
        passes, rows = passes[inside], rows[inside]
        moves = np.diff(passes.positions, axis=0, append=passes.positions[-1:])
        # At rest a vehicle faces the way it came.
        ways = directions(moves)[np.maximum.accumulate(np.arange(len(rows)) * (passes.steps > 0))]
        spreads, pace = survey.lane_unit[rows], survey.pace[rows]
        ages = 1 - np.searchsorted(np.sort(passes.t), passes.t) / len(rows)
        speeds, ends = (
            _tracked_speeds(passes, ticks[rows], pace),
            passes.each_run(passes.bounds[1:] - 1),
        )
        columns = passes.t, passes.odometer, speeds, pace, spreads, survey.weights[rows], ages, ends
        self._table = np.column_stack([*columns, passes.positions, ways])
        steps = np.flatnonzero(passes.joined)
        radii = np.hypot(_WIDTH * spreads, passes.steps / 2)[steps]
        self._index, order = build_index((passes.positions + moves / 2)[steps], radii)
        self._order = steps[order]
        usual = partial(weighted_quantile, weights=probes.steps, share=0.5)
        self._horizon, self._jitter = max(_HORIZON[0], _HORIZON[1] * usual(ticks)), usual(jitter)
        self._speed_noise = usual(jitter / np.maximum(_TRACKING, ticks) / survey.pace)
        self._idle: list[Work] = []
        self.parameters = parameters or self._fit_parameters(passes)

    def predict(self, query: Query, seed: int | None) -> Paths:
        x, status, misses = moved_in(
            self._support, self._region, query.positions, query.start_tolerance
        )
        members = _MEAN_MEMBERS if seed is None else MAX_MEMBERS
        t, out = self._replayed(query._replace(positions=x), self.parameters, members, seed, status)
        return Paths(t, out.positions, out.velocities, out.status, out.lengths, misses)

    def branches(self, query: Query) -> Branches:
        """Each round follows the likeliest way of the passes that took none of the earlier ones."""
        x, status, misses = moved_in(
            self._support, self._region, query.positions, query.start_tolerance
        )
        rows, taken, left = np.arange(len(x)), np.zeros(len(x), np.int64), np.ones(len(x))
        found: list[tuple] = []
        while len(rows) or not found:
            some = Query(x[rows], query.velocities[rows], query.headings[rows], *query[3:])
            t, out = self._replayed(
                some, self.parameters, MAX_MEMBERS, None, status[rows], taken[rows]
            )
            if len(t) > 1 and t[1] < query.dt:  # all must share the finer clock
                return self.branches(query._replace(dt=float(t[1])))
            shares = np.where(out.shares > 0, out.shares, left[rows])
            found.append((rows, shares, *out[:4]))
            taken[rows], left[rows] = out.taken, left[rows] - shares
            rows = rows[left[rows] > _LEAST_BRANCH]
        vehicles, shares, *columns = map(np.concatenate, zip(*found, strict=True))
        order = np.lexsort([-shares, vehicles])
        positions, velocities, lengths, status = (each[order] for each in columns)
        shares = (shares / np.bincount(vehicles, shares)[vehicles])[order]
        paths = Paths(t, positions, velocities, status, lengths, misses[vehicles[order]])
        return Branches(vehicles[order], shares, paths)

    def _fit_parameters(self, passes: Passes) -> Parameters:
        """Those that best predict places spread along the driving, each without its own pass."""
        parameters, trial = Parameters(speed_noise=self._speed_noise), partial(self._trial, passes)
        goes_on = passes.t[passes.each_run(passes.bounds[1:] - 1)] - passes.t > self._horizon
        driven = np.cumsum(passes.steps * goes_on)
        rows = np.unique(np.searchsorted(driven, (np.arange(_TRIALS) + 0.5) / _TRIALS * driven[-1]))
        rows = rows[trial(rows, parameters, 1).status == Status.OK] if driven[-1] else rows[:0]
        if not len(rows):
            return parameters
        clock = passes.clock
        times = clock[rows, None] + np.linspace(0, self._horizon, _TRIAL_STEPS + 1)
        truth = np.stack([np.interp(times, clock, axis) for axis in passes.positions.T], axis=2)
        truth += (self._jitter * passes.headings[rows] * _noise(rows + 1))[:, None]
        return fit_parameters(
            parameters, lambda some, *asked: trial(rows[some], *asked).positions, truth
        )

    def _trial(
        self, passes: Passes, rows: Array, parameters: Parameters, repeats: int
    ) -> _Replayed:
        """From these rows of the table, as a tracker would give them, without their own passes."""
        rows = np.repeat(rows, repeats)
        speeds = self._table[rows, SPEED, None] * (1 + self._speed_noise * _noise(rows))
        v = passes.headings[rows] * speeds
        query = Query(passes.positions[rows], v, v, self._horizon, self._horizon / _TRIAL_STEPS)
        members, seed = (_MEAN_MEMBERS, None) if repeats == 1 else (MAX_MEMBERS, 0)
        status = np.full(len(rows), RUNNING, np.uint8)
        return self._replayed(query, parameters, members, seed, status, left_out=rows)[1]

    def _replayed(
        self,
        query: Query,
        parameters: Parameters,
        members: int,
        seed: int | None,
        status: Array,
        taken: Array | None = None,
        left_out: Array | None = None,
    ) -> tuple[Array, _Replayed]:
        (count, k), dt = query.positions.shape, query.dt
        draws = np.empty((count, 0))
        if seed is not None:  # a uniform number, which picks a pass, and normal ones for the noise
            rng = np.random.default_rng(seed)
            draws = np.column_stack([rng.random(count), rng.standard_normal((count, 1 + k))])
        asked = members, query.headings, draws, np.full(count, -1) if left_out is None else left_out
        while True:
            check_size(count, query.duration / dt, query.most_points)
            steps = whole_steps(query.duration, dt) + 1
            x, v = np.empty((2, count, steps, k))
            x[:, 0], v[:, 0] = query.positions, query.velocities
            bits = np.zeros(count, np.int64) if taken is None else taken.copy()
            out = x, v, np.empty(count, np.int64), status.copy(), bits, np.zeros(count)
            fine: list[bool] = []
            work = partial(self._work, parameters, (dt, *asked), out, fine)
            in_parallel(work, count, _STEPS_PER_THREAD // steps + 1)
            if all(fine):
                return np.arange(steps) * dt, _Replayed(*out)
            dt /= 2

    def _work(
        self, parameters: Parameters, asked: tuple, out: tuple, fine: list, *paths: int
    ) -> None:
        try:  # `pop` is atomic, so no two threads hold the same buffers
            work = self._idle.pop()
        except IndexError:
            k = len(self._index.low)
            work = Work(
                np.empty((MAX_MEMBERS, PLACE + k)), np.empty((VECTORS, k)), *scratch(self._index)
            )
        fixed = self._index, self._order, self._table, self._support.interior, self._region
        fine.append(replay(*fixed, parameters, asked, work, out, *paths))
        self._idle.append(work)


def _tracked_speeds(passes: Passes, ticks: Array, pace: Array) -> Array:
    """Where fixes are few, a tracker's speed is that of the way since the last one."""
    odometer, clock = passes.odometer, passes.clock
    since = np.maximum(odometer - ticks * pace, passes.each_run(odometer[passes.bounds[:-1]]))
    waited = clock - np.interp(since, odometer, clock)
    lags = (ticks > _TRACKING) & (waited > 0) & (passes.speeds > 0)
    return np.divide(odometer - since, waited, out=passes.speeds.copy(), where=lags)


def _noise(rows: Array) -> Array:
    """A number (m, 1) of unit spread for each row, the same at every call."""
    return math.sqrt(12) * ((rows[:, None] * 0.6180339887) % 1 - 0.5)
