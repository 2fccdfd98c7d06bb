"""ComputePathToPose and the filters' settings, as Nav2 calls and reads them."""

import math

import numpy as np
import pytest
import yaml
from ros.rig import CONFIG, Rig, cells_under, densely, length, link, points, pose

# isort: split
from nav_msgs.msg import OccupancyGrid

from topo_motion.model.learning import learn
from topo_motion.recordings.recording import Recording

nav2 = pytest.importorskip("nav2_msgs.action", reason="scripts/test builds nav2_msgs")
Codes = nav2.ComputePathToPose.Result
RADIUS = 5.0


def on_ring(angle):
    return RADIUS * np.array([math.cos(angle), math.sin(angle)])


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    """A one-way lane, counter-clockwise."""
    t, path = np.arange(0, 130, 0.1), tmp_path_factory.mktemp("ring") / "ring.topo"
    learn(Recording.from_arrays(t, [on_ring(s / RADIUS) for s in t]), bandwidth=0.2).save(path)
    return path


@pytest.fixture(scope="module")
def rig(ring, tmp_path_factory):
    """With the parameters that are shipped for Nav2."""
    shipped = yaml.safe_load((CONFIG / "nav2_params.yaml").read_text())
    parameters = shipped["/**/topo_motion"]["ros__parameters"]
    log = tmp_path_factory.mktemp("log") / "node.log"
    with Rig(log, model_path=ring, sensor_timeout=60, **parameters) as rig:
        yield rig


def place_robot(rig, angle, yaw=None):
    yaw = angle + math.pi / 2 if yaw is None else yaw
    rig.send_tf(link("map", "odom", (0, 0)), link("odom", "base_link", on_ring(angle), yaw))


@pytest.mark.parametrize("yaw", [None, -math.pi / 2])
def test_a_goal_behind_the_robot_is_reached_the_right_way_round(rig, yaw):
    place_robot(rig, 0.0, yaw)
    goal = pose(on_ring(-1.0), 2.0 if yaw else 1.0)
    path = rig.compute_path(goal).path
    xy = points(path)
    assert length(xy) == pytest.approx(RADIUS * (2 * math.pi - 1), rel=0.02)
    assert np.abs(xy[[0, -1]] - [on_ring(0), on_ring(-1)]).max() < 0.05
    assert np.linalg.norm(np.diff(xy, axis=0), axis=1).max() <= 0.05
    assert path.header.frame_id == "map"
    assert all(stamped.header == path.header for stamped in path.poses)
    assert path.poses[-1].pose.orientation.z == pytest.approx(goal.pose.orientation.z)
    assert not cells_under(rig.latched("keepout_mask", OccupancyGrid), densely(xy)).any()


def test_a_lap_ends_short_and_replanning_starts_no_second_one(rig):
    goal, left = pose(on_ring(1.0)), []
    for angle in (1.0, 1.01, 3.0, 6.0, 0.85, 0.9):
        place_robot(rig, angle)
        xy = points(rig.compute_path(goal).path)
        assert np.linalg.norm(xy[-1] - on_ring(1.0)) == pytest.approx(0.55, abs=0.06)
        left.append(length(xy))
    assert left[0] == pytest.approx(2 * math.pi * RADIUS - 0.5, rel=0.02)
    assert left == sorted(left, reverse=True)
    assert left[-1] < 0.2


def test_a_robot_just_past_its_goal_is_not_sent_round_again(rig):
    goal = pose(on_ring(2.0))
    for angle in (1.5, 2.02):
        place_robot(rig, angle)
        assert length(points(rig.compute_path(goal).path)) < 3


def test_the_mask_opens_for_a_while_to_let_a_strayed_robot_back(rig):
    strayed = 1.07 * on_ring(0)
    body = strayed + 0.22 * np.array([on_ring(angle) / RADIUS for angle in range(20)])
    assert cells_under(rig.latched("keepout_mask", OccupancyGrid), body).any()
    rig.send_tf(link("map", "odom", (0, 0)), link("odom", "base_link", strayed, math.pi / 2))
    assert rig.compute_path(pose(on_ring(0.5))).path.poses
    mask = rig.latched(
        "keepout_mask", OccupancyGrid, lambda grid: not cells_under(grid, body).any()
    )
    assert cells_under(mask, np.array([1.15 * on_ring(0), 1.11 * on_ring(-0.2)])).all()
    rig.latched("keepout_mask", OccupancyGrid, lambda grid: cells_under(grid, body).any())


@pytest.mark.parametrize(
    ("start", "goal", "code"),
    [
        (pose(on_ring(0), frame="nowhere"), pose(on_ring(1)), "TF_ERROR"),
        (pose((0, 0)), pose(on_ring(1)), "START_OCCUPIED"),
        (pose((90, 0)), pose(on_ring(1)), "START_OUTSIDE_MAP"),
        (pose(on_ring(0)), pose((0, 0)), "GOAL_OCCUPIED"),
        (pose(on_ring(0)), pose((90, 0)), "GOAL_OUTSIDE_MAP"),
        (pose(on_ring(0)), pose((math.nan, 0)), "UNKNOWN"),
    ],
)
def test_a_failure_has_nav2s_code_and_the_cause(rig, start, goal, code):
    result = rig.compute_path(goal, start)
    assert result.error_code == getattr(Codes, code)
    assert result.error_msg in rig.log.splitlines()[-1]


def test_without_tf_or_with_an_origin_of_our_own_there_is_no_path(start, ring, drive, tmp_path):
    assert start(model_path=ring).compute_path(pose(on_ring(1))).error_code == Codes.TF_ERROR
    learn(drive.recording).save(tmp_path / "gps.topo")
    result = start(model_path=tmp_path / "gps.topo").compute_path(pose((90, 0)), pose((0, 0)))
    assert (result.error_code, "set datum" in result.error_msg) == (Codes.TF_ERROR, True)


def test_the_speed_filter_is_in_percent_so_it_never_raises_a_speed(rig):
    from nav2_msgs.msg import CostmapFilterInfo

    shipped = yaml.safe_load((CONFIG / "nav2_params.yaml").read_text())
    costmap = shipped["local_costmap"]["local_costmap"]["ros__parameters"]
    for name, number in (("keepout", 0), ("speed", 1)):
        topic = costmap[f"{name}_filter"]["filter_info_topic"].removeprefix("/topo_motion/")
        info = rig.latched(topic, CostmapFilterInfo)
        assert (info.type, info.base, info.multiplier) == (number, 0, 1)
        assert info.filter_mask_topic == f"{rig.namespace}/topo_motion/{name}_mask"
    limits = rig.latched("speed_mask", OccupancyGrid).data
    assert 1 <= min(limits) <= max(limits) == 100
