"""What a vehicle will do, with habits that are learned by predicting each pass from the others."""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np

from topo_motion.arrays import Array, directions, weighted_quantile
from topo_motion.compiled import in_parallel
from topo_motion.density.index import build_index, scratch
from topo_motion.motion.confinement import buffers_for
from topo_motion.motion.evidence import TICK, Evidence
from topo_motion.motion.support import Support
from topo_motion.motion.survey import Survey
from topo_motion.planning import replay
from topo_motion.planning.paths import RUNNING, Branches, Paths, Status
from topo_motion.planning.replay import MAX_MEMBERS, Habits, Work
from topo_motion.planning.rollout import check_size, moved_in, whole_steps

_STEP = 0.25  # seconds between the table's rows, or half the time between fixes if that is more
_WIDTH = 5.0  # spreads either side within which a pass is a candidate
_MEAN_MEMBERS = 16  # passes that the likeliest path is averaged over; more add only time
_HORIZON = (5.0, 8.0)  # seconds or fixes, whichever is longer, over which the habits are learned
_TRIALS, _TRIAL_STEPS, _TRIAL_SAMPLES = 300, 10, 19  # of 19 samples, the outermost hold 90%
_LEARNED = ("speed", "lasting_pace", "pace_time", "offset_time", "drift_time", "place", "outlier")
_FACTORS = (3.0, 1.7)  # by which each habit is tried larger and smaller, in turn
_GAIN = 0.998  # of the error; a smaller improvement is chance
_USUAL = 0.9  # the share of the driving whose pace is usual, and that the samples are to hold
_MAX_UNUSUAL = 0.25  # a larger difference in speed is always the vehicle's own
_LEAST_BRANCH = 0.005  # a smaller probability is not listed
_STEPS_PER_THREAD = 5000


class Predictor:
    def __init__(self, survey: Survey, evidence: Evidence, support: Support) -> None:
        probes, self._support, self._region = survey.probes, support, support.region(0.0)
        ticks = evidence.pieces[probes.pieces, TICK]
        passes, rows = probes.divided(
            probes.waits * (probes.steps > 0) / np.maximum(_STEP, ticks / 2)
        )
        inside = support.contains(passes.positions)
        passes, rows = passes[inside], rows[inside]
        moves = np.diff(passes.positions, axis=0, append=passes.positions[-1:])
        # At rest a vehicle faces the way it came.
        ways = directions(moves)[np.maximum.accumulate(np.arange(len(rows)) * (passes.steps > 0))]
        spreads = np.maximum(survey.spread, 2 / 3 * survey.resolution)[rows]
        self._table = np.column_stack([
            passes.t, np.cumsum(passes.steps) - passes.steps, passes.speeds, survey.pace[rows],
            spreads, survey.weights[rows], passes.each_run(passes.bounds[1:] - 1),
            passes.positions, ways,
        ])  # fmt: skip
        steps = np.flatnonzero(passes.joined)
        radii = np.hypot(_WIDTH * spreads, passes.steps / 2)[steps]
        self._index, order = build_index((passes.positions + moves / 2)[steps], radii)
        self._order, self._passes = steps[order], passes
        self._horizon = max(_HORIZON[0], _HORIZON[1] * weighted_quantile(ticks, probes.steps, 0.5))
        self._idle: list[Work] = []

    def predict(
        self, x: Array, v: Array, headings: Array, duration: float, dt: float, tolerance: float,
        most: int, seed: int | None,
    ) -> Paths:  # fmt: skip
        x, status, misses = moved_in(self._support, self._region, x, tolerance)
        members = _MEAN_MEMBERS if seed is None else MAX_MEMBERS
        asked = self.habits, members, headings, _draws(seed, x.shape), np.full(len(x), -1)
        taken = np.zeros(len(x), np.int64)
        t, *out = self._replayed((x, v, status, taken), asked, duration, dt, most)
        return Paths(t, out[0], out[1], out[3], out[2], misses)

    def branches(
        self, x: Array, v: Array, headings: Array, duration: float, dt: float, tolerance: float,
        most: int,
    ) -> Branches:  # fmt: skip
        """Each round follows the likeliest way of the passes that took none of the earlier ones."""
        x, status, misses = moved_in(self._support, self._region, x, tolerance)
        rows, taken, left = np.arange(len(x)), np.zeros(len(x), np.int64), np.ones(len(x))
        found = []
        while len(rows) or not found:
            asked = (
                self.habits,
                MAX_MEMBERS,
                headings[rows],
                _draws(None, x[rows].shape),
                rows * 0 - 1,
            )
            start = x[rows], v[rows], status[rows], taken[rows]
            t, *out, taken[rows], shares = self._replayed(start, asked, duration, dt, most)
            if found and len(t) != found[0][2].shape[1]:  # all must share the finer clock
                return self.branches(x, v, headings, duration, t[1], tolerance, most)
            dt, shares = t[1] if len(t) > 1 else dt, np.where(shares > 0, shares, left[rows])
            found.append((rows, shares, *out))
            left[rows] -= shares
            rows = rows[left[rows] > _LEAST_BRANCH]
        vehicles, shares, *out = map(np.concatenate, zip(*found, strict=True))
        order = np.lexsort([-shares, vehicles])
        positions, velocities, counts, ends = (each[order] for each in out)
        shares = (shares / np.bincount(vehicles, shares)[vehicles])[order]
        paths = Paths(t, positions, velocities, ends, counts, misses[vehicles[order]])
        return Branches(vehicles[order], shares, paths)

    @cached_property
    def habits(self) -> Habits:
        """Those that best predict places spread along the driving, each without its own pass."""
        passes, habits = self._passes, Habits(unusual_pace=_MAX_UNUSUAL)
        long = passes.t[passes.each_run(passes.bounds[1:] - 1)] - passes.t > self._horizon
        driven = np.cumsum(passes.steps * long)
        rows = np.unique(np.searchsorted(driven, (np.arange(_TRIALS) + 0.5) / _TRIALS * driven[-1]))
        if not driven[-1]:
            return habits
        clock = np.cumsum(passes.waits) - passes.waits
        times = clock[rows, None] + np.linspace(0, self._horizon, _TRIAL_STEPS + 1)
        truth = np.stack([np.interp(times, clock, axis) for axis in passes.positions.T], axis=2)
        whole = self._trial(habits, rows, None)[1]
        if not whole.any():
            return habits
        rows, truth = rows[whole], truth[whole]

        def error(trial: Habits) -> float:
            # The root keeps the few passes that did something else from deciding.
            return float(
                np.linalg.norm(self._trial(trial, rows, None)[0] - truth, axis=2)
                .mean(axis=1)
                .__pow__(0.5)
                .mean()
            )

        least = error(habits)
        for factor in _FACTORS:
            for name in _LEARNED:
                for change in (factor, 1 / factor):
                    value = getattr(habits, name) * change
                    trial = habits._replace(
                        **{name: min(value, 1.0) if name == "lasting_pace" else value}
                    )
                    if (own := error(trial)) < _GAIN * least:
                        habits, least = trial, own
                        break
        return self._calibrated(habits, rows, truth)

    def _calibrated(self, habits: Habits, rows: Array, truth: Array) -> Habits:
        """With as much noise as it takes for the samples to hold what happened nine times in ten."""
        ways = directions(truth[:, -1] - truth[:, -2])
        axes = [ways, np.roll(ways, 1, axis=1) * np.r_[-1, np.ones(ways.shape[1] - 1)]]
        low, high = np.zeros(2), np.array([0.2, 3.0])
        for _ in range(6):
            habits = habits._replace(
                pace_noise=(low + high)[0] / 2, place_noise=(low + high)[1] / 2
            )
            ends = self._trial(habits, np.repeat(rows, _TRIAL_SAMPLES), 0)[0][:, -1]
            misses = ends.reshape(len(rows), _TRIAL_SAMPLES, -1) - truth[:, -1:]
            sides = np.array([np.einsum("msk,mk->ms", misses, axis) for axis in axes])
            holds = ((sides.min(axis=2) <= 0) & (sides.max(axis=2) >= 0)).mean(axis=1) >= _USUAL
            low, high = (
                np.where(holds, low, (low + high) / 2),
                np.where(holds, (low + high) / 2, high),
            )
        return habits._replace(pace_noise=high[0], place_noise=high[1])

    def _trial(self, habits: Habits, rows: Array, seed: int | None) -> tuple[Array, Array]:
        """The paths from these rows of the table without their own passes, and which are whole."""
        x, v = self._passes.positions[rows], self._passes.velocities[rows]
        start = x, v, np.full(len(rows), RUNNING, np.uint8), np.zeros(len(rows), np.int64)
        asked = (
            habits,
            _MEAN_MEMBERS if seed is None else MAX_MEMBERS,
            v,
            _draws(seed, x.shape),
            rows,
        )
        out = self._replayed(start, asked, self._horizon, self._horizon / _TRIAL_STEPS, np.inf)
        return out[1], out[4] == Status.OK

    def _replayed(
        self, start: tuple, asked: tuple, duration: float, dt: float, most: float
    ) -> tuple:
        """The clock, positions, velocities, lengths, statuses, members taken and their shares."""
        (x, v, status, taken), (habits, *more) = start, asked
        while True:
            check_size(len(x), duration / dt, most)
            steps = whole_steps(duration, dt) + 1
            states = np.empty((2, len(x), steps, x.shape[1]))
            states[0, :, 0], states[1, :, 0] = x, v
            out = (
                *states,
                np.empty(len(x), np.int64),
                status.copy(),
                taken.copy(),
                np.zeros(len(x)),
            )
            fine: list[bool] = []
            in_parallel(
                partial(self._work, habits, (dt, *more), out, fine),
                len(x),
                _STEPS_PER_THREAD // steps + 1,
            )
            if all(fine):
                out[3][out[3] == RUNNING] = Status.OK
                return np.arange(steps) * dt, *out
            dt /= 2

    def _work(
        self, habits: Habits, asked: tuple, out: tuple, fine: list, first: int, stop: int
    ) -> None:
        try:  # `pop` is atomic, so no two threads hold the same buffers
            work = self._idle.pop()
        except IndexError:
            k = self._passes.dimension
            members, vectors = (
                np.empty((MAX_MEMBERS, replay.MEMBER_COLUMNS + k)),
                np.empty((replay.VECTORS, k)),
            )
            work = Work(members, vectors, *scratch(self._index), buffers_for(self._region.balls))
        fixed = self._index, self._order, self._table, self._region
        fine.append(replay.replay(*fixed, habits, asked, work, out, first, stop))
        self._idle.append(work)


def _draws(seed: int | None, shape: tuple[int, ...]) -> Array:
    """For each sample a uniform number, which picks a pass, and normal ones for its noise."""
    if seed is None:
        return np.empty((shape[0], 0))
    rng = np.random.default_rng(seed)
    return np.column_stack([rng.random(shape[0]), rng.standard_normal((shape[0], 1 + shape[1]))])
