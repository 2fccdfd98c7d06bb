"""Lanes from matched passes: the mean line of each chain, and the turns that were made."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array, bounds_of, dots, lengths, ragged_range
from topo_motion.motion.confinement import allowed
from topo_motion.motion.support import Support
from topo_motion.motion.survey import Survey
from topo_motion.planning import matching
from topo_motion.planning.areas import open_seeds
from topo_motion.planning.matching import Matches, Samples

_FREE_FLOW = 0.8  # the quantile of a place's speeds at which nothing was in the way
_SMOOTHING = 6  # rounds, each of which damps wiggles a few vertices long
_MARGIN = 1.0  # spreads that a lane keeps from the edge, for a vehicle that follows it loosely
_ONE_WAY = 5  # passes the other way, beside which a single pass is taken for a mistake
_TURN = 3.0  # seconds; such a pass that lasts less is a rare turn, and stays
_REMATCHES = 4  # rounds in which stretches too short to lie between two turns become part of one


class Vertices(NamedTuple):
    points: Array
    seeds: Array  # where one pass really drove, which is in the support for certain
    speeds: Array  # the median of the passes
    free_speeds: Array
    spreads: Array
    open: Array  # whether it lies in an area that is crossed every way


class Arcs(NamedTuple):
    tails: Array
    heads: Array
    passes: Array


def trace_lanes(survey: Survey, support: Support, every_pass: bool) -> tuple[Vertices, Arcs]:
    samples, centred, busy = matching.sample_passes(survey, support)
    matches = matching.match(samples, centred, busy, support)
    rows = matching.without_crossings(samples, matches)
    if not len(rows):  # all the driving is within a few radii
        rows = np.arange(len(samples.weights))
        matches = Matches(rows, samples.passes.runs, np.zeros((len(rows), 4)), rows)
    for remaining in range(_REMATCHES, -1, -1):
        bounds = matching.follow(samples, matches, rows)
        turns, entries, exits = _group_turns(samples, matches, rows, bounds)
        if not remaining or (entries <= exits).all():
            break
        rows = rows[np.repeat(entries <= exits, np.diff(bounds))]
    vertices = _mean_lines(samples, matches, rows, bounds, support)
    weights, count = samples.weights[rows[bounds[:-1]]] * (entries < exits), len(matches.seeds)
    passes = np.cumsum(np.bincount(entries, weights, count) - np.bincount(exits, weights, count))
    used = passes > 0.5
    if not every_pass:
        along, against = matches.traffic[:, :2].T
        wrong = (passes < 1.5) & (against >= _ONE_WAY * np.maximum(along, 1))
        spans = bounds_of(2 * matches.chains + wrong)
        seconds = samples.steps[matches.seeds] / np.maximum(
            vertices.speeds, np.median(vertices.speeds)
        )
        used &= ~(wrong & np.repeat(np.add.reduceat(seconds, spans[:-1]) > _TURN, np.diff(spans)))
    tails = np.flatnonzero(used)
    more, arcs = _turning_lanes(samples, matches, vertices, turns)
    vertices = Vertices(*map(np.concatenate, zip(vertices, more, strict=True)))
    arcs = Arcs(*map(np.concatenate, zip((tails, tails + 1, passes[tails]), arcs, strict=True)))
    return _confined(_smoothed(vertices, arcs), arcs, support)


class _Turns(NamedTuple):
    """Each is one pass's way from a chain to another, which stands for all that turned there."""

    leaves: Array  # its last sample on the first chain
    joins: Array  # its first on the second
    passes: Array


def _group_turns(
    samples: Samples, matches: Matches, rows: Array, bounds: Array
) -> tuple[_Turns, Array, Array]:
    """Also the vertices at which each stretch then enters and leaves its chain."""
    vertex, runs = matches.vertices, samples.passes.runs[rows[bounds[:-1]]]
    entries, exits = vertex[rows[bounds[:-1]]], vertex[rows[bounds[1:] - 1]]
    before = np.flatnonzero(runs[1:] == runs[:-1])
    reach = (samples.widths / samples.steps)[matches.seeds] + 1  # in vertices
    group = matches.chains[exits[before]] * len(vertex) + matches.chains[entries[before + 1]]
    for ends in (entries[before + 1], exits[before]):
        order = np.lexsort([ends, group])
        parts = (np.diff(group[order]) != 0) | (np.diff(ends[order]) > reach[ends[order][1:]])
        group[order] = np.r_[0, np.cumsum(parts)][: len(order)]
    spans = bounds_of(group[order])
    middle = before[order[(spans[:-1] + spans[1:] - 1) // 2]]
    # A turn begins before its pass has left the lane, so that it peels off smoothly.
    spare = (np.diff(bounds) - 1) // 3
    leaves = bounds[middle + 1] - 1 - np.minimum(reach[exits[middle]].astype(int), spare[middle])
    joins = bounds[middle + 1] + np.minimum(
        reach[entries[middle + 1]].astype(int), spare[middle + 1]
    )
    exits[before], entries[before + 1] = vertex[rows[leaves]][group], vertex[rows[joins]][group]
    passes = np.bincount(group, samples.weights[rows[bounds[before + 1]]], len(middle))
    return _Turns(rows[leaves], rows[joins], passes), entries, exits


def _mean_lines(
    samples: Samples, matches: Matches, rows: Array, bounds: Array, support: Support
) -> Vertices:
    """Each vertex at the mean of where the passes cross it, with their speeds there."""
    x, speeds, seeds = samples.passes.positions, samples.passes.speeds, matches.seeds
    own = seeds[matches.vertices[rows]]
    ahead = dots(x[rows] - x[own], samples.headings[own]) / samples.steps[own]
    place = matches.vertices[rows] + np.clip(ahead, -0.99, 0.99)
    counts = np.maximum(np.diff(np.ceil(place)), 0).astype(np.int64)
    counts[bounds[1:-1] - 1] = 0
    step, extra = ragged_range(counts)
    vertex = np.ceil(place[step]).astype(np.int64) + extra
    share, a, b = (vertex - place[step]) / np.diff(place)[step], rows[step], rows[step + 1]
    crossings, paces = (
        x[a] + share[:, None] * (x[b] - x[a]),
        speeds[a] + share * (speeds[b] - speeds[a]),
    )
    # A vertex that nothing crosses, as at a cusp, stays where its own pass drove.
    bare = np.setdiff1d(np.arange(len(seeds)), vertex)
    vertex, paces = np.r_[vertex, bare], np.r_[paces, speeds[seeds[bare]]]
    crossings, weights = (
        np.vstack([crossings, x[seeds[bare]]]),
        samples.weights[np.r_[a, seeds[bare]]],
    )
    offsets, total = crossings - x[seeds[vertex]], np.bincount(vertex, weights)
    shifts = np.column_stack([np.bincount(vertex, weights * each) / total for each in offsets.T])
    order = np.argsort(vertex + paces / (2 * paces.max() + 1))
    firsts, sizes, paces = bounds_of(vertex[order])[:-1], np.bincount(vertex), paces[order]
    median = (paces[firsts + (sizes - 1) // 2] + paces[firsts + sizes // 2]) / 2
    free = paces[firsts + np.round(_FREE_FLOW * (sizes - 1)).astype(int)]
    is_open = open_seeds(samples, matches, free, support.edge_distance(x[seeds]))
    spreads = np.bincount(vertex, samples.spreads[np.r_[a, seeds[bare]]]) / sizes
    return Vertices(x[seeds] + shifts, x[seeds], median, free, spreads, is_open)


def _turning_lanes(
    samples: Samples, matches: Matches, vertices: Vertices, turns: _Turns
) -> tuple[Vertices, Arcs]:
    """Each turn's own samples, moved so that they start and end on the mean lines."""
    x, speeds = samples.passes.positions, samples.passes.speeds
    counts = turns.joins - turns.leaves - 1
    turn, place = ragged_range(counts)
    rows, share = turns.leaves[turn] + 1 + place, (place + 1) / (counts[turn] + 1)
    first, last = matches.vertices[turns.leaves], matches.vertices[turns.joins]

    def blended(on_chain: Array, driven: Array) -> Array:
        start, end = (
            on_chain[v] - driven[s] for v, s in ((first, turns.leaves), (last, turns.joins))
        )
        return driven[rows] + (start[turn].T * (1 - share) + end[turn].T * share).T

    median, free = (
        np.clip(
            blended(v, speeds), 0, np.maximum(speeds[rows], np.maximum(v[first], v[last])[turn])
        )
        for v in vertices[2:4]
    )
    spreads = (1 - share) * vertices.spreads[first[turn]] + share * vertices.spreads[last[turn]]
    is_open = (vertices.open[first] & vertices.open[last])[turn]
    more = Vertices(blended(vertices.points, x), x[rows], median, free, spreads, is_open)
    turn, place = ragged_range(counts + 1)
    own = len(vertices.points) + (np.cumsum(counts) - counts)[turn] + place
    tails, heads = (
        np.where(place, own - 1, first[turn]),
        np.where(place < counts[turn], own, last[turn]),
    )
    return more, Arcs(tails, heads, turns.passes[turn])


def _smoothed(vertices: Vertices, arcs: Arcs) -> Vertices:
    """Damp the wiggles that the coming and going of passes leaves, by at most half a spread."""
    own = np.arange(len(vertices.points))
    before, after, order = own.copy(), own.copy(), np.argsort(arcs.passes, kind="stable")
    before[arcs.heads[order]], after[arcs.tails[order]] = arcs.tails[order], arcs.heads[order]
    start = points = vertices.points
    back, ahead = lengths(points - points[before]), lengths(points[after] - points)
    share = (back / np.maximum(back + ahead, np.finfo(float).tiny))[:, None]
    inner = ((before != own) & (after != own))[:, None]

    def bend(values: Array) -> Array:
        return inner * ((1 - share) * values[before] + share * values[after] - values)

    for _ in range(_SMOOTHING):  # the fourth difference leaves a steady bend as it is
        moves = points - bend(bend(points)) / 4 - start
        points = start + moves / np.maximum(2 * lengths(moves) / vertices.spreads, 1)[:, None]
    return vertices._replace(points=points)


def _confined(vertices: Vertices, arcs: Arcs, support: Support) -> tuple[Vertices, Arcs]:
    """Lines that leave the support go back towards the pass that they came from, or are cut."""
    region, points = support.region(0.0), vertices.points.copy()
    inside = support.contains(points)
    points[inside] = support.eased_in(points[inside], _MARGIN * vertices.spreads[inside])
    for share in (0.5, 1.0, 1.0, 1.0, 0.0):
        fits = allowed(region, points[arcs.tails], points[arcs.heads])
        wrong = np.r_[arcs.tails[~fits], arcs.heads[~fits]]
        points[wrong] += share * (vertices.seeds[wrong] - points[wrong])
    return vertices._replace(points=points), Arcs(*(each[fits] for each in arcs))
