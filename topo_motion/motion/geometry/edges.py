"""The boundary of a union of discs, exactly, as arcs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import in_parallel, loop
from topo_motion.density.index import Index, build_index, gather, scratch

SPACING = 1 / 8  # radians between the points that stand for an arc


class Edge(NamedTuple):
    """Points along each arc, both ends included, with the support on their left."""

    points: Array  # (n, 2)
    outward: Array  # (n, 2), the unit normal at each
    bounds: Array  # where each arc starts in `points`, and last their number

    def rings(self) -> list[Array]:
        """Closed rings: counter-clockwise round the support, clockwise round its holes."""
        from scipy.spatial import cKDTree

        starts, ends = self.points[self.bounds[:-1]], self.points[self.bounds[1:] - 1]
        following = cKDTree(starts, balanced_tree=False).query(ends)[1].tolist()
        used, sizes, rings = [False] * len(starts), np.diff(self.bounds) - 1, []
        for arc in range(len(starts)):
            arcs = []
            while not used[arc]:
                used[arc] = True
                arcs.append(arc)
                arc = following[arc]
            if arcs and (counts := sizes[arcs]).sum() > 2:
                shifts = self.bounds[arcs] - np.cumsum(counts) + counts
                rows = np.repeat(shifts, counts) + np.arange(counts.sum())
                rings.append(self.points[np.r_[rows, rows[0]]])
        return rings


def trace_edge(centres: Array, radius: float) -> Edge:
    # A jitter far below any use breaks the ties of lattices and repeated centres.
    jitter = np.random.default_rng(0).normal(scale=1e-7 * radius, size=centres.shape)
    index, _ = build_index(centres + jitter, 2 * radius)
    parts = {}

    def work(start: int, stop: int) -> None:
        arcs = np.empty((6 * len(centres), 3))  # a union of n discs has fewer than 6n arcs
        parts[start] = arcs[: _exposed_arcs(index, start, stop, *scratch(index), arcs)]

    in_parallel(work, len(centres), 1000)
    discs, first, turn = np.concatenate([parts[start] for start in sorted(parts)]).T
    counts = np.ceil(turn / SPACING).astype(int) + 1
    bounds = np.r_[0, np.cumsum(counts)]
    arc = np.repeat(np.arange(len(counts)), counts)
    angle = first[arc] + turn[arc] * (np.arange(len(arc)) - bounds[arc]) / (counts[arc] - 1)
    outward = np.column_stack([np.cos(angle), np.sin(angle)])
    return Edge(index.points[discs.astype(int)[arc]] + radius * outward, outward, bounds)


@loop
def _exposed_arcs(
    index: Index, start: int, stop: int, found: Array, squared: Array, arcs: Array
) -> int:
    """Write (disc, first angle, turn) for each arc that no other disc covers."""
    points, total = index.points, 0
    for i in range(start, stop):
        count, coverer = gather(index, points[i], found, squared), 0
        if count == 1:
            arcs[total, 0], arcs[total, 1], arcs[total, 2] = i, 0.0, 2 * np.pi
            total += 1
        for hit in range(count):
            if found[hit] == i:
                continue
            # Where this circle comes out of the neighbour's disc, going counter-clockwise.
            dx, dy = points[found[hit], 0] - points[i, 0], points[found[hit], 1] - points[i, 1]
            side = np.sqrt(1 / squared[hit] - 1)
            x, y = (dx - side * dy) / 2, (dy + side * dx) / 2
            covered = False
            for _ in range(count):  # starting with the disc that covered the last such point
                dx = points[found[coverer], 0] - points[i, 0]
                dy = points[found[coverer], 1] - points[i, 1]
                if coverer != hit and 2 * (x * dx + y * dy) > dx * dx + dy * dy:
                    covered = True
                    break
                coverer = coverer + 1 if coverer + 1 < count else 0
            if covered or total == len(arcs):
                continue
            first, turn = np.arctan2(y, x), 2 * np.pi
            for other in range(count):
                if found[other] != i:
                    dx = points[found[other], 0] - points[i, 0]
                    dy = points[found[other], 1] - points[i, 1]
                    enters = np.arctan2(dy, dx) - np.arccos(np.sqrt(squared[other]))
                    turn = min(turn, (enters - first) % (2 * np.pi))
            arcs[total, 0], arcs[total, 1], arcs[total, 2] = i, first, max(turn, 1e-12)
            total += 1
    return total
