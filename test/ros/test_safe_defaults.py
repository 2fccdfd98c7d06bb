"""A model that a robot depends on changes only when the user means it to, and nothing is lost."""

import json
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from ros.rig import OK, WARN, cells_under, fixes, poses

# isort: split
from nav_msgs.srv import GetMap
from std_srvs.srv import Trigger

from topo_motion.model.learning import learn
from topo_motion.model.motion_model import load
from topo_motion.recordings.bag_writing import write_bag
from topo_motion.recordings.recording import Recording

THREE_LAPS = slice(1800)
ASTRAY = np.array([0, 400])  # where a wrong localiser puts the course


def drive_astray(rig, drive):
    rig.send("pose", poses(drive.recording.t[THREE_LAPS], drive.positions[THREE_LAPS] + ASTRAY))


@pytest.mark.parametrize("given", ["model_path", "recording"])
def test_a_given_model_stays_until_it_is_told_to_learn(start, model_file, drive, tmp_path, given):
    parameters = {"auto_learn": "", "learn_period": 0.1, "model_path": tmp_path / "track.topo"}
    if given == "recording":
        parameters |= {"recording": write_bag(drive.recording, tmp_path / "laps")}
        parameters |= {"datum": [59.35, 18.07]}
    else:
        shutil.copy(model_file, tmp_path)
    rig = start(**parameters)
    before = rig.call("get_map", GetMap).map
    drive_astray(rig, drive)
    time.sleep(1)
    assert rig.call("get_map", GetMap).map == before
    assert rig.stop() == 0

    rig = start(**parameters, kernel="conic")  # fitted again, but not to the samples that were kept
    before = rig.call("get_map", GetMap).map
    assert cells_under(before, drive.positions + ASTRAY).all()
    assert "more free ground" in rig.trigger("learn").message
    status = rig.reports("model", "than the one that was given")
    grid = rig.call("get_map", GetMap).map
    growth = grid.data.count(0) * grid.info.resolution**2 / before.info.resolution**2
    added, removed = (float(status[f"area {kind}"][:-1]) / 100 for kind in ("added", "removed"))
    assert status["level"] == WARN
    assert 1 + added - removed == pytest.approx(growth / before.data.count(0), rel=0.05)
    assert rig.trigger("save").success
    assert rig.reports("model", "serving")["level"] == OK


def test_room_for_the_robot_is_no_change_of_the_model(start, model_file):
    rig = start(model_path=model_file)
    assert rig.set("robot_radius", 5).successful
    assert rig.trigger("learn").success
    assert rig.status("model")["area added"] == "0.0%"


def test_auto_learn_lets_a_given_model_change(start, model_file, drive, tmp_path):
    rig = start(model_path=shutil.copy(model_file, tmp_path), auto_learn=True, learn_period=0.2)
    drive_astray(rig, drive)
    assert rig.reports("model", "more free ground")["level"] == WARN


def test_a_model_whose_origin_we_chose_takes_fixes_and_no_poses(start, drive, tmp_path):
    learn(drive.recording).save(tmp_path / "gps.topo")
    rig, laps = start(model_path=tmp_path / "gps.topo"), drive.recording
    rig.send("pose", poses(laps.t[:20], laps.positions[:20]))
    assert rig.reports("samples", "set datum")["dropped: no datum"] == "20"
    rig.send("fix", fixes(laps, slice(20)))
    assert rig.status("samples")["source"] == "fix"
    assert "dropped: another source" not in rig.status("samples")


def write_obstacle(path, x, y):
    corners = [[x - 1, y], [x + 1, y], [x + 1, y + 1], [x - 1, y + 1], [x - 1, y]]
    path.write_text(json.dumps({"type": "Polygon", "coordinates": [corners]}))
    return np.array([[x, y + 0.5]])


@pytest.fixture
def ring(tmp_path):
    """Laps of a circle, whose model has a forbidden file with an obstacle far off."""
    t = np.arange(0, 100, 0.1)
    circle = 40 * np.column_stack([np.cos(t / 4), np.sin(t / 4)])
    write_obstacle(tmp_path / "walls.geojson", 500, 500)
    model = learn(Recording.from_arrays(t, circle), forbidden=tmp_path / "walls.geojson")
    model.save(tmp_path / "ring.topo")
    return t, circle, 40 + 0.6 * model.bandwidth


def is_occupied(rig, place):
    grid = rig.call("get_map", GetMap).map
    return bool(grid.data) and cells_under(grid, place).all()


@pytest.mark.parametrize("while_running", [False, True])
def test_an_edited_forbidden_file_counts(start, ring, tmp_path, while_running):
    parameters = {"model_path": tmp_path / "ring.topo", "learn_period": 0.1, "resolution": 0.02}
    beside_the_lane = np.array([[0, ring[2] + 0.03]])
    if while_running:
        rig = start(**parameters)
        assert not is_occupied(rig, beside_the_lane)
    write_obstacle(tmp_path / "walls.geojson", 0, ring[2])
    rig = rig if while_running else start(**parameters)
    rig.until(lambda: is_occupied(rig, beside_the_lane), 30)


def test_a_reset_keeps_the_forbidden_regions(start, ring, tmp_path):
    t, circle, edge = ring
    write_obstacle(tmp_path / "walls.geojson", 0, edge)
    rig = start(model_path=tmp_path / "ring.topo")
    assert rig.trigger("reset").success
    rig.send("pose", poses(t, circle))
    assert rig.trigger("learn").success
    assert rig.trigger("save").success
    assert not load(tmp_path / "ring.topo").contains([[0, edge + 0.01]])


def test_regions_outlive_their_file(start, ring, tmp_path):
    t, circle, edge = ring
    write_obstacle(tmp_path / "walls.geojson", 0, edge)
    learn(Recording.from_arrays(t, circle), forbidden=tmp_path / "walls.geojson").save(
        tmp_path / "a"
    )
    (tmp_path / "walls.geojson").unlink()
    rig = start(model_path=tmp_path / "a", robot_radius=1.0)
    assert rig.trigger("learn").success
    assert is_occupied(rig, np.array([[0, edge + 0.5]]))
    assert not is_occupied(rig, np.array([[0, -edge - 0.5]]))


def test_a_region_that_was_taken_out_of_its_file_opens(start, ring, tmp_path):
    t, circle, _ = ring
    on_the_lane = write_obstacle(tmp_path / "walls.geojson", 0, 39.5)
    learn(Recording.from_arrays(t, circle), forbidden=tmp_path / "walls.geojson").save(
        tmp_path / "a"
    )
    assert not load(tmp_path / "a").contains(on_the_lane)
    write_obstacle(tmp_path / "walls.geojson", 500, 500)
    assert not is_occupied(start(model_path=tmp_path / "a"), on_the_lane)


def test_two_nodes_on_one_path_lose_no_driving(start, model, model_file, drive, tmp_path):
    path = Path(shutil.copy(model_file, tmp_path))
    rigs, t = [start(model_path=path) for _ in range(2)], drive.recording.t[THREE_LAPS]
    places = [drive.positions[THREE_LAPS] + sign * ASTRAY for sign in (1, -1)]
    for rig, xy in zip(rigs, places, strict=True):
        rig.send("pose", poses(t, xy))
        assert rig.trigger("learn").success
    assert len(list(tmp_path.glob("*.samples"))) == 2
    assert rigs[0].trigger("save").success
    reply = rigs[1].trigger("save")
    (spare,) = tmp_path.glob("track.*.topo")
    assert not reply.success
    assert str(spare) in reply.message
    for file, xy in zip((path, spare), places, strict=True):
        assert load(file).contains(xy).mean() > 0.98


def test_silence_and_a_missing_file_are_loud(start, tmp_path):
    rig = start(model_path=tmp_path / "typo.topo", sensor_timeout=0.2)
    assert rig.reports("model", "model_path names no file")["level"] == WARN
    assert rig.reports("samples", f"no vehicle is heard on {rig.namespace}/fix")["level"] == WARN
    warnings = [line for line in rig.log.splitlines() if "WARN" in line]
    assert ["typo.topo" in warnings[0], "no vehicle is heard" in warnings[1]] == [True, True]


def test_a_node_that_only_serves_is_quiet(start, model_file):
    rig = start(model_path=model_file, source="none", sensor_timeout=0.1)
    rig.service("learn", Trigger)
    time.sleep(0.6)
    assert rig.status("samples")["level"] == OK
    assert "WARN" not in rig.log
