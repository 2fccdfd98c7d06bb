"""Single fixes that lie far from the cubic through their neighbours."""

from __future__ import annotations

import math

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import loop
from topo_motion.recordings.cleaning.constants import (
    FEWEST_FIXES,
    LEAST_THROW,
    NOISE_MULTIPLE,
    SPARSE,
)
from topo_motion.recordings.cleaning.stretches import Axes, Stretches


def find_spikes(fixes: Stretches, prompt: Array, least: float) -> Array:
    """The worst fix of each group that is off, by more than the noise and than `least`."""
    miss, worst = np.zeros(len(fixes)), np.zeros(len(fixes), bool)
    _leave_one_out(fixes.axes, fixes.t, fixes.positions, prompt, miss)
    at = (miss > np.maximum(NOISE_MULTIPLE * fixes.usual(miss), least)).nonzero()[0]
    if len(at):
        speeds, share = fixes.steps / fixes.waits, 1.0 if fixes.tick > SPARSE else LEAST_THROW
        _mark_worst(at, miss, speeds, fixes.usual(speeds), share * fixes.waits * prompt, worst)
    return worst


@loop
def _mark_worst(
    at: Array, miss: Array, speeds: Array, usual: Array, waits: Array, worst: Array
) -> None:
    """A spike is off by more than the usual speed, here or in this minute, in its longer wait."""
    last = len(speeds) - 1
    for i in at:
        wait, slower, worst[i] = max(waits[max(i - 1, 0)], waits[min(i, last)]), 0, True
        for j in range(i - 2, i + 3):
            slower += speeds[min(max(j, 0), last)] * wait < miss[i]
            worst[i] &= miss[i] >= miss[min(max(j, 0), last + 1)]
        worst[i] &= slower > 2 and usual[min(i, last)] * wait < miss[i]  # the median of five


@loop
def _leave_one_out(axes: Axes, t: Array, positions: Array, prompt: Array, miss: Array) -> None:
    """Each fix's distance from the cubic through its four neighbours, allowing for their noise."""
    start = 0
    for stop in range(1, len(t) + 1):
        if stop < len(t) and prompt[stop - 1]:
            continue
        for i in range(start + 2, stop - 2):
            # The weights of the fourth divided difference, which is zero on any cubic.
            a, b, d, e = t[i - 2] - t[i], t[i - 1] - t[i], t[i + 1] - t[i], t[i + 2] - t[i]
            wa, wb = 1 / (a * (a - b) * (a - d) * (a - e)), 1 / (b * (b - a) * (b - d) * (b - e))
            wd, we = 1 / (d * (d - a) * (d - b) * (d - e)), 1 / (e * (e - a) * (e - b) * (e - d))
            total = 0.0
            for axis in range(len(axes)):
                x = positions[i, axis]
                early = wa * (positions[i - 2, axis] - x) + wb * (positions[i - 1, axis] - x)
                late = wd * (positions[i + 1, axis] - x) + we * (positions[i + 2, axis] - x)
                total += (early + late) ** 2
            spread = wa * wa + wb * wb + wd * wd + we * we + (wa + wb + wd + we) ** 2
            miss[i] = math.sqrt(2 * total / spread)
        if stop - start >= FEWEST_FIXES:  # the fixes at each end share the nearest five
            miss[start] = miss[start + 1] = miss[start + 2]
            miss[stop - 1] = miss[stop - 2] = miss[stop - 3]
        start = stop
