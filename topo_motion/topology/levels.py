"""Persistence of the superlevel sets of a density on a grid.

Each grid value stands for a closed cube. A bar is (birth, death) in levels of the density, and is
a feature of {f > level} where birth > level >= death.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from topo_motion.arrays import Array, as_points, positive
from topo_motion.density.grids import grid_axes, on_grid
from topo_motion.density.mixture import as_bandwidth
from topo_motion.density.unbounded import kernel_density
from topo_motion.errors import InputError
from topo_motion.topology.cubical import Cubes, check_shape

_STEPS_PER_BANDWIDTH = 4
_DEFAULT_CELLS = 1_000_000


class BettiMap(NamedTuple):
    """`betti[i, j]` holds (b0, b1, ...) of the set above `levels[j]` at `bandwidths[i]`."""

    bandwidths: Array
    levels: Array
    betti: Array


def superlevel_barcode(values: ArrayLike) -> list[Array]:
    """The bars of a d-dimensional array, in each dimension below d. One dies at minus infinity."""
    flat = as_points(np.ravel(values), "values")
    return [-bars for bars in Cubes(-flat.reshape(np.shape(values))).bars()]


def density_barcode(
    X: ArrayLike,
    bandwidth: float,
    kernel: str = "truncated_gaussian",
    *,
    weights: ArrayLike | None = None,
    resolution: float | None = None,
) -> list[Array]:
    """The bars of the kernel density of `X` (n, d), on a grid of a quarter bandwidth by default."""
    density = kernel_density(X, bandwidth, kernel, weights)
    step = density.bandwidth / _STEPS_PER_BANDWIDTH
    step = step if resolution is None else positive(resolution, "resolution")
    # The density only grows towards the samples' bounding box, so nothing outside it changes a bar.
    axes = grid_axes(density.points.min(axis=0), density.points.max(axis=0), step)
    check_shape([len(axis) for axis in axes])
    return superlevel_barcode(on_grid(density.pdf, axes))


def betti_at_levels(bars: Sequence[Array], levels: ArrayLike) -> Array:
    """The Betti numbers (m, d) of the set above each of `levels` (m,)."""
    levels = as_points(levels, "levels", 1)[:, 0]
    passed = [[np.searchsorted(np.sort(end), levels, "right") for end in b.T] for b in bars]
    return np.column_stack([deaths - births for births, deaths in passed])


def betti_map(
    X: ArrayLike,
    bandwidths: ArrayLike | None = None,
    levels: ArrayLike | None = None,
    kernel: str = "truncated_gaussian",
    *,
    weights: ArrayLike | None = None,
) -> BettiMap:
    """The Betti numbers of the kernel density of `X` (n, d) over bandwidth and level.

    By default the bandwidths reach up to a quarter of the samples' extent, and the levels from
    the highest peak down to a hundredth of the lowest.
    """
    X = as_points(X, "X")
    if bandwidths is None:
        bandwidths = _default_bandwidths(X)
    bandwidths = np.array([as_bandwidth(b) for b in as_points(bandwidths, "bandwidths", 1)[:, 0]])
    if len(bandwidths) == 0:
        raise InputError("there are no bandwidths; pass at least one")
    barcodes = [density_barcode(X, b, kernel, weights=weights) for b in bandwidths]
    if levels is None:
        peaks = [bars[0][:, 0].max() for bars in barcodes]
        levels = np.geomspace(min(peaks) / 100, max(peaks), 120)
    levels = as_points(levels, "levels", 1)[:, 0]
    return BettiMap(bandwidths, levels, np.array([betti_at_levels(b, levels) for b in barcodes]))


def _default_bandwidths(X: Array) -> Array:
    extent = np.ptp(X, axis=0).max() if len(X) else 0.0
    if extent == 0:
        raise InputError("the samples have no extent, and so no scale; name the bandwidths")
    side = min(_DEFAULT_CELLS ** (1 / X.shape[1]) / 2, 1000)
    least = extent * _STEPS_PER_BANDWIDTH / side
    return np.geomspace(least, max(extent / 4, 2 * least), 32)
