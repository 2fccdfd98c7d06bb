import numpy as np
import pytest
import shapely
from scipy.spatial import cKDTree

import topo_motion as tm
from topo_motion.recordings.warehouse import Warehouse


@pytest.fixture(scope="module")
def truth():
    recording = tm.simulate_warehouse(noise=0)
    return recording.positions, np.gradient(recording.positions, recording.t, axis=0)


def floor(warehouse):
    lanes = shapely.MultiLineString(warehouse.lanes.tolist())
    return shapely.union(lanes, shapely.box(*warehouse.staging.ravel()))


@pytest.mark.parametrize("size", [1, 2.5, 10])
def test_the_robot_keeps_to_the_floor_and_off_the_racks(size):
    warehouse = Warehouse.of_size(size)
    assert len(warehouse.racks) == pytest.approx(12 * size, rel=0.05)
    assert len(floor(warehouse).buffer(0.5).interiors) == warehouse.betti[1]
    positions = tm.simulate_warehouse(30, size=size).positions[::3]
    distances = shapely.distance(floor(warehouse), shapely.points(positions))
    assert warehouse.off_lanes(positions) == pytest.approx(distances)
    assert distances.max() < 0.7
    racks = shapely.union_all(shapely.box(*warehouse.racks.reshape(-1, 4).T))
    assert not shapely.contains_xy(racks, *positions.T).any()


def test_each_lane_is_driven_and_a_one_way_lane_only_one_way(truth):
    positions, velocities = truth
    lanes, tree = Warehouse.of_size().lanes, cKDTree(positions)
    both_ways = [lane[::-1].tolist() in lanes.tolist() for lane in lanes]
    assert 0 < sum(both_ways) < len(lanes)
    for (start, end), two_way in zip(lanes, both_ways, strict=True):
        near = tree.query_ball_point((start + end) / 2, 0.4)
        along = velocities[near] @ (end - start) / np.hypot(*(end - start))
        assert along.max() > 0.3 and (along.min() < -0.3) == two_way


def test_a_dock_is_entered_briskly_and_left_slowly_backwards(truth):
    positions, velocities = truth
    for x, y in Warehouse.of_size().docks:
        northward = velocities[(abs(positions[:, 0] - x) < 0.5) & (positions[:, 1] < y + 2), 1]
        assert northward.min() < -1 and northward.max() == pytest.approx(0.4, abs=0.05)
        assert np.mean(abs(northward) < 1e-6) > 0.1


def test_the_staging_area_is_crossed_all_over(truth):
    low, high = Warehouse.of_size().staging
    counts = np.histogram2d(*truth[0].T, bins=(7, 12), range=np.c_[low, high])[0]
    assert np.mean(counts > 0) > 0.9


def test_speeds_and_accelerations_are_a_robot_s(truth):
    assert np.hypot(*truth[1].T).max() == pytest.approx(1.5, rel=0.1)
    assert np.hypot(*np.diff(truth[1], axis=0).T).max() / 0.1 < 1.2


def test_the_seed_decides_the_driving_and_noise_its_error():
    exact, noisy = (tm.simulate_warehouse(5, 3, noise=noise).positions for noise in (0, 0.1))
    assert np.std(noisy - exact) == pytest.approx(0.1, rel=0.05)
    assert not np.array_equal(tm.simulate_warehouse(5, 4, noise=0).positions, exact)


@pytest.mark.parametrize("bad", [{"missions": 0}, {"missions": 2.5}, {"size": 0.1}, {"rate": 0}])
def test_bad_arguments_are_named(bad):
    with pytest.raises(tm.InputError, match=next(iter(bad))):
        tm.simulate_warehouse(**bad)


def test_too_many_missions_are_refused():
    with pytest.raises(tm.LimitError, match="fewer missions"):
        tm.simulate_warehouse(10**9)
