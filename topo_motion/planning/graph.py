"""The route graph that users see."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from topo_motion.arrays import Array
from topo_motion.planning.network import Network


@dataclass(frozen=True, eq=False)
class Edge:
    """A directed lane."""

    start: int  # a row of the graph's nodes
    end: int
    points: Array  # (n, k), from the one node to the other
    speeds: Array  # (n,), m/s, the median of the passes
    passes: int  # zero for a straight link across an open area
    width: float  # metres, twice the median distance from the line to the edge of the support


@dataclass(frozen=True, eq=False)
class RouteGraph:
    """A turn is an edge of its own, so any edge into a node leads to any out of it."""

    nodes: Array  # (n, k)
    edges: tuple[Edge, ...]

    @property
    def turns(self) -> list[tuple[int, int]]:
        """Each pair of edges of which one was driven after the other."""
        leaving: dict[int, list[int]] = {}
        for number, edge in enumerate(self.edges):
            leaving.setdefault(edge.start, []).append(number)
        return [(a, b) for a, edge in enumerate(self.edges) for b in leaving.get(edge.end, [])]


def route_graph(network: Network) -> RouteGraph:
    """An open area shows as its lattice of straight links, not as the lines that crossed it."""
    bounds, depths = network.bounds, network.support.edge_distance(network.points)
    in_area = np.logical_and.reduceat(network.open, bounds[:-1]) & (network.passes > 0)
    lanes = np.flatnonzero(~in_area)
    ends = np.r_[network.starts[lanes], network.ends[lanes]]
    _, first, nodes = np.unique(ends, return_index=True, return_inverse=True)
    edges = (
        Edge(
            int(start),
            int(end),
            network.points[rows].copy(),
            network.speeds[rows].copy(),
            round(network.passes[lane]),
            2 * float(np.median(depths[rows])),
        )
        for lane, start, end in zip(lanes, *nodes.reshape(2, -1), strict=True)
        for rows in [slice(bounds[lane], bounds[lane + 1])]
    )
    return RouteGraph(
        network.points[np.r_[bounds[lanes], bounds[lanes + 1] - 1][first]], tuple(edges)
    )
