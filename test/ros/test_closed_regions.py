"""Markers on ~/avoid close an aisle of a simulated warehouse, for the grids and every service."""

import math

import numpy as np
import pytest
from ros.rig import WARN, Rig, cells_under, densely, length, link, points, pose

# isort: split
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point
from nav_msgs.msg import OccupancyGrid
from nav_msgs.srv import GetMap, GetPlan
from visualization_msgs.msg import Marker, MarkerArray

from topo_motion.ros.qos import LATCHED

START, PALLET, GOAL = (12.0, 15.0), (12.0, 18.0), (12.0, 21.0)  # along a two-way aisle
AT_PALLET = np.array([PALLET])
ROBOT_RADIUS = 0.2


def marker(place=PALLET, frame="map", **fields):
    message = Marker(**{"type": Marker.CYLINDER, "pose": pose(place).pose, **fields})
    message.header.frame_id, message.scale.x, message.scale.y = frame, 1.5, 1.5
    return message


@pytest.fixture(scope="module")
def node(warehouse_file, tmp_path_factory):
    log = tmp_path_factory.mktemp("log") / "node.log"
    options = {"keepout_mask": True, "robot_radius": ROBOT_RADIUS, "sensor_timeout": 60}
    with Rig(log, model_path=warehouse_file, source="none", **options) as rig:
        yield rig


@pytest.fixture
def rig(node):
    yield node
    tell(node, 0, Marker(action=Marker.DELETEALL))


def tell(rig, closed, *markers):
    """Publish, and wait until `closed` regions are in force."""
    rig.publisher("topo_motion/avoid", MarkerArray).publish(MarkerArray(markers=markers))
    rig.until(lambda: rig.status("model").get("closed regions") == str(closed), 30)


def is_closed(rig):
    return cells_under(rig.call("get_map", GetMap).map, AT_PALLET)[0] == 100


def from_pallet(positions):
    return np.linalg.norm(densely(positions) - PALLET, axis=1).min()


def route(rig, goal=GOAL):
    return rig.call("plan", GetPlan, start=pose(START, None), goal=pose(goal)).plan


def test_plans_and_grids_go_round_until_the_region_is_deleted(rig):
    assert length(points(route(rig))) < 7
    tell(rig, 1, marker(ns="pallets", id=3))
    detour = points(route(rig))
    assert np.linalg.norm(detour[-1] - GOAL) < 0.2
    assert from_pallet(detour) > 0.75 + ROBOT_RADIUS
    for topic in ("support", "keepout_mask"):
        grid = rig.latched(topic, OccupancyGrid, lambda grid: cells_under(grid, AT_PALLET).all())
        assert not cells_under(grid, densely(detour)).any()
    assert not route(rig, PALLET).poses
    assert "the goal is in a region that ~/avoid closes" in rig.log
    tell(rig, 0, Marker(ns="pallets", id=3, action=Marker.DELETE))
    assert length(points(route(rig))) < 7
    assert not is_closed(rig)


def test_the_typed_services_honour_it(rig, typed):
    tell(rig, 1, marker(type=Marker.CUBE))
    reply = rig.call("query", typed.Query, positions=[*PALLET, 12.0, 17.2])
    assert list(reply.status) == [reply.OUTSIDE, reply.INSIDE]
    assert list(reply.edge_distance) == pytest.approx([0, 0.05])
    assert reply.density[0] == 0
    reply = rig.call("integrate", typed.Integrate, starts=START, goals=GOAL)
    assert list(reply.status) == [reply.REACHED_GOAL]
    assert from_pallet(np.frombuffer(reply.positions).reshape(-1, 2)) > 0.75
    reply = rig.call("predict", typed.Predict, positions=START, velocities=[0.0, 1.2], duration=8.0)
    assert reply.BLOCKED in reply.status
    assert np.frombuffer(reply.positions)[1::2].max() < 17.25


def test_nav2s_replan_leaves_a_path_that_was_closed(rig):
    pytest.importorskip("nav2_msgs.action", reason="scripts/test builds nav2_msgs")
    rig.send_tf(link("map", "base_link", (12.0, 10.0), math.pi / 2))
    assert from_pallet(points(rig.compute_path(pose(GOAL)).path)) < 0.5
    rig.publisher("topo_motion/avoid", MarkerArray).publish(MarkerArray(markers=[marker()]))
    rig.until(lambda: is_closed(rig), 30)
    assert from_pallet(points(rig.compute_path(pose(GOAL)).path)) > 0.75 + ROBOT_RADIUS
    result = rig.compute_path(pose(PALLET))
    assert result.error_code == result.GOAL_OCCUPIED


def test_a_region_expires(rig):
    corners = [Point(x=x, y=y) for x, y in ((-1.0, -1.0), (1.0, -1.0), (0.0, 1.0))]
    triangle = marker(type=Marker.LINE_STRIP, points=corners, lifetime=Duration(sec=2))
    rig.publisher("topo_motion/avoid", MarkerArray).publish(MarkerArray(markers=[triangle]))
    rig.until(lambda: is_closed(rig), 30)
    rig.until(lambda: not is_closed(rig), 30)


def test_a_marker_that_closes_nothing_is_named_and_one_in_a_late_frame_counts(rig):
    tell(rig, 0, marker(type=Marker.ARROW, id=7))
    assert rig.reports("model", "/7 on ~/avoid closes nothing")["level"] == WARN
    tell(rig, 0, marker((0, -6), "door", id=7))
    assert rig.reports("model", "/tf does not lead from the frame 'door'")["level"] == WARN
    rig.send_tf(link("map", "door", (6, 18), math.pi / 2), static=True)
    rig.until(lambda: is_closed(rig), 30)


def test_what_a_latched_publisher_closed_before_the_start_counts(start, warehouse_file):
    rig = start(model_path=warehouse_file)
    publisher = rig.node.create_publisher(MarkerArray, "topo_motion/avoid", LATCHED)
    publisher.publish(MarkerArray(markers=[marker()]))
    rig.until(lambda: is_closed(rig), 60)
