"""Whether the passes make a course at all."""

from __future__ import annotations

import math

import numpy as np

from topo_motion.arrays import Array, hashed, lengths, metres, weighted_quantile
from topo_motion.errors import LearningError
from topo_motion.motion.doubts import Doubt
from topo_motion.motion.survey import LANE_GAP, Survey

_WIDE = 0.04  # of the course's size; a wider spread is worth a warning
_TOO_WIDE = 0.07  # of that size; a wider spread makes no lanes, however orderly the passes
_SPARSE = 0.02  # of that size; with more ground from pass to pass, an area is not yet known
_ORDERLY = 0.88  # of the driving in a cell that runs along one axis, less that across it, in a lane


def check_lanes(survey: Survey, driven: Array) -> list[Doubt]:
    """Refuse passes that are too few to make an area and too far apart to make lanes."""
    x, headings = survey.probes.positions, survey.probes.headings
    size = 2 * math.sqrt(np.average(lengths(x - np.average(x, 0, driven)) ** 2, weights=driven))
    spread = weighted_quantile(survey.spread * (survey.lanes.members > 1), driven, 0.5)
    if spread <= _SPARSE * size:
        return []
    side = LANE_GAP * spread
    cell = np.unique(hashed(*np.floor(x[:, :2] / side).T), return_inverse=True)[1]
    bearing = np.arctan2(headings[:, -1 if x.shape[1] == 1 else 1], headings[:, 0])
    along, across = (np.bincount(cell, driven * f(2 * bearing)) for f in (np.cos, np.sin))
    orderly = np.hypot(along, across).sum() > _ORDERLY * driven.sum()
    words = f"the passes spread by {metres(spread)} on a course {metres(size)} across"
    if len(along) * side**2 < _SPARSE * size * driven.sum():
        return []
    if orderly and spread < _TOO_WIDE * size:
        return [Doubt(f"{words}, so the support is loose")] if spread > _WIDE * size else []
    raise LearningError(
        f"no stable, tight support exists: {words}, so they make no lanes; either poor positioning "
        "displaces them, or an open area was crossed too seldom; look at them with "
        "`topo-motion plot`, then record better or for longer, or name a bandwidth"
    )
