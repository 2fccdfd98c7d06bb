"""The answers to ~/plan, ~/integrate and ~/query, from one served model."""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np
from nav_msgs.msg import Path
from nav_msgs.srv import GetPlan

from topo_motion.arrays import Array
from topo_motion.errors import InputError, LimitError
from topo_motion.motion.driving.paths import Paths, Status
from topo_motion.ros.conversions import facing, flat, path_message
from topo_motion.ros.served import Served

# A reply holds up every other callback, and must fit in memory several times over.
MOST_POINTS = 2_000_000
MOST_QUERIES = 1_000_000
MOST_POSES = 100_000
_ANY_HEADING = [(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)]


def plan(served: Served, request: GetPlan.Request, step: float, now: int) -> Path:
    """Timed poses from the start to the goal, in free cells of the published grid."""
    model, k = served.model, served.model.dimension
    start, goal = (_position(served, pose) for pose in (request.start, request.goal))
    turn = request.start.pose.orientation
    # An orientation left at its default may mean east, or nothing: east goes first.
    headings = _ANY_HEADING if turn.x == turn.y == turn.z == 0 else [facing(turn)]
    # The clearance keeps to free cells by itself, but bars a goal in one of the outermost.
    for clearance, heading in product((served.grid.clearance, 0.0), headings):
        paths = model.rollout(
            [start],
            dt=step,
            headings=[heading[:k]],
            goal=goal,
            goal_tolerance=request.tolerance or None,
            clearance=clearance,
            most_points=MOST_POSES,
        )
        reached = paths.status[0] == Status.REACHED_GOAL
        if reached and (clearance or served.grid.is_free_along(paths.positions[0, :, :2])):
            since = request.start.header.stamp
            return first_path(served, paths, since.sec * 10**9 + since.nanosec or now)
    raise InputError(Status(Status.GOAL_UNREACHABLE if reached else paths.status[0]).explanation)


def first_path(served: Served, paths: Paths, start: int) -> Path:
    """The first of `paths`, up to where it stopped, from `start` nanoseconds on."""
    driven = slice(paths.lengths[0])
    columns = paths.t[driven], paths.positions[0, driven], paths.velocities[0, driven]
    return path_message(served.frame_id, start, *columns)


def integrate(served: Served, request: Any, response: Any) -> None:
    starts = _points(served, request, "starts")
    paths = served.model.rollout(
        starts,
        request.duration or None,
        request.dt,
        headings=_points(served, request, "headings") if request.headings else None,
        distance=request.distance or None,
        goal=_points(served, request, "goals") if request.goals else None,
        goal_tolerance=request.goal_tolerance or None,
        backward=request.backward,
        seed=request.seed if request.sample else None,
        clearance=request.clearance,
        start_tolerance=request.start_tolerance or None,
        most_points=MOST_POINTS,
    )
    response.status, response.lengths = flat(paths.status, "B"), flat(paths.lengths, "I")
    response.t = flat(paths.t)
    response.positions, response.velocities = flat(paths.positions), flat(paths.velocities)


def query(served: Served, request: Any, response: Any) -> None:
    model, points = served.model, _points(served, request, "positions")
    if len(points) > MOST_QUERIES:
        raise LimitError(
            f"{len(points):,} positions are over the limit of {MOST_QUERIES:,}; send fewer"
        )
    response.status = flat(np.where(model.contains(points), response.INSIDE, response.OUTSIDE), "B")
    response.edge_distance = flat(model.edge_distance(points))
    response.density = flat(model.density(points))
    response.velocities = flat(model.velocity(points))
    response.covariances = flat(model.velocity_covariance(points))


def _position(served: Served, pose: Any) -> list[float]:
    served.check_frame(pose.header.frame_id)
    point = pose.pose.position
    return [point.x, point.y, point.z][: served.model.dimension]


def _points(served: Served, request: Any, name: str) -> Array:
    k, values = served.model.dimension, getattr(request, name)
    if request.dimension != k:
        raise InputError(f"the model is {k}-D, not {request.dimension}-D; set dimension to {k}")
    if not values or len(values) % k:
        raise InputError(f"{name} holds {len(values)} numbers; give {k} for each point")
    return np.frombuffer(values).reshape(-1, k)
