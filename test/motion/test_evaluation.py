import json
from dataclasses import replace

import numpy as np
import pytest

import topo_motion as tm
from topo_motion.export.scene import axis_names
from topo_motion.model.evaluation import evaluate
from topo_motion.recordings.geodesy import Placement
from topo_motion.recordings.simulation import simulate_drive

LAP = 2 * np.pi * 100 / 20


def round_a_circle(t, laps, radius=100.0):
    """`laps` is how far round the vehicle is at each time."""
    place = radius * np.exp(2j * np.pi * laps)
    return tm.Recording.from_arrays(t, np.column_stack([place.real, place.imag]))


@pytest.fixture(scope="module")
def ring():
    """A radius of 100 m at 20 m/s, 4 m to each side."""
    t = np.arange(0, 4 * LAP, 0.1)
    return tm.learn(round_a_circle(t, t / LAP), bandwidth=4)


@pytest.mark.parametrize("course", ["circuit", "figure_eight"])
def test_unseen_laps_in_another_projection(course):
    model = tm.learn(tm.simulate_laps(course, laps=12, datum=(59.3, 18.1)))
    drive = simulate_drive(course, laps=3.4, seed=5, datum=(59.3, 18.1))
    result = evaluate(model, drive.recording.reprojected(tm.Projection("utm", (59.2, 18.0))))
    assert result.coverage > 0.95 and not result.against_flow
    assert result.velocity_error.mean < 0.12 * model.typical_speed
    assert result.lap_times == pytest.approx([drive.lap_time] * 3, rel=0.03)
    assert result.typical_lap_time == pytest.approx(drive.lap_time, rel=0.02)
    assert json.loads(json.dumps(result.info(), allow_nan=False))["coverage"] == result.coverage


def test_a_faster_run_has_a_known_error(ring):
    t = np.arange(0, 2.5 * LAP, 0.1)
    result = evaluate(ring, round_a_circle(t + 1e9, 1.25 * t / LAP))
    assert result.coverage == 1 and result.outside == ()
    assert result.velocity_error.mean == pytest.approx(5, rel=0.02)
    assert result.velocity_error.speed_ratio == pytest.approx(1.25, rel=0.01)
    assert result.lap_times == pytest.approx([LAP / 1.25] * 3, abs=0.02)
    assert "125% of the learned speed" in result.describe()


def test_lap_times_are_finer_than_the_fixes(ring):
    t = np.arange(0, 100.0)
    laps = t / 40 + (t / 100) ** 2
    ends = np.interp([0, 1, 2, 3], laps, t)
    assert evaluate(ring, round_a_circle(t, laps)).lap_times == pytest.approx(
        np.diff(ends), abs=0.1
    )


def test_a_lap_with_a_long_gap_is_not_timed(ring):
    t = np.arange(0, 6 * LAP, 0.1)
    t = t[(t < 1.5 * LAP) | (t > 3.6 * LAP)]
    assert evaluate(ring, round_a_circle(t, t / LAP)).lap_times == pytest.approx(
        [LAP] * 3, abs=0.05
    )


def test_an_excursion_is_found_in_time_and_place(ring):
    t = np.arange(0, 2.2 * LAP, 0.1)
    wide = 14 * np.exp(-(((t - 1.25 * LAP) / 2) ** 2))
    result = evaluate(ring, round_a_circle(t + 500, t / LAP, 100 + wide))
    (episode,) = result.outside
    assert (episode.start, episode.end) == pytest.approx(t[wide > 4][[0, -1]], abs=0.25)
    assert episode.beyond_edge == pytest.approx(10, abs=0.3)
    assert episode.position == pytest.approx((0, 114), abs=2)
    assert result.coverage == pytest.approx(np.mean(wide < 4), abs=0.005)
    assert result.lap_times == pytest.approx([LAP] * 2, abs=0.05)
    assert f"{episode.start:.1f} to {episode.end:.1f} s" in result.describe()


def test_turning_round_is_driving_against_the_flow(ring):
    t = np.arange(0, 40, 0.1)
    result = evaluate(ring, round_a_circle(t, 0.4 * np.sin(np.pi * t / 40)))
    (episode,) = result.against_flow
    assert 20 < episode.start < 24 and episode.end > 39
    assert result.coverage == 1 and result.lap_times == ()


def test_both_directions_of_a_two_way_road_are_with_the_flow():
    t = np.arange(0, 20, 0.1)
    ways = [tm.Recording.from_arrays(t, np.outer(t - 10, [way, 0])) for way in (10, -10)]
    model = tm.learn(ways, bandwidth=3)
    for way in ways:
        result = evaluate(model, way)
        assert result.velocity_error.p95 < 0.2 and not result.against_flow


def test_another_course_is_scored_and_not_refused(ring):
    t = np.arange(0, 40, 0.1)
    result = evaluate(ring, round_a_circle(t, t / 30, 300))
    assert (result.coverage, result.velocity_error, result.lap_times) == (0, None, ())
    assert "of this course" in result.describe()


def test_a_path_is_read_and_its_faults_are_dropped(ring, tmp_path):
    t = np.arange(0, LAP, 0.1)
    rows = np.column_stack([t, round_a_circle(t, t / LAP).positions])
    rows[100, 1:] = 900
    np.savetxt(tmp_path / "run.csv", rows, delimiter=",", header="t,x,y", comments="")
    result = evaluate(ring, tmp_path / "run.csv")
    assert result.coverage == 1 and sum(result.dropped.values()) >= 1


def test_recordings_that_cannot_be_compared_are_refused(ring):
    t = np.arange(0, 2 * LAP, 0.1)
    laps = round_a_circle(t, t / LAP)
    in_map = tm.learn(replace(laps, frame_id="map"), bandwidth=4)
    for model, recording, cause in [
        (in_map, replace(laps, frame_id="odom"), "'odom'"),
        (ring, tm.simulate_laps(laps=1, datum=(1, 2)), "share no frame"),
        (ring, tm.Recording.from_arrays(t, np.ones((len(t), 2))), "no driving"),
        (ring, tm.Recording.from_arrays(t, t[:, None]), "1-D"),
    ]:
        with pytest.raises(tm.InputError, match=cause):
            evaluate(model, recording)


def test_prediction_is_scored_beside_a_constant_velocity(ring):
    t = np.arange(0, 2 * LAP, 0.1)
    result = evaluate(ring, round_a_circle(t, t / LAP))
    angles = np.arange(1, 21) / 20  # radians, over 5 s
    straight = 100 * np.abs(1 + 1j * angles - np.exp(1j * angles)).mean()
    assert result.prediction_error.constant_velocity == pytest.approx(straight, rel=0.02)
    assert result.prediction_error.model < 0.5 and "constant velocity" in result.describe()


@pytest.mark.parametrize("shift", [None, (3.0, -2.0), (-12.0, 9.0)])
def test_a_constant_shift_is_named(model, shift):
    laps = tm.simulate_laps(laps=6, seed=4, datum=(59.35, 18.07))
    result = evaluate(model, replace(laps, positions=laps.positions + (shift or 0)))
    assert result.shift == (shift and pytest.approx(shift, abs=1.0))
    assert ("sits a constant" in result.describe()) == bool(shift)


def test_each_vehicle_is_scored_on_its_own_track(ring):
    t = np.repeat(np.arange(0, 1.2 * LAP, 0.1), 2)
    ids = np.arange(len(t)) % 2
    result = evaluate(ring, replace(round_a_circle(t, t / LAP + ids / 2), ids=ids))
    assert result.coverage == 1 and result.lap_times == pytest.approx([LAP] * 2, abs=0.05)


def test_a_recording_is_taken_as_in_learning_and_its_notes_are_shown():
    laps = replace(tm.simulate_laps("oval", 3), frame_id="odom", notes=("the bag is cut short",))
    result = evaluate(tm.learn(laps, frame="map"), laps)
    assert result.coverage > 0.99 and "Note       the bag is cut short" in result.describe()


def test_a_robots_own_map_is_not_said_to_face_east():
    placement = Placement(np.pi / 2, 0.0, 0.0)
    on_earth = tm.Projection("enu", (59, 18), placement)
    laps = replace(tm.simulate_laps("oval", 3), frame_id="map", projection=on_earth)
    assert "metres in map, which lies at 59.0" in tm.learn(laps).describe()
    assert axis_names(on_earth) == ("x (m)", "y (m)")
