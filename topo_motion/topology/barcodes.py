"""The barcode of a set of points under each filtration."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from topo_motion.arrays import Array, as_points, positive
from topo_motion.density.mixture import as_shares
from topo_motion.errors import InputError, LimitError
from topo_motion.topology.balls import ball_bars
from topo_motion.topology.graphs import MOST_EDGES, Cloud
from topo_motion.topology.intervals import Barcode
from topo_motion.topology.kernel_distance import kernel_distance
from topo_motion.topology.measure import distance_to_measure
from topo_motion.topology.rips import rips_barcode

FILTRATIONS = ("rips", "balls", "dtm", "kernel")
MOST_POINTS = 20_000_000
_TOO_LARGE = (
    f"a net fine enough for this barcode is over the limits of work ({MOST_EDGES:,} edges, fewer "
    "in dimension 2); lower max_radius or max_dimension, raise max_error, or pass fewer points"
)


def barcode(
    X: ArrayLike,
    filtration: str = "rips",
    max_radius: float | None = None,
    max_dimension: int = 1,
    *,
    max_error: float | None = None,
    mass: float = 0.05,
    sigma: float | None = None,
    weights: ArrayLike | None = None,
) -> Barcode:
    """The bars of `X` (n, d) in each dimension up to `max_dimension`, in radius.

    "balls" is the union of balls itself, for d up to 2, and "rips" its Vietoris–Rips complex. In
    "dtm" (with `mass`) and "kernel" (with `sigma`) each point enters at its distance to the
    measure or its kernel distance, which `weights` (n,) bear on.

    Rips complexes too large to take whole go through about the finest net that fits, and the
    result's `error` bounds the effect. `max_error` asks for a net of that error instead, which is
    quicker; zero asks for the exact barcode. Either raises LimitError if it does not fit.
    """
    points = as_samples(X)
    limit = math.inf if max_radius in (None, math.inf) else positive(max_radius, "max_radius")
    if filtration not in FILTRATIONS:
        raise InputError(f"unknown filtration {filtration!r}; use one of {', '.join(FILTRATIONS)}")
    if max_dimension not in (0, 1, 2):
        raise InputError(f"max_dimension must be 0, 1 or 2, not {max_dimension!r}")
    if weights is not None and filtration in ("rips", "balls"):
        raise InputError(f"weights do not bear on {filtration!r}; use 'dtm' or 'kernel', or none")
    if filtration == "balls":
        if points.shape[1] > 2:
            raise InputError(f"'balls' takes 1 or 2 dimensions, not {points.shape[1]}; use 'rips'")
        bars = [*ball_bars(points), np.empty((0, 2)), np.empty((0, 2))]
        return Barcode(bars[: int(max_dimension) + 1]).cut_off(limit)

    cloud = _cloud(points, filtration, mass, sigma, weights)

    if max_error is None:
        allowed, bars = limit, rips_barcode(cloud, limit, max_dimension)
    else:
        allowed = positive(max_error, "max_error", or_zero=True)
        net = cloud.net(allowed)
        if not net or net.load(min(limit, net.enclosing_radius), max_dimension) > 1:
            raise LimitError(_TOO_LARGE)
        bars = rips_barcode(net, limit, max_dimension)
    if bars.error > allowed:
        raise LimitError(_TOO_LARGE)
    return bars


def as_samples(X: ArrayLike) -> Array:
    """`X` as points (n, d) that have a barcode."""
    points = as_points(X, "X")
    if not len(points):
        raise InputError("there are no samples; pass at least one")
    if len(points) > MOST_POINTS:
        raise LimitError(f"{len(points):,} samples is over the limit of {MOST_POINTS:,}; thin them")
    size = max(points.max(), -points.min())
    if size and not 1e-100 < size < 1e100:
        raise InputError(f"coordinates of size {size:g} are beyond 1e±100; rescale the data")
    return points


def _cloud(
    points: Array, filtration: str, mass: float, sigma: float | None, weights: ArrayLike | None
) -> Cloud:
    if filtration == "rips":
        return Cloud.of(points)
    if filtration == "dtm":
        return Cloud.of(points, distance_to_measure(points, points, mass, weights))
    width = positive(sigma, "sigma")
    levels = kernel_distance(points, points, width, weights)
    # This distance, squared, bends no more than peak |x|², where the peak is the kernel's greatest
    # mean. Unscaled, the balls would grow so slowly that gaps in the noise rival the true loops.
    squared = (levels / width) ** 2
    peak = (2 - as_shares(weights, len(points)) @ squared - squared.min()) / 2
    return Cloud.of(points * math.sqrt(peak), levels)
