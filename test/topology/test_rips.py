import gudhi
import numpy as np
import pytest
from ripser import ripser
from scipy.spatial.distance import cdist

from topo_motion.errors import InputError, LimitError
from topo_motion.topology import graphs, lunes
from topo_motion.topology.barcodes import barcode
from topo_motion.topology.intervals import admissible_set, betti_at
from topo_motion.topology.kernel_distance import kernel_distance
from topo_motion.topology.measure import distance_to_measure

RNG = np.random.default_rng(0)


def sphere(n, d, seed=0):
    points = np.random.default_rng(seed).normal(size=(n, d))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def gudhi_bars(levels, radii, dimension):
    matrix = radii.copy()
    np.fill_diagonal(matrix, levels)
    tree = gudhi.SimplexTree.create_from_array(matrix)
    tree.expansion(dimension + 1)
    tree.compute_persistence(homology_coeff_field=2, persistence_dim_max=len(levels) < 4)
    return [tree.persistence_intervals_in_dimension(k).reshape(-1, 2) for k in range(dimension + 1)]


def assert_within(ours, theirs, distance):
    for a, b in zip(ours, theirs, strict=True):
        assert gudhi.bottleneck_distance(a, b, distance / 100) <= distance * 1.01


CLOUDS = {
    "one": np.ones((1, 3)),
    "two": np.eye(2),
    "one repeated": np.ones((9, 3)),
    "line": RNG.random((30, 1)),
    "cube": RNG.random((45, 3)),
    "sphere": sphere(45, 3),
    "octahedron": np.vstack([np.eye(3), -np.eye(3)]),
    "lattice with repeats": RNG.integers(0, 4, (45, 3)) * 1.0,
    "lattice in UTM": RNG.integers(0, 7, (45, 2)) * 0.1 + [5e5, 5e6],
    "bits": RNG.integers(0, 2, (45, 7)) * 1.0,
    "more dimensions than points": RNG.normal(size=(30, 60)),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_three_dimensions_of_bars_match_gudhi(name):
    points = CLOUDS[name]
    bars = barcode(points, max_dimension=2)
    assert bars.error == 0
    assert_within(bars, gudhi_bars(np.zeros(len(points)), cdist(points, points) / 2, 2), 1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_larger_clouds_match_ripser_at_any_cut_off(seed, monkeypatch):
    monkeypatch.setattr(lunes, "_EDGES_PER_THREAD", 1000)
    rng = np.random.default_rng(seed)
    points = sphere(600, 2 + seed % 4, seed) * rng.uniform(0.3, 1, 2 + seed % 4)
    points += rng.normal(size=points.shape) * 0.05
    points = np.round(points * 12) / 12 if seed % 3 == 0 else points
    radius = [0.09, 0.21, 0.43][seed // 4] if seed else np.inf
    theirs = [b / 2 for b in ripser(points, thresh=2 * radius)["dgms"]]
    assert_within(barcode(points, max_radius=radius), theirs, 1e-6)


def test_lunes_in_more_pieces_than_there_are_edges(monkeypatch):
    monkeypatch.setattr(lunes, "in_parallel", lambda work, n, _: [work(i, i + 1) for i in range(n)])
    # All points of one side are far from each other, and near all of the other side.
    points = np.eye(40) + np.repeat([[1, -1], [-1, 1]], 20, axis=0).repeat(20, axis=1) * -0.02
    points += RNG.normal(size=points.shape) * 1e-4
    assert_within(
        barcode(points),
        [b / 2 for b in ripser(cdist(points, points), distance_matrix=True)["dgms"]],
        1e-6,
    )


@pytest.mark.parametrize("filtration", ["dtm", "kernel"])
def test_weighted_bars_match_gudhi_on_balls_that_meet(filtration):
    points = np.vstack([sphere(35, 3), RNG.uniform(-2, 2, (10, 3))])
    weights, distances = RNG.random(45), cdist(points, points)
    if filtration == "dtm":
        levels = distance_to_measure(points, points, 0.1, weights)
    else:
        levels = kernel_distance(points, points, 0.8, weights)
        distances *= np.sqrt(
            np.max(np.exp(-((distances / 0.8) ** 2) / 2) @ weights) / weights.sum()
        )
    low = np.maximum.outer(levels, levels)
    high = low + 10
    for _ in range(50):
        middle = (low + high) / 2
        reach = np.sqrt(middle**2 - levels**2)
        meet = reach + reach.T >= distances
        low, high = np.where(meet, low, middle), np.where(meet, middle, high)
    ours = barcode(points, filtration, max_dimension=2, mass=0.1, sigma=0.8, weights=weights)
    assert_within(ours, gudhi_bars(levels, high, 2), 1e-7)


@pytest.mark.parametrize("filtration", ["rips", "dtm", "kernel"])
def test_a_net_stays_within_its_reported_error(filtration, monkeypatch):
    points = sphere(900, 2) + RNG.normal(size=(900, 2)) * 0.07
    exact = barcode(points, filtration, sigma=0.3)
    asked = barcode(points, filtration, sigma=0.3, max_error=0.05)
    monkeypatch.setattr(graphs, "MOST_EDGES", 10_000)
    forced = barcode(points, filtration, sigma=0.3)
    assert exact.error == 0 < asked.error <= 0.05
    assert 0 < forced.error < 0.2
    for net in (asked, forced):
        assert_within(net, exact, net.error)
        # Ends only ever come late, so the ring's interval lies within the true life of its loop.
        birth, death = exact[1][np.argmax(np.diff(exact[1]))]
        low, high, _ = admissible_set(net, (1, 1))[-1]
        assert birth <= low < high <= death


def test_bars_scale_and_move_no_more_than_the_points():
    points = RNG.random((300, 3))
    bars = barcode(points)
    assert_within([b / 1e40 for b in barcode(points[::-1] * 1e40)], bars, 1e-7)
    assert_within(barcode(points + 0.01 * sphere(300, 3)), bars, 0.01)


def test_a_sphere_encloses_one_void():
    assert betti_at(barcode(sphere(150, 3), max_radius=0.5, max_dimension=2), 0.45) == (1, 0, 1)


@pytest.mark.parametrize(("filtration", "sigma"), [("dtm", None), ("kernel", 0.05)])
def test_robust_filtrations_find_two_loops_in_a_quarter_of_noise(filtration, sigma):
    rng = np.random.default_rng(1)
    rings = sphere(7500, 2) * 0.2 + np.repeat([[0.27, 0.27], [0.73, 0.73]], 3750, axis=0)
    points = np.vstack([rings + rng.normal(size=(7500, 2)) * 0.005, rng.random((2500, 2))])
    lengths = np.sort(np.diff(barcode(points, filtration, sigma=sigma)[1])[:, 0])
    assert lengths[-2] > 2 * lengths[-3]


def test_work_past_the_limit_is_refused(monkeypatch):
    points = RNG.random((20_000, 3))
    with pytest.raises(LimitError, match="max_radius"):
        barcode(points, max_error=0)
    monkeypatch.setattr(graphs, "MOST_PAIRS", 1000)
    with pytest.raises(LimitError):  # the only nets that fit are coarser than the cut-off
        barcode(points, max_radius=0.01)


def test_a_net_too_costly_to_find_gives_way_to_a_coarser_one(monkeypatch):
    points = RNG.normal(size=(800, 6))
    exact = barcode(points, max_dimension=0)
    monkeypatch.setattr(graphs, "MOST_EDGES", 100_000)
    monkeypatch.setattr(graphs, "MOST_NET_TERMS", 100_000)
    coarse = barcode(points, max_dimension=0)
    assert 1 < len(coarse[0]) < 50
    assert_within(coarse, exact, coarse.error)


@pytest.mark.parametrize(
    "arguments",
    [
        {"X": np.empty((0, 2))},
        {"X": [[0, np.nan]]},
        {"X": [[0, 1e200], [1, 1]]},
        {"filtration": "alpha"},
        {"filtration": "balls"},
        {"filtration": "kernel"},
        {"filtration": "dtm", "mass": 2},
        {"weights": [1, 1, 1]},
        {"max_radius": 0},
        {"max_dimension": 3},
        {"max_error": -1},
    ],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(InputError):
        barcode(**{"X": np.eye(3), **arguments})
