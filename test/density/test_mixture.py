from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from density.formulas import ALL, BOUNDED, brute_pdf, integrated, kernel_at
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from scipy.stats import kstest

from topo_motion.density import tree
from topo_motion.density.mixture import Mixture
from topo_motion.density.unbounded import kernel_density, log_peak
from topo_motion.errors import InputError, LimitError


def cloud(n, d, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, d)), rng.random(n) + 0.1


@pytest.mark.parametrize("kernel", ALL)
@pytest.mark.parametrize("d", [1, 2, 3, 6, 12])
def test_pdf_matches_brute_force(kernel, d):
    queries = 1.2 * cloud(300, d, 1)[0]
    for n, bandwidth in [(1, 2), (64, 1), (65, 0.3), (700, 0.1 * d), (1025, d), (700, 30)]:
        points, weights = cloud(n, d)
        expected = brute_pdf(points, weights, bandwidth, kernel, queries)
        found = kernel_density(points, bandwidth, kernel, weights).pdf(queries)
        np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-300)


@pytest.mark.parametrize("kernel", ALL)
def test_two_hundred_dimensions_stay_within_the_range_of_a_float(kernel):
    mixture, origin = kernel_density(np.zeros((1, 200)), 50, kernel), np.zeros((1, 200))
    if kernel in BOUNDED:
        expected = np.log(kernel_at(kernel, 200, 0.0)) - 200 * np.log(50)
        assert np.log(mixture.pdf(origin)) == pytest.approx(expected)
    draws = mixture.sample(4000, np.random.default_rng(0))[:, :50]
    near_zero = np.mean(np.abs(draws) < draws.std() / 5) / (draws.std() * 2 / 5)
    assert mixture.marginal_pdf([0]) == pytest.approx(near_zero, rel=0.03)


@pytest.mark.parametrize("kernel", ["gaussian", "laplace"])
def test_logpdf_stays_exact_far_from_the_samples(kernel):
    points, weights = cloud(200, 3)
    queries = cloud(60, 3, 1)[0] * np.geomspace(1, 1e12, 60)[:, None]
    r = cdist(queries, points) / 0.1
    logs = logsumexp(-(r**2) / 2 if kernel == "gaussian" else -r, b=weights / weights.sum(), axis=1)
    found = kernel_density(points, 0.1, kernel, weights).logpdf(queries)
    np.testing.assert_allclose(found, logs + log_peak(kernel, 3) - 3 * np.log(0.1), rtol=1e-12)


@pytest.mark.parametrize("kernel", ALL)
@pytest.mark.parametrize(("d", "k"), [(2, 1), (4, 2), (6, 3), (6, 5)])
def test_marginal_and_conditionals_match_quadrature(kernel, d, k):
    points, weights = cloud(7, d)
    weights /= weights.sum()
    bandwidth, rest = 2.5, points[:, k:]
    mixture = kernel_density(points, bandwidth, kernel, weights)
    for x in (points[:1, :k], points[1:2, :k] + 0.3):
        r = cdist(x, points[:, :k])[0] / bandwidth
        terms = weights * [integrated(kernel, d, d - k, ri) for ri in r]
        own = weights @ [integrated(kernel, d, d - k, ri, 2) for ri in r] / (d - k) / terms.sum()
        spread = np.cov(rest.T, aweights=terms, ddof=0) + own * bandwidth**2 * np.eye(d - k)
        np.testing.assert_allclose(mixture.marginal_pdf(x), terms.sum() / bandwidth**k, rtol=1e-9)
        np.testing.assert_allclose(mixture.conditional_mean(x)[0], terms @ rest / terms.sum())
        np.testing.assert_allclose(mixture.conditional_covariance(x)[0], spread)


@pytest.mark.parametrize("kernel", BOUNDED)
@pytest.mark.parametrize("k", [2, 4])
def test_density_is_above_zero_exactly_in_the_open_balls(kernel, k):
    mixture = Mixture([[0, 0, 0, 0], [0, 100, 7, 8]], [1, 1e-12], 4.0, kernel)
    edge = np.zeros((5, k))
    edge[:, 0] = 0, 4 - 1e-14, 4, 4 + 1e-14, 1e300
    for x in (edge, edge + mixture.points[1, :k]):
        assert list(mixture.contains(x)) == [True, True, False, False, False]
        assert list(mixture.marginal_pdf(x) > 0) == [True, True, False, False, False]
    if k == 2:
        rng = np.random.default_rng(0)
        np.testing.assert_allclose(mixture.conditional_mean(x), [[7, 8]] * 2 + [[0, 0]] * 3)
        assert not mixture.conditional_covariance(x)[2:].any()
        assert list(mixture.sample_conditional(x, rng).any(axis=1)) == [True] * 2 + [False] * 3


@pytest.mark.parametrize("kernel", ALL)
@pytest.mark.parametrize("d", [1, 2, 5])
def test_draws_follow_the_density(kernel, d):
    points, weights = cloud(4, d)
    mixture = kernel_density(points, 1.5, kernel, weights)
    draws = mixture.sample(20_000, np.random.default_rng(1))
    line = np.linspace(-40, 40, 40_001)
    below = cumulative_trapezoid(mixture.marginal_pdf(line), line, initial=0)
    assert below[-1] == pytest.approx(1, abs=1e-3)
    assert kstest(draws[:, 0], lambda x: np.interp(x, line, below)).pvalue > 0.001
    assert mixture.contains(draws).all()


@pytest.mark.parametrize("kernel", ALL)
@pytest.mark.parametrize("d", [2, 4])
def test_conditional_draws_follow_the_slice_of_the_density(kernel, d):
    points, weights = cloud(5, d)
    mixture, x = kernel_density(points, 1.5, kernel, weights), points[0, 0] + 0.7
    draws = mixture.sample_conditional(np.full(5000, x), np.random.default_rng(3))
    line = np.linspace(-40, 40, 40_001)
    section = mixture.marginal_pdf(np.column_stack([np.full_like(line, x), line]))
    below = cumulative_trapezoid(section, line, initial=0) / mixture.marginal_pdf([x])
    assert kstest(draws[:, 0], lambda y: np.interp(y, line, below)).pvalue > 0.001
    assert mixture.contains(np.column_stack([np.full(5000, x), draws])).all()


@pytest.mark.parametrize("kernel", ALL)
def test_density_follows_scaling_shifting_and_turning(kernel):
    (points, weights), queries = cloud(300, 3), cloud(100, 3, 1)[0]
    turn = np.linalg.qr(cloud(3, 3, 2)[0])[0]
    before = kernel_density(points, 0.9, kernel, weights).pdf(queries)
    for scale in (1e-6, 1e6):
        moved = kernel_density((points @ turn + 50) * scale, 0.9 * scale, kernel, weights)
        np.testing.assert_allclose(moved.pdf((queries @ turn + 50) * scale) * scale**3, before)


@pytest.mark.parametrize("kernel", ALL)
def test_no_queries_and_no_coordinates_left_give_empty_answers(kernel):
    mixture, rng = kernel_density(np.ones((100, 3)), 1, kernel), np.random.default_rng(0)
    assert mixture.pdf(np.empty((0, 3))).shape == (0,)
    assert mixture.sample(0, rng).shape == (0, 3)
    for m, k in [(0, 1), (2, 3)]:
        x = np.ones((m, k))
        assert mixture.marginal_pdf(x).shape == (m,)
        assert mixture.conditional_mean(x).shape == (m, 3 - k)
        assert mixture.conditional_covariance(x).shape == (m, 3 - k, 3 - k)
        assert mixture.sample_conditional(x, rng).shape == (m, 3 - k)


def test_large_batches_and_threads_agree_with_single_queries():
    mixture, queries = Mixture(*cloud(3000, 4), 0.8, "truncated_gaussian"), cloud(5000, 4, 1)[0]
    for method, x in [(mixture.conditional_mean, queries[:, :2]), (mixture.pdf, queries)]:
        with ThreadPoolExecutor(4) as pool:
            singles = np.concatenate(list(pool.map(method, x[::10, None])))
        assert np.array_equal(method(x)[::10], singles)


@pytest.mark.parametrize(
    ("points", "weights", "bandwidth", "message"),
    [
        (np.empty((0, 2)), None, 1, "no samples"),
        ([[0, np.nan]], None, 1, "NaN"),
        ([0, 1], [1], 1, "1 weights for 2"),
        ([0, 1], [1, -1], 1, "negative"),
        ([0, 1], [0, 0], 1, "all zero"),
        ([0, 1], [1, 0], 1, "no weight"),
        ([0, 1], None, 0, "above zero"),
        ([0, 1], None, 1e-200, "rescale"),
    ],
)
def test_bad_mixtures_are_refused(points, weights, bandwidth, message):
    with pytest.raises(InputError, match=message):
        Mixture(points, weights, bandwidth, "uniform")


@pytest.mark.parametrize("kernel", ["conic", "laplace"])
def test_bad_requests_are_refused(kernel, monkeypatch):
    mixture, rng = kernel_density(cloud(2000, 2)[0], 3, kernel), np.random.default_rng(0)
    with pytest.raises(InputError, match="3 columns"):
        mixture.marginal_pdf(np.ones((1, 3)))
    with pytest.raises(InputError, match="whole number"):
        mixture.sample(1.5, rng)
    with pytest.raises(LimitError, match="batches"):
        mixture.sample(10**12, rng)
    monkeypatch.setattr(tree, "MOST_PAIRS", 1e6)
    with pytest.raises(LimitError, match="coreset"):
        mixture.pdf(mixture.points)
