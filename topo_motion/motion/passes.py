"""Driving as cubic Hermite curves through timed states, in unbroken runs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from topo_motion.arrays import Array, bounds_of, directions, lengths, ragged_range
from topo_motion.compiled import inline, loop


@dataclass(frozen=True, eq=False)
class Passes:
    """Rows in order of time within each run. A stop is two rows at one place, both at rest.

    The step from a row to the next belongs to that row; a run's last row has a step of nothing.
    """

    t: Array  # (n,)
    positions: Array  # (n, k)
    velocities: Array  # (n, k)
    runs: Array  # (n,), equal for the rows of one run
    pieces: Array  # (n,), the piece of evidence that each step is from

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, kept: Array) -> Passes:
        """The rows of a mask. Runs end where rows were left out."""
        rows = np.flatnonzero(kept)
        runs = self.runs[rows] + np.cumsum(np.diff(rows, prepend=0) > 1)
        states = self.positions.take(rows, axis=0), self.velocities.take(rows, axis=0)
        return Passes(self.t[rows], *states, runs, self.pieces[rows])

    @property
    def dimension(self) -> int:
        return self.positions.shape[1]

    @cached_property
    def joined(self) -> Array:
        """Whether each row has a step."""
        return np.append(self.runs[1:] == self.runs[:-1], False)

    @cached_property
    def bounds(self) -> Array:
        return bounds_of(self.runs)

    @cached_property
    def waits(self) -> Array:
        """The seconds of each step."""
        return np.diff(self.t, append=0) * self.joined

    @cached_property
    def steps(self) -> Array:
        """The metres of each step, in a straight line."""
        return np.append(lengths(np.diff(self.positions, axis=0)), 0) * self.joined

    @cached_property
    def odometer(self) -> Array:
        """Metres before each row, from the first row of all."""
        return np.r_[0, np.cumsum(self.steps)[:-1]]

    @cached_property
    def speeds(self) -> Array:
        return lengths(self.velocities)

    @cached_property
    def headings(self) -> Array:
        return directions(self.velocities)

    @property
    def step_speeds(self) -> Array:
        """The mean speed of each step."""
        return self.steps / np.where(self.joined, self.waits, 1)

    @cached_property
    def clock(self) -> Array:
        """Seconds before each row, from the first row of all, less those between runs."""
        return np.cumsum(self.waits) - self.waits

    @cached_property
    def moving_clock(self) -> Array:
        """Seconds in motion before each row, from the first row of all."""
        return np.r_[0, np.cumsum(self.waits * (self.steps > 0))[:-1]]

    def each_run(self, values: Array) -> Array:
        """One value for each run, repeated for its rows."""
        return np.repeat(values, np.diff(self.bounds), axis=0)

    def window(self, seconds: float) -> tuple[Array, Array]:
        """For each row, the slice of its run within this much driving either side."""
        first, stop = np.empty((2, len(self)), np.int64)
        _windows(self.moving_clock, self.bounds, seconds, first, stop)
        return first, stop

    def at(self, rows: Array, shares: Array) -> Passes:
        """The states at these shares of the time of these rows' steps."""
        states = np.empty((2, len(rows), self.dimension))
        _interpolate(self.waits, self.positions, self.velocities, rows, shares, *states)
        t = self.t[rows] + shares * self.waits[rows]
        return Passes(t, states[0], states[1], self.runs[rows], self.pieces[rows])

    def divided(self, parts: Array) -> tuple[Passes, Array]:
        """Each step cut into at least `parts` equal times; also the old row of each new one."""
        counts = np.where(self.joined, np.maximum(np.ceil(parts), 1), 1).astype(np.int64)
        rows, part = ragged_range(counts)
        return self.at(rows, part / counts[rows]), rows

    def resampled(self, units: Array, breaks: Array) -> tuple[Passes, Array]:
        """States one unit apart, where each step is so many `units`; also the old row of each.

        The rows of `breaks`, and the ends of runs, are kept.
        """
        marks = np.flatnonzero(breaks | ~self.joined | ~np.roll(self.joined, 1))
        along = np.r_[0, np.cumsum(units * self.joined)]
        spans = np.diff(along[marks], append=along[-1])
        counts = np.maximum(np.round(spans), (spans > 0) | ~self.joined[marks]).astype(np.int64)
        mark, part = ragged_range(counts)
        wanted = along[marks][mark] + spans[mark] * part / counts[mark]
        rows = np.where(part > 0, np.searchsorted(along, wanted, "right") - 1, marks[mark])
        return self.at(rows, (wanted - along[rows]) / np.maximum(units[rows], 1e-300)), rows


def window_mean(values: Array, weights: Array, window: tuple[Array, Array]) -> Array:
    """The weighted mean over each row's window; NaN where that has no weight."""
    sums, means = np.zeros((len(values) + 1, 2)), np.empty(len(values))
    _window_means(values.astype(float, copy=False), weights, *window, sums, means)
    return means


@loop
def _window_means(
    values: Array, weights: Array, first: Array, stop: Array, sums: Array, means: Array
) -> None:
    for i in range(len(values)):
        sums[i + 1, 0] = sums[i, 0] + (values[i] * weights[i] if weights[i] > 0 else 0.0)
        sums[i + 1, 1] = sums[i, 1] + weights[i]
    for i in range(len(values)):
        total = sums[stop[i], 1] - sums[first[i], 1]
        means[i] = (sums[stop[i], 0] - sums[first[i], 0]) / total if total > 0 else np.nan


@inline
def hermite(start: float, end: float, mean: float, share: float) -> tuple[float, float]:
    """On a step with these velocities: the way made so far, over the step's time; the velocity."""
    second, third = 3 * mean - 2 * start - end, start + end - 2 * mean
    way = share * (start + share * (second + share * third))
    return way, start + share * (2 * second + 3 * share * third)


@loop
def _windows(clock: Array, bounds: Array, seconds: float, first: Array, stop: Array) -> None:
    for run in range(len(bounds) - 1):
        low = high = bounds[run]
        for i in range(bounds[run], bounds[run + 1]):
            while clock[low] < clock[i] - seconds:
                low += 1
            while high < bounds[run + 1] and clock[high] <= clock[i] + seconds:
                high += 1
            first[i], stop[i] = low, high


@loop
def _interpolate(
    waits: Array, x: Array, v: Array, rows: Array, shares: Array, new_x: Array, new_v: Array
) -> None:
    for new in range(len(rows)):
        i, share = rows[new], min(shares[new], 1.0)
        for axis in range(x.shape[1]):
            new_x[new, axis], new_v[new, axis] = x[i, axis], v[i, axis]
            if share > 0 and waits[i] > 0:
                mean = (x[i + 1, axis] - x[i, axis]) / waits[i]
                way, new_v[new, axis] = hermite(v[i, axis], v[i + 1, axis], mean, share)
                new_x[new, axis] += waits[i] * way
