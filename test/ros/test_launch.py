"""Both launch files, under launch_testing's own runner, from the package that colcon installed."""

import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("launch_testing", reason="launch_testing comes only with a ROS distribution")

RUNNER = "import sys; from launch_testing.launch_test import main; sys.exit(main())"


def test_both_launch_files(model_file, tmp_path):
    checks = Path(__file__).with_name("launch_checks.py")
    command = [sys.executable, "-c", RUNNER, checks, f"track:={model_file}"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stderr.count("Ran 1 test") == 6
