"""Densities with the Gaussian kernel exp(−r²/2) or the Laplace kernel exp(−r), for comparison.

The Laplace kernel in d dimensions is a Gaussian whose variance is drawn from χ² with d + 1 degrees
of freedom. That gives its marginals, as Bessel functions, and its conditionals.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topo_motion.arrays import Array, as_points
from topo_motion.density.kernels import KERNELS, UNBOUNDED_KERNELS, ball_volume, check_kernel
from topo_motion.density.mixture import Mixture, as_shares
from topo_motion.density.tree import TAIL

_PAIRS_AT_ONCE = 1 << 20


def kernel_density(
    X: ArrayLike, bandwidth: float, kernel: str, weights: ArrayLike | None = None
) -> Mixture:
    """The density of the samples `X` (n, d) for any kernel, without those that have no weight."""
    points = as_points(X, "X")
    check_kernel(kernel, points.shape[1])
    shares = as_shares(weights, len(points))
    kind = Mixture if kernel in KERNELS else UnboundedMixture
    return kind(points[shares > 0], shares[shares > 0], bandwidth, kernel)


def log_peak(kernel: str, d: int) -> float:
    """The logarithm of an unbounded kernel of unit mass at its centre."""
    if kernel == "gaussian":
        return -d / 2 * math.log(2 * math.pi)
    return -math.lgamma(d + 1) - math.log(ball_volume(d))


class UnboundedMixture(Mixture):
    """A mixture whose support is everywhere. Marginals and conditionals visit every point."""

    kernels = UNBOUNDED_KERNELS

    @cached_property
    def _nearest(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.points)

    def logpdf(self, X: ArrayLike) -> Array:
        X = as_points(X, "queries", self.dimension)
        sums, shifts = self._sums(X), np.zeros(len(X))
        far = sums < math.exp(32 - TAIL)  # the terms left out could matter here
        if far.any():
            r = np.minimum(self._nearest.query(X[far])[0] / self.bandwidth, 1e150)
            shifts[far] = r**2 / 2 if self.kernel == "gaussian" else r
            lifted = self._tree.sums(X[far], self.kernel, self.bandwidth, shifts[far])
            sums[far] = np.maximum(lifted, self.weights.min())  # rounding can hide the nearest
        scale = log_peak(self.kernel, self.dimension) - self.dimension * math.log(self.bandwidth)
        return np.log(sums) - shifts + scale

    def _density(self, X: Array) -> Array:
        if X.shape[1] == self.dimension:
            return np.exp(self.logpdf(X))
        return np.concatenate([density for density, _, _ in self._posteriors(X)])

    def contains(self, X: ArrayLike) -> Array:
        X = as_points(X, "queries")
        self._check_columns(X.shape[1])
        return np.ones(len(X), bool)

    def conditional_mean(self, X: ArrayLike) -> Array:
        X = as_points(X, "queries")
        rest = self.points[:, X.shape[1] :]
        return np.concatenate([shares @ rest for _, shares, _ in self._posteriors(X)])

    def conditional_covariance(self, X: ArrayLike) -> Array:
        X = as_points(X, "queries")
        rest, parts = self.points[:, X.shape[1] :], []
        order = (rest.shape[1] + 1) / 2
        for _, shares, r in self._posteriors(X):
            spread = np.ones(len(r))
            if self.kernel == "laplace":
                ratios = np.exp(_log_bessel(order + 1, r) - _log_bessel(order, r))
                spread = (shares * ratios).sum(axis=1)
            apart = rest - (shares @ rest)[:, None]
            own = np.multiply.outer(spread * self.bandwidth**2, np.eye(rest.shape[1]))
            parts.append(np.einsum("qi,qia,qib->qab", shares, apart, apart) + own)
        return np.concatenate(parts)

    def _offsets(self, n: int, rng: np.random.Generator) -> Array:
        variances = rng.chisquare(self.dimension + 1, (n, 1)) if self.kernel == "laplace" else 1
        return np.sqrt(variances) * rng.standard_normal((n, self.dimension))

    def sample_conditional(self, X: ArrayLike, rng: np.random.Generator) -> Array:
        X = as_points(X, "queries")
        rest, parts = self.points[:, X.shape[1] :], []
        for _, shares, r in self._posteriors(X):
            picks = (shares.cumsum(axis=1)[:, :-1] <= rng.random((len(r), 1))).sum(axis=1)
            offsets = rng.standard_normal((len(r), rest.shape[1]))
            if self.kernel == "laplace" and len(r):
                from scipy.stats import geninvgauss

                picked = np.maximum(r[np.arange(len(r)), picks], 1e-8)
                order = (rest.shape[1] + 1) / 2
                variances = geninvgauss.rvs(order, picked, scale=picked, random_state=rng)
                offsets *= np.sqrt(variances).reshape(-1, 1)
            parts.append(rest[picks] + self.bandwidth * offsets)
        return np.concatenate(parts)

    def _posteriors(self, X: Array) -> Iterator[tuple[Array, Array, Array]]:
        """For each run of queries: the marginal density, each point's share of it, its distance."""
        from scipy.spatial.distance import cdist

        k, d = X.shape[1], self.dimension
        self._check_columns(k)
        for part in np.array_split(X, len(X) * len(self.points) // _PAIRS_AT_ONCE + 1):
            r = np.minimum(cdist(part, self.points[:, :k]) / self.bandwidth, 1e150)
            if self.kernel == "gaussian":
                logs = log_peak("gaussian", k) - r**2 / 2
            else:
                scale = (
                    log_peak("laplace", d) + math.log(2) + (d - k - 1) / 2 * math.log(2 * math.pi)
                )
                logs = scale + _log_bessel((d - k + 1) / 2, r)
            top = logs.max(axis=1)
            terms = self.weights * np.exp(logs - top[:, None])
            sums = terms.sum(axis=1)
            yield sums * np.exp(top - k * math.log(self.bandwidth)), terms / sums[:, None], r


def _log_bessel(order: float, r: Array) -> Array:
    """log(r^order · K_order(r)), where K is the modified Bessel function of the second kind."""
    from scipy.special import kve

    # Outside this range `kve` overflows or gives up, and the product has all but stopped changing.
    r = np.maximum(r, max(1e-16, order * 1e-280 ** (1 / order)))
    held = np.minimum(r, 1e8)
    return np.log(kve(order, held)) + order * np.log(held) - r
