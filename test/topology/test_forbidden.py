import numpy as np
import pytest
import shapely
from scipy.spatial.distance import cdist

from topo_motion.errors import InputError, LearningError
from topo_motion.topology.forbidden import Forbidden

RNG = np.random.default_rng(0)
SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1.0]])
# The whole numbers lie on sides and in line with corners.
QUERIES = np.vstack([RNG.uniform(-8, 8, (5000, 2)), np.mgrid[-8:9, -8:9].reshape(2, -1).T])


@pytest.mark.parametrize("offset", [0, 5e6])
@pytest.mark.parametrize("way", [1, -1])
def test_overlapping_polygons_and_a_wall_match_shapely(way, offset):
    angles = np.linspace(0, 6, 200)
    star = np.column_stack([np.cos(angles), np.sin(angles)]) * RNG.uniform(1, 3, (200, 1)) + 2.5
    shapes = [((4 * SQUARE)[::way] + offset, [2 * SQUARE + offset]), (star[::-way] + offset, [])]
    wall = np.array([[-7, -7], [-5, -7], [-5, 6], [-7, 5]]) + offset
    ours = Forbidden.union(Forbidden.polygon(*shape) for shape in shapes) + Forbidden.line(wall)
    theirs = [*(shapely.Polygon(*shape) for shape in shapes), shapely.LineString(wall)]
    expected = np.min([shapely.distance(g, shapely.points(QUERIES + offset)) for g in theirs], 0)
    np.testing.assert_allclose(ours.distance(QUERIES + offset), expected, atol=1e-8)


@pytest.mark.parametrize("d", [1, 2, 4])
def test_discs_of_many_sizes_in_any_dimension(d):
    centres, radii = RNG.uniform(-50, 50, (300, d)), RNG.random(300) ** 9
    X = RNG.uniform(-60, 60, (500, d))
    expected = np.maximum(cdist(X, centres) - radii, 0).min(axis=1)
    np.testing.assert_allclose(Forbidden.discs(centres, radii).distance(X), expected, atol=1e-12)


@pytest.mark.parametrize("yaw", [0, 0.7])
def test_cells_match_shapely(yaw):
    occupied = RNG.random((12, 20)) < 0.5
    y, x = np.nonzero(occupied)
    cells = shapely.union_all(shapely.box(x / 2, y / 2, (x + 1) / 2, (y + 1) / 2))
    cells = shapely.affinity.translate(shapely.affinity.rotate(cells, yaw, (0, 0), True), -3, -4)
    ours = Forbidden.cells(occupied, (-3, -4), 0.5, yaw).distance(QUERIES)
    np.testing.assert_allclose(ours, shapely.distance(cells, shapely.points(QUERIES)), atol=1e-12)


def test_the_cap_is_the_nearest_gap_and_samples_inside_are_reported():
    region = Forbidden.polygon(SQUARE) + Forbidden.points([[10, 0]])
    assert 2 - 1e-8 < region.cap([[4, 0, 99], [10, 2, 0]]) <= 2
    with pytest.raises(LearningError, match=r"2 of 3 samples .* \(0\.5, 0\)"):
        region.cap([[5, 5], [0.5, 0], [10, 0]])
    assert Forbidden.cells(np.zeros((3, 3)), (0, 0), 1).cap(QUERIES) == np.inf


@pytest.mark.parametrize(
    "build",
    [
        lambda: Forbidden.polygon(SQUARE[:2]),
        lambda: Forbidden.discs(SQUARE, [1, 2]),
        lambda: Forbidden.discs(SQUARE, -1),
        lambda: Forbidden.points([1, 2]),
        lambda: Forbidden.points([[1, np.nan]]),
        lambda: Forbidden.points(np.eye(3)) + Forbidden.polygon(SQUARE),
        lambda: Forbidden.points(np.eye(3)).distance(SQUARE),
    ],
)
def test_bad_regions_are_refused(build):
    with pytest.raises(InputError):
        build()
