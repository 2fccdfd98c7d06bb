"""Samples in, a model out; and what survives a failure or a restart."""

import os
import shutil
import signal
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from ros.rig import EPOCH, ERROR, OK, WARN, cells_under, fixes, length, points, poses

# isort: split
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import OccupancyGrid, Odometry
from nav_msgs.msg import Path as PathMessage
from nav_msgs.srv import GetMap
from rclpy.qos import ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import NavSatFix
from std_srvs.srv import Trigger
from visualization_msgs.msg import Marker, MarkerArray

from topo_motion.model.learning import learn
from topo_motion.model.motion_model import load
from topo_motion.recordings.simulation import simulate_laps
from topo_motion.ros.conversions import stamp
from topo_motion.ros.remote import path_table

SOME = slice(2000)  # between three and four laps


def samples_in_model(rig):
    assert (reply := rig.trigger("learn")).success, reply.message
    return int(rig.reports("model", "serving")["samples"])


def test_fixes_give_the_model_that_a_log_of_them_would(start, drive, tmp_path):
    """Up to discretisation, since the node cuts the driving into chunks."""
    model = learn(replace(drive.recording, t=drive.recording.t + EPOCH), datum=(59.35, 18.07))
    rig = start(model_path=tmp_path / "live.topo", datum=[59.35, 18.07])
    assert "no sample" in rig.trigger("learn").message
    assert "no model" in rig.trigger("save").message
    faulty = [NavSatFix(), *fixes(drive.recording, slice(5), status=-1)]
    rig.send("fix", faulty + fixes(drive.recording), reliability=ReliabilityPolicy.BEST_EFFORT)
    assert rig.trigger("learn").success
    assert rig.trigger("save").success
    live = load(tmp_path / "live.topo")
    assert live.betti == model.betti
    assert live.bandwidth == pytest.approx(model.bandwidth, rel=0.03)
    assert live.summary.distance == pytest.approx(model.summary.distance, rel=1e-3)
    probes = drive.positions + np.random.default_rng(0).normal(0, 4, drive.positions.shape)
    inside = live.contains(probes), model.contains(probes)
    edge_moved = np.abs(live.edge_distance(probes) - model.edge_distance(probes)) / model.bandwidth
    assert np.median(edge_moved) < 0.05
    assert edge_moved.max() < 0.6
    error = np.linalg.norm(live.velocity(probes) - model.velocity(probes), axis=1)
    assert np.median(error[inside[0] & inside[1]]) < 0.005 * model.typical_speed
    assert live.contains(drive.positions).mean() > 0.98
    assert rig.status("samples")["dropped: no fix"] == "6"
    lap = points(rig.plan((90, 0), (90, 0)))
    assert length(lap) == pytest.approx(drive.course.length, rel=0.03)


def test_it_learns_by_itself_from_odometry_and_rests_when_the_vehicle_does(start, drive):
    rig, laps = start(auto_learn=True, learn_period=0.5), drive.recording
    rig.send("odom", poses(laps.t[SOME], laps.positions[SOME], "odom", Odometry))
    rig.until(lambda: int(rig.status("model").get("samples", 0)) > 1950)
    grid, status = rig.latched("support", OccupancyGrid), rig.reports("model", "serving")
    assert (grid.header.frame_id, status["betti"]) == ("odom", "1,1")
    time.sleep(1.5)
    before = rig.status("model")["models learned"]
    time.sleep(1.5)
    assert rig.status("model")["models learned"] == before


def test_positions_held_between_slow_fixes_lose_nothing_to_chunking(start):
    slow = simulate_laps(laps=5, rate=1, datum=(59.35, 18.07))
    rows = np.arange(10 * len(slow))
    held = replace(slow, t=rows / 10, positions=slow.positions[rows // 10])
    rig = start()
    rig.send("fix", fixes(held))
    assert samples_in_model(rig) == len(slow)


def test_a_stray_first_fix_does_not_become_the_datum(start, drive):
    rig, laps = start(), fixes(drive.recording, SOME)
    laps[0].latitude, laps[0].longitude = 35.68, 139.7
    rig.send("fix", laps[:1])
    assert not rig.trigger("learn").success
    rig.send("fix", laps[1:])
    assert rig.trigger("learn").success
    assert rig.reports("model", "serving")["datum"].startswith("59.35")


def test_a_restart_keeps_to_the_source_that_the_model_came_from(start, drive, tmp_path):
    rig, laps = start(model_path=tmp_path / "live.topo"), drive.recording
    rig.send("fix", fixes(laps, SOME))
    assert rig.trigger("learn").success
    assert rig.trigger("save").success
    assert rig.stop() == 0
    rig = start(model_path=tmp_path / "live.topo")
    rig.send("odom", poses(laps.t[:20], laps.positions[:20], kind=Odometry))
    assert rig.status("samples")["dropped: another source"] == "20"


def test_a_bandwidth_too_small_to_use_costs_no_samples(start, drive):
    rig, laps = start(bandwidth=1e-4), drive.recording
    rig.send("pose", poses(laps.t[SOME], laps.positions[SOME]))
    assert "over the limit" in rig.trigger("learn").message
    assert rig.set("bandwidth", "auto").successful
    assert samples_in_model(rig) > 1990


def test_three_dimensions(start, drive):
    rig, laps = start(dimensions=3), drive.recording
    hilly = np.column_stack([laps.positions, 0.05 * laps.positions[:, 0]])
    rig.send("pose", poses(laps.t[SOME], hilly[SOME]))
    assert rig.trigger("learn").success
    lap = path_table(rig.plan(hilly[50], hilly[50]))
    assert length(lap[:, 1:]) == pytest.approx(drive.course.length, rel=0.05)
    assert np.abs(lap[:, 3] - 0.05 * lap[:, 1]).max() < 2


def test_other_frames_and_sources_are_refused_until_a_reset(start, drive):
    rig, laps = start(sensor_timeout=0.5), drive.recording
    rig.send("pose", poses(laps.t[SOME], laps.positions[SOME], "/map"))
    rig.send("fix", fixes(laps, slice(20)))
    rig.send("pose", poses(laps.t[:30] + 500, laps.positions[:30] + 900, "odom"))
    status = rig.reports("samples", "'odom', not 'map'")
    assert (status["dropped: another source"], status["dropped: another frame"]) == ("20", "30")
    assert samples_in_model(rig) <= 2001

    assert rig.trigger("reset").success
    assert not rig.call("get_map", GetMap).map.data
    assert not rig.plan((0, 0), (90, 0)).poses
    assert list(rig.latched("support", OccupancyGrid).data) == [100]
    assert rig.latched("markers", MarkerArray).markers[0].action == Marker.DELETEALL
    rig.sent = 0
    rig.send("pose", poses(laps.t[SOME], laps.positions[SOME] + 900, "odom"))
    assert rig.trigger("learn").success
    grid = rig.call("get_map", GetMap).map
    assert grid.header.frame_id == "odom"
    assert (cells_under(grid, drive.positions) == 100).all()


def test_a_failed_relearn_keeps_the_model_and_says_why(start, model_file):
    rig = start(model_path=model_file)
    before = rig.call("get_map", GetMap).map
    assert rig.set("betti", [7, 9]).successful
    reply = rig.trigger("learn")
    assert not reply.success
    assert rig.reports("model", reply.message)["level"] == WARN
    assert rig.call("get_map", GetMap).map == before
    assert rig.set("betti", "").successful
    assert rig.trigger("learn").success
    assert rig.reports("model", "serving")["level"] == OK


def test_the_node_outlives_its_learning_process(start, model_file):
    rig = start(model_path=model_file)
    rig.service("learn", Trigger)
    (child,) = Path(f"/proc/{rig.process.pid}/task/{rig.process.pid}/children").read_text().split()
    os.kill(int(child), signal.SIGKILL)
    assert rig.plan((0, 0), (90, 0)).poses
    first = rig.trigger("learn")  # which may still meet the dying process
    assert first.success or "call ~/learn" in first.message
    assert rig.trigger("learn").success


def test_it_goes_on_from_a_model_and_keeps_samples_over_ctrl_c(start, model, model_file, tmp_path):
    path = Path(shutil.copy(model_file, tmp_path))
    elsewhere = simulate_laps("oval", laps=4, datum=(59.36, 18.07))
    rig = start(model_path=path)
    rig.send("fix", fixes(elsewhere))
    assert rig.stop() == 0
    assert path.read_bytes() == model_file.read_bytes()

    rig = start(model_path=path)
    assert samples_in_model(rig) == pytest.approx(model.summary.fixes + len(elsewhere), abs=10)
    assert rig.status("model")["betti"] == "2,2"
    assert rig.trigger("save").success
    assert not list(tmp_path.glob("*.samples"))
    rig.send("fix", fixes(elsewhere, slice(100)))
    assert rig.stop() == 0
    assert len(list(tmp_path.glob("*.samples"))) == 1

    learn(elsewhere).save(path)  # the user's own choice, which old samples must not shadow
    assert samples_in_model(start(model_path=path)) == pytest.approx(len(elsewhere), abs=10)


def test_driving_after_a_reset_replaces_the_model_at_a_restart(start, model_file, drive, tmp_path):
    path, laps = shutil.copy(model_file, tmp_path), drive.recording
    rig = start(model_path=path)
    assert rig.trigger("reset").success
    rig.send("pose", poses(laps.t[:700], laps.positions[:700], "yard"))
    assert rig.stop() == 0
    assert start(model_path=path).call("get_map", GetMap).map.header.frame_id == "yard"


def test_a_model_file_that_does_not_open_is_never_overwritten(start, drive, tmp_path):
    path = tmp_path / "thesis.topo"
    path.write_text("not a model")
    rig = start(model_path=path)
    assert rig.reports("model", "thesis.topo")["level"] == ERROR
    rig.send("fix", fixes(drive.recording, SOME))
    assert rig.trigger("learn").success
    assert "left as it is" in rig.trigger("save").message
    assert path.read_text() == "not a model"
    path.rename(tmp_path / "thesis.txt")
    assert rig.trigger("save").success


def test_absurd_samples_cost_only_themselves(start, drive):
    rig, laps = start(), drive.recording
    xy = laps.positions[SOME].copy()
    xy[[0, 300, 900, 1500, -1], 0] = 1e300, np.inf, -1e300, np.nan, 1e18
    rig.send("pose", poses(laps.t[SOME], xy))
    assert samples_in_model(rig) > 1980
    assert rig.reports("model", "serving")["betti"] == "1,1"


def test_a_looping_bag_counts_once(start, drive):
    rig, bag = start(), fixes(drive.recording, slice(1500))
    rig.send("fix", bag[400:] + bag + bag[:700])
    assert samples_in_model(rig) == pytest.approx(1500, abs=10)
    assert rig.status("samples")["dropped: replayed"] == "1800"


def test_unset_stamps_take_simulated_time(start, model_file, drive):
    rig = start(model_path=model_file, use_sim_time=True, sensor_timeout=30)
    prediction = rig.listen("topo_motion/prediction", PathMessage)
    unstamped = fixes(drive.recording, slice(2))
    for message in unstamped:
        message.header.stamp = stamp(0)
    rig.send("fix", unstamped[:1])
    assert "clock" in rig.status("samples")["message"]
    rig.publisher("clock", Clock).publish(Clock(clock=stamp(42 * 10**9)))
    reports = rig.listen("diagnostics", DiagnosticArray)
    rig.until(lambda: reports and reports[0].header.stamp.sec == 42)
    rig.send("fix", unstamped[1:])
    assert path_table(rig.until(lambda: prediction)[0])[0, 0] == 42


def test_the_driver_gets_a_prediction_and_warnings(start, model_file, drive, tmp_path):
    rig = start(model_path=shutil.copy(model_file, tmp_path), sensor_timeout=30)
    prediction = rig.listen("topo_motion/prediction", PathMessage)
    t, xy = drive.recording.t, drive.positions
    rig.send("pose", poses(t[:100], xy[:100]))
    rig.until(lambda: prediction and (path_table(prediction[0])[:1, 0] > EPOCH + 9.85).any(), 10)
    ahead = path_table(prediction[0])
    assert ahead[[0, -1], 0] == pytest.approx(EPOCH + t[[99, 149]])
    assert np.linalg.norm(ahead[-1, 1:3] - xy[149]) < 10
    status = rig.reports("vehicle", "inside the support")
    assert (status["level"], float(status["margin"]) > 0) == (OK, True)

    rig.send("pose", poses(t[100:140], xy[100:60:-1]))
    assert rig.reports("vehicle", "against the flow")["level"] == WARN
    rig.send("pose", poses(t[140:150], xy[60:70] - (0, 200)))
    assert float(rig.reports("vehicle", "outside the support")["margin"]) < 0
    rig.until(lambda: not prediction[0].poses, 10)

    rig.send("pose", poses(t[150:200], xy[150:200]))
    rig.until(lambda: prediction[0].poses, 10)
    assert rig.set("sensor_timeout", 0.2).successful
    assert rig.reports("samples", "pose is silent")["level"] == WARN
    rig.until(lambda: not prediction[0].poses, 10)
