"""Recordings of many vehicles."""

import numpy as np
import pytest

import topo_motion as tm


@pytest.mark.parametrize(
    "labels",
    [["b", "a", "c"], [7, -2, 2**62], [0.5, 1.5, 2.0], [("x", 1), ("x", 2), "y"], [b"a", 1, "1"]],
)
def test_rows_are_split_by_labels_of_any_kind(labels):
    owner = np.random.default_rng(0).integers(0, 3, 60)
    t = np.arange(60.0)[::-1]
    positions = np.column_stack([owner, t])
    positions[5] = np.nan
    whole = tm.Recording.from_arrays(t, positions, positions, ids=[labels[i] for i in owner])
    parts = whole.by_vehicle()
    assert len(parts) == 3
    for part in parts:
        rows = [i for i in range(60) if owner[i] == part.positions[0, 0] and i != 5]
        assert part.ids is None
        assert np.array_equal(part.t, t[rows])
        assert np.array_equal(part.velocities, positions[rows])
    assert [part.dropped for part in parts] == [{"not a number": 1}, {}, {}]


def test_ids_follow_dropped_rows_and_reprojection():
    lat = [48.0, 0.0, 48.1, 48.0, 48.1, 48.2, 48.2]
    lon = [11.0, 0.0, 11.0, 11.1, 11.1, 11.0, 11.0]
    ids = ["a", "a", "b", "a", "b", None, np.nan]
    whole = tm.Recording.from_geodetic(range(7), lat, lon, ids=ids)
    moved = whole.reprojected(tm.Projection("utm"))
    assert moved.dropped == {"at (0, 0)": 1, "no id": 2}
    assert [part.t.tolist() for part in moved.by_vehicle()] == [[0, 3], [2, 4]]


def test_a_missing_velocity_is_filled_from_its_own_vehicle():
    velocities = np.array([[1.0, 0], [-9, 0], [np.nan, 0], [-9, 0], [1, 0], [-9, 0]])
    whole = tm.Recording.from_arrays(range(6), np.zeros((6, 2)), velocities, ids=[0, 1] * 3)
    assert whole.velocities[2].tolist() == [1, 0]


def test_without_ids_there_is_one_vehicle():
    (only,) = tm.Recording.from_arrays([0, 1], [[0, 0], [1, 1]]).by_vehicle()
    assert only.t.tolist() == [0, 1]


def test_ids_of_the_wrong_length_are_refused():
    with pytest.raises(tm.InputError, match=r"ids must have shape \(2,\)"):
        tm.Recording.from_arrays([0, 1], [[0, 0], [1, 1]], ids=["a"])


def test_a_fleet_is_not_written_as_one_vehicle(tmp_path):
    with pytest.raises(tm.InputError, match="by_vehicle"):
        tm.write_bag(tm.Recording.from_arrays([0, 1], np.eye(2), ids=["a", "b"]), tmp_path / "b")
