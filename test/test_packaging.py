"""The wheel installs and runs outside the checkout, and the manifests agree with the source."""

import ast
import os
import re
import shutil
import subprocess
import sys
import zipfile
from email import message_from_bytes
from pathlib import Path
from xml.etree import ElementTree

import pytest

import topo_motion

ROOT = Path(__file__).parents[1]
SOURCES = ["topo_motion", "config", "launch", "resource"]
MANIFESTS = ["setup.py", "setup.cfg", "pyproject.toml", "package.xml", "MANIFEST.in", "LICENSE"]
DISTRIBUTIONS = {"yaml": "pyyaml", "PIL": "pillow", "dateutil": "python-dateutil"}
# Used only if present.
OPTIONAL = {"topo_motion", "topo_motion_msgs", "nav2_msgs", "distributed", "sklearn"}
OPTIONAL |= {"pyarrow", "pyulog"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a source archive of a copy, which shows that MANIFEST.in is whole."""
    pytest.importorskip("build.__main__", reason="the [test] extra brings the build tool")
    copy = tmp_path_factory.mktemp("source")
    for name in SOURCES:
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in MANIFESTS:
        shutil.copy(ROOT / name, copy)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=copy, check=True)
    return next(copy.glob("dist/*.whl"))


def imported_modules():
    for file in (ROOT / "topo_motion").rglob("*.py"):
        for statement in ast.walk(ast.parse(file.read_text())):
            if isinstance(statement, ast.Import):
                yield from (alias.name.split(".")[0] for alias in statement.names)
            elif isinstance(statement, ast.ImportFrom):
                yield statement.module.split(".")[0]


def test_the_versions_agree():
    for manifest in ("package.xml", "topo_motion_msgs/package.xml"):
        assert ElementTree.parse(ROOT / manifest).findtext("version") == topo_motion.__version__


def test_no_rosdep_key_needs_pip():
    """One that does stops `rosdep install` on Ubuntu 24.04."""
    keys = [key.text for key in ElementTree.parse(ROOT / "package.xml").iter("exec_depend")]
    assert "rclpy" in keys
    assert not [key for key in keys if key.endswith("-pip")]


def test_the_wheel_holds_every_file_of_the_package(wheel):
    files = (
        file for file in (ROOT / "topo_motion").rglob("*.*") if "__pycache__" not in file.parts
    )
    packed = set(zipfile.ZipFile(wheel).namelist())
    assert {str(file.relative_to(ROOT)) for file in files} <= packed


def test_every_import_is_a_declared_dependency(wheel):
    metadata = zipfile.ZipFile(wheel).read(
        f"topo_motion-{topo_motion.__version__}.dist-info/METADATA"
    )
    requirements = message_from_bytes(metadata).get_all("Requires-Dist")
    from_pip = {re.match(r"[\w-]+", line)[0] for line in requirements if ";" not in line}
    keys = {key.text for key in ElementTree.parse(ROOT / "package.xml").iter("exec_depend")}
    needed = set(imported_modules()) - sys.stdlib_module_names - OPTIONAL - keys
    assert {DISTRIBUTIONS.get(name, name) for name in needed} <= from_pip


def test_the_installed_command_runs_outside_the_checkout(wheel, tmp_path):
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target"]
    subprocess.run([*install, tmp_path, wheel], check=True)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    command = [tmp_path / "bin/topo-motion", "--help"]
    assert b"learn" in subprocess.check_output(command, cwd="/", env=environment)
    assert (tmp_path / "share/topo_motion/launch/demo.launch.py").is_file()
    assert (tmp_path / "share/topo_motion/config/topo_motion.yaml").is_file()
