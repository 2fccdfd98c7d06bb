"""Pinholes that the discs leave where two passes part at a shallow angle.

Such a wedge has a few at every radius, each gone a moment after its birth. They are left out of
the barcode, and closed in the support by centres of almost no weight. So are chance gaps.
"""

from __future__ import annotations

import math

import numpy as np

from topo_motion.arrays import Array, lengths
from topo_motion.motion.geometry.edges import SPACING, trace_edge
from topo_motion.motion.geometry.support import tree
from topo_motion.motion.pooling.cells import Cells
from topo_motion.topology.intervals import Barcode

_RIPPLE = 1.15  # the ratio of death to birth below which a hole is one
_PLUG_WEIGHT = 1e-3  # of the nearest cell's


def without_ripples(bars: Barcode) -> Barcode:
    loops = bars[1]
    return Barcode(
        [bars[0], loops[loops[:, 1] > _RIPPLE * loops[:, 0]]], bars.error, bars.max_radius
    )


def plug_ripples(cells: Cells, radius: float, loops: int) -> tuple[Cells, int]:
    """Cells that close the thinnest holes until `loops` are left, and how many are left."""
    plugs = cells.positions[:0]
    for attempt in range(8, -1, -1):
        rims, holes = _spare_rims(np.concatenate([cells.positions, plugs]), radius, loops, radius)
        if not len(rims) or not attempt:
            break
        plugs = np.concatenate([plugs, rims])
    return _as_cells(plugs, cells), holes


def fill_gaps(cells: Cells, radius: float, loops: int, closing: float) -> Cells:
    """Cells that close, at `radius`, the spare holes that would be gone at the radius `closing`."""
    plugs = cells.positions[:0]
    for _ in range(math.ceil(closing / radius - 1)):  # each round takes a radius off every rim
        rims, _ = _spare_rims(np.concatenate([cells.positions, plugs]), radius, loops, closing)
        plugs = np.concatenate([plugs, rims])
    return _as_cells(plugs, cells)


def _spare_rims(centres: Array, radius: float, loops: int, closing: float) -> tuple[Array, int]:
    """Points round the thin holes beyond the widest `loops`, and the number of all holes."""
    rings = trace_edge(centres, radius).rings()
    widths = [_width(ring) for ring in rings]
    holes = [i for i in np.argsort(widths, kind="stable") if widths[i] < 0]
    spare = [rings[i] for i in holes[loops:] if -widths[i] < 2 * (_RIPPLE * closing - radius)]
    return np.concatenate([centres[:0], *(ring[:: int(1 / SPACING)] for ring in spare)]), len(holes)


def _as_cells(plugs: Array, cells: Cells) -> Cells:
    nearest = cells[tree(cells.positions).query(plugs)[1]]
    return nearest.placed_at(plugs).weighted(np.full(len(plugs), _PLUG_WEIGHT))


def _width(ring: Array) -> float:
    """Twice the area over the perimeter; negative for a hole."""
    x, y = (ring - ring[0]).T
    return float((x[:-1] @ y[1:] - x[1:] @ y[:-1]) / lengths(np.diff(ring, axis=0)).sum())
