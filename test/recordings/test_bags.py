"""Bags are written, and decoded for comparison, by rosbags."""

import sqlite3
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from recordings.bag_making import ROS1, ROS2, Messages, make, write
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

from topo_motion.errors import ReadError, TopoMotionError, WriteError
from topo_motion.recordings.bag_writing import write_bag
from topo_motion.recordings.reading import expand, read
from topo_motion.recordings.simulation import simulate_laps

zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


def drive(count=60, maker=make):
    xyz = np.random.default_rng(count).normal(size=(count, 3))
    t = 100 + np.arange(count) / 10
    return t, xyz, [("/pose", maker.pose(*row)) for row in zip(t, xyz, strict=True)]


def storage_file(bag):
    return bag if bag.is_file() else next(f for f in bag.iterdir() if f.name != "metadata.yaml")


FORMS = [
    *[("mcap", mode) for mode in ("none", "file", "message", "storage")],
    *[("sqlite3", mode) for mode in ("none", "file", "message")],
    *[("ros1", mode) for mode in ("none", "bz2", "lz4")],
]


@pytest.mark.parametrize(("storage", "compression"), FORMS)
def test_every_form_by_every_path(tmp_path, storage, compression):
    t, xyz, rows = drive(300, Messages(ROS1 if storage == "ros1" else ROS2))
    bag = write(
        tmp_path / "a bag #1?" if storage != "sqlite3" else tmp_path / "b",
        rows,
        storage,
        compression,
    )

    def check(path):
        recording = read(path, dimensions=3)
        np.testing.assert_array_equal(recording.positions, xyz)
        np.testing.assert_allclose(recording.t, t, atol=1e-8, rtol=0)
        assert (recording.frame_id, recording.notes, recording.dropped) == ("map", (), {})

    check(bag)
    if bag.is_dir():
        metadata, before = bag / "metadata.yaml", sorted(bag.iterdir())
        check(metadata)
        check(storage_file(bag))
        assert sorted(bag.iterdir()) == before
        metadata.write_text(
            metadata.read_text().replace(f"identifier: {storage}", "identifier: ''")
        )
        check(bag)
        metadata.write_text("")
        check(bag)
        metadata.unlink()
        check(bag)
    check(storage_file(bag).rename(tmp_path / "no name ?#%41.bin"))


@pytest.mark.parametrize("kind", ["pose", "uncertain_pose", "odometry"])
@pytest.mark.parametrize(("storage", "little"), [("mcap", True), ("mcap", False), ("ros1", True)])
def test_fields_are_found_after_frame_names_of_any_length(tmp_path, kind, storage, little):
    t, xyz, _ = drive(5)
    build = getattr(Messages(ROS1 if storage == "ros1" else ROS2), kind)
    for length in range(10):
        rows = [("/p", build(*row, "f" * length)) for row in zip(t, xyz, strict=True)]
        recording = read(write(tmp_path / str(length), rows, storage, little_endian=little))
        np.testing.assert_array_equal(recording.positions, xyz[:, :2])
        assert recording.frame_id == "f" * length


def test_twist_is_turned_from_the_child_frame(tmp_path):
    t, xyz, _ = drive()
    turns, twist = Rotation.from_rotvec(xyz), (2.0, 0.3, -0.1)
    rows = [
        ("/odom", make.odometry(t[i], xyz[i], "odom", turns[i].as_quat(), twist, "b" * (i % 9)))
        for i in range(len(t))
    ]
    velocities = read(write(tmp_path / "bag", rows), dimensions=3).velocities
    np.testing.assert_allclose(velocities, turns.apply(twist), atol=1e-12)


def test_a_twist_never_filled_in_is_no_velocity(tmp_path):
    rows = [("/odom", make.odometry(1 + i, (i, 0, 0))) for i in range(5)]
    assert read(write(tmp_path / "bag", rows)).velocities is None


def test_nav_sat_fix_faults(tmp_path):
    places = [(0, 0, 0), (10, 10, 0), (np.nan, 8, 0), (48, 8, np.nan), (48.001, 8, np.nan)]
    rows = [
        ("/fix", make.fix(1 + i, place, "g" * i, status))
        for i, (place, status) in enumerate(zip(places, [0, -1, 0, -2, 2], strict=True))
    ]
    recording = read(write(tmp_path / "bag", rows))
    assert recording.dropped == {"no fix": 1, "not a number": 1, "at (0, 0)": 1}
    found = recording.projection.to_geodetic(recording.positions)
    np.testing.assert_allclose(found, [[48, 8], [48.001, 8]], atol=1e-9, rtol=0)
    with pytest.raises(ReadError, match="no heights"):
        read(write(tmp_path / "flat", rows[3:]), dimensions=3)


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        ([0, 0, 0], [500, 500.1, 500.2]),
        ([9, 0, 9.2], [9, 9.1, 9.2]),
        ([4] * 3, [500, 500.1, 500.2]),
    ],
)
def test_unset_stamps_take_the_time_of_logging(tmp_path, stamps, expected):
    rows = [("/pose", make.pose(t, (i, 0, 0))) for i, t in enumerate(stamps)]
    np.testing.assert_allclose(read(write(tmp_path / "bag", rows)).t, expected)


def test_damaged_messages_and_other_frames_are_counted(tmp_path):
    _, xyz, rows = drive()
    rows[5:5] = [("/pose", b"\0\1\0\0" + b"\xff" * 20), ("/pose", make.pose(1, xyz[0], "odom"))]
    recording = read(write(tmp_path / "bag", rows))
    assert recording.dropped == {"damaged message": 1, "in another frame": 1}
    np.testing.assert_array_equal(recording.positions, xyz[:, :2])


def test_humble_sqlite_without_definitions(tmp_path):
    _, xyz, rows = drive()
    file = storage_file(write(tmp_path / "bag", rows, "sqlite3"))
    database = sqlite3.connect(file)
    database.executescript("DROP TABLE message_definitions; DROP TABLE metadata; DROP TABLE schema")
    database.close()
    np.testing.assert_array_equal(read(file).positions, xyz[:, :2])


def test_rows_still_in_the_write_ahead_log_are_read(tmp_path):
    _, xyz, rows = drive()
    file = storage_file(write(tmp_path / "bag", rows, "sqlite3"))
    database = sqlite3.connect(file)
    database.executescript(
        "PRAGMA journal_mode=WAL; INSERT INTO messages SELECT NULL, topic_id, 1, data FROM messages"
    )
    assert len(read(file.parent)) == 2 * len(xyz)
    database.close()


def test_split_bag_in_order_with_missing_and_empty_parts(tmp_path):
    _, xyz, rows = drive(60)
    (bag := tmp_path / "bag").mkdir()
    for part in range(12):
        written = write(tmp_path / f"part{part}", rows[5 * part : 5 * part + 5])
        storage_file(written).rename(bag / f"run_{part}.mcap")
    np.testing.assert_array_equal(read(bag).positions, xyz[:, :2])
    (bag / "run_3.mcap").unlink()
    (bag / "run_12.mcap").touch()
    (bag / "run_11.mcap.zstd").write_bytes(zstd.compress((bag / "run_11.mcap").read_bytes()))
    recording = read(bag)
    assert len(recording) == 55
    assert "run_12.mcap" in recording.notes[0]
    assert "1 file(s) of this split bag are missing" in recording.notes


@pytest.mark.parametrize(("storage", "compression"), FORMS)
def test_a_cut_bag_gives_what_is_whole_and_says_so(tmp_path, storage, compression):
    _, xyz, rows = drive(
        12_000 if storage != "ros1" else 2000, Messages(ROS1 if storage == "ros1" else ROS2)
    )
    file = storage_file(write(tmp_path / "bag", rows, storage, compression))
    data = file.read_bytes()
    for share in (0.4, 0.7):
        file.write_bytes(data[: int(share * len(data))])
        recording = read(file)
        np.testing.assert_array_equal(recording.positions, xyz[: len(recording), :2])
        assert len(recording) > (share - 0.2) * len(xyz)
        assert "cut short" in recording.notes[0]


def test_a_tail_of_zeros_ends_an_mcap(tmp_path):
    _, xyz, rows = drive(300)
    file = storage_file(write(tmp_path / "bag", rows))
    data = file.read_bytes()
    file.write_bytes(data[: len(data) // 2].ljust(len(data), b"\0"))
    recording = read(file)
    np.testing.assert_array_equal(recording.positions[:-1], xyz[: len(recording) - 1, :2])
    assert len(recording) > 100
    assert "cut short" in recording.notes[0]


def test_a_damaged_chunk_costs_only_itself(tmp_path):
    _, xyz, rows = drive(2000, Messages(ROS1))
    file = write(tmp_path / "a.bag", rows, "ros1", "bz2")
    data = bytearray(file.read_bytes())
    at = data.index(b"BZh9", len(data) // 2) + 100
    data[at : at + 8] = bytes(8)
    file.write_bytes(data)
    recording = read(file)
    assert 1700 < len(recording) < 2000
    np.testing.assert_array_equal(recording.positions[-1], xyz[-1, :2])
    assert "damaged chunk" in recording.notes[0]


@pytest.mark.parametrize(("storage", "compression"), FORMS)
def test_any_damage_gives_a_recording_or_one_line(tmp_path, storage, compression):
    rows = drive(40, Messages(ROS1 if storage == "ros1" else ROS2))[2]
    file = storage_file(write(tmp_path / "bag", rows, storage, compression))
    data, rng = np.frombuffer(file.read_bytes(), np.uint8), np.random.default_rng(0)
    for trial in range(40):
        damaged = data[: rng.integers(len(data)) if trial % 2 else None].copy()
        damaged[rng.choice(np.flatnonzero(damaged), 5)] = rng.integers(256, size=5)
        file.write_bytes(damaged.tobytes())
        try:
            assert np.isfinite(read(file).positions).all()
        except TopoMotionError as error:
            assert "\n" not in str(error)


FIXES = ("fix", "front", "rear")


def topics(path, **builders):
    rows = [
        (f"/{name}", build(1 + i, (48 + i * 1e-4, 8, 0) if name in FIXES else (i / 10, 0, 0)))
        for i in range(12)
        for name, build in builders.items()
    ]
    return write(path, rows)


def test_the_topic_that_does_not_drift_is_chosen_and_named(tmp_path):
    bag = topics(tmp_path / "a", odom=make.odometry, fix=make.fix, pose=make.pose)
    assert read(bag).notes == ("chose topic /fix over /odom, /pose",)
    assert read(bag, topic="odom").source.endswith("(topic /odom)")
    bag = topics(tmp_path / "b", odom=make.odometry, goal_pose=make.pose, pose=make.pose)
    assert read(bag).source.endswith("(topic /pose)")
    bag = topics(tmp_path / "c", odom=make.odometry, fix=lambda *row: make.fix(*row, status=-1))
    assert read(bag).source.endswith("(topic /odom)")


def test_a_receiver_that_only_drifts_or_is_mostly_blind_gives_way(tmp_path):
    def chosen(name, degrees, seen=60):
        rows = [("/odom", make.odometry(1 + i, (2.0 * i, 0, 0))) for i in range(60)]
        places = [(48 + degrees * i, 8, 0) for i in range(60)]
        rows += [("/fix", make.fix(1 + i, p, status=-(i >= seen))) for i, p in enumerate(places)]
        return read(write(tmp_path / name, rows)).source.split()[-1]

    assert chosen("driving", 2e-5) == "/fix)"
    assert chosen("base", 3e-7) == chosen("indoors", 2e-5, seen=5) == "/odom)"


@pytest.mark.parametrize(("correction", "frame"), [(0.0, "odom"), (0.01, "map")])
def test_odometry_gives_way_to_a_localiser_that_corrects_it(tmp_path, correction, frame):
    rows = [("/odom", make.odometry(1 + i, (i, 0, 0))) for i in range(30)]
    for i in range(30):
        links = ("map", "odom", (0, correction * i, 0)), ("odom", "base_link", (i, 0, 0))
        rows.append(("/tf", make.tf(1 + i, *links)))
    assert read(write(tmp_path / "bag", rows)).frame_id == frame


def test_choices_are_listed_ready_to_paste(tmp_path):
    bag = topics(tmp_path / "a", front=make.fix, rear=make.fix)
    for topic in (None, "/middle"):
        with pytest.raises(ReadError, match=r"--topic /front \(NavSatFix, 12\), --topic /rear"):
            read(bag, topic=topic)
    with pytest.raises(ReadError, match=r"holds /chat \(std_msgs/String\)"):
        read(write(tmp_path / "b", [("/chat", make.new("std_msgs/String", "hello"))]))
    with pytest.raises(ReadError, match="no messages"):
        read(write(tmp_path / "c", []))


@pytest.mark.parametrize("storage", ["sqlite3", "ros1"])
def test_a_pose_is_composed_from_tf(tmp_path, storage):
    maker = Messages(ROS1 if storage == "ros1" else ROS2)
    left = np.array([0, 0, np.sqrt(0.5), np.sqrt(0.5)])
    rows = [("/tf_static", maker.tf(0, ("base_footprint", "base_link", (0.5, 0, 0))))]
    for i in range(21):
        wheel = ("base_link", "wheel", (0, 1, 0))
        rows.append(("/tf", maker.tf(10 + i, wheel, ("/odom", "base_footprint", (i, 0, 0), left))))
        if i and i % 2 == 0:  # a slower link, whose quaternion changes sign
            rows.append(("/tf", maker.tf(10 + i, ("map", "odom", (i, 0, 0), left * (i % 4 - 1)))))
    bag = write(tmp_path / "bag", rows, storage)
    recording, steps = read(bag), np.arange(21.0)
    np.testing.assert_allclose(recording.positions, np.c_[steps - 0.5, steps][2:], atol=1e-12)
    assert recording.frame_id == "map"
    assert recording.dropped == {"before the transforms were complete": 2}
    in_odom = read(bag, topic="/tf:odom.base_link").positions
    np.testing.assert_allclose(in_odom, np.c_[steps, 0.5 + 0 * steps], atol=1e-12)
    assert read(bag, topic="/tf:wheel").source.endswith("/tf:map.wheel)")
    with pytest.raises(ReadError, match=r"--topic /tf:map\.base_footprint"):
        read(bag, topic="/tf:map.mast")


def test_two_vehicles_in_tf_need_a_choice(tmp_path):
    rows = [
        ("/tf", make.tf(1 + i, *[("map", f"{robot}/base_link", (i, 0, 0)) for robot in "ab"]))
        for i in range(5)
    ]
    with pytest.raises(ReadError, match=r"--topic /tf:map\.a/base_link, --topic /tf:map\.b/"):
        read(write(tmp_path / "bag", rows))


def test_a_folder_of_logs_is_expanded_and_not_read_as_one(tmp_path):
    bag = write(tmp_path / "day 2" / "bag", drive()[2])
    for name in ("lap10.csv", "lap9.gpx", "README.txt", "photo.jpg", ".hidden.csv"):
        (tmp_path / name).write_text("t,x,y\n0,1,2\n")
    assert expand(tmp_path) == [tmp_path / "lap9.gpx", tmp_path / "lap10.csv", bag]
    assert expand(bag) == [bag]
    with pytest.raises(ReadError, match="holds 3 log"):
        read(tmp_path)
    storage_file(bag).unlink()
    with pytest.raises(ReadError, match=r"no \.mcap or \.db3"):
        read(bag)


@pytest.mark.parametrize("datum", [None, (-33.9, 151.2)])
def test_a_written_bag_reads_back_and_is_never_overwritten(tmp_path, datum):
    recording = simulate_laps(laps=1, datum=datum)
    bag = write_bag(recording, tmp_path / "laps")
    with pytest.raises(WriteError, match="new folder"):
        write_bag(recording, bag)
    back = read(bag, projection=recording.projection)
    np.testing.assert_allclose(back.positions, recording.positions, atol=1e-6)
    np.testing.assert_allclose(back.t - back.t[0], recording.t, atol=1e-8)
    with AnyReader([bag]) as reader:
        assert reader.message_count == len(recording)


@pytest.mark.parametrize(
    ("file", "topic"),
    [
        ("evo/turtlebot.mcap", "/odom"),
        ("evo/turtlebot.mcap", "/amcl_pose"),
        ("plane/flight.mcap", "/cub1/pose"),
        ("ground_robots/test1.bag", "/husky_velocity_controller/odom"),
        ("ground_robots/test2.bag", "/jackal_velocity_controller/odom"),
    ],
)
def test_real_bags_agree_with_rosbags(real_data, file, topic):
    path, expected = Path(real_data, "logs", file), []
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages(reader.topics[topic].connections):
            message = reader.deserialize(data, connection.msgtype)
            stamp, point = (
                message.header.stamp,
                getattr(message.pose, "pose", message.pose).position,
            )
            expected.append((stamp.sec + stamp.nanosec / 1e9, point.x, point.y, point.z))
    recording = read(path, topic=topic, dimensions=3)
    np.testing.assert_allclose(np.c_[recording.t, recording.positions], expected, atol=1e-6, rtol=0)
