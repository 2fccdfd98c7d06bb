"""One path: to a goal, for ~/plan and Nav2, or ahead of the tracked vehicle."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from nav_msgs.msg import Path

from topo_motion.arrays import Array, lengths
from topo_motion.errors import InputError
from topo_motion.planning.paths import Paths, Status
from topo_motion.ros.conversions import in_space, path_message
from topo_motion.ros.options import Options
from topo_motion.ros.served import Served
from topo_motion.ros.transforms import Vector
from topo_motion.ros.vehicle_state import VehicleState

MAX_POSES = 500_000  # 14 hours at the default step; each is a Python object of a kilobyte
_ARRIVED = (Status.REACHED_GOAL, Status.OVER_LIMIT)  # the second is confined too, but brakes hard
_TRACKING_LAG = 0.5  # seconds by which a request's start may be ahead of or behind the last sample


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
    heading: Vector | None = None
    goal_heading: Vector | None = None  # a preference, for the lane at the goal
    tolerance: float | None = None
    velocity: Array | None = None  # (1, k); with none, the path starts at the flow's

    def driven_by(self, vehicle: VehicleState | None, bandwidth: float) -> Trip:
        """With the velocity of `vehicle`, if the trip starts where that is."""
        if vehicle is None:
            return self
        gap = lengths(vehicle.position - self.start[: vehicle.position.shape[1]])[0]
        is_here = gap <= bandwidth + _TRACKING_LAG * lengths(vehicle.velocity)[0]
        if not is_here:
            return self
        x, y, z = in_space(vehicle.heading)[0]
        return replace(self, velocity=vehicle.velocity, heading=self.heading or (x, y, z))


def route(served: Served, trip: Trip, step: float) -> Paths:
    """One timed path from the start to the goal, in free cells of the published grid."""
    model, k, grid = served.model, served.model.dimension, served.support
    goal_headings = [trip.goal_heading[:k], None] if trip.goal_heading else [None]
    # The clearance keeps to free cells by itself, but bars a goal in one of the outermost.
    for goal_heading, clearance in product(goal_headings, dict.fromkeys((grid.clearance, 0.0))):
        paths = model.rollout(
            [trip.start[:k]],
            dt=step,
            velocities=trip.velocity,
            headings=trip.heading and [trip.heading[:k]],
            goal=trip.goal[:k],
            goal_heading=goal_heading,
            goal_tolerance=trip.tolerance,
            avoid=served.closed_to_robot,
            clearance=clearance,
            most_points=MAX_POSES,
        )
        points = paths.positions[0]
        is_near = math.dist(points[-1], trip.goal[:k]) <= (trip.tolerance or math.inf)
        has_arrived = paths.status[0] in _ARRIVED and (is_near or not clearance)
        if has_arrived and (clearance == grid.clearance or grid.is_free_along(points[:, :2])):
            return paths
    raise _failure(served, trip, paths)


def plan(served: Served, trip: Trip, step: float, start: int) -> Path:
    """The route as poses, stamped from `start` nanoseconds on."""
    return path_message(served.frame_id, start, *first_path(route(served, trip, step)))


def prediction(served: Served, vehicle: VehicleState, options: Options) -> Path | None:
    """None if the vehicle is too far from the support, or drives against the flow."""
    paths = served.model.predict(
        vehicle.position,
        vehicle.velocity,
        options.prediction_horizon,
        options.path_step,
        headings=vehicle.heading,
    )
    if paths.status[0] in (Status.START_OUTSIDE, Status.AGAINST_FLOW):
        return None
    start, paths = round(vehicle.seconds * 1e9), served.stopped_at_closed(paths)
    return path_message(served.frame_id, start, *first_path(paths))


def _failure(served: Served, trip: Trip, paths: Paths) -> NoRouteError:
    grid, closed, status = served.support, served.closed_to_robot, paths.status[0]
    if status in _ARRIVED:
        return NoRouteError("the only way touches occupied cells; name a finer resolution")
    for name, place in (("start", trip.start), ("goal", trip.goal)):
        if closed is not None and closed.distance([place])[0] == 0:
            cause = f"the {name} is in a region that ~/avoid closes, or too near it for the robot"
            return NoRouteError(cause, name)
    name, place = ("start", trip.start) if status == Status.START_OUTSIDE else ("goal", trip.goal)
    if status == Status.BLOCKED or not (paths.misses is not None and paths.misses[0]):
        return NoRouteError(paths.explain(0))
    cell = np.subtract(place[:2], grid.origin) / grid.resolution
    is_on_map = ((cell >= 0) & (cell < grid.data.shape[::-1])).all()
    return NoRouteError(paths.explain(0), name, not is_on_map)


def first_path(paths: Paths) -> tuple[Array, Array, Array]:
    """The times, positions and velocities of the first of `paths`, up to where it stopped."""
    driven = slice(paths.lengths[0])
    return paths.t[driven], paths.positions[0, driven], paths.velocities[0, driven]
