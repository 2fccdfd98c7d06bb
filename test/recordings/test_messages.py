"""Vendors' messages, named fields, statuses, and a robot's map beside its fixes."""

import sqlite3
import struct
from pathlib import Path

import numpy as np
import pytest
from mcap.writer import CompressionType, Writer
from recordings.advice import advised
from recordings.bag_making import ROS2, make, write
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

import topo_motion as tm
from topo_motion.errors import ReadError
from topo_motion.recordings.reading import read

T = 500 + np.arange(300) / 10
XY = np.c_[80 * np.cos(T / 5), 40 * np.sin(T / 5)]
XYZ = np.c_[XY, 0 * T]
DEGREES = tm.Projection("enu", (43.8, -79.4)).to_geodetic(XY).round(7)
FIXES = np.c_[DEGREES, 90 + 0 * T]
IN_MAP = Rotation.from_euler("z", 0.7).apply(XYZ) + np.array([150, -160, 0])


def check(recording, rows=slice(None)):
    found = recording.projection.to_geodetic(recording.positions)
    np.testing.assert_allclose(found, DEGREES[rows], atol=1e-7, rtol=0)
    np.testing.assert_allclose(np.diff(recording.t), np.diff(T[rows]), atol=1e-5)


def custom(path, definition, values, storage="mcap", parts=None):
    """A bag of acme/Fix. `values(i)` are its fields; a dictionary stands for acme/Part."""
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(parts or "int8 unused", "acme/msg/Part"))
    store.register(get_types_from_msg(definition.replace(";", "\n"), "acme/msg/Fix"))
    kind, part = store.types["acme/msg/Fix"], store.types["acme/msg/Part"]
    fields = ([part(**v) if isinstance(v, dict) else v for v in values(i)] for i in range(len(T)))
    return write(path, [("/gnss", kind(*row)) for row in fields], storage, store=store)


def e7(i):
    return [round(value * 1e7) for value in DEGREES[i]]


# Each marks its first ten fixes as bad, in its maker's way. The layouts are abridged.
VENDORS = {
    "GPSFix": (
        "Part status;float64 latitude;float64 longitude;float64 altitude",
        lambda i: [{"status": -(i < 10), "prn": np.arange(i % 5, dtype=np.int32)}, *FIXES[i]],
        "int32[] prn\nint16 status",
    ),
    "u-blox": (
        "uint32 i_tow;uint8 fix_type;int32 lon;int32 lat;int32 height",
        lambda i: [7000 + 100 * i, 1 if i < 10 else 3, *e7(i)[::-1], 90_000],
        None,
    ),
    "NovAtel": (
        "Part sol_status;float64 lat;float64 lon;float64 hgt;float32 lat_stdev",
        lambda i: [{"status": int(i < 10)}, *FIXES[i], 0.1],
        "uint32 status",
    ),
    "PX4": (
        "uint64 timestamp;float64 latitude_deg;float64 longitude_deg;float64 altitude_msl_m;"
        "uint8 fix_type",
        lambda i: [100_000 * i, *FIXES[i], 6 * (i >= 10)],
        None,
    ),
    "nested": (
        "Part position;bool lat_lon_valid",
        lambda i: [dict(zip(["lat", "lng", "alt"], FIXES[i], strict=True)), i >= 10],
        "float64 lat\nfloat64 lng\nfloat64 alt",
    ),
    "NMEA": (
        "float64 lat;float64 lon;string lat_dir;string lon_dir;uint32 gps_qual;float32 alt",
        lambda i: [*np.abs(DEGREES[i]), "N", "W", 6 if i < 10 else 1, 90.0],
        None,
    ),
}


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
@pytest.mark.parametrize("vendor", VENDORS)
def test_any_message_with_a_latitude_and_a_longitude(tmp_path, vendor, storage):
    definition, values, parts = VENDORS[vendor]
    bag = custom(tmp_path / "bag", definition, values, storage, parts)
    recording = read(bag, dimensions=3)
    check(recording, slice(10, None))
    assert recording.projection.datum[2] == pytest.approx(90)
    assert sum(recording.dropped.values()) == 10
    check(read(bag, ignore_status=True))


def test_the_fields_of_any_other_message_can_be_named(tmp_path):
    bag = custom(
        tmp_path / "bag",
        "string name;float64[] data;int64 tick;Part p",
        lambda i: ["ab"[i % 2], DEGREES[i], 5 + 100 * i, {"e": 100 * XY[i, 0], "s": -XY[i, 1]}],
        parts="float64 e\nfloat64 s",
    )
    with pytest.raises(ReadError, match=r"/gnss \(acme/Fix\).*--fields"):
        read(bag)
    with pytest.raises(ReadError, match=r"--fields .* from: name, data\[0\].*p\.e, p\.s"):
        read(bag, topic="/gnss")
    check(read(bag, fields="time=tick,lat=data[0],lon=data[1][deg]"))
    np.testing.assert_allclose(read(bag, fields={"x": "p.e[cm]", "y": "-s"}).positions, XY)
    assert len(read(bag, fields="x=e,y=s,id=name").by_vehicle()) == 2
    with pytest.raises(ReadError, match="name is not a number"):
        read(bag, fields="x=name,y=s")


def test_radians_are_not_taken_for_degrees(tmp_path):
    radians = np.radians(DEGREES)
    bag = custom(tmp_path / "bag", "float64 latitude;float64 longitude", lambda i: radians[i])
    check(read(bag, **advised(bag, "not degrees")[0]))


def test_a_type_that_the_bag_does_not_define(tmp_path):
    bag = custom(tmp_path / "bag", *VENDORS["PX4"][:2], "sqlite3")
    database = sqlite3.connect(next(bag.glob("*.db3")))
    database.executescript("DROP TABLE message_definitions")
    database.close()
    with pytest.raises(ReadError, match=r"does not define acme/Fix.*ros2 bag convert"):
        read(bag, topic="/gnss")


def test_fixes_that_cannot_be_decoded_are_named_beside_odometry(tmp_path):
    bag = write(tmp_path / "bag", [*rows("/odom", make.odometry, XYZ), ("/gps", b"?")], "sqlite3")
    database = sqlite3.connect(next(bag.glob("*.db3")))
    database.executescript("UPDATE topics SET type = 'gps_msgs/msg/GPSFix' WHERE name = '/gps'")
    database.close()
    assert read(bag).notes == ("/gps may hold fixes, but the bag does not define gps_msgs/GPSFix",)


def test_definitions_in_idl(tmp_path):
    bag = custom(tmp_path / "bag", "float64 lat;float64 lon", lambda i: DEGREES[i], "sqlite3")
    idl = "module acme { module msg { struct Fix { double lat; double lon; }; }; };"
    database = sqlite3.connect(next(bag.glob("*.db3")))
    database.execute(
        "UPDATE message_definitions SET encoding = 'ros2idl', encoded_message_definition = ?",
        [f"{'=' * 80}\nIDL: acme/msg/Fix\n{idl}\n"],
    )
    database.commit()
    database.close()
    check(read(bag))


def rows(topic, build, places, times=T, **options):
    return [(topic, build(t, p, **options)) for t, p in zip(times, places, strict=True)]


def in_turn(*topics):
    return [row for together in zip(*topics, strict=True) for row in together]


def test_a_status_or_covariance_that_is_always_bad_can_be_overridden(tmp_path):
    for name, fault in {"no fix": {"status": -1}, "too uncertain": {"variance": 1e12}}.items():
        bag = write(tmp_path / name, rows("/fix", make.fix, FIXES, **fault))
        with pytest.raises(ReadError, match=f"300 {name}.*--ignore-status"):
            read(bag)
        check(read(bag, ignore_status=True))
    check(read(write(tmp_path / "poor", rows("/fix", make.fix, FIXES, variance=900.0))))


def test_a_receiver_with_no_fix_gives_way_and_the_override_is_named(tmp_path):
    both = rows("/fix", make.fix, FIXES, status=-1), rows("/odom", make.odometry, XYZ)
    recording = read(write(tmp_path / "bag", in_turn(*both)))
    assert recording.frame_id == "odom"
    assert "--ignore-status" in recording.notes[0]


def test_degrees_in_odometry(tmp_path):
    bag = write(tmp_path / "bag", rows("/odom", make.odometry, FIXES[:, [1, 0, 2]], frame="world"))
    _, swapped, as_metres = advised(bag, "look like degrees")
    check(read(bag, **swapped))
    np.testing.assert_array_equal(read(bag, **as_metres).positions, DEGREES[:, ::-1])


@pytest.mark.parametrize("topic", ["/pose", "/tf"])
def test_camera_axes(tmp_path, topic):
    def build(t, xyz):
        return make.pose(t, xyz) if topic == "/pose" else make.tf(t, ("map", "camera", xyz))

    bag = write(tmp_path / "bag", rows(topic, build, XYZ[:, [0, 2, 1]]))
    np.testing.assert_allclose(read(bag, **advised(bag, "camera axes")[0]).positions, XY)


def test_vehicles_on_one_topic_are_told_apart_by_their_frames(tmp_path):
    vehicles = (rows("/odom", make.odometry, XYZ[::s], frame="map", child=f"r{s}") for s in (1, -1))
    first, second = read(write(tmp_path / "bag", in_turn(*vehicles))).by_vehicle()
    np.testing.assert_array_equal(first.positions, second.positions[::-1])


def test_two_publishers_that_cannot_be_told_apart(tmp_path):
    both = in_turn(rows("/pose", make.pose, XYZ), rows("/pose", make.pose, XYZ + 3))
    bag = write(tmp_path / "bag", both)
    assert len(read(bag, **advised(bag, "several sources")[-1])) == 600


def test_two_publishers_of_a_slow_transform(tmp_path):
    links = [make.tf(t, ("odom", "base_link", xyz)) for t, xyz in zip(T, XYZ, strict=True)]
    links += [make.tf(t, ("map", "odom", (9.0 * (i % 2), 0, 0))) for i, t in enumerate(T[::5])]
    bag = write(tmp_path / "bag", [("/tf", link) for link in links])
    np.testing.assert_allclose(read(bag, **advised(bag, "two publishers")[0]).positions, XY)


def test_full_rate_tf_is_preferred_to_a_sparse_localiser(tmp_path):
    def build(t, xyz):
        return make.tf(t, ("map", "odom", (0, t / 1000, 0)), ("odom", "base_link", xyz))

    for every, topic in ((20, "/tf:map.base_link"), (1, "/amcl_pose")):
        poses = rows("/amcl_pose", make.uncertain_pose, XYZ[::every], T[::every])
        assert topic in read(write(tmp_path / str(every), rows("/tf", build, XYZ) + poses)).source


@pytest.mark.parametrize("clock", [0, 18])
@pytest.mark.parametrize("topic", ["/odometry/global", "/tf"])
def test_poses_in_the_map_are_read_and_placed_by_the_fixes(tmp_path, topic, clock):
    def build(t, xyz):
        link = "map", "base_link", xyz
        return make.tf(t, link) if topic == "/tf" else make.odometry(t, xyz, "map")

    times = 500 + np.arange(300) / 5  # as they are logged
    both = in_turn(rows("/fix", make.fix, FIXES, times + clock), rows(topic, build, IN_MAP, times))
    recording = read(bag := write(tmp_path / "bag", both))
    np.testing.assert_allclose(recording.positions, IN_MAP[:, :2])
    # Another clock is known only through the times of logging, which here are 0.1 s apart.
    placed = recording.projection.to_local(*DEGREES.T)
    np.testing.assert_allclose(placed, IN_MAP[:, :2], atol=0.6 if clock else 0.05)
    assert recording.frame_id == "map"
    assert f"east is at {'' if clock else '40.1°'}" in recording.notes[0]
    assert read(bag, topic="/fix").projection.placement is None


def test_a_placed_model_serves_poses_and_fixes_after_saving(tmp_path):
    poses = rows("/pose", make.pose, IN_MAP)
    both = write(tmp_path / "both", in_turn(rows("/fix", make.fix, FIXES), poses))
    tm.learn(both).save(tmp_path / "model.topo")
    model = tm.load(tmp_path / "model.topo")
    assert model.frame_id == "map"
    assert model.contains(IN_MAP[:, :2]).mean() > 0.97
    assert model.contains(model.to_local(*DEGREES.T)).mean() > 0.97
    assert tm.evaluate(model, write(tmp_path / "poses", poses)).coverage > 0.97


def test_poses_that_do_not_match_the_fixes_need_a_choice(tmp_path):
    both = in_turn(rows("/fix", make.fix, FIXES), rows("/pose", make.pose, XYZ[:, [1, 0, 2]]))
    bag = write(tmp_path / "bag", both)
    check(read(bag, **advised(bag, "do not match")[0]))


def test_bags_in_odom_are_merged_only_if_the_user_says_so(tmp_path):
    bags = [write(tmp_path / name, rows("/odom", make.odometry, XYZ)) for name in "ab"]
    with pytest.raises(tm.InputError, match=r"starts anew.*--frame map"):
        tm.learn(bags)
    assert tm.learn(bags, frame="map").frame_id == "map"


def write_mcap(path, **options):
    with Path(path).open("wb") as stream:
        writer = Writer(stream, chunk_size=2000, **options)
        writer.start("")
        writer.register_channel("/log", "json", writer.register_schema("Log", "jsonschema", b"{}"))
        kind = "geometry_msgs/msg/PoseStamped"
        channel = writer.register_channel("/p", "cdr", writer.register_schema(kind, "ros2msg", b""))
        for n, (_, pose) in enumerate(rows("/p", make.pose, XYZ)):
            writer.add_message(channel, n, bytes(ROS2.serialize_cdr(pose, kind)), n)
            writer.add_message(channel - 1, n, b"{}", n)
        writer.finish()
    return path


@pytest.mark.parametrize("options", [{}, {"use_chunking": False}, {"use_statistics": False}])
def test_mcap_of_another_writer(tmp_path, options):
    recording = read(write_mcap(tmp_path / "a.mcap", compression=CompressionType.LZ4, **options))
    np.testing.assert_array_equal(recording.positions, XY)
    assert not recording.notes


@pytest.mark.parametrize("indexed", [True, False])
def test_an_uncompressed_chunk_with_a_wrong_checksum_is_skipped(tmp_path, indexed):
    file = write_mcap(tmp_path / "a.mcap", compression=CompressionType.NONE)
    data = file.read_bytes().replace(struct.pack("<d", XY[150, 0]), struct.pack("<d", 999.0))
    file.write_bytes(data if indexed else data[:-20])
    recording = read(file)
    assert 270 < len(recording) < 300
    assert recording.positions.max() <= 80
    assert "damaged chunk" in recording.notes[0]


def write_ulog(path, fix_type):
    def record(kind, body):
        return struct.pack("<HB", len(body), ord(kind)) + body

    data = b"ULog\x01\x12\x35\x01" + bytes(8)
    data += record("F", b"sensor_gps:uint64_t timestamp;int32_t lat;int32_t lon;uint8_t fix_type;")
    data += record("F", b"vehicle_local_position:uint64_t timestamp;float x;float y;float z;")
    data += record("A", b"\0\0\0sensor_gps") + record("A", b"\0\1\0vehicle_local_position")
    for i, (east, north) in enumerate(XY):
        data += record("D", struct.pack("<HQiiB", 0, 10**6 + 10**5 * i, *e7(i), fix_type))
        data += record("D", struct.pack("<HQfff", 1, 10**6 + 10**5 * i, north, east, -5))
    path.write_bytes(data)
    return path


def test_ulog_outdoors_and_indoors(tmp_path):
    check(read(write_ulog(tmp_path / "out.ulg", 3)))
    indoors = read(write_ulog(tmp_path / "in.ulg", 0), dimensions=3)
    np.testing.assert_allclose(indoors.positions, np.c_[XY, 5 + 0 * T], atol=1e-4)
    with pytest.raises(ReadError, match="no messages on wind"):
        read(tmp_path / "in.ulg", topic="wind")
