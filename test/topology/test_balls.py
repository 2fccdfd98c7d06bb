import gudhi
import numba
import numpy as np
import pytest

from topo_motion.topology.barcodes import barcode
from topo_motion.topology.intervals import betti_at
from topo_motion.topology.predicates import in_circle, turns_right

RNG = np.random.default_rng(0)
TURN = np.array([[np.cos(0.3), np.sin(0.3)], [-np.sin(0.3), np.cos(0.3)]])
LATTICE = np.mgrid[:15, :15].reshape(2, -1).T.astype(float)
ANGLES = np.arange(360) * np.pi / 180
CIRCLE = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
LINE = np.outer(RNG.random(200), [1.0, 0.0])
CLOUDS = {
    "one": np.array([[3.0, 4.0]]),
    "two": np.array([[0.0, 0.0], [3.0, 4.0]]),
    "one repeated": np.ones((9, 2)),
    "triangle": np.array([[0.0, 0.0], [1.0, 0.0], [0.5, 0.8]]),
    "uniform": RNG.random((1500, 2)),
    "line": LINE,
    "turned line": LINE @ TURN,
    "lattice": LATTICE,
    "turned lattice": LATTICE @ TURN,
    "lattice with gaps and repeats": LATTICE[RNG.integers(0, 225, 200)] * 0.1,
    "lattice in UTM": LATTICE[RNG.random(225) < 0.7] * 0.1 + [5e5, 5e6],
    "circle": CIRCLE,
    "exact circle": np.array(
        [p for p in np.mgrid[-65:66, -65:66].T.reshape(-1, 2) if p @ p == 4225]
    ),
    "circle and centre": np.vstack([CIRCLE, [0, 0]]),
    "rounded band": np.round(np.tile(CIRCLE, (4, 1)) * 50 + RNG.normal(size=(1440, 2)), 1),
    "interpolated": np.linspace(CIRCLE[:-30:30], CIRCLE[30::30], 40).reshape(-1, 2),
    "near repeats": np.tile(RNG.random((100, 2)), (3, 1)) + RNG.normal(size=(300, 2)) * 1e-13,
    "far outlier": np.vstack([RNG.random((200, 2)), [1e5, 3e4]]),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_matches_the_exact_alpha_complex(name):
    points = CLOUDS[name]
    tree = gudhi.AlphaComplex(points=points, precision="exact").create_simplex_tree()
    tree.compute_persistence(persistence_dim_max=True)
    for dimension, ours in enumerate(barcode(points, "balls")):
        theirs = np.sqrt(tree.persistence_intervals_in_dimension(dimension)).reshape(-1, 2)
        slack = 1e-13 * np.abs(points).max()
        assert gudhi.bottleneck_distance(ours, theirs, slack / 10) <= slack


def test_a_turned_lattice_has_one_loop_for_each_square_and_no_other():
    loops = barcode(CLOUDS["turned lattice"], "balls")[1]
    np.testing.assert_allclose(loops, np.tile([0.5, 0.5**0.5], (14 * 14, 1)))


@pytest.mark.parametrize("scale", [1e-90, 1e-3, 7.0, 1e90])
def test_bars_follow_scaling_turning_and_order(scale):
    points = CLOUDS["uniform"]
    moved = barcode(points[::-1] @ TURN * scale, "balls")
    for ours, expected in zip(moved, barcode(points, "balls"), strict=True):
        np.testing.assert_allclose(ours / scale, expected, atol=1e-12)


def test_on_the_line_components_meet_at_half_their_gap():
    bars = barcode([7.0, 0.0, 1.0, 1.0], "balls")
    assert sorted(bars[0][:, 1]) == [0.5, 3.0, np.inf]
    assert bars[1].shape == (0, 2)


def test_a_cut_off_leaves_living_bars_open():
    bars = barcode(CIRCLE, "balls", max_radius=0.5)
    assert bars.max_radius == 0.5
    assert bars[1][:, 1].tolist() == [np.inf]
    assert betti_at(bars, 0.4) == (1, 1)


def test_predicates_are_exact_one_unit_from_a_tie():
    rng = np.random.default_rng(1)
    right = numba.njit(lambda a, b, c, d: turns_right(a, b, c, d))
    inside = numba.njit(lambda a, b, c, r: in_circle(a, b, c, r))
    for _ in range(500):
        p, q = (int(v) for v in rng.integers(1, 2**50, 2))
        e = [int(v) for v in rng.integers(-1, 2, 4)]
        assert right(*map(float, (p, q, 3 * p + e[0], 3 * q + e[1]))) == (p * e[1] - q * e[0] < 0)
        # Three corners of a square whose fourth is the origin, one of them moved by a unit.
        corners = [(p, q), (p - q + e[2], p + q + e[3]), (-q, p)]
        own = int(rng.integers(0, 2**48))
        corners = [(*corner, own + int(rng.integers(0, 2))) for corner in corners]
        determinant = sum(
            (a[0] ** 2 + a[1] ** 2 - a[2] ** 2 + own**2) * (b[0] * c[1] - b[1] * c[0])
            for a, b, c in (corners[i:] + corners[:i] for i in range(3))
        )
        assert inside(*(tuple(map(float, c)) for c in corners), float(own)) == (determinant > 0)
