"""Barcodes and the distance to a measure, beside GUDHI and ripser, on simulated data."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gudhi
import numpy as np
from gudhi.dtm_rips_complex import DTMRipsComplex
from gudhi.point_cloud.dtm import DistanceToMeasure
from ripser import ripser
from scipy.spatial import cKDTree

from benchmarks.harness import Row, best_of
from topo_motion.arrays import Array
from topo_motion.recordings.simulation import simulate_laps
from topo_motion.topology.bandwidth import SLIVER_RATIO, choose_bandwidth
from topo_motion.topology.barcodes import barcode
from topo_motion.topology.intervals import admissible_set
from topo_motion.topology.measure import distance_to_measure

MASS = 0.05


def run(quick: bool) -> Iterator[Row]:
    for n in (10_000,) if quick else (10_000, 100_000, 1_000_000):
        X = _laps(n, laps=n / 1200)[:, :2].copy()
        ours, peer = best_of(partial(barcode, X, "balls"), 3), _once(_alpha, X)[0]
        yield Row(f"Barcode of the balls, {n:,} points", ours, "GUDHI alpha complex", peer, 2)
    yield from _rips_interval(_laps(3000, laps=3) if quick else _laps(6000, laps=10))
    for n in (10_000,) if quick else (1000, 10_000, 30_000):
        X = _noisy_ring(n)
        ours = best_of(partial(distance_to_measure, X, X, MASS), 3)
        peer = best_of(partial(DistanceToMeasure(round(MASS * n)).fit_transform, X), 2)
        yield Row(f"Distance to a measure, {n:,} points", ours, "GUDHI", peer, 2)
    for n in (300,) if quick else (300, 1000):
        X = _noisy_ring(n)
        ours, peer = best_of(partial(barcode, X, "dtm", mass=MASS), 3), _once(_dtm_rips, X)[0]
        yield Row(f"DTM barcode, {n:,} points", ours, "GUDHI with edge collapse", peer, 2)


def _rips_interval(X: Array) -> Iterator[Row]:
    """The peers are told to stop a tenth past the interval's end; we have to find it."""
    interval = choose_bandwidth(X, "top", (1, 1)).interval
    ours = best_of(partial(choose_bandwidth, X, "top", (1, 1)), 3)
    longest_edge = 2 * 1.1 * interval.high
    seconds, diagrams = _once(_ripser, X, longest_edge)
    peers = {"ripser": seconds, "GUDHI with edge collapse": _once(_gudhi_rips, X, longest_edge)[0]}
    name = min(peers, key=peers.__getitem__)
    work = f"Rips interval in R⁴, {len(X):,} points"
    yield Row(work, ours, name, peers[name], 10)
    exact = admissible_set([bars / 2 for bars in diagrams], (1, 1)).wider_than(SLIVER_RATIO)[0]
    error = max(abs(interval.low / exact.low - 1), abs(interval.high / exact.high - 1))
    yield Row(f"{work}: its ends against ripser's", 100 * error, ceiling=5, unit="%")


def _laps(n: int, laps: float) -> Array:
    """About n positions, and velocities scaled to ±0.6."""
    duration = np.ptp(simulate_laps(laps=1).t) * laps
    recording = simulate_laps(laps=laps, rate=1.05 * n / duration)
    velocities = np.gradient(recording.positions, recording.t, axis=0)
    return np.hstack([recording.positions, 0.6 * velocities / np.abs(velocities).max()])[:n]


def _noisy_ring(n: int) -> Array:
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * math.pi, n - n // 4)
    ring = 0.5 + 0.3 * np.column_stack([np.cos(angles), np.sin(angles)])
    return np.vstack([ring + rng.normal(0, 0.005, ring.shape), rng.random((n // 4, 2))])


def _once(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    results = []
    return best_of(lambda: results.append(work(*arguments)), 1), results[0]


def _alpha(X: Array) -> None:
    gudhi.AlphaComplex(points=X).create_simplex_tree().compute_persistence(2)


def _ripser(X: Array, longest_edge: float) -> list[Array]:
    tree = cKDTree(X)
    distances = tree.sparse_distance_matrix(tree, longest_edge, output_type="coo_matrix")
    return ripser(distances, thresh=longest_edge, distance_matrix=True)["dgms"]


def _gudhi_rips(X: Array, longest_edge: float) -> None:
    _collapsed(gudhi.RipsComplex(points=X, max_edge_length=longest_edge))


def _dtm_rips(X: Array) -> None:
    _collapsed(DTMRipsComplex(points=X, k=round(MASS * len(X))))


def _collapsed(complex_: Any) -> None:
    tree = complex_.create_simplex_tree(max_dimension=1)
    tree.collapse_edges(2)
    tree.expansion(2)
    tree.compute_persistence(2)
