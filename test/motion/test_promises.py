"""The model depends on the driving alone, keeps what it has, and leaves avoided ground out."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import scenes
from scenes import wandering

import topo_motion as tm
from topo_motion.motion.radii import measured_reach
from topo_motion.motion.thinning import MAX_PASSES

DAY = 86_400.0
ROOM = [(0, 0), (10, 0), (10, 7), (0, 7)]
SEEDS = range(3)


def laps(count, seed, start=0.0, course=ROOM, speed=1.0, wander=0.04):
    return wandering(course * count + course[:1], speed, wander, seed, start)


def overlap(a, b, move=lambda x: x):
    """The intersection over union of two supports; `move` takes points from `a` to `b`."""
    rng = np.random.default_rng(0)
    x = rng.choice(a.centres, 20_000) + rng.uniform(-4, 4, (20_000, 2)) * a.bandwidth
    one, other = a.contains(x), b.contains(move(x))
    return (one & other).sum() / (one | other).sum()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("count", [2, 30], ids=["all kept", "thinned"])
def test_order_and_saving_play_no_part(seed, count, tmp_path):
    days = [laps(count, (seed, day), DAY * day) for day in range(5)]
    at_once, path = tm.learn(days), tmp_path / "m.topo"
    first, *others = (days[day] for day in np.random.default_rng(seed).permutation(5))
    tm.learn(first).save(path)
    for day in others:
        tm.learn([path, day]).save(path)
    for name in ("centres", "radii", "weights"):
        assert np.array_equal(getattr(tm.load(path), name), getattr(at_once, name))


@pytest.mark.parametrize("seed", SEEDS)
def test_driving_in_chunks_gives_the_model_of_the_whole(seed):
    whole, summary = laps(9, seed), None
    for start in range(0, len(whole) - 1, 450):
        summary = tm.summarize(whole.take(slice(start, start + 451)), after=summary)
    assert len(summary.evidence.passes.bounds) == 2  # one run
    assert overlap(tm.learn(whole), tm.learn(summary)) > 0.95


@pytest.mark.parametrize("seed", SEEDS)
def test_scaling_shifting_and_turning_the_driving_does_the_same_to_the_model(seed):
    rng, recording = np.random.default_rng(seed), laps(8, seed)
    factor, angle, offset = 10 ** rng.uniform(-2, 3), rng.uniform(0, 7), rng.normal(0, 1e4, 2)
    turn = factor * np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    model = tm.learn(recording)
    moved = tm.learn(replace(recording, positions=recording.positions @ turn + offset))
    assert moved.betti == model.betti
    assert overlap(model, moved, lambda x: x @ turn + offset) > 0.95


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("fault", ["diverges", "jumps", "flickers"])
def test_a_bad_spell_changes_the_model_only_where_it_was(seed, fault):
    rng, first, later = np.random.default_rng(seed), laps(20, seed), laps(4, seed + 9, DAY)
    start, way = rng.integers(200, 700), scenes.unit(rng.normal(size=2))
    x, since = later.positions.copy(), later.t[start:] - later.t[start]
    if fault == "diverges":
        x[start:] += 0.4 * since[:, None] ** 2 * way
    else:
        x[start : start + 300 : 1 if fault == "jumps" else 2] += (
            5e4 if fault == "jumps" else 0.7
        ) * way
    faulty = replace(later, positions=x).take(slice(start + 200 if fault == "diverges" else None))
    before = tm.learn(first)
    after = tm.learn([before, faulty])
    assert after.contains(first.positions).mean() > 0.995
    assert after.betti == (1, 1) and overlap(before, after) > 0.85
    assert not after.contains(x[before.edge_distance(x) < -1]).any()
    assert "left out" in after.describe()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_road_driven_once_is_not_lost_to_a_busy_yard(seed):
    road = wandering([(0, 0), (10, 0), (150, 0), (150, 90)], 1.0, 0.04, seed)
    model = tm.learn([tm.learn(road), laps(40, seed + 1, DAY)])
    assert model.contains(road.positions).all()
    assert not model.contains([[80, 0.6], [80, -0.6]]).any()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_pillar_in_an_open_area_stays_out(seed):
    rng = np.random.default_rng(seed)
    pillar, corners = rng.uniform(4, 8, 2), [np.zeros(2)]
    while len(corners) < 400:
        step = (goal := rng.uniform(0, 12, 2)) - corners[-1]
        share = np.clip((pillar - corners[-1]) @ step / (step @ step), 0, 1)
        corners += [goal] * bool(np.linalg.norm(corners[-1] + share * step - pillar) > 1.3)
    model = tm.learn(scenes.polyline(corners, rate=5, noise=0.005))
    x = rng.uniform(1, 11, (2000, 2))
    away = np.linalg.norm(x - pillar, axis=1)
    assert model.betti[0] == 1 and not model.contains(x[away < 0.3]).any()
    assert model.contains(x[away > 1.5]).mean() > 0.98


@pytest.mark.parametrize("seed", SEEDS)
def test_shelves_between_aisles_driven_once_stay_out(seed):
    gap = np.random.default_rng(seed).uniform(0.8, 3)
    aisles = wandering(
        [(x, gap * n) for n in range(12) for x in (0, 20)[:: 1 - 2 * (n % 2)]], 1, 0.03, seed
    )
    model = tm.learn(aisles)
    assert model.contains(aisles.positions).all()
    assert not model.contains([(10, gap * (n + 0.5)) for n in range(11)]).any()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_forbidden_region_is_never_in_the_support_and_is_remembered(seed, tmp_path):
    rng, recording = np.random.default_rng(seed), laps(10, seed, wander=0.15)
    posts, radii = (
        rng.choice(recording.positions, 12) + rng.normal(0, 0.3, (12, 2)),
        rng.uniform(0.01, 0.2, 12),
    )
    tm.learn(recording, forbidden=tm.Forbidden.discs(posts, radii), coverage=0.99).save(
        tmp_path / "m"
    )
    model = tm.learn([tmp_path / "m", laps(5, seed + 9, DAY, wander=0.15)])
    apart = np.linalg.norm(model.centres[:, None] - posts, axis=2)
    assert (apart >= model.radii[:, None] + radii).all()
    assert model.settings.coverage == 0.99
    anew = tm.learn(model, forbidden=None, coverage=0.98)
    assert anew.forbidden is None and anew.settings.coverage == 0.98


def test_coverage_is_the_dial():
    seen, unseen = laps(8, 0, wander=0.3), laps(30, 1, wander=0.3)
    models = [tm.learn(seen, coverage=share) for share in (0.9, 0.98, 0.9995)]
    held = [model.contains(unseen.positions).mean() for model in models]
    assert held == sorted(held) and held[0] < held[2]
    assert (np.array(held) > [0.9, 0.98, 0.998]).all()


def test_min_passes():
    once, thrice = (scenes.oval_with_side_road(used) for used in ([4], [2, 5, 8]))
    assert tm.learn(once, min_passes=1).betti == (1, 2)
    assert tm.learn(thrice, min_passes=5).betti == (1, 1)
    with pytest.raises(tm.LearningError, match="lower min_passes"):
        tm.learn(once, min_passes=50)


def test_old_driving_is_forgotten_only_on_order():
    old, new = laps(5, 0), scenes.shifted(laps(5, 1, 40 * DAY), [30, 0])
    assert tm.learn([old, new]).betti == tm.learn([old, new], forget_after=41).betti == (2, 2)
    for model in (
        tm.learn([new, old], forget_after=30),
        tm.learn([tm.learn(old, forget_after=30), new]),
    ):
        assert model.contains(new.positions).all() and not model.contains(old.positions).any()


def test_evidence_is_bounded_by_place_and_a_rare_road_keeps_all_it_has():
    detour = [(0, 0), (3, 0), (3, -3), (7, -3), (7, 0), *ROOM[1:]]
    busy, rare = laps(1500, 0), laps(4, 1, DAY * 9, detour)
    model = tm.learn([busy, rare])
    kept = model.summary.evidence.passes
    more = tm.summarize(laps(4500, 2, DAY), after=model.summary).evidence.passes
    assert more.steps.sum() < 1.25 * kept.steps.sum() < 8 * MAX_PASSES * 34
    assert kept.steps[kept.positions[:, 1] < -1].sum() == pytest.approx(4 * 8, rel=0.2)
    assert model.info()["passes"] == pytest.approx(1500, rel=0.25)
    assert model.betti == (1, 2)


def stop_and_turn(corners, seed, start):
    """Straight legs at 5 Hz, from rest to rest."""
    legs = []
    for a, b in pairwise(np.array(corners, float)):
        shares = (1 - np.cos(np.linspace(0, np.pi, int(7.5 * np.linalg.norm(b - a))))) / 2
        legs += [a + shares[:, None] * (b - a), np.tile(b, (10, 1))]
    x = np.vstack(legs)
    noise = np.random.default_rng(seed).normal(0, 0.002, x.shape)
    return tm.Recording.from_arrays(start + np.arange(len(x)) / 5, x + noise)


def test_a_turn_on_the_spot_between_two_busy_aisles_is_kept_though_made_once():
    east, north = [(-9, 0), (0, 0), (9, 0), (9, -7), (-9, -7)], [(0, -9), (0, 0), (0, 9), (7, 0)]
    busy = [tm.summarize(stop_and_turn(way * 600, 0, 0.0)) for way in (east, north)]
    for seed in range(1, 5):
        rare = stop_and_turn([(-9, 0), (0, 0), (0, 9)], seed, DAY * seed)
        passes = tm.learn([*busy, rare]).summary.evidence.passes
        x, y = passes.positions[passes.t >= DAY].T
        assert (x < -1).any() and (y > 1).any()


def test_the_same_driving_twice_counts_once(drive, model):
    assert np.array_equal(tm.learn([model, drive.recording]).centres, model.centres)


def test_logs_that_overlap_count_their_common_driving_once():
    whole = laps(30, 0)
    parts = [whole.take(slice(len(whole) * 3 // 4)), whole.take(slice(len(whole) // 4, None))]
    once, twice, back = (tm.learn(each).summary.evidence for each in (whole, parts, parts[::-1]))
    assert twice.passes.steps.sum() == pytest.approx(once.passes.steps.sum(), rel=0.05)
    assert np.array_equal(twice.states, back.states) and np.array_equal(twice.pieces, back.pieces)


@pytest.mark.parametrize("standing", [0, 50])
def test_logs_that_all_start_at_the_origin_at_time_zero_lose_nothing(standing):
    t = np.arange(600) / 10
    along = np.maximum(t - t[standing], 0)[:, None]
    logs = [tm.Recording.from_arrays(t, along * way) for way in ([1, 0], [0, 1], [-1, 0], [0, -1])]
    model = tm.learn(logs)
    assert model.betti == (1, 0) and all(model.contains(log.positions).all() for log in logs)


def test_strays_that_meet_each_other_leave_no_island():
    hall, meeting = [(0, 0), (40, 0), (40, 30), (0, 30)], [(19, 15), (21, 15)]
    ways = [
        [(0, 0), (2, 0), *meeting, (38, 0), *hall[1:]],
        [(0, 0), (18, 0), *meeting, (22, 0), *hall[1:]],
        [*hall[:3], (38, 30), *meeting, (2, 30), (0, 30)],
        [*hall[:3], (22, 30), *meeting, (18, 30), (0, 30)],
    ]
    trips = [laps(1, seed, DAY * seed, way) for seed, way in enumerate(ways, 1)]
    assert tm.learn([laps(20, 0, course=hall), *trips]).betti == (1, 1)


@pytest.mark.parametrize(("excursions", "reach"), [(1, 1.0), (10, 6.0)])
def test_it_takes_several_excursions_to_widen_the_whole_course(excursions, reach):
    misses = np.ones((excursions, 1000 // excursions))
    misses[:, : 30 // excursions] = 6.0  # 3% of the driving either way
    assert measured_reach(misses.ravel(), np.ones(1000), 0.99, 1) == pytest.approx(reach)


def test_vehicles_are_told_apart_by_id():
    fleet = [laps(3, seed) for seed in range(3)]
    t, x = np.concatenate([r.t for r in fleet]), np.vstack([r.positions for r in fleet])
    ids, order = np.repeat(list("abc"), [len(r) for r in fleet]), np.argsort(t, kind="stable")
    table = tm.Recording.from_arrays(t[order], x[order], ids=ids[order])
    assert np.array_equal(tm.learn(table).centres, tm.learn(fleet).centres)


def test_a_day_that_sits_beside_the_others_is_named():
    days = [laps(4, day, 1.7e9 + DAY * day) for day in range(4)]
    assert tm.learn(days).info()["doubts"] == []
    days[2] = scenes.shifted(days[2], [0.3, -0.2])
    (text,) = (d["text"] for d in tm.learn(days).info()["doubts"] if "constant" in d["text"])
    shift = [float(each) for each in text.split("(")[1].split(")")[0].split(",")]
    assert "2023-11-16" in text and shift == pytest.approx([0.3, -0.2], abs=0.06)


def test_an_area_that_was_crossed_too_seldom_is_refused_for_that():
    corners = np.random.default_rng(0).uniform(0, 8, (30, 2))
    with pytest.raises(tm.LearningError, match="crossed too seldom"):
        tm.learn(scenes.polyline(corners, noise=0.01))
