import numpy as np
import pytest
import scenes
from scipy.spatial import cKDTree

import topo_motion as tm
from topo_motion import Status
from topo_motion.recordings.simulation import simulate_drive

ENDS = np.array([[24.0, 0], [17, 10], [17, -10]])


def futures(drive, rows, steps, pace=1.0):
    t = drive.recording.t
    at = t[rows, None] + pace * 0.1 * np.arange(steps + 1)
    return np.stack([np.interp(at, t, axis) for axis in drive.positions.T], axis=2)


@pytest.fixture(scope="module")
def unseen():
    drive = simulate_drive(laps=8, seed=3)
    return drive, np.arange(0, len(drive.positions) - 60, 13)


def test_predictions_beat_replaying_the_nearest_past_states(model, drive, unseen):
    later, rows = unseen
    x, v, truth = later.positions[rows], later.velocities[rows], futures(later, rows, 50)
    near = cKDTree(np.c_[drive.positions, drive.velocities][:-60]).query(np.c_[x, v], 5)[1]
    replayed = futures(drive, near.ravel(), 50).reshape(len(x), 5, 51, 2).mean(axis=1)
    replayed += (x - replayed[:, 0])[:, None]
    ours, peer = (
        np.linalg.norm(p - truth, axis=2).mean() for p in (model.predict(x, v).positions, replayed)
    )
    assert ours < 0.9 * peer


@pytest.mark.parametrize("pace", [0.6, 0.8, 1.25])
def test_a_vehicle_keeps_its_own_pace(model, unseen, pace):
    later, rows = unseen
    paths = model.predict(later.positions[rows], pace * later.velocities[rows], 4.0)
    assert (
        np.linalg.norm(paths.positions - futures(later, rows, 40, pace), axis=2).mean() < 3
    )  # of 60 to 150 m


def test_samples_are_seeded_and_hold_what_happens(model, unseen):
    later, rows = unseen
    x, v = (np.repeat(each[rows], 39, axis=0) for each in (later.positions, later.velocities))
    first, again = (model.predict(x, v, seed=1).positions[:, -1] for _ in range(2))
    assert np.array_equal(first, again)
    misses = first.reshape(len(rows), 39, 2) - later.positions[rows + 50, None]
    for axis in (later.velocities[rows + 50], later.velocities[rows + 50, ::-1] * [1, -1]):
        sides = np.sort(np.einsum("msk,mk->ms", misses, axis))
        assert 0.85 < np.mean((sides[:, 1] < 0) & (sides[:, -2] > 0)) < 0.995


@pytest.fixture(scope="module")
def fork():
    ways = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [24, 10, 6]))
    return tm.learn(
        [scenes.wandering([(0, 0), (10, 0), ENDS[way]], 1, 0.08, n) for n, way in enumerate(ways)]
    )


def test_samples_and_branches_split_at_a_fork_as_the_passes_did(fork):
    samples = fork.predict([[4, 0]] * 2000, [1, 0], 14.0, seed=0).positions[:, -1]
    assert np.bincount(cKDTree(ENDS).query(samples)[1]) / 2000 == pytest.approx(
        [0.6, 0.25, 0.15], abs=0.05
    )
    branches = fork.branches([[4, 0], [15, 0], [4, 50]], [1, 0], 8.0 + 1)
    assert list(branches.vehicles) == [0, 0, 0, 1, 2]
    assert branches.probabilities == pytest.approx([0.6, 0.25, 0.15, 1, 1], abs=0.05)
    assert list(np.sign(np.round(branches.paths.positions[:3, -1, 1]))) == [0, 1, -1]
    assert branches.paths.status[-1] == Status.START_OUTSIDE
    assert abs(fork.predict([4, 0], [1, 0], 14.0).positions[0, -1, 1]) < 0.3


def test_a_standing_vehicle_stays_unless_others_stopped_there_and_left():
    runs = []
    for seed in range(10):
        t = np.arange(0, 80, 0.2)
        speed = 8 * np.clip((np.abs(t - 40) - 10) / 5, 0, 1)  # it stands from 30 to 50 s
        way = np.cumsum(speed) * 0.2
        noise = np.random.default_rng(seed).normal(0, [0.01, 0.01], (len(t), 2))
        runs.append(
            tm.Recording.from_arrays(t, np.c_[way - way[200], np.full(len(t), seed / 20)] + noise)
        )
    paths = tm.learn(runs).predict([[-100, 0.2], [0, 0.2]], [0, 0], 25.0)
    assert (paths.status == Status.OK).all()
    assert np.abs(paths.positions[0] - [-100, 0.2]).max() < 0.05
    assert paths.positions[1, 50, 0] < 0.5 and paths.positions[1, -1, 0] == pytest.approx(
        100, abs=15
    )


def test_a_prediction_ends_where_the_driving_did(fork):
    paths = fork.predict([20, 0], [1, 0], 20.0)
    assert paths.status[0] == Status.END_OF_PATH
    assert paths.positions[0, -1] == pytest.approx([24, 0], abs=0.6)


@pytest.mark.parametrize(
    "options",
    [{"velocities": [np.inf, 0]}, {"duration": -1}, {"dt": 0}, {"duration": 1e12}, {"seed": 0.5}],
)
def test_bad_requests_are_refused(model, options):
    with pytest.raises(tm.InputError):
        model.predict(**{"positions": [100, 0], "velocities": [30, 0], **options})


def test_empty_requests(model):
    assert model.predict(np.empty((0, 2)), np.empty((0, 2)), 1.0).positions.shape == (0, 11, 2)
    assert model.predict([100, 0], [30, 0], 0.0).positions.shape == (1, 1, 2)
    assert len(model.branches(np.empty((0, 2)), np.empty((0, 2))).vehicles) == 0
