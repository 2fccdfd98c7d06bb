from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist

from experiments import laps, robust, selectors
from experiments.__main__ import main
from topo_motion.density.coreset import coreset
from topo_motion.recordings.simulation import simulate_drive


def test_dtw_distance_matches_the_plain_recurrence():
    a, b = np.random.default_rng(0).normal(size=(2, 25, 2))
    best = np.full((26, 21), np.inf)
    best[0, 0] = 0
    for (i, j), cost in np.ndenumerate(cdist(a, b[:20])):
        best[i + 1, j + 1] = cost + min(best[i, j], best[i, j + 1], best[i + 1, j])
    assert laps.dtw_distance(a, b[:20]) == pytest.approx(best[-1, -1] / 25)


def test_a_rollout_that_stalls_stays_on_the_track_but_does_not_come_round():
    def stall(starts, headings, steps):
        return starts[:, None].repeat(steps + 1, axis=1)

    unseen = simulate_drive("oval", 3, 1 / laps.STEP)
    row, _ = laps.score(laps.Learned(np.zeros_like, stall), unseen)
    assert row[-2:] == ["100%", "0%"]


def test_only_the_robust_diagrams_of_a_coreset_show_two_loops():
    small = coreset(robust.noisy_loops(seed=1), robust.SIGMA, size=robust.CORESET_SIZE)
    for name, bars in robust.loop_diagrams(small.points, small.weights).items():
        _, second, third = robust.longest(bars)
        assert (second > 1.8 * third) == (name != "plain balls"), name


def test_top_is_close_to_amise_and_ahead_of_the_ends_of_the_interval():
    truth = replace(selectors.TRUTHS[0], repeats={1000: 5})
    errors = np.mean([error for _, error in selectors.measure(truth, 1000)], axis=0)
    by_rule = dict(zip(selectors.RULES, errors.T, strict=True))
    assert np.all(by_rule["top"] < 1.5 * by_rule["amise"])
    assert np.all(by_rule["top"] < np.minimum(by_rule["min"], by_rule["max"]))


def test_the_command_prints_a_table_and_draws_a_figure(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(
        selectors, "TRUTHS", [replace(selectors.TRUTHS[0], repeats={100: 1, 200: 1})]
    )
    main(["selectors", "--output", str(tmp_path)])
    assert "| conic | 200 |" in capsys.readouterr().out
    with Image.open(tmp_path / "selectors-1d.png") as image:
        assert len(image.getcolors()) > 10
