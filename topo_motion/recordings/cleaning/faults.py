"""Faults of position: flicker, jumps, bursts of multipath and single thrown fixes.

Each is judged against the noise and the step length nearby, so no threshold is a length.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array, lengths
from topo_motion.compiled import inline, loop
from topo_motion.recordings.cleaning.gaps import HOLE, SAME_PLACE, long_waits
from topo_motion.recordings.cleaning.stretches import Axes, Stretches, distance, within

FEWEST_FIXES = 5  # the least in which a cubic leaves one fix over to be checked
_NOISE_MULTIPLE = 6.0  # medians; Gaussian noise never gets so far
_STEP_NOISE = 3**-0.5  # white noise in a step, over that in the change between two steps
_LEAST_THROW = 0.25  # steps; a fix that is off by less is left to the smoother
_FASTEST_TURN = 2.5  # radians a second, as of a kart in a hairpin
_NEIGHBOURS = 7  # steps that give the usual motion: three of them may be faulty
_BRIEF = 3  # fixes; so short an excursion is a fault whatever the source's habits
_SURE, _SURE_ALONE = 1.5, 2.0  # limits; a jump this large starts a burst, or ends a stretch
_LONGEST_BURST = 20.0  # seconds; multipath passes with the building that causes it
_MOST_JUMPS = 500  # that are searched for the way back, which bounds the time
_RETURNED, _RETURNED_LATE = 0.4, 0.1  # share of a jump that is left after the way back
_LEAST_DETOUR = 0.08  # share of the way driven meanwhile; smaller jumps cancel by chance
_UNDRIVABLE = 10.0  # seconds of driving; a jump beyond this may return after any time
_MANY_JUMPS, _HABITUAL_WAIT = 10, 8.0  # that many, mostly within these seconds of each other
_CORRECTION = 0.4  # seconds of driving; a localiser's habitual corrections are smaller
_FLICKERS = 10  # jumps to and fro in a row, which noise does not make by chance
_SAME_JUMP = 0.3  # relative difference between the jumps of one flicker
_LATEST = 2.0  # steps by which an uneven stamp may put a fix off along the track
_ROUNDS = 6  # of dropping the worst fixes and looking again
_FIVE = np.arange(-2, 3)[:, None]
_JUMP = "jump or multipath"


class _Jumps(NamedTuple):
    """The steps that stand out from their neighbours."""

    at: Array  # their numbers
    offsets: Array  # from the usual motion
    speeds: Array  # of the usual motion
    size: Array  # of the whole offset, in its own limits
    worst: Array  # the larger of that and the size of the sideways part
    wild: Array  # whether it has nothing to do with the steps on either side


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
            prompt = fixes.joined & (fixes.waits <= HOLE * long_waits(fixes))
        return len(fixes) < before

    flicker, jump = np.zeros(count, bool), np.zeros((2, fixes.positions.shape[1]))
    _find_flicker(fixes.axes, fixes.t, fixes.positions, prompt, flicker, jump)
    drop(flicker, "flicker")
    habit = 0.0
    # Brief ones go first, so that the return of one is not paired with the start of another.
    for turn in range(_ROUNDS):
        if len(fixes) < FEWEST_FIXES:
            return
        jumps = _measure_jumps(fixes, prompt)
        if not np.count_nonzero((jumps.worst > 1) | jumps.wild):
            break
        if turn == 0 and drop(_excursions(fixes, jumps, jumps.worst > 1, _BRIEF)):
            continue
        if turn < _ROUNDS - 1 and drop(_scattered(jumps, len(fixes))):
            continue
        habit = _habitual_jump(fixes, jumps)
        abrupt = (jumps.worst > _SURE) & (lengths(jumps.offsets) > habit)
        thrown = _excursions(fixes, jumps, abrupt, count)
        lasting = _lasting(fixes, jumps, abrupt & ~thrown[jumps.at] & ~thrown[jumps.at + 1])
        fixes.joined[lasting] = prompt[lasting] = False
        drop(thrown)
        break
    for _ in range(_ROUNDS):
        if len(fixes) < FEWEST_FIXES or not drop(_spikes(fixes, prompt, habit)):
            return


def _lasting(fixes: Stretches, jumps: _Jumps, unpaired: Array) -> Array:
    """The steps that end a stretch. A small correction while all but standing does not."""
    at = jumps.at
    ends = unpaired & (jumps.size > _SURE_ALONE)
    if np.count_nonzero(ends):
        usual = fixes.usual(fixes.steps / fixes.waits)[at]
        ends &= (2 * jumps.speeds > usual) | (lengths(jumps.offsets) > SAME_PLACE * usual)
    return at[ends]


def _measure_jumps(fixes: Stretches, prompt: Array) -> _Jumps:
    count, dimension = len(fixes.waits), fixes.positions.shape[1]
    velocities, changes = np.empty((count, dimension)), np.zeros(count)
    _velocity_changes(fixes.axes, fixes.waits, fixes.positions, velocities, changes)
    usual = fixes.usual(changes), fixes.usual(fixes.steps)
    at, offsets, sizes = (
        np.empty(count, np.intp),
        np.empty((count, dimension)),
        np.empty((count, 4)),
    )
    found = _find_jumps(
        fixes.axes,
        fixes.waits,
        fixes.steps,
        prompt,
        velocities,
        changes,
        *usual,
        at,
        offsets,
        sizes,
    )
    speeds, size, worst, wild = sizes[:found].T
    return _Jumps(at[:found], offsets[:found], speeds, size, worst, wild > 0)


def _excursions(fixes: Stretches, jumps: _Jumps, abrupt: Array, most_fixes: int) -> Array:
    """Which fixes lie between an `abrupt` jump and the way back, at most `most_fixes` later."""
    thrown, away = np.zeros(len(fixes), bool), np.empty(fixes.positions.shape[1])
    steps = fixes.steps * fixes.joined
    steps[jumps.at] = jumps.speeds * fixes.waits[jumps.at]
    odometer, speeds = np.cumsum(steps), jumps.speeds.copy()
    _pair_jumps(
        fixes.axes,
        jumps.at,
        abrupt,
        jumps.offsets,
        speeds,
        fixes.t,
        odometer,
        most_fixes,
        thrown,
        away,
    )
    return thrown


def _scattered(jumps: _Jumps, count: int) -> Array:
    """Bursts in which each fix is thrown its own way, so that no jump undoes another."""
    wild = jumps.at[jumps.wild]
    close = wild[1:] - wild[:-1] <= _BRIEF + 1
    return within(wild[:-1][close] + 1, wild[1:][close] + 1, count)


def _habitual_jump(fixes: Stretches, jumps: _Jumps) -> float:
    """The size up to which jumps are a localiser's corrections, and no fault."""
    large = jumps.worst > 1
    at = jumps.at[large]
    if len(at) < _MANY_JUMPS:
        return 0.0
    times = fixes.t[at[np.diff(at, prepend=-np.inf) > _BRIEF]]  # a cluster counts once
    if len(times) < _MANY_JUMPS or np.median(np.diff(times)) > _HABITUAL_WAIT:
        return 0.0
    size = float(np.median(lengths(jumps.offsets[large])))
    return _NOISE_MULTIPLE * size if size < _CORRECTION * np.median(jumps.speeds[large]) else 0.0


def _spikes(fixes: Stretches, prompt: Array, least: float) -> Array:
    """The fixes far from the curve through their neighbours: only the worst of each group."""
    miss, worst = np.zeros(len(fixes)), np.zeros(len(fixes), bool)
    _leave_one_out(fixes.axes, fixes.t, fixes.positions, prompt, miss)
    at = (miss > _NOISE_MULTIPLE * fixes.usual(miss)).nonzero()[0]
    if len(at):
        # The step is the usual one here or in this minute, and as long as the longer wait.
        speeds = fixes.steps / fixes.waits
        here = np.sort(speeds.take(at + _FIVE, mode="clip"), axis=0)[len(_FIVE) // 2]
        speed = np.maximum(here, fixes.usual(speeds).take(at, mode="clip"))
        wait = (fixes.waits * prompt).take(at + _FIVE[1:3], mode="clip").max(axis=0)
        at = at[miss[at] > np.maximum(_LEAST_THROW * speed * wait, least)]
        worst[at] = miss[at] == miss.take(at + _FIVE, mode="clip").max(axis=0)
    return worst


@loop
def _find_flicker(
    axes: Axes, t: Array, positions: Array, prompt: Array, flicker: Array, jump: Array
) -> None:
    """Mark the spells in which the pose jumps to and fro by one and the same offset.

    The usual noise is no guide here, for the flicker may be all of it.
    """
    count = first = last = 0
    size = 0.0  # squared, of the last jump, which is row 0 of `jump`; row 1 is for this step
    for i in range(len(t)):
        offset = left = motion = along = step = 0.0
        if i < len(prompt) and prompt[i]:
            low, high = max(i - _NEIGHBOURS, 0), min(i + 1 + _NEIGHBOURS, len(t) - 1)
            share = (t[i + 1] - t[i]) / (t[high] - t[low])
            for axis in range(len(axes)):
                usual = share * (positions[high, axis] - positions[low, axis])
                jump[1, axis] = own = positions[i + 1, axis] - positions[i, axis] - usual
                offset += own * own
                left += (own + jump[0, axis]) ** 2 if count else 0.0
                motion += usual * usual
                along += own * usual
            step = motion / (share * (high - low)) ** 2
        if offset < _SAME_JUMP**2 * size and i < len(prompt) and t[i] - t[last] < _HABITUAL_WAIT:
            continue
        if left >= _SAME_JUMP**2 * size or offset == 0:
            # A parked receiver's last digit toggles too, but between exactly the same positions.
            if (
                count >= _FLICKERS
                and distance(axes, positions, first, positions, last + 1 - count % 2) > 0
            ):
                for j in range(first + 1, last + 1):
                    flicker[j] = True
            count, first = 0, i
        # Uneven stamps look like small jumps to and fro along the track.
        sideways = 2 * along * along < offset * motion
        if offset > (_LEAST_THROW if sideways else _LATEST) ** 2 * step:
            count, last, size = count + 1, i, offset
            for axis in range(len(axes)):
                jump[0, axis] = jump[1, axis]
        elif count == 0:
            size = 0.0


@loop
def _velocity_changes(
    axes: Axes, waits: Array, positions: Array, velocities: Array, changes: Array
) -> None:
    """Each step's velocity, and how far the change from the step before moves the vehicle."""
    for i in range(len(waits)):
        rate = 1 / waits[i]
        for axis in range(len(axes)):
            velocities[i, axis] = (positions[i + 1, axis] - positions[i, axis]) * rate
        if i:
            changes[i] = distance(axes, velocities, i, velocities, i - 1) * min(
                waits[i], waits[i - 1]
            )


@inline
def _most_central(axes: Axes, velocities: Array, step: int) -> int:
    """The step near `step` whose velocity is nearest to the others': a median that can turn."""
    first = max(min(step - _NEIGHBOURS // 2, len(velocities) - _NEIGHBOURS), 0)
    stop = min(first + _NEIGHBOURS, len(velocities))
    best, least = step, np.inf
    for i in range(first, stop):
        total = 0.0
        for j in range(first, stop):
            total += distance(axes, velocities, i, velocities, j)
        if total < least:
            best, least = i, total
    return best


@loop
def _find_jumps(
    axes: Axes,
    waits: Array,
    steps: Array,
    prompt: Array,
    velocities: Array,
    changes: Array,
    usual_changes: Array,
    usual_steps: Array,
    at: Array,
    offsets: Array,
    sizes: Array,
) -> int:
    """Fill the columns of `_Jumps`, and return the number of rows."""
    found, last = 0, len(waits) - 1
    for i in range(len(waits)):
        noise, wait = _NOISE_MULTIPLE * _STEP_NOISE * usual_changes[i], waits[i]
        noise = max(noise, _LEAST_THROW * usual_steps[i])
        if not prompt[i] or 2 * max(changes[i], changes[min(i + 1, last)]) <= noise:
            continue
        usual = _most_central(axes, velocities, i)
        surprise, step = (
            distance(axes, velocities, i, velocities, usual) * wait,
            steps[usual] / waits[usual] * wait,
        )
        along = beyond = 0.0
        for axis in range(len(axes)):
            own = velocities[i, axis]
            offsets[found, axis] = (own - velocities[usual, axis]) * wait
            along += offsets[found, axis] * velocities[usual, axis] * wait
            beyond += (own - velocities[max(i - 1, 0), axis]) * (
                own - velocities[min(i + 1, last), axis]
            )
        # In a bend, however sharp, a step's velocity lies between its neighbours'; in a jump not.
        sudden = math.sqrt(max(beyond, 0.0)) * wait if 0 < i < last else surprise
        across = math.sqrt(max(surprise**2 - (along / step) ** 2, 0.0)) if step > 0 else surprise
        # A late stamp looks like a jump along the track, so the limit across it is lower.
        limit = max(noise, step)
        side_limit = max(noise, step * min(max(_FASTEST_TURN * wait, _LEAST_THROW), 1.0))
        if 2 * surprise > side_limit > 0:
            at[found] = i
            sizes[found, 0] = step / wait
            sizes[found, 1] = min(surprise, sudden) / limit
            sizes[found, 2] = max(sizes[found, 1], min(across, sudden) / side_limit)
            sizes[found, 3] = sudden > max(
                steps[i] / 2, max(noise / _STEP_NOISE, _SURE * usual_steps[i])
            )
            found += 1
    return found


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
        far = leap > _UNDRIVABLE * speeds[first]
        for last in range(first + 1, len(at) if far else min(first + _MOST_JUMPS, len(at))):
            stop, left = at[last], 0.0
            seconds = t[stop] - t[start]
            late = seconds > _LONGEST_BURST
            far = far and (
                not late or leap * seconds > _UNDRIVABLE * (odometer[stop] - odometer[start])
            )
            if stop - start > most_fixes or (late and not far):
                break
            own = 0.0
            for axis in range(len(axes)):
                own += offsets[last, axis] ** 2
            if late and own < (_RETURNED_LATE * leap) ** 2:
                continue
            for axis in range(len(axes)):
                away[axis] += offsets[last, axis]
                left += away[axis] ** 2
            if left < ((_RETURNED_LATE if late else _RETURNED) * leap) ** 2:
                if leap > _LEAST_DETOUR * (odometer[stop] - odometer[start]):
                    for i in range(start, stop):
                        thrown[i + 1] = True
                break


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
