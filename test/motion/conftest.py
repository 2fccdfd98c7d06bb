import pytest

import topo_motion as tm
from topo_motion.recordings.simulation import simulate_drive


@pytest.fixture(scope="session")
def drive():
    return simulate_drive("circuit", laps=10, datum=(59.35, 18.07))


@pytest.fixture(scope="session")
def model(drive):
    return tm.learn(drive.recording)
