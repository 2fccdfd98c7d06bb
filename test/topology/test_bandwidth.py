import numpy as np
import pytest

from topo_motion.errors import InputError, LearningError
from topo_motion.topology import graphs
from topo_motion.topology.bandwidth import choose_bandwidth
from topo_motion.topology.barcodes import barcode
from topo_motion.topology.forbidden import Forbidden
from topo_motion.topology.intervals import admissible_set, betti_at


def ring(n, d=2, noise=0.02, seed=0):
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, n)
    points = rng.normal(size=(n, d)) * noise
    points[:, :2] += np.column_stack([np.cos(angles), np.sin(angles)])
    return points


def test_three_clusters_on_the_line():
    X = np.concatenate([np.linspace(0, 1, 11) + start for start in (0, 3, 8)])
    bandwidth, interval, _ = choose_bandwidth(X, "top", (3,))
    assert interval == (pytest.approx(0.05), 1, (3,))
    assert bandwidth == pytest.approx(0.05 + 0.95 / 2 * 33**-0.2)
    assert choose_bandwidth(X, "auto").bandwidth == bandwidth


@pytest.mark.parametrize("d", [2, 3, 5])
@pytest.mark.parametrize("prior", [None, (1, 1), "1,>=1"])
def test_a_ring_is_found_in_any_dimension(d, prior):
    bandwidth, interval, bars = choose_bandwidth(ring(1500, d), "top", prior)
    assert interval.betti == betti_at(bars, bandwidth) == (1, 1)
    assert interval.low < 0.1 < 0.75 < interval.high < 1


def test_a_sliver_is_passed_over_unless_asked_for_or_alone():
    X = ring(400, seed=3)
    admissible = admissible_set(barcode(X, "balls"), (1, 1))
    assert len(admissible) > 1
    assert choose_bandwidth(X, "mid", (1, 1)).interval == admissible[-1]
    assert choose_bandwidth(X, "mid", (1, 1), sliver_ratio=1).interval == admissible[0]
    assert choose_bandwidth([0, 2, 4.1], "mid", 2).interval == (1, pytest.approx(1.05), (2,))


@pytest.mark.parametrize("edges", [8_000_000, 100_000])
@pytest.mark.parametrize("prior", [(1, 1), (1, 0), (1,)])
def test_staged_rips_agrees_with_the_whole_barcode(edges, prior, monkeypatch):
    X = ring(2500, 4)
    expected = admissible_set(barcode(X), prior).wider_than(1.25)[0]
    monkeypatch.setattr(graphs, "MOST_EDGES", edges)
    interval = choose_bandwidth(X, "top", prior).interval
    assert interval[:2] == pytest.approx(expected[:2], rel=1e-7 if edges > 1e6 else 0.06)


def test_an_unmet_prior_is_refused_with_what_is_stable():
    with pytest.raises(LearningError, match=r"2,3; .*\(1, 1\) from 0\.0\d+ to 1,"):
        choose_bandwidth(ring(50, noise=0), "top", (2, 3))


@pytest.mark.parametrize("d", [2, 3])
def test_a_forbidden_region_caps_the_bandwidth(d):
    X, pond = ring(1000, d), Forbidden.discs([[0, 0]], 0.7)
    gap = np.hypot(*X.T[:2]).min() - 0.7
    assert gap * 0.999 < choose_bandwidth(X, "max", (1, 1), pond).bandwidth < gap
    with pytest.raises(LearningError, match="forbidden"):
        choose_bandwidth(X, "top", (1, 0), pond)
    with pytest.raises(LearningError, match="at most"):
        choose_bandwidth(X, 0.5, forbidden=pond)


@pytest.mark.parametrize("d", [2, 3])
def test_a_number_is_obeyed(d):
    bandwidth, interval, _ = choose_bandwidth(ring(300, d), 2, (1, 1))
    assert (bandwidth, interval.betti) == (2, (1, 0))


@pytest.mark.parametrize("d", [1, 2, 3])
def test_one_repeated_point_has_no_scale(d):
    with pytest.raises(LearningError, match="one point"):
        choose_bandwidth(np.ones((5000, d)))


def test_bad_arguments_are_refused():
    for options in ({"bandwidth": "best"}, {"bandwidth": -1}, {"filtration": "dtm"}):
        with pytest.raises(InputError):
            choose_bandwidth(ring(20), **options)
