"""The route graph that users see."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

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
    passes: int
    width: float  # metres, twice the median distance from the line to the edge of the support


@dataclass(frozen=True, eq=False)
class RouteGraph:
    """A turn at a junction is an edge of its own, so any edge into a node leads to any out of it."""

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
    bounds, depths = network.bounds, network.support.edge_distance(network.points)
    nodes = np.empty((len(network.first_out) - 1, network.points.shape[1]))
    nodes[network.starts], nodes[network.ends] = network.points[[bounds[:-1], bounds[1:] - 1]]
    edges = (
        Edge(
            int(network.starts[lane]),
            int(network.ends[lane]),
            network.points[first:stop].copy(),
            network.speeds[first:stop].copy(),
            round(network.passes[lane]),
            2 * float(np.median(depths[first:stop])),
        )
        for lane, (first, stop) in enumerate(pairwise(bounds))
        if network.passes[lane]
    )
    return RouteGraph(nodes, tuple(edges))
