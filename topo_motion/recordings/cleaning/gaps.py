"""Long waits between fixes: those that hide the way driven are gaps, and the others are bridged."""

from __future__ import annotations

import numpy as np

from topo_motion.arrays import Array, directions
from topo_motion.compiled import inner, loop
from topo_motion.recordings.cleaning.constants import (
    INSTANT,
    LONG_WAIT,
    NEARBY_SECONDS,
    RUN_UP,
    SAME_PLACE,
    SHORTEST_GAP,
    SLOW,
)
from topo_motion.recordings.cleaning.stretches import Axes, Stretches, distance

_STRAIGHT = 0.9  # cosine; between two steps of a straight, with room for noise
_SAME_WAIT = 0.05  # share of a wait; two waits that a timer made differ by less
_TIMER_WAITS = 5  # waits; so many equal long ones show a timer, and are no chance
_LONGEST_TIMER = 12.0  # usual waits; a longer timer may hide a bend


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
        _bridge_pauses(fixes.axes, fixes.t, fixes.positions, fixes.usual(fixes.steps), gaps)
    if np.count_nonzero(gaps) > _TIMER_WAITS:
        _bridge_straights(fixes, gaps)
    return gaps


@loop
def _bridge_pauses(axes: Axes, t: Array, positions: Array, usual_steps: Array, gaps: Array) -> None:
    """Clear the waits in which the vehicle stood, or got no further than in a few usual steps."""
    for i in range(len(gaps)):
        if not gaps[i]:
            continue
        step, fastest, passed = distance(axes, positions, i, positions, i + 1), 0.0, True
        for side in range(2):
            instant, seconds = _speed_beside(axes, t, positions, i + side, 2 * side - 1, INSTANT)
            run_up, _ = _speed_beside(axes, t, positions, i + side, 2 * side - 1, RUN_UP)
            fastest = max(fastest, max(instant, run_up))
            # At full speed up to both ends it did not stand: it came round to the same place.
            passed &= seconds < 2 * INSTANT and instant > SLOW * run_up
        crawled = step <= LONG_WAIT * usual_steps[i] and t[i + 1] - t[i] <= NEARBY_SECONDS
        gaps[i] = step > 0 and (passed or not (step <= SAME_PLACE * fastest or crawled))


@inner
def _speed_beside(
    axes: Axes, t: Array, positions: Array, fix: int, way: int, span: float
) -> tuple[float, float]:
    """The mean speed over `span` seconds before or after a fix, and the seconds really taken."""
    other = fix
    while 0 <= other + way < len(t) and abs(t[other] - t[fix]) < span:
        other += way
    seconds = abs(t[other] - t[fix])
    return distance(axes, positions, fix, positions, other) / max(seconds, INSTANT), seconds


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
