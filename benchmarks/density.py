"""Densities beside scikit-learn's, conditional means, and superlevel persistence beside GUDHI's."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import product

import gudhi
import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree
from sklearn.neighbors import KernelDensity

from benchmarks.harness import Row, best_of
from topo_motion.density.coreset import coreset
from topo_motion.density.mixture import Mixture
from topo_motion.recordings.simulation import simulate_drive
from topo_motion.topology.estimator import BoundedKDE
from topo_motion.topology.levels import superlevel_barcode

# scikit-learn has no truncated Gaussian; its cheaper Epanechnikov kernel has the same reach.
PEER_KERNELS = {
    "uniform": "tophat",
    "conic": "linear",
    "truncated_gaussian": "epanechnikov",
    "epanechnikov": "epanechnikov",
    "gaussian": "gaussian",
    "laplace": "exponential",
}


def run(quick: bool) -> Iterator[Row]:
    dimensions, sizes = ((1, 6), (500, 10_000)) if quick else (range(1, 7), (500, 100_000))
    for d, n, width in product(dimensions, sizes, ("narrow", "wide")):
        rows = _pdf_rows(d, n, width, 0.05 if quick else 0.25)
        yield min(rows, key=lambda row: row.peer / row.ours)
    for n in (20_000,) if quick else (20_000, 100_000):
        yield from _conditional_mean_rows(n)
    for shape in [(200, 200), (30, 30, 30)] if quick else [(100, 100), (1000, 1000), (64, 64, 64)]:
        yield _superlevel_row(shape)
    for n in (10_000,) if quick else (10_000, 100_000):
        X = np.random.default_rng(0).random((n, 2))
        seconds = best_of(partial(coreset, X, 0.05, size=1400), 2)
        yield Row(f"coreset of 1,400 from {n:,} points, with its error", seconds)


def _pdf_rows(d: int, n: int, width: str, peer_seconds: float) -> Iterator[Row]:
    """A narrow bandwidth holds 5 samples of a normal cloud, and a wide one 30% of them."""
    rng = np.random.default_rng(d)
    X, pool = rng.normal(size=(n, d)), rng.normal(size=(10_000, d))
    held = 5 if width == "narrow" else n * 3 // 10
    bandwidth = float(np.median(KDTree(X).query(pool[:30], [held])[0]))
    for kernel, peer_kernel in PEER_KERNELS.items():
        ours = BoundedKDE(kernel=kernel, bandwidth=bandwidth).fit(X)
        peer = KernelDensity(kernel=peer_kernel, bandwidth=bandwidth).fit(X)
        each = best_of(partial(peer.score_samples, pool[:10]), 1) / 10
        queries = pool[: max(100, int(peer_seconds / each))]
        yield Row(
            f"pdf, d = {d}, {n:,} samples, {width}; worst kernel: {kernel}",
            best_of(partial(ours.pdf, queries)) / len(queries) * 1e6,
            "scikit-learn",
            best_of(partial(peer.score_samples, queries), 2) / len(queries) * 1e6,
            least_ratio=10,
            unit="µs a query",
        )


def _conditional_mean_rows(n: int) -> Iterator[Row]:
    """Simulated laps, at a bandwidth that holds 20 samples."""
    rng, drive = np.random.default_rng(0), simulate_drive(laps=20, rate=n / 500)
    states = rng.permutation(np.hstack([drive.positions, drive.velocities]))[:n]
    queries = rng.choice(states[:, :2], 100_000)
    bandwidth = float(np.median(KDTree(states[:, :2]).query(queries[:500], [20])[0]))
    queries += rng.uniform(-0.5, 0.5, queries.shape) * bandwidth
    mean = Mixture(states, None, bandwidth, "truncated_gaussian").conditional_mean
    work = f"conditional mean, {len(states):,} samples"
    many = best_of(partial(mean, queries), 10) / len(queries)
    yield Row(f"{work}, 100,000 scattered queries", many * 1e6, ceiling=0.2, unit="µs a query")
    singles = list(queries[:1000, None])
    one = best_of(lambda: [mean(x) for x in singles], 10) / len(singles)
    yield Row(f"{work}, one query", one * 1e6, ceiling=5, unit="µs")


def _superlevel_row(shape: tuple[int, ...]) -> Row:
    values = gaussian_filter(np.random.default_rng(0).normal(size=shape), 3)
    return Row(
        f"superlevel barcode of a grid of {' by '.join(map(str, shape))}",
        best_of(partial(superlevel_barcode, values), 2),
        "GUDHI",
        best_of(
            lambda: gudhi.CubicalComplex(top_dimensional_cells=-values).compute_persistence(2), 1
        ),
    )
