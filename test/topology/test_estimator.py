import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy.ndimage import label
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from topo_motion.density.grids import on_grid
from topo_motion.errors import InputError, LearningError
from topo_motion.topology.estimator import BoundedKDE
from topo_motion.topology.forbidden import Forbidden

CLUSTERS = np.array([0, 0.5, 1, 5, 5.2, 6, 12, 12.1])


def ring(n=200, d=2):
    rng = np.random.default_rng(0)
    turns = np.exp(2j * np.pi * rng.random(n))
    return np.column_stack([turns.real, turns.imag, np.zeros((n, d - 2))]) + rng.normal(
        0, 0.02, (n, d)
    )


@pytest.mark.parametrize(
    ("kernel", "theirs"),
    [
        ("uniform", "tophat"),
        ("conic", "linear"),
        ("epanechnikov", "epanechnikov"),
        ("gaussian", "gaussian"),
        ("laplace", "exponential"),
    ],
)
@pytest.mark.parametrize("d", [1, 3, 6])
def test_scores_are_those_of_scikit_learn(kernel, theirs, d):
    rng = np.random.default_rng(d)
    X, weights = rng.normal(size=(300, d)), rng.random(300)
    ours = BoundedKDE(kernel, 0.8).fit(X, sample_weight=weights)
    peer = KernelDensity(kernel=theirs, bandwidth=0.8).fit(X, sample_weight=weights)
    np.testing.assert_allclose(ours.score_samples(X + 0.1), peer.score_samples(X + 0.1))
    assert ours.score(X + 0.1) == pytest.approx(peer.score(X + 0.1))


@pytest.mark.parametrize(
    ("selector", "radius"), [("min", 0.4), ("mid", 1.2), ("max", 2), ("top", 0.4 + 0.8 * 8**-0.2)]
)
def test_each_selector_keeps_three_components(selector, radius):
    kde = BoundedKDE(bandwidth=selector, betti=(3,)).fit(CLUSTERS)
    assert kde.interval_[:2] == pytest.approx((0.4, 2))
    assert kde.bandwidth_ == pytest.approx(radius, rel=1e-5)
    assert list(kde.pdf([3, 5.6, 9]) > 0) == [False, True, False]


@pytest.mark.parametrize("betti", [None, (1, 1)])
@pytest.mark.parametrize("d", [2, 4])
def test_a_ring_keeps_its_hole(betti, d):
    kde = BoundedKDE(betti=betti).fit(ring(d=d))
    inside = on_grid(kde.contains, [np.linspace(-2, 2, 300)] * 2) > 0
    assert kde.interval_.betti == (1, 1)
    assert (label(inside)[1], label(~inside)[1]) == (1, 2)
    assert kde.logpdf(np.zeros(d)) == kde.score(np.zeros(d)) == -np.inf


def test_forbidden_regions_have_no_probability():
    disc = Forbidden.discs([[0, 0]], 0.6)
    kde = BoundedKDE(bandwidth="max", betti=(1, 1), forbidden=disc).fit(ring())
    nearest = np.linalg.norm(ring(), axis=1).min()
    assert kde.bandwidth_ == pytest.approx(nearest - 0.6, rel=1e-5)
    assert np.linalg.norm(kde.sample(50_000, random_state=0), axis=1).min() > 0.6
    with pytest.raises(LearningError, match="forbidden"):
        kde.set_params(bandwidth=0.5).fit(ring())
    with pytest.raises(LearningError, match="forbidden"):
        kde.set_params(bandwidth=0.1).fit([[0, 0], [2, 2]])
    with pytest.raises(InputError, match="bounded"):
        kde.set_params(kernel="gaussian").fit(ring())
    assert kde.bandwidth_ == pytest.approx(nearest - 0.6, rel=1e-5)


def test_a_named_bandwidth_is_obeyed_and_reports_its_own_interval():
    samples = CLUSTERS.copy()
    kde = BoundedKDE(bandwidth=2.5, betti=(3,)).fit(samples)
    samples[:] = 0
    kde.set_params(bandwidth=9)
    assert (kde.bandwidth_, kde.interval_) == (2.5, (2, 3, (2,)))
    assert len(kde.barcode_[0]) == len(CLUSTERS)


def test_weights_count_as_repeats_and_zero_as_absence():
    repeats = [1, 2, 3, 1, 1, 4, 0, 0]
    weighted = BoundedKDE(bandwidth="mid", betti=2).fit(CLUSTERS, sample_weight=repeats)
    repeated = clone(weighted).fit(CLUSTERS.repeat(repeats))
    line = np.linspace(-2, 14, 100)
    np.testing.assert_allclose(weighted.pdf(line), repeated.pdf(line))
    expected = repeated.score(CLUSTERS.repeat(repeats)) * 8 / 12
    assert weighted.score(CLUSTERS, sample_weight=repeats) == pytest.approx(expected)


def test_regression_and_seeded_draws_follow_a_line():
    x = np.linspace(0, 1, 2001)
    kde, at = BoundedKDE(bandwidth=0.05).fit(np.column_stack([x, 2 * x])), np.full((4000, 1), 0.5)
    assert kde.marginal_pdf(at[:1]) == pytest.approx(1, rel=1e-2)
    assert kde.conditional_mean(at[:1]) == pytest.approx(1)
    draws = kde.sample_conditional(at, random_state=0)
    assert draws.var() == pytest.approx(kde.conditional_covariance(at[:1]).item(), rel=0.1)
    for seed in (int, np.random.default_rng, np.random.RandomState):
        assert np.array_equal(kde.sample(5, seed(1)), kde.sample(5, seed(1)))
        assert not np.array_equal(kde.sample(5, seed(1)), kde.sample(5, seed(2)))


def test_it_works_within_scikit_learn():
    X = np.random.default_rng(0).normal(size=(300, 2))
    search = GridSearchCV(BoundedKDE("gaussian"), {"bandwidth": [0.02, 0.4, 8]}).fit(X)
    assert search.best_estimator_.bandwidth_ == 0.4
    assert repr(search.best_estimator_) == "BoundedKDE(kernel='gaussian', bandwidth=0.4)"
    pipeline = make_pipeline(StandardScaler(), BoundedKDE(bandwidth=1.0)).fit(X)
    scores = pipeline.score_samples(X)
    assert np.array_equal(pickle.loads(pickle.dumps(pipeline)).score_samples(X), scores)
    assert not hasattr(clone(pipeline[-1]), "interval_")


def test_scikit_learn_is_not_imported():
    code = "import sys, topo_motion; topo_motion.BoundedKDE(); sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda kde: kde.pdf([0]), "call fit"),
        (lambda kde: kde.interval_, "call fit"),
        (lambda kde: kde.set_params(width=1), "unknown parameter 'width'"),
        (lambda kde: kde.set_params(kernel="box").fit(CLUSTERS), "choose from uniform"),
        (lambda kde: kde.set_params(bandwidth="scott").fit(CLUSTERS), "top"),
        (lambda kde: kde.set_params(bandwidth=-1).fit(CLUSTERS), "above zero"),
        (lambda kde: kde.set_params(bandwidth=1, betti="x").fit(CLUSTERS), "Betti"),
        (lambda kde: kde.set_params(forbidden=[[3]]).fit(CLUSTERS), "Forbidden"),
        (lambda kde: kde.fit([]), "no samples"),
        (lambda kde: kde.fit(CLUSTERS).pdf([[0, 1]]), r"shape \(m, 1\)"),
        (lambda kde: kde.fit(CLUSTERS).sample(1, "seed"), "random_state"),
    ],
)
def test_misuse_is_named(use, message):
    with pytest.raises(InputError, match=message):
        use(BoundedKDE())
