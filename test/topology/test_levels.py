import gudhi
import numpy as np
import pytest
from density.formulas import ALL
from scipy.ndimage import gaussian_filter, label

from topo_motion.errors import InputError, LimitError
from topo_motion.export.betti_plot import plot_betti_map
from topo_motion.topology.levels import (
    betti_at_levels,
    betti_map,
    density_barcode,
    superlevel_barcode,
)


def noisy_sphere(n, d):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(n, d))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return np.vstack([points, rng.uniform(-1.5, 1.5, (n // 3, d))])


@pytest.mark.parametrize(
    "shape",
    [(1,), (200,), (1, 9), (40, 31), (1, 1, 1), (9, 1, 8), (13, 11, 12), (6, 5, 7, 6), (4,) * 5],
)
@pytest.mark.parametrize("kind", ["noise", "ties", "plateau"])
def test_bars_are_those_of_gudhis_cubical_complex(shape, kind):
    noise = np.random.default_rng(len(shape)).normal(size=shape)
    values = {
        "noise": noise,
        "ties": noise.round(),
        "plateau": np.maximum(gaussian_filter(noise, 0.7), 0),
    }[kind]
    cubes = gudhi.CubicalComplex(top_dimensional_cells=-values)
    cubes.compute_persistence(homology_coeff_field=2)
    bars = superlevel_barcode(values)
    assert len(bars) == len(shape)
    for k, found in enumerate(bars):
        assert sorted((-found).tolist()) == sorted(
            cubes.persistence_intervals_in_dimension(k).tolist()
        )


def test_components_at_a_level_are_those_of_the_thresholded_array():
    values = np.random.default_rng(0).integers(0, 9, (30, 30))
    expected = [label(values > level, np.ones((3, 3)))[1] for level in range(-1, 10)]
    assert list(betti_at_levels(superlevel_barcode(values), range(-1, 10))[:, 0]) == expected


def test_bars_move_by_no_more_than_the_values():
    rng = np.random.default_rng(0)
    values = gaussian_filter(rng.normal(size=(15, 15, 15)), 1)
    shaken = values + rng.uniform(-0.02, 0.02, values.shape)
    for before, after in zip(superlevel_barcode(values), superlevel_barcode(shaken), strict=True):
        assert gudhi.bottleneck_distance(-before, -after) <= 0.02


@pytest.mark.parametrize("kernel", ALL)
@pytest.mark.parametrize("d", [2, 3])
def test_each_kernel_finds_one_sphere_in_the_noise(kernel, d):
    bandwidth = {"gaussian": 0.2, "laplace": 0.1}.get(kernel, 0.45)
    bars = density_barcode(noisy_sphere(2400, d), bandwidth, kernel, resolution=0.1)[d - 1]
    lives = np.sort(np.append(bars[:, 0] - bars[:, 1], 0))
    assert lives[-1] > 2 * lives[-2]


def test_level_zero_is_the_support():
    turns = np.exp(2j * np.pi * np.arange(40) / 40)
    ring = np.column_stack([turns.real, turns.imag])
    X, weights = np.vstack([ring, ring + 4, [[0, 4], [4, 0]]]), [1] * 81 + [0]
    found = betti_map(X, [0.3, 1.2, 4], [0], weights=weights)
    assert found.betti[:, 0].tolist() == [[3, 2], [3, 0], [1, 0]]


def test_default_map_is_drawn_with_a_wide_patch_for_the_loop():
    found = betti_map(noisy_sphere(600, 2))
    assert (found.betti == (1, 1)).all(axis=2).sum() > 50
    figure = plot_betti_map(found)
    for k, panel in enumerate(figure.axes[:2]):
        assert np.array_equal(np.ravel(panel.collections[0].get_array()), found.betti.T[k].ravel())
        assert (panel.get_xlabel(), panel.get_title()[:5]) == ("bandwidth", f"$b_{k}$")


def test_unusable_grids_are_refused():
    with pytest.raises(InputError, match="NaN"):
        superlevel_barcode([[0, np.nan]])
    with pytest.raises(InputError, match="empty"):
        superlevel_barcode([])
    with pytest.raises(InputError, match="no extent"):
        betti_map(np.ones((5, 2)))
    with pytest.raises(InputError, match="two levels"):
        plot_betti_map(betti_map([0, 1], [0.3], [0]))
    for bandwidth in (0.02, 1e-9):
        with pytest.raises(LimitError, match="coarser"):
            density_barcode([[0, 0, 0], [1, 1, 1]], bandwidth)
    with pytest.raises(LimitError, match="at most 6"):
        density_barcode(np.eye(7), 10)
