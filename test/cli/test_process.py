"""What only a whole process shows."""

import os
import signal
import subprocess
import sys
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import pytest

from topo_motion.cli import progress

PROGRAM = [sys.executable, "-m", "topo_motion"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", *PROGRAM[1:], "--help"]
    done = subprocess.run(command, check=True, **PIPES)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported and not imported & {"numpy", "numba", "tqdm", "matplotlib"}
    assert "evaluate" in done.stdout


@pytest.mark.parametrize("command", ["info", "rollout"])
def test_a_closed_pipe_is_quiet(command):
    with subprocess.Popen([*PROGRAM, command, "track.topo"], **PIPES) as process:
        process.stdout.close()
        assert process.stderr.read() == ""
    assert process.returncode == 141


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_disk_gets_one_line():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*PROGRAM, "info", "track.topo"], **PIPES | {"stdout": full})
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "space" in done.stderr


def test_ctrl_c_is_quiet():
    command = [*PROGRAM, "rollout", "track.topo", "--count", "200"]
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    with subprocess.Popen(command, preexec_fn=heeding, **PIPES) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1] == ""
    assert process.returncode == 130


def test_a_name_that_is_not_utf8_is_printed(cli):
    name = os.fsdecode(b"caf\xe9")
    Path("laps").rename(name)
    assert "caf\\udce9" in cli("learn -o track.topo", name).out


def test_the_node_gets_everything_after_its_name(cli, monkeypatch):
    given = []
    monkeypatch.setattr("topo_motion.ros.main.main", lambda argv: given.extend(argv) or 7)
    cli("node --ros-args -p datum:=-3,4 -- -h", status=7)
    assert given == ["--ros-args", "-p", "datum:=-3,4", "--", "-h"]


@pytest.mark.skipif(find_spec("rclpy") is not None, reason="rclpy is installed")
def test_the_node_says_how_to_get_rclpy():
    done = subprocess.run([*PROGRAM, "node"], **PIPES)
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "[ros]" in done.stderr


def test_progress_shows_only_on_long_work(capsys, monkeypatch):
    with progress.progress_bar() as report:
        report(1, 2, "reading")
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "_REFRESH_IN_A_LOG", 0.01)
    shown, deadline = "", time.monotonic() + 30
    with progress.progress_bar() as report:
        report(3, 7, "reading")
        while "3/7" not in shown and time.monotonic() < deadline:
            time.sleep(0.01)
            shown += capsys.readouterr().err
    assert "reading" in shown and "3/7" in shown
