"""The level: which driving shapes the support, and how much it counts."""

from __future__ import annotations

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import loop
from topo_motion.density.index import Index, build_index, gather, scratch
from topo_motion.motion.pooling.cells import Cells
from topo_motion.motion.pooling.scale import Scale
from topo_motion.motion.pooling.survey import SAME_WAY, Survey, survey

_REACH = 2.5  # covers; a pass with no other this near is on its own
_RARE = 0.02  # a share of the usual passes that is not regular use
_MOST_TRIMMED = 0.3  # of the distance; more is a part of the course, not a stray
_MOST_LINKED = 16  # cells in the length of a link
_ISLAND = 0.1  # of a lap; less than this, apart from the rest, is a scrap


def pooled_at_pace(cells: Cells, size: float) -> Cells:
    """`cells` on a grid of `size`, with passes far slower than the others there counting little."""
    cells = cells.pooled(size) if size > cells.size else cells
    pace = survey(cells, 5 * cells.size).pace
    return cells.weighted(_pace_factors(cells, pace)).pooled(cells.size, speed_class=2.0)


def _pace_factors(cells: Cells, pace: Array) -> Array:
    return np.clip((cells.speeds / pace - 0.7) / 0.15, 0.01, 1)


class Levels:
    """A level is the number of passes that a place needs in order to be kept."""

    def __init__(self, cells: Cells, scale: Scale) -> None:
        self._cells, self._scale = cells, scale
        self._seen: Survey = survey(cells, _REACH * scale.cover, two_way=True)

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
        keep = ~_strays(cells, seen.gap, cover)
        if level > 2:
            keep &= seen.passes > level - 0.5
        if self._scale.passes > 30:  # the tails of many passes would widen the band without end
            driven = cells.metres / _pace_factors(cells, seen.pace)
            keep &= driven / cells.size > _RARE / 4 * seen.passes
        lap = cells.metres.sum() / self._scale.passes
        if keep.any():
            parts = _components(cells[keep], 2 * cover)
            keep[keep] = np.bincount(parts, cells.metres[keep])[parts] > _ISLAND * lap
        if cells.metres[~keep].sum() > _ISLAND * lap:
            parts = _components(cells, 2 * cover)
            large, touched = (
                np.bincount(parts, cells.metres) > _ISLAND * lap,
                np.bincount(parts, keep),
            )
            keep |= (large & (touched == 0))[parts]  # a course of its own is nobody's stray
        return keep if cells.metres[~keep].sum() < _MOST_TRIMMED * cells.metres.sum() else None


def _strays(cells: Cells, gaps: Array, cover: float) -> Array:
    """Excursions of a single pass that get out of the reach of all others, from end to end.

    One that stays within reach is a wide line, two side by side are a road, and one that leads
    from where the others all stop to where they start again is the only link.
    """
    apart = np.flatnonzero(gaps > cover)
    apart = apart[np.argsort(cells.first[apart])]
    strays = np.zeros(len(cells), bool)
    if np.isinf(gaps).any() and len(apart) < len(cells):
        others_near = np.isfinite(survey(cells[apart], 1.3 * _REACH * cover, two_way=True).gap)
        excursion = np.cumsum(np.diff(cells.first[apart], prepend=0) > 2 * cover)
        alone = np.isinf(gaps[apart]) & ~others_near
        lonely, first, count = np.unique(excursion[alone], return_index=True, return_counts=True)
        shared, tips = cells[gaps <= cover], apart[alone]
        link = _band_ends(shared, cells[tips[first]], cover, 1.0)
        link &= _band_ends(shared, cells[tips[first + count - 1]], cover, -1.0)
        strays[apart] = np.isin(excursion, lonely[~link])
    return strays


def _band_ends(band: Cells, tips: Cells, cover: float, side: float) -> Array:
    """Whether the band stops short of each tip, behind it (`side` 1) or ahead of it (-1)."""
    index, order = build_index(band.positions, 2 * _REACH * cover)
    found, squared = scratch(index)
    ends = np.zeros(len(tips), bool)
    for i, (tip, heading) in enumerate(zip(tips.positions, tips.headings, strict=True)):
        near = order[found[: gather(index, tip, found, squared)]]
        near = near[band.headings[near] @ heading > SAME_WAY]
        ahead = side * (band.positions[near] - tip) @ heading
        ends[i] = (ahead < 0).any() and np.abs(ahead).min() > cover
    return ends


def _components(cells: Cells, link: float) -> Array:
    """For each cell, the number of the group that steps shorter than `link` join it to."""
    places, place_of = cells.positions, np.arange(len(cells))
    if link > _MOST_LINKED * cells.size:  # one cell stands for each small box, to bound the work
        boxes = np.floor((places - places.min(axis=0)) * (8 / link))
        keys = boxes @ np.cumprod(np.r_[1, boxes.max(axis=0)[:-1] + 1])
        _, firsts, place_of = np.unique(keys, return_index=True, return_inverse=True)
        places = places[firsts]
    index, order = build_index(places, link)
    labels = np.full(len(places), -1)
    _label_components(index, labels, np.empty_like(labels), *scratch(index))
    component = np.empty_like(labels)
    component[order] = labels
    return component[place_of]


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
