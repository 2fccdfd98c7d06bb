"""Barcodes, the intervals of radius that they define, and the choice of a radius within one.

Balls are open, so a bar (birth, death) is alive where birth < radius <= death.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.errors import InputError, LearningError
from topo_motion.topology.priors import Prior

SELECTORS = ("min", "top", "mid", "max")
STABLE_RATIO = 1.5
_NUDGE = 1e-6


class Barcode(list[Array]):
    """A (bars, 2) array of births and deaths, in radius, for each dimension from 0 up.

    A bar still alive at `max_radius` dies at infinity. If a net stood in for the points, each end
    may come up to `error` too late, and bars shorter than that may be missing or spurious.
    """

    def __init__(
        self, bars: Iterable[Array] = (), error: float = 0.0, max_radius: float = math.inf
    ) -> None:
        super().__init__(bars)
        self.error = error
        self.max_radius = max_radius

    def cut_off(self, radius: float) -> Barcode:
        """This barcode as far as `radius`."""
        if radius >= self.max_radius:
            return self
        bars = [np.where(b > radius, math.inf, b)[b[:, 0] < radius] for b in self]
        return Barcode(bars, self.error, radius)


class Interval(NamedTuple):
    """The radii above `low`, up to and including `high`, and the Betti numbers there."""

    low: float
    high: float
    betti: tuple[int, ...]

    def __str__(self) -> str:
        end = f"to {self.high:.4g}" if self.high < math.inf else "up"
        return f"{self.betti} from {self.low:.4g} {end}"


@dataclass(frozen=True, eq=False)
class Intervals(Sequence[Interval]):
    """Ascending intervals, held as arrays. A slice, a mask or an index array picks several."""

    low: Array  # (m,)
    high: Array  # (m,)
    betti: Array  # (m, dimensions)

    def __len__(self) -> int:
        return len(self.low)

    def __getitem__(self, which: Any) -> Any:
        low, high, betti = self.low[which], self.high[which], self.betti[which]
        if np.ndim(low):
            return Intervals(low, high, betti)
        return Interval(float(low), float(high), tuple(betti.tolist()))

    def wider_than(self, ratio: float) -> Intervals:
        """Those that end at `ratio` times their start, or later."""
        return self[self.high >= ratio * self.low]


def betti_at(bars: Sequence[Array], radius: float) -> tuple[int, ...]:
    """The Betti numbers of the open balls of this radius."""
    return tuple(int(np.count_nonzero((b[:, 0] < radius) & (radius <= b[:, 1]))) for b in bars)


def constant_intervals(bars: Sequence[Array]) -> Intervals:
    """Every maximal interval of constant Betti numbers, each upper end less the net's error."""
    return _trusted(_steps(bars), bars)


def admissible_set(bars: Sequence[Array], prior: Any) -> Intervals:
    """Every maximal interval that meets the prior, each upper end less the net's error.

    Under an inequality the Betti numbers may vary within one; it carries those at its upper end.
    """
    steps = _steps(bars)
    met = Prior.parse(prior).admits(steps.betti.T)
    edges = np.flatnonzero(np.diff(met, prepend=False, append=False))
    first, last = edges[::2], edges[1::2] - 1
    return _trusted(Intervals(steps.low[first], steps.high[last], steps.betti[last]), bars)


def stable_intervals(bars: Sequence[Array], ratio: float = STABLE_RATIO) -> Intervals:
    """The constant intervals that end at `ratio` times their start, or later.

    Those where the points are still dust, fewer than two to a component, do not count.
    """
    intervals = constant_intervals(bars).wider_than(ratio)
    return intervals[intervals.betti[:, 0] <= max(1, len(bars[0]) / 2)]


def select(interval: Interval, selector: str, n: float, d: int, extent: float = 0.0) -> float:
    """A radius strictly inside `interval`, for `n` samples in `d` dimensions.

    An interval with no upper end is taken to end at `extent` or twice its start, whichever is more.
    """
    if selector not in SELECTORS:
        raise InputError(f"unknown selector {selector!r}; use one of {', '.join(SELECTORS)}")
    low = interval.low
    high = interval.high if interval.high < math.inf else max(extent, 2 * low)
    if high <= 0:
        raise LearningError("all samples are one point, which has no scale; name a bandwidth")
    half = (high - low) / 2
    # At either end balls just touch, and rounding would decide the Betti numbers.
    return {
        "min": low + min(_NUDGE * (low or high), half),
        "top": low + half * max(n, 1) ** (-1 / (4 + d)),
        "mid": low + half,
        "max": high - min(_NUDGE * high, half),
    }[selector]


def _steps(bars: Sequence[Array]) -> Intervals:
    """The Betti numbers as a step function of the radius, from the first birth to the cut-off."""
    limit = getattr(bars, "max_radius", math.inf)
    runs = [np.sort(b[:, end]) for b in bars for end in (0, 1)]
    radii = np.concatenate(runs)
    order = np.argsort(radii, kind="stable")  # merges the sorted runs
    radii = radii[order]
    run = np.repeat(np.arange(len(runs), dtype=np.int8), [len(r) for r in runs])[order]
    last_of_tie = np.flatnonzero((radii < np.append(radii[1:], math.inf)) & (radii < limit))
    changes = [(run == 2 * k).view(np.int8) - (run == 2 * k + 1) for k in range(len(bars))]
    betti = np.array([np.cumsum(change)[last_of_tie] for change in changes])
    starts = np.flatnonzero(np.diff(betti, prepend=-1).any(axis=0))
    low = radii[last_of_tie[starts]]
    return Intervals(low, np.append(low, limit)[1:], betti.take(starts, axis=1).T)


def _trusted(intervals: Intervals, bars: Sequence[Array]) -> Intervals:
    error = getattr(bars, "error", 0.0)
    if not error:
        return intervals
    high = intervals.high - error
    return Intervals(intervals.low, high, intervals.betti)[high > intervals.low]
