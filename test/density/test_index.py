import numpy as np
import pytest
from scipy.spatial.distance import cdist

from topo_motion.density.index import build_index, gather, scratch


@pytest.mark.parametrize("dimension", [1, 2, 3, 4])
@pytest.mark.parametrize(("count", "apart"), [(1, 0), (40, 0), (3000, 0), (3000, 1e9)])
def test_gather_finds_each_neighbour_once(dimension, count, apart):
    rng = np.random.default_rng(count)
    points = rng.normal(size=(count, dimension)) + apart * (np.arange(count) % 2)[:, None]
    index, order = build_index(points, 0.4)
    found, squared = scratch(index)
    near = rng.choice(points, 100) + rng.normal(scale=0.3, size=(100, dimension))
    for x in [*near, np.full(dimension, 1e300), np.full(dimension, -1e300)]:
        hits = gather(index, x, found, squared)
        distance = cdist([x], points)[0]
        assert sorted(order[found[:hits]]) == list(np.flatnonzero(distance < 0.4))
        assert np.allclose(squared[:hits], (distance[order[found[:hits]]] / 0.4) ** 2)
