"""A localiser that flickers between two poses. Which is right is unknown, so both are dropped."""

from __future__ import annotations

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import loop
from topo_motion.recordings.cleaning.constants import (
    HABITUAL_WAIT,
    LEAST_THROW,
    MANY_JUMPS,
    NEIGHBOURS,
)
from topo_motion.recordings.cleaning.stretches import Axes, Stretches, distance

_SAME_JUMP = 0.3  # share of a jump; the jumps of one flicker differ by less
_LATEST = 2.0  # steps; an uneven stamp puts a fix off along the track by less


def find_flicker(fixes: Stretches, prompt: Array) -> Array:
    """Which fixes lie in a spell of jumps to and fro by one and the same offset.

    The usual noise is no guide here, for the flicker may be all of it.
    """
    flicker, jump = np.zeros(len(fixes), bool), np.zeros((2, len(fixes.axes)))
    _follow_jumps(fixes.axes, fixes.t, fixes.positions, prompt, flicker, jump)
    return flicker


@loop
def _follow_jumps(
    axes: Axes, t: Array, positions: Array, prompt: Array, flicker: Array, jump: Array
) -> None:
    """Count the jumps that each undo the one before. A step that does not ends the spell."""
    count = first = last = 0
    size = 0.0  # squared, of the last jump, which is row 0 of `jump`; row 1 is for this step
    for i in range(len(t)):
        offset = left = motion = along = step = 0.0
        if i < len(prompt) and prompt[i]:
            low, high = max(i - NEIGHBOURS, 0), min(i + 1 + NEIGHBOURS, len(t) - 1)
            share = (t[i + 1] - t[i]) / (t[high] - t[low])
            for axis in range(len(axes)):
                usual = share * (positions[high, axis] - positions[low, axis])
                jump[1, axis] = own = positions[i + 1, axis] - positions[i, axis] - usual
                offset += own * own
                left += (own + jump[0, axis]) ** 2 if count else 0.0
                motion += usual * usual
                along += own * usual
            step = motion / (share * (high - low)) ** 2
        if offset < _SAME_JUMP**2 * size and i < len(prompt) and t[i] - t[last] < HABITUAL_WAIT:
            continue
        if left >= _SAME_JUMP**2 * size or offset == 0:
            # A parked receiver's last digit toggles too, but between exactly the same positions.
            back = last + 1 - count % 2
            if count >= MANY_JUMPS and distance(axes, positions, first, positions, back) > 0:
                for j in range(first + 1, last + 1):
                    flicker[j] = True
            count, first = 0, i
        # Uneven stamps look like small jumps to and fro along the track.
        sideways = 2 * along * along < offset * motion
        if offset > (LEAST_THROW if sideways else _LATEST) ** 2 * step:
            count, last, size = count + 1, i, offset
            for axis in range(len(axes)):
                jump[0, axis] = jump[1, axis]
        elif count == 0:
            size = 0.0
