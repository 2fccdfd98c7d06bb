import math

import numpy as np
import pytest

from topo_motion.errors import InputError, LearningError
from topo_motion.topology.barcodes import barcode
from topo_motion.topology.intervals import (
    SELECTORS,
    Barcode,
    Interval,
    admissible_set,
    betti_at,
    constant_intervals,
    select,
    stable_intervals,
)
from topo_motion.topology.priors import Prior

BARS = [
    np.array([[0, 1], [0, 1], [0, 1], [0, 1.1], [0, math.inf]]),
    np.array([[2, 5], [5, 8], [3, 4.0]]),
]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ((1, ">=1"), "1,>=1"),
        (" (1, ANY) ", "1,any"),
        ("[2, <3, >0]", "2,<=2,>=1"),
        ((None, "≤1"), "any,<=1"),
        (np.array([1.0, 0.0]), "1,0"),
        ("(3,)", "3"),
        (3, "3"),
    ],
)
def test_a_prior_parses_and_parses_back(value, text):
    prior = Prior.parse(value)
    assert str(prior) == text
    assert Prior.parse(text) == prior


@pytest.mark.parametrize(
    "value", ["", (), "1,,1", -1, 1.5, (0, 1), "1,<0", "one", (1, 1, 1, 1), True]
)
def test_a_bad_prior_is_refused(value):
    with pytest.raises(InputError):
        Prior.parse(value)


def test_a_prior_leaves_later_numbers_free_and_takes_missing_ones_as_zero():
    assert Prior.parse(1).admits((1, 7))
    assert Prior.parse((1, 0)).admits((1,))
    assert not Prior.parse("1,>=1").admits((1,))


def test_intervals_are_maximal():
    assert list(constant_intervals(BARS)) == [
        (0, 1, (5, 0)),
        (1, 1.1, (2, 0)),
        (1.1, 2, (1, 0)),
        (2, 3, (1, 1)),
        (3, 4, (1, 2)),
        (4, 8, (1, 1)),
        (8, math.inf, (1, 0)),
    ]
    assert [i[:2] for i in admissible_set(BARS, (1, 1))] == [(2, 3), (4, 8)]
    assert [i[:2] for i in admissible_set(BARS, "1,>=1")] == [(2, 8)]
    assert not admissible_set(BARS, (3, 1))
    assert [i.low for i in stable_intervals(BARS, 1.6)] == [1.1, 4, 8]


def test_the_cut_off_and_the_error_shorten_intervals():
    assert list(admissible_set(Barcode(BARS).cut_off(6), (1, 1)))[-1] == (4, 6, (1, 1))
    assert list(admissible_set(Barcode(BARS, error=1.5), (1, 1))) == [(4, 6.5, (1, 1))]


def test_every_selector_gives_the_betti_numbers_of_its_interval():
    points = np.random.default_rng(0).integers(0, 25, (150, 2))
    bars = barcode(points, "balls")
    for interval in constant_intervals(bars):
        radii = [select(interval, selector, 150, 2) for selector in SELECTORS]
        assert radii == sorted(radii)
        assert {betti_at(bars, radius) for radius in radii} == {interval.betti}


def test_the_selectors_follow_their_formulas():
    interval = Interval(2, 10, (1,))
    radii = [select(interval, selector, 32, 1) for selector in SELECTORS]
    assert radii == pytest.approx([2, 4, 6, 10], rel=2e-6)
    endless = Interval(2, math.inf, (1,))
    assert (select(endless, "mid", 32, 1), select(endless, "mid", 32, 1, extent=8)) == (3, 5)
    with pytest.raises(LearningError, match="one point"):
        select(Interval(0, math.inf, (1,)), "top", 1, 1)
