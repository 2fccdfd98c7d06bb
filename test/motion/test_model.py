import contextlib
import gc
import json
import pickle
import weakref
import zipfile

import numpy as np
import pytest
import scenes
import shapely
from scipy import ndimage
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

import topo_motion as tm
from topo_motion.density.kernels import KERNELS
from topo_motion.recordings.simulation import simulate_drive, simulate_laps


def around(model, count, seed=0):
    rng = np.random.default_rng(seed)
    return rng.choice(model.centres, count) + rng.normal(0, 1.5 * model.bandwidth, (count, 2))


def regression(x, positions, velocities, weights, bandwidth):
    """E(V|P) by the marginal of the truncated Gaussian, as the paper's Lemma 4.1 gives it."""
    squared = cdist(x, positions, "sqeuclidean") / bandwidth**2
    terms = weights / bandwidth**2 * np.maximum(np.exp(-2 * squared) - np.exp(-2), 0)
    return terms @ velocities / np.maximum(terms.sum(axis=1, keepdims=True), 1e-300)


def test_queries_match_brute_force(model):
    x = around(model, 500)
    inside = (cdist(x, model.centres) < model.radii).any(axis=1)
    expected = regression(x, model.centres, model.velocities, model.weights, model.radii)
    assert 0.2 < inside.mean() < 0.95
    assert np.array_equal(model.contains(x), inside)
    assert np.array_equal(model.density(x) > 0, inside)
    assert np.allclose(model.velocity(x), expected, atol=1e-9)


def test_pooling_stays_close_to_the_estimator_on_every_sample():
    dense = simulate_drive(laps=10, rate=200, noise=0)
    model, x = tm.learn(dense.recording), dense.positions[::200]
    exact = regression(x, dense.positions, dense.velocities, 1.0, model.bandwidth)
    error = np.linalg.norm(model.velocity(x) - exact, axis=1) / np.linalg.norm(exact, axis=1)
    assert np.sqrt(np.mean(error**2)) < 0.01
    assert error.max() < 0.05
    assert cKDTree(model.centres).query(dense.positions)[0].max() < 0.6 * model.bandwidth
    assert cKDTree(dense.positions).query(model.centres)[0].max() < 0.3 * model.bandwidth


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_density_integrates_to_one(drive, kernel):
    model = tm.learn(drive.recording, kernel=kernel)
    grid = model.occupancy_grid(0.5)
    assert model.density(grid.centres(*np.nonzero(grid.data == 0))).sum() / 4 == pytest.approx(
        1, abs=0.003
    )


def test_the_joint_density_has_the_marginal_and_the_moments(model):
    x = np.array([[100.0, 0.0]])
    steps = np.arange(-20, 20, 0.2)
    v = model.velocity(x) + np.stack(np.meshgrid(steps, steps), axis=2).reshape(-1, 2)
    joint = model.density(np.repeat(x, len(v), axis=0), v)
    assert joint.sum() * 0.04 == pytest.approx(model.density(x)[0], rel=0.005)
    assert np.allclose(np.average(v, 0, joint), model.velocity(x)[0], atol=0.02)


def test_the_covariance_is_that_of_the_driving():
    dense = simulate_drive(laps=10, rate=100, noise=0)
    model, x = tm.learn(dense.recording, bandwidth=5), dense.positions[::3000]
    for point, covariance in zip(x, model.velocity_covariance(x), strict=True):
        weights = np.exp(-2 * cdist([point], dense.positions, "sqeuclidean")[0] / 25) - np.exp(-2)
        expected = np.cov(dense.velocities.T, aweights=np.maximum(weights, 0), ddof=0)
        assert np.abs(covariance - expected).max() < 0.2 * np.trace(expected)


def test_the_joint_density_tells_right_driving_from_wrong(model):
    unseen = simulate_drive(laps=3, seed=1)
    x, v = unseen.positions, unseen.velocities
    assert np.mean(model.density(x, v) > 0) > 0.98
    assert not model.density(x, -v).any()
    assert not model.density(x, 2 * v).any()


def test_the_outline_and_the_distance_to_it_match_shapely():
    model = tm.learn(simulate_laps("figure_eight", 3))
    union = shapely.union_all(
        shapely.buffer(shapely.points(model.centres), model.radii, quad_segs=24)
    )
    areas = [
        shapely.Polygon(r).area * (1 if shapely.LinearRing(r).is_ccw else -1)
        for r in model.outline()
    ]
    assert sorted(np.sign(areas)) == [-1, -1, 1]
    assert sum(areas) == pytest.approx(union.area, rel=0.002)
    points = shapely.points(x := around(model, 400))
    expected = shapely.distance(union.boundary, points) * np.where(
        shapely.contains(union, points), 1, -1
    )
    assert np.allclose(model.edge_distance(x), expected, atol=0.005 * model.bandwidth)


@pytest.mark.parametrize(
    "make",
    [
        simulate_laps,
        scenes.street_grid,
        lambda: scenes.crossing(20).recording,
        lambda: scenes.oval_with_side_road([1, 3, 5], offset=22),
    ],
)
def test_the_grid_has_the_models_betti_numbers(make):
    model = tm.learn(make())
    for resolution in (None, 0.5, 0.4 * model.bandwidth):
        grid = model.occupancy_grid(resolution)
        free = grid.data == 0
        for joins in (None, np.ones((3, 3))):
            assert (
                ndimage.label(free, joins)[1],
                ndimage.label(~free, joins)[1] - 1,
            ) == model.betti
        inside = model.contains(grid.centres(*np.indices(free.shape).reshape(2, -1)))
        assert inside[free.ravel()].all()
        assert free.sum() > 0.99 * inside.sum()
        assert grid.data.dtype == np.int8 and set(np.unique(grid.data)) == {0, 100}


def test_a_margin_shrinks_the_grid(model):
    grid = model.occupancy_grid(0.5, margin=2.0)
    assert 2 <= model.edge_distance(grid.centres(*np.nonzero(grid.data == 0))).min() < 2.1


@pytest.mark.parametrize(
    ("resolution", "cause"), [(1e-3, "over the limit"), (60, "cannot show"), (0, "above zero")]
)
def test_an_unusable_resolution_is_refused(model, resolution, cause):
    with pytest.raises(tm.InputError, match=cause):
        model.occupancy_grid(resolution)


@pytest.mark.parametrize("by_file", [True, False])
def test_a_model_comes_back_whole(model, tmp_path, by_file):
    model.save(tmp_path / "a.topo")
    state = model.centres[::500], model.velocities[::500]
    future = model.predict(*state).positions
    back = tm.load(tmp_path / "a.topo") if by_file else pickle.loads(pickle.dumps(model))
    assert np.array_equal(back.predict(*state).positions, future)
    x = around(model, 200)
    assert json.dumps(back.info()) == json.dumps(model.info())
    assert (back.settings, back.projection) == (model.settings, model.projection)
    assert all(np.array_equal(a, b) for a, b in zip(back.barcode, model.barcode, strict=True))
    assert np.array_equal(back.density(x), model.density(x))
    assert np.array_equal(back.rollout(x, 9.0).positions, model.rollout(x, 9.0).positions)


def test_damaged_files_are_refused(model, tmp_path):
    model.save(path := tmp_path / "a.topo")
    whole = path.read_bytes()
    for content in (b"", b"t,x,y", whole[:-200], whole[:9000] + b"12345678" + whole[9008:]):
        path.write_bytes(content)
        with pytest.raises(tm.ReadError, match="damaged"):
            tm.load(path)
    with pytest.raises(tm.ReadError, match="No such file"):
        tm.load(tmp_path / "missing.topo")


def test_no_flipped_bit_loads_as_another_model(tmp_path):
    model = tm.learn(simulate_laps("oval", 1.1, rate=1))
    model.save(path := tmp_path / "a.topo")
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    heads = [
        at + n
        for at in range(len(whole))
        if whole.startswith(b"\x93NUMPY", at)
        for n in (8, 22, 62)
    ]
    for at in [
        *heads,
        *rng.integers(len(whole), size=100),
        *range(len(whole) - 400, len(whole), 3),
    ]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << rng.integers(8)]) + whole[at + 1 :])
        with contextlib.suppress(tm.ReadError):
            back = tm.load(path)
            assert back.info() == model.info() and np.array_equal(back.centres, model.centres)


def test_a_file_from_a_later_release_says_so(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.topo", "w") as archive:
        archive.writestr("header.json", json.dumps({"format": "topo_motion model", "version": 99}))
    with pytest.raises(tm.ReadError, match="upgrade"):
        tm.load(tmp_path / "a.topo")


def test_a_failed_save_leaves_the_old_file(model, tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "a.topo").write_bytes(b"old")
    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(tm.WriteError, match="No space"):
        model.save(path)
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_metric_model_is_on_the_earth_only_with_a_datum():
    laps = simulate_laps(laps=2)
    with pytest.raises(tm.InputError, match="datum"):
        tm.learn(laps).to_geodetic([0, 0])
    assert np.allclose(tm.learn(laps, datum="59,18").to_geodetic([0, 0]), [59, 18])


def test_a_dropped_model_is_freed_without_a_collection():
    model = tm.learn(tm.simulate_laps(laps=3))
    x, v = model.centres[0], model.velocities[0]
    gc.collect()
    gc.disable()
    try:
        model.rollout(x, goal=model.centres[50], clearance=0.1)
        model.predict(x, v), model.route_graph(), model.velocity(x), model.occupancy_grid()
        held = weakref.ref(model._support), weakref.ref(model._planner)
        del model
        assert [each() for each in held] == [None, None]
    finally:
        gc.enable()
