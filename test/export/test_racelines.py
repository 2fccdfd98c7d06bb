import numpy as np
import pytest

import topo_motion as tm
from topo_motion.export.racelines import write_centerline, write_raceline
from topo_motion.planning.laps import Lap


def ellipse(angle):
    return np.column_stack([80 * np.cos(angle), 40 * np.sin(angle)])


@pytest.fixture
def lap():
    """An ellipse at a steady angular rate of 0.2 rad/s, so that all its derivatives are known."""
    t = np.arange(600) / 600 * 10 * np.pi
    velocities, left = 0.2 * ellipse(0.2 * t + np.pi / 2), np.full(600, 2.0)
    return Lap(t, ellipse(0.2 * t), velocities, left, left + 3, True, 10 * np.pi)


@pytest.mark.parametrize(("yaw", "zero"), [(False, 1j), (True, 1)])
def test_the_raceline_of_an_ellipse(lap, tmp_path, yaw, zero):
    write_raceline(lap, tmp_path / "line.csv", yaw=yaw)
    lines = (tmp_path / "line.csv").read_text().splitlines()
    assert [line[0] == "#" for line in lines[:4]] == [True, True, True, False]
    assert lines[2] == "# s_m; x_m; y_m; psi_rad; kappa_radpm; vx_mps; ax_mps2"
    rows = np.loadtxt(tmp_path / "line.csv", delimiter=";", skiprows=3)
    s, x, y, psi, curvature, speed, acceleration = rows.T
    assert rows[-1, 1:] == pytest.approx(rows[0, 1:])
    assert np.diff(s) == pytest.approx(np.hypot(np.diff(x), np.diff(y)), rel=1e-3)
    assert np.diff(s) == pytest.approx(s[1], rel=1e-5)
    velocity, pull = 0.2 * (-2 * y + 0.5j * x), -0.04 * (x + 1j * y)
    turning = pull / velocity
    assert speed * zero * np.exp(1j * psi) == pytest.approx(velocity, abs=0.02)
    assert curvature == pytest.approx(turning.imag / speed, rel=0.03)
    assert acceleration == pytest.approx(turning.real * speed, abs=0.05)


def test_the_centerline_has_the_right_width_first_and_is_not_closed(lap, tmp_path):
    write_centerline(lap, tmp_path / "track.csv")
    assert (tmp_path / "track.csv").read_text().startswith("# x_m,y_m,w_tr_right_m,w_tr_left_m\n")
    rows = np.loadtxt(tmp_path / "track.csv", comments="#", delimiter=",")
    assert (rows[:, 2:] == [5, 2]).all()
    steps = np.hypot(*(np.roll(rows, -1, axis=0) - rows)[:, :2].T)
    assert steps == pytest.approx(steps[0], rel=1e-3)


def test_a_learned_lap_has_the_pace_and_the_edges_of_the_course(model, drive, tmp_path):
    lap = model.typical_lap()
    write_centerline(lap, tmp_path / "track.csv")
    write_raceline(lap, tmp_path / "line.csv", yaw=True)
    s, _, _, psi, curvature, speed, _ = np.loadtxt(tmp_path / "line.csv", delimiter=";")[:-1].T
    assert np.sum(s[1] / speed) == pytest.approx(drive.lap_time, rel=0.02)
    assert np.sum(s[1] * curvature) == pytest.approx(2 * np.pi, rel=0.01)
    rows = np.loadtxt(tmp_path / "track.csv", delimiter=",")
    leftward = np.column_stack([-np.sin(psi), np.cos(psi)])
    for offsets in (-rows[:, 2:3], rows[:, 3:]):
        missed = abs(model.edge_distance(rows[:, :2] + offsets * leftward))
        assert np.quantile(missed, 0.95) < 0.1 * model.bandwidth


def test_an_open_path_runs_from_end_to_end(tmp_path):
    t = np.arange(0, 30, 0.1)
    model = tm.learn(tm.Recording.from_arrays(t, np.outer(t, [-3, 0])), bandwidth=1)
    write_raceline(model.typical_lap(), tmp_path / "line.csv")
    rows = np.loadtxt(tmp_path / "line.csv", delimiter=";")
    assert rows[[0, -1], 1] == pytest.approx([0, -90], abs=2)
    assert np.median(rows[:, 3:], axis=0) == pytest.approx([np.pi / 2, 0, 3, 0], abs=0.02)


def test_a_centre_line_replaces_an_export_but_not_a_tracks_own_file(lap, tmp_path):
    write_centerline(lap, tmp_path / "ours.csv"), write_centerline(lap, tmp_path / "ours.csv")
    survey = "# x_m,y_m,w_tr_right_m,w_tr_left_m\n" + "-0.320123,1.087714,5.739,5.932\n" * 9
    (tmp_path / "track.csv").write_text(survey)
    with pytest.raises(tm.WriteError, match="is not an earlier export"):
        write_centerline(lap, tmp_path / "track.csv")
    assert (tmp_path / "track.csv").read_text() == survey
