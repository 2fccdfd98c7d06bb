"""Hearing AMCL, slam_toolbox, /tf and several robots; and requests in other frames."""

import shutil

import numpy as np
import pytest
from ros.rig import WARN, fixes, link, points, pose, poses, seen_from

# isort: split
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from nav_msgs.srv import GetPlan
from std_msgs.msg import String

from topo_motion.model.motion_model import load

ODOM, YAW = (30.0, -20.0), 0.7  # where the odom frame lies in the map
LAPS = slice(1800)


def learned(rig, path):
    assert (reply := rig.trigger("learn")).success, reply.message
    assert rig.trigger("save").success
    return load(path)


@pytest.mark.parametrize("topic", ["amcl_pose", "pose"])
def test_a_localiser_is_heard_and_its_topic_keeps_one_type(start, drive, tmp_path, topic):
    rig, laps = start(model_path=tmp_path / "site.topo"), drive.recording
    rig.send(topic, poses(laps.t[LAPS], laps.positions[LAPS], kind=PoseWithCovarianceStamped))
    assert learned(rig, tmp_path / "site.topo").contains(laps.positions[LAPS]).mean() > 0.98
    types = dict(rig.node.get_topic_names_and_types())[f"{rig.namespace}/{topic}"]
    assert types == ["geometry_msgs/msg/PoseWithCovarianceStamped"]


def test_a_topic_of_another_type_is_named(start):
    rig = start()
    rig.node.create_publisher(String, "pose", 1)
    assert rig.reports("samples", "pose carries std_msgs/msg/String")["level"] == WARN


def test_tf_takes_over_from_odometry_that_started_first(start, drive, tmp_path):
    rig, laps = start(model_path=tmp_path / "site.topo", sensor_timeout=60), drive.recording
    t, xy = laps.t[LAPS], laps.positions[LAPS]
    odometry = seen_from(xy, ODOM, YAW)
    rig.send("odom", poses(t[:10], odometry[:10], "odom", Odometry))
    rig.send_tf(link("base_footprint", "base_link", (0, 0)), static=True)
    for row, (seconds, place) in enumerate(zip(t, odometry, strict=True)):
        localiser = [link("map", "odom", ODOM, YAW, seconds + 0.5)] * (row % 10 == 0)
        rig.send_tf(*localiser, link("odom", "base_footprint", place, t=seconds))
    assert rig.status("samples")["source"] == "tf"
    model = learned(rig, tmp_path / "site.topo")
    assert (model.frame_id, tuple(model.betti)) == ("map", (1, 1))
    assert model.summary.fixes == pytest.approx(len(t), abs=20)
    assert model.contains(xy).mean() > 0.98


def test_tf_takes_over_from_fixes_that_have_no_datum(start, drive):
    rig = start()
    rig.send("fix", fixes(drive.recording, slice(10)))
    rig.send_tf(link("map", "base_link", (0, 0)))
    assert rig.status("samples")["source"] == "tf"


def test_a_localiser_that_starts_after_odometry_was_learned_is_pointed_out(start, drive):
    rig, laps = start(sensor_timeout=60), drive.recording
    rig.send("odom", poses(laps.t[LAPS], laps.positions[LAPS], "odom", Odometry))
    assert rig.trigger("learn").success
    rig.send_tf(link("map", "odom", ODOM, YAW))
    assert rig.reports("samples", "call ~/reset to learn in that")["level"] == WARN


def test_several_robots_are_learned_apart(start, drive, tmp_path):
    path, laps = tmp_path / "site.topo", drive.recording
    rig = start(model_path=path, fleet_topics=["a/pose", "b/odom"], sensor_timeout=60)
    rig.send_tf(link("map", "b/odom", ODOM, YAW), static=True)
    t, ahead = laps.t[:1200], laps.positions[1500:2700]
    for rows in np.array_split(np.arange(len(t)), 4):
        rig.send("a/pose", poses(t[rows], laps.positions[rows], kind=PoseStamped))
        rig.send("b/odom", poses(t[rows], seen_from(ahead[rows], ODOM, YAW), "b/odom", Odometry))
    model = learned(rig, path)
    assert model.summary.fixes == pytest.approx(2400, abs=20)
    assert tuple(model.betti) == (1, 1)
    assert drive.course.off_track(model.centres).max() < 3


def test_two_publishers_on_one_topic_are_not_averaged(start, drive, tmp_path):
    rig, laps = start(model_path=tmp_path / "site.topo"), drive.recording
    t = np.repeat(laps.t[:1100], 2) + np.tile([0, 0.05], 1100)
    turns = np.stack([laps.positions[:1100], laps.positions[1450:2550]], axis=1).reshape(-1, 2)
    rig.send("pose", poses(t, turns))
    model = learned(rig, tmp_path / "site.topo")
    assert drive.course.off_track(model.centres).max() < 3
    assert model.contains(turns).mean() > 0.95


def test_two_opinions_of_one_vehicle_are_refused_with_the_cause(start, drive):
    rig, laps = start(), drive.recording
    twice = np.repeat(laps.positions[:1100], 2, axis=0) + np.tile([[0, 0], [200, 0]], (1100, 1))
    rig.send("pose", poses(0.05 * np.arange(2200), twice))
    assert "fleet_topics" in rig.trigger("learn").message


def test_a_second_run_in_odom_is_not_merged_with_the_first(start, drive, tmp_path):
    path, laps = tmp_path / "site.topo", drive.recording
    for shift in (0, 900):
        rig = start(model_path=path)
        rig.send("odom", poses(laps.t[LAPS], laps.positions[LAPS] + shift, "odom", Odometry))
        assert tuple(learned(rig, path).betti) == (1, 1)
        assert rig.stop() == 0
    assert "starts anew in each run" in rig.log


def test_a_receiver_that_always_denies_its_fix_can_be_overruled(start, drive):
    rig = start(ignore_status=True)
    rig.send("fix", fixes(drive.recording, slice(10), status=-1))
    assert rig.status("samples")["source"] == "fix"


def test_a_plan_is_asked_for_in_a_frame_that_moves(start, model_file, drive, tmp_path):
    rig = start(model_path=shutil.copy(model_file, tmp_path), sensor_timeout=60)
    here, goal = drive.positions[[100, 200]]
    rig.send_tf(link("map", "odom", ODOM, YAW), static=True)
    for seconds, shift in ((0, -1), (2, 1)):
        rig.send_tf(link("odom", "base_link", seen_from(here, ODOM, YAW) + shift, t=seconds))
    start_pose = poses([1.0], np.zeros((1, 2)), "base_link")[0]
    goal_pose = pose(seen_from(goal, ODOM, YAW), None, "odom")
    path = rig.call("plan", GetPlan, start=start_pose, goal=goal_pose, tolerance=0.1).plan
    assert path.header.frame_id == "map"
    assert np.abs(points(path)[[0, -1]] - [here, goal]).max() <= 0.1

    assert rig.set("sensor_timeout", 0.1).successful  # a localiser that has stopped is not trusted
    rig.until(
        lambda: not rig.call("plan", GetPlan, start=start_pose, goal=goal_pose).plan.poses, 10
    )
    assert "/tf does not lead" in rig.log


def test_batches_are_answered_in_the_frame_that_they_came_in(
    start, model_file, model, drive, typed
):
    rig, places = start(model_path=model_file), drive.positions[:500:100]
    rig.send_tf(link("map", "dock", ODOM, YAW), static=True)
    asked = seen_from(places, ODOM, YAW).ravel().tolist()
    reply = rig.call("integrate", typed.Integrate, frame_id="dock", starts=asked, duration=3.0)
    expected = model.rollout(places, 3.0)
    assert reply.frame_id == "dock"
    np.testing.assert_allclose(
        reply.positions, seen_from(expected.positions, ODOM, YAW).ravel(), atol=1e-4
    )
    reply = rig.call("query", typed.Query, frame_id="dock", positions=asked)
    velocities = seen_from(model.velocity(places), (0, 0), YAW)
    np.testing.assert_allclose(reply.velocities, velocities.ravel(), atol=1e-6)
    along_x = np.array([np.cos(YAW), np.sin(YAW)])
    variances = model.velocity_covariance(places) @ along_x @ along_x
    np.testing.assert_allclose(reply.covariances[::4], variances, atol=1e-6)
