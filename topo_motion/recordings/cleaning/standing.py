"""Standing time, with the drift of a parked receiver."""

from __future__ import annotations

import numpy as np

from topo_motion.arrays import Array, lengths, weighted_quantile
from topo_motion.recordings.cleaning.stretches import Stretches

_WINDOWS = (4.0, 16.0, 64.0)  # seconds
_STEADY, _STEADY_WINDOW = 0.1, 40.0  # the relative deviation of speed over these seconds
_STILL, _SLOW = 0.02, 0.3  # shares of the typical speed


def typical_speed(speeds: Array) -> float:
    """A median weighted by the square of speed, which hours of parking do not move."""
    sample = speeds[:: 1 + len(speeds) // 20_000]
    return weighted_quantile(sample, np.minimum(sample, np.quantile(sample, 0.995)) ** 2, 0.5)


def _steady(t: Array, speeds: Array, rows: Array) -> Array:
    """Whether the speed holds for a while before or after each row. That of drift does not."""
    sums = [np.r_[0, np.cumsum(speeds**power)] for power in (1, 2)]
    steady = np.zeros(len(rows), bool)
    for before, after in ((_STEADY_WINDOW, 0), (0, _STEADY_WINDOW)):
        first, stop = (
            np.searchsorted(t, t[rows] - before),
            np.searchsorted(t, t[rows] + after, "right"),
        )
        total, squares = (each[stop] - each[first] for each in sums)
        steady |= (stop - first > 5) & (squares * (stop - first) < (1 + _STEADY**2) * total**2)
    return steady


def find_standing(fixes: Stretches, speeds: Array) -> Array:
    """Which smoothed fixes are all but still, or wander slowly and get nowhere."""
    typical = typical_speed(speeds)
    standing = speeds <= _STILL * typical
    slow = np.flatnonzero(speeds < _SLOW * typical)
    steady = np.zeros(len(fixes), bool)
    steady[slow] = _steady(fixes.t, speeds, slow)
    slow = slow[~steady[slow]]
    odometer = np.r_[0, np.cumsum(fixes.steps)]
    for window in (*_WINDOWS, *(-seconds for seconds in _WINDOWS)):
        other = np.minimum(np.searchsorted(fixes.t, fixes.t[slow] + window), len(fixes) - 1)
        driven = np.abs(odometer[other] - odometer[slow])
        gained = lengths(fixes.positions[other] - fixes.positions[slow])
        seconds = np.abs(fixes.t[other] - fixes.t[slow])
        nowhere = (gained < 0.4 * driven) & (gained < typical * seconds / 12)
        # Much faster than the rest of the window is the drive that led to the parking place.
        alike = (driven < _SLOW * typical * seconds) & (speeds[slow] * seconds < 2.5 * driven)
        standing[slow] |= nowhere & alike

    # Drift leaves short, slow scraps between the parts found so far.
    starts = np.r_[0, np.flatnonzero(standing[1:] != standing[:-1]) + 1]
    counts = np.diff(np.r_[starts, len(fixes)])
    lows, highs = (f.reduceat(fixes.positions, starts) for f in (np.minimum, np.maximum))
    short = lengths(highs - lows) < typical
    crawling = np.add.reduceat(speeds, starts) < 0.7 * _SLOW * typical * counts
    unsteady = np.add.reduceat(steady, starts, dtype=int) < 0.8 * counts
    return standing | np.repeat(short & crawling & unsteady, counts)


def keep_stops(fixes: Stretches, velocities: Array, standing: Array) -> Array:
    """Replace each run of standing fixes by its first and last, at rest in one place.

    Returns the velocities of the fixes that are left.
    """
    # A logger that was silent while the vehicle stood resumes where it left off.
    steps = fixes.steps
    waits, speeds = np.diff(fixes.t), lengths(velocities)
    silent = ~fixes.joined & (waits > 1) & (steps < _STILL * typical_speed(speeds) * waits)
    standing = standing | np.r_[silent, False] | np.r_[False, silent]
    fixes.stretch = np.r_[0, np.cumsum(~fixes.joined & ~silent)]
    within = standing[1:] & standing[:-1] & fixes.joined
    starts = np.flatnonzero(np.r_[True, ~within])
    counts = np.diff(np.r_[starts, len(fixes)])
    means = np.add.reduceat(fixes.positions, starts) / counts[:, None]
    fixes.positions = np.repeat(means, counts, axis=0)
    driven = np.bincount(fixes.stretch, ~standing)[fixes.stretch] > 0
    surplus = (np.r_[False, within] & np.r_[within, False]) | ~driven
    fixes.drop(surplus, "standing")
    return np.where(standing[:, None], 0.0, velocities)[~surplus]
