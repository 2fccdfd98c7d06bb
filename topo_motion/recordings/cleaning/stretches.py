"""The fixes of a recording while it is being cleaned."""

from __future__ import annotations

from collections import Counter

import numpy as np

from topo_motion.arrays import Array, lengths


class Stretches:
    """Times and positions in stretches of unbroken driving, and a count of what was dropped."""

    def __init__(self, t: Array, positions: Array) -> None:
        self.t, self.positions = t, positions
        self.rows = np.arange(len(t))  # where each fix stands in the recording
        self.stretch = np.zeros(len(t), np.int64)  # never decreases
        self.dropped: Counter[str] = Counter()

    def __len__(self) -> int:
        return len(self.t)

    @property
    def joined(self) -> Array:
        """For each step from one fix to the next, whether it was driven."""
        return self.stretch[1:] == self.stretch[:-1]

    @property
    def bounds(self) -> Array:
        """Where each stretch starts, and last the number of fixes."""
        return np.r_[0, np.flatnonzero(~self.joined) + 1, len(self)]

    @property
    def steps(self) -> Array:
        return lengths(np.diff(self.positions, axis=0))

    def select(self, order: Array) -> None:
        self.t, self.rows, self.stretch = self.t[order], self.rows[order], self.stretch[order]
        self.positions = self.positions.take(order, axis=0)

    def drop(self, bad: Array, reason: str) -> None:
        """Remove the fixes marked `bad`; their neighbours stay joined."""
        if bad.any():
            self.dropped[reason] += int(np.count_nonzero(bad))
            self.select(np.flatnonzero(~bad))

    def split(self, broken: Array) -> None:
        """End a stretch at each step marked `broken`."""
        if broken.any():
            self.stretch[1:] += np.cumsum(broken)
