"""Cross-sections: the passes that run beside each probe, and the lane that they make with it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import in_parallel, loop
from topo_motion.density.boxes import LEAF, MAX_DEPTH, box_tree
from topo_motion.motion.passes import Passes

NEIGHBOURS = 12  # passes; enough to measure a spread to about a fifth
PARALLEL = 0.7  # the cosine of 45°; a pass at a wider angle crosses the lane
_ONCOMING = 1 / 3  # of the tolerance; two ways share a lane only if their passes mingle
_PROBES_PER_THREAD = 4000  # fewer do not pay for starting a thread


class Sections(NamedTuple):
    """For each probe the nearest passes, either way along it, that cut the plane across it."""

    rows: Array  # (n, NEIGHBOURS), the probe whose step cuts it, or -1; nearest first
    distances: Array  # (n, NEIGHBOURS), infinite where there is none
    offsets: Array  # (n, NEIGHBOURS, k), from the probe to the cut
    gaps: Array  # (n,), the distance of the nearest that runs the same way


class Lanes(NamedTuple):
    """For each probe, the passes of its section that it is linked with by small gaps."""

    members: Array  # (n,), the probe's own pass included
    linked: Array  # (n,), a bit for each pass of the section
    variances: Array  # (n,), of their offsets on each axis across the lane; zero for a lone pass
    margins: Array  # (n,), from their mean to the outermost on the probe's side
    beyond: Array  # (n,), the distance of the first pass that is not of the lane
    centres: Array  # (n, k), from the probe to their mean


def blank_sections(count: int, k: int) -> Sections:
    return Sections(
        np.full((count, NEIGHBOURS), -1, np.int32),
        np.full((count, NEIGHBOURS), np.inf, np.float32),
        np.zeros((count, NEIGHBOURS, k), np.float32),
        np.full(count, np.inf),
    )


def cut_across(
    probes: Passes, asking: Array, among: Array, reach: Array, sections: Sections
) -> None:
    """Add the steps of the probes `among` to the sections of those `asking`, within `reach`."""
    k, asking = probes.dimension, np.flatnonzero(asking)
    rows = np.flatnonzero(among & (probes.steps > 0))
    segments = np.stack([probes.positions[rows], probes.positions[rows + 1]], axis=1)
    order, boxes = box_tree(segments, np.zeros(len(rows)))
    tree = boxes, segments[order], rows[order], (0,) * k

    def work(start: int, stop: int) -> None:
        stack = np.empty(MAX_DEPTH, np.int64)
        _cut(*tree, probes.positions, probes.headings, reach, asking[start:stop], stack, *sections)

    in_parallel(work, len(asking), _PROBES_PER_THREAD)


def link_lanes(sections: Sections, headings: Array, tolerances: Array) -> Lanes:
    """A pass joins a lane if it lies within the lesser of two probes' `tolerances` of a member."""
    count, _, k = sections.offsets.shape
    lanes = Lanes._make(
        [*np.zeros((2, count), np.int64), *np.zeros((3, count)), np.zeros((count, k))]
    )
    _link(*sections[:3], (0,) * k, headings, tolerances, *lanes)
    return lanes


def in_lane(lanes: Lanes, probes: Array | slice = slice(None)) -> Array:
    """Which passes of these probes' sections are of their lane, (m, NEIGHBOURS)."""
    return (
        lanes.linked[probes, None].astype(np.uint16) & 1 << np.arange(NEIGHBOURS, dtype=np.uint16)
        > 0
    )


def lane_mean(sections: Sections, lanes: Lanes, values: Array) -> Array:
    """The mean of a value of each probe over the members of its lane."""
    others = np.einsum("ij,ij->i", values.astype(np.float32).take(sections.rows), in_lane(lanes))
    return (values + others) / lanes.members


@loop
def _cut(
    boxes: Array, segments: Array, ids: Array, axes: tuple, positions: Array, headings: Array,
    reach: Array, asking: Array, stack: Array, rows: Array, distances: Array,
    offsets: Array, gaps: Array,
) -> None:  # fmt: skip
    k, leaves = len(axes), len(boxes) // 2  # a tuple's length is known when compiling
    for query in range(len(asking)):
        q, stack[0], waiting = asking[query], 1, 1
        x, heading, limit = positions[q], headings[q], min(reach[q], distances[q, -1]) ** 2
        while waiting:
            waiting -= 1
            node = stack[waiting]
            gap = ahead = extent = side = 0.0
            for axis in range(k):
                low, high = boxes[node, 0, axis] - x[axis], -boxes[node, 1, axis] - x[axis]
                gap += max(low, -high, 0.0) ** 2
                ahead += (low + high) * heading[axis]
                extent += (high - low) * abs(heading[axis])
            if not (gap < limit and abs(ahead) <= extent):
                continue
            if node < leaves:  # the child with the nearer middle is looked at first
                for axis in range(k):
                    left = boxes[2 * node, 0, axis] - boxes[2 * node, 1, axis] - 2 * x[axis]
                    right = (
                        boxes[2 * node + 1, 0, axis] - boxes[2 * node + 1, 1, axis] - 2 * x[axis]
                    )
                    side += left * left - right * right
                stack[waiting], stack[waiting + 1] = (
                    2 * node + 1 - (side > 0),
                    2 * node + (side > 0),
                )
                waiting += 2
                continue
            for i in range((node - leaves) * LEAF, min((node - leaves + 1) * LEAF, len(ids))):
                before = after = length = distance = 0.0
                for axis in range(k):
                    before += (segments[i, 0, axis] - x[axis]) * heading[axis]
                    after += (segments[i, 1, axis] - x[axis]) * heading[axis]
                    length += (segments[i, 1, axis] - segments[i, 0, axis]) ** 2
                if (before > 0) == (after > 0) or (after - before) ** 2 < PARALLEL**2 * length:
                    continue
                share = before / (before - after)
                for axis in range(k):
                    a, b = segments[i, 0, axis], segments[i, 1, axis]
                    distance += (a - x[axis] + share * (b - a)) ** 2
                if distance >= limit or q - 1 <= ids[i] <= q:
                    continue
                distance, place = math.sqrt(distance), NEIGHBOURS - 1
                while place and distances[q, place - 1] > distance:
                    rows[q, place], distances[q, place] = (
                        rows[q, place - 1],
                        distances[q, place - 1],
                    )
                    for axis in range(k):
                        offsets[q, place, axis] = offsets[q, place - 1, axis]
                    place -= 1
                rows[q, place], distances[q, place] = ids[i], distance
                for axis in range(k):
                    a, b = segments[i, 0, axis], segments[i, 1, axis]
                    offsets[q, place, axis] = a - x[axis] + share * (b - a)
                limit = min(limit, distances[q, NEIGHBOURS - 1] ** 2)
                if after > before:
                    gaps[q] = min(gaps[q], distance)
        if gaps[q] > distances[q, NEIGHBOURS - 1]:  # it was pushed out by nearer ones
            gaps[q] = math.inf


@loop
def _link(
    rows: Array, distances: Array, offsets: Array, axes: tuple, headings: Array, tolerances: Array,
    members: Array, masks: Array, variances: Array, margins: Array, beyond: Array, centres: Array,
) -> None:  # fmt: skip
    k = len(axes)
    for q in range(len(rows)):
        linked, count, squares, beyond[q] = 0, 1, 0.0, math.inf
        for j in range(NEIGHBOURS):
            if rows[q, j] < 0:
                break
            nearest, along = distances[q, j] ** 2, 0.0
            for axis in range(k):
                along += headings[q, axis] * headings[rows[q, j], axis]
            for other in range(j):
                apart = 0.0
                for axis in range(k):
                    apart += (offsets[q, j, axis] - offsets[q, other, axis]) ** 2
                nearest = min(nearest, apart) if linked >> other & 1 else nearest
            tolerance = min(tolerances[q], tolerances[rows[q, j]]) * (_ONCOMING if along < 0 else 1)
            if nearest > tolerance**2:
                beyond[q] = min(beyond[q], distances[q, j])
                continue
            linked, count, squares = linked | 1 << j, count + 1, squares + distances[q, j] ** 2
            for axis in range(k):
                centres[q, axis] += offsets[q, j, axis]
        own = 0.0
        for axis in range(k):
            centres[q, axis] /= count
            own += centres[q, axis] ** 2
        outermost = 0.0
        for j in range(NEIGHBOURS):
            outward = 0.0
            for axis in range(k):
                outward -= offsets[q, j, axis] * centres[q, axis]
            outermost = max(outermost, outward) if linked >> j & 1 else outermost
        members[q], masks[q] = count, linked
        margins[q] = (own + outermost) / math.sqrt(own) if own else 0.0
        variances[q] = max(squares - count * own, 0.0) / max((count - 1) * (k - 1), 1)
