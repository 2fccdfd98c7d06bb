"""Radii for a union of balls that keep its real holes open and close those of chance.

Each ball comes with a proposed radius and with `chance`, the depth of the deepest hole that the
spacing of the samples near it would leave by chance. A hole's depth is where its bar ends.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array, lengths
from topo_motion.density.index import build_index, pairs_within
from topo_motion.topology.balls import disc_bars
from topo_motion.topology.barcodes import barcode
from topo_motion.topology.discs import Discs
from topo_motion.topology.graphs import Cloud
from topo_motion.topology.intervals import Barcode, betti_at
from topo_motion.topology.rips import rips_barcode

HOLE_SHARE = 2 / 3  # of the way to the middle of a real hole, beyond which no ball reaches
_NECK = 0.5  # of a hole's depth; one with a wider opening is only a bay of the next
_OVERLAP = 1.05  # a ball that closes a hole reaches this far past its middle
_PINHOLE = 1.15  # times its birth; where discs part at a shallow angle, loops die that soon
_ROUNDS = 8  # of closing; each leaves a few pinholes where a grown disc meets another
_RIPS_REACH = 3.0  # typical radii; beyond the plane, the barcode is cut off there
_RIPS_CHANCE = 1.5  # typical radii; beyond the plane, a loop that closes sooner is of chance


class Shape(NamedTuple):
    radii: Array
    betti: tuple[int, ...]
    barcode: Barcode  # in the radius that a ball of the typical radius has grown or shrunk to
    closed: int = 0  # holes of chance
    narrow: Array | None = None  # (m, k), the middles of real holes for which radii were capped


def shape_of(points: Array, radii: Array, typical: float) -> Shape:
    """The topology of these very balls; beyond the plane, that of their Rips complex."""
    if points.shape[1] == 2:
        discs = Discs(points, radii)
        return Shape(radii, discs.betti, Barcode(disc_bars(discs, typical)))
    if points.shape[1] == 1 and np.ptp(radii) == 0:
        bars = barcode(points, "balls")
        return Shape(radii, betti_at(bars, typical), bars)
    # At the Rips radius R a point of level w has a ball of radius √(R² − w²).
    lift = radii.max() ** 2 - typical**2
    cloud = Cloud.of(points, np.sqrt(radii.max() ** 2 - radii**2))
    rips = rips_barcode(cloud, float(np.sqrt(lift + (_RIPS_REACH * typical) ** 2)), 1)
    ends = (np.sqrt(np.maximum(each**2 - lift, 0)) for each in rips)
    bars = Barcode((b[b[:, 1] > b[:, 0]] for b in ends), rips.error, _RIPS_REACH * typical)
    return Shape(radii, betti_at(bars, typical), bars)


def settle_holes(
    points: Array, radii: Array, chance: Array, outlying: Array, room: Array, typical: float
) -> Shape:
    """Cap the radii round real holes, then grow those round the others, but never past `room`.

    A ball that is more `outlying` than another round the same hole, by over one, is spared.
    """
    radii = np.minimum(radii, room)
    if points.shape[1] != 2:
        return _grown_together(points, radii, room, typical)
    discs = Discs(points, radii)
    caps, narrow = _caps(discs, chance)
    grown, closed = _closing(discs, chance, outlying, room)
    grown = np.minimum(grown, caps)
    for _ in range(_ROUNDS):
        if np.array_equal(grown, discs.radii):
            break
        discs = discs.resized(grown)
        grown, _ = _closing(discs, chance, 0 * outlying, room)
    components, loops = disc_bars(discs, typical)
    shown = (loops[:, 1] > _PINHOLE * loops[:, 0]) | (loops[:, 0] < typical) & (
        typical <= loops[:, 1]
    )
    return Shape(discs.radii, discs.betti, Barcode([components, loops[shown]]), closed, narrow)


def _reaches(discs: Discs, triangles: Array, radii: Array) -> Array:
    """The distance from each triangle's pole to the centres of its corners of these `radii`."""
    return np.sqrt(np.maximum(discs.depths[triangles] + radii**2, 0))


def _caps(discs: Discs, chance: Array) -> tuple[Array, Array]:
    """The radius up to which each disc leaves the real holes open, and where that binds."""
    radii = discs.radii[discs.corners(discs.holes)]
    reaches = _reaches(discs, discs.holes, radii.min(axis=0))
    necks = discs.births - discs.depths[discs.holes] + reaches**2
    hole = discs.hole_of_each(necks > (_NECK * reaches) ** 2)
    # Only a hole whose middle the discs come near is in danger.
    deepest = np.full(len(hole), np.inf)
    in_danger = HOLE_SHARE * _NECK * reaches < radii.max(axis=0)
    deepest[discs.holes[in_danger]] = reaches[in_danger]
    triangles = np.flatnonzero(deepest[hole] < np.inf)
    corners = discs.corners(triangles)
    radii = discs.radii[corners]
    depth = _reaches(discs, triangles, radii.min(axis=0))
    binds = depth > np.maximum(chance[corners].mean(axis=0), _NECK * deepest[hole[triangles]])
    binds &= HOLE_SHARE * depth < radii.max(axis=0)
    caps, poles = np.full(len(chance), np.inf), discs.poles(triangles[binds])
    if not len(poles):
        return caps, poles
    kept_open = (1 - HOLE_SHARE) * depth[binds]
    index, order = build_index(discs.points, discs.radii + np.minimum(kept_open.max(), discs.radii))
    pole, disc = pairs_within(index, poles)
    clear = lengths(poles[pole] - index.points[disc]) - kept_open[pole]
    np.minimum.at(caps, order[disc], np.maximum(clear, kept_open[pole]))
    return caps, discs.poles(np.unique(hole[triangles[binds]]))


def _closing(discs: Discs, chance: Array, outlying: Array, room: Array) -> tuple[Array, int]:
    """Radii that cover every pole of each open hole of chance, and how many those holes are."""
    alive = discs.holes[(discs.births < 0) & (discs.depths[discs.holes] >= 0)]
    closes, corners = np.zeros(len(discs.depths), bool), discs.corners(alive)
    depth = _reaches(discs, alive, discs.radii[corners].min(axis=0))
    closes[alive] = depth <= chance[corners].mean(axis=0)
    if not closes.any():
        return discs.radii, 0
    hole = discs.hole_of_each(discs.births >= 0)
    triangles = np.flatnonzero(closes[hole] & (discs.depths >= 0))
    corners = discs.corners(triangles)
    reaches = _reaches(discs, triangles, discs.radii[corners])
    # An outlying disc would bulge outwards as much as inwards, so the others cross the whole gap.
    spared = outlying[corners] > outlying[corners].min(axis=0) + 1
    gaps = (np.maximum(reaches - discs.radii[corners], 0) * spared).max(axis=0)
    needed = _OVERLAP * (reaches + gaps) * ~spared
    closes[hole[triangles[(needed > room[corners]).any(axis=0)]]] = False
    radii, fits = discs.radii.copy(), closes[hole[triangles]]
    np.maximum.at(radii, corners[:, fits], needed[:, fits])
    return radii, int(closes.sum())


def _grown_together(points: Array, radii: Array, room: Array, typical: float) -> Shape:
    """The Rips barcode does not say where a loop is, so all balls grow until short ones close."""
    shape = shape_of(points, radii, typical)
    births, deaths = np.vstack(shape.barcode).T
    of_chance = (deaths >= typical) & (deaths < _RIPS_CHANCE * typical)
    if not (of_chance & (births < typical)).any():
        return shape
    grown = _OVERLAP * deaths[of_chance].max()
    radii = np.minimum(np.sqrt(radii**2 + grown**2 - typical**2), room)
    return Shape(radii, betti_at(shape.barcode, grown), shape.barcode, int(of_chance.sum()))
