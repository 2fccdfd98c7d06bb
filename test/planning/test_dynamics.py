"""Rollouts from a vehicle's own state."""

import numpy as np
import pytest
import scenes
from confinement import accelerations, anywhere, assert_confined, driven

import topo_motion as tm
from topo_motion import Status
from topo_motion.recordings.simulation import simulate_drive


@pytest.fixture(scope="module")
def unseen():
    return simulate_drive(laps=1, seed=3)


@pytest.mark.parametrize("limit", [None, 6.0])
@pytest.mark.parametrize("pace", [0.0, 0.4])
def test_a_path_starts_at_its_velocity_and_keeps_within_the_limit(model, unseen, pace, limit):
    x, v = unseen.positions[::25], unseen.velocities[::25]
    paths = model.rollout(x, 15.0, velocities=pace * v, headings=v, max_acceleration=limit)
    assert (paths.status == Status.OK).all() and (driven(paths) > 150).all()
    assert np.array_equal(paths.velocities[:, 0], pace * v)
    assert max(accelerations(paths, i).max() for i in range(len(x))) < 1.001 * (
        limit or model.max_acceleration
    )
    mean = (paths.velocities[:, 1:] + paths.velocities[:, :-1]) / 2
    assert np.allclose(np.diff(paths.positions, axis=1), 0.1 * mean)


def test_the_limit_is_that_of_the_driving():
    model = tm.learn(scenes.ring(100, laps=4, speed=20), bandwidth=3)
    assert 4 < model.max_acceleration < 6
    assert model.typical_lap().duration == pytest.approx(10 * np.pi, rel=0.003)


@pytest.mark.parametrize("speed", [0.0, 8.0])
def test_a_path_arrives_at_the_goal_speed(model, speed):
    paths = model.rollout([0, 0], goal=[250, 1], velocities=[0, 0], goal_speed=speed)
    assert paths.status[0] == Status.REACHED_GOAL and np.allclose(paths.positions[0, -1], [250, 1])
    assert np.linalg.norm(paths.velocities[0, -2]) == pytest.approx(speed, abs=2.0)
    assert accelerations(paths).max() < 1.001 * model.max_acceleration


def test_a_path_brakes_for_the_end_of_the_road():
    model = tm.learn(tm.simulate_laps("open_path", 5))
    paths = model.rollout([110, 8], 60.0)
    assert paths.status[0] == Status.END_OF_PATH
    assert np.linalg.norm(paths.velocities[0, paths.lengths[0] - 2]) < 0.3 * model.max_acceleration


def test_a_vehicle_that_faces_against_the_only_flow_is_told_so(model):
    paths = model.rollout(
        [[100, 0]] * 3,
        3.0,
        velocities=[[-20, 0], [0, 0], [0, 0]],
        headings=[[0, 0], [-1, 0], [1, 0]],
    )
    assert list(paths.status) == [Status.AGAINST_FLOW, Status.AGAINST_FLOW, Status.OK]
    assert (paths.positions[:2] == [100, 0]).all() and "against" in paths.explain(0)


def test_a_state_that_cannot_be_saved_is_confined_and_says_so(model):
    paths = model.rollout([100, 0], 5.0, velocities=[30, 30])
    assert paths.status[0] == Status.OVER_LIMIT and driven(paths)[0] > 100
    assert_confined(model, paths)


@pytest.fixture(scope="module", params=["circuit", "warehouse", "3-D"])
def any_model(request, model, warehouse):
    return {"circuit": model, "warehouse": warehouse}.get(request.param) or tm.learn(
        scenes.climbing_eight()
    )


@pytest.mark.parametrize("seed", range(4))
def test_every_state_is_confined_at_any_time_step(any_model, seed):
    rng, x = np.random.default_rng(seed), anywhere(any_model, 25, seed)
    v = rng.normal(size=x.shape) * any_model.typical_speed * 10 ** rng.uniform(-2, 1, (25, 1))
    dt, sampled = 10 ** rng.uniform(-2, 1), seed if seed % 2 else None
    goals = anywhere(any_model, 25, seed + 9)
    for paths in (
        any_model.rollout(x, 12.0, dt, velocities=v, seed=sampled),
        any_model.rollout(
            x, 25.0, dt, velocities=v, goal=goals, max_acceleration=rng.uniform(0.2, 30)
        ),
        any_model.predict(x, v, 12.0, dt, seed=sampled),
    ):
        assert np.isfinite(paths.velocities).all() and paths.t[1] <= dt
        assert_confined(any_model, paths)


def test_a_bicycle_under_pure_pursuit_laps_from_rest_by_replanning(model, drive):
    wheelbase, tick = 2.7, 0.1
    x, yaw, speed, way = np.array([0.0, 1.0]), 0.0, 0.0, 0.0
    for _ in range(round(1.25 * drive.lap_time / tick)):
        heading = np.array([np.cos(yaw), np.sin(yaw)])
        plan = model.rollout(x, 2.0, tick, velocities=speed * heading, headings=heading)
        assert plan.status[0] == Status.OK
        offsets = plan.positions[0] - x
        aim = offsets[np.abs(np.linalg.norm(offsets, axis=1) - max(3.0, 0.3 * speed)).argmin()]
        steering = np.arctan(
            2 * wheelbase * (heading[0] * aim[1] - heading[1] * aim[0]) / (aim @ aim)
        )
        throttle = (np.linalg.norm(plan.velocities[0, 1]) - speed) / tick
        for _ in range(10):
            speed += throttle * tick / 10
            yaw += speed * np.tan(np.clip(steering, -0.6, 0.6)) / wheelbase * tick / 10
            x, way = (
                x + speed * tick / 10 * np.array([np.cos(yaw), np.sin(yaw)]),
                way + speed * tick / 10,
            )
            assert model.contains(x)[0]
    assert way > drive.course.length
