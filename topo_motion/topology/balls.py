"""The exact barcode of a union of balls on the line and in the plane.

In the plane, the uncovered ground is a graph on the Delaunay triangles. As the radius shrinks,
each edge opens in turn: one that joins two holes is where a loop was born, and by duality any
other is where two components met.
"""

from __future__ import annotations

import math

import numpy as np

from topo_motion.arrays import Array
from topo_motion.topology.delaunay import FRAME, following, triangulate
from topo_motion.topology.predicates import strict_loop


def ball_bars(points: Array) -> list[Array]:
    """The bars of each dimension below that of `points`, which is 1 or 2."""
    if points.shape[1] == 1:
        merges, loops = np.diff(np.sort(points[:, 0])) / 2, []
    else:
        merges, holes = _planar_bars(points)
        # What is shorter than the rounding of the coordinates says nothing about the points.
        noise = 64 * np.spacing(max(points.max(), -points.min()))
        loops = [holes.compress(holes[:, 1] - holes[:, 0] > noise, axis=0)]
    deaths = np.append(merges[merges > 0], math.inf)
    return [np.column_stack([np.zeros(len(deaths)), deaths]), *loops]


def _planar_bars(points: Array) -> tuple[Array, Array]:
    x, y, corner, twin, step = triangulate(points)
    count = len(corner) // 4
    parent, depth = np.arange(count, dtype=np.uint32), np.full(count, math.inf)
    radii, ends = np.empty(3 * len(x)), np.empty((3 * len(x), 2), np.uint32)
    edges = _critical_edges(x, y, corner, twin, parent, depth, radii, ends)
    del x, y, corner, twin
    order = np.argsort(radii[:edges])
    radii, deaths = np.sqrt(radii[order]) * step, np.zeros(edges)
    _join_holes(ends.take(order, axis=0), parent, depth, deaths)
    is_loop = deaths > 0
    holes = np.column_stack([radii.compress(is_loop), np.sqrt(deaths.compress(is_loop)) * step])
    return radii.compress(~is_loop), holes


@strict_loop
def root(parent: Array, item: int) -> int:
    """The representative of `item` in a union-find forest."""
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item


@strict_loop
def _critical_edges(
    x: Array, y: Array, corner: Array, twin: Array, parent: Array, depth: Array, radii: Array,
    ends: Array,
) -> int:  # fmt: skip
    """List the edges that face no obtuse angle, with their squared radii and their triangles.

    An obtuse triangle is covered with its longest edge, so it belongs to the hole beyond that.
    Any other gets its squared circumradius as `depth`; at the frame that stays infinite.
    """
    for triangle in range(1, len(parent)):
        side = 4 * triangle
        a, b, c = corner[side], corner[side + 1], corner[side + 2]
        if (a < FRAME) | (b < FRAME) | (c < FRAME):
            parent[triangle] = 0
            continue
        ux, uy, vx, vy = x[b] - x[a], y[b] - y[a], x[c] - x[b], y[c] - y[b]
        wx, wy = x[a] - x[c], y[a] - y[c]
        facing_u, facing_v, facing_w = vx * wx + vy * wy, wx * ux + wy * uy, ux * vx + uy * vy
        u, v, w = ux * ux + uy * uy, vx * vx + vy * vy, wx * wx + wy * wy
        # With no obtuse angle these terms have one sign, so even a needle's area is accurate.
        area = facing_u * facing_v + facing_v * facing_w + facing_w * facing_u
        depth[triangle] = u * v * w / (4 * area)
        if (facing_u > 0) | (facing_v > 0) | (facing_w > 0):
            beyond = twin[side + (facing_v > 0) + 2 * (facing_w > 0)] >> 2
            if parent[beyond] == triangle:  # two right angles that rounding made obtuse
                depth[triangle] = (u + v + w) / 8
            else:
                parent[triangle] = beyond
    count = 0
    for triangle in range(1, len(parent)):
        for side in range(4 * triangle, 4 * triangle + 3):
            beyond = twin[side] >> 2
            a, b = corner[side], corner[following(np.uint32(side))]
            radii[count] = ((x[a] - x[b]) ** 2 + (y[a] - y[b]) ** 2) / 4
            ends[count, 0], ends[count, 1] = triangle, beyond
            apart = (parent[triangle] != beyond) & (parent[beyond] != triangle)
            count += (beyond < triangle) & apart & (a >= FRAME) & (b >= FRAME)
    return count


@strict_loop
def _join_holes(ends: Array, parent: Array, depth: Array, deaths: Array) -> None:
    """Open the edges from the last to the first; where two holes meet, the shallower one ends."""
    for edge in range(len(ends) - 1, -1, -1):
        a, b = root(parent, ends[edge, 0]), root(parent, ends[edge, 1])
        if a != b:
            if depth[a] > depth[b]:
                a, b = b, a
            parent[a], deaths[edge] = b, depth[a]
