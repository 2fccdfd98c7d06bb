"""Passes that briefly leave the traffic that they were part of."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array, bounds_of, hashed, ragged_range, weighted_quantile
from topo_motion.motion.evidence import LOG, Evidence
from topo_motion.motion.passes import window_mean
from topo_motion.motion.sections import in_lane
from topo_motion.motion.settings import Settings
from topo_motion.motion.survey import LANE_GAP, Survey

_TRAFFIC = 3  # other passes that kept to the lane; with fewer, none is more right than another
_MOSTLY = 0.5  # of its way, which a stray drives with no pass beside it
_WIDE = 0.4  # seconds of driving; about the width of a road or an aisle
_SCATTERED = 1.2  # times the usual spread, from which a place counts as scattered
_THROWN = 0.3  # of a sparsely driven stretch; with more of it scattered, all of it is
_BRIEF = 60.0  # seconds of driving; a longer way of its own is a road that was driven once
_RUNAWAY = 3.0  # times the pace at which it left; a diverging localiser, however long it lasts
_GOING_ON = 3.0  # seconds; a pass that ends sooner than this did not choose another way
_BREAK = 10.0  # seconds; a log that resumes elsewhere within this has left its traffic too


class Departures(NamedTuple):
    strays: Array  # the probes that are left out of the support
    wide: Array  # those that stay, on a line that is only a little wide of their traffic


def wide_reach(survey: Survey) -> Array:
    """How far from its traffic a pass may be, and still be only on a wide line."""
    return np.maximum((LANE_GAP + 1) * survey.spread, _WIDE * survey.pace)


def find_departures(survey: Survey, evidence: Evidence, settings: Settings) -> Departures:
    """Judge each stretch that has little company by the traffic at its ends."""
    probes, least = survey.probes, settings.min_passes
    # A probe at rest has no section, so it goes with the last that has one.
    moving = np.maximum.accumulate(np.arange(len(probes)) * (probes.speeds > 0))
    passes = survey.passes[moving]
    quiet = passes < (least if least and least > 1 else _TRAFFIC + 1)
    spans = bounds_of(2 * probes.runs + quiet)
    firsts, lasts, counts = spans[:-1], spans[1:] - 1, np.diff(spans)
    way, alone, company = (
        np.add.reduceat(probes.steps * n, firsts) for n in (1, passes < 2, passes)
    )
    nearest = np.maximum.reduceat(_from_others(survey), firsts)
    reach = wide_reach(survey)[firsts]
    far = np.minimum(nearest, way / 2) > reach
    brief = probes.moving_clock[lasts] - probes.moving_clock[firsts] < _BRIEF
    fastest, some = np.maximum.reduceat(survey.pace, firsts), np.flatnonzero(quiet[firsts])
    logs, traffic = evidence.pieces[probes.pieces, LOG], np.zeros(len(firsts))
    for end, step in ((firsts[some], -1), (lasts[some], 1)):
        beside = np.clip(end + step, 0, len(probes) - 1)
        resumes = (logs[beside] == logs[end]) & (abs(probes.t[beside] - probes.t[end]) < _BREAK)
        leaves = resumes | (probes.runs[beside] == probes.runs[end])
        leaves &= brief[some] | (fastest[some] > _RUNAWAY * survey.pace[beside])
        traffic[some] = np.maximum(traffic[some], leaves * _through_traffic(survey, moving[beside]))
    is_run = np.isin(firsts, probes.bounds) & ~probes.joined[lasts]
    far, leaves = far | is_run, traffic >= _TRAFFIC
    if least:
        strays = (is_run | (way / 2 > reach)) & quiet[firsts] & (least > 1)
    else:
        strays = far & leaves & (alone >= _MOSTLY * way)
        # Beside heavy traffic, wide lines are within the share that `coverage` lets go.
        strays |= ~far & (company < (1 - settings.coverage) * traffic * way) & (way > nearest)
    strays, wide = np.repeat(strays, counts), np.repeat(leaves & ~far, counts)
    if not least:
        strays |= _scattered(survey, settings.coverage)
    return Departures(_with_remnants(survey, strays, logs), wide)


def _from_others(survey: Survey) -> Array:
    """The most that each probe can be from another pass, by way of any probe of its own run."""
    probes, gaps = survey.probes, survey.sections.distances[:, 0]
    way = probes.odometer + probes.runs * probes.odometer[-1]
    before = np.minimum.accumulate(gaps - way) + way
    return np.minimum(before, np.minimum.accumulate((gaps + way)[::-1])[::-1] - way)


def _with_remnants(survey: Survey, strays: Array, logs: Array) -> Array:
    """A brief scrap between strays, or between one and the end of a run, would be an island."""
    probes, spans = survey.probes, bounds_of(2 * survey.probes.runs + strays)
    firsts, lasts, stray = spans[:-1], spans[1:] - 1, strays[spans[:-1]]
    same_log = logs[firsts[1:]] == logs[firsts[:-1]]
    next_to = np.r_[False, stray[:-1] & same_log] | np.r_[stray[1:] & same_log, False]
    seconds = probes.moving_clock[lasts] - probes.moving_clock[firsts]
    span = ragged_range(np.diff(spans))[0]
    rows = np.flatnonzero((next_to & (seconds < _BRIEF))[span])
    # Its company does not count if that is a stray, or another scrap briefer than its own strays.
    lost = np.r_[0, (seconds * stray)[:-1] * same_log] + np.r_[(seconds * stray)[1:] * same_log, 0]
    minor = ~stray & (seconds < np.minimum(lost, _BRIEF))
    minor &= seconds @ minor < seconds @ (~stray & ~minor)  # or they are the course itself
    beside = survey.sections.rows[rows]
    unsound = strays[beside] | minor[span[beside]] & (span[beside] != span[rows, None])
    company = np.full(len(strays), _TRAFFIC)
    company[rows] = (in_lane(survey.lanes, rows) & ~unsound).sum(axis=1)
    return strays | (np.maximum.reduceat(company, firsts) < _TRAFFIC)[span]


def _scattered(survey: Survey, coverage: float) -> Array:
    """On a busy site, the few passes that poor positioning throws far apart.

    They would take more ground than all the rest, for less driving than `coverage` lets go.
    """
    probes, driven = survey.probes, survey.probes.steps * survey.weights
    usual, traffic = (
        weighted_quantile(each, driven, 0.5) for each in (survey.spread, survey.passes)
    )
    window, level = probes.window(_GOING_ON), min(_TRAFFIC, 2 * (1 - coverage) * traffic)
    wide = survey.spread > np.maximum(_SCATTERED * usual, _WIDE * survey.pace)
    if level <= 1 or not wide.any():
        return np.zeros(len(probes), bool)
    side = max(LANE_GAP * usual, weighted_quantile(survey.pace, driven, 0.5))  # a second's driving
    points, rows = probes.divided(probes.steps / side)
    cell = np.unique(hashed(*np.floor(points.positions / side).T), return_inverse=True)[1]
    passes = np.bincount(cell, points.steps * survey.weights[rows])[cell] / side
    logs = np.bincount(rows, np.log(np.maximum(passes, 1))) / np.bincount(rows)
    passes = np.exp(window_mean(logs, probes.steps, window))
    in_company = window_mean(survey.lanes.members > 1, probes.steps, probes.window(_BREAK)) > 0
    thrown = wide & in_company & (passes < level)
    # A stretch goes or stays whole, up to where it meets traffic, so that it leaves no island.
    spans = bounds_of(2 * probes.runs + (passes < 2 * level))
    lost, way = (np.add.reduceat(probes.steps * each, spans[:-1]) for each in (thrown, 1))
    return np.repeat(lost > _THROWN * way, np.diff(spans))


def _through_traffic(survey: Survey, rows: Array) -> Array:
    """The other passes of each probe's lane that were recorded well before and after it."""
    probes, others = survey.probes, np.maximum(survey.sections.rows[rows], 0)
    clock, run = probes.moving_clock, np.searchsorted(probes.bounds, others, "right") - 1
    since, until = clock[others] - clock[probes.bounds[run]], clock[probes.bounds[run + 1] - 1]
    goes_on = in_lane(survey.lanes, rows) & (np.minimum(since, until - clock[others]) > _GOING_ON)
    return goes_on.sum(axis=1) * survey.passes[rows] / survey.lanes.members[rows]
