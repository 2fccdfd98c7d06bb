import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from scenes import (
    drift,
    one_after_another,
    parked_first,
    polyline,
    ring,
    shifted,
    stop_and_turn,
    street_grid,
    with_bursts,
    without,
)
from scipy.interpolate import CubicHermiteSpline

from topo_motion import Recording
from topo_motion.recordings import cleaning
from topo_motion.recordings.cleaning.track import clean, clean_all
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


def norms(vectors):
    return np.linalg.norm(vectors, axis=-1)


def curve(track):
    return CubicHermiteSpline(track.t, track.positions, track.velocities)


def stops(track):
    """The numbers of the fixes at each arrival and departure."""
    pairs = np.flatnonzero(~track.velocities.any(axis=1)).reshape(-1, 2)
    assert (pairs[:, 1] == pairs[:, 0] + 1).all()
    assert np.array_equal(track.positions[pairs[:, 0]], track.positions[pairs[:, 1]])
    return pairs.T


DOCKING = np.array([(0, 0), (6, 0), (6, -3), (6, 0), (6.3, 0), (6.3, 5), (0, 5)], float)


def halting(corners, dwell, rate=10, noise=0.0, speed=1.0):
    """Straight legs from rest to rest at 0.5 m/s² per m/s. Also each stop's start and end."""
    t, xy, times, clock = [], [], [], 0.0
    for start, end in pairwise(corners):
        length = norms(end - start)
        s = np.linspace(0, length, 2000)
        v = speed * np.minimum(1, np.sqrt(np.minimum(s, length - s) / speed))
        t.append(clock + dwell + np.r_[0, np.cumsum(2 * np.diff(s) / (v[1:] + v[:-1]))])
        xy.append(start + s[:, None] * (end - start) / length)
        times.append((clock, clock + dwell))
        clock = t[-1][-1]
    stamps = np.arange(0, clock + dwell, 1 / rate)
    truth = np.column_stack([np.interp(stamps, np.concatenate(t), a) for a in np.vstack(xy).T])
    seen = truth + np.random.default_rng(0).normal(0, noise, truth.shape)
    return Recording.from_arrays(stamps, seen), np.array([*times, (clock, stamps[-1])])


@pytest.mark.parametrize("dwell", [2, 120])
@pytest.mark.parametrize(("rate", "noise"), [(10, 0), (10, 0.002), (10, 0.01), (100, 0.005)])
def test_stops_keep_their_times_and_places(dwell, rate, noise):
    recording, times = halting(DOCKING, dwell, rate, noise)
    track = clean(recording)
    arrivals, departures = stops(track)
    assert track.joined.all()
    assert track.tick == pytest.approx(1 / rate)
    assert track.positions[arrivals] == pytest.approx(DOCKING, abs=noise + 0.003)
    assert np.c_[track.t[arrivals], track.t[departures]] == pytest.approx(times, abs=0.6)
    assert curve(track)(recording.t)[:, 1].min() > -3 - noise - 0.003  # no further than the dock
    assert track.steps.sum() == pytest.approx(norms(np.diff(DOCKING, axis=0)).sum(), rel=0.01)
    assert norms(np.diff(track.velocities, axis=0) / np.diff(track.t)[:, None]).max() < 1.2
    assert len(track.t) + sum(track.dropped.values()) == len(recording)


@pytest.mark.parametrize("silence", [30, 86400])
def test_a_logger_that_is_silent_while_standing_leaves_a_stop(silence):
    drive = stop_and_turn([(0, 0), (5, 0), (5, 5)])
    track = clean(replace(drive, t=drive.t + silence * (drive.t >= 10)))
    arrivals, departures = stops(track)
    assert track.joined.all()
    assert track.gaps == 0
    assert (track.t[departures] - track.t[arrivals]).max() == pytest.approx(silence + 1, abs=1)
    assert norms(track.positions - drive.positions[track.rows]).max() < 0.03


def test_a_position_repeated_in_the_midst_of_driving_is_a_stop():
    rows = np.insert(np.arange(len(LAPS)), 500, np.full(300, 500))
    track = clean(rows_of(rows, np.arange(len(rows)) / 10))
    (arrival,), (departure,) = stops(track)
    assert track.t[[arrival, departure]] == pytest.approx([50, 80])
    assert norms(track.positions - DRIVE.positions[rows[track.rows]]).max() < 2
    assert track.joined.all()
    assert track.dropped == {"standing": 299}


def test_laps_that_resume_in_place_at_full_speed_have_no_stop():
    track = clean(one_after_another(LAPS, LAPS))
    assert track.gaps == 1
    assert track.velocities.any(axis=1).all()


@pytest.mark.parametrize("rate", [1, 10])
def test_a_walkers_long_stop_does_not_wander(rate):
    t = np.arange(0, 800, 1 / rate)
    way = 1.4 * (np.minimum(t, 100) + np.maximum(t - 700, 0))
    xy = np.column_stack([way, 20 * np.sin(way / 30)])
    track = clean(Recording.from_arrays(t, xy + drift(len(t), 30, 1.5, rate)))
    assert track.t[stops(track)[:, 0]] == pytest.approx([100, 700], abs=15)
    assert track.steps.sum() == pytest.approx(norms(np.diff(xy, axis=0)).sum(), rel=0.05)


@pytest.mark.parametrize("rate", [1, 10])
@pytest.mark.parametrize("seconds", [60, 600])
def test_drift_alone_leaves_no_track(rate, seconds):
    t = np.arange(seconds * rate) / rate
    parked = [Recording.from_arrays(t, drift(len(t), 30, 2, rate, seed)) for seed in range(40)]
    assert [len(track.t) for track in clean_all(parked)] == [0] * 40


@pytest.mark.parametrize("rate", [1, 10])
@pytest.mark.parametrize("crawl", [5.0, 1.0])
def test_a_car_park_on_a_fast_road_is_driving(rate, crawl):
    park = [(x, y) for n, y in enumerate(range(0, 80, 16)) for x in (0, 50)[:: 1 - 2 * (n % 2)]]
    corners = np.array([(-3000, 0), *park, (3000, 64)], float)
    legs = norms(np.diff(corners, axis=0))
    arrivals = np.r_[0, np.cumsum(legs / np.where(legs > 100, 25, crawl))]
    fine = np.arange(0, arrivals[-1], 0.1)
    window = np.hanning(60) / np.hanning(60).sum()
    xy = np.column_stack(
        [np.convolve(np.interp(fine, arrivals, a), window, "valid") for a in corners.T]
    )[:: 10 // rate]
    seen = xy + drift(len(xy), 30, 0.3, rate)
    track = clean(Recording.from_arrays(np.arange(len(xy)) / rate, seen))
    assert track.dropped == {}
    assert norms(track.positions - seen).max() < 0.5


@pytest.mark.parametrize(("noise", "digit"), [(0.002, 1e-9), (0.03, 1e-9), (0.001, 0.1)])
def test_a_robot_at_five_centimetres_a_second_is_driving(noise, digit):
    corners = np.array([(0, 0), (10, 7), (3, 13), (6, 3)])
    slow = polyline(corners, speed=0.05, rate=10, noise=noise)
    track = clean(replace(slow, positions=np.round(slow.positions / digit) * digit))
    assert "standing" not in track.dropped
    assert track.steps.sum() == pytest.approx(norms(np.diff(corners, axis=0)).sum(), rel=0.02)


def test_a_tight_course_that_is_seldom_sampled_is_not_smoothed_away():
    laps = ring(10, laps=30, speed=12, rate=1)
    track = clean(shifted(laps, np.random.default_rng(0).normal(0, 1, laps.positions.shape)))
    assert norms(track.positions).mean() == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize(("seconds", "error"), [(1, 0.6), (5, 0.3), (10, 1.0)])
def test_street_corners_are_kept_at_low_rates(seconds, error):
    drive = street_grid(300, noise=0.2).take(slice(None, None, 10 * seconds))
    track = clean(drive)
    assert len(track.t) >= len(drive) - 2
    assert norms(track.positions - drive.positions[track.rows]).max() < error


SCENES = {
    "laps": (LAPS, 0.3),
    "1 Hz": (simulate_drive(laps=10, rate=1).recording, 0.6),
    "stops": (halting(np.tile(DOCKING, (5, 1)), 3, noise=0.003)[0], 0.02),
    "parked": (parked_first(LAPS, 290), 0.3),
}


@pytest.mark.parametrize("name", SCENES)
def test_chunks_of_a_minute_give_the_same_track(name):
    recording, tolerance = SCENES[name]
    whole, size = clean(recording), round(60 / (recording.t[1] - recording.t[0]))
    chunks = [recording.take(slice(i, i + size + 1)) for i in range(0, len(recording), size)]
    parts = [track for track in clean_all(chunks) if len(track.t)]
    misses = np.concatenate([norms(curve(whole)(part.t) - part.positions) for part in parts])
    assert np.quantile(misses, 0.99) < tolerance
    assert sum(part.steps.sum() for part in parts) == pytest.approx(whole.steps.sum(), rel=0.01)


@pytest.mark.parametrize("name", SCENES)
@pytest.mark.parametrize("scale", [1e-3, 50])
def test_scaling_turning_and_shifting_do_the_same_to_the_track(name, scale):
    recording = with_bursts(SCENES[name][0], 3, 2, 60)
    turn = scale * np.array([[0.6, 0.8], [-0.8, 0.6]])
    shift = scale * np.array([5e5, 4e6])
    plain = clean(recording)
    moved = clean(Recording.from_arrays(recording.t, recording.positions @ turn + shift))
    assert np.array_equal(plain.rows, moved.rows)
    assert np.abs(plain.positions @ turn + shift - moved.positions).max() < 1e-4 * scale
    assert np.abs(plain.velocities @ turn - moved.velocities).max() < 1e-4 * scale


def test_a_track_does_not_depend_on_its_batch():
    recordings = [recording for recording, _ in SCENES.values()]
    for recording, track in zip(recordings, clean_all(recordings), strict=True):
        assert np.array_equal(track.positions, clean(recording).positions)


@pytest.mark.parametrize("rate", [10, 25])
def test_fixes_that_are_stamped_a_step_or_two_late_give_smooth_velocities(rate):
    drive = simulate_drive(laps=3, rate=rate, noise=0.3)
    count = len(drive.recording)
    late = np.arange(count) - np.random.default_rng(0).choice([0, 1, 2], count, p=[0.7, 0.2, 0.1])
    rows = np.maximum.accumulate(np.maximum(late, 0))
    track = clean(replace(drive.recording, positions=drive.recording.positions[rows]))
    assert np.sqrt(np.mean((track.velocities - drive.velocities[track.rows]) ** 2)) < 1.0


def test_a_change_of_rate_is_no_gap():
    rows = np.arange(len(LAPS))
    track = clean(LAPS.take((LAPS.t < 80) | (rows % 10 == 0)))
    assert (track.gaps, track.dropped) == (0, {})


def room(laps=12):
    circle = ring(4, laps, speed=0.5)
    return shifted(circle, np.random.default_rng(0).normal(0, 0.002, circle.positions.shape))


@pytest.mark.parametrize("seconds", [30, 400])
def test_a_pose_that_jumps_far_and_back_is_dropped_and_reported(seconds):
    laps = room()
    away = (laps.t > 99.95) & (laps.t < 99.95 + seconds)
    track = clean(shifted(laps, away[:, None] * [7e4, 7e4]))
    assert track.dropped == {"jump or multipath": away.sum()}
    (spell,) = track.spells
    assert (spell.start, spell.end) == pytest.approx((100, 99.9 + seconds))
    assert spell.position == pytest.approx(laps.positions[999], abs=0.01)
    assert spell.reason == "jump or multipath"


@pytest.mark.parametrize("switches", [1.0, 0.5, 0.2])
@pytest.mark.parametrize("spell", [slice(1000, 2200), slice(None)])
def test_flicker_is_not_averaged(switches, spell):
    laps = room()
    wrong = np.zeros(len(laps), bool)
    wrong[spell] = np.cumsum(np.random.default_rng(0).random(len(wrong[spell])) < switches) % 2
    track = clean(shifted(laps, wrong[:, None] * [0.5, 0.4]))
    off = norms(track.positions - laps.positions[track.rows])
    assert (np.minimum(off, np.abs(off - np.hypot(0.5, 0.4))) < 0.02).all()
    assert len(track.t) >= len(laps) - len(wrong[spell]) - 2
    assert track.spells[0].reason == "flicker"


def test_only_the_longest_spells_are_listed():
    laps = room(40)
    into, number = laps.t % 60, laps.t // 60
    track = clean(shifted(laps, ((into > 20) & (into < 22 + number / 4))[:, None] * [30, 0]))
    assert [int(spell.start // 60) for spell in track.spells] == list(range(14, 34))


def test_a_phone_that_holds_its_position_while_moving_does_not_stop():
    t = np.arange(0, 1200, 2.0)
    xy = np.column_stack([5 * t, 200 * np.sin(t / 150)])
    xy += np.random.default_rng(0).normal(0, 1, xy.shape)
    for n in range(30, len(t) - 20, 44):
        xy[n : n + 4 + n % 12] = xy[n]
    track = clean(Recording.from_arrays(t, xy))
    assert set(track.dropped) == {"held position"}
    assert track.gaps == np.count_nonzero(~track.joined) == len(track.spells) == 13
    assert norms(track.velocities).min() > 4


@pytest.mark.parametrize("seed", range(8))
def test_thrown_fixes_do_not_break_the_stretch(seed):
    rng = np.random.default_rng(seed)
    bad = rng.random(len(LAPS)) < 0.1
    track = clean(shifted(LAPS, bad[:, None] * rng.normal(0, 60, LAPS.positions.shape)))
    assert track.joined.all()
    assert worst_error(track) < 2


def test_curves_do_not_overshoot_where_a_logger_waits_for_distance():
    corners = np.array([(0, 0), (230, 0), (410, 0), (410, 170), (410, 460), (200, 460)], float)
    bus = halting(corners, 20, rate=1, noise=0.5, speed=12)[0]
    rows = [0]
    for i in range(len(bus)):
        if norms(bus.positions[i] - bus.positions[rows[-1]]) > 20:
            rows.append(i)
    track = clean(bus.take(np.array(rows)))
    assert track.joined.all()
    assert track.dropped == {}
    points = curve(track)(np.linspace(track.t[:-1], track.t[1:], 50))
    gains = np.einsum("sik,ik->si", np.diff(points, axis=0), np.diff(track.positions, axis=0))
    assert gains.min() > -1e-9


def test_a_correction_between_two_missions_does_not_break_the_stretch():
    recording, times = halting(
        np.array([(0, 0), (20, 0), (20, 20), (0, 20)], float), 2, noise=0.002
    )
    moved = (recording.t > times[1, 1]) & (recording.t < times[2, 1])
    track = clean(shifted(recording, moved[:, None] * [0.2, 0.2]))
    assert track.joined.all()
    assert track.steps.sum() == pytest.approx(60, abs=1)


def test_recorded_velocities_that_are_noisier_than_the_estimates_are_not_used():
    noisy = DRIVE.velocities + np.random.default_rng(0).normal(0, 0.6, DRIVE.velocities.shape)
    track = clean(replace(LAPS, velocities=noisy))
    assert np.array_equal(track.velocities, clean(LAPS).velocities)
    assert track.notes == ()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(5))
def test_absurd_stamps_and_steps_give_a_sound_track(seed):
    rng = np.random.default_rng(seed)
    for count in rng.choice([3, 5, 6, 9, 30, 200, 700], 60):
        waits = rng.choice([0, 0.1, 1e-6, -0.2, 5, 1e5], count, p=rng.dirichlet([0.4] * 6))
        steps = rng.choice([0, 1, -1, 40, 1e-9, 1e6], (count, 1), p=rng.dirichlet([0.4] * 6))
        positions = np.cumsum(steps * rng.random((count, 2)), axis=0)
        track = clean(Recording.from_arrays(1.7e9 + np.cumsum(waits), positions))
        assert len(track.t) + sum(track.dropped.values()) == count
        assert np.isfinite([track.positions, track.velocities]).all()
        assert (np.diff(track.closed().t) > 0).all()


def test_the_manual_lists_every_constant():
    source = "".join(file.read_text() for file in Path(cleaning.__file__).parent.glob("*.py"))
    constants = re.findall(r"^_?([A-Z_]+) = ([\d(].*?)  #", source, re.MULTILINE)
    page = (Path(__file__).parents[2] / "docs/cleaning.md").read_text()
    assert sorted(re.findall(r"^\| `([A-Z_]+)` \| `(.*?)` \|", page, re.MULTILINE)) == sorted(
        constants
    )
