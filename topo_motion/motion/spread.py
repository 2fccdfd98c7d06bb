"""How far the passes at each place lie from each other, measured on that place alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from topo_motion.arrays import Array, bounds_of, lengths, weighted_quantile
from topo_motion.motion.evidence import MAX_PASSES, SCATTER, TICK, Evidence
from topo_motion.motion.passes import Passes, window_mean
from topo_motion.motion.sections import Lanes, Sections, cross_sections, link_lanes

RESOLUTION = 0.05  # seconds of driving; no default radius is smaller, which bounds the work
LANE_GAP = 3.0  # spreads; a wider gap between passes parts two lanes
_PROBE_WAIT = 1.0  # seconds between probes on a straight
_CHORD_ERROR = 0.25  # of the resolution, by which the line between two probes may cut a bend
_REFERENCES = 10  # passes of each place that the others are measured against
_REACH = 5.0  # seconds of driving; passes farther apart than this are not compared
_WINDOW = 10.0  # seconds either side over which a spread is pooled; lines change in less
_PACE_WINDOW = 3.0  # seconds either side over which the speed is averaged
_MEETING = 0.35  # of their usual gap; passes of one lane come this near, those of two never do
_FIRST_LINK = 8.0  # usual gaps; a gap by chance is wider about once in a hundred
_CONFIDENCE = 3.0  # standard errors by which a place's own spread may differ from the pooled one
_UNKNOWN_SPREAD = 0.03  # seconds of driving, where no two passes ever ran together


@dataclass(frozen=True, eq=False)
class Survey:
    """Probes along every pass, and for each what the passes beside it say."""

    probes: Passes
    sections: Sections
    lanes: Lanes
    weights: Array  # how many passes each stands for
    pace: Array  # m/s, the speed at which the ground nearby was covered
    scatter: Array  # metres within which the raw fixes lie
    spread: Array  # metres, the standard deviation of the passes across the lane
    spacing: Array  # metres, the usual gap from one to the nearest

    @property
    def resolution(self) -> Array:
        return RESOLUTION * self.pace


def survey(evidence: Evidence, forget_after: float | None) -> Survey:
    """Measure each lane twice: linked by its usual gap, and then by the spread that this gives."""
    probes, pace = _place_probes(evidence)
    least = RESOLUTION * pace
    is_reference = evidence.sample(_REFERENCES, forget_after)[0][probes.pieces]
    sections = cross_sections(probes, is_reference, _REACH * pace)
    window = probes.window(_WINDOW)
    log_gaps = np.log(np.clip(sections.gaps, least * RESOLUTION, _REACH * pace))
    in_company = _meets_its_neighbour(probes, sections.gaps, log_gaps)
    spacing = _filled(probes, np.exp(window_mean(log_gaps, probes.steps * in_company, window)), 0)
    lanes = link_lanes(sections, np.maximum(_FIRST_LINK * spacing, least))
    spread = _pooled_spread(probes, lanes, in_company, window, pace)
    lanes = link_lanes(sections, np.maximum(LANE_GAP * spread, 1.5 * least))
    spread = _pooled_spread(probes, lanes, in_company, window, pace)
    weights = evidence.sample(MAX_PASSES, forget_after)[1][probes.pieces]
    scatter = evidence.pieces[probes.pieces, SCATTER]
    return Survey(probes, sections, lanes, weights, pace, scatter, spread, spacing)


def _place_probes(evidence: Evidence) -> tuple[Passes, Array]:
    """Probes near enough together for straight lines to stand for the curve, and their pace."""
    passes = evidence.passes
    pace = _pace(passes)
    swerve = np.append(lengths(np.diff(passes.velocities, axis=0)), 0) * passes.waits / 8
    for_bends = np.sqrt(swerve / (_CHORD_ERROR * RESOLUTION * pace))
    fixes = passes.waits / evidence.pieces[passes.pieces, TICK]  # there is nothing finer to see
    parts = np.minimum(np.maximum(for_bends, passes.waits / _PROBE_WAIT), np.round(fixes))
    probes, _ = passes.divided(parts * (passes.steps > 0))
    return probes, _pace(probes)


def _pace(passes: Passes) -> Array:
    speeds = passes.steps / np.where(passes.joined, passes.waits, 1)
    first, stop = passes.window(_PACE_WINDOW)
    return _filled(passes, window_mean(speeds, passes.steps, (first, stop)), 1.0)


def _meets_its_neighbour(probes: Passes, gaps: Array, log_gaps: Array) -> Array:
    """Whether the gap to the next pass closes somewhere, unlike that between two aisles."""
    seen = np.isfinite(gaps)
    sudden = np.abs(np.diff(np.where(seen, gaps, 0))) > probes.steps[:-1]
    spells = bounds_of(np.r_[0, np.cumsum(sudden | ~seen[1:] | ~seen[:-1])] + probes.runs)
    counts = np.diff(spells)
    least, usual = np.minimum.reduceat(gaps, spells[:-1]), np.add.reduceat(log_gaps, spells[:-1])
    return np.repeat(least < _MEETING * np.exp(usual / counts), counts)


def _pooled_spread(
    probes: Passes, lanes: Lanes, in_company: Array, window: tuple[Array, Array], pace: Array
) -> Array:
    """The spread over a window, held within what the passes at the place itself allow."""
    freedom = lanes.members - 1
    weights = probes.steps * freedom * in_company
    logs = np.log(np.maximum(lanes.variances, (RESOLUTION**2 * pace) ** 2))
    # A wide place nearby, such as a junction, must not widen a whole lane.
    most = np.exp(window_mean(logs, weights, window)) * _CONFIDENCE**2
    pooled = np.sqrt(window_mean(np.minimum(lanes.variances, most), weights, window))
    pooled = _filled(probes, pooled, _UNKNOWN_SPREAD * pace)
    own, doubt = np.sqrt(lanes.variances), np.exp(_CONFIDENCE / np.sqrt(2 * np.maximum(freedom, 1)))
    return np.where(freedom > 1, np.clip(pooled, own / doubt, own * doubt), pooled)


def _filled(passes: Passes, values: Array, default: float | Array) -> Array:
    """Each NaN replaced by the nearest value in its run, or else by the median of all."""
    known = np.isfinite(values)
    if known.all() or not known.any():
        return np.where(known, values, default)
    rows = np.arange(len(values))
    before = np.maximum.accumulate(np.where(known, rows, 0))
    after = np.minimum.accumulate(np.where(known, rows, len(rows) - 1)[::-1])[::-1]
    ends = [np.where(passes.runs[e] == passes.runs, values[e], np.nan) for e in (before, after)]
    nearest = np.fmin(*ends)
    if np.isnan(nearest).any():
        nearest[np.isnan(nearest)] = weighted_quantile(values[known], passes.steps[known], 0.5)
    return nearest
