import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import topo_motion as tm
from topo_motion.cli.main import main


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    bag = tm.write_bag(tm.simulate_laps(laps=8, datum=(-33.9, -70.7)), folder / "laps")
    tm.learn(bag).save(folder / "track.topo")
    return folder


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    """The working folder, with the simulated bag `laps` and its model `track.topo`."""
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def model(folder):
    return tm.load("track.topo")


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and checks its exit status."""

    def run(command, *more, status=0):
        returned = main([*command.split(), *more])
        out, err = capsys.readouterr()
        assert returned == status, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture(scope="session")
def fork(tmp_path_factory):
    """A road east to (0, 0) at 5 m/s, where 15 of 20 passes bear left. All meet at (100, 0)."""
    t, rng = np.arange(0, 60, 0.2), np.random.default_rng(0)
    x = 5 * t - 100
    bulge = 25 * np.sin(np.pi * np.clip(x, 0, 100) / 100) ** 2
    ways = [np.c_[x, (1 if n % 4 else -1) * bulge + rng.uniform(-1, 1)] for n in range(20)]
    passes = [tm.Recording.from_arrays(t + 100 * n, way) for n, way in enumerate(ways)]
    path = tmp_path_factory.mktemp("fork") / "fork.topo"
    tm.learn(passes, datum=(48.1, 11.5)).save(path)
    return path
