"""Faults of the clock: stamps that repeat, rewind or bunch, and positions held between fixes."""

from __future__ import annotations

import numpy as np

from topo_motion.arrays import Array
from topo_motion.recordings.cleaning.constants import LONG_WAIT, SHORTEST_GAP
from topo_motion.recordings.cleaning.stretches import Stretches, within

_SYSTEMATIC = 0.3  # share of the stamps; a fault this common is how the logger works
_LONGEST_STUMBLE = 10  # fixes; a clock that stays behind for longer has restarted
_LONGEST_BATCH = 1.5  # seconds; drivers hand over their buffer at least once a second
_HURRIED = 0.2  # share of the mean wait; fixes stamped closer than this arrived together
_WHOLE_STEP = 0.4  # share of the usual step; a hurried fix this far on was measured later
_FARTHEST = 1e15  # metres; loggers write the largest float for "unknown"


def order_stamps(fixes: Stretches) -> None:
    """Make time rise strictly. A restarted clock begins a new stretch, and loses nothing."""
    if rewinds := np.count_nonzero(fixes.waits < 0):
        if rewinds > _SYSTEMATIC * len(fixes.waits):  # newest first, or in no order
            fixes.select(np.argsort(fixes.t, kind="stable"))
        else:
            _undo_rewinds(fixes)
    if max(fixes.positions.max(initial=0), -fixes.positions.min(initial=0)) > _FARTHEST:
        fixes.drop_fault(np.abs(fixes.positions).max(axis=1) > _FARTHEST, "out of range")
    if np.count_nonzero(fixes.steps) < len(fixes.steps):
        _drop_held_positions(fixes)
    if len(fixes) > 2:
        _merge_batches(fixes)
    if np.count_nonzero(fixes.waits <= 0):
        repeated = np.r_[False, fixes.waits <= 0]
        if repeated.mean() > _SYSTEMATIC and np.count_nonzero(~repeated) > 2:
            _spread_over_ticks(fixes, np.flatnonzero(~repeated))
        latest = np.maximum.accumulate(fixes.t)
        fixes.drop(np.r_[False, fixes.t[1:] <= latest[:-1]], "repeated stamp")


def _merge_batches(fixes: Stretches) -> None:
    """Fixes that were stamped on arriving together, a whole step apart, get their first stamp."""
    waits = fixes.waits
    hurried = waits < _HURRIED * np.minimum(waits, _LONGEST_BATCH).sum() / len(waits)
    if not _SYSTEMATIC * len(waits) < np.count_nonzero(hurried) < len(waits):
        return
    whole = np.median(fixes.steps[hurried]) > _WHOLE_STEP * np.median(fixes.steps[~hurried])
    if whole and np.median(waits[~hurried]) <= _LONGEST_BATCH:
        fixes.restamp(np.maximum.accumulate(np.where(np.r_[False, hurried], -np.inf, fixes.t)))


def _undo_rewinds(fixes: Stretches) -> None:
    by_time = np.argsort(fixes.t, kind="stable")
    t, positions = fixes.t[by_time], fixes.positions[by_time]
    replayed = np.zeros(len(fixes), bool)
    replayed[by_time[1:]] = (t[1:] == t[:-1]) & (positions[1:] == positions[:-1]).all(axis=1)
    fixes.drop(replayed, "repeated stamp")

    t = fixes.t
    early = np.zeros(len(t), bool)
    early[1:-1] = (t[:-2] < t[2:]) & (t[2:] < t[1:-1])
    fixes.drop(early, "rewinding stamp")

    t, waits = fixes.t, fixes.waits
    stale, restarted = np.zeros(len(t), bool), np.zeros(len(waits), bool)
    for last in np.flatnonzero(waits < 0):
        if not stale[last]:
            caught_up = t[last + 1 : last + 2 + _LONGEST_STUMBLE] > t[last]
            stale[last + 1 : last + 1 + caught_up.argmax()] = True
            restarted[last] = not caught_up.any()
    if restarted.any():
        shifts = np.where(restarted, np.median(np.abs(waits)) - waits, 0)
        fixes.restamp(t + np.r_[0, np.cumsum(shifts)])
        fixes.joined &= ~restarted
    fixes.drop(stale, "rewinding stamp")


def _drop_held_positions(fixes: Stretches) -> None:
    """Drop repeats of a position, but for the one at which a vehicle that stood there left."""
    t, repeat = fixes.t, np.r_[False, (fixes.steps == 0) & fixes.joined]
    firsts = np.flatnonzero(~repeat)
    ends = np.r_[firsts[1:], len(t)]
    seconds = t[np.minimum(ends, len(t) - 1)] - t[firsts]  # for which each position was given
    leaps = np.r_[fixes.steps[firsts[1:] - 1], 0.0]
    holds = np.flatnonzero((ends - firsts > 1) & (seconds > SHORTEST_GAP))

    # The receiver's own pace, and the vehicle's speed, just before and after each hold. A slow
    # vehicle crosses the two axes' last digits in turn, so the pace is the longer of two waits.
    given = np.r_[0.0, 0.0, seconds[:-1], 0.0, 0.0, 0.0]
    sides = np.maximum(given[:-1], given[1:])[np.array([holds, holds + 3])]
    pace = np.where(sides > 0, sides, np.inf).min(axis=0)
    pace[np.isinf(pace)] = fixes.tick
    long = seconds[holds] > LONG_WAIT * pace
    holds, pace = holds[long], pace[long]
    speeds = np.r_[0.0, leaps / np.maximum(seconds, np.finfo(float).eps), 0.0]
    # After standing, the next fix is one wait's driving away. A receiver that froze catches up
    # by the whole hold's driving. The geometric mean of the two tells them apart.
    speed = np.maximum(speeds[holds], speeds[holds + 2])
    stood = leaps[holds] <= speed * np.sqrt(pace * seconds[holds])

    first, end = firsts[holds], ends[holds]
    frozen = within(first[~stood] + 1, end[~stood], len(t))
    standing = within(first[stood] + 1, end[stood], len(t))
    left = np.where(end < len(t), t[first] + seconds[holds] - pace - fixes.tick / 2, np.inf)
    departures = np.clip(np.searchsorted(t, left), first + 1, end - 1)[stood]
    standing[departures] = repeat[departures] = False
    if frozen.any():
        fixes.faults.append((t[frozen], fixes.positions[frozen], "held position"))
    fixes.drop(standing, "standing")
    fixes.drop(repeat[~standing], "held position")


def _spread_over_ticks(fixes: Stretches, firsts: Array) -> None:
    """A clock that is coarser than the receiver gives several fixes one stamp."""
    counts = np.diff(np.r_[firsts, len(fixes)])
    waits = np.diff(fixes.t[firsts])
    tick, usual = np.median(waits), np.median(counts)
    spacing = np.minimum(np.r_[waits, tick], tick) / np.maximum(counts, usual)
    place = np.arange(len(fixes)) - np.repeat(firsts, counts)
    place[: counts[0]] += int(max(usual - counts[0], 0))  # the log began late in its first tick
    fixes.restamp(fixes.t + place * np.repeat(spacing, counts))
