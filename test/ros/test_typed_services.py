"""~/integrate and ~/query give what the library gives, and refuse with a code."""

import array
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from ros.rig import densely, fixes

from topo_motion.planning.paths import Status
from topo_motion.ros.remote import Client


def rows(values, *shape):
    return np.frombuffer(values).reshape(*shape, 2)


def test_the_statuses_are_the_librarys(typed):
    for service in (typed.Integrate, typed.Predict):
        assert all(getattr(service.Response, status.name) == status for status in Status)


@pytest.mark.parametrize(
    ("fields", "arguments"),
    [
        ({"duration": 20.0}, {"duration": 20.0}),
        ({"distance": 300.0, "dt": 0.05}, {"distance": 300.0, "dt": 0.05}),
        ({"duration": 5.0, "backward": True}, {"duration": 5.0, "backward": True}),
        ({"duration": 9.0, "sample": True, "seed": 0}, {"duration": 9.0, "seed": 0}),
        ({"duration": 9.0, "clearance": 1.0}, {"duration": 9.0, "clearance": 1.0}),
        ({"goals": [270.0, 0.0], "goal_tolerance": 4.0}, {"goal": (270, 0), "goal_tolerance": 4}),
        (
            {"velocities": [0.0, 0.0], "duration": 9.0, "max_acceleration": 2.0},
            {"velocities": [(0, 0)], "duration": 9.0, "max_acceleration": 2.0},
        ),
        (
            {"goals": [270.0, 0.0], "goal_speed": 0.0, "goal_headings": [1.0, 0.0]},
            {"goal": (270, 0), "goal_speed": 0.0, "goal_heading": (1, 0)},
        ),
    ],
)
def test_integrate_is_the_models_rollout(serving, typed, model, drive, fields, arguments):
    starts, headings = np.r_[drive.positions[:500:50], [[9e3, 0]]], drive.velocities[:550:50]
    given = {"starts": starts.ravel().tolist(), "headings": headings.ravel().tolist()}
    reply = serving.call("integrate", typed.Integrate, **given, **fields)
    expected = model.rollout(starts, headings=headings, **arguments)
    assert (reply.error_code, reply.frame_id) == (reply.SUCCESS, "map")
    assert list(reply.status) == list(expected.status)
    assert reply.status[-1] == reply.START_OUTSIDE
    assert reply.misses[-1] == pytest.approx(-model.edge_distance(starts[-1:])[0])
    assert reply.message == f"path 10: {expected.explain(10)}"
    assert set(reply.status[:-1]) <= {reply.OK, reply.REACHED_GOAL}
    assert list(reply.lengths) == list(expected.lengths)
    np.testing.assert_allclose(reply.t, expected.t)
    np.testing.assert_allclose(rows(reply.positions, 11, -1), expected.positions, atol=1e-6)
    np.testing.assert_allclose(rows(reply.velocities, 11, -1), expected.velocities, atol=1e-6)
    assert model.contains(densely(rows(reply.positions, 11, -1)[:-1])).all()


def test_a_vehicle_against_the_flow_is_told_so(serving, typed, drive):
    state = {"starts": drive.positions[50].tolist(), "velocities": (-drive.velocities[50]).tolist()}
    reply = serving.call("integrate", typed.Integrate, duration=3.0, **state)
    assert list(reply.status) == [reply.AGAINST_FLOW]


def test_query_is_the_models_answer(serving, typed, model, drive):
    places = np.r_[drive.positions[:500:50], [[150, 90]]]
    reply = serving.call("query", typed.Query, positions=places.ravel().tolist(), frame_id="/map")
    assert list(reply.status) == [reply.INSIDE] * 10 + [reply.OUTSIDE]
    assert reply.density[-1] == 0 > reply.edge_distance[-1]
    np.testing.assert_allclose(reply.edge_distance, model.edge_distance(places))
    np.testing.assert_allclose(reply.density, model.density(places))
    np.testing.assert_allclose(rows(reply.velocities, 11), model.velocity(places))
    np.testing.assert_allclose(rows(reply.covariances, 11, 2), model.velocity_covariance(places))


@pytest.mark.parametrize(
    ("fields", "code", "cause"),
    [
        ({"starts": [math.nan, 0.0]}, "INVALID_REQUEST", "NaN"),
        ({"starts": [0.0, 0.0, 0.0]}, "INVALID_REQUEST", "3 numbers"),
        ({"starts": []}, "INVALID_REQUEST", "0 numbers"),
        ({"dimension": 3}, "INVALID_REQUEST", "2-D"),
        ({"headings": [1.0, 0.0] * 3}, "INVALID_REQUEST", "headings"),
        ({"duration": 0.0}, "INVALID_REQUEST", "duration"),
        ({"duration": math.nan}, "INVALID_REQUEST", "duration"),
        ({"velocities": [1.0]}, "INVALID_REQUEST", "velocities"),
        ({"max_acceleration": -1.0}, "INVALID_REQUEST", "max_acceleration"),
        ({"goal_speed": math.nan}, "INVALID_REQUEST", "goal_speed"),
        ({"dt": 0.0}, "INVALID_REQUEST", "dt"),
        ({"frame_id": "odom"}, "WRONG_FRAME", "'map'"),
        ({"duration": 1e6}, "TOO_LARGE", "2,000,000"),
        ({"duration": 1e7, "dt": 1e7}, "TOO_LARGE", "2,000,000"),
        ({"duration": 0.0, "distance": 1e8}, "TOO_LARGE", "2,000,000"),
    ],
)
def test_a_bad_request_gets_a_code_and_the_cause(serving, typed, fields, code, cause):
    request = {"starts": [0.0, 0.0], "duration": 1.0} | fields
    reply = serving.call("integrate", typed.Integrate, **request)
    assert reply.error_code == getattr(reply, code)
    assert cause in reply.message
    assert not reply.positions


def test_an_oversized_query_is_refused_with_the_limit(serving, typed):
    reply = serving.call("query", typed.Query, positions=array.array("d", bytes(16 * 1_000_001)))
    assert reply.error_code == reply.TOO_LARGE
    assert "1,000,000" in reply.message


def test_without_a_model_they_say_so(start, typed):
    rig = start()
    for name in ("integrate", "predict", "query"):
        kind = getattr(typed, name.title())
        assert rig.call(name, kind).error_code == kind.Response.NO_MODEL


def test_the_example_client_runs(serving, typed, tmp_path):
    example = Path(__file__).parents[2] / "examples/planner_client.py"
    command = [sys.executable, example, "90", "0", "--ros-args", "-r", f"__ns:={serving.namespace}"]
    result = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    assert result.stdout.startswith("20 of 20 samples ran for 5.0 s in map")


def test_four_clients_get_whole_confined_answers_during_relearning(start, typed, drive, model):
    """Only the kernel changes between the models, so that all share one support."""
    rig = start(bandwidth=model.bandwidth, datum=[59.35, 18.07])
    rig.send("fix", fixes(drive.recording, slice(2500)))
    assert rig.trigger("learn").success
    finished, answers = [], [0] * 4

    def ask(seed):
        starts = drive.positions[seed:500:100].ravel().tolist()
        with Client(rig.namespace) as client:
            while not finished:
                fields = {"starts": starts, "duration": 20.0, "sample": True, "seed": sum(answers)}
                reply = client.call("integrate", typed.Integrate, **fields)
                assert list(reply.status) == [reply.OK] * 5
                assert list(reply.lengths) == [len(reply.t)] * 5
                assert reply.t[-1] == pytest.approx(20)
                check = client.call("query", typed.Query, positions=reply.positions)
                assert set(check.status) == {check.INSIDE}
                answers[seed] += 1

    with ThreadPoolExecutor(4) as pool:
        asking = [pool.submit(ask, seed) for seed in range(4)]
        try:
            while min(answers) < 20 and not any(client.done() for client in asking):
                for kernel in ("conic", "epanechnikov"):
                    assert rig.set("kernel", kernel).successful
                    assert rig.trigger("learn").success
        finally:
            finished.append(True)
    assert [client.result() for client in asking] == [None] * 4
