"""What a rollout returns."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

from topo_motion.arrays import Array


class Status(IntEnum):
    OK = 0
    REACHED_GOAL = 1
    END_OF_PATH = 2
    START_OUTSIDE = 3
    GOAL_UNREACHABLE = 4
    BLOCKED = 5

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self]


_EXPLANATIONS = {
    Status.OK: "it ran for the whole duration or distance",
    Status.REACHED_GOAL: "it reached the goal",
    Status.END_OF_PATH: "the learned path ends there",
    Status.START_OUTSIDE: "the start is too far outside the support; start on the course",
    Status.GOAL_UNREACHABLE: "the flow does not lead to the goal; choose one on the course ahead",
    Status.BLOCKED: "the support is too narrow for the clearance; ask for less",
}


@dataclass(frozen=True, eq=False)
class Paths:
    """Trajectories on one clock. One that has ended stays at its last point, at rest."""

    t: Array  # (steps,), from 0; falling for a backward rollout
    positions: Array  # (m, steps, k), the start included
    velocities: Array  # (m, steps, k)
    status: Array  # (m,), values of `Status`
    lengths: Array  # (m,), the number of points up to each path's end
