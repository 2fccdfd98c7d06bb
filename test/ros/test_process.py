"""Starting and stopping, and the simulated vehicle."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from ros.rig import ERROR

# isort: split
from std_srvs.srv import Trigger

NODE = [sys.executable, "-m", "topo_motion", "node"]
VEHICLE = [sys.executable, "-c", "from topo_motion.ros.main import vehicle; exit(vehicle())"]


def catches_signals(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("SigCgt:")[1].split()[0], 16) >> (signal.SIGTERM - 1) & 1


@pytest.mark.parametrize("delay", [0.0, 0.3, 0.8, 1.5, 3.0])
def test_ctrl_c_exits_cleanly_at_any_moment(model_file, delay):
    command = [*NODE, "--ros-args", "-p", f"recording:={model_file}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as node:
        while node.poll() is None and not catches_signals(node):
            time.sleep(0.005)
        time.sleep(delay)
        for _ in range(2):  # a terminal signals the whole group, and `ros2 launch` does so again
            os.killpg(node.pid, signal.SIGINT)
            time.sleep(0.05)
        log = node.communicate(timeout=30)[1].decode()  # which waits for its children too
    assert node.returncode == 0, log
    assert "Traceback" not in log
    assert "ERROR" not in log


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--ros-args", "-p", "bandwidth:=wide"], "bandwidth"),
        (["--ros-args", "-p", "learn_period:=0.0"], "learn_period"),
        (["--ros-args", "--params-file", "missing.yaml"], "missing.yaml"),
        (["--ros-args", "-p", "fleet_topics:=robot-1/pose"], "fleet_topics"),
        (["model_path:=track.topo"], "-p NAME:=VALUE"),
    ],
)
def test_bad_arguments_end_in_one_line(arguments, cause):
    result = subprocess.run([*NODE, *arguments], capture_output=True, text=True, timeout=60)
    assert result.returncode == 2
    assert cause in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr


def test_ctrl_c_does_not_wait_for_a_pending_learn(start, model_file):
    rig = start(model_path=model_file)
    pending = [rig.service("learn", Trigger).call_async(Trigger.Request()) for _ in range(50)]
    rig.until(pending[0].done)
    assert rig.stop() == 0


def test_a_missing_recording_is_reported_and_the_node_stays_up(start, tmp_path):
    rig = start(recording=tmp_path / "missing.mcap")
    assert rig.reports("model", "missing.mcap")["level"] == ERROR
    assert not rig.trigger("learn").success


def test_the_map_appears_as_the_simulated_vehicle_laps(start):
    rig = start(auto_learn=True, learn_period=0.5)
    arguments = ["--ros-args", "-r", f"__ns:={rig.namespace}", "-p", "speed_up:=50"]
    with subprocess.Popen([*VEHICLE, *arguments], stderr=subprocess.PIPE) as vehicle:
        try:
            rig.until(lambda: rig.status("model").get("betti") == "1,1", 60)
        finally:
            vehicle.send_signal(signal.SIGINT)
        assert b"Traceback" not in vehicle.communicate()[1]
    assert vehicle.returncode == 0


def installed(package, program):
    index = pytest.importorskip("ament_index_python")
    if package not in index.get_packages_with_prefixes():
        pytest.skip("scripts/test builds the workspace")
    return Path(index.get_package_prefix(package), "lib", package, program)


def test_colcons_node_starts_with_the_python_of_the_active_environment():
    script = installed("topo_motion", "topo_motion_node").read_text()
    assert script.splitlines()[0] == "#!/usr/bin/env python3"


def test_a_package_that_depends_on_the_interfaces_runs():
    assert b"dt: 0.1" in subprocess.check_output(installed("topo_motion_client", "print_request"))
