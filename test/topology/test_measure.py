import numpy as np
import pytest
from gudhi.point_cloud.dtm import DistanceToMeasure
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from topo_motion.errors import InputError, LimitError
from topo_motion.topology.measure import distance_to_measure

RNG = np.random.default_rng(0)


def brute_force(X, queries, mass, weights):
    squared = cdist(queries, X, "sqeuclidean")
    order = np.argsort(squared, axis=1)
    taken = np.diff(np.minimum(np.cumsum(weights[order] / weights.sum(), axis=1), mass), prepend=0)
    return np.sqrt((taken * np.take_along_axis(squared, order, 1)).sum(axis=1) / mass)


@pytest.mark.parametrize("k", [1, 7, 100, 2000])
def test_matches_gudhi(k):
    X, queries = RNG.normal(size=(2000, 2)), RNG.normal(size=(1200, 2)) * 2
    theirs = DistanceToMeasure(k).fit(X).transform(queries)
    np.testing.assert_allclose(distance_to_measure(X, queries, k / 2000), theirs, rtol=1e-10)


@pytest.mark.parametrize("d", [1, 2, 3, 8])
@pytest.mark.parametrize("mass", [1e-9, 0.0137, 0.5, 1.0])
@pytest.mark.parametrize("lattice", [False, True])
def test_weights_and_the_last_neighbour_count_in_part(d, mass, lattice):
    X, queries = (RNG.normal(size=(n, d)) * 3 for n in (400, 300))
    if lattice:
        X, queries = np.round(X) + 5e6, np.round(queries) + 5e6
    weights = RNG.random(400) ** 4 * (RNG.random(400) < 0.8)
    ours = distance_to_measure(X, queries, mass, weights)
    np.testing.assert_allclose(ours, brute_force(X, queries, mass, weights), rtol=1e-9, atol=1e-9)


def test_it_is_lipschitz_and_stable_and_scales():
    X, queries = RNG.random((300, 2)), RNG.random((200, 2))
    values = distance_to_measure(X, queries, 0.1)
    assert np.all(np.abs(values[:, None] - values) <= cdist(queries, queries) + 1e-12)
    other = np.vstack([X[10:], RNG.random((10, 2)) + 0.5])
    costs = cdist(X, other, "sqeuclidean")
    wasserstein = np.sqrt(costs[linear_sum_assignment(costs)].mean())
    assert np.abs(distance_to_measure(other, queries, 0.1) - values).max() <= wasserstein / 0.1**0.5
    np.testing.assert_allclose(distance_to_measure(X * 1e-7, queries * 1e-7, 0.1), values * 1e-7)


def test_one_sample_and_no_queries():
    assert distance_to_measure([[0, 0]], [3, 4]).tolist() == [5]
    assert distance_to_measure([[0, 0]], np.empty((0, 2))).shape == (0,)


def test_bad_input_is_refused():
    for arguments in [
        (np.eye(2), np.eye(3)),
        (np.eye(2), np.eye(2), 0),
        (np.empty((0, 2)), [0, 0]),
    ]:
        with pytest.raises(InputError):
            distance_to_measure(*arguments)
    with pytest.raises(LimitError):
        distance_to_measure(*[np.zeros((300_000, 4))] * 2)
