import gudhi
import numpy as np
import pytest
import shapely

from topo_motion.topology.balls import disc_bars
from topo_motion.topology.boundary import trace_boundary
from topo_motion.topology.discs import Discs


def scattered(seed):
    rng = np.random.default_rng(seed)
    return rng.uniform(0, 10, (200, 2)), 0.3 * rng.lognormal(sigma=0.6, size=200)


def on_a_lattice(seed):
    """With repeats, collinear centres and equal powers."""
    rng = np.random.default_rng(seed)
    return rng.integers(0, 12, (150, 2)).astype(float), rng.choice([0.3, 0.6, 0.8, 1.27], 150)


@pytest.mark.parametrize("seed", range(10))
def test_the_holes_match_gudhis_weighted_alpha_complex(seed):
    points, radii = scattered(seed)
    tree = gudhi.AlphaComplex(points, weights=radii**2, precision="exact").create_simplex_tree()
    tree.compute_persistence(min_persistence=1e-9)
    discs = Discs(points, radii)
    ours = np.column_stack([discs.births, discs.depths[discs.holes]])
    ours = ours[ours[:, 1] - ours[:, 0] > 1e-9]
    assert np.allclose(np.sort(ours, 0), np.sort(tree.persistence_intervals_in_dimension(1), 0))
    assert list(discs.betti) == tree.persistent_betti_numbers(0, 0)[:2]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("make", [scattered, on_a_lattice])
def test_the_boundary_matches_shapely(make, seed):
    points, radii = make(seed)
    union = shapely.union_all(shapely.buffer(shapely.points(points), radii, quad_segs=200))
    discs = Discs(points, radii)
    boundary = trace_boundary(discs)
    rings = [shapely.LinearRing(ring) for ring in boundary.rings()]
    areas = np.array([shapely.Polygon(r).area * (1 if r.is_ccw else -1) for r in rings])
    assert areas.sum() == pytest.approx(union.area, rel=0.003)
    assert shapely.distance(union.boundary, shapely.points(boundary.points[::7])).max() < 1e-4
    parts = shapely.get_parts(union)
    assert discs.betti == (len(parts), shapely.get_num_interior_rings(parts).sum())
    assert ((areas > 0).sum(), (areas < 0).sum()) == discs.betti


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("make", [scattered, on_a_lattice])
def test_growing_some_discs_gives_what_starting_afresh_does(make, seed):
    points, radii = make(seed)
    discs, rng = Discs(points, radii), np.random.default_rng(seed)
    for _ in range(3):
        radii = radii + 0.17 * (rng.random(len(radii)) < 0.2)
        discs, fresh = discs.resized(radii), Discs(points, radii)
        assert discs.betti == fresh.betti
        for ours, theirs in zip(disc_bars(discs, 2.0), disc_bars(fresh, 2.0), strict=True):
            ours, theirs = (np.sort(b[b[:, 1] - b[:, 0] > 1e-6], axis=0) for b in (ours, theirs))
            assert np.allclose(ours, theirs)


def test_discs_can_grow_where_nearly_all_are_hidden():
    points = np.random.default_rng(0).uniform(0, 10, (5000, 2))
    radii = np.where(np.arange(5000) % 50, 0.1, 3.0)
    larger = radii + (np.arange(5000) == 0)
    grown, fresh = Discs(points, radii).resized(larger), Discs(points, larger)
    assert np.allclose(np.sort(grown.merges), np.sort(fresh.merges))
