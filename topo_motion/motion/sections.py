"""Cross-sections: the passes that run beside each probe, and the lane that they make with it."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import in_parallel, loop
from topo_motion.density.boxes import LEAF, MAX_DEPTH, box_tree
from topo_motion.motion.passes import Passes

NEIGHBOURS = 12  # passes; enough to measure a spread to about a fifth
PARALLEL = 0.7  # the cosine of 45°; a pass at a wider angle crosses the lane
_ONCOMING = 1 / 3  # of the tolerance; two ways share a lane only if their passes mingle
_ROW_BITS, _KEY_STEPS = 32, 2.0**30  # a row, and a distance in steps of the reach, share an integer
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
    # Each leaf is laid out for vector instructions, and filled up with steps of no length.
    padded = np.zeros((len(boxes) // 2 * LEAF, 2, k))
    padded[: len(rows)] = segments[order]
    leaves = padded.reshape(-1, LEAF, 2, k).transpose(0, 2, 3, 1).copy()
    tree, curve = (boxes, leaves, rows[order], (0,) * k), (probes.positions, probes.headings)

    def work(start: int, stop: int) -> None:
        buffers = np.empty(MAX_DEPTH, np.int64), np.empty(NEIGHBOURS, np.int64), np.empty(LEAF)
        _cut(*tree, *curve, reach, asking[start:stop], *buffers, *sections)

    in_parallel(work, len(asking), _PROBES_PER_THREAD)


def link_lanes(sections: Sections, headings: Array, tolerances: Array) -> Lanes:
    """A pass joins a lane if it lies within the lesser of two probes' `tolerances` of a member."""
    count, _, k = sections.offsets.shape
    lanes = Lanes._make(
        [*np.zeros((2, count), np.int64), *np.zeros((3, count)), np.zeros((count, k))]
    )
    work = partial(_link, *sections[:3], (0,) * k, headings, tolerances, *lanes)
    in_parallel(work, count, _PROBES_PER_THREAD)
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
    boxes: Array, leaves: Array, ids: Array, axes: tuple, positions: Array, headings: Array,
    reach: Array, asking: Array, stack: Array, keys: Array, squares: Array, rows: Array,
    distances: Array, offsets: Array, gaps: Array,
) -> None:  # fmt: skip
    """`keys` holds the nearest steps so far: each one's distance, and in the low bits its row."""
    k = len(axes)  # a tuple's length is known when compiling
    for query in range(len(asking)):
        q, stack[0], waiting = asking[query], 1, 1
        x, heading, unit = positions[q], headings[q], reach[q] / _KEY_STEPS
        for j in range(NEIGHBOURS):
            keys[j] = int(min(distances[q, j] / unit, _KEY_STEPS)) << _ROW_BITS | rows[q, j] + 1
        limit = ((keys[-1] >> _ROW_BITS) * unit) ** 2
        while waiting:
            waiting -= 1
            node = stack[waiting]
            gap = ahead = extent = side = 0.0
            for axis in range(k):
                low, high = boxes[node, 0, axis] - x[axis], -boxes[node, 1, axis] - x[axis]
                gap += max(low, -high, 0.0) ** 2
                ahead += (low + high) * heading[axis]
                extent += (high - low) * abs(heading[axis])
            if not ((gap < limit) & (abs(ahead) <= extent)):
                continue
            if node < len(leaves):  # the child with the nearer middle is looked at first
                for axis in range(k):
                    left, right = boxes[2 * node, :, axis], boxes[2 * node + 1, :, axis]
                    side += (left[0] - left[1] - 2 * x[axis]) ** 2
                    side -= (right[0] - right[1] - 2 * x[axis]) ** 2
                stack[waiting] = 2 * node + 1 - (side > 0)
                stack[waiting + 1], waiting = 2 * node + (side > 0), waiting + 2
                continue
            leaf, hits = leaves[node - len(leaves)], 0
            for i in range(len(squares)):
                before = after = length = square = 0.0
                for axis in range(k):
                    before += (leaf[0, axis, i] - x[axis]) * heading[axis]
                    after += (leaf[1, axis, i] - x[axis]) * heading[axis]
                    length += (leaf[1, axis, i] - leaf[0, axis, i]) ** 2
                for axis in range(k):
                    a, b = leaf[0, axis, i], leaf[1, axis, i]
                    square += (a - x[axis] + before / (before - after) * (b - a)) ** 2
                cuts = ((before > 0) != (after > 0)) & (
                    (after - before) ** 2 >= PARALLEL**2 * length
                )
                squares[i] = square if cuts else math.inf
            for i in range(LEAF):  # always writing, and advancing on a hit, avoids a branch
                stack[waiting + hits] = i
                hits += squares[i] < limit
            for hit in range(hits):
                i = stack[waiting + hit]
                row = ids[(node - len(leaves)) * LEAF + i]
                if not q - 1 <= row <= q:
                    key = int(math.sqrt(squares[i]) / unit) << _ROW_BITS | row + 1
                    for j in range(NEIGHBOURS):
                        keys[j], key = min(keys[j], key), max(keys[j], key)
            limit = ((keys[-1] >> _ROW_BITS) * unit) ** 2
        gaps[q] = math.inf
        for j in range(NEIGHBOURS):
            row = rows[q, j] = (keys[j] & (1 << _ROW_BITS) - 1) - 1
            if row < 0:
                break
            before = after = square = 0.0
            for axis in range(k):
                before += (positions[row, axis] - x[axis]) * heading[axis]
                after += (positions[row + 1, axis] - x[axis]) * heading[axis]
            for axis in range(k):
                a, b = positions[row, axis], positions[row + 1, axis]
                offsets[q, j, axis] = offset = a - x[axis] + before / (before - after) * (b - a)
                square += offset * offset
            distances[q, j] = math.sqrt(square)
            gaps[q] = min(gaps[q], math.sqrt(square) if after > before else math.inf)


@loop
def _link(
    rows: Array, distances: Array, offsets: Array, axes: tuple, headings: Array, tolerances: Array,
    members: Array, masks: Array, variances: Array, margins: Array, beyond: Array, centres: Array,
    start: int, stop: int,
) -> None:  # fmt: skip
    k = len(axes)
    for q in range(start, stop):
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
