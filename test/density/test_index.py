import numpy as np
import pytest
from scipy.spatial.distance import cdist

from topo_motion.density.index import build_index, pairs_within


@pytest.mark.parametrize("dimension", [1, 2, 3, 4])
@pytest.mark.parametrize("spread", [0, 1])
@pytest.mark.parametrize(("count", "apart"), [(1, 0), (40, 0), (3000, 0), (3000, 1e9)])
def test_each_ball_that_holds_a_point_is_found_once(dimension, spread, count, apart):
    rng = np.random.default_rng(count)
    points = rng.normal(size=(count, dimension)) + apart * (np.arange(count) % 2)[:, None]
    radii = 0.4 * rng.lognormal(sigma=spread, size=count)
    index, order = build_index(points, radii)
    near = rng.choice(points, 100) + rng.normal(scale=0.3, size=(100, dimension))
    x = np.vstack([near, np.full(dimension, 1e150), np.full(dimension, -1e150)])
    rows, balls = pairs_within(index, x)
    found = sorted(zip(rows, order[balls], strict=True))
    assert found == sorted(zip(*np.nonzero(cdist(x, points) < radii), strict=True))
