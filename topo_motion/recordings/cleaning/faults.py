"""Faults of position: flicker, jumps, bursts of multipath and single thrown fixes.

Each is judged against the noise and the step length nearby, so no threshold is a length.
"""

from __future__ import annotations

import math

import numpy as np

from topo_motion.arrays import Array, lengths
from topo_motion.compiled import loop
from topo_motion.recordings.cleaning.constants import (
    FEWEST_FIXES,
    HABITUAL_WAIT,
    HOLE,
    MANY_JUMPS,
    NOISE_MULTIPLE,
    SAME_PLACE,
    SLOW,
)
from topo_motion.recordings.cleaning.flicker import find_flicker
from topo_motion.recordings.cleaning.gaps import long_waits
from topo_motion.recordings.cleaning.jumps import SURE, Jumps, measure_jumps
from topo_motion.recordings.cleaning.spikes import find_spikes
from topo_motion.recordings.cleaning.stretches import FIVE, Axes, Stretches, within

_BRIEF = 3  # fixes; so short an excursion is a fault whatever the source's habits
_LASTING = 2.0  # limits; a jump this large with no return ends the stretch
_LONGEST_BURST = 20.0  # seconds; multipath passes with the building that causes it
_UNDRIVABLE = 10.0  # seconds of driving; a jump beyond this may return after any time
_RETURNED = 0.4  # share of a jump; less is left of it after the way back
_NEGLIGIBLE = 0.1  # share; the same after a long time, and a jump beside the way driven meanwhile
_MOST_JUMPS = 500  # jumps; no more are searched for the way back, which bounds the time
_CORRECTION = 0.4  # seconds of driving; a localiser's habitual corrections are smaller
_ROUNDS = 8  # rounds; of dropping the worst fixes and looking again
_JUMP = "jump or multipath"


def drop_faults(fixes: Stretches, prompt: Array) -> None:
    """Drop faulty fixes, and end the stretch at a jump with no return.

    Only the steps marked `prompt` are judged: a long wait may hold a stop.
    """
    count = len(fixes)

    def drop(bad: Array, reason: str = _JUMP) -> bool:
        nonlocal prompt
        before = len(fixes)
        fixes.drop_fault(bad, reason)
        if FEWEST_FIXES <= len(fixes) < before:
            prompt = fixes.joined & ~long_waits(fixes, HOLE)
        return len(fixes) < before

    drop(find_flicker(fixes, prompt), "flicker")
    habit = 0.0
    # Brief ones go first, so that the return of one is not paired with the start of another.
    for turn in range(_ROUNDS):
        if len(fixes) < FEWEST_FIXES:
            return
        jumps = measure_jumps(fixes, prompt)
        if not np.count_nonzero((jumps.worst > 1) | jumps.wild):
            break
        if turn < _ROUNDS - 1:
            brief = _excursions(fixes, jumps, jumps.worst > 1, _BRIEF) | _strays(fixes, jumps)
            if drop(brief) or drop(_scattered(fixes, jumps)):
                continue
        habit = _habitual_jump(fixes, jumps)
        abrupt = (jumps.worst > SURE) & (lengths(jumps.offsets) > habit)
        thrown = _excursions(fixes, jumps, abrupt, count)
        lasting = _lasting(fixes, jumps, abrupt & ~thrown[jumps.at] & ~thrown[jumps.at + 1])
        fixes.joined[lasting] = prompt[lasting] = False
        drop(thrown)
        break
    for _ in range(_ROUNDS):
        if len(fixes) < FEWEST_FIXES or not drop(find_spikes(fixes, prompt, habit)):
            return


def _excursions(fixes: Stretches, jumps: Jumps, abrupt: Array, most_fixes: int) -> Array:
    """Which fixes lie between an `abrupt` jump and the way back, at most `most_fixes` later."""
    thrown, away = np.zeros(len(fixes), bool), np.empty(fixes.positions.shape[1])
    steps = fixes.steps * fixes.joined
    steps[jumps.at] = jumps.speeds * fixes.waits[jumps.at]
    found = jumps.at, abrupt, jumps.offsets, jumps.speeds.copy()
    _pair_jumps(fixes.axes, *found, fixes.t, steps.cumsum(), most_fixes, thrown, away)
    return thrown


def _strays(fixes: Stretches, jumps: Jumps) -> Array:
    """Single fixes at a jump whose neighbours agree without them, though only one jump shows."""
    strays = np.zeros(len(fixes), bool)
    sure = (jumps.worst > SURE) & (jumps.at >= 2) & (jumps.at < len(fixes) - 3)
    if np.count_nonzero(sure):
        at = jumps.at[sure] + np.array([[0], [1]])
        t, x = fixes.t[at + FIVE[:, None]][..., None], fixes.positions[at + FIVE[:, None]]
        velocity = ((x[1] - x[0]) / (t[1] - t[0]) + (x[4] - x[3]) / (t[4] - t[3])) / 2
        left = np.linalg.norm(x[3] - x[1] - velocity * (t[3] - t[1]), axis=-1)
        healed = (left < _RETURNED * lengths(jumps.offsets[sure])) & (left == left.min(axis=0))
        strays[at[healed & fixes.joined[at - 1] & fixes.joined[at]]] = True
    return strays


def _scattered(fixes: Stretches, jumps: Jumps) -> Array:
    """Bursts in which each fix is thrown its own way, so that no jump undoes another."""
    wild = jumps.at[jumps.wild]
    close = wild[1:] - wild[:-1] <= _BRIEF + 1
    scattered = within(wild[:-1][close] + 1, wild[1:][close] + 1, len(fixes))
    if np.count_nonzero(close):
        # Good fixes among them are an ordinary step apart.
        speeds = fixes.steps / fixes.waits
        leaps = speeds > SURE * fixes.usual(speeds)
        scattered[1:-1] &= leaps[1:] & leaps[:-1]
    return scattered


def _habitual_jump(fixes: Stretches, jumps: Jumps) -> float:
    """The size up to which jumps are a localiser's corrections, and no fault."""
    large = jumps.worst > 1
    at = jumps.at[large]
    if len(at) < MANY_JUMPS:
        return 0.0
    times = fixes.t[at[np.diff(at, prepend=-np.inf) > _BRIEF]]  # a cluster counts once
    if len(times) < MANY_JUMPS or np.median(np.diff(times)) > HABITUAL_WAIT:
        return 0.0
    size = float(np.median(lengths(jumps.offsets[large])))
    return NOISE_MULTIPLE * size if size < _CORRECTION * np.median(jumps.speeds[large]) else 0.0


def _lasting(fixes: Stretches, jumps: Jumps, unpaired: Array) -> Array:
    """The steps that end a stretch. A small correction while all but standing does not."""
    at = jumps.at
    ends = unpaired & (jumps.size > _LASTING)
    if np.count_nonzero(ends):
        usual = fixes.usual(fixes.steps / fixes.waits)[at]
        ends &= (jumps.speeds > SLOW * usual) | (lengths(jumps.offsets) > SAME_PLACE * usual)
    return at[ends]


@loop
def _pair_jumps(
    axes: Axes,
    at: Array,
    abrupt: Array,
    offsets: Array,
    speeds: Array,
    t: Array,
    odometer: Array,
    most_fixes: int,
    thrown: Array,
    away: Array,
) -> None:
    """Mark the fixes of each excursion that starts abruptly and whose offsets add up to nothing."""
    for first in range(len(at)):
        start, leap = at[first], 0.0
        if thrown[start] or not abrupt[first]:
            continue
        for axis in range(len(axes)):
            away[axis] = offsets[first, axis]
            leap += away[axis] ** 2
        leap = math.sqrt(leap)
        far, tries = leap > _UNDRIVABLE * speeds[first], 0
        for last in range(first + 1, len(at)):
            stop, own, left = at[last], 0.0, 0.0
            seconds, driven = t[stop] - t[start], odometer[stop] - odometer[start]
            late = seconds > _LONGEST_BURST
            if stop - start > most_fixes or tries == _MOST_JUMPS:
                break
            if late and not (far and leap * seconds > _UNDRIVABLE * driven):
                break
            for axis in range(len(axes)):
                own += offsets[last, axis] ** 2
            if late and own < (_NEGLIGIBLE * leap) ** 2:
                continue
            tries += 1
            for axis in range(len(axes)):
                away[axis] += offsets[last, axis]
                left += away[axis] ** 2
            if left < ((_NEGLIGIBLE if late else _RETURNED) * leap) ** 2:
                # Small jumps that are far apart cancel by chance.
                if leap > _NEGLIGIBLE * driven:
                    for i in range(start, stop):
                        thrown[i + 1] = True
                break
