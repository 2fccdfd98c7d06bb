"""The boundary of a union of discs, exactly, as arcs."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array, lengths, ragged_range
from topo_motion.topology.discs import Discs

ARC_STEP = 1 / 8  # radians between the points that stand for an arc; they miss it by 0.2% of r


class Boundary(NamedTuple):
    """Points along each arc, both ends included, with the discs on their left."""

    points: Array  # (n, 2)
    outward: Array  # (n, 2), the unit normal at each
    radii: Array  # (n,), of the arc that each lies on
    bounds: Array  # where each arc starts in `points`, and last their number
    following: Array  # the arc that begins where each ends

    def rings(self) -> list[Array]:
        """Closed rings: counter-clockwise round the discs, clockwise round their holes."""
        following, order, cuts = self.following.tolist(), [], [0]
        for arc in range(len(following)):
            while following[arc] >= 0:
                order.append(arc)
                following[arc], arc = -1, following[arc]
            if len(order) > cuts[-1]:
                cuts.append(len(order))
        counts = np.diff(self.bounds)[order] - 1
        arcs, steps = ragged_range(counts)
        points, ends = self.points[self.bounds[order][arcs] + steps], np.r_[0, np.cumsum(counts)]
        return [np.vstack([points[a:b], points[a]]) for a, b in pairwise(ends[cuts]) if b - a > 2]


def trace_boundary(discs: Discs) -> Boundary:
    """An arc starts on the left of each side whose discs meet and whose left pole is uncovered."""
    mesh, covered = discs.mesh, np.repeat(discs.depths < 0, 4)
    is_side = np.arange(len(covered)) % 4 < 3
    joined = (covered | covered[mesh.twin] | (discs.levels < 0)) & is_side
    sides = np.flatnonzero(joined & ~covered)
    # It ends at the next such side counter-clockwise round its disc.
    ends = _previous(sides)
    while len(turning := np.flatnonzero(~joined[ends])):
        ends[turning] = _previous(mesh.twin[ends[turning]])
    own, first, last = (mesh.rows[mesh.corner[each]] for each in (sides, mesh.twin[sides], ends))
    (start, hidden), (stop, also_hidden) = (_covered_arc(discs, own, j) for j in (first, last))
    between = np.where(first == last, 2 * np.pi, (stop - start) % (2 * np.pi))
    lone = _lone_discs(discs, joined)
    own, start = np.r_[own, lone], np.r_[start + hidden, np.zeros(len(lone))]
    turn = np.r_[np.maximum(between - hidden - also_hidden, 0), np.full(len(lone), 2 * np.pi)]
    counts = (turn / ARC_STEP).astype(int) + 2
    arc, step = ragged_range(counts)
    angle = start[arc] + turn[arc] * step / (counts[arc] - 1)
    outward, radii = np.column_stack([np.cos(angle), np.sin(angle)]), discs.radii[own[arc]]
    points = discs.points[own[arc]] + radii[:, None] * outward
    following = np.r_[np.searchsorted(sides, ends), np.arange(len(sides), len(own))]
    return Boundary(points, outward, radii, np.r_[0, np.cumsum(counts)], following)


def _previous(sides: Array) -> Array:
    sides = sides.astype(np.int64)
    return np.where(sides % 4, sides - 1, sides + 2)


def _covered_arc(discs: Discs, own: Array, other: Array) -> tuple[Array, Array]:
    """The bearing of each `other` disc, and half the angle of the `own` circle that it hides."""
    apart, r = discs.points[other] - discs.points[own], discs.radii[own]
    distance = np.maximum(lengths(apart), discs.mesh.step)
    cosine = (distance**2 + r**2 - discs.radii[other] ** 2) / (2 * distance * r)
    return np.arctan2(apart[:, 1], apart[:, 0]), np.arccos(np.clip(cosine, -1, 1))


def _lone_discs(discs: Discs, joined: Array) -> Array:
    """Those that join no other, and lie within none."""
    rows, corner = discs.mesh.rows, discs.mesh.corner
    lone = np.zeros(len(rows), bool)
    lone[corner] = True
    lone[corner[joined]] = lone[rows < 0] = False
    sides = np.flatnonzero(lone[corner])
    own, other = rows[corner[sides]], rows[corner[discs.mesh.twin[sides]]]
    within = lengths(discs.points[own] - discs.points[other]) < discs.radii[other]
    lone[corner[sides[within & (other >= 0) & (discs.radii[other] > discs.radii[own])]]] = False
    return rows[lone]
