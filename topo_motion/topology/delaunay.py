"""An exact weighted Delaunay triangulation of discs, by Bowyer and Watson's insertion."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array, bounding_box
from topo_motion.topology.predicates import in_circle, strict_inline, strict_loop, turns_right

_GRID_BITS = 48
_KEY_BITS = 28
#: The first three vertices are a frame, so far out that it changes no hole among the points.
FRAME = 3
_FRAME_CORNERS = np.array([[-3.0, -3.0, 0.0], [9.0, -3.0, 0.0], [-3.0, 9.0, 0.0]]) * 2.0**_GRID_BITS


class Mesh(NamedTuple):
    """Side 4 t + i of triangle t runs counter-clockwise from its corner i; i is below 3.

    Triangle 0 stands for all that is beyond the frame. A slot that is no longer in use has
    three corners at vertex 0. A disc that the others hide is the corner of no triangle.
    """

    discs: Array  # (n, 3): x, y and radius, whole numbers in units of `step` from `origin`
    rows: Array  # (n,), where each disc stands in the input; -1 for the frame
    corner: Array  # the vertex at which each side starts
    twin: Array  # the same side, seen from the neighbouring triangle
    origin: Array
    step: float


def triangulate(points: Array, radii: Array) -> Mesh:
    """The mesh of discs round `points` (n, 2), rounded to 48 bits of their extent."""
    low, high = bounding_box(points)
    extent = (high - low).max() + 2 * radii.max()
    step = math.ldexp(1.0, max(math.frexp(extent)[1] - _GRID_BITS, -1000))
    corner, twin = np.array([[1, 0, 2, 0, 0, 1, 2, 0], [4, 6, 5, 0, 0, 2, 1, 0]], np.uint32)
    frame = Mesh(_FRAME_CORNERS, np.full(FRAME, -1), corner, twin, low - radii.max(), step)
    return inserted(frame, points, radii, np.arange(len(points)))


def inserted(mesh: Mesh, points: Array, radii: Array, rows: Array) -> Mesh:
    """`mesh` with these `rows` of the input added. A disc hides a smaller one at its centre."""
    table, keys = np.empty((len(rows), 3)), np.empty(len(rows), np.int64)
    _round(np.ascontiguousarray(points), radii, rows, mesh.origin, mesh.step, table, keys)
    order = np.argsort(keys)
    discs = np.vstack([mesh.discs, table.take(order, axis=0)])
    del table, keys
    used = len(mesh.corner)
    corner, twin = (np.zeros(used + 8 * len(rows), np.uint32) for _ in range(2))
    corner[:used], twin[:used] = mesh.corner, mesh.twin
    freed_by = np.zeros(len(twin) // 4, np.uint32)
    buffers = np.empty((5, len(twin) + len(discs)), np.uint32)  # for sides, and for vertices
    used = 4 * _insert_all(len(mesh.discs), used // 4, discs, corner, twin, freed_by, *buffers)
    rows = np.r_[mesh.rows, rows[order]]
    return mesh._replace(discs=discs, rows=rows, corner=corner[:used], twin=twin[:used])


@strict_inline
def following(side: int) -> int:
    """The next side of the same triangle."""
    return np.uint32(side - 2 if side & 2 else side + 1)  # type: ignore[return-value]


@strict_loop
def _round(
    points: Array, radii: Array, rows: Array, origin: Array, step: float, table: Array, keys: Array
) -> None:
    """Put the discs on the grid, with keys for the order of their insertion.

    That is in random rounds, each eight times the last, and within a round along a Z curve.
    """
    noise = 1
    for i in range(len(keys)):
        for axis in range(2):
            table[i, axis] = np.rint((points[rows[i], axis] - origin[axis]) / step)
        table[i, 2] = np.rint(radii[rows[i]] / step)
        noise = noise * 48271 % 2147483647
        bits, stage = noise | 1 << 30, 10
        while bits & 7 == 0:
            bits >>= 3
            stage -= 1
        keys[i] = stage << 2 * _KEY_BITS | _spread(table[i, 0]) << 1 | _spread(table[i, 1])


@strict_inline
def _spread(coordinate: float) -> int:
    """The leading bits of a coordinate, with a zero after each."""
    bits = int(coordinate * (1 - 1e-12)) >> (_GRID_BITS - _KEY_BITS)
    bits = (bits | bits << 16) & 0x0000FFFF0000FFFF
    bits = (bits | bits << 8) & 0x00FF00FF00FF00FF
    bits = (bits | bits << 4) & 0x0F0F0F0F0F0F0F0F
    bits = (bits | bits << 2) & 0x3333333333333333
    return (bits | bits << 1) & 0x5555555555555555


@strict_inline
def _in_conflict(discs: Array, corner: Array, triangle: int, vertex: int) -> bool:
    x, y = discs[vertex, 0], discs[vertex, 1]
    a, b, c = corner[4 * triangle], corner[4 * triangle + 1], corner[4 * triangle + 2]
    return in_circle(
        (discs[a, 0] - x, discs[a, 1] - y, discs[a, 2]),
        (discs[b, 0] - x, discs[b, 1] - y, discs[b, 2]),
        (discs[c, 0] - x, discs[c, 1] - y, discs[c, 2]),
        discs[vertex, 2],
    )


@strict_loop
def _insert_all(
    first: int, slots: int, discs: Array, corner: Array, twin: Array, freed_by: Array,
    stack: Array, free: Array, rim: Array, beyond: Array, fan: Array,
) -> int:  # fmt: skip
    """Insert the discs from `first` on; returns the number of slots for triangles."""
    spare, side = 0, twin[0]
    for vertex in range(first, len(discs)):
        x, y = discs[vertex, 0], discs[vertex, 1]
        # Walk from the last triangle made until the centre is left of all three sides.
        passed = 0
        while passed < 3:
            after = following(side)
            a, b = corner[side], corner[after]
            if turns_right(discs[a, 0] - x, discs[a, 1] - y, discs[b, 0] - x, discs[b, 1] - y):
                side, passed = following(twin[side]), 1
            else:
                side, passed = after, passed + 1
        # Free the triangles in conflict. Vertices within them are hidden by the new disc.
        stack[0], depth, count = side, 1, 0
        while depth > 0:
            depth -= 1
            entry = stack[depth]
            triangle = entry >> 2
            if freed_by[triangle] == vertex:
                continue
            if triangle and _in_conflict(discs, corner, triangle, vertex):
                stack[depth], stack[depth + 1] = twin[4 * triangle], twin[4 * triangle + 1]
                stack[depth + 2], depth = twin[4 * triangle + 2], depth + 3
                freed_by[triangle], free[spare], spare = vertex, triangle, spare + 1
            elif count or depth:  # otherwise the disc itself is hidden
                rim[2 * count], rim[2 * count + 1] = corner[following(entry)], corner[entry]
                beyond[count], count = entry, count + 1
        # Join the disc to each side of the rim, and then those triangles to each other.
        for i in range(count):
            if not spare:
                free[0], spare, slots = slots, 1, slots + 1
            spare -= 1
            side = np.uint32(4 * free[spare])
            corner[side], corner[side + 1], corner[side + 2] = rim[2 * i], rim[2 * i + 1], vertex
            twin[side], twin[beyond[i]], fan[rim[2 * i]] = beyond[i], side, side
        for i in range(count):
            before, after = fan[rim[2 * i]], fan[rim[2 * i + 1]]
            twin[before + 1], twin[after + 2] = after + 2, before + 1
    for i in range(spare):
        for unused in range(4 * free[i], 4 * free[i] + 3):
            corner[unused] = twin[unused] = 0
    return slots
