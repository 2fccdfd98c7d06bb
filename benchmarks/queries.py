"""E(V|P) and rollouts, beside a Gaussian mixture regression of 50 components."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

import topo_motion as tm
from benchmarks.harness import Row, best_of
from benchmarks.laps import laps_of


def run(quick: bool) -> Iterator[Row]:
    from gmr import GMM
    from sklearn.mixture import GaussianMixture

    laps = laps_of(12_000)
    phase = np.hstack([laps.positions, np.gradient(laps.positions, laps.t, axis=0)])
    fitted = GaussianMixture(50, random_state=0).fit(phase)
    gmr = GMM(50, fitted.weights_, fitted.means_, fitted.covariances_)
    model, busy = tm.learn(laps), tm.learn(laps_of(1_200_000))

    # Unseen laps in random order: nearly all inside the support, where a query costs most.
    x = np.random.default_rng(0).permutation(laps_of(100_000, seed=1).positions)
    peer = best_of(lambda: gmr.predict([0, 1], x), 2)
    for name, each in [("10", model), ("1,000", busy)]:
        ours = best_of(lambda m=each: m.velocity(x), 15)
        yield Row(f"E(V|P), 100,000 scattered queries, {name} laps", ours, "gmr", peer, 50)
    singles = list(x[:1000, None])
    one = best_of(lambda: [model.velocity(point) for point in singles]) / len(singles)
    peer = best_of(lambda: gmr.predict([0, 1], x[:1]))
    yield Row("E(V|P), one query", 1e6 * one, "gmr", 1e6 * peer, ceiling=10, unit="µs")

    starts, steps = x[model.contains(x)][:1000], 100 if quick else 1000
    ours = best_of(lambda: model.rollout(starts, steps / 10, 0.1))
    peer = best_of(lambda: _euler(lambda points: gmr.predict([0, 1], points), starts, steps), 1)
    yield Row(f"Rollouts, 1,000 starts by {steps:,} steps", ours, "gmr's predict", peer, 100)
    alone = best_of(lambda: model.rollout(starts[:1], 1000.0, 0.1)) / 10_000
    yield Row("One step of one rollout, on one core", 1e6 * alone, ceiling=2, unit="µs")
    yield Row("A plan of one lap", best_of(lambda: model.rollout(starts[:1], goal=starts[:1])))


def _euler(field: Callable, x: np.ndarray, steps: int) -> None:
    for _ in range(steps):
        x = x + 0.1 * field(x)
