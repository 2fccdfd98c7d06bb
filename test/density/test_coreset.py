import gudhi
import numpy as np
import pytest
from density.formulas import ALL

from topo_motion.density.coreset import coreset
from topo_motion.density.grids import on_grid
from topo_motion.density.unbounded import kernel_density
from topo_motion.errors import InputError
from topo_motion.topology.levels import superlevel_barcode

AXES = [np.linspace(-1.8, 1.8, 240)] * 2


def noisy_ring(n=3000):
    rng = np.random.default_rng(0)
    turns = np.exp(2j * np.pi * rng.random(n * 3 // 4))
    ring = np.column_stack([turns.real, turns.imag]) + rng.normal(0, 0.03, (len(turns), 2))
    return np.vstack([ring, rng.uniform(-1.5, 1.5, (n // 4, 2))])


def field(points, bandwidth, kernel, weights=None):
    return on_grid(kernel_density(points, bandwidth, kernel, weights).pdf, AXES)


@pytest.mark.parametrize("kernel", ALL)
def test_error_is_that_of_a_fine_grid_and_beats_a_larger_random_sample(kernel):
    X, bandwidth = noisy_ring(), 0.1 if kernel in ("gaussian", "laplace") else 0.3
    small, whole = coreset(X, bandwidth, kernel, size=300), field(X, bandwidth, kernel)
    assert len(set(small.indices)) == len(small) == 300
    assert np.array_equal(small.points, X[small.indices])
    assert small.weights.sum() == pytest.approx(1)
    gap = np.abs(field(small.points, bandwidth, kernel, small.weights) - whole).max()
    assert (0.8 if kernel == "uniform" else 0.98) * gap <= small.error <= 1.3 * gap
    assert small.peak == pytest.approx(whole.max(), rel=0.03)
    random = X[np.random.default_rng(0).permutation(len(X))[:600]]
    assert gap < np.abs(field(random, bandwidth, kernel) - whole).max()


def test_diagram_moves_by_no_more_than_the_error():
    X = noisy_ring()
    small = coreset(X, 0.1)
    fields = field(X, 0.1, "gaussian"), field(small.points, 0.1, "gaussian", small.weights)
    for before, after in zip(*map(superlevel_barcode, fields), strict=True):
        assert gudhi.bottleneck_distance(-before, -after) <= small.error <= 0.02 * small.peak


@pytest.mark.parametrize("d", [1, 2, 4])
def test_a_tighter_tolerance_is_met_with_more_points(d):
    X = np.random.default_rng(d).normal(size=(2000, d))
    loose, tight = (coreset(X, 0.4 * d, tolerance=share) for share in (0.05, 0.005))
    assert loose.error <= 0.05 * loose.peak
    assert tight.error <= 0.005 * tight.peak
    assert len(loose) < len(tight) < len(X)


def test_repeated_and_weightless_samples_are_not_kept():
    X = np.tile([[0.1, 0.7], [5.0, 5.0], [0.3, 0.1], [1e6 / 3, 0.2]], (50, 1))
    small = coreset(X, 0.01, size=100, weights=np.tile([1, 0, 3, 1e-20], 50))
    by_sample = dict(zip(small.indices % 4, small.weights, strict=True))
    assert len(small) == 3
    assert by_sample == pytest.approx({0: 0.25, 2: 0.75, 3: 0})
    assert small.error < 1e-12 * small.peak


@pytest.mark.parametrize("options", [{"size": 0}, {"size": 2.5}, {"tolerance": -1}])
def test_bad_sizes_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        coreset([0, 1, 2], 1, **options)
