import json
from pathlib import Path

import numpy as np
import pytest

import topo_motion as tm
from topo_motion.cli import demo
from topo_motion.motion.settings import OPTIONS


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_learn_says_what_info_says(cli):
    said = cli("learn laps -o new/track.topo")
    assert "one piece with one loop" in said.out and said.err == ""
    assert said.out.startswith(cli("info new/track.topo").out)
    assert json.loads(cli("info new/track.topo --json").out) == tm.load("new/track.topo").info()


def test_options_reach_the_model_even_when_negative(cli):
    cli("learn laps -o track.topo --bandwidth 4 --datum -33.9,-70.7 --velocity-scale .5")
    model = tm.load("track.topo")
    assert (model.bandwidth, model.velocity_scale) == (4, 0.5)
    assert model.projection.datum[:2] == (-33.9, -70.7)


def test_every_option_of_learning_is_in_the_help(cli, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli("learn --help")
    shown = " ".join(capsys.readouterr().out.split())
    for name, option in OPTIONS.items():
        assert f"--{name.replace('_', '-')}" in shown and option.description[:20] in shown


def test_learning_goes_on_from_a_model_in_place(cli, model):
    tm.write_bag(tm.simulate_laps(laps=3, seed=1, datum=(-33.9, -70.7)), "more")
    cli("learn track.topo more -o track.topo")
    assert tm.load("track.topo").summary.fixes == pytest.approx(model.summary.fixes * 11 / 8, 0.02)


def test_learning_on_a_dask_cluster_gives_the_same_model(cli, model):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "processes": False, "protocol": "tcp://", "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        cli(f"learn laps -o fleet.topo --dask {cluster.scheduler_address}")
        assert cluster.scheduler.n_tasks == 1
    assert np.array_equal(tm.load("fleet.topo").centres, model.centres)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("learn laps -o laps/laps.mcap", "not a model"),
        ("learn laps -o laps/metadata.yaml", "not a model"),
        ("learn notes.csv -o notes.csv", "not a model"),
        ("learn laps -o gathered.topo", "not a model"),
        ("learn laps -o laps", "folder"),
        ("learn absent.mcap -o notes.csv/track.topo", "no writable folder"),
        ("learn absent.mcap -o track.topo", "absent.mcap"),
        ("learn empty.csv -o track.topo", "empty"),
        ("learn laps -o track.topo --betti 1,40", "one piece with one loop"),
        ("learn laps -o track.topo --bandwidth nan", "bandwidth cannot be"),
        ("learn laps -o track.topo --dask nonsense://", "Dask"),
        ("learn laps -o track.topo --topic /a --topic=/b", "--topic takes one value"),
        ("learn laps -o a.topo --output b.topo", "both 'a.topo' and 'b.topo'"),
        ("rollout track.topo --dt 0.1 --dt 0.1", "--dt takes one value"),
        ("learn laps", "-o/--output"),
        ("teach laps", "invalid choice"),
        ("info notes.csv", "not a topo_motion model"),
        ("plot track.topo -o track.gif", ".png"),
        ("plot track.topo", "track.png exists"),
        ("report track.topo -o track.topo", "not an earlier export"),
        ("evaluate track.topo laps --topic /absent", "/fix"),
        ("export track.topo", "nothing to export"),
        ("export track.topo --geojson a.json --margin 1", "--nav2"),
        ("export track.topo --nav2 maps --resolution 0", "resolution"),
        ("export track.topo --nav2 maps --resolution 1e-4", "limit"),
        ("export track.topo --nav2 notes.csv", "cannot write"),
        ("export track.topo --raceline notes.csv", "not an earlier export"),
        ("export track.topo --raceline r.csv --waypoints r.csv", "two exports"),
        ("rollout track.topo -o notes.csv", "not an earlier export"),
        ("rollout track.topo --start -9000,3", "--latlon"),
        ("rollout track.topo --start nan,0", "NaN"),
        ("rollout track.topo --start 1", "2 numbers"),
        ("rollout track.topo --start here", "not a point"),
        ("rollout track.topo --heading 90", "--start"),
        ("rollout track.topo --velocity 1,0", "--start"),
        ("rollout track.topo --goal-speed 0", "--goal X,Y"),
        ("rollout track.topo --start 0,0 --velocity 1", "2 numbers"),
        ("rollout track.topo --start 0,0 --velocity 1,0 --velocity 2,0", "one --velocity"),
        ("rollout track.topo --avoid 1,2", "X,Y,RADIUS"),
        ("rollout track.topo --avoid 1,2,-3", "radius of --avoid"),
        ("rollout track.topo --avoid absent.geojson", "absent.geojson"),
        ("rollout track.topo --max-acceleration 0", "max_acceleration"),
        ("predict track.topo --start 0,0", "--velocity"),
        ("predict track.topo --start 0,0 --velocity 1,0 --count 3", "--seed"),
        ("predict track.topo --start -9000,3 --velocity 1,0", "m outside"),
        ("rollout track.topo --count 0", "--count"),
        ("rollout track.topo --duration 1e12", "limit"),
        ("rollout track.topo --dt -1e-3", "dt"),
    ],
)
def test_bad_input_gets_one_line_and_touches_nothing(cli, folder, model, command, cause):
    Path("notes.csv").write_text("t,x,y\n0,0,0\n")
    Path("track.png").write_text("the user's map")
    Path("empty.csv").touch()
    model.summary.save("gathered.topo")
    before = contents(folder)
    said = cli(command, status=2)
    assert said.err.startswith("error: ") and said.err.count("\n") == 1 and cause in said.err
    assert contents(folder) == before


def test_pictures_and_pages_are_named_after_the_model(cli):
    assert cli("plot track.topo").out == "Wrote track.png\n"
    assert cli("report track.topo").out == "Wrote track.html\n"
    assert Path("track.png").read_bytes().startswith(b"\x89PNG")
    assert "<h1>track.topo</h1>" in Path("track.html").read_text("utf-8")


def test_a_recording_is_drawn_whether_or_not_it_can_be_learned(cli):
    assert cli("plot laps -o good.svg").out == "Wrote good.svg\n"
    assert "no model was learned" in cli("plot laps --betti 1,40 -o bad.svg").out
    assert "speed (m/s)" in Path("good.svg").read_text("utf-8")
    assert "minutes of driving" in Path("bad.svg").read_text("utf-8")


def test_evaluate_in_words_and_as_json(cli):
    result = json.loads(cli("evaluate track.topo laps --json").out)
    assert result["coverage"] > 0.99 and len(result["lap_times"]) in (7, 8)
    assert f"{result['lap_times'][0]:.2f}" in cli("evaluate track.topo laps").out


def test_every_export_at_once_and_again(cli, folder):
    command = "export track.topo --nav2 maps --geojson a.json --centerline b --raceline c"
    cli(command, "--waypoints", "d")
    before = contents(folder)
    cli(command, "--waypoints", "d")
    assert contents(folder) == before
    assert {folder / name for name in ("maps/map.yaml", "a.json", "b")} <= before.keys()
    turned = np.loadtxt("d", delimiter=";")[:, 3] - np.loadtxt("c", delimiter=";")[:, 3]
    assert np.sin(turned) == pytest.approx(1)


def test_a_margin_that_closes_the_course_is_pointed_out(cli, model):
    lap = model.typical_lap()
    half = (lap.left + lap.right).min() / 2
    assert "closes" not in cli(f"export track.topo --nav2 maps --margin {0.7 * half}").out
    assert "closes" in cli(f"export track.topo --nav2 maps --margin {1.05 * half}").out


def test_the_demo_leaves_what_it_finds(cli, folder, monkeypatch):
    monkeypatch.setattr(demo, "find_spec", lambda name: None)
    assert "[ros] extra" in cli("demo").out
    model = tm.load("demo/track.topo")
    assert model.betti == (1, 1) and model.edge_distance(model.trimmed).min() < -10
    before = contents(folder)
    assert "track_2.png" in cli("demo -o . --no-node").out
    assert before.items() < contents(folder).items()


def test_the_demo_shows_a_warehouse(cli):
    assert "one piece with 13 loops" in cli("demo warehouse --no-node").out
    assert {path.name for path in Path("demo").iterdir()} == {
        "missions",
        *(f"warehouse.{ending}" for ending in ("topo", "png", "html")),
    }


def test_a_typed_option_beats_the_model_s_even_at_its_default(cli):
    cli("learn laps -o wide.topo --bandwidth 9")
    cli("learn wide.topo -o same.topo")
    cli("learn wide.topo -o derived.topo --bandwidth auto")
    assert tm.load("same.topo").bandwidth == 9 > 2 * tm.load("derived.topo").bandwidth
