import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from topo_motion.errors import InputError
from topo_motion.topology.kernel_distance import kernel_distance, kernel_set_distance


def similarity(P, Q, sigma):
    return sigma**2 * np.exp(-cdist(P, Q, "sqeuclidean") / (2 * sigma**2))


@pytest.mark.parametrize("d", [1, 2, 5])
@pytest.mark.parametrize("sigma", [0.01, 0.3, 4])
def test_both_distances_match_brute_force(d, sigma):
    rng = np.random.default_rng(d)
    P, Q = rng.normal(size=(400, d)), 2 * rng.normal(size=(300, d))
    p, q = rng.dirichlet(np.ones(400)), rng.dirichlet(np.ones(300))
    own = p @ similarity(P, P, sigma) @ p
    for queries in (P, Q):
        expected = np.sqrt(own + sigma**2 - 2 * similarity(queries, P, sigma) @ p)
        np.testing.assert_allclose(kernel_distance(P, queries, sigma, 7 * p), expected, rtol=1e-10)
    expected = own + q @ similarity(Q, Q, sigma) @ q - 2 * p @ similarity(P, Q, sigma) @ q
    assert kernel_set_distance(P, Q, sigma, p, q) == pytest.approx(expected**0.5, rel=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_it_is_lipschitz_stable_and_scales_with_the_data(seed):
    rng = np.random.default_rng(seed)
    P, Q, R = rng.normal(size=(3, 1 + 4 * seed, 2))
    x = rng.normal(size=(200, 2))
    to_p, between = kernel_distance(P, x, 0.8), kernel_set_distance(P, Q, 0.8)
    assert np.all(pdist(to_p[:, None]) <= pdist(x))
    assert np.abs(to_p - kernel_distance(Q, x, 0.8)).max() <= between
    assert between <= kernel_set_distance(P, R, 0.8) + kernel_set_distance(R, Q, 0.8)
    assert to_p[0] == pytest.approx(kernel_set_distance(P, x[:1], 0.8))
    np.testing.assert_allclose(kernel_distance(1e3 * P + 5, 1e3 * x + 5, 800), 1e3 * to_p)


def test_a_set_is_at_no_distance_from_itself():
    P = np.random.default_rng(0).normal(size=(100, 3))
    assert kernel_set_distance(P, P[::-1], 0.5) < 1e-8
    assert kernel_distance(np.ones((64, 2)), [[1, 1], [1e9, 0]], 2) == pytest.approx([0, 8**0.5])


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="sigma"):
        kernel_distance([[0, 0]], [[1, 1]], 0)
    with pytest.raises(InputError, match=r"shape \(m, 2\)"):
        kernel_distance([[0, 0]], [[1, 1, 1]], 1)
    with pytest.raises(InputError, match="no samples"):
        kernel_set_distance([[0, 0]], [], 1)
