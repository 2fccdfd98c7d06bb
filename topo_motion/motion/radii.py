"""The radius that each pass needs for the support to hold a new one."""

from __future__ import annotations

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array, bounds_of, lengths, weighted_quantile
from topo_motion.motion.strays import Departures, wide_reach
from topo_motion.motion.survey import LANE_GAP, Survey, chance_gap

_ENOUGH = 10  # passes; fewer understate their spread, by the cube root of how many times fewer
_EXCURSIONS = 3  # from their lanes; with fewer, passes are not taken to have a heavy tail
_MOST = 2.0  # times the radius that passes at their usual spread need, for those that bunch
_NEXT_LANE = 1 / 3  # of the way to the next lane, which a radius does not pass
_SCATTER = 0.5  # of the scatter of raw fixes, which adds to the spread of the smoothed passes
_CHANCE_GAPS = 18.0  # usual gaps; chance leaves a hole that deep at about one place in 20,000
_LEAST_HOLE = 1.5  # resolutions; a shallower hole is never real


class Proposal(NamedTuple):
    """One value for each probe, except `covered`."""

    radii: Array
    chance: Array  # the depth of the deepest hole that chance would leave beside it
    outlying: Array  # spreads from the middle of its lane
    covered: float | None  # the share of the driving that the other passes alone would cover


def propose_radii(survey: Survey, departures: Departures, coverage: float) -> Proposal:
    """Each lane reaches as far from its mean as `coverage` of the passes left out of it lie."""
    lanes, driven, count = survey.lanes, survey.probes.steps * survey.weights, survey.lanes.members
    misses = lengths(lanes.centres) * np.sqrt(count / np.maximum(count - 1, 1)) / survey.spread
    axes, tested = survey.probes.dimension - 1, count > 2
    # Half the misses are set aside for later days, which drift.
    normal = _normal_reach(coverage, axes)
    measured = max(normal, measured_reach(misses, driven * tested, (1 + coverage) / 2, axes))
    reach = np.where(
        tested, measured * np.cbrt(_ENOUGH / np.minimum(survey.passes, _ENOUGH)), normal
    )
    # A few passes that lie far apart may do so by chance, and a lone one has only borrowed its
    # spread. So the usual spread counts as one pass among them, unless it is the larger.
    usual = np.maximum(weighted_quantile(survey.spread, driven, 0.5), survey.resolution)
    spread = survey.spread * np.minimum(usual / survey.spread, 1) ** (
        1 / np.maximum(survey.passes, 1)
    )
    radii = np.minimum(
        reach * np.sqrt(1 + 1 / count) - lanes.margins / survey.spread,
        reach * _MOST / np.sqrt(survey.passes),
    )
    # A lane's own width limits the detail that is worth resolving.
    least = np.maximum(spread, survey.resolution)
    radii = np.maximum(radii * spread * ~departures.wide, least)
    radii = np.minimum(radii, np.maximum(_NEXT_LANE * lanes.beyond, np.maximum(spread, least / 2)))
    radii = np.maximum(radii + _SCATTER * survey.scatter, survey.scatter)
    chance = np.minimum(chance_gap(spread, count), _CHANCE_GAPS * survey.spacing)
    chance = np.where(departures.wide, np.maximum(wide_reach(survey) / 2, chance), chance)
    chance = np.maximum(chance, _LEAST_HOLE * np.maximum(survey.resolution, survey.scatter))
    held = (count > 1) & ((misses < reach) | (survey.sections.distances[:, 0] < least))
    covered = (
        float(np.average(held & ~departures.strays, weights=driven))
        if driven @ (count > 1) > driven.sum() / 2
        else None
    )
    return Proposal(radii, chance, np.where(departures.wide, 2 * LANE_GAP, misses), covered)


def measured_reach(misses: Array, driven: Array, share: float, axes: int) -> float:
    """The spreads within which this share of the driving lies; zero if none was tested.

    It sets the radius everywhere, so it must not rest on one or two excursions.
    """
    if not driven.any():
        return 0.0
    # A pass that gets so far off as to be untested is still on the same excursion.
    far = (misses > _normal_reach(share, axes)) | (driven == 0)
    spans, most = bounds_of(far), (1 - share) * driven.sum() / _EXCURSIONS
    ways = np.add.reduceat(driven * far, spans[:-1])
    weights = driven * np.repeat(most / np.maximum(ways, most), np.diff(spans))
    return weighted_quantile(misses, weights, share)


def _normal_reach(coverage: float, axes: int) -> float:
    """The standard deviations within which this share of a normal spread on so many axes lies."""
    if axes < 2:
        return NormalDist().inv_cdf((1 + coverage) / 2)
    from scipy.special import chdtri

    return float(np.sqrt(chdtri(axes, 1 - coverage)))
