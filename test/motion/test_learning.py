import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import scenes
from scenes import one_after_another, oval_with_side_road, shifted
from scipy.spatial import cKDTree

import topo_motion as tm
from topo_motion.model import sources
from topo_motion.recordings.courses import Course
from topo_motion.recordings.simulation import simulate_laps

SQUARE = [(0, 0), (4, 0), (4, 3), (0, 3)]
SHAPES = {
    "oval": (lambda: simulate_laps("oval"), (1, 1)),
    "figure eight": (lambda: simulate_laps("figure_eight"), (1, 2)),
    "shallow crossing": (lambda: scenes.crossing(25).recording, (1, 2)),
    "open path": (lambda: simulate_laps("open_path", 5), (1, 0)),
    "open path once": (lambda: simulate_laps("open_path", 1), (1, 0)),
    "one lap": (lambda: simulate_laps(laps=1), (1, 1)),
    "a lap and a bit": (lambda: simulate_laps(laps=1.3), (1, 1)),
    "two laps": (lambda: simulate_laps(laps=2), (1, 1)),
    "two-way road": (lambda: scenes.both_ways(1.0), (1, 0)),
    "streets": (scenes.street_grid, (1, 6)),
    "pit lane": (lambda: oval_with_side_road([2, 5, 8]), (1, 2)),
    "pit lane used twice": (lambda: oval_with_side_road([2, 5]), (1, 2)),
    "stray pass": (lambda: oval_with_side_road([4]), (1, 1)),
    "two courses": (
        lambda: one_after_another(simulate_laps(), shifted(simulate_laps("oval", 1.05), [900, 0])),
        (2, 2),
    ),
    "square": (lambda: scenes.polyline(SQUARE * 4 + SQUARE[:1], noise=0.005), (1, 1)),
    "exact square": (lambda: scenes.polyline(SQUARE * 4 + SQUARE[:1]), (1, 1)),
    "straight line": (lambda: scenes.polyline([(0, 0), (50, 0)]), (1, 0)),
    "parked first": (lambda: scenes.parked_first(simulate_laps(), 2000), (1, 1)),
    "multipath": (lambda: scenes.with_bursts(simulate_laps(), 15, 3, 25), (1, 1)),
    "bridge in 3-D": (scenes.climbing_eight, (1, 1)),
}


@pytest.mark.parametrize("name", SHAPES)
def test_betti_numbers_are_inferred(name):
    make, betti = SHAPES[name]
    model = tm.learn(make())
    assert model.betti == betti
    assert model.interval[0] < model.bandwidth <= model.interval[1]


@pytest.mark.parametrize(
    ("course", "options"),
    [
        (Course.named(), {"rate": 1}),
        (Course.named(), {"rate": 500}),
        (Course.named(), {"laps": 200}),
        (Course.named(scale=0.003), {"noise": 0.0015, "speed": 0.2, "rate": 100}),
        (Course.through(Course.named().centre[:-1:20] * 17, 12), {}),
    ],
    ids=["1 Hz", "500 Hz", "200 laps", "table top", "25 km"],
)
def test_the_support_is_tight_and_covers_unseen_laps(course, options):
    model = tm.learn(simulate_laps(course, **options))
    unseen = simulate_laps(course, **{**options, "laps": 3, "seed": 1})
    assert model.betti == (1, 1)
    assert model.contains(unseen.positions).mean() > 0.98
    edge = np.concatenate(model.outline())
    assert np.quantile(course.off_track(edge), 0.5) < 0.33 * course.width


@pytest.mark.parametrize("noise", [0.005, 0.02, 0.05])
def test_raw_fixes_are_covered_where_white_noise_is_all_that_differs(noise):
    t, rng = np.arange(0, 60, 0.03), np.random.default_rng(0)
    seen, unseen = np.column_stack([np.cos(t), np.sin(t)]) + rng.normal(0, noise, (2, len(t), 2))
    model = tm.learn(tm.Recording.from_arrays(t, seen))
    assert model.betti == (1, 1)
    assert model.contains(unseen).mean() > 0.98
    assert model.bandwidth < 3.5 * noise + 0.05  # the distance driven in 0.05 s


def test_one_lap_at_1_hz_is_closed():
    model = tm.learn(simulate_laps(laps=0.995, rate=1))
    assert model.betti == (1, 1)
    assert model.bandwidth < 5


def test_a_stray_pass_is_trimmed_and_a_side_road_is_not():
    beside = [[100, -30]]
    stray, used = (tm.learn(oval_with_side_road(laps)) for laps in ([4], [2, 5, 8]))
    assert stray.edge_distance(beside)[0] < -10
    assert cKDTree(stray.trimmed).query(beside)[0][0] < 8
    assert "Trimmed" in stray.describe()
    assert used.edge_distance(beside)[0] > -1
    assert not used.contains([[100, -15]])[0]


def test_a_slow_pit_lane_keeps_its_ends_beside_many_laps():
    laps = oval_with_side_road([9, 19], laps=40, offset=40.0)
    x, y = laps.positions.T
    slowly = np.cumsum(np.diff(laps.t, prepend=0) * np.where(y < -6, 3, 1))
    model = tm.learn(tm.Recording.from_arrays(slowly, laps.positions))
    assert model.contains(laps.positions[(y < -6) & (x > 0)]).all()


def test_the_strip_between_two_precise_lanes_stays_out():
    model = tm.learn(scenes.street_grid(400, lane=1.75, noise=0.2))
    assert model.betti[0] == 1
    assert list(model.contains([[150, 98.25], [150, 100], [150, 101.75]])) == [True, False, True]


def test_a_wide_line_is_kept_and_the_gap_beside_it_is_closed():
    drive = scenes.simulate_drive("oval", 10)
    x, y = drive.positions.T
    on_lap = np.floor(drive.recording.t / drive.lap_time + 0.2) == 4
    wide = shifted(
        drive.recording,
        (scenes.bump(x, 90, 110, 50) * (y < 40) * on_lap * (-15 - y))[:, None] * [0, 1],
    )
    plain, model = tm.learn(drive.recording), tm.learn(wide)
    assert tm.learn(wide, bandwidth=plain.bandwidth).betti[1] > 1
    assert model.betti == (1, 1) and len(model.outline()) == 2
    assert model.bandwidth == pytest.approx(plain.bandwidth, rel=0.05)
    assert list(model.contains([[100, -9], [100, -15], [100, -22]])) == [True, True, False]


def test_a_gap_on_every_lap_stays_empty():
    laps = simulate_laps("oval")
    tunnel = (np.abs(laps.positions[:, 0] - 100) < 40) & (laps.positions[:, 1] < 50)
    model = tm.learn(scenes.without(laps, tunnel))
    assert model.betti == (1, 0)
    assert not model.contains([[100, 0]])[0]


def test_the_only_pass_through_a_blind_spot_is_no_stray():
    laps = simulate_laps("oval")
    x, y = laps.positions.T
    model = tm.learn(scenes.without(laps, (np.abs(x - 100) < 40) & (y < 50) & (laps.t > 20)))
    assert model.betti == (1, 1)
    assert model.typical_lap().closed


def test_a_slow_lap_counts_in_the_field_but_not_in_the_pace_of_a_rollout():
    recording, drive = scenes.with_slow_lap(laps=5, factor=0.4)
    model = tm.learn(recording)
    speeds = [
        np.linalg.norm(v, axis=1) for v in (model.velocity(drive.positions), drive.velocities)
    ]
    assert np.mean(speeds[0] / speeds[1]) == pytest.approx(6 / (5 + 1 / 0.4), abs=0.05)
    assert model.typical_lap().duration == pytest.approx(drive.lap_time, rel=0.02)


def test_the_same_input_gives_the_same_file(drive, model, tmp_path):
    model.save(tmp_path / "a"), tm.learn(drive.recording).save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize(
    ("factor", "angle", "offset"), [(1e-3, 0, 0), (40, 0, 0), (1, 1.0, 0), (1, 0, 6e6)]
)
def test_moving_the_data_moves_the_model(drive, model, factor, angle, offset):
    turn = factor * np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    moved = tm.learn(
        tm.Recording.from_arrays(drive.recording.t, drive.recording.positions @ turn + offset)
    )
    x = drive.positions[::7]
    assert moved.betti == model.betti
    assert moved.bandwidth == pytest.approx(factor * model.bandwidth, rel=0.03)
    error = moved.velocity(x @ turn + offset) - model.velocity(x) @ turn
    assert np.sqrt(np.mean(error**2)) < 0.015 * factor * model.typical_speed


@pytest.mark.parametrize("datum", [(48.0, 11.999), (-0.001, 30.0), (-17.0, 179.999)])
def test_laps_across_a_zone_the_equator_or_the_date_line_are_one_loop(datum):
    laps = simulate_laps(laps=4, datum=datum)
    lat, lon = laps.projection.to_geodetic(laps.positions).T
    for projection in ("enu", "utm"):
        model = tm.learn(tm.Recording.from_geodetic(laps.t, lat, lon), projection=projection)
        assert model.betti == (1, 1)
        assert model.contains(model.to_local(lat, lon)).all()


def test_selectors_keep_the_betti_numbers(drive):
    models = [
        tm.learn(drive.recording, betti=(1, 1), bandwidth=b) for b in ("min", "top", "mid", "max")
    ]
    low, high = models[0].interval
    top = low + (high - low) / 2 * len(models[0].centres) ** (-1 / 6)
    assert [m.bandwidth for m in models] == pytest.approx(
        [low, top, (low + high) / 2, high], rel=0.01
    )
    assert {m.betti for m in models} == {(1, 1)}


@pytest.mark.parametrize(("bandwidth", "loops"), [(0.4, range(20, 9999)), (8, [1]), (200, [0])])
def test_a_named_bandwidth_is_obeyed(drive, bandwidth, loops):
    model = tm.learn(drive.recording, bandwidth=bandwidth)
    assert model.bandwidth == bandwidth
    assert model.betti[1] in loops
    assert model.contains(drive.recording.positions).mean() > 0.97


def test_a_prior_that_swallows_undriven_ground_is_refused():
    with pytest.raises(tm.LearningError, match=r"swallowing.*\(1, 2\).*leave betti out"):
        tm.learn(simulate_laps("figure_eight"), betti=(1, 1))


def test_an_impossible_prior_is_refused(drive):
    with pytest.raises(tm.LearningError, match=r"not met.*\(1, 1\)"):
        tm.learn(drive.recording, betti=(3, 7))


def test_a_prior_can_keep_a_road_that_was_used_once():
    assert tm.learn(oval_with_side_road([4]), betti="1,>=2").betti == (1, 2)


@pytest.mark.parametrize("seed", range(3))
def test_displaced_laps_are_refused(seed):
    with pytest.raises(tm.LearningError, match=r"no stable, tight support.*name a bandwidth"):
        tm.learn(scenes.displaced_laps(50, seed=seed))


@pytest.mark.parametrize("count", [0, 1, 7])
def test_too_few_samples_are_refused(drive, count):
    with pytest.raises(tm.LearningError, match="too few samples"):
        tm.learn(tm.Recording.from_arrays(drive.recording.t[:count], drive.positions[:count]))


@pytest.mark.parametrize(
    "options",
    [
        {"bandwidth": -1},
        {"bandwidth": "wide"},
        {"kernel": "gaussian"},
        {"datum": "95,0"},
        {"betti": "x"},
        {"bandwith": 1},
        {"bandwidth": 1e-6},
    ],
)
def test_bad_options_are_refused_in_one_line(drive, options):
    with pytest.raises(tm.InputError) as refusal:
        tm.learn(drive.recording, **options)
    assert "\n" not in str(refusal.value)


def test_a_tiny_named_bandwidth_is_refused_before_the_memory_is_taken():
    code = """
import resource, topo_motion as tm
laps = tm.simulate_laps()
tm.learn(laps)
taken = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (taken + 300_000_000,) * 2)
try:
    tm.learn(laps, bandwidth=0.001)
except tm.LimitError as error:
    print(error)
"""
    assert "name a bandwidth of" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_a_forbidden_region_limits_the_radius_only_beside_itself(model, drive):
    post = model.centres[model.centres[:, 1].argmin()] - [0, 1.5]
    capped = tm.learn(drive.recording, forbidden=tm.Forbidden.discs([post], 1.0))
    rim = post + np.column_stack([np.cos(np.arange(700) / 100), np.sin(np.arange(700) / 100)])
    assert model.density(rim).any() and not capped.density(rim).any()
    assert capped.betti == (1, 1)
    assert capped.bandwidth == pytest.approx(model.bandwidth, rel=0.01)


def test_a_forbidden_region_across_a_lane_closes_it_and_one_in_another_frame_is_refused(drive):
    wall = tm.Forbidden.line([[100, -20], [100, 20]])
    closed = tm.learn(drive.recording, forbidden=wall)
    assert closed.betti == (1, 0) and "forbidden region" in closed.describe()
    assert closed.rollout([50, 0], 10.0).positions[0, :, 0].max() < 100
    with pytest.raises(tm.LearningError, match=r"samples lie in a forbidden region.*frames"):
        tm.learn(drive.recording, forbidden=tm.Forbidden.discs([[0, 0]], 200.0))


def test_the_papers_procedure():
    recording = simulate_laps(laps=4, rate=5, noise=0)
    model = tm.learn(recording, paper=True)
    low, high = model.interval
    assert len(model.centres) == len(recording)
    assert np.abs(model.velocity_scale * model.velocities).max() == pytest.approx(0.6)
    assert model.bandwidth == pytest.approx(low + (high - low) / 2 * len(recording) ** (-1 / 8))
    paths = model.rollout(model.centres[:3], 5.0)
    assert np.allclose(paths.velocities[:, 7], model.velocity(paths.positions[:, 7]))


def test_recordings_with_their_own_datums_learn_one_model(drive, model):
    lat, lon = drive.recording.projection.to_geodetic(drive.recording.positions).T
    parts = np.array_split(np.arange(len(lat)), 13)
    merged = tm.learn(
        [tm.Recording.from_geodetic(drive.recording.t[p], lat[p], lon[p]) for p in parts]
    )
    assert merged.betti == (1, 1)
    assert merged.bandwidth == pytest.approx(model.bandwidth, rel=0.15)
    assert merged.contains(merged.to_local(lat, lon)).all()


def test_recordings_in_different_frames_are_refused(drive):
    metric = replace(drive.recording, projection=None, frame_id="map")
    for other in (drive.recording, replace(metric, frame_id="odom")):
        with pytest.raises(tm.InputError, match="share a frame"):
            tm.learn([metric, other])


def test_learning_goes_on_from_a_model(model, tmp_path):
    model.save(tmp_path / "first.topo")
    elsewhere = shifted(simulate_laps("oval", datum=(59.35, 18.07)), [900, 0])
    both = tm.learn([tmp_path / "first.topo", elsewhere])
    assert both.betti == (2, 2)
    assert both.summary.fixes == model.summary.fixes + len(elsewhere)


def test_a_chunk_of_parking_adds_nothing(drive):
    parked = replace(drive.recording, t=np.arange(600) / 10, positions=scenes.drift(600, 30, 2, 10))
    for first, second in [(parked, drive.recording), (drive.recording, parked)]:
        summary = tm.summarize(second, after=tm.summarize(first))
        assert summary.fixes == len(drive.recording)


@pytest.fixture
def files(tmp_path):
    for seed in range(4):
        laps = simulate_laps(laps=3, seed=seed)
        table = np.column_stack([laps.t, laps.positions])
        np.savetxt(tmp_path / f"{seed}.csv", table, delimiter=",", header="t,x,y", comments="")
    return sorted(tmp_path.glob("*.csv"))


def test_every_executor_gives_the_same_model(files, monkeypatch):
    from dask.distributed import Client

    calls = []
    alone = tm.learn(files[0].parent, progress=lambda *call: calls.append(call))
    assert [done for done, _, what in calls if what == "reading"] == [0, 1, 2, 3, 4]
    local = {"n_workers": 2, "host": "127.0.0.1", "dashboard_address": None}
    with ThreadPoolExecutor(2) as threads, Client(**local) as cluster:
        models = [tm.learn(files, executor=e) for e in (threads, cluster.get_executor())]
    monkeypatch.setattr(sources, "_WORTH_PROCESSES", 0)
    for model in [*models, tm.learn(files + files)]:
        assert np.array_equal(model.centres, alone.centres)
        assert model.bandwidth == alone.bandwidth


@pytest.mark.parametrize("dimension", [1, 4])
def test_positions_of_any_dimension(dimension):
    t = np.arange(0, 60, 0.05)
    loop = np.column_stack([np.cos(t), np.sin(t), np.cos(2 * t), np.sin(2 * t)])
    model = tm.learn(tm.Recording.from_arrays(t, t if dimension == 1 else loop))
    paths = model.rollout(model.centres[5], 10.0, 0.05)
    assert model.betti == (1, int(dimension > 1))
    assert paths.status[0] == tm.Status.OK
    assert model.contains(paths.positions[0]).all()


def test_real_logs(real_data):
    for expected in json.loads((real_data / "logs" / "expected.json").read_text()):
        model = tm.learn(real_data / "logs" / expected["file"])
        lap, outside = (np.array(expected[name]) for name in ("lap", "outside"))
        if model.projection:
            lap, outside = model.to_local(*lap.T), model.to_local(*outside.T)
        assert model.contains(lap).mean() >= 0.98
        assert model.contains(outside).mean() <= 0.01
        assert (
            expected["lap_seconds"][0] < model.typical_lap().duration < expected["lap_seconds"][1]
        )
    with pytest.raises(tm.LearningError, match="no stable, tight support"):
        tm.learn(real_data / "logs" / "stc" / "phone.csv")
