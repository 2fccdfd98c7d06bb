"""How far apart the passes over a course lie, which sets the least useful bandwidth."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from topo_motion.motion.cells import Cells
from topo_motion.motion.survey import survey

_PROBES = 2500
CELLS_PER_RADIUS = 2.0  # the least number of cells to a bandwidth


class Scale(NamedTuple):
    cover: float  # the radius at which an unseen pass is likely to be covered
    passes: float  # how many there are at a typical place
    spread: float  # their standard deviation across the flow


def measure_scale(cells: Cells, lone_radius: float) -> Scale:
    """Widen a window until the band of passes fits in it, and measure the gaps between them.

    Where no band is found the course was driven once, and `lone_radius` is the cover.
    """
    driven = np.cumsum(cells.metres)
    probes = np.searchsorted(driven, (np.arange(_PROBES) + 0.5) / _PROBES * driven[-1])
    least = CELLS_PER_RADIUS * cells.size
    radius, before = 2 * least, 0.0
    while radius < cells.extent:
        seen = survey(cells, radius, probes)
        met, passes = np.isfinite(seen.gap), float(np.mean(seen.passes))
        if met.mean() > 0.6 and passes < 1.06 * before:
            spread = float(np.median(seen.spread[met]))
            usual, wide = np.quantile(seen.gap[met], [0.8, 0.99])
            # With many laps the gaps vanish; with a displaced one they say nothing of the rest.
            cover = max(least, spread, min(wide, 4 * usual))
            return Scale(float(cover), float(np.median(seen.passes[met])), spread)
        if radius > 4 * lone_radius and met.mean() < 0.25:
            break
        radius, before = 1.5 * radius, passes
    return Scale(max(least, lone_radius), 1.0, 0.0)
