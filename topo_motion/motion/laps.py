"""The typical lap: one turn of the mean flow, with the room to each side."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from topo_motion.arrays import Array, directions, lengths
from topo_motion.motion.paths import Status

if TYPE_CHECKING:
    from topo_motion.motion.model import MotionModel

_WIDEST = 8.0  # radii to either side; at a junction the support has no side


@dataclass(frozen=True, eq=False)
class Lap:
    """On a closed lap the last point leads back to the first, which is not repeated."""

    t: Array  # (n,)
    positions: Array  # (n, k)
    velocities: Array  # (n, k)
    left: Array  # (n,), metres to the edge
    right: Array
    closed: bool
    duration: float


def typical_lap(model: MotionModel, start: Array) -> Lap:
    """The circuit that the flow from `start` settles into or, if it ends, the whole open path."""
    dt = model.bandwidth / model.typical_speed / 2
    far = 2.5 * min(model.summary.distance, len(model.centres) * model.bandwidth)
    t, positions, velocities, status = _drive(model, start, dt, far)
    if status == Status.END_OF_PATH:
        back = _drive(model, start, dt, far, backward=True)
        if back[3] == Status.END_OF_PATH:
            t, positions, velocities = (
                np.concatenate([before[:0:-1], after])
                for before, after in zip(back[:3], (t, positions, velocities), strict=True)
            )
        return _measured(model, t - t[0], positions, velocities, False, t[-1] - t[0])

    # The last stretch between two crossings of a gate through the end is one settled lap.
    forward = directions(velocities[-1:])[0]
    ahead = (positions - positions[-1]) @ forward
    near = lengths(positions - positions[-1]) < model.bandwidth
    gates = np.flatnonzero(
        (ahead[:-1] <= 0) & (ahead[1:] > 0) & near[1:] & (velocities[1:] @ forward > 0)
    )
    if not len(gates):
        return _measured(model, t, positions, velocities, False, t[-1])
    first = gates[-1] + 1
    crossed = np.interp(0, ahead[first - 1 : first + 1], t[first - 1 : first + 1])
    lap = slice(first, len(t) - (t[first] - crossed < (t[1] - t[0]) / 2))
    return _measured(
        model, t[lap] - t[first], positions[lap], velocities[lap], True, t[-1] - crossed
    )


def _drive(
    model: MotionModel, start: Array, dt: float, distance: float, backward: bool = False
) -> tuple:
    paths = model.rollout(start, dt=dt, distance=distance, backward=backward)
    whole = slice(max(paths.lengths[0] - 1, 1))  # the last step is a short one
    return paths.t[whole], paths.positions[0, whole], paths.velocities[0, whole], paths.status[0]


def _measured(
    model: MotionModel, t: Array, positions: Array, velocities: Array, closed: bool, duration: float
) -> Lap:
    leftward = np.zeros_like(positions)
    leftward[:, :2] = directions(velocities[:, :2]) @ [[0, 1], [-1, 0]]
    widths = []
    for side in (leftward, -leftward):
        width = np.zeros(len(t))
        for _ in range(24):  # no edge is nearer than the distance to it, so this never oversteps
            width += np.maximum(model.edge_distance(positions + width[:, None] * side) * 0.999, 0)
        widths.append(np.minimum(width, _WIDEST * model.bandwidth))
    return Lap(t, positions, velocities, widths[0], widths[1], closed, float(duration))
