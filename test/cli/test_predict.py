import io

import numpy as np
import pandas as pd
import pytest

STATES = "--start -20,0 --start -90,0 --velocity 5,0 --duration 12"


def ends_of(said):
    return pd.read_csv(io.StringIO(said.out)).groupby("path").last()


def test_each_way_at_a_fork_has_the_share_of_passes_that_took_it(cli, fork):
    ends = ends_of(cli(f"predict {fork} {STATES}"))
    assert list(ends)[-4:] == ["lat", "lon", "start", "probability"]
    assert ends.start.tolist() == [0, 0, 1]
    assert ends.probability.values == pytest.approx([0.75, 0.25, 1], abs=0.1)
    expected = np.array([[40, 22.6], [40, -22.6], [-30, 0]])
    assert ends[["x", "y"]].values == pytest.approx(expected, abs=2)


def test_samples_split_as_the_passes_did_and_repeat(cli, fork):
    command = f"predict {fork} {STATES} --dt 1 --seed 1 --count 200"
    said = cli(command)
    ends = ends_of(said)
    assert ends.groupby("start").probability.sum().values == pytest.approx([1, 1])
    assert (ends.y[ends.start == 0] > 0).mean() == pytest.approx(0.75, abs=0.12)
    assert (ends.x[ends.start == 1] < 0).all() and cli(command).out == said.out


def test_a_prediction_may_replace_an_earlier_one(cli, fork):
    for _ in range(2):
        assert cli(f"predict {fork} {STATES} -o ways.csv").out.endswith("to ways.csv\n")
    assert pd.read_csv("ways.csv").t.max() == 12
