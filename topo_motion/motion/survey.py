"""How far the passes at each place lie from each other, measured on that place alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from topo_motion.arrays import Array, bounds_of, lengths, ragged_range, weighted_quantile
from topo_motion.motion.evidence import SCATTER, TICK, Evidence
from topo_motion.motion.passes import Passes, window_mean
from topo_motion.motion.sections import (
    NEIGHBOURS,
    Lanes,
    Sections,
    blank_sections,
    cut_across,
    lane_mean,
    link_lanes,
)
from topo_motion.motion.thinning import place_keys

RESOLUTION = 0.05  # seconds of driving; no default radius is smaller, which bounds the work
LANE_GAP = 3.0  # spreads; a wider gap between passes parts two lanes
_PROBE_WAIT = 1.0  # seconds between probes on a straight
_CHORD_ERROR = 0.25  # of the resolution, by which the line between two probes may cut a bend
_PLACE = 2.0  # seconds of driving; each such cell lends a few passes to measure the others against
_LINKED = 1.5  # resolutions; passes nearer than this are of one lane
_REACH = 5.0  # seconds of driving; passes farther apart than this are not compared
_WINDOW = 10.0  # seconds either side over which a spread is pooled; lines change in less
_LONG_WINDOW = 60.0  # seconds; passes that bunch for less than this may do so by chance
_PACE_WINDOW = 3.0  # seconds either side over which the speed is averaged
_HURRY = 1.5  # times the pace of the nearest pass, beyond which a pass's own does not count
_MEETING = 0.35  # of their usual gap; passes of one lane come this near, those of two never do
_ALONGSIDE = 10.0  # usual gaps; passes that part again sooner have only crossed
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
    passes: Array  # about how many use its lane
    pace: Array  # m/s, the speed at which the ground nearby was covered
    scatter: Array  # metres within which the raw fixes lie
    spread: Array  # metres, the standard deviation of the passes across the lane
    spacing: Array  # metres, the usual gap from one to the nearest

    @property
    def resolution(self) -> Array:
        return RESOLUTION * self.pace

    @property
    def lane_unit(self) -> Array:
        """The spread, but no less than the passes that always count as one lane have."""
        return np.maximum(self.spread, self.resolution / _LINKED)


def survey(evidence: Evidence, forget_after: float | None) -> Survey:
    """Measure every pass against a few of each place, so that the work is linear in the passes."""
    probes, pace = _place_probes(evidence)
    weights, everyone = evidence.weights(forget_after)[probes.pieces], np.ones(len(probes), bool)
    sections, places = blank_sections(*probes.positions.shape), _places(probes, pace)
    references, traffic = _references(probes, places, everyone, weights)
    cut_across(probes, everyone, references, _REACH * pace, sections)
    window, least = probes.window(_WINDOW), RESOLUTION * pace
    log_gaps = np.log(np.clip(sections.gaps, least * RESOLUTION, _REACH * pace))
    in_company = _meets_its_neighbour(probes, sections.gaps, log_gaps)
    spacing = _filled(probes, np.exp(window_mean(log_gaps, probes.steps * in_company, window)), 0)
    # Lanes are linked first by their usual gap, and then by the spread that this gives.
    lanes = link_lanes(sections, probes.headings, np.maximum(_FIRST_LINK * spacing, least))
    spread = _pooled_spread(probes, lanes, in_company, window, pace)
    # A quiet lane beside a busy one may have had none of its own passes drawn, or only one, which
    # the others then see but which sees nobody.
    apart = lanes.members <= 2
    more = _references(probes, places, apart & ~references, weights)[0]
    if more.any():
        cut_across(probes, apart, more, _REACH * pace, sections)
    widest = chance_gap(spread, lanes.members)
    lanes = link_lanes(sections, probes.headings, np.maximum(widest, _LINKED * least))
    spread = _pooled_spread(probes, lanes, in_company, window, pace)
    usual = np.exp(window_mean(np.log(spread), probes.steps, probes.window(_LONG_WINDOW)))
    spread = np.fmax(
        spread, np.minimum(usual, np.where(lanes.members > 2, _bounds(lanes)[1], np.inf))
    )
    spread = np.exp(lane_mean(sections, lanes, np.log(spread)))
    passes = np.where(
        lanes.members < NEIGHBOURS / 3, lanes.members, np.maximum(lanes.members, traffic)
    )
    # One pass that hurries does not set the resolution of its lane.
    pace = np.where(lanes.linked & 1, np.minimum(pace, _HURRY * pace[sections.rows[:, 0]]), pace)
    scatter = evidence.pieces[probes.pieces, SCATTER]
    return Survey(probes, sections, lanes, weights, passes, pace, scatter, spread, spacing)


def chance_gap(spread: Array, members: Array) -> Array:
    """The widest gap within a lane. Two passes lie further apart than neighbours among many."""
    return LANE_GAP * spread * np.where(members > 2, 1, np.sqrt(2))


def _places(probes: Passes, pace: Array) -> Array:
    """Cells that take in a whole lane, of one size for all but much faster or slower driving."""
    usual, pieces = weighted_quantile(pace, probes.steps, 0.5), bounds_of(probes.pieces)
    fastest = np.repeat(np.maximum.reduceat(pace, pieces[:-1]), np.diff(pieces))
    return place_keys(probes, _PLACE * usual * 4 ** np.trunc(np.log2(fastest / usual) / 2))


def _references(probes: Passes, places: Array, among: Array, weights: Array) -> tuple[Array, Array]:
    """Of the probes `among`, those of each place's first few pieces; and each place's passes."""
    rows = np.flatnonzero(among & (probes.steps > 0))
    bits = np.uint64(int(probes.pieces.max()).bit_length())
    visits = places[rows] >> bits << bits | probes.pieces[rows].astype(np.uint64)
    order = np.argsort(visits)
    rows, each = rows[order], bounds_of(visits[order])
    place, rank = ragged_range(np.diff(bounds_of(visits[order][each[:-1]] >> bits)))
    chosen, traffic = np.zeros(len(probes), bool), np.zeros(len(probes))
    is_few = np.bincount(place)[place] <= NEIGHBOURS
    chosen[rows] = np.repeat(is_few | (rank < NEIGHBOURS / 2), np.diff(each))
    traffic[rows] = np.repeat(np.bincount(place, weights[rows[each[:-1]]])[place], np.diff(each))
    return chosen, traffic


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
    window = passes.window(_PACE_WINDOW)
    return _filled(passes, window_mean(passes.step_speeds, passes.steps, window), 1.0)


def _meets_its_neighbour(probes: Passes, gaps: Array, log_gaps: Array) -> Array:
    """Whether the gap to the next pass closes somewhere, unlike that between two aisles."""
    seen = np.isfinite(gaps)
    sudden = np.abs(np.diff(np.where(seen, gaps, 0))) > probes.steps[:-1]
    spells = bounds_of(np.r_[0, np.cumsum(sudden | ~seen[1:] | ~seen[:-1])] + probes.runs)
    counts = np.diff(spells)
    least, usual = np.minimum.reduceat(gaps, spells[:-1]), np.add.reduceat(log_gaps, spells[:-1])
    usual, way = np.exp(usual / counts), np.add.reduceat(probes.steps, spells[:-1])
    meets = np.repeat((least < _MEETING * usual) & (way > _ALONGSIDE * usual), counts)
    return meets & (probes.waits @ (meets & (probes.steps > 0)) > _WINDOW)  # less measures nothing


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
    pooled = np.where(freedom > 1, np.clip(pooled, *_bounds(lanes)), pooled)
    return np.maximum(pooled, RESOLUTION**2 * pace)


def _bounds(lanes: Lanes) -> tuple[Array, Array]:
    """The least and the greatest spread that could have given each section."""
    doubt = np.exp(_CONFIDENCE / np.sqrt(2 * np.maximum(lanes.members - 1, 1)))
    return np.sqrt(lanes.variances) / doubt, np.sqrt(lanes.variances) * doubt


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
