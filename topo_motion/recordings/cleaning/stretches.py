"""The fixes of a recording while it is being cleaned, and what is usual near each."""

from __future__ import annotations

import math

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import inline, loop
from topo_motion.recordings.cleaning.constants import NEARBY_FIXES, NEARBY_SECONDS

_SAMPLES = 31  # values; a median of so many is good to about 15%
FIVE = np.arange(-2, 3)[:, None]  # added to fixes' numbers: each with two neighbours a side

#: One entry an axis. A tuple's length is known when compiling, so loops over it are unrolled.
Axes = tuple[int, ...]


class Stretches:
    """Times and positions in stretches of unbroken driving, and an account of what was dropped.

    Step i leads from fix i to fix i + 1. `waits`, `steps` and `joined` have one entry a step.
    """

    def __init__(self, t: Array, positions: Array) -> None:
        # Another layout, or a read-only array, is another type to numba and would be compiled for.
        self.t, self.positions = (np.require(a, float, ["C", "W"]) for a in (t, positions))
        self.axes = (0,) * positions.shape[1]
        self.rows = np.arange(len(t))  # where each fix stands in the recording
        self.joined = np.ones(max(len(t) - 1, 0), bool)  # whether the step was driven
        self.dropped: dict[str, int] = {}
        self.faults: list[tuple[Array, Array, str]] = []  # times, positions and reason
        self._measure()

    def __len__(self) -> int:
        return len(self.t)

    def _measure(self) -> None:
        self.waits, self.steps = self.t[1:] - self.t[:-1], step_lengths(self.positions)
        some = np.sort(self.waits[:: 1 + len(self.waits) // 1000 * 2])
        self.tick = float(some[len(some) // 2]) if len(some) else 0.0  # the median wait

    def numbers(self) -> Array:
        """The number of each fix's stretch."""
        numbers = np.zeros(len(self), np.intp)
        (~self.joined).cumsum(out=numbers[1:])
        return numbers

    def restamp(self, t: Array) -> None:
        self.t = t
        self._measure()

    def select(self, order: Array) -> None:
        if self.joined.all():
            self.joined = self.joined[: max(len(order) - 1, 0)]
        else:
            stretch = self.numbers()[order]
            self.joined = stretch[1:] == stretch[:-1]
        self.rows, self.positions = self.rows[order], self.positions.take(order, axis=0)
        self.restamp(self.t[order])

    def drop(self, bad: Array, reason: str) -> None:
        """Remove the fixes marked `bad`; their neighbours stay joined."""
        if count := int(np.count_nonzero(bad)):
            self.dropped[reason] = self.dropped.get(reason, 0) + count
            self.select(np.flatnonzero(~bad))

    def drop_fault(self, bad: Array, reason: str) -> None:
        """As `drop`, and remember when and where, to tell the user."""
        if np.count_nonzero(bad):
            rows = np.flatnonzero(bad)
            self.faults.append((self.t[rows], self.positions[rows], reason))
            self.drop(bad, reason)

    def usual(self, values: Array, seconds: float = NEARBY_SECONDS) -> Array:
        """For each value the median of its block or of a neighbouring one, if that is larger."""
        count, out = len(values), np.empty(len(values))
        blocks = count // max(NEARBY_FIXES, int(min(seconds / self.tick, count)))
        _usual(values, blocks if blocks > 2 else 1, np.empty(_SAMPLES), out)
        return out


@loop
def _usual(values: Array, blocks: int, sample: Array, out: Array) -> None:
    size, before = len(values) // blocks, -math.inf
    for block in range(blocks):
        for n in range(_SAMPLES):
            sample[n] = values[block * size + n * size // _SAMPLES]
        median = -math.inf
        for value in sample:  # counting has no branches, and so is quicker than sorting so few
            below = 0
            for n in range(len(sample)):
                below += sample[n] < value
            median = max(median, value) if below <= _SAMPLES // 2 else median
        for i in range(max(block - 1, 0) * size, block * size):
            out[i] = max(out[i], median)
        for i in range(block * size, (block + 1) * size if block + 1 < blocks else len(out)):
            out[i] = max(median, before)
        before = median


def runs(marked: Array) -> tuple[Array, Array]:
    """Where each run of true values starts, and where it has ended."""
    padded = np.zeros(len(marked) + 2, bool)
    padded[1:-1] = marked
    edges = (padded[1:] != padded[:-1]).nonzero()[0]
    return edges[::2].copy(), edges[1::2].copy()


def within(starts: Array, stops: Array, count: int) -> Array:
    """Which of `count` places lie in one of the ranges, which are in order and do not overlap."""
    edges = np.empty(2 * len(starts) + 2, np.intp)
    edges[0], edges[1:-1:2], edges[2:-1:2], edges[-1] = 0, starts, stops, count
    return np.repeat(np.arange(len(edges) - 1) % 2 == 1, edges[1:] - edges[:-1])


def step_lengths(positions: Array) -> Array:
    steps = np.empty(max(len(positions) - 1, 0))
    _step_lengths((0,) * positions.shape[1], positions, steps)
    return steps


@inline
def distance(axes: Axes, a: Array, i: int, b: Array, j: int) -> float:
    """From row i of `a` to row j of `b`."""
    total = 0.0
    for axis in range(len(axes)):
        total += (a[i, axis] - b[j, axis]) ** 2
    return math.sqrt(total)


@loop
def _step_lengths(axes: Axes, positions: Array, steps: Array) -> None:
    for i in range(len(steps)):
        steps[i] = distance(axes, positions, i, positions, i + 1)
