"""Faults of the clock: stamps that repeat, rewind or skip, and positions held between fixes."""

from __future__ import annotations

import numpy as np

from topo_motion.arrays import Array, directions
from topo_motion.recordings.cleaning.stretches import Stretches

_LONGEST_STUMBLE = 10  # fixes; a clock that stays behind for longer has restarted
_SHORTEST_GAP, _LONGEST_BATCH = 0.5, 1.5  # seconds
_STRAIGHT = 0.9  # the cosine between two steps, with room for noise


def order_stamps(fixes: Stretches) -> None:
    """Make time rise strictly. A restarted clock begins a new stretch, and loses nothing."""
    if np.mean(np.diff(fixes.t) < 0) > 0.3:  # newest first, or in no order
        fixes.select(np.argsort(fixes.t, kind="stable"))
    _drop_held_positions(fixes)
    if (np.diff(fixes.t) < 0).any():
        _undo_rewinds(fixes)
    if len(fixes) > 2:
        _merge_batches(fixes)
    repeated = np.r_[False, np.diff(fixes.t) <= 0]
    if repeated.mean() > 0.3 and np.count_nonzero(~repeated) > 2:
        _spread_over_ticks(fixes, np.flatnonzero(~repeated))
    else:
        fixes.drop(repeated, "repeated stamp")


def gap_limits(fixes: Stretches) -> tuple[float, float]:
    """The longest waits between fixes that a curve may be drawn across: anywhere, and on straights.

    The second is longer for a logger that saves a fix only when the way turns.
    """
    waits = np.diff(fixes.t)
    usual, long = np.quantile(waits, [0.5, 0.9])
    anywhere = max(2.5 * usual, 1.5 * min(long, 4 * usual), _SHORTEST_GAP)
    # Such a logger waits equally long several times in a row, which dropouts do not.
    repeated = waits[1:][(waits[1:] > anywhere) & (np.abs(np.diff(waits)) < 0.05 * waits[1:])]
    habit = min(np.median(repeated), 12 * usual) if len(repeated) >= 5 else 0.0
    return float(anywhere), float(1.2 * habit)


def find_gaps(fixes: Stretches, anywhere: float, on_straights: float) -> Array:
    """For each step, whether the wait was too long to tell the way driven."""
    waits = np.diff(fixes.t)
    gaps = waits > anywhere
    if on_straights > anywhere and len(waits) > 2:
        ways = directions(np.diff(fixes.positions, axis=0))
        straight = np.einsum("ij,ij->i", ways[1:], ways[:-1]) > _STRAIGHT
        gaps[1:-1] &= ~(straight[1:] & straight[:-1] & (waits[1:-1] <= on_straights))
    return gaps


def _merge_batches(fixes: Stretches) -> None:
    """Fixes that were stamped on arriving together, a whole step apart, get their first stamp."""
    waits = np.diff(fixes.t)
    hurried = waits < 0.2 * np.minimum(waits, _LONGEST_BATCH).mean()
    if not 0.3 < hurried.mean() < 1 or np.median(waits[~hurried]) > _LONGEST_BATCH:
        return
    if np.median(fixes.steps[hurried]) > 0.4 * np.median(fixes.steps[~hurried]):
        fixes.t = np.maximum.accumulate(np.where(np.r_[False, hurried], -np.inf, fixes.t))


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


def _spread_over_ticks(fixes: Stretches, firsts: Array) -> None:
    """A clock that is coarser than the receiver gives several fixes one stamp."""
    counts = np.diff(np.r_[firsts, len(fixes)])
    waits = np.diff(fixes.t[firsts])
    tick, usual = np.median(waits), np.median(counts)
    spacing = np.minimum(np.r_[waits, tick], tick) / np.maximum(counts, usual)
    place = np.arange(len(fixes)) - np.repeat(firsts, counts)
    place[: counts[0]] += int(max(usual - counts[0], 0))  # the log began late in its first tick
    fixes.t = fixes.t + place * np.repeat(spacing, counts)
