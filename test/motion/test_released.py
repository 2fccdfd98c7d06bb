"""Model files of every released format, from simulated laps, with the answers they then gave."""

import json
from pathlib import Path

import numpy as np
import pytest

import topo_motion as tm
from topo_motion.motion.archive import FORMAT_VERSION

FILES = sorted(Path(__file__).with_name("released").glob("*.topo"))


def holds_all_of(now, then):
    if isinstance(then, dict):
        return all(holds_all_of(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds_all_of, now, then))
    return now == pytest.approx(then)


def test_every_format_has_a_file():
    assert {int(file.name.split("-")[0]) for file in FILES} == set(range(1, FORMAT_VERSION + 1))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_a_released_model_opens_whole(file):
    model, then = tm.load(file), json.loads(file.with_suffix(".json").read_text())
    assert holds_all_of(model.info(), then["info"])
    assert [len(bars) for bars in model.barcode] == then["bars"]
    assert np.allclose(model.velocity(then["x"]), then["velocity"])
    assert np.allclose(model.density(then["x"], then["velocity"]), then["joint_density"], atol=0)
    assert (model.rollout(then["x"], 30.0).status == tm.Status.OK).all()
