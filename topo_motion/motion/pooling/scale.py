"""How far apart the passes over a course lie, which sets the least useful bandwidth."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.motion.pooling.cells import Cells
from topo_motion.motion.pooling.survey import Survey, survey

CELLS_PER_RADIUS = 2.0  # the least number of cells to a bandwidth
_PROBES = 2500
# Set on simulated laps, for a new lap to be 98% covered in about 99 runs of 100.
_PER_GAP, _PER_SPREAD = 1.3, 1.25
_POOLING_LOSS = 0.4  # cells by which pooling draws the outermost pass in
_MOSTLY = 0.6  # the share of the driving that must have another pass beside it
_WIDEST_WINDOW, _WIDEST_COVER = 0.4, 0.1  # shares of the course's extent


class Scale(NamedTuple):
    cover: float  # the radius at which an unseen pass is likely to be covered
    passes: float  # how many form the band at a typical place; 1 if there is no band
    tangled: bool = False  # there are other passes all round, yet no band
    loose: float = 0.0  # the widest radius allowed once no tight one has been found


def measure_scale(cells: Cells, lone_radius: float) -> Scale:
    """Widen a window until the band of passes fits in it, and measure the gaps between them.

    Where no band is found, `lone_radius` is the cover.
    """
    driven = np.cumsum(cells.metres)
    probes = cells[np.searchsorted(driven, (np.arange(_PROBES) + 0.5) / _PROBES * driven[-1])]
    least = CELLS_PER_RADIUS * cells.size
    radius, before, tangled = 2 * least, 0.0, False
    while radius < _WIDEST_WINDOW * cells.extent:
        seen = survey(cells, radius, probes)
        met, passes = np.isfinite(seen.gap), float(np.mean(seen.passes))
        if met.mean() > _MOSTLY and passes < 1.06 * before:
            scale = _of_band(seen, met, least)
            if scale.cover < _WIDEST_COVER * cells.extent:
                return scale
        tangled |= met.mean() > _MOSTLY and radius < _WIDEST_COVER * cells.extent
        radius, before = 1.5 * radius, passes
    return Scale(max(least, lone_radius), 1.0, bool(tangled))


def _of_band(seen: Survey, met: Array, least: float) -> Scale:
    passes = max(float(np.median(seen.passes[met])), 1.5)
    usual, wide = np.quantile(seen.gap[met], [0.8, 0.98])
    # A displaced lap has wide gaps all along, which say nothing of the others.
    gap = min(_PER_GAP * wide, max(4 * usual, 2 * least))
    # A new pass has one more neighbour than each of these had, which matters when they are few.
    gap *= min(1.0, 1.1 * (passes - 1) / passes)
    # With many laps the gaps vanish, but the band's own width still limits the detail.
    spread = np.sqrt(np.mean(seen.spread[met] ** 2))
    width = _PER_SPREAD * spread + _POOLING_LOSS * least / CELLS_PER_RADIUS
    return Scale(float(max(least, gap, width)), passes)
