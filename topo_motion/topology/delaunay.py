"""An exact Delaunay triangulation in the plane, by Bowyer and Watson's insertion."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.topology.predicates import in_circle, strict_loop, turns_right

_GRID_BITS = 48
_KEY_BITS = 28
#: The first three vertices are a frame, so far out that it changes no hole among the points.
FRAME = 3
_FRAME_CORNERS = np.array([[-3.0, -3.0], [9.0, -3.0], [-3.0, 9.0]]) * 2.0**_GRID_BITS


class Mesh(NamedTuple):
    """Side 4 t + i of triangle t runs counter-clockwise from its corner i; i is below 3.

    Triangle 0 stands for all that is beyond the frame.
    """

    x: Array  # whole numbers, in units of `step`
    y: Array
    corner: Array  # the vertex at which each side starts
    twin: Array  # the same side, seen from the neighbouring triangle
    step: float


def triangulate(points: Array) -> Mesh:
    """The mesh of `points` (n, 2), rounded to 48 bits of their extent. Repeats are left out."""
    axes = points.T.copy()
    axes -= axes.min(axis=1, keepdims=True)
    step = math.ldexp(1.0, max(math.frexp(axes.max())[1] - _GRID_BITS, -1000))
    axes /= step
    np.rint(axes, out=axes)
    keys = np.empty(len(points), np.int64)
    _insertion_keys(axes[0], axes[1], keys)
    x, y = np.hstack([_FRAME_CORNERS.T, axes.take(np.argsort(keys), axis=1)])
    del axes, keys
    corner, twin = (np.zeros(8 * len(x), np.uint32) for _ in range(2))
    corner[4:7] = 0, 1, 2
    sides = 4 * _insert_all(x, y, corner, twin, *np.empty((4, len(x) + 3), np.uint32))
    return Mesh(x, y, corner[:sides], twin[:sides], step)


@strict_loop
def following(side: int) -> int:
    """The next side of the same triangle."""
    return np.uint32(side - 2 if side & 2 else side + 1)  # type: ignore[return-value]


@strict_loop
def _insertion_keys(x: Array, y: Array, keys: Array) -> None:
    """Random rounds, each eight times the last, and within a round the order of a Z curve."""
    noise = 1
    for i in range(len(keys)):
        noise = noise * 48271 % 2147483647
        bits, stage = noise | 1 << 30, 10
        while bits & 7 == 0:
            bits >>= 3
            stage -= 1
        keys[i] = stage << 2 * _KEY_BITS | _spread(x[i]) << 1 | _spread(y[i])


@strict_loop
def _spread(coordinate: float) -> int:
    """The leading bits of a coordinate, with a zero after each."""
    bits = int(coordinate * (1 - 1e-12)) >> (_GRID_BITS - _KEY_BITS)
    bits = (bits | bits << 16) & 0x0000FFFF0000FFFF
    bits = (bits | bits << 8) & 0x00FF00FF00FF00FF
    bits = (bits | bits << 4) & 0x0F0F0F0F0F0F0F0F
    bits = (bits | bits << 2) & 0x3333333333333333
    return (bits | bits << 1) & 0x5555555555555555


@strict_loop
def _insert_all(
    x: Array, y: Array, corner: Array, twin: Array, stack: Array, slots: Array, rim: Array,
    beyond: Array,
) -> int:  # fmt: skip
    """Insert each vertex after the frame; returns the number of triangles."""
    triangles, side = 2, np.uint32(4)
    for vertex in range(FRAME, len(x)):
        px, py = x[vertex], y[vertex]
        # Walk from the last triangle made until the point is left of all three sides.
        passed, repeat = 0, False
        while passed < 3:
            after = following(side)
            a, b = corner[side], corner[after]
            repeat |= (x[a] == px) & (y[a] == py) | (x[b] == px) & (y[b] == py)
            if turns_right(x[a] - px, y[a] - py, x[b] - px, y[b] - py):
                side, passed = following(twin[side]), 1
            else:
                side, passed = after, passed + 1
        if repeat:
            continue
        # The triangles whose circles hold the point form a tree, so its rim comes out in order.
        first = side >> 2 << 2
        stack[0], stack[1], stack[2], slots[0] = first + 2, first + 1, first, first
        depth, freed, count = 3, 1, 0
        while depth > 0:
            depth -= 1
            side = stack[depth]
            other = twin[side]
            second = following(other)
            third = following(second)
            a, b, c = corner[other], corner[second], corner[third]
            if other and in_circle(
                x[a] - px, y[a] - py, x[b] - px, y[b] - py, x[c] - px, y[c] - py
            ):
                stack[depth], stack[depth + 1], slots[freed] = third, second, other >> 2 << 2
                depth += 2
                freed += 1
            else:
                rim[count], beyond[count] = corner[side], other
                count += 1
        # Join the point to the rim: two triangles more than were freed.
        slots[freed], slots[freed + 1] = 4 * triangles, 4 * triangles + 4
        triangles += 2
        side = slots[freed + 1]
        for i in range(count):
            before, side = side, slots[i]
            corner[side], corner[before + 1], corner[side + 2] = rim[i], rim[i], vertex
            twin[side], twin[beyond[i]] = beyond[i], side
            twin[side + 2], twin[before + 1] = before + 1, side + 2
    return triangles
