"""Faults of the clock: stamps that repeat, rewind or skip, and positions held between fixes."""

from __future__ import annotations

import numpy as np

from topo_motion.recordings.cleaning.stretches import Stretches

_LONGEST_STUMBLE = 10  # fixes; a clock that stays behind for longer has restarted
_SHORTEST_GAP = 0.5  # seconds


def order_stamps(fixes: Stretches) -> None:
    """Make time rise strictly. A restarted clock begins a new stretch, and loses nothing."""
    if np.mean(np.diff(fixes.t) < 0) > 0.3:  # newest first, or in no order
        fixes.select(np.argsort(fixes.t, kind="stable"))
    _drop_held_positions(fixes)
    if (np.diff(fixes.t) < 0).any():
        _undo_rewinds(fixes)
    repeated = np.r_[False, np.diff(fixes.t) <= 0]
    if repeated.mean() > 0.3 and np.count_nonzero(~repeated) > 2:
        _spread_over_ticks(fixes, np.flatnonzero(~repeated))
    else:
        fixes.drop(repeated, "repeated stamp")


def usual_gap_limit(fixes: Stretches) -> float:
    """The longest wait between fixes that a smooth curve may be drawn across."""
    usual, long = np.quantile(np.diff(fixes.t), [0.5, 0.9])
    return float(max(2.5 * usual, 1.5 * min(long, 4 * usual), _SHORTEST_GAP))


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

    t, stale = fixes.t, np.zeros(len(fixes), bool)
    steps = np.diff(t)
    restarted = np.zeros(len(steps), bool)
    for last in np.flatnonzero(steps < 0):
        if not stale[last]:
            caught_up = t[last + 1 : last + 2 + _LONGEST_STUMBLE] > t[last]
            stale[last + 1 : last + 1 + caught_up.argmax()] = True
            restarted[last] = not caught_up.any()
    fixes.t = t + np.r_[0, np.cumsum(np.where(restarted, np.median(np.abs(steps)) - steps, 0))]
    fixes.split(restarted)
    fixes.drop(stale, "rewinding stamp")


def _drop_held_positions(fixes: Stretches) -> None:
    held = np.r_[False, fixes.steps == 0]
    if held.any():
        firsts = np.flatnonzero(~held)
        rows = np.diff(np.r_[firsts, len(fixes)])
        seconds = np.diff(np.r_[fixes.t[firsts], fixes.t[-1]])
        long = seconds > max(2.5 * np.median(seconds), _SHORTEST_GAP) if len(rows) > 1 else [True]
        standing = held & np.repeat(long, rows)
        fixes.drop(standing, "standing")
        fixes.drop(held[~standing], "held position")


def _spread_over_ticks(fixes: Stretches, firsts: np.ndarray) -> None:
    """A clock that is coarser than the receiver gives several fixes one stamp."""
    counts = np.diff(np.r_[firsts, len(fixes)])
    waits = np.diff(fixes.t[firsts])
    tick, usual = np.median(waits), np.median(counts)
    spacing = np.minimum(np.r_[waits, tick], tick) / np.maximum(counts, usual)
    place = np.arange(len(fixes)) - np.repeat(firsts, counts)
    place[: counts[0]] += int(max(usual - counts[0], 0))  # the log began late in its first tick
    fixes.t = fixes.t + place * np.repeat(spacing, counts)
