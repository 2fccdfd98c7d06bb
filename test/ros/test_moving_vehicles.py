"""Plans and predictions start from how a vehicle really moves."""

import shutil

import numpy as np
import pytest
from ros.rig import EPOCH, pose, poses

# isort: split
from nav_msgs.msg import Path
from nav_msgs.srv import GetPlan

from topo_motion.model.learning import learn
from topo_motion.recordings.recording import Recording
from topo_motion.ros.remote import path_table


def first_speed(path):
    step = np.diff(path_table(path)[:2], axis=0)[0]
    return np.linalg.norm(step[1:]) / step[0]


@pytest.mark.parametrize("pace", [0.0, 0.4])
def test_the_prediction_and_a_plan_start_at_the_vehicles_speed(
    start, model_file, drive, tmp_path, pace
):
    rig = start(model_path=shutil.copy(model_file, tmp_path), sensor_timeout=60)
    prediction = rig.listen("topo_motion/prediction", Path)
    t = np.arange(0, 4, 0.1)
    xy = np.column_stack([np.interp(5 + pace * t, drive.recording.t, x) for x in drive.positions.T])
    rig.send("pose", poses(t, xy))
    rig.until(lambda: prediction and (path_table(prediction[0])[:1, 0] > EPOCH + 3.85).any(), 10)
    speed = np.linalg.norm(xy[-1] - xy[-2]) / 0.1
    assert first_speed(prediction[0]) == pytest.approx(speed, abs=0.5)

    goal = pose(drive.positions[300])
    own, other = (
        rig.call("plan", GetPlan, start=pose(place), goal=goal).plan
        for place in (xy[-1], drive.positions[200])
    )
    assert first_speed(own) == pytest.approx(speed, abs=1)
    assert first_speed(other) == pytest.approx(np.linalg.norm(drive.velocities[200]), rel=0.2)


def test_predict_gives_each_branch_as_often_as_it_was_driven(start, typed, tmp_path):
    t, rng = np.arange(0, 20, 0.1), np.random.default_rng(0)
    sides = [1] * 30 + [-1] * 10
    roads = [np.column_stack([10 * t, side * np.maximum(t - 10, 0) ** 2]) for side in sides]
    passes = [Recording.from_arrays(t, road + rng.normal(0, 0.3, 2)) for road in roads]
    learn(passes).save(tmp_path / "fork.topo")
    rig = start(model_path=tmp_path / "fork.topo")
    objects = {"positions": [90.0, 0.0, 10.0, 0.0, 0.0, 900.0], "velocities": [10.0, 0.0]}
    reply = rig.call("predict", typed.Predict, duration=6.0, **objects)
    assert list(reply.objects) == [0, 0, 1, 2]
    assert list(reply.probabilities) == pytest.approx([0.75, 0.25, 1, 1], abs=0.1)
    assert list(reply.status) == [reply.OK] * 3 + [reply.START_OUTSIDE]
    ends = np.frombuffer(reply.positions).reshape(4, -1, 2)[:3, -1]
    assert np.abs(ends - [(150, 25), (150, -25), (70, 0)]).max() < 3

    many = {"positions": [90.0, 0.0] * 400, "velocities": [10.0, 0.0], "sample": True, "seed": 1}
    reply = rig.call("predict", typed.Predict, duration=6.0, **many)
    assert list(reply.objects) == list(range(400))
    left = np.frombuffer(reply.positions).reshape(400, -1, 2)[:, -1, 1] > 0
    assert left.mean() == pytest.approx(0.75, abs=0.12)

    assert "velocities" in rig.call("predict", typed.Predict, positions=[90.0, 0.0]).message
    reply = rig.call("predict", typed.Predict, duration=1e7, **objects)
    assert reply.error_code == reply.TOO_LARGE
