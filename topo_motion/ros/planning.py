"""One path: to a goal, for ~/plan and Nav2, or ahead of the tracked vehicle."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np
from nav_msgs.msg import Path

from topo_motion.arrays import Array
from topo_motion.errors import InputError
from topo_motion.planning.paths import Paths, Status
from topo_motion.ros.conversions import path_message
from topo_motion.ros.options import Options
from topo_motion.ros.served import Served
from topo_motion.ros.transforms import Vector
from topo_motion.ros.vehicle_state import VehicleState

MAX_POSES = 500_000  # 14 hours at the default step; each is a Python object of a kilobyte
ANY_HEADING: list[Vector] = [(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)]


class NoRouteError(InputError):
    """`off_lane` is "start" or "goal" if that one is to blame."""

    def __init__(self, explanation: str, off_lane: str = "", is_off_map: bool = False) -> None:
        super().__init__(explanation)
        self.off_lane, self.is_off_map = off_lane, is_off_map


@dataclass(frozen=True)
class Trip:
    """What a path is asked for, in the model's frame."""

    start: Vector
    goal: Vector
    headings: list[Vector]  # at the start; the first that leads to the goal is taken
    tolerance: float | None = None


def route(served: Served, trip: Trip, step: float) -> Paths:
    """One timed path from the start to the goal, in free cells of the published grid."""
    model, k, grid = served.model, served.model.dimension, served.support
    # The clearance keeps to free cells by itself, but bars a goal in one of the outermost.
    for heading, clearance in product(trip.headings, dict.fromkeys((grid.clearance, 0.0))):
        paths = model.rollout(
            [trip.start[:k]],
            dt=step,
            headings=[heading[:k]],
            goal=trip.goal[:k],
            goal_tolerance=trip.tolerance,
            clearance=clearance,
            most_points=MAX_POSES,
        )
        reached = paths.status[0] == Status.REACHED_GOAL
        if reached and (
            clearance == grid.clearance or grid.is_free_along(paths.positions[0, :, :2])
        ):
            return paths
    status = Status(Status.GOAL_UNREACHABLE if reached else paths.status[0])
    name, place = ("start", trip.start) if status == Status.START_OUTSIDE else ("goal", trip.goal)
    if model.contains([place[:k]])[0]:
        raise NoRouteError(status.explanation)
    cell = np.subtract(place[:2], grid.origin) / grid.resolution
    is_on_map = ((cell >= 0) & (cell < grid.data.shape[::-1])).all()
    raise NoRouteError(status.explanation, name, not is_on_map)


def plan(served: Served, trip: Trip, step: float, start: int) -> Path:
    """The route as poses, stamped from `start` nanoseconds on."""
    return path_message(served.frame_id, start, *first_path(route(served, trip, step)))


def prediction(served: Served, vehicle: VehicleState, options: Options) -> Path | None:
    """None if the vehicle is too far from the support."""
    paths = served.model.rollout(
        vehicle.position, options.prediction_horizon, options.path_step, headings=vehicle.heading
    )
    if paths.status[0] == Status.START_OUTSIDE:
        return None
    return path_message(served.frame_id, round(vehicle.seconds * 1e9), *first_path(paths))


def first_path(paths: Paths) -> tuple[Array, Array, Array]:
    """The times, positions and velocities of the first of `paths`, up to where it stopped."""
    driven = slice(paths.lengths[0])
    return paths.t[driven], paths.positions[0, driven], paths.velocities[0, driven]
