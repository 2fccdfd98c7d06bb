"""Steps that stand out from the motion round them, and by how much."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import inline, loop
from topo_motion.recordings.cleaning.constants import (
    LEAST_THROW,
    NEIGHBOURS,
    NOISE_MULTIPLE,
    SHORTEST_GAP,
)
from topo_motion.recordings.cleaning.stretches import Axes, Stretches, distance

_STEP_NOISE = 3**-0.5  # ratio; of white noise in a step to that in the change between two steps
_FASTEST_TURN = 2.5  # radians a second; as of a kart in a hairpin
SURE = 1.5  # limits, or usual steps; a jump this large is beyond doubt


class Jumps(NamedTuple):
    """The steps that stand out from their neighbours."""

    at: Array  # their numbers
    offsets: Array  # from the usual motion
    speeds: Array  # of the usual motion
    size: Array  # of the whole offset, in its own limits
    worst: Array  # the larger of that and the size of the sideways part
    wild: Array  # whether it has nothing to do with the steps on either side


def measure_jumps(fixes: Stretches, prompt: Array) -> Jumps:
    count, dimension = len(fixes.waits), fixes.positions.shape[1]
    velocities, changes = np.empty((count, dimension)), np.zeros(count)
    _velocity_changes(fixes.axes, fixes.waits, fixes.positions, velocities, changes)
    usual = fixes.usual(changes), fixes.usual(fixes.steps)
    at, offsets, sizes = np.empty(count, np.intp), np.empty_like(velocities), np.empty((count, 4))
    steps = fixes.waits, fixes.steps, prompt, velocities, changes
    found = _find_jumps(fixes.axes, *steps, *usual, at, offsets, sizes)
    speeds, size, worst, wild = sizes[:found].T
    return Jumps(at[:found], offsets[:found], speeds, size, worst, wild > 0)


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
    first = max(min(step - NEIGHBOURS // 2, len(velocities) - NEIGHBOURS), 0)
    stop = min(first + NEIGHBOURS, len(velocities))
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
    """Fill the columns of `Jumps`, and return the number of rows."""
    found, last = 0, len(waits) - 1
    for i in range(len(waits)):
        noise, wait = NOISE_MULTIPLE * _STEP_NOISE * usual_changes[i], waits[i]
        noise = max(noise, LEAST_THROW * usual_steps[i])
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
        if wait < SHORTEST_GAP:  # too short to set off in; even a reversal surprises by two steps
            sudden = max(sudden, surprise - 2 * step)
        across = math.sqrt(max(surprise**2 - (along / step) ** 2, 0.0)) if step > 0 else surprise
        # A late stamp looks like a jump along the track, so the limit across it is lower.
        limit = max(noise, step)
        side_limit = max(noise, step * min(max(_FASTEST_TURN * wait, LEAST_THROW), 1.0))
        if 2 * surprise > side_limit > 0:
            at[found] = i
            sizes[found, 0] = step / wait
            sizes[found, 1] = min(surprise, sudden) / limit
            sizes[found, 2] = max(sizes[found, 1], min(across, sudden) / side_limit)
            sizes[found, 3] = sudden > max(
                steps[i] / 2, max(noise / _STEP_NOISE, SURE * usual_steps[i])
            )
            found += 1
    return found
