"""Forbidden regions as rings that a drawing can fill by the non-zero winding rule."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from topo_motion.arrays import Array
from topo_motion.topology.forbidden import Forbidden

_CIRCLE = np.exp(2j * np.pi * np.linspace(0, 1, 49))  # within 0.3% of a radius of the true one


def forbidden_rings(forbidden: Forbidden, dot_radius: float) -> list[Array]:
    """Closed rings (n, 2), seen from above. A single point is drawn with `dot_radius`."""
    starts, ends = (forbidden.segments[:, :, :2] @ [1, 1j]).T
    discs = starts == ends
    rings = _chained(starts[~discs].tolist(), ends[~discs].tolist())
    on_a_ring = np.isin(starts, starts[~discs]) & (forbidden.radii == 0)  # a repeated corner
    radii = np.where(forbidden.radii > 0, forbidden.radii, dot_radius)
    rings += [starts[row] + radii[row] * _CIRCLE for row in np.flatnonzero(discs & ~on_a_ring)]
    return [np.column_stack([ring.real, ring.imag]) for ring in rings]


def _chained(starts: list[complex], ends: list[complex]) -> list[Array]:
    """As many segments leave each corner as reach it, so every walk returns to its start."""
    onward = defaultdict(list)
    for start, end in zip(starts, ends, strict=True):
        onward[start].append(end)
    rings = []
    for start in starts:
        ring = [start]
        while onward[ring[-1]]:
            ring.append(onward[ring[-1]].pop())
        if len(ring) > 1:
            rings.append(np.array(ring))
    return rings
