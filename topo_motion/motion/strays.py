"""Passes that briefly leave the traffic that they were part of."""

from __future__ import annotations

import numpy as np

from topo_motion.arrays import Array, bounds_of
from topo_motion.motion.evidence import LOG, Evidence
from topo_motion.motion.sections import in_lane
from topo_motion.motion.survey import LANE_GAP, Survey

_TRAFFIC = 3  # other passes that kept to the lane; with fewer, none is more right than another
_BRIEF = 60.0  # seconds of driving; a longer way of its own is a road that was driven once
_RUNAWAY = 3.0  # times the pace at which it left; a diverging localiser, however long it lasts
_GOING_ON = 3.0  # seconds; a pass that ends sooner than this did not choose another way
_BREAK = 10.0  # seconds; a log that resumes elsewhere within this has left its traffic too
_OVERSHOOT = 3.0  # lane gaps; a shorter way alone is a corner taken a little wide


def find_strays(survey: Survey, evidence: Evidence, min_passes: int | None) -> Array:
    """Which probes are left out of the support."""
    probes = survey.probes
    # A probe at rest has no section, so it goes with the last that has one.
    passes = survey.passes[np.maximum.accumulate(np.arange(len(probes)) * (probes.speeds > 0))]
    alone = passes < (min_passes or 2)
    spans = bounds_of(2 * probes.runs + alone)
    firsts, lasts, counts = spans[:-1], spans[1:] - 1, np.diff(spans)
    gap = LANE_GAP * np.maximum(survey.spread, survey.resolution)[firsts]
    is_run = (firsts == probes.each_run(probes.bounds[:-1])[firsts]) & ~probes.joined[lasts]
    stray = alone[firsts] & ((np.add.reduceat(probes.steps, firsts) > _OVERSHOOT * gap) | is_run)
    if min_passes is None:
        fastest = np.maximum.reduceat(survey.pace, firsts)[stray]
        firsts, lasts, logs = firsts[stray], lasts[stray], evidence.pieces[probes.pieces, LOG]
        brief = probes.moving_clock[lasts] - probes.moving_clock[firsts] < _BRIEF
        leaves = np.zeros(len(firsts), bool)
        for end, step in ((firsts, -1), (lasts, 1)):
            beside = np.clip(end + step, 0, len(probes) - 1)
            joined = probes.runs[beside] == probes.runs[end]
            resumes = (logs[beside] == logs[end]) & (abs(probes.t[beside] - probes.t[end]) < _BREAK)
            busy = (joined | resumes) & (_through_traffic(survey, beside) >= _TRAFFIC)
            leaves |= busy & (brief | (fastest > _RUNAWAY * survey.pace[beside]))
        stray[stray] = leaves
    return np.repeat(stray, counts)


def _through_traffic(survey: Survey, rows: Array) -> Array:
    """The other passes of each probe's lane that were recorded well before and after it."""
    probes, others = survey.probes, np.maximum(survey.sections.rows[rows], 0)
    clock, run = probes.moving_clock, np.searchsorted(probes.bounds, others, "right") - 1
    since, until = clock[others] - clock[probes.bounds[run]], clock[probes.bounds[run + 1] - 1]
    return (
        in_lane(survey.lanes, rows) & (np.minimum(since, until - clock[others]) > _GOING_ON)
    ).sum(axis=1)
