"""Pinholes that the discs leave where two passes part at a shallow angle.

Such a wedge has a few at every radius, each gone a moment after its birth. They are left out of
the barcode, and closed in the support by centres of almost no weight.
"""

from __future__ import annotations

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


def plug_holes(cells: Cells, radius: float, loops: int, closing: float) -> tuple[Cells, int]:
    """Cells that close the thinnest holes until `loops` are left, and how many are left.

    Only holes that would be ripples at the radius `closing`, or gone, are closed.
    """
    plugs, widest = cells.positions[:0], 2 * (_RIPPLE * closing - radius)
    for attempt in range(8, -1, -1):
        rings = trace_edge(np.concatenate([cells.positions, plugs]), radius).rings()
        holes = sorted((ring for ring in rings if _width(ring) < 0), key=_width, reverse=True)
        spare = holes[: max(len(holes) - loops, 0)]
        spare = [ring for ring in spare if -_width(ring) < widest]
        if not spare or not attempt:
            break
        plugs = np.concatenate([plugs, *(ring[:: int(1 / SPACING)] for ring in spare)])
    nearest = cells[tree(cells.positions).query(plugs)[1]]
    return nearest.placed_at(plugs).weighted(np.full(len(plugs), _PLUG_WEIGHT)), len(holes)


def _width(ring: Array) -> float:
    """Twice the area over the perimeter; negative for a hole."""
    x, y = (ring - ring[0]).T
    return float((x[:-1] @ y[1:] - x[1:] @ y[:-1]) / lengths(np.diff(ring, axis=0)).sum())
