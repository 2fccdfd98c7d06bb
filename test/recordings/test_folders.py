from dataclasses import replace

import pytest

import topo_motion as tm
from topo_motion.recordings.locating import find_logs

LAPS = tm.simulate_laps("oval", 2)


def storage_file(folder, recording):
    tm.write_bag(recording, folder)
    return next(folder.glob("*.mcap"))


@pytest.mark.parametrize(("folder", "first", "bags"), [("a", 1, 2), ("a", 0, 1), ("run", 1, 1)])
def test_numbered_files_are_one_bag_only_as_rosbag2_names_them(tmp_path, folder, first, bags):
    (tmp_path / folder).mkdir()
    for number in (first, first + 1):
        file = storage_file(tmp_path / str(number), replace(LAPS, t=LAPS.t + 1e5 * number))
        file.rename(tmp_path / folder / f"run_{number}.mcap")
    assert len(find_logs(tmp_path / folder)[0]) == bags


def test_no_log_is_passed_over_without_a_note(tmp_path):
    storage_file(tmp_path / "logs/bag", LAPS), storage_file(tmp_path / "elsewhere", LAPS)
    (tmp_path / "logs/linked").symlink_to(tmp_path / "elsewhere")
    for name in ("bag/beside.csv", "license_plate_7.csv", "LICENSE.txt", "LICENSE-MIT.txt"):
        (tmp_path / "logs" / name).write_text("t,x,y\n")
    logs, (note,) = find_logs(tmp_path / "logs")
    assert sorted(log.name for log in logs) == ["bag", "license_plate_7.csv"]
    assert "beside.csv" in note and "linked" in note.split(": ")[1] and "LICENSE" not in note


def test_all_the_files_of_a_bag_count_once(tmp_path):
    storage_file(tmp_path / "bag", LAPS)
    files = sorted((tmp_path / "bag").iterdir())
    assert tm.learn(files).summary.fixes == tm.learn(tmp_path / "bag").summary.fixes


def test_the_status_of_a_fix_may_be_named(tmp_path):
    tm.write_bag(on_earth := tm.simulate_laps("oval", 1, datum=(59, 18)), tmp_path / "bag")
    assert len(tm.read(tmp_path / "bag", fields="fix=status.status")) == len(on_earth)
