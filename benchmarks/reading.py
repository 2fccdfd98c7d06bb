"""Reading simulated logs: bags against a plain rosbags loop, and text against plain parsers."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import xor
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from rosbags import rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from benchmarks.harness import Row, best_of
from topo_motion.recordings.reading import read
from topo_motion.recordings.simulation import simulate_laps

STORE = get_typestore(Stores.ROS2_HUMBLE)
FIXES_A_LAP = 496
CSV_GOAL = 0.5  # of the speed of pandas, which neither checks nor projects
PEAK_MEMORY = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def run(quick: bool) -> Iterator[Row]:
    images, many = (100, 20_000) if quick else (1000, 200_000)
    for storage in ("mcap", "sqlite3"):
        for work, poses, megabytes, goal in (
            (f"{images} MB {storage} bag, mostly images", 10 * images, images, 1.0),
            (f"{storage} bag of 5,000 poses", 5000, 0, 1.0),
            (f"{storage} bag of {many:,} poses", many, 0, 1.0),
        ):
            with tempfile.TemporaryDirectory() as folder:
                bag = _write_bag(Path(folder, "bag"), storage, poses, megabytes)
                assert np.array_equal(read(bag).positions, _rosbags_loop(bag)[:, 1:])
                ours, peer = best_of(partial(read, bag), 3), best_of(partial(_rosbags_loop, bag), 3)
                yield Row(f"Read a {work}", ours, "rosbags loop", peer, least_ratio=goal)
                if megabytes:
                    peak = int(_fresh_process(bag, PEAK_MEMORY)) / 1024
                    yield Row(f"Peak memory, {work}", peak, ceiling=200, unit="MB")
    for name, (write, peer_name, parse) in TEXTS.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "log")
            path.write_text(write(*_fixes(10 * FIXES_A_LAP)))
            fresh = best_of(partial(_fresh_process, path), 3)
            yield Row(f"Read ten laps of {name} in a fresh process", fresh, ceiling=1.0)
            path.write_text(write(*_fixes(many)))
            ours, peer = best_of(partial(read, path), 3), best_of(partial(parse, path), 3)
            # A small table is mostly the few milliseconds of finding its layout.
            goal = CSV_GOAL if name == "CSV" and not quick else None
            yield Row(f"Read and project {many:,} fixes of {name}", ours, peer_name, peer, goal)


def _write_bag(path: Path, storage: str, poses: int, megabytes: int) -> Path:
    def new(kind: str, *fields: object) -> object:
        return STORE.types[kind.replace("/", "/msg/")](*fields)

    pixels = np.random.default_rng(0).integers(256, size=10**6, dtype=np.uint8)
    positions = simulate_laps(laps=poses / FIXES_A_LAP + 1).positions[:poses]
    level = new("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0)
    plugin = rosbag2.StoragePlugin[storage.upper()]
    with rosbag2.Writer(path, version=8, storage_plugin=plugin) as writer:
        pose = writer.add_connection("/pose", "geometry_msgs/msg/PoseStamped", typestore=STORE)
        camera = writer.add_connection("/camera", "sensor_msgs/msg/Image", typestore=STORE)
        for i, (x, y) in enumerate(positions.tolist()):
            stamp = (10 + i) * 10**8
            time = new("builtin_interfaces/Time", *divmod(stamp, 10**9))
            header = new("std_msgs/Header", time, "map")
            place = new("geometry_msgs/Pose", new("geometry_msgs/Point", x, y, 0.0), level)
            message = new("geometry_msgs/PoseStamped", header, place)
            writer.write(pose, stamp, STORE.serialize_cdr(message, pose.msgtype))
            if megabytes and i % (poses // megabytes) == 0:
                image = new("sensor_msgs/Image", header, 1000, 1000, "mono8", 0, 1000, pixels)
                writer.write(camera, stamp, STORE.serialize_cdr(image, camera.msgtype))
    return path


def _rosbags_loop(path: Path) -> np.ndarray:
    rows = []
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages(reader.topics["/pose"].connections):
            message = reader.deserialize(data, connection.msgtype)
            stamp, point = message.header.stamp, message.pose.position
            rows.append((stamp.sec + stamp.nanosec / 1e9, point.x, point.y))
    return np.array(rows)


def _fresh_process(path: Path, then: str = "") -> str:
    code = f"import sys; from topo_motion.recordings.reading import read; read(sys.argv[1]); {then}"
    return subprocess.check_output([sys.executable, "-c", code, path], text=True)


def _fixes(count: int) -> tuple[list[str], list[float], list[float]]:
    recording = simulate_laps(laps=count / FIXES_A_LAP + 1, datum=(48.2, 11.5))
    assert recording.projection is not None
    stamps = np.datetime64("2025-01-01") + np.arange(count) * np.timedelta64(100, "ms")
    lat, lon = recording.projection.to_geodetic(recording.positions[:count]).T
    return stamps.astype(str).tolist(), lat.tolist(), lon.tolist()


def _csv(stamps: list[str], lat: list[float], lon: list[float]) -> str:
    rows = (f"{t},{a:.7f},{b:.7f}\n" for t, a, b in zip(stamps, lat, lon, strict=True))
    return "time,lat,lon\n" + "".join(rows)


def _gpx(stamps: list[str], lat: list[float], lon: list[float]) -> str:
    points = (
        f'<trkpt lat="{a:.7f}" lon="{b:.7f}"><time>{t}Z</time></trkpt>\n'
        for t, a, b in zip(stamps, lat, lon, strict=True)
    )
    return f"<gpx><trk><trkseg>{''.join(points)}</trkseg></trk></gpx>"


def _nmea(stamps: list[str], lat: list[float], lon: list[float]) -> str:
    bodies = (
        f"GPRMC,{t[11:].replace(':', '')},A,48{a % 1 * 60:08.5f},N,011{b % 1 * 60:08.5f},E,,,010125"
        for t, a, b in zip(stamps, lat, lon, strict=True)
    )
    return "".join(f"${body}*{reduce(xor, body.encode()):02X}\n" for body in bodies)


def _element_tree_loop(path: Path) -> object:
    return [
        (np.datetime64(point.findtext("time", "")[:-1]), *map(float, point.attrib.values()))
        for point in ElementTree.parse(path).iter("trkpt")
    ]


def _nmea_loop(path: Path) -> object:
    rows = []
    for line in path.read_bytes().splitlines():
        body, checksum = line[1:].split(b"*")
        if reduce(xor, body) == int(checksum, 16):
            rows.append([float(field) for field in body.split(b",")[1:6:2]])
    return np.array(rows)


TEXTS: dict[str, tuple[Callable[..., str], str, Callable[[Path], object]]] = {
    "CSV": (_csv, "pandas.read_csv, unprojected", partial(pd.read_csv, parse_dates=["time"])),
    "GPX": (_gpx, "ElementTree loop, unprojected", _element_tree_loop),
    "NMEA": (_nmea, "Python loop, unprojected", _nmea_loop),
}
