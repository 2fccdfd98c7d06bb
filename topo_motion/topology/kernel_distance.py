"""The kernel distance of Phillips, Wang and Zheng, with K(p, x) = σ² exp(−|p − x|² / 2σ²)."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from topo_motion.arrays import Array, as_points
from topo_motion.density.mixture import as_bandwidth, as_shares
from topo_motion.density.tree import Tree


def kernel_distance(
    X: ArrayLike, queries: ArrayLike, sigma: float, weights: ArrayLike | None = None
) -> Array:
    """The distance (m,) from the sample `X` (n, d) to each of `queries` (m, d).

    It is √(κ(X, X) + K(x, x) − 2 κ(X, x)), where κ is the weighted mean of K over pairs. It is
    1-Lipschitz, and its sublevel sets are the superlevel sets of the Gaussian kernel density.
    """
    X, sigma = as_points(X, "X"), as_bandwidth(sigma, "sigma")
    queries, shares = as_points(queries, "queries", X.shape[1]), as_shares(weights, len(X))
    tree = Tree(X, shares)
    own = tree.sums(X, "gaussian", sigma)
    there = own if np.array_equal(queries, X) else tree.sums(queries, "gaussian", sigma)
    return sigma * np.sqrt(np.maximum(shares @ own + 1 - 2 * there, 0))


def kernel_set_distance(
    P: ArrayLike,
    Q: ArrayLike,
    sigma: float,
    p_weights: ArrayLike | None = None,
    q_weights: ArrayLike | None = None,
) -> float:
    """The distance √(κ(P, P) + κ(Q, Q) − 2 κ(P, Q)) between the sets `P` (n, d) and `Q` (m, d)."""
    P, sigma = as_points(P, "P"), as_bandwidth(sigma, "sigma")
    Q = as_points(Q, "Q", P.shape[1])
    both = np.vstack([P, Q])
    signed = np.concatenate([as_shares(p_weights, len(P)), -as_shares(q_weights, len(Q))])
    squared = signed @ Tree(both, signed).sums(both, "gaussian", sigma)
    return sigma * max(float(squared), 0.0) ** 0.5
