import io
import json

import numpy as np
import pandas as pd
import pytest

import topo_motion as tm
from topo_motion.recordings.simulation import smooth_noise


def table(said):
    return pd.read_csv(io.StringIO(said.out))


def joined(numbers):
    return ",".join(map(str, numbers))


def test_by_default_five_laps_start_far_apart(cli, model):
    rows = table(cli("rollout track.topo"))
    assert list(rows) == ["path", "status", "t", "x", "y", "vx", "vy", "lat", "lon"]
    assert set(rows.status) == {"OK"} and model.contains(rows[["x", "y"]]).all()
    assert model.to_local(rows.lat, rows.lon) == pytest.approx(rows[["x", "y"]].values, abs=1e-3)
    paths = rows.groupby("path")[["x", "y"]]
    starts, ends = paths.first().values @ [1, 1j], paths.last().values @ [1, 1j]
    assert len(starts) == 5 and abs(ends - starts).max() < 15
    assert np.sort(abs(starts - starts[:, None]))[:, 1].min() > 100


def test_negative_metres_and_degrees_give_the_library_s_path(cli, model):
    start = model.centres[model.centres.max(axis=1).argmin()]
    assert (start < 0).all()
    expected = model.rollout(start, 5.0)
    degrees = joined(model.to_geodetic(start)[0])
    for place in (f"--start {joined(start)}", f"--latlon --start {degrees}"):
        cli(f"rollout track.topo {place} --duration 5 -o paths.csv")
        rows = pd.read_csv("paths.csv")
        assert rows.t.values == pytest.approx(expected.t)
        assert rows[["x", "y"]].values == pytest.approx(expected.positions[0], abs=1e-2)
        assert rows[["vx", "vy"]].values == pytest.approx(expected.velocities[0], abs=1e-2)


def test_a_goal_ends_the_path(cli, model):
    start, goal = model.typical_lap().positions[[0, 200]]
    rows = table(cli(f"rollout track.topo --start {joined(start)} --goal {joined(goal)}"))
    assert set(rows.status) == {"REACHED_GOAL"}
    assert rows[["x", "y"]].values[-1] == pytest.approx(goal, abs=model.bandwidth)


def test_samples_from_one_start_differ_and_repeat(cli, model):
    command = f"rollout track.topo --start {joined(model.centres[99])} --count 3 --seed 1"
    said = cli(command)
    assert table(said).groupby("path").x.last().nunique() == 3 and cli(command).out == said.out


def test_one_bad_start_is_reported_beside_the_good_one(cli, model):
    said = cli(f"rollout track.topo --start {joined(model.centres[0])} --start 9e3,0", status=1)
    assert table(said).groupby("path").status.first().tolist() == ["OK", "START_OUTSIDE"]
    assert said.err.startswith("1 of 2 paths: the start is 8,")


def test_headings_pick_the_direction_on_a_road_in_space(cli):
    t = np.arange(0, 20, 0.1)
    ways = [tm.Recording.from_arrays(t, np.outer(t - 10, [0, way, way / 10])) for way in (9, -9)]
    tm.learn(ways, bandwidth=3).save("road.topo")
    said = cli(
        "rollout road.topo --start 0,0,0 --heading 90 --start 0,0,0 --heading -90",
        "--duration",
        "60",
    )
    ends = table(said).groupby("path").last()
    assert ends[["y", "z"]].values == pytest.approx(np.array([[90, 9], [-90, -9]]), rel=0.06)
    assert "the learned path ends there" in said.err


def test_from_rest_to_rest_within_the_limit(cli, fork):
    options = "--velocity 0,0 --goal 150,0 --goal-speed 0 --max-acceleration 0.8"
    rows = table(cli(f"rollout {fork} --start -80,0 {options}"))
    velocities = rows[["vx", "vy"]].values
    assert set(rows.status) == {"REACHED_GOAL"} and abs(velocities[[0, -1]]).max() < 0.1
    assert 0.5 < (np.hypot(*np.diff(velocities, axis=0).T) / np.diff(rows.t)).max() < 0.82


def test_a_velocity_with_degrees_is_east_and_north_whatever_the_grid_s_north(cli):
    tm.learn("laps", projection="raw:EPSG:32718").save("utm.topo")  # a zone away: 2.4° off
    model = tm.load("utm.topo")
    lat, lon = model.to_geodetic(model.centres[99])[0]
    east = (model.to_local(lat, lon + 1e-5) - model.to_local(lat, lon))[0] @ [1, 1j]
    flow = model.velocities[99] @ [1, 1j]
    true = flow / east * abs(east)
    state = f"--start {lat},{lon} --velocity {true.real},{true.imag}"
    rows = table(cli(f"rollout utm.topo --latlon {state} --duration 0.1"))
    assert abs(true / flow - 1) > 0.03
    assert rows.vx[0] + 1j * rows.vy[0] == pytest.approx(flow, rel=0.005)


def test_a_vehicle_against_the_flow_is_told_so(cli, fork):
    assert "against" in cli(f"rollout {fork} --start -50,0 --velocity -5,0", status=2).err


def test_a_disc_or_a_file_closes_a_way(cli, fork, folder):
    lat, lon = tm.load(fork).to_geodetic([50, 25])[0]
    point = {"type": "Point", "coordinates": [lon, lat]}
    disc = {"type": "Feature", "properties": {"radius": 6}, "geometry": point}
    (folder / "pallet.geojson").write_text(json.dumps(disc))
    command = f"rollout {fork} --start -50,0 --goal 150,0"
    for region, side in (("50,25,6", -1), ("50,-25,6", 1), ("pallet.geojson", -1)):
        assert (side * table(cli(f"{command} --avoid {region}")).y).max() > 20
    assert "closed" in cli(f"{command} --avoid 50,25,6 --avoid 50,-25,6", status=2).err


@pytest.mark.parametrize("heading", [0, 180])
def test_a_goal_s_heading_picks_the_lane(cli, circle_both_ways, heading):
    rows = table(cli(f"rollout both.topo --start 30,0 --goal 0,30 --goal-heading {heading}"))
    assert np.sign(rows.vx.values[-2]) == np.cos(np.radians(heading))


@pytest.fixture
def circle_both_ways(folder):
    t = np.arange(0, 120, 0.2)
    laps = [30 * np.c_[np.cos(t / 6), way * np.sin(t / 6)] for way in (1, -1)]
    tm.learn([tm.Recording.from_arrays(t, each) for each in laps], bandwidth=2).save("both.topo")


def test_by_default_paths_roam_an_open_area_that_has_no_lap(cli):
    t = np.arange(0, 6000, 0.2)
    roaming = 10 * np.tanh(0.8 * smooth_noise(np.random.default_rng(0), 6000, 13, 2)(t))
    tm.learn(tm.Recording.from_arrays(t, roaming)).save("yard.topo")
    steps = table(cli("rollout yard.topo")).groupby("path")[["x", "y"]].diff().dropna()
    assert np.hypot(steps.x, steps.y).sum() > 5 * 5
