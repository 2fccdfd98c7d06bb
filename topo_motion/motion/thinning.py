"""Which pieces of evidence are kept: the first of each place, which stand for the rest.

A dropped piece has none of the least priorities in any cell that it visits. So dropping it changes
no other weight, and the order of arrival plays no part.
"""

from __future__ import annotations

import numpy as np

from topo_motion.arrays import Array, dots, hashed
from topo_motion.compiled import inline, loop
from topo_motion.motion.passes import Passes

MAX_PASSES = 64  # kept of each place and direction; enough to tell shares at a fork to about 6%
_PLACE = 4.0  # seconds of driving; the edge of a lane clips few cells of this size
_LANE = 0.5  # seconds of driving; about the width of a road
_LANE_PASSES = 8  # kept of each cell of that size too; enough to measure a rare lane's spread
_ERAS = 4  # parts into which `forget_after` is cut, so that old passes do not crowd out new
_TURN = 0.5  # the cosine of 60°; a sharper change between two states is a turn on the spot
_TURNING = 0.25  # of a piece's top speed; a slower vehicle may be turning, and has no heading


def sampling_weights(pieces: Passes, priorities: Array, forget_after: float) -> Array:
    """How many passes each run of `pieces` stands for, or zero. `forget_after` is seconds, or 0."""
    if len(priorities) < MAX_PASSES:
        return np.ones(len(priorities))
    fastest = np.maximum.reduceat(pieces.speeds, pieces.bounds[:-1])
    # Standing has no size of its own, so any will do.
    speeds = 2 ** np.round(np.log2(np.where(fastest > 0, fastest, 1.0)))
    # A piece's chance of being kept is the highest priority that any of its cells lets in.
    chances, bits = np.zeros(len(priorities)), np.uint64(len(priorities).bit_length())

    def admit(cells: Array, t: Array, own: Array, most: int) -> None:
        if forget_after:
            cells = hashed(cells, np.floor(t / (forget_after / _ERAS)))
        _admit(
            np.sort(cells >> bits << bits | own.astype(np.uint64)), bits, priorities, most, chances
        )

    for seconds, most in ((_LANE, _LANE_PASSES), (_PLACE, MAX_PASSES)):
        points, _ = pieces.divided(pieces.steps / (seconds * speeds[pieces.runs]))
        cells = place_keys(points, seconds * speeds[points.runs])
        admit(cells, points.t, points.runs, most)
    # A turn on the spot may be rare, though the ways to it and from it are both busy.
    moving = np.flatnonzero(points.speeds > _TURNING * fastest[points.runs])
    headings = points.headings[moving]
    turns = (dots(headings[:-1], headings[1:]) < _TURN) & (np.diff(points.runs[moving]) == 0)
    a, b = moving[:-1][turns], moving[1:][turns]
    admit(hashed(cells[a], cells[b]), points.t[a], points.runs[a], _LANE_PASSES)
    return np.divide(1, chances, out=np.zeros(len(chances)), where=chances > 0)


@loop
def _admit(visits: Array, bits: int, priorities: Array, most: int, chances: Array) -> None:
    """Raise the chances of each cell's first `most` pieces. A visit's low bits are its piece."""
    piece, start = (np.uint64(1) << bits) - np.uint64(1), 0
    while start < len(visits):
        stop, count, last = start, 0, start
        while stop < len(visits) and visits[stop] >> bits == visits[start] >> bits:
            count += stop == start or visits[stop] != visits[stop - 1]
            last, stop = stop if count <= most else last, stop + 1
        # With this factor, the weights add up to the number of passes in the mean.
        limit = 1.0 if count < most else priorities[visits[last] & piece] * most / (most - 1)
        for i in range(start, last + 1):
            chances[visits[i] & piece] = max(chances[visits[i] & piece], min(limit, 1.0))
        start = stop


def place_keys(points: Passes, sizes: Array) -> Array:
    """A number for each point's grid cell, of its own size, and compass sector."""
    keys = np.empty(len(points), np.uint64)
    _place_keys(points.positions, points.velocities, sizes, keys)
    return keys


@inline
def mixed(key: int, value: float) -> int:
    """A hash of `key` and the whole part of `value`."""
    product = (key ^ np.uint64(np.int64(np.floor(value)))) * np.uint64(0x9E3779B97F4A7C15)
    return product ^ (product >> np.uint64(29))  # type: ignore[return-value]


@inline
def place_key(key: int, x: Array, v: Array, size: float, speed: float, k: int) -> int:
    for axis in range(k):  # 0.5 / 1.3 is the sine of 22.6°, which makes eight sectors in the plane
        key = mixed(mixed(key, x[axis] / size), 1.3 * v[axis] / speed + 0.5)
    return key


@loop
def _place_keys(x: Array, v: Array, sizes: Array, keys: Array) -> None:
    for i in range(len(keys)):
        speed = 1e-300
        for axis in range(x.shape[1]):
            speed += v[i, axis] ** 2
        level = mixed(np.uint64(1), 2 * np.log2(sizes[i]) + 0.5)
        keys[i] = place_key(level, x[i], v[i], sizes[i], np.sqrt(speed), x.shape[1])
