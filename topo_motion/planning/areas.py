"""Open areas: where they are, and the straight links by which routes cross them."""

from __future__ import annotations

import numpy as np

from topo_motion.arrays import Array, bounds_of, kd_tree, weighted_quantile
from topo_motion.density.index import build_index, pairs_within
from topo_motion.motion.confinement import allowed
from topo_motion.motion.support import Support, one_a_cell
from topo_motion.planning.matching import ACROSS, ALONG, ASLANT, Matches, Samples

_EVERY_WAY = (0.25, 0.1)  # shares of the traffic that head aslant and across, where no lane is
_LONG = 4.0  # seconds of driving; a shorter stretch that is crossed every way is a junction
_ROOMY = 4.0  # times as far from the edge as most of the driving; no junction is
_LATTICE = 3.0  # spreads between waypoints, or the usual distance to the edge if that is more
_LINK = 1.75  # of that; how far a straight link between two of them reaches


def open_seeds(samples: Samples, matches: Matches, speeds: Array, depths: Array) -> Array:
    """The vertices that are crossed every way for long, or at a slant on very wide ground."""
    shares = matches.traffic / np.maximum(matches.traffic.sum(axis=1, keepdims=True), 1)
    shares = shares[:, [ASLANT, ACROSS]]
    crossed, speeds = (shares > _EVERY_WAY).all(axis=1), np.maximum(speeds, np.median(speeds))
    spans = bounds_of(2 * matches.chains + crossed)
    far = np.maximum(_LONG * speeds, samples.widths[matches.seeds])
    long = np.add.reduceat(samples.steps[matches.seeds] / far, spans[:-1]) > 1
    usual = weighted_quantile(depths, matches.traffic[:, ALONG], 0.5)
    roomy = depths > np.maximum(_ROOMY * usual, speeds)  # or a second's driving
    return crossed & np.repeat(long, np.diff(spans)) | roomy & (shares.sum(axis=1) > _EVERY_WAY[0])


def whole_areas(points: Array, seeds: Array, support: Support) -> Array:
    """The points within the largest ball of the support round any of `seeds`, a mask."""
    is_open = seeds.copy()
    if seeds.any():
        depths = np.maximum(support.edge_distance(points[seeds]), support.radius)
        # One seed to a cell of half its depth gives the same ground in linear time.
        some = one_a_cell(points[seeds], depths / 2, depths)
        is_open[pairs_within(build_index(points[seeds][some], depths[some])[0], points)[0]] = True
    return is_open


def straight_links(
    points: Array, spreads: Array, within: Array, gates: Array, support: Support
) -> Array:
    """Pairs of vertices (m, 2): a lattice among those `within` areas, and from each gate to it."""
    if not len(within):
        return np.empty((0, 2), np.int64)
    depth = np.median(support.edge_distance(points[within]))
    side = max(_LATTICE * np.median(spreads[within]), depth)
    middles = np.unique(np.round(points[within] / side), axis=0) * side
    waypoints = np.unique(within[kd_tree(points[within]).query(middles)[1]])
    lattice, gates = kd_tree(points[waypoints]), np.setdiff1d(gates, waypoints)
    near = lattice.query(points[gates], [1, min(2, len(waypoints))])[1]
    inner = waypoints[lattice.query_pairs(_LINK * side, output_type="ndarray")]
    pairs = np.unique(
        np.vstack([inner, np.c_[np.repeat(gates, 2), waypoints[near.ravel()]]]), axis=0
    )
    return pairs[allowed(support.region(0.0), points[pairs[:, 0]], points[pairs[:, 1]])]
