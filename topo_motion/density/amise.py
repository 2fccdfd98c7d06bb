"""The bandwidth that is asymptotically best for a known density: a benchmark for selectors."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from topo_motion.arrays import Array, as_points, positive
from topo_motion.density.grids import grid_axes, on_grid
from topo_motion.density.kernels import KERNELS, ball_volume, check_kernel, heights, profile
from topo_motion.density.unbounded import log_peak
from topo_motion.errors import InputError, LimitError

MOST_DIMENSIONS = 4  # beyond this, no grid that fits in memory resolves a density's curvature
_GRID_POINTS = 4_000_000
_MOST_STEPS = 4000


def amise_bandwidth(
    pdf: Callable[[Array], Array], bounds: ArrayLike, n: float, kernel: str = "truncated_gaussian"
) -> float:
    """ε_amise = (d ∫K² / (n μ₂(K)² ∫(tr Hess f)²))^(1/(4+d)) for `n` samples of the density f.

    `pdf` takes points (m, d) and has a continuous gradient. `bounds` (d, 2) is the lower and upper
    end of each axis of a box that holds its mass; the Hessian comes from differences on a grid.
    """
    low, high = as_points(bounds, "bounds", 2).T
    d, n = len(low), positive(n, "n")
    check_kernel(kernel, d)
    if d == 0 or np.any(high <= low):
        raise InputError("bounds enclose nothing; pass (low, high) for each axis")
    if d > MOST_DIMENSIONS:
        raise LimitError(f"{d} dimensions are over the limit of {MOST_DIMENSIONS}; use fewer")
    steps = (high - low) / min(int(_GRID_POINTS ** (1 / d)), _MOST_STEPS)
    f = on_grid(pdf, grid_axes(low, high, steps))
    trace = np.zeros([size - 2 for size in f.shape])
    for axis, step in enumerate(steps):
        inner = tuple(slice(None) if other == axis else slice(1, -1) for other in range(d))
        trace += np.diff(f[inner], 2, axis=axis) / step**2
    bending = np.sum(trace**2) * np.prod(steps)
    if not 0 < bending < math.inf:
        raise InputError("pdf is flat or not finite within the bounds; pass a smooth density")
    roughness, variance = kernel_moments(kernel, d)
    return float((d * roughness / (n * variance**2 * bending)) ** (1 / (4 + d)))


def kernel_moments(kernel: str, d: int) -> tuple[float, float]:
    """∫K², and μ₂ = ∫x₁² K."""
    if kernel not in KERNELS:
        peak = math.exp(log_peak(kernel, d))
        return (peak / 2 ** (d / 2), 1.0) if kernel == "gaussian" else (peak / 2**d, d + 1.0)
    nodes, weights = np.polynomial.legendre.leggauss(32 + d // 2)
    r = (nodes + 1) / 2
    values = heights(profile(kernel, d), r**2)
    masses = values * weights / 2 * d * ball_volume(d) * r ** (d - 1)
    return float(masses @ values), float(masses @ r**2 / d)
