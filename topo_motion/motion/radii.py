"""The radius that each pass needs for the support to hold a new one."""

from __future__ import annotations

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array, lengths, weighted_quantile
from topo_motion.motion.survey import LANE_GAP, Survey

_ENOUGH = 10  # passes; fewer understate their spread, by the cube root of how many times fewer
_LEAST = 1.0  # spreads; a lane's own width limits the detail worth resolving
_MOST = 2.0  # times the radius that passes at their usual spread need, for those that bunch
_WIDEST = 1.0  # x
_SCATTER = 0.5  # of the scatter of raw fixes, which adds to the spread of the smoothed passes
_CHANCE_GAPS = 18.0  # usual gaps; chance leaves a hole that deep at about one place in 20,000
_LEAST_HOLE = 1.5  # resolutions; a shallower hole is never real


class Proposal(NamedTuple):
    radii: Array  # for each probe
    chance: Array  # the depth of the deepest hole that chance would leave beside each
    covered: float | None  # the share of the driving that the other passes alone would cover


def propose_radii(survey: Survey, strays: Array, coverage: float) -> Proposal:
    """Each lane reaches as far from its mean as `coverage` of the passes left out of it lie."""
    lanes, spread, driven = survey.lanes, survey.spread, survey.probes.steps * survey.weights
    count, tested = lanes.members, (lanes.members > 2) & ~strays
    misses = lengths(lanes.centres) * np.sqrt(count / np.maximum(count - 1, 1)) / spread
    reach = _normal_reach(coverage, survey.probes.dimension - 1)
    if driven[tested].any():  # half the misses are set aside for later days, which drift
        reach = max(reach, weighted_quantile(misses[tested], driven[tested], (1 + coverage) / 2))
    few = np.cbrt(np.where(count > 2, _ENOUGH / np.minimum(survey.passes, _ENOUGH), 1))
    width = reach * few * spread
    radii = np.minimum(
        width * np.sqrt(1 + 1 / count) - lanes.margins, _MOST * width / np.sqrt(survey.passes)
    )
    # The misses that `coverage` allows are spent first where covering takes the most ground.
    widest = _WIDEST * weighted_quantile(spread, driven, coverage)
    radii, spread = radii * np.minimum(widest / spread, 1), np.minimum(spread, widest)
    least = np.maximum(_LEAST * spread, survey.resolution)
    # A radius stays short of the middle between two lanes.
    radii = np.minimum(np.maximum(radii, least), np.maximum(lanes.beyond / 3, least / 2))
    radii = np.maximum(radii + _SCATTER * survey.scatter, survey.scatter)
    chance = np.minimum(LANE_GAP * spread, _CHANCE_GAPS * survey.spacing)
    chance = np.maximum(chance, _LEAST_HOLE * np.maximum(survey.resolution, survey.scatter))
    held = (count > 1) & ((misses < reach * few) | (survey.sections.distances[:, 0] < least))
    covered = float(np.average(held, weights=driven)) if driven[count > 1].any() else None
    return Proposal(radii, chance, covered)


def _normal_reach(coverage: float, axes: int) -> float:
    """The standard deviations within which this share of a normal spread on so many axes lies."""
    if axes < 2:
        return NormalDist().inv_cdf((1 + coverage) / 2)
    from scipy.special import chdtri

    return float(np.sqrt(chdtri(axes, 1 - coverage)))
