"""Positions and velocities from noisy fixes, by a smoothing spline that sets its own width.

The spline is the Kalman smoother of a motion whose jerk is white noise, so it takes uneven stamps,
costs the same at any width, and does not cut steady bends.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array, directions, lengths
from topo_motion.compiled import loop
from topo_motion.recordings.cleaning.stretches import Stretches

_WIDTHS = 0.25 * 2.0 ** (np.arange(22) / 2)  # in fixes
_TRIAL_BLOCKS = 12
_UNKNOWN = 1e6  # the variance of a stretch's first state, in units of the noise


class Smoothed(NamedTuple):
    positions: Array
    velocities: Array
    misfit: float  # minus twice the log-likelihood, up to a constant


def smooth(fixes: Stretches) -> Smoothed | None:
    """The smoothed fixes, or None if they are noise at every width: nothing was driven."""
    tick = float(np.median(np.diff(fixes.t)))
    width = _choose_width(_moving_sample(fixes, tick), tick)
    return None if width is None else _smooth(fixes, tick, width)


def _moving_sample(fixes: Stretches, tick: float) -> Stretches:
    """A few blocks of fixes from the parts where the vehicle gets somewhere."""
    size = max(256, int(min(16 / tick, 8192)))
    sample = Stretches(fixes.t, fixes.positions)
    sample.stretch = fixes.stretch + sample.rows // size
    bounds = sample.bounds
    lows, highs = (f.reduceat(fixes.positions, bounds[:-1]) for f in (np.minimum, np.maximum))
    extent = lengths(highs - lows)
    moving = np.flatnonzero(extent >= 0.25 * extent.max())
    wanted = int(np.ceil(_TRIAL_BLOCKS * size / np.diff(bounds)[moving].mean()))
    chosen = moving[:: max(1, len(moving) // wanted)]
    sample.select(np.concatenate([np.arange(bounds[i], bounds[i + 1]) for i in chosen]))
    return sample


def _choose_width(sample: Stretches, tick: float) -> float | None:
    """The likeliest width, widened until noise no longer adds to the distance driven."""
    headings = directions(np.diff(sample.positions, axis=0))
    plainly_moving = np.einsum("ij,ij->", headings[1:], headings[:-1]) > 0.5 * len(headings)
    widths = _WIDTHS[: max(5, np.searchsorted(_WIDTHS, np.diff(sample.bounds).max() / 8))]
    misfits: list[float] = []
    distances: list[float] = []
    for width in widths:
        trial = _smooth(sample, tick, width)
        misfits.append(trial.misfit)
        distances.append(float(lengths(trial.velocities).sum()))
        kept = np.array(distances[2:]) / distances[:-2]  # when the width is doubled
        for i in range(int(np.argmin(misfits)), len(kept) - 1):
            eats_bends = kept[i + 1] < kept[i] and (plainly_moving or kept[i] > 0.9)
            if kept[i] > 0.99 or eats_bends:
                return float(widths[i])
    steady = plainly_moving or kept[-1] > 0.9
    return float(widths[np.argmin(misfits)]) if steady else None


def _smooth(fixes: Stretches, tick: float, width: float) -> Smoothed:
    count, dimension = fixes.positions.shape
    bounds = fixes.bounds
    waits = np.r_[np.diff(fixes.t) / tick, 0.0]
    covariances = np.empty((count, 5))
    positions, velocities = np.empty((count, dimension)), np.empty((count, dimension))
    _predict_covariances(waits, bounds, width**-6.0, covariances)
    squares = sum(
        _smooth_axis(waits, bounds, fixes.positions, axis, covariances, positions, velocities)
        for axis in range(dimension)
    )
    settled = np.arange(count) - np.repeat(bounds[:-1], np.diff(bounds)) >= 3
    variance = max(squares / max(dimension * np.count_nonzero(settled), 1), np.finfo(float).tiny)
    misfit = np.log(variance * (covariances[settled, 0] + 1)).sum()
    return Smoothed(positions, velocities / tick, float(misfit))


@loop
def _predict_covariances(waits: Array, bounds: Array, jerk: float, out: Array) -> None:
    """Covariances of position x, velocity v and acceleration a before each fix is seen."""
    for stretch in range(len(bounds) - 1):
        xx = vv = aa = _UNKNOWN
        xv = xa = va = 0.0
        for i in range(bounds[stretch], bounds[stretch + 1]):
            out[i, 0], out[i, 1], out[i, 2], out[i, 3], out[i, 4] = xx, xv, xa, vv, va
            share = 1 / (xx + 1)
            vv, va, aa = vv - xv * xv * share, va - xv * xa * share, aa - xa * xa * share
            xx, xv, xa = xx * share, xv * share, xa * share
            h = waits[i]
            half = h * h / 2
            new_xa, new_va = xa + h * va + half * aa, va + h * aa
            row_v = xv + h * vv + half * va
            xx += h * xv + half * xa + h * row_v + half * new_xa + jerk * h * half * half / 5
            xv = row_v + h * new_xa + jerk * half * half / 2
            vv += h * va + h * new_va + jerk * h * h * h / 3
            xa, va, aa = new_xa + jerk * h * half / 3, new_va + jerk * half, aa + jerk * h


@loop
def _smooth_axis(
    waits: Array, bounds: Array, seen: Array, axis: int, cov: Array, xs: Array, vs: Array
) -> float:
    """Filter forwards, then correct backwards. Returns the sum of squared, scaled innovations."""
    squares = 0.0
    for stretch in range(len(bounds) - 1):
        start, stop = bounds[stretch], bounds[stretch + 1]
        x, v, a = seen[start, axis], 0.0, 0.0
        for i in range(start, stop):
            xs[i, axis], vs[i, axis] = x, v
            error = (seen[i, axis] - x) / (cov[i, 0] + 1)
            squares += error * (seen[i, axis] - x) if i >= start + 3 else 0.0
            x, v, a = x + cov[i, 0] * error, v + cov[i, 1] * error, a + cov[i, 2] * error
            h = waits[i]
            x, v = x + h * v + h * h / 2 * a, v + h * a
        x = v = a = 0.0  # now the pull of the later fixes on each part of the state
        for i in range(stop - 1, start - 1, -1):
            h = waits[i]
            v, a = v + h * x, a + h * v + h * h / 2 * x
            x = (x + seen[i, axis] - xs[i, axis] - cov[i, 1] * v - cov[i, 2] * a) / (cov[i, 0] + 1)
            xs[i, axis] += cov[i, 0] * x + cov[i, 1] * v + cov[i, 2] * a
            vs[i, axis] += cov[i, 1] * x + cov[i, 3] * v + cov[i, 4] * a
    return squares
