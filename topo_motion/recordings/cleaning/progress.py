"""Driving told from a parked receiver's drift, by the shape of the motion and not by its speed.

Drift forgets its direction within seconds, and its speed is as random as its direction. A vehicle
holds one or the other. Noise hides that between close fixes, so ever longer strides are tried.
"""

from __future__ import annotations

import math

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import inline, loop
from topo_motion.recordings.cleaning.constants import QUICKEST
from topo_motion.recordings.cleaning.stretches import Axes, Stretches

_DRIFT_MEMORY = 2.0  # seconds; the mean cosine between two strides of drift this long is a half
_DRIFT_SPREAD = 4 / math.pi - 1  # ratio; the variance of Gaussian drift's speed to its squared mean
_STEADIEST = 0.25  # share of that; less counts no more, for a logger may fix the length of steps
_WINDOWS = (32, 256)  # strides, and at least as many seconds; the long one is for faint signs
_FEWEST_STRIDES = 4  # strides; fewer show nothing
_SIGNIFICANCE = 7.0  # exponent; driving is under exp(-this / sqrt(n)) as random as n strides' drift
_MOST_RANDOM = 0.35  # share of drift's randomness; the cap on that, as real drift is not the model
_COMPARABLE = 0.25  # share of a window's stride; slower parts are judged by themselves


def driving_strides(fixes: Stretches) -> Array:
    """For each step, the stride in fixes at which it first shows as driving, or 0."""
    strides = np.zeros(len(fixes.waits), np.int32)
    shortest = max(round(min(QUICKEST / fixes.tick, len(fixes))), 1)
    stretch = fixes.numbers()
    for window in _WINDOWS:
        _mark_driving(
            fixes.axes, fixes.t, fixes.positions, stretch, shortest, window, fixes.tick, strides
        )
    return strides


@inline
def _length(axes: Axes, positions: Array, stretch: Array, i: int, stride: int) -> float:
    total = 0.0
    for axis in range(len(axes)):
        total += (positions[i + stride, axis] - positions[i, axis]) ** 2
    return math.sqrt(total) if stretch[i] == stretch[i + stride] else 0.0


@inline
def _driven_stride(
    axes: Axes,
    t: Array,
    positions: Array,
    stretch: Array,
    start: int,
    stop: int,
    stride: int,
    lenient: bool,
) -> float:
    """The typical length of a stride between two fixes if they were driven, and else infinity."""
    count = total = steps = squares = seconds = aligned = weight = weight_squares = before = 0.0
    for i in range(start, stop - stride + 1, stride):
        length = _length(axes, positions, stretch, i, stride)
        if length > 0:
            count, total, squares = count + 1, total + length, squares + length * length
            seconds += t[i + stride] - t[i]
            steps += _length(axes, positions, stretch, i, 1) if stride > 1 else 0.0
        if before * length > 0:
            weight, weight_squares = (
                weight + before * length,
                weight_squares + (before * length) ** 2,
            )
            for axis in range(len(axes)):
                here = positions[i, axis]
                aligned += (here - positions[i - stride, axis]) * (
                    positions[i + stride, axis] - here
                )
        before = length
    # Strides that are no longer than steps have gone round a small lap.
    if weight == 0 or total <= steps:
        return np.inf
    lag = seconds / count
    pairs = (
        weight * weight / weight_squares
    )  # that count, when a few long strides outweigh the rest
    turning = (1 - aligned / weight) * (lag + _DRIFT_MEMORY) / lag
    # A steady speed may count in any bend short of a right angle a stride.
    if aligned > 0 and (lenient or lag > _DRIFT_MEMORY):
        turning = min(turning, 1.0)
    spread = min(max((squares * count / total**2 - 1) / _DRIFT_SPREAD, _STEADIEST), 1.0)
    independent = pairs * min(2 * lag / _DRIFT_MEMORY, 1.0)
    limit = min(math.exp(-_SIGNIFICANCE / math.sqrt(independent)), _MOST_RANDOM)
    return squares / total if pairs > _FEWEST_STRIDES - 2 and turning * spread < limit else np.inf


@loop
def _mark_driving(
    axes: Axes,
    t: Array,
    positions: Array,
    stretch: Array,
    stride: int,
    window: int,
    tick: float,
    strides: Array,
) -> None:
    """Judge each run of steps that are not yet marked, in windows, at doubling strides."""
    longest, lenient = len(strides), window > _WINDOWS[0]
    while _FEWEST_STRIDES * stride <= longest:
        size = int(min(window * max(stride, 1 / tick), len(t)))
        start = longest = 0
        for stop in range(len(strides) + 1):
            if stop < len(strides) and strides[stop] == 0:
                continue
            count = stop - start
            windows = max(count // size, 1) if count >= _FEWEST_STRIDES * stride else 0
            for n in range(windows):
                low, high = start + n * count // windows, start + (n + 1) * count // windows
                typical = _driven_stride(axes, t, positions, stretch, low, high, stride, lenient)
                least = _COMPARABLE * typical
                for i in range(low, high, stride):
                    if _length(axes, positions, stretch, min(i, high - stride), stride) > least:
                        for j in range(i, min(i + stride, high)):
                            strides[j] = stride
                    else:
                        longest = max(longest, count)
            start = stop + 1
        stride *= 2
