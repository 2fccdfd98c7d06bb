from dataclasses import replace

import numpy as np
import pytest
from scenes import drift, parked_first, polyline, ring, shifted, stop_and_turn, with_bursts, without

from topo_motion import Recording
from topo_motion.recordings.cleaning.track import clean
from topo_motion.recordings.simulation import simulate_drive

DRIVE = simulate_drive(laps=3, noise=0.3)
LAPS = DRIVE.recording


def rows_of(order, t=None):
    return Recording.from_arrays(LAPS.t[order] if t is None else t, LAPS.positions[order])


def worst_error(track):
    return np.linalg.norm(track.positions - DRIVE.positions[track.rows], axis=1).max()


@pytest.mark.parametrize(("rate", "tolerance"), [(1, 1.5), (10, 0.5), (100, 0.3), (500, 0.3)])
def test_velocities_are_estimated_at_any_rate(rate, tolerance):
    drive = simulate_drive(laps=2, rate=rate)
    track = clean(drive.recording)
    assert track.dropped == {}
    assert track.joined.all()
    assert np.sqrt(np.mean((track.velocities - drive.velocities) ** 2)) < tolerance


def cross_validated_spline(t, y):
    """The cubic smoothing spline of least generalised cross-validation score, by Reinsch's form."""
    h = np.diff(t)
    bend = np.diff(np.diff(np.eye(len(t)), axis=0) / h[:, None], axis=0)
    gram = np.diag(h[:-1] + h[1:]) / 3 + (np.diag(h[1:-1], 1) + np.diag(h[1:-1], -1)) / 6
    roughness, modes = np.linalg.eigh(bend.T @ np.linalg.solve(gram, bend))
    parts = modes.T @ y
    lost = 1 - 1 / (1 + np.logspace(-3, 3, 61)[:, None] * roughness)
    best = np.argmin(lost**2 @ (parts**2).sum(axis=1) / lost.sum(axis=1) ** 2)
    return y - modes @ (lost[best, :, None] * parts)


def test_smoothing_is_no_worse_than_a_cross_validated_spline():
    t = np.cumsum(np.random.default_rng(0).uniform(0.05, 0.15, 1500))
    truth = np.column_stack([30 * np.cos(t / 3), 20 * np.sin(t / 3)])
    seen = truth + np.random.default_rng(1).normal(0, 0.4, truth.shape)
    track = clean(Recording.from_arrays(t, seen))
    spline = cross_validated_spline(t, seen)
    assert np.std(track.positions - truth[track.rows]) < np.std(spline - truth)
    assert track.scatter == pytest.approx(2.576 * 0.4, rel=0.1)


@pytest.mark.parametrize("seed", range(8))
def test_thrown_fixes_are_dropped_and_good_ones_kept(seed):
    rng = np.random.default_rng(seed)
    bad = rng.random(len(LAPS)) < 0.1
    track = clean(shifted(LAPS, bad[:, None] * rng.normal(0, 60, LAPS.positions.shape)))
    assert bad[track.rows].sum() <= 2
    assert len(track.t) > 0.98 * (~bad).sum()
    assert track.dropped["jump or multipath"] == pytest.approx(bad.sum(), rel=0.1)


@pytest.mark.parametrize(("seconds", "size"), [(0.25, 10), (2, 15), (10, 50)])
def test_bursts_of_multipath_are_dropped(seconds, size):
    track = clean(with_bursts(LAPS, 4, seconds, size))
    assert worst_error(track) < 2
    assert track.dropped["jump or multipath"] == pytest.approx(40 * seconds, abs=6)


@pytest.mark.parametrize("count", [6, 40, 120])
def test_bursts_in_which_each_fix_is_thrown_its_own_way_are_dropped(count):
    rng, offsets = np.random.default_rng(0), np.zeros_like(LAPS.positions)
    for first in (100, 700, 1300):
        offsets[first : first + count] = rng.normal(0, 60, (count, 2))
    track = clean(shifted(LAPS, offsets))
    assert worst_error(track) < 2
    assert len(track.t) > len(LAPS) - 3 * count - 15


def test_a_lasting_jump_splits_the_track_and_loses_nothing():
    track = clean(shifted(LAPS, (LAPS.t[:, None] > 70) * [0, 40]))
    assert len(track.t) == len(LAPS)
    assert list(track.t[:-1][~track.joined]) == [pytest.approx(70)]


@pytest.mark.parametrize("size", [0.01, 0.04])
def test_a_localisers_corrections_are_no_faults(size):
    laps = ring(2.0, laps=5, speed=0.3, rate=20)
    corrections = np.random.default_rng(0).normal(0, size, laps.positions.shape)
    track = clean(shifted(laps, corrections[np.arange(len(laps)) // 25]))
    assert len(track.t) > 0.99 * len(laps)
    assert track.joined.all()


@pytest.mark.parametrize("batch", [2, 4, 10])
def test_stamps_taken_as_batches_arrive_are_spread(batch):
    rows = np.arange(len(LAPS))
    track = clean(rows_of(rows, LAPS.t[rows // batch * batch] + rows % batch * 1e-4))
    assert np.allclose(track.t, LAPS.t)


def test_a_logger_that_skips_fixes_on_straights_leaves_no_gaps():
    drive = simulate_drive("oval", 3, rate=1, noise=0.1, speed=4.0)
    straight = np.abs(drive.positions[:, 0] - 100) < 90
    track = clean(without(drive.recording, straight & (np.arange(len(straight)) % 8 > 0)))
    assert (track.gaps, track.dropped) == (0, {})


def test_a_steady_crawl_round_a_yard_is_not_standing():
    circle = ring(8.0, laps=2, speed=1.5)
    approach = np.column_stack([np.full(3000, 8.0), 3.0 * np.arange(-3000, 0)])
    approach[:, 1] *= 1 - 0.95 * np.exp(approach[:, 1] / 300)
    xy = np.vstack([approach, circle.positions])
    assert clean(Recording.from_arrays(np.arange(len(xy)) / 10, xy)).dropped.get("standing", 0) < 5


def test_a_loggers_mark_for_unknown_is_dropped():
    positions = LAPS.positions.copy()
    positions[100:400] = np.finfo(float).max
    assert clean(Recording.from_arrays(LAPS.t, positions)).dropped == {"out of range": 300}


def test_a_gap_is_not_bridged():
    track = clean(without(LAPS, (LAPS.t > 20) & (LAPS.t < 23)))
    assert track.gaps == 1
    assert track.steps.max() < 6


def test_repeated_and_rewinding_stamps_are_dropped():
    t = LAPS.t.copy()
    t[100], t[300:303], t[500] = t[99], t[300:303] - 1, t[500] + 1000
    track = clean(rows_of(slice(None), t))
    assert track.dropped == {"repeated stamp": 1, "rewinding stamp": 4}
    assert worst_error(track) < 2


def test_a_clock_that_restarts_loses_nothing():
    track = clean(rows_of(slice(None), LAPS.t % 60))
    assert len(track.t) == len(LAPS)
    assert (np.diff(track.t) > 0).all()
    assert (~track.joined).sum() == 2


def test_a_replayed_log_counts_once():
    track = clean(rows_of(np.tile(np.arange(len(LAPS)), 2)))
    assert track.dropped == {"repeated stamp": len(LAPS)}


@pytest.mark.parametrize(
    "order", [slice(None, None, -1), np.random.default_rng(0).permutation(len(LAPS))]
)
def test_rows_out_of_order_are_sorted(order):
    assert np.array_equal(clean(rows_of(order)).positions, clean(LAPS).positions)


def test_stamps_in_whole_seconds_are_spread():
    track = clean(rows_of(slice(3, None), np.floor(LAPS.t[3:] + 1e-9)))
    assert np.allclose(track.t, LAPS.t[3:])


def test_positions_held_between_fixes_count_once():
    track = clean(rows_of(np.arange(len(LAPS)) // 10 * 10, LAPS.t))
    assert len(track.t) == len(LAPS.t[::10])
    assert set(track.dropped) == {"held position"}
    assert worst_error(track) < 2


@pytest.mark.parametrize("seed", range(3))
def test_a_parked_receivers_drift_is_standing(seed):
    track = clean(parked_first(LAPS, 900, seed=seed))
    assert len(track.t) == pytest.approx(len(LAPS), abs=15)
    assert track.dropped["standing"] == pytest.approx(9000, abs=15)


@pytest.mark.parametrize(
    "wander",
    [drift(3000, 30, 2, 1), np.random.default_rng(0).normal(size=(3000, 2)), np.ones((3000, 2))],
)
def test_a_vehicle_that_never_moved_leaves_no_track(wander):
    track = clean(Recording.from_arrays(np.arange(3000.0), wander))
    assert len(track.t) == 0
    assert sum(track.dropped.values()) == 3000


def test_slow_driving_is_not_standing():
    t = np.arange(0, 120, 0.1)
    x = np.cumsum(np.where((t > 30) & (t < 90), 0.008, 0.1))
    track = clean(Recording.from_arrays(t, np.column_stack([x, np.sin(x / 5)])))
    assert "standing" not in track.dropped
    assert track.joined.all()


def test_sharp_corners_are_not_jumps():
    zigzag = polyline([(0, 0), (3, 0), (3, 3), (6, 3), (6, 6), (9, 6)], noise=0.002)
    track = clean(zigzag)
    assert track.joined.all()
    assert len(track.t) > len(zigzag) - 8


def test_recorded_velocities_are_used_where_they_agree():
    track = clean(replace(LAPS, velocities=DRIVE.velocities))
    assert np.mean((track.velocities == DRIVE.velocities).all(axis=1)) > 0.99


@pytest.mark.parametrize(
    "wrong",
    [
        3.6 * DRIVE.velocities,
        1.05 * DRIVE.velocities,
        np.linalg.norm(DRIVE.velocities, axis=1)[:, None] * [1, 0],
    ],
    ids=["km/h", "slipping wheel", "body frame"],
)
def test_recorded_velocities_that_disagree_are_not(wrong):
    track = clean(replace(LAPS, velocities=wrong))
    assert np.array_equal(track.velocities, clean(LAPS).velocities)
    assert "disagree" in track.notes[0]


@pytest.mark.parametrize("seed", range(40))
def test_every_fix_is_used_or_counted(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([0, 1, 2, 4, 5, 6, 9, 30, 200]))
    t = np.cumsum(rng.choice([0, 0.1, 0.1, 0.1, -0.2, 5], count))
    positions = np.cumsum(rng.choice([0, 1, 1, 1, 40], (count, 1)) * rng.random((count, 2)), axis=0)
    track = clean(Recording.from_arrays(t, positions))
    assert len(track.t) + sum(track.dropped.values()) == count
    assert np.isfinite([track.positions, track.velocities]).all()
    assert (np.diff(track.t) > 0).all()


def test_a_stop_is_two_fixes_at_rest():
    drive = stop_and_turn([(0, 0), (5, 0), (5, 5)])
    track = clean(replace(drive, t=drive.t + 30 * (drive.t >= 10)))
    arrival, departure = np.flatnonzero(~track.velocities.any(axis=1) & (abs(track.t - 25) < 20))
    assert track.joined.all()
    assert np.array_equal(track.positions[arrival], track.positions[departure])
    assert track.t[departure] - track.t[arrival] == pytest.approx(31, abs=1)
    assert track.tick == pytest.approx(0.05)
