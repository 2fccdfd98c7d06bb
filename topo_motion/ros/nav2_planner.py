"""The node as Nav2's planner: the ComputePathToPose action, and its costmap filters' settings."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from nav_msgs.msg import Path
from rclpy.action import ActionServer
from rclpy.duration import Duration

from topo_motion.arrays import Array, distance_along, lengths
from topo_motion.export.nav2 import FILTER_TYPES
from topo_motion.export.nav2_grids import COSTMAP_RESOLUTION, is_free
from topo_motion.motion.grid import FREE, OCCUPIED, marked
from topo_motion.ros.conversions import grid_message, path_message
from topo_motion.ros.options import Options
from topo_motion.ros.planning import NoRouteError, Trip, first_path, route
from topo_motion.ros.qos import LATCHED
from topo_motion.ros.sampling import NO_SHARED_ORIGIN
from topo_motion.ros.served import Served
from topo_motion.ros.services import Services
from topo_motion.ros.state import NodeState
from topo_motion.ros.transforms import FrameError, Transform
from topo_motion.topology.forbidden import Forbidden

_MAX_POSES = 20_000  # Nav2 asks each second, and a pose takes 35 µs; longer paths are sparser
# A lap ends this many metres short, twice Nav2's usual goal tolerance, or it would succeed at once.
_LAP_GAP = 0.5
_ROUTE_STEP = 0.1  # seconds between the points that are spaced out
_REPLAN_WINDOW = 5.0  # seconds within which the same goal again is a replan, not a new order
_REJOIN_LENGTH = 1.0  # metres of a path that a strayed robot may aim at, as controllers look ahead
_ON_PATH = 0.5  # metres from its path within which a robot still follows it


def offer_nav2(state: NodeState, services: Services) -> None:
    try:
        from nav2_msgs.action import ComputePathToPose
        from nav2_msgs.msg import CostmapFilterInfo
    except ImportError:
        return
    node, planner = state.node, _Planner(state, services, ComputePathToPose.Result)
    name = "~/compute_path_to_pose"
    ActionServer(node, ComputePathToPose, name, planner.execute, callback_group=services.group)
    for kind, number in FILTER_TYPES.items():
        topic = node.resolve_topic_name(f"~/{kind}_mask")
        info = CostmapFilterInfo(type=number, filter_mask_topic=topic, base=0.0, multiplier=1.0)
        state.publisher(CostmapFilterInfo, f"~/{kind}_filter_info", LATCHED).publish(info)


@dataclass
class _ActivePath:
    """The path that the robot is on. A replan near the goal must not send it round once more."""

    goal: Any  # as it was asked for
    served: Served
    points: Array  # (n, k), from where the robot last was
    is_lap: bool
    asked: float = 0.0  # seconds, on the node's clock

    def advance(self, position: Array) -> bool:
        """Drop the points behind the robot. False if it has left the path."""
        gaps = lengths(self.points - position)
        near = np.flatnonzero(gaps < _ON_PATH)
        if not len(near):
            return False
        first = near[near - np.arange(len(near)) == near[0]]  # the path may come by again later
        self.points = self.points[min(first[gaps[first].argmin()], len(self.points) - 2) :]
        return True


class _Planner:
    def __init__(self, state: NodeState, services: Services, result: Any) -> None:
        self._state, self._services, self._result = state, services, result
        self._active: _ActivePath | None = None

    async def execute(self, handle: Any) -> Any:
        result, began = self._result(), time.monotonic()
        try:
            result.path = await self._path(handle.request)
            self._state.plan_failure = ""
            handle.succeed()
        except Exception as error:
            message = self._services.report_no_plan(error)
            if hasattr(result, "error_code"):  # from Iron on
                result.error_code = getattr(result, _error_name(error))
            if hasattr(result, "error_msg"):
                result.error_msg = message
            handle.abort()
        result.planning_time = Duration(seconds=time.monotonic() - began).to_msg()
        return result

    async def _path(self, request: Any) -> Path:
        state, services = self._state, self._services
        served, now = state.serving(), state.node.get_clock().now().nanoseconds
        if served.has_own_origin:
            raise FrameError(NO_SHARED_ORIGIN)
        start = services.pose(request.start) if request.use_start else self._robot_pose()
        goal = services.pose(request.goal)
        active = None if request.use_start else self._resumed(request.goal, start, now * 1e-9)
        if active is None:
            trip = Trip(start.shift, goal.shift, start.forward, services.heading(request.goal))
            points, is_lap = await services.work(_spaced_route, served, trip)
            active = _ActivePath(request.goal, served, points, is_lap)
        if not request.use_start:
            self._active, active.asked = active, now * 1e-9
            mask = await services.work(_way_back, served, state.options, start, active.points)
            if mask is not None and served is state.serving():
                state.publish_keepout_for(_REPLAN_WINDOW, mask)
        ending = None if active.is_lap else goal
        return await services.work(_message, served.frame_id, now, active.points, ending)

    def _robot_pose(self) -> Transform:
        return self._state.transform(self._state.inputs.robot_frame) or Transform()

    def _resumed(self, goal: Any, robot: Transform, now: float) -> _ActivePath | None:
        active = self._active
        if active is None or active.goal != goal or not 0 <= now - active.asked < _REPLAN_WINDOW:
            return None
        served = self._state.serving()
        if not active.advance(np.array(robot.shift[: active.points.shape[1]])):
            return None
        if served is not active.served:
            closed = served.closed_to_robot
            is_closed = closed is not None and not closed.distance(active.points).all()
            if is_closed or not is_free(served.support, active.points).all():
                return None
        return active


def _spaced_route(served: Served, trip: Trip) -> tuple[Array, bool]:
    """Points a costmap's cell apart, as Nav2's controllers expect, and whether they make a lap."""
    _, points, _ = first_path(route(served, trip, _ROUTE_STEP))
    along = distance_along(points)
    from_start = lengths(points - trip.start[: points.shape[1]])
    is_lap = from_start[-1] < _LAP_GAP / 2 and from_start.max() > 2 * _LAP_GAP
    end = along[np.flatnonzero(from_start >= _LAP_GAP)[-1]] if is_lap else along[-1]
    stations = np.linspace(0, end, min(int(end / COSTMAP_RESOLUTION) + 2, _MAX_POSES))
    return np.column_stack([np.interp(stations, along, axis) for axis in points.T]), bool(is_lap)


def _way_back(served: Served, options: Options, robot: Transform, points: Array) -> Any:
    """For a robot off the support, the keepout mask with room to rejoin `points`; else None.

    Nav2's controllers do not move a robot whose footprint is on the mask.
    """
    model, mask, place = served.model, served.grids.get("keepout_mask"), robot.shift
    depth = model.edge_distance([place[: model.dimension]])[0] - options.keepout_margin
    if mask is None or depth >= COSTMAP_RESOLUTION:
        return None
    ahead = points[: round(_REJOIN_LENGTH / COSTMAP_RESOLUTION), :2]
    ways = np.stack([np.broadcast_to(place[:2], ahead.shape), ahead], axis=1)
    ways = np.concatenate([ways, ways[:, ::-1]])  # there and back encloses nothing
    room = np.full(len(ways), served.robot_radius + 2 * COSTMAP_RESOLUTION)
    mask = marked(mask, Forbidden(ways, room), FREE)
    for regions in filter(None, (model.forbidden, served.closed)):
        mask = marked(mask, regions, OCCUPIED)
    return grid_message(mask)


def _message(frame_id: str, now: int, points: Array, goal: Transform | None) -> Path:
    """Every pose has the path's stamp: FollowPath cannot transform one from the future."""
    path = path_message(frame_id, now, np.zeros(len(points)), points, np.gradient(points, axis=0))
    if goal is not None:  # as with Nav2's own planners, the robot ends facing as it was asked to
        turn = path.poses[-1].pose.orientation
        turn.x, turn.y, turn.z, turn.w = goal.rotation
    return path


def _error_name(error: Exception) -> str:
    if isinstance(error, FrameError):
        return "TF_ERROR"
    if isinstance(error, NoRouteError):
        if not error.off_lane:
            return "NO_VALID_PATH"
        return f"{error.off_lane.upper()}_{'OUTSIDE_MAP' if error.is_off_map else 'OCCUPIED'}"
    return "UNKNOWN"
