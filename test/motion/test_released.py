"""Model files of every released format, from simulated laps, with the answers they then gave."""

import json
from dataclasses import replace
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


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_learning_goes_on_from_a_released_model(file):
    old = tm.load(file)
    lap = old.typical_lap()
    beside = lap.positions + 3 * np.ptp(old.centres, axis=0).max() * np.eye(old.dimension)[0]
    more = replace(tm.Recording.from_arrays(lap.t, beside), projection=old.projection)
    new = tm.learn([file, more], betti=None)
    assert new.contains(old.centres).all() and new.contains(beside).all()
    assert new.summary.fixes == old.summary.fixes + len(more)
    assert new.bandwidth == pytest.approx(old.bandwidth, rel=0.6)
    assert np.abs(new.velocity(lap.positions) - lap.velocities).mean() < 0.1 * old.typical_speed


@pytest.mark.parametrize("file", sorted(FILES[0].parent.glob("*.samples")), ids=lambda f: f.stem)
def test_a_released_summary_opens_and_takes_more_driving(file):
    driven, more = (tm.simulate_laps("oval", 3, rate=2, seed=seed) for seed in (0, 1))
    summary = tm.Summary.load(file)
    assert summary.fixes == len(driven)
    for model in (tm.learn(summary), tm.learn(tm.summarize(more, after=summary))):
        assert model.betti[0] == 1 and model.typical_lap().closed
        assert model.contains(driven.positions).mean() > 0.99
