from pathlib import Path

import pytest

import topo_motion as tm
from topo_motion.recordings.simulation import simulate_drive

REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real_data():
    """Other people's logs and circuits, which are not part of this repository."""
    if not REAL_DATA.is_dir():
        pytest.skip("the real logs are not beside this checkout")
    return REAL_DATA


@pytest.fixture(scope="session")
def drive():
    return simulate_drive("circuit", laps=10, datum=(59.35, 18.07))


@pytest.fixture(scope="session")
def model(drive):
    return tm.learn(drive.recording)


@pytest.fixture(scope="session")
def warehouse():
    return tm.learn(tm.simulate_warehouse(rate=5))
