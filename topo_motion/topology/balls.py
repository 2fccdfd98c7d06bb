"""The exact barcode of a union of balls on the line and in the plane."""

from __future__ import annotations

import math

import numpy as np

from topo_motion.arrays import Array
from topo_motion.topology.discs import Discs

_ROUNDING_STEPS = 64  # of the coordinates; a shorter bar says nothing about the points


def ball_bars(points: Array) -> list[Array]:
    """The bars of each dimension below that of `points`, which is 1 or 2."""
    if points.shape[1] == 1:
        return [_component_bars(np.diff(np.sort(points[:, 0])) / 2)]
    return disc_bars(Discs(points, np.zeros(len(points))), 0.0)


def disc_bars(discs: Discs, radius: float) -> list[Array]:
    """The bars of `discs`, in the radius that a disc of this `radius` has grown or shrunk to."""
    loops = np.column_stack([discs.births, discs.depths[discs.holes]])
    merges, loops = (np.sqrt(np.maximum(radius**2 + each, 0)) for each in (discs.merges, loops))
    noise = _ROUNDING_STEPS * np.spacing(max(discs.points.max(), -discs.points.min()))
    return [_component_bars(merges), loops.compress(loops[:, 1] - loops[:, 0] > noise, axis=0)]


def _component_bars(merges: Array) -> Array:
    deaths = np.append(merges[merges > 0], math.inf)
    return np.column_stack([np.zeros(len(deaths)), deaths])
