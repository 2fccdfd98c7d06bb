"""Long waits between fixes: those that hide the way driven are gaps, and the others are bridged."""

from __future__ import annotations

import numpy as np

from topo_motion.arrays import Array, directions
from topo_motion.recordings.cleaning.constants import (
    INSTANT,
    LONG_WAIT,
    NEARBY_SECONDS,
    RUN_UP,
    SAME_PLACE,
    SHORTEST_GAP,
    SLOW,
)
from topo_motion.recordings.cleaning.stretches import Stretches

_STRAIGHT = 0.9  # cosine; between two steps of a straight, with room for noise
_SAME_WAIT = 0.05  # share of a wait; two waits that a timer made differ by less
_TIMER_WAITS = 5  # waits; so many equal long ones show a timer, and are no chance
_LONGEST_TIMER = 12.0  # usual waits; a longer timer may hide a bend
_SIDES = np.array([[0], [1]])  # added to a step's number: the fixes before and after it
_SPANS = np.array([INSTANT, RUN_UP])[:, None, None] * (2 * _SIDES - 1)


def long_waits(fixes: Stretches, times: float = 1.0) -> Array:
    """Which waits are unusually long for their part of the recording, `times` over."""
    long = fixes.waits > times * SHORTEST_GAP
    if np.count_nonzero(long):
        long &= fixes.waits > times * LONG_WAIT * fixes.usual(fixes.waits, seconds=0.0)
    return long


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
    instant, run_up = np.sqrt((moves * moves).sum(axis=-1)) / np.maximum(seconds, INSTANT)
    in_place = steps <= SAME_PLACE * np.maximum(instant, run_up).max(axis=0)
    crawled = (steps <= LONG_WAIT * usual) & (fixes.waits[at] <= NEARBY_SECONDS)
    # At full speed up to both ends it did not stand: it came round to the same place.
    passed = ((seconds[0] < 2 * INSTANT) & (instant > SLOW * run_up)).all(axis=0)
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
