import numpy as np
import pytest
import shapely

from topo_motion.density.index import build_index
from topo_motion.motion.confinement import is_well_inside
from topo_motion.motion.support import Support


def discs(seed):
    rng = np.random.default_rng(seed)
    centres, radii = rng.uniform(-10, 10, (600, 2)), 0.7 * rng.lognormal(sigma=0.3, size=600)
    union = shapely.union_all(shapely.buffer(shapely.points(centres), radii, quad_segs=100))
    return Support(build_index(centres, radii)[0], 0.7), union, rng


@pytest.mark.parametrize("seed", range(3))
def test_a_segment_that_is_well_inside_lies_in_the_union(seed):
    support, union, rng = discs(seed)
    starts = rng.uniform(-11, 11, (2000, 2))
    segments = np.stack([starts, starts + rng.normal(0, 0.6, starts.shape)], axis=1)
    proved = np.array([is_well_inside(support.interior, a, b, 2) for a, b in segments])
    inside = shapely.contains(union.buffer(1e-4), shapely.linestrings(segments))
    assert inside[proved].all() and proved.sum() > inside.sum() / 4 and not inside.all()


@pytest.mark.parametrize("seed", range(3))
def test_a_part_of_the_support_has_the_same_edge_nearby(seed):
    support, union, rng = discs(seed)
    x = support.edge.points[::200] + rng.normal(0, 0.05, support.edge.points[::200].shape)
    part = support.around(x, 0.3)
    assert len(part.radii) < len(support.radii)
    expected = shapely.distance(union.boundary, shapely.points(x))
    assert np.allclose(abs(part.edge_distance(x)), expected, atol=0.005)
