import shutil
from types import SimpleNamespace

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
