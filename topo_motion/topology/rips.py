"""The Vietoris–Rips barcode, plain or weighted."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from topo_motion.arrays import Array
from topo_motion.topology.graphs import PRECISION, Cloud, Graph
from topo_motion.topology.intervals import Barcode
from topo_motion.topology.pairing import component_deaths, loop_pairs, void_pairs

_MOST_HALVINGS = 8
_PASSING_EFFORT = 1 / 3


def rips_barcode(cloud: Cloud, max_radius: float, dimension: int, effort: float = 1.0) -> Barcode:
    """The bars of `cloud`, or of about its finest net that takes `effort` times the limits."""
    radius = min(max_radius, cloud.enclosing_radius)
    net = cloud.fitted(radius, dimension, effort)
    radius = min(max_radius, net.enclosing_radius)
    graph = net.graph(radius)
    if graph is None:  # the estimate of the work was far off
        return rips_barcode(cloud, max_radius, dimension, effort / 2)
    merges = component_deaths(graph.ends, net.squared_levels)
    births = np.sqrt(net.squared_levels)
    bars = [np.column_stack([births, _radii(graph, merges)])[births < max_radius]]
    if dimension > 0:
        bars.append(_radii(graph, loop_pairs(graph.ends, net.stops(radius), merges[merges >= 0])))
    if dimension > 1:
        bars.append(_radii(graph, void_pairs(graph.ends, len(net))))
    # Edges of one length, as on a lattice, may round apart and leave bars of no length.
    bars = [b[b[:, 1] > b[:, 0] * (1 + 2 * PRECISION)] for b in bars]
    return Barcode(bars, net.error, max_radius)


def growing_barcodes(cloud: Cloud, start: float, stop: float, dimension: int) -> Iterator[Barcode]:
    """Barcodes cut off ever later: at or below `start`, which may be infinite, then on to `stop`.

    Each extends the one before, so small radii keep the accuracy of the exact or finer stages.
    The first, and the one that reaches `start`, get the finest nets.
    """
    cloud = cloud.net(0.0) or cloud  # without its repeats
    end = min(stop, cloud.enclosing_radius)
    radius = min(start, end)
    for _ in range(_MOST_HALVINGS):
        if cloud.load(radius, dimension) <= 1:
            break
        radius /= 2
    bars = None
    while bars is None or bars.max_radius < stop:
        decisive = not bars or radius == start or (radius >= end and start < math.inf)
        effort = 1 if decisive or cloud.load(radius, dimension) <= 1 else _PASSING_EFFORT
        further = rips_barcode(cloud, radius if radius < end else stop, dimension, effort)
        bars = _extended(bars, further) if bars and further.error else further
        yield bars
        radius = min(radius * (3 if bars.error else 2), start if radius < start else math.inf)


def _extended(fine: Barcode, coarse: Barcode) -> Barcode:
    """`fine`, continued past its cut-off by `coarse`. The oldest living bars last the longest."""
    cut, joined = fine.max_radius, []
    for near, far in zip(fine, coarse, strict=True):
        living = np.flatnonzero(np.isinf(near[:, 1]))
        living = living[np.argsort(near[living, 0])]
        deaths = -np.sort(-far[(far[:, 0] < cut) & (far[:, 1] > cut), 1])[: len(living)]
        near = near.copy()
        near[living, 1] = np.append(deaths, np.full(len(living) - len(deaths), cut))
        joined.append(np.vstack([near, far[far[:, 0] >= cut]]))
    return Barcode(joined, max(fine.error, coarse.error), coarse.max_radius)


def _radii(graph: Graph, edges: Array) -> Array:
    radii = np.full(edges.shape, math.inf)
    radii[edges >= 0] = graph.radii(edges[edges >= 0])
    return radii
