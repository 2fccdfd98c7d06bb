import numpy as np
import pytest

import topo_motion as tm


@pytest.fixture(scope="session")
def drive():
    """Laps of a circuit with no symmetry, and their truth."""
    from topo_motion.recordings.simulation import simulate_drive

    return simulate_drive("circuit", laps=8, datum=(-33.9, 151.2))


@pytest.fixture(scope="session")
def model(drive):
    return tm.learn(drive.recording, datum=(-33.9, 151.2))


@pytest.fixture(scope="session")
def circle():
    """Four counter-clockwise laps at one speed."""

    def laps(radius, centre=(0, 0), speed=10.0):
        t = np.arange(0, 8 * np.pi * radius / speed, 0.1)
        turn = np.column_stack([np.cos(speed * t / radius), np.sin(speed * t / radius)])
        return tm.Recording.from_arrays(t, radius * turn + centre)

    return laps


@pytest.fixture(scope="session")
def warehouse():
    return tm.learn(tm.simulate_warehouse(rate=5))
