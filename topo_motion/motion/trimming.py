"""The level: which driving shapes the support, and how much it counts."""

from __future__ import annotations

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import loop
from topo_motion.density.index import Index, build_index, gather, scratch
from topo_motion.motion.cells import Cells
from topo_motion.motion.scale import Scale
from topo_motion.motion.survey import Survey, survey

_STRAY_GAP = 1.5  # covers from any other pass
_RARE = 0.02  # a share of the usual passes that is not regular use
_MOST_TRIMMED = 0.25  # of the distance; more is a part of the course, not a stray
_ISLAND = 0.02  # of the distance


def pooled_at_pace(cells: Cells, size: float) -> Cells:
    """`cells` on a grid of `size`, with passes far slower than the others there counting little."""
    cells = cells.pooled(size) if size > cells.size else cells
    pace = survey(cells, 5 * cells.size).pace
    factors = np.clip((cells.speeds / pace - 0.7) / 0.15, 0.01, 1)
    return cells.weighted(factors).pooled(cells.size, speed_class=2.0)


class Levels:
    """A level is the number of passes that a place needs in order to be kept."""

    def __init__(self, cells: Cells, scale: Scale) -> None:
        self._cells, self._scale = cells, scale
        self._seen: Survey = survey(cells, 2 * scale.cover)

    def candidates(self) -> list[int]:
        """The levels to try, the likeliest first."""
        passes = self._scale.passes
        least = max(2, round(_RARE * passes))
        levels = [level for level in (least, round(1.5 * least), 2 * least) if 1.3 * level < passes]
        return [*levels[:1], *(level for level in levels[1:] if 3 * level < passes), 1]

    def kept(self, level: int) -> Array | None:
        """Which cells stay at `level`, or None if that would remove a part of the course."""
        cells, seen, cover = self._cells, self._seen, self._scale.cover
        if level == 1:
            return np.ones(len(cells), bool)
        keep = seen.gap < _STRAY_GAP * cover
        if level > 2:
            keep &= seen.passes > level - 0.5
        if self._scale.passes > 30:  # the tails of many passes would widen the band without end
            keep &= cells.metres / cells.size > _RARE / 4 * seen.passes
        if keep.any():
            keep[keep] = ~_islands(cells[keep], 2 * cover)
        return keep if cells.metres[keep].sum() > (1 - _MOST_TRIMMED) * cells.metres.sum() else None


def _islands(cells: Cells, link: float) -> Array:
    """The scraps that are left where two strays happen to meet."""
    index, order = build_index(cells.positions, link)
    labels = np.full(len(cells), -1)
    _label_components(index, labels, np.empty_like(labels), *scratch(index))
    component = np.empty_like(labels)
    component[order] = labels
    metres = np.bincount(component, cells.metres)
    return (metres < _ISLAND * metres.max())[component]


@loop
def _label_components(
    index: Index, labels: Array, stack: Array, found: Array, squared: Array
) -> None:
    label = 0
    for seed in range(len(labels)):
        if labels[seed] < 0:
            labels[seed], stack[0], waiting = label, seed, 1
            while waiting:
                waiting -= 1
                for hit in range(gather(index, index.points[stack[waiting]], found, squared)):
                    if labels[found[hit]] < 0:
                        labels[found[hit]], stack[waiting] = label, found[hit]
                        waiting += 1
            label += 1
