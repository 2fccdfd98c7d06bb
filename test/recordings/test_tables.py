from datetime import datetime, timedelta

import numpy as np
import pytest

from topo_motion.errors import InputError, ReadError
from topo_motion.recordings.reading import read

T = np.arange(40) / 10
XY = np.c_[1200.25 + 15 * T, -3 + 1.25 * T**2].round(4)
DEGREES = np.c_[48.1 + 1e-4 * T, -11.5 - 1e-4 * T**2].round(7)


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "log").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read(tmp_path / "log", **options)

    return load


def lines(*columns, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def check(recording):
    np.testing.assert_allclose(recording.t - recording.t[0], T, atol=1e-4)
    if recording.projection is None:
        np.testing.assert_allclose(recording.positions, XY, atol=1e-9)
    else:
        found = recording.projection.to_geodetic(recording.positions)
        np.testing.assert_allclose(found, DEGREES, atol=2e-7, rtol=0)


def test_hemispheres_in_columns_of_their_own(load):
    lat, lon = np.abs(DEGREES).T
    check(load("t,lat,N/S,lon,E/W\n" + lines(T, lat, "N" * 40, lon, "W" * 40)))


def test_degrees_and_minutes_run_together(load):
    whole = np.trunc(DEGREES)
    text = "t,lat,lon\n" + lines(T, *(100 * whole + 60 * (DEGREES - whole)).T)
    with pytest.raises(ReadError, match=r"lat\[ddmm\]"):
        load(text)
    check(load(text, columns="lat=lat[ddmm],lon=lon[ddmm]"))


def test_whole_seconds_of_a_slow_robot_are_not_milliseconds(load):
    t = np.arange(0, 600, 2)
    assert load("t,x,y\n" + lines(t, 5 * np.cos(t / 100), 5 * np.sin(t / 100))).t[1] == 2


ROWS = lines(T, *XY.T)
CLEAN = "t,x,y\n" + ROWS
SAVED = {
    "clean": CLEAN,
    "an inch sign before a stray quote": "t,x,y,a,b\n"
    + lines(T, *XY.T, ['5" pipe,"cone', ","] * 20),
    "titles like angles": "t,x,y,E1 CHT1,E1 CHT2\n" + lines(T, *XY.T, T, T),
    "semicolons in a cell": "t,x,y,satellites\n" + lines(T, *XY.T, ["25-00;#14-35;#31-16"] * 40),
    "a stray quote": CLEAN.replace("\n2.0,", '\n"2.0,'),
    "stray quotes in notes": "t,x,y,note\n"
    + lines(T, *XY.T, ["ok", '"cone', "ok", '"cone', '5" pipe', "ok", '"a, b', 'end"'] * 5),
    "stray quotes among good ones": "note,t,x,y\n"
    + lines(['"5" pipe"', '"a,b"'] * 20, *([f'"{v}"' for v in c] for c in (T, *XY.T))),
    "a note of several lines first": "note,t,x,y\n" + lines(["", '"one\ntwo, 3"'] * 20, T, *XY.T),
    "a comment that names more": "# timestamp(s) tx ty tz c1 c2\n"
    + lines(T, *XY.T, 0 * T, separator=" "),
    "camel case": "loggingTime(txt),locationLatitude(WGS84),locationLongitude(WGS84)\n"
    + lines(T, *DEGREES.T),
    "message fields": "Time,gps.latitude.data,gps.longitude.data\n" + lines(T, *DEGREES.T),
    "a home beside the place": "t,home_lat,home_lon,drone_lat,drone_lon\n"
    + lines(T, 48 + 0 * T, 11 + 0 * T, *DEGREES.T),
    "units above": "#min, cm, ft\nLcl Time, X, Y\n"
    + lines(T / 60, 100 * XY[:, 0], XY[:, 1] / 0.3048, separator=", "),
    "metadata above": "name,start time,lat,lon,laps\nRing,10:00,48.0,11.0,3\n\n" + CLEAN,
    "metadata as wide": "time,lat,lon\n5,48.0,11.0\n\nt,x,y\n" + ROWS,
    "FIT's semicircles": "timestamp,position_lat,position_long\n"
    + lines(T, *(DEGREES * 2**31 / 180).round().T),
    "an id that numbers rows": "id,t,x,y\n" + lines(range(40), T, *XY.T),
    "an id that cycles": "id,t,x,y\n" + lines([1, 2] * 20, T, *XY.T),
    "no header": ROWS,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": "t (s)  x (m)\ty (m)\n" + ROWS.replace(",", "   ").replace("\n", " \n  "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas, no header": ROWS.replace(",", ";").replace(".", ","),
    "quoted decimal commas": "t,x,y\n"
    + lines(*([f'"{v}"'.replace(".", ",") for v in c] for c in (T, *XY.T))),
    "grouped digits": "t;x;y\n" + lines(T, [f"{x:,}" for x in XY[:, 0]], XY[:, 1], separator=";"),
    "accounting": "t,x,y\n" + lines(T, XY[:, 0], [f"({-y})" if y < 0 else y for y in XY[:, 1]]),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "latin-1": ("Café, 20 °C\n" + CLEAN).encode("latin-1"),
    "title": 'Session,"Monday, wet"\nSplits,87.2,175.3\n\n,,\nTIME, X , Y\ns,m,m\n' + ROWS,
    "comment header": "# by a logger\n# time(s),x(m),y(m)\n" + ROWS,
    "comments among rows": CLEAN.replace("\n1.0,", "\n# 0.95,7,7\n\n,,\nt,x,y\n1.0,"),
    "ragged": CLEAN.replace("\n0.1,", ",,\n0.1,").replace("\n2.0,", ',"a\nnote",5\n2.0,'),
    "sparse": "t,x,y,rpm\n" + ROWS.replace("\n", ",\n9,,,3000\n"),
    "long wait for a fix": "t,x,y\n" + "0,,\n" * 900 + ROWS,
    "footer": CLEAN + "Total,,\n",
    "zeros after a power cut": CLEAN + "\0" * 5000,
    "newest first": "t,x,y\n" + "".join(reversed(ROWS.splitlines(True))),
    "other order": "note,Northing,Easting,Seconds\n" + lines(["Lap #1"] * 40, *XY.T[::-1], T),
    "units": "time_ms,pos_x [mm],Y (ft)\n" + lines(1000 * T, 1000 * XY[:, 0], XY[:, 1] / 0.3048),
    "unit row": "Time,X,Y\nmin,cm,km\n" + lines(T / 60, 100 * XY[:, 0], XY[:, 1] / 1000),
    "tum": lines(T + 1.3e9, *XY.T, T, 0 * T, 0 * T, 0.6 + 0 * T, 0.8 + 0 * T, separator=" "),
    "tum header": "# timestamp tx ty tz qx qy qz qw\n"
    + lines(T, *XY.T, T, T, T, T, T, separator=" "),
    "rostopic": "%time,field.pose.orientation.x,field.pose.position.x,field.pose.position.y\n"
    + lines([1700000000 * 10**9 + i * 10**8 for i in range(40)], T, *XY.T),
    "stamp halves": "header.stamp.sec,header.stamp.nanosec,x,y\n"
    + lines(np.arange(40) // 10, np.arange(40) % 10 * 10**8, *XY.T),
    "geodetic": "Time,Lat (g),GPS Latitude (°),GPS_Long\n" + lines(T, T, *DEGREES.T),
    "date and time under one title": "%  GPST  latitude(deg) longitude(deg)\n"
    + lines([f"2024/03/04 10:00:0{t}" for t in T], *DEGREES.T, separator="  "),
    "prefixes": "sim_time,std_x (m),p_RS_x [m],ego_y\n" + lines(T, T, *XY.T),
    "radians": "t,lat_rad,lon_rad\n" + lines(T, *np.radians(DEGREES).T),
    "logger cells": '"Utc"|"ms"|0|0|1,"Latitude"|"Degrees"|0|0|1,"Longitude"|"Degrees"|0|0|1\n'
    + lines(1000 * T, *DEGREES.T),
    "hemispheres": "t,LATITUDE N/S,LONGITUDE E/W\n"
    + lines(
        T,
        [f"48°06'{(lat - 48.1) * 3600:.4f}″N" for lat in DEGREES[:, 0]],
        [f"{-lon}W" for lon in DEGREES[:, 1]],
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(load, name):
    check(load(SAVED[name]))


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%d %H:%M:%S.%f-05:00",
        "%Y%m%dT%H%M%S.%f",
        "%Y-%m-%d_%H-%M-%S.%f",
        "%d/%m/%Y %H:%M:%S.%f",
        "%m/%d/%Y %I:%M:%S.%f %p",
        "%d.%m.%y %H:%M:%S,%f",
        "%d-%b-%Y %H:%M:%S:%f",
        "%a %b %d %H:%M:%S.%f UTC %Y",
        "%H:%M:%S.%f",
        "%M:%S.%f",
        "%H%M%S.%f",
    ],
)
@pytest.mark.parametrize("day", [datetime(2024, 3, 5), datetime(2024, 2, 1), datetime(2025, 1, 1)])
def test_clocks_across_midnight(load, spelling, day):
    stamps = [(day + timedelta(seconds=t - 2)).strftime(spelling) for t in T]
    check(load("time;x;y\n" + lines(stamps, *XY.T, separator=";")))


def test_dates_tell_days_apart_and_zones_count(load):
    text = (
        "Date,Time,x,y\n01/02/2024,10:00:00,0,0\n01/02/2024,10:00:01,1,0\n02/02/2024,11:00:01,2,0"
    )
    np.testing.assert_array_equal(np.diff(load(text).t), [1, 25 * 3600])
    text = "time,x,y\n2024-03-31T01:59:59+01:00,0,0\n2024-03-31T03:00:00+02:00,1,0\n"
    np.testing.assert_array_equal(load(text).t, [1711846799, 1711846800])


@pytest.mark.parametrize(
    "stamps",
    [
        *(np.round((1.7e9 + T) * scale).astype(int) for scale in (1e3, 1e6, 1e9)),
        *(np.round((1200 + T) * scale).astype(int) for scale in (1e3, 1e6, 1e9)),
        1.7e9 + T,
        45_000.5 + T / 86_400,
        (86_398 + T) % 86_400,
    ],
)
def test_the_unit_of_bare_numbers_is_inferred(load, stamps):
    check(load("timestamp,x,y\n" + lines(stamps, *XY.T)))


def test_whole_seconds_far_apart_are_not_milliseconds(load):
    np.testing.assert_array_equal(np.diff(load("t,x,y\n" + lines(T * 50, T * 150, T)).t).round(), 5)


def test_the_clock_that_fits_the_motion_is_chosen(load):
    taken = np.cumsum(np.tile([100, 100, 200], 20))
    text = "Interval (ms),Utc (ms),x,y\n" + lines(133 * np.arange(60), taken, taken / 50, 0 * taken)
    np.testing.assert_allclose(load(text).t, taken / 1000)
    check(load("Time,Elapsed,x,y\n" + lines(T.astype(int), T, *XY.T)))


def test_columns_by_title_number_and_unit(load):
    text = "when,a,b\n" + lines(T / 60, *(DEGREES * 1e7).round().astype(int).T)
    check(load(text, columns="time=When[min], lat=a[degE7], lon=3[degE7]"))
    check(load("when,a,b\n" + ROWS, columns={"t": "when", "x": 2, "y": "B"}))
    check(load(lines(*DEGREES.T[::-1], T), columns="lon=1,lat=2,time=3"))
    check(load("t,lat,lon,x,y\n" + lines(T, T, T, *XY.T), columns="x=x,y=y"))
    with pytest.raises(InputError, match="ROLE=TITLE"):
        load(CLEAN, columns="when=t")


def test_velocities_come_in_metres_a_second(load):
    recording = load("t,x,y,vx (km/h),vy (km/h)\n" + lines(T, *XY.T, 36 + 0 * T, 3.6 * T))
    np.testing.assert_allclose(recording.velocities, np.c_[10 + 0 * T, T])
    recording = load("t,lat,lon,Speed (kn),Course\n" + lines(T, *DEGREES.T, 36 + 0 * T, 90 + 0 * T))
    np.testing.assert_allclose(recording.velocities, [[18.52, 0]] * 40, atol=1e-3)


def test_of_two_speeds_the_one_beside_the_position_is_taken(load):
    rows = lines(0 * T, T, 90 + 0 * T, 7 + 0 * T, *DEGREES.T)
    recording = load("speed,t,bearing,speed,lat,lon\n" + rows)
    np.testing.assert_allclose(recording.velocities, [[7, 0]] * 40, atol=1e-3)


def test_dropped_rows_are_counted(load):
    text = "t,lat,lon,fix\n0,0,0,3\n0,48,8,0\n0,n/a,8,3\n?,48,8,3\n0,91,8,3\n"
    recording = load(text + lines(T, *DEGREES.T, [3] * 40))
    check(recording)
    reasons = ["at (0, 0)", "no fix", "no position in the row", "not a number", "out of range"]
    assert recording.dropped == dict.fromkeys(reasons, 1)


def test_decimal_commas_that_start_late(load):
    rows = lines(np.arange(40) * 100, *XY.round(3).T, separator=";").replace(".", ",")
    recording = load("t (ms);x;y\n" + "0;0;0\n" * 800 + rows)
    np.testing.assert_allclose(recording.positions[800:], XY.round(3))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("t,x,y\n", "no rows of numbers"),
        ("Dear reader,\nthis is no log.\n", "no rows of numbers"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        (b"PK\x03\x04rest", "unzip it first"),
        (bytes(range(256)) * 9, "unknown format"),
        ('{"t": [1, 2, 3]}', "unknown format"),
        ("x;y\n" + lines(*XY.T, separator=";"), "which column holds the time"),
        ("Time [1/100 s],x,y\n" + ROWS, "unknown unit"),
        ("t,x (dm),y (dm)\n" + ROWS, "unknown unit"),
        ("t,a,b\n" + ROWS, "--columns.*from: t, a, b"),
        ("t,x,y\n" + ROWS.replace(".", ","), "does not match the number of cells"),
        ("the t x y\n" + ROWS.replace(",", " "), "does not match the number of cells"),
        (lines(T, *DEGREES.T), "look like degrees.*lat=2,lon=3"),
        (lines(T, T, T, *XY.T), "no header"),
        ("t,lat,lon\n" + lines(T, *(DEGREES * 1e7).T), "not degrees"),
        ("t,a_lat,a_lon,b_lat,b_lon\n" + lines(T, T, T, T, T), "a_lat and b_lat could each be"),
        ("t,x,y\n" + lines(["soon"] * 40, *XY.T), "cannot read t as a time"),
        ("t,lat,lon\n" + lines(T, 0 * T, 0 * T), r"40 at \(0, 0\)"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_bad_tables_get_one_line_with_the_cause(load, text, message):
    with pytest.raises(ReadError, match=message) as caught:
        load(text)
    assert "\n" not in str(caught.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ReadError, match=r"absent\.csv: No such file"):
        read(tmp_path / "absent.csv")


def test_seconds_with_long_gaps_are_not_taken_for_hhmmss(load):
    t = np.r_[0:50:0.5, 105:155:0.5, 210:255:0.5]
    assert np.ptp(load("t,x,y\n" + lines(t, 2 * t, t)).t) == 254.5


def test_a_fix_type_of_one_among_higher_ones_is_no_fix(load):
    kinds = np.where(T < 0.5, 1, 3)
    assert len(load("t,lat,lon,fix_type\n" + lines(T, *DEGREES.T, kinds))) == 35
