"""One step along the learned flow: which branch, which way, how fast."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import inline, inner
from topo_motion.density.index import Index, gather
from topo_motion.motion.geometry.confinement import Buffers, Fence, allows, apart, dot, toward
from topo_motion.motion.pooling.survey import SAME_WAY, likeness

# The columns of a guide's table. The heading is followed by the anchor: the point of the busiest
# line nearby that is level with the centre.
WEIGHT, SLOWNESS, SPEED_SPREAD, SPREAD, HEADING = range(5)
LOOKAHEAD = 3.0  # radii
TURN = 0.15  # radians in a stride
_SHARPEST_CORNER = -0.87  # a cosine; a path that turns right back has ended


class Guide(NamedTuple):
    """What the centres of the support say about driving."""

    table: Array  # a row for each point of the fence's balls
    wide: Index  # the same centres, eased in from the fence, at a radius that spans any gap
    wide_rows: Array  # the row of each of its points


@inline
def copy(source: Array, target: Array, k: int) -> None:
    for axis in range(k):
        target[axis] = source[axis]


@inline
def normalise(vector: Array, k: int) -> None:
    scale = 1 / np.sqrt(dot(vector, vector, k) + 1e-300)
    for axis in range(k):
        vector[axis] *= scale


@inner
def pick_branch(balls: Index, table: Array, x: Array, heading: Array, buffers: Buffers) -> None:
    """Replace `heading` by that of the branch at `x` most like it or, if zero, the busiest."""
    k, found = len(balls.low), buffers.found
    count = gather(balls, x, found, buffers.squared)
    given = dot(heading, heading, k) > 0
    best, best_score = -1, -np.inf
    for hit in range(0, count, 1 + count // 64):
        candidate, busy = table[found[hit], HEADING:], 0.0
        for other in range(count):
            row = table[found[other]]
            busy += row[WEIGHT] * likeness(dot(candidate, row[HEADING:], k))
        score = dot(candidate, heading, k) + 0.01 * np.log(busy) if given else busy
        if score > best_score:
            best, best_score = int(found[hit]), score
    if best >= 0:
        copy(table[best, HEADING:], heading, k)


@inner
def sense(
    balls: Index, table: Array, x: Array, heading: Array, buffers: Buffers, count: int, mean: Array
) -> bool:
    """Average the rows of the gathered centres that head like `heading` into `mean`.

    Returns whether the branch goes on ahead of `x`.
    """
    k, found, weights = len(balls.low), buffers.found, buffers.squared
    total, goes_on = 1e-300, False
    for hit in range(count):
        row = table[found[hit]]
        cosine = dot(heading, row[HEADING:], k)
        weights[hit] = row[WEIGHT] * (1 - weights[hit]) * (likeness(cosine) ** 4 + 1e-100)
        total += weights[hit]
        goes_on |= (cosine > SAME_WAY) & (toward(x, balls.points[found[hit]], heading, k) > 0)
    for column in range(SLOWNESS, HEADING + 2 * k):
        value = 0.0
        for hit in range(count):
            value += weights[hit] * table[found[hit], column]
        mean[column] = value / total
    normalise(mean[HEADING:], k)
    return goes_on


@inline
def steer(x: Array, mean: Array, radius: float, way: Array, k: int) -> None:
    """The flow, turned across itself towards the anchor, where the density is higher."""
    flow, anchor = mean[HEADING:], mean[HEADING + k :]
    ahead = toward(x, anchor, flow, k)
    for axis in range(k):
        way[axis] = flow[axis] * (LOOKAHEAD * radius - ahead) + anchor[axis] - x[axis]
    normalise(way, k)


@inner
def wander(waves: Array, driven: float, radius: float, mean: Array, k: int) -> None:
    """Shift the anchor and the speed by smooth noise as wide as the spread among the passes."""
    for axis in range(k + 1):
        noise = 0.0
        for wave in waves[axis]:
            noise += np.sin(wave[0] * driven + wave[1]) * np.sqrt(2 / len(waves[axis]))
        if axis < k:
            mean[HEADING + k + axis] += noise * min(mean[SPREAD], 0.45 * radius)
        else:
            mean[SLOWNESS] *= np.exp(noise * mean[SPEED_SPREAD])


@inner
def find_way_on(
    fence: Fence, guide: Guide, x: Array, heading: Array, outer: Buffers, inner: Buffers
) -> int:
    """Where the flow gives out: the best point of `guide.wide` ahead and in plain view.

    Returns -1 if there is none ahead, and -2 if only the fence hides it.
    """
    k, wide = len(guide.wide.low), guide.wide
    best, best_score = -1, -np.inf
    for hit in range(gather(wide, x, outer.found, outer.squared)):
        centre, row = wide.points[outer.found[hit]], guide.wide_rows[outer.found[hit]]
        onward = guide.table[row, HEADING:]
        cosine, ahead = dot(heading, onward, k), toward(x, centre, onward, k)
        if cosine < _SHARPEST_CORNER or ahead < 0.1 * wide.radius:
            continue
        score = 2 * cosine + ahead / np.sqrt(apart(x, centre, k)) - outer.squared[hit]
        score += 0.4 * np.log(guide.table[row, WEIGHT])  # not a stray wiggle that leads nowhere
        if score > best_score:
            if allows(fence, x, centre, inner):
                best, best_score = int(outer.found[hit]), score
            elif best < 0:
                best = -2
    return best
