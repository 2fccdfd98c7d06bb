"""The typical lap: one turn of the mean flow, with the room to each side."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from topo_motion.arrays import Array, directions, lengths
from topo_motion.motion.driving.flow import Flow
from topo_motion.motion.driving.paths import Status

if TYPE_CHECKING:
    from topo_motion.motion.model import MotionModel

_WIDEST = 8.0  # radii to either side; at a junction the support has no side
_CURL = 0.2  # of the roads' length; a shorter loop may be a curl in an open path


@dataclass(frozen=True, eq=False)
class Lap:
    """On a closed lap the last point leads back to the first, which is not repeated."""

    t: Array  # (n,)
    positions: Array  # (n, k)
    velocities: Array  # (n, k)
    left: Array  # (n,), metres to the edge; zero for positions on a line
    right: Array
    closed: bool
    duration: float


class _Line(NamedTuple):
    t: Array
    positions: Array
    velocities: Array

    @property
    def length(self) -> float:
        return float(lengths(np.diff(self.positions, axis=0)).sum())


def typical_lap(model: MotionModel, flow: Flow) -> Lap:
    """The circuit that the busiest line settles into or, if it ends, the whole open path."""
    far = 3 * flow.length
    line, status = _drive(model, flow.busiest, distance=far)
    if status == Status.END_OF_PATH:
        back, status = _drive(model, flow.busiest, distance=far, backward=True)
        if status == Status.END_OF_PATH:
            line = _Line._make(
                np.concatenate([b[:0:-1], a]) for b, a in zip(back, line, strict=True)
            )
        return _measured(model, line)

    lap, duration = _last_turn(line, model.bandwidth)
    if lap.length < _CURL * flow.length:
        first, last = flow.cells.positions[[flow.cells.first.argmin(), flow.cells.last.argmax()]]
        whole, status = _drive(model, first, goal=last)
        if status == Status.REACHED_GOAL and whole.length > 2 * lap.length:
            return _measured(model, whole)
    return _measured(model, lap, duration)


def _drive(model: MotionModel, start: Array, **options: Any) -> tuple[_Line, int]:
    paths = model.rollout(start, dt=model.bandwidth / model.typical_speed / 2, **options)
    whole = slice(max(paths.lengths[0] - 1, 1))  # the last step is a short one
    line = _Line(paths.t[whole], paths.positions[0, whole], paths.velocities[0, whole])
    return line, paths.status[0]


def _last_turn(line: _Line, radius: float) -> tuple[_Line, float | None]:
    """What follows the last crossing of a gate through the line's end, and the time it takes."""
    t, positions, velocities = line
    forward = directions(velocities[-1:])[0]
    ahead = (positions - positions[-1]) @ forward
    at_gate = (lengths(positions - positions[-1]) < radius) & (velocities @ forward > 0)
    crossings = np.flatnonzero((ahead[:-1] <= 0) & (ahead[1:] > 0) & at_gate[1:])
    if not len(crossings):
        return line, None
    first = crossings[-1] + 1
    crossed = np.interp(0, ahead[first - 1 : first + 1], t[first - 1 : first + 1])
    turn = slice(first, len(t) - (t[first] - crossed < (t[1] - t[0]) / 2))
    return _Line._make(column[turn] for column in line), float(t[-1] - crossed)


def _measured(model: MotionModel, line: _Line, lap_time: float | None = None) -> Lap:
    t, positions, velocities = line
    left = right = np.zeros(len(t))
    if model.dimension > 1:
        leftward = np.zeros_like(positions)
        leftward[:, :2] = directions(velocities[:, :2]) @ [[0, 1], [-1, 0]]
        left, right = _room(model, positions, leftward), _room(model, positions, -leftward)
    duration = lap_time or float(t[-1] - t[0])
    return Lap(t - t[0], positions, velocities, left, right, lap_time is not None, duration)


def _room(model: MotionModel, positions: Array, side: Array) -> Array:
    """No edge is nearer than the distance to it, so steps of that length never cross one."""
    width, growing = np.zeros(len(positions)), np.arange(len(positions))
    widest = _WIDEST * model.bandwidth
    while len(growing):
        step = model.edge_distance(positions[growing] + width[growing, None] * side[growing])
        width[growing] += 0.999 * np.maximum(step, 0)
        growing = growing[(step > 0.003 * model.bandwidth) & (width[growing] < widest)]
    return np.minimum(width, widest)
