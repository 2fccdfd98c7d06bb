"""These tests start the node as a process, and talk to it over DDS on loopback."""

import os
from contextlib import ExitStack
from importlib import import_module
from itertools import count

import pytest

from topo_motion.model.learning import learn
from topo_motion.recordings.simulation import simulate_drive
from topo_motion.recordings.warehouse import simulate_warehouse

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 80)
if os.environ.get("CI"):  # where a missing build must fail, not skip
    for interfaces in ("topo_motion_msgs.srv._integrate", "nav2_msgs.action", "tf2_msgs.msg"):
        import_module(interfaces)


@pytest.fixture(scope="session")
def drive():
    return simulate_drive("circuit", laps=8, datum=(59.35, 18.07))


@pytest.fixture(scope="session")
def model(drive):
    return learn(drive.recording, datum=(59.35, 18.07))


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "track.topo"
    model.save(path)
    return path


@pytest.fixture(scope="session")
def warehouse_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "warehouse.topo"
    learn(simulate_warehouse(100)).save(path)
    return path


@pytest.fixture(scope="module")
def serving(model_file, tmp_path_factory):
    """A node that serves `model`, shared by the tests of a file."""
    from ros.rig import Rig

    with Rig(tmp_path_factory.mktemp("log") / "node.log", model_path=model_file) as rig:
        yield rig


@pytest.fixture
def start(tmp_path):
    """Starts nodes with the given parameters. Each must end cleanly on Ctrl-C."""
    from ros.rig import Rig

    logs = (tmp_path / f"node{number}.log" for number in count())
    with ExitStack() as stack:
        yield lambda **parameters: stack.enter_context(Rig(next(logs), **parameters))


@pytest.fixture(scope="session")
def typed():
    services = pytest.importorskip("topo_motion_msgs.srv")
    if not hasattr(services, "Integrate"):  # the source folder passes for an empty package
        pytest.skip("topo_motion_msgs is not built; scripts/test builds it")
    return services
