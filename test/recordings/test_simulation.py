import numpy as np
import pytest
from shapely.geometry import LineString

from topo_motion.errors import InputError, LimitError
from topo_motion.recordings.courses import COURSES, Course
from topo_motion.recordings.simulation import simulate_drive, simulate_laps


@pytest.mark.parametrize("name", COURSES)
@pytest.mark.parametrize("scale", [0.002, 1, 16])
def test_the_truth_uses_the_tarmac_and_is_consistent(name, scale):
    course = Course.named(name, scale)
    drive = simulate_drive(course, laps=4, rate=20, noise=0, speed=course.length / 60)
    assert drive.lap_time == pytest.approx(60)
    assert not course.off_track(drive.positions).any()
    assert Course(course.centre, course.width / 2, True).off_track(drive.positions).any()
    slope = np.gradient(drive.positions, drive.recording.t, axis=0)
    assert np.quantile(np.abs(slope - drive.velocities), 0.99) < 0.01 * course.length / 60
    assert LineString(course.centre).is_simple == (name != "figure_eight")


def test_the_seed_decides_the_drive_and_noise_its_error():
    drive = simulate_drive(laps=30, noise=2.0, seed=3)
    assert np.std(drive.recording.positions - drive.positions) == pytest.approx(2.0, rel=0.2)
    for seed in (3, 4):
        again = simulate_laps(laps=30, noise=2.0, seed=seed)
        assert np.array_equal(again.positions, drive.recording.positions) == (seed == 3)


def test_grip_sets_the_speed_on_a_callers_circle():
    angle = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    circle = Course.through(44 * np.c_[np.cos(angle), np.sin(angle)], width=1)
    assert simulate_drive(circle).lap_time == pytest.approx(2 * np.pi * 44 / 22, rel=0.01)
    np.testing.assert_allclose(circle.off_track([[0, 0], [50, 0]]), [43.5, 5.5], atol=0.01)


def test_refusals():
    with pytest.raises(InputError, match="figure_eight"):
        simulate_laps("moon")
    with pytest.raises(LimitError):
        simulate_laps(laps=1e9)
