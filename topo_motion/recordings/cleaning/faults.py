"""Faults of position: jumps, bursts of multipath and single thrown fixes.

Each is judged against the noise and the step length nearby, so no threshold is a length.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array, lengths
from topo_motion.compiled import loop
from topo_motion.recordings.cleaning.stretches import Stretches

_NOISE_MULTIPLE = 6.0
_LONGEST_BURST = 20.0  # seconds
_FASTEST_TURN = 2.5  # radians a second
_MANY_JUMPS, _HABITUAL_WAIT = 20, 8.0  # that many, mostly within these seconds of each other
_BLOCK = 64  # fixes that share one estimate of noise and step
_REASON = "jump or multipath"


class _Jumps(NamedTuple):
    """For each step."""

    offsets: Array  # from the usual motion
    limit: Array  # on the sideways part of the offset
    size: Array  # of the whole offset, in its own limits
    worst: Array  # the larger of that and the size of the sideways part


def drop_bursts(fixes: Stretches) -> float:
    """Drop what lies between a jump and the jump back. A jump with no return ends the stretch.

    Returns the size up to which jumps are this source's habit, and no fault.
    """
    # Brief ones go first, so that the return of one is not paired with the start of another.
    count, jumps = len(fixes), _measure_jumps(fixes)
    fixes.drop(_excursions(fixes, jumps, jumps.worst > 1, most_fixes=3), _REASON)
    _drop_scatter(fixes)
    if len(fixes) < 5:
        return 0.0
    if len(fixes) < count:
        jumps = _measure_jumps(fixes)
    habit = _habitual_jump(fixes, jumps.offsets, jumps.worst > 1)
    abrupt = (jumps.worst > 1.5) & (lengths(jumps.offsets) > habit)
    thrown = _excursions(fixes, jumps, abrupt, most_fixes=len(fixes))
    fixes.split(abrupt & (jumps.size > 2) & ~thrown[1:] & ~thrown[:-1])
    fixes.drop(thrown, _REASON)
    return habit


def _excursions(fixes: Stretches, jumps: _Jumps, abrupt: Array, most_fixes: int) -> Array:
    """Which fixes lie between an `abrupt` step and the way back, at most `most_fixes` later."""
    thrown, away = np.zeros(len(fixes), bool), np.empty(fixes.positions.shape[1])
    if abrupt.any():
        steps = np.flatnonzero(abrupt | (lengths(jumps.offsets) > jumps.limit / 2))
        _pair_jumps(steps, abrupt, fixes.t, jumps.offsets, most_fixes, thrown, away)
    return thrown


def _drop_scatter(fixes: Stretches) -> None:
    """Drop bursts in which each fix is thrown its own way, so that no jump undoes another."""
    for _ in range(4):
        if len(fixes) < 5:
            return
        waits = np.diff(fixes.t)
        velocities = np.diff(fixes.positions, axis=0) / waits[:, None]
        speeds, beyond = lengths(velocities), _beyond_neighbours(velocities)
        if np.count_nonzero(erratic := fixes.joined & (beyond > speeds / 2)) <= 2:  # the two ends
            return
        # The blocks are long enough for a burst not to pass for the usual noise.
        block = max(_BLOCK, int(3 * _LONGEST_BURST / np.median(waits)))
        noise = _block_median(np.r_[lengths(np.diff(velocities, axis=0)), 0.0], block)
        limit = np.maximum(1.5 * _block_median(speeds, block), _NOISE_MULTIPLE * noise)
        wild = np.flatnonzero(erratic & (beyond > limit))
        close = np.diff(wild) <= 4
        if not close.any():
            return
        marks = np.zeros(len(fixes), int)
        marks[wild[:-1][close] + 1] += 1
        marks[wild[1:][close] + 1] -= 1
        fixes.drop(np.cumsum(marks) > 0, _REASON)


def _beyond_neighbours(velocities: Array) -> Array:
    """In a bend, however sharp, a step's velocity lies between its neighbours'; in a jump not."""
    change = np.diff(velocities, axis=0)
    beyond = np.sqrt(np.maximum(-np.einsum("ij,ij->i", change[1:], change[:-1]), 0))
    return np.r_[np.inf, beyond, np.inf]


def _habitual_jump(fixes: Stretches, offsets: Array, jumps: Array) -> float:
    """A localiser corrects its pose every few seconds, by less than a moment's driving."""
    times = fixes.t[1:][jumps]
    times = times[np.diff(np.flatnonzero(jumps), prepend=-9) > 3]  # a cluster counts once
    if len(times) < _MANY_JUMPS or np.quantile(np.diff(times), 0.7) > _HABITUAL_WAIT:
        return 0.0
    speed = np.median((fixes.steps / np.diff(fixes.t))[np.flatnonzero(jumps) - 1])
    size = float(np.median(lengths(offsets[jumps])))
    return _NOISE_MULTIPLE * size if size < 0.4 * speed else 0.0


def _measure_jumps(fixes: Stretches) -> _Jumps:
    """A late stamp looks like a jump along the track, so the limit across it is lower."""
    waits, moves = np.diff(fixes.t), np.diff(fixes.positions, axis=0)
    velocities = moves / waits[:, None]
    usual = np.empty_like(velocities)
    _running_median(velocities, usual, np.empty(7))
    offsets = moves - usual * waits[:, None]
    surprise, step = lengths(offsets), lengths(usual) * waits + np.finfo(float).tiny ** 0.25
    along = np.einsum("ij,ij->i", offsets, usual) * waits / step
    across = np.sqrt(np.maximum(surprise**2 - along**2, 0))
    noise = _NOISE_MULTIPLE * _block_median(surprise)
    limit = np.maximum(noise, step)
    side_limit = np.maximum(noise, step * np.clip(_FASTEST_TURN * waits, 0.25, 1))
    sudden = np.where(fixes.joined, _beyond_neighbours(velocities) * waits, 0)
    sideways = np.minimum(across, sudden) / side_limit
    size = np.minimum(surprise, sudden) / limit
    return _Jumps(offsets, side_limit, size, np.maximum(size, sideways))


def drop_spikes(fixes: Stretches, least: float) -> None:
    """Drop fixes far from the curve through their neighbours, the worst of each group first."""
    for _ in range(6):
        if len(fixes) < 5:
            return
        miss = np.zeros(len(fixes))
        _leave_one_out(fixes.t, fixes.positions, fixes.bounds, miss, np.empty(5))
        waits = np.diff(fixes.t)
        speed = _block_median(np.r_[fixes.steps / waits, 0.0])
        waits = np.where(fixes.joined, waits, 0)
        step = speed * np.maximum(np.r_[0, waits], np.r_[waits, 0])
        limit = np.maximum(_NOISE_MULTIPLE * _block_median(miss), step / 4)
        suspects = np.flatnonzero(miss > np.maximum(limit, least))
        if not len(suspects):
            return
        around = np.clip(suspects[:, None] + np.arange(-2, 3), 0, len(fixes) - 1)
        worst = np.zeros(len(fixes), bool)
        worst[suspects] = miss[suspects] == miss[around].max(axis=1)
        fixes.drop(worst, _REASON)


def _block_median(values: Array, size: int = _BLOCK) -> Array:
    """For each value the median of its block or of a neighbouring one, whichever is larger."""
    size = min(size, len(values))
    blocks = values[: len(values) // size * size].reshape(-1, size)
    medians = np.pad(np.partition(blocks, size // 2, axis=1)[:, size // 2], (1, 2), mode="edge")
    largest = np.maximum(np.maximum(medians[:-2], medians[2:]), medians[1:-1])
    return np.repeat(largest, size)[: len(values)]


@loop
def _running_median(values: Array, medians: Array, window: Array) -> None:
    size = min(len(window), len(values))
    for i in range(len(values)):
        first = min(max(i - size // 2, 0), len(values) - size)
        for axis in range(values.shape[1]):
            for j in range(size):  # an insertion sort without branches
                value = values[first + j, axis]
                for place in range(j):
                    held = window[place]
                    window[place] = held if held < value else value
                    value = value if held < value else held
                window[j] = value
            medians[i, axis] = window[size // 2]


@loop
def _pair_jumps(
    steps: Array, abrupt: Array, t: Array, offsets: Array, most: int, thrown: Array, away: Array
) -> None:
    """Mark the fixes of each excursion that starts abruptly and whose offsets add up to nothing."""
    for first in range(len(steps)):
        start, leap = steps[first], 0.0
        if thrown[start] or not abrupt[start]:
            continue
        for axis in range(len(away)):
            away[axis] = offsets[start, axis]
            leap += away[axis] ** 2
        for last in range(first + 1, min(first + 500, len(steps))):
            stop, left = steps[last], 0.0
            if stop - start > most or t[stop] - t[start] > _LONGEST_BURST:
                break
            for axis in range(len(away)):
                away[axis] += offsets[stop, axis]
                left += away[axis] ** 2
            if left < 0.4**2 * leap:
                for i in range(start, stop):
                    thrown[i + 1] = True
                break


@loop
def _leave_one_out(t: Array, positions: Array, bounds: Array, miss: Array, weights: Array) -> None:
    """Each fix's distance from the cubic through its four neighbours, allowing for their noise."""
    for stretch in range(len(bounds) - 1):
        start, stop = bounds[stretch], bounds[stretch + 1]
        for i in range(start, stop if stop - start >= 5 else start):
            first = min(max(i - 2, start), stop - 5)
            # The fourth divided difference, which is zero on any cubic.
            for j in range(5):
                product = 1.0
                for other in range(5):
                    product *= t[first + j] - t[first + other] if other != j else 1.0
                weights[j] = 1 / product
            total = spread = 0.0
            for axis in range(positions.shape[1]):
                difference = 0.0
                for j in range(5):
                    difference += weights[j] * (positions[first + j, axis] - positions[i, axis])
                total += difference**2
            for j in range(5):
                spread += weights[j] ** 2
            miss[i] = np.sqrt(2 * total / spread)
