"""Long waits between fixes: those that hide the way driven are gaps, and the others are bridged."""

from __future__ import annotations

import numpy as np

from topo_motion.arrays import Array, directions
from topo_motion.recordings.cleaning.stretches import Stretches

LONG_WAIT = 2.5  # usual waits: one lost fix is bridged, and two are not
SHORTEST_GAP = 0.5  # seconds; no vehicle strays from a smooth curve in less
HOLE = 3.0  # long waits; the hole that dropped fixes leave is bridged up to this length
SAME_PLACE = 1.0  # seconds of the driving nearby, within which a silent logger resumes in place
_LONGEST_CRAWL = 60.0  # seconds; a logger that is silent for longer may have missed a detour
_INSTANT = 0.25  # seconds; no vehicle stops from full speed in less
_RUN_UP = 5.0  # seconds beside a wait in which braking or pulling away shows
_FULL_SPEED = 0.8  # share of the run-up's speed
_SIDES = np.array([[0], [1]])
_SPANS = np.array([_INSTANT, _RUN_UP])[:, None, None] * (2 * _SIDES - 1)
_STRAIGHT = 0.9  # the cosine between two steps, with room for noise
_SAME_WAIT = 0.05  # relative difference of two waits that a timer made
_TIMER_WAITS = 5  # equal long waits in a row that show a timer, and no chance
_LONGEST_TIMER = 12.0  # usual waits


def long_waits(fixes: Stretches) -> Array:
    """For each step, the wait beyond which it is unusually long there."""
    limits = fixes.usual(fixes.waits)
    limits *= LONG_WAIT
    return np.maximum(limits, SHORTEST_GAP, out=limits)


def find_gaps(fixes: Stretches, long: Array) -> Array:
    """Which of the `long` steps leave the way driven unknown."""
    gaps = long & fixes.joined
    if np.count_nonzero(gaps):
        _bridge_pauses(fixes, gaps)
    if np.count_nonzero(gaps) > _TIMER_WAITS:
        _bridge_straights(fixes, gaps)
    return gaps


def _bridge_pauses(fixes: Stretches, gaps: Array) -> None:
    """Clear the waits in which the vehicle stood, or got no further than in a few usual steps."""
    t, at = fixes.t, gaps.nonzero()[0]
    steps, usual = fixes.steps[at], fixes.usual(fixes.steps)[at]
    # The mean speeds over an instant and over a run-up, on each side of the wait.
    edges = at + _SIDES
    others = t.searchsorted(t[edges] + _SPANS) - (1 - _SIDES)
    others = np.minimum(np.maximum(others, 0), len(t) - 1)
    seconds = np.abs(t[others] - t[edges])
    moves = fixes.positions[others] - fixes.positions[edges]
    instant, run_up = np.sqrt((moves * moves).sum(axis=-1)) / np.maximum(seconds, _INSTANT)
    in_place = steps <= SAME_PLACE * np.maximum(instant, run_up).max(axis=0)
    crawled = (steps <= LONG_WAIT * usual) & (fixes.waits[at] <= _LONGEST_CRAWL)
    # At full speed up to both ends it did not stand: it came round to the same place.
    passed = ((seconds[0] < 2 * _INSTANT) & (instant > _FULL_SPEED * run_up)).all(axis=0)
    gaps[at[(steps == 0) | (~passed & (in_place | crawled))]] = False


def _bridge_straights(fixes: Stretches, gaps: Array) -> None:
    """A logger that saves fixes at turns, and else by a timer, waits equally long on straights."""
    at = np.flatnonzero(gaps[1:-1]) + 1
    waits = fixes.waits[at]
    timed = waits[np.abs(waits - fixes.waits[at - 1]) < _SAME_WAIT * waits]
    if len(timed) >= _TIMER_WAITS:
        timer = min(float(np.median(timed)), _LONGEST_TIMER * fixes.tick)
        at = at[waits <= timer + fixes.tick]
        before, across, after = (
            directions(fixes.positions[at + i + 1] - fixes.positions[at + i]) for i in (-1, 0, 1)
        )
        cosines = np.minimum((before * across).sum(axis=1), (across * after).sum(axis=1))
        gaps[at[cosines > _STRAIGHT]] = False
