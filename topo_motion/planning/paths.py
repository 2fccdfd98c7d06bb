"""What a rollout returns."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from topo_motion.arrays import Array, metres


class Status(IntEnum):
    OK = 0
    REACHED_GOAL = 1
    END_OF_PATH = 2
    START_OUTSIDE = 3
    GOAL_UNREACHABLE = 4
    BLOCKED = 5
    AGAINST_FLOW = 6
    OVER_LIMIT = 7

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self]


_EXPLANATIONS = {
    Status.OK: "it ran for the whole duration or distance",
    Status.REACHED_GOAL: "it reached the goal",
    Status.END_OF_PATH: "the learned path ends there",
    Status.START_OUTSIDE: "the start is too far outside the support; start on the course",
    Status.GOAL_UNREACHABLE: "the flow does not lead to the goal; choose one on the course ahead",
    Status.BLOCKED: "the way is closed, or too narrow for the clearance; ask for less, or wait",
    Status.AGAINST_FLOW: "the vehicle faces against the only flow there; turn it round",
    Status.OVER_LIMIT: "staying in the support breaks the limit of acceleration; slow down",
}
_MISSES = {
    Status.START_OUTSIDE: "the start is {} outside the support; start on the course",
    Status.GOAL_UNREACHABLE: "the goal is {} outside where paths may go; choose one on the course",
    Status.BLOCKED: "the support is {} too narrow for the clearance; ask for less",
}
REDRAW = 997  # a uniform draw times this has a fraction that serves as another
RUNNING = 255  # in place of a status, until a path has one


@dataclass(frozen=True, eq=False)
class Paths:
    """Trajectories on one clock. One that has ended stays at its last point, at rest."""

    t: Array  # (steps,), from 0; falling for a backward rollout
    positions: Array  # (m, steps, k), the start included
    velocities: Array  # (m, steps, k)
    status: Array  # (m,), values of `Status`
    lengths: Array  # (m,), the number of points up to each path's end
    misses: Array | None = None  # (m,), the metres by which a request failed; otherwise zero

    def stop_before(self, blocked: Array) -> Paths:
        """End each path, in place, before the first of its steps that is `blocked`."""
        for path in np.flatnonzero(blocked.any(axis=1) & (self.lengths > 1)):
            last = blocked[path].argmax()
            self.positions[path, last:] = self.positions[path, last]
            self.velocities[path, last + 1 :] = 0
            self.status[path], self.lengths[path] = Status.BLOCKED, last + 1
        return self

    def explain(self, path: int = 0) -> str:
        """Why a path ended, in words, with the metres by which it failed."""
        status = Status(self.status[path])
        miss = 0.0 if self.misses is None else float(self.misses[path])
        return _MISSES[status].format(metres(miss)) if miss > 0 else status.explanation


@dataclass(frozen=True, eq=False)
class Branches:
    """The ways that each vehicle may go, its likeliest first."""

    vehicles: Array  # (b,), the row of the request that each is for; rising
    probabilities: Array  # (b,), which add up to 1 for each vehicle
    paths: Paths  # b of them
