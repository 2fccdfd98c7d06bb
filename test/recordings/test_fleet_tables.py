"""Tables of many vehicles, in other containers, or with numbers that could be misread."""

import bz2
import gzip
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from pyproj import Transformer
from recordings.advice import advised

import topo_motion as tm
from topo_motion.cli.main import main
from topo_motion.errors import LimitError, ReadError
from topo_motion.recordings.reading import read
from topo_motion.recordings.unpacking import zstd

T = np.arange(600) / 10
XY = np.c_[80 * np.cos(T / 9), 40 * np.sin(T / 9)].round(4)
FRAME = tm.Projection("enu", (43.8, -79.4))
DEGREES = FRAME.to_geodetic(XY)


@pytest.fixture
def table(tmp_path):
    def table(header=True, sep=",", **columns):
        pd.DataFrame(columns).to_csv(tmp_path / "log.csv", index=False, header=header, sep=sep)
        return tmp_path / "log.csv"

    return table


def check_degrees(recording, degrees=DEGREES):
    found = recording.projection.to_geodetic(recording.positions)
    np.testing.assert_allclose(found, degrees, atol=1e-6, rtol=0)


def fleet(order):
    """Three vehicles that meet: their numbers, times and positions."""
    who, t = np.repeat([0, 1, 2], len(T)), np.tile(T, 3)
    xy = np.vstack([XY, XY[::-1], XY * [1, 0.5]])
    rows = {
        "by vehicle": np.arange(len(t)),
        "by time": np.argsort(t, kind="stable"),
        "shuffled": np.random.default_rng(0).permutation(len(t)),
    }[order]
    return who[rows], t[rows], xy[rows]


def check_fleet(recording):
    expected = XY, XY[::-1], XY * [1, 0.5]
    for vehicle, xy in zip(recording.by_vehicle(), expected, strict=True):
        np.testing.assert_allclose(vehicle.positions, xy)
        np.testing.assert_allclose(vehicle.t - vehicle.t[0], T, atol=1e-6)


@pytest.mark.parametrize("order", ["by vehicle", "by time", "shuffled"])
@pytest.mark.parametrize("title", ["id", "Vehicle_ID", "trackId", "MMSI", "trip"])
def test_an_id_column_splits_the_vehicles(table, title, order):
    who, t, xy = fleet(order)
    check_fleet(read(table(t=t, x=xy[:, 0], y=xy[:, 1], **{title: [f"bus {n}" for n in who]})))


def test_an_id_of_any_title_can_be_named(table):
    who, t, xy = fleet("by time")
    path = table(t=t, x=xy[:, 0], y=xy[:, 1], driver=who)
    assert advised(path, "several sources")[-1] == {"columns": "id=none"}
    check_fleet(read(path, columns="id=driver"))
    assert read(path, columns="id=none").ids is None


def test_frames_and_ids_with_no_header(table):
    who, t, xy = fleet("by time")
    path = table(False, "\t", frame=(t * 10).round(), who=who + 0.0, x=xy[:, 0], y=xy[:, 1])
    with pytest.raises(ReadError, match="no header"):
        read(path)
    check_fleet(read(path, columns="frame=1,id=2,x=3,y=4", rate=10))


@pytest.mark.parametrize("header", [True, False])
def test_positions_with_no_time_take_a_rate(table, header):
    path = table(header, x=XY[:, 0], y=XY[:, 1])
    with pytest.raises(ReadError, match="--rate" if header else "no header"):
        read(path)
    np.testing.assert_allclose(read(path, rate=10).t, T)
    np.testing.assert_allclose(read(table(t=T, x=XY[:, 0], y=XY[:, 1]), rate=3).t, T)
    with pytest.raises(tm.InputError, match="rate must be"):
        read(path, rate=0)


@pytest.mark.parametrize("speed", [1, 30])
@pytest.mark.parametrize("step", [0.1, 2, 10])
def test_degrees_titled_x_and_y(table, speed, step):
    degrees = FRAME.to_geodetic(speed * step * XY)
    path = table(t=step * np.arange(600), X=degrees[:, 1], Y=degrees[:, 0])
    check_degrees(read(path, columns=advised(path, "degrees")[1]["columns"] + ",t=t[s]"), degrees)


def test_a_small_or_parked_robot_is_not_in_degrees(table):
    small = XY / 1000 + [5, 3]
    np.testing.assert_allclose(read(table(t=T, x=small[:, 0], y=small[:, 1])).positions, small)
    parked = np.random.default_rng(0).normal([5, 3], 1e-4, XY.shape)
    assert len(read(table(t=T, x=parked[:, 0], y=parked[:, 1]))) == len(T)


@pytest.mark.parametrize(
    ("unit", "scale"),
    [("degE7", 1e7), ("semicircles", 2**31 / 180), ("degE6", 1e6), ("rad", np.pi / 180)],
)
def test_the_advice_on_scaled_degrees_includes_the_true_unit(table, unit, scale):
    path = table(t=T, lat=DEGREES[:, 0] * scale, lon=DEGREES[:, 1] * scale)
    offers = advised(path, rf"\[{unit}\]' for 43\.800°, -79\.400°")
    check_degrees(read(path, **next(offer for offer in offers if unit in offer["columns"])))


def test_a_unit_that_leaves_the_earth_is_not_advised(table):
    path = table(t=T, lat=(DEGREES[:, 0] + 35) * 2**31 / 180, lon=DEGREES[:, 1] * 2**31 / 180)
    assert "degE7" not in str(advised(path, "semicircles"))


@pytest.mark.parametrize("tilt", [0.0, 0.5])
@pytest.mark.parametrize("width", [1.0, 0.01])
def test_camera_axes(table, tilt, width):
    x, z = width * XY[:, 0], XY[:, 1]
    path = table(False, " ", t=T, x=x, y=tilt * z, z=z, a=0, b=0, c=0, d=1)
    down, up, _ = advised(path, "camera axes")
    np.testing.assert_allclose(read(path, **down).positions, np.c_[x, z])
    np.testing.assert_allclose(read(path, **up).positions, np.c_[x, -z])
    assert read(path, dimensions=3).positions.shape == (len(T), 3)


def test_earth_centred_metres_are_not_flattened(table):
    x, y, z = Transformer.from_crs(4979, 4978).transform(*DEGREES.T, 90 + 0 * T)
    check_degrees(read(table(t=T, x=x, y=y, z=z)))
    assert read(table(t=T, x=5e5 + XY[:, 0], y=6.35e6 + XY[:, 1], z=90)).projection is None


def test_hills_noisy_heights_and_flight_are_not_camera_axes(table):
    noise = np.random.default_rng(0).normal(0, 5, len(T))
    for x, y, z in [(*XY.T, 30 * np.sin(T)), (10 * T, 0 * T, 3 * T), (10 * T, 0 * T, noise)]:
        np.testing.assert_allclose(read(table(t=T, x=x, y=y, z=z)).positions, np.c_[x, y])


def test_a_clock_that_could_be_seconds_or_milliseconds_is_a_question(table):
    t, xy = 10 * np.arange(600), XY * 0.7
    path = table(t=t, x=xy[:, 0], y=xy[:, 1])
    as_ms, as_s = advised(path, "milliseconds or in seconds")
    assert (read(path, **as_ms).t[1], read(path, **as_s).t[1]) == (0.01, 10)
    assert read(table(t=t, x=xy[:, 0], y=xy[:, 1], speed=0.05)).t[1] == 10
    assert read(table(t=t, x=xy[:, 0], y=xy[:, 1], speed=50)).t[1] == 0.01


@pytest.mark.parametrize("columns", ["time=1,x=2,y=3", "time=t,x=a,y=b"])
@pytest.mark.parametrize("header", ["t a b", "t a b c d e f"])
def test_named_columns_get_through_a_header_that_does_not_match(table, header, columns):
    path = table(False, " ", t=T, x=XY[:, 0], y=XY[:, 1], more=1, most=2)
    path.write_text(f"{header}\n{path.read_text()}")
    np.testing.assert_allclose(read(path, columns=columns).positions, XY)


def test_a_quality_that_is_not_measured_is_dropped(table):
    path = table(t=T, lat=DEGREES[:, 0], lon=DEGREES[:, 1], gps_quality=[1, 4, 6] * 200)
    assert read(path).dropped == {"estimated, manual or simulated": 200}
    assert not read(path, ignore_status=True).dropped


@pytest.mark.parametrize("packer", [gzip, bz2, lzma, zstd()], ids=lambda module: module.__name__)
def test_compressed_tables(table, packer):
    path = table(t=T, x=XY[:, 0], y=XY[:, 1])
    path.write_bytes(packer.compress(path.read_bytes()))
    np.testing.assert_allclose(read(path).positions, XY)


def test_a_cut_compressed_table_gives_its_start(table):
    path = table(t=T, x=XY[:, 0], y=XY[:, 1])
    path.write_bytes(gzip.compress(path.read_bytes())[:-1500])
    recording = read(path)
    np.testing.assert_allclose(recording.positions, XY[: len(recording)])
    assert len(recording) > 300
    assert "cut short" in recording.notes[0]


def test_archives_and_formats_that_need_converting(table, tmp_path):
    text = table(t=T, x=XY[:, 0], y=XY[:, 1]).read_text()

    def zipped(*names):
        with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name in names:
                archive.writestr(name, text)
        return (tmp_path / "a.zip").read_bytes()

    zipped("one.csv")
    np.testing.assert_allclose(read(tmp_path / "a.zip").positions, XY)
    for content, message in {
        zipped("a.csv", "b.csv"): "2 files; unzip",
        zipped("[Content_Types].xml", "xl/workbook.xml"): "workbook.*--convert-to csv",
        b"\x0e\x10\x43\x08\x10\0\0\0.FIT\1\1": "FIT file.*gpsbabel -i garmin_fit",
        b'<?xml version="1.0"?>\n<TrainingCenterDatabase>': "TCX file.*gpsbabel -i gtrnctr",
    }.items():
        (tmp_path / "log").write_bytes(content)
        with pytest.raises(ReadError, match=message):
            read(tmp_path / "log")


@pytest.mark.parametrize("clock", ["numbers", "dates", "zoned", "texts", "index"])
def test_parquet(tmp_path, clock):
    who, t, xy = fleet("by time")
    dates = pd.to_datetime(1_700_000_000_000 + (1000 * t).round().astype(int), unit="ms")
    times = {"numbers": t, "zoned": dates.tz_localize("UTC"), "texts": dates.astype(str)}
    frame = pd.DataFrame({"time": times.get(clock, dates), "id": who, "x": xy[:, 0], "y": xy[:, 1]})
    (frame.set_index("time") if clock == "index" else frame).to_parquet(tmp_path / "log")
    check_fleet(read(tmp_path / "log"))
    (tmp_path / "log").write_bytes((tmp_path / "log").read_bytes()[:999])
    with pytest.raises(ReadError, match="Parquet file is damaged"):
        read(tmp_path / "log")


def test_a_folder_leaves_out_our_exports_and_names_what_it_passed_over(table, tmp_path):
    first = tm.learn(table(t=T, x=XY[:, 0], y=XY[:, 1]))
    first.save(model := tmp_path / ".model.topo")
    main(["rollout", str(model), "-o", str(tmp_path / "paths.csv")])
    for kind in ("centerline", "raceline"):
        main(["export", str(model), f"--{kind}", str(tmp_path / f"{kind}.csv")])
    (tmp_path / "ride.fit").write_bytes(b"?")
    summary = tm.learn(tmp_path).summary
    assert summary.fixes == first.summary.fixes
    assert summary.notes[0].endswith("not named as logs: ride.fit")
    assert summary.notes[1].endswith("wrote: centerline.csv, paths.csv, raceline.csv")


CAPPED = """
import resource, sys, pandas
from topo_motion.errors import LimitError
from topo_motion.recordings.reading import read
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 700_000_000,) * 2)
for path in sys.argv[1:]:
    try:
        print(len(read(path)))
    except LimitError:
        print("refused")
"""


def test_wide_lines_are_refused_or_read_under_a_cap_on_memory(tmp_path):
    rows = [f"{n / 10},{n},{n % 7}\n" for n in range(60_000)]
    paths = []
    for place, cells in [(0, 2_000_000), (900, 2_000_000), (50_000, 11_000), (900, 9_000)]:
        paths.append(tmp_path / f"{place}-{cells}.csv")
        wide = "0," * cells + "\n"
        paths[-1].write_text("".join(["t,x,y\n", *rows[:place], wide, *rows[place:]]))
    printed = subprocess.check_output([sys.executable, "-c", CAPPED, *paths], text=True)
    assert printed.split() == ["refused"] * 3 + ["60001"]
    with pytest.raises(LimitError, match="limit of 10,000 cells"):
        read(paths[2])
