import json
from datetime import datetime, timezone
from functools import reduce

import numpy as np
import pytest
from scipy.spatial import cKDTree

from topo_motion.errors import ReadError
from topo_motion.recordings.reading import expand, read
from topo_motion.recordings.text import nmea

NEW_YEAR = datetime(2025, 1, 1, tzinfo=timezone.utc).timestamp()


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "log.txt").write_text(text, encoding="utf-8")
        return read(tmp_path / "log.txt", **options)

    return load


def check(recording, degrees):
    found = recording.projection.to_geodetic(recording.positions)
    np.testing.assert_allclose(found, degrees, atol=1e-9, rtol=0)


def sentence(body):
    return f"${body}*{reduce(lambda a, b: a ^ b, body.encode()):02X}\r\n"


NMEA = "".join(
    [
        sentence("GPGSV,3,1,11,03,03,111,00"),
        sentence("GPRMC,235958.00,V,,,,,,,311224,,,N"),
        sentence("GNRMC,235959.50,A,3330.0000,S,07036.0000,W,10.0,90.0,311224,,,A"),
        sentence("GNGGA,235959.50,3330.0000,S,07036.0000,W,1,08,1.0,500.0,M,0,M,,"),
        "12:00 > " + sentence("GLGGA,000000.00,3330.0060,S,07036.0000,W,2,08,1.0,502.0,M,0,M,,"),
        sentence("GPRMC,000000.25,A,3330.0000,S,07036.0000,W,1,1,010125,,,A").replace(
            "33", "34", 1
        ),
        "$GPRMC,000000.30,A,3330.0",
        sentence("GPRMC,000000.50,A,3330.0120,S,07036.0000,W,10.0,90.0,010125,,,A"),
        sentence("GPGGA,000001.00,3330.0120,S,07036.0000,W,0,00,,,M,,M,,"),
        sentence("GPGLL,3330.0180,S,07036.0000,W,000001.50,A,A"),
        sentence("PGRMC,A,218.8,100,,,,,,A,3,1,2,4,30"),
        sentence("GPRMC,000000.00,A,3330.0240,S,07036.0000,W,10.0,90.0,030125,,,A"),
    ]
)


@pytest.mark.parametrize("block", [1 << 20, 97])
def test_nmea(load, monkeypatch, block):
    monkeypatch.setattr(nmea, "_BLOCK", block)
    recording = load(NMEA)
    check(recording, [(-33.5 - i * 1e-4, -70.6) for i in range(5)])
    np.testing.assert_allclose(recording.t - NEW_YEAR, [-0.5, 0, 0.5, 1.5, 2 * 86_400], atol=1e-6)
    np.testing.assert_allclose(recording.velocities, [[18520 / 3600, 0]] * 5, atol=1e-4)
    assert recording.dropped == {"bad checksum": 2, "no fix": 2}


def test_nmea_heights_and_no_checksums(load):
    np.testing.assert_allclose(np.diff(load(NMEA, dimensions=3).positions[:, 2]), [2])
    check(load("$GPGGA,120000,4806.0,N,01130.0,E,1,08,1.0,5,M,0,M,,\n"), [(48.1, 11.5)])
    with pytest.raises(ReadError, match="no usable position"):
        load(sentence("GPGSV,3,1,11,03,03,111,00"))


def test_nmea_fixes_that_were_not_measured_are_dropped(load):
    place = "4806.0,N,01130.0,E"
    bodies = [f"GPGGA,12000{n},{place},{n},08,1.0,5,M,0,M,," for n in (4, 6, 7, 8)]
    bodies += [f"GPRMC,12001{n},A,{place},1,1,010125,,,{m},S" for n, m in enumerate("AEMS")]
    bodies += [f"GPGLL,{place},12002{n},A,{m}" for n, m in enumerate("DE")]
    bodies += [f"GNGNS,12003{n},{place},{m},08,1.0,5,0,," for n, m in enumerate(["NA", "EN", "NN"])]
    text = "".join(map(sentence, bodies))
    assert (load(text).t % 100).tolist() == [4, 10, 20, 30]
    assert load(text).dropped == {"no fix": 1, "estimated, manual or simulated": 8}
    assert len(load(text, ignore_status=True)) == len(bodies)


VBO = """File created on 31/12/2024 @ 23:59

[header]
time
velocity mph

[column names]
sats time lat long velocity heading height

[data]
012 235959.90 +02886.00000 -00690.00000 010.000 180.00 +0500.00
012 000000.00 +02886.00600 -00690.00000 010.000 180.00 +0501.00
012 000000.10 +028"""


@pytest.mark.parametrize("text", [VBO, VBO.upper().replace(".", ",").replace("\n", "\r\n")])
def test_vbo(load, text):
    recording = load(text, dimensions=3)
    check(recording, [(48.1, 11.5), (48.1001, 11.5)])
    np.testing.assert_allclose(np.diff(recording.t), [0.1])
    np.testing.assert_allclose(np.diff(recording.positions[:, 2]), [1])
    np.testing.assert_allclose(load(text).velocities, [[0, -4.4704]] * 2, atol=1e-4)


def test_vbo_speeds_in_other_units(load):
    velocities = load(VBO.replace("mph", "knots")).velocities
    np.testing.assert_allclose(velocities, [[0, -18520 / 3600]] * 2, atol=1e-4)
    assert load(VBO.replace("mph", "furlongs")).velocities is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VBO.split("[data]")[0], r"no \[data\]"),
        (VBO.split("012")[0], "it is empty"),
        (VBO.replace(" lat ", " rpm "), "lacks time, lat"),
    ],
)
def test_bad_vbo(load, text, message):
    with pytest.raises(ReadError, match=message):
        load(text)


GPX = """<?xml version="1.0"?>
<gpx xmlns="http://www.topografix.com/GPX/1/1"><metadata><time>2000-01-01T00:00:00Z</time></metadata>
<wpt lat="1" lon="1"><time>2000-01-01T00:00:00Z</time></wpt><trk><trkseg>
<trkpt lon="11.5" lat="48.1"><ele>5</ele><time>2024-12-31T23:59:59.5Z</time></trkpt>
<trkpt lat="48.2" lon="11.5"><time>2025-01-01T00:00:00Z</time><fix>none</fix></trkpt>
<trkpt lat="48.3" lon="11.5"/></trkseg><trkseg>
<trkpt lat="48.1001" lon="11.5"><time>
  2025-01-01T01:00:01+01:00 </time><extensions><a:time xmlns:a="a">7</a:time></extensions></trkpt>
</trkseg></trk></gpx>"""


@pytest.mark.parametrize("text", [GPX, GPX[:-20]])
def test_gpx(load, text):
    recording = load(text)
    check(recording, [(48.1, 11.5), (48.1001, 11.5)])
    np.testing.assert_allclose(recording.t - NEW_YEAR, [-0.5, 1])
    assert recording.dropped == {"no fix": 1, "not a number": 1}
    assert len(recording.notes) == (text != GPX)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GPX.replace("<gpx", '<!DOCTYPE gpx [<!ENTITY a "b">]><gpx'), "entities"),
        (GPX.replace("trkpt", "rtept"), "no track point has a time"),
        (GPX.replace("</wpt>", ""), "XML is broken"),
        (GPX.replace("</metadata>", "&"), "XML is broken"),
    ],
    ids=range(4),
)
def test_bad_gpx(load, text, message):
    with pytest.raises(ReadError, match=message):
        load(text)


def test_real_logs_pass_through_the_laps_of_independent_parsers(real_data):
    logs = real_data / "logs"
    recordings = {path: read(path) for path in expand(logs)}
    assert all(len(recording) > 100 for recording in recordings.values())
    for expected in json.loads((logs / "expected.json").read_text()):
        recording, lap = recordings[logs / expected["file"]], np.array(expected["lap"])
        lap = recording.projection.to_local(*lap.T) if recording.projection else lap
        distance, nearest = cKDTree(recording.positions).query(lap)
        assert distance.max() < 0.02
        fastest, slowest = expected["lap_seconds"]
        lap_seconds = np.median(np.diff(recording.t[nearest])) * len(lap)
        assert 0.7 * fastest < lap_seconds < 1.3 * slowest
