"""The barcode of a set of points under each filtration."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from topo_motion.arrays import as_points, positive
from topo_motion.errors import InputError
from topo_motion.topology.balls import ball_bars
from topo_motion.topology.intervals import Barcode


def barcode(
    X: ArrayLike, filtration: str = "rips", max_radius: float | None = None, max_dimension: int = 1
) -> Barcode:
    """The bars of `X` (n, d) in each dimension up to `max_dimension`, in radius."""
    points = as_points(X, "X")
    limit = math.inf if max_radius is None else positive(max_radius, "max_radius")
    if filtration != "balls" or points.shape[1] > 2 or not len(points):
        raise InputError("only the balls of points on the line or in the plane are supported")
    bars = [*ball_bars(points), np.empty((0, 2)), np.empty((0, 2))][: max_dimension + 1]
    if limit < math.inf:
        bars = [b[b[:, 0] < limit] for b in bars]
        for b in bars:
            b[b[:, 1] > limit, 1] = math.inf
    return Barcode(bars, 0.0, limit)
